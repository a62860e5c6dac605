"""Jobs' cgroups, in made-up and recorded trees."""

import contextlib
import json
import os
import tarfile
import time

import pytest
from made_cgroups import MOUNT, SCOPE, put, put_process, remove, stopped, v2, watches
from sampled_node import Clocks, eventually, proc_stat

GB = 10**9
MIB = 2**20
UNSEEN = {"began_unseen": "yes"}
RUNNING = {"suspended": 0}


@pytest.fixture(autouse=True)
def sources(node):
    node.options["sources"] = "cgroup,procs,cpu"
    node.put("proc/stat", proc_stat(dict.fromkeys(range(4), 0)))
    (node.root / MOUNT).mkdir(parents=True)


@pytest.fixture
def show(node, jobstats):
    return lambda job: json.loads(jobstats("show", job, "-a", node.spool, "--format=json").stdout)


@pytest.fixture
def clocks(node, tmp_path):
    return Clocks(node, tmp_path, frozen=True)


def cpu_seconds_a_core(shown):
    return round(shown["metrics"]["cpu_usage"]["value"] * (shown["end"] - shown["start"]), 2)


def ended(node, job):
    return [sample for sample in node.samples() if (job, "") in sample.marked("end")]


# ---- Recorded trees ----


def test_recorded_trees(node, data):
    with tarfile.open(data / "kernel/cgroups.tar.gz") as archive:
        archive.extractall(node.root / MOUNT)
    sample = node.collect()
    assert sample.jobs == {
        "4": {"cpus": "0", "own_cpuset": "yes", **UNSEEN},
        "10": {"cpus": "0-1", "uid": "20821", **UNSEEN},
        "11": {"cpus": "0-39", "uid": "20821", **UNSEEN},
        "1182724.batch": {"cpus": "0-39", **UNSEEN},
    }
    rows = sample.values["job"]
    assert rows["4"] == {
        **{"user": 49043, "system": 77642, "throttled": 0, "throttled_periods": 0},
        **{"anon": 2260992, "shmem": 0, "used_max": 2260992, "cache": 516096, "swap": 0},
        **{"peak": 7229440, "limit": 1835008000, "oom_kills": 0},
        **{"needed": 7229440, **RUNNING},
    }
    # That kernel counts no OOM kills, and shows shared memory only as total_inactive_anon.
    assert rows["11"] == {
        **{"user": 3313561 * 10**4, "system": 9571 * 10**4},
        **{"anon": 6051483648, "shmem": 3842048, "used_max": 6051483648 + 3842048},
        **{"cache": 69820416 + 1253376, "swap": 0, "peak": 8346267648, "limit": 191092490240},
        **{"needed": 8346267648, **RUNNING},
    }
    assert (rows["10"]["anon"], rows["10"]["limit"]) == (311296, 2 * 2**30)
    torque = rows["1182724.batch"]
    assert (torque["user"], torque["anon"]) == (15314631 * 10**4, 82444320768)


# ---- Layouts ----


@pytest.mark.parametrize("cpu", ["cpuacct", "cpu,cpuacct"])
@pytest.mark.parametrize(
    "path, job",
    [
        ("slurm/uid_5/job_7", "7"),
        ("slurm_n01/uid_5/job_7", "7"),
        ("slurm_other-name/uid_5/job_7", "7"),
        ("torque/6.server.example.edu", "6.server.example.edu"),
        ("pbs_jobs.service/jobid/6[2].server", "6[2].server"),
        ("pbspro.service/jobid/6.server", "6.server"),
    ],
)
def test_layouts_of_version_1(node, cpu, path, job):
    put(node, f"{cpu}/{path}", {"cpuacct.stat": "user 3\nsystem 4"})
    if cpu != "cpuacct":
        (node.root / MOUNT / "cpuacct").symlink_to(cpu)
    put(node, f"cpuset/{path}", {"cpuset.cpus": "2-3"})
    memory = {"memory.stat": "rss 0\ntotal_cache 9\ntotal_rss 7\ntotal_shmem 2"}
    put(node, f"memory/{path}", {**memory, "memory.limit_in_bytes": 2**63 - 4096})
    sample = node.collect()
    assert sample.jobs[job]["cpus"] == "2-3"
    row = {"user": 30000, "system": 40000, "anon": 7, "shmem": 2, "used_max": 9, "cache": 7}
    assert sample.values["job"] == {job: row | RUNNING}


