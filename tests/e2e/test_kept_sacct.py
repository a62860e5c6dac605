"""sacct is asked only for what a question needs, and for nothing twice."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest
from booked_jobs import sampled
from service import Service
from tacc_writer import T0, Answers

DAY = 86400

# It notes its options, and gives the jobs of a JSON file that lie in the period.
SACCT = """#!/usr/bin/python3
import calendar, json, pathlib, sys, time
here = pathlib.Path(sys.argv[0]).parent
given = dict(word.split("=", 1) for word in sys.argv if "=" in word)
def moment(name, otherwise):
    text = given.get(name, "now")
    return otherwise if text == "now" else calendar.timegm(time.strptime(text, "%Y-%m-%dT%H:%M:%S"))
since, until = moment("--starttime", 0), moment("--endtime", time.time())
with open(here / "calls", "a") as calls:
    print(json.dumps([since, until, given.get("--user"), given.get("--jobs")]), file=calls)
steps = "--allocations" not in sys.argv
if until - since > float((here / "patience").read_text()) or steps and (here / "busy").exists():
    time.sleep(60)
for job in json.loads((here / "jobs").read_text()):
    if "." in job["JobID"] and not steps:
        continue
    if job["Start"] <= until and job.get("End", until) >= since:
        cells = (job.get(name, "") for name in given["--format"].split(","))
        print(*cells, sep=given["--delimiter"])
