"""Summaries that are stored in the archive: when they are used, and what outlasts the samples."""

import ctypes
import json
import shlex
import shutil
import socket
import subprocess
import time
import zlib
from pathlib import Path

import msgpack
import pytest
from booked_jobs import book, row, sampled
from faults import Allocations, SystemCalls, each_failure
from live_file import frames
from made_job import Host, MadeJob, with_counters
from steady_node import SteadyNode, frame
from tacc_writer import CPU, T0, Answers, job_records, write

DAY = 86400


def summarize(answers, *args, status=0):
    return json.loads(answers.run("summarize", *args, "--format=json", status=status))


def days(answers):
    return sorted((answers.path / "_summaries").glob("2*.jss"))


def prune(answers):
    for host in answers.path.glob("n*"):
        shutil.rmtree(host)


def usage_of(answers, job):
    listed = answers.objects("list", "--sort=cpu_usage")
    return next(run for run in listed if run["job"] == job)["metrics"]["cpu_usage"]["value"]


def rewrite(path, change_run=lambda run, figures: None, **head_members):
    """Writes a day's file as docs/formats.md describes it."""
    head, *runs = frames(path.read_bytes())
    for run in runs:
        figures = msgpack.unpackb(zlib.decompress(run["figures"]))
        change_run(run, figures)
        plain = msgpack.packb(figures)
        run |= {"figures": zlib.compress(plain), "figures_size": len(plain)}
    [block] = head["blocks"]
    block["size"] = sum(len(frame(run)) for run in runs)
    path.write_bytes(b"".join(map(frame, [head | head_members, *runs])))


def plant(answers):
    """Puts a figure in the summaries that no samples give, which shows where answers come from."""
    for path in days(answers):
        rewrite(path, lambda run, figures: figures["metrics"]["cpu_usage"].update(value=0.125))


def three_files(archive, host="n1", job="1", only=(0, 1, 2)):
    def lines(_, time):
        return [f"cpu 0 {min(time, 1200) * 100} 0 0 {time * 100}"]

    spans = [(0, 1200), (1800, 3000), (3600, 4800)]
    return [
        write(archive, host, [CPU], job_records(job, range(a, b + 1, 600), lines, n == 0, n == 2))
        for n, (a, b) in enumerate(spans)
        if n in only
    ]


@pytest.fixture
def wasteful(jobstats, tmp_path):
    hosts = [with_counters(), with_counters(host=Host(usage=(0, 0, 0, 0)))]
    return MadeJob(jobstats, tmp_path, hosts, seconds=4 * 3600, JobName="a'b \x1b[2J")


@pytest.mark.parametrize("index", ["auto", "none"])
def test_pruned_jobs_keep_their_answers(wasteful, index):
    wasteful.options += ["--index", index]
    questions = [("show", "1"), ("list",), ("audit",), ("usage",), ("list", "--where=cpi > 0")]
    before = [wasteful.objects(*words) for words in questions]
    assert before[0][0]["findings"] and all(before)
    assert summarize(wasteful)["made"] == 1
    assert [wasteful.objects(*words) for words in questions] == before

    prune(wasteful)
    for options in (wasteful.options, ["--index=none"]):  # the second has no accounting either
        wasteful.options = options
        for words, expected in zip(questions, before, strict=True):
            [after] = wasteful.objects(*words)
            assert after.pop("pruned", words == ("usage",))
            assert [after] == expected
            assert words[0] == "show" or "pruned" in wasteful.stderr
    text = wasteful.run("show", "1")
    assert "samples were pruned" in text and before[0][0]["findings"][0]["rule"] in text
    assert summarize(wasteful, "--force")["pruned"] == 1


def test_what_needs_samples_says_that_they_were_pruned(wasteful, tmp_path):
    summarize(wasteful)
    prune(wasteful)
    commands = [("series", "1", "cpu", "user"), ("plot", "1", "cpu_usage"), ("schema", "1")]
    commands += [("report", "1", "-o", tmp_path / "a.html")]
    commands += [("export", "1", "-o", tmp_path / f"a.{kind}") for kind in ("json", "npz", "csv")]
    for words in commands:
        wasteful.run(*words, status=1)
        assert "samples were pruned" in wasteful.stderr, words
    assert not list(tmp_path.glob("a.*"))
    wasteful.run("report", "-o", tmp_path / "site.html")


def test_python_reads_a_pruned_job(binding, wasteful):
    expected = wasteful.metrics()["cpu_usage"]["value"]
    summarize(wasteful)
    prune(wasteful)
    job = binding.open(wasteful.path).job("1")
    assert job.metrics["cpu_usage"].value == expected
    assert "1" in repr(job)
    with pytest.raises(binding.Error, match="pruned"):
        job.times  # noqa: B018


