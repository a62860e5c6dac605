#!/usr/bin/python3
"""The CPU time of `jobstats show` on gzip files, beside gzip -dc on the same files."""

import argparse
import gzip
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
JOB = "1835740"


def cpu_seconds(command: Sequence[str | Path]) -> float:
    """With an empty cache folder, so that nothing is known from an earlier run."""
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "XDG_CACHE_HOME": cache}
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return float(usage.ru_utime + usage.ru_stime)


def make_archive(days: Sequence[bytes], folder: Path, n_hosts: int, whole_day: bool) -> list[Path]:
    """Copies of the real days under new host names."""
    paths = []
    for number in range(n_hosts):
        text = re.sub(rb"\$hostname .*", b"$hostname n%d" % number, days[number % len(days)])
        if whole_day:
            text = re.sub(rb"(?m)^%.*\n", b"", text)
            text = re.sub(rb"(?m)^(\d+) .*", rb"\1 " + JOB.encode(), text)
        paths.append(folder / f"n{number}/1380603606.gz")
        paths[-1].parent.mkdir()
        paths[-1].write_bytes(gzip.compress(text, compresslevel=6))
    return paths


def main() -> None:
    data = os.environ.get("JOBSTATS_TEST_DATA", SOURCE.parent / "shared/data")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--data", type=Path, default=data, help="the folder that holds stampede/")
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    files = sorted((options.data / "stampede/archive").glob("*/*.gz"))
    if not files:
        sys.exit(f"{options.data} does not hold the Stampede files")
    days = [gzip.decompress(path.read_bytes()) for path in files]

    print("hosts  job        gzip -dc  show, no index  making it  with it")
    for n_hosts, whole_day in (12, False), (48, False), (12, True):
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as kept:
            paths = make_archive(days, Path(folder), n_hosts, whole_day)
            show = [options.build / "install/bin/jobstats", "show", "-a", folder, JOB]
            indexed = [*show, "--index", f"{kept}/index"]
            commands = [["gzip", "-dc", *paths], [*show, "--index", "none"], show, indexed]
            cpu_seconds(indexed)
            rounds = [
                [cpu_seconds(command) for command in commands] for _ in range(options.repeats)
            ]
        theirs, *ours = (statistics.median(column) for column in zip(*rounds, strict=True))
        length = "whole day" if whole_day else "2.3 hours"
        ratios = "{:14.2f} {:10.2f} {:8.2f}".format(*(time / theirs for time in ours))
        print(f"{n_hosts:5}  {length}  {theirs * 1e3:5.0f} ms  {ratios}")


if __name__ == "__main__":
    main()
