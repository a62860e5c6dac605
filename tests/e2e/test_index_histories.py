"""After any history of an archive, its index gives the answers of one built from nothing."""

import json
import os
import random
import shutil
import subprocess
import time

import pytest
from faults import STRACE

START = 1700090400  # 40 minutes before midnight
SITE = (
    f"--start {START} --hosts 3 --cpus 2 --job-seconds 500 --widest 3 --shared-hosts 1"
    " --shared-cpus 4 --shared-job-seconds 300 --round 60 --rotate-size 30000"
)
KILLED_AT = "rename,renameat,renameat2,fsync,fdatasync,unlink,unlinkat"


class History:
    def __init__(self, jobstats, build, folder, seed):
        self.jobstats, self.noise = jobstats, random.Random(seed)
        self.simulator = [build / "tests/helper-site", folder / "simulated"]
        self.simulated, self.site, self.log = folder / "simulated", folder / "site", folder / "log"
        self.shipped, self.now = {}, START
        self.options = [*SITE.split(), "--seed", str(seed + 1), *["--live"] * (seed % 2)]
        self.ship()
        if seed % 3 == 0:  # with so many files, the old ones are not examined
            (self.site / "archive/spare").mkdir()
            for number in range(1100):
                (self.site / f"archive/spare/{number}.old").touch()

    def run(self, *words, status=0):
        return self.jobstats(*words, "-a", self.site, status=status)

    def deliver(self, folders):
        """Does to the site what shipping has done to the simulated one."""
        for folder in folders:
            now = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
            before = self.shipped.get(folder, {})
            target = self.site / folder.relative_to(self.simulated)
            target.mkdir(parents=True, exist_ok=True)
            for path, data in now.items():
                copy, old = target / path.name, before.get(path, b"")
                if old and data.startswith(old) and copy.exists():
                    with copy.open("ab") as file:
                        file.write(data[len(old) :])
                elif data != old:
                    copy.write_bytes(data)
            for path in before.keys() - now.keys():
                (target / path.name).unlink(missing_ok=True)
            self.shipped[folder] = now

    def ship(self):
        """Some hosts, or the accounting, are late."""
        seconds = self.noise.choice([60, 300, 900])
        command = [*self.simulator, *self.options, "--seconds", str(seconds)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        folders = [*sorted(self.simulated.glob("archive/*")), *self.simulated.glob("accounting")]
        self.deliver(one for one in folders if self.options or self.noise.random() < 0.7)
        self.options, self.now = [], self.now + seconds

    def pack(self):
        live = sorted(self.noise.choice(sorted(self.site.glob("archive/[ns]0*"))).glob("*.jsl"))
        for path in live[:-1]:
            if path.name.count(".") == 1 and not path.with_suffix(".jsp").exists():
                self.jobstats("pack", path, "-o", self.site / "archive")
                path.unlink()

    def summarize(self):
        self.run("summarize", *self.noise.choice([[], ["--shard=1/2"], ["--index=none"]]))

    def prune(self):
        before = self.noise.randrange(START, self.now)
        self.run("prune", "--before", before, *self.noise.choice([[], ["--index=none"]]))

    def index(self):
        self.run("index", *self.noise.choice([[], ["--summarize-since", START]]))

    def kill_the_indexer(self):
        inject = f"inject={KILLED_AT}:signal=KILL:when={self.noise.randint(1, 3)}"
        command = [*STRACE, "-f", "-o", self.log, "-e", inject, self.jobstats.path, "index"]
        subprocess.run([*command, "-a", self.site], capture_output=True)

    def lose_the_cache(self):
        shutil.rmtree(os.environ["XDG_CACHE_HOME"] + "/jobstats", ignore_errors=True)

    def agreed(self, *words):
        words = *words, "--format=json"
        one, other = (self.run(*words, "--index", how) for how in ("auto", "none"))
        assert one.stdout == other.stdout, words
        assert sorted(one.stderr.splitlines()) == sorted(other.stderr.splitlines()), words
        return [json.loads(line) for line in one.stdout.splitlines()]


@pytest.mark.parametrize("seed", range(int(os.environ.get("JOBSTATS_TEST_SEEDS", "6"))))
def test_the_index_gives_the_answers_of_one_built_from_nothing(jobstats, build, tmp_path, seed):
    history = History(jobstats, build, tmp_path, seed)
    steps = [history.ship] * 4 + [history.index, history.kill_the_indexer] * 2
    steps += [history.pack, history.summarize, history.prune, history.lose_the_cache]
    known = set()
    for _ in range(8):
        for step in history.noise.choices(steps, k=3):
            step()
            time.sleep(0.02)  # or the index would not trust the files' times
        if known:  # first, since it brings only part of the index up to date
            history.run("show", history.noise.choice(sorted(known)))
        runs = history.agreed("list", "--sort=cpu_usage")
        history.agreed("show", history.noise.choice(runs)["job"])
        finished = {run["job"] for run in runs if "state" in run}
        assert known <= finished, "a run was lost"
        known = finished
    assert len(known) > 5
