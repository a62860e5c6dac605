"""Why was my job slow? Jobs with a known fault on a real Slurm, and their healthy twins.

The cluster's two nodes are the same two CPUs, so each job has a noisy neighbour."""

import contextlib
import json
import shutil
import subprocess

import pytest
from slurm_cluster import FILES, INSIDE

pytestmark = pytest.mark.system

TWO_CORES = "-c2", "--mem=140"
RANKS = "-N2", "-n4", "--mem=290"
MPI = "OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo srun --mpi=pmix"
STEP = "srun -c2 slow threads 4"
IN_A_FOLDER = "mkdir $SLURM_JOB_ID; cd $SLURM_JOB_ID; srun"
# name: (the script with the fault, its twin, and the options of both)
JOBS = {
    "underused_step": (
        f"{STEP}; OMP_NUM_THREADS=1 {STEP}; {STEP}",
        f"{STEP}; {STEP}; {STEP}",
        TWO_CORES,
    ),
    "oversubscribed": (
        "OMP_NUM_THREADS=32 srun -c2 slow threads 7",
        "OMP_NUM_THREADS=2 srun -c2 slow threads 7",
        TWO_CORES,
    ),
    "bad_pinning": (
        "OMP_NUM_THREADS=2 OMP_PLACES=cores OMP_PROC_BIND=master srun -c2 slow threads 7",
        "OMP_NUM_THREADS=2 OMP_PLACES=cores OMP_PROC_BIND=false srun -c2 slow threads 7",
        TWO_CORES,
    ),
    "memory_leak": ("srun slow memory 60 60", "srun slow memory 15 11", ("-c1", "--mem=550")),
    "small_files": (
        f"{IN_A_FOLDER} slow files 8 30000",
        f"{IN_A_FOLDER} slow files 8 1",
        ("-c1", "--mem=140"),
    ),
    "full_shm": (
        "load 0 5 2; head -c 90M /dev/zero >/dev/shm/$SLURM_JOB_ID; load 0 5 2; load 0 90",
        "srun slow threads 5",
        ("-c1", "--mem=140"),
    ),
    "straggler": (f"{MPI} slow ranks 8 2", f"{MPI} slow ranks 8", RANKS),
}


class Jobs:
    """Runs all of them at the start."""

    def __init__(self, cluster):
        self.cluster = cluster
        compiler = "mpicc", "-fopenmp", "-D_GNU_SOURCE"
        subprocess.run([*compiler, "-o", cluster.folder / "bin/slow", FILES / "slow.c"], check=True)
        cluster.judge_short_jobs(2)
        self.ids = {}
        for rule, (faulty, twin, options) in JOBS.items():
            # Files and their inodes count as memory, and cannot be freed until they are on disk.
            room = ["--mem=400"] * (rule == "small_files")
            with cluster.slow_disks() if rule == "straggler" else contextlib.nullcontext():
                with_fault = cluster.submit(faulty, *options, *room)
                self.ids[rule] = with_fault, cluster.submit(twin, *options)
                cluster.wait()

    def report(self, subject, *options):
        place = "--config", f"{INSIDE}/etc/daemon.conf", "-a", f"{INSIDE}/spool"
        return self.cluster.jobstats("show", subject, *place, *options)

    def show(self, subject):
        return json.loads(self.report(subject, "--format=json"))

    def first_finding(self, rule):
        return self.show(self.ids[rule][0])["findings"][0]


@pytest.fixture(scope="module")
def jobs(cluster):
    made = Jobs(cluster)
    yield made
    shutil.rmtree(cluster.folder / "home" / made.ids["small_files"][0])


@pytest.mark.parametrize("rule", JOBS)
def test_the_first_finding_names_the_cause(jobs, rule):
    faulty = jobs.ids[rule][0]
    found = jobs.show(faulty)["findings"]
    assert [finding["rule"] for finding in found[:1]] == [rule], jobs.report(faulty)


@pytest.mark.parametrize("rule", JOBS)
def test_its_healthy_twin_has_no_finding(jobs, rule):
    twin = jobs.ids[rule][1]
    shown = jobs.show(twin)
    assert shown["findings"] == [], jobs.report(twin)
    assert shown["end"] - shown["start"] > 4 and shown["metrics"]["cpu_usage"]["value"] > 0


def test_findings_name_their_step_rank_and_node(jobs):
    assert jobs.first_finding("underused_step")["step"] == "1"
    straggler = jobs.first_finding("straggler")
    assert [straggler[part] for part in ("step", "rank", "host")] == ["0", "2", "n02"]


def test_the_advice_is_what_the_twin_did(jobs):
    assert "OMP_NUM_THREADS=2," in jobs.first_finding("oversubscribed")["advice"]
    assert "OMP_NUM_THREADS=2 srun" in jobs.first_finding("underused_step")["advice"]
    advice = jobs.first_finding("bad_pinning")["advice"]
    assert "OMP_PROC_BIND=false" in advice and "srun --cpus-per-task=2," in advice


def test_an_oom_names_what_was_killed_and_when(jobs):
    shown = jobs.show(jobs.ids["memory_leak"][0])
    [kill] = [finding for finding in shown["findings"] if finding["rule"] == "out_of_memory"]
    assert (kill["follows"], kill["step"]) == ("memory_leak", "0")
    assert "slow was killed" in kill["message"]
    assert "slow was killed" in shown["findings"][0]["message"]
    assert shown["start"] + 12 < kill["time"] <= shown["end"]
