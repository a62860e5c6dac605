"""host:NAME: a whole node over a period, with its jobs marked."""

import json
import re
import time
import xml.etree.ElementTree as ET

import pytest
from booked_jobs import book, row
from steady_node import JOBS, SteadyNode
from tacc_writer import CPU, T0, record, write
from test_report import data_of

HOUR, DAY = 3600, 86400


def day_of_work(archive, host, day, missing=(), **header):
    """Two CPUs. Job 10+day keeps both busy from 6:00 to 12:00, and the node is idle otherwise."""
    job, text = str(10 + day), ""
    for time_of_day in range(0, DAY, 600):
        now = day * DAY + time_of_day
        busy = day * 6 * HOUR + min(max(time_of_day - 6 * HOUR, 0), 6 * HOUR)
        marks = {6 * HOUR: [f"%begin {job}"], 12 * HOUR: [f"%end {job}"]}.get(time_of_day, [])
        rows = [f"cpu {cpu} {100 * busy} 0 0 {100 * (now - busy)}" for cpu in (0, 1)]
        if time_of_day not in missing:
            text += record(now, job if 6 * HOUR <= time_of_day <= 12 * HOUR else "0", *marks, *rows)
    return write(archive, host, [CPU], text, **header)


def between(since, until):
    return "--since", T0 + since, "--until", T0 + until


@pytest.fixture
def days(answers):
    for day in range(3):
        day_of_work(answers.path, "n1", day)
    return answers


def test_idle_time_counts_and_the_jobs_are_listed(days, tmp_path):
    accounting = book(tmp_path / "sacct.txt", row("11", DAY + 6 * HOUR, DAY + 12 * HOUR))
    [node] = days.objects("show", "host:n1", *between(0, 2 * DAY), "--accounting", accounting)
    assert (node["subject"], node["job"], node["hosts"]) == ("host", "host:n1", ["n1"])
    assert (node["start"], node["end"]) == (T0, T0 + 2 * DAY)
    assert node["metrics"]["cpu_usage"] == {"value": 0.25, "unit": "ratio", "hosts": 1}
    jobs = [(job["job"], job["user"], job["start"] - T0, job["end"] - T0) for job in node["jobs"]]
    assert jobs == [("10", None, 6 * HOUR, 12 * HOUR), ("11", "ann", 30 * HOUR, 36 * HOUR)]
    marks = [(mark["kind"], mark["text"]) for mark in node["marks"]]
    assert marks == [("begin", "10"), ("end", "10"), ("begin", "11"), ("end", "11")]
    assert node["findings"] == []


def test_the_text_has_jobs_and_no_advice(days):
    text = days.run("show", "host:n1", *between(0, DAY))
    assert text.startswith("Node n1, with 2 CPUs\n")
    assert "1 job. It had none for 75% of the time." in text
    assert "  10               ...=====........" in text
    assert not any(word in text for word in ("Findings", "SBATCH", "request", "Marks", "sampled"))


def test_the_period_is_cut_to_the_samples_in_it(days):
    period = between(5 * HOUR + 1, 7 * HOUR + 1)
    [node] = days.objects("show", "host:n1", *period)
    assert (node["start"] - T0, node["end"] - T0) == (5 * HOUR + 600, 7 * HOUR)
    assert (node["since"] - T0, node["until"] - T0) == (5 * HOUR + 1, 7 * HOUR + 1)
    rates = days.values("host:n1", "cpu", "user", "--rate", "--sum", "devices", *period)
    assert rates == [0] * 5 + [200] * 6
    [node] = days.objects("show", "host:n1", "--until", T0 + 2 * DAY)
    assert (node["start"] - T0, [job["job"] for job in node["jobs"]]) == (DAY, ["11"])


def test_plots_mark_the_jobs(days):
    lines = days.run("plot", "host:n1", "cpu_usage", *between(0, 2 * DAY)).splitlines()
    assert lines[0] == "Node n1: CPU usage, by host"
    [top], [lane] = ([line for line in lines if line.startswith(word)] for word in ("100%", "jobs"))
    assert lane.count("[1") == 2
    assert abs(lane.index("[10") - top.index("*")) <= 1 and abs(len(lane) - len(top)) <= 1
    svg = days.run("plot", "host:n1", "cpu", "user", "--heat", "--format=svg", *between(0, 2 * DAY))
    titles = [title.text for title in ET.fromstring(svg).findall(".//{*}g/{*}title")]
    assert titles == ["10", "11"]


def test_a_long_period_is_drawn_in_parts_that_join(answers, tmp_path):
    """Of 60 days, four in the middle have no samples."""
    for day in *range(19), *range(23, 60):
        day_of_work(answers.path, "n1", day)
    period = between(0, 60 * DAY)
    for what in ("cpu_usage",), ("cpu_usage", "--by", "core"):
        cells = answers.objects("plot", "host:n1", *what, "--width", 10000, *period)
        known = {(cell["time"] - T0): cell["value"] for cell in cells if cell["value"] is not None}
        assert len(known) >= 56 * 48 - 1 and not any(19 * DAY < t < 23 * DAY for t in known)
        assert all(value == (6 * HOUR <= t % DAY < 12 * HOUR) for t, value in known.items())
    assert "days from 2023-11-14" in answers.run("plot", "host:n1", "cpu", "user", *period)
    answers.run("plot", "host:n1", "cpu", "usr", *period, status=1)
    assert "nearest: user" in answers.stderr
    answers.run("report", "host:n1", "-o", tmp_path, *period)
    [host] = data_of(tmp_path / "host-n1.html")["timeline"]["hosts"]
    assert host["gaps"] == [[19 * DAY - 600, 23 * DAY]]
    assert [name for name, _ in host["cores"]] == ["0", "1"] and host["metrics"][0][:4] == "0 1 "


