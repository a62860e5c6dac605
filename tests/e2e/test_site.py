"""The simulated site of bench/site, and what jobstats says of it."""

import collections
import csv
import json
import subprocess

import pytest
from faults import STRACE

# An hour around midnight, in which files also end for their size and segments are joined.
SITE = (
    "--start 1700090400 --hosts 3 --cpus 4 --job-seconds 400 --shared-hosts 1 --shared-cpus 6"
    " --shared-job-seconds 200 --round 30 --rotate-size 200000 --running"
)
FORMS = pytest.mark.parametrize("form", ["", "--live", "--packed"])


@pytest.fixture
def simulate(build):
    def run(folder, options):
        command = [build / "tests/helper-site", folder, *options.split()]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return folder

    return run


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in files(folder)}


def true_jobs(site):
    """A row for each host of each finished job."""
    jobs = collections.defaultdict(list)
    for path in files(site / "truth"):
        for row in csv.DictReader(path.read_text().splitlines()):
            jobs[row["job"]].append(row)
    return jobs


@FORMS
def test_every_job_has_its_true_values(jobstats, simulate, tmp_path, form):
    site = simulate(tmp_path / "site", f"{SITE} {form} --seconds 3600")
    jobs = true_jobs(site)
    assert any(len(rows) > 1 for rows in jobs.values()) and any("_" in job for job in jobs)
    assert "all sound" in jobstats("check", "-a", site).stdout
    done = jobstats("list", "-a", site, "--sort=cores_used,flops,memory_peak", "--format=json")
    runs = [json.loads(line) for line in done.stdout.splitlines()]
    running = (site / "accounting/running.txt").read_text().splitlines()[1:]
    assert sorted(run["job"] for run in runs) == sorted(
        [*jobs, *(row.split("|")[0] for row in running)]
    )
    for run in (run for run in runs if run["job"] in jobs):
        rows = jobs[run["job"]]
        start, end = float(rows[0]["start"]), float(rows[0]["end"])
        assert (run["start"], run["end"]) == pytest.approx((start, end), abs=1e-4)
        assert (run["user"], run["account"]) == (rows[0]["user"], rows[0]["account"])
        assert run["hosts"] == [row["host"] for row in rows]
        assert run["cores"] == sum(int(row["cores"]) for row in rows)
        true = {
            "cores_used": sum(float(row["cpu_seconds"]) for row in rows) / (end - start),
            "flops": sum(int(row["flops"]) for row in rows) / (end - start),
            "memory_peak": max(int(row["memory_peak"]) for row in rows),
        }
        found = {name: run["metrics"][name]["value"] for name in true}
        assert found == pytest.approx(true, rel=1e-6), run["job"]


@FORMS
def test_growing_in_steps_gives_the_same_files(simulate, tmp_path, form):
    whole = simulate(tmp_path / "whole", f"{SITE} {form} --seconds 3600")
    grown = simulate(tmp_path / "grown", f"{SITE} {form} --seconds 30")
    for seconds in 420, 30, 30, 30, 1830, 30, 30, 1170:
        simulate(grown, f"--seconds {seconds}")
    assert contents(grown) == contents(whole)


def test_a_round_adds_a_segment_for_each_host_and_touches_no_other_file(simulate, tmp_path):
    def identities():
        return {(p, p.stat().st_ino, p.stat().st_mtime_ns) for p in files(site / "archive")}

    site = simulate(tmp_path / "site", f"{SITE} --seconds 300")
    before = identities()
    simulate(site, "--seconds 30")
    assert before < identities() and len(identities() - before) == 4


def test_a_users_earlier_runs_are_found_in_few_pages(jobstats, simulate, tmp_path):
    """On a server, each is a request. The user's runs lie all over the index."""
    options = "--tiny --live --hosts 20 --cpus 2 --widest 1 --job-seconds 172 --interval 600"
    site = simulate(tmp_path / "site", f"{options} --users 100 --seconds 86400")
    jobstats("index", "-a", site)
    job = max(true_jobs(site), key=lambda job: int(job.partition("_")[0]))
    trace = [*STRACE, "-fy", "-o", tmp_path / "trace", "--trace=read,pread64"]
    command = [*trace, jobstats.path, "show", job, "-a", site, "--format=json"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    assert 0 < (tmp_path / "trace").read_text().count("/index.d/") < 40