@pytest.mark.parametrize(
    "scope",
    [
        *(SCOPE, "system.slice/n01_slurmstepd.scope", f"unified/{SCOPE}", "site/jobs"),
        *("batch.slice/slurmstepd.scope", "slurm_jobs.slice/n01_slurmstepd.scope"),
    ],
)
def test_layouts_of_version_2(node, scope):
    node.config.write_text("[cgroup]\nlayout = site/jobs/job_*\n")
    put(node, f"{scope}/job_7", v2(user=3, anon=8))
    put(node, f"{scope}/system", v2())
    row = {"user": 3, "system": 5, "anon": 8, "shmem": 0, "used_max": 8, "cache": 0}
    assert node.collect().values["job"] == {"7": row | RUNNING}


def put_titled(node, pid, job, real_uid=0):
    node.put(f"proc/{pid}/status", f"Name:\tslurmstepd\nUid:\t{real_uid}\t0\t0\t0\n")
    node.put(f"proc/{pid}/cmdline", f"slurmstepd: [{job}.batch]\0")
    node.put(f"proc/{pid}/environ", f"SLURM_JOB_ID={job}\0")


@pytest.mark.parametrize("scope", [SCOPE, "unified/batch.slice/slurmstepd.scope", "a/b/" + SCOPE])
def test_only_a_step_daemon_names_a_folder_of_one_run(node, scope):
    node.config.write_text(f"[cgroup]\nlayout = a/b/{SCOPE}/s?????????????\n")
    daemons = {"step_batch/slurm/cgroup.procs": "101\n102"}
    put(node, f"{scope}/sEKNKTV3WPV500", v2(user=3, pids=[100]) | daemons)
    put_titled(node, 100, 5)  # a task under sudo
    put_titled(node, 101, 6, real_uid=os.geteuid() + 1)  # a set-user-id program
    assert node.collect().jobs == {}
    put_titled(node, 102, 77)
    sample = node.collect()
    assert list(sample.jobs) == ["77"] and sample.values["job"]["77"]["user"] == 3


def test_a_user_can_make_no_job_in_their_own_cgroups(node):
    put(node, "user.slice/user-5.slice/user@5.service/a.slice/slurmstepd.scope/job_7", v2())
    assert node.collect().jobs == {}


PBS = "pbs_jobs.service/jobs"


@pytest.mark.parametrize("told_by", ["prologue", "/var/spool/pbs", "/pbs"])
def test_pbs_leaves_the_server_out_of_a_folders_name(node, told_by):
    jobs = {"9025.1": "9025.pbs01", "902": "902.pbs01", "90.1": "90[0].a.b", "90.12": "90[11].a.b"}
    for user, name in enumerate(jobs):
        put(node, f"{PBS}/{name}", v2(user=user, pids=[]))
    assert node.collect().jobs == {}
    if told_by == "/pbs":
        node.put("etc/pbs.conf", "PBS_EXEC=/opt/pbs\nPBS_MOM_HOME=/pbs\nPBS_HOME=/shared\n")
    for job in jobs.values():
        if told_by == "prologue":
            node("begin", job)
        else:
            node.put(f"{told_by[1:]}/mom_priv/jobs/{job}.JB", "")
    sample = node.collect()
    assert set(sample.jobs) == set(jobs.values())
    assert [sample.values["job"][job]["user"] for job in jobs.values()] == [0, 1, 2, 3]


@pytest.mark.parametrize("name, job", [("9025.1", "9025"), ("9025.3", "9025[2]")])
def test_a_late_prologue_of_pbs_begins_no_second_job(node, name, job):
    put(node, f"{PBS}/{name}", v2())
    node.start()
    assert list(node.collect().jobs) == [job]
    node("--set", "user=ada", "begin", f"{job}.pbs01")
    assert {job: facts["user"] for job, facts in node.collect().jobs.items()} == {job: "ada"}
    node("end", f"{job}.pbs01")
    assert node.collect().jobs == {}


