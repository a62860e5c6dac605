"""Packed files are read by column and in parts, and give just what the unpacked ones give."""

import json
import shutil

import pytest
from conftest import Program

JOBS = "1000", "1001", "1002"
TROUBLED = "--hosts=2", "--jobs=3", "--minutes=2400", "--file-minutes=1700", "--faults=40"


@pytest.fixture
def simulate(build, tmp_path):
    """Gives the archive, and what truly happened."""

    def write(name, *options):
        done = Program(build / "tests/helper-cluster")(tmp_path / name, *options)
        return tmp_path / name, json.loads(done.stdout)

    return write


@pytest.fixture
def everything(jobstats, build):
    """The summaries, with their counts of corrections, and every value of every series."""

    def read(archive, jobs=JOBS):
        shown = jobstats("show", *jobs, "-a", archive, "--format=json", "--index=none").stdout
        summaries = [json.loads(line) for line in shown.splitlines()]
        for summary in summaries:
            for problem in summary["quality"].get("problems", []):
                del problem["file"], problem["place"]
        dump = Program(build / "tests/helper-dump")
        return summaries, [dump(archive, job).stdout.splitlines() for job in jobs]

    return read


def test_the_summary_of_a_simulated_cluster_is_its_truth(jobstats, simulate):
    archive, truth = simulate("packed", "--hosts=3", "--packed")
    shown = json.loads(jobstats("show", 1000, "-a", archive, "--format=json").stdout)
    expected = {
        "cpu_usage": truth["cpu_ticks"] / (100 * 86400 * 16 * 3),
        "flops": truth["flops"] / 86400,
        "memory_bandwidth": truth["memory_bytes"] / 86400,
        "cpi": truth["cycles"] / truth["instructions"],
        "memory_peak": truth["memory_peak"],
    }
    assert {name: shown["metrics"][name]["value"] for name in expected} == pytest.approx(
        expected, rel=1e-12
    )
    assert truth["wraps"] > 100
    assert shown["quality"]["corrections"] == {"wrap": truth["wraps"]}


@pytest.mark.parametrize("options", [["--seed=1"], ["--seed=2", "--tacc"]], ids=["own", "tacc"])
def test_faults_are_corrected_alike(simulate, everything, options):
    live, _ = simulate("live", *TROUBLED, *options)
    packed, _ = simulate("packed", *TROUBLED, *options, "--packed")
    summaries, series = everything(live)
    kinds = {kind for summary in summaries for kind in summary["quality"]["corrections"]}
    assert kinds >= {"wrap", "reset", "dropout"}
    assert "--tacc" not in options or "reprogrammed" in kinds
    assert "--tacc" in options or sum(summary["quality"]["reboots"] for summary in summaries)
    assert everything(packed) == (summaries, series)


def test_stampede_gives_the_same_packed(jobstats, data, everything, tmp_path):
    """One job is a small part of its block, and the other is most of one."""
    originals, jobs = data / "stampede/archive", ["1835740", "1830387"]
    jobstats("pack", originals, "-o", tmp_path / "packed")
    assert everything(tmp_path / "packed", jobs) == everything(originals, jobs)


def test_live_and_packed_files_may_overlap_and_take_turns(simulate, everything):
    live, _ = simulate("live", *TROUBLED, "--file-minutes=500")
    mixed, _ = simulate("mixed", *TROUBLED, "--file-minutes=700", "--packed")
    copies, _ = simulate("copies", *TROUBLED, "--packed")
    sorted(mixed.glob("n0/*"))[1].unlink()
    for path in sorted(live.glob("n0/*"))[1:3]:
        shutil.copy(path, mixed / "n0")
    shutil.copytree(copies / "n1", mixed / "n1.copy")
    assert everything(mixed) == everything(live)


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ([], ["cpu system", "hw_core FLOPS", "hw_core LOADS_L1", "mem Slab"]),
        (["--tacc"], ["intel_snb SIMD_DOUBLE_256", "intel_snb CLOCKS_UNHALTED_CORE"]),
    ],
    ids=["own", "tacc"],
)
def test_one_key_is_as_it_is_among_all(jobstats, simulate, everything, options, wanted):
    packed, _ = simulate("packed", *TROUBLED, *options, "--packed")
    _, [lines] = everything(packed, ["1001"])
    for kind, key in map(str.split, wanted):
        command = "series", 1001, kind, key, "--align=nearest", "--format=csv"
        rows = jobstats(*command, "-a", packed).stdout.splitlines()[1:]
        cells = [line.split(",") for line in lines]
        among_all = [value for row in cells if row[1:4:2] == [kind, key] for value in row[4:]]
        assert among_all and [row.split(",")[3] for row in rows] == among_all
    assert "nearest: user" in jobstats("series", 1001, "cpu", "usr", "-a", packed, status=1).stderr


def test_only_the_jobs_own_chunks_are_read_and_their_damage_is_told(jobstats, simulate):
    options = "--hosts=1", "--jobs=3", "--file-minutes=9000", "--minutes=3000", "--packed"
    archive, _ = simulate("packed", *options)

    def show(job):
        return json.loads(jobstats("show", job, "-a", archive, "--format=json").stdout)

    first, *_ = sorted(archive.glob("n0/*"))
    before = {job: show(job) for job in JOBS}
    spoilt = bytearray(first.read_bytes())
    spoilt[20000] ^= 1  # in the first table of the first block
    first.write_bytes(spoilt)
    assert show("1002") == before["1002"]
    [problem] = show("1000")["quality"]["problems"]
    assert "checksum" in problem["cause"] and "hw_core" in problem["cause"]
    assert show("1000")["metrics"]["cpu_usage"] == before["1000"]["metrics"]["cpu_usage"]
