"""audit, usage and top."""

import csv
import io
import os
import pty
import random
import re
import select
import shutil
import subprocess
import time

import pytest
from made_job import Host, MadeJob, stamp, with_gpus
from tacc_writer import CPU, T0, Answers, job_records, write
from test_index import files_opened, indexed

# job: user, account, cores, percent busy (None: no samples). Each runs for two hours.
JOBS = {
    "1": ("u1", "a1", 4, 100),
    "2": ("u1", "a1", 4, 50),
    "3": ("=SUM(1,2)", "a2", 16, 0),
    "4": ("u3", "a2", 8, None),
}


def add_job(archive, job, cores, percent_at, times, **marks):
    busy = [0]
    for before, after in zip(times, times[1:]):
        busy.append(busy[-1] + percent_at(before) * (after - before))

    def lines(row, _):
        return [f"cpu {core} {busy[row] + 1} 0 0 0" for core in range(cores)]

    write(archive, f"n{job}", [CPU], job_records(job, times, lines, **marks))


@pytest.fixture
def day(answers):
    rows = ["JobID|User|Account|State|Start|End|NNodes|NCPUS|NodeList"]
    for job, (user, account, cores, percent) in JOBS.items():
        rows.append(f"{job}|{user}|{account}|COMPLETED|{stamp(0)}|{stamp(7200)}|1|{cores}|n{job}")
        if percent is not None:
            add_job(answers.path, job, cores, lambda _, p=percent: p, range(0, 7201, 600))
    path = answers.path.parent / "sacct.txt"
    path.write_text("\n".join(rows) + "\n")
    return answers, ("--accounting", path)


def test_audit_puts_the_largest_waste_first(day):
    answers, accounting = day
    runs = answers.objects("audit", *accounting)
    assert [(run["job"], run["wasted_core_hours"]) for run in runs] == [("3", 32), ("2", 4)]
    shown = answers.objects("show", "3", *accounting)[0]
    for member in "start", "end", "hosts", "user", "metrics", "findings":
        assert runs[0][member] == shown[member]
    assert runs[0]["quality"]["hosts_with_data"] == 1
    text = answers.run("audit", *accounting)
    assert "Jobs with findings: 2 of 4." in text and "What 1 of the jobs did is not known" in text
    assert "GPU" not in text


@pytest.mark.parametrize("form", ["csv", "json"])
def test_a_limited_audit_is_the_start_of_the_whole_one(answers, form):
    noise = random.Random(1)
    for job in range(1, 41):
        add_job(answers.path, job, noise.randint(1, 9), lambda _: 0, range(0, 7201, 600))
    whole = answers.run("audit", "--format", form).splitlines()
    assert len(whole) == 40 + (form == "csv")
    for limit in 0, 1, 3, 11, 40:
        lines = answers.run("audit", "--format", form, "-n", limit).splitlines()
        assert lines == whole[: limit + (form == "csv")]
    assert "Jobs with findings: 40 of 40." in answers.run("audit", "-n", 3)


def test_audit_counts_gpu_hours_but_keeps_its_csv(jobstats, tmp_path):
    made = MadeJob(jobstats, tmp_path, [with_gpus(90, 0)], AllocTRES="gres/gpu=2")
    [run] = made.objects("audit")
    assert run["wasted_gpu_hours"] == run["findings"][0]["gpu_hours"] == 1
    assert re.search(r"WASTED_GPU_HOURS .*\n.* 1  idle_gpu", made.run("audit"))
    header = made.run("audit", "--format=csv").splitlines()[0]
    assert header == "job,user,nodes,elapsed,wasted_core_hours,findings,message"
    rules = {rule["rule"]: rule for rule in made.objects("schema", "--rules")}
    assert rules["idle_gpu"]["gpu_hours"]
    assert made.run("schema", "--rules", "--format=csv").splitlines()[0].endswith(",advice")


def test_audit_leads_with_the_cause_and_counts_the_largest_finding(jobstats, tmp_path):
    made = MadeJob(jobstats, tmp_path, [Host()])
    made.add_schema_file(
        "rules",
        "[rule cause]\nwhen = nodes > 0\nmessage = Cause.\ncore_hours = 1\n"
        "[rule effect]\nwhen = nodes > 0\nmessage = Effect.\ncore_hours = 3\nfollows = cause\n",
    )
    assert made.run("audit", "--format=csv").endswith(',3,"cause,effect",Cause.\n')
    assert made.run("audit", "--format=csv", "--rule=cause").endswith(',1,"cause,effect",Cause.\n')


@pytest.mark.parametrize(
    "options, jobs",
    [
        (["-n", "1"], ["3"]),
        (["--rule", "idle"], ["3"]),
        (["--user", "u1"], ["2"]),
        (["--since", "2h"], []),
    ],
)
def test_audit_filters(day, options, jobs):
    answers, accounting = day
    assert [run["job"] for run in answers.objects("audit", *accounting, *options)] == jobs


@pytest.mark.parametrize(
    "args, cause",
    [
        (["audit", "--rule", "idel"], "nearest: idle"),
        (["usage", "--by", "colour"], "user, account, partition, program or cluster"),
        (["top", "--every", "0"], "--every"),
        (["top", "--every", "1", "--where", "1 <"], "1 <"),
    ],
)
def test_wrong_usage(answers, args, cause):
    assert answers.run(*args, status=2) == "" and cause in answers.stderr


