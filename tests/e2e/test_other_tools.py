"""`show --format seff` and `export --format js1`, which stand in for other tools' output."""

import base64
import gzip
import json
import shutil

from made_job import GIB, Host, MadeJob
from tacc_writer import Answers
from test_arrays import Site
from test_formats import FORMATS

GPU = "gpu utilization memory_used,U=B memory_total,U=B"


def seff(answers, job="1"):
    return answers.run("show", job, "--format", "seff")


def decode(line):
    assert line.startswith("JS1:")
    return json.loads(gzip.decompress(base64.b64decode(line[4:].rstrip("\n"), validate=True)))


def js1(answers, job="1"):
    return decode(answers.run("export", job, "--format", "js1"))


def test_seff_has_seffs_lines(jobstats, tmp_path):
    hosts = [Host([1] * 4, 9 * GIB), Host([0.5] * 4, GIB // 2)]
    cells = {"User": "root", "Cluster": "east", "State": "FAILED", "ExitCode": "3:0"}
    assert seff(MadeJob(jobstats, tmp_path, hosts, 4 * 3600, **cells)).splitlines() == [
        "Job ID: 1",
        "Cluster: east",
        "User/Group: root/root",
        "State: FAILED (exit code 3)",
        "Nodes: 2",
        "Cores per node: 4",
        "CPU Utilized: 1-00:00:00",
        "CPU Efficiency: 75.00% of 1-08:00:00 core-walltime",
        "Job Wall-clock time: 04:00:00",
        "Memory Utilized: 9.50 GB",
        "Memory Efficiency: 47.50% of 20.00 GB (10.00 GB/node)",
    ]


def test_seff_of_tasks_in_each_state(jobstats, tmp_path):
    site = Site(jobstats, tmp_path)
    site.add("9_1", usage=[1], NCPUS=1)
    site.add("9_2", State="RUNNING", End="Unknown", sampled=False)
    site.add_unstarted("9_3")
    first = seff(site, "9_1")
    assert first.startswith("Job ID: 1001\nArray Job ID: 9_1\nCluster: east\n")
    assert "\nCores: 1\nCPU Utilized: 01:00:00\n" in first
    running = seff(site, "9_2")
    assert "State: RUNNING\n" in running and running.endswith("misleading for RUNNING jobs.\n")
    assert "CPU Utilized: unknown\nCPU Efficiency: unknown of " in running
    assert "Memory Utilized: unknown\nMemory Efficiency: unknown of 40.00 GB" in running
    assert seff(site, "9_3").endswith("Efficiency not available for jobs in the PENDING state.\n")
    site.run("show", "array:9", "--format=seff", status=1)
    assert "for one job or one task" in site.stderr
    assert site.run("export", "9_2", "--format=js1") == "JS1:None\n"


def gpu_job(jobstats, folder):
    busy = Host([1, 1, 0, 0], 9 * GIB).gauges(GPU, "GPU-a", 80, 3 * GIB, 40 * GIB)
    busy.gauges(GPU, "GPU-b", 0, GIB, 40 * GIB)
    return MadeJob(jobstats, folder, [busy, Host([0] * 4, GIB), None], AllocTRES="gres/gpu=2")


def test_js1_has_each_node_and_gpu_that_is_known(jobstats, tmp_path):
    node = {"cpus": 4, "total_memory": 10 * GIB}
    gpus = {
        "gpu_total_memory": {"0": 40 * GIB, "1": 40 * GIB},
        "gpu_used_memory": {"0": 3 * GIB, "1": GIB},
        "gpu_utilization": {"0": 80, "1": 0},
    }
    assert js1(gpu_job(jobstats, tmp_path)) == {
        "total_time": 3600,
        "gpus": 2,
        "nodes": {
            "n0": {**node, "total_time": 7200, "used_memory": 9 * GIB, **gpus},
            "n1": {**node, "total_time": 0, "used_memory": GIB},
        },
    }


def test_js1_has_the_shape_of_princetons_own(jobstats, tmp_path, data):
    def shape(value):
        if not isinstance(value, dict):
            return isinstance(value, int | float)
        return {key if not key.isdigit() else "0": shape(one) for key, one in value.items()}

    ours = js1(gpu_job(jobstats, tmp_path))
    for line in (data / "accounting/js1-reportseff.txt").read_text().split():
        theirs = decode(line)
        assert theirs.keys() == ours.keys()
        for node in theirs["nodes"].values():
            assert shape(node).items() <= shape(ours["nodes"]["n0"]).items()


def test_js1_leaves_out_what_is_unknown(jobstats, tmp_path):
    job = MadeJob(jobstats, tmp_path / "a", [Host()], ReqMem="")
    assert job.run("export", "1", "--format=js1") == "JS1:None\n" and "n0 is left out" in job.stderr
    job = MadeJob(jobstats, tmp_path / "b", [None], seconds=20)
    assert job.run("export", "1", "--format=js1") == "JS1:Short\n"


def test_js1_gives_no_count_of_gpus_that_would_be_taken_for_idle(jobstats, tmp_path):
    host = Host([1] * 4).gauges(GPU, "GPU-a", 80, GIB, 40 * GIB).gauges(GPU, "GPU-b", 90, GIB, 0)
    job = MadeJob(jobstats, tmp_path, [host], AllocTRES="gres/gpu=2")
    made = js1(job)
    assert made["gpus"] is None and "GPUs lack figures" in job.stderr
    assert made["nodes"]["n0"]["gpu_utilization"] == {"0": 80, "1": 90}
    assert "gpu_total_memory" not in made["nodes"]["n0"]


def test_both_work_for_a_pruned_run(jobstats, tmp_path):
    hosts = [Host([0.5] * 4).gauges(GPU, f"GPU-{n}", 30 * n, GIB, 40 * GIB) for n in (1, 2)]
    job = MadeJob(jobstats, tmp_path, hosts, AllocTRES="gres/gpu=2")
    jobstats("pack", job.path, "-o", tmp_path / "packed")
    job.path = tmp_path / "packed"
    before, lines = js1(job), seff(job)
    job.run("prune", "--older-than=30d")
    assert job.show("1")["pruned"]
    for node in before["nodes"].values():
        del node["gpu_total_memory"]
    assert before["gpus"] == 2
    assert (js1(job), seff(job)) == (before | {"gpus": None}, lines)


def test_js1_of_a_released_summary(jobstats, tmp_path):
    shutil.copytree(FORMATS / "archive-0.1.0", tmp_path / "site")
    answers = Answers(jobstats, tmp_path / "site")
    made, usage = js1(answers, "1000"), answers.show("1000")["metrics"]["cpu_usage"]["value"]
    busy = [node["total_time"] / node["cpus"] for node in made["nodes"].values()]
    assert abs(sum(busy) / len(busy) / made["total_time"] - usage) < 0.001
