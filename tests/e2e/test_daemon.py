"""jobstatsd: verbs, jobs, timing, files and config."""

import calendar
import os
import re
import signal
import socket
import statistics
import subprocess
import time
from itertools import pairwise

import live_file
import pytest
from sampled_node import SANITIZED, eventually, proc_stat


@pytest.fixture(params=["alone", "daemon"])
def either(request, node):
    """The node, with and without a daemon."""
    if request.param == "daemon":
        node.start()
    return node


def test_jobs_overlap_and_carry_their_facts(either):
    either("begin", "123_4", "--set", "user=ada", "--set", "name=a=b c\n", "--set", "account=")
    either("begin", "123+0")
    either("mark", "solver starts")
    either("end", "123_4", "--set", "exit_code=3")
    either("begin", "6.server.example.edu")
    either("mark", "--job", "123+0", "halfway")
    samples = either.samples()
    assert [(list(s.jobs), s.marks) for s in samples] == [
        (["123_4"], [("begin", "123_4", "")]),
        (["123_4", "123+0"], [("begin", "123+0", "")]),
        (["123_4", "123+0"], [("text", "", "solver starts")]),
        (["123_4", "123+0"], [("end", "123_4", "")]),
        (["123+0", "6.server.example.edu"], [("begin", "6.server.example.edu", "")]),
        (["123+0", "6.server.example.edu"], [("text", "123+0", "halfway")]),
    ]
    assert samples[3].jobs["123_4"] == {"user": "ada", "name": "a=b c\n", "exit_code": "3"}
    assert all(len(s.values["cpu"]) == os.cpu_count() for s in samples)


def test_unpaired_hooks_are_recorded(either):
    either("end", "7")
    either("begin", "8")
    either("begin", "8")
    assert [list(s.jobs) for s in either.samples()] == [["7"], ["8"], ["8"]]


def test_exclusive_nodes_drop_a_job_whose_end_was_missed(node):
    node.config.write_text("[daemon]\nexclusive = yes\n")
    node("begin", "1")
    node("begin", "2")
    assert [list(s.jobs) for s in node.samples()] == [["1"], ["2"]]
    assert [mark[:2] for mark in node.samples()[-1].marks] == [("begin", "2"), ("cut", "1")]


def test_verbs_at_once_lose_nothing(either):
    command = [either.jobstatsd.path, *either.arguments(), "begin"]
    ids = [str(number) for number in range(4 if SANITIZED else 12)]
    assert [p.wait() for p in [subprocess.Popen([*command, job]) for job in ids]] == [0] * len(ids)
    assert sorted(either.collect().jobs) == sorted(ids)
    assert sorted(job for s in either.samples() for job, _ in s.marked("begin")) == sorted(ids)


def test_samples_fall_on_multiples_of_the_interval(node):
    node.start(interval=0.25)
    samples = node.await_samples(5)
    assert samples[0].header["interval"] == 250_000_000
    assert statistics.median(s.time % 0.25 for s in samples) < 0.05


def test_acknowledged_jobs_survive_kill_9(node):
    daemon = node.start()
    node("begin", "1", "--set", "user=ada")
    node("begin", "2")
    node("end", "2")
    daemon.kill()
    daemon.wait()
    node("begin", "3")
    node.start()
    assert node.collect().jobs == {"1": {"user": "ada"}, "3": {}}


def test_a_reboot_closes_jobs_and_starts_a_file(node):
    node.put("proc/stat", proc_stat({0: 1}))
    node.put("proc/sys/kernel/random/boot_id", "first\n")
    node("begin", "1")
    node.put("proc/sys/kernel/random/boot_id", "second\n")
    sample = node.collect()
    assert (sample.jobs, sample.header["boot_id"]) == ({}, "second")
    assert sample.marks == [("cut", "1", "the host rebooted while the job was open")]
    assert len(node.files()) == 2


def test_a_damaged_state_file_is_reported_and_replaced(node):
    node("begin", "1")
    state = node.folder / ".state"
    whole = state.read_bytes()
    for size in (0, 20, len(whole) - 1):
        state.write_bytes(whole[:size])
        assert ".state: damaged" in node("collect").stderr
        assert node("collect").stderr == ""


