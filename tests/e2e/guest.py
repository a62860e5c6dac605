"""An x86-64 guest with cgroup v2 alone, and a root for it with Debian 13's Slurm."""

import base64
import io
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import cross
import slurm_cluster

PACKAGES = "slurmd,slurmctld,slurm-client,munge,busybox-static"
CGROUP_CONF = slurm_cluster.CGROUP_CONF.replace("v1", "v2") + "IgnoreSystemd=yes\n"


def libraries_of(program):
    return re.findall(r"(/\S+) \(0x", cross.run("ldd", program))


def boot(root, work):
    """Runs ROOT/init, and unpacks what it prints. Returns that folder, and its other output."""
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    cross.run("cpio", "-o", "-Hnewc", "-R0:0", "-O", work / "initrd", cwd=root, input=names)
    (kernel,) = cross.sysroot("amd64").glob("boot/vmlinuz-*")
    output = cross.run(
        *("qemu-system-x86_64", "-accel", "tcg", "-M", "q35", "-smp", "2", "-m", "1024"),
        *("-nic", "none", "-no-reboot", "-display", "none", "-monitor", "none", "-serial", "stdio"),
        *("-blockdev", "null-co,node-name=disk,read-zeroes=on,latency-ns=20000000"),
        *("-device", "nvme,drive=disk,serial=1"),
        *("-kernel", kernel, "-initrd", work / "initrd"),
        *("-append", "console=ttyS0 loglevel=0 panic=-1 psi=1 cgroup_no_v1=all"),
        stdin=subprocess.DEVNULL,
    )
    (work / "console").write_text(output)
    assert "END-RESULTS" in output, output
    before, packed = output.split("END-RESULTS")[0].split("BEGIN-RESULTS")
    assert "Sanitizer" not in before, before
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed))) as archive:
        archive.extractall(work / "results")
    return work / "results", before


def debian_13():
    """The unpacked packages, from the cache if they are there."""
    root = cross.CACHE / "slurm-trixie"
    if not root.is_dir():
        draft = root.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.parent.mkdir(parents=True, exist_ok=True)
        cross.run("mmdebstrap", "--variant=extract", f"--include={PACKAGES}", "trixie", draft)
        draft.rename(root)
    return root


def make_root(prefix, root):
    """As on slurm_cluster.py's machine. The caller adds programs to ROOT/run/cluster/bin."""
    unwanted = shutil.ignore_patterns("dev", "share", "var", "gconv")
    shutil.copytree(debian_13(), root, symlinks=True, ignore=unwanted)
    inside = root / slurm_cluster.INSIDE[1:]
    for folder in ("proc", "sys", "dev", "var"):
        (root / folder).mkdir()
    for folder in ("etc", "spool", "state", "log", "munge", "bin"):
        (inside / folder).mkdir(parents=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    (root / "var/run").symlink_to("/run")
    for program in root.glob("usr/sbin/*-wlm"):
        program.with_name(program.name.removesuffix("-wlm")).symlink_to(program.name)

    shutil.copy(prefix / "bin/jobstatsd", root / "usr/bin")
    for library in map(Path, libraries_of(prefix / "bin/jobstatsd")):
        if not (copy := root / "usr/lib/x86_64-linux-gnu" / library.name).exists():
            shutil.copy(library, copy)
    shutil.copytree(prefix / "libexec/jobstats", inside / "hooks")
    spool = root / prefix.relative_to("/") / "var/spool/jobstats"
    spool.parent.mkdir(parents=True, exist_ok=True)
    spool.symlink_to(f"{slurm_cluster.INSIDE}/spool")
    shutil.copy(slurm_cluster.FILES / "slurm-guest-init", root / "init")

    slurm_conf = slurm_cluster.SLURM_CONF.format(
        inside=slurm_cluster.INSIDE, hooks=f"{slurm_cluster.INSIDE}/hooks"
    )
    files = {
        "etc/slurm/slurm.conf": slurm_conf.replace("Flags=Alloc", "Flags=Contain"),
        "etc/slurm/cgroup.conf": CGROUP_CONF,
        "etc/passwd": "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
        "etc/group": "root:x:0:\nnogroup:x:65534:\n",
        "etc/hosts": "127.0.0.1 localhost ctl\n",
        "run/cluster/etc/daemon.conf": "[daemon]\nsources = cgroup,procs,cpu,mem\ninterval = 5\n"
        "[cgroup]\nmax_load = 1\n",
    }
    for name, text in files.items():
        (root / name).write_text(text)
    return inside