def test_the_cgroup_of_pbs_alone_begins_and_ends_a_job(node):
    folder = "cpuacct/pbs_jobs.service/jobid/6.server"
    node.config.write_text("[cgroup]\nepilog_wait = 0\n")
    (node.root / MOUNT / folder).parent.mkdir(parents=True)
    node.start()
    put(node, folder, {"cpuacct.stat": "user 3\nsystem 4", "cgroup.procs": 100})
    assert list(node.collect().jobs) == ["6.server"]
    put(node, folder, {"cgroup.procs": ""})
    node.collect()
    assert list(node.collect().jobs) == ["6.server"] and not ended(node, "6.server")
    put(node, folder, {"cgroup.procs": 100})
    (node.root / MOUNT / folder).rename(node.root / MOUNT / f"{folder}.orphan")
    eventually(lambda: not node.collect().jobs)
    assert [mark for each in node.samples() for mark in each.marked("begin")] == [("6.server", "")]
    assert len(ended(node, "6.server")) == 1


def test_status_tells_of_jobs_whose_cgroups_are_not_found(node):
    put(node, "elsewhere/job_7", v2())
    node.start()
    node("begin", "7")
    assert node.status_of("cgroup").split()[1] == "ok"
    node("end", "7")
    line = node.status_of("cgroup")
    assert line.split()[1] == "partial" and "no cgroup was found for job 7" in line
    put(node, f"{SCOPE}/job_8", v2())
    for verb in "begin", "end":
        node(verb, "8")
    assert node.status_of("cgroup").split()[1] == "ok"
    for verb in "begin", "end":
        node(verb, "9.server")
    assert node.log.read_text().count("no cgroup was found") == 1


def test_another_slurm_node_on_the_host_keeps_its_jobs(node):
    put(node, "system.slice/n01_slurmstepd.scope/job_1", v2())
    put(node, "system.slice/n02_slurmstepd.scope/job_2", v2())
    assert list(node.collect().jobs) == ["1"]


@pytest.mark.parametrize(
    "line", ["layout = /a/*", "layout = a/b", "mount = x", "epilog_wait = -1", "max_load = 2"]
)
def test_a_bad_setting_is_named(node, line):
    node.config.write_text(f"[cgroup]\n{line}\n")
    assert f"jobstats.conf:2: {line.split()[0]}" in node("collect", status=1).stderr


# ---- Figures ----


def test_throttling_io_and_pressure_of_version_2(node):
    line = "{} avg10=0.00 avg60=0.00 avg300=0.00 total={}".format
    files = {
        "cpu.stat": "nr_periods 9\nnr_throttled 2\nthrottled_usec 700",
        "io.stat": "8:0 rbytes=1 wbytes=2 rios=3 wios=4 dbytes=9\n8:16 \n9:0 rbytes=10 wbytes=20",
        "cpu.pressure": line("some", 11),
        "memory.pressure": f"{line('some', 13)}\n{line('full', 12)}",
        "memory.events": "oom 5\noom_kill 3\noom_group_kill 1",
        "memory.stat": "anon garbage",
    }
    put(node, f"{SCOPE}/job_7", files)
    assert node.collect().values["job"]["7"] == {
        **{"throttled": 700, "throttled_periods": 2, "oom_kills": 3},
        **{"read_bytes": 11, "write_bytes": 22, "reads": 3, "writes": 4},
        **{"cpu_some": 11, "memory_some": 13, "memory_full": 12, **RUNNING},
    }


def test_throttling_and_io_of_version_1(node):
    put(node, "cpu/torque/7", {"cpu.stat": "nr_throttled 2\nthrottled_time 700999"})
    table = "8:0 Read 1\n8:0 Write 2\n8:0 Total 3\n8:16 Read 10\nTotal 13"
    put(node, "blkio/torque/7", {"blkio.throttle.io_service_bytes": table})
    row = {"throttled": 700, "throttled_periods": 2, "read_bytes": 11, "write_bytes": 2}
    assert node.collect().values["job"]["7"] == row | RUNNING


def test_oom_kills_of_version_1_outlast_their_step(node):
    job, kills = "memory/slurm/uid_5/job_7", "oom_kill_disable 0\nunder_oom 0\noom_kill {}".format
    counts = {"": 0, "step_0/task_0/": 2, "step_1/": 1}
    put(node, job, {f"{step}memory.oom_control": kills(n) for step, n in counts.items()})
    node.start()
    assert node.collect().values["job"]["7"]["oom_kills"] == 3
    remove(node, f"{job}/step_0")
    assert node.collect().values["job"]["7"]["oom_kills"] == 3


