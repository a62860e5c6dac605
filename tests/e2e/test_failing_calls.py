"""With any one allocation or I/O call failing, a program gives the right answer or says why not."""

import os
import re
import shutil

import pytest
from faults import (
    Allocations,
    SystemCalls,
    each_failure,
    named_as_missing,
    says_why_it_failed,
    shimmed,
)
from made_job import Host, MadeJob, with_counters
from sampled_node import SANITIZED, proc_stat

QUICK = 4 if SANITIZED else None


@pytest.fixture(params=[Allocations, SystemCalls])
def injector(request, build, tmp_path):
    return request.param(build, tmp_path)


def empty(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def contents(folder):
    return {str(path): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def figures(done, files):
    texts = [data.decode() for name, data in files.items() if not name.endswith((".db", ".npz"))]
    return set(re.findall(r"(?<![\w/.-])\d[\d.]*", " ".join([done.stdout, *texts])))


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
        "nodes --format=json --index=none",
        "series 1 cpu user --rate --format=csv --index=none",
        "check",
        "show host:n1 --since=1700000700 --until=1700003000 --format=json --index=none",
        "{packed} show 1 --format=json --index=none",
        "{packed} series 1 hw_core CYCLES --index=none",
        "plot 1 flops -o {out}/plot.svg --index=none",
        "report 1 -o {out}/job.html --index=none",
        "export 1 -o {out}/job.npz --index=none",
        "export 1 -o {out}/job.db --index=none",
    ],
    ids=lambda words: "-".join(words.split()[:2]) + words.partition("/job")[2][:4].strip(),
)
def test_the_command(injector, build, jobstats, made, tmp_path, words):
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

    def figures_without(host):
        prepare()
        (made.path / host).rename(tmp_path / "away")
        found = figures(jobstats(*words, status=None), contents(out))
        (tmp_path / "away").rename(made.path / host)
        return found

    prepare()
    right, files = jobstats(*words), contents(out)
    true_figures = figures(right, files) | set("0123")  # which count hosts, files and problems
    without = {host: figures_without(host) for host in ("n0", "n1")} | {"": set()}
    harmless = [{}]  # what faults have left in the cache
    for point, done in each_failure(injector, [jobstats.path, *words], prepare, QUICK):
        # Short of memory, a text table is only padded otherwise.
        printed, whole = (" ".join(each.stdout.split()) for each in (done, right))
        written = contents(out)
        if done.returncode and "cannot write the output" in done.stderr:
            # stdio drops the one buffer that it could not write, and goes on with the next.
            head = os.path.commonprefix([done.stdout, right.stdout])
            assert right.stdout[len(head) :].endswith(done.stdout[len(head) :]), point
            assert written in ({}, files), point
        elif done.returncode and says_why_it_failed(done):
            assert whole.startswith(printed) and written in ({}, files), (point, done.stderr)
        elif (done.returncode, printed, written) != (0, whole, files):
            missing = named_as_missing(done, made.path)
            assert len(missing) == 1, (point, done.stdout, done.stderr)
            assert figures(done, written) <= true_figures | without[missing.pop()], point
        if (left := contents(cache)) not in harmless:
            harmless.append(left)
            again = jobstats(*words, env=shimmed(build, SHIM_NO_FSYNC=1))
            assert again.stdout == right.stdout, point


def test_a_verb_with_no_daemon(injector, node, jobstats):
    node.put("proc/stat", proc_stat({0: 10, 1: 11}))
    node.put("proc/vmstat", "pgpgin 5\n")
    node.options["sources"] = "cpu,vm,cgroup"
    node.put("proc/sys/kernel/random/boot_id", "first\n")
    node("begin", "1", "--set=user=bo")
    before = node.spool.with_name("before")
    shutil.copytree(node.spool, before)
    [first] = node.samples()

    def prepare():
        shutil.rmtree(node.spool)
        shutil.copytree(before, node.spool)

    command = [node.jobstatsd.path, *node.arguments(), "begin", "2", "--set=user=ada"]
    for point, done in each_failure(injector, command, prepare, QUICK):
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
            is_kept = samples[-1].jobs.get("1") == {"user": "bo"}
            assert is_kept or "may have been forgotten" in done.stderr, (
                point,
                done.stderr,
            )
            for name in "cpu", "vm":
                is_whole = samples[-1].values.get(name) == first.values[name]
                assert is_whole or f"source {name}" in done.stderr, (point, done.stderr)
        node("collect")
        assert jobstats("check", node.spool).stdout
