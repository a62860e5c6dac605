"""jobstats upkeep: summarize, prune if the config says so, and index."""

import json
import shutil
import time

import pytest
from tacc_writer import CPU, T0, job_records, write


def write_archive(jobstats, folder):
    """A job of years ago and one of an hour ago, in a packed file each."""
    for job, start in [("old", 0), ("new", int(time.time()) - T0 - 7200)]:
        records = job_records(job, [start, start + 600], lambda i, _: [f"cpu 0 {i} 0 0 {i}"])
        write(folder / "text", job, [CPU], records)
    jobstats("pack", folder / "text", "-o", folder / "archive")
    return folder / "archive"


def hosts_in(archive):
    return sorted(file.parent.name for file in archive.glob("[a-z]*/*.jsp"))


@pytest.fixture
def archive(jobstats, tmp_path):
    return write_archive(jobstats, tmp_path)


@pytest.fixture
def upkeep(jobstats, archive, tmp_path):
    def run(line, *words, **how):
        (tmp_path / "jobstats.conf").write_text(f"[archive]\npath = {archive}\n{line}\n")
        return jobstats("upkeep", f"--config={tmp_path}/jobstats.conf", *words, **how)

    return run


@pytest.mark.parametrize("line", ["", "keep =", "keep = forever", "[ship]\nkeep = 1d"])
def test_with_no_age_nothing_is_pruned(upkeep, archive, line):
    totals = json.loads(upkeep(line, "--format=json").stdout)
    assert (totals["summarized"], totals["removed"]) == (1, 0)
    assert hosts_in(archive) == ["new", "old"] and (archive / ".jobstats").exists()


def test_with_an_age_old_jobs_keep_only_their_summaries(upkeep, jobstats, archive):
    assert "summarized 2 runs; removed 1 file," in upkeep("keep = 1y", "-a", f"{archive}/").stdout
    assert hosts_in(archive) == ["new"]
    jobstats("show", "old", "-a", archive)


def test_the_age_is_not_for_another_archive(upkeep, archive, tmp_path, monkeypatch):
    other = shutil.copytree(archive, tmp_path / "other")
    assert "nothing is pruned" in upkeep("keep = 1y", "-a", other).stderr
    monkeypatch.setenv("JOBSTATS_ARCHIVE", str(other))
    assert "nothing is pruned" in upkeep("keep = 1y").stderr
    assert hosts_in(other) == hosts_in(archive) == ["new", "old"]


@pytest.mark.parametrize("age", ["6m", "90", "soon"])
def test_a_bad_age_costs_only_the_pruning(upkeep, archive, age):
    assert "jobstats.conf: keep: " in upkeep(f"keep = {age}", status=1).stderr
    assert hosts_in(archive) == ["new", "old"] and (archive / ".jobstats").exists()
