"""render/ serves a second program as it serves the command, and is a good guest in it."""

import re
import subprocess
from pathlib import Path

import pytest
from tacc_writer import CPU, job_records, write

FORBIDDEN = re.compile(
    r"std(in|out|err)|(__)?v?printf(_chk)?|puts|putchar|perror|_?exit|abort"
    r"|signal|sigaction|umask|setenv|chdir|fork|log_line|cli_.*"
)


@pytest.fixture
def archive(tmp_path):
    """Job 7 ran twice, which is worth a warning."""

    def rows(_, time):
        return [f"cpu 0 {1000 + time} 0 0 0"]

    runs = job_records(7, [0, 600, 1200], rows) + job_records(7, [90000, 90600, 91200], rows)
    write(tmp_path / "archive", "n1", [CPU], runs)
    return tmp_path / "archive"


def render(build, archive, job, what, output):
    """Gives the exit status and the helper's log."""
    command = [build / "tests/helper-render", archive, job, what, output]
    done = subprocess.run(command, capture_output=True, check=False, timeout=60)
    assert done.stdout == done.stderr == b""
    return done.returncode, output.with_name(f"{output.name}.log").read_text()


@pytest.mark.parametrize(
    ("what", "command"),
    [
        ("text", "show 7"),
        ("json", "show 7 --format json"),
        ("page", "report 7 -o -"),
        ("plot", "plot 7 cpu user --format svg"),
        *((f".{name}", f"export 7 --format {name}") for name in ("csv", "msgpack", "sqlite")),
    ],
)
def test_a_second_program_writes_the_same_bytes(build, prefix, archive, tmp_path, what, command):
    status, log = render(build, archive, "7", what, tmp_path / "out")
    words = [prefix / "bin/jobstats", *command.split(), "-a", archive]
    done = subprocess.run(words, capture_output=True, check=True, timeout=60)
    assert status == 0 and (tmp_path / "out").read_bytes() == done.stdout != b""
    assert "has 2 runs" in log and done.stderr.decode() == f"jobstats: {log}"


def test_errors_are_returned(build, archive, tmp_path):
    status, log = render(build, archive, "8", "text", tmp_path / "out")
    assert status == 1 and log.startswith("error: ") and "8" in log
    (tmp_path / "full").symlink_to("/dev/full")
    status, log = render(build, archive, "7@1", ".npz", tmp_path / "full")
    assert status == 1 and log.startswith("error: cannot write the stream")


def test_it_neither_prints_nor_exits_and_has_no_variables(build):
    listing = subprocess.check_output(["nm", "-f", "sysv", build / "render/.libs/librender.a"])
    rows = [line.split("|") for line in listing.decode().splitlines() if "|" in line]
    symbols = {(row[0].strip(), row[-1].strip()) for row in rows}
    needed = {name for name, section in symbols if section == "*UND*"}
    assert "js_run_fact" in needed and not list(filter(FORBIDDEN.fullmatch, needed))
    # Names that start with __ or a dot are the compiler's, such as a sanitizer's.
    variables = [
        name
        for name, section in symbols
        if re.fullmatch(r"\*COM\*|\.t?bss.*|\.t?data(?!\.rel\.ro).*", section)
        and not name.startswith(("__", "."))
    ]
    assert variables == []


def test_python_knows_the_same_facts():
    """The binding does not link render/, so it has their names too."""
    source = Path(__file__).resolve().parents[2]
    shown = re.findall(
        r'(?m)^    \{(?:\.name = )?"(\w+)"', (source / "render/job/facts.c").read_text()
    )
    [bound] = re.findall(
        r"(?ms)^FACTS = \(.*?^\)", (source / "python/jobstats/_live.py").read_text()
    )
    shown += {*re.findall(r'host_time\(run, "(\w+)"', (source / "render/job/host.c").read_text())}
    assert "user" in shown and sorted(shown) == sorted(re.findall(r'"(\w+)"', bound))
