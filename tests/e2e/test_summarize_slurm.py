"""jobstats summarize --slurm, on a real Slurm cluster."""

import json
import shutil

import pytest
from booked_jobs import book, row, sampled
from slurm_cluster import INSIDE

pytestmark = pytest.mark.system

FOLDER = 'it\'s $(touch planted); "here"'
JOBS = range(9000, 9030)


def test_a_failed_shard_is_reported_and_rerun_alone(cluster):
    home = cluster.folder / "home"
    for job in JOBS:
        sampled(home / FOLDER, f"c{job}", str(job), job * 20, job * 20 + 1200, usage=0.5)
    book(home / "`touch planted`", *(row(str(job), job * 20, job * 20 + 1200) for job in JOBS))

    def at_home(script, *words):
        path = f"PATH={cluster.prefix}/bin:$PATH"
        return cluster.run("sh", "-c", f"cd {INSIDE}/home && {path} && {script}", "sh", *words)

    def jobstats(*words):
        text = at_home('jobstats "$@"', *words, "-a", FOLDER, "--format=json")
        return [json.loads(line) for line in text.splitlines()]

    # The shards are held, so that one can be cancelled before it has done anything.
    options = ["--accounting", "`touch planted`", "--slurm=3", "--sbatch=--hold"]
    [sent] = jobstats("summarize", *options)
    assert (sent["runs"], sent["shards"]) == (len(JOBS), 3)
    array, merge = sent["array_job"], sent["merge_job"]
    cluster.run("scontrol", "release", merge)
    assert cluster.describe(merge)[0]["Dependency"].startswith(f"afterany:{array}")
    cluster.run("scancel", f"{array}_2")
    cluster.run("scontrol", "release", f"{array}_1,{array}_3")
    cluster.wait()

    assert cluster.describe(merge)[0]["JobState"] == "FAILED"
    report = (home / f"jobstats-merge-{merge}.out").read_text()
    [complaint] = [line for line in report.splitlines() if "shard" in line]
    assert "shard 2/3 failed" in complaint
    rerun = at_home(complaint.split("To rerun it:")[1])
    assert "summarized now" in rerun and "up to date" not in rerun
    [merged] = jobstats("summarize", "--merge=3")
    assert merged["current"] == len(JOBS)

    [sent] = jobstats("summarize", "--slurm=2", "--force")
    cluster.wait()
    assert cluster.describe(sent["merge_job"])[0]["JobState"] == "COMPLETED"
    assert len(list((home / FOLDER).glob("_summaries/2*"))) == 1
    for host in (home / FOLDER).glob("c*"):
        shutil.rmtree(host)
    left = jobstats("list", "--where", "cpu_usage == 0.5", "--user=ann")
    assert [run["job"] for run in left] == list(map(str, JOBS))
    assert not (home / "planted").exists()
