"""The processes in jobs' cgroups."""

import os
import subprocess
import sys

import pytest
from made_cgroups import MOUNT, SCOPE, put, put_process, v2
from sampled_node import Clocks


@pytest.fixture(autouse=True)
def sources(node):
    node.options["sources"] = "cgroup,procs"
    node.options["root"] = node.root
    (node.root / MOUNT).mkdir(parents=True)


@pytest.mark.parametrize(
    "name, shown",
    [("a) b c", "a) b c"), ("a\nb", r"a\x0ab"), ("\x1b[2J", r"\x1b[2J"), ("a/b", "a/b"), ("", "?")],
)
def test_a_processs_name_is_harmless_text(node, name, shown):
    put(node, f"{SCOPE}/job_7", v2())
    put_process(node, 100, name, ticks=4, threads=3, pages=2, cpus="0-1,5")
    sample = node.collect()
    row = {"cpu_time": 50000, "processes": 1, "threads": 3, "cpus": 3}
    row["resident"] = 2 * os.sysconf("SC_PAGESIZE")
    assert sample.values["procs"] == {f"7/{shown}": row} and sample.jobs["7"]["program"] == shown


def test_the_main_program_used_most_in_all(node):
    node.start()
    for pid, name, ticks in [(1, "slurmstepd", 900), (2, "mpi", 29), (3, "mpi", 29), (4, "gz", 49)]:
        put_process(node, pid, name, ticks, cpus=pid)
    put(node, f"{SCOPE}/job_7", v2(pids=[1, 2, 3, 4, 5]))
    assert node.collect().values["procs"]["7/mpi"]["cpus"] == 2
    put(node, f"{SCOPE}/job_7", v2(pids=[4]))
    put_process(node, 4, "gz", ticks=54)
    sample = node.collect()
    times = {device: row["cpu_time"] for device, row in sample.values["procs"].items()}
    assert times == {"7/mpi": 600000, "7/gz": 550000} and sample.jobs["7"]["program"] == "mpi"
    put_process(node, 4, "gz", ticks=59, start=2)  # another process with the same id
    assert node.collect().jobs["7"]["program"] == "gz"


def test_busy_tasks_are_the_most_at_once(node, tmp_path):
    clocks = Clocks(node, tmp_path, frozen=True)

    def after_100_seconds(*ticks):
        for pid, count in enumerate(ticks, 1):
            put_process(node, pid, "rank", count)
        clocks.move(100)
        node("collect", env=clocks.environment)
        return node.samples()[-1].jobs["7"].get("busy_tasks")

    put(node, f"{SCOPE}/job_7", v2(pids=[1, 2, 3, 4]))
    node.start(env=clocks.environment)
    clocks.request("collect")
    assert after_100_seconds(0, 0, 0, 0) is None
    assert after_100_seconds(10000, 300, 100, 0) == "2"
    assert after_100_seconds(10000, 300, 10100, 0) == "2"
    node.stop()
    assert after_100_seconds(10000, 0, 0, 0) == "2"


def test_many_short_programs_take_few_rows_and_hide_no_later_one(node):
    node.start()
    for batch in range(5):
        pids = range(100 * batch + 1, 100 * batch + 101)
        for pid in pids:
            put_process(node, pid, f"tool{pid}", ticks=9000 if pid == 500 else 1)
        put(node, f"{SCOPE}/job_7", v2(pids=pids))
        sample = node.collect()
        assert len(sample.values["procs"]) == 8
    assert sample.jobs["7"]["program"] == "tool500"


def test_real_processes_and_their_threads(node):
    script = """if True:
        import os, threading
        first, *others = sorted(os.sched_getaffinity(0))
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        os.sched_setaffinity(0, [first])
        open("/proc/self/comm", "w").write("a) b c")
        print(1 + len(others), flush=True)
        input()"""
    command = [sys.executable, "-c", script, "secret-argument"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        cpus = int(process.stdout.readline())
        put(node, f"{SCOPE}/job_7", v2(pids=[process.pid]))
        put(node, f"{SCOPE}/job_8", v2(pids=[]))  # left behind
        node.config.write_text(f"[cgroup]\nmount = {node.root / MOUNT}\n")
        node.options["root"] = None
        sample = node.collect()
        process.communicate(b"\n")
    row = sample.values["procs"]["7/a) b c"]
    assert list(sample.jobs) == ["7"] and (row["threads"], row["cpus"]) == (2, cpus)
    assert b"secret" not in node.files()[0].read_bytes()
