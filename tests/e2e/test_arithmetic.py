"""A change to what the code finds in the same samples must make stored summaries stale."""

import hashlib
import re
import shutil

import pytest
from conftest import SOURCE
from tacc_writer import CPU, MEM, Answers, job_records, write

FORMATS = SOURCE / "tests/formats"


def numbers(value):
    """Without the wording, and without the last digits, which depend on the compiler."""
    if isinstance(value, dict):
        return [numbers(inner) for _, inner in sorted(value.items()) if not isinstance(inner, str)]
    if isinstance(value, list):
        return list(map(numbers, value))
    return f"{value:.6g}" if isinstance(value, float) else value


def awkward_lines(row, time):
    """A counter that wraps, one that is reset, a device that goes, and memory that grows."""
    lines = [f"cpu 0 {time * 70 % 300000} 0 {time * 5} {time * 25}"]
    lines += [f"cpu 1 {time * 10} 0 0 {time * 90}"] * (row < 15)
    lines += [f"ib mlx4_0/1 {time * 900000 % 2**32} {time * 1000}"]
    return [*lines, f"mem 0 33554432 {2**20 * (2 + row)} 1048576 65536"]


def lines_with_a_lapse(row, time):
    return awkward_lines(row, time) if row < 12 else []


@pytest.fixture
def figures(jobstats, tmp_path):
    archive = tmp_path / "archive"
    no_summaries = shutil.ignore_patterns("_summaries")
    shutil.copytree(FORMATS / "archive-0.1.0/archive", archive, ignore=no_summaries)
    for folder in archive, *archive.iterdir():
        folder.chmod(0o755)
    shutil.copy(FORMATS / "live-1.0.jsl", archive)
    schemas = [CPU, MEM, "ib port_rcv_data,E,W=32,U=4B port_xmit_data,E,W=32,U=4B"]
    for host, times in ("t1", range(0, 14401, 600)), ("t2", [7, 650, 1190, 9000, 9600, 14390]):
        write(archive, host, schemas, job_records("5", times, awkward_lines))
    cut_off = job_records("6", range(0, 14401, 600), lines_with_a_lapse, end=False)
    write(archive, "t3", schemas, cut_off + job_records("7", [15000, 15600], awkward_lines))
    answers = Answers(jobstats, archive)
    runs = answers.objects(
        "show", *(f"{run['job']}@{run['run']}" for run in answers.objects("list"))
    )
    assert len(runs) > 15
    return [
        [numbers(run["metrics"]), [(one["rule"], numbers(one)) for one in run["findings"]]]
        for run in runs
    ]


def test_the_digest_is_that_of_todays_arithmetic(figures):
    digest = hashlib.sha256(repr(figures).encode()).hexdigest()[:16]
    header = (SOURCE / "reader/summaries/fingerprint.h").read_text()
    [stated] = re.findall(r"ARITHMETIC_DIGEST UINT64_C\(0x(\w+)\)", header)
    assert stated == digest, f"if the change is meant, set ARITHMETIC_DIGEST to 0x{digest}"
