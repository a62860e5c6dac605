"""A real Slurm cluster of two nodes, with the installed hooks and a jobstatsd for each node.

It lives in namespaces and cgroups of its own, and sees its folder as /run/cluster. The `cluster`
fixture of conftest.py starts one for a module. For another kind, such as one with slurmdbd, make a
Cluster with more lines of slurm.conf, and `spawn` its servers between `boot` and `start_slurm`.
"""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import live_file
from sampled_node import eventually

FILES = Path(__file__).resolve().parents[1] / "cluster"
INSIDE = "/run/cluster"
NODES = ("n01", "n02")
USER, UID = "ada", 5001
CONTROLLERS = {"cpu", "cpuacct", "cpuset", "memory", "freezer", "devices", "blkio"}
ENVIRONMENT = {"PATH": f"{INSIDE}/bin:/usr/sbin:/usr/bin:/sbin:/bin", "TZ": "UTC"}

SLURM_CONF = """\
ClusterName=test
SlurmUser=root
SlurmctldHost=ctl(127.0.0.1)
AuthInfo=socket={inside}/munge/socket
StateSaveLocation={inside}/state
SlurmctldPidFile={inside}/slurmctld.pid
SlurmdPidFile={inside}/slurmd-%n.pid
SlurmdSpoolDir={inside}/slurmd-%n
TmpFS={inside}/slurmd-%n
SlurmdLogFile={inside}/log/slurmd-%n
SlurmdParameters=config_overrides
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup,task/affinity
JobAcctGatherType=jobacct_gather/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=400
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
Prolog={hooks}/slurm-prolog
Epilog={hooks}/slurm-epilog
PrologFlags=Alloc
PrologEpilogTimeout=10
NodeName=DEFAULT Sockets=1 CoresPerSocket=2 RealMemory=2000
NodeName=n01 NodeHostname=ctl NodeAddr=127.0.0.1 Port=17001
NodeName=n02 NodeHostname=ctl NodeAddr=127.0.0.1 Port=17002
PartitionName=main Nodes=n01,n02 Default=YES
"""

CGROUP_CONF = """\
CgroupPlugin=cgroup/v1
ConstrainCores=yes
ConstrainRAMSpace=yes
ConstrainSwapSpace=yes
"""


