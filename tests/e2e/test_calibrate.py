"""jobstats calibrate: its loops, its verdicts, and what becomes of them."""

import json
import os
import platform
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import live_file
import pytest
from conftest import SOURCE, Program
from cross import run
from made_job import Host, MadeJob, with_counters
from sampled_node import SampledNode

# ---- The loops do the work that they claim ----

X86 = re.compile(r"v?(add|mul|fmadd)\d*([sp])([sd]) .*%([xyz])mm")
ARM = re.compile(r"f(add|mul|madd|mla)\s+(?:[sd]\d|v\d+\.(\d)[sd]|z\d+\.([sd]))")
ANY_ARITHMETIC = re.compile(r"v?(add|sub|mul|div|sqrt)[sp][sd]|vf|f(?!mov)")


def flops_of(instruction, sve_bits=0):
    if found := X86.match(instruction):
        bits = {"x": 128, "y": 256, "z": 512}[found[4]]
        lanes = bits // {"s": 32, "d": 64}[found[3]] if found[2] == "p" else 1
    elif found := ARM.match(instruction):
        lanes = sve_bits // {"s": 32, "d": 64}[found[3]] if found[3] else int(found[2] or 1)
    else:
        assert not ANY_ARITHMETIC.match(instruction), instruction
        return 0
    return lanes * (1 if found[1] in ("add", "mul") else 2)


def bytes_of(instruction):
    if found := re.match(r"(?=.*\(%r(?!ip)).*%([xy])mm", instruction):
        return {"x": 16, "y": 32}[found[1]]
    return 16 * len(re.findall(r"\bq\d", instruction)) if "[x" in instruction else 0


@pytest.fixture(scope="module")
def built_loops(tmp_path_factory):
    """The program for a processor, and each address's function and instruction."""
    built = {}

    def build(machine):
        tools = f"{machine}-linux-gnu-"
        if not all(map(shutil.which, [tools + "gcc", f"qemu-{machine}"])):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no QEMU or gcc for {machine}")
        if machine not in built:
            program = tmp_path_factory.mktemp("loops") / machine
            sources = [SOURCE / "tests/calibrate/run_loops.c", SOURCE / "daemon/calibrate/loops.c"]
            run(tools + "gcc", "-O2", "-no-pie", "-I", SOURCE, *sources, "-o", program)
            code = {}
            for part in run(tools + "objdump", "-d", "--no-show-raw-insn", program).split("\n\n"):
                if name := re.match(
                    r"\w+ <(?:avx_(?=memory))?(\w+_(single|double)\w*|memory_\w+)>:", part
                ):
                    for address, text in re.findall(r"^ +(\w+):\t(.*)", part, re.M):
                        code[int(address, 16)] = name[1], text
            built[machine] = program, code
        return built[machine]

    return build


def claims(output):
    return {name: int(flops) for name, flops in map(str.split, output.splitlines())}


@pytest.mark.parametrize(
    "machine, cpu, sve_bits, n_loops",
    [
        ("x86_64", "Nehalem", 0, 4),
        ("x86_64", "SandyBridge", 0, 6),
        ("x86_64", "Haswell", 0, 12),
        ("aarch64", "neoverse-n1", 0, 8),
        ("aarch64", "max,sve-default-vector-length=32", 256, 12),
        ("aarch64", "a64fx", 512, 12),
    ],
)
def test_the_loops_do_the_work_that_they_claim(
    built_loops, tmp_path, machine, cpu, sve_bits, n_loops
):
    program, code = built_loops(machine)
    emulator = [f"qemu-{machine}", "-cpu", cpu, "-L", f"/usr/{machine}-linux-gnu"]
    step = "-one-insn-per-tb" if "one-insn" in run(emulator[0], "-h") else "-singlestep"
    trace = [step, "-d", "exec,nochain", "-D", tmp_path / "trace"]
    trace += ["-dfilter", f"{min(code):#x}..{max(code):#x}"]
    claimed = claims(run(*emulator, *trace, program))
    executed = Counter()
    for address in re.findall(r"\[\w+/(\w+)/", (tmp_path / "trace").read_text()):
        if int(address, 16) in code:
            name, instruction = code[int(address, 16)]
            is_memory = name.startswith("memory")
            executed[name] += (
                bytes_of(instruction) if is_memory else flops_of(instruction, sve_bits)
            )
    assert len(claimed) == n_loops + 2 and dict(executed) == claimed


def test_the_avx512_loops_are_the_avx_ones_at_twice_the_width(built_loops):
    """QEMU cannot run them."""
    flops = Counter()
    for name, instruction in built_loops("x86_64")[1].values():
        flops[name] += flops_of(instruction)
    for form in "single", "double", "single_fma", "double_fma":
        assert flops[f"avx512_{form}"] == 2 * flops[f"avx_{form}"] > 0


