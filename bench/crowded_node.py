#!/usr/bin/python3
"""What short jobs cost on a node that has many others. Run scripts/test once first, to build."""

import argparse
import json
import os
import random
import resource
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from daemon_cost import cpu_time, running

FEW, MANY = 25, 256
JOB_SECONDS, JOB_EVERY = 3, 3.5
SETTLING_SECONDS = 65  # a job is read more often in its first minute
INTERVAL, JOBS_A_DAY, MINUTES = 30, 10_000, 75
FIRST_ID = 4_000_000
NODE_FILES = ("vmstat", "meminfo", "diskstats", "net/dev", "loadavg", "sys/fs/inode-state")
BUSY_LOOP = "while :; do :; done"


class Node:
    def __init__(self, build: Path, folder: Path) -> None:
        self.programs, self.folder = build / "install/bin", folder
        self.spool, self.config = folder / "spool", folder / "conf"
        self.environment = dict(os.environ, XDG_CACHE_HOME=str(folder / "cache"))
        folder.mkdir()
        self.config.write_text("")
        self.jobstatsd: list[str | Path] = [
            self.programs / "jobstatsd",
            *(f"--config={self.config}", f"--spool={self.spool}", "--hostname=n01"),
        ]

    def run(self, *command: str | Path) -> str:
        return subprocess.check_output(command, env=self.environment, text=True)

    def begin(self, job: int) -> None:
        user = job % 20
        facts = (f"user=user{user}", f"uid={5000 + user}", "account=physics", "partition=shared")
        self.run(*self.jobstatsd, "begin", str(job), *(f"--set={fact}" for fact in facts))

    def end(self, job: int) -> None:
        self.run(*self.jobstatsd, "end", str(job), "--set=exit_code=0")

    def size(self) -> int:
        return sum(file.stat().st_size for file in self.spool.glob("*/*.jsl"))

    def await_daemon(self) -> None:
        while not (self.spool / "n01/.socket").exists():
            time.sleep(0.05)


# ---- Real cgroups and processes ----


