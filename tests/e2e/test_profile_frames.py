"""jobstats profile: Python's frames, lines, generated and stripped code, and a profile's parts."""

import configparser
import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import SOURCE
from cross import CACHE
from faults import STRACE
from profiled import BRISK, WORKLOAD, compile_workload
from test_profile import PARANOID, Profiler, waiting

SCRIPT = SOURCE / "tests/profile/script.py"

pytestmark = pytest.mark.skipif(
    PARANOID > 2 and os.geteuid() != 0, reason="kernel.perf_event_paranoid forbids profiling"
)
OTHERS = [pytest.param(f"3.{minor}", marks=pytest.mark.system) for minor in (9, 10, 12, 13)]
each_python = pytest.mark.parametrize("version", ["Debian's", *OTHERS])


def python(version):
    return sys.executable if version == "Debian's" else CACHE / f"python-{version}/bin/python"


@pytest.fixture
def profiler(jobstats, tmp_path):
    return Profiler(jobstats, tmp_path)


@pytest.fixture(scope="module")
def debuggable(tmp_path_factory):
    return compile_workload(tmp_path_factory.mktemp("programs") / "debuggable", "-g")


def line_of(path, text):
    lines = path.read_text().splitlines()
    return f"{path.name}:{1 + next(n for n, line in enumerate(lines) if text in line)}"


def assert_seventy_and_thirty(found):
    own = {row["name"]: row["self_samples"] for row in found.functions}
    both = own["seventy (script.py)"] + own["thirty (script.py)"]
    assert own["seventy (script.py)"] / both == pytest.approx(0.7, abs=0.05)
    assert both > 0.7 * found.through("main (script.py)").total()


@each_python
def test_a_scripts_functions_lie_among_the_native_ones(profiler, version):
    found = profiler("--stack-size=32K", "--frequency=400", python(version), SCRIPT, 8, input="")
    assert_seventy_and_thirty(found)
    assert re.search(
        r"libc[^;]*;<module> \(script.py\);main \(script.py\);[^;]*<lambda> \(script.py\)$",
        found.callers("thirty (script.py)"),
    )
    hashing = found.through("prüfsumme (script.py)").most_common(1)[0][0]
    at = hashing.index("prüfsumme (script.py)")
    assert hashing[at - 1].endswith("run (threading.py)")
    assert re.search("md5|libcrypto", ";".join(hashing[at:]), re.I)


@each_python
def test_a_script_that_is_attached_to_has_its_lines(profiler, version):
    with waiting(python(version), SCRIPT, 8) as target:
        found = profiler.of_next_step(target, "--pid", target.pid, "--lines", "--frequency=400")
    assert_seventy_and_thirty(found)
    for name, work in ("seventy", "i * i"), ("thirty", "i + i"):
        line = int(line_of(SCRIPT, work).partition(":")[2])
        places = {row["place"] for row in found.places if row["name"] == f"{name} (script.py)"}
        assert f"script.py:{line}" in places
        assert places <= {f"script.py:{line - back}" for back in range(4)}


@pytest.mark.system
@pytest.mark.parametrize("version", ["3.9", "3.10", "3.12", "3.13"])
def test_the_layouts_are_those_of_the_headers(version, tmp_path):
    headers = CACHE / f"python-{version}/include/python{version}"
    source, program = SOURCE / "tests/profile/python_layout.c", tmp_path / "layout"
    subprocess.run(["gcc", "-w", "-I", headers, source, "-o", program], check=True)
    ours, theirs = configparser.ConfigParser(), configparser.ConfigParser()
    ours.read(SOURCE / "schemas/python/cpython.ini")
    theirs.read_string(subprocess.check_output([program], text=True))
    assert dict(ours[f"python {version}"]) == dict(theirs[f"python {version}"])


@pytest.mark.system
def test_an_unknown_python_is_said(profiler):
    found = profiler(python("3.14"), SCRIPT, 1, input="")
    assert any("the frames of Python 3.14 cannot be read" in one for one in found.warnings)
    assert found.through("_PyEval_EvalFrameDefault") and "script.py" not in str(found.stacks)