# ---- On this machine ----


def rows_of(done):
    return {row["name"]: row for row in map(json.loads, done.stdout.splitlines())}


def calibrate_here(jobstats, node, *options):
    if len(os.sched_getaffinity(0)) < os.cpu_count():
        pytest.skip("calibration needs every CPU of the machine")
    node.config.write_text("[daemon]\nsources = cpu,hw_core,imc\n")
    return jobstats("calibrate", *node.arguments(sources=None), "--format=json", *options)


def has_pmu():
    pmus = Path("/sys/bus/event_source/devices")
    return any(next(pmus.glob(name), None) for name in ("cpu", "cpu_core", "armv*"))


def test_this_machines_counters_match(jobstats, node):
    if not has_pmu() or os.geteuid() != 0:
        pytest.skip("this machine has no PMU, or the tests are not root: no real FLOP is counted")
    done = calibrate_here(jobstats, node)
    if "FLOPs: not checked" in done.stderr:
        pytest.skip(done.stderr)
    assert rows_of(done)["scalar_double"]["verdict"] in ("ok", "inexact")


def test_with_no_pmu_it_says_so_and_still_measures_the_peaks(jobstats, node):
    if has_pmu() or os.geteuid() != 0 or platform.machine() not in ("x86_64", "aarch64"):
        pytest.skip("this needs root, on x86-64 or arm64 with no PMU")
    done = calibrate_here(jobstats, node, "--loop-time=0.02")
    rows = rows_of(done)
    assert "FLOPs: not checked, since the kernel has no PMU for this CPU" in done.stderr
    assert "traffic: not checked, since the kernel has no PMU for the memory" in done.stderr
    assert {row["verdict"] for row in rows.values()} == {"not counted", None}
    doubles = [row["rate"] for name, row in rows.items() if "double" in name]
    assert rows["peak_flops"]["rate"] == max(doubles) > 0
    if "these peaks are not recorded" in done.stderr:
        assert recorded(node) == {}
        return
    assert recorded(node) == {
        "flops": max(doubles),
        "core_flops": pytest.approx(max(doubles) / count_cores()),
        "bandwidth": max(rows["memory_read"]["rate"], rows["memory_update"]["rate"]),
    }


def count_cores():
    lists = Path("/sys/devices/system/cpu").glob("cpu*/topology/thread_siblings_list")
    return len({path.read_text() for path in lists})


# ---- With made-up counters: see tests/calibrate/stand_in.c ----

CPUINFO = "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\nmodel name\t: Xeon {}\n"
PACKED_4 = "event FP_PACKED_4 = r18c7 code=0x18c7"


class StandIn(SampledNode):
    """One core with two threads, and the built-in tables of Skylake-X."""

    def __init__(self, prefix, folder, build):
        cpus = sorted(os.sched_getaffinity(0))[:2]
        if len(cpus) < 2:
            pytest.skip("the made-up node needs two CPUs")
        self.jobstats = Program(shutil.copy(prefix / "bin/jobstats", folder))
        (folder / "jobstatsd").symlink_to(build / "tests/helper-calibrate")
        super().__init__(Program(folder / "jobstatsd"), folder, build)
        both = "{},{}\n".format(*cpus)
        self.put("proc/cpuinfo", CPUINFO.format(6148))
        self.put("sys/devices/system/cpu/present", "0-79\n")
        self.put("sys/devices/system/cpu/online", both)
        for cpu in cpus:
            self.put(f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list", both)
        imc = {"type": "20", "cpumask": both, "events/cas_count_read": "config=0x304"}
        for name, text in (imc | {"events/cas_count_write": "config=0xc04"}).items():
            self.put(f"sys/bus/event_source/devices/uncore_imc_0/{name}", text)
        self.options = {"hostname": "n01"}
        self.config.write_text(f"[daemon]\nroot = {self.root}\nsources = hw_core,imc\n")
        self.use_table("")

    def use_table(self, lines):
        path = self.config.parent / "schemas/events/site.ini"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"[cpu any]\nlike = skylake_x\nids = *\n{lines}\n")

    def change(self, path, text):
        (self.root / path).write_text(text)

    def calibrate(self, *options, status=0, **variables):
        words = ["calibrate", *self.arguments(), "--loop-time=0.01", *options]
        return self.jobstats(*words, status=status, env=os.environ | variables)

    def verdicts(self, **how):
        rows = rows_of(self.calibrate("--format=json", **how)).items()
        return {name: (row["ratio"], row["verdict"]) for name, row in rows if row["verdict"]}

    def errors(self):
        return {key: value for key, value in recorded(self).items() if key.endswith("_error")}

    def restart(self):
        self.stop()
        self.start()


@pytest.fixture
def stand_in(prefix, tmp_path, build):
    made = StandIn(prefix, tmp_path, build)
    yield made
    made.stop()


