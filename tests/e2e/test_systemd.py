"""The shipped unit under a real systemd, in namespaces of its own; and the cron file."""

import os
import shutil
import signal
import subprocess
from pathlib import Path
from types import SimpleNamespace

import live_file
import pytest
from conftest import SOURCE
from mail_sink import write_script
from sampled_node import eventually
from servers import Nginx, find_program
from service import Connection, fetch
from shipped_spool import has_ended
from test_mail import Site as MailSite
from test_upkeep import hosts_in, write_archive

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
UNIT = "lib/systemd/system/jobstatsd.service"


@pytest.fixture
def own_cgroup():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    top = next(mount[1] for mount in mounts if mount[2] == "cgroup2")
    ours = Path("/proc/self/cgroup").read_text().split("0::")[1].splitlines()[0]
    folder = Path(f"{top}{ours}/jobstats-systemd-{os.getpid()}")
    folder.mkdir()
    yield folder
    eventually(lambda: "populated 0" in (folder / "cgroup.events").read_text())
    for path, _, _ in os.walk(folder, topdown=False):
        os.rmdir(path)


class Machine:
    def __init__(self, outer_pid, prefix, folder):
        self.pid = outer_pid
        self.enter = ["nsenter", "-t", str(outer_pid), "-a"]
        self.daemon = prefix / "bin/jobstatsd"
        self.records, self.config = folder / "records", folder / "jobstats.conf"

    def __call__(self, *command, check=True):
        done = subprocess.run([*self.enter, *command], capture_output=True, text=True, timeout=60)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout.strip()

    def show(self, name, unit="jobstatsd"):
        return self("systemctl", "show", "-P", name, unit)

    def latest(self):
        self(self.daemon, "collect")
        return list(live_file.read(max(self.records.glob("*/*.jsl"))))[-1]

    def await_restart(self, old_pid):
        eventually(lambda: self.show("MainPID") not in ("0", old_pid), timeout=40)
        eventually(lambda: self.show("SubState") == "running")


