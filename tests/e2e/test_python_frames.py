"""The Python package: DataFrames of many jobs, labelled arrays, and metrics by host and core."""

import doctest
import inspect
import math
import pickle
import shutil

import numpy
import pandas
import pytest
from tacc_writer import CPU, MEM, T0, job_records, write

TIMES = [0, 600, 1200]


@pytest.fixture
def folder(answers):
    """n1's cores are 100% and 50% busy, and its memory falls. n2 has one core, 20% busy."""

    def n1(row, time):
        cpus = [f"cpu 0 {100 * time} 0 0 0", f"cpu 1 {50 * time} 0 0 {50 * time}"]
        return [*cpus, f"mem 0 33554432 {[9, 7, 4][row] * 2**20} 0 0"]

    def n2(_, time):
        return [f"cpu 0 {20 * time} 0 0 {80 * time}"]

    write(answers.path, "n1", [CPU, MEM], job_records("7", TIMES, n1))
    write(
        answers.path, "n2", [CPU], job_records("7", TIMES, n2) + job_records("8", [1800, 2400], n2)
    )
    return answers.path


@pytest.fixture
def job(binding, folder):
    return binding.open(folder).job(7)


def test_a_frame_of_jobs_has_the_commands_figures_and_needs_no_samples(binding, answers, folder):
    shown = answers.objects("show", 7, 8)
    answers.run("prune", "--before", "2024-01-01")
    archive = binding.open(folder)
    frame = archive.jobs_frame()
    assert frame.job.tolist() == ["7", "8"] and frame.elapsed.tolist() == [1200, 600]
    assert frame.start[0] == pandas.Timestamp(T0, unit="s", tz="UTC") and frame.user.isna().all()
    for (_, row), run in zip(frame.iterrows(), shown, strict=True):
        for name, metric in run["metrics"].items():
            value = math.nan if metric["value"] is None else metric["value"]
            assert frame[name].dtype == float and row[name] == pytest.approx(value, nan_ok=True)
            assert (f"{name}:{metric.get('bound')}" in row.inexact.split()) == ("bound" in metric)
        assert row.findings.split() == [finding["rule"] for finding in run["findings"]]
    assert archive.jobs_frame(where="cpu_usage < 0.3").job.tolist() == ["8"]
    assert archive.job(7).host_metrics["n2"]["cpu_usage"] == pytest.approx(0.2)
    empty = archive.jobs_frame(user="nobody")
    assert empty.empty and empty.dtypes.equals(frame.dtypes)
    assert object not in frame.dtypes.values  # which Parquet would have to guess at


def test_frames_of_usage_and_nodes(binding, folder):
    archive = binding.open(folder)
    usage = archive.usage_frame("host").set_index("host")
    assert usage.core_hours.to_dict() == {r["host"]: r["core_hours"] for r in archive.usage("host")}
    assert usage.energy_kwh.isna().all() and usage.energy_kwh.dtype == float
    assert "core_hours" in archive.usage_frame(user="nobody")
    nodes = archive.nodes_frame()
    assert set(nodes) == set(archive.nodes()[0]) and nodes.cpus.tolist() == [2, 1]
    assert nodes.last_sample[1] == pandas.Timestamp(T0 + 2400, unit="s", tz="UTC")


def test_labelled_arrays(binding, job):
    for one in job, pickle.loads(pickle.dumps(job)):
        rates = one.to_xarray("cpu", ["user", "idle"], rate=True)
        assert rates.user.dims == ("host", "device", "time") and rates.user.units == "cs/s"
        numpy.testing.assert_equal(rates.user.values, job.rate("cpu", "user"))
        assert rates.idle.sel(host="n2", device="0").values.tolist() == [80, 80]
        assert rates.time[1] == numpy.datetime64(T0 + 600, "s")
    used = job.to_xarray("mem", "MemUsed").MemUsed
    assert used.sel(host="n1").diff("time").values.tolist() == [[-2 * 2**30, -3 * 2**30]]
    assert used.units == "B" and used.sel(host="n2").isnull().all()
    assert job.to_dataframe("mem", "MemUsed", floats=True).value.diff()[1] == -2 * 2**30
    with pytest.raises(binding.NotFound, match="user"):
        job.to_xarray("cpu", ["usr"])
    with pytest.raises(binding.InvalidArgument, match="gauge"):
        job.to_xarray("mem", ["MemUsed"], rate=True)


def test_metrics_by_host_and_core(binding, job):
    assert job.host_metrics["n1"]["cpu_usage"] == 0.75
    assert math.isnan(job.host_metrics["n2"]["memory_peak"])
    times, values, unit, hosts = job.host_history("cpu_usage")
    assert ((times - T0).tolist(), unit, hosts) == (TIMES, "ratio", ["n1", "n2"])
    assert values.tolist() == [[0.75, 0.75], [0.2, 0.2]]
    metrics = job.to_xarray()
    assert metrics.cpu_usage.values.tolist() == values.tolist() and "flops" not in metrics
    cores = job.core_usage()
    assert dict(zip(cores.labels, cores.values[:, 0])) == {"n1:0": 1, "n1:1": 0.5, "n2:0": 0.2}
    ax = job.heat_map(by="core")
    assert [label.get_text() for label in ax.get_yticklabels()] == cores.labels
    assert ax.collections[0].get_array().ravel().tolist() == cores.values.ravel().tolist()
    with pytest.raises(binding.InvalidArgument, match="unknown"):
        job.heat_map("flops")
    with pytest.raises(binding.InvalidArgument, match="pickle"):
        pickle.loads(pickle.dumps(job)).core_usage()


def test_a_metric_is_a_number_and_still_a_dict(binding, folder):
    metrics = binding.open(folder).job(8).metrics
    usage, unknown = metrics["cpu_usage"], metrics["flops"]
    assert (100 * usage, usage / usage, 1 - usage, round(usage, 1)) == (20, 1, 0.8, 0.2)
    assert f"{usage:.0%}" == "20%" and 0.1 < usage < 0.3 and sum([usage, usage]) == 0.4
    assert (0.9 // usage, 0.5 % usage, 2**usage, +usage) == (4, 0.5 % 0.2, 2**0.2, 0.2)
    assert math.isnan(unknown * 2) and not unknown < 1 and not unknown >= 1
    assert usage == dict(usage) and usage == 0.2 and f"{usage}" == str(dict(usage))
    product = numpy.array([1.0, 2.0]) * usage
    assert (product.dtype, product.tolist()) == (float, [0.2, 0.4]) and numpy.isnan(unknown)


def test_each_call_has_an_example_that_runs(binding, data, tmp_path):
    shutil.copytree(data / "stampede", tmp_path / "site", copy_function=shutil.copyfile)
    archive = binding.open(tmp_path / "site")
    job = archive.job("1835740")
    (tmp_path / "job").write_bytes(pickle.dumps(job))
    host = job.hosts["c414-901"]
    names = {"job": job, "host": host, "table": host.table("cpu"), "numpy": numpy}
    names |= {"jobstats": binding, "pandas": pandas}
    members = [binding.open, binding.load, binding.Metric]
    for kind in binding.Archive, binding.Job, binding.Host, binding.Table:
        members += [member for name, member in vars(kind).items() if not name.startswith("_")]
    for member in members:
        examples = doctest.DocTestParser().get_examples(member.__doc__)
        assert examples or not inspect.isfunction(member), member
        for example in examples:
            source = example.source.replace("/path/to/archive", archive.path)
            source = source.replace("/path/to/pickle", str(tmp_path / "job"))
            exec(source, names | {"archive": binding.open(archive.path)})