def recorded(node):
    return node.collect().values.get("calibration", {}).get("-", {})


LOOPS = ["scalar_double", "sse_single", "avx_double_fma", "memory_read", "memory_update"]
ALL_RIGHT = dict.fromkeys(LOOPS, (1, "ok"))
PASSED = {"flops_error": 0, "vector_error": 0, "traffic_error": 0}


def test_right_tables_pass_and_the_running_daemon_records_that(stand_in):
    stand_in.start()
    assert recorded(stand_in) == {}
    assert stand_in.verdicts() == ALL_RIGHT
    assert stand_in.errors() == PASSED
    assert recorded(stand_in)["core_flops"] == recorded(stand_in)["flops"]
    assert "counters of FLOPs passed, of memory passed" in stand_in("status").stdout
    text = stand_in.calibrate().stdout
    assert re.search(r"^sse_single .*FLOP/s .* 1 +ok$", text, re.M)
    assert "\nFLOPs: the counters match" in text and "\nMemory traffic: the counters match" in text


@pytest.mark.parametrize(
    "line, found, errors",
    [
        (
            f"{PACKED_4} FLOPS*8 VECTOR_FLOPS*4",
            {"sse_single": (2, "mismatch"), "avx_double_fma": (2, "mismatch")},
            {"flops_error": 2},
        ),
        (
            "event FP_SCALAR = r2c7 code=0x2c7 FLOPS*1",
            {"scalar_double": (0, "mismatch")},
            {"flops_error": 1},
        ),
        (
            "event FP_SCALAR = r3c7 code=0x3c7 FLOPS*1 VECTOR_FLOPS*1",
            {"scalar_double_vector_part": (None, "mismatch")},
            {"vector_error": 2},
        ),
        (
            "event FP_SCALAR = r3c7 code=0x3c7 FLOPS*2 bound=upper",
            {"scalar_double": (2, "inexact")} | dict.fromkeys(LOOPS[1:3], (1, "inexact")),
            {},
        ),
        (
            f"{PACKED_4} FLOPS*2 VECTOR_FLOPS*4 bound=upper",
            {"scalar_double": (1, "inexact")} | dict.fromkeys(LOOPS[1:3], (0.5, "mismatch")),
            {"flops_error": 1},
        ),
    ],
)
def test_a_table_is_judged_by_what_it_claims(stand_in, line, found, errors):
    stand_in.use_table(line)
    stand_in.start()
    assert stand_in.verdicts(status=int(bool(errors))) == ALL_RIGHT | found
    assert stand_in.errors() == PASSED | errors


def test_inexact_events_are_not_said_to_match(stand_in):
    stand_in.use_table("event FP_SCALAR = r3c7 code=0x3c7 FLOPS*2 bound=upper")
    text = stand_in.calibrate().stdout
    assert "\nFLOPs: this CPU's events are not exact" in text
    assert "\nMemory traffic: the counters match" in text


def test_a_verdict_lapses_with_its_events_and_the_peaks_with_the_cpu(stand_in):
    writes = "sys/bus/event_source/devices/uncore_imc_0/events/cas_count_write"
    stand_in.change(writes, "config=0x104")
    stand_in.use_table("event FP_SCALAR = r2c7 code=0x2c7 FLOPS*1")
    assert stand_in.verdicts(status=1)["memory_update"] == (0.5, "mismatch")
    failed = {"flops_error": 1, "vector_error": 0, "traffic_error": 1}
    stand_in.start()
    assert stand_in.errors() == failed

    busy = stand_in.calibrate(STAND_IN_BUSY="1").stdout
    assert "FLOPs: not checked, since the counters did not run" in busy
    assert stand_in.errors() == failed

    stand_in.use_table("event FP_SCALAR = r3c7 code=0x3c7 FLOPS*1")
    stand_in.restart()
    assert stand_in.errors() == {"traffic_error": 1}
    stand_in.change(writes, "config=0xc04")
    stand_in.restart()
    assert set(recorded(stand_in)) == {"flops", "core_flops", "bandwidth"}
    stand_in.change("proc/cpuinfo", CPUINFO.format(8168))
    stand_in.restart()
    assert recorded(stand_in) == {}


def test_the_peaks_of_a_busy_node_are_not_recorded(stand_in):
    said = stand_in.calibrate(STAND_IN_DISTURBED="1").stdout
    assert "only 50% of the CPUs' time, so these peaks are not recorded" in said
    stand_in.start()
    assert recorded(stand_in) == {"flops_error": 0, "vector_error": 0, "traffic_error": 0}
    assert "peaks     not known; counters of FLOPs passed" in stand_in("status").stdout
    stand_in.calibrate()
    earlier = recorded(stand_in)
    assert earlier["bandwidth"] > 0
    stand_in.calibrate(STAND_IN_DISTURBED="1")
    assert recorded(stand_in) == earlier


