"""`jobstats pack`, and what the other commands make of its files."""

import fcntl
import gzip
import json
import os
import random
import re
import shutil
import signal
import subprocess
import tarfile
import time
import zlib
from pathlib import Path

import live_file
import pytest
from faults import Allocations, SystemCalls, each_failure, rounds
from packed_file import PackedFile
from sampled_node import OS_SOURCES, SANITIZED
from tacc_writer import CPU, MEM, T0, Answers, job_records, record, write

SAMPLE = Path(__file__).resolve().parents[1] / "formats/packed-1.0.jsp"
NAME = f"{T0}.jsp"


def busy_lines(row, _):
    noise = random.Random(row).randrange
    cpus = [f"cpu {n} {59000 * row + noise(900)} 0 {70 * row + noise(9)} {row}" for n in range(4)]
    return [*cpus, f"mem 0 {2**24} {2**20 + 4 * noise(999)} 5 {noise(2**64)}"]


def write_day(archive, host="n1", n_rows=20, job=1, **options):
    records = job_records(job, range(0, 600 * n_rows, 600), busy_lines)
    return write(archive, host, [CPU, MEM], records, **options)


def files_in(folder):
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("*") if not p.is_dir())


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def pack(jobstats, source, out):
    def run(*words, source=source, out=out, **how):
        done = jobstats("pack", source, "-o", out, "--format", "json", *words, **how)
        run.stderr = done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


def states(steps):
    return sorted(step["state"] for step in steps)


def assert_same_answers(jobstats, source, out, *commands):
    def answer(archive, command):
        done = jobstats(*command.split(), "-a", archive, "--format=json", status=None)
        assert done.stdout, done.stderr
        text = re.sub(rf"{archive}[^\s\":]*", "FILE", done.stdout + done.stderr)
        return done.returncode, re.sub("source (line|byte)", r"\1", text)

    for command in commands:
        assert answer(out, command) == answer(source, command), command


def test_stampede_is_small_and_gives_the_same_answers(jobstats, pack, data, out):
    steps = [step for step in pack(source=data / "stampede") if step["state"] == "packed"]
    assert len(steps) == 6
    for step in steps:
        lines = gzip.decompress(Path(step["source"]).read_bytes()).splitlines()
        n_values = sum(len(line.split()) - 2 for line in lines if line[:1].islower())
        assert step["values"] == n_values
        assert Path(step["target"]).stat().st_size <= 0.88 * n_values
    commands = ["list", "audit", "check", "show 1835740", "series 1830387 intel_snb LOAD_OPS_ALL"]
    assert_same_answers(jobstats, data / "stampede", out, *commands)


@pytest.mark.parametrize("site", ["nehalem", "haswell"])
def test_other_public_data(jobstats, pack, data, out, site):
    pack(source=data / site)
    assert_same_answers(jobstats, data / site, out, "list")
    for run in Answers(jobstats, out).objects("list"):
        assert_same_answers(jobstats, data / site, out, f"show {run['job']}")


def test_the_document_is_enough_to_read_a_real_day(pack, data):
    path = data / "stampede/archive/c414-901.platform.extension/1380603606.gz"
    expected = []
    for words in map(str.split, gzip.decompress(path.read_bytes()).decode().splitlines()):
        if words and words[0].isdigit():
            expected.append((int(words[0]) * 10**9, []))
        elif words and words[0][0].islower():
            expected[-1][1].append((words[0], words[1], *map(int, words[2:])))
    [step] = pack(source=path)
    samples = PackedFile(Path(step["target"])).samples
    for sample, (wall, lines) in zip(samples, expected, strict=True):
        got = [
            (t, d, *row.values()) for t, rows in sample.values.items() for d, row in rows.items()
        ]
        assert (sample.wall, got) == (wall, lines)


