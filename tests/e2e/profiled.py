"""Programs with known profiles, and the profiler's answers about them."""

import json
import os
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from sampled_node import eventually

WORKLOAD = Path(__file__).resolve().parents[1] / "profile/workload.c"

# Small samples, so that a busy machine, which may keep the profiler waiting, loses none.
BRISK = ("--event=clock", "--frequency=1000", "--stack-size=8192")


def compile_workload(output, *flags):
    command = ["gcc", "-O2", "-pthread", "-fomit-frame-pointer", *flags, WORKLOAD, "-o", output]
    subprocess.run(command, check=True)
    return output


class Profile:
    """The JSON report, and the folded stacks."""

    def __init__(self, text, folded):
        self.__dict__.update(json.loads(text))
        self.stacks = Counter()
        for line in folded.splitlines():
            stack, count = line.rsplit(" ", 1)
            self.stacks[tuple(stack.split(";"))] += int(count)
        assert self.stacks.total() == self.samples

    def through(self, name):
        return Counter({stack: n for stack, n in self.stacks.items() if name in stack})

    def seconds(self, name):
        return self.through(name).total() * self.seconds_per_sample

    def callers(self, name):
        """The frames that most often lead to it, as folded text."""
        paths = Counter()
        for stack, count in self.through(name).items():
            paths[";".join(stack[: stack.index(name)])] += count
        assert paths, f"{name} is not in {self.stacks}"
        return paths.most_common(1)[0][0]


def n_events(pid):
    def is_event(link):
        try:
            return "perf_event" in os.readlink(link)
        except OSError:
            return False

    return sum(map(is_event, Path(f"/proc/{pid}/fd").iterdir()))


def await_attached(pid, n_threads=1):
    """Until the profiler has a ring, and an event for each thread, on each CPU, and is asleep."""
    eventually(lambda: n_events(pid) >= (1 + n_threads) * os.sysconf("SC_NPROCESSORS_ONLN"))
    eventually(lambda: Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] == "S")


def let_run(pid):
    """Until it has used another 30 ms of CPU time."""
    clock = (~pid << 3) | 2
    before = time.clock_gettime(clock)
    eventually(lambda: time.clock_gettime(clock) > before + 0.03)


@contextmanager
def started(*command, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(list(map(str, command)), text=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def await_ready(process):
    assert process.stdout.readline() == "ready\n"


def proceed(process):
    process.stdin.write("\n")
    process.stdin.flush()
