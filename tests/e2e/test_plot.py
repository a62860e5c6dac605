"""jobstats plot."""

import os
import pty
import re
import subprocess
import xml.etree.ElementTree as ET

import pytest
from pictured_jobs import ODD_TEXTS, write_host, write_many_hosts, write_three_hosts
from tacc_writer import CPU, T0, Answers, job_records, write

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def answers(jobstats, tmp_path):
    (tmp_path / "archive").mkdir()
    return Answers(jobstats, tmp_path / "archive")


@pytest.fixture
def three(answers):
    write_three_hosts(answers.path)
    return answers


def drawn(answers, *args):
    """The numbers of each line."""
    lines = {}
    for cell in answers.objects("plot", 7, *args):
        name = " ".join(filter(None, (cell["host"], cell.get("device"))))
        lines.setdefault(name, []).append(cell.get("value"))
    return lines


def heat_rows(text):
    return {name.strip(): row for name, row in re.findall(r"^(.*) \|(.*)$", text, re.M)}


def on_terminal(answers, *args, **environment):
    ours, theirs = pty.openpty()
    command = [answers.jobstats.path, "plot", *args, "-a", answers.path]
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
    with subprocess.Popen(command, stdout=theirs, env=environment) as process:
        os.close(theirs)
        output = b""
        with pytest.raises(OSError), open(ours, "rb", 0) as terminal:
            while True:
                output += terminal.read(4096)
    assert process.returncode == 0
    return output.decode()


def test_a_metric_has_a_line_for_each_host_and_a_gap_is_not_filled(three):
    assert drawn(three, "cpu_usage") == {
        "a": pytest.approx([1] * 12),
        "b": pytest.approx([0.5] * 3 + [None] * 3 + [0.5] * 6),
        "c": pytest.approx([0.5] * 6 + [0] * 6),
    }
    assert "1 of 3 hosts have no value" in three.stderr


def test_a_counter_is_a_rate_summed_over_devices_or_for_each(three):
    assert drawn(three, "cpu", "user")["a"] == [200] * 12
    assert "sum of its devices" in three.stderr
    expected = {"c 0": [0] * 12, "c 1": [100] * 6 + [0] * 6}
    assert drawn(three, "cpu", "user", "--by", "device", "--host", "c") == expected
    assert list(drawn(three, "cpu", "user", "--device", "1")) == ["a 1", "b 1", "c 1"]
    assert drawn(three, "cpu_usage", "--by", "core")["c 1"] == pytest.approx([1] * 6 + [0] * 6)


def test_a_gauge_shows_every_sample_and_nothing_in_a_gap(three):
    lines = drawn(three, "mem", "MemUsed")
    assert lines["a"] == [2**30 * n for n in range(1, 14)]
    assert [i for i, value in enumerate(lines["b"]) if value is None] == [4, 5]


def test_late_samples_do_not_fill_a_gap_and_a_slower_host_has_none(answers):
    def lines(_, time):
        return [f"cpu 0 {50 * time} 0 0 {50 * time}"]

    for host, times in {
        "a": range(0, 6001, 600),
        "b": [0, 603, 1203, 1803, 3597, 4200, 4800, 5400, 6000],
        "slow": range(0, 6001, 1200),
    }.items():
        write(answers.path, host, [CPU], job_records("7", times, lines))
    lines = drawn(answers, "cpu", "user")
    assert lines["b"] == [50] * 3 + [None] * 3 + [50] * 4
    assert lines["slow"] == [50] * 10


def test_narrow_pictures_keep_the_mean(answers):
    write_host(answers.path, "a", lambda core, step: step % 7 == 0, steps=700)
    cells = answers.objects("plot", 7, "cpu_usage", "--width", 400)
    ends = [cell["time"] for cell in cells[1:]] + [T0 + 700 * 600]
    assert 200 <= len(cells) <= 400
    area = sum(c["value"] * (end - c["time"]) for c, end in zip(cells, ends, strict=True))
    assert area == pytest.approx(100 * 600)


def test_piped_lines_are_plain_and_lie_at_their_values(three):
    text = three.run("plot", 7, "cpu_usage", "--width", 66)
    assert text.isascii() and "\x1b" not in text and "hours" in text
    assert max(map(len, text.splitlines())) <= 66
    rows = dict(re.findall(r"^ *(\d+%) \+(.*)$", text, re.M))
    assert rows["100%"] == "*" * 60
    assert rows["0%"] == " " * 30 + "+" * 30
    assert "* a, mean 100%" in text and "o b, mean 50%" in text and "+ c, mean 25%" in text