def own_cgroups():
    """This process's folder in each hierarchy of cgroup v1 that the cluster uses."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    return {
        names: Path(f"/sys/fs/cgroup/{names}{path}")
        for _, names, path in lines
        if CONTROLLERS & set(names.split(","))
    }


def remove_cgroup(top):
    try:
        for folder, _, _ in os.walk(top, topdown=False):
            os.rmdir(folder)
    except OSError:
        return False
    return True


class Cluster:
    def __init__(self, prefix, folder, slurm_conf=""):
        self.prefix, self.folder = prefix, folder
        self.spool = folder / "spool"
        self.cgroups, self.children, self.daemons = [], [], {}
        self.machine = None
        for name in ("etc", "spool", "state", "log", "munge", "home", "bin"):
            (folder / name).mkdir()
            (folder / name).chmod(0o755)
        folder.chmod(0o755)
        os.chown(folder / "home", UID, UID)
        shutil.copy(FILES / "load", folder / "bin")
        text = SLURM_CONF.format(inside=INSIDE, hooks=prefix / "libexec/jobstats")
        (folder / "etc/slurm.conf").write_text(text + slurm_conf)
        (folder / "etc/cgroup.conf").write_text(CGROUP_CONF)
        # Brief jobs follow each other far faster here than the default allows for.
        (folder / "etc/daemon.conf").write_text("[cgroup]\nmax_load = 1\n")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.machine:
            self.machine.kill()
            for process in [*self.children, self.machine]:
                process.wait(timeout=30)
        eventually(lambda: all(map(remove_cgroup, self.cgroups)))

    def start(self):
        self.boot()
        self.start_slurm()
        return self

    def make_cgroups(self):
        for names, parent in own_cgroups().items():
            child = parent / f"jobstats-test-{os.getpid()}-{self.folder.name}"
            child.mkdir()
            self.cgroups.append(child)
            for name in ("cpuset.cpus", "cpuset.mems") if "cpuset" in names else ():
                (child / name).write_text((parent / name).read_text())

    def enter_cgroups(self):
        for cgroup in self.cgroups:
            (cgroup / "cgroup.procs").write_text("0")

    @contextlib.contextmanager
    def slow_disks(self):
        """Makes a direct write of 1 MiB take 50 ms. On a fast disk and a busy host, a writer waits
        mostly for a CPU, and the daemon may never find it waiting for the disk."""
        name = "blkio.throttle.write_bps_device"
        (limits,) = [cgroup / name for cgroup in self.cgroups if (cgroup / name).exists()]

        def limit_all(rate):
            for disk in Path("/sys/block").glob("*/dev"):
                limits.write_text(f"{disk.read_text().strip()} {rate}")

        limit_all(20 * 2**20)
        try:
            yield
        finally:
            limit_all(0)

    def boot(self):
        """The private machine, munged, and a jobstatsd for each node."""
        self.make_cgroups()
        unshare = [
            "unshare",
            "-m",
            "-n",
            "-u",
            "-i",
            "-C",
            "-p",
            "-f",
            "--kill-child",
            "--mount-proc",
        ]
        spool = self.prefix / "var/spool/jobstats"
        self.machine = subprocess.Popen(
            [*unshare, FILES / "boot-slurm", self.folder, spool, *own_cgroups()],
            env=ENVIRONMENT,
            preexec_fn=self.enter_cgroups,
        )
        eventually(lambda: (self.folder / "booted").exists() or self.machine.poll() is not None)
        assert self.machine.poll() is None, "boot-slurm failed"
        self.first_pid = child_of(self.machine)

        key = self.folder / "munge/key"
        key.write_bytes(os.urandom(128))
        key.chmod(0o600)
        files = [f"--{name}-file={INSIDE}/munge/{name}" for name in ("key", "pid", "seed", "log")]
        self.spawn("munged", "munged", "-F", f"--socket={INSIDE}/munge/socket", *files)
        eventually((self.folder / "munge/socket").exists)
        for node in NODES:
            self.start_daemon(node)

    def start_slurm(self):
        servers = [self.spawn("slurmctld", "slurmctld", "-D")]
        servers += [self.spawn(f"slurmd-{n}.out", "slurmd", "-D", "-N", n) for n in NODES]

        def is_up():
            assert all(server.poll() is None for server in servers), f"see {self.folder}/log"
            return self.node_states() == dict.fromkeys(NODES, "idle")

        eventually(is_up, timeout=60)

    # ---- Running things inside ----

    def inside(self, command, user=0):
        enter = ["nsenter", "-a", "-t", self.first_pid, "-S", user, "-G", user]
        return [str(word) for word in [*enter, *command]]

    def spawn(self, log, *command):
        """Starts a server, whose output goes to log/LOG. It ends with the cluster."""
        with (self.folder / "log" / log).open("a") as output:
            process = subprocess.Popen(
                self.inside(command),
                stdout=output,
                stderr=output,
                env=ENVIRONMENT,
                preexec_fn=self.enter_cgroups,
            )
        self.children.append(process)
        return process

    def run(self, *command, user=0, check=True):
        done = subprocess.run(
            self.inside(command, user), capture_output=True, text=True, timeout=90, env=ENVIRONMENT
        )
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout

    def start_daemon(self, node):
        command = [self.prefix / "bin/jobstatsd", "--hostname", node]
        command += ["--config", f"{INSIDE}/etc/daemon.conf"]
        self.daemons[node] = self.spawn(f"jobstatsd-{node}", *command)
        eventually((self.spool / node / ".socket").exists)

    def stop_daemon(self, node):
        daemon = self.daemons.pop(node)
        os.kill(child_of(daemon), 15)
        assert daemon.wait(timeout=20) == 0

    def judge_short_jobs(self, seconds):
        """Samples each second, and with etc/daemon.conf gives findings to jobs of that length."""
        rules = self.folder / "etc/schemas/rules/site.ini"
        rules.parent.mkdir(parents=True)
        rules.write_text(f"[figure shortest_job]\nformula = {seconds}\n")
        config = self.folder / "etc/daemon.conf"
        config.write_text("[daemon]\ninterval = 1\n" + config.read_text())
        for node in list(self.daemons):
            self.stop_daemon(node)
            self.start_daemon(node)

    # ---- Slurm ----

    def node_states(self):
        lines = self.run("sinfo", "-h", "-N", "-o", "%N %T", check=False).splitlines()
        return dict(line.split() for line in lines)

    def submit(self, script, *options):
        """Returns the job's id. tests/cluster/load is on its PATH."""
        options = ["--parsable", f"--chdir={INSIDE}/home", *options, "--wrap", script]
        return self.run("sbatch", *options, user=UID).strip()

    def wait(self):
        """Until every job and epilog has ended."""
        eventually(lambda: not self.run("squeue", "-h"), timeout=90)

    def describe(self, job):
        """What scontrol says of the job, or of each task of an array."""
        lines = self.run("scontrol", "-o", "-d", "show", "job", job).splitlines()
        return [dict(word.split("=", 1) for word in line.split() if "=" in word) for line in lines]

    # ---- What was recorded ----

    def jobstats(self, *words):
        return self.run(self.prefix / "bin/jobstats", *words)

    def show(self, job):
        return json.loads(self.jobstats("show", job, "--format=json"))

    def samples(self, node, job):
        files = sorted((self.spool / node).glob("*.jsl"))
        return [sample for file in files for sample in live_file.read(file) if job in sample.jobs]


def child_of(process):
    """The one child of unshare or nsenter, which does the work."""
    return int(subprocess.check_output(["pgrep", "-P", str(process.pid)]))
