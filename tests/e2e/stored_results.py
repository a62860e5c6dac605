"""Made-up results of `jobstats matrix`, and repositories to keep them in."""

import itertools
import json
import random
import subprocess

SIZES = [1000, 2000, 4000, 8000, 16000]


def objects(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


class Project:
    def __init__(self, jobstats, path, repository=True):
        self.jobstats, self.path, self.results_folder = jobstats, path, path / ".jobstats"
        self.numbers, self.random = itertools.count(1), random.Random(5)
        path.mkdir()
        if repository:
            self.git("init", "-q", "-b", "main")

    def git(self, *args):
        who = ["-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
        command = ["git", *who, *args]
        return subprocess.check_output(command, cwd=self.path, text=True).strip()

    def commit(self):
        (self.path / "source").write_text(str(next(self.numbers)))
        self.git("add", "source")
        self.git("commit", "-qm", "Change")
        return self.git("rev-parse", "HEAD")

    def __call__(self, *args, **options):
        return self.jobstats(*args, **{"cwd": self.path, **options})

    def rows(self, command, *args, **options):
        return objects(self(command, "--format", "json", *args, **options))

    def timing(self, workload, seconds, repeats=10):
        values = [seconds * self.random.lognormvariate(0, 0.02) for _ in range(repeats)]
        metrics = [{"name": "elapsed", "unit": "s", "values": values}]
        return {"workload": str(workload), "collector": "time", "metrics": metrics}

    def store(self, cost=lambda n: n / 1000, sizes=SIZES, repeats=10, **members):
        """Gives the new result's id."""
        number = next(self.numbers)
        result = {
            "format": "jobstats result",
            "version": 1,
            "id": f"r{number}",
            "time": 1_700_000_000 + number,
            "command": "./solve",
            "machine": {"host": "n1", "cpu": "Model A"},
            "measurements": [self.timing(n, cost(n), repeats) for n in sizes],
            **members,
        }
        self.results_folder.mkdir(exist_ok=True)
        (self.results_folder / f"r{number}.json").write_text(json.dumps(result))
        return result["id"]
