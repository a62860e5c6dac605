"""What users stored with an earlier release still opens, whole."""

import json
import os
import pickle
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sampled_node import proc_stat
from tacc_writer import Answers

FORMATS = Path(__file__).resolve().parents[1] / "formats"
ROWS = range(70)


def test_a_live_file(jobstats):
    answers = Answers(jobstats, FORMATS / "live-1.0.jsl")
    assert answers.values("7", "cpu", "user", "--device=1") == [1500 * row for row in ROWS]
    assert answers.values("7", "vm", "pgfault") == list(ROWS)
    assert answers.values("7", "vm", "pgpgin") == [None if r == 5 else 7 * 1024 * r for r in ROWS]
    shown = answers.show("7")
    assert (shown["user"], shown["hosts"], answers.stderr) == ("ada", ["n01"], "")
    assert [mark["text"] for mark in shown["marks"]] == ["half way"]
    assert shown["metrics"]["cpu_usage"]["value"] == pytest.approx(0.75, 0.01)


def test_the_daemons_state_keeps_jobs_open_over_an_upgrade(node):
    node.put("proc/stat", proc_stat({0: 1}))
    node.put("proc/sys/kernel/random/boot_id", "first\n")
    node.folder.mkdir(parents=True)
    shutil.copy(FORMATS / "daemon-state-1", node.folder / ".state")
    assert node.collect().jobs == {"7": {"user": "ada"}}


def test_a_verb_reaches_a_daemon_from_before_an_upgrade(node):
    node.folder.mkdir(parents=True)
    folder = os.open(node.folder, os.O_PATH)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as old, ThreadPoolExecutor() as pool:
        old.bind(f"/proc/self/fd/{folder}/.socket")
        os.close(folder)
        old.listen()
        old.settimeout(30)
        verb = pool.submit(node, "begin", "7", "--set", "user=ada")
        for reply in b"1the daemon does not understand the request", b"0":
            with old.accept()[0] as client:
                words = client.recv(999).split(b"\0")
                client.send(reply)
        assert verb.result().stderr == ""
    assert (words[0], words[2], words[5:]) == (b"begin", b"7", [b"1", b"user", b"ada", b""])


def test_a_pickled_job(binding, jobstats):
    path = FORMATS / "job-1.pickle"
    shown = jobstats("show", "7", "-a", FORMATS / "live-1.0.jsl", "--format=json").stdout
    for job in binding.load(path), pickle.loads(path.read_bytes()):
        assert (job.id, job.user, job.start_time) == ("7", "ada", json.loads(shown)["start"])
        assert list(job.hosts["n01"].get_stats("cpu", "0", "user")) == [3000 * row for row in ROWS]
        assert job.metrics["cpu_usage"].value == pytest.approx(0.75, 0.01)
