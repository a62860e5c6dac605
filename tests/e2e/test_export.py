"""Each format of `export` is read by its real consumer, and must hold the same values."""

import csv
import json
import os
import resource
import signal
import sqlite3
import subprocess
import tarfile

import msgpack
import numpy
import pytest
from tacc_writer import CPU, T0, Answers, job_records, write

HUGE = 2**64 - 3
DEVICE = "=SUM(1,2)<script>"
MARK = "phase \x1b[31m'one\""


@pytest.fixture
def archive(jobstats, tmp_path):
    """n1 misses a sample of `odd`. On n2 a counter is reset, and another changes its event."""

    def first(row, time):
        odd = [f"odd {DEVICE} {row * 5} {HUGE if row else 0}"] if row != 2 else []
        return [f"%{MARK}"] * (row == 1) + [f"cpu 0 {1000 + time} 0 0 0"] + odd

    def second(row, time):
        word = 0x4301D1 if row < 2 else 0x4302D1
        return [f"cpu 0 {[5000, 6000, 30, 130][row]} 0 0 0", f"intel_snb 0 {word} {row * 7 + 1}"]

    times, path = [0, 600, 1200, 1800], tmp_path / "archive"
    write(path, "n1.example.org", [CPU, "odd count,E level,U=B"], job_records(7, times, first))
    write(path, "n2", [CPU, "intel_snb CTL0,C CTR0,E,W=48"], job_records(7, times, second))
    return Answers(jobstats, path)


def from_document(document):
    """Like the readers below, gives {(host, type, device, key): [(time, value or None), ...]}."""
    return {
        (name, kind, device, key): list(zip(host["times"], series["values"], strict=True))
        for name, host in document["hosts"].items()
        for kind, table in host["types"].items()
        for device, keys in table["devices"].items()
        for key, series in keys.items()
    }


def from_rows(rows):
    found = {}
    for time, *name, value in rows:
        value = None if value in ("", None) else int(value)
        found.setdefault(tuple(name), []).append((float(time), value))
    return found


def from_csv(path):
    with path.open(newline="") as stream:
        header, *rows = csv.reader(stream)
    assert header == ["time", "host", "type", "device", "key", "value"]
    return from_rows([cell.removeprefix("'") for cell in row] for row in rows)


def from_sqlite(path):
    database = sqlite3.connect(path)
    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    rows = database.execute("SELECT * FROM data ORDER BY time").fetchall()
    database.close()
    assert not any(isinstance(row[-1], float) for row in rows)
    return from_rows(rows)


def from_npz(path):
    found = {}
    with numpy.load(path) as arrays:
        for folder in [name[: -len("/values")] for name in arrays if name.endswith("/values")]:
            host, kind = folder.split("/")
            values, states = arrays[folder + "/values"], arrays[folder + "/states"]
            assert values.dtype == numpy.uint64
            cells = numpy.ma.array(values, mask=states == 0).tolist()
            times, keys = arrays[host + "/times"].tolist(), arrays[folder + "/keys"].tolist()
            for device, matrix in zip(arrays[folder + "/devices"].tolist(), cells, strict=True):
                for key, row in zip(keys, matrix, strict=True):
                    found[host, kind, device, key] = list(zip(times, row, strict=True))
    return found


READERS = {
    "csv": from_csv,
    "json": lambda path: from_document(json.loads(path.read_bytes())),
    "msgpack": lambda path: from_document(msgpack.unpackb(path.read_bytes())),
    "npz": from_npz,
    "sqlite": from_sqlite,
}


def document_of(archive, job, *options):
    return json.loads(archive.run("export", job, "--format", "json", *options))


@pytest.mark.parametrize("kind", READERS)
def test_values_are_exact_and_absence_is_not_zero(archive, tmp_path, kind):
    path = tmp_path / f"job.{kind}"
    assert archive.run("export", 7, "-o", path) == ""
    found = READERS[kind](path)
    times = [T0, T0 + 600, T0 + 1200, T0 + 1800]
    expected = {
        ("n1", "odd", DEVICE, "level"): [0, HUGE, None, HUGE],
        ("n1", "odd", DEVICE, "count"): [0, 5, None, 15],
        ("n1", "cpu", "0", "nice"): [0, 0, 0, 0],
        ("n2", "cpu", "0", "user"): [0, 1000, 1030, 1130],
    }
    for name, values in expected.items():
        assert found[name] == list(zip(times, values, strict=True))
    assert len(found) == 12
    assert "a bound or an estimate in 3 of 12 series" in archive.stderr


@pytest.mark.parametrize("kind", READERS)
def test_a_pipe_gets_the_same(jobstats, archive, tmp_path, kind):
    command = [jobstats.path, "export", "7", "-a", archive.path, "--format", kind]
    (tmp_path / "piped").write_bytes(subprocess.check_output(command))
    assert READERS[kind](tmp_path / "piped") == from_document(document_of(archive, 7))


