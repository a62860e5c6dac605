"""jobstats sched: exact figures from made-up dumps, then the real scheduler."""

import json
import os
import random
import resource
import signal
import struct
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from faults import Allocations, SystemCalls, each_failure

EXEC, EXIT, WAKEUP, WAKEUP_NEW, BLOCK, _, FORK, _, TICK, SWITCH, MIGRATE = range(11)
T = 2**60 + 1


def write_dump(folder, cpus, heads=None):
    folder.mkdir(exist_ok=True)
    for cpu, events in cpus.items():
        records = [struct.pack("<Qiiii", T + time, *(*rest, 0, 0)[:4]) for time, *rest in events]
        (folder / str(cpu)).write_bytes((heads or {}).get(cpu, b"") + b"".join(records))
    return folder


def named(name):
    return struct.unpack("<ii", name.ljust(8, b"\0"))


def figures(rows, key, *columns):
    return {row[key]: tuple(row[column] for column in columns) for row in rows}


# 7 forks 8, which waits behind "backup" and then moves to CPU 10. "far" never shares a core.
STORY = {
    2: [
        (0, 7, EXEC, *named(b"solver")),
        (10, 8, FORK, 7),
        (20, 8, WAKEUP_NEW),
        (30, 7, SWITCH, 9),
        (35, 9, EXEC, *named(b"backup")),
        (50, 8, MIGRATE, 2, 10),
        (80, 9, BLOCK),
        (80, 9, SWITCH, 7),
        (90, 7, BLOCK),
        (95, 7, SWITCH, 0),
        (150, 7, WAKEUP),
        (155, 0, SWITCH, 7),
    ],
    10: [(55, 0, SWITCH, 8), (100, 8, EXIT), (105, 8, SWITCH, 0), (200, 0, TICK)],
    11: [(1, 5, EXEC, *named(b"far")), (2, 5, TICK)],
    12: [],
}


def test_a_dump_gives_exact_figures(jobstats, tmp_path):
    dump = write_dump(tmp_path / "dump", STORY)
    report = json.loads(jobstats("sched", "--dump", dump, "--pid", 7, "--format", "json").stdout)
    wanted = "name", "run_ns", "wait_ns", "longest_wait_ns", "preemptions", "migrations"
    assert figures(report["threads"], "tid", *wanted) == {
        7: ("solver", 90, 55, 50, 1, 0),
        8: ("solver", 50, 35, 35, 0, 1),
    }
    assert figures(report["programs"], "name", "run_ns", "delay_ns", "preemptions") == {
        "backup": (50, 50, 1)
    }
    assert figures(report["cpus"], "cpu", "events", "lost")[10] == (4, None)
    assert (report["begin_ns"], report["end_ns"], report["doubt"]) == (T, T + 200, None)
    everyone = jobstats("sched", "--dump", dump, "--format", "csv").stdout.splitlines()
    assert [line.split(",")[0] for line in everyone] == ["tid", "7", "8", "5", "9"]
    assert "backup" in jobstats("sched", "--dump", dump, "--pid", 7).stdout


def test_the_exports_of_a_dump(jobstats, tmp_path):
    dump = write_dump(tmp_path / "dump", STORY)
    jobstats(
        "sched", "--dump", dump, "--pid=7", "-o", tmp_path / "x.npz", "-o", tmp_path / "x.json"
    )
    arrays = np.load(tmp_path / "x.npz")
    expected = [(T + e[0], cpu, *(*e[1:], 0, 0)[:4]) for cpu in STORY for e in STORY[cpu]]
    columns = [
        arrays[name].tolist() for name in ("timestamp", "cpu", "pid", "event", "arg0", "arg1")
    ]
    assert list(zip(*columns, strict=True)) == sorted(expected, key=lambda row: row[:2])
    assert arrays["comm_names"][arrays["comm"][arrays["pid"] == 9]].tolist() == ["backup"] * 3
    assert not arrays["comm"][arrays["pid"] == 8].any()
    assert arrays["event_names"][SWITCH] == "CTX_SWITCH" and arrays["version"] == 1
    assert arrays["job_threads"].tolist() == [7, 8] and arrays["lost"].tolist() == [-1] * 4
    events = json.loads((tmp_path / "x.json").read_text())["traceEvents"]
    assert [
        (e["name"], e["ts"], e.get("dur")) for e in events if e["tid"] == 8 and e["ph"] != "M"
    ] == [
        ("FORK", 0.01, None),
        ("MIGRATE", 0.05, None),
        ("waiting", 0.02, 0.035),
        ("EXIT", 0.1, None),
        ("running", 0.055, 0.05),
    ]