def test_run_finds_the_nodes_outcome_though_it_has_its_own_spool(jobstats, node, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("this needs root")
    calibrate_here(jobstats, node, "--loop-time=0.01")
    file = node.folder / ".calibration"
    words = file.read_bytes().split(b"\0")
    file.write_bytes(b"\0".join([*words[:2], b"3", b"2", b"1", *words[5:]]))
    node.config.write_text(f"[daemon]\nspool = {node.spool}\nhostname = n01\n")
    jobstats(
        "run", "-o", tmp_path / "kept", "true", env=os.environ | {"JOBSTATS_CONFIG": node.config}
    )
    [file] = (tmp_path / "kept").rglob("*.jsl")
    found = list(live_file.read(file))[-1].values["calibration"]["-"]
    assert (found["flops"], found["bandwidth"]) == (3, 1)


def test_a_stored_outcome_is_read_unless_it_is_damaged(stand_in):
    stored = (SOURCE / "tests/formats/calibration-1").read_bytes()
    stand_in.folder.mkdir(parents=True)
    (stand_in.folder / ".calibration").write_bytes(stored)
    stand_in.start()
    peaks = {"flops": 3 * 10**12, "core_flops": 75 * 10**9, "bandwidth": 2 * 10**11}
    assert recorded(stand_in) == peaks
    (stand_in.folder / ".calibration").write_bytes(stored[:-3])
    stand_in("rotate")
    assert recorded(stand_in) == {}


@pytest.mark.parametrize("has_daemon", [False, True])
def test_it_refuses_a_node_with_a_job_and_stops_if_one_begins(stand_in, has_daemon):
    if has_daemon:
        stand_in.start()
    begin = shlex.join([stand_in.jobstatsd.path, *stand_in.arguments(), "begin", "7"])
    done = stand_in.calibrate(status=1, STAND_IN_COMMAND=begin)
    assert "job 7 is on this node, so calibration has stopped" in done.stderr
    assert "memory_read" not in done.stdout
    done = stand_in.calibrate(status=1)
    assert "job 7 is on this node, so it was not calibrated" in done.stderr and not done.stdout
    assert recorded(stand_in) == {}
    stand_in("end", "7")
    assert stand_in.verdicts() == ALL_RIGHT


# ---- In reports ----

CALIBRATION = "calibration core_flops bandwidth flops_error vector_error traffic_error"


def calibrated_job(jobstats, folder, *errors):
    """Each node does 4 of 40 GFLOP/s, and 2 of 8 GB/s."""
    hosts = []
    for of_host in errors:
        host = with_counters(host=Host()).counters("imc read_bytes,E write_bytes,E", 0, 1e9, 1e9)
        hosts.append(host.gauges(CALIBRATION, "-", 1e10, 8e9, *of_host) if of_host else host)
    return MadeJob(jobstats, folder, hosts)


def test_a_report_gives_the_share_of_peak_and_the_ceilings(jobstats, tmp_path):
    job = calibrated_job(jobstats, tmp_path, (0, 0, 0), (0, 0, 0))
    metrics = job.metrics()
    for name, share in ("flops_of_peak", 0.1), ("bandwidth_of_peak", 0.25):
        assert metrics[name]["value"] == pytest.approx(share) and not metrics[name].get("bound")
    text = job.run("show", "1")
    assert "10.0% of peak" in text and "25.0% of peak" in text
    job.run("report", "1", "-o", tmp_path / "page.html")
    peaks = re.findall(r'"measured_\w+": ?([\d.e+]+)', (tmp_path / "page.html").read_text())
    assert list(map(float, peaks)) == pytest.approx([4e10, 8e9])


def test_nodes_that_were_not_calibrated_have_no_share(jobstats, tmp_path):
    job = calibrated_job(jobstats, tmp_path, None)
    assert job.metrics()["flops_of_peak"]["reason"] == "the node has not been calibrated"
    assert "of peak" not in job.run("show", "1")


@pytest.mark.parametrize(
    "errors, bounds",
    [
        ((1, 0, 0), {"flops": "lower", "flops_of_peak": "lower", "vector_share": "upper"}),
        ((0, 3, 2), {"memory_bandwidth": "upper", "vector_share": "estimate"}),
    ],
)
def test_figures_from_a_table_that_failed_are_marked(jobstats, tmp_path, errors, bounds):
    job = calibrated_job(jobstats, tmp_path, (0, 0, 0), errors)
    metrics = job.metrics()
    for name in "flops", "flops_of_peak", "vector_share", "memory_bandwidth", "cpi":
        assert metrics[name].get("bound") == bounds.get(name)
    assert {metrics[name]["note"] for name in bounds} == {"the node's counters failed calibration"}
    assert "the node's counters failed calibration" in job.run("show", "1")
