#!/usr/bin/python3
"""The CPU time of finding, listing and indexing with 1,000,000 runs, beside that with 10,000."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
DAY = 86400
FIRST_DAY = 1_500_000_000 // DAY * DAY
HOSTS, JOBS_A_HOST = 50, 20
JOBS_A_DAY = HOSTS * JOBS_A_HOST
SLOT = DAY // JOBS_A_HOST
HEADER = "$tacc_stats 2.0.0\n$hostname {}\n!cpu user,E,U=cs nice,E,U=cs system,E,U=cs idle,E,U=cs\n"
COLUMNS = "JobID|User|Account|Start|End|Partition|JobName|State|NNodes|ReqCPUS|NodeList\n"


def job_id(day: int, host: int, slot: int) -> int:
    return 1_000_000 + day * JOBS_A_DAY + slot * HOSTS + host


def write_day(root: Path, day: int) -> None:
    """A file for each host, and one of accounting. Each host's last job runs past midnight."""
    midnight, rows = FIRST_DAY + day * DAY, [COLUMNS]

    def record(time: int, job: int, mark: str) -> str:
        return f"\n{time} {job}\n%{mark} {job}\ncpu 0 {time * 60} 0 0 {time * 40}\n"

    for host in range(HOSTS):
        lines = [HEADER.format(f"n{host}")]
        if day:
            lines.append(record(midnight + 540, job_id(day - 1, host, JOBS_A_HOST - 1), "end"))
        for slot in range(JOBS_A_HOST):
            job, start = job_id(day, host, slot), midnight + 600 + slot * SLOT
            end = start + SLOT - 60
            lines.append(record(start, job, "begin"))
            if end < midnight + DAY:
                lines.append(record(end, job, "end"))
            rows.append(
                f"{job}|u{job % 97}|a{job % 7}|{start}|{end}|batch|w|COMPLETED|1|1|n{host}\n"
            )
        path = root / f"archive/n{host}/{midnight}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(lines))
    (root / time.strftime("%Y-%m-%d.txt", time.gmtime(midnight))).write_text("".join(rows))


def cpu_seconds(command: list[str], wanted: str = "") -> float:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status or wanted not in output:
        sys.exit(f"{' '.join(command)} did not say {wanted!r}")
    return float(usage.ru_utime + usage.ru_stime)


class Site:
    def __init__(self, program: Path, root: Path, runs: int) -> None:
        self.program, self.root, self.days = program, root, runs // JOBS_A_DAY
        for day in range(self.days):
            write_day(root, day)
        self.first_index = self.measure("index")
        self.measure("index")  # making .jobstats changed the folder a moment before

    def measure(self, *arguments: str, wanted: str = "") -> float:
        return cpu_seconds([str(self.program), *arguments, "-a", str(self.root)], wanted)

    def find(self) -> float:
        job = job_id(self.days // 2, 7, JOBS_A_HOST - 1)
        return self.measure("show", str(job), wanted=f"u{job % 97}")

    def list_a_day(self) -> float:
        day = self.days // 2
        since, job = FIRST_DAY + day * DAY, job_id(day, 7, 3)
        period = "--since", str(since), "--until", str(since + DAY)
        return self.measure("list", *period, "--user", f"u{job % 97}", wanted=str(job))

    def index_a_day(self) -> float:
        write_day(self.root, self.days)
        self.days += 1
        time.sleep(0.05)  # a file that has only just changed is read again the next time
        return self.measure("index", wanted=f"of which {HOSTS + 1} read")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    program = options.build / "install/bin/jobstats"
    with tempfile.TemporaryDirectory() as folder:
        small = Site(program, Path(folder, "small"), 10_000)
        large = Site(program, Path(folder, "large"), options.runs)
        print(f"{'runs':14} {10_000:12,} {options.runs:12,}  ratio")
        for name, task in (
            ("show a job", Site.find),
            ("list a day", Site.list_a_day),
            ("index a day", Site.index_a_day),
        ):
            pairs = [(task(small), task(large)) for _ in range(options.repeats)]
            few, many = (statistics.median(column) for column in zip(*pairs, strict=True))
            print(f"{name:14} {few * 1e3:9.1f} ms {many * 1e3:9.1f} ms  {many / few:5.2f}")
        print(f"{'first index':14} {small.first_index:10.2f} s {large.first_index:10.2f} s")


if __name__ == "__main__":
    main()
