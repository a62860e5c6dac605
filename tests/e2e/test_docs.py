"""The commands, Python and links of the README, docs/ and the examples of --help."""

import os
import re
import shlex
import shutil
import struct
import subprocess
import textwrap
import time
from pathlib import Path

import pytest
from made_job import NET, Host, with_counters
from stepped_job import Step, SteppedJob
from tacc_writer import T0, write

SOURCE = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in SOURCE.glob("docs/*.md"))]
OURS = r"jobstats(?:d|-ship)?"

# Every command of ours is run and must succeed, but for those that these two tables list.
# These are run too. Their usage must be accepted, and then they may fail, with these words.
MAY_FAIL = {
    r"\b(profile|sched) .*--job": ("the job is not on this host", "has no cgroup"),
    r"\b(profile|sched) (?!.*--dump).*--pid": ("there is no such process", "there is no process"),
    r"\b(profile|sched) (.* )?-- ": (
        "the program is made up",
        "cannot run ./solver|takes root|perf_event_paranoid",
    ),
    r"\bcompare .*--flame-graph": (
        "a profile needs perf events",
        "jobstats: .*profile",
    ),
    r"\bcalibrate\b": ("the node is made up", "only the machine itself|job 4711 is on this node"),
    r"\bdoctor\b": ("its verdicts are on this machine", r"(?m)^ok +sources +working"),
}
# These do not end, so they are stopped after a second.
ENDLESS = r"^jobstatsd( --\S+( [^-]\S*)?)*$|--background|--watch"
# What the text around a command takes for granted.
BEFOREHAND = {
    r"SLURM_JOB_ID.* --wait": "SLURM_JOB_ID=4711",
    r"counters=": "jobstatsd begin 4711; export SLURM_JOB_ID=4711",
    r"\bcompare .*(--flame-graph|HEAD)": """git init -q -b main
        for branch in main change; do
            git checkout -q -B $branch
            git -c user.name=ada -c user.email=ada@example.org commit -q --allow-empty -m $branch
            jobstats matrix -f matrix.ini
        done""",
}
# The words of a form, such as `jobstats show JOB [--format FORMAT]`.
PLACEHOLDERS = {"JOB": "4711", "DIR": "folder", "DURATION": "10", "COMMAND": "true"}
# Commands that start with these are not ours to run. One of the repository's must exist.
OTHER_PROGRAMS = {
    "change the machine": "apt-get dnf install mkdir printf systemctl chgrp sudo",
    "need a scheduler or a server": "sacct sbatch srun export python3 perf",
    "build or measure, which other tests and bench/ do": "autoreconf ./configure make cc git cd"
    " pip ./mean_rate build/ scripts/ bench/",
}
# The folders that the docs make up, and what stands in for them.
PLACES = {
    "/path/to/archive": "records",
    "/path/or/url": "records",
    "/archive": "records",
    "/scratch/tacc_stats": "records",
    "/var/spool/jobstats": "records",
    "/data/jobstats": "packed",
    "/shared/jobstats": "shipped",
}
NO_PID = 2**22 + 1  # above the kernel's limit
JOBS = [1835740, "4_1", *range(4211, 4214), *range(4711, 4715), *range(4790, 4794)]
FENCED = r"^ *```(\w*)\n(.*?)^ *```$"
SHELL = ("sh", "bash", "shell")


def code_blocks(text):
    """In order, as (language, code). That of an indented block is ""."""
    for found in re.finditer(FENCED + r"|(?<=\n\n)((?: {4}[^\n]*\n+)+)", text, re.M | re.S):
        language, code = found[1] or "", textwrap.dedent(found[2] or found[3])
        is_python = not language and re.search(r"^import \w|numpy\.", code, re.M)
        yield "python" if is_python else language, code


def shell_commands(text):
    others = tuple(
        word if word.endswith("/") else f"{word} "
        for words in OTHER_PROGRAMS.values()
        for word in words.split()
    )
    for language, code in code_blocks(text):
        if language in ("python", "c"):
            continue
        if language in SHELL:
            subprocess.run(["bash", "-n"], input=code, text=True, check=True)
        for line in filter(None, re.sub(r"\\\n *", " ", code).splitlines()):
            line = re.sub(r"^\$ |(^| +)# .*", "", line.strip())
            line = re.sub(r"^(\w+=\S+ )+|\bsudo (?=jobstats)", "", line)
            if re.match(rf"{OURS}( |$)", line):
                yield line
            elif line.startswith(("scripts/", "bench/")):
                assert (SOURCE / line.split()[0]).exists(), line
            else:
                assert not re.search(rf"(&&|[|;]|\$\() *{OURS} ", line), f"would not be run: {line}"
                is_listed = not line or f"{line} ".startswith(others)
                assert language not in SHELL or is_listed, f"not in OTHER_PROGRAMS: {line}"