def test_the_stored_sample_of_version_1(jobstats, tmp_path):
    """It was packed from write_day(archive, n_rows=140)."""
    (tmp_path / "n1").mkdir()
    shutil.copy(SAMPLE, tmp_path / "n1" / NAME)
    answers = Answers(jobstats, tmp_path)
    rows = [[line.split() for line in busy_lines(row, 0)] for row in range(140)]
    user = [int(lines[3][2]) - int(rows[0][3][2]) for lines in rows]
    assert answers.values("1", "cpu", "user", "--device=3") == user
    assert answers.values("1", "mem", "MemUsed") == [1024 * int(lines[4][3]) for lines in rows]
    slab = [sample.values["mem"]["0"]["Slab"] for sample in PackedFile(SAMPLE).samples]
    assert slab == [int(lines[4][5]) for lines in rows]
    answers.run("check")


@pytest.fixture
def live(node):
    node.options["sources"] = OS_SOURCES
    for words in ["begin", "7"], ["collect"], ["mark", "half way"], ["collect"], ["end", "7"]:
        node(*words)
    return min(node.folder.glob("*.jsl"))


def test_a_live_file(jobstats, pack, node, live, out):
    pack(source=node.spool)
    packed = PackedFile(out / "n01" / live.with_suffix(".jsp").name)
    data = live.read_bytes()
    assert packed.origin == {
        "format": "live",
        "bytes": str(len(data)),
        "crc32": str(zlib.crc32(data)),
    }
    assert [(s.header, s.wall / 1e9, s.jobs, s.marks, s.values) for s in packed.samples] == [
        (s.header, s.time, s.jobs, s.marks, s.values) for s in live_file.read(live)
    ]
    assert_same_answers(jobstats, node.spool, out, "show 7", "series 7 cpu user")


def test_segments_are_joined(pack, live, source, out, tmp_path):
    data = live.read_bytes()
    starts = [match.start() for match in re.finditer(b"\x94\xceJS\x00\xf5", data)]
    (source / "n01").mkdir(parents=True)
    for start, end in (0, starts[-3]), (starts[-1], None), (starts[-4], starts[-1]):
        (source / "n01" / f"{live.stem}.{start}.jsl").write_bytes(data[start:end])
    [whole] = pack(source=live, out=tmp_path / "whole")
    [joined] = pack("--remove")
    assert Path(joined["target"]).read_bytes() == Path(whole["target"]).read_bytes()
    assert "may still be growing" in joined["message"] and len(files_in(source)) == 3

    (source / "n01" / f"{live.stem}.{starts[-4]}.jsl").unlink()
    [holed] = pack(out=tmp_path / "holed")
    assert holed["damaged"] and PackedFile(Path(holed["target"])).origin["format"] == "segments"


def test_faults_of_the_source_are_reported_again(jobstats, pack, source, out):
    path = write_day(source)
    text = path.read_text().replace(" 0 ", " x ", 3) + record(-600, 1, "cpu 0 1 2 3 4")
    path.write_text(text + record(20000, 2, "cpu 0 1 2 3 4")[:-3])
    cut = write_day(source, "n2", n_rows=200, name=f"{T0}.gz")
    cut.write_bytes(cut.read_bytes()[:3000])
    assert [(step["damaged"], step["removed"]) for step in pack("--remove")] == [(1, 0)] * 2
    commands = ["check", "show 1", "series 1 cpu user", "series 1 mem MemUsed"]
    assert_same_answers(jobstats, source, out, *commands)
    assert states(pack()) == ["present"] * 2


