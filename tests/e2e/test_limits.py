"""Input past a limit of docs/limits.md is refused by name, with little memory and time."""

import gzip
import resource
import zlib

import msgpack
import pytest
from sampled_node import SANITIZED
from tacc_writer import T0, header, record, write


def confine():
    """These are far above what a refusal needs, and far below what giving in would take."""
    resource.setrlimit(resource.RLIMIT_CPU, (60 if SANITIZED else 20,) * 2)
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30,) * 2)


def frame(*body):
    packed = msgpack.packb(body)
    size = len(packed).to_bytes(4, "big")
    checksum = zlib.crc32(size + packed).to_bytes(4, "big")
    return bytes.fromhex("94ce4a5300f5ce") + size + b"\xce" + checksum + packed


def live(keys=1, devices=1, host="n1"):
    schema = frame(1, 0, "t", [[f"k{n}", 0] for n in range(keys)], {})
    names = frame(2, 0, 0, [str(n) for n in range(devices)])
    return frame(0, 1, 0, 0, host, "b", 0, {}) + schema + names


def tacc(schemas, *lines, job="1", host="n1"):
    return (header(host, schemas) + record(0, job, *lines)).encode()


def numbered(pattern, count):
    return [pattern.format(n) for n in range(count)]


def nested(depth):
    return [nested(depth - 1)] if depth else 0


WIDE = "t " + " ".join(numbered("k{}", 4096))
FILES = {
    "line": (lambda: tacc(["t x"], "t 0 " + "1" * (2 << 20)), "1 MiB"),
    "types": (lambda: tacc(numbered("t{} x", 1025), "t0 0 1"), "1024 types"),
    "keys": (lambda: tacc([WIDE + " more"], "t 0 1"), "4096 keys"),
    "devices": (lambda: tacc(["t x"], *numbered("t {} 1", 65537)), "65536 devices"),
    "cells": (lambda: tacc([WIDE], *numbered("t {}" + " 1" * 4096, 1025)), "4194304 values"),
    "jobs": (lambda: tacc(["t x"], "t 0 1", job=",".join(numbered("j{}", 4097))), "4096 jobs"),
    "hosts": (lambda: b"".join(tacc([], host=f"n{n}") for n in range(65537)), "65536"),
    "gzip": (lambda: gzip.compress(bytes(1 << 24)) * 160, "inflates to over"),
    "live keys": (lambda: live(keys=4097), "limit"),
    "live devices": (lambda: live(devices=65537), "limit"),
    "live cells": (lambda: live(keys=4096, devices=65536), "limit"),
    "live name": (lambda: live(host="n" * 256), "limit"),
    "live nesting": (lambda: live() + frame(99, nested(100)), "limit"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_of_samples(answers, name):
    make, cause = FILES[name]
    path = answers.path / "n1" / str(T0)
    path.parent.mkdir()
    path.write_bytes(make())
    report = answers.run("check", "--format=csv", status=1, preexec_fn=confine)
    assert any(str(path) in line and cause in line for line in report.splitlines()), report[:999]


@pytest.mark.parametrize(
    "option, cause",
    [
        ("--host=n[1-99999]-[1-99999]", "262144"),
        ("--where=" + "(" * 50_000 + "1", "shorter"),
        ("--where=" + "not " * 25_000 + "1", "shorter"),
        ("--where=" + "-" * 100_000 + "1 > 1", "shorter"),
        ("--name=" + "(" * 10_000, "nested"),
    ],
    ids=["hosts", "brackets", "not", "minus", "pattern"],
)
def test_a_filter(answers, option, cause):
    answers.run("list", option, status=2, preexec_fn=confine)
    assert cause in answers.stderr


@pytest.mark.parametrize(
    "text, cause",
    [
        ("JobID|NodeList\n7|n[1-99999]-[1-99999]\n", "262144"),
        ("JobID|JobName\n7|" + "x" * (5 << 20) + "\n", "4 MiB"),
        ('{"jobs": [{"job_id": 7, "name": ' + "[" * 100_000 + "]" * 100_000 + "}]}", "depth"),
    ],
    ids=["hosts", "row", "nesting"],
)
def test_accounting(answers, tmp_path, text, cause):
    (tmp_path / "jobs").write_text(text)
    answers.run("list", "--accounting", tmp_path / "jobs", status=None, preexec_fn=confine)
    assert f"{tmp_path}/jobs" in answers.stderr and cause in answers.stderr


def test_a_pattern_that_never_ends_is_no_silent_mismatch(answers, tmp_path):
    (tmp_path / "jobs").write_text(f"JobID|JobName\n7|{'a' * 60}!b\n")
    words = ["list", "--name=^(a+)+b", "--accounting", tmp_path / "jobs"]
    answers.run(*words, status=1, preexec_fn=confine)
    assert "too long on the name of job 7" in answers.stderr


@pytest.mark.parametrize("name", ["../../out", "/tmp/out", "..", "a/../../../out"])
def test_names_from_files_stay_inside_the_output_folder(answers, tmp_path, name):
    text = record(0, name, f"t {name} 1") + record(600, name, f"t {name} 2")
    write(answers.path, name, ["t x"], text, folder="n1")
    out = tmp_path / "a/b/c/out"
    out.parent.mkdir(parents=True)
    before = set(tmp_path.rglob("*"))
    answers.run("report", "-o", out)
    answers.run("export", name, "-o", out / "tacc.tar.gz", "--format=tacc")
    answers.run("export", "--nightly", out, "--since=2023-11-14", "--until=2023-11-16")
    made = set(tmp_path.rglob("*")) - before
    assert len(made) > 3 and all(path.is_relative_to(out) for path in made)
