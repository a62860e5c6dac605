"""Allocations, memory and missing time that are easy to misjudge, each with its right answer."""

import json
import time

import faults
import live_file
import pytest
from model_jobs import GIB, MIB, T0, Cluster, Job, Part, Work, schedule
from model_node import ModelNode, Programs, listed
from pytest import approx
from tacc_writer import Answers

HOUR = 12  # intervals


@pytest.fixture
def programs(jobstats, jobstatsd, build):
    return Programs(jobstats, jobstatsd, build)


@pytest.fixture
def report_of(programs, tmp_path):
    """Runs the jobs, and gives the first one's report."""

    def run(cluster, *jobs, **how):
        schedule(cluster, jobs)
        programs.record(tmp_path, cluster, jobs, **how)
        return programs.reports(tmp_path, jobs)[0]

    return run


def busy(cores, memory, used, intervals=HOUR, **more):
    return Part(cores, memory, [Work((1,) * cores, anon=int(used), **more)] * intervals)


def job_of(*parts, minutes=70, **more):
    return Job(list(parts), minutes, **more)


def exact(report, name):
    metric = report["metrics"][name]
    assert "bound" not in metric and "shared" not in metric, metric
    return metric["value"]


def clock_at(build, seconds):
    return faults.shimmed(build, SHIM_CLOCK=T0 + seconds - int(time.time()))


def rules(report):
    return [finding["rule"] for finding in report["findings"]]


# ---- Allocations ----


def test_an_exclusive_job_holds_more_than_it_asked_for(report_of, programs, tmp_path):
    job = job_of(busy(36, 180 * GIB, 150 * GIB), requested="5G")
    report = report_of(Cluster(cores=36, shared=False), job)
    assert exact(report, "memory_usage") == approx(150 / 180)

    def tres(memory):
        counts = {"cpu": 36, "mem": memory, "node": 1}
        return [{"type": kind, "name": "", "count": count} for kind, count in counts.items()]

    record = {
        "job_id": 1,
        "user": "ann",
        "nodes": "n0",
        "allocation_nodes": 1,
        "state": {"current": ["COMPLETED"]},
        "time": {"start": T0, "end": T0 + 3600, "elapsed": 3600},
        "required": {"CPUs": 1, "memory_per_node": {"set": True, "number": 5 * 1024}},
        "tres": {"allocated": tres(180 * 1024), "requested": tres(5 * 1024)},
    }
    (tmp_path / "sacct.txt").write_text(json.dumps({"jobs": [record]}))
    assert exact(programs.reports(tmp_path, [job])[0], "memory_usage") == approx(150 / 180)


@pytest.mark.parametrize("limited", [True, False])
def test_a_request_with_slurms_flag_for_memory_per_cpu(report_of, limited):
    job = job_of(busy(8, 24000 * MIB, 22 * GIB), requested="2147486648Mn")
    assert exact(report_of(Cluster(limited=limited), job), "memory_usage") == approx(0.939, 0.001)


@pytest.mark.parametrize("limited", [True, False])
def test_a_job_that_gives_nodes_back(report_of, limited):
    parts = [busy(8, 8 * GIB, 7 * GIB, intervals) for intervals in (24, 6, 6, 6)]
    report = report_of(Cluster(limited=limited), job_of(*parts, minutes=130))
    assert exact(report, "memory_usage") == approx(0.875)
    assert exact(report, "cpu_usage") == approx(1) and not rules(report)


@pytest.mark.parametrize("limited", [True, False])
def test_memory_per_cpu_on_uneven_nodes(report_of, limited):
    parts = [busy(cores, cores * 4 * GIB, cores * 3.6 * GIB) for cores in (15, 1)]
    report = report_of(Cluster(cores=16, limited=limited), job_of(*parts, per_cpu=True))
    usage = report["metrics"]["memory_usage"]
    # With no limit, nothing says whether the memory was given by node or by CPU.
    assert (usage["value"], usage.get("bound")) == (approx(0.9), None if limited else "lower")
    assert not rules(report)


