"""Runs jobstats on copies of the simulated sites, and tells what that cost."""

from __future__ import annotations

import dataclasses
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import zlib
from pathlib import Path
from typing import Any

from site_archives import Job, Site, kept_site

MIB = 1 << 20
NOBODY = 65534
READ = re.compile(r"(?:p?read\w*|getdents64)\(\d+<(.*?)>.* = (\d+)$")
MAPPED = re.compile(r"mmap\(\w+, (\d+), .*, \d+<(.*\.js[lp])>")


class Failure(Exception):
    """A command failed or gave a wrong answer, so its cost means nothing."""


@dataclasses.dataclass
class Cost:
    cpu: float
    wall: float
    memory: int
    output: str

    def objects(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.output.splitlines()]


@dataclasses.dataclass
class Reads:
    """Bytes. A mapping of a file of samples counts as a read of all that it maps."""

    total: int = 0
    listings: int = 0
    samples: dict[str, int] = dataclasses.field(default_factory=dict)  # by host

    def add(self, path: Path, size: int) -> None:
        self.total += size
        if path.suffix in (".jsl", ".jsp"):
            self.samples[path.parent.name] = self.samples.get(path.parent.name, 0) + size


def median_cost(costs: list[Cost]) -> Cost:
    """With the highest memory."""
    return Cost(
        statistics.median(cost.cpu for cost in costs),
        statistics.median(cost.wall for cost in costs),
        max(cost.memory for cost in costs),
        costs[-1].output,
    )


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def expect(what: str, found: Any, true: Any, tolerance: float = 0) -> None:
    if found != true and not (tolerance and found and abs(found / true - 1) <= tolerance):
        raise Failure(f"wrong answer: {what} is {found}, and should be {true}")


def expect_true_values(shown: dict[str, Any], job: Job) -> None:
    """Tiny samples have no FLOPs."""
    expect("the job", (shown["job"], sorted(shown["hosts"])), (job.id, job.hosts))
    for metric, true in {
        "cores_used": job.cpu_seconds / job.seconds,
        "flops": job.flops / job.seconds,
        "memory_peak": job.memory_peak,
    }.items():
        if true:
            expect(f"{metric} of job {job.id}", shown["metrics"][metric]["value"], true, 1e-4)


