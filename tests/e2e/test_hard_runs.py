"""Runs and archives that a real site has, and that are easy to get wrong."""

import json
import os
import resource
import shutil
import time

import pytest
from booked_jobs import book, row, sampled
from made_job import stamp
from sampled_node import SANITIZED
from steady_node import STEP, SteadyNode, steady
from tacc_writer import T0, Answers

DAY = 86400
ADA = {"7": {"user": "ada"}}


@pytest.fixture(params=["auto", "none"])
def site(request, jobstats, tmp_path, monkeypatch):
    monkeypatch.setenv("JOBSTATS_INDEX", request.param)
    answers = Answers(jobstats, tmp_path / "site")
    answers.archive, answers.accounting = answers.path / "archive", answers.path / "accounting"
    answers.archive.mkdir(parents=True)
    return answers


def table(path, columns, *rows):
    lines = [columns.replace(" ", "|"), *("|".join(map(str, cells)) for cells in rows)]
    path.write_text("\n".join(lines) + "\n")


def picked(objects, *names):
    return [tuple(one.get(name) for name in names) for one in objects]


def old_job(site, host, count=5, **facts):
    """Job 7, in one live file of ten days ago."""
    node = SteadyNode(site.archive, host, 10 * DAY // STEP)
    for number in range(count):
        marks = {0: [["begin", "7", ""]], count - 1: [["end", "7", ""]]}.get(number, [])
        node.sample(jobs={"7": {"user": "ada", **facts}}, marks=marks)
    return node


def two_clusters(site, columns="Cluster JobID User Start End NodeList"):
    sampled(site.archive, "a1", "1", 0, 3600, usage=1)
    sampled(site.archive, "b1", "1", 600, 4200, usage=0.25)
    rows = [("alpha", 1, "ann", T0, T0 + 3600, "a1"), ("beta", 1, "bob", T0 + 600, T0 + 4200, "b1")]
    table(site.accounting, columns, *(cells[-len(columns.split()) :] for cells in rows))


def test_one_id_on_two_clusters_is_two_runs(site):
    two_clusters(site)
    expected = [("alpha", "ann", ["a1"]), ("beta", "bob", ["b1"])]
    assert picked(site.objects("list"), "cluster", "user", "hosts") == expected
    assert picked(site.objects("usage", "--by=cluster"), "cluster", "jobs") == [
        ("alpha", 1),
        ("beta", 1),
    ]
    [run] = site.objects("show", "1", "-M", "alpha")
    assert (run["user"], run["runs"], run["metrics"]["cpu_usage"]["value"]) == ("ann", 1, 1)
    assert picked(site.objects("list", "--where", "cluster == 'beta'"), "user") == [("bob",)]


def test_where_no_file_names_a_cluster_the_node_list_decides(site):
    two_clusters(site, "JobID User Start End NodeList")
    assert picked(site.objects("list"), "user", "hosts") == [("ann", ["a1"]), ("bob", ["b1"])]


def test_a_cluster_comes_from_the_hooks_or_else_the_config(site, tmp_path):
    old_job(site, "n1", cluster="alpha")
    sampled(site.archive, "n2", "8", 0, 600)
    (tmp_path / "config").write_text("[archive]\ncluster = home\n")
    options = "--config", tmp_path / "config"
    runs = site.objects("list", *options)
    assert picked(runs, "job", "cluster") == [("8", "home"), ("7", "alpha")]
    assert picked(site.objects("list", "-M", "home", *options), "job") == [("8",)]


def test_a_resized_job_is_one_run(site):
    for host, end in ("n1", 7200), ("n2", 1800), ("n3", 1800), ("n4", 1800):
        sampled(site.archive, host, "1", 0, end)
    table(
        site.accounting,
        "JobID User State Start End Elapsed NNodes AllocCPUS NodeList",
        (1, "ann", "RESIZING", T0, T0 + 1800, "00:30:00", 4, 32, "n[1-4]"),
        (1, "ann", "COMPLETED", T0 + 1800, T0 + 7200, "01:30:00", 1, 8, "n1"),
    )
    assert picked(site.objects("list"), "elapsed", "state") == [(7200, "COMPLETED")]
    assert picked(site.objects("usage"), "jobs", "core_hours") == [(1, 28)]
    assert "suspended" not in site.run("show", "1")


def test_a_resized_job_wastes_no_more_than_it_had(site):
    for host, end in ("n1", 7200), ("n2", 1800), ("n3", 1800), ("n4", 1800):
        sampled(site.archive, host, "1", 0, end, usage=0)
    table(
        site.accounting,
        "JobID User State Start End NNodes AllocCPUS NodeList",
        (1, "ann", "RESIZING", T0, T0 + 1800, 4, 4, "n[1-4]"),
        (1, "ann", "COMPLETED", T0 + 1800, T0 + 7200, 1, 1, "n1"),
    )
    names = "core_hours", "measured_core_hours", "wasted_core_hours"
    assert picked(site.objects("usage"), *names) == [(3.5, 3.5, 3.5)]


def test_a_running_job_with_no_samples_yet(site):
    columns = "JobID User State Start End Elapsed AllocCPUS Timelimit NodeList"
    start = int(time.time()) - 36000
    running = 9, "ann", "RUNNING", start, "Unknown", "10:00:00", 64, "2-00:00:00", "n1"
    table(site.accounting, columns, running)
    for options in ["--running"], ["--since", start + 9 * 3600, "--until", start + 10 * 3600]:
        assert picked(site.objects("list", *options), "running", "elapsed") == [(True, 36000)]
    assert picked(site.objects("usage"), "core_hours") == [(640,)]


@pytest.mark.parametrize("index", [[], ["--index", "none"]])
def test_appending_to_accounting_revives_no_job_whose_limit_has_passed(site, index):
    columns = "JobID State Start End Elapsed Timelimit"
    table(site.accounting, columns, (9, "RUNNING", stamp(0), "Unknown", "10:00:00", "2-00:00:00"))
    os.utime(site.accounting, (T0 + 36000, T0 + 36000))
    assert picked(site.objects("list", *index), "job", "running") == [("9", False)]
    with site.accounting.open("a") as file:
        file.write(f"10|RUNNING|{int(time.time()) - 60}|Unknown|00:01:00|01:00:00\n")
    assert picked(site.objects("list", "--running", *index), "job") == [("10",)]


@pytest.mark.parametrize("state", ["REQUEUED", "RESIZING", "REVOKED"])
def test_a_run_whose_state_is_also_pending(site, state):
    gpus = {"allocated": [{"type": "gres", "name": "gpu", "count": 4}]}
    first = {"start": T0, "end": T0 + 3600, "elapsed": 3600}
    second = {"start": T0 + 9000, "end": T0 + 12600, "elapsed": 3600}
    jobs = [
        {"job_id": 7, "state": {"current": ["PENDING", state]}, "time": first, "tres": gpus},
        {"job_id": 7, "state": {"current": ["COMPLETED"]}, "time": second},
    ]
    site.accounting.write_text(json.dumps({"jobs": jobs}))
    assert picked(site.objects("usage"), "jobs", "gpu_hours") == [(2, 4)]


def test_two_nodes_with_one_name_are_read_apart(site):
    one, other = SteadyNode(site.archive, "n1", 1000), SteadyNode(site.archive, "twin", 1000)
    other.host = "n1"
    for _ in range(10):
        one.sample(jobs=ADA)
    alone = site.show("7")["metrics"]["flops"]["value"]
    for number in range(10):
        types = steady(10**6 + number * STEP)
        other.sample(types, jobs={"8": {"user": "bob"}}, boot="second", clock_error=7)
    for job in "7", "8":
        assert site.show(job)["metrics"]["flops"]["value"] == pytest.approx(alone)
        assert "two nodes had this host name" in site.stderr
    assert "two nodes were named n1" in site.run("check", status=None) + site.stderr


def test_a_file_cut_short_after_summarizing_is_damage_and_not_pruning(site):
    old_job(site, "n1", 9)
    cut = old_job(site, "n2", 9).file
    site.run("summarize")
    os.truncate(cut, cut.stat().st_size // 2)
    run = site.show("7")
    assert "pruned" not in run and "pruned" not in site.stderr and cut.name in site.stderr
    assert len(site.rows("7", "cpu", "user", "--host=n1", "--device=0")) == 9


def test_files_that_are_gone_are_not_called_pruned(site):
    gone = old_job(site, "n1").file
    site.run("summarize")
    gone.unlink()
    assert site.show("7")["user"] == "ada" and "no pruning is recorded" in site.stderr


def test_pruned_jobs_count_once_in_any_zone(site, monkeypatch):
    node = old_job(site, "n1")
    times = [time.strftime("%FT%T", time.gmtime(node.time(number))) for number in (0, 4)]
    table(site.accounting, "JobID User Start End AllocCPUS NodeList", (7, "ann", *times, 30, "n1"))
    site.run("prune", "--older-than=2d")
    assert not node.file.exists()
    monkeypatch.setenv("TZ", "JST-9")
    for options in [], ["--accounting-zone=UTC"]:
        assert picked(site.objects("usage", *options), "jobs", "core_hours") == [(1, 1)]


def test_a_node_that_ships_after_its_job_was_pruned_is_kept_and_reported(site):
    early, late = old_job(site, "n1"), old_job(site, "n2")
    shutil.move(late.folder, site.path.parent)
    site.run("prune", "--older-than=2d")
    shutil.move(site.path.parent / "n2", site.archive)
    site.run("prune", "--older-than=2d", status=None)
    assert late.file.exists() and not early.file.exists()
    assert late.file.name in site.stderr and "job 7" in site.stderr
    assert site.show("7")["hosts"] == ["n1"] and "some of its samples arrived" in site.stderr


def test_a_clock_that_steps_back_a_year_does_not_age_todays_files(site):
    node = SteadyNode(site.archive, "n1", 30)
    for number in range(30):
        step = -365 * DAY if number >= 5 else 0
        if number % 10 == 0:
            node.file = node.folder / f"{node.time(number) + step}.jsl"
        node.sample(jobs=ADA if number < 20 else {}, clock_error=step)
    before = sorted(node.folder.iterdir())
    site.run("prune", "--older-than=30d")
    assert len(before) == 3 and sorted(node.folder.iterdir()) == before


def test_a_host_that_is_renamed_in_mid_job(site):
    node = SteadyNode(site.archive, "old", 1000)
    for number in range(10):
        if number == 5:
            node.host, node.folder = "new", site.archive / "new"
            node.folder.mkdir()
            node.rotate()
        node.sample(jobs=ADA if number < 5 else {"7": {}})
    [run] = site.objects("list")
    assert (run["user"], run["end"] - run["start"]) == ("ada", 9 * STEP)
    assert len(site.rows("7", "cpu", "user", "--device=0")) == 10


def test_accounting_in_a_closed_folder_closes_what_is_made_of_it(site, tmp_path, monkeypatch):
    monkeypatch.setenv("JOBSTATS_INDEX", "auto")
    sampled(site.archive, "n1", "1", 0, 600)
    (tmp_path / "closed").mkdir(0o700)
    accounting = book(tmp_path / "closed/sacct.txt", row("1", 0, 600))
    accounting.chmod(0o644)
    for command in "index", "summarize":
        site.run(command, "--accounting", accounting)
    made = [*site.path.glob(".jobstats/**/*"), *site.archive.glob("_summaries/*")]
    modes = {path.stat().st_mode & 0o777 for path in made if path.is_file()}
    assert len(made) > 3 and modes == {0o600}


def test_a_schema_file_of_comments_leaves_summaries_current(site, tmp_path):
    sampled(site.archive, "n1", "1", 0, 600)
    (tmp_path / "config").touch()
    question = "summarize", "--config", tmp_path / "config"
    assert site.objects(*question)[0]["made"] == 1
    mine = tmp_path / "schemas/metrics/mine.ini"
    mine.parent.mkdir(parents=True)
    mine.write_text("# nothing yet\n")
    assert site.objects(*question)[0]["current"] == 1
    mine.write_text("[metric mine]\nabout = x\nunit = x\nformula = sum(cores)\n")
    assert site.objects(*question)[0]["made"] == 1


@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs all address space")
@pytest.mark.parametrize("name", [f"{T0}", f"{T0}.jsl"])
def test_another_hosts_file_that_is_too_large_for_memory(site, name):
    sampled(site.archive, "n1", "1", 0, 600)
    huge = sampled(site.archive, "n2", "2", 0, 600) if name == f"{T0}" else old_job(site, "n2").file
    os.truncate(huge, 600 * 2**20)
    limit = resource.RLIMIT_AS, (400 * 2**20,) * 2
    text = site.run("show", "1", "--threads=1", preexec_fn=lambda: resource.setrlimit(*limit))
    assert "n1" in text


@pytest.mark.parametrize("rest", ["in the same file", "in the next file"])
def test_the_rest_of_a_job_that_arrives_after_pruning_is_kept(site, rest):
    node = SteadyNode(site.archive, "n1", 10 * DAY // STEP)
    node.sample(jobs=ADA, marks=[["begin", "7", ""]])
    for number in range(1, 80):
        if number == 10 or (number == 20 and rest == "in the next file"):
            node.rotate()
        if number == 20:
            shipped = {path: path.read_bytes() for path in node.folder.iterdir()}
            site.run("prune", "--older-than=2d")
            assert not any(node.folder.iterdir())
            node.file.write_bytes(shipped.get(node.file, b""))
        node.sample(jobs=ADA, marks=[["end", "7", ""]] * (number == 79))
    site.run("prune", "--older-than=2d")
    assert node.file.exists() and "job 7" in site.stderr and len(site.objects("list")) == 1


def test_a_job_that_accounting_says_is_running_keeps_its_files(site):
    node = SteadyNode(site.archive, "n1", 3 * DAY // STEP)
    for _ in range(5):
        node.sample(jobs=ADA)
    columns = "JobID User State Start End Timelimit NodeList"
    table(
        site.accounting, columns, (7, "ada", "RUNNING", node.start, "Unknown", "7-00:00:00", "n1")
    )
    site.run("prune", "--older-than=1d")
    assert node.file.exists()


def test_a_finished_job_that_runs_again(site):
    sampled(site.archive, "n1", "7", 0, 600)
    book(site.accounting, row("7", 0, 600, state="FAILED"))
    assert site.show("7")["runs"] == 1
    sampled(site.archive, "n1", "7", DAY, DAY + 600)
    assert site.show("7")["runs"] == 2
    sampled(site.archive, "n2", "7", 2 * DAY, 2 * DAY + 600)
    assert site.show("7@3")["hosts"] == ["n2"]


@pytest.mark.parametrize("way", ["renamed into place", "in place"])
def test_a_large_accounting_file_that_is_edited_as_it_grows(site, way):
    sampled(site.archive, "n1", "1", 0, 600)
    others = [row(str(job), DAY, DAY + 600, hosts="n2") for job in range(2, 5000)]
    book(site.accounting, row("1", 0, 600, user="ada"), *others)
    time.sleep(0.03)
    assert site.show("1")["user"] == "ada"
    edited = site.accounting.with_name("new") if way != "in place" else site.accounting
    book(edited, row("1", 0, 600, user="bob"), *others, row("0", 0, 9, hosts="n2"))
    edited.rename(site.accounting)
    if way == "in place":
        site.run("list", "--limit=1")
        site.run("summarize")
    assert site.show("1")["user"] == "bob"


def test_an_old_file_that_is_repaired_in_a_large_archive(site):
    for day in range(1010):
        sampled(site.archive, "n1", "0", (day + 1) * DAY, (day + 1) * DAY)
    path = sampled(site.archive, "n1", "7", 0, 600)
    sound = path.read_bytes()
    path.write_bytes(b"rubbish")
    time.sleep(0.03)
    assert site.objects("list") == []
    path.write_bytes(sound)
    assert picked(site.objects("list"), "job") == [("7",)]


def test_a_closed_stray_file_leaves_the_index_open(site):
    sampled(site.archive, "n1", "1", 0, 600).chmod(0o644)
    (site.archive / "lost+found").mkdir(0o700)
    (site.archive / "notes.txt").write_text("not samples")
    (site.archive / "notes.txt").chmod(0o600)
    site.run("index", "--index=auto")
    assert (site.path / ".jobstats/index").stat().st_mode & 0o777 == 0o644
