"""`jobstats compare`, on seeded results and jobs."""

import csv
import functools
import random
import shutil
from pathlib import Path

import pytest
from faults import Allocations, SystemCalls, each_failure, says_why_it_failed
from stored_results import SIZES, Project
from tacc_writer import CPU, job_records, write

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture
def project(jobstats, tmp_path):
    return Project(jobstats, tmp_path / "project")


def slower(n):
    return 1.1 * n / 1000


def sources(rows):
    return {(row["source_before"], row["source_after"]) for row in rows}


def test_a_tenth_slower_fails_and_faster_does_not(project):
    base, same, slow = project.store(), project.store(), project.store(slower, command="./other")
    assert "No significant slowdown" in project("compare", base, same).stdout
    rows = project.rows("compare", base, slow, status=1)
    assert [row["workload"] for row in rows] == [str(n) for n in SIZES]
    for row in rows:
        assert 0 < row["low"] < 0.1 < row["high"] < 0.2
        assert (row["verdict"], row["method"], row["growth"]) == (
            "slower",
            "ranks",
            "not significant",
        )
    assert {row["verdict"] for row in project.rows("compare", slow, base)} == {"faster"}
    assert "slightly slower" in project("compare", "--threshold", "20%", base, slow).stdout
    assert "nearest: elapsed" in project("compare", "--gate", "elapse", base, slow, status=2).stderr


def test_the_text_has_what_matters_and_no_ratio_to_zero(project):
    def store(system_times):
        measurement = project.timing(1, 1)
        measurement["metrics"] += [
            {"name": "system_time", "unit": "s", "values": system_times},
            {"name": "minor_faults", "unit": "", "values": [5] * 10},
        ]
        return project.store(measurements=[measurement])

    ids = store([0] * 9 + [0.009]), store([0.00291] * 10)
    [row] = [row for row in project.rows("compare", *ids) if row["metric"] == "system_time"]
    assert (row["before"], row["change"], row["high"]) == (0, None, None)
    text = project("compare", "--verbose", *ids).stdout
    assert "from 0" in next(line for line in text.splitlines() if "system_time" in line)
    brief = project("compare", *ids).stdout
    assert "minor_faults" in text and "minor_faults" not in brief and "elapsed" in brief


def test_linear_to_quadratic_is_named(project):
    linear, quadratic = project.store(), project.store(lambda n: n * n / 16e6)
    text = project("compare", linear, quadratic, status=1).stdout
    assert "elapsed: growth changed from linear (R^2 " in text and "to quadratic (R^2 " in text
    row = project.rows("matrix", "--show", quadratic)[0]
    assert row["model"] == "quadratic" and 0.99 < row["r_squared"] <= 1
    row = project.rows("matrix", "--show", project.store(lambda n: n**0.5))[0]
    assert row["model"] == "power" and row["exponent"] == pytest.approx(0.5, abs=0.05)


def test_the_baseline_is_the_nearest_measured_ancestor(project):
    first, second = project.commit(), project.commit()
    project.git("checkout", "-qb", "side")
    aside = project.commit()
    project.git("checkout", "-q", "main")
    third, fourth, head = project.commit(), project.commit(), project.commit()
    project.store(slower, commit=second)
    wanted, oldest = project.store(commit=second), project.store(commit=first)
    project.store(commit=second, machine={"host": "elsewhere"})
    project.store(commit=aside)
    project.store(commit=third, command="./other")
    project.store(commit=fourth, dirty=True)
    assert "has no results" in project("compare", status=1).stderr
    clean = project.store(slower, commit=head)
    assert sources(project.rows("compare", status=1)) == {(wanted, clean)}
    assert sources(project.rows("compare", "HEAD~4", "main", status=1)) == {(oldest, clean)}
    assert sources(project.rows("compare", wanted)) == {(oldest, wanted)}
    assert "no ancestor" in project("compare", first, status=1).stderr
    assert "neither a result" in project("compare", "nonsense", "HEAD", status=1).stderr
    edited = project.store(commit=head, dirty=True)
    assert sources(project.rows("compare")) == {(clean, edited)}
    assert "(dirty)" in project("compare").stdout


def test_outside_a_repository_the_baseline_is_the_run_before(jobstats, tmp_path):
    project = Project(jobstats, tmp_path / "plain", repository=False)
    assert "there are no results" in project("compare", status=1).stderr
    project.store(slower)
    before = project.store()
    project.store(command="./other")
    after = project.store(slower)
    assert sources(project.rows("compare", status=1)) == {(before, after)}


def test_what_weakens_a_comparison_is_said(project):
    base = project.store(repeats=4)
    other = project.store(sizes=SIZES[1:], repeats=4, machine={"host": "n1", "cpu": "Model B"})
    said = project("compare", base, other).stderr
    assert "the machines differ: cpu was Model A, and is Model B" in said
    assert "measured only before: ./solve, workload 1000" in said
    assert "assume log-normal noise" in said
    done = project("compare", project.store(repeats=1), project.store(slower, repeats=1))
    assert "no slowdown can be shown" in done.stderr and "No verdict" in done.stdout
    single = project.store(sizes=[1]), project.store(sizes=[2])
    assert "the workloads differ" in project("compare", *single, status=1).stderr
    apart = project.store(sizes=[1, 2])
    assert "no measurement in common" in project("compare", base, apart, status=1).stderr


def test_a_bad_result_is_named_and_the_others_are_used(project):
    good, newer = project.store(), project.store(version=2)
    project.store(lambda n: -n)
    (project.results_folder / "cut.json").write_text('{"format":\n')
    done = project("matrix", "--list")
    assert good in done.stdout and newer not in done.stdout
    for cause in ["format is version 2", "cut.json:2", "value 1 is not a number from 0"]:
        assert cause in done.stderr


