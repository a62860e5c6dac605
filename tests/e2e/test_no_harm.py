"""jobstatsd with files that hang, disks that fill, planted links, and other users."""

import fcntl
import os
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from conftest import Program
from sampled_node import SampledNode, eventually, proc_stat

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
ALICE, BOB = 61001, 61002


def hang_vmstat(node):
    node.options["sources"] = "cpu,vm,ps"
    node.put("proc/stat", proc_stat({0: 1}))
    os.mkfifo(node.root / "proc/vmstat")


@pytest.mark.threads
def test_a_hung_file_delays_no_other_source_and_piles_nothing_up(node):
    hang_vmstat(node)
    daemon = node.start(interval=0.05)

    def held():
        return [len(os.listdir(f"/proc/{daemon.pid}/{what}")) for what in ("task", "fd")]

    node.await_samples(3)
    before = held()
    samples = node.await_samples(20)
    assert all({"cpu", "ps"} <= set(s.values) and "vm" not in s.values for s in samples)
    assert sum(s.time % 0.05 < 0.025 for s in samples) > 10
    eventually(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))
    assert "hung" in node.status_of("vm") and "vmstat: no answer" in node.status_of("vm")
    assert samples[-1].values["jobstatsd"]["-"]["late"] >= 20
    assert node.log.read_text().count("source vm") == 1
    node("begin", "1")

    node.put("proc/vmstat", "pgpgin 5\n")
    eventually(lambda: "vm" in node.samples()[-1].values)
    assert " ok " in node.status_of("vm")


def test_a_verb_alone_goes_on_without_a_hung_file(node):
    hang_vmstat(node)
    assert "source vm" in node("begin", "1").stderr
    (sample,) = node.samples()
    assert list(sample.jobs) == ["1"] and "cpu" in sample.values
    assert "vmstat: no answer" in sample.marked("note")[0][1]


