"""jobstats profile, on programs whose profiles are known."""

import csv
import io
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from faults import STRACE
from profiled import (
    BRISK,
    Profile,
    await_attached,
    await_ready,
    compile_workload,
    let_run,
    n_events,
    proceed,
    started,
)
from sampled_node import eventually
from slurm_cluster import child_of

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
IS_ROOT = os.geteuid() == 0
NOBODY = 65534

pytestmark = pytest.mark.skipif(
    PARANOID > 2 and not IS_ROOT, reason="kernel.perf_event_paranoid forbids profiling"
)
needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")


def about(seconds):
    """Wide, since a virtual machine's clocks disagree, but not so wide as to take double."""
    return pytest.approx(seconds, rel=0.4)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return tmp_path_factory.mktemp("programs")


@pytest.fixture(scope="module")
def plain(programs):
    return compile_workload(programs / "plain")


@pytest.fixture(scope="module")
def framed(programs):
    return compile_workload(programs / "framed", "-fno-omit-frame-pointer", "-no-pie")


@pytest.fixture(scope="module")
def library(programs):
    return compile_workload(programs / "libwork.so", "-shared", "-fPIC")


class Profiler:
    def __init__(self, jobstats, folder):
        self.jobstats, self.report, self.folded = jobstats, folder / "report", folder / "folded"
        self.words = [
            "profile",
            *BRISK,
            "--format=json",
            "-o",
            self.report,
            "--folded",
            self.folded,
        ]

    def result(self):
        return Profile(self.report.read_text(), self.folded.read_text())

    def __call__(self, *words, **options):
        self.jobstats(*self.words, *words, **options)
        return self.result()

    def start(self, *words, **options):
        return started(self.jobstats.path, *self.words, *words, **options)

    @contextmanager
    def attached(self, *words, n_threads=1):
        """Samples for as long as the block lasts, and is then interrupted."""
        with self.start(*words, preexec_fn=heed_interrupts) as process:
            await_attached(process.pid, n_threads)
            yield process
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0, process.stderr.read()

    def of_next_step(self, target, *words, n_threads=1):
        """The profile of a workload from one "await" to the next."""
        with self.attached(*(words or ("--pid", target.pid)), n_threads=n_threads):
            proceed(target)
            await_ready(target)
        return self.result()


def heed_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture
def profiler(jobstats, tmp_path):
    return Profiler(jobstats, tmp_path)


@contextmanager
def waiting(*command, **options):
    with started(*command, **options) as process:
        await_ready(process)
        yield process


# ---- Stacks ----


@pytest.mark.parametrize("kind", ["plain", "framed"])
def test_seventy_and_thirty(profiler, request, kind):
    found = profiler(
        "--frequency=8000", "--stack-size=2048", request.getfixturevalue(kind), "split", 1
    )
    both = found.seconds("split")
    assert found.seconds("seventy") / both == pytest.approx(0.7, abs=0.03)
    assert found.seconds("thirty") / both == pytest.approx(0.3, abs=0.03)
    assert re.fullmatch(f"{kind};_start;.*;main;split", found.callers("seventy"))
    assert [one["name"] for one in found.functions[:2]] == ["seventy", "thirty"]


def test_stacks_of_every_kind(profiler, plain, library):
    steps = "method .05 aligned .05 signal .05 clock .05 library .05 child .05 zeros .05"
    steps += " threads 1 thread .05 join 0"
    environment = {**os.environ, "LIBRARY": str(library)}
    found = profiler("sh", "-c", f"exec {plain} {steps}", env=environment)
    for function, callers in {
        "solver::Grid<double>::relax(int)": "main",
        "at_bottom": "main;aligned",
        "in_handler": "main;interrupted;.*;handle",
        "in_library": "main;load_library",
        "in_child": "main;run_child",
    }.items():
        assert re.fullmatch(f"plain;_start;.*;{callers}", found.callers(function))
    assert re.fullmatch(r"plain;[^;]*(clone|libc).*;be_thread", found.callers("in_thread"))
    files = {one["name"]: one["file"] for one in found.functions}
    assert files["in_library"] == "libwork.so"
    # From the vDSO, through the C library.
    in_vdso = r"read_clock;_*clock_gettime;(\[vdso\]|\w*clock_gettime)"
    assert any(re.search(in_vdso, ";".join(stack)) for stack in found.stacks)
    in_kernel = [stack for stack in found.stacks if stack[-1].endswith("_[k]")]
    assert any("read_zeros" in stack for stack in in_kernel) == found.kernel
    assert found.kernel or not IS_ROOT


