"""The daemon's rows for steps and ranks, in made-up trees."""

import time
from pathlib import Path

import pytest
from made_cgroups import MOUNT, SCOPE, put, remove, stopped, watches
from sampled_node import SANITIZED, Clocks, eventually

SECOND = 10**6
MIB = 2**20


class Machine:
    def __init__(self, node, folder):
        self.node, self.clocks = node, Clocks(node, folder, frozen=True)
        node.options["sources"] = "cgroup"
        node.options["root"] = node.root
        node.config.write_text("[cgroup]\nmax_load = 1\n")
        (node.root / MOUNT).mkdir(parents=True)
        self.daemon = node.start(env=self.clocks.environment)

    def job(self, job, user="ada", path=None):
        self.node("begin", job, f"--set=user={user}", env=self.clocks.environment)
        files = {"cpu.stat": "user_usec 0\nsystem_usec 0", "memory.events": "oom_kill 0"}
        put(self.node, path or f"{SCOPE}/job_{job}", files)

    def step(self, job, step, seconds=1, tasks=(), more=()):
        files = {"cpu.stat": f"user_usec {seconds * SECOND}\nsystem_usec 0", **dict(more)}
        for task, pids in dict(tasks).items():
            files[f"user/task_{task}/cgroup.procs"] = "\n".join(map(str, pids))
        put(self.node, f"{SCOPE}/job_{job}/step_{step}", files)

    def process(self, pid, name, parent=1, ticks=0, calls=0, mib=0, threads=1, **thread):
        fields = f"{parent} 1 1 0 -1 0 0 0 0 0 {ticks} 0 0 0 20 0 {threads} 0 1 9 {mib * 256} 9"
        self.node.put(f"proc/{pid}/io", f"rchar: 0\nwchar: 0\nsyscr: {calls}\nsyscw: 0\n")
        self.thread(pid, pid, name=name, fields=fields, **thread)

    def thread(self, pid, tid, ran=0, waited=0, state="S", wchan="0", name="x", fields=" 0" * 22):
        folder = f"proc/{pid}" if tid == pid else f"proc/{pid}/task/{tid}"
        self.node.put(f"{folder}/schedstat", f"{ran * 10**9} {waited * 10**9} 1\n")
        self.node.put(f"{folder}/stat", f"{tid} ({name}) {state} {fields.strip()}\n")
        self.node.put(f"proc/{pid}/task/{tid}/wchan", wchan)

    def sample(self, seconds=0):
        """A source that is at work when the clock jumps would count as late."""
        self.clocks.request("status")
        threads = list(Path(f"/proc/{self.daemon.pid}/task").glob("*/stat"))
        eventually(lambda: all(") S " in thread.read_text() for thread in threads))
        self.clocks.move(seconds)
        self.clocks.request("collect")
        return self.node.samples()[-1].values

    def notes(self, job):
        return [t for sample in self.node.samples() for j, t in sample.marked("note") if j == job]


@pytest.fixture
def machine(node, tmp_path):
    return Machine(node, tmp_path)


def test_what_is_a_step_and_what_is_a_rank(machine):
    machine.job("1")
    for pid, name in (10, "sh"), (11, "sleep"), (12, "slurmstepd"), (13, "a/b\x1b"), (14, "x11"):
        machine.process(pid, name, ticks=pid)
    machine.step("1", "batch", tasks={0: [10]})
    machine.step("1", "extern", seconds=0, tasks={0: [11]})
    machine.step("1", "0", tasks={7: [13], "special": [14]}, more={"slurm/cgroup.procs": 12})
    machine.step("1", "mine", tasks={0: [15]})
    values = machine.sample()
    assert (set(values["step"]), set(values["rank"])) == ({"1/batch", "1/0"}, {"1/0/7"})
    assert set(values["step_program"]) == {
        *("1/batch//sh", "1/0//x11", "1/0//a/b\\x1b", "1/0/7/a/b\\x1b")
    }
    # With no figure in its cgroup, a rank has that of its processes.
    assert (
        values["step"]["1/0"]["processes"] == 2 and values["rank"]["1/0/7"]["cpu_time"] == 130_000
    )
    machine.step("1", "extern", seconds=2, tasks={0: [11]})
    assert "1/extern" in machine.sample()["step"]


