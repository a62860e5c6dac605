#!/usr/bin/python3
"""What being profiled costs a program, by `jobstats profile` and by `perf record`.

Two copies of a program do the same work at the same time on one CPU, so that the machine's noise
falls on both; one is profiled. The cost is its extra CPU time, and the profiler's own meanwhile.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from daemon_cost import cpu_time

SOURCE = Path(__file__).resolve().parents[1]
WORKLOADS = {"arithmetic": ("compute", "600"), "waking each other": ("ping", "0.1"), "Python": ()}

# It takes its turns as workload.c does, 20 calls deep.
PYTHON = """
import sys, time
def work(depth):
    return work(depth - 1) if depth else sum(i * i for i in range(20_000_000))
print("ready", flush=True)
sys.stdin.readline()
began = time.process_time()
work(20)
print(time.process_time() - began, flush=True)
sys.stdin.readline()
"""


def read_line(process: subprocess.Popen[str]) -> str:
    assert process.stdout
    line = str(process.stdout.readline())
    if not line:
        raise SystemExit(f"{process.args!r} failed")
    return line


def measure(profiler: Sequence[str], program: Sequence[str], turn: int) -> tuple[float, float]:
    """The program's extra CPU time, and the profiler's, as parts of the program's time alone."""
    pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0))), *program]
    pipe = subprocess.PIPE
    with ExitStack() as stack:
        alone, watched = pair = [
            stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))
            for command in (pinned, [*profiler, *pinned])
        ]
        for process in pair:
            read_line(process)
        before = cpu_time(watched.pid)
        for process in pair[:: -1 if turn % 2 else 1]:
            assert process.stdin
            print(file=process.stdin, flush=True)
        usual, slowed = float(read_line(alone)), float(read_line(watched))
        own = (cpu_time(watched.pid) - before) / 1e6 if profiler else 0
        for process in pair:
            process.communicate()
    return slowed / usual - 1, own / usual


def profilers(build: Path, scratch: str) -> dict[str, list[str]]:
    ours = [str(build / "install/bin/jobstats"), "profile", "-o", f"{scratch}/table", "--"]
    found: dict[str, list[str]] = {"none": [], "jobstats profile": ours}
    if shutil.which("perf"):
        record = ["perf", "record", "-q", "-N", "-B", "-o", f"{scratch}/perf.data"]
        for options in "-F 99 --call-graph dwarf,32768", "-F 99 -g", "--call-graph dwarf":
            found[f"perf record {options}"] = [*record, *options.split(), "--"]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--only", choices=WORKLOADS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source, program = SOURCE / "tests/profile/workload.c", f"{scratch}/workload"
        subprocess.run(["cc", "-O2", "-pthread", source, "-o", program], check=True)
        print(
            f"{'program':19}{'profiler':45}{'slowdown':>8}{'error':>7}{'profiler':>10}{'both':>8}"
        )
        for name in [options.only] if options.only else WORKLOADS:
            command = [program, "await", "0", *WORKLOADS[name], "await", "0"]
            command = command if WORKLOADS[name] else [sys.executable, "-c", PYTHON]
            for title, profiler in profilers(options.build, scratch).items():
                runs = [measure(profiler, command, turn) for turn in range(options.rounds)]
                slowdown, own = (statistics.mean(column) for column in zip(*runs, strict=True))
                error = statistics.stdev(run[0] for run in runs) / len(runs) ** 0.5
                figures = f"{slowdown:8.2%}{error:7.2%}{own:10.2%}{slowdown + own:8.2%}"
                print(f"{name:19}{title:45}{figures}", flush=True)


if __name__ == "__main__":
    main()