def test_the_interpreter_on_request(profiler):
    found = profiler("--no-python", sys.executable, SCRIPT, 1, input="")
    assert found.through("_PyEval_EvalFrameDefault") and "script.py" not in str(found.stacks)


def test_memory_that_may_not_be_read_is_said(jobstats):
    refuse = ["-qq", "-o/dev/null", "--inject=process_vm_readv:error=EPERM"]
    words = [jobstats.path, "profile", *BRISK, "-o/dev/null", sys.executable, SCRIPT, "1"]
    done = subprocess.run([*STRACE, *refuse, *words], input="", capture_output=True, text=True)
    assert done.returncode == 0 and "kernel.yama.ptrace_scope" in done.stderr


@each_python
def test_a_constructor_is_one_frame(profiler, version):
    script = """
import time
class Grid:
    def __init__(self): [*range(9999)]
while time.process_time() < 0.3: Grid()
"""
    stack = profiler(python(version), "-c", script).stacks.most_common(1)[0][0]
    assert stack[-2] == "<module> (<string>)" and stack[-1].endswith("__init__ (<string>)")


def test_a_deep_recursion_keeps_its_inner_frames(profiler):
    script = (
        "import time\ndef down(n):\n    while not n and time.process_time() < .2: [*range(9999)]"
    )
    found = profiler(sys.executable, "-c", script + "\n    n and down(n - 1)\ndown(900)")
    stack = found.through("down (<string>)").most_common(1)[0][0]
    assert stack[1] == "[truncated]" and stack.count("down (<string>)") == 500


def test_code_that_takes_the_place_of_other_code_has_its_own_name(profiler):
    script = """
import time
for n in range(6):
    names = {"now": time.process_time, "end": time.process_time() + 0.03}
    exec(f"def made{n}():\\n while now() < end: [*range(999)]", names)
    names[f"made{n}"]()
    names.clear()
"""
    found = profiler(sys.executable, "-c", script)
    assert all(found.through(f"made{n} (<string>)") for n in range(6))


@pytest.mark.parametrize(
    ("damage", "is_named"),
    [
        ("pass", True),
        ("c_void_p.from_buffer(copy, 8).value = id(bytes)", False),
        ("copy[-8:-4] = b'\\x7f' * 4", False),
    ],
    ids=["sound", "no string", "no character"],
)
def test_memory_that_only_looks_like_a_name_names_nothing(profiler, damage, is_named):
    """As when a frame has returned, and its memory has been used again."""
    script = f"""
import os, time
from ctypes import *
def work():
    while time.process_time() < 0.2: [*range(999)]
name = "stale\\U0001f600"
copy = create_string_buffer(string_at(id(name), name.__sizeof__()), name.__sizeof__())
{damage}
words = (c_void_p * 20).from_address(id(work.__code__))
words[:] = [addressof(copy) if word == id(work.__code__.co_name) else word for word in words]
work()
os._exit(0)
"""
    found = profiler(sys.executable, "-c", script)
    assert ("stale" in str(found.stacks)) == is_named
    assert is_named or found.through("_PyEval_EvalFrameDefault").total() > found.samples / 2


def test_an_extension_keeps_frames_that_are_named_like_pythons(profiler, tmp_path):
    library = compile_workload(tmp_path / "x.so", "-shared", "-fPIC", "-Dlate=PyArray_Sort")
    script = f"from ctypes import *; CDLL('{library}').PyArray_Sort(c_double(0.1))"
    found = profiler(sys.executable, "-c", script)
    assert "<module> (<string>)" in found.callers("PyArray_Sort")


def test_inlined_functions_and_lines(jobstats, profiler, debuggable):
    assert not profiler(debuggable, "late", 0.05).through("spin")
    found = profiler("--lines", debuggable, "late", 0.2)
    assert found.callers("spin").endswith(";main;late")
    top = found.places[0]
    assert (top["place"], top["name"]) == (line_of(WORKLOAD, "i < 40000"), "spin")
    text = jobstats("profile", *BRISK, "--lines", debuggable, "late", 0.1).stdout
    assert re.search(rf"{top['place']} +spin\n", text)


