"""The installed prologs and epilogs, called as their schedulers call them."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from sampled_node import eventually

NAME = "-x $(id) `id` 'a'\n\"b\"=c"
SLURM = {
    "SLURM_JOB_ID": "7",
    "SLURM_JOB_USER": "ada",
    "SLURM_JOB_UID": "5001",
    "SLURM_JOB_ACCOUNT": "physics",
    "SLURM_JOB_PARTITION": "main",
    "SLURM_CLUSTER_NAME": "east",
}
HOOKS = ["slurm-prolog", "slurm-epilog", "pbs-prologue", "pbs-epilogue", "sge-prolog", "sge-epilog"]


@pytest.fixture
def hook(prefix, node, tmp_path):
    """Runs a hook with no PATH. Its jobstatsd is ours, with the node's config as the default."""
    node.options["hostname"] = None
    node.config.write_text(f"[daemon]\nspool = {node.spool}\nhostname = n01\nsources = cpu\n")
    wrapper = tmp_path / "jobstatsd"
    config = f'JOBSTATS_CONFIG="${{JOBSTATS_CONFIG:-{node.config}}}"'
    wrapper.write_text(f'#!/bin/sh\n{config} exec {node.jobstatsd.path} "$@"\n')
    wrapper.chmod(0o755)

    def run(name, *arguments, **environment):
        text = (prefix / "libexec/jobstats" / name).read_text()
        assert f"PATH='{prefix}/bin':" in text
        copy = shutil.copy(prefix / "libexec/jobstats" / name, tmp_path)
        Path(copy).write_text(text.replace(f"{prefix}/bin", str(tmp_path)))
        began = time.monotonic()
        with subprocess.Popen(
            [copy, *arguments],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process:
            assert process.communicate(timeout=30)[0] == b"" and process.returncode == 0
        assert time.monotonic() - began < 4  # it is 2, with room for a loaded machine
        living = ["pgrep", "--session", str(process.pid), "--runstates", "D,R,S,T"]
        eventually(lambda: subprocess.run(living, capture_output=True).returncode == 1, timeout=2)

    return run


def facts_at_end(node, job):
    first, last = node.samples()
    assert first.marked("begin") == last.marked("end") == [(job, "")]
    return last.jobs[job]


@pytest.mark.parametrize("with_daemon", [True, False])
def test_slurm(hook, node, with_daemon):
    if with_daemon:
        node.start()
    more = {"SLURM_JOB_GPUS": "0,2", "SLURM_JOB_COMMENT": "a jobstats:counters=off"}
    hook("slurm-prolog", **SLURM, **more, SLURM_JOB_NAME=NAME)
    hook("slurm-epilog", **SLURM, SLURM_JOB_EXIT_CODE2="3:0")
    assert facts_at_end(node, "7") == {
        **{"user": "ada", "uid": "5001", "account": "physics", "partition": "main"},
        **{"name": NAME, "exit_code": "3:0", "gpu_ids": "0,2", "counters": "off"},
        "cluster": "east",
    }


def test_torque(hook, node):
    job = ["6.server.example.edu", "ada", "staff", NAME]
    hook("pbs-prologue", *job, "nodes=1", "main", "physics")
    hook("pbs-epilogue", *job, "4711", "nodes=1", "cput=00:00:01", "main", "physics", "271")
    told = {"user": "ada", "name": NAME, "partition": "main", "account": "physics"}
    assert facts_at_end(node, job[0]) == {**told, "exit_code": "271"}


def test_pbs(hook, node):
    job = ["6[2].server", "ada", "staff"]
    hook("pbs-prologue", *job)
    hook("pbs-epilogue", *job, "x", "4711", "ncpus=1", "cput=00:00:01", "main", "null", "0")
    told = {"user": "ada", "name": "x", "partition": "main", "exit_code": "0"}
    assert facts_at_end(node, job[0]) == told


@pytest.mark.parametrize("task, job", [("undefined", "7"), ("3", "7.3")])
def test_grid_engine_whose_environment_is_the_users(hook, node, task, job):
    environment = {"SGE_TASK_ID": task, "JOB_NAME": NAME, "SGE_ACCOUNT": "physics"}
    for name in ("sge-prolog", "sge-epilog"):
        hook(name, "7", "ada", "all.q", **environment, JOBSTATS_CONFIG="/nowhere")
    told = {"user": "ada", "name": NAME, "partition": "all.q", "account": "physics"}
    assert facts_at_end(node, job) == told


def test_an_epilog_with_no_prolog(hook, node):
    hook("slurm-epilog", **SLURM)
    (sample,) = node.samples()
    assert sample.marked("end") == [("7", "")] and sample.jobs["7"]["user"] == "ada"
    assert sample.jobs["7"]["cluster"] == "east"


def test_each_slurm_node_of_a_host_has_its_own_records(hook, node):
    node.config.write_text(f"[daemon]\nspool = {node.spool}\nsources = cpu\n")
    for name in ("n01", "n02"):
        node.options["hostname"] = name
        node.start()
    hook("slurm-prolog", **SLURM, SLURMD_NODENAME="n01")
    assert list(node.samples()[-1].jobs) == ["7"] and not list(node.spool.glob("n02/*.jsl"))


@pytest.mark.parametrize("name", HOOKS)
@pytest.mark.parametrize("trouble", ["no job", "bad config", "full disk", "no program"])
def test_a_hook_shrugs_off_trouble(hook, node, tmp_path, name, trouble):
    line = {"bad config": "interval = soon\n[", "full disk": "min_free = 1000000G"}.get(trouble, "")
    node.config.write_text(f"{node.config.read_text()}{line}\n")
    if trouble == "no program":
        (tmp_path / "jobstatsd").write_text("#!/nowhere\n")
    if trouble == "no job":
        hook(name)
    else:
        hook(name, "7", **SLURM)
    assert not node.samples()


def test_a_stopped_daemon_hears_later(hook, node):
    daemon = node.start()
    daemon.send_signal(signal.SIGSTOP)
    hook("slurm-prolog", **SLURM)
    daemon.send_signal(signal.SIGCONT)
    eventually(lambda: any(sample.marked("begin") for sample in node.samples()))


def test_a_config_file_that_never_answers(hook, node):
    node.config.unlink()
    os.mkfifo(node.config)
    hook("pbs-epilogue", "7")


def test_a_program_that_never_starts(hook, tmp_path):
    (tmp_path / "jobstatsd").write_text("#!/bin/sh\ntrap '' TERM\nsleep 60 &\nsleep 60\n")
    hook("slurm-epilog", **SLURM)


@pytest.mark.parametrize(
    "line, warns",
    [
        ("Prolog={hooks}/slurm-prolog", True),
        (' epilog = "{site}/calls" # ours', True),
        ("Epilog={site}/link.d/*", True),
        ("#Prolog={hooks}/slurm-prolog\nEpilog={site}/own\nProlog={site}/missing", False),
    ],
)
def test_removal_warns_while_slurm_uses_the_hooks(prefix, tmp_path, line, warns):
    hooks = (prefix / "libexec/jobstats").resolve()
    (tmp_path / "calls").write_text(f"#!/bin/sh\n{hooks}/slurm-epilog\n")
    (tmp_path / "own").write_text("#!/bin/sh\n")
    (tmp_path / "link.d").mkdir()
    (tmp_path / "link.d/10").symlink_to(hooks / "slurm-epilog")
    (tmp_path / "slurm.conf").write_text("Include hooks.conf\n")
    (tmp_path / "hooks.conf").write_text(line.format(hooks=hooks, site=tmp_path) + "\n")
    environment = os.environ | {"SLURM_CONF": str(tmp_path / "slurm.conf")}
    done = subprocess.run([hooks / "warn-if-hooked"], env=environment, capture_output=True)
    assert (done.returncode, b"Slurm drains" in done.stderr) == (0, warns)