@dataclasses.dataclass
class Bench:
    jobstats: Path
    release: Path
    simulator: Path
    keep: Path
    scratch: Path
    timeout: int
    only_small: bool
    environment: dict[str, str] = dataclasses.field(default_factory=dict)
    n_missed: int = 0

    def sizes(self, *names: str) -> tuple[str, ...]:
        return names[:1] if self.only_small else names

    def kept(self, name: str) -> Site:
        return kept_site(self.keep, name, self.simulator)

    def copy(self, name: str) -> Site:
        """With no index and no summaries. It replaces the last such copy."""
        shutil.rmtree(self.scratch / "copy", ignore_errors=True)
        return self.kept(name).copy_to(self.scratch / "copy" / name)

    def lasting_folder(self) -> Path:
        return self.keep / f"used-by-{zlib.crc32(bytes(self.jobstats)):08x}"

    def lasting_copy(self, name: str) -> Site:
        """It stays for this program's next run, since a large index takes minutes to make."""
        folder = self.lasting_folder() / name
        return Site(folder, self.simulator) if folder.exists() else self.kept(name).copy_to(folder)

    def forget(self, site: Site) -> None:
        for made in ".jobstats", "archive/.jobstats", "archive/_summaries":
            shutil.rmtree(site.folder / made, ignore_errors=True)
        shutil.rmtree(self.cache(site), ignore_errors=True)

    def cache(self, site: Site | str) -> Path:
        if isinstance(site, str):
            return self.scratch / "cache"
        return site.folder.with_name(f"{site.folder.name}.cache")

    def empty_folder(self, name: str, uid: int) -> Path:
        folder = self.scratch / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        os.chown(folder, uid, -1)
        return folder

    def environment_with(self, cache: Path) -> dict[str, str]:
        config = self.scratch / "empty.conf"
        config.touch()
        own = {"HOME": str(cache), "XDG_CACHE_HOME": str(cache), "JOBSTATS_CONFIG": str(config)}
        return {"PATH": os.environ["PATH"], "TZ": "UTC", **own, **self.environment}

    def run(
        self,
        site: Site | str,
        words: str,
        *,
        as_reader: bool = False,
        status: int = 0,
        program: list[str | Path] | None = None,
        keeps_output: bool = True,
    ) -> Cost:
        """A reader is another user, whose cache is empty."""
        uid = NOBODY if as_reader else os.getuid()
        cache = self.empty_folder("reader-cache", uid) if as_reader else self.cache(site)
        place, report = site if isinstance(site, str) else site.folder, self.scratch / "cost"
        launch = [sys.executable, "-IS", Path(__file__).with_name("site_launch.py"), report]
        command = [*(program or [self.jobstats]), *words.split(), "--archive", place]
        done = subprocess.run(
            [str(word) for word in (*launch, uid, self.timeout, *command)],
            env=self.environment_with(cache),
            cwd=self.scratch,
            stdout=subprocess.PIPE if keeps_output else subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            check=True,
        )
        found, cpu, wall, memory = map(float, report.read_text().split())
        if found == -signal.SIGALRM:
            raise Failure(f"{words}: stopped after {cpu:.0f} s of CPU, at {memory / MIB:.0f} MiB")
        if found != status:
            raise Failure(f"{words}: exit status {found:.0f}: {done.stderr.strip()[-500:]}")
        return Cost(cpu, wall, int(memory), done.stdout or "")

    def repeat(self, site: Site, words: str, as_reader: bool = False, status: int = 0) -> Cost:
        """The median of up to 7 runs, and of fewer if they are slow."""
        costs: list[Cost] = []
        while len(costs) < 7 and sum(cost.cpu for cost in costs) < 2:
            costs.append(self.run(site, words, as_reader=as_reader, status=status))
        return median_cost(costs)

    def check(self, site: Site) -> float:
        """The release's CPU time to read every value."""
        return self.run(site, "check --index none", program=[self.release]).cpu

    def trace(self, site: Site, words: str, as_reader: bool = False) -> Reads:
        folder = self.empty_folder("trace", NOBODY if as_reader else os.getuid())
        calls = "trace=read,pread64,readv,preadv,preadv2,getdents64,mmap"
        # -D leaves the command as the launcher's child, so that the time-out reaches it.
        strace = f"strace -D -ff -y -s0 --seccomp-bpf -e {calls} -o".split()
        program: list[str | Path] = [*strace, folder / "calls", self.jobstats]
        self.run(site, words, as_reader=as_reader, program=program)
        reads = Reads()
        for line in (line for path in folder.iterdir() for line in path.read_text().splitlines()):
            if found := READ.match(line):
                reads.add(Path(found[1]), int(found[2]))
                reads.listings += int(found[2]) if line.startswith("getdents") else 0
            elif found := MAPPED.match(line):
                reads.add(Path(found[2]), int(found[1]))
        return reads

    def note(self, what: str, text: str) -> None:
        print(f"  {what:<58} {text}", flush=True)

    def judge(self, what: str, value: float, most: float, unit: str, detail: str = "") -> None:
        self.n_missed += value > most
        verdict = "MISSED" if value > most else "met"
        digits = 2 if unit.startswith("x") else 0
        figures = f"{value:,.{digits}f} {unit}; at most {most:,.10g}: {verdict}"
        self.note(what, f"{figures} ({detail})" if detail else figures)

    def judge_cpu(self, what: str, cpu: float, base: float, most: float, of: str) -> None:
        self.judge(what, cpu / base, most, f"x {of}", f"{cpu:.4f} s and {base:.4f} s")

    def judge_memory(self, what: str, cost: Cost, most: int) -> None:
        self.judge(what, cost.memory / MIB, most, "MiB", f"{cost.cpu:.3f} s")