def test_the_layout_of_recordschedlog(jobstats, tmp_path):
    events = [(0, 7, EXEC, *named(b"solver")), (1, 7, TICK, 0, 2400), (3, 7, BLOCK, 1, -1)]
    dump = write_dump(tmp_path / "dump", {0: [*events, (9, 0, TICK)], 4: [(5, 7, WAKEUP)]})
    done = jobstats(
        "sched", "--dump", dump, "--columns", tmp_path / "out", "--report", tmp_path / "r"
    )
    assert not done.stdout and "solver" in (tmp_path / "r").read_text()
    columns = {path.stem: np.load(path)[path.stem].tolist() for path in tmp_path.glob("out/*.npz")}
    names = json.loads((tmp_path / "out/comm.json").read_text())
    assert len(columns) == 11 and columns["comm"] == [names["solver"]] * 4 + [0]
    assert columns["cpu"] == [0, 0, 0, 4, 0] and columns["addr"][2] == 0x1FFFFFFFF
    for name, times in {
        "timestamp": [0, 1, 3, 5, 9],
        "nxt_timestamp_of_same_evt_on_same_cpu": [0, 9, 3, 5, 9],
        "nxt_blk_wkp_of_same_pid": [0, 1, 5, 5, 9],
    }.items():
        assert [time - T for time in columns[name]] == times
    np.testing.assert_equal(columns["prv_frq_on_same_cpu"], [np.nan, 2400, 2400, np.nan, 0])


def test_names_that_were_cut_within_a_character_stay_apart(jobstats, tmp_path):
    names = [b"abcde\xc3\xa9\xc3", b"abcde\xc3\xa9\xc4", b'"\n']
    events = [(i, 7 + i, EXEC, *named(name)) for i, name in enumerate(names)]
    jobstats("sched", "--dump", write_dump(tmp_path / "dump", {0: events}), "--columns", tmp_path)
    spelt = {n: name for name, n in json.loads((tmp_path / "comm.json").read_text()).items()}
    numbers = np.load(tmp_path / "comm.npz")["comm"]
    assert [spelt[n] for n in numbers] == ["abcdeé\\xc3", "abcdeé\\xc4", '"\n']


@pytest.mark.parametrize("rest", [b"cut", b"\xff" * 48], ids=["cut", "overwritten"])
def test_what_is_sound_of_a_damaged_dump_on_request(jobstats, tmp_path, rest):
    dump = write_dump(tmp_path / "dump", STORY)
    (dump / "10").write_bytes((dump / "10").read_bytes()[:24] + rest)
    words = "sched", "--dump", dump, "--pid=7", "--format=json"
    assert "--salvage" in jobstats(*words, status=1).stderr
    done = jobstats(*words, "--salvage")
    report = json.loads(done.stdout)
    assert figures(report["threads"], "tid", "run_ns") == {7: (45,), 8: (0,)}
    assert figures(report["cpus"], "cpu", "events", "unknown_ns")[10] == (1, 100)
    assert report["doubt"] and f"{dump}/10 is damaged after 1 events" in done.stderr


def test_many_cpus_nearly_in_order_merge_into_order(jobstats, tmp_path):
    draw = random.Random(1).randrange
    cpus = {
        cpu: [(10 * n + draw(300), 1, TICK, n) for n in range(9000 if cpu < 3 else draw(50))]
        for cpu in range(160)
    }
    jobstats("sched", "--dump", write_dump(tmp_path / "dump", cpus), "-o", tmp_path / "x.npz")
    arrays = np.load(tmp_path / "x.npz")
    rows = zip(*(arrays[name].tolist() for name in ("timestamp", "cpu", "arg0")), strict=True)
    assert list(rows) == sorted((T + e[0], cpu, e[3]) for cpu in cpus for e in cpus[cpu])


