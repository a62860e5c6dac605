"""Shared times, and what is and is not filled in. Counters rise by 10 a second."""

import pytest
from tacc_writer import CPU, MEM, job_records, write

_ = None


def add_host(answers, host, times, **marks):
    text = job_records("1", times, lambda _, t: [f"t 0 {7 + 10 * t} {t + 1}"], **marks)
    write(answers.path, host, ["t count,E level"], text)


def column(answers, key, host, *options):
    return [(t, value) for t, _, _, value in answers.rows("1", "t", key, "--host", host, *options)]


def values(answers, key, host, *options):
    return [value for _, value in column(answers, key, host, *options)]


def test_linear_times_keep_half_an_interval_from_both_ends(answers):
    add_host(answers, "n1", [400, 601, 1204, 1801, 2401, 2690])
    add_host(answers, "n2", [450, 603, 1201, 1801, 2403, 2600])
    times = [400, 1200, 1800, 2690]
    assert column(answers, "count", "n1") == [(t, 10 * (t - 400)) for t in times]
    assert column(answers, "count", "n2") == list(zip(times, [0, 7500, 13500, 21500]))
    assert values(answers, "level", "n2") == [451, 1202, 1802, 2601]
    assert values(answers, "count", "n1", "--rate") == [10, 10, 10]
    assert [t for t, _ in column(answers, "count", "n1", "--rate")] == times[:-1]


def test_one_host_and_no_alignment_keep_their_own_times(answers):
    times = [400, 601, 1204, 1500]
    add_host(answers, "n1", times)
    assert [t for t, _ in column(answers, "count", "n1")] == times
    add_host(answers, "n2", [0, 600, 1200, 1800])
    assert [t for t, _ in column(answers, "count", "n1", "--align", "none")] == times


def test_nearest_takes_the_times_of_the_median_host(answers):
    add_host(answers, "n1", [0, 1800])
    add_host(answers, "n2", [5, 590, 1210, 1790])
    add_host(answers, "n3", [0, 300, 600, 900, 1200, 1800])
    expected = [(5, 0), (590, 6000), (1210, 12000), (1790, 18000)]
    assert column(answers, "count", "n3", "--align", "nearest") == expected


@pytest.mark.parametrize("align", ["linear", "nearest"])
def test_nothing_is_invented_where_a_host_has_no_samples(answers, align):
    for host in "n1", "n2", "n3", "n4":
        add_host(answers, host, range(0, 4201, 600))
    add_host(answers, "crashed", [0, 600, 1200], end=False)
    add_host(answers, "late", [3000, 3600, 4200], begin=False)
    add_host(answers, "brief", [1200, 1800, 2400])
    assert values(answers, "count", "crashed", "--align", align) == [0, 6000, 12000] + [_] * 5
    assert values(answers, "level", "late", "--align", align) == [_] * 5 + [3001, 3601, 4201]
    assert values(answers, "count", "brief", "--align", align) == [0, 0, 0, 6000] + [12000] * 4
    assert values(answers, "count", "crashed", "--rate") == [10, 10] + [_] * 5
    quality = answers.show("1")["quality"]
    assert (quality["late_hosts"], quality["early_hosts"]) == (1, 1)


def test_in_a_gap_gauges_are_absent_and_a_rate_is_the_mean(answers):
    add_host(answers, "n1", range(0, 4201, 600))
    add_host(answers, "n2", [0, 600, 1200, 3000, 3600, 4200])
    assert values(answers, "level", "n2") == [1, 601, 1201, _, _, 3001, 3601, 4201]
    assert values(answers, "count", "n2", "--rate") == [10] * 7
    assert answers.show("1")["quality"]["gaps"] == 1
    assert "no samples for 1800.0 s" in answers.run("check")


def test_a_job_shorter_than_the_interval(answers):
    add_host(answers, "n1", [10, 30])
    add_host(answers, "n2", [12, 29])
    assert column(answers, "count", "n2") == [(10, 0), (30, 170)]


def test_interpolation_is_exact_beyond_the_precision_of_a_double(answers):
    total = 2**63 + 2
    write(
        answers.path,
        "n1",
        ["t count,E"],
        job_records("1", [0, 1200], lambda i, _: [f"t 0 {1 + i * total}"]),
    )
    add_host(answers, "n2", [0, 600, 1200])
    add_host(answers, "n3", [0, 600, 1200])
    assert values(answers, "count", "n1") == [0, total // 2, total]


def test_sums_over_devices_and_hosts(answers):
    for host, times in ("n1", [0, 600, 1200, 1800, 2400]), ("n2", [0, 600]):
        text = job_records("1", times, lambda _, t: [f"t a {t}", f"t b {2 * t}"], end=host == "n1")
        write(answers.path, host, ["t x,E"], text)
    assert answers.values("1", "t", "x", "--sum", "devices", "--rate") == [3] * 5 + [_] * 3
    assert answers.values("1", "t", "x", "--sum", "hosts") == [0, 3600, 5400, 7200, 9000]
    assert "3 sums lack some of their parts" in answers.stderr


def test_different_units_are_not_summed(answers):
    for host, unit in ("n1", "cs"), ("n2", "ms"):
        write(
            answers.path,
            host,
            [f"t x,E,U={unit}"],
            job_records("1", [0, 9], lambda _, t: [f"t 0 {t}"]),
        )
    assert answers.run("series", "1", "t", "x", "--sum", "hosts", status=1) == ""
    assert "unit" in answers.stderr


def test_a_host_that_stops_early_counts_for_the_whole_job(answers):
    def host(name, times, cores, percent, used, **marks):
        def lines(row, t):
            cpus = [f"cpu {core} {t * percent} 0 0 {t * (100 - percent)}" for core in range(cores)]
            return cpus + [f"mem {node} 999 {used[row]} 10 5" for node in (0, 1)]

        write(answers.path, name, [CPU, MEM], job_records("1", times, lines, **marks))

    host("n1", [0, 600, 1200, 1800], 4, 100, [20, 50, 30, 20])
    host("n2", [0, 600], 2, 40, [20, 65], end=False)
    metrics = answers.show("1")["metrics"]
    assert metrics["cpu_usage"]["value"] == pytest.approx((7200 + 480) / (7200 + 3600))
    assert metrics["cpu_usage"]["bound"] == metrics["memory_peak"]["bound"] == "lower"
    assert metrics["memory_peak"]["value"] == 2 * 50 * 1024
    for name in "flops", "cpi", "memory_bandwidth":
        assert metrics[name]["value"] is None and metrics[name]["reason"]