def test_a_stack_deeper_than_the_copy(profiler, plain, framed):
    cut = profiler(plain, "deep", 0.05)
    assert re.fullmatch(r"plain;\[truncated\](;descend){1,3}", cut.callers("at_bottom"))
    assert cut.truncated == cut.through("[truncated]").total()
    assert any("--stack-size" in warning for warning in cut.warnings)
    # Frame pointers lead on from there.
    assert (
        profiler(framed, "deep", 0.05).callers("at_bottom").endswith("main;deep" + ";descend" * 20)
    )


def test_debug_frame_serves_without_eh_frame(profiler, tmp_path):
    program = compile_workload(tmp_path / "bare", "-g", "-fno-asynchronous-unwind-tables")
    assert re.fullmatch("bare;_start;.*;main", profiler(program, "late", 0.05).callers("late"))


# ---- Windows and targets ----


def test_work_before_the_window_is_absent(profiler, plain):
    with waiting(plain, *["early", ".2", "await", "0", "late", ".1", "await", "0"]) as target:
        found = profiler.of_next_step(target)
    assert not found.through("early")
    assert found.seconds("late") == about(0.1)


def test_after_and_for(profiler, plain):
    """The command's start-up is over before the delay can be, since the profiler is stopped."""
    steps = ["await", "0", "early", ".05", "await", "0", "late", "100"]
    with profiler.start("--after=0.5", "--for=0.4", plain, *steps) as process:
        await_ready(process)
        process.send_signal(signal.SIGSTOP)
        was_in_time = n_events(process.pid) <= os.sysconf("SC_NPROCESSORS_ONLN")
        command = child_of(process)
        try:
            proceed(process)
            await_ready(process)
            proceed(process)
            let_run(command)  # on a busy machine the window may be open, and nearly over
            process.send_signal(signal.SIGCONT)
            eventually(profiler.report.exists)
            assert process.poll() is None  # it waits for the command
        finally:
            os.kill(command, signal.SIGKILL)
        assert process.wait(60) == 128 + signal.SIGKILL
    found = profiler.result()
    assert found.through("late") and found.window_seconds >= 0.4
    assert not (was_in_time and found.through("early"))


def test_old_and_new_threads_and_children_count_once(profiler, plain):
    steps = "threads 3 thread .1 await 0 thread .1 thread .1 join 0 child .2 await 0"
    with waiting("sh", "-c", f"{plain} {steps}; true") as shell:
        found = profiler.of_next_step(shell, n_threads=3)
    assert found.seconds("in_thread") == about(0.3)
    assert found.seconds("in_child") == about(0.2)
    assert found.cpu_seconds > 0.3


def test_an_orphan_of_the_command_is_found(profiler, plain):
    script = f"({plain} late 100 </dev/null & echo $!); read line"
    with profiler.start("--after=0.2", "sh", "-c", script) as process:
        orphan = int(process.stdout.readline())
        try:
            await_attached(process.pid)
            let_run(orphan)
            proceed(process)
            assert process.wait(60) == 0
        finally:
            os.kill(orphan, signal.SIGKILL)
    assert profiler.result().through("late")


def test_brief_processes(profiler, plain):
    loop = f"for i in $(seq $0); do {plain} late $1; done"
    seen = profiler("sh", "-c", loop, 20, 0.004)
    assert re.fullmatch("plain;_start;.*;main", seen.callers("late"))
    missed = profiler("--frequency=100", "sh", "-c", loop, 60, 0.003)
    accounted = missed.samples * missed.seconds_per_sample > 0.5 * missed.cpu_seconds
    assert accounted or any("too brief" in warning for warning in missed.warnings)


def test_the_window_ends_with_the_process(profiler, plain):
    with (
        waiting(plain, "await", 0, "late", 0.05) as target,
        profiler.start("--pid", target.pid) as process,
    ):
        await_attached(process.pid)
        proceed(target)
        assert process.wait(60) == 0
    assert profiler.result().through("late")


LAYOUTS = [
    ("cpu,cpuacct/slurm/uid_5/job_{}", "71"),
    ("freezer/slurm_n01/uid_5/job_{}", "71"),
    ("system.slice/slurmstepd.scope/job_{}", "71"),
    ("unified/system.slice/n01_slurmstepd.scope/job_{}", "71"),
    ("slurm_jobs.slice/slurmstepd.scope/job_{}", "71"),
    ("pbs_jobs.service/jobs/{}.1", "71.server"),
    ("cpuset/torque/{}.server", "71"),
    ("cpuset/pbs_jobs.service/jobid/{}.server", "71.server"),
    ("batch/run_{}", "71"),
]


