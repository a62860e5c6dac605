"""jobstats prune, and what can still be asked afterwards."""

import json
import shutil
import time

import pytest
from faults import Allocations, SystemCalls, each_failure
from shipped_spool import names_in
from steady_node import frame
from tacc_writer import CPU, T0, job_records, write

DAY = 86400
MIDNIGHT = -T0 % DAY  # as the records count: from T0
# The job, its hosts, and its first and last hour. Each host has a file for each day.
JOBS = [
    ("first", ["n1", "n2"], 1, 5),
    ("overnight", ["n1"], 20, 30),
    ("small", ["n2"], 26, 28),
    ("long", ["n2", "n3"], 50, 100),
    ("third", ["n1"], 55, 60),
    ("last", ["n1"], 98, 102),
]
ALL_DAYS = [
    f"{h}/{day}" for h, days in [("n1", "0124"), ("n2", "01234"), ("n3", "234")] for day in days
]


def day_of(number):
    return time.strftime("%Y-%m-%d", time.gmtime(T0 + MIDNIGHT + number * DAY))


def write_days(folder, jobs, shift=MIDNIGHT):
    days = {}
    for job, hosts, first, last in jobs:
        hours = range(first, last + 1) if last else range(first, 1)
        times = [shift + 3600 * hour for hour in hours]
        records = job_records(
            job,
            times,
            lambda _, t: [f"cpu 0 {10**8 + 10 * t} 0 0 {10**8 + 90 * t}"],
            True,
            bool(last),
        )
        for host in hosts:
            for hour, record in zip(hours, records.split("\n\n"), strict=True):
                days.setdefault((host, hour // 24), []).append(f"\n{record.strip()}\n")
    for (host, day), records in days.items():
        write(folder, host, [CPU], "".join(records), name=str(T0 + shift + day * DAY))


@pytest.fixture(scope="module")
def packed(jobstats, tmp_path_factory):
    folder = tmp_path_factory.mktemp("days")
    write_days(folder / "text", JOBS)
    jobstats("pack", folder / "text", "-o", folder / "packed")
    return folder / "packed"


@pytest.fixture
def archive(packed, tmp_path):
    return shutil.copytree(packed, tmp_path / "archive")


def days_in(names):
    """Such as n1/0, for the file of a host and a day."""
    pairs = [
        str(name).removesuffix(".jsp").split("/") for name in names if str(name).endswith(".jsp")
    ]
    return sorted(f"{host}/{(int(start) - T0 - MIDNIGHT) // DAY}" for *_, host, start in pairs)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def answers(jobstats, archive):
    def ask(*words):
        lines = jobstats(*words, "-a", archive, "--format=json").stdout.splitlines()
        kept = ("job", "start", "end", "hosts", "metrics", "findings")
        return [{k: v for k, v in json.loads(line).items() if k in kept} for line in lines]

    return (
        ask("list", "--since=2001-01-01"),
        ask("show", *(job for job, *_ in JOBS)),
        ask("audit", "--since=2001-01-01"),
    )


@pytest.mark.parametrize(
    "day, gone",
    [
        (0, []),
        (1, ["n2/0"]),
        (2, ["n1/0", "n1/1", "n2/0", "n2/1"]),
        (4, ["n1/0", "n1/1", "n1/2", "n2/0", "n2/1"]),
        (5, ALL_DAYS),
    ],
)
def test_jobs_that_span_the_cut_keep_their_samples_and_all_their_answers(
    jobstats, archive, day, gone
):
    before, files = answers(jobstats, archive), contents(archive)
    assert len(before[0]) == len(JOBS) and before[1][0]["metrics"]["cpu_usage"]["value"] > 0
    asked = ("prune", "-a", archive, "--before", day_of(day))
    planned = jobstats(*asked, "--dry-run", "--format=json").stdout
    assert days_in(json.loads(line)["file"] for line in planned.splitlines()) == gone
    assert contents(archive) == files

    assert jobstats(*asked, "--format=json").stdout == planned
    assert days_in(set(files) - set(contents(archive))) == gone
    assert answers(jobstats, archive) == before
    for job, _, _, last in JOBS:
        if last >= 24 * day:
            jobstats("series", job, "cpu", "user", "-a", archive)
    assert "removed 0 files" in jobstats(*asked).stdout


def test_day_by_day_gives_the_same_answers(jobstats, archive):
    before = answers(jobstats, archive)
    for day in range(6):
        jobstats("prune", "-a", archive, "--before", day_of(day))
    jobstats("summarize", "-a", archive, "--since=2001-01-01")
    assert not list(archive.glob("n*/*.jsp")) and answers(jobstats, archive) == before


def test_by_size_the_oldest_go_until_the_rest_fits(jobstats, archive):
    total = sum(file.stat().st_size for file in archive.glob("n*/*.jsp"))
    jobstats("prune", "-a", archive, "--max-size", f"{total}B")
    assert len(days_in(contents(archive))) == 12
    jobstats("prune", "-a", archive, "--max-size", f"{total - 1}B", "--older-than=100y")
    assert len(left := days_in(contents(archive))) == 11 and "n2/0" not in left


def test_a_running_job_keeps_all_its_files(jobstats, tmp_path):
    jobs = [("over", ["n1"], -200, -195), ("running", ["n1"], -100, None)]
    write_days(tmp_path / "text", jobs, shift=int(time.time()) - T0)
    jobstats("pack", tmp_path / "text", "-o", tmp_path / "archive")
    asked = ("series", "running", "cpu", "user", "-a", tmp_path / "archive")
    before = jobstats(*asked).stdout
    done = jobstats("prune", "-a", tmp_path / "archive", "--older-than=1h")
    assert "removed 1 file," in done.stdout and "kept for jobs" in done.stdout
    done = jobstats("prune", "-a", tmp_path / "archive", "--max-size=1K", status=1)
    assert "must stay are over" in done.stderr and jobstats(*asked).stdout == before


def test_only_our_files_are_touched(jobstats, archive):
    write(archive, "n9", [CPU], job_records("text", [0, 600], lambda _, t: [f"cpu 0 {t} 0 0 0"]))
    ours = next(archive.glob("n1/*.jsp"))
    for name in ("n1/notes.jsp", "n1/copies/1000.jsp", "n1/1000.jsp.bak", "1000.jsp"):
        (archive / name).parent.mkdir(exist_ok=True)
        shutil.copy(ours, archive / name)
    (archive / "n1/2000.jsp").write_text("a page of some other kind\n")
    others = {
        p: d for p, d in contents(archive).items() if not p.match("archive/n?/1?????????.jsp")
    }
    done = jobstats("prune", "-a", archive, "--older-than=1d")
    assert "n1/2000.jsp: it is kept" in done.stderr
    assert {p: d for p, d in contents(archive).items() if "_summaries" not in p.parts} == others


def test_the_folder_above_the_archive(jobstats, archive):
    jobstats("prune", "-a", archive.parent, "--before", day_of(2))
    assert len(days_in(contents(archive))) == 8
    jobstats("show", "first", "-a", archive.parent)


def test_nothing_goes_unless_its_summaries_are_stored(jobstats, archive):
    (archive / "_summaries").write_text("in the way")
    files = contents(archive)
    assert "_summaries" in jobstats("prune", "-a", archive, "--older-than=1d", status=1).stderr
    assert contents(archive) == files


def test_nothing_goes_while_accounting_cannot_be_read(jobstats, archive, tmp_path):
    """It alone may tell of a job whose samples carry no id."""
    (tmp_path / "accounting").mkdir()
    (tmp_path / "accounting/november").write_text("columns|of|another|kind\n1|2|3|4\n")
    done = jobstats("prune", "-a", tmp_path, "--older-than=1d", status=1)
    assert "accounting/november" in done.stderr and len(days_in(contents(archive))) == 12


def test_a_summary_that_lacks_a_host_frees_no_files(jobstats, archive, tmp_path):
    (archive / "n3").rename(tmp_path / "late")
    jobstats("summarize", "-a", archive)
    (tmp_path / "late").rename(archive / "n3")
    unreadable = archive / f"n1/{T0 + MIDNIGHT + 3 * DAY}.jsl"
    unreadable.write_bytes(frame([0, 99, 0]))
    jobstats("prune", "-a", archive, "--older-than=1d", status=1)
    assert {"n3/2", "n3/3", "n3/4"} <= set(days_in(contents(archive)))


def test_what_is_left_of_a_job_whose_clock_stepped_is_no_further_run(jobstats, node):
    shift = -int(time.time()) % DAY - 9 * DAY  # to a midnight
    node("begin", "1", env=node.shimmed(SHIM_CLOCK=shift - 3600))
    node("collect", env=node.shimmed(SHIM_CLOCK=shift + 3600))
    node("end", "1", env=node.shimmed(SHIM_CLOCK=shift + 3600))

    def runs():
        listed = jobstats("list", "-a", node.spool, "--since=2001-01-01", "--format=json").stdout
        return [(run["start"], run["end"]) for run in map(json.loads, listed.splitlines())]

    before = runs()
    done = jobstats("prune", "-a", node.spool, "--before", int(time.time()) + shift)
    assert "removed 1 file," in done.stdout and len(before) == 1 and runs() == before


def test_segments_go_with_their_file_but_a_growing_one_stays(jobstats, spool, recording, node):
    for _ in recording.starts:
        spool.rotate()
    for n_samples in (3, 3, 10**6):
        spool.grow(n_samples).ship()
    there, asked = spool.archive / "n01", ("prune", "-a", spool.archive, "--older-than=1s")
    segments = [name for name in names_in(there) if name.endswith(".jsl")]
    jobstats(*asked, env=node.shimmed(SHIM_CLOCK=7200))
    assert names_in(there) == segments and len(segments) == 3
    jobstats(*asked, env=node.shimmed(SHIM_CLOCK=3 * DAY))
    assert not names_in(there)
    jobstats("show", "1", "-a", spool.archive)


@pytest.mark.parametrize(
    "words, message",
    [
        ("", "say what to keep"),
        ("--older-than=30", "not an age with a unit"),
        ("--older-than=6m", "minutes or months"),
        ("--before=6M", "minutes or months"),
        ("--older-than=", "not an age"),
        ("--before=", "not a time"),
        ("--before=2099-01-01", "in the future"),
        ("--before=2020-01-01 --older-than=1y", "already been given"),
        ("--max-size=500", "not a size with a unit"),
    ],
)
def test_what_could_be_a_slip_is_refused(jobstats, archive, words, message):
    assert message in jobstats("prune", "-a", archive, *words.split(), status=2).stderr
    assert len(days_in(contents(archive))) == 12


@pytest.mark.system
@pytest.mark.parametrize("kind", ["minio", "nginx"])
def test_on_a_server(jobstats, packed, request, proxy, kind):
    server = request.getfixturevalue(kind)
    url = server.upload(packed, server.place())

    def left():
        return days_in(server.names(url) if kind == "minio" else contents(server.path(url)))

    relay = proxy(server)
    asked = ("prune", "--before", day_of(2), "-a", url if kind == "minio" else relay.url(url))
    for refused in ("PUT", "DELETE"):
        relay.fault = lambda exchange, refused=refused: 403 if exchange.method == refused else None
        assert "403" in jobstats(*asked, status=1).stderr and len(left()) == 12
    relay.fault = lambda _: None
    jobstats(*asked)
    assert len(left()) == 8 and answers(jobstats, url) == answers(jobstats, packed)


@pytest.mark.parametrize("injector", [Allocations, SystemCalls])
def test_whatever_fails_no_job_is_lost(jobstats, packed, archive, injector, build, tmp_path):
    def prepare():
        shutil.rmtree(archive)
        shutil.copytree(packed, archive)

    def shown(path):
        lines = jobstats("show", *(job for job, *_ in JOBS), "-a", path, "--format=json").stdout
        return [json.loads(line)["metrics"] for line in lines.splitlines()]

    right = shown(packed)
    command = [jobstats.path, "prune", "-a", archive, "--index=none", "--before", day_of(4)]
    for point, _ in each_failure(injector(build, tmp_path), command, prepare, 6):
        assert shown(archive) == right, point
        assert {"n2/2", "n2/3", "n3/2", "n3/3"} <= set(days_in(contents(archive))), point