@pytest.mark.parametrize("adjacent", [False, True])
@pytest.mark.parametrize("smt, cores", [(2, 1), (2, 8), (4, 8)])
def test_one_busy_thread_keeps_a_core_busy(report_of, smt, cores, adjacent):
    cluster = Cluster(cores=16, smt=smt, adjacent=adjacent)
    report = report_of(cluster, job_of(busy(cores, 8 * GIB, 7 * GIB)))
    assert exact(report, "cpu_usage") == approx(1 / smt)
    assert exact(report, "core_usage") == approx(1) and not rules(report)


@pytest.mark.parametrize(
    "cluster, cores",
    [
        (Cluster(cores=16, smt=2, counts_cores=True), 8),
        (Cluster(cores=64, confined=False), 4),
        (Cluster(cores=64, confined=False, cgroup=1), 4),
    ],
)
def test_the_cpus_that_slurm_charged_count_and_not_the_cpuset(report_of, cluster, cores):
    report = report_of(cluster, job_of(busy(cores, 8 * GIB, 7 * GIB)))
    assert exact(report, "cpu_usage") == approx(1) and not rules(report)


def test_a_long_list_of_online_cpus(report_of, monkeypatch):
    """A node has one where some threads of each core are switched off."""
    describe = ModelNode.describe

    def describe_one_by_one(node):
        describe(node)
        node.put("sys/devices/system/cpu/online", listed(range(128)))

    monkeypatch.setattr(ModelNode, "describe", describe_one_by_one)
    report = report_of(Cluster(cores=64, smt=2), job_of(busy(4, 8 * GIB, 7 * GIB)))
    assert exact(report, "core_usage") == approx(1) and not rules(report)


def test_a_busy_whole_node_wastes_nothing_by_its_default_memory(report_of):
    report = report_of(Cluster(cores=64), job_of(busy(64, 250 * GIB, 20 * GIB)))
    assert exact(report, "memory_usage") == approx(0.08) and not rules(report)


def test_two_jobs_on_one_gpu(programs, tmp_path):
    cluster = Cluster(nodes=1, gpus=2)
    jobs = [job_of(busy(4, 8 * GIB, 7 * GIB, gpu_loads=on), id=1 + len(on)) for on in [(), (95,)]]
    for job in jobs:
        job.parts[0].gpus = 1
    schedule(cluster, jobs)
    jobs[1].parts[0].first_gpu = 0
    programs.record(tmp_path, cluster, jobs)
    sacct = tmp_path / "sacct.txt"
    sacct.write_text(sacct.read_text().replace("gres/gpu=1", "gres/shard=2"))
    assert all(
        report["metrics"]["gpu_usage"]["shared"] for report in programs.reports(tmp_path, jobs)
    )


def test_an_allocation_with_no_step_is_not_given_its_neighbours_work(report_of):
    empty = job_of(Part(2, 4 * GIB, [Work(anon=0, has_step=False)] * HOUR))
    report = report_of(Cluster(nodes=1), empty, job_of(busy(4, 10 * GIB, 9 * GIB), id=2))
    assert not report["metrics"]["memory_usage"]["value"]
    assert report["metrics"]["cpu_usage"]["value"] is None or rules(report)[0] == "idle"


@pytest.mark.parametrize("cgroup", [1, 2])
def test_a_job_that_is_suspended_now(programs, build, tmp_path, cgroup):
    part, cluster = busy(4, 8 * GIB, 7 * GIB, 4), Cluster(cgroup=cgroup)
    part.work += busy(4, 8 * GIB, 7 * GIB, 8, suspended=True).work
    job = job_of(part, state="SUSPENDED")
    schedule(cluster, [job])
    programs.record(tmp_path, cluster, [job])
    [report] = programs.reports(tmp_path, [job], env=clock_at(build, 3610))
    assert report["running"] and not rules(report)
    assert exact(report, "cpu_usage") == approx(1, 0.01)