def test_a_heat_map_leaves_a_gap_blank(three):
    rows = heat_rows(three.run("plot", 7, "cpu_usage", "--heat", "--width", 63))
    assert rows["a"] == "@" * 60
    assert rows["b"] == "+" * 15 + " " * 15 + "+" * 30
    assert rows["c"] == "+" * 30 + "." * 30


def test_a_terminal_gets_colour_and_dots_unless_it_says_no(three):
    fancy = on_terminal(three, "7", "cpu_usage", LC_ALL="C.UTF-8")
    assert "\x1b[38;5;" in fancy and re.search("[\u2801-\u28ff]", fancy)
    assert "\x1b" not in on_terminal(three, "7", "cpu_usage", LC_ALL="C.UTF-8", NO_COLOR="1")
    assert on_terminal(three, "7", "cpu_usage", LC_ALL="C").isascii()


def test_svg_lifts_the_pen_in_a_gap(three, tmp_path):
    assert three.run("plot", 7, "cpu_usage", "-o", tmp_path / "out.SVG") == ""
    svg = ET.parse(tmp_path / "out.SVG")
    assert [path.get("d").count("M") for path in svg.iter(SVG + "path")] == [1, 2, 1]
    assert "b, mean 50%" in [text.text for text in svg.iter(SVG + "text")]


def test_a_thousand_hosts_fit_a_screen_and_the_odd_one_is_named(answers):
    write_many_hosts(answers.path, 1000, steps=4)
    for style in [], ["--heat"], ["--heat", "--by", "core"]:
        text = answers.run("plot", 7, "cpu_usage", *style)
        assert len(text.splitlines()) <= 40
        assert re.search(r"Lowest mean: n0617( cpu 0)?, 0%", text)
        assert len(answers.run("plot", 7, "cpu_usage", "--format", "svg", *style)) < 100_000
    cells = heat_rows(answers.run("plot", 7, "cpu_usage", "--heat", "--height", 500))
    assert len(cells) == 500
    assert {name for name, row in cells.items() if row != cells["n0000"]} == {"n0616"}


@pytest.mark.parametrize("odd", ODD_TEXTS)
def test_odd_ids_and_hosts_stay_text(answers, odd):
    job = odd.replace(",", ";")  # this format separates jobs with commas
    write_host(answers.path, "h" + odd.strip("."), lambda core, step: 1, job=job, folder="h")
    for style in [], ["--heat"]:
        assert not re.search("[\x00-\x09\x0b-\x1f]", answers.run("plot", job, "cpu_usage", *style))
        svg = ET.fromstring(answers.run("plot", job, "cpu_usage", "--format", "svg", *style))
        shown = job.replace("\x1b", r"\x1b").replace("\x07", r"\x07")
        assert svg.find(SVG + "title").text == f"Job {shown}: CPU usage, by host"


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["cpu_usgae"], 1, "cpu_usage"),
        (["cpi"], 1, "cpi is unknown: no hardware counter"),
        (["cpo", "user"], 1, "nearest: cpu"),
        (["cpu", "usr"], 1, "user"),
        (["cpu_usage", "--host", "z"], 1, "z"),
        (["cpu_usage", "--device", "9"], 1, "9"),
        (["flops", "--by", "core"], 2, "only cpu_usage"),
        (["cpu_usage", "--width", "3"], 2, "--width"),
        (["cpu_usage", "-o", "out.png"], 2, ".png"),
    ],
)
def test_a_failure_says_why_and_keeps_the_old_file(three, tmp_path, args, status, message):
    (tmp_path / "out.svg").write_text("old")
    three.run("plot", 7, "-o", "out.svg", *args, status=status, cwd=tmp_path)
    assert message in three.stderr
    assert (tmp_path / "out.svg").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["archive", "out.svg"]


def test_one_sample_is_not_drawn(answers):
    write_host(answers.path, "a", lambda core, step: 1, steps=0)
    answers.run("plot", 7, "mem", "MemUsed", status=1)
    assert "only one sample" in answers.stderr


def test_stampede_flops_are_said_to_be_a_bound(jobstats, data):
    text = Answers(jobstats, data / "stampede").run("plot", 1835740, "flops")
    assert len(re.findall(r"mean [\d.]+ GFLOP/s", text)) == 5
    assert "upper bounds" in text
