"""The files that jobstats report writes. test_report_browser.py looks at them."""

import json
import os
import re

import pytest
from pictured_jobs import ODD_TEXTS, STEP, write_host, write_many_hosts, write_three_hosts
from tacc_writer import T0, Answers


@pytest.fixture
def answers(jobstats, tmp_path, monkeypatch):
    for folder in "archive", "out":
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "out")
    return Answers(jobstats, tmp_path / "archive")


def busy(core, step):
    return 1


def data_of(path):
    with open(path, encoding="utf-8") as page:
        return json.loads(re.search(r'application/json">(.*?)</script>', page.read(), re.S)[1])


def test_a_page_holds_what_show_says(answers):
    write_three_hosts(answers.path)
    assert answers.run("report", 7) == "job-7.html\n"
    page, shown = data_of("job-7.html"), answers.show(7)
    for member in "hosts", "metrics", "findings", "quality":
        assert page[member] == shown[member]
    assert [host["gaps"] for host in page["timeline"]["hosts"]] == [[], [[1800, 3600]], []]
    with open("job-7.html", encoding="utf-8") as file:
        assert answers.run("report", 7, "-o", "-") == file.read()
    assert os.listdir() == ["job-7.html"]


def test_any_id_gets_a_file_of_its_own_inside_the_folder(answers, tmp_path):
    ids = [text.replace(",", ";") for text in ODD_TEXTS]
    ids += ["..", "/tmp/x", "index", "a/b", "a~2fb", "é", "x" * 200 + "1", "x" * 200 + "2"]
    for i, job in enumerate(ids):
        write_host(answers.path, f"h{i}", busy, job=job, steps=2)
    answers.run("report", "-o", "site")
    runs = data_of("site/index.html")["runs"]
    assert sorted(run["job"] for run in runs) == sorted(ids)
    assert sorted(os.listdir("site")) == sorted(["index.html"] + [run["page"] for run in runs])
    for run in runs:
        assert re.fullmatch(r"job-[\w+.~-]+\.html", run["page"], re.A)
        assert data_of("site/" + run["page"])["job"] == run["job"]
    assert answers.run("report", "../x") == "job-..~2fx.html\n"
    assert sorted(os.listdir()) == ["job-..~2fx.html", "site"]
    assert sorted(os.listdir(tmp_path)) == ["archive", "out"]


def test_a_site_takes_filters_and_has_a_page_for_each_run(answers):
    day = 86400
    write_host(answers.path, "a", busy)
    write_host(answers.path, "b", busy, start=day)
    write_host(answers.path, "c", busy, job="8", start=2 * day)
    answers.run("report", "-o", "early", "--until", T0 + day + STEP)
    assert sorted(os.listdir("early")) == ["index.html", "job-7.html", "job-7@2.html"]
    assert data_of("early/job-7@2.html")["hosts"] == ["b"]
    answers.run("report", "-o", "none", "--since", T0 + 9 * day)
    assert "no job matches" in answers.stderr and data_of("none/index.html")["runs"] == []


def test_a_job_that_fails_does_not_stop_the_site(answers):
    for job in "123":
        write_host(answers.path, "h" + job, busy, job=job)
    os.makedirs("site/job-2.html")
    answers.run("report", 1, 2, 3, 404, "-o", "site", status=1)
    assert "job-2.html" in answers.stderr and "404" in answers.stderr
    pages = [run.get("page") for run in data_of("site/index.html")["runs"]]
    assert pages == ["job-1.html", None, "job-3.html"]


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        ([], 2, "-o"),
        ([7, "--user", "x"], 2, "not both"),
        ([7, "--peak-flops", "fast"], 2, "--peak-flops"),
        ([7, "--peak-bandwidth", "0"], 2, "--peak-bandwidth"),
        ([7, "--peak-bandwidth", "200Gb/s"], 2, "--peak-bandwidth"),
        ([8], 1, "8"),
        ([7, "-o", "no/such/page.html"], 1, "no/such"),
        (["-o", "no/such"], 1, "no/such"),
    ],
)
def test_a_failure_says_why_and_writes_nothing(answers, args, status, message):
    write_host(answers.path, "a", busy)
    answers.run("report", *args, status=status)
    assert message in answers.stderr and os.listdir() == []


def test_a_mark_from_many_hosts_is_kept_once_and_their_number_is_limited(answers):
    for host in "abc":
        write_host(answers.path, host, busy, steps=600, marks={i: f"s {i}" for i in range(1, 511)})
    answers.run("report", 7)
    page = data_of("job-7.html")
    assert [(mark["text"], mark["hosts"]) for mark in page["marks"]] == [
        (f"s {i}", 3) for i in range(1, 501)
    ]
    assert page["marks_left_out"] == 30


def test_a_thousand_hosts_take_under_5_mb(answers):
    """Their values at full length would take more."""
    write_many_hosts(answers.path, 1000, steps=400, cores=3)
    answers.run("report", 7)
    assert os.path.getsize("job-7.html") < 5_000_000
    page = data_of("job-7.html")
    timeline = page["timeline"]
    assert 2 * 400 * 1000 * len(timeline["charts"]) > 5_000_000
    assert len(timeline["edges"]) == 401 and len(timeline["hosts"]) == 1000
    with_cores = [page["hosts"][host["index"]] for host in timeline["chosen_hosts"]]
    assert with_cores[0] == "n0617" and 1 < len(with_cores) < 1000