def test_page_cache_is_not_memory_in_use_but_shared_memory_is(node, show):
    put(node, f"{SCOPE}/job_1", v2(anon=GB, cache=9 * GB))
    put(node, f"{SCOPE}/job_2", v2(shmem=5 * GB))
    node.collect(), node.collect()
    assert [show(job)["metrics"]["memory_peak"]["value"] for job in "12"] == [GB, 5 * GB]


def test_two_jobs_get_their_own_memory_cores_and_time(node, clocks, show, jobstats):
    for user in (0, 25_000_000):
        put(node, f"{SCOPE}/job_1", v2(user=user, anon=GB, cpus="0"))
        put(node, f"{SCOPE}/job_2", v2(anon=100 * GB, cpus="1-3"))
        node("collect", env=clocks.environment)
        clocks.move(100)
    busy, asleep = show("1"), show("2")
    assert [job["metrics"]["memory_peak"]["value"] for job in (busy, asleep)] == [GB, 100 * GB]
    assert [job["quality"]["cores"] for job in (busy, asleep)] == [1, 3]
    assert [cpu_seconds_a_core(job) for job in (busy, asleep)] == [25, 0]
    rows = jobstats("series", 2, "cpu", "user", "-a", node.spool, "--format=csv").stdout.split()
    assert {row.split(",")[2] for row in rows[1:]} == {"1", "2", "3"}


def test_only_a_cpuset_that_was_set_is_the_jobs_own(node):
    put(node, f"{SCOPE}/job_1", {**v2(cpus="0-3"), "cpuset.cpus": "0-3"})
    put(node, f"{SCOPE}/job_2", {**v2(cpus="0-3"), "cpuset.cpus": ""})
    put(node, "cpuset/slurm/uid_5/job_3", {"cpuset.cpus": "0-3"})
    jobs = node.collect().jobs
    assert [jobs[job].get("own_cpuset") for job in "123"] == ["yes", None, None]


# ---- Memory between readings ----


def put_memory(node, version, anon, peak, cache=0, slab=0, other=0, faulted=0, limit=2000):
    """Job 7's memory, in MiB."""
    faults = faulted * MIB // os.sysconf("SC_PAGESIZE")
    anon, peak, cache, slab, other, limit = (
        n * MIB for n in (anon, peak, cache, slab, other, limit)
    )
    charged = anon + cache + slab + other
    if version == 1:
        stat = f"total_rss {anon}\ntotal_shmem 0\ntotal_cache {cache}\ntotal_pgfault {faults}"
        path, files = "memory/slurm/uid_5/job_7", {"kmem.usage_in_bytes": slab}
        files |= {"max_usage_in_bytes": peak, "usage_in_bytes": charged, "limit_in_bytes": limit}
    else:
        stat = f"anon {anon}\nshmem 0\nfile {cache}\nslab_reclaimable {slab}\npgfault {faults}"
        path, files = f"{SCOPE}/job_7", {"peak": peak, "current": charged, "max": limit}
    put(node, path, {f"memory.{name}": text for name, text in {**files, "stat": stat}.items()})


def used_and_needed(sample):
    row = sample.values["job"]["7"]
    return row["used_max"] / MIB, row["needed"] / MIB


MEMORY_CASES = {
    "a spike": ([{"peak": 40}, {"peak": 440}, {"peak": 440}], [(440, 440), (40, 40)]),
    "a spike over a cache": (
        [{"peak": 340, "cache": 300}, {"peak": 740, "cache": 300}],
        [(440, 440)],
    ),
    "large files": ([{"peak": 40}, {"peak": 940, "cache": 900}], [(40, 40)]),
    "many files": ([{"peak": 40}, {"peak": 640, "cache": 100, "slab": 500}], [(40, 40)]),
    "scratch files come and go": (
        [{"peak": 340, "cache": 300}, {"peak": 340}, {"peak": 341}],
        [(40, 40), (40, 341)],
    ),
    "a spike drives out the cache": (
        [{"peak": 2000, "cache": 1960}, {"peak": 2000, "cache": 1560}],
        [(40, 440)],
    ),
    "a spike under an old mark": (
        [{"peak": 940, "cache": 900}, {"peak": 940}, {"peak": 940, "faulted": 400}],
        [(40, 40), (40, 440)],
    ),
}


