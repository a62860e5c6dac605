"""`show --wait`, on a job whose records arrive piece by piece."""

import os
import subprocess
import sys
import time

import pytest
from sampled_node import eventually
from tacc_writer import CPU, T0, job_records, write

SACCT = """
import csv, sys
given = dict(word.split("=", 1) for word in sys.argv if "=" in word)
for row in csv.DictReader(open(sys.argv[1]), delimiter="|"):
    print(*(row.get(name, "") for name in given["--format"].split(",")), sep=given["--delimiter"])
"""


class EndingJob:
    """Job 7 ran on two nodes for 22 seconds, and has just ended. `sacct` logs each question."""

    def __init__(self, answers, folder):
        self.answers, self.folder = answers, folder
        self.start = int(time.time()) - 30
        self.accounting, self.log = folder / "sacct.txt", folder / "asked"
        self.log.write_text("")
        self.account(None)
        self.program(
            "sacct", f"{sys.executable} -Sc '{SACCT}' {self.accounting} \"$@\"; echo >>{self.log}"
        )

    def program(self, name, script):
        (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / name).chmod(0o755)

    def account(self, state):
        end = "Unknown" if state == "RUNNING" else self.start + 22
        row = f"7|{state}|{self.start}|{end}|00:00:22|2|n[1-2]\n" if state else ""
        (self.folder / "new").write_text(f"JobID|State|Start|End|Elapsed|NNodes|NodeList\n{row}")
        (self.folder / "new").rename(self.accounting)

    def ship(self, node, is_last):
        times = [self.start - T0 + second for second in (range(2, 23) if is_last else [0, 1])]
        records = job_records(
            7, times, lambda _, t: [f"cpu 0 {100 * t} 0 0 0"], not is_last, is_last
        )
        made = write(self.folder / "outbox", node, [CPU], records)
        (self.answers.path / node).mkdir(exist_ok=True)
        made.rename(self.answers.path / node / made.name)

    def show(self, *options, **how):
        text = self.answers.run("show", 7, "--accounting", self.accounting, *options, **how)
        return " ".join(text.split())

    def await_looks(self):
        """Three questions are more than one look asks, so one look has seen the latest change."""
        before = len(self.log.read_text())
        eventually(lambda: len(self.log.read_text()) >= before + 3)


@pytest.fixture
def job(answers, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return EndingJob(answers, tmp_path)


def finish(job):
    for node in "n1", "n2":
        job.ship(node, False)
        job.ship(node, True)
    job.account("COMPLETED")


def test_data_that_is_on_its_way_is_said_to_end_early(job):
    job.account("COMPLETED")
    for node in "n1", "n2":
        job.ship(node, False)
    text = job.show()
    assert "ran for 22s" in text and "The data ends early: it stops after 1s on n1" in text
    assert "Add --wait" in text
    text = job.show("--wait", 0.1)
    assert text.count("The data ends early") == 1 and "--wait" not in text


@pytest.mark.parametrize("lacking", ["a node", "an end", "the final state", "nothing"])
def test_what_it_waits_for(job, lacking):
    job.account("RUNNING" if lacking == "the final state" else "COMPLETED")
    for node in ["n1"] if lacking == "a node" else ["n1", "n2"]:
        job.ship(node, False)
        if (lacking, node) != ("an end", "n2"):
            job.ship(node, True)
    assert ("The data ends early" in job.show("--wait", 0)) == (lacking != "nothing")
    job.show("--wait", 0, "--format=json")
    assert ("data ends early" in job.answers.stderr) == (lacking != "nothing")


def test_a_job_that_never_comes_is_an_error(job):
    assert job.show("--wait", 0.1, status=1) == "" and "no job '7'" in job.answers.stderr
    assert job.show("--wait", "soon", status=2) == "" and "--wait" in job.answers.stderr


def test_a_job_that_never_ran_has_nothing_to_wait_for(job):
    job.accounting.write_text(
        f"JobID|State|Start|End|NodeList\n7|CANCELLED|None|{T0}|None assigned\n"
    )
    assert "ends early" not in job.show("--wait", 0)


@pytest.mark.parametrize("index", ["auto", "none"])
def test_it_sees_what_arrives_while_it_waits(job, jobstats, index):
    command = [jobstats.path, "show", "7", "-a", job.answers.path, f"--index={index}"]
    command += ["--accounting=sacct", "--wait=60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as show:
        job.await_looks()
        finish(job)
        text = show.communicate()[0]
    assert "COMPLETED" in text and "100.0% of 2 cores" in text and "ends early" not in text


def test_it_sees_a_file_of_accounting_change_while_it_waits(job, jobstats):
    """sacct knows nothing of the job here, and only shows when the command has looked."""
    finish(job)
    job.account("RUNNING")
    job.program("sacct", f"echo >>{job.log}")
    command = [jobstats.path, "show", "7", "-a", job.answers.path, "--wait=60"]
    command += ["--accounting=sacct", f"--accounting={job.accounting}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as show:
        job.await_looks()
        job.account("COMPLETED")
        assert "Job 7 (COMPLETED)" in show.communicate()[0]