def test_a_damaged_chunk_costs_one_type_of_one_block(jobstats, pack, source, out):
    write_day(source, n_rows=200)
    pack()
    path, answers = out / "n1" / NAME, Answers(jobstats, out)
    before = {key: answers.values("1", *key) for key in [("mem", "MemUsed"), ("cpu", "user")]}
    _, offset, size = PackedFile(path).chunks[-1]
    data = bytearray(path.read_bytes())
    data[offset + size // 2] ^= 1
    path.write_bytes(data)
    assert "values of mem are lost for 72 samples" in answers.run("check", status=1)
    assert answers.values("1", "cpu", "user") == before["cpu", "user"]
    assert answers.values("1", "mem", "MemUsed") == before["mem", "MemUsed"][:128] + [None] * 72
    assert states(pack()) == ["packed"] and files_in(out) == [f"n1/{NAME}"]
    answers.run("check")


def test_it_resumes_and_follows_growth(jobstats, pack, source, out):
    path = write_day(source)
    write_day(source, "n2")
    assert states(pack()) == ["packed"] * 2
    older = path.read_text()
    path.write_text(older + record(20000, 2, "cpu 0 1 2 3 4"))
    assert states(pack()) == ["packed", "present"]
    assert_same_answers(jobstats, source, out, "list")
    path.write_text(older)
    assert states(pack()) == ["present"] * 2
    assert files_in(out) == [f"n1/{NAME}", f"n2/{NAME}"]
    assert states(pack(source=out, out=out / "../copy")) == ["copied"] * 2


def test_sources_with_one_start_are_all_kept(jobstats, pack, source, out):
    for job in range(1, 7):
        write_day(source, job=job, name=f"{T0}.{job}")
    for expected in "packed", "present":
        assert states(pack("--threads=6")) == [expected] * 6
        assert len(files_in(out)) == 6
    assert {PackedFile(path).samples[0].marks[0][1] for path in out.glob("n1/*")} == set("123456")


@pytest.mark.parametrize("host", ["../../escaped", "/escaped", "..", "archive", "_summaries"])
def test_a_hosts_name_leads_nowhere(jobstats, pack, source, out, host):
    [step] = pack(source=write_day(source, host, folder="n1"), out=out / "a/b")
    assert Path(step["target"]).resolve().parents[1] == out / "a/b" and len(files_in(out)) == 1
    assert len(Answers(jobstats, out / "a/b").objects("list")) == 1


def test_a_link_in_the_target_is_not_followed(pack, source, out, tmp_path):
    write_day(source)
    (tmp_path / "elsewhere").mkdir()
    out.mkdir()
    (out / "n1").symlink_to(tmp_path / "elsewhere")
    pack(status=1)
    assert f"{out}/n1" in pack.stderr and not files_in(tmp_path / "elsewhere")


def test_permissions_are_no_wider(pack, source, out):
    for host, file, folder in ("a", 0o640, 0o755), ("b", 0o644, 0o700), ("c", 0o644, 0o755):
        write_day(source, host).chmod(file)
        (source / host).chmod(folder)
    source.chmod(0o755)
    pack()
    assert [(out / h / NAME).stat().st_mode & 0o777 for h in "abc"] == [0o640, 0o600, 0o644]


def test_packing_in_place_removes_only_what_is_finished(jobstats, pack, source):
    for host in "done", "locked", "current":
        write_day(source, host)
    os.link(source / "current" / str(T0), source / "current/current")
    recent = write(source, "recent", [CPU], record(int(time.time()) - T0, 2, "cpu 0 1 2 3 4"))
    (source / "done/notes").write_text("not samples\n")
    before = Answers(jobstats, source).show("1")["metrics"]
    with (source / "locked" / str(T0)).open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        for _ in range(2):
            pack("--remove", out=source)
    kept = [f"current/{T0}", "current/current", f"done/{NAME}", "done/notes", f"locked/{T0}"]
    kept += [f"recent/{recent.name}", f"recent/{recent.name}.jsp"]
    assert [name for name in files_in(source) if not name.startswith(".")] == kept
    assert Answers(jobstats, source).show("1")["metrics"] == before


def test_tar_files(jobstats, pack, source, out, tmp_path):
    source.mkdir()
    with tarfile.open(source / "day.tar.gz", "w:gz") as tar:
        for host in "n1", "n2":
            tar.add(write_day(tmp_path / "plain", host), f"../{host}/{T0}")
    sound = (source / "day.tar.gz").read_bytes()
    (source / "day.tar.gz").write_bytes(sound[:-6] + bytes([sound[-6] ^ 1]) + sound[-5:])
    assert states(pack("--remove", status=1)) == ["failed"] and not files_in(out)
    (source / "day.tar.gz").write_bytes(sound)
    pack("--remove")
    assert files_in(out) == [f"n1/{NAME}", f"n2/{NAME}"] and not files_in(source)
    assert_same_answers(jobstats, tmp_path / "plain", out, "show 1")


def test_accounting_goes_along_unless_it_would_hide_hosts(jobstats, pack, source, out, tmp_path):
    write_day(source / "archive")
    line = f"1:500:proj:yes:{T0}:{T0 + 11400}:{T0}:normal:600:name:COMPLETED:2:8\n"
    (source / "tacc_jobs_completed").write_text(line)
    (source / "2023/11/14").mkdir(parents=True)
    (source / "2023/11/14/hostlist.1").write_text("n1 n2\n")
    pack()
    assert files_in(out) == ["2023/11/14/hostlist.1", f"archive/n1/{NAME}", "tacc_jobs_completed"]
    assert_same_answers(jobstats, source, out, "show 1")

    pack(source=write_day(tmp_path / "other", "n9"), out=tmp_path / "flat")
    pack(out=tmp_path / "flat")
    assert files_in(tmp_path / "flat") == [f"n1/{NAME}", f"n9/{NAME}"]
    assert "not copied" in pack.stderr


@pytest.mark.parametrize("inner", ["", "archive"])
def test_the_summaries_of_pruned_jobs_go_along(jobstats, pack, source, out, inner):
    pruned = write_day(source / inner)
    write_day(source / inner, "n2", job=2)
    jobstats("summarize", "-a", source)
    pruned.unlink()
    pack()
    assert Answers(jobstats, out).show("1") == Answers(jobstats, source).show("1")
    assert {row["state"] for row in pack()} == {"present"}


def test_a_newer_live_file_is_refused(pack, live, source, out):
    data = bytearray(live.read_bytes())
    size = int.from_bytes(data[7:11], "big")
    assert data[17:20] == b"\x00\x01\x00"
    data[19] = 1
    data[12:16] = zlib.crc32(data[7:11] + data[16 : 16 + size]).to_bytes(4, "big")
    source.write_bytes(data)
    assert states(pack("--remove", status=1)) == ["failed"]
    assert "newer jobstats" in pack.stderr and source.exists() and not files_in(out)


def test_kills_at_random_moments_lose_nothing(jobstats, pack, source, out):
    hosts = [f"n{n}" for n in range(6)]

    def prepare():
        shutil.rmtree(out, ignore_errors=True)
        for host in hosts:
            write_day(source, host)

    def packed():
        return {path.parent.name: path.read_bytes() for path in out.glob("*/*.jsp")}

    prepare()
    pack()
    right, chance, n_killed = packed(), random.Random(1), 0
    assert sorted(right) == hosts
    prepare()
    horizon = 0.02  # it settles where most runs, but not all, are cut short
    while n_killed < rounds(20):
        command = [jobstats.path, "pack", source, "-o", out, "--remove"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            time.sleep(chance.uniform(0, horizon))
            process.kill()
        n_killed += process.returncode == -signal.SIGKILL
        horizon *= 1.1 if process.returncode == -signal.SIGKILL else 0.75
        assert packed().items() <= right.items()
        assert all(host in packed() or list((source / host).iterdir()) for host in hosts)
        if not files_in(source):
            prepare()
    pack("--remove")
    assert packed() == right and not files_in(source)
    jobstats("check", out)


@pytest.mark.parametrize("injector", [Allocations, SystemCalls])
def test_a_failing_call_loses_nothing(jobstats, build, tmp_path, source, out, injector):
    def prepare():
        shutil.rmtree(out, ignore_errors=True)
        write_day(source, name=f"{T0}.gz")

    prepare()
    jobstats("pack", source, "-o", out)
    right = (out / "n1" / NAME).read_bytes()
    command = [jobstats.path, "pack", source, "-o", out, "--remove", "--threads=1"]
    for point, done in each_failure(
        injector(build, tmp_path), command, prepare, 4 if SANITIZED else 12
    ):
        written = [path.read_bytes() for path in out.glob("*/*.jsp")]
        assert written == [right] or (not written and done.returncode and files_in(source)), point


def test_wrong_usage(jobstats, source, out):
    source.mkdir()
    assert "-o DIR" in jobstats("pack", source, status=2).stderr
    assert "nothing to pack" in jobstats("pack", source, "-o", out, status=1).stderr
    assert "not to a URL" in jobstats("pack", source, "-o", "s3://bucket/x", status=1).stderr