@pytest.mark.parametrize("version, restarts", [(1, False), (2, False), (2, True)])
@pytest.mark.parametrize("case", MEMORY_CASES)
def test_what_the_kernels_peak_shows(node, clocks, version, restarts, case):
    """A daemon that restarts must not take the mark for news."""
    readings, expected = MEMORY_CASES[case]
    node("begin", "7", env=clocks.environment)
    daemon = None
    for reading in readings:
        with stopped(daemon) if daemon else contextlib.nullcontext():
            put_memory(node, version, 40, **reading)
        if not restarts and not daemon:
            daemon = node.start(env=clocks.environment)
        node("collect", env=clocks.environment)
    assert [used_and_needed(sample) for sample in node.samples()[2:]] == expected


@pytest.mark.parametrize(
    "seconds, later, expected",
    [
        (1, {"peak": 440, "cache": 400}, 40),
        (1, {"peak": 440}, 440),
        (1, {"peak": 440, "other": 400}, 40),
        (3, {"peak": 940, "cache": 400, "other": 500}, 40),
        (3, {"peak": 440, "other": 400}, 440),
        (1, None, 440),
    ],
)
def test_a_mark_waits_for_memory_stat_to_catch_up(node, clocks, seconds, later, expected):
    daemon = node.start(env=clocks.environment)
    clocks.request("begin", "7")
    put_memory(node, 2, 40, peak=440, other=400)
    clocks.request("collect")
    with stopped(daemon):
        clocks.move(seconds)
        if later:
            put_memory(node, 2, 40, **later)
        else:
            remove(node, f"{SCOPE}/job_7")
    clocks.request("collect")
    first, *others = map(used_and_needed, node.samples()[1:])
    assert first == (40, 40) and max(others) == (expected, expected)


def test_the_mark_of_a_job_found_under_way_shows_nothing(node):
    put_memory(node, 2, 40, peak=900)
    first, second = node.collect(), node.collect()
    assert first.jobs["7"] == UNSEEN
    assert [used_and_needed(first), used_and_needed(second)] == [(40, 900), (40, 40)]


def test_each_step_has_its_own_mark_and_none_is_repeated(node):
    node.start()
    node("begin", "7")
    for peak in (440, 240):
        put_memory(node, 2, 40, peak)
        assert used_and_needed(node.collect()) == (peak, peak)
        remove(node, f"{SCOPE}/job_7")
        node.collect()
    node("end", "7")
    last = node.samples()[-1]
    assert used_and_needed(last) == (0, 0) and last.values["job"]["7"]["anon"] == 0


@pytest.mark.parametrize("counted_by", ["hugetlb of version 1", "hugetlb", "memory"])
def test_huge_pages_are_in_use_once(node, counted_by):
    node("begin", "7")
    version = 1 if counted_by.endswith("1") else 2
    put_memory(node, version, 40, peak=440)
    name = "usage_in_bytes" if version == 1 else "current"
    sizes = {"2MB": 76 * MIB, "1GB": 1024 * MIB, "1GB.rsvd": 1024 * MIB}
    files = {f"hugetlb.{size}.{name}": amount for size, amount in sizes.items()}
    if counted_by == "memory":
        files["memory.stat"] = f"anon {40 * MIB}\nshmem 0\nhugetlb {1100 * MIB}"
        files["memory.peak"] = 1540 * MIB
    put(node, "hugetlb/slurm/uid_5/job_7" if version == 1 else f"{SCOPE}/job_7", files)
    sample = node.collect()
    assert sample.values["job"]["7"]["hugetlb"] == 1100 * MIB
    assert used_and_needed(sample) == (1540, 1540)


# ---- Suspension ----


@pytest.mark.parametrize("how", ["freezer.state", "cgroup.freeze", "SIGSTOP"])
def test_the_time_that_a_job_is_suspended(node, clocks, how):
    def after(seconds, cpu_seconds, is_suspended):
        with stopped(daemon):
            put_job(cpu_seconds, is_suspended)
            clocks.move(seconds)
        clocks.request("collect")
        return node.samples()[-1].values["job"]["7"]["suspended"] / 1e6

    def put_job(cpu_seconds, is_suspended):
        put_process(node, 99, "slurmstepd")
        put_process(node, 100, "a) T", state="T" if is_suspended and how == "SIGSTOP" else "R")
        put_process(node, 101, "stopped by its user", state="T")
        if how == "freezer.state":
            job, state = "slurm/uid_5/job_7", "FROZEN" if is_suspended else "THAWED"
            put(node, f"cpuacct/{job}", {"cpuacct.stat": f"user {100 * cpu_seconds}\nsystem 0"})
            put(node, f"freezer/{job}", {how: "THAWED", f"step_batch/{how}": state})
        else:
            freeze = {"step_batch/user/cgroup.freeze": int(is_suspended and how != "SIGSTOP")}
            put(node, f"{SCOPE}/job_7", v2(user=cpu_seconds * 10**6, pids=[99, 100, 101]) | freeze)

    put_job(0, False)
    daemon = node.start(env=clocks.environment)
    clocks.request("collect")
    assert after(10, 0, False) == 0  # only asleep
    assert after(10, 20, False) == 0
    assert after(10, 30, True) == 5
    assert after(10, 30, True) == 15
    assert after(10, 34, False) == 23
    assert after(10, 54, True) == 23
    node.stop()
    clocks.move(100)
    daemon = node.start(env=clocks.environment)
    assert after(0, 54, True) == 123