def test_version_1_stays_readable(project):
    project.results_folder.mkdir()
    for path in FORMATS.glob("result-1.*"):
        shutil.copy(path, project.results_folder)
    name = "20240301-120000-0a1b2c3d"
    listed = project.rows("matrix", "--list")[0]
    assert (listed["result"], listed["time"], listed["tree"]) == (name, 1709294400.5, "dirty")
    rows = {(r["workload"], r["metric"]): r for r in project.rows("matrix", "--show", name)}
    assert rows["2000", "elapsed"]["median"] == 0.4
    assert rows["2000", "elapsed"]["model"] == "quadratic"
    assert rows["1000", "cycles"]["reason"] == "this machine has no such counter"
    assert project("compare", name, name).stdout.count("300 ms  dot") == 1


def test_profiles_are_scaled_to_one_run(project):
    def profiled(seconds, folded):
        measurement = project.timing(1, 1) | {"stack_seconds": seconds}
        name = project.store(measurements=[measurement])
        (project.results_folder / f"{name}.0.folded").write_text(folded)
        return name

    pair = profiled(0.01, "m;a 100\nm;b 50\n"), profiled(0.001, "m;a 1000\nm;c 2000\n")
    lines = [" ".join(line.split()) for line in project("compare", *pair).stdout.splitlines()]
    at = lines.index("SELF_BEFORE SELF_AFTER FUNCTION")
    assert lines[at + 1 : at + 4] == ["0 s 2 s c", "500 ms 0 s b", "1 s 1 s a"]
    plain = project.store(), project.store()
    assert (
        "--flame-graph needs"
        in project("compare", "--flame-graph", "f.html", *plain, status=1).stderr
    )


def write_job(answers, job, seconds, usage):
    generator, used = random.Random(job), 0
    start = 20_000 * job

    def lines(row, time):
        nonlocal used
        used += round(6000 * usage(time - start) * generator.gauss(1, 0.03))
        return [f"cpu 0 {used} 0 0 0"]

    write(answers.path, "n1", [CPU], job_records(job, range(start, start + seconds + 1, 60), lines))


def by_metric(answers, *args, status=0):
    text = answers.run("compare", *args, "--format", "csv", status=status)
    return {row["metric"]: row for row in csv.DictReader(text.splitlines())}


def test_two_jobs_have_intervals_only_where_the_data_gives_one(answers):
    write_job(answers, 1, 6000, lambda t: 0.8)
    write_job(answers, 2, 7200, lambda t: 0.6)
    write_job(answers, 3, 6000, lambda t: 0.9 if t < 3000 else 0.3)
    rows = by_metric(answers, 1, 2)
    assert float(rows["elapsed"]["change"]) == pytest.approx(0.2)
    assert (rows["elapsed"]["low"], rows["elapsed"]["verdict"]) == ("", "unknown")
    assert "one value on each side" in rows["elapsed"]["reason"] and "--noise" in answers.stderr
    usage = rows["cpu_usage"]
    assert -0.3 < float(usage["low"]) < -0.25 < float(usage["high"]) < -0.2
    assert rows["flops"]["after"] == "" and rows["flops"]["reason"]
    assert "not steady" in by_metric(answers, 1, 3)["cpu_usage"]["reason"]
    assert by_metric(answers, 1, 2, "--noise", 2, status=1)["elapsed"]["verdict"] == "slower"
    assert by_metric(answers, 1, 2, "--noise", 20)["elapsed"]["verdict"] == "not significant"
    assert (
        by_metric(answers, 1, 2, "--gate=-cpu_usage", status=1)["cpu_usage"]["method"] == "blocks"
    )


def test_several_jobs_are_repeats(answers):
    for job, minutes in enumerate([100, 101, 99, 102, 110, 112, 109, 111], 1):
        write_job(answers, job, 60 * minutes, lambda t: 0.8)
    assert by_metric(answers, "1,2,3,4", "5,6,7,8", status=1)["elapsed"]["verdict"] == "slower"
    assert by_metric(answers, "1,2,5,6", "3,4,7,8")["elapsed"]["verdict"] == "not significant"
    answers.run("compare", "1,1@1", "5,6", status=1)
    assert "named twice" in answers.stderr


@pytest.mark.parametrize("kind", [Allocations, SystemCalls])
def test_a_failing_call_is_never_a_wrong_answer(kind, jobstats, build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    injector, page, results = kind(build, tmp_path), tmp_path / "flame.html", tmp_path / "results"
    sample = FORMATS / "result-1.json"
    words = ["compare", "--flame-graph", page, sample, sample]
    right = jobstats(*words), page.read_text()
    remove_page = functools.partial(page.unlink, missing_ok=True)
    for point, done in each_failure(injector, [jobstats.path, *words], remove_page, 4):
        assert not page.exists() or page.read_text() == right[1], point
        answer = done.returncode, done.stdout.split()
        failed = done.returncode and says_why_it_failed(done)
        assert failed or answer == (0, right[0].stdout.split()), point

    command = [jobstats.path, "matrix", "--results", results, "-r", 1, "--warmups", 0]
    command += [jobstats.path, "--version"]  # a sanitized shim loads only into such a program
    remove_results = functools.partial(shutil.rmtree, results, ignore_errors=True)
    for point, done in each_failure(injector, command, remove_results, 4):
        listed = jobstats("matrix", "--results", results, "--list")
        assert "passed over" not in listed.stderr, point
        assert done.stderr if done.returncode else "--version" in listed.stdout, point
