"""Which samples belong to a job, and how hosts' spans make runs."""

import gzip
import os
import shutil
import time

import pytest
from conftest import Program
from tacc_writer import T0, header, record, write

SCHEMA = ["t x,E"]


def samples(*specs):
    """Each is "TIME JOBS [MARK, ...]". The counter equals the time."""
    text = ""
    for spec in specs:
        when, jobs, *rest = spec.split(" ", 2)
        marks = ["%" + mark for mark in rest[0].split(", ")] if rest else []
        text += record(int(when), jobs, *marks, f"t 0 {int(when) + 10**6}")
    return text


def spans(answers, job="1"):
    runs = [run for run in answers.objects("list") if run["job"] == job]
    return sorted((run["start"] - T0, run["end"] - T0) for run in runs)


CASES = {
    "marks": (["0 0", "50 1 begin 1", "600 1", "700 1 end 1", "1200 0"], [(50, 700)]),
    "named before and after": (["0 1", "50 1 begin 1", "700 1 end 1", "701 1"], [(50, 700)]),
    "repeated begin": (["0 1 begin 1", "600 1 begin 1", "900 1 end 1"], [(0, 900)]),
    "repeated end": (["0 1 begin 1", "900 1 end 1", "905 0 end 1"], [(0, 900)]),
    "late repeated end": (["0 1 begin 1", "60 1 end 1", "3000 1 end 1"], [(0, 60)]),
    "a sample without the id": (
        ["0 1 begin 1", "600 0", "900 1 begin 1", "990 1 end 1"],
        [(0, 990)],
    ),
    "replaced, then begun again": (
        ["0 1 begin 1", "9 2 begin 2", "3000 1 begin 1", "3600 1"],
        [(0, 0), (3000, 3600)],
    ),
    "no marks": (["0 -", "600 1", "1200 1", "1800 2"], [(600, 1200)]),
    "no end": (["0 1 begin 1", "600 1", "900 2 begin 2", "1200 2"], [(0, 600)]),
    "no begin": (["0 0", "600 1", "700 1 end 1"], [(600, 700)]),
    "only marks": (["0 0 begin 1", "600 0", "1200 0", "1300 0 end 1", "1800 0"], [(0, 1300)]),
    "only a begin": (["0 0 begin 1", "600 0", "1200 0", "1300 2 begin 2"], [(0, 1200)]),
    "only begins": (["0 0 begin 1", "600 0", "700 0 begin 1"], [(0, 700)]),
    "hidden by another": (["0 1 begin 1", "60 2 begin 2", "600 2", "700 1 end 1"], [(0, 700)]),
    "lists": (["0 2,1", "600 1,3", "1200 3"], [(0, 600)]),
    "requeued": (
        ["0 1 begin 1", "60 1 end 1", "70 1 begin 1", "600 1 end 1"],
        [(0, 60), (70, 600)],
    ),
    "reused": (["0 1", "600 1", "1200 2", "1800 1", "2400 1"], [(0, 600), (1800, 2400)]),
}


@pytest.mark.parametrize("files", ["one", "one a sample"])
@pytest.mark.parametrize("case", CASES)
def test_spans(answers, case, files):
    specs, expected = CASES[case]
    for part in [specs] if files == "one" else [[spec] for spec in specs]:
        write(answers.path, "n1", SCHEMA, samples(*part))
    assert spans(answers) == expected
    for number, (start, end) in enumerate(expected, 1):
        assert answers.values(f"1@{number}", "t", "x")[-1] == end - start


def test_the_latest_run_is_shown_and_the_others_are_named(answers):
    write(answers.path, "n1", SCHEMA, samples("0 1 begin 1", "100 1 end 1"))
    write(answers.path, "n2", SCHEMA, samples("90 1 begin 1", "200 1 end 1"))
    write(answers.path, "n3", SCHEMA, samples("5000 1 begin 1", "5100 1 end 1"))
    assert answers.show("1")["hosts"] == ["n3"]
    assert answers.show("1@1")["hosts"] == ["n1", "n2"]
    assert "1@1" in answers.run("show", "1")
    answers.run("show", "1@3", status=1)
    assert "1@1 to 1@2" in answers.stderr


def test_a_begin_after_a_crash_is_a_new_run(answers):
    write(answers.path, "n1", SCHEMA, samples("0 1 begin 1", "600 1"))
    write(answers.path, "n1", SCHEMA, samples("2000 1 begin 1", "2400 1 end 1"), uptime=100)
    assert spans(answers) == [(0, 600), (2000, 2400)]


def test_an_end_in_another_file_before_the_begin_is_not_the_jobs_end(answers):
    write(answers.path, "n1", SCHEMA, samples("0 1", "600 1 begin 1", "1200 1"))
    write(answers.path, "n1", SCHEMA, samples("100 1 end 1"))
    assert answers.values("1", "t", "x") == [0, 600]


def test_a_node_with_only_an_epilog_makes_no_second_run(answers):
    write(answers.path, "n1", SCHEMA, samples("0 1 begin 1", "700 1 end 1"))
    write(answers.path, "n2", SCHEMA, samples("600 0", "702 0 end 1"))
    run = answers.show("1")
    assert (run["runs"], run["hosts"]) == (1, ["n1", "n2"])
    assert run["quality"]["hosts_with_data"] == 1


