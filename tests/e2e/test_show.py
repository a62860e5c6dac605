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


def in_one_line(text):
    return " ".join(text.split())


def top_of(text):
    return in_one_line(text.split("\n\n")[0])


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
    for words in ("99.8%", "46.6 GB/s a node", "Only 5 of its 14 nodes have data"):
        assert words in text
    assert re.search(r"at most [\d.]+ GFLOP/s", line_of(text, "Floating point"))
    assert not re.search("host|CPI|bound|wrap|counter|not recorded", text)
    assert text.endswith("\n#SBATCH --time=2:50:00\n")
    verbose = Answers(jobstats, data / "stampede").run("show", "1835740", "--verbose")
    assert "0.733" in line_of(verbose, "CPI") and re.search(r"a node\n +upper bound: ", verbose)
    assert "may have run over its top between samples (4 times)" in in_one_line(verbose)
    assert "totals may be too low in the records of ib, ib_ext" in in_one_line(verbose)


def test_bars_and_sparklines(jobstats, tmp_path):
    host = Host([lambda t: t < 1800] * 4, memory=5 * GIB)
    text = MadeJob(jobstats, tmp_path, [host], Timelimit="04:00:00").run("show", "1")
    assert re.search(r"CPU +\[#{7}\.{7}\] +50.0% of 4 cores", text)
    assert re.search(r"Memory +\[#{7}\.{7}\] +50.0% of 10G\n", text)
    assert re.search(r"Time +\[#{4}\.{10}\] +25.0% of 4h", text)
    assert " ########________ " in line_of(text, "CPU usage")


@pytest.mark.parametrize(
    ("request_", "mebibytes", "bar", "peak"),
    [
        ("1000Mn", 1000, "100.0% of 1000M", "1000 MiB"),
        ("24000Mn", 18000, "75.0% of 24000M", "18000 MiB"),
        ("24Gn", 18432, "75.0% of 24G", "18 GiB"),
    ],
)
def test_memory_is_in_the_units_of_the_request(jobstats, tmp_path, request_, mebibytes, bar, peak):
    made = MadeJob(jobstats, tmp_path, [Host(memory=mebibytes << 20)], ReqMem=request_)
    text = made.run("show", "1")
    assert line_of(text, "Memory").endswith(bar) and line_of(text, "Memory peak").endswith(peak)


@pytest.mark.parametrize(
    ("state", "bar", "limit"), [("OUT_OF_MEMORY", "Memory", "60M"), ("TIMEOUT", "Time", "1h")]
)
def test_a_job_that_was_killed_reached_its_limit(jobstats, tmp_path, state, bar, limit):
    facts = {"State": state, "ReqMem": "60Mn", "Timelimit": "01:00:00"}
    text = MadeJob(jobstats, tmp_path, [Host(memory=44 << 20)], **facts).run("show", "1")
    assert re.search(rf"\[#{{14}}\] +the limit was reached: {limit}", line_of(text, bar))
    assert text.count("was reached:") == 1


def test_what_the_nodes_never_record_is_for_experts(jobstats, tmp_path):
    made = MadeJob(jobstats, tmp_path, [Host()])
    assert not re.search("Floating|CPI|[Uu]nknown", made.run("show", "1"))
    verbose = in_one_line(made.run("show", "1", "--verbose"))
    reasons = {metric["reason"] for metric in made.metrics().values() if metric["value"] is None}
    assert reasons and all(verbose.count(f": {reason}") == 1 for reason in reasons)


def test_a_finding_is_folded_under_its_cause(jobstats, tmp_path):
    made = MadeJob(jobstats, tmp_path, [Host([lambda t: t < 1800] * 4)])
    text, verbose = (in_one_line(made.run("show", "1", *more)) for more in ([], ["-v"]))
    follower = made.findings()["low_cpu"]
    assert re.search("Findings stalled: .* This also explains: low_cpu$", text)
    assert f"This also explains: low_cpu: {follower['message']} {follower['advice']}" in verbose
    assert text.count("core-hours") == verbose.count("core-hours") == 1


def site_rules(advices):
    return "".join(
        f"[rule r{n}]\nwhen = nodes > 0\nmessage = Fault {n}.\nadvice = {advice}\n"
        for n, advice in enumerate(advices)
    )


