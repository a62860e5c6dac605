"""Pickles: those that jobstats writes, and those that TACC Stats left behind."""

import csv
import gzip
import os
import pickle
import random
import shutil
import sys
import time
import types

import numpy
import pytest
from conftest import Program
from python_jobs import all_arrays, write_archive
from tacc_writer import CPU, T0, job_records, write


@pytest.fixture
def folder(tmp_path):
    return write_archive(tmp_path)


def assert_same(copy, job):
    assert type(copy) is type(job) and repr(copy) == repr(job)
    assert all_arrays(copy) == all_arrays(job)
    assert (copy.acct, copy.schemas, copy.align) == (job.acct, job.schemas, job.align)
    for name, metric in job.metrics.items():
        assert float(copy.metrics[name]) == pytest.approx(float(metric), nan_ok=True)
    assert [one.message for one in copy.findings] == [one.message for one in job.findings]
    assert copy.quality["samples"] == job.quality["samples"]
    numpy.testing.assert_equal(copy.history("cpu_usage"), job.history("cpu_usage"))
    for host in job.hosts.values():
        other = copy.hosts[host.full_name]
        assert other.times.tolist() == host.times.tolist()
        numpy.testing.assert_equal(other.rate("cpu", "user"), host.rate("cpu", "user"))
        numpy.testing.assert_equal(other.table("cpu").totals(), host.table("cpu").totals())


@pytest.mark.parametrize("protocol", [0, 2, 4, 5])
def test_python_pickles_a_job(binding, folder, protocol):
    job = binding.open(folder).job(7)
    path = folder / "pickled"
    path.write_bytes(pickle.dumps(job, protocol))
    assert_same(pickle.loads(path.read_bytes()), job)
    assert_same(binding.load(path), job)


@pytest.mark.parametrize("align", ["linear", "nearest", "none"])
def test_the_command_pickles_a_job(binding, jobstats, folder, align):
    path = folder / "7.pkl"
    jobstats("export", 7, "-a", folder, "--align", align, "-o", path)
    job = binding.open(folder).job(7, align)
    assert_same(pickle.loads(path.read_bytes()), job)
    assert_same(binding.load(path), job)
    binding.load(path).hosts["n1"].stats["cpu"]["0"][0] += 1  # old notebooks change arrays in place


def test_an_old_notebook_opens_an_export(binding, jobstats, data, site_packages, tmp_path):
    stampede = data / "stampede"
    jobstats("export", 1835740, "-a", stampede, "--format", "pickle", "-o", tmp_path / "job")
    assert_same(binding.load(tmp_path / "job"), binding.open(stampede).job(1835740))
    program = (
        "import pickle, job_stats; j = pickle.load(open('job', 'rb'));"
        "column = j.get_schema('cpu')['user'].index;"
        "print(j.aggregate_stats('cpu', ['c436-503'])[0][-1, column], j.acct['queue'])"
    )
    where = os.environ | {"PYTHONPATH": str(site_packages)}
    done = Program(sys.executable)("-c", program, cwd=tmp_path, env=where)
    assert done.stdout == "12909443 normal\n"


def test_nightly_pickles(binding, jobstats, tmp_path):
    def run(job, start, end=True):
        return job_records(job, [start, start + 60], lambda _, t: [f"cpu 0 {t} 0 0 0"], end=end)

    def nightly(*arguments, status=0):
        shutil.rmtree(out, ignore_errors=True)
        done = jobstats("export", "-a", archive, "--nightly", out, *arguments, status=status)
        written = sorted(path for path in out.rglob("*") if path.is_file())
        assert sorted(done.stdout.split()) == list(map(str, written))
        return [str(path.relative_to(out)) for path in written]

    archive, out, now = tmp_path / "archive", tmp_path / "new/nightly", int(time.time())
    midnight = 6000  # after T0
    old = run(1, 0) + run("../x", 600) + run(1, 1200) + run(2, midnight - 30)
    write(archive, "n1", [CPU], old)
    write(archive, "n2", [CPU], run(3, now - T0 - 3660) + run(4, now - T0 - 60, end=False))
    assert nightly() == [time.strftime("%F/3", time.gmtime(now - 3600))]
    assert nightly("--until", "2023-12-01", "--format", "pickle") == [
        *("2023-11-14/%2E.%2Fx", "2023-11-14/1", "2023-11-14/1@1", "2023-11-15/2")
    ]
    assert pickle.loads((out / "2023-11-14/1").read_bytes()).start_time == T0 + 1200
    assert nightly(9, 2, status=1) == ["2023-11-15/2"]
    assert nightly("--format", "csv", status=2) == nightly(2, "--user", "bob", status=2) == []