def test_stripped_code_has_offsets_and_a_hint(jobstats, profiler, debuggable, tmp_path):
    subprocess.run(["strip", debuggable, "-o", tmp_path / "bare"], check=True)
    symbols = subprocess.check_output(["nm", debuggable], text=True)
    starts = [
        int(re.search(rf"(\w+) T {name}\n", symbols)[1], 16) for name in ("seventy", "thirty")
    ]
    found = profiler(tmp_path / "bare", "split", 0.4)
    assert found.functions[0]["name"] == "[bare]"
    assert [row["place"] for row in found.places[:2]] == [f"bare+{start:#x}" for start in starts]
    done = jobstats("profile", *BRISK, "--lines", tmp_path / "bare", "late", 0.1)
    assert "bare+0x" in done.stdout and "debuginfo-install" in done.stdout


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the code is x86-64's")
def test_generated_code_is_named_by_its_map(profiler):
    script = """
import ctypes, mmap, os, time
page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
page.write(bytes.fromhex("b9 00 00 10 00  ff c9  75 fc  c3"))  # a loop of a million turns
at = ctypes.addressof(ctypes.c_char.from_buffer(page))
with open(f"/tmp/perf-{os.getpid()}.map", "w") as file:
    file.write(f"{at:x} a old\\nrubbish\\n{at:x} a JS:*new a.js\\n")
for _ in range(2):
    print("ready", flush=True)
    input()
    while time.process_time() < 0.2:
        ctypes.CFUNCTYPE(None)(at)()
"""
    with waiting(sys.executable, "-c", script) as target:
        try:
            top = profiler.of_next_step(target).functions[0]
        finally:
            Path(f"/tmp/perf-{target.pid}.map").unlink()
    assert (top["name"], top["file"]) == ("JS:*new a.js", "[generated code]")


def test_ranks_and_threads_apart(jobstats, profiler, debuggable):
    ranks = (
        f"SLURM_PROCID=0 PMIX_RANK=10 {debuggable} late .2; SLURM_PROCID=2 {debuggable} early .2"
    )
    found = profiler("--by=rank", "sh", "-c", ranks)
    tops = [(part["name"], part["functions"][0]["name"]) for part in found.parts]
    assert [top for top in tops if top[0] != "no rank"] == [
        ("rank 2", "early"),
        ("rank 10", "late"),
    ]
    assert sum(part["samples"] for part in found.parts) == found.samples
    assert found.callers("late").startswith("rank 10;debuggable;")
    words = [
        "profile",
        *BRISK,
        "--by=thread",
        debuggable,
        *["threads", "1", "thread", ".1", "late", ".1", "join", "0"],
    ]
    rows = csv.DictReader(jobstats(*words[:1], "--format=csv", *words[1:]).stdout.splitlines())
    parts = {row["name"]: row["part"] for row in rows}
    assert parts["late"] != parts["in_thread"] and parts["late"].startswith("thread ")
    assert re.search(r"thread \d+ .* in_thread\n", jobstats(*words).stdout)


def test_long_names_are_short_only_in_text_and_pictures(jobstats, debuggable, tmp_path):
    words = "Ss", "St6vectorISsSaISsEE", "St3mapIS1_S1_St4lessIS1_ESaIS1_EE"
    name = f"_ZN6solver5relaxE{''.join(words)}"
    subprocess.run(
        ["objcopy", f"--redefine-sym=late={name}", debuggable, tmp_path / "x"], check=True
    )

    def profile(*options):
        return jobstats("profile", *BRISK, *options, tmp_path / "x", "late", 0.05).stdout

    short = "solver::relax(std::string, std::vector<...>, std::map<...>)"
    assert short in profile("--flame-graph", tmp_path / "x.html")
    assert "solver::relax(std::string, std::vector\\u003c..." in (tmp_path / "x.html").read_text()
    for whole in profile("--full-names"), profile("--format=json"), profile("--format=csv"):
        assert "std::allocator" in whole and "..." not in whole


def test_a_report_that_would_go_astray_is_warned_of(jobstats, tmp_path):
    done = jobstats("profile", shutil.which("echo"), "data")
    assert done.stdout.startswith("data\n") and "--output FILE" in done.stderr
    done = jobstats("profile", "-o", tmp_path / "x.html", "true")
    assert "--flame-graph" in done.stderr and "--output" not in done.stderr