def test_what_stands_beside_the_values(archive, tmp_path):
    for kind in READERS:
        archive.run("export", 7, "-o", tmp_path / f"job.{kind}")
    document = json.loads((tmp_path / "job.json").read_text())
    assert msgpack.unpackb((tmp_path / "job.msgpack").read_bytes()) == document
    assert (document["job"], document["start"], document["align"]) == ("7", T0, "linear")
    n1, n2 = document["hosts"].values()
    assert n1["marks"] == [{"time": T0 + 600, "kind": "text", "text": MARK}]
    assert n1["types"]["odd"]["keys"]["level"] == {"kind": "gauge", "unit": "B"}
    assert n2["types"]["cpu"]["devices"]["0"]["user"]["bound"] == "lower"
    assert '"\'=SUM(1,2)<script>"' in (tmp_path / "job.csv").read_text()

    with numpy.load(tmp_path / "job.npz") as arrays:
        assert json.loads(arrays["job"].item())["end"] == T0 + 1800
        assert arrays["hosts"].tolist() == ["n1", "n2"]
        assert arrays["times"].tolist() == n1["times"]
        assert arrays["n2/cpu/bounds"].tolist() == [["lower", "", "", ""]]
        assert arrays["n1/odd/units"].tolist() == ["", "B"]
    database = sqlite3.connect(tmp_path / "job.sqlite")
    assert database.execute("SELECT host, text FROM marks").fetchall() == [("n1", MARK)]
    query = "SELECT host, key FROM series WHERE type = 'cpu' AND bound = 'lower'"
    assert database.execute(query).fetchall() == [("n2", "user")]
    database.close()


