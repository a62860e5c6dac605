"""Truncated, corrupt, empty and foreign files: what is sound is used, and the rest is reported."""

import gzip
import os
import random
import tarfile

import pytest
from conftest import Program
from tacc_writer import CPU, MEM, T0, job_records, record, write

SCHEMA = ["t x,E level"]
TIMES = range(0, 600 * 150, 600)


def level(time):
    return random.Random(time).getrandbits(40)


def add_host(archive, host, **options):
    text = job_records("1", TIMES, lambda _, t: [f"t 0 {123456 + 1000 * t} {level(t)}"])
    return write(archive, host, SCHEMA, text, **options)


def levels(answers, status=0):
    """Host to number of levels, after checking that each is true."""
    counts = {}
    for time, host, _, value in answers.rows("1", "t", "level", "--align", "none"):
        assert value in (None, level(int(time)))
        counts[host] = counts.get(host, 0) + (value is not None)
    return counts


def problems(answers, status=1):
    lines = answers.run("check", "--format", "csv", status=status).splitlines()[1:]
    return [line for line in lines if not line.startswith("gap,")]


def test_a_last_record_that_is_cut_in_a_number(answers):
    path = add_host(answers.path, "n1")
    path.write_bytes(path.read_bytes()[:-4])
    assert levels(answers) == {"n1": len(TIMES) - 1}
    assert f"{path}: line " in answers.stderr and "cut short" in answers.stderr
    assert problems(answers)[0].startswith(f"cut_short,{path},line ")


def two_types(row, _):
    return [f"{name} {device} {100 * row} 5" for name in "ab" for device in range(2)]


def test_a_file_that_lacks_its_last_newline_loses_only_that_type(answers):
    text = job_records("1", [0, 600, 1200], two_types)
    write(answers.path, "n1", ["a x,E level", "b x,E level"], text[:-1])
    assert answers.values("1", "a", "x") == [0, 100, 200] * 2
    assert answers.values("1", "b", "level") == [5, 5, None] * 2
    assert answers.show("1")["end"] == T0 + 1200 and "cut short" in answers.stderr


@pytest.mark.parametrize("is_grouped", [True, False])
def test_a_file_that_is_being_written_gives_no_wrong_sum(answers, is_grouped):
    def lines(row, time):
        cpus = [f"cpu {cpu} {50 * time} 0 0 {50 * time}" for cpu in range(2)]
        nodes = [f"mem {node} 9000 {1000 + row} 0 0" for node in range(2)]
        return [*cpus, *nodes] if is_grouped else [cpus[0], nodes[0], cpus[1], nodes[1]]

    path = write(answers.path, "n1", [CPU, MEM], job_records("1", [0, 600, 1200], lines))
    whole = path.read_bytes()
    for size in range(whole.rindex(b"\n\n") + 3, len(whole), 7):
        path.write_bytes(whole[:size].rstrip(b"\n"))
        metrics = answers.show("1")["metrics"]
        cores, memory = metrics["cores_used"], metrics["memory_peak"]
        assert cores["value"] == 1 or (cores["value"] < 1 and cores["bound"] == "lower")
        assert memory["value"] == 2 * 1001 * 1024
    path.write_bytes(whole)
    [fresh] = answers.objects("show", "1", "--index", "none")
    assert answers.show("1") == fresh and answers.stderr == ""
    assert fresh["metrics"]["memory_peak"]["value"] == 2 * 1002 * 1024


