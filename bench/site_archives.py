"""The simulated sites that bench/site_cost.py measures, and their true values."""

from __future__ import annotations

import csv
import dataclasses
import fcntl
import json
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

HOUR, DAY, ROUND = 3600, 86400, 120
TINY = "--tiny --cpus 2 --widest 1 --users 1500 --interval 600"


def shipping(hours: float) -> str:
    return f"--hosts 44 --job-seconds 7200 --seconds {hours * HOUR:.0f}"


def shared(hours: float, form: str = "") -> str:
    return f"--hosts 0 --shared-hosts 1 --seconds {hours * HOUR:.0f} {form}"


def long_job(days: float, hosts: int) -> str:
    length = f"--job-seconds {days * DAY:.0f} --seconds {days * DAY + ROUND:.0f}"
    return f"--alike --packed --hosts {hosts} --widest {hosts} {length}"


def many_runs(days: float) -> str:
    """100,000 a day."""
    return f"{TINY} --hosts 500 --job-seconds 431 --seconds {days * DAY:.0f}"


def many_files(days: int) -> str:
    return f"{TINY} --hosts 200 --packed --seconds {days * DAY}"


# The options of helper-site, by the name of the folder that keeps the result.
SITES = {
    "shipping-4.7h": shipping(4.7),
    "shipping-47h": shipping(47),
    "shared-shipping-0.3h": shared(0.3),
    "shared-shipping-3h": shared(3),
    "shared-packed-2.4h": shared(2.4, "--packed"),
    "shared-packed-24h": shared(24, "--packed"),
    "shared-live-2.4h": shared(2.4, "--live"),
    "shared-live-24h": shared(24, "--live"),
    "long-1.4d-4hosts": long_job(1.4, 4),
    "long-14d-4hosts": long_job(14, 4),
    "long-1.4d-40hosts": long_job(1.4, 40),
    "runs-20k": many_runs(0.2),
    "runs-100k": many_runs(1.02),
    "runs-1m": many_runs(10.2),
    "runs-2m": many_runs(20.2),
    "files-600": many_files(3),
    "files-6000": many_files(30),
}


@dataclasses.dataclass
class Job:
    """What a finished job really used."""

    id: str
    user: str
    behaviour: str
    start: float
    end: float
    hosts: list[str]
    cores: int
    cpu_seconds: float
    flops: float
    memory_peak: int

    @property
    def seconds(self) -> float:
        return self.end - self.start


@dataclasses.dataclass
class Site:
    folder: Path
    simulator: Path

    def simulate(self, options: str) -> int:
        """Gives the time at which the site now ends."""
        output = subprocess.check_output([self.simulator, self.folder, *options.split()])
        return int(json.loads(output)["end"])

    def ship_a_round(self) -> int:
        """Gives the number of bytes that are new, and not merely sent again."""
        before = self.file_sizes()
        self.simulate(f"--seconds {ROUND}")
        return sum(size - before.get(file, 0) for file, size in self.file_sizes().items())

    def file_sizes(self) -> dict[tuple[str, str, str], int]:
        """A live file's segments count as one file."""
        sizes: dict[tuple[str, str, str], int] = {}
        for path in self.folder.glob("archive/[ns]*/*.js[lp]"):
            file = (path.parent.name, path.name.split(".")[0], path.suffix)
            sizes[file] = sizes.get(file, 0) + path.stat().st_size
        return sizes

    def n_hosts(self) -> int:
        return len(list(self.folder.glob("truth/*.csv")))

    def jobs_by_host(self) -> Iterator[Job]:
        """A job comes once for each of its hosts. It holds only one in memory."""
        for path in sorted(self.folder.glob("truth/*.csv")):
            with path.open() as file:
                for row in csv.DictReader(file):
                    yield Job(
                        row["job"],
                        row["user"],
                        row["behaviour"],
                        float(row["start"]),
                        float(row["end"]),
                        [row["host"]],
                        int(row["cores"]),
                        float(row["cpu_seconds"]),
                        float(row["flops"]),
                        int(row["memory_peak"]),
                    )

    def jobs(self) -> list[Job]:
        jobs: dict[str, Job] = {}
        for part in self.jobs_by_host():
            job = jobs.setdefault(part.id, part)
            if job is not part:
                job.hosts += part.hosts
                job.cores += part.cores
                job.cpu_seconds += part.cpu_seconds
                job.flops += part.flops
                job.memory_peak = max(job.memory_peak, part.memory_peak)
        return list(jobs.values())

    def copy_to(self, folder: Path) -> Site:
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = folder.with_name(f"{folder.name}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        shutil.copytree(self.folder, draft)
        return Site(draft.rename(folder), self.simulator)


def kept_site(keep: Path, name: str, simulator: Path) -> Site:
    """Writes it if it is not there. Only copies of it may be changed."""
    keep.mkdir(parents=True, exist_ok=True)
    with (keep / f".{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (keep / name).exists():
            draft = keep / f".{name}.draft"
            shutil.rmtree(draft, ignore_errors=True)
            Site(draft, simulator).simulate(SITES[name])
            draft.rename(keep / name)
    return Site(keep / name, simulator)
