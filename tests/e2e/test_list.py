"""The filters and orders of `jobstats list`."""

import csv
import io
import time

import pytest
from booked_jobs import book, row, sampled
from tacc_writer import T0, Answers

DAY = 86400  # T0 is 2023-11-14 22:20 UTC
NAME = "=SUM(1,2)\x1b[31m"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    archive = root / "archive"
    sampled(archive, "c401.example.edu", "9", 0, 1200, usage=0.1)
    for host in "c402", "c403":
        sampled(archive, host, "10", 3600, 7200, usage=0.9)
    sampled(archive, "c421", "11", 2 * DAY, 2 * DAY + 1800, usage=0.01)
    book(
        root / "accounting",
        row("9", 0, 1200, name="relax", hosts="c401"),
        row("10", 3600, 7200, user="bob", name="Relax2", nodes=2, hosts="c[402-403]"),
        row("11", 2 * DAY, 2 * DAY + 1800, account="geo", state="FAILED", hosts="c421", name=NAME),
        row("12", 3 * DAY, 3 * DAY + 60, user="cy", partition="gpu", nodes=8, hosts="g[1-8]"),
    )
    return root


@pytest.fixture(params=["auto", "none"])
def site(request, jobstats, folder, monkeypatch):
    monkeypatch.setenv("JOBSTATS_INDEX", request.param)
    return Answers(jobstats, folder)


def listed(site, *options):
    return " ".join(run["job"] for run in site.objects("list", *options))


@pytest.mark.parametrize(
    ("options", "jobs"),
    [
        ([], "9 10 11 12"),
        (["--since", "2023-11-15"], "10 11 12"),
        (["--until", "2023-11-16"], "9 10"),
        (["--since", "2023-11-16", "--until", "2023-11-16"], "11"),
        (["--since", "2023-11-14 23:30", "--until", "2023-11-14T23:31:00"], "10"),
        (["--since", T0 + 1201, "--until", T0 + 3600], ""),
        (["--since", "yesterday"], ""),
        (["--user", "bob, cy"], "10 12"),
        (["--user", "bob", "--user", "ann", "--account", "bio"], "9 10"),
        (["--partition", "gpu"], "12"),
        (["--state", "failed,timeout"], "11"),
        (["--state", "f,TO"], "11"),
        (["--where", "cpu_usage < 20% and elapsed > 25m and elapsed < 0.6h"], "11"),
        (["--where", "nodes * 1GiB == 2147483648 and nodes * 1gb == 2e9"], "10"),
        (["--host", "c4[01-20]"], "9 10"),
        (["--host", "c401.example.edu,g3"], "9 12"),
        (["--name", "^relax"], "9"),
        (["--name", r"(?i)relax\d?$"], "9 10"),
        (["--where", "cpu_usage < 0.2"], "9 11"),
        (["--where", "not cpu_usage < 0.2"], "10"),  # 12's is unknown, and so is the opposite
        (["--where", "cpu_usage < 0.2 or nodes > 4"], "9 11 12"),
        (["--where", "nodes * elapsed >= 7200", "--where", "user != 'ann'"], "10"),
        (["--where", "state = 'failed' and findings > 0"], "11"),
        (["--where", "hosts == 0"], "12"),
        (["--sort", "-job"], "12 11 10 9"),
        (["--sort", "user,-start"], "11 9 10 12"),
        (["--sort", "cpu_usage"], "11 9 10 12"),
        (["--sort", "-cpu_usage", "--limit", 3], "10 9 11"),
        (["--sort", "-waste", "--limit", 1], "11"),
        (["--sort", "-start", "--where", "cpu_usage > 0.05", "--limit", 1], "10"),
    ],
)
def test_filters_and_orders(site, options, jobs):
    assert listed(site, *options) == jobs


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--since", "soon"], "since 'soon'"),
        (["--since", "1M"], "since '1M'"),
        (["--since", "01/02/2024"], "YYYY-MM-DD"),
        (["--since", "today", "--until", "yesterday"], "later than"),
        (["--host", "c[1-"], "host 'c[1-'"),
        (["--name", "("], "parenthesis"),
        (["--user", ""], "empty"),
        (["--where", "cpu_usge < 1"], "nearest: cpu_usage"),
        (["--where", "cpu_usage"], "compares nothing"),
        (["--where", "user == ann"], "quotes"),
        (["--where", "nodes > '4'"], "not a number"),
        (["--where", "memory_peak > 8G"], "GiB or GB"),
        (["--sort", "size"], "no fact or metric 'size'"),
        (["--limit", "-1"], "whole number"),
    ],
)
def test_a_filter_that_makes_no_sense_is_wrong_usage(jobstats, folder, options, said):
    assert said in jobstats("list", "-a", folder, *options, status=2).stderr


def test_dates_are_local(site, monkeypatch):
    monkeypatch.setenv("TZ", "EST5")
    assert listed(site, "--since", "2023-11-15") == "11 12"


def test_times_ago_and_running_jobs(site, tmp_path):
    now = int(time.time()) - T0
    site.path = tmp_path
    sampled(tmp_path, "n1", "1", now - 5 * 3600, now - 4 * 3600)
    sampled(tmp_path, "n2", "2", now - 3700, now - 100, end=False)
    sampled(tmp_path, "n3", "3", now - 9 * DAY, now - 8 * DAY, end=False)
    assert listed(site, "--since", "2h") == listed(site, "--running") == "2"
    assert listed(site, "--state", "running") == listed(site, "--since", "10s") == "2"
    assert listed(site, "--since", "yesterday") == listed(site, "--since", "1d ago") == "1 2"
    assert listed(site, "--until", "2h") == "3 1"


def test_the_metrics_asked_about_are_shown_and_names_stay_text(site):
    options = "list", "--where", "cpu_usage < 0.05"
    [run] = site.objects(*options)
    assert run["name"] == NAME and run["metrics"]["cpu_usage"]["value"] == pytest.approx(0.01)
    [cells] = csv.DictReader(io.StringIO(site.run(*options, "--format", "csv")))
    assert not cells["name"].startswith("=") and float(cells["cpu_usage"]) == pytest.approx(0.01)
    text = site.run(*options)
    assert "\x1b" not in text and "1.0%" in text


def test_a_bound_is_marked(jobstats, data):
    text = Answers(jobstats, data / "stampede").run("list", "--user", 809035, "--sort", "flops,cpi")
    assert text.splitlines()[1].endswith("  <= 500 GFLOP/s  0.733 cycles/instruction")


def test_the_latest_few_of_many_are_the_first_of_them_all(jobstats, tmp_path):
    """So many that the index reads them in slices of time."""
    users = ["ann"] * 50 + ["bob"] * 6 + ["cy"]
    rows = [row(job, job * 7 % 3001, 4000, user=users[job % 57]) for job in range(1, 6001)]
    rows += [row(7000, 0, 9, user="dee"), row(7001, None, None, user="dee", state="PENDING")]
    (tmp_path / "archive").mkdir()
    words = ["list", "-a", tmp_path / "archive", "--accounting", book(tmp_path / "sacct", *rows)]
    for user in "ann", "bob", "cy", "dee":
        asked = [*words, "--user", user, "--sort=-start", "--format=csv"]
        assert jobstats(*asked, "-n20").stdout.split() == jobstats(*asked).stdout.split()[:21]
