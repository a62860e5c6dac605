#!/usr/bin/env python3
"""What `jobstats nodes` and a comparison cost on a simulated site, and which nodes it names.

    make -C build tests/helper-site
    bench/nodes.py [--hosts 2000] [--hours 24] [--seeds 1] [--keep FOLDER]

Half of the hosts run jobs of eight nodes, and half run arrays. Three are 10% slow. The exit status
is 1 if any other is named, or one of those is not.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"


def measure(label: str, *command: str | Path) -> str:
    """Prints the command's CPU time and peak memory, and returns its output."""
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{label} failed")
        seconds = usage.ru_utime + usage.ru_stime
        print(f"  {label:32} {seconds:8.3f} s {usage.ru_maxrss / 1024:6.0f} MiB", flush=True)
        output.seek(0)
        return output.read()


def try_seed(arguments: argparse.Namespace, site: str, seed: int) -> bool:
    half, seconds = arguments.hosts // 2, arguments.hours * 3600
    options = f"--seed {seed} --hosts {half} --shared-hosts {half} --cpus 1 --shared-cpus 1"
    options += " --widest 8 --alike --job-seconds 1800 --shared-job-seconds 1200 --users 1500"
    options += " --interval 900 --round 60 --live --describe --noise 3 --slow-hosts 3"
    options += f" --start {int(time.time()) - seconds - 60} --seconds {seconds}"
    measure("simulating", arguments.build / "tests/helper-site", site, *options.split())

    def jobstats(label: str, *words: str) -> str:
        return measure(label, arguments.build / "install/bin/jobstats", *words, "-a", site)

    jobstats("index", "index")
    jobstats("summarize", "summarize")
    jobstats("index again", "index")
    jobstats("nodes, the first time", "nodes")
    rows = [json.loads(line) for line in jobstats("nodes", "nodes", "--format=json").splitlines()]
    job = json.loads(jobstats("list -n1", "list", "--sort=-start", "-n1", "--format=json"))["job"]
    jobstats("show as CSV, which compares nothing", "show", job, "--format=csv")
    jobstats("show", "show", job)

    named = {row["host"] for row in rows if row["slow"]}
    places = (2 * half * (2 * part + 1) // 6 for part in range(3))
    slow = {f"n{at + 1:04}" if at < half else f"s{at - half + 1:04}" for at in places}
    print(f"  missed: {sorted(slow - named)}; wrongly named: {sorted(named - slow)}")
    return named == slow


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hosts", type=int, default=2000)
    parser.add_argument("--hours", type=int, default=24)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--build", type=Path, default=BUILD)
    parser.add_argument("--keep", type=Path, help="a new folder, in which the sites stay")
    arguments = parser.parse_args()
    results = []
    for seed in range(1, arguments.seeds + 1):
        print(f"seed {seed}")
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["XDG_CACHE_HOME"] = f"{scratch}/cache"
            results.append(try_seed(arguments, f"{arguments.keep or scratch}/site{seed}", seed))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
