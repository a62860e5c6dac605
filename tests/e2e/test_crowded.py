"""A crowded node, where the samples for a job's begin, end and marks are that job's alone."""

import itertools
import json
import os
import shutil
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import live_file
import msgpack
import pytest
from conftest import SOURCE
from made_cgroups import MOUNT, SCOPE, put, put_process, remove, v2
from packed_file import PackedFile
from sampled_node import Clocks, SampledNode, eventually, proc_stat, request
from test_dashboards import parse

FORMATS = SOURCE / "tests/formats"
START = 1700000400
N_CPUS = 12
FREE_CPUS = {"9", "10", "11"}


class Crowd:
    """Jobs 100 to 108 have a CPU each. Every job uses half of its CPU."""

    def __init__(self, node, folder, interval=3600):
        self.node, self.clocks, self.period = node, Clocks(node, folder, frozen=True), interval
        self.cpus, self.seconds, self.ticks, self.faults = {}, {}, [0] * N_CPUS, 0
        node.options["sources"] = "cgroup,procs,cpu,vm,energy"
        node.put("proc/sys/kernel/random/boot_id", "first\n")
        self.clocks.frozen = 1000
        self.clocks.move(0, step=START - int(time.time()))
        self.work(0)

    def start(self):
        self.node.start(self.period, env=self.clocks.environment)

    def fill(self):
        self.start()
        for cpu in range(9):
            self.begin(100 + cpu, cpu)
        self.request("collect")
        return self

    def request(self, verb, job=""):
        since_boot = self.clocks.frozen + self.clocks.boot
        assert request(
            self.node, verb, job, since_boot - int(time.clock_gettime(time.CLOCK_BOOTTIME))
        )

    def put_job(self, job):
        used = self.seconds[job] * 500_000
        put(self.node, f"{SCOPE}/job_{job}", v2(used, 1 << 20, cpus=self.cpus[job], pids=[job]))
        put_process(self.node, job, "solver", used // 10_000, cpus=self.cpus[job])

    def work(self, seconds):
        for job, cpu in self.cpus.items():
            self.seconds[job] += seconds
            self.ticks[cpu] += 50 * seconds
            self.put_job(job)
        self.faults += 7 * seconds
        self.node.put("proc/stat", proc_stat(dict(enumerate(self.ticks))))
        self.node.put("proc/vmstat", f"pgfault {self.faults}\n")
        self.clocks.move(seconds)

    def begin(self, job, cpu):
        self.request("begin", job)
        self.cpus[job], self.seconds[job] = cpu, 0
        self.put_job(job)

    def end(self, job):
        self.request("end", job)
        remove(self.node, f"{SCOPE}/job_{job}")
        del self.cpus[job]

    def interval(self, job=None):
        """Thirty seconds, within which a job may come and go."""
        self.work(10)
        if job:
            self.begin(job, 10)
        self.work(4)
        if job:
            self.end(job)
        self.work(16)
        self.request("collect")


@pytest.fixture
def crowd(node, tmp_path):
    return Crowd(node, tmp_path).fill()


@pytest.fixture
def show(jobstats):
    def run(job, archive):
        done = jobstats("show", job, "-a", archive, "--format=json")
        assert done.stderr == ""
        return json.loads(done.stdout)

    return run


def figures(shown):
    return shown["metrics"], shown["findings"], {**shown["quality"], "clock_steps": 0}


def cpu_seconds(shown):
    usage = shown["metrics"]["cpu_usage"]
    assert "bound" not in usage
    return usage["value"] * (shown["end"] - shown["start"]) * shown["quality"]["cores"]


def test_a_short_jobs_samples_are_its_own_and_whole(crowd, node, show):
    crowd.interval(7)
    first, last, periodic = node.samples()[-3:]
    assert [s.is_partial for s in (first, last, periodic)] == [True, True, False]
    for sample in first, last:
        assert list(sample.jobs) == list(sample.values["job"]) == ["7"]
    assert (set(first.values["cpu"]), list(last.values["cpu"])) == (FREE_CPUS, ["10"])
    assert list(last.values["procs"]) == ["7/solver"]
    assert last.values["vm"]["-"]["pgfault"] - first.values["vm"]["-"]["pgfault"] == 28
    assert len(periodic.jobs) == len(periodic.values["job"]) == 9
    shown = show("7", node.spool)
    assert cpu_seconds(shown) == pytest.approx(2, 1e-3)
    assert (shown["quality"]["shared_hosts"], shown["quality"]["corrections"]) == (1, {})


def test_a_neighbours_later_sample_does_not_thin_a_job_that_has_no_end(crowd, node, show):
    crowd.work(10)
    crowd.request("collect")
    crowd.work(12)
    crowd.begin(7, 10)
    usage = show("104", node.spool)["metrics"]["cpu_usage"]
    assert usage["value"] == pytest.approx(0.5, 1e-3) and usage["bound"] == "estimate"


def test_nor_does_a_time_in_which_its_cgroup_was_not_read(crowd, node, show):
    crowd.work(10)
    crowd.request("collect")
    node.stop()
    node.options["sources"] = "vm"
    crowd.start()
    crowd.work(10)
    crowd.request("collect")
    usage = show("104", node.spool)["metrics"]["cpu_usage"]
    assert usage["value"] == pytest.approx(0.5, 1e-3) and usage["bound"] == "estimate"


def test_neighbours_read_the_same_as_without_short_jobs(crowd, node, show, jobstats, tmp_path):
    (tmp_path / "quiet").mkdir()
    twin = SampledNode(node.jobstatsd, tmp_path / "quiet", node.build)
    try:
        quiet = Crowd(twin, tmp_path / "quiet").fill()
        for job in 7, 8, 9:
            crowd.interval(job)
            quiet.interval()
            jobstats("index", "-a", node.spool)  # so that the next scan resumes
        for one in crowd, quiet:
            one.work(5)
            one.end(103)
    finally:
        twin.stop()
    crowd.begin(20, 10)
    expected = {job: figures(show(job, twin.spool)) for job in ("103", "104")}
    jobstats("pack", node.spool, "-o", tmp_path / "packed")
    for archive in node.spool, tmp_path / "packed":
        assert figures(show("103", archive)) == expected["103"]
        assert figures(show("104", archive)) == expected["104"]
        assert cpu_seconds(show("8", archive)) == pytest.approx(2, 1e-3)
    assert expected["103"][2]["shared_hosts"] == 1
    packed = PackedFile(next((tmp_path / "packed").glob("*/*.jsp")))
    assert packed.major == 2
    assert [s.jobs for s in packed.samples] == [s.jobs for s in node.samples()]


def test_a_scan_that_resumes_follows_the_lists_of_devices(crowd, node, show, jobstats):
    for job, cpu in (7, 9), (8, 10):
        assert jobstats("index", "-a", node.spool).stderr == ""
        crowd.work(1)
        crowd.begin(job, cpu)
        crowd.interval()
    crowd.work(1)
    crowd.end(7)
    assert jobstats("index", "-a", node.spool).stderr == ""
    assert cpu_seconds(show("7", node.spool)) == pytest.approx(31, 1e-3)


def test_a_job_that_gets_a_neighbours_cpu_has_a_figure_from_its_cgroup(crowd, node, show, jobstats):
    crowd.work(1)
    crowd.begin(7, 3)
    for _ in range(2):
        crowd.interval()
    crowd.end(7)
    shown = show("7", node.spool)
    assert cpu_seconds(shown) == pytest.approx(30, 1e-3)
    assert shown["quality"]["types"]["cpu"]["lower_bounds"] > 0


def test_what_concerns_all_jobs_gets_a_whole_sample(crowd, node):
    def ask(*words):
        node(*words, env=crowd.clocks.environment)
        return node.samples()[-1]

    own = ask("mark", "--job=103", "phase")
    assert own.is_partial and (list(own.jobs), list(own.values["cpu"])) == (["103"], ["3"])
    assert not ask("mark", "for all").is_partial
    assert not ask("begin", "7", "--set=gpu_ids=0").is_partial
    crowd.clocks.move(86400)
    assert not ask("begin", "8").is_partial and len(node.files()) == 2


def test_counters_that_start_anew_are_told_to_all_jobs(crowd, node):
    for name, text in ("name", "package-0"), ("energy_uj", "5"), ("max_energy_range_uj", "99999"):
        node.put(f"sys/class/powercap/intel-rapl:0/{name}", f"{text}\n")
    crowd.work(61)
    crowd.begin(7, 10)
    crowd.request("collect")
    [marked] = [sample for sample in node.samples() if sample.marked("programmed")]
    [first] = [sample for sample in node.samples() if ("7", "") in sample.marked("begin")]
    assert first.is_partial and "energy" not in first.values
    assert not marked.is_partial and "energy" in marked.values


def test_a_note_for_all_reaches_each_job_once(crowd, node, show):
    crowd.work(1)
    crowd.begin(7, 10)
    crowd.work(1)
    node.put("proc/stat", "nothing\n")
    node("mark", "--job=103", "phase", env=crowd.clocks.environment)
    crowd.work(1)
    crowd.end(7)
    crowd.interval()
    for job in "7", "103", "104":
        notes = [mark["text"] for mark in show(job, node.spool)["marks"] if mark["kind"] == "note"]
        assert notes == ["source cpu was not read: /proc/stat lists no CPU"]


def test_a_partial_sample_has_the_cpus_that_a_slow_cgroup_brings(node):
    node.options["sources"] = "cgroup,cpu"
    node.put("proc/stat", proc_stat(dict.fromkeys(range(N_CPUS), 0)))
    for cpu in range(9):
        put(node, f"{SCOPE}/job_{100 + cpu}", v2(cpus=cpu, pids=[100 + cpu]))
    node.start()
    eventually(lambda: len(node.collect().jobs) == 9)
    # The other sources do not wait long for this one.
    slow = node.root / MOUNT / SCOPE / "job_103/cpuset.cpus.effective"
    os.mkfifo(slow.with_name("new"))
    slow.with_name("new").rename(slow)
    with ThreadPoolExecutor() as pool:
        pool.submit(node, "mark", "--job=103", "phase")
        with slow.open("w") as pipe:
            node.put(slow.relative_to(node.root), "3,10\n")
            time.sleep(0.2)
            pipe.write("3,10\n")
    (marked,) = [sample for sample in node.samples() if sample.marked("text")]
    assert marked.is_partial
    if "cpu" in marked.values:  # else it was late too
        assert ",".join(marked.values["cpu"]) == marked.jobs["103"]["cpus"]


def with_steady_wall(data, boot):
    """A live file whose wall clock keeps step with the time since boot, which the test froze."""
    steady = b""
    for body in live_file.frames(data):
        if body[0] == 4:
            body[2] = boot * 10**9 + body[3]
        packed = msgpack.packb(body)
        size = len(packed).to_bytes(4, "big")
        checksum = zlib.crc32(size + packed).to_bytes(4, "big")
        steady += bytes.fromhex("94ce4a5300f5ce") + size + b"\xce" + checksum + packed
    return steady


def test_the_dashboards_count_every_job_once(crowd, node, shipper, tmp_path):
    start = int(time.time()) + 600
    copy = tmp_path / f"copy/n01/{start}.jsl"
    copy.parent.mkdir(parents=True)
    (tmp_path / "ship.conf").write_text(f"[prometheus]\ntextfile = {tmp_path}\n")

    def seconds():
        copy.write_bytes(with_steady_wall(node.files()[0].read_bytes(), start - 1000))
        shipper("--config", tmp_path / "ship.conf", "--spool", tmp_path / "copy")
        values = parse((tmp_path / "jobstats-n01.prom").read_text(), "n01")
        return {name.split('"')[1]: v for name, v in values.items() if "job_cpu_seconds" in name}

    neighbours = [str(job) for job in range(100, 109)]
    crowd.interval(7)
    crowd.work(1)
    crowd.begin(7, 10)
    crowd.work(4)
    crowd.end(7)
    assert seconds() == pytest.approx({**dict.fromkeys(neighbours, 15), "7": 2}, 1e-3)
    crowd.interval(8)
    assert seconds() == pytest.approx(dict.fromkeys(neighbours, 32.5), 1e-3)

    # One run that catches up on much gives the page that several runs give.
    for _ in range(20):
        node("mark", "x" * 4000, env=crowd.clocks.environment)
        crowd.work(1)
    crowd.begin(9, 10)
    seconds()
    page = sorted((tmp_path / "jobstats-n01.prom").read_text().splitlines())
    assert sum("job_memory_used_bytes{" in line for line in page) >= len(neighbours)
    (copy.parent / ".prometheus-textfile").unlink()
    seconds()
    assert sorted((tmp_path / "jobstats-n01.prom").read_text().splitlines()) == page


def majors(path):
    return [body[1] for body in live_file.frames(path.read_bytes()) if body[0] == 0]


def test_version_2_is_written_only_while_samples_are_partial(crowd, node):
    for _ in range(130):
        crowd.request("collect")
    assert [major for major, _ in itertools.groupby(majors(node.files()[0]))] == [1, 2, 1]


def test_damage_costs_values_only_up_to_the_next_header(crowd, node, jobstats):
    crowd.interval(7)
    size = node.files()[0].stat().st_size
    crowd.interval(8)
    node.stop()
    crowd.start()
    for job in None, 9:
        crowd.interval(job)
    data = bytearray(node.files()[0].read_bytes())
    data[size + 30] ^= 1
    node.files()[0].write_bytes(data)
    assert "checksum" in jobstats("check", node.spool, status=1).stdout
    usage = {}
    for job in "7", "8", "9", "103":
        shown = json.loads(jobstats("show", job, "-a", node.spool, "--format=json").stdout)
        usage[job] = shown["metrics"]["cpu_usage"].get("value")
    assert usage == {"8": None, **dict.fromkeys(("7", "9", "103"), pytest.approx(0.5, 1e-3))}


# ---- Upgrades ----


@pytest.mark.parametrize("name", ["live-2.0.jsl", "packed-2.0.jsp"])
def test_a_job_on_an_old_node_and_a_new_one(name, show, tmp_path):
    for host, stored in ("n01", "live-1.0.jsl"), ("n02", name):
        (tmp_path / host).mkdir()
        shutil.copy(FORMATS / stored, tmp_path / host / f"1700000400{stored[-4:]}")
    shown = show("7", tmp_path)
    assert (shown["hosts"], shown["quality"]["samples"]) == (["n01", "n02"], 70 + 71)
    assert (shown["quality"]["shared_hosts"], shown["quality"]["gaps"]) == (1, 0)
    assert shown["metrics"]["cpu_usage"]["value"] == pytest.approx((2 * 0.75 + 0.5) / 3, 0.01)
    assert cpu_seconds(show("30", tmp_path)) == pytest.approx(2, 1e-3)


def test_an_upgrade_in_mid_job(node, show, tmp_path):
    """Release 0.1.0 left this spool, a minute into the crowd's jobs."""
    shutil.copytree(FORMATS / "spool-0.1.0", node.spool)
    crowd = Crowd(node, tmp_path)
    crowd.cpus = {100 + cpu: cpu for cpu in range(9)}
    crowd.seconds = dict.fromkeys(crowd.cpus, 0)
    crowd.work(60)
    crowd.start()
    crowd.interval()
    for job in 7, 8:
        crowd.interval(job)
    crowd.end(100)
    [file] = node.files()
    assert (majors(file)[0], majors(file)[-1]) == (1, 2)
    shown = show("100", node.spool)
    assert (shown["runs"], shown["quality"]["gaps"]) == (1, 0)
    assert cpu_seconds(shown) == pytest.approx(75, 1e-3)