def put_in_cgroup(folder, process):
    folder.mkdir(parents=True)
    (folder / "cgroup.procs").write_text(f"{process.pid}\n")


@pytest.fixture
def cgroup_config(tmp_path):
    config = tmp_path / "jobstats.conf"
    config.write_text(f"[cgroup]\nmount = {tmp_path}/cgroup\nlayout = batch/run_*\nnode = n01\n")
    return config


@pytest.mark.parametrize(("layout", "job"), LAYOUTS)
def test_a_job_in_each_layout(profiler, plain, tmp_path, cgroup_config, layout, job):
    steps = "await 0 {} .03 await 0".format
    with (
        waiting(plain, *steps("late").split()) as ours,
        waiting(plain, *steps("early").split()) as other,
    ):
        put_in_cgroup(tmp_path / "cgroup" / layout.format(71) / "step_0/task_0", ours)
        put_in_cgroup(tmp_path / "cgroup" / layout.format(711) / "step_0", other)
        put_in_cgroup(tmp_path / "cgroup/memory/slurm_n02/uid_5/job_71", other)
        with profiler.attached("--job", job, "--config", cgroup_config):
            for process in ours, other:
                proceed(process)
                await_ready(process)
    assert profiler.result().through("late") and not profiler.result().through("early")


def test_only_a_step_daemon_names_a_folder_of_one_run(profiler, plain, tmp_path, cgroup_config):
    scope = tmp_path / "cgroup/system.slice/slurmstepd.scope"
    steps = "await 0 {} .03 await 0".format
    titled = {"executable": plain, "env": {"SLURM_JOB_ID": "71"}}
    with (
        waiting("slurmstepd: [71.0]", *steps("late").split(), **titled) as ours,
        waiting("slurmstepd: [71.0]", *steps("early").split(), **titled) as other,
        waiting("slurmstepd: [72.0]", "await", 0, **titled) as others_daemon,
    ):
        put_in_cgroup(scope / "sEKNKTV3WPV500/step_0/slurm", ours)
        put_in_cgroup(scope / "sEKNKTV3WPV600/step_0/user/task_0", other)
        put_in_cgroup(scope / "sEKNKTV3WPV600/step_0/slurm", others_daemon)
        with profiler.attached("--job", "71", "--config", cgroup_config):
            for process in ours, other:
                proceed(process)
                await_ready(process)
    assert profiler.result().through("late") and not profiler.result().through("early")


def test_a_step_that_starts_later_is_found(profiler, plain, tmp_path, cgroup_config):
    job = tmp_path / "cgroup/batch/run_9"
    with (
        waiting(plain, "await", 0) as first,
        waiting(plain, *["await", "0", "late", ".05", "await", "0"]) as second,
    ):
        put_in_cgroup(job / "first", first)
        with profiler.start("--job=9", "--config", cgroup_config) as process:
            await_attached(process.pid)
            put_in_cgroup(job / "second", second)
            await_attached(process.pid, 2)
            proceed(second)
            await_ready(second)
            shutil.rmtree(job)
            assert process.wait(60) == 0
    assert profiler.result().through("late")


# ---- No harm ----


@pytest.mark.parametrize("moment", ["as it forks", "as it attaches", "in the window"])
def test_killing_the_profiler_leaves_the_command_running(jobstats, plain, moment):
    kill_at = {"as it forks": "epoll_create1", "as it attaches": "ioctl"}.get(moment)
    tracer = [*STRACE, "-o/dev/null", f"-einject={kill_at}:signal=KILL"] if kill_at else []
    steps = ["await", "0", "late", ".02", "await", "0"]
    with waiting(*tracer, jobstats.path, "profile", plain, *steps) as process:
        if not kill_at:
            process.kill()
        assert process.wait(60) == -signal.SIGKILL
        proceed(process)
        await_ready(process)