@pytest.mark.parametrize(("count", "all_fit"), [(5, True), (30, False)])
def test_findings_are_told_while_there_is_room(jobstats, tmp_path, count, all_fit):
    made = MadeJob(jobstats, tmp_path, [Host()])
    made.add_schema_file("rules", site_rules(f"Mend {n}." for n in range(count)))
    text, verbose = made.run("show", "1"), made.run("show", "1", "--verbose")
    assert_one_plain_screen(text)
    assert all(f"Mend {n}." in verbose and re.search(rf"\br{n}\b", text) for n in range(count))
    assert (f"Mend {count - 1}." in text) == all_fit == ("Also" not in text)


def test_it_ends_with_each_option_of_the_causes_once(jobstats, tmp_path):
    advices = [
        "Ask for {sbatch}--nodes=1 --mem=2G",
        "Ask for {sbatch}--ntasks=3\nfollows = r0",
        "Ask for {sbatch}--nodes=2 --mem-per-cpu=1G --mem-bind=local --exclusive",
    ]
    made = MadeJob(jobstats, tmp_path, [Host()])
    assert "SBATCH" not in made.run("show", "1")
    made.add_schema_file("rules", site_rules(advices))
    text = made.run("show", "1")
    options = "--nodes=1", "--mem=2G", "--mem-bind=local", "--exclusive"
    assert text.endswith("only one.\n" + "".join(f"#SBATCH {option}\n" for option in options))
    assert made.findings()["r1"]["sbatch"] == "--ntasks=3"


def test_missing_time_is_told_at_the_top(jobstats, tmp_path):
    made = MadeJob(jobstats, tmp_path, [Host(until=720)], step=60)
    text = made.run("show", "1")
    assert "ran for 1h 00m 00s" in top_of(text)
    assert "80% of the job was not recorded" in top_of(text)
    assert "The data ends early: it stops after 12m on n0." in top_of(text)
    assert line_of(text, "CPU").endswith("at least 20.0% of 4 cores") and "--wait" not in text
    shown = made.show("1")
    assert shown["quality"]["coverage"] == shown["metrics"]["cpu_usage"]["coverage"] == 0.2


def test_nodes_whose_data_ends_early_are_named(jobstats, tmp_path):
    hosts = [Host(), *(Host(until=600 * n) for n in range(1, 5))]
    top = top_of(MadeJob(jobstats, tmp_path, hosts).run("show", "1"))
    assert "stops after 10m on n1, after 20m on n2, after 30m on n3, and on 1 more node." in top


def test_a_job_that_was_cut_off_says_so_without_accounting(jobstats, tmp_path):
    made = MadeJob(jobstats, tmp_path, [Host(until=1200)], accounting=False)
    top = top_of(made.run("show", "1"))
    assert "The data ends early" in top and "may have run for longer" in top
    assert made.show("1")["quality"]["cut_hosts"] == 1


def test_a_task_on_each_core_fills_the_bar(jobstats, tmp_path):
    made = MadeJob(jobstats, tmp_path, [Host([1, 1, 0, 0])])
    [file] = made.path.glob("n0/*")
    topology = "$topology CPUs 0-3; NUMA nodes 0; first core 0,2\n$uptime"
    file.write_text(file.read_text().replace("$uptime", topology))
    text = made.run("show", "1")
    assert re.search(r"\[#{14}\] +100.0% of 2 cores\n +\(50.0% of 4 hardware threads\)", text)
    assert line_of(text, "Core usage").endswith("100.0%") and "CPU usage" not in text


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
    assert "of 1h" in line_of(text, "Time") and " to " not in top_of(text)
    listed = Answers(jobstats, node.spool).run("list")
    assert len(re.findall(r"\d\d:\d\d:\d\d", listed)) == 1 and "HOST" not in listed


def test_more_cores_were_measured_than_booked(jobstats, tmp_path):
    text = MadeJob(jobstats, tmp_path / "part", [Host([1, 0, 0, 0])], NCPUS=1).run("show", "1")
    assert line_of(text, "CPU").endswith("25.0% of 4 cores") and "(the scheduler gave it 1)" in text
    assert "scheduler" not in MadeJob(jobstats, tmp_path / "whole", [Host()]).run("show", "1")
