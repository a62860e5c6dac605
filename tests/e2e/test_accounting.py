"""The forms of accounting, through `list` and `show`."""

import csv
import gzip
import io
import json
import os
import signal

import pytest
from tacc_writer import CPU, T0, Answers, job_records, write

HEADERLESS = (
    "JobID JobIDRaw User Account State Start End AveCPU AveDiskRead AveDiskWrite AveRSS AveVMSize "
    "ElapsedRaw ExitCode Layout MaxRSS MaxVMSize MinCPU ReqCPUS ReqMem ReqNodes Reservation Submit "
    "Suspended SystemCPU TimelimitRaw UserCPU NodeList Partition AllocTRES Priority JobName"
).replace(" ", ",")
FORMULA = "=SUM(1,2) a|b `q`"


@pytest.fixture
def ask(jobstats, tmp_path):
    (tmp_path / "archive").mkdir()
    return Answers(jobstats, tmp_path / "archive")


def listed(ask, path, *options):
    runs = ask.objects("list", "--accounting", path, *options)
    assert ask.stderr == ""
    return runs


def shown(ask, job, path, *options):
    [run] = ask.objects("show", job, "--accounting", path, *options)
    return run


def part(run, *names):
    return tuple(run.get(name) for name in names)


@pytest.mark.parametrize(
    "name",
    [
        "sacct-P.txt",
        "sacct-p-trailing.txt",
        "sacct-default.txt",
        "sacct-D-X-P-fields.txt",
        "sacct-X-P-fields-epoch.txt",
        "sacct.json.gz",
    ],
)
def test_every_form_of_sacct_tells_the_same(ask, data, name):
    runs = {run["job"]: run for run in listed(ask, data / "accounting" / name)}
    assert not any("." in job for job in runs)
    cut = name == "sacct-default.txt"
    assert part(runs["13"], "name", "state") == ("=SUM(1,2)+" if cut else FORMULA, "FAILED")
    assert part(runs["14"], "name", "account", "partition") == ("new\nline", "physics", "batch")
    assert part(runs["12"], "name", "state") == ("oom", "OUT_OF_MEMORY")
    assert runs["26"]["state"] == "RUNNING"


def test_json_and_text_agree_on_every_run(ask, data):
    def runs(name):
        facts = ("job", "start", "node_list", "user", "name", "nodes", "cores", "memory_request")
        return [
            part(run, *facts) for run in listed(ask, data / "accounting" / name) if run["start"]
        ]

    assert runs("sacct.json.gz") == runs("sacct-D-X-P-fields.txt")
    assert len(runs("sacct.json.gz")) == 26


@pytest.mark.parametrize(
    ("name", "job", "user", "state", "start", "nodes"),
    [
        ("sacct-D-X-P-fields.txt", "4_1", "alice", "COMPLETED", 1798195331, 1),
        ("sacct-D-X-P-fields.txt", "5", "alice", "COMPLETED", 1798195331, 1),
        ("sacct-D-X-P-fields.txt", "9@1", "alice", "REQUEUED", 1798195341, 1),
        ("sacct-pending-array.txt", "28_1", "alice", "CANCELLED", 1798195638, 1),
        ("xdmod-slurm.log", "4103947", "unknown", "TIMEOUT", 1435460150, 32),
        ("xdmod-slurm-arrays.log", "4103947_100", "unknown", "TIMEOUT", 1435460150, 32),
        ("xdmod-slurm-running.log", "3451067", "noror", "RUNNING", 1593545048, 1),
        ("sge.log", "22947", "jdoe", "COMPLETED", 1311095354, 1),
        ("uge.log", "4437956", "gpuowner", "COMPLETED", 1652111622, None),
        ("pbs.log", "6.edge.ccr.buffalo.edu", "jonesm", "COMPLETED", 1261425023, 4),
        ("pbs.log", "2994", "anonuser", "COMPLETED", 1453766281, 5),
        ("../nehalem/tacc_jobs_completed", "20", "1", "COMPLETED", 1414794601, 1),
    ],
)
def test_public_files(ask, data, name, job, user, state, start, nodes):
    path = data / "accounting" / name
    assert listed(ask, path)
    run = shown(ask, job, path)
    assert part(run, "user", "state", "start", "nodes") == (user, state, start, nodes)


def test_headerless_with_steps(ask, data):
    path = data / "accounting/sacct-headerless-with-steps.txt"
    ask.run("list", "--accounting", path, status=1)
    assert "--accounting-columns" in ask.stderr
    ids = [line.split("|")[0] for line in path.read_text().splitlines()]
    runs = listed(ask, path, "--accounting-columns", HEADERLESS)
    assert len(runs) == sum("." not in job for job in ids)
    run = shown(ask, 973821, path, "--accounting-columns", HEADERLESS)
    assert part(run, "user", "name", "node_list") == ("ec-aaaaa", "command", "c1-28")


