"""The rules of docs/correction.md, on one counter at a time."""

import pytest
from tacc_writer import job_records, record, write

M48, M44, M32 = 2**48, 2**44, 2**32
BIG = 10**14
_ = None


def correct(answers, readings, schema="t x,E", times=None):
    type_name, key = schema.split(",")[0].split()
    times = times or range(0, 600 * len(readings), 600)
    text = job_records("1", times, lambda row, _: [f"{type_name} 0 {readings[row]}"])
    write(answers.path, "n1", [schema], text)
    return outcome(answers, type_name, key)


def outcome(answers, type_name, key):
    quality = answers.show("1")["quality"]
    values = answers.values("1", type_name, key)
    is_lower = "lower bound" in answers.stderr
    assert not is_lower or quality["types"][type_name]["lower_bounds"]
    return values, quality["corrections"], is_lower


@pytest.mark.parametrize(
    "schema, readings, values, corrections, lower",
    [
        ("cpu iowait,E,U=cs", [548282, 548281, 548290], [0, _, 8], {"dropout": 1}, False),
        ("t x,E", [1000, 0, 1010], [0, _, 10], {"dropout": 1}, False),
        ("t x,E", [BIG, 0, 0, BIG + 10], [0, _, _, 10], {"dropout": 2}, False),
        ("t x,E", [1000, 2**64 - 1, 1010], [0, _, 10], {"dropout": 1}, False),
        ("t x,E,W=48", [1000, M48 - 1, 0, 999, 1010], [0, _, _, _, 10], {"dropout": 3}, False),
        ("t x,E", [1000, 0, 0, 0, 0, 1010], [0, 0, 0, 0, 0, 1010], {"reset": 1}, True),
        ("t x,E", [1000, 1005, 2**64 - 1], [0, 5, _], {"dropout": 1}, True),
        ("t x,E", [0, 0, 0, 5], [0, 0, 0, 5], {}, False),
        ("cpu user,E,U=cs", [0, 9**9, 9**9 + 7], [_, 0, 7], {"dropout": 1}, True),
        ("cpu user,E,U=cs", [5, 9**9], [0, 9**9 - 5], {"too_fast": 1}, False),
        ("t x,E", [5000, 6000, 30, 130], [0, 1000, 1030, 1130], {"reset": 1}, True),
        ("t x,E", [10000, 9990, 9995], [0, 0, 5], {"dip": 1}, False),
        ("t x,E,W=48", [M48 - 100, 50], [0, 150], {"wrap": 1}, False),
        ("t x,E,W=48,U=64B", [M48 - 1, 0], [0, 64], {"wrap": 1}, False),
        ("t x,E,W=48", [5000, 6000, 30], [0, 1000, 1030], {"reset": 1}, True),
        # Over half the range is a wrap only if a neighbour went about as fast.
        ("t x,E,W=8", [10, 170, 74, 234], [0, 160, 320, 480], {"wrap": 1}, False),
        ("t x,E,W=8", [140, 90, 40, 246], [0, 206, 412, 618], {"wrap": 2}, False),
        ("t x,E,W=8", [160, 170, 74, 84], [0, 10, 84, 94], {"reset": 1}, True),
        # Under half the range, but faster than a clock can tick.
        ("intel_snb FIXED_CTR1,E,W=48", [2 * BIG, 7], None, {"reset": 1}, True),
        ("block rd_ticks,E,U=ms", [M32 - 10, 20], [0, 30], {"wrap": 1}, False),
        ("sched yld_count,E", [M32 - 10, 20], [0, 30], {"wrap": 1}, False),
        ("sched pcount,E", [M32 - 10, 20], [0, 20], {"reset": 1}, True),
        ("ib port_rcv_data,E,U=4B", [5, 9], [0, 16], {}, True),
        ("ib x,E", [5, M32 - 1, M32 - 1, 2], [0, 0, 0, 2], {"saturated": 2, "reset": 1}, True),
        ("t x,E", [2**63, 2**64 - 2], [0, 2**63 - 2], {}, False),
        ("t x,U=KB", [5, 0, 3], [5120, 0, 3072], {}, False),
    ],
)
def test_readings(answers, schema, readings, values, corrections, lower):
    if values is None:
        text = job_records("1", [0, 600], lambda row, _: [f"intel_snb 0 {readings[row]}"])
        write(answers.path, "n1", [schema], text)
        got, values = outcome(answers, "intel_snb", "CLOCKS_UNHALTED_CORE"), [0, readings[1]]
    else:
        got = correct(answers, readings, schema)
    assert got == (values, corrections, lower)


