"""Hardware counters from the daemon to `show`, and their sharing with users, on a modelled PMU."""

import contextlib
import json
import os
import platform
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from modelled_cpus import CPUS
from modelled_pmu import ModelledNode
from sampled_node import eventually

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs libpfm for x86")

BUSY = ["sh", "-c", "i=0; while [ $i -lt 150000 ]; do i=$((i + 1)); done"]


@pytest.fixture
def boot(node, data):
    with contextlib.ExitStack() as stack:

        def start(name, config="", interval=3600, **kernel):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            model = ModelledNode(node, folder, CPUS[name](data), **kernel)
            stack.callback(model.close)
            stack.callback(node.stop)
            node.options["sources"] = "hw_core,imc"
            node.config.write_text(f"[daemon]\nspool = {node.spool}\nhostname = n01\n{config}")
            node.start(interval, env=model.environment)
            return model

        yield start


@pytest.fixture
def show(jobstats, node):
    return lambda job: json.loads(jobstats("show", job, "-a", node.spool, "--format=json").stdout)


def run_job(model, steps=(30, 30)):
    model("begin", "1", "--set=cpus=0-1")
    for seconds in steps:
        model.work(seconds)
        model.clocks.request("collect")
    model.clocks.request("end", "1")


def near(value):
    return pytest.approx(value, rel=0.01)


def counted(model):
    return set(model.node.samples()[-1].types["hw_core"].keys)


@pytest.mark.parametrize("name", CPUS)
def test_known_work_reaches_the_report(boot, show, name):
    model = boot(name, watchdog=name not in ("zen2", "barcelona"))
    run_job(model)
    work, report = model.cpu.work, show("1")
    values = {name: metric["value"] for name, metric in report["metrics"].items()}
    assert values["cpi"] == near(work.cycles / work.instructions)
    assert values["flops"] == (None if name == "haswell" else near(2 * work.flops()))
    if "Intel" in model.cpu.cpuinfo and name != "haswell" and "forest" not in name:
        assert values["vector_share"] == near(1 - work.flops(width=0) / work.flops())
    else:
        assert values["vector_share"] is None

    from_dram = "AMD" in model.cpu.cpuinfo and name != "zen1"
    fills = near(2 * 64 * (work.dram_fills if from_dram else work.l2_fills))
    assert values["cache_fills"] == (None if name == "clearwater_forest" else fills)
    traffic = work.read + work.written + ("max" in name) * (work.hbm_read + work.hbm_written)
    assert values["memory_bandwidth"] == (near(traffic) if model.cpu.memory else None)

    says_so = any("FP16" in mark["text"] and "AMX" in mark["text"] for mark in report["marks"])
    assert says_so == ("rapids" in name or "max" in name)
    # Only there do the FLOP events and cycles need more counters than there are.
    assert len(model.flexible(0)) == (2 if name in ("broadwell", "cascade_lake") else 1)
    assert model.node.log.read_text() == ""


def test_a_wrong_weight_shows(boot, show):
    model = boot("ice_lake", "[hw_core]\nevent FP_PACKED_16 = r80c7 FLOPS*8\n")
    run_job(model)
    assert show("1")["metrics"]["flops"]["value"] < 0.95 * 2 * model.cpu.work.flops()


def test_hosts_of_one_kind_give_their_caveat_once(boot, node, show):
    model = boot("sapphire_rapids")
    run_job(model)
    node.stop()
    node.options["hostname"] = "n02"
    node.start(env=model.environment)
    model.clocks.move(-60)
    model("begin", "1")
    model.work(60)
    model("end", "1")
    assert [mark["kind"] for mark in show("1")["marks"]] == ["caveat"]
    assert show("1")["metrics"]["flops"]["hosts"] == 2


