#!/usr/bin/python3
"""What jobstatsd costs, beside the bare reads and sysstat's sadc. Run scripts/build first."""

import argparse
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path

CORE_SOURCES = "cpu,mem,numa,vm,block,net,ps"
SADC = "/usr/lib/sysstat/sadc"


def cpu_time(pid: int) -> float:
    """Of all its threads, in microseconds. This is the clock that clock_getcpuclockid gives."""
    return time.clock_gettime_ns((~pid << 3) | 2) / 1e3


def resident_mib(pid: int) -> float:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Rss:")) / 1024


def sleep_until(phase: float) -> None:
    time.sleep((phase - time.time()) % 1)


@contextmanager
def running(command: Sequence[str | Path]) -> Iterator[int]:
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
            if process.poll() is not None:
                sys.exit(f"{command[0]} stopped early")
        finally:
            process.kill()


def cost_each_second(pids: Sequence[int], seconds: int) -> list[list[float]]:
    time.sleep(3)
    readings = []
    for _ in range(seconds + 1):
        sleep_until(0.85)
        readings.append([cpu_time(pid) for pid in pids])
    return [[b - a for a, b in pairwise(column)] for column in zip(*readings, strict=True)]


class Bench:
    def __init__(self, build: Path, scratch: Path, seconds: int) -> None:
        self.build, self.scratch, self.seconds = build, scratch, seconds

    def daemon(self, *options: str, interval: int = 1) -> list[str | Path]:
        spool = tempfile.mkdtemp(dir=self.scratch)
        program = self.build / "install/bin/jobstatsd"
        return [
            program,
            "--config=/dev/null",
            f"--spool={spool}",
            f"--interval={interval}",
            *options,
        ]

    def system_calls(self, pid: int) -> float:
        """A second's, over ten seconds."""
        trace = self.scratch / "trace"
        sleep_until(0.85)
        with subprocess.Popen(["strace", "-fqq", "-o", trace, "-p", str(pid)]) as tracer:
            time.sleep(10)
            tracer.send_signal(signal.SIGINT)
        ends = [line for line in trace.read_text().splitlines() if " = " in line]
        return len(ends) / 10

    def side_by_side(self) -> None:
        """Each wakes at its own time in the second, so that none warms the caches for another."""
        subprocess.run(["make", "-s", "-C", self.build, "bench/read-files"], check=True)
        with ExitStack() as stack:
            bare = stack.enter_context(running([self.build / "bench/read-files", "300000000"]))
            ours = stack.enter_context(running(self.daemon(f"--sources={CORE_SOURCES}")))
            sleep_until(0.6)
            sadc = stack.enter_context(running([SADC, "-S", "DISK", "1", self.scratch / "sa"]))
            pids = {"bare reads": bare, "sadc": sadc, "jobstatsd": ours}
            costs = dict(
                zip(pids, cost_each_second(list(pids.values()), self.seconds), strict=True)
            )
            for name, pid in pids.items():
                self.print_row(name, pid, costs[name])
        for other, target in (("bare reads", 1.5), ("sadc", 0.5)):
            ratio = sum(costs["jobstatsd"]) / sum(costs[other])
            print(f"jobstatsd / {other}: {ratio:.2f} (target: at most {target})")

    def print_row(self, name: str, pid: int, costs: list[float]) -> None:
        print(
            f"{name:12} mean {statistics.mean(costs):5.0f} us a sample, median "
            f"{statistics.median(costs):5.0f}; {resident_mib(pid):.1f} MiB; "
            f"{self.system_calls(pid):.1f} system calls"
        )

    def all_sources(self) -> None:
        with running(self.daemon()) as pid:
            self.print_row("all sources", pid, cost_each_second([pid], self.seconds)[0])

    def tree(self, cpus: int) -> Path:
        """This machine's files, but with so many CPUs, 32 to a NUMA node."""
        root = self.scratch / f"tree{cpus}"
        files = {name: Path("/", name).read_text() for name in TREE_FILES}
        lines = "".join(
            f"cpu{n} {7654321 + n} 123 456789 987654321 4321 0 876 0 0 0\n" for n in range(cpus)
        )
        intr = "intr" + " 1234567" * 8 * cpus
        files["proc/stat"] = f"cpu  1 2 3 4\n{lines}{intr}\nctxt 1\nprocesses 1\n"
        for node in range(cpus // 32):
            for name in ("meminfo", "numastat"):
                text = Path(f"/sys/devices/system/node/node0/{name}").read_text()
                files[f"sys/devices/system/node/node{node}/{name}"] = text
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        return root

    def growth(self) -> None:
        first = 0.0
        for cpus in (32, 128, 512):
            with running(
                self.daemon(f"--sources={CORE_SOURCES}", f"--root={self.tree(cpus)}")
            ) as pid:
                cost = statistics.mean(cost_each_second([pid], self.seconds // 3)[0])
                first = first or cost
                print(
                    f"{cpus:3} CPUs ({cpus // 32:2} x): {cost:5.0f} us a sample "
                    f"({cost / first:.1f} x); {resident_mib(pid):.1f} MiB"
                )

    def slowdown(self) -> None:
        """A busy loop shares one CPU with the daemon, which is stopped every other second."""
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        with running(self.daemon()) as pid:
            time.sleep(2)
            losses, taken = [], []
            for _ in range(self.seconds // 2):
                os.kill(pid, signal.SIGSTOP)
                alone, _ = work_rate(pid)
                os.kill(pid, signal.SIGCONT)
                time.sleep(0.05)  # for the sample that it missed
                shared, share = work_rate(pid)
                losses.append(1 - shared / alone)
                taken.append(share)
        error = statistics.stdev(losses) / len(losses) ** 0.5
        print(
            f"1 Hz: the daemon takes {statistics.mean(taken):.4%} of that CPU; "
            f"the job's work falls by {statistics.mean(losses):.2%} +- {error:.2%}"
        )
        with running(self.daemon(interval=30)) as pid:
            work_rate(pid, 31)
            print(f"30 s: the daemon takes {work_rate(pid, 60)[1]:.4%} of that CPU")


TREE_FILES = ("proc/vmstat", "proc/diskstats", "proc/net/dev", "proc/loadavg")


def work_rate(daemon: int, seconds: int = 1) -> tuple[float, float]:
    """Work per microsecond of CPU that job and daemon use, and the daemon's share of the time."""
    block, rounds, end = bytes(1 << 20), 0, time.monotonic() + seconds
    own, other = cpu_time(os.getpid()), cpu_time(daemon)
    while time.monotonic() < end:
        rounds += 1 + block.count(1)
    own, other = cpu_time(os.getpid()) - own, cpu_time(daemon) - other
    return rounds / (own + other), other / 1e6 / seconds


def main() -> None:
    parts = ("side_by_side", "all_sources", "growth", "slowdown")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default: all")
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument("--seconds", type=int, default=60)
    options = parser.parse_args()
    if set(options.parts) - set(parts) or options.seconds < 4:
        parser.error("unknown part, or fewer than 4 seconds")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        bench = Bench(options.build.resolve(), Path(scratch), options.seconds)
        for part in options.parts or parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