def test_calls_are_counted_once_when_processes_end(machine):
    machine.job("1")
    machine.process(10, "sh", calls=1)
    machine.process(11, "child", parent=10, calls=100)
    machine.process(20, "other", calls=1000)
    machine.step("1", "0", tasks={0: [10, 11], 1: [20]})
    assert machine.sample()["step"]["1/0"]["read_calls"] == 1101
    with stopped(machine.daemon):
        machine.step("1", "0", tasks={0: [10], 1: []})
        machine.process(10, "sh", calls=151)
    values = machine.sample(30)
    assert values["step"]["1/0"]["read_calls"] == 1151
    assert values["rank"]["1/0/0"]["read_calls"] == 151 and "ended" in values["rank"]["1/0/1"]
    assert set(machine.sample(30)["rank"]) == {"1/0/0"}


@pytest.mark.parametrize(
    "state, wchan, seconds",
    [("D", "0", 18), ("S", "ptlrpc_set_wait", 18), ("S", "hrtimer_nanosleep", 0), ("T", "0", 0)],
)
def test_time_asleep_is_put_down_to_what_the_thread_waits_for(machine, state, wchan, seconds):
    machine.job("1")
    machine.process(10, "solver", state="R")
    machine.step("1", "0", tasks={0: [10]})
    machine.sample()
    with stopped(machine.daemon):
        machine.process(10, "solver", ran=10, waited=2, state=state, wchan=wchan)
    row = machine.sample(30)["rank"]["1/0/0"]
    assert (row["cpu_wait"], row["io_wait"]) == (2 * SECOND, seconds * SECOND)


def test_with_no_schedstat_the_waits_are_not_known(machine, node):
    machine.job("1")
    machine.process(10, "solver")
    node.put("proc/10/schedstat", "0 0 0\n")
    machine.step("1", "0", tasks={0: [10]})
    machine.sample()
    assert not machine.sample(30)["step"]["1/0"].keys() & {"cpu_wait", "io_wait", "busy_threads"}


def test_a_job_that_is_not_slurms_is_one_step_and_may_have_ranks(machine, node):
    machine.process(10, "mpiexec.hydra")
    machine.process(11, "ssh", parent=10)
    machine.process(12, "hydra_pmi_proxy", parent=10)
    for pid in 13, 15:
        machine.process(pid, "wrapper.sh", parent=12)
        machine.process(pid + 1, "solver", parent=pid, ticks=100 * pid)
    machine.job("5.server", path="torque/5.server")
    put(node, "torque/5.server", {"cgroup.procs": "\n".join(map(str, range(10, 17)))})
    values = machine.sample()
    assert values["step"]["5.server/all"]["processes"] == 7
    assert {device: row["cpu_time"] for device, row in values["rank"].items()} == {
        "5.server/all/pid13": 13 * SECOND,
        "5.server/all/pid15": 15 * SECOND,
    }
    assert "5.server/all/pid13/solver" in values["step_program"]


@pytest.mark.parametrize("mib, device", [(900, "1/0/1/leak"), (3, "1/0//")])
def test_a_victim_is_named_only_if_it_was_large(machine, node, mib, device):
    machine.job("1")
    machine.process(10, "survivor", mib=1)
    machine.process(11, "leak", mib=mib)
    machine.step("1", "0", tasks={0: [10], 1: [11]})
    machine.sample()
    with stopped(machine.daemon):
        put(node, f"{SCOPE}/job_1", {"memory.events": "oom_kill 1", "memory.peak": 1000 * MIB})
        machine.step("1", "0", tasks={0: [10], 1: []}, more={"memory.events": "oom_kill 1"})
    kills = [machine.sample(30)["oom_kill"] for _ in range(3)]
    assert [name for found in kills for name in found] == [device]


def test_many_short_steps_are_added_up_and_none_is_lost(machine, node):
    machine.job("1")
    machine.sample()
    before = watches(machine.daemon)
    for step in range(100):
        machine.step("1", step, seconds=1 + step)
    eventually(lambda: watches(machine.daemon) == before + 100)
    with stopped(machine.daemon):
        for step in range(100):
            remove(node, f"{SCOPE}/job_1/step_{step}")
    rows = machine.sample(30)["step"]
    assert set(rows) == {"1/other", *(f"1/{step}" for step in range(68, 100))}
    assert rows["1/other"]["steps"] == 68
    assert sum(row["user"] for row in rows.values()) == 5050 * SECOND
    assert set(machine.sample(30)["step"]) == {"1/other"}
    assert ["'other'" in note for note in machine.notes("1")] == [True]