@pytest.mark.parametrize("is_told", [True, False])
def test_counters_that_stick_are_reopened_in_time(boot, node, show, is_told):
    site = "[controller site]\npmus = amd_umc_*\nchannel site = read=event=0xa,rdwrmask=1\n"
    (node.config.parent / "schemas/imc").mkdir(parents=True)
    (node.config.parent / "schemas/imc/site.ini").write_text(site)
    model = boot("zen4", "" if is_told else "[imc]\ninclude = /site$\n", interval=86400)
    model.cpu.work.written = 0
    run_job(model, [86400] * 20)
    bandwidth = show("1")["metrics"]["memory_bandwidth"]
    first, last = (node.samples()[n].values["imc"].values() for n in (0, -1))
    read = sum(row["read_bytes"] for row in last) - sum(row["read_bytes"] for row in first)
    assert read == near(20 * 86400 * model.cpu.work.read if is_told else 4 * 64 * 2**48)
    if is_told:
        assert (bandwidth["value"], bandwidth.get("bound")) == (near(model.cpu.work.read), None)


def test_a_sites_own_section_for_grace_adds_nothing(boot, node, show):
    site = "pmus = nvidia_scf_pmu_*\nchannel cmem = read=cmem_rd_data write=cmem_wr_total_bytes\n"
    (node.config.parent / "schemas/imc").mkdir(parents=True)
    (node.config.parent / "schemas/imc/site.ini").write_text(f"[controller grace]\n{site}")
    model = boot("grace")
    run_job(model)
    work = model.cpu.work
    assert show("1")["metrics"]["memory_bandwidth"]["value"] == near(work.read + work.written)


@pytest.mark.parametrize("watchdog", [True, False])
def test_a_kernel_that_does_not_pair_counters_gives_no_flops(boot, show, watchdog):
    run_job(boot("zen3", kernel_pairs=False, watchdog=watchdog))
    metrics = show("1")["metrics"]
    assert metrics["flops"]["value"] is None and "pair of counters" in metrics["flops"]["reason"]
    assert metrics["cpi"]["value"]


def test_cache_fills_cause_no_swapping(boot, show):
    model = boot("zen2")
    run_job(model)
    metrics = show("1")["metrics"]
    assert len(model.flexible(0)) == 1 and not {"DRAM_FILLS", "DRAM_PREFETCHES"} & counted(model)
    assert (metrics["flops"]["value"], metrics["flops"].get("bound")) == (
        near(2 * model.cpu.work.flops()),
        None,
    )
    assert "nmi_watchdog" in metrics["cache_fills"]["reason"]


@pytest.mark.parametrize("watchdog", [True, False])
def test_a_spare_event_leaves_a_counter_free(boot, watchdog):
    model = boot("ice_lake", watchdog=watchdog)
    model("collect")
    assert ("L1_FILLS" in counted(model)) == (not watchdog)


@pytest.mark.parametrize(
    "lines, groups",
    [(["A = r1a3 spare"], 1), (["A = r1a3", "B = r2a3", "C = r4a3", "L2_FILLS = r1ff1"], 2)],
)
def test_a_sites_events_count(boot, lines, groups):
    model = boot("ice_lake", "[hw_core]\n" + "".join(f"event {line}\n" for line in lines))
    model("collect")
    assert {line.split()[0] for line in lines} <= counted(model)
    assert len(model.flexible(0)) == groups


def test_cache_fills_make_way_and_come_back(boot):
    model = boot("zen3")
    held = model.hold(1, 0xC2)
    for _ in range(3):
        model.work(30)
        model.clocks.request("collect")
    assert "DRAM_FILLS" not in counted(model) and len(model.flexible(1)) == 1
    held.is_enabled = False
    model.clocks.request("collect")
    assert "DRAM_FILLS" in counted(model)


# ---- Borrowing. With the watchdog, the daemon has every counter of a Zen 3. ----


@pytest.fixture
def shared(boot):
    model = boot("zen3")
    model("begin", "1", "--set=cpus=0", "--set=uid=61001")
    model("begin", "2", "--set=cpus=1", "--set=uid=61002")
    return model


def in_job(model, job):
    return model.in_real_time | {"JOBSTATS_CONFIG": str(model.node.config), "JOBSTATS_JOB": job}


