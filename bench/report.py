#!/usr/bin/python3
"""The size and cost of `jobstats report` on a day-long job, beside `jobstats show`."""

import argparse
import gzip
import os
import re
import resource
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from read import JOB, SOURCE, cpu_seconds, make_archive


def measure(command: Sequence[str | Path]) -> tuple[float, float]:
    return cpu_seconds(command), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024


def cost(*command: str | Path) -> tuple[float, float]:
    """CPU seconds and peak megabytes. The peak is over all children, so each gets a new parent."""
    with ProcessPoolExecutor(1) as parent:
        return parent.submit(measure, command).result()


def copy_host(original: Path, folder: Path, n_hosts: int) -> None:
    """gzip members can be joined, so only the line with the name is compressed again."""
    before, after = re.split(rb"\$hostname .*", gzip.decompress(original.read_bytes()), maxsplit=1)
    rest = gzip.compress(after)
    for number in range(1, n_hosts):
        path = folder / f"n{number}" / original.name
        path.parent.mkdir()
        path.write_bytes(gzip.compress(before + b"$hostname n%d" % number) + rest)


def main() -> None:
    data = os.environ.get("JOBSTATS_TEST_DATA", SOURCE.parent / "shared/data")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--data", type=Path, default=data, help="the folder that holds stampede/")
    options = parser.parse_args()
    files = sorted((options.data / "stampede/archive").glob("*/*.gz"))
    if not files:
        sys.exit(f"{options.data} does not hold the Stampede files")
    day, jobstats = gzip.decompress(files[0].read_bytes()), options.build / "install/bin/jobstats"

    print("hosts     page   report    show  ratio   report's memory  show's")
    for n_hosts in 10, 100, 1000:
        with tempfile.TemporaryDirectory() as scratch:
            archive, page = Path(scratch, "archive"), Path(scratch, "page.html")
            archive.mkdir()
            copy_host(make_archive([day], archive, 1, whole_day=True)[0], archive, n_hosts)
            seconds, memory = cost(jobstats, "report", "-a", archive, JOB, "-o", page)
            show_seconds, show_memory = cost(jobstats, "show", "-a", archive, JOB)
            size = page.stat().st_size / 1e6
        times = f"{seconds:5.1f} s {show_seconds:5.1f} s  {seconds / show_seconds:5.2f}"
        print(f"{n_hosts:5}  {size:4.2f} MB  {times}  {memory:13.0f} MB  {show_memory:3.0f} MB")


if __name__ == "__main__":
    main()
