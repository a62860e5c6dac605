"""`jobstats nodes`: each node now, and the slow ones."""

import ctypes
import errno
import json
import random
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from booked_jobs import book, row
from tacc_writer import CPU, T0, Answers, job_records, record, write
from test_viewer import Viewer

START = 1700006400
LARGE = "--users 50 --noise 3 --alike --interval 1200 --round 1200 --live --job-seconds 1200"
JOBS = f"{LARGE} --hosts 200 --cpus 1 --widest 8 --seconds 18000"
ARRAYS = f"{LARGE} --hosts 0 --shared-hosts 200 --shared-cpus 1 --shared-job-seconds 900"
SMALL = f"{LARGE} --hosts 16 --cpus 1 --widest 8 --seconds 60000 --slow-hosts 1"


@pytest.fixture
def site(build, jobstats, tmp_path):
    def simulate(options):
        command = [build / "tests/helper-site", tmp_path / "site", *options.split()]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return Answers(jobstats, tmp_path / "site")

    return simulate


def nodes(answers, *options):
    return {node["host"]: node for node in answers.objects("nodes", *options)}


def slow(answers, *options):
    """The measures by which each slow node is slow."""
    found = nodes(answers, *options).values()
    return {n["host"]: {e["measure"] for e in n["evidence"]} for n in found if n["slow"]}


# ---- Slow nodes on the simulated site ----


@pytest.mark.parametrize("seed", [1, 2])
def test_three_slow_clocks_among_200_nodes_are_named(site, seed):
    answers = site(f"{JOBS} --seed {seed} --slow-hosts 3")
    assert slow(answers) == dict.fromkeys(["n0034", "n0101", "n0167"], {"clock_rate"})
    [evidence] = nodes(answers)["n0101"]["evidence"]
    assert evidence["ratio"] == pytest.approx(0.9, abs=0.03) and evidence["users"] >= 3
    assert "n0101" in answers.show(evidence["jobs"][0])["hosts"]
    assert "n0101 has been slow since 2023-11-15" in answers.run("nodes")


@pytest.mark.parametrize("seed", [1, 2])
def test_the_time_of_like_tasks_is_enough_beside_another_model_of_cpu(site, seed):
    answers = site(f"{ARRAYS} --seconds 12000 --seed {seed} --slow-hosts 3 --tiny --older-every 7")
    assert slow(answers) == dict.fromkeys(["s0034", "s0101", "s0167"], {"task_speed"})


def test_tasks_of_unlike_sizes_still_show_a_slow_clock(site):
    options = ARRAYS.replace(" --alike", "").replace("200 --shared-cpus", "40 --shared-cpus")
    found = slow(site(f"{options} --seconds 45000 --slow-hosts 1 --slow-in 1"))
    assert found == {"s0021": {"clock_rate", "instruction_rate"}}


def test_a_first_node_that_does_more_work_is_not_slow(site):
    assert list(slow(site(f"{JOBS} --first-works --slow-hosts 1"))) == ["n0101"]


def test_it_says_since_when(site):
    node = nodes(site(f"{SMALL} --slow-since 30000"))["n0009"]
    assert node["state"] == "slow"
    assert node["slow_since"] - START == pytest.approx(30000, abs=2500)


def test_a_node_that_has_recovered_is_not_named(site):
    answers = site(f"{SMALL} --slow-until 50000")
    assert not slow(answers)
    assert list(slow(answers, "--until", START + 50000)) == ["n0009"]


def test_two_users_are_too_few(site):
    assert not slow(site(f"{SMALL} --users 2"))


def test_pruning_and_a_new_index_change_nothing(site):
    answers = site(f"{SMALL} --seconds 100000 --older-every 4".replace(" --live", ""))
    before = nodes(answers)
    answers.run("prune", "--before", START + 90000)
    assert not list(answers.path.glob(f"archive/n0009/{START}*"))
    assert [host for host in before if before[host]["slow"]] == ["n0009"]
    assert nodes(answers, "--index", "none") == nodes(answers) == before

    # Only the list that pruning kept now says which nodes are of the older model.
    for folder in answers.path.glob("archive/n*"):
        shutil.rmtree(folder)
    answers.run("index", "--rebuild")
    assert list(slow(answers)) == ["n0009"]
    node = nodes(answers)["n0004"]
    assert (node["last_sample"], node["cpus"], node["cpu_model"]) == (None, 1, "Simulated CPU 1")
    answers.run("show", "host:n0004", "--since", START, status=1)
    assert "were pruned" in answers.stderr