def test_a_dumps_own_event_numbers_are_used(jobstats, tmp_path):
    dump = write_dump(tmp_path / "dump", {0: [(0, 0, 8, 7), (40, 7, 9, 0, 1), (50, 7, 8, 0)]})
    (tmp_path / "sched_log_traced_events.start").write_bytes(b"8 CTX_SWITCH\r\n9 MIGRATE\r\n")
    report = json.loads(jobstats("sched", "--dump", dump, "--format", "json").stdout)
    assert figures(report["threads"], "tid", "run_ns", "migrations") == {7: (50, 1)}
    assert "no WAKEUP" in report["doubt"]


def test_a_reused_id_is_another_thread(jobstats, tmp_path):
    events = [(0, 8, FORK, 7), (1, 7, SWITCH, 8), (3, 8, EXIT), (4, 8, SWITCH, 9)]
    events += [(5, 8, FORK, 9), (6, 9, SWITCH, 8), (20, 8, SWITCH, 0)]
    dump = write_dump(tmp_path / "dump", {0: events})
    report = json.loads(jobstats("sched", "--dump", dump, "--pid=7", "--format=json").stdout)
    assert figures(report["threads"], "tid", "run_ns") == {7: (1,), 8: (3,)}


def test_a_dumps_losses_and_missing_switches_are_reported(jobstats, tmp_path):
    dump = write_dump(tmp_path / "dump", STORY, {10: b"Dropped 24000000 events!!!!\n"})
    done = jobstats("sched", "--dump", dump, "-o", tmp_path / "x.npz")
    assert "24000000 events were lost" in done.stderr and "Unreliable" in done.stdout
    assert np.load(tmp_path / "x.npz")["lost"].tolist() == [-1, 24000000, -1, -1]
    dump = write_dump(tmp_path / "broken", {0: [(0, 0, SWITCH, 7), (90, 8, SWITCH, 0)]})
    report = json.loads(jobstats("sched", "--dump", dump, "--format=json").stdout)
    assert "switches are missing" in report["doubt"] and report["cpus"][0]["unknown_ns"] == 90
    assert [thread["run_ns"] for thread in report["threads"]] == [0, 0]


@pytest.mark.parametrize("fault", ["cut", "damaged late", "full disk", "twice"])
def test_a_failure_leaves_no_output(jobstats, tmp_path, fault):
    events = [(n, 1 + n % 2, SWITCH, 2 - n % 2) for n in range(20000)]
    last = [(20000, 1, -5)] if fault == "damaged late" else []
    dump = write_dump(tmp_path / "dump", {0: events + last, 1: []}, {1: b"x" * (fault == "cut")})
    if fault == "twice":
        (dump / "01").touch()

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        if fault == "full disk":
            resource.setrlimit(resource.RLIMIT_FSIZE, (500000, 500000))

    outputs = "-o", tmp_path / "x.npz", "-o", tmp_path / "x.json"
    done = jobstats("sched", "--dump", dump, *outputs, status=1, preexec_fn=limit)
    assert {"cut": "dump/1", "damaged late": "record 20001", "full disk": "x.json", "twice": "01"}[
        fault
    ] in done.stderr
    assert os.listdir(tmp_path) == ["dump"] and done.stdout == ""


@pytest.mark.parametrize(
    "words",
    [
        "",
        "--dump . --for 1",
        "--dump . true",
        "--buffer-size 0 true",
        "-o x.txt true",
        "--events x true",
    ],
)
def test_wrong_usage(jobstats, words):
    jobstats("sched", *words.split(), status=2)


@pytest.mark.parametrize("injector", [Allocations, SystemCalls])
def test_any_call_may_fail(jobstats, build, tmp_path, injector):
    output = tmp_path / "x.json"
    command = [jobstats.path, "sched", "--dump", write_dump(tmp_path / "dump", STORY), "-o", output]
    if injector is SystemCalls:  # libarchive's zip writer does not check its allocations
        command += ["-o", tmp_path / "x.npz"]
    expected = jobstats(*command[1:]).stdout.split(), output.read_bytes()
    tried = each_failure(injector(build, tmp_path), command, lambda: output.unlink(True), 8)
    for point, done in tried:
        if done.returncode == 0:
            assert (done.stdout.split(), output.read_bytes()) == expected, point
        else:
            assert "jobstats: " in done.stderr, point
        for left in tmp_path.glob(".jobstats-*"):
            assert point[0].startswith("unlink") and left.name in done.stderr
            left.unlink()