def test_after_a_thousand_steps_only_long_ones_get_rows(machine, node):
    machine.job("1")
    with stopped(machine.daemon):
        for step in range(1000):
            machine.step("1", step)
    assert len(machine.sample()["step"]) == 1000
    with stopped(machine.daemon):
        for step in range(1000):
            remove(node, f"{SCOPE}/job_1/step_{step}")
        for step in 1000, 1001:
            machine.process(step, "solver")
            machine.step("1", step, tasks={0: [step]})
    assert not machine.sample(30)["step"]
    remove(node, f"{SCOPE}/job_1/step_1000")
    assert machine.sample(30)["step"]["1/other"]["user"] == SECOND
    assert set(machine.sample(600)["step"]) == {"1/other", "1/1001"}


def test_too_many_threads_cost_only_their_user(machine):
    def run(job, pid, count, waited):
        machine.process(pid, "solver", threads=count + 1)
        for thread in range(count):
            machine.thread(pid, pid + 1 + thread, waited=waited, state="R")
        machine.step(job, "0", tasks={0: [pid]})

    machine.job("1")
    machine.job("2", user="bob")
    with stopped(machine.daemon):
        run("1", 10_000, 1500, 2)
        run("2", 20_000, 200, 3)
    rows = machine.sample()["step"]
    assert rows["1/0"]["threads"] == 1501
    assert rows["1/0"]["cpu_wait"] == pytest.approx(3000 * SECOND)
    assert rows["2/0"]["cpu_wait"] == 600 * SECOND
    assert ["more threads" in note for note in machine.notes("1")] == [True]
    assert not machine.notes("2")

    # While another process takes some of the room, threads are left out, and then they come back.
    for threads in 500, 1:
        with stopped(machine.daemon):
            machine.process(9, "pool", threads=threads)
            machine.step("1", "0", tasks={1: [9]})
        assert machine.sample(30)["step"]["1/0"]["cpu_wait"] == pytest.approx(3000 * SECOND)


def test_a_process_that_was_crowded_out_for_a_time_counts_once(machine):
    machine.job("1")
    machine.process(10, "solver", ticks=500, ran=5, waited=2)
    for crowd in 0, 8500, 0:
        with stopped(machine.daemon):
            machine.step("1", "0", tasks={0: [*range(100, 100 + crowd), 10]})
        values = machine.sample(30)
        assert values["step"]["1/0"]["cpu_wait"] == 2 * SECOND
        assert values["step_program"]["1/0//solver"]["cpu_time"] == 5 * SECOND


@pytest.mark.skipif(SANITIZED, reason="the sanitizer has its own allocator")
def test_a_steady_sample_of_steps_allocates_nothing(machine, node, tmp_path):
    node.stop()
    counter = tmp_path / "allocations"
    counter.write_bytes(bytes(8))
    machine.clocks.move(0, step=3600 - int(time.time()) % 86400)
    machine.daemon = node.start(env=machine.clocks.environment | {"SHIM_ALLOCATIONS": str(counter)})
    machine.job("1")
    for pid in range(10, 18):
        machine.process(pid, "solver")
    machine.step("1", "0", tasks={pid: [pid] for pid in range(10, 18)})
    for verb in "collect", "collect", "rotate", "collect":
        machine.clocks.request(verb)
    before = counter.read_bytes()
    for _ in range(20):
        machine.clocks.request("collect")
    assert len(node.samples()[-1].values["rank"]) == 8
    assert counter.read_bytes() == before != bytes(8)


@pytest.mark.parametrize("seconds, n_notes", [(100, 0), (120, 1)])
def test_a_step_that_was_never_seen_leaves_a_note(machine, node, seconds, n_notes):
    machine.job("1")
    machine.step("1", "batch", seconds=0)
    machine.sample()
    with stopped(machine.daemon):
        machine.step("1", "batch", seconds=100)
        put(node, f"{SCOPE}/job_1", {"cpu.stat": f"user_usec {seconds * SECOND}\nsystem_usec 0"})
    machine.sample(30)
    assert ["could not follow" in note for note in machine.notes("1")] == [True] * n_notes
