"""Real files of TACC Stats, against its own results and figures worked out independently."""

import csv
import gzip
from collections import defaultdict

import pytest
from conftest import Program
from tacc_writer import Answers

JOB = "1835740"


@pytest.fixture
def stampede(jobstats, data):
    return Answers(jobstats, data / "stampede")


def by_series(rows):
    series = defaultdict(list)
    for _, host, device, value in rows:
        series[host, device].append(value)
    return series


def test_nearest_alignment_reproduces_tacc_stats(build, data):
    dump = Program(build / "tests/helper-dump")(data / "stampede", JOB).stdout
    got = {tuple(row[:4]): row[4:] for row in csv.reader(dump.splitlines())}
    with gzip.open(data / "stampede/expected-1835740.csv.gz", "rt") as file:
        expected = {tuple(row[:4]): row[4:] for row in list(csv.reader(file))[1:]}
    assert len(expected) == 4172
    assert {name: got.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    "host, user, instructions, memory",
    [
        ("c436-503", 12909443, 548990553865757, 9349832704),
        ("c414-901", 12910511, 563196018208613, 9483313152),
    ],
)
def test_true_figures_despite_the_stray_file(stampede, host, user, instructions, memory):
    def summed(*series):
        return stampede.values(JOB, *series, "--host", host, "--sum", "devices", "--align", "none")

    assert summed("cpu", "user")[-1] == user
    assert summed("intel_snb", "INSTRUCTIONS_RETIRED")[-1] == instructions
    parts = zip(*(summed("mem", key) for key in ("MemUsed", "FilePages", "Slab")))
    assert max(used - files - slab for used, files, slab in parts) == memory
    assert "c436-503.platform.extension/1380603606.gz: stray" in stampede.stderr


def test_the_summary(stampede):
    run = stampede.show(JOB)
    assert run["hosts"] == ["c414-901", "c427-001", "c434-302", "c436-503", "c448-203"]
    metrics = run["metrics"]
    assert round(metrics["cpu_usage"]["value"], 3) == 0.998
    assert round(metrics["cpi"]["value"], 3) == 0.733
    assert round(metrics["memory_bandwidth"]["value"] / 5e9, 1) == 46.6
    assert metrics["flops"]["bound"] == "upper"
    assert [problem["kind"] for problem in run["quality"]["problems"]] == ["stray"]


def test_linear_alignment_holds_the_memory_clock(stampede):
    def worst_error(align):
        rates = stampede.values(JOB, "intel_snb_imc", "CYCLES", "--rate", "--align", align)
        assert len(rates) == 5 * 8 * 14
        return max(abs(rate / 800e6 - 1) for rate in rates)

    assert worst_error("linear") < 0.006 < worst_error("nearest")


def test_the_live_format_holds_the_same_in_under_1_6_bytes_a_value(jobstats, build, data, tmp_path):
    n_values = n_bytes = 0
    for source in (data / "stampede/archive").glob("*/*.gz"):
        target = tmp_path / source.parent.name / (source.stem + ".jsl")
        target.parent.mkdir(exist_ok=True)
        n_values += int(Program(build / "tests/helper-convert")(source, target).stdout.split()[0])
        n_bytes += target.stat().st_size
    assert n_values > 10**6 and n_bytes / n_values <= 1.6
    dump = Program(build / "tests/helper-dump")
    assert dump(tmp_path, JOB).stdout == dump(data / "stampede", JOB).stdout


def test_haswell_names_its_job_only_in_marks(jobstats, data):
    run = Answers(jobstats, data / "haswell").show("1")
    assert (run["start"], run["end"]) == (1512058300.838289, 1512058370.049851)
    assert run["metrics"]["flops"] == {
        "value": None,
        "reason": "Haswell has no working FLOP events",
        "unrecorded": True,
    }


def test_nehalems_counters_were_taken_over_in_mid_job(jobstats, data):
    answers = Answers(jobstats, data / "nehalem")
    series = by_series(answers.rows("20", "intel_nhm", "FP_COMP_OPS_EXE_X87"))
    assert series["compute-0-1", "1"] == [0, None] and "reprogrammed" in answers.stderr