@contextlib.contextmanager
def running(jobstats, model, job, *words, **how):
    """Within it, jobstats runs a command. Afterwards the process has its `report`."""
    with tempfile.TemporaryDirectory() as folder:
        gate, started = Path(folder, "gate"), Path(folder, "started")
        os.mkfifo(gate)
        writer = os.open(gate, os.O_RDWR)
        script = f"exec <{gate}; : >{started}; cat"
        command = [jobstats.path, *words, "--", "sh", "-c", script]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(
            command, env=in_job(model, job) | {"TMPDIR": folder}, **pipes, **how
        ) as process:
            try:
                eventually(started.exists)
                yield process
            finally:
                os.close(writer)
            process.report = process.communicate()[1]
        assert process.returncode in (0, -signal.SIGKILL), process.report


def test_run_borrows_its_jobs_counters_and_no_others(jobstats, shared, show):
    shared.work(30)
    with running(jobstats, shared, "1", "run", "--format=json") as run:
        assert (len(shared.flexible(0)), len(shared.flexible(1))) == (0, 1)
        shared.work(0.001)
    report = json.loads(run.report)
    work = shared.cpu.work
    assert report["metrics"]["cpi"]["value"] == near(work.cycles / work.instructions)
    eventually(lambda: shared.flexible(0))

    with running(jobstats, shared, "1", "run") as run:
        shared.work(30)
        run.kill()
        eventually(lambda: shared.flexible(0))
    shared.work(30)
    shared("end", "1")
    shared("end", "2")
    own, neighbours = show("1"), show("2")
    flops = neighbours["metrics"]["flops"]
    assert (flops["value"], flops.get("bound")) == (near(work.flops()), None)
    assert neighbours["metrics"]["memory_bandwidth"]["value"] == near(work.read + work.written)
    assert not neighbours["marks"] and "hardware counters" in own["marks"][0]["text"]
    assert own["metrics"]["flops"]["value"] is None


def test_the_counters_return_with_the_last_borrower_or_a_restart(jobstats, shared, node):
    with running(jobstats, shared, "1", "run"):
        with running(jobstats, shared, "1", "run"):
            pass
        shared("collect")
        assert not shared.flexible(0)
        node.stop()
        node.start(env=shared.environment)
        shared("collect")
        assert shared.flexible(0)


@pytest.mark.parametrize("cpus, lent", [("0-1", [0]), ("", [0]), ("1", [])])
def test_a_cpu_that_a_neighbour_may_use_is_not_lent(jobstats, shared, cpus, lent):
    shared("end", "1")
    shared("begin", "3", f"--set=cpus={cpus}")
    with running(jobstats, shared, "3", "run"):
        assert [cpu for cpu in (0, 1) if not shared.flexible(cpu)] == lent


@pytest.mark.parametrize("collector, borrows", [("counters", True), ("time", False)])
def test_matrix_borrows_only_to_count(jobstats, shared, tmp_path, collector, borrows):
    words = ["matrix", "-c", collector, "--warmups=0", "--repeats=1"]
    with running(jobstats, shared, "1", *words, cwd=tmp_path):
        assert bool(shared.flexible(0)) != borrows
    eventually(lambda: shared.flexible(0))


@pytest.mark.parametrize(
    "cpu, job, event", [("zen3", "1", "cycles"), ("zen3", "", "clock"), ("ice_lake", "", "cycles")]
)
def test_profile_gets_samples_beside_the_watchdog(jobstats, boot, cpu, job, event):
    model = boot(cpu)
    model("begin", "1", "--set=cpus=0", "--set=uid=61001")
    words = ["profile", "--format=json", "--frequency=999", "--", *BUSY]
    done = jobstats(*words, env=in_job(model, job), status=None)
    if "perf_event_paranoid" in done.stderr:
        pytest.skip("this user may not profile")
    profile = json.loads(done.stdout)
    assert profile["event"] == event and profile["samples"] > 0
