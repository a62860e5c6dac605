"""usage by two keys, by time and by host, and the machine's share."""

import csv
import io
import math
import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from made_job import MadeJob, with_gpus
from tacc_writer import CPU, T0, job_records, record, write

COLUMNS = "JobID|User|Account|State|Start|End|NNodes|NCPUS|NodeList|AllocTRES"
AMOUNTS = [
    "core_hours",
    "gpu_hours",
    "measured_core_hours",
    "wasted_core_hours",
    "wasted_gpu_hours",
]


def book(answers, *jobs):
    """Each job is its user, start, end, cores, node list, number of nodes and GPUs."""
    lines = [
        f"{job}|{user}|of-{user}|COMPLETED|{start}|{end}|{nodes}|{cores}|{hosts}|gres/gpu={gpus}"
        for job, (user, start, end, cores, hosts, nodes, gpus) in enumerate(jobs, 1)
    ]
    path = answers.path.parent / "sacct.txt"
    path.write_text("\n".join([COLUMNS, *lines, ""]))
    return "--accounting", path


def table(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def near(rows):
    return [pytest.approx(row, rel=1e-3) for row in rows]


@pytest.fixture
def winter(answers):
    return book(
        answers,
        ("ann", "2025-12-31T00:00:00", "2026-02-02T00:00:00", 2, "n1", 1, 1),
        ("bob", "2026-01-31T22:00:00", "2026-02-01T00:00:00", 10, "n[1-2]", 2, 0),
        ("bob", "2026-02-01T00:00:00", "2026-02-01T00:00:00", 10, "n2", 1, 0),
    )


def test_a_job_counts_whole_in_the_month_of_its_start(answers, winter):
    rows = answers.objects("usage", "--by", "month", "--since", "2026-01-01", *winter)
    expected = [("2025-12", 1, 1584), ("2026-01", 1, 20), ("2026-02", 1, 0)]
    assert table(rows, "month", "jobs", "core_hours") == expected


def test_clipping_splits_a_job_where_months_and_the_period_end(answers, winter):
    options = "--by", "month,user", "--clip", "--since", "2026-01-01", *winter
    assert table(answers.objects("usage", *options), "month", "user", "jobs", *AMOUNTS[:2]) == [
        ("2026-01", "ann", 1, 1488, 744),
        ("2026-01", "bob", 1, 20, 0),
        ("2026-02", "ann", 1, 48, 24),
        ("2026-02", "bob", 1, 0, 0),
    ]
    assert answers.run("usage", *options).splitlines()[-1].split()[:3] == ["(all)", "3", "1556"]
    rows = answers.objects("usage", "--clip", "-S", "2026-01-31", "-U", "2026-01-31", *winter)
    assert table(rows, "user", "jobs", "core_hours") == [("ann", 1, 48), ("bob", 1, 20)]


@pytest.mark.parametrize("zone", ["UTC", "Europe/Oslo", "America/Havana", "Australia/Lord_Howe"])
def test_clipped_months_and_days_add_up_to_the_year(answers, monkeypatch, zone):
    monkeypatch.setenv("TZ", zone)
    since, until = (int(datetime(y, 1, 1, tzinfo=ZoneInfo(zone)).timestamp()) for y in (2023, 2024))
    chance = random.Random(zone)
    starts = [chance.randrange(since - 4_000_000, until + 100_000) for _ in range(300)]
    jobs = [
        (f"u{n % 5}", start, start + int(chance.expovariate(1e-6)), 1 + n % 64, "n1", 1, n % 3)
        for n, start in enumerate(starts)
    ]
    options = "--clip", "--since", "2023-01-01", "--until", "2024-01-01", *book(answers, *jobs)
    true = sum(job[3] * max(0, min(job[2], until) - max(job[1], since)) for job in jobs) / 3600
    for by, n_rows in ("cluster", 1), ("month", 12), ("day", 365), ("month,day", 365):
        rows = answers.objects("usage", "--by", by, *options)
        assert len(rows) == n_rows
        assert math.fsum(row["core_hours"] for row in rows) == pytest.approx(true, rel=1e-13)
    march = answers.objects("usage", "--by", "month", *options)[2]
    options = "--clip", "--since", "2023-03-01", "--until", "2023-04-01", *options[-2:]
    [alone] = answers.objects("usage", "--by", "cluster", *options)
    assert table([alone], "jobs", *AMOUNTS) == near(table([march], "jobs", *AMOUNTS))


def sample(answers, host, job, cpus, percent, start, end, /, **marks):
    def lines(_, time):
        return [
            f"cpu {cpu} {1 + time * percent} 0 0 {time * (100 - percent)}" for cpu in range(cpus)
        ]

    times = range(start, end + 1, 600)
    idle = "".join(record(time, "0", *lines(0, time)) for time in times)
    write(answers.path, host, [CPU], job_records(job, times, lines, **marks) if job else idle)


@pytest.fixture
def machine(answers):
    """Four hours of 20 CPUs. A job uses n1 well and n2 badly; n3 is idle; far sends no samples."""
    sample(answers, "n1", "1", 8, 100, 0, 7200)
    sample(answers, "n2", "1", 4, 25, 0, 7200)
    sample(answers, "n1", None, 8, 100, 7800, 14400)
    sample(answers, "n2", None, 4, 25, 7800, 14400)
    sample(answers, "n3", None, 8, 0, 0, 14400)
    return book(
        answers,
        ("ann", T0, T0 + 7200, 12, "n[1-2]", 2, 0),
        ("bob", T0, T0 + 7200, 50, "far", 1, 0),
        ("bob", T0 - 90000, T0 - 86400, 8, "n3", 1, 0),
    )


def test_a_job_is_split_by_what_it_held_and_used_on_each_host(answers, machine):
    rows = answers.objects("usage", "--by", "host", *machine)
    expected = [("far", 100, None), ("n1", 16, 1), ("n2", 8, 0.25), ("n3", 8, None)]
    assert table(rows, "host", "core_hours", "cpu_usage") == near(expected)


def test_the_machines_share_counts_only_nodes_that_it_had(answers, machine):
    names = "machine_core_hours", "machine_allocated", "machine_used"
    rows = answers.objects("usage", "--clip", *machine)
    assert table(rows, "user", *names) == near([("bob", 80, 0, None), ("ann", 80, 0.3, 0.225)])
    rows = answers.objects("usage", "--by", "host", "--clip", "-S", T0, "-U", T0 + 10800, *machine)
    assert table(rows, "host", "jobs", *names) == near(
        [
            ("far", 1, None, None, None),
            ("n1", 1, 24, 2 / 3, 2 / 3),
            ("n2", 1, 12, 2 / 3, 1 / 6),
            ("n3", 0, 24, 0, 0),
        ]
    )
    rows = answers.objects("usage", "--clip", "--host", "n2", *machine)
    assert table(rows, *names) == near([(16, 0.5, 0.125)])
    assert "lower bound" in answers.run("usage", "--clip", *machine)
    assert table(answers.objects("usage", *machine), *names) == [(None, None, None)] * 2


def test_rows_by_host_are_only_of_the_hosts_asked_for(answers, machine):
    rows = answers.objects("usage", "--by", "host", "--host", "n2", *machine)
    assert table(rows, "host", "core_hours", "share") == near([("n2", 8, 1)])


def test_a_node_that_got_more_cpus_did_not_always_have_them(answers):
    sample(answers, "n1", "1", 4, 100, 0, 3600)
    sample(answers, "n1", None, 16, 0, 7200, 10800)
    [row] = answers.objects("usage", "--clip")
    assert row["machine_core_hours"] == pytest.approx(2 * 4 + 16)


def test_accounting_says_when_a_job_ran_where_its_samples_stop(answers):
    sample(answers, "n1", "1", 4, 100, 0, 3600, end=False)
    accounting = book(answers, ("ann", T0, T0 + 10 * 86400, 4, "n1", 1, 0))
    period = "--since", T0 + 5 * 86400, "--until", T0 + 6 * 86400
    rows = answers.objects("usage", "--clip", *period, *accounting)
    assert table(rows, "core_hours") == near([(96,)])


@pytest.mark.parametrize("accounting", [{"AllocTRES": "gres/gpu=2"}, {}])
def test_wasted_gpu_hours_are_part_of_those_held(jobstats, tmp_path, accounting):
    made = MadeJob(jobstats, tmp_path, [with_gpus(90, 0)], **accounting)
    assert table(made.objects("usage"), "gpu_hours", "wasted_gpu_hours") == [(2, 1)]


def test_rows_are_sorted_and_then_cut(answers, winter):
    def users(*options):
        return table(answers.objects("usage", *options, *winter), "user", "share")

    assert users("--sort", "-jobs", "-n", "1") == near([("bob", 20 / 1604)])
    assert [row[0] for row in users("--sort", "core_hours")] == ["bob", "ann"]
    assert [row[0] for row in users("--sort", "-user")] == ["bob", "ann"]


def test_the_csv_that_scripts_read_keeps_its_columns(answers, winter):
    def header(*options):
        return next(
            csv.reader(io.StringIO(answers.run("usage", "--format=csv", *options, *winter)))
        )

    assert header()[-2:] == ["flagged_jobs", "wasted_core_hours"] and len(header()) == 9
    assert header("--clip") == list(answers.objects("usage", *winter)[0])


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--by", "user,day,host"], "two keys at most"),
        (["--by", "user,User"], "the same key twice"),
        (["--by", "user,"], "cannot be added up by 'user,'"),
        (["--sort", "core_hour"], "nearest: core_hours"),
        (["--sort", "month"], "no such column"),
    ],
)
def test_a_wrong_question_is_named(answers, options, cause):
    assert answers.run("usage", *options, status=2) == "" and cause in answers.stderr


def test_python_gives_the_rows_of_the_json(answers, machine, binding):
    rows = binding.open(answers.path, accounting=machine[1]).usage(["host", "user"], clip=True)
    printed = answers.objects("usage", "--by", "host, user", "--clip", *machine)
    assert rows == [pytest.approx(row) for row in printed] and len(rows) == 4