@pytest.mark.parametrize("ending", ["npz", "csv", "json", "msgpack", "pickle", "sqlite", "trace"])
def test_it_is_exported(days, tmp_path, ending):
    path = tmp_path / "node"
    days.run("export", "host:n1", "--format", ending, "-o", path, *between(9 * HOUR, DAY))
    assert b"n1" in path.read_bytes()
    if ending == "json":
        assert '"kind":"begin","text":"10"' in path.read_text().replace(" ", "")


def test_python_has_it(days, binding):
    archive = binding.open(days.path)
    node = archive.job("host:n1", since=T0, until=T0 + 2 * DAY)
    assert node.metrics["cpu_usage"].value == 0.25 and node.findings == []
    assert [job["job"] for job in node.jobs] == ["10", "11"]
    assert node.rate("cpu", "user").shape == (1, 2, 288)
    assert archive.job(10).jobs == []
    with pytest.raises(binding.Error, match="for host:NAME"):
        archive.job(10, since="2h")


def test_gaps_and_unsampled_ends_are_told(answers):
    day_of_work(answers.path, "n1", 0, missing=range(14 * HOUR + 600, 16 * HOUR))
    text = answers.run("show", "host:n1", *between(-DAY, 2 * DAY))
    for words in "period's first 1d", "period's last 1d", "not sampled for 2h", "in 1 gap":
        assert words in text
    answers.run("show", "host:n1", *between(14 * HOUR + 1, 15 * HOUR), status=1)
    assert "n1 has no samples from" in answers.stderr
    answers.run("show", "host:n1", status=1)
    assert "its last of 2023-11-15 22:10:00; give --since" in answers.stderr


def test_what_was_pruned_is_told(days):
    days.jobstats("pack", days.path, "-o", days.path, "--remove")
    days.run("prune", "--before", T0 + DAY)
    text = days.run("show", "host:n1", *between(0, 2 * DAY))
    assert re.search("The samples of the period's first 1d.* were pruned.", text)
    assert "not sampled" not in text
    [node] = days.objects("show", "host:n1", *between(0, 2 * DAY))
    assert node["pruned_before"] == node["start"] == T0 + DAY and "pruned" in days.stderr
    assert [job["job"] for job in node["jobs"]] == ["10", "11"]
    days.run("plot", "host:n1", "cpu_usage", *between(0, HOUR), status=1)
    assert "were pruned" in days.stderr


def test_a_shared_node_is_whole_across_packed_and_live_files_and_a_reboot(answers):
    node = SteadyNode(answers.path, "n1", 30)
    node.samples(10)
    node.rotate()
    node.samples(10)
    [before] = answers.objects("show", "host:n1")
    assert [(job["job"], job["user"]) for job in before["jobs"]] == [("7", "ada"), ("8", "bob")]
    assert before["metrics"]["cpu_usage"] == {"value": 0.5, "unit": "ratio", "hosts": 1}
    assert before["metrics"]["gpu_power"]["value"] == 350
    assert not any(metric.get("shared") for metric in before["metrics"].values())
    answers.jobstats("pack", answers.path, "-o", answers.path, "--remove")
    assert {path.suffix for path in node.folder.iterdir()} == {".jsp", ".jsl"}
    [after] = answers.objects("show", "host:n1")
    assert after["metrics"] == before["metrics"]
    node.rotate()
    for _ in range(10):
        node.sample(boot="second", jobs={"9": JOBS["7"]})
    text = answers.run("show", "host:n1")
    assert "It was rebooted once." in text and "30 samples" in text and "ada, running" in text
    assert "of the job" not in answers.run("show", "-v", "host:n1").split("Unknown")[0]


def test_a_remote_archive_gives_the_same(days, nginx, jobstats):
    period = between(HOUR, 2 * DAY)
    url = nginx.upload(days.path, nginx.place())
    remote = json.loads(jobstats("show", "host:n1", "-a", url, "--format=json", *period).stdout)
    assert [remote] == days.objects("show", "host:n1", *period)


def test_mistakes_are_explained(days):
    days.run("show", "host:m1", status=1)
    assert "no host 'm1'" in days.stderr and "nearest: n1" in days.stderr
    for words in ("10", "--since", "2h"), ("host:n1", "--since", "soon"):
        days.run("show", *words, status=2)
        assert "since" in days.stderr
    days.run("show", "host:n1", "--since", int(time.time()) + DAY, status=2)
    assert "is empty" in days.stderr


def test_two_nodes_of_one_short_name_are_told_apart(answers):
    day_of_work(answers.path, "n1.a.org", 0)
    day_of_work(answers.path, "n1.b.org", 0, missing=range(12 * HOUR + 1, DAY))
    answers.run("show", "host:n1", *between(0, DAY), status=1)
    assert "n1.a.org and n1.b.org; give the full name" in answers.stderr
    [node] = answers.objects("show", "host:n1.b.org", *between(0, DAY))
    assert (node["end"] - T0, node["metrics"]["cpu_usage"]["value"]) == (12 * HOUR, 0.5)


@pytest.mark.parametrize("index", ["auto", "none"])
def test_a_job_that_is_spelt_like_a_host_wins(days, index):
    days.run("list", "--index", index)
    text = "".join(record(t, "host:n1", f"cpu 0 {t} 0 0 0") for t in (0, 600))
    write(days.path, "n2", [CPU], text)
    for period in (), between(0, DAY):
        [job] = days.objects("show", "host:n1", "--index", index, *period)
        assert (job["subject"], job["hosts"]) == ("job", ["n2"])
