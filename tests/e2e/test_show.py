"""The report for people."""

import os
import pty
import re
import subprocess

import pytest
from made_job import GIB, LLITE, Host, MadeJob, with_counters, with_gpus
from tacc_writer import Answers

SCREEN_LINES = 50


def assert_one_plain_screen(text):
    lines = text.splitlines()
    assert len(lines) <= SCREEN_LINES and max(map(len, lines)) <= 81, text
    assert text.isascii() and "\x1b" not in text


def line_of(text, start):
    return next(line for line in text.splitlines() if line.startswith(f"  {start} "))


def on_terminal(made, **variables):
    command = [made.jobstats.path, "show", "1", "-a", made.path, *made.options]
    environment = {**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": "", **variables}
    reader, writer = pty.openpty()
    with subprocess.Popen(command, stdout=writer, env=environment), open(reader, "rb", 0) as stream:
        os.close(writer)
        output = b""
        with pytest.raises(OSError):  # how a terminal ends
            while True:
                output += stream.read(4096)
    return output.decode().replace("\r", "")


def test_the_stampede_job(jobstats, data):
    text = Answers(jobstats, data / "stampede").run("show", "1835740")
    assert_one_plain_screen(text)
    for words in ("99.8%", "46.6 GB/s a host", "0.733", "Only 5 of its 14 nodes have data"):
        assert words in text
    assert re.search(r"FLOP/s a host\n +upper bound", text)


def test_bars_and_sparklines(jobstats, tmp_path):
    host = Host([lambda t: t < 1800] * 4, memory=5 * GIB)
    text = MadeJob(jobstats, tmp_path, [host], Timelimit="04:00:00").run("show", "1")
    assert re.search(r"CPU +\[#{7}\.{7}\] +50.0% of 4 cores", text)
    assert re.search(r"Memory +\[#{7}\.{7}\] +50.0% of 10 GiB", text)
    assert re.search(r"Time +\[#{4}\.{10}\] +25.0% of 4h", text)
    assert " ########________ " in line_of(text, "CPU usage")
    assert "stalled: The work stopped 30m after the start" in text and "Also: low_cpu" in text


def test_a_thousand_hosts_with_many_faults_fit(jobstats, tmp_path):
    def host(usage, memory):
        made = with_counters(cpi=2, vector_share=0, host=Host([usage, 0, 0, 0], memory))
        return with_gpus(0, 9, host=made).counters(LLITE, "/work", 500, 500)

    hosts = [host(1, GIB)] * 1000
    hosts[717], hosts[3] = host(0, GIB), host(1, 4 * GIB)
    made = MadeJob(jobstats, tmp_path, hosts, step=1200, Timelimit="20:00:00")
    text = made.run("show", "1")
    assert_one_plain_screen(text)
    assert "n717 had 0.0%; the median is 25.0%" in text and "n3 had 4 GiB" in text
    assert all(rule in text for rule in made.findings())


def test_colour_and_blocks_only_on_a_terminal(jobstats, tmp_path):
    made = MadeJob(jobstats, tmp_path, [Host()])
    fancy = on_terminal(made)
    assert "\x1b[32m" in fancy and "\u2588" in fancy
    assert on_terminal(made, LC_ALL="C").isascii()
    assert (
        on_terminal(made, NO_COLOR="1") == on_terminal(made, TERM="dumb") == made.run("show", "1")
    )


def test_a_name_stays_text_and_short(jobstats, tmp_path):
    made = MadeJob(jobstats, tmp_path, [Host()], JobName="\x1b[2J%s%n" + "x" * 900)
    made.add_schema_file("rules", "[rule named]\nwhen = nodes > 0\nmessage = {name}\n")
    text = made.run("show", "1")
    assert_one_plain_screen(text)
    assert text.count("[2J%s%nxxx") == 2


def test_a_job_without_samples(jobstats, tmp_path):
    text = MadeJob(jobstats, tmp_path, [None, None], State="OUT_OF_MEMORY").run("show", "1")
    assert "has no samples" in text and "out_of_memory:" in text and "CPU" not in text


def test_a_running_job(node, jobstats):
    node("begin", "7", "--set", "time_limit=3600", "--set", "user=ada")
    node("collect")
    text = Answers(jobstats, node.spool).run("show", "7")
    assert "Job 7 (running)" in text and "so far" in text and "user ada" in text
    assert "of 1h" in line_of(text, "Time")


def test_more_cores_were_measured_than_booked(jobstats, tmp_path):
    text = MadeJob(jobstats, tmp_path / "part", [Host([1, 0, 0, 0])], NCPUS=1).run("show", "1")
    assert line_of(text, "CPU").endswith("25.0% of 4 cores; accounting says 1")
    assert "accounting" not in MadeJob(jobstats, tmp_path / "whole", [Host()]).run("show", "1")
