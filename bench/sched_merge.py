#!/usr/bin/python3
"""The time and memory that `jobstats sched` takes to merge a large RecordSchedLog dump."""

import argparse
import random
import struct
import tempfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from read import SOURCE
from report import cost

WAKEUP, BLOCK, SWITCH = 2, 4, 9
RECORD = struct.Struct("<Qiiii")
THREADS_PER_CPU = 20


def write_cpu(path: Path, cpu: int, n_events: int) -> None:
    """Threads wake each other in turn, at random times, so that the CPUs interleave closely."""
    draw, time, first = random.Random(cpu).getrandbits, 10**15, 1000 + cpu * THREADS_PER_CPU
    running, records = first, []
    for _ in range(n_events // 3 + 1):
        woken = first + (running + 1 + draw(4)) % THREADS_PER_CPU
        for pid, event, argument in (
            (woken, WAKEUP, 0),
            (running, BLOCK, 0),
            (running, SWITCH, woken),
        ):
            time += draw(14)
            records.append(RECORD.pack(time, pid, event, argument, 0))
        running = woken
    path.write_bytes(b"".join(records[:n_events]))


def write_dump(folder: Path, n_cpus: int, n_events: int) -> None:
    for cpu in range(n_cpus):
        write_cpu(folder / str(cpu), cpu, n_events // n_cpus)
    names = f"{WAKEUP} WAKEUP\n{BLOCK} BLOCK\n{SWITCH} CTX_SWITCH\n"
    (folder / "sched_log_traced_events").write_text(names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--cpus", type=int, default=160)
    parser.add_argument("--events", type=int, default=50_000_000)
    options = parser.parse_args()
    jobstats = options.build / "install/bin/jobstats"

    with tempfile.TemporaryDirectory() as scratch:
        # In another process, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as maker:
            maker.submit(write_dump, Path(scratch), options.cpus, options.events).result()
        columns = Path(scratch, "columns.npz")
        outputs: dict[str, list[str]] = {"report": [], "report and npz": ["-o", str(columns)]}
        for name, output in outputs.items():
            seconds, memory = cost(jobstats, "sched", "--dump", scratch, *output)
            each = seconds / options.events * 1e9
            print(f"{name:15} {seconds:5.1f} CPU s  {each:4.0f} ns/event  {memory:4.0f} MiB peak")
        with zipfile.ZipFile(columns) as arrays:
            rows = (arrays.getinfo("timestamp.npy").file_size - 128) // 8
        print(f"{rows} rows of {options.cpus} CPUs, in {columns.stat().st_size / 2**20:.0f} MiB")


if __name__ == "__main__":
    main()