"""


class Sacct:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "sacct").write_text(SACCT)
        (folder / "sacct").chmod(0o755)
        (folder / "patience").write_text("inf")
        self.knows(ended("1", 0), ended("2", 5 * DAY))

    def knows(self, *jobs):
        (self.folder / "jobs").write_text(json.dumps(jobs))

    def calls(self):
        """Those since the last look, as [since, until, users, job]."""
        log = self.folder / "calls"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return [json.loads(line) for line in lines]


def ended(job, start, state="COMPLETED"):
    times = {"Start": T0 + start, "End": T0 + start + 600}
    return {"JobID": job, "User": "ann", "State": state, **times}


@pytest.fixture
def sacct(answers, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("JOBSTATS_CONFIG", str(tmp_path / "config"))
    (tmp_path / "config").write_text("[archive]\naccounting = sacct\nsacct_timeout = 2\n")
    sampled(answers.path, "n1", "1", 0, 600)
    return Sacct(tmp_path / "bin")


def jobs(answers, *options):
    return [(run["job"], run.get("state")) for run in answers.objects("list", *options)]


def test_only_the_job_user_or_period_in_question(answers, sacct):
    assert answers.show("1")["user"] == "ann"
    assert [call[3] for call in sacct.calls()] == ["1"]
    assert answers.show("1")["user"] == "ann" and sacct.calls() == []

    period = "--since", T0 + 4 * DAY, "--until", T0 + 6 * DAY
    assert jobs(answers, "--user=ann", *period) == [("2", "COMPLETED")]
    [call] = sacct.calls()
    assert call == [pytest.approx(T0 + days * DAY, abs=2) for days in (4, 6)] + ["ann", None]
    assert jobs(answers, "--user=ann", *period) and sacct.calls() == []
    assert jobs(answers, *period) and len(sacct.calls()) == 1  # other users may have had jobs too

    jobs(answers, "--since", T0 + 3 * DAY, "--until", T0 + 7 * DAY)
    assert [round((call[1] - call[0]) / DAY) for call in sacct.calls()] == [1, 1]


def test_the_service_asks_only_for_a_user_s_own_jobs(prefix, answers, sacct):
    words = ["-a", answers.path, "--accounting", "sacct"]
    with Service(prefix, *words, settings="coordinator = cora bio") as made:
        assert [run["job"] for run in made.get("ann", "/v1/jobs").rows()] == ["1", "2"]
        made.get("bob", "/v1/jobs", user="ann")
        made.get("cora", "/v1/jobs")
    assert [call[2] for call in sacct.calls()] == ["ann", "bob", None]


def test_a_job_that_had_not_ended_is_asked_about_again(answers, sacct):
    period = "--since", T0 + DAY, "--until", T0 + 2 * DAY
    sacct.knows({"JobID": "3", "State": "RUNNING", "Start": T0 + DAY})
    assert jobs(answers, *period) == [("3", "RUNNING")]
    sacct.knows(ended("3", DAY, "FAILED") | {"End": T0 + 9 * DAY})
    assert jobs(answers, *period) == [("3", "FAILED")]


def test_the_writer_keeps_the_answers_in_the_archive(answers, sacct):
    answers.run("index")
    assert min(call[0] for call in sacct.calls()) == pytest.approx(T0, abs=2)
    shutil.rmtree(answers.path / ".jobstats")
    sacct.knows()
    expected = [("1", "COMPLETED"), ("2", "COMPLETED")]
    assert jobs(answers, "--since", T0) == expected
    answers.run("index")
    assert all(call[0] > time.time() - 3600 for call in sacct.calls())
    assert jobs(answers, "--config=/dev/null", "--index=none") == expected


def test_running_jobs_do_not_pile_up_in_the_archive(answers, sacct):
    for minutes in range(10, 13):
        running = {"JobID": "3", "State": "RUNNING", "Start": T0 + DAY}
        sacct.knows(running | {"ElapsedRaw": 60 * minutes})
        answers.run("index")
    assert len(list(answers.path.glob("_summaries/*.jsa"))) == 1
    sacct.calls()
    assert jobs(answers, "--where=elapsed == 12m") == [("3", "RUNNING")]
    assert all(call[0] > time.time() - 3600 for call in sacct.calls())


@pytest.mark.parametrize("command", [["summarize"], ["index", "--rebuild"]])
def test_a_record_that_was_late_is_asked_for_again(answers, sacct, command):
    sacct.knows()
    answers.run("index")
    sacct.knows(ended("1", 0))
    answers.run(*command)
    assert jobs(answers, "--config=/dev/null", "--index=none") == [("1", "COMPLETED")]


def test_a_slow_sacct_is_given_up_but_the_writer_asks_for_less(answers, sacct):
    (sacct.folder / "patience").write_text(str((time.time() - T0) * 0.6))
    assert jobs(answers, "--since", T0) == [("1", None)] and "sacct" in answers.stderr
    answers.run("index")
    assert answers.stderr == "" and len(jobs(answers, "--since", T0)) == 2


def test_steps_are_asked_for_one_job_and_not_for_a_list(answers, sacct):
    sacct.knows(ended("1", 0), ended("1.0", 0, "FAILED"), ended("2", 0))
    (sacct.folder / "busy").touch()
    assert len(jobs(answers, "--since", T0, "--where=cpu_usage > 0 or user == 'ann'")) == 2
    (sacct.folder / "busy").unlink()
    sacct.calls()
    for _ in range(2):
        assert answers.show("2")["steps"] == []
        assert [step["state"] for step in answers.show("1")["steps"]] == ["FAILED"]
    assert [call[3] for call in sacct.calls()] == ["2"]  # this sacct tells of all jobs at once


def test_the_writer_keeps_steps_unless_they_are_too_much(answers, sacct):
    def steps_kept(*command):
        answers.run(*command)
        [shown] = answers.objects("show", "1", "--config=/dev/null", "--index=none")
        return shown["state"], len(shown["steps"])

    sacct.knows()
    answers.run("index")
    sacct.knows(ended("1", 0), ended("1.0", 0))
    (sacct.folder / "busy").touch()
    assert steps_kept("summarize") == ("COMPLETED", 0)
    (sacct.folder / "busy").unlink()
    assert steps_kept("index", "--rebuild") == ("COMPLETED", 1)


def test_the_sample_of_kept_accounting(jobstats):
    answers = Answers(jobstats, Path(__file__).parents[1] / "formats/accounting-1.0")
    runs = answers.objects("list", "--index=none")
    facts = [(run["job"], run["user"], run["end"] - T0) for run in runs]
    assert facts == [("1", "ann", 600), ("2", "ann", 5 * DAY + 600)]
