"""Which record of accounting goes with which run. Each test runs with and without the index."""

import os

import pytest
from booked_jobs import book, row, sampled
from tacc_writer import T0, Answers

DAY = 86400


@pytest.fixture(params=["auto", "none"])
def site(request, jobstats, tmp_path, monkeypatch):
    """A folder that holds archive/, and a file called `accounting` once there is one."""
    monkeypatch.setenv("JOBSTATS_INDEX", request.param)
    answers = Answers(jobstats, tmp_path)
    answers.archive, answers.accounting = tmp_path / "archive", tmp_path / "accounting"
    answers.archive.mkdir()
    return answers


def outline(site, *keys):
    return [tuple(run.get(key) for key in keys) for run in site.objects("list")]


def test_facts_of_the_public_jobs(site, data):
    site.path = data / "stampede"
    run = site.show("1835740")
    assert (run["account"], run["name"], run["state"]) == ("TG-DMR130077", "co::no", "COMPLETED")
    assert (run["nodes"], run["cores"], run["time_limit"], len(run["hosts"])) == (14, 224, 21600, 5)
    site.path = data / "nehalem"  # its samples begin as accounting says that it ended
    assert outline(site, "job", "name", "hosts")[1] == ("20", "jobname-nehalem", ["compute-0-1"])


def test_each_run_of_a_requeued_job_gets_its_own_record(site):
    sampled(site.archive, "n1", "7", 0, 1200)
    sampled(site.archive, "n2", "7", 1201, 3601)
    book(site.accounting, row("7", 1201, 3601, hosts="n2"), row("7", 0, 1200, state="REQUEUED"))
    assert outline(site, "run", "state", "hosts") == [
        (1, "REQUEUED", ["n1"]),
        (2, "COMPLETED", ["n2"]),
    ]
    assert site.show("7@1")["state"] == "REQUEUED"


def test_a_record_of_the_last_run_alone_is_not_given_to_the_first(site):
    sampled(site.archive, "n1", "7", 0, 1200)
    sampled(site.archive, "n2", "7", 1200, 3600)
    book(site.accounting, row("7", 1198, 3600, hosts="n2"))
    assert outline(site, "state") == [(None,), ("COMPLETED",)]


def test_a_reused_id_is_another_run_with_no_samples(site):
    sampled(site.archive, "n1", "7", 0, 1200)
    book(site.accounting, row("7", -400 * DAY, -399 * DAY, user="bob"))
    assert outline(site, "user", "hosts") == [("bob", []), (None, ["n1"])]


@pytest.mark.parametrize("labels", [("4_1", "4_1"), ("5", "5"), ("4_1", "5")])
def test_an_array_task_answers_to_both_ids(site, labels):
    for host, label in zip(("n1", "n2"), labels, strict=True):
        sampled(site.archive, host, label, 0, 1200)
    book(site.accounting, row("4_1", 0, 1200, raw="5", hosts="n[1-2]", nodes=2))
    assert outline(site, "job", "raw_id", "hosts") == [("4_1", "5", ["n1", "n2"])]
    assert site.show("5") == site.show("4_1") == site.show("5@1")
    assert site.show("5")["quality"]["shared_hosts"] == 0


def test_accounting_finds_samples_that_carry_no_id(site):
    for host, usage in ("n1", 0.25), ("n2", 0.75), ("n3", 1):
        sampled(site.archive, host + ".example.edu", "0", 0, 3 * DAY, usage)
    book(site.accounting, row("7", DAY + 100, DAY + 3600, hosts="n[1-2]", nodes=2))
    run = site.show("7")
    assert (run["hosts"], run["start"], run["end"]) == (
        ["n1", "n2"],
        T0 + DAY + 600,
        T0 + DAY + 3600,
    )
    assert run["metrics"]["cpu_usage"]["value"] == pytest.approx(0.5)
    assert "carry no job id" in site.stderr


def test_it_adds_hosts_where_no_prolog_ran_but_takes_no_other_jobs_samples(site):
    sampled(site.archive, "n1", "7", 0, 1800)
    sampled(site.archive, "n2", "0", 0, 3600)
    sampled(site.archive, "n3", "8", 0, 3600)
    book(site.accounting, row("7", 0, 1800, hosts="n[1-3]", nodes=3))
    run = site.show("7")
    assert (run["hosts"], run["end"]) == (["n1", "n2"], T0 + 1800)


def test_a_host_list_that_comes_later_is_used(site):
    sampled(site.archive, "n1", "0", 0, 3600)
    (site.path / "tacc_jobs_completed").write_text(
        f"7:100:bio::{T0}:{T0 + 1800}:{T0}:normal:60:work:COMPLETED:1:1\n"
    )
    assert site.show("7")["hosts"] == []
    (site.path / "2023/11/14").mkdir(parents=True)
    (site.path / "2023/11/14/hostlist.7").write_text("n1\nn1\n")
    assert site.show("7")["hosts"] == ["n1"]


def test_the_end_beats_what_was_said_while_it_ran(site):
    sampled(site.archive, "n1", "7", 0, 1200)
    book(site.path / "2023-11-14.txt", row("7", 0, 1200, state="FAILED"))
    book(site.path / "2023-11-15.txt", row("7", 0, None, state="RUNNING"))
    book(site.path / "2023-11-13.txt", row("7", None, None, state="PENDING"))
    assert outline(site, "state", "running") == [("FAILED", False)]


def test_accounting_from_another_time_zone_is_matched_and_pointed_out(site):
    sampled(site.archive, "n1", "7", 0, 1200)
    book(site.accounting, row("7", -6 * 3600, 1200 - 6 * 3600))
    assert site.show("7")["user"] == "ann"
    assert "-6 hours" in site.stderr


