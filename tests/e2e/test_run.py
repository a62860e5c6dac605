"""jobstats run, and the live daemon's records as jobstats reads them."""

import contextlib
import csv
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import live_file
import msgpack
import pytest
from sampled_node import Clocks, eventually, proc_stat

BUSY = "import time\nwhile time.process_time() < {}: pass"
# The most CPU time that a few processes take to exit, after they have told theirs.
EXITS = 0.05
MIB = 1 << 20


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        eventually(lambda: ") T " in Path(f"/proc/{pid}/stat").read_text())
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


class Workload:
    """Python as job j of `jobstats run`. Its pause() tells a number and waits for the test."""

    PRELUDE = """import mmap, os, resource, time
def pause(number=0): print(number, flush=True); input()
def held():
    return 1024 * int(open("/proc/self/status").read().split("RssAnon:")[1].split()[0])
def burn(seconds):
    while time.process_time() < seconds: pass
"""

    def __init__(self, jobstats, folder, script, *options, **how):
        self.folder = folder
        command = [jobstats.path, "run", "-o", folder, "--job=j", *options]
        command += [sys.executable, "-c", self.PRELUDE + script]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.process = subprocess.Popen(command, text=True, bufsize=1, **pipes, **how)

    @contextlib.contextmanager
    def paused(self):
        try:
            yield float(self.process.stdout.readline())
        finally:
            self.process.stdin.write("\n")

    def unwatched(self):
        """All that happens meanwhile is between two of the sampler's readings."""
        words = ["pgrep", "-P", str(self.process.pid), "-x", "jobstatsd"]
        return stopped(int(subprocess.check_output(words)))

    def samples(self):
        return [one for file in self.folder.glob(".*/*/*.jsl") for one in live_file.read(file)]

    def await_value(self, kind, key, least):
        def values():
            for sample in self.samples():
                yield from (row.get(key, 0) for row in sample.values.get(kind, {}).values())

        eventually(lambda: max(values(), default=0) >= least)

    def report(self):
        _, text = self.process.communicate(timeout=120)
        assert self.process.returncode == 0, text
        return text


def metrics(report):
    return {name: metric["value"] for name, metric in json.loads(report)["metrics"].items()}


def memory_peak(report):
    peak = json.loads(report)["metrics"]["memory_peak"]
    return peak["value"], peak.get("bound")


def series(jobstats, archive, *words):
    text = jobstats("series", "-a", archive, "--format=csv", "--align=none", *words).stdout
    return list(csv.DictReader(text.splitlines()))


def cpu_seconds(jobstats, archive, job):
    rows = [series(jobstats, archive, job, "job", key)[-1] for key in ("user", "system")]
    return sum(int(row["value"]) for row in rows) / 1e6