def test_the_nodes_traffic_while_a_job_is_suspended_is_not_the_jobs(report_of):
    works = [Work((1,), reads=MIB, suspended=0 < tick < 13) for tick in range(14)]
    others = dict.fromkeys(range(2, 12), 300 * 50 * MIB)
    report = report_of(Cluster(), job_of(Part(1, 8 * GIB, works)), other_reads=others)
    assert report["metrics"]["disk_traffic"]["value"] == approx(MIB, 0.03)


# ---- Memory ----


@pytest.mark.parametrize("cgroup", [1, 2])
def test_a_spike_between_two_looks_counts(report_of, cgroup):
    part = busy(1, 1000 * MIB, 40 * MIB)
    part.work[5] = Work((1,), anon=40 * MIB, spike=400 * MIB)
    report = report_of(Cluster(cgroup=cgroup), job_of(part))
    assert exact(report, "memory_peak") == approx(440 * MIB, 0.01)
    [finding] = report["findings"]
    assert 445 <= int(finding["sbatch"].removeprefix("--mem=").removesuffix("M")) <= 660


@pytest.mark.parametrize("cgroup", [0, 2])
def test_huge_pages_count(report_of, cgroup):
    cluster = Cluster(cgroup=cgroup, limited=False, huge_pool=64 * GIB)
    report = report_of(cluster, job_of(busy(8, 48 * GIB, GIB, huge=44 * GIB)))
    assert exact(report, "memory_peak") == approx(45 * GIB, 0.002) and not rules(report)


def test_shared_memory_counts_with_no_cgroup(report_of):
    cluster = Cluster(cgroup=0, limited=False)
    report = report_of(cluster, job_of(busy(8, 48 * GIB, 2 * GIB, shmem=44 * GIB)))
    assert exact(report, "memory_peak") == approx(46 * GIB, 0.002) and not rules(report)


@pytest.mark.parametrize("extra", ["huge_pool", "gpu_numa_memory"])
def test_with_no_cgroup_memory_that_is_not_the_jobs_is_left_out(report_of, extra):
    cluster = Cluster(cgroup=0, limited=False, **{extra: 64 * GIB})
    report = report_of(cluster, job_of(busy(8, 8 * GIB, 7 * GIB)))
    assert exact(report, "memory_peak") == approx(7 * GIB, 0.01)


@pytest.mark.parametrize("cgroup", [1, 2])
def test_a_job_that_swaps_needs_more_memory_and_not_fewer_cores(report_of, cgroup):
    report = report_of(Cluster(cgroup=cgroup, swap=True), job_of(busy(8, 8 * GIB, 28 * GIB)))
    cause, *others = report["findings"]
    assert cause["rule"] == "swapping" and "--mem" in cause["advice"]
    assert all(finding["follows"] == "swapping" for finding in others)


@pytest.mark.parametrize("cgroup", [1, 2])
def test_a_job_that_was_killed_reached_its_limit(report_of, cgroup):
    part = busy(1, 60 * MIB, 44 * MIB, 3)
    part.work += busy(1, 60 * MIB, 400 * MIB, 1).work
    report = report_of(Cluster(cgroup=cgroup), job_of(part))
    assert rules(report) == ["out_of_memory"]
    assert report["metrics"]["memory_usage"]["value"] == approx(1, 0.01)


def test_the_last_sample_does_not_repeat_the_peak_of_a_step_that_is_over(report_of, tmp_path):
    part = busy(1, 8 * GIB, 7 * GIB, 3)
    part.work += [Work(anon=0, has_step=False)] * 3
    # The step is not the batch script, so the job goes on without it.
    job = job_of(part, step="step_0")
    assert report_of(Cluster(), job)["metrics"]["memory_peak"]["value"] == 7 * GIB
    [file] = tmp_path.glob("archive/n0/*.jsl")
    *_, last = live_file.read(file)
    assert last.marked("end") and not last.values["job"]["1"].get("used_max")


