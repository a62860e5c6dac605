"""Builds the wheel for pip (PEP 517). It needs nothing but Python, so it works offline.

The wheel holds libjobstats: the file that $JOBSTATS_LIBRARY names, or else one that is compiled
from the sources around this folder. Nothing is written among the sources.
"""

from __future__ import annotations

import base64
import hashlib
import os
import re
import shutil
import subprocess
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
SONAME = "libjobstats.so.1"
NOT_SOURCES = (".*", "*.o", "*.lo", "*.la", "__pycache__", "autom4te.cache", "config.status")
METADATA = """\
Metadata-Version: 2.1
Name: jobstats
Version: {version}
Summary: The jobs of an HPC cluster as numpy arrays, from jobstats and TACC Stats archives
Requires-Python: >=3.9
Requires-Dist: numpy>=1.21
Provides-Extra: pandas
Requires-Dist: pandas; extra == "pandas"
Provides-Extra: xarray
Requires-Dist: xarray; extra == "xarray"
Provides-Extra: plot
Requires-Dist: matplotlib; extra == "plot"
"""
ADVICE = f"""\
libjobstats could not be compiled. Either install what it needs (scripts/setup names the packages),
or set JOBSTATS_LIBRARY to an installed {SONAME}."""


def _version() -> str:
    source = HERE.parent / "configure.ac"
    found = source.exists() and re.search(r"AC_INIT\(\[jobstats\], \[(.+?)\]", source.read_text())
    if not found:
        raise SystemExit(f"{HERE} must lie in jobstats' source tree; or install a wheel")
    return found[1]


def _copy_sources(to: Path) -> Path:
    def ignored(folder: str, names: list[str]) -> set[str]:
        # A build folder or a virtual environment may lie among the sources.
        signs = ("config.status", "pyvenv.cfg")
        built = {n for n in names if any(Path(folder, n, sign).exists() for sign in signs)}
        return built | shutil.ignore_patterns(*NOT_SOURCES)(folder, names)

    shutil.copytree(HERE.parent, to, symlinks=True, ignore=ignored)
    for path in [to, *to.rglob("*")]:
        if not path.is_symlink():
            path.chmod(path.stat().st_mode | 0o200)
    return to


def _run(folder: Path, *command: str) -> None:
    try:
        subprocess.run(command, cwd=folder, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"{error}\n{ADVICE}") from None


def _library() -> bytes:
    if given := os.environ.get("JOBSTATS_LIBRARY"):
        if not (os.path.isabs(given) and os.path.isfile(given)):
            raise SystemExit(f"JOBSTATS_LIBRARY must be the absolute path of a file, not {given}")
        return Path(given).read_bytes()
    with tempfile.TemporaryDirectory() as scratch:
        sources = _copy_sources(Path(scratch, "jobstats"))
        if not (sources / "configure").exists():
            _run(sources, "autoreconf", "-i")
        flags = "CFLAGS=" + os.environ.get("CFLAGS", "-O2")
        _run(sources, "./configure", "-q", "--sysconfdir=/etc", "--without-python", flags)
        _run(sources, "make", "-s", f"-j{len(os.sched_getaffinity(0))}", "reader/libjobstats.la")
        return (sources / "reader/.libs" / SONAME).read_bytes()


def _record(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(data)}\n"


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    folder = Path(metadata_directory, f"jobstats-{_version()}.dist-info")
    folder.mkdir()
    (folder / "METADATA").write_text(METADATA.format(version=_version()))
    return folder.name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    name = f"jobstats-{_version()}"
    tag = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
    files = {
        str(path.relative_to(HERE)): path.read_bytes()
        for package in ("jobstats", "job_stats")
        for path in sorted((HERE / package).iterdir())
        if path.suffix in (".py", ".typed")
    }
    files[f"jobstats/{SONAME}"] = _library()
    files[f"{name}.dist-info/METADATA"] = METADATA.format(version=_version()).encode()
    about = f"Wheel-Version: 1.0\nGenerator: jobstats\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files[f"{name}.dist-info/WHEEL"] = about.encode()
    records = "".join(_record(*file) for file in files.items()) + f"{name}.dist-info/RECORD,,\n"
    files[f"{name}.dist-info/RECORD"] = records.encode()
    with zipfile.ZipFile(Path(wheel_directory, f"{name}-{tag}.whl"), "w") as wheel:
        for path, data in files.items():
            member = zipfile.ZipInfo(path)
            member.external_attr = 0o100644 << 16
            wheel.writestr(member, data, zipfile.ZIP_DEFLATED)
    return f"{name}-{tag}.whl"


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"jobstats-{_version()}"
    with tempfile.TemporaryDirectory() as scratch:
        sources = _copy_sources(Path(scratch, name))
        (sources / "PKG-INFO").write_text(METADATA.format(version=_version()))
        with tarfile.open(Path(sdist_directory, f"{name}.tar.gz"), "w:gz") as sdist:
            sdist.add(sources, name)
    return f"{name}.tar.gz"