@pytest.fixture(scope="module")
def helps(prefix):
    def help_of(*words):
        return subprocess.check_output([prefix / "bin" / words[0], *words[1:], "--help"], text=True)

    found = {name: help_of(name) for name in ("jobstats", "jobstatsd", "jobstats-ship")}
    commands = found["jobstats"].split("Commands:")[1].split("\n\n")[0]
    for command in re.findall(r"^  (\w+)", commands, re.M):
        found[f"jobstats {command}"] = help_of("jobstats", command)
    return found


def check_options(helps, line):
    for program, rest in re.findall(rf"(?:^|sudo |&& |\| )({OURS})(?= |$)([^&|]*)", line):
        words = [word.strip("[]") for word in shlex.split(rest.split(" -- ")[0])]
        help_text = helps[program]
        if words and re.fullmatch("[a-z]+", words[0]) and program == "jobstats":
            help_text = helps[f"jobstats {words[0]}"]
        elif words and re.fullmatch("[a-z]+", words[0]):
            assert f"\n  {words[0]} " in help_text, line
        known = re.findall(r"^ {2,6}(?:(-\w), )?(--[\w-]+)", help_text, re.M)
        for word in words:
            if re.match(r"--\w|-\w$", word):
                assert any(word.split("=")[0] in pair for pair in known), f"{word} in: {line}"


def make_records(folder):
    """Jobs that ended within the last hour, each on two hosts of its own."""
    start = int(time.time()) // 600 * 600 - 7200
    rows = ["JobID|User|Account|Partition|JobName|State|Start|End|NNodes|NCPUS|NodeList"]
    for job in *JOBS, "1835800_1":
        names = ["c414-901", "c436-503"] if job == 1835740 else [f"n{job}a", f"n{job}b"]
        for name in names:
            host = with_counters(host=Host(usage=[0.1] * 4)).counters(NET, "eth0", 1000, 1000)
            host.counters("imc read_bytes,E,U=B write_bytes,E,U=B", "0/imc/0", 1e9, 1e9)
            times = range(start - T0, start - T0 + 7201, 300)
            write(folder / "archive", name, host.schemas.values(), host.records(times, str(job)))
        user = "alice" if job == 1835740 else "u123"
        facts = f"physics|gpu|melt|COMPLETED|{start}|{start + 7200}|2|8|{','.join(names)}"
        rows.append(f"{job}|{user}|{facts}")
    (folder / "accounting").write_text("\n".join(rows) + "\n")
    steps = [Step("batch", "bash", 1, 290, (0,)), Step("1", "lmp", 5, 280)]
    SteppedJob(folder / "archive", steps, 300, ago=20).write()


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    make_records(folder)
    return folder


class Desk:
    """A folder with the files that the docs name, and a config that leads nowhere else."""

    def __init__(self, folder, records, prefix):
        self.folder = folder
        shutil.copytree(records, folder / "records")
        for name in "pbs-logs", "rpl_data", "sched_log/raw", "spool", "node/proc", "bin":
            (folder / name).mkdir(parents=True)
        shutil.copy(records / "accounting", folder / "jobs.txt")
        shutil.copy(SOURCE / "tests/fuzz/inputs/accounting/pbs", folder / "pbs-logs/20240301")
        for name, counter in ("pass1", "A"), ("pass2", "B"), ("rpl_data/results", "A"):
            dispatch = 'dispatch[0], gpu-id(0), kernel-name("k"), time(1,2,3,4)'
            (folder / f"{name}.txt").write_text(f"{dispatch}\n  {counter} (7)\n")
        (folder / "sched_log/raw/0").write_bytes(struct.pack("<Qiiii", 1000, 4242, 0, 0, 0))
        (folder / "Makefile").write_text("all:\n")
        (folder / "matrix.ini").write_text("[matrix]\ncommand = true\nrepeats = 2\n")
        for name, script in ("sacct", f"cat {records}/accounting"), ("sbatch", "echo 1"):
            (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / "bin" / name).chmod(0o755)
        (folder / "node/proc/stat").write_text("cpu0 1 0 1 1 0 0 0 0\n")
        (folder / "jobstats.conf").write_text(
            f"[daemon]\nspool = {folder}/spool\nroot = {folder}/node\nsources = cpu\n"
            f"[archive]\npath = {folder}/records\n"
            f"[serve]\nslurm_coordinators = no\ntrust_accounting = yes\n"
            f"[mail]\nstate = {folder}/notified\n"
        )
        self.environment = {
            **{name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")},
            "PATH": f"{prefix}/bin:{folder}/bin:/usr/bin:/bin",
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "GIT_CEILING_DIRECTORIES": str(folder.parent),
            "JOBSTATS_CONFIG": str(folder / "jobstats.conf"),
        }

    def placed(self, code):
        """Fails on any other absolute path."""
        return re.sub(r"(?<=[ \"'=])/\w[\w/.-]*", lambda m: str(self.folder / PLACES[m[0]]), code)

    def runnable(self, line):
        """With no placeholder, and nothing that leads to a server or to another's process."""
        line = re.sub(r"(?<= )\[(-[^]]*)]", r"\1", line)
        line = re.sub(
            r"(?<= )([A-Z]+)(\.\.\.)?(?!\S)", lambda m: PLACEHOLDERS.get(m[1], m[0]), line
        )
        line = re.sub(r"\w+://[^\s\"']+", "/archive", line)
        if "--dump" not in line:
            line = re.sub(r"(?<=--pid[ =])\d+", str(NO_PID), line)
        return self.placed(line)

    def shell(self, script):
        return subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=120,
        )

    def run(self, line):
        script = self.runnable(line)
        if re.search(ENDLESS, line):
            script = f"timeout 1 {script.replace('--background', '')} || test $? = 124"
        before = [code for pattern, code in BEFOREHAND.items() if re.search(pattern, line)]
        done = self.shell("\n".join([*before, script]))
        excused = done.returncode in (1, 127) and any(
            re.search(pattern, line) and re.search(words, done.stdout)
            for pattern, (_, words) in MAY_FAIL.items()
        )
        assert done.returncode == 0 or excused, f"{line}\n{done.stdout}"