# ---- A job's life ----


@pytest.mark.parametrize(
    "others, zeros",
    [
        ([f"{SCOPE}/job_1"], {"user", "used_max"}),
        (["cpuacct/slurm", "memory/slurm"], {"user", "used_max"}),
        (["memory/slurm"], {"used_max"}),
        (["freezer/slurm/uid_5/job_1", "memory/system.slice"], set()),
        ([f"{SCOPE}/system"], set()),
        (["slurm.slice/slurmd.service"], set()),
        (["memory/torque/1.server"], set()),
    ],
)
def test_a_job_with_no_step_used_nothing_of_what_cgroups_would_count(node, others, zeros):
    for path in others:
        put(node, path, {"cgroup.procs": ""})
    node.start()
    node.collect()
    node("begin", "7")
    node("end", "7")
    last = node.samples()[-1]
    row = last.values["job"].get("7", {})
    assert row.keys() & {"user", "used_max"} == zeros and not any(row.values())
    assert any("started no step" in text for _, text in last.marked("note")) == bool(zeros)


@pytest.mark.parametrize("daemon_was", ["down", "held up", "never there"])
def test_a_step_that_may_have_gone_unseen_leaves_no_zeros(node, daemon_was):
    put(node, f"{SCOPE}/job_1", v2())
    if daemon_was == "held up":
        daemon = node.start()
        node.collect()
    node("begin", "7")
    if daemon_was == "held up":
        with stopped(daemon):
            put(node, f"{SCOPE}/job_7", v2(user=300))
            remove(node, f"{SCOPE}/job_7")
    elif daemon_was == "down":
        node.start()
    node("end", "7")
    assert "7" not in node.samples()[-1].values["job"]


def test_a_job_began_unseen_only_if_it_is_older_than_the_daemon(node):
    put(node, f"{SCOPE}/job_1", v2())
    node.start()
    node.collect()
    put(node, f"{SCOPE}/job_2", v2())
    jobs = node.collect().jobs
    assert [jobs[job].get("began_unseen") for job in "12"] == ["yes", None]


@pytest.mark.parametrize("age, facts", [(-3600, {}), (3600, UNSEEN)])
def test_an_old_job_id_file_tells_of_a_job_under_way(node, age, facts):
    node.config.write_text("[job_file]\npath = /run/job\n")
    os.utime(node.put("run/job", "7\n"), (0, time.time() - age))
    assert node.collect().jobs == {"7": facts}


def test_a_job_between_two_samples_is_found_with_no_hooks(node):
    node.start()
    put(node, f"{SCOPE}/job_7", v2(user=3, anon=8))
    eventually(lambda: any("7" in sample.jobs for sample in node.samples()))
    remove(node, f"{SCOPE}/job_7")
    (last,) = eventually(lambda: ended(node, "7"))
    assert last.values["job"]["7"]["user"] == 3 and node.collect().jobs == {}


def test_figures_start_from_zero_add_up_and_reach_the_end(node, show):
    daemon = node.start()
    node("begin", "7")
    assert node.samples()[-1].values["job"]["7"]["user"] == 0
    for user, anon in [(300, 80), (40, 9)]:
        put(node, f"{SCOPE}/job_7", v2(user=user, anon=anon, step="step_0"))
        node.collect()
        remove(node, f"{SCOPE}/job_7")
        assert [node.collect(), node.collect()][1].values["job"]["7"]["anon"] == 0
    daemon.kill()
    daemon.wait()
    node("end", "7")
    assert ended(node, "7")[0].values["job"]["7"] == {"user": 340, "system": 10, **RUNNING}
    metrics = show("7")["metrics"]
    assert metrics["memory_peak"]["value"] == 80 and "bound" not in metrics["cpu_usage"]


