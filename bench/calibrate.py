#!/usr/bin/python3
"""Compares the peaks of `jobstats calibrate` with those of likwid-bench, on an x86-64 node.

The two take turns, and each figure is the median of its turns. On a machine that is busy with other
work, give --cpu-time: each one's work is then divided by the CPU time that it took. This needs root
and Debian's package likwid, and exits 1 if they differ by over 10%.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from read import SOURCE

CPUS = sorted(os.sched_getaffinity(0))
WIDTH = "avx512" if "avx512f" in Path("/proc/cpuinfo").read_text().split() else "avx"
# Our loop, and likwid's test with its kB for each CPU and its iterations.
KERNELS = {
    f"{WIDTH}_double_fma": (f"peakflops_{WIDTH}_fma", 16, 500_000),
    "memory_read": (f"load_{WIDTH}", 256_000, 50),
    "memory_update": (f"update_{WIDTH}", 256_000, 50),
}


def calibrate(program: Path, by_cpu_time: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as spool:
        words = [str(program), "calibrate", "--config=/dev/null", "--format=json", "--spool", spool]
        output = subprocess.run(words, capture_output=True, text=True, check=False).stdout
    return {
        row["name"]: len(CPUS) * row["true"] / row["cpu_time"] if by_cpu_time else row["rate"]
        for row in map(json.loads, output.splitlines())
        if row["name"] in KERNELS
    }


def figure(output: str, name: str) -> float:
    return float(re.findall(rf"^{re.escape(name)}:\s+(\S+)", output, re.M)[0])


def likwid(test: str, size: int, iterations: int) -> float:
    words = ["likwid-bench", "-t", test, "-W", f"N:{size * len(CPUS)}kB", "-i", str(iterations)]
    output = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    return 1e6 * figure(output, "MFlops/s" if "flops" in test else "MByte/s")


def likwid_apart(test: str, size: int, iterations: int) -> tuple[float, float]:
    """Work and CPU time. A process for each CPU, since its threads spin while they wait."""
    words = ["likwid-bench", "-t", test, "-W", f"N:{size}kB:1", "-i", str(iterations)]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    runs = [
        subprocess.Popen(
            ["taskset", "-c", str(cpu), *words],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for cpu in CPUS
    ]
    name = "Number of Flops" if "flops" in test else "Data volume (Byte)"
    work = sum(figure(run.communicate()[0], name) for run in runs)
    return work, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def likwid_by_cpu_time(test: str, size: int, iterations: int) -> float:
    """A run of one iteration shows what it takes to set up."""
    setup, whole = likwid_apart(test, size, 1), likwid_apart(test, size, iterations)
    return len(CPUS) * (whole[0] - setup[0]) / (whole[1] - setup[1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=SOURCE / "build/install/bin/jobstats")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--cpu-time", action="store_true")
    options = parser.parse_args()
    measure = likwid_by_cpu_time if options.cpu_time else likwid
    ours, theirs, longest = [], [], 0.0
    for _ in range(options.turns):
        start = time.monotonic()
        ours.append(calibrate(options.program, options.cpu_time))
        longest = max(longest, time.monotonic() - start)
        # A shared host's bandwidth drifts, so what calibrate measured last is measured first.
        theirs.append({name: measure(*KERNELS[name]) for name in reversed(KERNELS)})
    agree = True
    for name, (test, *_) in KERNELS.items():
        our, their = (median(turn[name] for turn in turns) / 1e9 for turns in (ours, theirs))
        print(f"{name}: {our:.1f} G/s; {test}: {their:.1f} G/s; ratio {our / their:.3f}")
        agree &= abs(our / their - 1) <= 0.1
    print(f"calibrate took {longest:.1f} s at most")
    return 0 if agree else 1


if __name__ == "__main__":
    raise SystemExit(main())
