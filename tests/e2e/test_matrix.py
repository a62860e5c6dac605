"""`jobstats matrix`, on real commands. Nothing here depends on how long they take."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from profiled import compile_workload
from stored_results import Project, objects

ONCE = ["--warmups", 0, "--repeats", 1]
LOG = """sh -c 'printf "%s\\n" "$0 $1" >>log' """


@pytest.fixture
def project(jobstats, tmp_path):
    return Project(jobstats, tmp_path / "project")


def stored(project):
    return [json.loads(path.read_text()) for path in sorted(project.results_folder.glob("*.json"))]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_every_round_runs_every_cell_and_warmups_are_not_kept(project):
    commit = project.commit()
    commands = ["-b", LOG + "a", "-b", LOG + "b"]
    project("matrix", *commands, "--workloads", "1,2", "--warmups", 2, "--repeats", 3)
    lines = (project.path / "log").read_text().splitlines()
    rounds = [tuple(lines[at : at + 4]) for at in range(0, len(lines), 4)]
    assert [sorted(one) for one in rounds] == [["a 1", "a 2", "b 1", "b 2"]] * 5
    assert len(set(rounds)) > 1
    rows = project.rows("matrix", "--list")
    assert len(rows) == 4 and len({row["result"] for row in rows}) == 2
    facts = {(row["commit"], row["tree"], row["host"], row["repeats"]) for row in rows}
    assert facts == {(commit, "clean", os.uname().nodename, 3)}
    assert "elapsed" in project("matrix", "--show", rows[0]["result"]).stdout


def test_a_file_gives_the_matrix_and_options_replace_its_lines(project):
    (project.path / "m.ini").write_text(
        "[matrix]\ncommand = true --size={}\ncommand = echo\nworkloads = 1, 2 3\n"
        "workload = two words\ncollectors = time, memory\nwarmups = 0\nrepeats = 2\n"
    )
    rows = project.rows("matrix", "-f", "m.ini")
    cells = {(row["command"], row["workload"], row["collector"]) for row in rows}
    assert len(cells) == 2 * 4 * 2 and ("echo", "two words", "memory") in cells
    rows = project.rows("matrix", "-f", "m.ini", "-w", 9, "-c", "time", "-r", 1)
    assert {(r["workload"], r["collector"], r["repeats"]) for r in rows} == {("9", "time", 1)}
    (project.path / "m.ini").write_text("[matrix]\ncommand = true\nrepeat = 3\n")
    assert "m.ini:3: repeat: unknown key" in project("matrix", "-f", "m.ini", status=1).stderr


def test_a_workload_stays_one_word_of_text(project):
    workload = """a b; touch hit $(touch hit) `touch hit` * '" {} \x1b[2J é"""
    done = project("matrix", *ONCE, "-w", workload, "-b", LOG + "{{}} x{}y")
    assert (project.path / "log").read_text() == f"{{}} x{workload}y\n"
    assert "\x1b" not in done.stdout + project("matrix", "--list").stdout
    refused = project("matrix", "-w", workload, "--", "sh", "-c", "echo {}", status=2)
    assert "the shell would parse" in refused.stderr
    assert not (project.path / "hit").exists()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "needs a command"),
        (["-b", "a | b"], "no shell runs the command"),
        (["-b", "a 'b"], "is not closed"),
        (["-b", "true {}"], "there is no workload"),
        (["-c", "heat", "true"], "'heat' is not time"),
        (["-r", "0", "true"], "from 1 to 1000"),
        (["--timeout", "soon", "true"], "expected a duration"),
        (["--workloads", "1,000", "true"], "not 1,000"),
        (["--list", "true"], "run nothing"),
    ],
)
def test_wrong_usage(project, args, message):
    assert message in project("matrix", *args, status=2).stderr
    assert not project.results_folder.exists()


def test_a_failure_is_named_stores_nothing_and_stops_nothing(project):
    late = 'echo >>"count$1"; [ "$1$(wc -l <"count$1")" != 23 ] || { echo oops >&2; exit 7; }'
    others = ["-b", "./missing", "-b", "sh -c 'kill -9 $$'"]
    options = ["--workloads", "1,2,3", "-r", 4, *others]
    done = project("matrix", *options, "--", "sh", "-c", late, "sh", status=1)
    assert "workload 2, time: exit status 7: oops" in done.stderr
    assert "cannot execute ./missing" in done.stderr and "killed by signal 9" in done.stderr
    assert "7 of 9 measurements failed" in done.stderr
    [result] = stored(project)
    kept = [(one["workload"], len(one["metrics"][0]["values"])) for one in result["measurements"]]
    assert kept == [("1", 4), ("3", 4)]
    assert len(list(project.results_folder.iterdir())) == 2


