"""A job whose end is not recorded ends at its last sample, and it alone is told why."""

import gzip
import itertools
import json
import shutil
import subprocess

import pytest
from sampled_node import SANITIZED, Clocks, proc_stat, request
from tacc_writer import Answers

BOOT_ID = "proc/sys/kernel/random/boot_id"
CGROUP = "sys/fs/cgroup/system.slice/slurmstepd.scope/job_1"
FULL = "[daemon]\nmin_free = 900000T\n"
HOUR = 3600


class Host:
    """A node whose clocks the test moves. Its hooks and `collect` work with or without a daemon."""

    def __init__(self, node, jobstats, tmp_path):
        self.node, self.jobstats = node, jobstats
        self.clocks = Clocks(node, tmp_path, frozen=True)
        node.options["sources"] = "cpu,cgroup"
        node.put(BOOT_ID, "first\n")
        node.put("proc/stat", proc_stat({0: 0}))
        (node.root / CGROUP).parent.mkdir(parents=True)

    def __call__(self, *words, after=0, status=0):
        self.clocks.move(after)
        self.node(*words, env=self.clocks.environment, status=status)

    def start(self):
        self.node.start(interval=24 * HOUR, env=self.clocks.environment)

    def kill(self):
        for daemon in self.node.daemons:
            daemon.kill()
            daemon.wait()

    def make_cgroup(self):
        self.node.put("stage/step_batch/cgroup.procs", "100\n")
        self.node.put("stage/cpu.stat", "user_usec 1\n").parent.rename(self.node.root / CGROUP)

    def show(self, job, *options):
        done = self.jobstats("show", job, "-a", self.node.spool, "--format=json", *options)
        return json.loads(done.stdout)

    def check(self, cause, next_job="2"):
        """Job 1 was last seen after 600 s. The next job runs now, and has lost nothing."""
        self("begin", next_job)
        self("collect")  # else a sample that the daemon asked for itself may span the clock's jump
        self("end", next_job, after=600)
        for options in [], ["--index", "none"]:
            run = self.show("1@1", *options)
            assert run["end"] - run["start"] == pytest.approx(600, abs=100)
            assert not run["running"] and run["quality"]["cut_hosts"] == 1
            [note] = run["marks"]
            assert cause in note["text"] and note["time"] == run["end"]
            later = self.show(next_job, *options)
            assert later["marks"] == [] and later["start"] > run["end"] + HOUR / 2
        text = self.jobstats("show", "1@1", "-a", self.node.spool).stdout
        top = " ".join(text.split("\n\n")[0].split())
        assert "The data ends early" in top and cause in top and "--wait" not in top


@pytest.fixture
def host(node, jobstats, tmp_path):
    return Host(node, jobstats, tmp_path)


@pytest.mark.parametrize("with_daemon", [True, False])
@pytest.mark.parametrize("then", ["next job", "requeue", "late epilog", "full disk"])
def test_a_reboot(host, node, with_daemon, then):
    if with_daemon:
        host.start()
    host("begin", "1")
    host("collect", after=600)
    assert host.show("1")["running"]
    host.kill()
    node.put(BOOT_ID, "second\n")
    host.clocks.move(HOUR)
    if then == "full disk":
        node.config.write_text(FULL)
        host("collect", status=1)
        node.config.write_text("")
    if with_daemon:
        host.start()
    if then == "late epilog":
        host("end", "1", "--set", "exit_code=0:9")
        assert host.show("1")["exit_code"] == "0:9"
    host.check("rebooted", next_job="1" if then == "requeue" else "2")


def test_an_epilog_after_a_crash_that_lost_the_open_jobs(host, node):
    host("begin", "1")
    host("collect", after=600)
    (node.folder / ".state").unlink()
    node.put(BOOT_ID, "second\n")
    host("end", "1", after=HOUR)
    run = host.show("1")
    assert run["runs"] == 1 and run["end"] - run["start"] == pytest.approx(600, abs=100)


@pytest.mark.parametrize("known_by", ["cgroup", "prolog", "job file", "cron"])
def test_a_job_that_ends_while_the_daemon_is_away(host, node, known_by):
    if known_by == "job file":
        node.options["sources"] = "cpu,job_file"
        node.config.write_text("[job_file]\npath = /jobid\n")
        node.put("jobid", "1\n")
    else:
        host.make_cgroup()
    if known_by != "cron":
        host.start()
    host(*(["begin", "1"] if known_by == "prolog" else ["collect"]))
    host("collect", after=600)
    host.kill()
    node.put("jobid", "-\n")
    shutil.rmtree(node.root / CGROUP, ignore_errors=True)
    host.clocks.move(HOUR)
    if known_by != "cron":
        host.start()
    host.check("while jobstatsd was not running")