def test_streams_and_status_pass_through_and_nothing_is_left(jobstats, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("JOBSTATS_CONFIG", "/nonexistent")
    script = "cat; echo oops >&2; ls /proc/$$/fd; exit 3"
    done = jobstats("run", "--", "sh", "-c", script, input="hello\n", status=3)
    assert done.stdout == "hello\n0\n1\n2\n"
    assert done.stderr.startswith("oops\n") and "run-" in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_program_is_the_command_and_not_run_itself(jobstats, tmp_path):
    assert "program true," in jobstats("run", "--", "true").stderr
    workload = Workload(jobstats, tmp_path, "pause()", "--interval=0.05")
    with workload.paused():
        workload.await_value("procs", "threads", 1)
    workload.report()
    rows = series(jobstats, tmp_path, "j", "procs", "threads")
    assert rows and not any("jobstats" in row["device"] for row in rows)


def test_samples_at_memory_peaks_are_not_passed_off_as_periodic(jobstats, tmp_path):
    grow = "x = []\nfor _ in range(4): x += [b'x' * 2 * 10**7]; pause(len(x) * len(x[0]))"
    workload = Workload(jobstats, tmp_path, grow, "--interval=3600")
    for _ in range(4):
        with workload.paused() as held:
            workload.await_value("job", "anon", held)
    assert "and at events in between" in workload.report()


def test_commands_that_cannot_run(jobstats, tmp_path):
    assert "cannot run no-such-program" in jobstats("run", "no-such-program", status=127).stderr
    jobstats("run", tmp_path, status=126)
    jobstats("run", status=2)
    jobstats("run", "--interval=0", "true", status=2)
    assert "cannot write" in jobstats("run", "-o", "/dev/null/x", "true", status=1).stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_signals_reach_the_command_and_come_back(jobstats, number):
    command = [jobstats.path, "run", "--format=json", "sh", "-c", "echo; exec sleep 60"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as run:
        run.stdout.readline()
        run.send_signal(number)
        assert json.loads(run.stderr.read())["name"] == "sh"
    assert run.returncode == -number


def test_the_sampler_ends_if_run_is_killed(jobstats, tmp_path):
    command = [jobstats.path, "run", "-o", tmp_path, "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        assert list(tmp_path.glob(".*/.socket"))
        run.kill()
        eventually(lambda: not list(tmp_path.glob(".*/.socket")))


def test_brief_and_orphaned_children_count_and_neighbours_do_not(jobstats, tmp_path):
    script = """if True:
        for _ in range(4):
            if not os.fork():
                burn(0.1)
                os._exit(0)
            os.wait()
            pause(resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime)
        reading, writing = os.pipe()
        if not os.fork():
            if not os.fork():
                burn(0.2)
                os.write(writing, f"{os.getpid()} {time.process_time()}".encode())
            os._exit(0)
        os.wait()
        orphan, seconds = os.read(reading, 99).decode().split()
        while os.path.exists(f"/proc/{orphan}"):
            time.sleep(0.01)
        children = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        pause(float(seconds) + children + time.process_time())
        os._exit(0)"""
    workload = Workload(jobstats, tmp_path, script, "--interval=0.1")
    for _ in range(4):
        with workload.paused() as user:
            workload.await_value("job", "user", (user - 0.01) * 1e6)  # /proc counts whole ticks
    with workload.paused() as used:
        subprocess.run([sys.executable, "-c", BUSY.format(0.2)], check=True)
    workload.report()
    assert used - 0.001 <= cpu_seconds(jobstats, tmp_path, "j") <= used + EXITS
    user = [int(row["value"]) for row in series(jobstats, tmp_path, "j", "job", "user")]
    assert user == sorted(user)


def test_usage_is_of_the_cpus_that_it_may_use(jobstats, tmp_path):
    cpu = {min(os.sched_getaffinity(0))}
    script = "pause(); burn(0.4); pause(time.process_time()); os._exit(0)"
    launched = time.monotonic()
    workload = Workload(
        jobstats, tmp_path, script, "--format=json", preexec_fn=lambda: os.sched_setaffinity(0, cpu)
    )
    with workload.paused():
        began = time.monotonic()
    with workload.paused() as used:
        shortest = time.monotonic() - began
    report = workload.report()
    elapsed = json.loads(report)["end"] - json.loads(report)["start"]
    assert shortest <= elapsed <= time.monotonic() - launched
    assert metrics(report)["cpu_usage"] * elapsed == pytest.approx(used, abs=EXITS)


def test_a_peak_between_samples_is_seen_and_shared_pages_count_once(jobstats, tmp_path):
    script = """if True:
        shared = b"x" * (100 << 20)
        reading, writing = os.pipe()
        for _ in range(3):
            if not os.fork():
                os.close(writing)
                os.read(reading, 1)
                os._exit(0)
        own = b"y" * (20 << 20)  # a new peak, so a sample is taken while the children live
        pause(held())
        del own
        os.close(writing)
        for _ in range(3):
            os.wait()"""
    workload = Workload(jobstats, tmp_path, script, "--interval=3600", "--format=json")
    with workload.paused() as resident:
        workload.await_value("job", "anon", 0.97 * resident)  # a rise of 2% is worth a sample
    # Each process writes to a few pages of its own.
    value, bound = memory_peak(workload.report())
    assert resident - MIB <= value <= resident + 6 * MIB and bound is None


@pytest.mark.parametrize(
    "script",
    [
        """x = b"x" * (100 << 20)
for _ in range(20):
    for _ in range(3):
        if not os.fork(): os._exit(0)
    for _ in range(3): os.wait()""",
        """x = mmap.mmap(-1, 100 << 20)
is_first = os.fork()
is_first = os.fork() and is_first
for i in range(0, len(x), 4096): x[i] = 1
if not is_first: os._exit(0)
os.wait(); os.wait()""",
        # The child of a vfork has its parent's memory until the FIFO opens.
        """x = b"x" * (100 << 20)
os.mkfifo("fifo")
if not os.fork():
    time.sleep(0.3); open("fifo", "w"); os._exit(0)
os.posix_spawnp("true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, "fifo", 0, 0)])""",
    ],
    ids=["fork", "mmap", "vfork"],
)
def test_shared_pages_count_once_while_processes_come_and_go(jobstats, tmp_path, script):
    workload = Workload(
        jobstats, tmp_path, script + "\npause(held())", "--format=json", cwd=tmp_path
    )
    with workload.paused() as resident:
        workload.await_value("job", "used_max", 98 * MIB)
    true = resident if resident > 100 * MIB else resident + 100 * MIB
    assert true - 2 * MIB <= memory_peak(workload.report())[0] <= true + 8 * MIB


def peak_with_unwatched(jobstats, folder, action):
    """What Python holds besides the action, and the peak and its bound. The rise after the action
    asks for a sample, which shows that the sampler has read the process again."""
    script = f"""x = b"x" * (20 << 20)
pause(held())
{action}
y = b"y" * (2 << 20)
pause(held())"""
    workload = Workload(jobstats, folder, script, "--interval=3600", "--format=json")
    with contextlib.ExitStack() as stack:
        with workload.paused() as resident:
            workload.await_value("job", "anon", resident - MIB)
            stack.enter_context(workload.unwatched())
        with workload.paused() as later:
            stack.close()
            workload.await_value("job", "anon", later - MIB)
    return resident, *memory_peak(workload.report())


@pytest.mark.parametrize(
    "action",
    [
        "b'x' * int(100 << 20)",
        "m = mmap.mmap(-1, 100 << 20); [m.write(bytes(4096)) for _ in range(25600)]; m.close()",
        "if not os.fork(): b'x' * int(100 << 20); os._exit(0)\nos.wait()",
    ],
    ids=["heap", "shared", "child"],
)
def test_memory_held_for_an_instant_has_the_kernels_peak(jobstats, tmp_path, action):
    resident, value, bound = peak_with_unwatched(jobstats, tmp_path, action)
    assert value == pytest.approx(resident + 100 * MIB, abs=8 * MIB) and bound == "estimate"


def test_a_mapped_file_is_not_taken_for_a_peak(jobstats, tmp_path):
    (tmp_path / "file").write_bytes(bytes(40 * MIB))
    # It must hold more than the copy of jobstats that starts it, which is large under a sanitizer.
    action = "x = b'x' * (20 << 20); "
    action += "f = open('file', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[::4096]; pause(held())"
    workload = Workload(
        jobstats, tmp_path, action, "--interval=0.02", "--format=json", cwd=tmp_path
    )
    with workload.paused() as resident:
        workload.await_value("procs", "resident", 40 * MIB)
        rows = [sample.values.get("job", {}).get("j", {}) for sample in workload.samples()]
    # On tmpfs the file is shared memory, and does count.
    shmem = max(row.get("shmem", 0) for row in rows)
    assert memory_peak(workload.report())[0] == pytest.approx(resident + shmem, abs=5 * MIB)


def test_copies_that_no_reading_saw_make_the_peak_a_lower_bound(jobstats, tmp_path):
    action = """import ctypes
if not os.fork():
    ctypes.memset(x, 0, len(x))
    os._exit(0)
os.wait()"""
    resident, value, bound = peak_with_unwatched(jobstats, tmp_path, action)
    assert resident - MIB <= value < resident + 20 * MIB and bound == "lower"


def test_a_pool_has_memory_in_every_sample(jobstats, tmp_path):
    script = """if True:
        import multiprocessing
        def start():
            global x
            x = b"x" * (10 << 20)
        with multiprocessing.get_context("fork").Pool(16, start):
            pause()"""
    workload = Workload(jobstats, tmp_path, script, "--interval=0.01")
    with workload.paused():
        workload.await_value("job", "anon", 160 * MIB)
    workload.report()
    for key in "anon", "used_max":
        assert all(row["value"] for row in series(jobstats, tmp_path, "j", "job", key))


def test_huge_pages_count_and_shared_ones_count_once(node, jobstats):
    """The test takes the place of `run`, with two real processes whose files are made up."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    ours.send(b"".join(map(msgpack.packb, [2, "j"])))
    with contextlib.ExitStack() as stack:

        def start():
            pid = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE)).pid
            node.put(f"proc/{pid}/stat", f"{pid} (cat) S {os.getpid()}" + " 0" * 30)
            node.put(f"proc/{pid}/status", "\nVmHWM: 8 kB\nRssAnon: 8 kB\nHugetlbPages: 30720 kB\n")
            rollup = (
                "Anonymous: 8",
                "Pss_Anon: 8",
                "Shared_Hugetlb: 20480",
                "Private_Hugetlb: 10240",
            )
            node.put(f"proc/{pid}/smaps_rollup", "".join(f"\n{line} kB" for line in rollup))
            return pid

        first = start()
        command = [node.jobstatsd.path, *node.arguments(interval=3600), f"--command-pid={first}"]
        sampler = stack.enter_context(subprocess.Popen(command, stdin=theirs))
        theirs.close()
        stack.enter_context(ours)
        assert ours.recv(1)
        with stopped(sampler.pid):
            start()
        eventually(lambda: node.samples()[-1].values["job"]["j"]["hugetlb"] == 40 * MIB)
    report = jobstats("show", "j", "-a", node.spool, "--format=json").stdout
    assert memory_peak(report) == (40 * MIB + 2 * 8192, None)


def test_runs_at_once_share_an_output_folder(jobstats, tmp_path):
    command = [jobstats.path, "run", "-o", tmp_path / "a/b", "sh", "-c", "echo; exec cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    runs = [subprocess.Popen(command, **pipes) for _ in range(3)]
    assert all(run.stdout.readline() for run in runs)
    for run in runs:
        run.stdin.close()
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert not list((tmp_path / "a/b").rglob(".*"))
    listed = jobstats("list", "-a", tmp_path / "a/b", "--format=json").stdout.splitlines()
    assert sorted(json.loads(line)["job"] for line in listed) == sorted(
        f"run-{r.pid}" for r in runs
    )
    jobstats("check", tmp_path / "a/b")


def test_a_busy_loop_under_the_live_daemon_has_the_kernels_count(node, jobstats):
    cpu = max(os.sched_getaffinity(0))

    def ticks():
        fields = Path("/proc/stat").read_text().split(f"\ncpu{cpu} ")[1].split()
        return sum(map(int, fields[:3]))

    node.start(interval=0.1)
    before_begin = ticks()
    node("begin", "1")
    after_begin = ticks()
    loop = [sys.executable, "-c", BUSY.format(0.5)]
    subprocess.run(loop, check=True, preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    before_end = ticks()
    node("end", "1")
    after_end = ticks()
    rows = [
        series(jobstats, node.spool, "1", "cpu", key, "--device", cpu)[-1]
        for key in ("user", "nice", "system")
    ]
    recorded = sum(int(row["value"]) for row in rows)
    assert 0 < before_end - after_begin <= recorded <= after_end - before_begin


def test_a_cpu_that_was_offline_reads_as_absent_meanwhile(node, jobstats):
    for verb, users in [
        (["begin", "1"], {0: 10, 1: 10, 8: 10}),
        (["collect"], {0: 10, 8: 10}),
        (["end", "1"], {0: 10, 1: 11, 8: 10}),
    ]:
        node.put("proc/stat", proc_stat(users))
        node(*verb)
    rows = series(jobstats, node.spool, "1", "cpu", "user")
    assert {row["device"] for row in rows} == {"0", "1", "8"}
    assert [row["value"] for row in rows if row["device"] == "1"] == ["0", "", "1"]


def test_a_job_across_midnight_is_the_same_in_any_zone(node, jobstats, tmp_path, monkeypatch):
    midnight = 1951344000  # 2031-11-02, when daylight saving ends in America
    clocks = Clocks(node, tmp_path)
    clocks.move(0, step=midnight - 600 - int(time.time()))
    for verb, user in [("begin", 100), ("end", 101)]:
        node.put("proc/stat", proc_stat({0: user}))
        node(verb, "1", env=clocks.environment | {"TZ": "CST6CDT,M3.2.0,M11.1.0"})
        clocks.move(1200)
    assert len(node.files()) == 2
    rows = series(jobstats, node.spool, "1", "cpu", "user")
    assert [(round((float(r["time"]) - midnight) / 60), r["value"]) for r in rows] == [
        (-10, "0"),
        (10, "1"),
    ]
    monkeypatch.setenv("TZ", "JST-9")
    assert series(jobstats, node.spool, "1", "cpu", "user") == rows


def test_the_whole_hosts_figures_say_that_they_are_shared(jobstats):
    done = jobstats("run", "--format=json", sys.executable, "-c", BUSY.format(0.2))
    report = json.loads(done.stderr)["metrics"]
    shared = {name for name, metric in report.items() if metric.get("shared")}
    assert not shared & {"cpu_usage", "memory_peak"}
    for name in "disk_traffic", "ethernet_traffic", "core_imbalance":
        assert name in shared or report[name]["value"] is None


def test_it_counts_what_time_does(jobstats, tmp_path):
    script = (
        "dd if=/dev/zero of=out bs=1M count=30 status=none; exec " + sys.executable + ' -c "$0"'
    )
    python = BUSY.format(0.2) + "\nblock = b'x' * (40 << 20)\nfor _ in range(50): time.sleep(1e-4)"
    done = jobstats("run", "--format=json", "sh", "-c", script, python, cwd=tmp_path)
    cost = json.loads(done.stderr.splitlines()[-1])["command"]
    assert 0.2 <= cost["cpu_time"] <= cost["elapsed"] + EXITS
    assert cost["cpu_time"] == pytest.approx(cost["user_time"] + cost["system_time"])
    assert (cost["written_bytes"], cost["write_calls"]) == (30 * MIB, 30)
    assert 30 * MIB < cost["read_bytes"] < 35 * MIB and cost["largest_process"] > 40 * MIB
    assert cost["minor_faults"] > 256 and cost["voluntary_switches"] >= 25
    assert "Written          5 B in 1 call;" in jobstats("run", "echo", "data").stderr
