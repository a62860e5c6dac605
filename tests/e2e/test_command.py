"""What all commands share, and the installed library."""

import csv
import io
import json
import re
import subprocess

import pytest
from tacc_writer import CPU, job_records, record, write


@pytest.fixture
def job(answers):
    text = job_records("1234", [0, 600], lambda _, t: [f"cpu 0 {50 * t} 0 0 {50 * t}", "ps - 3"])
    write(answers.path, "node1", [CPU, "ps nr_running"], text)
    return answers


@pytest.mark.parametrize(
    "args, nearest",
    [
        (["show", "1243"], "1234"),
        (["series", "1234", "cpuu", "user"], "cpu"),
        (["series", "1234", "cpu", "usr"], "user"),
        (["series", "1234", "cpu", "user", "--host", "nod1"], "node1"),
        (["series", "1234", "cpu", "user", "--device", "9"], "0"),
        (["schema", "1234", "pss"], "ps"),
    ],
)
def test_an_unknown_name_gets_the_nearest_ones(job, args, nearest):
    assert job.run(*args, "--format", "csv", status=1) == ""
    assert f"nearest: {nearest}" in job.stderr


@pytest.mark.parametrize(
    "args, cause",
    [
        (["series", "1234", "cpu"], "JOB TYPE KEY"),
        (["series", "1234", "cpu", "user", "--align", "cubic"], "linear, nearest or none"),
        (["series", "1234", "ps", "nr_running", "--rate"], "gauge"),
        (["show", "1234", "--fromat", "csv"], "nearest: format"),
        (["show", "1234", "--format", "xml"], "'xml'"),
        (["show", "1234", "--threads", "0"], "--threads"),
        (["list", "extra"], "'extra'"),
    ],
)
def test_wrong_usage_exits_2(job, args, cause):
    assert job.run(*args, status=2) == "" and cause in job.stderr


def test_the_archive_comes_from_option_then_variable_then_config(job, jobstats, monkeypatch):
    config = job.path.parent / "site.conf"
    config.write_text(f"[daemon]\ninterval = 5\n[archive]\npath = {job.path.parent}\n")
    assert "Job 1234" in jobstats("--config", config, "1234").stdout
    monkeypatch.setenv("JOBSTATS_ARCHIVE", "/no/such/folder")
    assert "/no/such/folder" in jobstats("--config", config, "1234", status=1).stderr
    assert "1234" in jobstats("-a", job.path, "list").stdout
    monkeypatch.delenv("JOBSTATS_ARCHIVE")
    config.write_text("[archive]\npth = x\n")
    assert f"{config}:2: pth" in jobstats("--config", config, "1234", status=1).stderr


def test_one_missing_job_does_not_hide_the_others(job):
    assert len(job.run("show", "9", "1234", "--format", "json", status=1).splitlines()) == 1


def test_a_full_disk_is_a_failure(job, jobstats):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [jobstats.path, "-a", job.path, "1234"], stdout=full, stderr=subprocess.PIPE
        )
    assert done.returncode == 1 and b"cannot write" in done.stderr


def test_every_command_has_help_with_an_example(jobstats):
    commands = re.findall(r"^  ([a-z]+) ", jobstats("--help").stdout, re.M)
    assert {"show", "list", "series", "schema", "check"} <= set(commands)
    for command in commands:
        assert re.search(r"Example:\n  (sudo )?jobstats ", jobstats(command, "--help").stdout)


def test_the_schema_needs_no_archive(jobstats):
    rows = list(csv.DictReader(io.StringIO(jobstats("schema", "mem", "--format", "csv").stdout)))
    assert [(row["kind"], row["unit"]) for row in rows if row["key"] == "Slab"] == [("gauge", "B")]
    assert "nearest: mem" in jobstats("schema", "memm", status=1).stderr
    one = json.loads(jobstats("schema", "flops", "--format", "json").stdout)
    assert (one["metric"], one["unit"]) == ("flops", "FLOP/s")


