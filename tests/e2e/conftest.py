"""Fixtures for tests that use the installed programs, as their users do."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
import servers
import slurm_cluster
from sampled_node import SampledNode
from servers import minio, nginx, proxy, running_minio, running_nginx  # noqa: F401 (fixtures)
from shipped_spool import recording, spool  # noqa: F401 (fixtures)
from tacc_writer import Answers

SOURCE = Path(__file__).resolve().parents[2]
os.environ["PATH"] = subprocess.check_output([SOURCE / "scripts/tools-path"], text=True).strip()


class Program:
    def __init__(self, path):
        self.path = str(path)

    def __call__(self, *args, status=0, **options):
        """Runs it to its end. `status` is the exit status expected, or None for any."""
        options.setdefault("timeout", 120)
        done = subprocess.run(
            [self.path, *map(str, args)],
            capture_output=True,
            text=True,
            errors="replace",
            **options,
        )
        assert status is None or done.returncode == status, done.stderr
        assert "Sanitizer" not in done.stderr and "runtime error:" not in done.stderr, done.stderr
        return done


@pytest.fixture(scope="session")
def build():
    """The build folder, which also holds the tests' helper programs."""
    return Path(os.environ.get("JOBSTATS_TEST_BUILD", SOURCE / "build"))


@pytest.fixture(scope="session")
def prefix(build):
    """Where scripts/build installed the programs."""
    return build / "install"


@pytest.fixture(scope="session")
def jobstats(prefix):
    return Program(prefix / "bin/jobstats")


@pytest.fixture(scope="session")
def jobstatsd(prefix):
    return Program(prefix / "bin/jobstatsd")


@pytest.fixture(scope="session")
def shipper(prefix):
    return Program(prefix / "bin/jobstats-ship")


@pytest.fixture
def node(jobstatsd, tmp_path, build):
    """A spool and a config of its own. Its daemons are stopped after the test."""
    made = SampledNode(jobstatsd, tmp_path, build)
    yield made
    made.stop()


@pytest.fixture(scope="session")
def data():
    """Public data that the project may not hold a copy of."""
    folder = Path(os.environ.get("JOBSTATS_TEST_DATA", SOURCE.parent / "shared/data"))
    if not folder.is_dir():
        missing = f"the public test data is not in {folder}; set JOBSTATS_TEST_DATA"
        if os.environ.get("CI"):
            pytest.fail(missing)
        pytest.skip(missing)
    return folder


@pytest.fixture
def answers(jobstats, tmp_path):
    """The command, pointed at an archive that the test fills."""
    (tmp_path / "archive").mkdir()
    return Answers(jobstats, tmp_path / "archive")


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path_factory):
    """Keeps the tester's own archive, cache and time zone out of the results."""
    monkeypatch.delenv("JOBSTATS_ARCHIVE", raising=False)
    monkeypatch.delenv("JOBSTATS_CONFIG", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("TZ", "UTC")
    servers.forget_settings(monkeypatch, tmp_path_factory.getbasetemp() / "no-config")


@pytest.fixture(scope="session")
def site_packages(prefix):
    """Where scripts/build installed the Python package."""
    [folder] = prefix.glob("lib/python3*/*-packages")
    return folder


@pytest.fixture(scope="session")
def binding(site_packages):
    """The installed Python package, imported."""
    if os.environ.get("JOBSTATS_TEST_SANITIZED") and "asan" not in os.environ.get("LD_PRELOAD", ""):
        pytest.skip("test_python_install.py runs this in a Python that has ASan preloaded")
    sys.path.insert(0, str(site_packages))
    return importlib.import_module("jobstats")


@pytest.fixture(scope="module")
def cluster(prefix, tmp_path_factory):
    """A running Slurm cluster: see slurm_cluster.py."""
    if os.geteuid() != 0:
        pytest.skip("a Slurm cluster needs root")
    if not slurm_cluster.own_cgroups():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the cluster needs cgroup v1")
    with slurm_cluster.Cluster(prefix, tmp_path_factory.mktemp("cluster")) as made:
        yield made.start()
