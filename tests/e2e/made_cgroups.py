"""Makes up cgroups and processes under a sampled node's root."""

import contextlib
import os
import shutil
import signal
import subprocess

MOUNT = "sys/fs/cgroup"
SCOPE = "system.slice/slurmstepd.scope"


@contextlib.contextmanager
def stopped(daemon):
    daemon.send_signal(signal.SIGSTOP)
    os.waitpid(daemon.pid, os.WUNTRACED)
    yield
    daemon.send_signal(signal.SIGCONT)


def put(node, path, files):
    """A new cgroup appears whole, as the kernel's do."""
    is_new = not (node.root / MOUNT / path).exists()
    for name, text in files.items():
        node.put(f"stage/{name}" if is_new else f"{MOUNT}/{path}/{name}", f"{text}\n")
    if is_new:
        (node.root / MOUNT / path).parent.mkdir(parents=True, exist_ok=True)
        (node.root / "stage").rename(node.root / MOUNT / path)


def remove(node, path):
    (node.root / MOUNT / path).rename(node.root / "removed")
    shutil.rmtree(node.root / "removed")


def v2(user=0, anon=0, shmem=0, cache=0, cpus="0", pids=(100,), step="step_batch"):
    return {
        "cpu.stat": f"usage_usec {user + 5}\nuser_usec {user}\nsystem_usec 5",
        "memory.stat": f"anon_thp 1\nanon {anon}\nfile {cache + shmem}\nshmem {shmem}\nshmem_thp 2",
        "memory.max": "max",
        "cpuset.cpus.effective": cpus,
        f"{step}/user/task_0/cgroup.procs": "\n".join(map(str, pids)),
    }


def put_process(node, pid, name, ticks=0, threads=1, pages=0, cpus="0", start=1, state="S"):
    fields = f"{state} 1 1 1 0 -1 0 0 0 0 0 {ticks} 1 9 9 20 0 {threads} 0 {start} 9 {pages} 9 9"
    node.put(f"proc/{pid}/stat", f"{pid} ({name}) {fields}\n")
    node.put(f"proc/{pid}/status", f"Name:\tx\nCpus_allowed:\tf\nCpus_allowed_list:\t{cpus}\n")


def watches(daemon):
    found = ["grep", "-rs", "^inotify", f"/proc/{daemon.pid}/fdinfo"]
    return subprocess.run(found, capture_output=True).stdout.count(b"\n")
