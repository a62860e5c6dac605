"""Pure cgroup v2, in an x86-64 guest. tests/cluster/guest-init plays the scheduler."""

import json
import platform
import shutil

import cross
import guest
import live_file
import pytest
from conftest import SOURCE

pytestmark = [
    pytest.mark.system,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the guest runs this build"),
]

MIB = 2**20


def make_root(jobstatsd, work):
    root = work / "root"
    for folder in ["bin", "proc", "sys", "dev"]:
        (root / folder).mkdir(parents=True)
    # busybox goes by its title, so a process with another one needs a program of its own.
    for program, name in [(jobstatsd.path, "jobstatsd"), (shutil.which("sleep"), "titled")]:
        shutil.copy(program, root / "bin" / name)
        for library in guest.libraries_of(program):
            (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, root / library[1:])
    shutil.copy(cross.sysroot("amd64") / "bin/busybox", root / "bin")
    shutil.copy(SOURCE / "tests/cluster/guest-init", root / "init")
    return root


@pytest.fixture(scope="module")
def results(jobstatsd, tmp_path_factory):
    work = tmp_path_factory.mktemp("guest")
    folder, output = guest.boot(make_root(jobstatsd, work), work)
    assert "jobstatsd:" not in output, output
    return folder


@pytest.fixture
def job(results, jobstats):
    """A job's last figures, its facts, its metrics, and the kernel's last word on it."""

    def look_up(job_id, folder=None):
        samples = [
            s for file in sorted(results.glob("spool/*/*.jsl")) for s in live_file.read(file)
        ]
        (last,) = [sample for sample in samples if (job_id, "") in sample.marked("end")]
        shown = json.loads(
            jobstats("show", job_id, "-a", results / "spool", "--format=json").stdout
        )
        lines = (results / (folder or f"job_{job_id}")).read_text().splitlines()
        kernel = {name: int(value) for name, value in map(str.split, lines)}
        return last.values["job"][job_id], last.jobs[job_id], shown, kernel

    return look_up


def test_a_busy_job_with_a_quota(job):
    row, facts, shown, kernel = job("1")
    assert row["user"] + row["system"] == pytest.approx(kernel["usage_usec"], abs=20_000)
    assert row["throttled"] == pytest.approx(kernel["throttled_usec"], abs=100_000)
    assert "limit" not in row
    assert row.keys() >= {"cpu_some", "cpu_full", "memory_some", "io_some", "io_full"}
    assert facts["cpus"] == "1" and facts["program"] == "sha1sum"
    busy = shown["metrics"]["cpu_usage"]["value"] * (shown["end"] - shown["start"])
    assert busy == pytest.approx(kernel["usage_usec"] / 1e6, abs=0.03)
    assert shown["metrics"]["memory_peak"]["value"] < 8 * MIB


def test_its_neighbour_with_shared_memory(job):
    row, facts, shown, _ = job("2")
    assert facts["cpus"] == "0" and row["limit"] == 200 * MIB
    assert 47 * MIB < shown["metrics"]["memory_peak"]["value"] < 56 * MIB
    assert shown["quality"]["shared_hosts"] == 1


def test_an_oom_kill(job):
    row, _, _, kernel = job("3")
    assert row["oom_kills"] == kernel["oom_kill"] == 1
    assert row["peak"] == pytest.approx(24 * MIB, 0.01)


def test_block_io(job):
    row, *_ = job("4")
    assert row["write_bytes"] == 8 * MIB and row["writes"] >= 8 and row["read_bytes"] == 0


def test_a_run_is_named_by_its_step_daemon_with_no_hooks(job):
    row, facts, shown, kernel = job("5", "sEKNKTV3WPV500")
    assert facts["cpus"] == "1" and shown["runs"] == 1
    assert row["user"] + row["system"] == pytest.approx(kernel["usage_usec"], abs=20_000)
