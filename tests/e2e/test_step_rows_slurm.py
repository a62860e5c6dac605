"""The daemon's rows for steps and ranks, under a real Slurm: this machine's on cgroup v1, and with
JOBSTATS_TEST_SLURM_GUEST=1 also Debian 13's on cgroup v2. tests/cluster/steps-job is the job."""

import os
import platform
import shutil
import subprocess

import guest
import live_file
import pytest
from slurm_cluster import FILES, NODES

pytestmark = pytest.mark.system

MIB = 2**20
SECOND = 10**6


def install_programs(folder):
    subprocess.run(
        ["gcc", "-D_GNU_SOURCE", "-pthread", FILES / "work.c", "-o", folder / "work"], check=True
    )
    shutil.copy(FILES / "steps-job", folder)


class Rows:
    """Of one job on one node: the most that each key had, by type and device without the job."""

    def __init__(self, folder, job, start_up=0):
        self.start_up = start_up  # the CPU time that starting a task may take
        self.types = {name: {} for name in ("step", "rank", "step_program", "oom_kill", "job")}
        self.times, self.busy_cpus = {}, {}
        samples = [s for file in sorted(folder.glob("*.jsl")) for s in live_file.read(file)]
        for sample in samples:
            for name, devices in self.types.items():
                for device, row in sample.values.get(name, {}).items():
                    owner, _, rest = device.partition("/")
                    if owner != job:
                        continue
                    most = devices.setdefault(rest, {})
                    assert "ended" not in most, f"{device} has a row after its last"
                    most.update({key: max(row[key], most.get(key, 0)) for key in row})
                    self.times[name, rest] = sample.time
                    if name == "step" and row.get("busy_threads", 0) > 1:
                        self.busy_cpus[rest] = row["thread_cpus"]

    def __getattr__(self, name):
        return self.types[name]

    def program(self, step, rank=""):
        own = {d: row for d, row in self.step_program.items() if d.startswith(f"{step}/{rank}/")}
        return max(own, key=lambda device: own[device]["cpu_time"]).split("/")[2]

    def moment(self, name, device, key):
        return self.times[name, device] - self.types[name][device][key] / SECOND


def run_here(request):
    cluster = request.getfixturevalue("cluster")
    install_programs(cluster.folder / "bin")
    with cluster.slow_disks():
        job = cluster.submit("exec steps-job disk", "-N2", "-n4")
        cluster.wait()
    return cluster.spool, job


def run_in_guest(request):
    if not os.environ.get("JOBSTATS_TEST_SLURM_GUEST") or platform.machine() != "x86_64":
        pytest.skip("it takes minutes: set JOBSTATS_TEST_SLURM_GUEST=1, on x86-64")
    work = request.getfixturevalue("tmp_path_factory").mktemp("guest")
    inside = guest.make_root(request.getfixturevalue("prefix"), work / "root")
    install_programs(inside / "bin")
    results, output = guest.boot(work / "root", work)
    print(output)
    assert "slurm-wlm 24.11" in output
    return results / "spool", "1"


@pytest.fixture(scope="module", params=[run_here, run_in_guest], ids=["v1", "v2"])
def nodes(request):
    spool, job = request.param(request)
    start_up = 5 if request.param is run_in_guest else 0.2
    return [Rows(spool / node, job, start_up) for node in NODES]


def cpu_time(row):
    return (row["user"] + row["system"]) / SECOND


def test_every_step_has_rows_and_they_add_up_to_the_job(nodes):
    first, second = nodes
    # Under emulation, starting the step extern may take enough CPU time to give it rows.
    assert {*first.step, *second.step} - {"extern"} == {"batch", "0", "1", "2", "3", "4"}
    for node in nodes:
        assert all("ended" in row for row in [*node.step.values(), *node.rank.values()])
        total = sum(map(cpu_time, node.step.values()))
        assert total == pytest.approx(cpu_time(node.job[""]), abs=0.3 + node.start_up / 5)
        assert not any(device.startswith("batch/") for device in node.rank)


def node_of(nodes, step):
    (node,) = [node for node in nodes if step in node.step]
    return node


