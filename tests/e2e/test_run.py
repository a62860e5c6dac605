"""jobstats run, and the live daemon's records as jobstats reads them."""

import csv
import json
import os
import resource
import signal
import subprocess
import sys
import time

import pytest
from sampled_node import eventually, proc_stat

BUSY = "import time\nwhile time.process_time() < {}: pass"


def metrics(report):
    return {name: metric["value"] for name, metric in json.loads(report)["metrics"].items()}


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
    jobstats("run", "-o", tmp_path, "--job=j", "--interval=0.05", "sleep", "0.3")
    rows = series(jobstats, tmp_path, "j", "procs", "threads")
    assert rows and not any("jobstats" in row["device"] for row in rows)


def test_samples_at_memory_peaks_are_not_passed_off_as_periodic(jobstats):
    grow = "import time\nx = []\nfor _ in range(8): x += [b'x' * 10**7]; time.sleep(0.1)"
    report = jobstats("run", "--interval=3600", "--", sys.executable, "-c", grow).stderr
    assert "and at events in between" in report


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
    brief, orphan = (f'{sys.executable} -c "{BUSY.format(s)}"' for s in (0.1, 0.4))
    script = f"({orphan} &) | cat; for i in 1 2 3 4; do {brief}; done; sleep 0.1"
    with subprocess.Popen([sys.executable, "-c", BUSY.format(1)]):
        jobstats("run", "-o", tmp_path, "--job=j", "--interval=0.1", "sh", "-c", script)
    assert 0.8 <= cpu_seconds(jobstats, tmp_path, "j") < 0.95
    user = [int(row["value"]) for row in series(jobstats, tmp_path, "j", "job", "user")]
    assert len(set(user)) > 4 and user == sorted(user)


def test_usage_is_of_the_cpus_that_it_may_use(jobstats, tmp_path):
    cpu = {min(os.sched_getaffinity(0))}
    words = ["-o", tmp_path, "--job=j", "--format=json", sys.executable, "-c", BUSY.format(0.4)]
    report = jobstats("run", *words, preexec_fn=lambda: os.sched_setaffinity(0, cpu)).stderr
    elapsed = json.loads(report)["end"] - json.loads(report)["start"]
    expected = cpu_seconds(jobstats, tmp_path, "j") / elapsed
    assert metrics(report)["cpu_usage"] == pytest.approx(expected, rel=0.03)


def test_a_peak_between_samples_is_seen_and_shared_pages_count_once(jobstats):
    script = (
        "import os, time\nblock = b'x' * (100 << 20)\n"
        "os.fork(); os.fork(); time.sleep(1)\ntry: os.wait(); os.wait()\nexcept OSError: pass"
    )
    done = jobstats("run", "--interval=3600", "--format=json", sys.executable, "-c", script)
    assert 95 << 20 < metrics(done.stderr)["memory_peak"] < 180 << 20


def test_runs_at_once_share_an_output_folder(jobstats, tmp_path):
    command = [jobstats.path, "run", "-o", tmp_path / "a/b", "sleep", "0.2"]
    runs = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(3)]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert not list((tmp_path / "a/b").rglob(".*"))
    listed = jobstats("list", "-a", tmp_path / "a/b", "--format=json").stdout.splitlines()
    assert sorted(json.loads(line)["job"] for line in listed) == sorted(
        f"run-{r.pid}" for r in runs
    )
    jobstats("check", tmp_path / "a/b")


def test_a_busy_loop_under_the_live_daemon_matches_getrusage(node, jobstats):
    node.start(interval=0.5)
    allowed = os.sched_getaffinity(0)
    cpu = max(allowed)
    os.sched_setaffinity(0, {cpu})
    try:
        began = time.monotonic()
        node("begin", "1")
        start = sum(resource.getrusage(resource.RUSAGE_THREAD)[:2])
        while (used := sum(resource.getrusage(resource.RUSAGE_THREAD)[:2]) - start) < 2:
            pass
        node("end", "1")
        # Next to nothing on a quiet host; on a busy one, what others had of that CPU.
        not_ours = time.monotonic() - began - used
    finally:
        os.sched_setaffinity(0, allowed)
    rows = [
        series(jobstats, node.spool, "1", "cpu", key, "--device", cpu)[-1]
        for key in ("user", "nice", "system")
    ]
    recorded = sum(int(row["value"]) for row in rows) / 100
    assert 0.97 * used <= recorded <= 1.03 * used + not_ours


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


def test_a_job_across_midnight_is_the_same_in_any_zone(node, jobstats, monkeypatch):
    midnight = 1951344000  # 2031-11-02, when daylight saving ends in America
    for verb, minute, user in [("begin", -10, 100), ("end", 10, 101)]:
        node.put("proc/stat", proc_stat({0: user}))
        shift = midnight + 60 * minute - int(time.time())
        node(verb, "1", env=node.shimmed(SHIM_CLOCK=shift, TZ="CST6CDT,M3.2.0,M11.1.0"))
    assert len(node.files()) == 2
    rows = series(jobstats, node.spool, "1", "cpu", "user")
    assert [(round((float(r["time"]) - midnight) / 60), r["value"]) for r in rows] == [
        (-10, "0"),
        (10, "1"),
    ]
    monkeypatch.setenv("TZ", "JST-9")
    assert series(jobstats, node.spool, "1", "cpu", "user") == rows


def test_the_whole_hosts_figures_say_that_they_are_shared(jobstats):
    report = json.loads(jobstats("run", "--format=json", "--", "sleep", "0.2").stderr)["metrics"]
    shared = {name for name, metric in report.items() if metric.get("shared")}
    assert not shared & {"cpu_usage", "memory_peak"}
    for name in "disk_traffic", "ethernet_traffic", "core_imbalance":
        assert name in shared or report[name]["value"] is None