def test_an_epilog_ends_a_job_even_while_the_daemon_is_away(host, node):
    host.make_cgroup()
    host.start()
    host("collect")
    host.kill()
    shutil.rmtree(node.root / CGROUP)
    host("end", "1", after=HOUR)
    run = host.show("1")
    assert run["end"] - run["start"] == pytest.approx(HOUR, abs=100) and run["marks"] == []


def test_a_missed_epilog_on_an_exclusive_node(host, node):
    node.config.write_text("[daemon]\nexclusive = yes\n")
    host("begin", "1")
    host("collect", after=600)
    host.clocks.move(HOUR)
    host.check("no epilog")


def test_a_spool_under_its_floor_without_a_daemon(host, node):
    host("begin", "1")
    host("collect", after=600)
    node.config.write_text(FULL)
    host("end", "1", after=HOUR, status=1)
    node.config.write_text("")
    host.check("min_free")


def test_a_spool_at_its_cap_under_a_daemon(host, node):
    node.config.write_text("[daemon]\nmax_size = 1M\nwhen_full = stop\n")
    host.start()
    host("begin", "1")
    host("begin", "3")
    host("collect", after=600)
    filler = node.folder / "1000.jsl"
    filler.write_bytes(bytes(2 << 20))
    assert not request(node, "rotate", shift=host.clocks.boot)
    host("end", "1", after=HOUR, status=1)
    filler.unlink()
    host.check("max_size")
    assert "samples before this one were lost" in host.show("3")["marks"][0]["text"]


@pytest.mark.skipif(SANITIZED, reason="the leak checker cannot run under strace")
def test_a_disk_with_no_room_even_for_the_open_jobs(host, node, tmp_path):
    host("begin", "1", "--set", "user=ada")
    host("collect", after=600)
    full = [f"--trace-path={path}" for path in (*node.files(), node.folder / ".draft")]
    strace = ["strace", "-fqq", "-o", tmp_path / "trace", *full, "--inject=write:error=ENOSPC"]
    command = [*strace, node.jobstatsd.path, *node.arguments(), "end", "1"]
    subprocess.run(command, env=host.clocks.environment, capture_output=True, check=False)
    assert ".draft" not in {path.name for path in node.folder.iterdir()}
    assert (tmp_path / "trace").read_text().count("ENOSPC") == 2
    host.clocks.move(HOUR)
    host.check("No space left")


@pytest.mark.parametrize("form", ["plain", "gzip", "packed", "packed in tar"])
@pytest.mark.parametrize("order", ["cba", "bcab", "acabc", "cbcabc", "cA", "bcAb"])
def test_files_that_were_joined_in_the_wrong_order(host, node, tmp_path, order, form):
    """A capital stands for a file that has lost its first header, and so its values."""
    texts, ticks = {}, itertools.count(0, 1000)
    for name, commands in {
        "a": ["begin 1", "collect"],
        "b": ["collect", "collect"],
        "c": ["end 1", "begin 2", "collect", "end 2", "collect"],
    }.items():
        for command in commands:
            node.put("proc/stat", proc_stat({0: next(ticks)}))
            host(*command.split(), after=300)
        texts[name] = b"".join(path.read_bytes() for path in node.files())
        texts[name.upper()] = texts[name][1:]
        for path in node.files():
            path.unlink()

    text, archive = b"".join(texts[name] for name in order), node.spool
    path.write_bytes(gzip.compress(text) if form == "gzip" else text)
    if form.startswith("packed"):
        archive = tmp_path / "packed"
        host.jobstats("pack", node.spool, "-o", archive)
    if form.endswith("tar"):
        archive = shutil.make_archive(archive, "tar", archive)
    answers = Answers(host.jobstats, archive)
    first, second = answers.objects("show", "1", "2")
    assert first["end"] - first["start"] == pytest.approx(1200, abs=100)
    assert [run["quality"]["samples"] for run in (first, second)] == [3 + 2 * ("b" in order), 3]
    if order.islower():
        rows = [0, 1, 2, 3, 4] if "b" in order else [0, 1, 4]
        assert answers.values("1", "cpu", "user", "--align=none") == [row * 1000 for row in rows]