def live(test):
    needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="tracepoints need root")
    return pytest.mark.system(needs_root(test))


CPU = max(os.sched_getaffinity(0))
SPIN = ["taskset", "-c", str(CPU), "sh", "-c", "echo; while :; do :; done"]

# Hashing lets go of the interpreter's lock. Each thread ends by telling the kernel's own figures.
TWO_THREADS = f"""
import hashlib, os, threading, time
start, data, stop = threading.Barrier(2), bytes(1 << 22), []
def work():
    start.wait()
    while not stop:
        hashlib.md5(data)
        if time.thread_time() > 0.4:
            stop.append(1)
    figures = open("/proc/thread-self/schedstat").read()
    os.write(2, f"thread {{threading.get_native_id()}} {{figures}}".encode())
os.sched_setaffinity(0, [{CPU}])
for _ in range(2):
    threading.Thread(target=work).start()
"""


@contextmanager
def started(command, **options):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@live
def test_two_busy_threads_on_one_core_each_wait_half_of_the_time(jobstats):
    """Of the time that the core is theirs, that is: what other programs took is set aside."""
    done = jobstats(
        "sched", "--format=json", "--buffer-size=32M", sys.executable, "-c", TWO_THREADS
    )
    report = json.loads(done.stdout)
    threads = {thread["tid"]: thread for thread in report["threads"]}
    told = [line.split() for line in done.stderr.splitlines() if line.startswith("thread")]
    pair = [threads[int(words[1])] for words in told]
    for thread, other in pair, pair[::-1]:
        assert thread["wait_ns"] > 0.8 * other["run_ns"] and thread["wait_share"] > 0.35
        taken = sum(program["delay_ns"] for program in report["programs"])
        [core] = [cpu for cpu in report["cpus"] if cpu["cpu"] == CPU]
        assert thread["wait_ns"] - taken - core["unknown_ns"] < 1.25 * other["run_ns"]
        assert 0.35 < thread["run_ns"] / (thread["run_ns"] + other["run_ns"]) < 0.65
    for thread, words in zip(pair, told, strict=True):
        assert not int(words[3]) or thread["wait_ns"] > 0.8 * int(words[3])


@live
def test_the_program_that_takes_a_jobs_core_is_named(jobstats, tmp_path):
    (tmp_path / "intruder").symlink_to("/bin/sh")
    (tmp_path / "config").write_text(f"[cgroup]\nmount = {tmp_path}/cgroup\n")
    folder = tmp_path / "cgroup/system.slice/slurmstepd.scope/job_7"
    folder.mkdir(parents=True)
    with started(SPIN) as job, started([*SPIN[:3], tmp_path / "intruder", *SPIN[4:]]) as other:
        job.stdout.readline(), other.stdout.readline()
        (folder / "cgroup.procs").write_text(f"{job.pid}\n")
        for target in [f"--pid={job.pid}"], ["--job=7", "--config", tmp_path / "config"]:
            report = json.loads(jobstats("sched", *target, "--for=1", "--format=json").stdout)
            [thread] = report["threads"]
            assert (thread["tid"], thread["pid"], thread["name"]) == (job.pid, job.pid, "sh")
            window = report["end_ns"] - report["begin_ns"]
            assert window / 2 < thread["run_ns"] + thread["wait_ns"] <= window
            run, delay = figures(report["programs"], "name", "run_ns", "delay_ns")["intruder"]
            assert run >= delay > run / 2