def test_with_no_cgroup_the_nodes_figures_stand(node, clocks, show):
    for _ in range(2):
        node("begin", "7", env=clocks.environment)
        clocks.move(50)
    node.put("proc/stat", proc_stat(dict.fromkeys(range(4), 2500)))
    node("end", "7", env=clocks.environment)
    assert [bool(s.values.get("job")) for s in node.samples()] == [True, False, False]
    assert cpu_seconds_a_core(show("7")) == 25


def test_a_short_job_has_its_peak_and_nothing_is_in_doubt(node, show, jobstats):
    put(node, f"{SCOPE}/system", v2())
    daemon = node.start()
    node("begin", "7")
    before = watches(daemon)
    put(node, f"{SCOPE}/job_7", v2(user=300, anon=GB))
    eventually(lambda: watches(daemon) > before)  # it has looked, with no sample
    put(node, f"{SCOPE}/job_7", v2(user=400, anon=1))
    node("end", "7")
    assert [row.get("anon") for s in node.samples() for row in s.values["job"].values()] == [
        None,
        1,
    ]
    assert show("7")["metrics"]["memory_peak"] == {"value": GB, "unit": "B", "hosts": 1}
    text = jobstats("show", 7, "-a", node.spool).stdout
    assert not any(words in text for words in ("at least", "at most", "about"))


def test_a_cgroup_that_went_while_no_daemon_ran_gives_a_lower_bound(node, show):
    node("begin", "7")
    put(node, f"{SCOPE}/job_7", v2(user=300))
    node.collect()
    remove(node, f"{SCOPE}/job_7")
    node("end", "7")
    assert not ended(node, "7")[0].values.get("job")
    assert show("7")["metrics"]["cpu_usage"]["bound"] == "lower"


def test_a_last_reading_that_was_missed_is_noted(node, clocks):
    put(node, f"{SCOPE}/job_7", v2(user=300))
    daemon = node.start(env=clocks.environment)
    node.collect()
    with stopped(daemon):
        clocks.move(2)
        remove(node, f"{SCOPE}/job_7")
    (last,) = eventually(lambda: ended(node, "7"))
    assert "before its last reading; its figures may lack up to 2.0 s" in last.marked("note")[0][1]


def test_a_cgroup_that_was_read_only_before_its_work_gives_a_lower_bound(node, clocks, show):
    node.config.write_text(f"[cgroup]\nmount = {node.root / MOUNT}\n")
    put(node, f"{SCOPE}/job_7", v2(user=3, pids=[]))
    node.options["root"] = None
    daemon = node.start(env=clocks.environment)
    clocks.request("begin", "7")
    clocks.move(1)
    clocks.request("collect")
    with stopped(daemon):
        clocks.move(30)
        remove(node, f"{SCOPE}/job_7")
    clocks.request("end", "7")
    assert show("7")["metrics"]["cpu_usage"]["bound"] == "lower"


def test_cgroups_that_go_together_on_a_crowded_node_each_keep_their_last_reading(node, clocks):
    node.config.write_text(f"[cgroup]\nmount = {node.root / MOUNT}\n")
    for job in range(10):
        put(node, f"{SCOPE}/job_{job}", v2(user=3, pids=[]))
    node.options["root"] = None
    daemon = node.start(env=clocks.environment)
    for job in range(10):
        clocks.request("begin", str(job))
    clocks.request("collect")
    with stopped(daemon):
        clocks.move(30)
        for job in 7, 8:
            remove(node, f"{SCOPE}/job_{job}")

    def noted():
        return {
            job: sample.values["job"][job]["user"]
            for sample in node.samples()
            for job, text in sample.marked("note")
            if "before its last reading" in text
        }

    eventually(lambda: noted() == {"7": 3, "8": 3})


def test_a_cgroup_that_outlasts_the_epilog_begins_nothing(node):
    node.start()
    node("begin", "7")
    put(node, f"{SCOPE}/job_7", v2(user=300))
    node("end", "7")
    assert node.collect().jobs == node.collect().jobs == {}
    remove(node, f"{SCOPE}/job_7")
    node.collect()
    put(node, f"{SCOPE}/job_7", v2(user=2))
    assert node.collect().values["job"]["7"]["user"] == 2