@pytest.mark.parametrize("kind", ["gzip", "live"])
def test_seeded_cuts_and_flips_change_no_good_value(answers, build, tmp_path, kind):
    add_host(answers.path, "sound")
    path = add_host(answers.path, "n1", name="1.gz")
    if kind == "live":
        Program(build / "tests/helper-convert")(path, tmp_path / "live")
        path.unlink()
        path = (tmp_path / "live").rename(path.with_name("1.jsl"))
    whole, chance = path.read_bytes(), random.Random(5)
    for _ in range(12):
        at = chance.randrange(len(whole) // 3, len(whole) * 3 // 4)
        path.write_bytes(whole[:at])
        counts = levels(answers)
        assert counts["sound"] == len(TIMES) > counts["n1"] > len(TIMES) // 5

        flipped = bytearray(whole)
        flipped[chance.randrange(10, len(whole))] ^= 1 << chance.randrange(8)
        path.write_bytes(flipped)
        counts = levels(answers)
        assert counts["sound"] == len(TIMES)
        assert kind == "gzip" or counts["n1"] >= len(TIMES) - 64
        assert f"{path}: byte " in answers.stderr
        assert f"{path},byte " in problems(answers)[0]


@pytest.mark.parametrize(
    "line",
    ["t 0 5", "t 0 5 6 7", "t 0 5 six", "t 0 5 18446744073709551616", "t 0 -5 6", "u 0 5 6", "t"],
)
def test_a_bad_line_is_reported_by_number_and_costs_only_itself(answers, line):
    text = record(0, "1", "%begin 1", "t 0 1 1", "t 1 1 1") + record(600, "1", line, "t 1 2 2")
    path = write(
        answers.path, "n1", SCHEMA, text + record(1200, "1", "%end 1", "t 0 9 9", "t 1 3 3")
    )
    assert answers.values("1", "t", "x") == [0, None, 8, 0, 1, 2]
    assert problems(answers)[0].startswith(f"damaged,{path},line 12,")
    assert answers.show("1")["quality"]["problems"][0]["place"] == "line 12"


@pytest.mark.parametrize("time_line", [f"{T0 + 600}x 1", "\0" * 12, "garbage"])
def test_values_never_go_to_the_record_before_a_lost_time_line(answers, time_line):
    text = record(0, "1", "%begin 1", "t 0 1 1") + f"\n{time_line}\nt 0 2 2\nt 1 2 2\n"
    write(answers.path, "n1", SCHEMA, text + record(1200, "1", "%end 1", "t 0 3 3", "t 1 3 3"))
    assert answers.values("1", "t", "level") == [1, 3, None, 3]
    assert "line 10" in answers.stderr


@pytest.mark.parametrize(
    "times, values, warning",
    [
        ([0, 600, 1200, 700, 1300, 1900], [0, 1, 2, 4, 5], "goes back by 500 s"),
        ([0, 600, 1200, 600, 1200, 1800], [0, 1, 4, 5], "goes back by 600 s"),
        ([0, 600, 71200, 1800, 2400, 3000], [0, 1, 3, 4, 5], "69400 s ahead"),
    ],
)
def test_wrong_times_are_reported_and_totals_stay_exact(answers, times, values, warning):
    write(answers.path, "n1", SCHEMA, job_records("1", times, lambda i, _: [f"t 0 {i + 9} 0"]))
    assert answers.values("1", "t", "x") == values and warning in answers.stderr


def test_marks_and_line_numbers_are_found_among_long_records(answers):
    text, chance = "", random.Random(3)
    for row in range(70):
        lines = [f"t {device} {chance.getrandbits(30)} 0" for device in range(40)]
        lines.insert(chance.randrange(41), f"%mark {row}")
        text += record(600 * row, "1", *lines)
    path = write(answers.path, "n1", SCHEMA, text + record(42000, "1", "t bad"))
    run = answers.show("1")
    assert [mark["text"] for mark in run["marks"]] == [f"mark {row}" for row in range(70)]
    assert run["quality"]["problems"][0]["place"] == f"line {len(path.read_text().splitlines())}"


def test_a_device_twice_in_one_record(answers):
    write(answers.path, "n1", SCHEMA, record(0, "1", "t 0 1 1", "t 0 2 2"))
    assert answers.values("1", "t", "level") == [1]
    assert "line 6: this record has t 0 twice" in answers.stderr


@pytest.mark.parametrize(
    "name, data, kind, status",
    [
        (f"{T0 + 1}", b"", "cut_short", 1),
        (f"{T0 + 1}.gz", gzip.compress(b""), "cut_short", 1),
        (f"{T0 + 1}.gz", b"\x1f\x8b", "cut_short", 1),
        (f"{T0 + 1}.jsl", random.Random(1).randbytes(5000), "damaged", 1),
        (f"{T0 + 1}", b"$tacc_stats 2.0\n!t x,E\n\n1700000400 1\nt 0 1\n", "damaged", 1),
        ("README", b"These are our statistics.\n", "foreign", 0),
        ("logo.png", b"\x89PNG\r\n\x1a\n" + bytes(600), "foreign", 0),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_hold_no_samples(answers, name, data, kind, status):
    path = add_host(answers.path, "n1").with_name(name)
    path.write_bytes(data)
    assert levels(answers) == {"n1": len(TIMES)}
    assert str(path) in answers.stderr
    assert problems(answers, status)[0].startswith(f"{kind},{path},")


def test_pipes_loops_and_hidden_files_are_passed_over(answers):
    folder = add_host(answers.path, "n1").parent
    os.mkfifo(folder / "1")
    (folder / "loop").symlink_to(answers.path)
    (folder / "dangling").symlink_to("nowhere")
    (folder / ".state").write_text("x")
    assert levels(answers) == {"n1": len(TIMES)} and problems(answers, 0) == []


def test_a_damaged_tar_file(answers, tmp_path):
    path = answers.path / "day.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=0) as tar:
        for host in "n1", "n2", "n3":
            tar.add(add_host(tmp_path / "loose", host), f"{host}/1")
    add_host(answers.path, "sound")
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index(b"$hostname n3") + 900])
    assert levels(answers) == dict.fromkeys(["n1", "n2", "sound"], len(TIMES))
    assert "cut short" in answers.stderr

    digits = str(level(600)).encode()
    path.write_bytes(whole.replace(digits, digits[::-1], 1))
    assert levels(answers) == {"sound": len(TIMES)} and "corrupt" in answers.stderr