@pytest.fixture
def desk(tmp_path, records, prefix):
    return Desk(tmp_path, records, prefix)


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_of_a_page_run(page, helps, desk):
    text = (SOURCE / page).read_text()
    for line in shell_commands(text):
        check_options(helps, line)
        desk.run(line)
    for mention in re.findall(rf"`({OURS} [^`]*)`", re.sub(FENCED, "", text, flags=re.M | re.S)):
        check_options(helps, " ".join(mention.split()))


def python_blocks(page):
    return [code for kind, code in code_blocks((SOURCE / page).read_text()) if kind == "python"]


@pytest.mark.parametrize("page", filter(python_blocks, PAGES))
def test_the_python_of_a_page_runs(page, desk, binding, monkeypatch):
    monkeypatch.chdir(desk.folder)
    monkeypatch.setenv("JOBSTATS_CONFIG", desk.environment["JOBSTATS_CONFIG"])
    monkeypatch.setenv("MPLBACKEND", "Agg")
    for line in shell_commands((SOURCE / page).read_text()):
        if ".npz" in line:
            desk.run(line)
    names = {}
    for code in python_blocks(page):
        assert "://" not in code
        exec(compile(desk.placed(code), page, "exec"), names)


def test_the_examples_of_the_help_run(helps, desk):
    for name, text in helps.items():
        [line] = re.findall(r"^Example:\n  (.*)", text, re.M)
        line = line.removeprefix("sudo ")
        assert f"{line} ".startswith(f"{name} ")
        check_options(helps, line)
        desk.run(line)
        page = re.search(r"^Manual:\n  (.*)", text, re.M)
        assert (SOURCE / "docs" / page[1]).exists() if page else name == "jobstats"


@pytest.mark.parametrize("line", ["jobstats list --snice 2d", "jobstats lsit", "jobstatsd began 1"])
def test_a_wrong_command_is_noticed(helps, line):
    with pytest.raises((AssertionError, KeyError)):
        check_options(helps, line)


@pytest.mark.parametrize(
    "line",
    [
        "jobstats show 1",
        "jobstats show 4711 -a s3://jobs/cluster --format XML",
        "jobstats profile --job 4711 --for ever",
        "true && jobstats list",
        "jobstat list",
    ],
)
def test_a_command_that_cannot_work_is_not_passed_over(desk, line):
    with pytest.raises(AssertionError):
        for command in shell_commands(f"```sh\n{line}\n```"):
            desk.run(command)


def anchors(path):
    text = re.sub(FENCED, "", path.read_text(), flags=re.M | re.S)
    headings = re.findall(r"^#+ (.*)", text, re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    text = re.sub(FENCED + r"|^ {4}.*?$", "", (SOURCE / page).read_text(), flags=re.M | re.S)
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", text) if "://" not in link]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = (SOURCE / page).parent / name if name else SOURCE / page
        assert target.exists() and (not anchor or anchor in anchors(target)), link