def test_no_signal_or_ptrace_or_network(profiler, plain, tmp_path):
    log, program = tmp_path / "calls", tmp_path / "stripped"
    subprocess.run(["strip", plain, "-o", program], check=True)
    calls = "ptrace,kill,tkill,tgkill,pidfd_send_signal,rt_sigqueueinfo,process_vm_readv,connect"
    with socket.create_server(("127.0.0.1", 0)) as server, started(program, "late", 100) as target:
        environment = {
            **os.environ,
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}",
        }
        command = [*STRACE, "-f", "-qq", "-o", log, f"-etrace={calls}", "-esignal=none"]
        command += [profiler.jobstats.path, *profiler.words, f"--pid={target.pid}", "--for=0.3"]
        subprocess.run(command, check=True, env=environment, timeout=60)
    assert profiler.result().through("[stripped]")
    assert log.read_text() == ""


def test_lost_samples_are_counted(profiler, plain):
    with waiting(plain, *["await", "0", "late", ".3", "await", "0"]) as target:
        words = "--pid", target.pid, "--frequency=5000", "--stack-size=60000"
        with profiler.attached(*words) as process:
            process.send_signal(signal.SIGSTOP)
            proceed(target)
            await_ready(target)
            process.send_signal(signal.SIGCONT)
    found = profiler.result()
    # An older kernel tells of a loss only with the next record; then the shortfall is reported.
    if int(os.uname().release.split(".")[0]) >= 6:
        assert found.lost and any("lost" in warning for warning in found.warnings)
    assert found.warnings


# ---- Files ----


def test_separate_debug_files(profiler, plain, framed, tmp_path):
    program, debug = tmp_path / "split", tmp_path / "split.debug"
    subprocess.run(["objcopy", "--only-keep-debug", plain, debug], check=True)
    subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={debug}", plain, program], check=True)
    assert profiler(program, "late", 0.03).callers("late").endswith(";main")

    notes = subprocess.check_output(["readelf", "-n", program], text=True, env={"PATH": os.defpath})
    first, rest = re.search(r"Build ID: (..)(\w+)", notes).groups()
    by_id = tmp_path / f"store/.build-id/{first}/{rest}.debug"
    by_id.parent.mkdir(parents=True)
    debug.rename(by_id)
    # Neither a pipe nor another build's file is taken.
    os.mkfifo(debug)
    (tmp_path / ".debug").mkdir()
    shutil.copy(framed, tmp_path / ".debug/split.debug")
    unnamed = profiler(program, "late", 0.03)
    assert unnamed.through("[split]") and not unnamed.through("late")
    assert unnamed.truncated < unnamed.samples / 2
    assert profiler("--debug-dir", tmp_path / "store", program, "late", 0.03).through("late")


def test_a_program_that_was_replaced(profiler, plain, framed, tmp_path):
    program = Path(shutil.copy(plain, tmp_path / "old"))
    with waiting(program, *["await", "0", "late", ".03", "await", "0"]) as target:
        program.unlink()
        shutil.copy(framed, program)
        assert profiler.of_next_step(target).callers("late").endswith(";main")


def test_a_name_that_spells_out_for_ever_stays_mangled(jobstats, plain, tmp_path):
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    name = "_Z1f1AIiiE" + "".join(f"S_IS{d}_S{d}_E" for d in digits)
    subprocess.run(["objcopy", f"--redefine-sym=late={name}", plain, tmp_path / "vast"], check=True)
    assert (
        name in jobstats("profile", *BRISK, "--full-names", tmp_path / "vast", "late", 0.03).stdout
    )


@needs_root
@pytest.mark.system
def test_another_mount_namespace_and_a_deleted_library(profiler, plain, library, tmp_path):
    (inside := tmp_path / "inside").mkdir()
    script = f"mount -t tmpfs none {inside} && cp {plain} {library} {inside} && "
    script += (
        f"LIBRARY={inside}/libwork.so exec {inside}/plain library 0 await 0 library .05 await 0"
    )
    with waiting("unshare", "-m", "sh", "-c", script) as target:
        Path(f"/proc/{target.pid}/root{inside}/libwork.so").unlink()
        assert profiler.of_next_step(target).callers("in_library").endswith("main;load_library")


# ---- An ordinary user ----


