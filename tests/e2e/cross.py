"""Builds our programs for other processors, against Debian's libraries for them."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from conftest import SOURCE

# Read now, since each test gets a cache of its own.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jobstats-dev"
TRIPLES = {"arm64": "aarch64-linux-gnu", "ppc64el": "powerpc64le-linux-gnu"}
EMULATORS = {"arm64": "qemu-aarch64", "ppc64el": "qemu-ppc64le"}
PACKAGES = {
    "arm64": "libpfm4 libinih-dev libmsgpack-dev libdeflate-dev libpcre2-dev busybox-static",
    "ppc64el": "libpfm4 libinih-dev",
    "amd64": "busybox-static",
    "arm64-libdw": "libdw1 libelf1 zlib1g liblzma5 libbz2-1.0 libzstd1",
}


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=600, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def download(name, folder):
    """With package lists of its own, which leaves the system's alone and needs no root."""
    arch = name.split("-")[0]
    (folder / "lists/partial").mkdir(parents=True)
    options = [
        f"-oAPT::Architecture={arch}",
        f"-oAPT::Architectures={arch}",
        f"-oDir::State::Lists={folder}/lists",
        "-oDir::State::Status=/dev/null",
        f"-oDir::Cache={folder}",
    ]
    run("apt-get", *options, "update")
    packages = PACKAGES[name].split()
    if "busybox-static" in packages:  # for a guest
        needs = run("apt-cache", *options, "depends", f"linux-image-cloud-{arch}").split()
        packages.append(needs[needs.index("Depends:") + 1])
    run("apt-get", *options, "download", *packages, cwd=folder)


def sysroot(arch):
    """The unpacked packages, from the cache if they are there."""
    root = CACHE / f"sysroot-{arch}"
    if not root.is_dir():
        work = CACHE / f"download-{arch}-{os.getpid()}"
        try:
            download(arch, work)
            for package in work.glob("*.deb"):
                run("dpkg-deb", "-x", package, work / "root")
            shutil.rmtree(work / "root/lib/modules", ignore_errors=True)
            (work / "root").rename(root)
        finally:
            shutil.rmtree(work, ignore_errors=True)
    return root


def libraries(arch):
    return sysroot(arch) / "usr/lib" / TRIPLES[arch]


def compile_program(arch, build, output, patterns, static_libraries, *more_files):
    """Links with the C library dynamically, so that libpfm is loaded as it is on a node."""
    compiler = f"{TRIPLES[arch]}-gcc"
    sources = [path for pattern in patterns for path in sorted(SOURCE.glob(pattern))]
    sources.append(build / "schemas/builtin.c")
    objects = [output.with_name(f"{output.name}-{i}.o") for i in range(len(sources))]
    flags = ["-std=c11", "-include", build / "config.h", "-I", SOURCE, "-idirafter", "/usr/include"]
    folders = re.findall(r"-D(JS_\w+)=", (SOURCE / "Makefile.am").read_text())
    flags += [f'-D{name}="/tmp"' for name in folders] + ["-c"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda c, o: run(compiler, *flags, c, "-o", o), sources, objects))
    archives = [libraries(arch) / f"lib{name}.a" for name in static_libraries]
    run(compiler, "-pthread", "-o", output, *objects, *archives, *more_files, "-lm")


def emulated(arch, program):
    """The command that runs it here."""
    library_path = f"LD_LIBRARY_PATH={libraries(arch)}"
    return [EMULATORS[arch], "-L", f"/usr/{TRIPLES[arch]}", "-E", library_path, program]