def test_a_current_summary_is_used(answers):
    three_files(answers.path)
    assert summarize(answers)["made"] == 1
    plant(answers)
    assert usage_of(answers, "1") == 0.125
    assert answers.show("1")["metrics"]["cpu_usage"]["value"] == 0.25
    files = days(answers)
    assert summarize(answers) | {"runs": 1, "made": 0, "current": 1} == summarize(answers)
    assert days(answers) == files
    assert summarize(answers, "--force")["made"] == 1
    [new] = days(answers)
    assert new not in files
    assert usage_of(answers, "1") == 0.25


def test_a_copy_of_the_archive_keeps_its_summaries(answers, jobstats, tmp_path):
    three_files(answers.path)
    summarize(answers)
    copy = Answers(jobstats, shutil.copytree(answers.path, tmp_path / "copy"))
    shutil.copy(next((copy.path / "n1").iterdir()), copy.path / "n1" / "again")
    assert summarize(copy)["current"] == 1


@pytest.mark.parametrize("late", ["first", "middle", "last", "host"])
def test_samples_that_arrive_later_are_noticed(answers, late):
    position = ["first", "middle", "last", "host"].index(late)
    three_files(answers.path, only={0, 1, 2} - {position})
    assert summarize(answers)["made"] == 1
    plant(answers)
    three_files(answers.path, *(["n2"] if late == "host" else ["n1", "1", [position]]))
    assert usage_of(answers, "1") == 0.25
    assert summarize(answers)["made"] == 1
    prune(answers)
    [run] = answers.objects("list")
    assert (run["start"], run["end"]) == (T0, T0 + 4800)
    assert usage_of(answers, "1") == 0.25


def test_other_accounting_or_rules_are_noticed(wasteful, tmp_path):
    truth = usage_of(wasteful, "1")
    summarize(wasteful)
    plant(wasteful)
    wasteful.options += ["--index=none"]
    assert usage_of(wasteful, "1") == 0.125
    accounting = tmp_path / "sacct.txt"
    accounting.write_text(accounting.read_text().replace("COMPLETED", "FAILED"))
    assert usage_of(wasteful, "1") == truth
    assert summarize(wasteful)["made"] == 1
    plant(wasteful)

    twice = "[metric twice]\nlabel = T\nunit = s\nabout = x\nformula = 2 * sum(total(cpu_time))\n"
    wasteful.add_schema_file("metrics", twice)
    assert usage_of(wasteful, "1") == truth
    prune(wasteful)
    assert "pruned before" in wasteful.metrics()["twice"]["reason"]
    assert "rules changed" in wasteful.stderr


def test_a_running_job_is_left_alone(answers):
    now = int(time.time()) - T0
    sampled(answers.path, "n1", "1", now - 1200, now, end=False)
    assert summarize(answers)["running"] == 1
    assert not (answers.path / "_summaries").exists()


@pytest.mark.parametrize("gone", [[0], [1], [2], [0, 1], [3, 4, 5], [0, 2, 3, 5]])
def test_a_partly_pruned_job_keeps_its_full_summary(answers, gone):
    files = three_files(answers.path) + three_files(answers.path, "n2")
    before = answers.show("1")
    summarize(answers)
    for number in gone:
        files[number].unlink()
    sampled(answers.path, "n3", "2", 0, 1200)
    assert summarize(answers, "--force") | {"made": 1, "pruned": 1} == summarize(answers, "--force")
    assert answers.show("1") == before | {"pruned": True}
    assert [run["job"] for run in answers.objects("list")] == ["1", "2"]
    assert [run["job"] for run in answers.objects("list", "--since", T0 + 4700)] == ["1"]


def test_runs_keep_their_numbers_and_ids(answers, tmp_path):
    first = sampled(answers.path, "n1", "5", 0, 1200, usage=0.5)
    sampled(answers.path, "n1", "5", 9 * DAY, 9 * DAY + 1200)
    sampled(answers.path, "n2", "8", 0, 1200)
    rows = [row("5", 0, 1200), row("5", 9 * DAY, 9 * DAY + 1200), row("7_1", 0, 1200, raw="8")]
    accounting = ["--accounting", book(tmp_path / "sacct", *rows, row("9", 0, 1200))]
    assert summarize(answers, *accounting)["made"] == 3
    assert len(days(answers)) == 2
    first.unlink()
    shutil.rmtree(answers.path / "n2")
    for options in (accounting, []):
        listed = [(r["job"], r["run"], "pruned" in r) for r in answers.objects("list", *options)]
        expected = [("5", 1, True), ("7_1", 1, True), ("9", 1, False), ("5", 2, False)]
        assert listed == [one for one in expected if options or one[0] != "9"]
        [late] = answers.objects("list", "--since", T0 + 8 * DAY, *options)
        assert (late["run"], late["runs"], late["user"]) == (2, 2, "ann")
        [old] = answers.objects("show", "5@1", *options)
        assert old["metrics"]["cpu_usage"]["value"] == 0.5
        assert [r["job"] for r in answers.objects("show", "8", "7_1", *options)] == ["7_1"] * 2


