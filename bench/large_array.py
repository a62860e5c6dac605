#!/usr/bin/python3
"""What `jobstats show array:ID` costs for a large array, and for a small one among many runs."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
START, HOSTS, LENGTH, SMALL = 1_500_000_000, 50, 900, 20
HEADER = "$tacc_stats 2.0.0\n$hostname {}\n!cpu user,E,U=cs nice,E,U=cs system,E,U=cs idle,E,U=cs\n"
HEADER += "!mem MemTotal,U=KB MemUsed,U=KB FilePages,U=KB Slab,U=KB\n"
COLUMNS = "JobID|JobIDRaw|User|Submit|Start|End|State|NNodes|NCPUS|ReqMem|Timelimit|NodeList\n"


def write_site(root: Path, tasks: int, others: int) -> None:
    """Array 1 is the large one. Arrays of 20 tasks follow it."""
    rows, files = [COLUMNS], [[HEADER.format(f"n{host}")] for host in range(HOSTS)]
    for number in range(tasks + others):
        raw, host, start = number + 1, number % HOSTS, START + number // HOSTS * (LENGTH + 60)
        index = number if number < tasks else (number - tasks) % SMALL
        for time, mark in (start, "%begin"), (start + 450, ""), (start + LENGTH, "%end"):
            files[host].append(
                f"\n{time} {raw}\n{f'{mark} {raw}{os.linesep}' if mark else ''}"
                f"cpu 0 {time * 95} 0 0 {time * 5}\nmem 0 9000000 {500000 + raw % 9973} 0 0\n"
            )
        rows.append(
            f"{raw - index}_{index}|{raw}|ada|{START}|{start}|{start + LENGTH}|COMPLETED|1|1|4G"
            f"|2:00:00|n{host}\n"
        )
    for host, lines in enumerate(files):
        (root / f"archive/n{host}").mkdir(parents=True)
        (root / f"archive/n{host}/{START}").write_text("".join(lines))
    (root / "accounting").write_text("".join(rows))


def measure(label: str, *command: object) -> str:
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed")
    print(f"{label:32} {usage.ru_utime + usage.ru_stime:8.3f} s {usage.ru_maxrss / 1024:6.0f} MiB")
    return output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobstats", default=SOURCE / "build/install/bin/jobstats")
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--others", type=int, default=100_000, help="runs of other arrays")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder) / "site"
        os.environ["XDG_CACHE_HOME"] = folder
        # A child's peak memory starts at its parent's, so another process writes the site.
        if not (child := os.fork()):
            write_site(site, options.tasks, options.others)
            os._exit(0)
        os.waitpid(child, 0)
        for step in "summarize", "index":
            measure(step, options.jobstats, step, "-a", site)
        for array, tasks in (1, options.tasks), (options.tasks + 1, SMALL):
            command = options.jobstats, "show", f"array:{array}", "--format=json", "-a", site
            shown = json.loads(measure(f"show, {tasks} tasks", *command))
            if shown["spread"]["memory_peak"]["tasks"] != tasks:
                sys.exit("some tasks are missing")
        measure("audit", options.jobstats, "audit", "-a", site)
        measure("audit, a row a task", options.jobstats, "audit", "--format=csv", "-a", site)
        measure("audit, an object a task", options.jobstats, "audit", "--format=json", "-a", site)


if __name__ == "__main__":
    main()