def test_each_rank_has_its_own_figures_under_slurms_number(nodes):
    for place, node in enumerate(nodes):
        numbers = [2 * place, 2 * place + 1]
        assert {d for d in node.rank if d.startswith("0/")} == {f"0/{n}" for n in numbers}
        for number in numbers:
            rank = node.rank[f"0/{number}"]
            assert -0.03 < rank["cpu_time"] / SECOND - 0.2 * (number + 1) < node.start_up
            assert 3000 <= rank["write_calls"] < 3050 and 300_000 <= rank["write_chars"] < 310_000
            assert 20 * MIB < rank["resident"] < 30 * MIB
            assert rank["threads"] == 1 and node.program("0", number) == "solver"
        step = node.step["0"]
        of_ranks = sum(node.rank[f"0/{n}"]["cpu_time"] for n in numbers)
        assert of_ranks / SECOND < cpu_time(step) + 0.05
        assert step["write_calls"] == sum(node.rank[f"0/{n}"]["write_calls"] for n in numbers)
        assert step["cpus"] == 2 and 19 * MIB < step["used_max"] < 60 * MIB
        assert step["oom_kills"] == 0 and node.program("0") == "solver"


def test_a_brief_step_lies_between_its_neighbours(nodes):
    node = node_of(nodes, "1")
    assert cpu_time(node.step["1"]) >= 0.03
    start, end = node.moment("step", "1", "age"), node.moment("step", "1", "ended")
    assert node.moment("step", "0", "ended") - 0.5 < start < end
    assert end < node_of(nodes, "2").moment("step", "2", "age") + 0.5


def test_threads_on_one_cpu_of_two_wait_for_it(nodes):
    node = node_of(nodes, "2")
    for row in node.step["2"], node.rank["2/0"]:
        assert row["threads"] >= 9 and 6 <= row["busy_threads"] <= 8
        assert row["cpu_wait"] > 3 * SECOND and row["io_wait"] < row["cpu_wait"] / 4
    assert node.step["2"]["cpus"] == 2 and node.program("2", 0) == "crowd"
    assert node.busy_cpus["2"] == 1


def test_a_wait_for_the_disk_is_told_from_a_sleep(nodes):
    node = node_of(nodes, "3")
    assert (node.program("3", 0), node.program("3", 1)) == ("sleeper", "writer")
    assert node.rank["3/0"]["io_wait"] < 0.2 * SECOND
    assert 0.7 * SECOND < node.rank["3/1"]["io_wait"] < 2 * SECOND


def test_an_oom_kill_names_its_victim(nodes):
    node = node_of(nodes, "4")
    assert node.step["4"]["oom_kills"] == 1 and node.oom_kill.keys() == {"4/1/leak"}
    assert 50 * MIB < node.oom_kill["4/1/leak"]["resident"] < 110 * MIB
    killed = node.moment("oom_kill", "4/1/leak", "ago")
    assert killed == pytest.approx(node.moment("rank", "4/1", "ended"), abs=1)


@pytest.mark.parametrize(
    "nodes_used, step, options",
    [(NODES, "0", "-n 4"), (NODES[:1], "batch", "-n 2 --mca ras ^slurm --oversubscribe")],
    ids=["through orted", "in the batch step"],
)
def test_the_children_of_mpirun_are_ranks(cluster, nodes_used, step, options):
    install_programs(cluster.folder / "bin")
    rank = "work name=solver cpu=0.$((2 + 2 * OMPI_COMM_WORLD_RANK)) calls=1000 linger=; exit"
    script = f"mpirun --mca orte_tmpdir_base /dev/shm --bind-to none {options} sh -c '{rank}'"
    job = cluster.submit(script, "--ntasks-per-node=2", "-w", ",".join(nodes_used))
    cluster.wait()
    seconds = []
    for node in (Rows(cluster.spool / name, job) for name in nodes_used):
        assert len(node.rank) == 2 and node.program(step) == "solver"
        for device, row in node.rank.items():
            assert device.startswith(f"{step}/pid") and node.program(*device.split("/")) == "solver"
            assert 1000 <= row["write_calls"] < 1050 and "ended" in row
            seconds.append(row["cpu_time"] / SECOND)
    assert sorted(seconds) == pytest.approx([0.2, 0.4, 0.6, 0.8][: 2 * len(nodes_used)], abs=0.08)