@pytest.fixture
def many(answers):
    for job in range(100, 160):
        start = job % 3 * DAY + job * 60
        sampled(answers.path, f"n{job}", str(job), start, start + 1200, usage=job / 200)
    return answers


def test_shards_and_their_merge(many):
    expected = many.objects("list", "--sort=cpu_usage", "--index=none")
    shards = {k: summarize(many, "--shard", f"{k}/4")["made"] for k in (1, 2, 4)}
    assert min(shards.values()) > 5
    merged = summarize(many, "--merge=4", status=1)
    assert merged["missing"] == 60 - sum(shards.values()) and merged["made"] == 0
    [complaint] = many.stderr.splitlines()
    assert "shard 3/4" in complaint
    assert len(days(many)) == 3

    again = shlex.split(complaint.split("To rerun it:")[1])
    assert f"{merged['missing']} summarized now" in many.jobstats(*again[1:]).stdout
    assert summarize(many, "--merge=4")["current"] == 60
    prune(many)
    assert many.objects("list", "--sort=cpu_usage") == [run | {"pruned": True} for run in expected]


def test_writers_at_once_lose_nothing(many):
    periods = [("--since", T0 + n * 1000, "--until", T0 + 3 * DAY - n * DAY) for n in range(3)]
    commands = [[many.jobstats.path, "summarize", "-a", many.path, *period] for period in periods]
    writers = [subprocess.Popen([*map(str, words), "--index=none"]) for words in commands]
    assert [writer.wait(timeout=120) for writer in writers] == [0, 0, 0]
    prune(many)
    assert len(many.objects("list")) == 60


def test_damage_costs_only_the_runs_that_it_touches(many):
    summarize(many)
    prune(many)
    path = days(many)[0]
    data = path.read_bytes()
    for damaged, lost in [
        (data[:-300] + b"x" + data[-299:], 1),
        (data[:30] + b"x" + data[31:], 0),
        (data[:-300], 1),
    ]:
        path.write_bytes(damaged)
        assert len(many.objects("list")) == 60 - lost
        assert path.name in many.stderr and "damaged" in many.stderr
    sampled(many.path, "n1", "1", 6000, 7200)
    assert summarize(many)["made"] == 1
    assert path.read_bytes() == damaged
    assert len(many.objects("list")) == 60

    (many.path / "_summaries/catalog.jss").write_bytes(b"nonsense")
    assert len(many.objects("list")) == 60


def test_later_versions(answers):
    three_files(answers.path)
    summarize(answers)
    rewrite(days(answers)[0], lambda run, figures: run.update(novelty=[1]), minor=7)
    sampled(answers.path, "n2", "2", 0, 1200)
    assert summarize(answers)["current"] == 1
    [path] = days(answers)
    assert list(frames(path.read_bytes()))[1]["novelty"] == [1]

    rewrite(path, major=2)
    assert usage_of(answers, "1") == 0.25
    assert "format version 2" in answers.stderr
    answers.run("summarize", status=1)
    assert "format version 2" in answers.stderr and days(answers) == [path]


def test_summaries_are_as_private_as_their_samples(answers):
    three_files(answers.path)[1].chmod(0o600)
    sampled(answers.path, "n1", "2", 2 * DAY, 2 * DAY + 1200).chmod(0o644)
    (answers.path / "n1").chmod(0o755)
    summarize(answers)
    assert [path.stat().st_mode & 0o777 for path in days(answers)] == [0o600, 0o644]


def test_summaries_are_as_private_as_segments(answers, spool):
    spool.complete()
    for path in spool.folder.iterdir():
        path.rename(path.with_suffix(".0.jsl")).chmod(0o600)
    spool.folder.chmod(0o755)
    answers = Answers(answers.jobstats, spool.path)
    summarize(answers)
    assert [path.stat().st_mode & 0o777 for path in days(answers)] == [0o600]


def test_a_summary_is_made_again_once_its_samples_lie_under_other_names(answers):
    """A reader of a server goes by the names that the summary gives."""
    path = three_files(answers.path)[1]
    summarize(answers)
    path.rename(path.with_name(f"{int(path.name) + 1}"))
    assert summarize(answers)["made"] == 1 and summarize(answers)["current"] == 1