@pytest.fixture
def as_nobody(prefix, plain):
    """Runs a copy of jobstats, which that user can reach, in a folder that also has ./plain."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for file in prefix / "bin/jobstats", plain, *prefix.glob("lib/libjobstats.so*"):
            shutil.copy(file, folder)
        yield {
            "cwd": folder,
            "env": {**os.environ, "LD_LIBRARY_PATH": folder},
            "user": NOBODY,
            "group": NOBODY,
        }


def run_as(user, *words, **options):
    command = ["./jobstats", "profile", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **user, **options)


def lock_nothing():
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))


@needs_root
@pytest.mark.system
def test_an_ordinary_user(as_nobody, plain):
    own = run_as(as_nobody, *BRISK, "./plain", "late", 0.1, preexec_fn=lock_nothing)
    if PARANOID > 2 and own.returncode:
        assert f"kernel.perf_event_paranoid is {PARANOID}; it takes 2 or less" in own.stderr
        return
    assert re.search(r"plain +late\n", own.stdout), own.stderr
    assert ("user code only" in own.stdout) == (PARANOID >= 2)

    with waiting(plain, "await", 0) as roots:
        refused = run_as(as_nobody, "--pid", roots.pid)
    assert refused.returncode == 1 and "only root may watch another user's" in refused.stderr

    with waiting("./jobstats", "profile", "./plain", "await", 0, **as_nobody):
        second = run_as(as_nobody, "echo", "ran", preexec_fn=lock_nothing)
    assert PARANOID < 0 or (second.returncode, second.stdout) == (1, "")
    assert PARANOID < 0 or "raise ulimit -l or kernel.perf_event_mlock_kb" in second.stderr


# ---- Output ----


def test_groups_table_and_flame_graph(jobstats, plain, tmp_path):
    groups = "-g", "hot=^seventy$", "-g", "all=^split$", "-g", "none=^absent"
    page, folded = tmp_path / "flame.html", tmp_path / "folded"
    words = "--format=csv", "--flame-graph", page, "--folded", folded, *groups
    text = jobstats("profile", *BRISK, *words, plain, "split", 0.1, "early", 0.02).stdout
    rows = {(row["kind"], row["name"]): row for row in csv.DictReader(io.StringIO(text))}
    stacks = [line.rsplit(" ", 1) for line in folded.read_text().splitlines()]

    def through(name):
        return sum(int(count) for stack, count in stacks if name in stack.split(";"))

    def figures(*key):
        return int(rows[key]["self_samples"]), int(rows[key]["total_samples"])

    assert figures("group", "hot") == (through("seventy"), through("seventy")) != (0, 0)
    assert figures("group", "all") == (through("split") - through("seventy"), through("split"))
    assert figures("group", "none") == (0, 0)
    assert figures("group", "[other]")[0] == sum(int(n) for _, n in stacks) - through("split")
    assert figures("function", "split")[1] == through("split")
    assert "seventy" in page.read_text()


def test_names_stay_text(jobstats, plain, tmp_path):
    program = shutil.copy(plain, tmp_path / "a;\x1b[2J\n<b>")
    done = jobstats(
        "profile", *BRISK, "--limit=1", "--flame-graph=page", program, "late", 0.03, cwd=tmp_path
    )
    assert "\x1b" not in done.stdout and len(done.stdout.splitlines()) == 5
    assert "\n<b>" not in (tmp_path / "page").read_text()
    lines = jobstats("profile", *BRISK, "--folded=-", program, "late", 0.03).stdout.splitlines()
    assert lines and all(re.fullmatch(r"a:[^;]*<b>;.* \d+", line) for line in lines)


def test_the_commands_status_is_passed_on(jobstats):
    assert "no samples" in jobstats("profile", "-F1", "sh", "-c", "exit 3", status=3).stderr
    assert "cannot run /absent" in jobstats("profile", "/absent", status=127).stderr
    assert "ended before the window" in jobstats("profile", "--after=1h", "true", status=1).stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "give one of"),
        ("--pid=1 --job=2", 2, "give one of"),
        ("--pid=x", 2, "--pid must be"),
        ("--pid=2147483647", 1, "there is no process"),
        ("--job=987654321", 1, "is it running on this node?"),
        ("--job=4_1", 1, "the task's own JobId"),
        ("--for=0 echo ran", 2, "--for must be"),
        ("--after=soon echo ran", 2, "--after must be"),
        ("--frequency=0 echo ran", 2, "from 1 to 10000"),
        ("--group=mpi echo ran", 2, "NAME=PATTERN"),
        ("--group=a=( echo ran", 2, "missing closing parenthesis"),
        ("--group=a=x --group=a=y echo ran", 2, "the name is taken"),
        ("--folded=/absent/x echo ran", 1, "cannot write /absent/x"),
        ("--folded=- --flame-graph=- echo ran", 2, "the same file"),
        ("--debug-dir=/absent echo ran", 1, "is not a folder"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(jobstats, words, status, message):
    done = jobstats("profile", *words.split(), status=status)
    assert message in done.stderr and not done.stdout