def test_one_job_ends_and_the_next_begins_in_the_same_second(answers):
    text = record(0, "1", "%begin 1", "t 0 10") + record(60, "1", "%end 1", "t 0 90")
    text += record(60, "2", "%begin 2", "t 0 3") + record(60, "2", "%end 2", "t 0 5")
    write(answers.path, "n1", SCHEMA, text)
    assert answers.values("1", "t", "x") == [0, 80]
    assert answers.values("2", "t", "x") == [0, 2]
    assert answers.values("2", "t", "x", "--rate") == [None]


@pytest.mark.parametrize("job", ["123_4", "123+0", "6.server.example.edu", "a@b"])
def test_ids_are_taken_as_typed(answers, job):
    write(answers.path, "n1", SCHEMA, samples(f"0 {job} begin {job}", f"9 {job} end {job}"))
    assert answers.show(job)["job"] == job


def test_a_job_across_midnight_counts_the_interval_between_its_files(answers):
    write(answers.path, "n1", SCHEMA, samples("0 1 begin 1", "300 1"), name="20231114.gz")
    write(answers.path, "n1", SCHEMA, samples("900 1", "1200 1 end 1"), name="20231115")
    assert answers.values("1", "t", "x") == [0, 300, 900, 1200]


@pytest.mark.parametrize("zone", ["America/Chicago", "Australia/Lord_Howe"])
def test_the_readers_zone_moves_no_instant(answers, monkeypatch, zone):
    write(answers.path, "n1", SCHEMA, samples("0 1 begin 1", "1200 1 end 1"))
    monkeypatch.setenv("TZ", zone)
    assert spans(answers) == [(0, 1200)]


def test_a_sample_that_is_found_twice_counts_once(answers):
    text = samples("0 1 begin 1", "600 1", "1200 1", "1500 1 end 1")
    path = write(answers.path, "n1.example.org", SCHEMA, text)
    os.link(path, path.with_name("current"))
    write(answers.path, "n1.example.org", SCHEMA, text, name="1.gz", folder="n2")
    write(answers.path, "n1.example.org", SCHEMA, samples("600 1", "1200 1"), name="2")
    path.with_name("3").write_text(path.read_text() * 2 + samples("600 1"))
    run = answers.show("1")
    assert (run["hosts"], run["runs"], run["quality"]["samples"]) == (["n1"], 1, 4)
    assert [problem["kind"] for problem in run["quality"]["problems"]] == ["stray"]
    assert answers.values("1", "t", "x") == [0, 600, 1200, 1500]


@pytest.mark.parametrize("order", ["bac", "cab", "acb", "bcab"])
@pytest.mark.parametrize("store", [bytes, gzip.compress])
def test_tacc_files_that_were_joined_in_the_wrong_order(answers, order, store):
    pieces = {"a": ["0 1 begin 1", "600 1"], "b": ["1200 1", "1800 1"], "c": ["2400 1 end 1"]}
    text = "".join(header("n1", SCHEMA) + samples(*pieces[name]) for name in order)
    write(answers.path, "n1", SCHEMA, "", name=str(T0)).write_bytes(store(text.encode()))
    time.sleep(0.03)  # the scan keeps no samples of a file that has only just changed
    assert answers.values("1", "t", "x", "--index=none") == [0, 600, 1200, 1800, 2400]


def test_hosts_that_share_a_short_name_stay_apart(answers):
    for host in "n1.a.org", "n1.b.org", "n2.a.org":
        write(answers.path, host, SCHEMA, samples("0 1 begin 1", "600 1 end 1"))
    assert answers.show("1")["hosts"] == ["n1.a.org", "n1.b.org", "n2"]
    assert {row[1] for row in answers.rows("1", "t", "x", "--host", "n2.a.org")} == {"n2"}


def test_one_file_may_hold_two_hosts(answers):
    text = samples("0 1 begin 1", "600 1 end 1")
    (answers.path / "both").write_text(header("n1", SCHEMA) + text + header("n2", SCHEMA) + text)
    assert answers.show("1")["hosts"] == ["n1", "n2"]


def test_a_job_is_running_while_its_samples_are_fresh(answers):
    now = int(time.time()) - T0
    write(answers.path, "n1", SCHEMA, samples(f"{now - 630} 1 begin 1", f"{now - 30} 1"))
    write(answers.path, "n2", SCHEMA, samples("0 2 begin 2", "600 2"))
    assert [answers.show(job)["running"] for job in "12"] == [True, False]


def test_both_kinds_of_file_in_one_job(answers, build, tmp_path):
    convert = Program(build / "tests/helper-convert")
    write(answers.path, "n1", SCHEMA, samples("0 1 begin 1", "600 1"), name="1.gz")
    for host, text in [
        ("n1", samples("1200 1", "1800 1 end 1")),
        ("n2", samples("0 1 begin 1", "600 1", "1200 1", "1800 1 end 1")),
    ]:
        source = write(tmp_path / "text", host, SCHEMA, text)
        (answers.path / host).mkdir(exist_ok=True)
        convert(source, answers.path / host / "2.jsl")
    shutil.rmtree(tmp_path / "text")
    assert answers.values("1", "t", "x") == [0, 600, 1200, 1800] * 2
