"""The index saves time, and changes no answer."""

import os
import random
import re
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from booked_jobs import book, cpu, row, sampled
from faults import STRACE
from sampled_node import eventually
from tacc_writer import CPU, T0, Answers, record, write

DAY = 86400


def settle():
    """The index does not trust the times of a file that has only just changed."""
    time.sleep(0.03)


def cached_index():
    [path] = Path(os.environ["XDG_CACHE_HOME"]).glob("jobstats/index-" + "?" * 16)
    return path


def pad(archive):
    """With so many files, the index no longer examines them all for each question."""
    for day in range(410):
        sampled(archive, "spare", "0", (day + 100) * DAY, (day + 100) * DAY)


@pytest.fixture
def site(jobstats, tmp_path):
    answers = Answers(jobstats, tmp_path / "site")
    answers.archive, answers.accounting = answers.path / "archive", answers.path / "accounting"
    for day in range(3):
        sampled(answers.archive, "n1", str(day + 1), day * DAY, day * DAY + 1200, usage=0.5)
    book(answers.accounting, row("1", 0, 1200))
    settle()
    return answers


def agreed(site, *args):
    """The answer, which must be the same with and without the index."""
    args = *args, "-a", site.path, "--format", "json"
    one, other = (site.jobstats(*args, "--index", how, status=None) for how in ("auto", "none"))
    assert (one.returncode, one.stdout) == (other.returncode, other.stdout), args
    if not one.returncode:
        assert sorted(one.stderr.splitlines()) == sorted(other.stderr.splitlines()), args
    return one.stdout


def indexed(site, *options):
    settle()
    [counts] = site.objects("index", *options)
    return counts["read"], counts["gone"]


def files_opened(site, *args):
    log = site.path.parent / "strace.log"
    command = [*STRACE, "-f", "-e", "trace=openat", "-o", log, site.jobstats.path, *args]
    subprocess.run([*command, "-a", site.path], check=True, capture_output=True)
    return {line.split('"')[1] for line in log.read_text().splitlines() if "/archive/n1/" in line}


def test_reading_leaves_nothing_in_the_archive(site):
    before = sorted(site.path.rglob("*"))
    agreed(site, "list", "--where", "cpu_usage > 0")
    assert sorted(site.path.rglob("*")) == before
    assert cached_index().parent.stat().st_mode & 0o077 == 0