@live
@pytest.mark.parametrize("until_the_end", [False, True])
def test_an_overflow_is_counted_printed_and_stored(jobstats, tmp_path, until_the_end):
    """The command stops the recorder, sleeps 500 times, and lets it go on."""
    script = f"""
import os, signal, time
os.sched_setaffinity(0, [{CPU}])
os.kill(os.getppid(), signal.SIGSTOP)
while open(f"/proc/{{os.getppid()}}/stat").read().split()[2] != "T":
    time.sleep(0.01)
def switches():
    return int(open("/proc/self/status").read().split("voluntary_ctxt_switches:")[1].split()[0])
wanted = switches() + 500
while switches() < wanted:
    time.sleep(1e-4)
os.kill(os.getppid(), signal.SIGINT if {until_the_end} else 0)
os.kill(os.getppid(), signal.SIGCONT)
time.sleep(0 if {until_the_end} else 0.3)
"""
    outputs = "-o", tmp_path / "x.npz", "-o", tmp_path / "x.json"
    done = jobstats(
        "sched", "--buffer-size=4K", "--format=json", *outputs, sys.executable, "-c", script
    )
    report, arrays = json.loads(done.stdout), np.load(tmp_path / "x.npz")
    lost = {cpu["cpu"]: cpu["lost"] for cpu in report["cpus"]}
    assert lost[CPU] > 400 and f"{sum(lost.values())} events were lost" in done.stderr
    assert "lost" in report["doubt"] and arrays["lost"].tolist() == list(lost.values())
    rows = (arrays["event_names"][arrays["event"]] == "LOST") & (arrays["cpu"] == CPU)
    assert arrays["arg0"][rows].sum() == lost[CPU]
    assert json.loads((tmp_path / "x.json").read_text())["otherData"]["cpus"] == report["cpus"]


@live
@pytest.mark.parametrize(
    "setting",
    [
        "--mount sh -c 'mount -t tracefs none /sys/kernel/tracing; exec \"$@\"' -",
        "--mount sh -c 'mount -t tmpfs none /sys/kernel; exec \"$@\"' -",
        "--pid --fork --mount-proc",
    ],
    ids=["tracefs", "no tracefs", "pid namespace"],
)
def test_forks_execs_migrations_and_exits_are_seen(jobstats, tmp_path, setting):
    allowed = sorted(os.sched_getaffinity(0))
    script = f"taskset -c {allowed[0]} taskset -c {CPU} sleep 0.01 & echo $! >&2; wait; exit 3"
    done = subprocess.run(
        ["sh", "-c", f'exec unshare {setting} "$@"', "-", jobstats.path, "sched", "--format=json"]
        + ["--buffer-size=32M", "-o", tmp_path / "x.npz", "sh", "-c", script],
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 3, done.stderr
    child, arrays = int(done.stderr.split()[0]), np.load(tmp_path / "x.npz")
    threads = figures(json.loads(done.stdout)["threads"], "tid", "name", "migrations")
    assert len(threads) == 2 and threads[child][0] == "sleep"
    assert threads[child][1] >= (len(allowed) > 1)
    seen = set(arrays["event_names"][arrays["event"][arrays["pid"] == child]])
    assert seen >= {"FORK", "WAKEUP_NEW", "EXEC", "BLOCK", "CTX_SWITCH", "EXIT"}
    assert (np.diff(arrays["timestamp"].astype(np.int64)) >= 0).all()


@live
def test_the_size_limit_ends_the_window_and_not_the_command(jobstats, tmp_path):
    output = tmp_path / "x.npz"
    script = f"import os, time\nwhile not os.path.exists('{output}'): time.sleep(1e-6)"
    done = jobstats("sched", "--max-size=1M", "-o", output, sys.executable, "-c", script)
    assert "ended early" in done.stderr


@live
def test_killing_the_recorder_leaves_the_command_and_no_files(jobstats, tmp_path):
    command = [jobstats.path, "sched", "sh", "-c", "echo $$; read line; echo $line"]
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with started(command, stdin=subprocess.PIPE, env=environment) as recorder:
        child = Path("/proc", recorder.stdout.readline().strip())
        recorder.kill()
        recorder.wait()
        time.sleep(0.05)
        assert child.exists()
        assert recorder.communicate("alive\n")[0] == "alive\n"
    assert os.listdir(tmp_path) == []


@live
def test_without_privilege_it_says_what_is_needed_and_runs_nothing(jobstats, tmp_path):
    command = ["unshare", "--user", jobstats.path, "sched", "echo", "ran"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "-1":
        assert done.returncode == 1 and "root" in done.stderr and done.stdout == ""
    jobstats("sched", "-o", tmp_path / "x.npz", tmp_path / "missing", status=127)
    assert os.listdir(tmp_path) == []


@live
def test_a_brief_command_loses_nothing_and_keeps_its_output(jobstats, tmp_path):
    for _ in range(10):
        done = jobstats("sched", "--buffer-size=16M", "--report", tmp_path / "r", "echo", "data")
        assert done.stdout == "data\n" and "lost" not in done.stderr
    assert "--report FILE" in jobstats("sched", "echo", "data").stderr
