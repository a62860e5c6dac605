#!/usr/bin/python3
"""What stored summaries save and cost, and what the dashboards cost a node."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from read import SOURCE, cpu_seconds

BUILD = Path(os.environ.get("JOBSTATS_TEST_BUILD", SOURCE / "build"))
JOBSTATS, SHIP = BUILD / "install/bin/jobstats", BUILD / "install/bin/jobstats-ship"
N_JOBS = 500


def simulate(folder: Path, options: str) -> None:
    command = [str(BUILD / "tests/helper-cluster"), str(folder), *options.split()]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def measure_summaries(archive: Path) -> None:
    simulate(archive, f"--packed --hosts 4 --interval 60 --minutes {N_JOBS * 60} --jobs {N_JOBS}")
    audit: list[str | Path] = [JOBSTATS, "audit", "-a", archive]
    from_samples = cpu_seconds(audit)
    making = cpu_seconds([JOBSTATS, "summarize", "-a", archive])
    from_summaries = cpu_seconds(audit)
    size = sum(path.stat().st_size for path in (archive / "_summaries").iterdir())
    for host in archive.glob("[!_]*"):
        shutil.rmtree(host)
    print(f"audit from samples: {from_samples:.3f} s; summarize: {making:.3f} s")
    gain = from_samples / from_summaries
    print(f"audit from summaries: {from_summaries:.3f} s, {gain:.0f} x less")
    print(f"audit after pruning: {cpu_seconds(audit):.3f} s; {size / N_JOBS:.0f} bytes a run")


def measure_dashboards(folder: Path) -> None:
    """At the end of a day's file, where a run has most to pass over."""
    simulate(folder / "day", "--hosts 1 --interval 30 --minutes 1440")
    [day] = folder.glob("day/*/*.jsl")
    data, config = day.read_bytes(), folder / "jobstats.conf"
    config.write_text(f"[prometheus]\ntextfile = {folder}\n")
    ship: list[str | Path] = [SHIP, "--config", config, "--spool", folder / "day"]
    day.write_bytes(data[: len(data) * 719 // 720])
    whole = cpu_seconds(ship)
    day.write_bytes(data)
    print(f"textfile: a day of {len(data) / 1e6:.1f} MB in {whole:.3f} s; ", end="")
    print(f"two more minutes in {cpu_seconds(ship):.4f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure_summaries(Path(scratch) / "archive")
        measure_dashboards(Path(scratch))
