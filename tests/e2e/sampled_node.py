"""A node under test: a spool, a config file, perhaps a made-up /proc, and daemons on them."""

import os
import re
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

import faults
import live_file

OS_SOURCES = "cpu,mem,numa,vm,block,net,ps,vfs,tmpfs,sysv_shm,pressure"
SANITIZED = bool(os.environ.get("JOBSTATS_TEST_SANITIZED"))


def eventually(condition, timeout=20):
    """Returns the condition's first true result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return result


def proc_stat(users):
    """/proc/stat for a mapping of CPU number to user time."""
    lines = [f"cpu{cpu} {user} 2 3 4 5 6 7 8 0 0\n" for cpu, user in users.items()]
    return f"cpu  1 2 3 4 5 6 7 8 0 0\n{''.join(lines)}intr 0\nctxt 77\nprocesses 88\n"


def request(node, verb, job="", shift=0):
    """As a hook would, but without a process's cost. True if the daemon acknowledged it."""
    sent = time.clock_gettime_ns(time.CLOCK_BOOTTIME) + shift * 10**9
    return ask(node.folder, verb, sent, job)


def ask(host_folder, verb, sent, job="", facts=()):
    words = [verb, sent, job, "", "", len(facts), *(word for fact in facts for word in fact)]
    folder = os.open(host_folder, os.O_PATH)
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
            client.connect(f"/proc/self/fd/{folder}/.socket")
            client.send("".join(f"{word}\0" for word in words).encode())
            return client.recv(999).startswith(b"0")
    except (ConnectionError, FileNotFoundError):
        return False
    finally:
        os.close(folder)


def is_asleep(daemon):
    """Whether all its threads wait. It looks twice, since one may wake another meanwhile."""

    def look():
        try:
            texts = [path.read_text() for path in Path(f"/proc/{daemon.pid}").glob("task/*/status")]
        except OSError:  # a thread has ended
            return ["State:\tR"]
        return re.findall(r"State:\t.|ctxt_switches:.*", "".join(texts))

    first = look()
    return not {"State:\tR", "State:\tD"} & set(first) and look() == first


class Clocks:
    """The daemon's wall clock and time since boot, which move when told to.

    A frozen time since boot moves only then, so that nothing is late however loaded the host is.
    """

    def __init__(self, node, tmp_path, frozen=False):
        self.node, self.wall, self.boot = node, 0, 0
        self.frozen = int(time.clock_gettime(time.CLOCK_BOOTTIME)) if frozen else 0
        self.file = os.open(tmp_path / "clocks", os.O_RDWR | os.O_CREAT)
        self.move(0)
        self.environment = node.shimmed(SHIM_CLOCKS=tmp_path / "clocks")

    def move(self, seconds, step=0):
        # To the daemon, a source that is at work while the clock jumps has hung for that long.
        eventually(lambda: all(is_asleep(one) for one in self.node.daemons if one.poll() is None))
        self.wall += seconds + step
        self.boot += seconds
        os.pwrite(self.file, struct.pack("qqq", self.wall, self.boot, self.frozen), 0)

    def request(self, verb, job=""):
        assert request(self.node, verb, job, self.boot)


class SampledNode:
    def __init__(self, jobstatsd, folder, build):
        self.jobstatsd, self.build = jobstatsd, build
        self.spool = folder / "spool"
        self.config = folder / "jobstats.conf"
        self.root = folder / "root"
        self.log = folder / "log"
        self.config.write_text("")
        self.options = {"hostname": "n01", "sources": "cpu"}
        self.daemons = []

    @property
    def folder(self):
        return self.spool / "n01"

    def arguments(self, **options):
        options = {"config": self.config, "spool": self.spool, **self.options, **options}
        return [f"--{name}={value}" for name, value in options.items() if value is not None]

    def put(self, path, text):
        """Replaces a file of the made-up machine, which the node then uses."""
        self.options["root"] = self.root
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.with_name("new").write_text(text)
        file.with_name("new").rename(file)
        return file

    def shimmed(self, **variables):
        return faults.shimmed(self.build, **variables)

    def __call__(self, *words, **how):
        return self.jobstatsd(*self.arguments(), *words, **how)

    def start(self, interval=3600, **how):
        command = [self.jobstatsd.path, *self.arguments(interval=interval)]
        with self.log.open("a") as log:
            daemon = subprocess.Popen(command, stderr=log, **how)
        self.daemons.append(daemon)
        eventually(lambda: f"pid {daemon.pid}," in self("status", status=None).stdout)
        return daemon

    def stop(self):
        for daemon in self.daemons:
            if daemon.poll() is None:
                daemon.send_signal(signal.SIGCONT)
                daemon.terminate()
                assert daemon.wait(timeout=20) == 0, self.log.read_text()
            assert daemon.returncode in (0, -signal.SIGKILL), self.log.read_text()
        self.daemons = []

    def files(self):
        return sorted(path for path in self.folder.glob("*.jsl") if path.is_file())

    def samples(self):
        return [sample for file in self.files() for sample in live_file.read(file)]

    def collect(self):
        self("collect")
        return self.samples()[-1]

    def await_samples(self, count):
        """Waits for so many more, and returns them."""
        before = len(self.samples())
        eventually(lambda: len(self.samples()) >= before + count)
        return self.samples()[before:]

    def status_of(self, source):
        lines = self("status").stdout.splitlines()
        return next(line for line in lines if line.startswith(source + " "))
