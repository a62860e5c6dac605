#!/usr/bin/python3
"""Compares the CPU time to get all arrays of a job in Python and in C.

A round opens the archive, finds the job, takes the array of every host, type and device, and
frees it all. The two sides take turns, and the fastest round of each counts.
"""

from __future__ import annotations

import argparse
import importlib
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROUNDS_A_TURN = 5


def take_arrays(jobstats: Any, archive: str, job_id: str) -> int:
    hosts = jobstats.open(archive).job(job_id).hosts.values()
    return len([array for h in hosts for arrays in h.stats.values() for array in arrays.values()])


def python_round(jobstats: Any, archive: str, job_id: str) -> tuple[float, int]:
    start = time.process_time()
    n_arrays = take_arrays(jobstats, archive, job_id)
    return time.process_time() - start, n_arrays


def c_turn(program: Path, archive: str, job_id: str) -> tuple[float, int]:
    output = subprocess.check_output([str(program), archive, job_id, str(ROUNDS_A_TURN)])
    seconds, n_arrays = output.split()
    return float(seconds), int(n_arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive")
    parser.add_argument("job")
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument("--turns", type=int, default=20)
    options = parser.parse_args()

    subprocess.run(["make", "-s", "-C", options.build, "bench/all-arrays"], check=True)
    sys.path[:0] = map(str, options.build.glob("install/lib/python3*/*-packages"))
    jobstats = importlib.import_module("jobstats")

    in_c, in_python = [], []
    for _ in range(options.turns):
        in_c.append(c_turn(options.build / "bench/all-arrays", options.archive, options.job))
        for _ in range(ROUNDS_A_TURN):
            in_python.append(python_round(jobstats, options.archive, options.job))
    (c_seconds, n_arrays), (python_seconds, n_python_arrays) = min(in_c), min(in_python)
    if n_arrays != n_python_arrays:
        sys.exit(f"C got {n_arrays} arrays, and Python {n_python_arrays}")
    print(f"{n_arrays} arrays: C {c_seconds * 1e3:.2f} ms, Python {python_seconds * 1e3:.2f} ms")
    print(f"Python / C: {python_seconds / c_seconds:.2f} (the target is at most 1.5)")


if __name__ == "__main__":
    main()