def test_usage_weighs_cpu_usage_by_what_was_measured(day):
    answers, accounting = day
    columns = "account jobs core_hours share cpu_usage measured_core_hours wasted_core_hours"
    rows = answers.objects("usage", "--by", "account", *accounting)
    assert [[row[name] for name in columns.split()] for row in rows] == [
        ["a2", 2, 48, 0.75, 0, 32, 32],
        ["a1", 2, 16, 0.25, 0.75, 16, 4],
    ]
    by_user = {row["user"]: row["cpu_usage"] for row in answers.objects("usage", *accounting)}
    assert by_user == {"=SUM(1,2)": 0, "u1": 0.75, "u3": None}
    [row] = answers.objects("usage", "--by", "program")
    assert (row["program"], row["jobs"], row["core_hours"]) == (None, 3, 48)


@pytest.mark.parametrize("command", ["audit", "usage"])
def test_a_formula_stays_text(day, command):
    answers, accounting = day
    rows = csv.DictReader(io.StringIO(answers.run(command, *accounting, "--format", "csv")))
    assert next(rows)["user"] == "'=SUM(1,2)"


@pytest.fixture
def running(answers):
    now = int(time.time()) - T0
    times = range(now - 3600, now + 1, 300)
    add_job(answers.path, "11", 4, lambda _: 100, times, end=False)
    add_job(answers.path, "12", 4, lambda t: 100 if t < now - 1800 else 0, times, end=False)
    add_job(answers.path, "13", 4, lambda _: 0, times)
    return answers, times


def test_top_shows_running_jobs_as_they_are_now_the_worst_first(running):
    rows = running[0].objects("top")
    assert [(row["job"], row["cpu_now"], row["cpu_usage"]) for row in rows] == [
        ("12", 0, 0.5),
        ("11", 1, 1),
    ]
    assert "stalled" in rows[0]["findings"] and rows[1]["findings"] == ""
    assert "\x1b" not in running[0].run("top")


@pytest.mark.parametrize(
    "words", [["usage"], ["audit"], ["list", "--sort=-cpu_usage"], ["list", "--where=waste > 0"]]
)
def test_what_the_writer_added_up_of_a_running_job_is_not_read_again(answers, tmp_path, words):
    start = int(time.time()) - T0 - 7200

    def ship(first, end):
        times = range(start + first, start + end, 60)

        def lines(_, time):
            return [f"cpu {core} {10 * time} 0 0 {90 * time}" for core in range(4)]

        return write(answers.path, "n1", [CPU], job_records("11", times, lines, not first, False))

    oldest = ship(0, 3600)
    ship(3600, 7140)
    indexed(answers)
    ship(7140, 7201)
    assert str(oldest) not in files_opened(answers, *words)
    copy = shutil.copytree(answers.path / "n1", tmp_path / "copy/n1").parent
    [row] = answers.objects(*words)
    assert [row] == Answers(answers.jobstats, copy).objects(*words)


def test_top_gives_states_hosts_and_totals(running):
    header, first, _ = running[0].run("top", "--format", "csv").splitlines()
    assert header.endswith(",sample_age,findings,state,hosts") and ",RUNNING,n" in first
    lines = running[0].run("top").splitlines()
    assert lines[2].lower().split()[:5] == ["job", "user", "state", "nodes", "hosts"]
    assert lines[-1] == "total: 2 jobs on 2 nodes, 1 with findings; 8 CPUs, 50% busy now"


def test_top_refreshes_on_a_terminal(running, jobstats):
    answers, times = running
    screen, terminal = pty.openpty()

    def wait_for(text):
        seen, deadline = b"", time.time() + 60
        while text not in seen:
            assert time.time() < deadline, seen
            if select.select([screen], [], [], 1)[0]:
                seen += os.read(screen, 65536)
        return seen

    with subprocess.Popen(
        [jobstats.path, "top", "-a", answers.path, "--every", "0.1"], stdout=terminal
    ) as top:
        try:
            assert b"\x1b[2J" in wait_for(b"jobs running: 2")
            add_job(answers.path, "14", 4, lambda _: 100, times, end=False)
            wait_for(b"jobs running: 3")
        finally:
            top.terminate()
    os.close(screen)
    os.close(terminal)


def test_usage_by_program_and_the_jobs_behind_a_row(node, jobstats):
    for job, program in enumerate(("vasp", "lmp", "vasp"), 1):
        node("begin", job, "--set", f"program={program}")
        node("end", job)
    answers = Answers(jobstats, node.spool)
    rows = answers.objects("usage", "--by", "program")
    assert {row["program"]: row["jobs"] for row in rows} == {"vasp": 2, "lmp": 1}
    runs = answers.objects("list", "--where", "program == 'vasp'")
    assert [(run["job"], run["program"]) for run in runs] == [("1", "vasp"), ("3", "vasp")]


def test_usage_without_times_is_unknown_and_not_zero(answers, tmp_path):
    path = tmp_path / "sacct"
    path.write_text("JobID|User|State|NCPUS\n1|ada|COMPLETED|4\n2|bob|PENDING|4\n")
    rows = answers.objects("usage", "--accounting", path)
    assert {row["user"]: row["core_hours"] for row in rows} == {"ada": None, "bob": 0}
    assert "add no core-hours: 1" in answers.stderr
