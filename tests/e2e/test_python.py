"""The Python package, as `make install` leaves it."""

import csv
import datetime
import gc
import gzip
import html
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
from conftest import SOURCE, Program
from python_jobs import NAME, TIMES, all_arrays, write_archive
from tacc_writer import CPU, T0, Answers, job_records, write

NAN = numpy.nan


@pytest.fixture
def folder(tmp_path):
    return write_archive(tmp_path)


@pytest.fixture
def job(binding, folder):
    return binding.open(folder).job(7)


def test_the_series_that_tacc_stats_gave(binding, data):
    job = binding.open(data / "stampede").job("1835740", align="nearest")
    with gzip.open(data / "stampede/expected-1835740.csv.gz", "rt") as file:
        rows = list(csv.reader(file))[1:]
    assert len(rows) == 4172
    for host, type_name, device, key, *values in rows:
        column = job.get_schema(type_name)[key].index
        array = job.hosts[host].stats[type_name][device]
        assert array[:, column].tolist() == list(map(int, values)), (host, type_name, device, key)


def test_arrays_are_read_only_views(job):
    host = job.hosts["n1"]
    array = host.stats["cpu"]["1"]
    assert type(array) is numpy.ndarray and array.dtype == numpy.uint64
    assert array.tolist() == [[20 * time, 0, 0, time] for time in TIMES]
    assert numpy.shares_memory(array, host.table("cpu").values)
    assert not host.table("cpu").values.flags.owndata
    with pytest.raises(ValueError):
        array[0, 0] = 1
    assert (job.times - T0).tolist() == TIMES


def test_arrays_outlive_everything_else(binding, folder):
    with binding.open(folder) as archive:
        job = archive.job(7)
    with pytest.raises(binding.Error, match="closed"):
        archive.job(7)
    column = job.hosts["n1"].stats["cpu"]["0"][:, 0]
    times = job.hosts["n2"].table("io").times_ns
    history = job.history("cpu_usage").values
    expected = history.tolist()
    del archive, job
    gc.collect()
    for _ in range(5):
        all_arrays(binding.open(folder).job(8))  # which would reuse freed memory
    assert column.tolist() == [10 * time for time in TIMES]
    assert times.tolist() == [(T0 + time) * 10**9 for time in TIMES]
    assert history.tolist() == expected


def test_only_what_is_touched_is_read(binding, job, monkeypatch):
    library, reads = binding._library.lib, []
    read = library.js_host_read

    def spy(run, index, align, type_name, *rest):
        reads.append((index, type_name))
        return read(run, index, align, type_name, *rest)

    monkeypatch.setattr(library, "js_host_read", spy)
    assert list(job.hosts) == ["n1", "n2", "n10"] and repr(job) and reads == []
    assert job.hosts["n2"].stats["cpu"] and job.hosts["n2"].stats["cpu"]
    assert reads == [(1, b"cpu")]
    assert job.hosts["n2"].stats["mem"] and job.hosts["n2"].stats["io"]
    assert reads == [(1, b"cpu"), (1, None)]


def test_the_tacc_object(binding, job, folder):
    import job_stats

    assert isinstance(job, job_stats.Job)
    assert (job.id, job.start_time, job.end_time) == ("7", T0, T0 + 2400)
    assert job.hosts["n1.example.org"] is job.hosts["n1"]
    assert "n1.example.org" in job.hosts and "n3" not in job.hosts
    assert dict(job.hosts.iteritems()) == dict(job.hosts)
    assert (job.hosts.keys()[0], job.hosts.values()[0]) == job.hosts.items()[0]
    assert job.hosts.values()[1:2] == [job.hosts["n2"]] and job.hosts.keys() > {"n1", "n2"}
    entry = job.get_schema("mem")["MemUsed"]
    assert (entry.key, entry.index, entry.unit) == ("MemUsed", 1, "B")
    assert not entry.is_event and not entry.is_control
    assert job.hosts["n1"].get_stats("mem", "0", "MemUsed")[-1] == 104 * 1024
    columns = job.get_stats("io", "a", "write")
    assert {host: column[-1] for host, column in columns.items()} == {"n1": 4800, "n2": 9600}
    assert (numpy.diff(columns["n1"]) / numpy.diff(job.times)).tolist() == [2] * 4
    assert job_stats.from_id(7, folder).align == "nearest"
    assert job_stats.from_id(9, folder) is None


def test_accounting(job):
    assert (job.user, job.account, job.state, job.name) == ("alice", "physics", "COMPLETED", NAME)
    tacc = {"id": "7", "uid": "alice", "queue": "normal", "queue_time": T0 - 60, "nodes": 3}
    assert tacc.items() <= job.acct.items()