@pytest.mark.parametrize("job", ["7.pbs@server2", "7@2a", "7@"])
def test_an_id_may_hold_an_at_sign_that_names_no_run(node, jobstats, job):
    node("begin", job)
    assert f"Job {job}" in jobstats("show", "-a", node.spool, job).stdout


def test_a_spool_has_one_daemon(node):
    node.start()
    assert "already running" in node(status=1).stderr
    assert node("--background").stderr == ""


def test_a_daemon_in_the_background_measures_itself(node):
    node("--background")
    pid = int(re.search(r"pid (\d+),", node("status").stdout)[1])
    try:
        node("mark", "now")
        assert node.samples()[-1].values["jobstatsd"]["-"]["resident"] > 1 << 20
    finally:
        os.kill(pid, signal.SIGTERM)
        eventually(lambda: not (node.folder / ".socket").exists())


def test_status_writes_nothing(node):
    assert "not running" in node("status").stdout
    assert not node.spool.exists()


def test_a_spool_path_longer_than_a_socket_address(node):
    node.spool = node.spool / ("d" * 150) / ("e" * 150)
    node.start()
    node("begin", "1")
    assert list(node.samples()[0].jobs) == ["1"]


def test_verbs_find_a_daemon_that_chose_its_own_host_name(node):
    node.start()
    node.options["hostname"] = None
    node("begin", "1")
    node.options["hostname"] = "n02"
    node("begin", "2")
    assert [list(s.jobs) for s in node.samples()] == [["1"]]
    assert len(list((node.spool / "n02").glob("*.jsl"))) == 1


def test_the_header_names_the_cluster_of_the_config(node):
    node.config.write_text("[daemon]\ncluster = east\n")
    daemon = node.start()
    assert node.collect().header["facts"]["cluster"] == "east"
    node.config.write_text("[daemon]\ncluster =\n")
    daemon.send_signal(signal.SIGHUP)
    eventually(lambda: "cluster" not in node.collect().header["facts"])


def rename(node, name):
    node.options["hostname"] = None
    node.config.write_text(f"[daemon]\nhostname = {name}\n")


def last_sample_of(node, name):
    return list(live_file.read(max((node.spool / name).glob("*.jsl"))))[-1]


@pytest.mark.parametrize("with_daemon", [True, False])
def test_jobs_outlast_a_new_host_name(node, with_daemon):
    rename(node, "n01")
    node("begin", "1", "--set=user=ada")
    for name in ["n02", "n03", "n01"]:
        node.stop()
        rename(node, name)
        if with_daemon:
            node.start()
        node("collect")
        assert last_sample_of(node, name).jobs == {"1": {"user": "ada"}}
    node("end", "1")
    node.stop()
    rename(node, "n02")
    node("collect")
    assert not last_sample_of(node, "n02").jobs


def test_a_daemon_under_the_former_name_stays_the_only_one(node):
    rename(node, "n01")
    node.start()
    node("begin", "1")
    rename(node, "n02")
    assert "already running" in node(status=1).stderr
    node("end", "1")
    assert node.samples()[-1].marked("end") and not list(node.spool.glob("n02/*.jsl"))


def test_hosts_that_share_a_spool_keep_their_own_jobs(node):
    for name in ["n01", "n02"]:
        node.put("proc/stat", proc_stat({0: 1}))
        node.put("proc/sys/kernel/random/boot_id", f"boot of {name}\n")
        rename(node, name)
        node("begin", name)
        assert list(last_sample_of(node, name).jobs) == [name]
    assert (node.folder / ".state").exists()


@pytest.mark.system
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_jobs_outlast_a_new_name_in_the_kernel(node):
    node.options["hostname"] = None
    script = 'hostname n01; "$@" begin 1 --set=user=ada; hostname n02; "$@" end 1'
    command = ["unshare", "--uts", "sh", "-ec", script, "sh", node.jobstatsd.path]
    subprocess.run([*command, *node.arguments()], check=True, timeout=60)
    assert last_sample_of(node, "n02").jobs == {"1": {"user": "ada"}}