def test_trace_has_rates_gauges_marks_and_gaps(archive, tmp_path):
    archive.run("export", 7, "-o", tmp_path / "job.trace.json")
    events = json.loads((tmp_path / "job.trace.json").read_text())["traceEvents"]
    hosts = {event["pid"]: event["args"]["name"] for event in events if event["ph"] == "M"}

    def named(host, phase, name):
        chosen = [e for e in events if (hosts[e["pid"]], e["ph"], e["name"]) == (host, phase, name)]
        return [(event["ts"] // 10**6 - T0, event["args"]) for event in chosen]

    assert named("n1", "C", "cpu user (cs/s)") == [(time, {"0": 1}) for time in (0, 600, 1200)]
    levels = [(0, {DEVICE: 0}), (600, {DEVICE: HUGE}), (1800, {DEVICE: HUGE})]
    assert named("n1", "C", "odd level (B)") == levels
    assert named("n1", "i", "no data") == [(1200, {"track": "odd level (B)"})]
    assert named("n1", "i", MARK) == [(600, {"kind": "text"})]
    assert [event["dur"] for event in events if event["ph"] == "X"] == [1800 * 10**6] * 2


def arrays_of(archive, job, align):
    """All but the bounds, which a TACC Stats file has only for a whole key."""
    document = document_of(archive, job, "--align", align)
    for host in document["hosts"].values():
        del host["marks"]
        for table in host["types"].values():
            for keys in table["devices"].values():
                for series in keys.values():
                    series.pop("bound", None)
                    series.pop("coverage", None)
    return document["hosts"]


def assert_reads_back(original, copy, job):
    for align in ("none", "linear", "nearest"):
        ours, theirs = arrays_of(original, job, align), arrays_of(copy, job, align)
        assert list(ours) == list(theirs)
        for name, host in ours.items():
            assert host["times"] == theirs[name]["times"]
            assert list(host["types"]) == list(theirs[name]["types"])
            for kind, table in host["types"].items():
                assert table == theirs[name]["types"][kind], (align, name, kind)


@pytest.mark.parametrize("name", ["copy", "copy/", "copy.tar", "copy.tar.gz"])
def test_tacc_reads_back(jobstats, archive, tmp_path, name):
    archive.run("export", 7, "--format", "tacc", "-o", f"{tmp_path}/{name}")
    copy = Answers(jobstats, tmp_path / name)
    assert_reads_back(archive, copy, 7)
    expected = document_of(archive, 7)
    expected["hosts"]["n1"]["marks"][0]["text"] = MARK.replace("\x1b", "_")
    assert document_of(copy, 7) == expected
    copy.run("check")
    if ".tar" in name:
        with tarfile.open(tmp_path / name) as tar:
            assert tar.getnames() == [f"n1.example.org/{T0}", f"n2/{T0}"]


def test_tacc_keeps_an_unknown_interval_unknown(jobstats, tmp_path):
    def lines(row, time):
        return [f"intel_snb 0 {0x4302D1 if row == 2 else 0x4301D1} {row * 600 + 1}"]

    records = job_records(7, range(0, 3000, 600), lines)
    write(tmp_path / "archive", "n1", ["intel_snb CTL0,C CTR0,E,W=48"], records)
    Answers(jobstats, tmp_path / "archive").run("export", 7, "-o", tmp_path / "copy.tacc")
    copy = Answers(jobstats, tmp_path / "copy.tacc")
    assert copy.values(7, "intel_snb", "LOAD_OPS_L1_HIT", "--rate") == [1, None, None, 1]


def test_tacc_keeps_a_first_interval_that_was_too_fast(jobstats, tmp_path):
    values = [5, 10**12 + 5, 10**12 + 605]
    records = job_records(7, [0, 600, 1200], lambda row, _: [f"cpu 0 {values[row]} 0 0 0"])
    write(tmp_path / "archive", "n1", [CPU], records)
    Answers(jobstats, tmp_path / "archive").run("export", 7, "-o", tmp_path / "copy.tacc")
    copy = Answers(jobstats, tmp_path / "copy.tacc")
    assert copy.values(7, "cpu", "user") == [0, 10**12, 10**12 + 600]


def test_tacc_of_the_samplers_own_files_reads_back(jobstats, jobstatsd, tmp_path):
    spool = tmp_path / "spool"
    for verb in (["begin", "7"], ["collect"], ["end", "7"]):
        for host in ("n1", "n2"):
            jobstatsd("--spool", spool, "--hostname", host, "--interval", "0.01", *verb)
    original = Answers(jobstats, spool)
    original.run("export", 7, "-o", tmp_path / "copy.tgz")
    assert_reads_back(original, Answers(jobstats, tmp_path / "copy.tgz"), 7)


@pytest.mark.parametrize(("folder", "job"), [("stampede", 1835740), ("nehalem", 20)])
def test_tacc_of_public_jobs_reads_back(jobstats, data, tmp_path, folder, job):
    original = Answers(jobstats, data / folder / "archive")
    original.run("export", job, "-o", tmp_path / "copy.tacc")
    copy = Answers(jobstats, tmp_path / "copy.tacc")
    assert_reads_back(original, copy, job)
    for metric in ("cpu_usage", "flops", "cpi", "memory_bandwidth", "memory_peak"):
        assert copy.show(job)["metrics"][metric] == original.show(job)["metrics"][metric]


def test_npz_of_a_public_job(jobstats, data, tmp_path):
    jobstats("export", 1835740, "-a", data / "stampede", "-o", tmp_path / "job.npz")
    with numpy.load(tmp_path / "job.npz") as arrays:
        user = arrays["c436-503/cpu/keys"].tolist().index("user")
        assert arrays["c436-503/cpu/values"][:, user, -1].sum() == 12909443
        assert json.loads(arrays["job"].item())["job"] == "1835740"


def test_align_and_type_choose_what_is_written(jobstats, tmp_path):
    for host, times in (("n1", [0, 600, 1200]), ("n2", [10, 630, 1190])):
        records = job_records(7, times, lambda _, time: [f"cpu 0 {time} 0 0 0", "other - 1"])
        write(tmp_path, host, [CPU, "other level"], records)
    archive = Answers(jobstats, tmp_path)
    for align, expected in (("none", [0, 620, 1180]), ("linear", [0, 590, 1180])):
        found = from_document(document_of(archive, 7, "--align", align, "--type", "cpu"))
        assert [value for _, value in found["n2", "cpu", "0", "user"]] == expected
        assert {name[1] for name in found} == {"cpu"}


@pytest.mark.parametrize("kind", [*READERS, "trace", "tar"])
def test_a_failure_leaves_the_old_file(archive, tmp_path, kind):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    path = tmp_path / f"out/job.{kind}"
    path.parent.mkdir()
    path.write_text("old")
    archive.run("export", 7, "-o", path, "--type", "cpuu", status=1)
    assert "no host has the type 'cpuu'; nearest: cpu" in archive.stderr
    archive.run("export", 7, "-o", path, status=1, preexec_fn=fill_the_disk)
    assert f"cannot write {path}" in archive.stderr
    assert os.listdir(path.parent) == [path.name] and path.read_text() == "old"


@pytest.mark.parametrize("name", ["job.csv", "job.tacc"])
def test_a_signal_leaves_nothing(archive, tmp_path, name):
    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    archive.run("show", 7)  # so that the index is written already
    (tmp_path / "out").mkdir()
    words = "export", 7, "-o", tmp_path / "out" / name, "-a", archive.path
    done = archive.jobstats(*words, status=None, preexec_fn=limit)
    # The signal goes to the thread that wrote. If that one blocks it, the write only fails.
    assert done.returncode == -signal.SIGXFSZ or "File too large" in done.stderr
    assert done.returncode != 0
    assert os.listdir(tmp_path / "out") == []


def test_mistakes_are_named(archive, tmp_path):
    archive.run("export", 7, "-o", tmp_path / "job.dat", status=2)
    assert "give --format" in archive.stderr
    archive.run("export", 7, "--format", "xml", status=2)
    assert "npz" in archive.stderr
    archive.run("export", 7, "-o", tmp_path / "none/job.csv", status=1)
    assert "No such file or directory" in archive.stderr
    archive.run("export", 8, "-o", tmp_path / "job.csv", status=1)
    archive.run("export", 7, "--format", "tacc", "-o", archive.path, status=1)
    assert "is not empty" in archive.stderr
    assert os.listdir(tmp_path) == ["archive"]