def test_filters(binding, folder):
    archive = binding.open(folder)

    def found(**filters):
        return [run.id for run in archive.jobs(**filters)]

    assert found() == ["7", "8"]
    assert found(user="alice") == ["7"]
    assert found(user=["alice", "bob"], sort="-start", limit=1) == ["8"]
    assert found(since=datetime.datetime.fromtimestamp(T0 + 2500, datetime.timezone.utc)) == ["8"]
    assert found(since="yesterday") == found(running=True) == []
    with pytest.raises(binding.InvalidArgument, match="whenever"):
        archive.jobs(since="whenever")


def test_sums_hold_a_crashed_hosts_counters(job):
    total, n_hosts, n_devices = job.aggregate_stats("cpu")
    assert (n_hosts, n_devices, total.dtype) == (3, 6, numpy.uint64)
    assert total[:, 0].tolist() == [60 * time + 30 * min(time, 1200) for time in TIMES]
    assert job.aggregate_stats("mem")[0][-1, 1] == 2 * 104 * 1024
    total, n_hosts, n_devices = job.aggregate_stats("cpu", ["n2.example.org"], ["1"])
    assert (total[-1, 0], n_hosts, n_devices) == (48000, 1, 1)


@pytest.mark.parametrize("first", ["n1", "n2"])
def test_one_schema_fits_hosts_with_different_keys(job, first):
    job.hosts[first].stats["io"]
    schema = job.get_schema("io")
    assert sorted(schema) == ["queue", "read", "write"]

    def last(host):
        row = job.hosts[host].stats["io"]["a"][-1].tolist()
        return {key: row[entry.index] for key, entry in schema.items()}

    assert last("n1") == {"read": 2400 * 1024, "write": 4800, "queue": None}
    assert last("n2") == {"read": 7200 * 1024, "write": 9600, "queue": 4}
    assert job.aggregate_stats("io")[0][-1, schema["write"].index] == 4800 + 2 * 9600


def test_absent_is_not_zero(job):
    host = job.hosts["n10"]
    assert host.stats["cpu"]["0"][:, 1].tolist() == [0, 0, 0, None, None]
    assert host.present("cpu", "0")[:, 1].tolist() == [True, True, True, False, False]
    rates = numpy.diff(host.get_stats("cpu", 0, "user")) / numpy.diff(job.times)
    assert rates.tolist() == [10, 10, None, None]


def test_rates(binding, job):
    assert job.devices("io") == ["a", "b"]
    expected = numpy.array([[2, NAN], [4, 4], [NAN, NAN]])[:, :, None].repeat(4, 2)
    numpy.testing.assert_equal(job.rate("io", "write"), expected)
    numpy.testing.assert_equal(job.rate("cpu", "user")[2, 1], [20, 20, NAN, NAN])
    with pytest.raises(binding.InvalidArgument, match="gauge"):
        job.rate("mem", "MemUsed")


def test_unaligned_hosts_keep_their_times(binding, folder):
    job = binding.open(folder).job(7, align="none")
    assert (job.hosts["n10"].times - T0).tolist() == TIMES[:3]
    assert job.hosts["n10"].rate("cpu", "user").tolist() == [[10, 10], [20, 20]]
    with pytest.raises(binding.InvalidArgument, match="share times only"):
        job.rate("cpu", "user")
    assert len(binding.open(folder).job(8, align="none").times) == 2


def test_errors_carry_the_librarys_message(binding, jobstats, job, folder):
    for attempt, command in [
        (lambda: binding.open(folder).job("99"), ["show", "99"]),
        (lambda: job.hosts["n1"].stats["cpuu"], ["series", "7", "cpuu", "user", "--host", "n1"]),
        (lambda: job.hosts["n3"], ["series", "7", "cpu", "user", "--host", "n3"]),
    ]:
        with pytest.raises(binding.NotFound) as caught:
            attempt()
        assert str(caught.value) in jobstats(*command, "-a", folder, status=1).stderr
    with pytest.raises(KeyError, match="no key 'usr'.*user"):
        job.rate("cpu", "usr")
    with pytest.raises(OSError, match="nowhere: No such file"):
        binding.open(folder / "nowhere")
    with pytest.raises(ValueError, match="align must be"):
        binding.open(folder).job(7, align="cubic")
    with pytest.raises(ValueError, match="zero byte"):
        binding.open(folder).job("7\0")


def test_damage_is_a_warning(binding, tmp_path):
    records = job_records(1, TIMES, lambda row, t: [f"cpu 0 {'x' if row == 2 else t} 0 0 0"])
    path = write(tmp_path, "n1", [CPU], records)
    with pytest.warns(binding.DataWarning, match=f"{path}: line"):
        binding.open(tmp_path).job(1).hosts["n1"].stats["cpu"]