# ---- Other evidence ----

CLOCK = "clock busy_khz throttled,E,U=ms"


@pytest.mark.parametrize(
    ("measure", "khz", "throttled"), [("clock_rate", 1_700_000, 0), ("throttling", 2_000_000, 300)]
)
def test_the_kernels_figures_serve_without_counters(answers, tmp_path, measure, khz, throttled):
    for host in range(6):
        own = (khz, throttled) if host == 4 else (2_000_000, 0)

        def lines(_row, now, own=own):
            return [f"cpu 0 {now * 100} 0 0 0", f"clock 0 {own[0]} {now * own[1]}"]

        spans = (range(job * 1800, job * 1800 + 1201, 600) for job in range(12))
        text = "".join(job_records(job + 1, times, lines) for job, times in enumerate(spans))
        write(answers.path, f"n{host}", [CPU, CLOCK], text)
    rows = (
        row(job + 1, job * 1800, job * 1800 + 1200, user=f"u{job % 4}", nodes=6, hosts="n[0-5]")
        for job in range(12)
    )
    assert slow(answers, "--accounting", book(tmp_path / "sacct", *rows)) == {"n4": {measure}}


@pytest.mark.parametrize("has_neighbour", [False, True])
def test_a_node_that_is_only_fuller_is_not_slow(answers, tmp_path, has_neighbour):
    """Tasks on n0 take a fifth longer. A long job beside them explains that."""
    rng, rows = random.Random(1), []
    for host in range(8):
        text = ""
        for array in range(12):
            start, job = array * 2000, f"{array + 1}_{host}"
            end = start + round(rng.gauss(1200 if host == 0 else 1000, 10))
            text += job_records(job, [start, end], lambda _, now: [f"cpu 0 {now * 100} 0 0 0"])
            rows.append(row(job, start, end, user=f"u{array % 4}", hosts=f"n{host}"))
        write(answers.path, f"n{host}", [CPU], text)
    if has_neighbour:
        text = job_records(99, range(1, 24002, 600), lambda _, now: [f"cpu 0 {now * 100} 0 0 0"])
        write(answers.path, "n0", [CPU], text)
    found = slow(answers, "--accounting", book(tmp_path / "sacct", *rows))
    assert found == ({} if has_neighbour else {"n0": {"task_speed"}})


# ---- Now ----


def test_jobs_and_load_are_those_of_the_running_jobs(site):
    answers = site(
        "--hosts 3 --cpus 4 --widest 2 --alike --shared-hosts 1 --shared-cpus 6 --describe"
        f" --running --round 30 --start {int(time.time()) - 600} --seconds 540"
    )
    found = nodes(answers)
    assert not answers.stderr and list(found) == ["n0001", "n0002", "n0003", "s0001"]
    running = answers.objects("list", "--running")
    for host, node in found.items():
        assert sorted(node["jobs"]) == sorted(run["job"] for run in running if host in run["hosts"])
        assert node["cpus"] == (6 if host == "s0001" else 4)
        assert node["allocated_cpus"] == (node["cpus"] if node["jobs"] else 0)
        assert node["load"] == pytest.approx(0.93 * node["allocated_cpus"], rel=0.1, abs=0.1)
        assert not node["jobs"] or node["memory_used"] == pytest.approx(
            0.79 * node["allocated_cpus"] * 900 * 2**20, rel=0.15
        )
    assert sorted(node["state"] for node in found.values()) == ["busy", "busy", "busy", "idle"]
    assert list(nodes(answers, "--host", "n000[2-3]")) == ["n0002", "n0003"]
    assert list(nodes(answers, "--until", "1d")) == list(found)
    assert not nodes(answers, "--cluster", "other")