@pytest.mark.parametrize("with_daemon", [False, True])
@pytest.mark.parametrize("requeue", ["cgroup", "begin", "reboot"])
def test_an_end_is_remembered_while_the_cgroup_lasts(node, with_daemon, requeue):
    def jobs_after_restart():
        if with_daemon:
            node.stop()
            node.start()
        return set(node.collect().jobs)

    node.put("proc/sys/kernel/random/boot_id", "first\n")
    for job in "78":
        put(node, f"{SCOPE}/job_{job}", v2(user=300))
    assert jobs_after_restart() == {"7", "8"}
    node("begin", "7")
    node("end", "7")
    assert jobs_after_restart() == jobs_after_restart() == {"8"}
    if requeue == "cgroup":
        remove(node, f"{SCOPE}/job_7")
        node.collect()
        assert b"job_7" not in (node.folder / ".state").read_bytes()
        put(node, f"{SCOPE}/job_7", v2(user=2))
    elif requeue == "begin":
        node("begin", "7")
    else:
        node.put("proc/sys/kernel/random/boot_id", "second\n")
    assert jobs_after_restart() == {"7", "8"}


def test_a_new_run_starts_from_nothing(node):
    node.start()
    for user, cpus in [(300, "0"), (2, "1")]:
        node("begin", "7")
        assert node.samples()[-1].jobs == {"7": {}}
        put(node, f"{SCOPE}/job_7", v2(user=user, cpus=cpus))
        node.collect()
        remove(node, f"{SCOPE}/job_7")
        node("end", "7")
        assert ended(node, "7")[-1].values["job"]["7"]["user"] == user


def test_a_missing_epilog_ends_only_a_job_that_is_surely_over(node):
    node.config.write_text("[cgroup]\nepilog_wait = 0.05\n")
    node.start()
    for job, step in [("1", "step_0"), ("2", "step_batch")]:
        node("begin", job)
        put(node, f"{SCOPE}/job_{job}", v2(step=step))
        node.collect()
        remove(node, f"{SCOPE}/job_{job}")
    (last,) = eventually(lambda: ended(node, "2"))
    assert "no epilog" in last.marked("note")[-1][1]
    assert list(node.collect().jobs) == ["1"]


def noted_as_large(node):
    notes = [note for sample in node.samples() for note in sample.marked("note")]
    return sorted(job for job, text in notes if "more cgroups or processes" in text)


def test_one_users_cgroups_leave_room_for_the_others(node, clocks):
    jobs = (1, 5001, 700), (2, 5001, 700), (3, 5002, 700), (4, 5001, 10)
    for job, uid, _ in jobs:
        node("begin", job, f"--set=uid={uid}")
    for job, _, folders in jobs:
        put(node, f"{SCOPE}/job_{job}", v2(user=job))
        for number in range(folders):
            (node.root / MOUNT / SCOPE / f"job_{job}/{number}").mkdir()
    node.start(env=clocks.environment)
    clocks.request("collect")
    rows = node.samples()[-1].values["job"]
    assert {job: row["user"] for job, row in rows.items()} == {"1": 1, "2": 2, "3": 3, "4": 4}
    assert noted_as_large(node) in (["1"], ["2"])


def test_all_users_processes_leave_room_for_a_small_job(node, clocks):
    node.options["sources"] = "cgroup"
    for job in 1, 2, 3, 4, 5, 9:
        node("begin", job, f"--set=uid={5000 + job}")
    for job in 1, 2, 3, 4, 5, 9:
        put(node, f"{SCOPE}/job_{job}", v2(pids=range(1000, 1060 if job == 9 else 9000)))
    put_process(node, 1000, "solver")
    node.start(env=clocks.environment)
    clocks.request("collect")
    assert len(noted_as_large(node)) == 1 and "9" not in noted_as_large(node)


def test_jobs_leave_no_watch_behind(node):
    put(node, f"{SCOPE}/system", v2())
    daemon = node.start()
    node.collect()
    before = watches(daemon)
    put(node, f"{SCOPE}/job_7", v2())
    eventually(lambda: watches(daemon) == before + 4)
    (node.root / MOUNT / SCOPE / "job_7").rename(node.root / "elsewhere")
    eventually(lambda: watches(daemon) == before)