def test_rotating_twice_in_a_second_loses_nothing(either):
    either("begin", "1")
    either("rotate")
    either("rotate")
    samples = either.samples()
    assert len({s.path for s in samples}) == 3
    assert [(list(s.jobs), s.marked("rotate")) for s in samples[1:]] == [(["1"], [("", "")])] * 2


def test_rotation_by_size(node):
    node.config.write_text("[daemon]\nrotate_size = 4K\n")
    node.start(interval=0.005)
    eventually(lambda: len(node.files()) >= 3)
    node.stop()
    assert all(4096 <= file.stat().st_size < 8192 for file in node.files()[:-1])
    assert all(a.time < b.time for a, b in pairwise(node.samples()))


def test_the_daemon_rotates_at_midnight_utc(node):
    midnight = calendar.timegm((2031, 3, 30, 0, 0, 0))
    shift = midnight - 2 - int(time.time())
    node.start(interval=0.1, env=node.shimmed(SHIM_CLOCK=shift, TZ="Asia/Tokyo"))
    eventually(lambda: any(s.time > midnight for s in node.samples()))
    samples = node.samples()
    assert all((s.time >= midnight) == (int(s.path.stem) >= midnight) for s in samples)
    assert len(node.files()) == 1 + (samples[0].time < midnight)


@pytest.mark.parametrize("day", [(2031, 3, 9), (2031, 11, 2)], ids=["dst-begins", "dst-ends"])
def test_daylight_saving_neither_clashes_nor_loses_an_hour(node, day):
    midnight = calendar.timegm((*day, 0, 0, 0))
    hours = [-1, 0, 6, 7, 8, 23, 24]
    for hour in hours:
        shift = midnight + 3600 * hour + 1800 - int(time.time())
        node("collect", env=node.shimmed(SHIM_CLOCK=shift, TZ="CST6CDT,M3.2.0,M11.1.0"))
    assert [(s.time - midnight) // 3600 for s in node.samples()] == hours
    assert [(int(file.stem) - midnight) // 3600 for file in node.files()] == [-1, 0, 24]


def test_a_live_file_that_is_deleted_is_replaced(node):
    node.start()
    node.collect().path.unlink()
    assert "cpu" in node.collect().values


@pytest.mark.parametrize("with_daemon", [False, True])
def test_jobs_from_a_job_id_file(node, tmp_path, with_daemon):
    file = tmp_path / "run/TACC_jobid"
    file.parent.mkdir()
    node.config.write_text(f"[job_file]\npath = {file}\n")
    if with_daemon:
        node.start()

    def marks():
        return [(kind, job) for s in node.samples() for kind, job, _ in s.marks]

    expected = []
    for text, news in [
        ("11\n", [("begin", "11")]),
        ("12\r\n", [("end", "11"), ("begin", "12")]),
        ("-\n", [("end", "12")]),
    ]:
        file.write_text(text)
        expected += news
        if not with_daemon:
            node("collect")
        eventually(lambda so_far=expected: marks() == so_far)
    assert node.collect().jobs == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[daemon]\n\nintreval = 5\n", ":3: intreval: [daemon] has no such key; nearest: interval"),
        ("[daemon]\ninterval = 0\n", ":2: interval: '0' is not a duration"),
        ("[daemon]\nsources = cpu,nett\n", ":2: sources: there is no source 'nett'; nearest: net"),
        ("[daemon]\nmax_size = 5 X\n", ":2: max_size: '5 X' is not a size"),
        ("[daemon]\nmode = 0666\n", ":2: mode: '0666' is none of"),
        ("[daemon]\ncluster = a,b\n", ":2: cluster: 'a,b' is not one cluster's name"),
        ("[daemon]\nhostname = ../x\n", ":2: hostname: '../x' is not a host name"),
        ("[net]\nexclude = (eth\n", ":2: exclude: bad pattern: missing closing parenthesis"),
        ("[block]\npartitions = 2\n", ":2: partitions: '2' is neither yes nor no"),
        ("[blok]\ninclude = a\n", ":2: include: there is no section [blok]; nearest: block"),
        ("interval = 5\n", ":1: interval: it needs a section"),
        ("[daemon]\nnonsense\n", ":2: expected [section] or key = value"),
    ],
)
def test_a_bad_config_names_file_line_and_key(node, text, message):
    node.config.write_text(text)
    assert f"{node.config}{message}" in node(status=1).stderr
    assert f"{node.config}{message}" in node("collect", status=1).stderr


