"""Makes each allocation, or each system call that does I/O, fail in turn."""

import collections
import os
import random
import re
import subprocess

import pytest

IO_CALLS = (
    "openat,read,pread64,write,pwrite64,writev,newfstatat,statx,getdents64,lseek,ftruncate,fsync,"
    "fdatasync,rename,renameat,renameat2,link,linkat,unlink,unlinkat,mkdir,mkdirat,fchmod,flock"
)
STRACE = ["strace", "-EASAN_OPTIONS=detect_leaks=0"]  # that check cannot work under a tracer
SEEDS = 8
CAUSE = r"(?:Input/output error|Cannot allocate memory|out of memory)"


def rounds(quick):
    """How many random trials to make. JOBSTATS_TEST_ROUNDS asks for a long run."""
    return int(os.environ.get("JOBSTATS_TEST_ROUNDS", quick))


def some(points, quick):
    """All of them in a long enough run, else a seeded choice."""
    points = list(points)
    return sorted(random.Random(1).sample(points, min(rounds(quick), len(points))))


def share(points):
    """The share of seed JOBSTATS_TEST_SEED: each point is in one of SEEDS. "all" gives them all."""
    points, seed = list(points), os.environ.get("JOBSTATS_TEST_SEED", "0")
    if seed == "all":
        return points
    random.Random(1).shuffle(points)  # a stride alone could meet the same call of every loop
    return sorted(points[int(seed) % SEEDS :: SEEDS])


def shimmed(build, **variables):
    """An environment with tests/faults/shim*.c preloaded."""
    shim = build / "tests/.libs/helper-shim.so"
    assert shim.exists(), "run make check first"
    variables = {name: str(value) for name, value in variables.items()}
    asan = "verify_asan_link_order=0"
    return {**os.environ, "LD_PRELOAD": str(shim), "ASAN_OPTIONS": asan, **variables}


def run(command, environment):
    command = [str(word) for word in command]
    done = subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace", timeout=120
    )
    if "CHECK failed" in done.stderr and "pthread_getattr_np" in done.stderr:
        return None  # the sanitizer met the fault, as it set a thread up
    assert "Sanitizer" not in done.stderr and "runtime error:" not in done.stderr, done.stderr
    return done


class Allocations:
    def __init__(self, build, folder):
        self.build, self.counter = build, folder / "allocations"

    def points(self, command):
        """Runs it with no fault, and gives the points at which it can fail."""
        done = self.run(command, 0)
        assert done.returncode == 0, done.stderr
        return range(1, int.from_bytes(self.counter.read_bytes(), "little") + 1)

    def run(self, command, point):
        self.counter.write_bytes(bytes(8))
        environment = shimmed(self.build, SHIM_ALLOCATIONS=self.counter, SHIM_FAIL=point)
        environment["SHIM_NO_FSYNC"] = "1"
        # Other libraries leak when they fail, and with threads a point is not always the same call.
        environment["ASAN_OPTIONS"] += ":detect_leaks=0"
        return run(command, environment)


class SystemCalls:
    """strace counts each thread's calls apart, so a point fails once in each that reaches it."""

    def __init__(self, _, folder):
        if os.environ.get("JOBSTATS_TEST_SANITIZED"):
            pytest.skip("a fault can hit the sanitizer's own start")
        self.trace = folder / "trace"

    def strace(self, command, *options):
        return run(["strace", "-fqq", "-o", self.trace, *options, *command], None)

    def calls(self, command, *options):
        done = self.strace(command, f"--trace={IO_CALLS}", *options)
        assert done.returncode == 0, done.stderr
        calls = re.findall(r"^(\d+) +(\w+)\(", self.trace.read_text(), re.MULTILINE)
        counts = collections.Counter(calls)
        return {(call, n + 1) for (_, call), count in counts.items() for n in range(count)}

    def points(self, command):
        """Not those that the dynamic loader would meet, before the program starts."""
        loading = self.calls(command, "--env=LD_TRACE_LOADED_OBJECTS=1")
        return self.calls(command) - {point for point in loading if "write" not in point[0]}

    def run(self, command, point):
        call, number = point
        return self.strace(command, f"--trace={call}", f"--inject={call}:error=EIO:when={number}")


def named_as_missing(done, folder):
    """The hosts that the output says it could not read, with the cause. "" is all of them."""
    pattern = rf"(?:{re.escape(str(folder))}/?([^/:\s]*)\S*|job \S+ could not be read): .*{CAUSE}"
    return set(re.findall(pattern, done.stdout + done.stderr))


def says_why_it_failed(done):
    return bool(re.search(r"^jobstats: (?!warning: )\S", done.stderr, re.M))


def each_failure(injector, command, prepare, quick=None):
    """Gives (point, finished process) for each fault, with prepare() called before each run.

    It tries `quick` points, or else the seed's share of them.
    """
    prepare()
    points = sorted(injector.points(command))
    chosen, n_tried = some(points, quick) if quick else share(points), 0
    for point in chosen:
        prepare()
        if done := injector.run(command, point):
            assert done.returncode in (0, 1), (point, done.returncode, done.stderr)
            n_tried += 1
            yield point, done
    assert n_tried > len(chosen) / 2