def test_with_nowhere_to_keep_it_the_answers_still_come(site, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")
    assert len(site.objects("list")) == 3 and site.stderr == ""


def test_only_what_changed_is_read(site):
    assert indexed(site) == (4, 0)
    assert (site.path / ".jobstats/index").is_file()
    assert indexed(site) == (0, 0)
    sampled(site.archive, "n2", "4", 0, 600)
    min((site.archive / "n1").iterdir()).unlink()
    assert indexed(site) == (1, 1)
    assert indexed(site, "--rebuild") == (4, 0)
    assert files_opened(site, "list") == set()
    assert len(files_opened(site, "show", "2")) == 1


def test_a_read_only_archive_is_indexed_in_the_cache(site):
    site.path.chmod(0o555)
    assert site.objects("index")[0]["index"] == str(cached_index())
    site.path.chmod(0o755)


@pytest.mark.parametrize("large", [False, True])
def test_files_that_grow_change_come_or_go_are_noticed(site, large):
    if large:
        pad(site.archive)
    first, second, newest = sorted((site.archive / "n1").iterdir())
    day = "list", "--since", T0, "--until", T0 + 3 * DAY

    indexed(site)
    with newest.open("a") as file:
        file.write(record(2 * DAY + 1800, "40", "cpu 0 1 0 0 1"))
    assert '"40"' in agreed(site, *day)

    indexed(site)
    times = first.stat()
    first.write_text(first.read_text().replace(" 1\n", " 7\n"))  # the same size, inode and time
    os.utime(first, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert '"7"' in agreed(site, "show", "7")

    indexed(site)
    first.write_text(first.read_text().replace(" 7\n", " 8\n"))
    assert '"8"' in agreed(site, *day)

    indexed(site)
    sampled(site.archive, "n2", "2", DAY, DAY + 1200)
    assert '["n1","n2"]' in agreed(site, "show", "2")

    indexed(site)
    for later in 3, 4:
        added = sampled(site.archive, "n1", "60", later * DAY, later * DAY)
        assert indexed(site) == (1, 0)
    with added.open("a") as file:
        file.write(record(9 * DAY, "61", "cpu 0 1 0 0 1"))
    assert '"61"' in agreed(site, "list", "--since", T0 + 8 * DAY, "--until", T0 + 10 * DAY)

    indexed(site)
    sampled(site.archive, "n1", "62", -9 * DAY, -8 * DAY)  # late, and not last by name
    assert '"62"' in agreed(site, "list", "--until", T0 - 7 * DAY)

    indexed(site)
    second.unlink()
    assert '"hosts":["n2"]' in agreed(site, "show", "2")


def test_segments_come_and_go_without_a_look_at_every_file(site, node):
    pad(site.archive)
    settings = f"[daemon]\nspool = {node.spool}\nhostname = n01\n[ship]\nto = {site.archive}\n"
    node.config.write_text(settings + "spread = 0\n")
    log = site.path.parent / "strace.log"

    def after(*verbs):
        for verb in verbs:
            node(*verb.split())
        site.jobstats("ship", "--config", node.config)
        settle()
        command = [*STRACE, "-f", "-o", log, site.jobstats.path, "show", "a", "-a", site.path]
        subprocess.run(command, check=True, capture_output=True)
        agreed(site, "show", "a")
        return len(re.findall(r'stat\w*\([^"]*"[^"]*\b1\d{9}\b', log.read_text()))

    assert after("begin a", "collect") > 400
    indexed(site)
    for verbs in ["collect"], ["end a", "begin b"], ["rotate", "end b"], ["collect"]:
        assert after(*verbs) < 100
        assert '"a"' in agreed(site, "list", "--since=1h")
    assert list(site.archive.glob("n01/*.jsp")) and indexed(site) == (0, 0)
    assert site.objects("index")[0]["files"] == site.objects("index", "--rebuild")[0]["files"]


def test_accounting_that_grows_or_is_rewritten_is_noticed(site):
    indexed(site)
    whole = row("2", DAY, DAY + 1200, user="bob") + row("3", 2 * DAY, 2 * DAY + 1200, user="cy")
    for part in whole[:9], whole[9:-12], whole[-12:], row("50", 0, 9):
        with site.accounting.open("a") as file:
            file.write(part)
        settle()
        agreed(site, "list")
    assert [run["user"] for run in site.objects("list")] == ["ann", "ann", "bob", "cy"]
    site.accounting.write_text(site.accounting.read_text().replace("bob", "eve") + row("51", 0, 9))
    assert "eve" in agreed(site, "show", "2")
    site.accounting.unlink()
    assert "eve" not in agreed(site, "list")


def test_summaries_are_kept_until_what_they_rest_on_changes(site, tmp_path, monkeypatch):
    monkeypatch.setenv("JOBSTATS_CONFIG", str(tmp_path / "jobstats.conf"))
    (tmp_path / "jobstats.conf").touch()
    question = "list", "--where", "cpu_usage > 0.4"
    indexed(site, "--summarize-since", "2020-01-01")
    assert files_opened(site, *question) == set()
    assert agreed(site, *question).count("\n") == 3

    sampled(site.archive, "n1", "2", DAY, DAY + 1200, usage=0.1)
    settle()
    assert len(files_opened(site, *question)) == 1
    assert agreed(site, *question).count("\n") == 2

    site.accounting.write_text("JobID|State\n1|COMPLETED\n")
    assert agreed(site, "list", "--where", "job == '1' and findings > 1") == ""
    site.accounting.write_text("JobID|State\n1|OUT_OF_MEMORY\n")
    assert agreed(site, "list", "--where", "job == '1' and findings > 1")

    mine = tmp_path / "schemas/metrics/mine.ini"
    mine.parent.mkdir(parents=True)
    for number in 1, 2:
        mine.write_text(f"[metric mine]\nabout = x\nunit = x\nformula = {number} * sum(cores)\n")
        assert f'"value":{number}' in agreed(site, "list", "--sort", "mine")


def scramble(data, seed):
    noise = random.Random(seed)
    at = noise.randrange(len(data))
    return data[:at] + noise.randbytes(4096)[: len(data) - at] + data[at + 4096 :]


def layers(manifest):
    return sorted(manifest.with_name(manifest.name + ".d").iterdir())


@pytest.mark.parametrize("part", ["manifest", "layers"])
def test_a_damaged_index_is_rebuilt(site, part):
    question = "list", "--since", T0, "--sort", "cpu_usage"
    expected = agreed(site, *question)
    damages = [
        lambda _: b"",
        lambda sound: sound[: len(sound) // 2],
        lambda sound: bytes(len(sound)),
        lambda sound: sound.replace(b"n1", b"n9"),
        lambda sound: sound.replace(b"ann", b"bob").replace(b"accounting", b"accountant"),
    ]
    for number, damage in enumerate(damages + [lambda d, s=s: scramble(d, s) for s in range(20)]):
        for path in [cached_index()] if part == "manifest" else layers(cached_index()):
            if path.stat().st_size:
                path.write_bytes(damage(path.read_bytes()))
        assert (site.run(*question, "--format", "json"), site.stderr) == (expected, "")
        assert number >= len(damages) or files_opened(site, "list") == set()
    shutil.rmtree(layers(cached_index())[0].parent)
    assert (site.run(*question, "--format", "json"), site.stderr) == (expected, "")


def test_a_file_that_is_no_index_is_left_alone(site, tmp_path):
    (tmp_path / "thesis").write_text("years of work\n" * 100)
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.execute("CREATE TABLE precious (x)")
    for path in tmp_path / "thesis", tmp_path / "other":
        before = path.read_bytes()
        site.run("index", "--rebuild", "--index", path, status=1)
        assert "not an index" in site.stderr and path.read_bytes() == before


def test_many_at_once_while_files_arrive(site):
    pad(site.archive)
    commands = [["index"], ["list", "--until", T0 + 3 * DAY], ["show", "1"], ["list", "-u", "ann"]]
    running = []
    for number in range(16):
        sampled(site.archive, f"m{number}", f"9{number}", 9 * DAY, 9 * DAY + 600)
        command = [site.jobstats.path, *commands[number % 4], "-a", site.path]
        running.append(subprocess.Popen(map(str, command), stdout=subprocess.PIPE, text=True))
    for number, process in enumerate(running):
        output = process.communicate(timeout=120)[0]
        assert process.returncode == 0 and (number % 4 == 0 or "ann" in output)
    assert agreed(site, "list", "--since", T0).count("\n") == 19


def test_a_writer_that_hangs_holds_nobody_up(site, tmp_path):
    indexed(site)
    sampled(site.archive, "n2", "4", 0, 600)
    stop = [*STRACE, "-f", "-o", tmp_path / "log", "-e", "inject=fsync,fdatasync:signal=STOP"]
    command = [*stop, site.jobstats.path, "index", "-a", site.path]
    writer = subprocess.Popen(command, start_new_session=True)
    try:
        while not (tmp_path / "log").exists() or "SIGSTOP" not in (tmp_path / "log").read_text():
            assert writer.poll() is None
            time.sleep(0.01)
        assert '"4"' in agreed(site, "list", "--since", T0)
        assert files_opened(site, "list") == set()
        sampled(site.archive, "n2", "5", DAY, DAY + 600)
        assert indexed(site)[0] >= 1 and indexed(site) == (0, 0)
    finally:
        os.killpg(writer.pid, signal.SIGKILL)
        writer.wait()


def test_a_writer_whose_index_is_replaced_meanwhile_starts_again(site, tmp_path):
    indexed(site)
    sampled(site.archive, "m1", "4", 0, 600)
    [file], log = (site.archive / "m1").iterdir(), tmp_path / "log"
    stop = [*STRACE, "-f", "-o", log, "-P", file, "-e", "inject=read,pread64:signal=STOP:when=1"]
    command = [*stop, site.jobstats.path, "index", "-a", site.path]
    writer = subprocess.Popen(command, start_new_session=True)
    try:
        eventually(lambda: log.exists() and "stopped by SIGSTOP" in log.read_text())
        (site.path / ".jobstats/index").unlink()
        site.run("index", "--rebuild")
    finally:
        eventually(lambda: writer.poll() is not None or os.killpg(writer.pid, signal.SIGCONT))
    assert writer.returncode == 0 and indexed(site) == (0, 0)
    assert '"4"' in agreed(site, "list", "--since", T0)


def test_the_index_is_no_more_readable_than_the_files(site):
    index = site.path / ".jobstats/index"
    for mode in 0o640, 0o600:
        site.accounting.chmod(mode)
        indexed(site)
        assert all(path.stat().st_mode & 0o777 & ~mode == 0 for path in [index, *layers(index)])


@pytest.mark.system
def test_other_users_read_the_owners_index_and_root_keeps_out_of_theirs(site):
    if os.geteuid():
        pytest.skip("it takes root to give files away")
    indexed(site)
    index = site.path / ".jobstats/index"
    for path in site.path, index.parent, *index.parent.rglob("*"):
        shutil.chown(path, "nobody")
    before = index.read_bytes()
    added = sampled(site.archive, "n1", "4", 5 * DAY, 5 * DAY + 600)
    min((site.archive / "n1").iterdir()).unlink()
    assert files_opened(site, "list") == {str(added)}
    assert agreed(site, "list", "--since", T0 + 1).count("\n") == 4
    assert site.objects("index")[0]["index"] == str(cached_index())
    assert index.read_bytes() == before


def random_file(noise, archive, host, day):
    """Jobs with and without ids and marks, idle time, and now and then damage."""
    text, job, style = "", "0", None
    for hour in sorted(noise.sample(range(24), noise.randint(1, 6))):
        marks = []
        if noise.random() < 0.35:
            job, style = str(noise.randrange(12)), noise.choice(["id", "marks", "both"])
            if job != "0" and style != "id":
                marks = [f"%{noise.choice(['begin', 'begin', 'end'])} {job}"]
        at = day * DAY + hour * 3600
        text += record(at, "0" if style == "marks" else job, *marks, *cpu(0.5)(0, at))
    domain = noise.choice([".a.org"] * 8 + [".b.org", ""]) if host == "n0" else ""
    cut = -3 if noise.random() < 0.05 else None
    name = f"{T0 + day * DAY}{noise.choice(['', '', '.gz'])}"
    new = write(archive, host + domain, [CPU], text[:cut], name="." + name, folder=host)
    new.rename(new.with_name(name))


def random_row(noise):
    job, start = noise.randrange(1, 16), noise.randrange(20 * 24) * 3600
    end = noise.choice([None, start + 7200, start + 3 * DAY])
    name = f"20_{job}" if noise.random() < 0.2 else str(job)
    return row(name, start, end, raw=str(job), hosts=f"n[{noise.randrange(3)}-3]")


@pytest.mark.parametrize("seed", range(int(os.environ.get("JOBSTATS_TEST_SEEDS", "3"))))
def test_random_histories_give_the_same_answers(site, seed):
    noise = random.Random(seed)
    if seed % 2:
        pad(site.archive)
    for _ in range(4):
        for _ in range(15):
            random_file(noise, site.archive, f"n{noise.randrange(4)}", noise.randrange(20))
        for path in noise.sample(sorted(site.archive.glob("n*/*")), 3):
            path.unlink()
        with site.accounting.open("a") as file:
            file.writelines(random_row(noise) for _ in range(3))
        settle()
        for _ in range(5):
            since = T0 + noise.randrange(20 * DAY)
            agreed(site, "list", "--since", since, "--until", since + 3600, "--sort", "cpu_usage")
            agreed(site, "show", noise.randrange(1, 16))
        agreed(site, "list")
