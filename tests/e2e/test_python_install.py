"""How the Python package and the C library reach their users, and the examples."""

import ctypes
import json
import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest
from conftest import SOURCE, Program
from python_jobs import write_archive

SANITIZED = bool(os.environ.get("JOBSTATS_TEST_SANITIZED"))
plain_build_only = pytest.mark.skipif(SANITIZED, reason="it loads the library without ASan")
python, cc = Program(sys.executable), Program("cc")


def test_structs_are_those_of_the_header(prefix, site_packages, tmp_path):
    mirrors = runpy.run_path(site_packages / "jobstats/_structs.py")
    checks = [f"{name} == {value}" for name, value in mirrors["CONSTANTS"].items()]
    checks.append(f"sizeof(struct js_error) == {ctypes.sizeof(mirrors['js_error'])}")
    for name, mirror in mirrors.items():
        for field, kind in mirror._fields_ if name.startswith("js_") else ():
            member = f"((struct {name} *)0)->{field}"
            checks.append(f"offsetof(struct {name}, {field}) == {getattr(mirror, field).offset}")
            checks.append(f"sizeof {member} == {ctypes.sizeof(kind)}")
            checks.append(
                f"_Generic({member}, double: 1, default: 0) == {kind is ctypes.c_double:d}"
            )
    assert len(checks) > 200
    source = tmp_path / "layout.c"
    asserts = "".join(f'_Static_assert({check}, "{check}");\n' for check in checks)
    source.write_text("#include <jobstats.h>\n" + asserts)
    cc("-fsyntax-only", "-I", prefix / "include", source)


def fits(declared, kind):
    declared = re.sub(r"\b(const|struct)\b|\s", "", re.sub(r"enum \w+", "int", declared))
    if declared.endswith("*") and kind is ctypes.c_void_p:
        return True
    if declared.endswith("*") and declared != "char*":
        return hasattr(kind, "contents") and fits(declared[:-1], kind._type_)
    plain = {"void": None, "int": ctypes.c_int, "size_t": ctypes.c_size_t, "char*": ctypes.c_char_p}
    plain["double"] = ctypes.c_double
    return plain[declared] is kind if declared in plain else declared == kind.__name__


def test_functions_are_those_of_the_header(binding, prefix):
    header = (prefix / "include/jobstats.h").read_text()
    for name, kinds in binding._library.FUNCTIONS.items():
        result, arguments = re.search(
            rf"^(\w[\w *]*?){name}\((.*?)\);", header, re.M | re.S
        ).groups()
        declared = [re.sub(r"\w+$", "", one) for one in arguments.split(",") if one != "void"]
        assert len(declared) + 1 == len(kinds), name
        assert all(map(fits, [result, *declared], kinds)), name


@pytest.mark.skipif(not SANITIZED, reason="only the sanitized build needs this")
def test_the_package_under_asan():
    runtime = cc("-print-file-name=libasan.so").stdout.strip()
    # matplotlib throws C++ exceptions, and ASan must find their runtime as it starts.
    preload = {"LD_PRELOAD": f"{runtime} libstdc++.so.6", "ASAN_OPTIONS": "detect_leaks=0"}
    files = [SOURCE / "tests/e2e" / name for name in ("test_python.py", "test_python_pickle.py")]
    done = python(
        "-m", "pytest", "--capture=sys", *files, env=os.environ | preload, timeout=600, status=None
    )
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout


def test_the_c_example(prefix, tmp_path):
    where = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = Program("pkg-config")("--cflags", "--libs", "jobstats", env=where).stdout.split()
    flags += ["-fsanitize=address,undefined"] * SANITIZED + [f"-Wl,-rpath,{prefix}/lib"]
    example = Program(tmp_path / "mean_rate")
    source = prefix / "share/jobstats/mean_rate.c"
    cc("-std=c99", "-Wall", "-Wextra", "-Werror", source, "-o", example.path, *flags)
    folder = write_archive(tmp_path)
    assert example(folder, 7, "cpu", "idle").stdout == "n1 2 cs/s\nn2 2 cs/s\nn10 2 cs/s\n"
    assert "no key 'usr'" in example(folder, 7, "cpu", "usr", status=1).stderr


@plain_build_only
def test_the_notebook(prefix, site_packages, tmp_path, monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("PYTHONPATH", str(site_packages))
    for variable in "HOME", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR":
        monkeypatch.setenv(variable, str(tmp_path))
    notebook = nbformat.read(prefix / "share/jobstats/first-look.ipynb", as_version=4)
    nbformat.validate(notebook)
    nbclient.execute(notebook, cwd=tmp_path, timeout=120, startup_timeout=120)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert "simulated" in notebook.cells[0].source
    assert "median: 2.0 GFLOP/s" in json.dumps(outputs)
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 5
    assert re.findall(r"([\d.]+) FLOPs a byte", json.dumps(outputs)) == ["4.0", "0.1", "0.5"]
    assert "GFLOP/s" in next(
        o.data["text/html"] for o in outputs if "text/html" in o.get("data", ())
    )


@pytest.mark.parametrize("usual", ["/usr", "/usr/local"])
def test_python_searches_the_folder_for_a_usual_prefix(usual):
    folder = python(SOURCE / "python/site_folder.py", usual).stdout.strip()
    searched = python("-c", "import site; print(*site.getsitepackages())").stdout.split()
    assert f"{usual}/{folder}" in searched


def pip(*arguments, **variables):
    quiet = "--no-build-isolation", "--no-index", "--no-deps", "--no-cache-dir"
    python("-m", "pip", *arguments, *quiet, env=os.environ | variables, timeout=600)


def check_installed(target, tmp_path):
    """It reads a job with its own copy of the library."""
    program = (
        "import sys, job_stats;"
        "print(job_stats.from_id(8, sys.argv[1]).rate('io', 'write').item());"
        "print(open('/proc/self/maps').read())"
    )
    where = os.environ | {"PYTHONPATH": str(target)}
    output = python("-c", program, write_archive(tmp_path), env=where, cwd=tmp_path).stdout
    assert output.startswith("2.0\n") and f"{target}/jobstats/libjobstats.so.1" in output
    assert (target / "jobstats/py.typed").exists()


@plain_build_only
def test_pip_makes_a_wheel_of_the_folder(prefix, tmp_path):
    library = str(prefix / "lib/libjobstats.so.1")
    pip("wheel", SOURCE / "python", "-w", tmp_path, JOBSTATS_LIBRARY=library)
    pip("install", *tmp_path.glob("jobstats-*.whl"), "--target", tmp_path / "site")
    check_installed(tmp_path / "site", tmp_path)


@pytest.mark.system
def test_pip_compiles_the_library_from_a_git_url(tmp_path):
    if not (SOURCE / ".git").exists() or not shutil.which("git"):
        pytest.skip("the sources are not a git repository")
    clone = tmp_path / "repository"
    subprocess.run(["git", "-c", "safe.directory=*", "clone", "-q", SOURCE, clone], check=True)
    pip("install", f"git+file://{clone}", "--target", tmp_path / "site", CFLAGS="-O0")
    check_installed(tmp_path / "site", tmp_path)
