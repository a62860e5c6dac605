"""A daemon's real files, played into a spool a few samples at a time; and the shipper on it."""

import json
import os
import shutil
import subprocess
import time

import live_file
import pytest
from sampled_node import SampledNode, eventually

N_FILES, N_SAMPLES = 3, 70


def sample_ends(data):
    ends, at = [], 0
    for kind, *_ in live_file.frames(data):
        at += 16 + int.from_bytes(data[at + 7 : at + 11], "big")
        if kind == 4:
            ends.append(at)
    return ends


def answers_of(jobstats, archive, job="1"):
    """Every sample of the job, as the reader finds it."""
    asked = ("series", job, "jobstatsd", "cpu_time", "--align=none", "--format=csv")
    done = jobstats(*asked, "-a", archive, "--index=none")
    return done.stdout.splitlines()[1:]


def has_ended(jobstats, archive, job):
    done = jobstats("show", job, "-a", archive, "--format=json", "--index=none", status=None)
    return done.returncode == 0 and not json.loads(done.stdout)["running"]


class Recording:
    """Job 1 on n01, in three finished files."""

    def __init__(self, jobstats, jobstatsd, shipper, folder, build):
        node = SampledNode(jobstatsd, folder, build)
        node.options["sources"] = "cpu,mem,net"
        eventually(lambda: time.time() % 86400 < 86400 - 30, timeout=60)  # midnight starts a file
        node("begin", "1")
        node.start(interval=0.002)
        try:
            for number in range(N_FILES):
                eventually(lambda: len(sample_ends(node.files()[-1].read_bytes())) > N_SAMPLES + 20)
                node(*(["rotate"] if number < N_FILES - 1 else ["end", "1"]))
        finally:
            node.stop()
        self.live = {int(file.stem): file.read_bytes() for file in node.files()}
        self.starts = sorted(self.live)
        self.ends = {start: sample_ends(data) for start, data in self.live.items()}
        self.answers = answers_of(jobstats, node.spool)
        (node.folder / f"{self.starts[-1] + 1}.jsl").touch()
        shipper("--config=/dev/null", "--spool", node.spool)
        self.packed = {start: (node.folder / f"{start}.jsp").read_bytes() for start in self.live}


class Spool:
    def __init__(self, recording, jobstats, shipper, folder):
        self.recording, self.jobstats, self.shipper = recording, jobstats, shipper
        self.path, self.config = folder / "spool", folder / "jobstats.conf"
        self.folder, self.archive = self.path / "n01", folder / "archive"
        self.to = self.archive
        self.config.write_text("[ship]\nspread = 0\n")
        self.clear()

    def clear(self):
        for path in (self.path, self.archive):
            shutil.rmtree(path, ignore_errors=True)
        self.folder.mkdir(parents=True)
        self.archive.mkdir()
        self.written = {}  # START: bytes

    @property
    def is_complete(self):
        return len(self.written) > len(self.recording.starts)

    def rotate(self):
        """Writes the rest of this file, and starts the next. After the last comes an empty one."""
        if self.written:
            self.write_to(len(self.recording.live[max(self.written)]))
        start = [*self.recording.starts, self.recording.starts[-1] + 1][len(self.written)]
        (self.folder / f"{start}.jsl").touch(0o640)
        self.written[start] = 0

    def write_to(self, end):
        start = max(self.written)
        with (self.folder / f"{start}.jsl").open("ab") as file:
            file.write(self.recording.live[start][self.written[start] : end])
        self.written[start] = max(end, self.written[start])

    def grow(self, n_samples=1):
        if not self.written:
            self.rotate()
        start = max(self.written)
        ahead = [end for end in self.recording.ends[start] if end > self.written[start]]
        if ahead:
            self.write_to(ahead[:n_samples][-1])
        return self

    def complete(self):
        while not self.is_complete:
            self.rotate()
        return self

    def arguments(self, *words):
        return [f"--config={self.config}", f"--spool={self.path}", f"--to={self.to}", *words]

    def ship(self, *words, **how):
        return self.shipper(*self.arguments(*words), **how)

    def launch(self, *words):
        command = [self.shipper.path, *self.arguments(*words)]
        environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}  # a kill upsets that check
        return subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=environment
        )

    def status(self, **how):
        return json.loads(self.ship("status", "--format=json", **how).stdout)

    def lose_state(self):
        for file in self.folder.glob(".*"):
            file.unlink()

    def packed_names(self):
        return [f"{start}.jsp" for start in self.recording.starts]

    def assert_arrived(self, names=None):
        """The archive has the packed files and nothing else, and gives every sample once."""
        found = names_in(self.archive / "n01") if names is None else sorted(names)
        assert found == self.packed_names()
        assert answers_of(self.jobstats, self.to) == self.recording.answers


def names_in(folder):
    return sorted(name for name in os.listdir(folder) if name[0] != ".") if folder.exists() else []


def segments_in(folder, start):
    """Offset: bytes."""
    return {int(f.name.split(".")[1]): f.read_bytes() for f in folder.glob(f"{start}.*.jsl")}


def joined(segments):
    """What they hold from the file's start up to the first hole."""
    data = b""
    for offset, segment in sorted(segments.items()):
        if offset <= len(data):
            assert data[offset : offset + len(segment)] == segment[: len(data) - offset]
            data += segment[len(data) - offset :]
    return data


@pytest.fixture(scope="session")
def recording(jobstats, jobstatsd, shipper, tmp_path_factory, build):
    return Recording(jobstats, jobstatsd, shipper, tmp_path_factory.mktemp("recording"), build)


@pytest.fixture
def spool(recording, jobstats, shipper, tmp_path):
    return Spool(recording, jobstats, shipper, tmp_path)