def test_a_timeout_ends_the_run(project):
    done = project("matrix", "--timeout", 0.2, "--", "sleep", 600, status=1)
    assert "sleep 600, time: timed out after 0.2 s" in done.stderr and not stored(project)


def test_an_interruption_ends_the_children_and_stores_nothing(project, jobstats):
    script = "sleep 600 & echo $! >draft; mv draft pid; wait"
    command = [jobstats.path, "matrix", "-b", "true", "--", "sh", "-c", script]
    with subprocess.Popen(command, cwd=project.path) as matrix:
        try:
            wait_for((project.path / "pid").exists)
        finally:
            matrix.terminate()
    assert matrix.returncode == -signal.SIGTERM and not stored(project)
    wait_for(lambda: has_ended(int((project.path / "pid").read_text())))


def test_only_changes_to_sources_make_a_tree_dirty(project):
    def tree(**options):
        [result] = {row["result"] for row in project.rows("matrix", *ONCE, "true", **options)}
        return json.loads((project.results_folder / f"{result}.json").read_text())

    assert "commit" not in tree()
    project.commit()
    assert project.git("status", "--porcelain") == "" and not tree()["dirty"]
    project.git("add", "-f", ".jobstats")
    project.commit()
    (project.results_folder / ".gitignore").unlink()
    (project.path / "sub").mkdir()
    assert not tree()["dirty"]
    (project.path / "source").write_text("edited")
    result = tree(cwd=project.path / "sub")
    assert result["dirty"] and result["folder"] == "sub/"


def test_memory_and_counters(project):
    fill = "dd if=/dev/zero of=/dev/null count=1 bs={}"
    sizes = ",".join(str(n << 24) for n in (1, 2, 4))
    rows = project.rows("matrix", *ONCE, "-c", "memory,counters", "--workloads", sizes, "-b", fill)
    peak = [row for row in rows if row["metric"] == "memory_peak"][-1]
    assert 64 << 20 <= peak["median"] < 128 << 20
    counters = [row for row in rows if row["metric"] in ("cycles", "instructions", "page_faults")]
    assert len(counters) == 9
    for row in counters:
        assert (row["median"] is None and row["reason"]) or row["median"] > 0


@pytest.mark.system
def test_profiles_are_stored_and_compared(project):
    count = "i=0; while [ $i -lt 150000 ]; do i=$((i + 1)); done"
    options = ["--format", "json", *ONCE, "-c", "profile"]
    ids = [objects(project("matrix", *options, "sh", "-c", count))[0] for _ in range(2)]
    folded = (project.results_folder / f"{ids[0]['result']}.0.folded").read_text().splitlines()
    assert sum(int(line.split()[-1]) for line in folded) == ids[0]["median"] > 0
    project("compare", "--flame-graph", "flame.html")
    assert '"before":{' in (project.path / "flame.html").read_text()


def test_the_build_comes_first_and_its_failure_measures_nothing(project):
    plan = "build = cp source built\nbuild = test -s built\ncommand = cmp source built\n"
    (project.path / "m.ini").write_text(plan)
    for _ in range(2):
        project.commit()
        project("matrix", "-f", "m.ini", *ONCE)
    broken = "sh -c 'echo no rule; exit 2'"
    done = project("matrix", "-f", "m.ini", "--build", broken, status=1)
    assert "no rule" in done.stderr and "the build failed" in done.stderr
    assert len(stored(project)) == 2


def test_two_commands_get_their_ratio_and_the_text_is_brief(project):
    sizes = [f"dd if=/dev/zero of=/dev/null count=1 bs={size}M" for size in (20, 60)]
    text = project("matrix", "-b", sizes[0], "-b", sizes[1], "-c", "time,memory").stdout
    ratios = text.partition(f"As a multiple of {sizes[0]}")[2]
    ratio = re.search(r"memory_peak +([\d.]+) +[\d.]+ to [\d.]+ +more +dd .*60M", ratios)
    assert float(ratio[1]) == pytest.approx(2.8, abs=0.4) and "elapsed" in ratios
    assert "minor_faults" not in text
    assert "minor_faults" in project("matrix", "-v", *ONCE, "-c", "memory", "true").stdout


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_brief_program_is_sampled_at_every_phase(project, tmp_path):
    program = compile_workload(tmp_path / "brief")
    steps = ["early", ".008", "late", ".004", "method", ".007"]
    project("matrix", "-c", "profile", "--repeats", 20, program, *steps)
    [folded] = project.results_folder.glob("*.folded")
    lines = folded.read_text().splitlines()
    counts = [
        sum(int(line.split()[-1]) for line in lines if name in line)
        for name in (";early", ";late", "::relax")
    ]
    shares = [count / sum(counts) for count in counts]
    assert shares == pytest.approx([8 / 19, 4 / 19, 7 / 19], abs=0.05)