@pytest.mark.parametrize("missing, lower", [(7200, True), (1200, False)])
def test_a_gap_that_could_hide_a_wrap(answers, missing, lower):
    times = [0, 600, 1200, 1800 + missing, 2400 + missing, 3000 + missing]
    readings = [(9 + 2_700_000_000 * time) % M44 for time in times]
    values, corrections, is_lower = correct(answers, readings, "t clock,E,W=44", times)
    assert is_lower == lower == ("unseen_wrap" in corrections)
    assert values[-1] == 2_700_000_000 * times[-1] - lower * M44


@pytest.mark.parametrize("times", [[0, 600, 8400, 9000], [0, 7800]])
def test_a_gap_in_a_job_of_few_samples(answers, times):
    def lines(_, time):
        return [f"intel_snb_cbo 0/0 {0x400000} {(9 + 2_700_000_000 * time) % M44}"]

    before = "".join(record(time, "0", *lines(0, 0)) for time in (-1800, -1200, -600))
    text = job_records("1", times, lines)
    schema = "intel_snb_cbo CTL0,C CTR0,E,W=44"
    write(answers.path, "n1", [schema], text if len(times) > 2 else before + text)
    _, corrections, is_lower = outcome(answers, "intel_snb_cbo", "CLOCK_TICKS")
    assert is_lower and corrections["unseen_wrap"] == 1


def test_a_reboot_counts_from_zero_and_is_never_a_wrap(answers):
    schema = ["t up,E down,E,W=32"]
    write(answers.path, "n1", schema, record(0, "1", "%begin 1", f"t 0 100 {M32 - 9}"))
    write(answers.path, "n1", schema, record(600, "1", "%end 1", "t 0 500 7"), uptime=90)
    assert outcome(answers, "t", "up") == ([0, 500], {"reset": 2}, True)
    assert answers.values("1", "t", "down") == [0, 7]
    assert answers.show("1")["quality"]["reboots"] == 1


@pytest.mark.parametrize(
    "version, mark, total",
    [("1.0.5", "%begin 1", 7), ("2.2.1", "%rotate", 7), ("2.2.0", "%rotate", 16)],
)
def test_a_fall_where_counters_were_programmed_is_a_reset(answers, version, mark, total):
    text = record(0, "1", "%begin 1", f"intel_snb_imc 0 {M48 - 9}", f"block sda {M32 - 9}")
    text += record(600, "1", mark, "intel_snb_imc 0 7", "block sda 7")
    schemas = ["intel_snb_imc FIXED_CTR,E,W=48", "block rd_ticks,E"]
    write(answers.path, "n1", schemas, text, version=version)
    assert answers.values("1", "intel_snb_imc", "CYCLES") == [0, total]
    assert answers.values("1", "block", "rd_ticks") == [0, 16]


def test_a_counter_that_counts_another_event_for_a_while(answers):
    loads, stalls = 0x4381D0, 0x4301A2
    rows = [(loads, 10), (loads, 30), (stalls, 500), (stalls, 600), (loads, 700), (loads, 705)]
    text = job_records(
        "1", range(0, 3600, 600), lambda i, _: ["intel_snb 0 {} {}".format(*rows[i])]
    )
    write(answers.path, "n1", ["intel_snb CTL0,C CTR0,E,W=48"], text)
    values, corrections, lower = outcome(answers, "intel_snb", "LOAD_OPS_ALL")
    assert values == [0, 20, _, _, 20, 25] and lower and corrections["reprogrammed"]
    assert answers.values("1", "intel_snb", "STALLS") == [_, _, 0, 100, _, _]
    rates = answers.values("1", "intel_snb", "LOAD_OPS_ALL", "--rate")
    assert rates == [pytest.approx(20 / 600), _, _, _, pytest.approx(5 / 600)]


def test_a_row_of_zeros_with_its_control_words_is_a_failed_read(answers):
    rows = ["1 5000", "0 0", "0 0", "0 0", "0 0", "1 5100"]
    text = job_records("1", range(0, 3600, 600), lambda i, _: [f"ib_ext a/1 {rows[i]}"])
    write(answers.path, "n1", ["ib_ext port_select,C port_xmit_pkts,E"], text)
    assert answers.values("1", "ib_ext", "port_xmit_pkts") == [0, _, _, _, _, 100]