def test_a_real_python_2_pickle(binding, data):
    job = binding.load(data / "stampede/1835740.pickle")
    assert (job.id, job.start_time, job.end_time) == ("1835740", 1380663063, 1380671326)
    assert (job.acct["name"], job.acct["queue"], job.user) == ("co::no", "normal", "809035")
    assert job.times[[0, -1]].tolist() == [1380663072, 1380671327]
    assert job.hosts["c448-203.platform.extension"] is job.hosts["c448-203"]
    assert job.aggregate_stats("mem")[1:] == (5, 10)
    assert job.rate("intel_snb", "SIMD_D_256").shape == (5, 16, 14)
    assert "1835740" in job._repr_html_()
    with pytest.raises(binding.Error, match="hold no metrics"):
        job.metrics  # noqa: B018
    with gzip.open(data / "stampede/expected-1835740.csv.gz", "rt") as file:
        rows = [row for row in csv.reader(file) if row[1] in ("cpu", "mem", "llite")]
    assert len(rows) == 972
    for host, type_name, device, key, *values in rows:
        assert job.hosts[host].get_stats(type_name, device, key).tolist() == list(map(int, values))
    assert all_arrays(pickle.loads(pickle.dumps(job))) == all_arrays(job)


@pytest.fixture
def old_pickle(monkeypatch):
    """Pickles objects that are shaped like TACC Stats' own."""

    def dump(protocol, array):
        module = types.ModuleType("job_stats")
        for name in "Job", "Host", "Schema", "SchemaEntry":
            bases = (dict,) if name == "Schema" else ()
            setattr(module, name, type(name, bases, {"__module__": "job_stats"}))
        job, host, entry = module.Job(), module.Host(), module.SchemaEntry()
        vars(entry).update(key="SSE_FLOPS", index=0, is_event=True, is_control=False, unit=None)
        vars(host).update(job=job, stats={"amd64_core": {"0": array}})
        vars(job).update(id=2887373, start_time=numpy.uint64(100), end_time=300, errors={"x"})
        vars(job).update(times=numpy.array([100, 300], "u8"), hosts={"i101.example.org": host})
        job.schemas = {"amd64_core": module.Schema(SSE_FLOPS=entry)}
        job.acct = {"owner": "josé".encode().decode("latin1")}
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "job_stats", module)
            return pickle.dumps(job, protocol)

    return dump


@pytest.mark.parametrize("protocol", [0, 1, 2])
def test_older_protocols(binding, old_pickle, tmp_path, protocol):
    (tmp_path / "old").write_bytes(old_pickle(protocol, numpy.array([[0], [1000]], ">u8")))
    job = binding.load(tmp_path / "old")
    assert (job.id, job.start_time, job.user) == ("2887373", 100, "josé")
    assert job.hosts["i101"].stats["amd64_core"]["0"].tolist() == [[0], [1000]]
    assert job.rate("amd64_core", "SSE_FLOPS").item() == 5


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def test_a_planted_pickle_runs_nothing(binding, old_pickle, tmp_path):
    sign = str(tmp_path / "it-ran")
    make_sign = Calls(os.mkdir, sign)
    for planted in [
        pickle.dumps(make_sign),
        old_pickle(2, make_sign),
        old_pickle(2, Calls(eval, f"open({sign!r}, 'w')")),
        old_pickle(0, Calls(numpy.save, sign, 0)),
        old_pickle(2, Calls(pickle.loads, pickle.dumps(make_sign))),
        old_pickle(2, numpy.array([[0], [None]], object)),
        b"\x80\x04\x8c\x08jobstats\x8c\x10load.__globals__\x93.",
    ]:
        (tmp_path / "planted").write_bytes(planted)
        with pytest.raises(binding.InvalidArgument, match="planted: not a pickled job: .* allowed"):
            binding.load(tmp_path / "planted")
    assert os.listdir(tmp_path) == ["planted"]


def test_damaged_pickles_give_an_error(binding, old_pickle, folder):
    path = folder / "damaged"
    with pytest.raises(binding.NotFound, match="damaged: No such file"):
        binding.load(path)
    ours = pickle.dumps(binding.open(folder).job(8), 5)
    theirs = old_pickle(2, numpy.array([[0], [1000]], "u8"))
    misfit = old_pickle(2, numpy.zeros((3, 1), "u8"))
    for bad in b"", b"time,host\n", pickle.dumps([1]), ours[:-9], theirs[:200], misfit:
        path.write_bytes(bad)
        with pytest.raises(binding.InvalidArgument, match="damaged: not a pickled job"):
            binding.load(path)
    for opcode in pickle.BYTEARRAY8, pickle.BINBYTES8:
        path.write_bytes(opcode + (1 << 50).to_bytes(8, "little"))
        with pytest.raises(binding.InvalidArgument, match="cut short"):
            binding.load(path)
    chance, refused = random.Random(1), 0
    for _ in range(300):
        changed = bytearray(theirs)
        changed[chance.randrange(len(changed))] = chance.randrange(256)
        path.write_bytes(changed)
        try:
            all_arrays(binding.load(path))
        except binding.InvalidArgument:
            refused += 1
    assert refused > 100