def test_a_job_with_no_samples_is_safe_in_every_command(site, tmp_path):
    book(site.accounting, row("7", 0, 1200), row("8", None, None, state="PENDING"))
    assert site.run("list").count("(no samples)") == 2
    assert outline(site, "job", "start") == [("8", None), ("7", T0)]
    for job in "7", "8":
        assert site.show(job)["metrics"]["cpu_usage"]["value"] is None
        assert site.show(job)["findings"] == []
        text = site.run("show", job)
        assert "no samples" in text and "1970" not in text
        site.run("series", job, "cpu", "user", status=1)
        assert "no samples" in site.stderr
        kinds = "npz", "csv", "json", "msgpack", "sqlite", "trace", "tacc"
        commands = [["export", job, "--format", kind, "-o", tmp_path / kind] for kind in kinds]
        commands += [["plot", job, "cpu_usage"], ["plot", job, "cpu", "user"], ["schema", job]]
        for command in [*commands, ["report", job, "-o", tmp_path / "report.html"]]:
            assert site.jobstats(*command, "-a", site.path, status=None).returncode in (0, 1)


def test_a_bad_row_is_a_warning_every_time(site):
    book(site.accounting, row("7", 0, 1200), "nonsense|x\n", row("8", 0, 1200))
    for _ in range(2):
        assert outline(site, "job") == [("7",), ("8",)]
        assert site.stderr.count("line 3") == 1
        site.show("8")
        assert site.stderr.count("line 3") == 1


def test_accounting_from_options_pipes_and_the_config(site, jobstats, tmp_path):
    sampled(site.archive, "n1", "7", 0, 1200)
    one, two = book(tmp_path / "one", row("7", 0, 1200)), book(tmp_path / "two", row("8", 0, 5))
    assert len(site.objects("list", "--accounting", one, "--accounting", two)) == 2
    assert outline(site, "job", "user") == [("7", None)]  # they are not remembered
    assert "ann" in site.run("show", "7", "7", "--accounting", "-", input=one.read_text())
    (tmp_path / "bare").write_text("7|zoe\n")
    bare = "--accounting", tmp_path / "bare", "--accounting-columns"
    assert site.objects("list", *bare, "JobID,User")[0]["user"] == "zoe"
    assert site.objects("list", *bare, "JobID,Account")[0]["account"] == "zoe"
    site.run("list", "--accounting", tmp_path / "missing", status=1)
    assert "missing: No such file" in site.stderr

    config = tmp_path / "jobstats.conf"
    config.write_text(f"[archive]\npath = {site.archive}\naccounting = {one}\n")
    assert "ann" in jobstats("list", "--config", config).stdout
    sampled(tmp_path / "other", "n1", "7", 0, 1200)
    assert "ann" not in jobstats("list", "--config", config, "-a", tmp_path / "other").stdout
    config.write_text("")  # no archive at all
    assert "ann" in jobstats("list", "--config", config, "--accounting", two).stdout


def test_sacct_is_asked_and_its_failure_costs_only_the_facts(site, tmp_path, monkeypatch):
    sampled(site.archive, "n1", "7", 0, 1200)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    sacct = tmp_path / "bin/sacct"
    sacct.parent.mkdir()
    said = {"JobID": "7", "User": "ann", "Start": str(T0), "End": str(T0 + 1200)}
    sacct.write_text(
        "#!/usr/bin/python3\nimport sys\n"
        "given = dict(word.split('=', 1) for word in sys.argv if '=' in word)\n"
        f"print(*({said}.get(name, '') for name in given['--format'].split(',')),\n"
        "      sep=given['--delimiter'])\n"
    )
    sacct.chmod(0o755)
    assert site.objects("show", "7", "--accounting", "sacct")[0]["user"] == "ann"
    assert site.objects("list", "--accounting", "sacct", "--since", T0)[0]["user"] == "ann"
    sacct.write_text("#!/bin/sh\nexit 1\n")
    sampled(site.archive, "n2", "8", 0, 1200)
    assert site.objects("show", "8", "--accounting", "sacct")[0]["hosts"] == ["n2"]
    assert "sacct" in site.stderr


def test_an_epilog_after_the_end_still_gives_its_facts(node, jobstats):
    node("begin", "7", "--set", "program=melt", "--set", "partition=first")
    node("end", "7")
    node("end", "7", "--set", "user=ada", "--set", "exit_code=3:0", "--set", "partition=second")
    run = Answers(jobstats, node.spool).show("7")
    assert (run["runs"], run["user"], run["exit_code"]) == (1, "ada", "3:0")
    assert (run["program"], run["partition"]) == ("melt", "first")


def test_tasks_of_a_grid_engine_array_meet_their_accounting(answers, tmp_path):
    rows = ""
    for task in 2, 3:
        sampled(answers.path, f"n{task}", f"7.{task}", 0, 1200)
        fields = [
            "all.q",
            f"n{task}",
            "staff",
            "ada",
            f"task{task}",
            7,
            "sge",
            0,
            T0,
            T0,
            T0 + 1200,
        ]
        fields += [0] * 20 + ["NONE", "none", "NONE", 1, task, 0, 0, 0, "NONE", 0, "NONE", 0, 0, 0]
        rows += ":".join(map(str, fields)) + "\n"
    (tmp_path / "sge").write_text(rows)
    runs = answers.objects("list", "--accounting", tmp_path / "sge")
    assert [(run["job"], run["name"], run["hosts"]) for run in runs] == [
        ("7.2", "task2", ["n2"]),
        ("7.3", "task3", ["n3"]),
    ]
