"""`show` says when a run was far slower than its user's earlier ones."""

import ctypes
import subprocess

import pytest
from booked_jobs import book, row
from tacc_writer import CPU, Answers, job_records, write
from test_viewer import Viewer

USUAL = [3600, 3650, 3540, 3700, 3580, 3620]


def history(answers, earlier, last, usage=1, host="n1", ids=None, **earlier_facts):
    """Returns the options that name its accounting. The last run is job 100."""
    rows = []
    for number, seconds in enumerate([*earlier, last]):
        is_last = number == len(earlier)
        job = ids[number] if ids else 100 if is_last else number + 1
        start, busy, node = number * 20000, usage if is_last else 1, host if is_last else "n1"
        times = [*range(start, start + seconds, 600), start + seconds]
        text = job_records(job, times, lambda _, t, b=busy: [f"cpu 0 {round(t * 100 * b)} 0 0 0"])
        write(answers.path, node, [CPU], text)
        rows.append(row(job, start, times[-1], hosts=node, **({} if is_last else earlier_facts)))
    return "--accounting", book(answers.path.parent / "sacct", *rows)


def comparison(answers, options, job="100"):
    return answers.objects("show", job, *options)[0].get("comparison")


def test_it_says_so_and_what_differs(answers, binding, tmp_path):
    options = history(answers, USUAL, 7200, usage=0.5, host="n2")
    found = comparison(answers, options)
    assert (found["earlier"], found["elapsed"], found["usual"]) == (6, 7200, 3610)
    differences = {one["name"]: (one["value"], one["usual"]) for one in found["differences"]}
    assert differences == {"nodes": (None, None), "cpu_usage": (0.5, 1)}
    text = " ".join(answers.run("show", "100", *options).split())
    assert "2.0 times the usual" in text and "It ran on n2" in text
    archive = binding.open(answers.path, accounting=options[1])
    assert archive.job(100).compare() == found
    assert not archive.job(6).compare()["slower"] and archive.job(6).compare()["earlier"] == 5
    answers.run("report", "100", *options, "-o", tmp_path / "page.html")
    assert "2.0 times the usual" in (tmp_path / "page.html").read_text()
    answers.run("prune", "--older-than", "1d", *options)
    assert comparison(answers, options)["differences"]


@pytest.mark.parametrize(
    ("earlier", "last", "facts"),
    [
        (USUAL, 4000, {}),
        (USUAL[:4], 7200, {}),
        ([600, 3600, 1200, 5000, 2400, 900], 15000, {}),
        ([3600, 3610, 7000, 3590, 7100, 3605], 7200, {}),
        (USUAL, 7200, {"state": "FAILED"}),
        (USUAL, 7200, {"state": "CANCELLED"}),
        (USUAL, 7200, {"user": "bob"}),
        (USUAL, 7200, {"name": "it's other"}),
        (USUAL, 7200, {"nodes": 2}),
    ],
)
def test_it_says_nothing_without_grounds(answers, earlier, last, facts):
    options = history(answers, earlier, last, **facts)
    assert comparison(answers, options) is None
    assert "usual" not in answers.run("show", "100", *options)


@pytest.mark.parametrize(("ids", "is_slower"), [("{}_3", True), ("9_{}", False)])
def test_a_task_is_held_to_its_own_number_in_earlier_arrays(answers, ids, is_slower):
    jobs = [ids.format(number) for number in range(1, 8)]
    options = history(answers, USUAL, 7200, ids=jobs)
    assert bool(comparison(answers, options, jobs[-1])) == is_slower


def test_a_slow_node_is_named(build, jobstats, binding, tmp_path):
    options = "--hosts 16 --cpus 1 --widest 8 --alike --job-seconds 1200 --interval 1200 --live"
    options += " --round 1200 --seconds 60000 --users 4 --slow-hosts 1 --slow-since 20000"
    subprocess.run([build / "tests/helper-site", tmp_path, *options.split()], check=True)
    answers = Answers(jobstats, tmp_path)
    [run] = answers.objects(
        "list", "--host=n0009", "--user=u0001", "--state=completed", "--sort=-start", "-n1"
    )

    # Its user's other runs become like it in name, and quicker.
    [path] = tmp_path.glob("accounting/*")
    rows = [line.split("|") for line in path.read_text().splitlines()]
    for cells in rows[1:]:
        cells[5], cells[12] = "same", cells[12] if cells[0] == run["job"] else "00:10:00"
    path.write_text("".join("|".join(cells) + "\n" for cells in rows))
    answers.run("summarize")
    first = comparison(answers, (), run["job"])["differences"][0]
    assert first["name"] == "slow_node" and first["message"].startswith("n0009 was a slow node")

    # That rests on other users' jobs, so its owner has the rest without it.
    archive = binding.open(tmp_path)
    library = ctypes.CDLL(binding._library.lib._name)
    viewer = Viewer(library, archive._handle).narrow("u0001")
    own = binding._nodes.compare(viewer.call("js_archive_find", run["job"].encode())[1])
    assert own["slower"] and "slow_node" not in [one["name"] for one in own["differences"]]