@pytest.mark.parametrize("option", ["--archive", "--accounting"])
@pytest.mark.parametrize("url", ["http://ann:s3cret@{}:{}/a", "http://{}:{}/a?s3cret"])
def test_slurm_is_given_no_secret(jobstats, tmp_path, option, url):
    archive = [] if option == "--archive" else ["-a", tmp_path]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = url.format(*deaf.getsockname())
        said = jobstats("summarize", *archive, option, url, "--slurm=2", status=2).stderr
    assert "Slurm would keep" in said and "s3cret" not in said


@pytest.mark.parametrize(
    "words",
    [
        "--shard 0/2",
        "--shard 3/2",
        "--shard 2",
        "--merge 0",
        "--slurm x",
        "--slurm 2 --shard 1/2",
        "--merge 2 --force",
        "--since never",
        "--ended-before never",
        "--sbatch=--time=1",
        "--slurm 2 --sbatch script",
    ],
)
def test_wrong_usage(answers, words):
    answers.run("summarize", *words.split(), status=2)


def test_a_dry_run_writes_nothing(many):
    assert summarize(many, "--dry-run")["made"] == 60
    assert summarize(many, "--dry-run", "--ended-before", T0 + DAY)["running"] == 40
    assert not (many.path / "_summaries").exists()


def test_the_sample_of_version_1(jobstats):
    """Job 1 of `wasteful`, whose samples are gone."""
    answers = Answers(jobstats, Path(__file__).parents[1] / "formats/summaries-1.0")
    [run] = answers.objects("show", "1", "--index=none")
    assert (run["start"], run["end"], run["hosts"]) == (T0, T0 + 4 * 3600, ["n0", "n1"])
    assert (run["user"], run["name"], run["cores"], run["pruned"]) == ("ada", "melt", 8, True)
    values = [run["metrics"][name]["value"] for name in ("cpu_usage", "flops", "memory_peak")]
    assert values == [0.5, 8e9, 9 * 2**30]
    assert run["metrics"]["memory_bandwidth"]["value"] is None
    assert run["findings"][0]["core_hours"] == 16
    assert run["quality"]["samples"] == 98


def test_packing_leaves_a_summary_current(answers, jobstats, tmp_path):
    three_files(answers.path)
    node = SteadyNode(answers.path, "n2", 1000)
    for _ in range(2):
        node.samples(5)
        node.rotate()
    assert summarize(answers)["made"] == 3
    packed = Answers(jobstats, tmp_path / "packed")
    jobstats("pack", answers.path, "-o", packed.path)
    assert summarize(packed)["current"] == 3


@pytest.mark.parametrize("injector", [Allocations, SystemCalls])
def test_no_failure_loses_or_spoils_a_summary(injector, build, answers, tmp_path):
    """Job 1 has been pruned, and job 2 joins it in the day's file."""
    three_files(answers.path)
    summarize(answers)
    prune(answers)
    three_files(answers.path, "n2", "2")
    three_files(answers.path, "n3", "2")
    question = ["show", "1", "2", "--index=none"]
    right = [run | {"pruned": True} for run in answers.objects(*question)]
    saved = shutil.copytree(answers.path, tmp_path / "saved")

    def prepare():
        shutil.rmtree(answers.path)
        shutil.copytree(saved, answers.path)

    command = [answers.jobstats.path, "summarize", "-a", answers.path, "--index=none"]
    for point, done in each_failure(injector(build, tmp_path), command, prepare, 8):
        if done.returncode:
            assert done.stderr, point
            summarize(answers, "--index=none")
        prune(answers)
        runs = answers.objects(*question)
        for run in runs:  # a summary names a folder that could not be listed to its end
            problems = run["quality"]["problems"]
            problems[:] = [p for p in problems if f"{p['file']}: {p['cause']}" not in done.stderr]
        assert runs == right, point


def test_the_sample_of_version_1_1_has_each_hosts_values(jobstats, binding, prefix):
    """Job 1 of `wasteful` again, which was pruned."""
    path = Path(__file__).parents[1] / "formats/summaries-1.1"
    answers = Answers(jobstats, path)
    [run] = answers.objects("show", "1", "--index=none")
    assert run["metrics"]["cpu_usage"]["value"] == 0.5 and "no pruning" not in answers.stderr

    library = ctypes.CDLL(str(prefix / "lib/libjobstats.so.1"))
    library.js_summary_host_value.restype = ctypes.c_double
    archive, run, summary = (ctypes.c_void_p() for _ in range(3))
    assert library.js_archive_open(bytes(path), None, ctypes.byref(archive), None) == 0
    assert library.js_archive_find(archive, b"1", ctypes.byref(run), None) == 0
    assert library.js_run_summarize_briefly(run, ctypes.byref(summary), None) == 0
    metric = ctypes.c_size_t(library.js_archive_find_metric(archive, b"cpu_usage", None))
    values = [library.js_summary_host_value(summary, metric, ctypes.c_size_t(n)) for n in (0, 1)]
    assert values == [1, 0]