def test_config_from_the_environment_with_other_programs_sections(node, jobstatsd, monkeypatch):
    node.config.write_text(
        f"[archive]\npath = /a\n[ship]\nto = b\n[daemon]\nspool = {node.spool}\nhostname = n01\n"
        "sources = all, -cpu\ninterval = 7.5\n"
    )
    monkeypatch.setenv("JOBSTATS_CONFIG", str(node.config))
    jobstatsd("collect")
    (sample,) = node.samples()
    assert sample.header["interval"] == 7_500_000_000
    assert "cpu" not in sample.values and "mem" in sample.values


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_config_as_people_type_it(node, end):
    lines = [
        "\ufeff# ours",
        "[daemon]",
        "interval = 7.5  # seconds",
        "[cpu]",
        'include = "^0$" # one',
    ]
    node.config.write_bytes(end.join(lines).encode())
    sample = node.collect()
    assert (sample.header["interval"], list(sample.values["cpu"])) == (7_500_000_000, ["0"])


def test_the_shipped_config_is_sound_with_every_setting_switched_on(node, prefix):
    lines = (prefix / "share/jobstats/jobstats.conf").read_text().splitlines()
    active = [
        line[2:] if line[:2] == "# " and line.split()[2:3] == ["="] else line for line in lines
    ]
    assert len(set(active) - set(lines)) > 8
    node.config.write_text("\n".join(active))
    node("status")


def test_reload_takes_a_good_config_and_keeps_the_old_over_a_bad_one(node):
    node.options["sources"] = None
    node.config.write_text("[daemon]\nsources = cpu,ps\n")
    daemon = node.start(interval=None)
    node("begin", "1")

    node.config.write_text("[daemon]\nsources = cpu,vm\ninterval = 0.05\n[cpu]\ninclude = ^0$\n")
    daemon.send_signal(signal.SIGHUP)
    eventually(lambda: "config reloaded" in node.log.read_text())
    node.config.write_text("[daemon]\nsources = net\ninterval = soon\n")
    daemon.send_signal(signal.SIGHUP)
    eventually(lambda: "old config stays" in node.log.read_text())
    assert f"{node.config}:3: interval" in node.log.read_text()

    sample = node.await_samples(3)[-1]
    assert set(sample.values) == {"cpu", "vm", "jobstatsd"}
    assert (list(sample.values["cpu"]), list(sample.jobs)) == (["0"], ["1"])
    assert ":3: interval" in node("end", "1").stderr
    assert node.await_samples(1)[-1].jobs == {}


@pytest.mark.parametrize(
    "words",
    [
        ["begin"],
        ["begin", "1", "2"],
        ["begin", ""],
        ["begin", "a/b"],
        ["begin", "a@2"],
        ["begin", "1\x1b[2J"],
        ["begin", "1" * 256],
        ["begin", "1", "--set", "user"],
        ["collect", "--set", "a=b"],
        ["mark", ""],
        ["bgin", "1"],
        ["--interval", "-1"],
        ["--interval"],
        ["--sources", "nothing"],
        ["--frobnicate"],
    ],
)
def test_wrong_usage(node, words):
    complaint = node(*words, status=2).stderr
    assert "--help" in complaint and "\x1b" not in complaint
    assert not node.spool.exists()


def test_systemd_is_told_of_readiness_and_life(node, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        name = f"jobstats-test-{os.getpid()}"
        manager.bind("\0" + name)
        manager.settimeout(20)
        node.start(env={**os.environ, "NOTIFY_SOCKET": "@" + name, "WATCHDOG_USEC": "200000"})
        assert [manager.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