def rounded(value):
    if isinstance(value, dict):
        return {name: rounded(member) for name, member in value.items()}
    if isinstance(value, list):
        return [rounded(member) for member in value]
    return float(f"{value:.10g}") if isinstance(value, float) else value


def test_the_summary_is_that_of_the_command(binding, jobstats, job, folder, data):
    stampede = data / "stampede"
    for one, path in (job, folder), (binding.open(stampede).job(1835740), stampede):
        shown = Answers(jobstats, path).show(one.id)
        for part in "metrics", "findings", "quality", "marks":
            assert rounded(getattr(one, part)) == rounded(shown[part]), part
    cpu = job.metrics["cpu_usage"]  # 15%, but half of one node's time is missing
    assert float(cpu) == pytest.approx(0.125) and cpu.bound == "lower"
    assert cpu["coverage"] == job.quality["coverage"] == pytest.approx(5 / 6)
    assert job.metrics["flops"].value is None and job.metrics["flops"].reason


def test_views_keep_text_as_text(job):
    assert repr(job).startswith("<jobstats.Job 7 ") and "of alice on 3 nodes" in repr(job)
    assert "\x1b" not in repr(job)
    view = job._repr_html_()
    assert "&lt;b&gt;$x$" in view and "cpu_usage" in view and "at least 12.5%" in view


def test_findings(binding, jobstats, tmp_path):
    idling = job_records(1, range(0, 7201, 600), lambda row, t: [f"cpu 0 0 0 0 {100 * t}"])
    write(tmp_path, "n1", [CPU], idling)
    job = binding.open(tmp_path).job(1)
    assert rounded(job.findings) == rounded(Answers(jobstats, tmp_path).show(1)["findings"])
    assert (job.findings[0].rule, job.findings[0].core_hours) == ("idle", 2)
    assert not job.findings[0].gpu_hours and job.findings[0].sbatch == ""
    assert html.escape(job.findings[0].message) in job._repr_html_()


def test_dataframes(job):
    frame = job.to_dataframe()
    assert list(frame) == ["time", "host", "type", "device", "key", "value"]
    part = frame.query("host == 'n10' and device == '1' and key == 'user'")
    assert part.value.dropna().tolist() == [0, 12000, 24000] and part.value.isna().sum() == 2
    assert [time.timestamp() - T0 for time in part.time] == TIMES
    rates = job.to_dataframe("io", "write", rate=True)
    assert rates.groupby("host").value.mean().to_dict() == {"n1": 2, "n2": 4}
    assert "MemUsed" not in set(job.to_dataframe(rate=True).key)


def test_plots(binding, job):
    from matplotlib.figure import Figure

    [line] = job.plot("cpu_usage", ax=Figure().subplots()).lines
    assert line.get_xdata()[-1] == pytest.approx(2400 / 3600)
    assert line.get_ydata() == pytest.approx(0.15)
    axes = job.plot("io", "write", ax=Figure().subplots())
    assert {line.get_label(): line.get_ydata()[0] for line in axes.lines} == {"n1": 2, "n2": 8}
    with pytest.raises(binding.Error, match="flops of job 7 is unknown"):
        job.plot("flops")


def test_pandas_and_matplotlib_are_optional(job, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="needs pandas"):
        job.to_dataframe()
    with pytest.raises(ImportError, match="needs matplotlib"):
        job.plot()


def test_threads_may_share_a_job(binding, job, folder):
    expected = all_arrays(binding.open(folder).job(7))
    with ThreadPoolExecutor(8) as pool:
        assert all(found == expected for found in pool.map(all_arrays, [job] * 8))


def test_reading_releases_the_gil(job):
    """With no forced switches, the other thread runs only if this one lets go by itself."""
    host, go, ran = job.hosts["n1"], threading.Event(), []
    other = threading.Thread(target=lambda: (go.wait(), ran.append(True)))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        for _ in range(100_000):
            if ran:
                break
            host._source._read(None)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_1000_cycles_leak_nothing(binding, site_packages, folder):
    # Blocks that wait in malloc's cache would count as in use.
    variables = {"PYTHONPATH": str(site_packages), "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    script = SOURCE / "tests/e2e/python_cycles.py"
    done = Program(sys.executable)(script, folder, env=os.environ | variables, timeout=600)
    heap, objects, descriptors = map(int, done.stdout.split())
    # The smallest block of malloc, lost once a cycle, would come to 32,000 bytes.
    assert heap < 16_000 and objects < 500 and descriptors == 0