def test_files_beside_the_archive_are_found(jobstats, data):
    run = Answers(jobstats, data / "stampede").show(1835740)
    assert part(run, "name", "account", "state") == ("co::no", "TG-DMR130077", "COMPLETED")


@pytest.mark.parametrize("name", ["2023-11-14.txt", "accounting/2023-11-14.txt.gz"])
def test_a_daily_file_gives_samples_their_job(jobstats, tmp_path, name):
    records = job_records(0, [0, 600, 1200], lambda _, t: [f"cpu 0 {t * 50} 0 0 0"], False, False)
    write(tmp_path / "archive", "n1", [CPU], records)
    text = f"JobID|User|Start|End|NodeList\n7|ada|{T0}|{T0 + 1200}|n1\n".encode()
    (tmp_path / "accounting").mkdir()
    (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    run = Answers(jobstats, tmp_path).show(7)
    assert (run["user"], run["metrics"]["cpu_usage"]["value"]) == ("ada", 0.5)


@pytest.mark.parametrize(
    ("delimiter", "encoding"), [(",", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-16")]
)
def test_a_spreadsheets_copy(ask, tmp_path, delimiter, encoding):
    name = 'Zoë, "one";\ttwo'
    (tmp_path / "sacct").write_text(f"JobID|JobName|Start|NodeList\n7|{name}|{T0}|n[1,3]\n")
    text = io.StringIO()
    rows = [["Jobs"], [], ["JOBID", "Job name", "start", "Nodelist"]]
    rows.append([7, name, "11/14/2023 10:20 PM", "n[1,3]"])
    csv.writer(text, delimiter=delimiter).writerows(rows)
    (tmp_path / "copy").write_bytes(text.getvalue().encode(encoding))
    [run] = listed(ask, tmp_path / "copy")
    assert part(run, "name", "start", "node_list") == (name, T0, "n[1,3]")
    assert [run] == listed(ask, tmp_path / "sacct")


def test_ambiguous_dates_and_bad_rows_are_named(ask, tmp_path):
    path = tmp_path / "jobs.csv"
    path.write_text("JobID,Start\n7,01/02/2024 00:00\nseven,\n8,02/02/2024 00:00\n")
    ask.run("list", "--accounting", path, status=1)
    assert "jobs.csv: line 2" in ask.stderr and "--accounting-dates" in ask.stderr
    runs = ask.objects("list", "--accounting", path, "--accounting-dates", "dmy")
    assert [run["start"] for run in runs] == [1706745600, 1706832000]
    assert "line 3" in ask.stderr and "'seven' is not a job id" in ask.stderr


def test_a_failing_sacct_is_quoted(ask, tmp_path, monkeypatch):
    (tmp_path / "sacct").write_text("#!/bin/sh\necho 'the database is down' >&2\nexit 1\n")
    (tmp_path / "sacct").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    ask.run("list", "--accounting", "sacct", status=None)
    assert "sacct failed: the database is down" in ask.stderr
    os.remove(tmp_path / "sacct")
    ask.run("list", "--accounting", "sacct", status=None)
    assert "cannot run sacct" in ask.stderr


def test_exports_carry_the_facts(ask, tmp_path):
    write(ask.path, "n1", [CPU], job_records(7, [0, 600], lambda *_: ["cpu 0 1 0 0 0"]))
    (tmp_path / "jobs").write_text(f"JobID|JobName|ReqMem\n7|{FORMULA}|1G\n")
    text = ask.run("export", 7, "--format", "json", "--accounting", tmp_path / "jobs")
    facts = json.loads(text)["facts"]
    assert part(facts, "name", "memory_request") == (FORMULA, str(2**30))
    (tmp_path / "jobs").write_text(f"JobID|Start|End|NodeList\n8|{T0 - 900}|{T0 - 800}|n9\n")
    ask.run("export", 8, "-o", tmp_path / "8.csv", "--accounting", tmp_path / "jobs", status=1)
    assert "no samples" in ask.stderr


@pytest.mark.parametrize(
    ("elapsed", "limit"),
    [
        ("0:30", "13:00"),
        ("12:30:00 AM", "1:00:00 PM"),
        ("0,020833333", "0.541666667"),
        ("0 days 00:30:00", "0 days 13:00:00"),
        ("30:00", "780:00"),
    ],
)
def test_durations_that_a_spreadsheet_respelt(ask, tmp_path, elapsed, limit):
    path = tmp_path / "jobs.csv"
    path.write_text(f"JobID;Start;End;Elapsed;Timelimit\n7;{T0};{T0 + 1800};{elapsed};{limit}\n")
    [run] = listed(ask, path)
    assert part(run, "elapsed", "time_limit") == (1800, 13 * 3600)


def test_a_limit_without_seconds_that_the_job_outran(ask, tmp_path):
    path = tmp_path / "jobs.csv"
    path.write_text(f"JobID,Start,End,Timelimit\n7,{T0},{T0 + 1800},2:00\n8,{T0},{T0 + 150},2:00\n")
    assert {run["job"]: run["time_limit"] for run in listed(ask, path)} == {"7": 7200, "8": 120}


def test_a_whole_pbs_array_is_no_job_beside_its_tasks(ask, tmp_path):
    line = f"11/14/2023 23:00:00;E;7[{{}}].server;start={T0} end={T0 + 60} Exit_status=0\n"
    (tmp_path / "log").write_text("".join(map(line.format, (1, 2, ""))))
    assert [run["job"] for run in listed(ask, tmp_path / "log")] == ["7[1].server", "7[2].server"]


def test_a_workbook_is_named_as_one(ask, tmp_path):
    (tmp_path / "jobs.xlsx").write_bytes(b"PK\3\4\x14\0\6\0[Content_Types].xml")
    ask.run("list", "--accounting", tmp_path / "jobs.xlsx", status=1)
    assert "jobs.xlsx: it is a workbook" in ask.stderr


@pytest.mark.parametrize("status", [0, 1])
def test_prune_heeds_sacct_though_sigchld_is_ignored(jobstats, tmp_path, monkeypatch, status):
    records = job_records("7", [0, 600], lambda _, t: [f"cpu 0 {t} 0 0 {t}"])
    write(tmp_path / "text", "n1", [CPU], records)
    jobstats("pack", tmp_path / "text", "-o", tmp_path / "archive")
    [samples] = tmp_path.glob("archive/n1/*.jsp")
    (tmp_path / "sacct").write_text(f"#!/bin/sh\necho 'the database is down' >&2\nexit {status}\n")
    (tmp_path / "sacct").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    done = jobstats(
        *("prune", "-a", tmp_path / "archive", "--older-than=1d", "--accounting=sacct"),
        status=status,
        preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
    )
    assert samples.exists() == ("the database is down" in done.stderr) == bool(status)


@pytest.mark.parametrize(
    ("asked", "mebibytes"),
    [("2147486648Mn", 24000), ("2147486648", 24000), ("2048.00Tn", 20000), ("3000Mn", 3000)],
)
def test_slurms_old_flag_for_memory_per_core(ask, tmp_path, asked, mebibytes):
    path = tmp_path / "jobs.txt"
    path.write_text(
        "JobID|Start|End|NNodes|AllocCPUS|ReqMem|ReqTRES\n"
        f"7|{T0}|{T0 + 60}|1|8|{asked}|cpu=8,mem=20000M\n"
    )
    assert [run["memory_request"] for run in listed(ask, path)] == [mebibytes << 20]


def test_no_request_in_an_old_public_log_is_absurd(ask, data):
    runs = ask.objects("list", "--accounting", data / "accounting/xdmod-phillips.log.gz")
    per_node = [run["memory_request"] / run["nodes"] for run in runs if "memory_request" in run]
    assert len(per_node) > 4000 and max(per_node) < 2**40


@pytest.mark.parametrize(("size", "count"), [("1gw", 8 << 30), ("5W", 40), ("1gb", 1 << 30)])
def test_pbs_counts_memory_in_words_too(ask, tmp_path, size, count):
    words = f"start={T0} end={T0 + 60} Exit_status=0 Resource_List.mem={size}"
    (tmp_path / "log").write_text(f"11/14/2023 23:00:00;E;7.server;{words}\n")
    assert [run["memory_request"] for run in listed(ask, tmp_path / "log")] == [count]


@pytest.mark.parametrize("delimiter", ["^|^", "@", "~~", "|;|", "%"])
def test_any_delimiter_of_sacct(ask, tmp_path, delimiter):
    rows = [("JobID", "User", "Start", "End", "JobName"), (7, "ada", T0, T0 + 60, "a|b")]
    (tmp_path / "jobs").write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows))
    [run] = listed(ask, tmp_path / "jobs")
    assert part(run, "job", "user", "end", "name") == ("7", "ada", T0 + 60, "a|b")


JSON_JOB = {"job_id": 7, "user": "ada", "time": {"start": T0, "end": T0 + 60}}


@pytest.mark.parametrize("indent", [None, 2])
def test_json_below_a_login_banner(ask, tmp_path, indent):
    text = json.dumps({"meta": {}, "jobs": [JSON_JOB]}, indent=indent)
    (tmp_path / "jobs").write_text(f"Welcome\n{{ your jobs: see squeue }}\n\n{text}\n")
    assert [part(run, "job", "user") for run in listed(ask, tmp_path / "jobs")] == [("7", "ada")]


def test_a_name_that_looks_like_json_stays_a_name(ask, tmp_path):
    name = "x\n" + json.dumps({"jobs": [JSON_JOB]})
    (tmp_path / "jobs").write_text(f"JobID|JobName|Start|End\n8|{name}|{T0}|{T0 + 60}\n")
    assert [part(run, "job", "name") for run in listed(ask, tmp_path / "jobs")] == [("8", name)]


def test_grid_engines_json_lines_are_named(ask, tmp_path):
    (tmp_path / "jobs").write_text('{"job_number":7,"task_number":1,"owner":"ada"}\n')
    ask.run("list", "--accounting", tmp_path / "jobs", status=1)
    assert "Grid Engine's accounting as JSON lines" in ask.stderr


def lsf_record(job, hosts=("2*n1", "2*n2"), start=T0, status=64, waited=0, task=0, reason=0):
    def listing(names):
        return " ".join([str(len(names)), *(f'"{name}"' for name in names)])

    return (
        f'"JOB_FINISH" "10.1" {T0 + 60} {job} 5001 0 4 {T0 - 5} 0 0 {start} "ada" "normal" '
        + '"" ' * 9
        + f'{listing(["n9"])} {listing(hosts)} {status} 60.0 "a ""b"" c" "run"" 1" '
        + "-1 " * 19
        + f'"" "lab" {waited} 4 "" "" {task} 0 0 "" "" "" "" 0 "" {reason} ""\n'
    )


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_lsfs_log(ask, tmp_path, newline):
    records = [
        '"JOB_RESIZE" "10.1" 1 2\n',
        lsf_record(1).replace("run", "sacct -o state,jobid,user,end"),  # which is no header
        lsf_record(2, ["n1"] * 600 + ["n2"], status=32, waited=3 << 8, task=5),
        lsf_record(3, status=32, waited=9, reason=5),
    ]
    (tmp_path / "lsb.acct").write_text("".join(records), newline=newline)
    runs = listed(ask, tmp_path / "lsb.acct")
    assert [part(run, "job", "state", "exit_code") for run in runs] == [
        ("1", "COMPLETED", "0:0"),
        ("2[5]", "FAILED", "3:0"),
        ("3", "TIMEOUT", "0:9"),
    ]
    names = "user", "account", "partition", "name", "node_list", "nodes", "cores", "start", "end"
    assert {part(run, *names) for run in runs} == {
        ("ada", "lab", "normal", 'a "b" c', "n1,n2", 2, slots, T0, T0 + 60)
        for slots in (4, 601)  # each asked for 4
    }


def test_lsfs_log_grows_and_is_cut_anywhere(ask, tmp_path):
    path, first = tmp_path / "lsb.acct", lsf_record(1)
    last = lsf_record(2, task=12, status=32, reason=14)
    for size in [*range(0, len(last) - 50, 13), *range(len(last) - 50, len(last) + 1)]:
        path.write_text(first + last[:size])
        runs = [part(run, "job", "state") for run in ask.objects("list", "--accounting", path)]
        assert runs[0] == ("1", "COMPLETED")
        assert runs[1:] == [("2[12]", "CANCELLED")] or (
            len(runs) == 1 and ("line 2" in ask.stderr or not size)
        )
    with path.open("a") as file:
        file.write(lsf_record(3) + lsf_record(4, [], start=0, status=32, reason=14))
    assert sorted(run["job"] for run in listed(ask, path)) == ["1", "2[12]", "3", "4"]


def test_a_public_log_of_lsf_reads_as_xdmod_reads_it(ask, data, tmp_path):
    lines = (data / "accounting/lsf.log").read_text().splitlines()
    expected = json.loads((data / "accounting/lsf-expected.json").read_text())
    assert len(lines) == len(expected) == 2
    for number, (line, true) in enumerate(zip(lines, expected, strict=True)):
        (tmp_path / f"log{number}").write_text(line + "\n")
        [run] = listed(ask, tmp_path / f"log{number}")
        ours = part(run, "job", "user", "account", "name", "start", "end", "cores")
        theirs = "job_id user_name project_name job_name start_time event_time num_processors"
        assert tuple(map(str, ours)) == part(true, *theirs.split())
        assert set(run["node_list"].split(",")) == set(true["exec_hosts"])


def test_lsfs_log_may_start_within_a_record(ask, tmp_path):
    (tmp_path / "lsb.acct").write_text(lsf_record(1)[40:] + lsf_record(2))
    runs = ask.objects("list", "--accounting", tmp_path / "lsb.acct")
    assert [run["job"] for run in runs] == ["2"] and "line 1" in ask.stderr