# ---- Missing time ----


def test_the_mean_of_what_was_seen_bounds_nothing(report_of, programs, tmp_path):
    job = job_of(Part(1, GIB, [Work((1,))] + [Work()] * 4))
    report = report_of(Cluster(interval=8), job, outages={0: range(2, 9)})
    usage = report["metrics"]["cpu_usage"]
    assert (usage["value"], usage["bound"]) == (approx(0.2, 0.001), "lower")
    assert report["quality"]["coverage"] == approx(0.2, 0.001)
    assert "80% of the job" in programs.show(tmp_path, 1)


def test_memory_that_grew_while_the_daemon_was_down(report_of):
    part = busy(1, 1000 * MIB, 30 * MIB, 11)
    part.work += busy(1, 1000 * MIB, 300 * MIB, 1).work
    report = report_of(Cluster(), job_of(part), outages={0: range(12, 20)})
    assert report["metrics"]["memory_peak"]["bound"] == "lower"
    assert not any("--mem=" in finding["advice"] for finding in report["findings"])


def test_a_job_whose_last_samples_have_not_arrived(report_of, programs, build, tmp_path):
    job = job_of(Part(4, 8 * GIB, [Work()] + busy(4, 8 * GIB, 7 * GIB).work))
    report = report_of(Cluster(), job, outages={0: range(2, 20)})
    assert (report["state"], report["quality"]["coverage"]) == ("COMPLETED", approx(1 / 13, 0.01))
    text = programs.show(tmp_path, 1, env=clock_at(build, 3905))
    assert not rules(report) and "ends early" in text and "--wait" in text


# ---- Files of release 0.1.0, and of TACC Stats ----


def released(jobstats, folder):
    where = ["-a", folder / "archive", "--accounting", folder / "sacct.txt"]
    return json.loads(jobstats("show", 1, *where, "--format=json").stdout)


@pytest.mark.parametrize(
    "case, figures, first",
    [
        ("exclusive", {"memory_usage": 150 / 180}, []),
        ("flagged-request", {"memory_usage": 0.939}, []),
        ("resized", {"memory_usage": 0.875, "cpu_usage": 1}, []),
        ("uneven-nodes", {"memory_usage": 0.9}, []),
        ("smt-one-core", {"core_usage": 1}, []),
        ("smt-rank-a-core", {"core_usage": 1}, []),
        ("smt-cores-counted", {"cpu_usage": 1}, []),
        ("unconfined", {"cpu_usage": 1}, []),
        ("whole-node", {"cpu_usage": 1}, []),
        ("shm-no-cgroup", {"memory_peak": 46 * GIB}, []),
        ("swapping", {}, ["swapping"]),
    ],
)
def test_released_files(jobstats, data, case, figures, first):
    report = released(jobstats, data / "cases" / case)
    assert {name: exact(report, name) for name in figures} == approx(figures, 0.01)
    assert rules(report)[:1] == first


def test_released_files_of_a_shared_gpu(jobstats, data):
    assert released(jobstats, data / "cases/gpu-shards")["metrics"]["gpu_usage"]["shared"]


def test_released_files_of_huge_pages(jobstats, data):
    """They do not say whose the pages were, or how large."""
    report = released(jobstats, data / "cases/huge-pages")
    peak = report["metrics"]["memory_peak"]
    assert (peak["value"], peak["bound"]) == (approx(45 * GIB, 0.01), "estimate")
    assert not rules(report)


def test_stampedes_largest_waste_is_a_job_that_spins(jobstats, data):
    first = Answers(jobstats, data / "stampede").objects("audit")[0]
    assert (first["job"], rules(first)[0]) == ("1830387", "spinning")