@pytest.fixture
def machine(prefix, tmp_path, own_cgroup):
    units = tmp_path / "units"
    (units / "jobstatsd.service.d").mkdir(parents=True)
    (tmp_path / "records").mkdir()
    (tmp_path / "jobstats.conf").write_text("[daemon]\ninterval = 0.5\n")
    for target in ("basic", "sysinit", "shutdown", "timers", "paths"):
        (units / f"{target}.target").write_text("[Unit]\nDefaultDependencies=no\n")
    for unit in (prefix / UNIT).parent.iterdir():
        shutil.copy(unit, units)
    (units / "jobstats-ship.service.d").mkdir()
    (units / "jobstats-ship.service.d/test.conf").write_text(
        f"[Service]\nStandardOutput=null\nEnvironment=JOBSTATS_CONFIG={tmp_path}/jobstats.conf\n"
    )
    (units / "jobstatsd.service.d/test.conf").write_text(
        "[Service]\nWatchdogSec=3\nRestartSec=0.1\nTimeoutAbortSec=1\nStandardOutput=null\n"
        f"Environment=JOBSTATS_CONFIG={tmp_path}/jobstats.conf\n"
    )
    command = [
        *("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', own_cgroup),
        *["unshare", "-m", "-n", "-u", "-i", "-C", "-p", "-f", "--kill-child", "--mount-proc"],
        *(SOURCE / "tests/daemon/boot-systemd", units, tmp_path / "records"),
        prefix / "var/spool/jobstats",
    ]
    with subprocess.Popen(command) as outer:
        try:
            first = eventually(lambda: subprocess.getoutput(f"ps -o pid= --ppid {outer.pid}"))
            eventually(lambda: Path(f"/proc/{int(first)}/comm").read_text() == "systemd\n")
            made = Machine(int(first), prefix, tmp_path)
            eventually(lambda: made("systemctl", "is-system-running", check=False) == "running")
            yield made
        finally:
            outer.kill()


@pytest.mark.system
@as_root
def test_the_unit_runs_reloads_and_comes_back(machine):
    machine("systemctl", "start", "jobstatsd")
    pid = machine.show("MainPID")
    process = machine("cat", f"/proc/{pid}/status")
    assert "Seccomp:\t2" in process
    assert f"CapEff:\t{1 << 38 | 1 << 19 | 1 << 2:016x}" in process
    machine(machine.daemon, "begin", "1")
    assert {"cpu", "mem", "net", "block", "vm", "hw_core"} <= set(machine.latest().values)
    status = machine(machine.daemon, "status")
    assert f"pid {pid}," in status and "failing" not in status

    machine.config.write_text("[daemon]\ninterval = 0.25\n")
    machine("systemctl", "reload", "jobstatsd")
    eventually(lambda: machine.latest().header["interval"] == 250_000_000)
    fed = machine.show("WatchdogTimestampMonotonic")
    eventually(lambda: machine.show("WatchdogTimestampMonotonic") != fed)
    assert machine.show("MainPID") == pid

    for harm in (signal.SIGKILL, signal.SIGSTOP):  # the second is for the watchdog to notice
        machine("kill", f"-{harm.value}", pid)
        machine.await_restart(pid)
        pid = machine.show("MainPID")
        assert list(machine.latest().jobs) == ["1"]

    assert machine.show("NRestarts") == "2"
    machine("systemctl", "stop", "jobstatsd")
    assert machine.show("ActiveState") == "inactive"


@pytest.fixture
def web(machine, tmp_path):
    """nginx, in the machine's network."""
    (tmp_path / "web").mkdir()
    server = Nginx(tmp_path / "web")
    enter = ["nsenter", "-t", str(machine.pid), "-n"]
    subprocess.run([*enter, "ip", "link", "set", "lo", "up"], check=True)
    server.is_ready = (server.folder / "nginx.pid").exists
    try:
        yield server.launch(
            [*enter, find_program("nginx"), "-p", server.folder, "-c", "nginx.conf"]
        )
    finally:
        server.stop()


@pytest.mark.system
@as_root
def test_the_shipper_s_units_ship_at_a_job_s_end_and_on_time(machine, web, jobstats, tmp_path):
    place = web.place()
    machine.config.write_text(
        f"[daemon]\ninterval = 86400\nsources = cpu\n[ship]\nto = {place}\nspread = 0\n"
        f"[store]\nca_file = {web.certificate}\n"
    )

    def has_arrived(job):
        return has_ended(jobstats, web.path(place), job)

    def run(job):
        machine(machine.daemon, "begin", job)
        machine(machine.daemon, "end", job)

    machine("systemctl", "start", "jobstatsd", "jobstats-ship.path")
    run("1")
    eventually(lambda: has_arrived("1"))
    eventually(lambda: machine.show("ActiveState", "jobstats-ship") == "inactive")

    web.process.send_signal(signal.SIGSTOP)
    run("2")
    eventually(lambda: not (machine.records / ".ship-now").exists())
    eventually(lambda: machine.show("SubState", "jobstats-ship") == "start")
    pid = machine.show("MainPID", "jobstats-ship")
    eventually(lambda: machine("cat", f"/proc/{pid}/comm") == "jobstats-ship")
    process = machine("cat", f"/proc/{pid}/status")
    assert "Seccomp:\t2" in process and f"CapEff:\t{0:016x}" in process
    run("3")
    web.process.send_signal(signal.SIGCONT)
    eventually(lambda: has_arrived("2") and has_arrived("3"))

    machine("systemctl", "stop", "jobstats-ship.path")
    (tmp_path / "units/jobstats-ship.timer.d").mkdir()
    (tmp_path / "units/jobstats-ship.timer.d/test.conf").write_text(
        "[Timer]\nOnCalendar=*:*:*\nRandomizedDelaySec=0.1\n"
    )
    machine("systemctl", "daemon-reload")
    machine(machine.daemon, "rotate")
    machine("systemctl", "start", "jobstats-ship.timer")
    assert machine.show("ActiveState", "jobstats-ship.path") == "active"
    eventually(lambda: list(web.path(place).glob("*/*.jsp")))

    # A service that cannot start is not tried without end.
    machine("systemctl", "stop", "jobstats-ship.timer", "jobstats-ship.service")
    (tmp_path / "units/jobstats-ship.service.d/wrong.conf").write_text(
        "[Unit]\nStartLimitIntervalSec=600\n[Service]\nReadWritePaths=/not/mounted\n"
    )
    machine("systemctl", "daemon-reload")
    machine("systemctl", "reset-failed")
    machine("systemctl", "start", "jobstats-ship.path")
    run("4")
    eventually(lambda: machine.show("ActiveState", "jobstats-ship.path") == "failed")


@pytest.mark.system
@as_root
@pytest.mark.parametrize("owner", [0, 65534])
def test_the_archive_s_timers_run_as_its_owner(machine, jobstats, prefix, tmp_path, owner):
    """The archive is as the manual makes it: a group of which root is no member may read it."""
    archive = shutil.copytree(write_archive(jobstats, tmp_path), machine.records / "archive")
    group = 65534
    subprocess.run(["chown", "-R", f"{owner}:{group}", archive], check=True)
    subprocess.run(["chmod", "-R", "u=rwX,g=rX,o=", archive], check=True)
    archive.chmod(0o2750)
    seen = prefix / "var/spool/jobstats"  # there, since only root can reach the test's folder
    (machine.records / "conf").write_text(
        f"[archive]\npath = {seen}/archive\nkeep = 1y\naccounting = sacct\n"
    )
    (machine.records / "sacct").write_text('#!/bin/sh\n: >"$TMPDIR/asked"\n')
    (machine.records / "sacct").chmod(0o755)
    for name in ("index", "upkeep"):
        (tmp_path / f"units/jobstats-{name}.service.d").mkdir()
        (tmp_path / f"units/jobstats-{name}.service.d/test.conf").write_text(
            f"[Service]\nUser={owner}\nStandardOutput=null\nStandardError=append:{seen}/log\n"
            f"Environment=JOBSTATS_CONFIG={seen}/conf PATH={seen}\n"
        )
    (tmp_path / "units/jobstats-index.timer.d").mkdir()
    (tmp_path / "units/jobstats-index.timer.d/test.conf").write_text("[Timer]\nOnActiveSec=0\n")
    machine("systemctl", "daemon-reload")
    machine("systemctl", "start", "jobstats-index.timer")
    eventually(lambda: machine.show("ExecMainExitTimestampMonotonic", "jobstats-index") != "0")
    machine("systemctl", "stop", "jobstats-index.timer")
    assert (archive / ".jobstats").exists()
    machine("systemctl", "start", "jobstats-upkeep", check=False)
    assert (machine.records / "log").read_text() == ""
    assert hosts_in(archive) == ["new"] and machine("ls", "/var/cache/jobstats/asked")
    assert {(p.stat().st_uid, p.stat().st_gid) for p in archive.rglob("*")} == {(owner, group)}


@pytest.mark.system
@as_root
def test_notify_s_unit_lets_a_set_id_sendmail_queue_and_deliver(
    machine, jobstats, prefix, tmp_path
):
    site = MailSite(jobstats, machine.records, SimpleNamespace(sendmail="/var/lib/sendmail"))
    site.add(1)
    seen = prefix / "var/spool/jobstats"
    site.set("state = /var/lib/jobstats-notify", "[archive]", f"path = {seen}/site")
    write_script(
        machine.records / "sendmail",
        "/var/lib/tee /var/lib/queue/mail\n"
        "(while kill -0 $SYSTEMD_EXEC_PID; do sleep 0.05; done; sleep 0.2\n"
        "/var/lib/tee /var/lib/queue/delivered) &",
    )
    machine("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/var/lib")
    machine("install", "-d", "-g", "mail", "-m", "770", "/var/lib/queue")
    machine("install", "-g", "mail", "-m", "2755", shutil.which("tee"), "/var/lib")
    machine("install", seen / "sendmail", "/var/lib")
    (tmp_path / "units/jobstats-notify.service.d").mkdir()
    (tmp_path / "units/jobstats-notify.service.d/test.conf").write_text(
        f"[Service]\nUser=nobody\nStandardOutput=null\nStandardError=append:{seen}/log\n"
        f"Environment=JOBSTATS_CONFIG={seen}/jobstats.conf\n"
    )
    machine("systemctl", "daemon-reload")
    machine("systemctl", "start", "jobstats-notify", check=False)
    assert (machine.records / "log").read_text() == ""
    assert "To: ada@example.org" in machine("cat", "/var/lib/queue/mail")
    assert " digest ada" in machine("cat", "/var/lib/jobstats-notify/sent")
    eventually(lambda: "delivered" in machine("ls", "/var/lib/queue"))


@pytest.mark.system
def test_systemd_finds_the_units_sound_and_hardened(prefix):
    units = sorted((prefix / UNIT).parent.iterdir())
    checks = [("verify --recursive-errors=no", units)]
    # Most restrictions would take away the set-id bit of notify's sendmail.
    hardened = [u for u in units if u.suffix == ".service" and u.stem != "jobstats-notify"]
    checks += [("security --offline=true --threshold=35", [unit]) for unit in hardened]
    for words, files in checks:
        done = subprocess.run(
            ["systemd-analyze", *words.split(), *files], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


def test_both_lines_of_the_cron_file(node, prefix):
    lines = (prefix / "share/jobstats/jobstats.cron").read_text().splitlines()
    keep_up, collect, _ = [line.split(" root ")[1] for line in lines if " root " in line]
    node.config.write_text(f"[daemon]\nspool = {node.spool}\nhostname = n01\n")

    def cron(command):
        environment = {"PATH": "/usr/bin:/bin", "JOBSTATS_CONFIG": node.config}
        done = subprocess.run(command, shell=True, env=environment, capture_output=True, timeout=60)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
        return node("status").stdout.split(", for")[0]

    assert "not running" in cron(collect)
    assert node.samples()[0].header["interval"] == 600 * 10**9
    first = cron(keep_up)
    try:
        assert cron(keep_up) == first
    finally:
        os.kill(int(first.split()[-1]), signal.SIGTERM)
    eventually(lambda: "not running" in node("status").stdout)


@pytest.mark.system
@as_root
def test_the_service_s_sockets_start_it_without_privilege(machine, prefix, tmp_path):
    machine("mkdir", "/run/prefix")  # the unit hides /tmp, where the build may lie
    machine("mount", "--rbind", prefix, "/run/prefix")
    seen = "/run/prefix/var/spool/jobstats"
    for job, user in ("1", "nobody"), ("2", "zelda"):
        machine(machine.daemon, "begin", job, f"--set=user={user}")
    machine(machine.daemon, "collect")
    [host] = machine.records.iterdir()
    archive = machine.records / "archive"
    archive.mkdir(mode=0o750)
    host.rename(archive / host.name)
    subprocess.run(["chgrp", "-R", "adm", archive], check=True)
    (machine.records / "conf").write_text(
        f"[archive]\npath = {seen}/archive\n[serve]\nsocket = /run/users\nslurm_coordinators = no\n"
    )
    (tmp_path / "units/sockets.target").write_text("[Unit]\nDefaultDependencies=no\n")
    for unit, lines in {
        "jobstats-serve.socket": "[Socket]\nListenStream=\nListenStream=/run/users",
        "jobstats-serve-proxy.socket": "[Socket]\nListenStream=\nListenStream=/run/proxy",
        "jobstats-serve.service": "[Service]\nSupplementaryGroups=adm\nStandardOutput=null\n"
        f"StandardError=append:{seen}/log\nEnvironment=JOBSTATS_CONFIG={seen}/conf\n"
        "Environment=LD_LIBRARY_PATH=/run/prefix/lib\n"
        "ExecStart=\nExecStart=/run/prefix/bin/jobstats-serve",
    }.items():
        (tmp_path / f"units/{unit}.d").mkdir()
        (tmp_path / f"units/{unit}.d/test.conf").write_text(lines + "\n")
    machine("systemctl", "daemon-reload")
    machine("systemctl", "start", "jobstats-serve.socket", "jobstats-serve-proxy.socket")
    assert machine.show("MainPID", "jobstats-serve") == "0"

    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    listed = machine(*nobody, prefix / "bin/jobstats", "list", f"--config={seen}/conf")
    assert [line.split()[0] for line in listed.splitlines()] == ["JOB", "1"]
    proxy = Connection(f"/proc/{machine.pid}/root/run/proxy")
    assert [one["job"] for one in fetch(proxy, "/v1/top", [("X-Remote-User", "zelda")]).rows()] == [
        "2"
    ]
    proxy.close()
    process = machine("cat", f"/proc/{machine.show('MainPID', 'jobstats-serve')}/status")
    assert "Seccomp:\t2" in process and f"CapEff:\t{0:016x}" in process
    assert "Uid:\t0" not in process and (machine.records / "log").read_text() == ""
    machine("systemctl", "stop", "jobstats-serve")
    assert machine.show("Result", "jobstats-serve") == "success"

    (machine.records / "conf").write_text("[serve]\nworkers = none\n")
    asked = [*machine.enter, prefix / "bin/jobstats", "list", "-a", "unix:/run/users"]
    assert "cannot start" in subprocess.run(asked, capture_output=True, text=True).stderr