def test_a_site_adds_to_the_schemas(answers):
    config = answers.path.parent / "etc/jobstats.conf"
    site = config.parent / "schemas/types/site.ini"
    site.parent.mkdir(parents=True)
    site.write_text("[type pump]\nkey turns = counter max=1 | Turns of the pump.\n")
    write(
        answers.path,
        "n1",
        ["pump turns,E,W=16"],
        job_records("1", [0, 600], lambda i, _: [f"pump 0 {[60000, 9][i]}"]),
    )
    assert answers.values("1", "pump", "turns") == [0, 2**16 - 60000 + 9]
    assert answers.values("1", "pump", "turns", "--config", config) == [0, 9]
    assert "Turns of the pump." in answers.run("schema", "1", "--config", config)
    site.write_text("[type pump]\n\nkey turns = countre\n")
    answers.run("show", "1", "--config", config, status=1)
    assert f"{site}:3: key turns: unknown word 'countre'" in answers.stderr


def test_text_from_files_stays_text(answers):
    devices = ['=SUM(1,2)"/1', "\x1b[2J/2", "<script>/3"]
    lines = [f"proc {device} 1" for device in devices]
    write(answers.path, "n1", ["proc Threads"], record(0, "1", "%\x1b]0;title\x07", *lines))
    assert {row["device"] for row in answers.objects("series", "1", "proc", "Threads")} == set(
        devices
    )
    cells = {row[2] for row in answers.rows("1", "proc", "Threads")}
    assert cells == {"'=SUM(1,2)\"/1", "\\x1b[2J/2", "<script>/3"}
    for args in ["show", "1"], ["series", "1", "proc", "Threads"]:
        assert "\x1b" not in answers.run(*args) + answers.run(*args, "--format", "json")


def test_the_library_exports_its_header_and_nothing_else(prefix):
    header = re.sub(
        r"/\*.*?\*/|typedef[^;]*;", "", (prefix / "include/jobstats.h").read_text(), flags=re.S
    )
    symbols = subprocess.check_output(["nm", "-D", prefix / "lib/libjobstats.so"], text=True)
    exported = set(re.findall(r" T (\w+)@@JOBSTATS_", symbols))
    assert (
        exported
        == set(re.findall(r"\b(js_\w+)\(", header))
        == set(re.findall(r" T (\w+)", symbols))
    )
    assert not re.search(r" U (exit|abort|printf|puts|stderr|stdout)\b", symbols)


def test_a_second_archive_replaces_the_first_with_a_warning(job, jobstats):
    done = jobstats("list", "-a", "https://ada:secret@nowhere.invalid", "-a", job.path)
    assert "1234" in done.stdout and "only the last" in done.stderr and "secret" not in done.stderr
    assert jobstats("list", "-a", job.path, "-a", job.path).stderr == ""


@pytest.mark.parametrize("way", ["option", "variable", "link"])
def test_dev_null_is_no_config(job, jobstats, node, shipper, monkeypatch, tmp_path, way):
    (tmp_path / "link").symlink_to("/dev/null")
    config = tmp_path / "link" if way == "link" else "/dev/null"
    words, node.options["config"] = [] if way == "variable" else [f"--config={config}"], None
    if not words:
        monkeypatch.setenv("JOBSTATS_CONFIG", config)
    for command in ["list"], ["show", "1234"], ["check"], ["upkeep"]:
        assert jobstats(*command, "-a", job.path, *words).stderr == ""
    assert "no archive" in jobstats("list", *words, status=2).stderr
    node("collect", *words)
    shipper("--spool", node.spool, *words)


def test_dev_null_is_no_config_in_python(job, binding, monkeypatch):
    assert binding.open(job.path, config="/dev/null").job("1234")
    monkeypatch.setenv("JOBSTATS_CONFIG", "/dev/null")
    assert binding.open(job.path).job("1234")
