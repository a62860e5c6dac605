"""With any one allocation or I/O call failing, a program gives the right answer or says why not."""

import shutil

import pytest
from faults import Allocations, SystemCalls, each_failure
from made_job import Host, MadeJob, with_counters
from sampled_node import SANITIZED, proc_stat

QUICK = 4 if SANITIZED else 12


@pytest.fixture(params=[Allocations, SystemCalls])
def injector(request, build, tmp_path):
    return request.param(build, tmp_path)


def empty(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def contents(folder):
    return {str(path): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def made(jobstats, tmp_path):
    return MadeJob(jobstats, tmp_path / "site", [with_counters(), Host(usage=(1, 0, 0, 0))])


@pytest.mark.parametrize(
    "words",
    [
        "show 1 --index=none",
        "audit --format=json --index={cache}/index",
        "list --where=cpu_usage>0.1 --host=n[0-1] --name=^m --index=none",
        "usage --by=user --index=none",
        "series 1 cpu user --rate --format=csv --index=none",
        "check",
        "{packed} show 1 --format=json --index=none",
        "{packed} series 1 hw_core CYCLES --index=none",
        "plot 1 flops -o {out}/plot.svg --index=none",
        "report 1 -o {out}/job.html --index=none",
        "export 1 -o {out}/job.npz --index=none",
        "export 1 -o {out}/job.db --index=none",
    ],
    ids=lambda words: "-".join(words.split()[:2]) + words.partition("/job")[2][:4].strip(),
)
def test_the_command(injector, jobstats, made, tmp_path, words):
    if ".npz" in words and isinstance(injector, Allocations):
        words = words.replace(".npz", ".json")  # libarchive's zip writer does not check its own
    out, cache = tmp_path / "out", tmp_path / "cache"
    if "{packed}" in words:
        jobstats("pack", made.path, "-o", tmp_path / "packed")
        made.path = tmp_path / "packed"
    words = [*words.format(out=out, cache=cache, packed="").split(), "-a", made.path, *made.options]

    def prepare():
        empty(out)
        empty(cache)

    prepare()
    right, files = jobstats(*words), contents(out)
    for point, done in each_failure(injector, [jobstats.path, *words], prepare, QUICK):
        said = done.stderr != right.stderr or "unreadable" in done.stdout
        if done.returncode:
            assert said and contents(out) in ({}, files), point
        else:
            # Short of memory, a text table is only padded otherwise.
            answer = done.stdout.split(), contents(out)
            assert said or answer == (right.stdout.split(), files), point
        if any(cache.iterdir()):
            assert jobstats(*words).stdout == right.stdout, point


def test_a_verb_with_no_daemon(injector, node, jobstats):
    node.put("proc/stat", proc_stat({0: 10, 1: 11}))
    node.put("proc/vmstat", "pgpgin 5\n")
    node.options["sources"] = "cpu,vm,cgroup"
    node("begin", "1")
    before = node.spool.with_name("before")
    shutil.copytree(node.spool, before)
    [first] = node.samples()

    def prepare():
        shutil.rmtree(node.spool)
        shutil.copytree(before, node.spool)

    command = [node.jobstatsd.path, *node.arguments(), "begin", "2", "--set=user=ada"]
    for point, done in each_failure(injector, command, prepare, 2 * QUICK):
        samples = node.samples()
        assert all(
            first.values[name][device].items() >= row.items()
            for sample in samples
            for name in {"cpu", "vm"} & set(sample.values)
            for device, row in sample.values[name].items()
        ), point
        if done.returncode:
            lost_word = isinstance(point, tuple) and point[0] in ("read", "write")  # of its child
            assert lost_word or (done.stderr and "crashed" not in done.stderr), point
        else:
            assert ("2", "") in samples[-1].marked("begin"), point
            assert samples[-1].jobs["2"] == {"user": "ada"}, point
            assert "1" in samples[-1].jobs or done.stderr, point
        node("collect")
        assert jobstats("check", node.spool).stdout
