"""Findings about jobs on a real Slurm cluster, and what comes of following their advice."""

import json
import re
import time

import pytest
from sampled_node import eventually
from slurm_cluster import INSIDE, UID

pytestmark = pytest.mark.system

MIB = 2**20
GENEROUS = "--mem=900", "--time=30"
FILES = (
    "mkdir $SLURM_JOB_ID; cd $SLURM_JOB_ID; seq 8000 | xargs touch;"
    "dd if=/dev/zero of=big bs=2M count=100 oflag=dsync; cat big big >/dev/null"
)
# Each script, and the MiB that it needs.
SCRIPTS = {
    "steady": ("load 0 150 3", 150),
    "spike": ("load 0 40 80 & sleep 3; load 0 400; kill $!", 440),
    "files": (f"load 0 100 2; {FILES}; load 0 100 3; rm big", 100),
}


@pytest.fixture(scope="module", autouse=True)
def short_jobs_are_judged(cluster):
    cluster.judge_short_jobs(1)


def show(cluster, job, accounting=True):
    """The cluster has no database, so what the controller knows is written as sacct would."""
    (known,) = cluster.describe(job)
    names = {"JobID": "JobId", "State": "JobState", "Start": "StartTime", "End": "EndTime"}
    names |= {"Elapsed": "RunTime", "Timelimit": "TimeLimit", "AllocCPUS": "NumCPUs"}
    names |= {"NNodes": "NumNodes", "AllocTRES": "TRES", "NodeList": "NodeList"}
    rows = ["|".join(names), "|".join(known[name] for name in names.values()), ""]
    (cluster.folder / "sacct.txt").write_text("\n".join(rows))
    options = ["--config", f"{INSIDE}/etc/daemon.conf", "-a", f"{INSIDE}/spool", "--format=json"]
    options += ["--accounting", f"{INSIDE}/sacct.txt"] * accounting
    return json.loads(cluster.jobstats("show", job, *options))


def findings(shown):
    return {finding["rule"]: finding for finding in shown["findings"]}


def test_jobs_that_follow_the_advice_complete_and_get_it_no_more(cluster):
    first = {name: cluster.submit(script, *GENEROUS) for name, (script, _) in SCRIPTS.items()}
    killed = cluster.submit("exec load 0 400", "--mem=60")
    cluster.wait()

    shown = show(cluster, killed)
    assert shown["metrics"]["memory_usage"]["value"] == pytest.approx(1, abs=0.02)
    assert "reached its limit" in findings(shown)["out_of_memory"]["message"]

    again = {}
    for name, (script, need) in SCRIPTS.items():
        shown = show(cluster, first[name])
        # A mark within 2% and 4 MiB of a reading is put down to page tables.
        assert 0.97 * need <= shown["metrics"]["memory_peak"]["value"] / MIB < need + 30, name
        found = findings(shown)
        options = " ".join(found[rule]["sbatch"] for rule in ("excess_memory", "excess_time"))
        assert [option.split("=")[0] for option in options.split()] == ["--mem", "--time"], name
        again[name] = cluster.submit(script, *options.split())
    cluster.wait()

    for name, (_, need) in SCRIPTS.items():
        shown = show(cluster, again[name])
        assert shown["state"] == "COMPLETED", name
        assert not findings(shown).keys() & {"excess_memory", "excess_time", "out_of_memory"}, name
        last = cluster.samples(shown["hosts"][0], again[name])[-1].values["job"][again[name]]
        assert last["oom_kills"] == 0 and need < last["limit"] / MIB <= 1.5 * need, name


def test_a_suspended_job_is_judged_on_the_time_that_it_ran(cluster):
    def recorded(key):
        rows = [sample.values["job"].get(job, {}) for sample in cluster.samples("n01", job)]
        return max((row.get(key, 0) for row in rows), default=0) / 1e6

    job = cluster.submit("load 30 20", "-w", "n01")
    eventually(lambda: recorded("user") > 0.5, timeout=60)
    before = time.time()
    cluster.run("scontrol", "suspend", job)
    try:
        eventually(lambda: recorded("suspended") > 4, timeout=60)
        during = show(cluster, job, accounting=False)
    finally:
        cluster.run("scontrol", "resume", job)  # a frozen process would outlast the cluster
    cpu_time = recorded("user")
    eventually(lambda: recorded("user") > cpu_time + 0.5, timeout=60)
    assert recorded("suspended") < time.time() - before
    cluster.run("scancel", job)
    cluster.wait()

    after = show(cluster, job, accounting=False)
    assert during["quality"]["suspended"] > 4
    assert after["quality"]["suspended"] == pytest.approx(recorded("suspended"))
    ran = after["end"] - after["start"] - recorded("suspended")
    used = after["metrics"]["cpu_usage"]["value"] * ran
    assert used == pytest.approx(recorded("user") + recorded("system"), rel=0.02)


def test_an_allocation_with_no_step_has_nothing_of_its_neighbours(cluster):
    cluster.submit("load 1 200 2", "-w", "n02")
    # Left to Slurm, the limit may be long enough for a finding of its own.
    salloc = "salloc", "-Q", "-w", "n02", "--mem=100", "--time=2", f"--chdir={INSIDE}/home"
    job = cluster.run(*salloc, "sh", "-c", "sleep 3; echo $SLURM_JOB_ID", user=UID).strip()
    cluster.wait()
    shown = show(cluster, job)
    assert shown["metrics"]["cpu_usage"]["value"] == 0
    assert not shown["metrics"].get("memory_peak", {}).get("value")
    assert [rule for rule, found in findings(shown).items() if not found.get("follows")] == ["idle"]


def show_array(cluster, array):
    names = {"JobIDRaw": "JobId", "State": "JobState", "Start": "StartTime", "End": "EndTime"}
    names |= {"Submit": "SubmitTime", "Elapsed": "RunTime", "Timelimit": "TimeLimit"}
    names |= {"AllocCPUS": "NumCPUs", "AllocTRES": "TRES", "NodeList": "NodeList"}
    rows = [["JobID", *names]] + [
        [f"{array}_{task['ArrayTaskId']}", *(task[name] for name in names.values())]
        for task in cluster.describe(array)
    ]
    (cluster.folder / "sacct.txt").write_text("".join("|".join(row) + "\n" for row in rows))
    options = ["--config", f"{INSIDE}/etc/daemon.conf", "-a", f"{INSIDE}/spool", "--format=json"]
    options += ["--accounting", f"{INSIDE}/sacct.txt"]
    return json.loads(cluster.jobstats("show", f"array:{array}", *options))


def test_one_large_task_of_an_array_is_named_and_can_be_run_apart(cluster):
    script = "exec load 3 $((SLURM_ARRAY_TASK_ID == 2 ? 300 : 40))"
    uneven = cluster.submit(script, "--array=1-3", "--mem=400", "--time=2")
    twin = cluster.submit("exec load 3 300", "--array=1-3", "--mem=400", "--time=2")
    cluster.wait()

    assert show_array(cluster, twin)["findings"] == []
    first = show_array(cluster, uneven)["findings"][0]
    assert first["rule"] == "large_task" and f"{uneven}_2 used" in first["message"]

    own, rest = re.search(r"sbatch (--array=2 \S+) .* only (\w+)", first["advice"]).groups()
    parts = [own.split(), ["--array=1,3", f"--mem={rest}"]]
    again = [cluster.submit(script, "--time=2", *options) for options in parts]
    cluster.wait()
    for array in again:
        shown = show_array(cluster, array)
        assert shown["state"] == "COMPLETED" and shown["findings"] == []