def test_a_node_is_in_the_cluster_that_the_hooks_gave_its_jobs(site):
    answers = site(f"{LARGE} --hosts 2 --cpus 1 --widest 1 --seconds 6000 --cluster east")
    [node] = answers.objects("show", "host:n0001", "-M", "east", "--since", START)
    assert node["cluster"] == "east"
    answers.run("show", "host:n0001", "-M", "west", "--since", START, status=1)


@pytest.mark.parametrize("age", [0, 86400 * 3])
def test_a_node_is_silent_by_its_own_interval(answers, age):
    end = int(time.time()) - T0 - age
    ages = {"fresh": (30, 10), "late": (30, 250), "dead": (30, 900), "rare": (600, 900)}
    for host, (interval, ago) in ages.items():
        times = range(end - ago - 5 * interval, end - ago + 1, interval)
        write(answers.path, host, [CPU], "".join(record(t, "0", "cpu 0 0 0 0 0") for t in times))
    found = nodes(answers)
    assert [host for host in found if found[host]["silent"]] == ["dead"]
    assert found["dead"]["last_sample"] == T0 + end - 900 and found["dead"]["load"] is None
    assert ("newest sample is 3d" in answers.stderr) == bool(age)
    assert found["late"]["as_of"] == pytest.approx(T0 + end, abs=100)
    assert "4 nodes: 0 busy, 3 idle and 1 silent." in answers.run("nodes")
    shutil.rmtree(answers.path / "dead")
    assert "dead" not in nodes(answers)


def test_a_node_with_no_job_shows_its_stray_process_but_not_its_last_job(answers):
    def lines(now, busy_until):
        busy = min(now - start, busy_until - start) * 100
        return [f"cpu {cpu} {busy} 0 0 {(now - start) * 100 - busy}" for cpu in range(2)]

    start = int(time.time()) - T0 - 300
    times, end = range(start, start + 271, 30), start + 240
    write(answers.path, "n1", [CPU], "".join(record(t, "0", *lines(t, times[-1])) for t in times))
    text = job_records(1, times[:-1], lambda _, now: lines(now, end))
    write(answers.path, "n2", [CPU], text + record(times[-1], "0", *lines(times[-1], end)))
    write(answers.path, "n3", [CPU], text.replace(" 1\n", " 2\n"))
    assert [node["load"] for node in nodes(answers).values()] == [2, 0, None]
    assert "n1 has no job, but its load is 2.0." in answers.run("nodes")


def test_the_sample_of_a_kept_list(jobstats):
    answers = Answers(jobstats, Path(__file__).parents[1] / "formats/nodes-1.0")
    rows = answers.objects("usage", "--by=host,cluster", "--clip", "--index=none")
    hours = 48 - 1 / 6  # from the first sample to the last
    found = {row["host"]: (row["cluster"], row["machine_core_hours"] / hours) for row in rows}
    cpus = {"n0001": 4, "n0002": 4, "s0001": 2}
    assert found == {host: ("sim", pytest.approx(count)) for host, count in cpus.items()}
    assert not answers.stderr


def test_an_empty_archive_and_a_wrong_time(answers):
    assert not nodes(answers)
    answers.run("nodes", "--since", "soon", status=2)
    assert "since 'soon'" in answers.stderr


def test_python_gives_the_same_and_a_viewer_nothing(site, binding):
    answers = site(SMALL)
    archive = binding.open(answers.path)
    found = json.loads(json.dumps(archive.nodes()), parse_float=lambda text: round(float(text), 2))
    lines = answers.run("nodes", "--format", "json").splitlines()
    assert found == [json.loads(one, parse_float=lambda t: round(float(t), 2)) for one in lines]
    assert [node["slow"] for node in archive.nodes(host=["n0001", "n0009"])] == [False, True]
    library = ctypes.CDLL(binding._library.lib._name)
    viewer = Viewer(library, archive._handle).narrow("u0001")
    assert viewer.call("js_archive_nodes", None)[0] == -errno.EPERM
