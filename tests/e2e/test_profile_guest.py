"""The profiler on other processors: by cycles in an arm64 guest, and compiled for POWER."""

import re
import shutil
import subprocess

import cross
import pytest
from conftest import SOURCE
from profiled import WORKLOAD, Profile

pytestmark = pytest.mark.system

SOURCES = ["tests/profile/guest.c", "probes/target/*.c", "probes/perf/*.c"]
SOURCES += ["probes/stacks/[!f]*.c", "probes/stacks/folded.c", "base/*.c"]  # not flame.c
SOURCES += ["record/schema_files.c"]
SOURCES += ["probes/profile/[!r]*.c", "probes/profile/rules.c"]  # nor report.c: they need render/


def test_it_compiles_for_power(build):
    flags = ["-std=c11", "-include", build / "config.h", "-I", SOURCE, "-idirafter", "/usr/include"]
    flags += ["-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-iquote", SOURCE / "reader"]
    cross.run("powerpc64le-linux-gnu-gcc", *flags, *SOURCE.glob("probes/profile/*.c"))


def make_initrd(build, work):
    root = work / "root"
    for folder in "lib", "proc", "sys":
        (root / folder).mkdir(parents=True)
    for library in cross.sysroot("arm64-libdw").rglob("*.so.?*"):
        shutil.copy(library, root / "lib")
    for name in "ld-linux-aarch64.so.1", "libc.so.6", "libm.so.6":
        shutil.copy(f"/usr/aarch64-linux-gnu/lib/{name}", root / "lib")
    libraries = ["inih", "pcre2-8"]
    cross.compile_program("arm64", build, work / "init", SOURCES, libraries, root / "lib/libz.so.1")
    shutil.copy(work / "init", root)
    flags = "-O2", "-pthread", "-fomit-frame-pointer"
    cross.run("aarch64-linux-gnu-gcc", *flags, WORKLOAD, "-o", root / "plain")
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    cross.run("cpio", "-o", "-Hnewc", "-R0:0", "-O", work / "initrd", cwd=root, input=names)
    return work / "initrd"


def test_cycles_on_a_real_pmu_driver(build, tmp_path):
    """The guest's clock follows its instructions, so the host's load does not matter."""
    (kernel,) = cross.sysroot("arm64").glob("boot/vmlinuz-*")
    machine = (
        "-M virt -cpu neoverse-n1 -smp 1 -m 512 -icount shift=3,sleep=off -nic none -no-reboot"
    )
    command = "/plain split 1 aligned .05 signal .05 clock .05 threads 1 thread .05 join 0"
    output = cross.run(
        *f"qemu-system-aarch64 {machine} -display none -monitor none -serial stdio".split(),
        *("-kernel", kernel, "-initrd", make_initrd(build, tmp_path)),
        *("-append", f"console=ttyAMA0 loglevel=0 panic=-1 -- {command}"),
        stdin=subprocess.DEVNULL,
    )
    results = re.search(r"BEGIN-RESULTS (.*?)\n(.*)END-RESULTS", output, re.DOTALL)
    assert results, output
    found = Profile(*results.groups())
    assert found.cycles and found.counted_share == pytest.approx(1, abs=0.05)
    assert found.seconds("seventy") == pytest.approx(0.7, abs=0.03)
    assert found.seconds("thirty") == pytest.approx(0.3, abs=0.03)
    for function, callers in {
        "seventy": "main;split",
        "at_bottom": "main;aligned",
        "in_handler": "main;interrupted;.*;handle",
    }.items():
        assert re.fullmatch(f"plain;_start;.*;{callers}", found.callers(function))
    assert re.search("read_clock;clock_gettime$", found.callers("__kernel_clock_gettime"))
    assert "[truncated]" not in found.callers("in_thread")