@pytest.mark.system
@needs_root
def test_a_dead_mount_that_no_signal_breaks_off(node):
    node.options["sources"] = "cpu,net"
    node.put("proc/stat", proc_stat({0: 1}))
    (node.root / "proc/net").mkdir()
    options = "fd=3,rootmode=40000,user_id=0,group_id=0"
    mount = f'exec 3<>/dev/fuse && mount -ci -t fuse -o {options} dead "$0" && echo && read -r _'
    command = ["unshare", "-m", "sh", "-c", mount, node.root / "proc/net"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        node.options["root"] = f"/proc/{holder.pid}/root{node.root}"
        assert "source net" in node("begin", "1", timeout=10).stderr
        daemon = node.start(interval=0.1)
        samples = node.await_samples(40)
        assert all("cpu" in s.values and list(s.jobs) == ["1"] for s in samples)
        assert "net/dev: no answer" in node.status_of("net")
        assert len(os.listdir(f"/proc/{daemon.pid}/task")) == 3
        node.stop()
        node("end", "1", timeout=10)


def test_a_stopped_daemon_fails_a_verb_and_serves_it_later(node):
    daemon = node.start(interval=0.1)
    daemon.send_signal(signal.SIGSTOP)
    assert "does not answer" in node("begin", "1", status=1, timeout=10).stderr
    daemon.send_signal(signal.SIGCONT)
    sample = node.collect()
    assert list(sample.jobs) == ["1"]
    assert sample.values["jobstatsd"]["-"]["missed"] >= 10


def test_a_held_lock_fails_a_verb(node):
    node("collect")
    with (node.folder / ".lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "does not answer" in node("collect", status=1, timeout=10).stderr


def test_silent_and_garbled_clients_keep_nobody_out(node):
    node.start()
    folder = os.open(node.folder, os.O_PATH)
    clients = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(100)]
    for client in clients:
        client.connect(f"/proc/self/fd/{folder}/.socket")
    node("begin", "1")
    garbage = [b"x", b"begin\0", b"\0" * 70000, b"\x02", b"\x02\xa5beg", b"\x02\xa5begin\xa11"]
    garbage += [b"\x02" + kind + b"\xff" * 4 for kind in (b"\xdb", b"\xdd", b"\xdf")]
    for client, packet in zip(clients[::-1], garbage, strict=False):
        client.send(packet)
        assert b"does not understand" in client.recv(999)
    assert list(node.collect().jobs) == ["1"]
    for client in clients:
        client.close()
    os.close(folder)


def test_the_cap_deletes_only_the_oldest_records(node):
    node.config.write_text("[daemon]\nmax_size = 16K\n")
    node.folder.mkdir(parents=True)
    (node.folder / "notes.txt").write_text("mine")
    oldest = node.folder / "1000.jsl"
    oldest.write_bytes(bytes(9000))
    node.start(interval=0.002)
    eventually(lambda: node.log.read_text().count("to stay under max_size") >= 3)
    node.stop()
    assert 8192 < sum(file.stat().st_size for file in node.files()) <= 16384
    assert not oldest.exists() and (node.folder / "notes.txt").exists()


def test_under_the_floor_samples_are_counted_and_jobs_kept(node):
    node("collect")
    node.config.write_text("[daemon]\nmin_free = 900000T\n")
    assert "under min_free" in node("begin", "1", status=1).stderr
    node("collect", status=1)
    node.config.write_text("")
    sample = node.collect()
    assert len(node.samples()) == 2 and list(sample.jobs) == ["1"]
    assert sample.values["jobstatsd"]["-"]["lost"] == 2
    assert sample.marks == [("note", "1", "2 samples before this one were lost")]


@pytest.mark.system
@needs_root
def test_a_full_disk_costs_samples_and_sampling_resumes(node, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = 'mount -t tmpfs -o size=256k tmpfs "$0" && echo && read -r _'
    with subprocess.Popen(
        ["unshare", "-m", "sh", "-c", mount, disk], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline()
        node.spool = Path(f"/proc/{holder.pid}/root{disk}/spool")
        node.config.write_text("[daemon]\nmin_free = 0\n")
        node.start(interval=0.005)
        node("begin", "1")
        filler = node.spool.parent / "filler"
        with pytest.raises(OSError):
            filler.write_bytes(bytes(1 << 20))
        eventually(lambda: "No space left" in node("status").stdout)
        assert "No space left" in node("begin", "2", status=1).stderr
        filler.unlink()
        sample = node.await_samples(2)[-1]
        assert list(sample.jobs) == ["1", "2"] and sample.values["jobstatsd"]["-"]["lost"] > 0
        assert any("were lost" in text for s in node.samples() for _, text in s.marked("note"))
        node.stop()
        assert list(node.collect().jobs) == ["1", "2"]


def test_permissions_do_not_follow_the_umask(node):
    node("begin", "1", umask=0)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in node.spool.rglob("*")}
    assert modes == {"n01": 0o751, ".lock": 0o600, ".state": 0o600, node.files()[0].name: 0o640}


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("name", [".lock", ".state", ".draft", ".socket", "live", "next"])
def test_planted_links_are_not_followed(node, tmp_path, name, link):
    victim = tmp_path / "victim"
    victim.write_text("precious")
    node("begin", "1")
    start = int(node.files()[0].stem)
    names = {"live": [f"{start}.jsl"], "next": [f"{start + n}.jsl" for n in range(1, 30)]}
    for planted in names.get(name, [name]):
        (node.folder / planted).unlink(missing_ok=True)
        link(victim, node.folder / planted)
    for words in (["begin", "2"], ["rotate"]):
        node(*words, status=1 if name == ".lock" else 0)
    assert victim.read_text() == "precious"


def test_a_host_folder_that_is_a_link_is_refused(node, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    node.spool.mkdir()
    node.folder.symlink_to(tmp_path / "elsewhere")
    assert "is a link" in node("collect", status=1).stderr
    assert "is a link" in node(status=1).stderr
    assert not list((tmp_path / "elsewhere").iterdir())


@pytest.fixture
def public_node(jobstatsd, build):
    """A node whose program and spool other users can reach."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        made = SampledNode(Program(shutil.copy(jobstatsd.path, name)), Path(name), build)
        yield made
        made.stop()


@needs_root
def test_users_may_borrow_only_their_own_jobs_counters(public_node):
    node = public_node
    node.start()
    node("begin", "1", "--set", f"uid={ALICE}")
    loan, helpers = socket.socketpair()
    with loan, helpers:
        assert "no job" in node("borrow", user=BOB, stdin=helpers, status=1).stderr
        assert "not yours" in node("borrow", "--job=1", user=BOB, stdin=helpers, status=1).stderr
        for _ in range(3):
            node("borrow", user=ALICE, stdin=helpers)
        assert len(node.samples()) == 2  # only the first loan takes one
    eventually(lambda: len(node.samples()) >= 3)


@pytest.mark.system
@needs_root
def test_users_may_only_look_and_mark_their_own_job(public_node):
    node = public_node
    node.start(umask=0o077)
    node("begin", "1", "--set", f"uid={ALICE}")
    node("begin", "2", "--set", "user=nobody")
    for words in (["begin", "3"], ["end", "1"], ["rotate"], ["collect"], ["mark", "--job=2", "x"]):
        assert "permission denied" in node(*words, user=ALICE, status=1).stderr
    assert "no job" in node("mark", "x", user=BOB, status=1).stderr
    assert "jobs      1 2" in node("status", user=BOB).stdout
    node("mark", "mine", user=ALICE, env={"SLURM_JOB_ID": "2"})
    node("mark", "by name", user="nobody")
    assert [s.marked("text") for s in node.samples()[2:]] == [[("1", "mine")], [("2", "by name")]]

    deadline = time.monotonic() + 60
    while node("mark", "again", user=ALICE, status=None).returncode == 0:
        assert time.monotonic() < deadline
    loan, helpers = socket.socketpair()
    with loan, helpers:
        node("borrow", user=ALICE, stdin=helpers)  # it needs none of the marks
    node.stop()
    assert "permission denied" in node("end", "1", user=ALICE, status=1).stderr


@needs_root
def test_marks_fill_only_a_share_of_the_spool_for_a_user_and_for_all(public_node):
    node = public_node
    node.config.write_text(f"[daemon]\nmax_size = {64 * 6000}\n")
    node.start(umask=0o077)
    refusals = []
    for uid in range(ALICE, ALICE + 4):
        for count in range(3):
            node("begin", f"{uid}_{count}", f"--set=uid={uid}")
        marks = [("mark", f"--job={uid}_{count}", "x" * 4000) for count in range(3)]
        refusals.append([node(*mark, user=uid, status=None).stderr for mark in marks])
    assert [[bool(text) for text in own] for own in refusals] == [[0, 0, 1]] * 3 + [[1, 1, 1]]
    assert "yours have used" in refusals[0][2] and "of all users" in refusals[3][0]
    node("mark", "root's")
    assert sum(len(sample.marked("text")) for sample in node.samples()) == 7


@pytest.mark.system
@needs_root
def test_roots_hooks_leave_a_users_spool_to_that_user(public_node):
    node = public_node
    node.spool.mkdir()
    os.chown(node.spool, ALICE, ALICE)
    node("begin", "1")
    node.start(user=ALICE)
    node("end", "1")
    assert len(node.files()) == 1 and node.samples()[-1].marked("end")


@pytest.mark.system
@needs_root
def test_a_host_folder_made_by_another_user_is_refused(node):
    node.folder.mkdir(parents=True)
    os.chown(node.folder, BOB, BOB)
    assert "belongs to another user" in node("collect", status=1).stderr