def own_cgroups() -> dict[str, Path]:
    """This process's, by hierarchy: those of version 1 that Slurm uses, or else version 2."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    used = {"cpuacct", "cpuset", "freezer", "memory"}
    old = {n: Path(f"/sys/fs/cgroup/{n}{path}") for _, n, path in lines if used & {*n.split(",")}}
    return old or {"unified": Path(f"/sys/fs/cgroup{lines[-1][2]}")}


def make_cgroup(path: Path) -> None:
    if path.exists():
        return
    make_cgroup(path.parent)
    path.mkdir()
    for name in ("cpuset.cpus", "cpuset.mems"):
        if (path / name).exists():
            (path / name).write_text((path.parent / name).read_text())


def remove_cgroup(path: Path) -> None:
    for folder, _, _ in os.walk(path, topdown=False):
        os.rmdir(folder)


def task_folder(hierarchy: str, job: int, step: str) -> str:
    """Under version 1, Slurm gives a task a cgroup only where it counts something."""
    if hierarchy == "unified":
        return f"system.slice/slurmstepd.scope/job_{job}/step_{step}/user/task_0"
    has_tasks = {"cpuacct", "memory"} & {*hierarchy.split(",")}
    return f"slurm/uid_{5000 + job % 20}/job_{job}/step_{step}{'/task_0' if has_tasks else ''}"


@contextmanager
def step_in(tops: Mapping[str, Path], job: int, step: str, script: str) -> Iterator[int]:
    folders = [top / task_folder(name, job, step) for name, top in tops.items()]
    for folder in folders:
        make_cgroup(folder)
    join = "".join(f"echo 0 >{folder}/cgroup.procs;" for folder in folders)
    try:
        yield os.posix_spawnp("sh", ["sh", "-c", join + script], os.environ)
    finally:
        for folder in folders:
            top = Path(str(folder).split("/step_")[0])
            remove_cgroup(top if step == "extern" else top / f"step_{step}")


@contextmanager
def job_in(tops: Mapping[str, Path], job: int, script: str) -> Iterator[int]:
    """Gives the id of its batch process, which the caller must end and wait for."""
    with step_in(tops, job, "extern", "exec sleep 3600") as sleeper:
        try:
            with step_in(tops, job, "batch", script) as pid:
                yield pid
        finally:
            finish(sleeper)


def finish(pid: int) -> float:
    """Ends a process, and gives its CPU time."""
    os.kill(pid, 9)
    usage = os.wait4(pid, 0)[2]
    return float(usage.ru_utime + usage.ru_stime)


@dataclass
class Cost:
    share: float  # of a core, while short jobs come and go
    seconds: float  # that each of them adds
    size: float
    errors: list[float]  # of their CPU times


def cpu_error(node: Node, job: int, truth: float) -> float:
    show = ("show", str(job), "--archive", node.spool, "--format=json")
    shown = json.loads(node.run(node.programs / "jobstats", *show))
    usage = shown["metrics"]["cpu_usage"].get("value") or 0
    return float(
        abs(usage * shown["quality"]["cores"] * (shown["end"] - shown["start"]) / truth - 1)
    )


def run_short_jobs(node: Node, tops: Mapping[str, Path], daemon: int, seconds: int) -> Cost:
    """Compares a time with them and one without, which have as many periodic samples."""
    time.sleep(SETTLING_SECONDS + (5 - time.time() - SETTLING_SECONDS) % INTERVAL)
    readings, truths = [(cpu_time(daemon), node.size())], {}
    time.sleep(seconds)
    readings.append((cpu_time(daemon), node.size()))
    start = time.monotonic()
    for count in range(int(seconds / JOB_EVERY)):
        time.sleep(max(0, start + count * JOB_EVERY - time.monotonic()))
        node.begin(job := FIRST_ID + 1000 + count)
        with job_in(tops, job, BUSY_LOOP) as pid:
            time.sleep(JOB_SECONDS)
            truths[job] = finish(pid)
            time.sleep(0.02)
        node.end(job)
    time.sleep(max(0, start + seconds - time.monotonic()))
    readings.append((cpu_time(daemon), node.size()))
    (cpu_0, size_0), (cpu_1, size_1), (cpu_2, size_2) = readings
    return Cost(
        (cpu_2 - cpu_1) / 1e6 / seconds,
        (cpu_2 - 2 * cpu_1 + cpu_0) / 1e6 / len(truths),
        (size_2 - 2 * size_1 + size_0) / len(truths),
        [cpu_error(node, job, truth) for job, truth in truths.items()],
    )


def beside(node: Node, count: int, seconds: int) -> Cost:
    tops = {n: path / f"jobstats-bench-{os.getpid()}-{count}" for n, path in own_cgroups().items()}
    node.config.write_text(f"[cgroup]\nmount = {node.folder}/cgroup\n")
    with ExitStack() as stack:
        for name, top in tops.items():
            make_cgroup(top)
            stack.callback(remove_cgroup, top)
            (node.folder / "cgroup" / name).mkdir(parents=True)
        binds = "".join(f"mount --bind {top} {node.folder}/cgroup/{n};" for n, top in tops.items())
        private = ["unshare", "--mount", "sh", "-ec", binds + 'exec "$@"', "sh"]
        daemon = stack.enter_context(running([*private, *node.jobstatsd]))
        node.await_daemon()
        for job in range(FIRST_ID, FIRST_ID + count):
            node.begin(job)
            stack.callback(finish, stack.enter_context(job_in(tops, job, "exec sleep 3600")))
        cost = run_short_jobs(node, tops, daemon, seconds)
    return cost


def short_jobs(build: Path, scratch: Path, seconds: int) -> None:
    if os.geteuid():
        sys.exit("short_jobs makes cgroups, so it needs root")
    with ThreadPoolExecutor() as pool:
        few, many = pool.map(
            lambda count: beside(Node(build, scratch / str(count)), count, seconds), (FEW, MANY)
        )
    for count, cost in (FEW, few), (MANY, many):
        print(
            f"beside {count:3} jobs, one adds {cost.seconds * 1000:.1f} ms and {cost.size:.0f} "
            f"bytes; the daemon takes {cost.share:.2%} of a core; the CPU times of "
            f"{len(cost.errors)} are off by {max(cost.errors):.1%} at most"
        )
    print(
        f"{MANY} / {FEW}: {many.seconds / few.seconds:.1f} x the time, {many.size / few.size:.1f} "
        "x the bytes (targets: 2 x; under 1% of a core; 3%)"
    )


# ---- A made-up node, with a clock that is moved on ----


class MadeUpTree:
    """Each job has one CPU of its own, and is busy."""

    def __init__(self, root: Path) -> None:
        self.root, self.random = root, random.Random(1)
        self.ticks = [[7_000_000 + cpu, 400_000, 90_000_000] for cpu in range(MANY)]
        self.used: dict[int, list[int]] = {}
        for name in NODE_FILES:
            self.put(f"proc/{name}", Path("/proc", name).read_text())
        self.put("proc/sys/kernel/random/boot_id", "first\n")
        self.cgroup(0).parent.mkdir(parents=True)
        self.write_cpus()

    def put(self, path: str | Path, text: str) -> None:
        """In place, so that the daemon never finds a file empty."""
        file = self.root / path
        if not file.parent.exists():
            file.parent.mkdir(parents=True)
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT, 0o644)
        os.ftruncate(descriptor, os.write(descriptor, text.encode()))
        os.close(descriptor)

    def cgroup(self, job: int) -> Path:
        return self.root / f"sys/fs/cgroup/system.slice/slurmstepd.scope/job_{job}"

    def write_cpus(self) -> None:
        lines = (f"cpu{n} {t[0]} 0 {t[1]} {t[2]} 0 0 0 0 0 0\n" for n, t in enumerate(self.ticks))
        self.put("proc/stat", f"cpu  1 2 3 4\n{''.join(lines)}ctxt 1\nprocesses 1\n")

    def start(self, job: int, cpu: int, seconds: float) -> None:
        self.used[job] = [0] * 5
        stage = self.root / "stage"
        self.put(stage / "cpuset.cpus", f"{cpu}\n")
        self.put(stage / "memory.max", f"{2 << 30}\n")
        self.put(stage / "memory.events", "oom_kill 0\n")
        self.put(stage / "step_batch/user/task_0/cgroup.procs", f"{job}\n")
        self.put(f"proc/{job}/status", f"Name:\tsolver\nCpus_allowed_list:\t{cpu}\n")
        self.work(job, cpu, seconds, stage)
        stage.rename(self.cgroup(job))

    def work(self, job: int, cpu: int, seconds: float, folder: Path) -> None:
        shares = (0.96, 0.02, 0.001, 0.002, 0.5)
        rises = [int(seconds * 1e6 * s * self.random.uniform(0.98, 1.02)) for s in shares]
        self.used[job] = [a + b for a, b in zip(self.used[job], rises, strict=True)]
        user, system, waited, stalled, written = self.used[job]
        for i, rise in enumerate((rises[0], rises[1], max(0, seconds * 1e6 - sum(rises[:2])))):
            self.ticks[cpu][i] += int(rise / 1e4)
        pages = 200_000 + self.random.randrange(2000)
        for cgroup in folder, folder / "step_batch":
            self.put(cgroup / "cpu.stat", f"user_usec {user}\nsystem_usec {system}\n")
            self.put(cgroup / "memory.stat", f"anon {pages * 4096}\nfile {1 << 26}\nshmem 0\n")
        self.put(f"proc/{job}/schedstat", f"{(user + system) * 1000} {waited * 1000} 1\n")
        calls = f"syscr: {stalled >> 6}\nsyscw: {written >> 12}\n"
        self.put(f"proc/{job}/io", f"rchar: {stalled * 64}\nwchar: {written}\n{calls}")
        self.put(
            folder / "io.stat", f"8:0 rbytes=0 wbytes={written & -4096} wios={written >> 16}\n"
        )
        for name, total in ("cpu", waited), ("io", stalled):
            self.put(folder / f"{name}.pressure", f"some total={total}\nfull total={total}\n")
        times = f"{user // 10**4} {system // 10**4}"
        fields = f"R 1 1 1 0 -1 0 0 0 0 0 {times} 0 0 20 0 1 0 1 9 {pages} 9"
        self.put(f"proc/{job}/stat", f"{job} (solver) {fields}\n")


def await_rest(pid: int) -> None:
    """A source that is at work when the clock jumps would count as late."""
    with suppress(FileNotFoundError, ProcessLookupError):
        while any(") S " not in f.read_text() for f in Path(f"/proc/{pid}/task").glob("*/stat")):
            time.sleep(0.002)


def record(node: Node, build: Path) -> None:
    tree, clocks = MadeUpTree(node.folder / "root"), node.folder / "clocks"
    node.jobstatsd.append(f"--root={tree.root}")
    node.environment.update(
        LD_PRELOAD=str(build / "tests/.libs/helper-shim.so"), SHIM_CLOCKS=str(clocks)
    )
    frozen, ago = int(time.clock_gettime(time.CLOCK_BOOTTIME)), MINUTES * 60

    def set_clocks(second: int) -> None:
        tree.write_cpus()
        os.pwrite(file, struct.pack("qqq", second - ago, second, frozen), 0)

    file = os.open(clocks, os.O_WRONLY | os.O_CREAT)
    set_clocks(0)
    for cpu in range(MANY - 1):
        tree.start(FIRST_ID + cpu, cpu, 0)
    starts = {int(n * 86400 / JOBS_A_DAY) for n in range(1, JOBS_A_DAY)}
    with subprocess.Popen([*node.jobstatsd, "--interval=30"], env=node.environment) as daemon:
        try:
            node.await_daemon()
            for cpu in range(MANY - 1):
                node.begin(FIRST_ID + cpu)
            events = {*starts, *(s + JOB_SECONDS for s in starts), *range(0, ago + 1, INTERVAL)}
            for second in sorted(events & {*range(1, ago + 1)}):
                await_rest(daemon.pid)
                set_clocks(second)
                if second in starts:
                    node.begin(FIRST_ID + MANY + second)
                    tree.start(FIRST_ID + MANY + second, MANY - 1, JOB_SECONDS)
                if second - JOB_SECONDS in starts:
                    node.end(job := FIRST_ID + MANY + second - JOB_SECONDS)
                    shutil.rmtree(tree.cgroup(job))
                if second % INTERVAL == 0:
                    for cpu in range(MANY - 1):
                        tree.work(FIRST_ID + cpu, cpu, INTERVAL, tree.cgroup(FIRST_ID + cpu))
                    tree.write_cpus()
                    node.run(*node.jobstatsd, "collect")
        finally:
            daemon.kill()
    os.close(file)
    del node.environment["LD_PRELOAD"]


def cpu_seconds(node: Node, command: Sequence[str | Path]) -> float:
    """The least of three runs, each from nothing."""
    costs = []
    for _ in range(3):
        (node.spool / "n01/.prometheus-textfile").unlink(missing_ok=True)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        node.run(*command)
        costs.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return float(min(costs))


def a_day(build: Path, scratch: Path, _: int) -> None:
    node, packed = Node(build, scratch / "day"), scratch / "packed"
    record(node, build)
    node.config.write_text(f"[prometheus]\ntextfile = {node.folder}\n")
    ship = (node.programs / "jobstats-ship", "--config", node.config, "--spool", node.spool)
    dashboards = cpu_seconds(node, ship)
    check = cpu_seconds(node, (node.programs / "jobstats", "check", node.spool))
    node.run(node.programs / "jobstats", "pack", "--output", packed, node.spool)
    sizes = node.size(), sum(file.stat().st_size for file in packed.rglob("*.jsp"))
    live_mb, packed_mb = (size * 1440 / MINUTES / 1e6 for size in sizes)
    print(f"a day: {live_mb:.0f} MB live, {packed_mb:.0f} MB packed (targets: 100, 30)")
    print(
        f"{MINUTES} minutes: dashboards {dashboards:.3f} s, check {check:.3f} s: "
        f"{dashboards / check:.1f} x (target: 3 x)"
    )


def main() -> None:
    parts = {"short_jobs": short_jobs, "a_day": a_day}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default: all")
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument("--seconds", type=int, default=60, help="with short jobs, and without")
    parser.add_argument("--keep", type=Path, help="a new folder to leave the samples in")
    options = parser.parse_args()
    if set(options.parts) - set(parts) or options.seconds < 1 or options.seconds % INTERVAL:
        parser.error(f"unknown part, or the seconds are no multiple of {INTERVAL}")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as temporary:
        scratch = (options.keep or Path(temporary)).resolve()
        scratch.mkdir(exist_ok=not options.keep)
        for part in options.parts or parts:
            parts[part](options.build.resolve(), scratch, options.seconds)


if __name__ == "__main__":
    main()
