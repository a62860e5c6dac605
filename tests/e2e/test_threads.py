"""Many threads give the answers of one. scripts/test --threads runs these under ThreadSanitizer."""

import shutil
import signal

import pytest
from sampled_node import eventually
from tacc_writer import CPU, MEM, job_records, write

pytestmark = pytest.mark.threads


def fill(archive):
    for host in range(12):

        def lines(_, time, host=host):
            return [f"cpu 0 {time * (50 + host)} 0 0 0", f"mem 0 900000 {time + host} 0 0"]

        jobs = [
            job_records(job, range(job * 6000, job * 6000 + 5000, 600), lines) for job in (1, 2)
        ]
        write(archive, f"n{host}", [CPU, MEM], "".join(jobs), name="1700000400.gz")
    return archive


@pytest.fixture(params=["text", "packed", "tar"])
def archive(request, jobstats, tmp_path):
    text = fill(tmp_path / "text")
    if request.param == "packed":
        jobstats("pack", text, "-o", tmp_path / "packed", "--threads=6")
    if request.param == "tar":
        shutil.make_archive(tmp_path / "tar/day", "gztar", text)
    return tmp_path / request.param


QUESTIONS = [
    "show 1 --format=json --index=none",
    "audit --format=json",
    "check",
    "series 2 cpu user --rate --align=nearest",
    "plot 1 cpu_usage",
    "export 1 --format=json",
    "report 2 -o -",
]


def agree(jobstats, archive):
    for words in map(str.split, QUESTIONS):
        many, one = (jobstats(*words, "-a", archive, f"--threads={n}").stdout for n in (6, 1))
        assert one and many == one, words


def test_reading(jobstats, archive):
    agree(jobstats, archive)
    jobstats("summarize", "-a", archive, "--since=2023-11-01", "--threads=6")
    assert list(archive.glob("_summaries/*"))
    agree(jobstats, archive)


@pytest.mark.system
def test_reading_from_a_server(jobstats, nginx, tmp_path):
    jobstats("pack", fill(tmp_path / "text"), "-o", tmp_path / "packed")
    url = nginx.place()
    nginx.upload(tmp_path / "packed", url)
    agree(jobstats, url)


def test_the_daemons_sources_with_jobs_and_reloads(node):
    node.options["sources"] = "all"
    daemon = node.start(interval=0.01)
    for job in map(str, range(5)):
        node("begin", job, status=None)
        node.config.write_text(f"[tmpfs]\nexclude = x{job}\n[nfs]\nexclude = x{job}\n")
        daemon.send_signal(signal.SIGHUP)
        node.await_samples(3)
        node("status", status=None)
        node("end", job, status=None)
    eventually(lambda: sum(len(sample.marked("end")) for sample in node.samples()) == 5)
    node.stop()
    assert "Sanitizer" not in node.log.read_text()
