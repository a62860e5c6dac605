"""`--accounting sacct`, against a real Slurm cluster with its database."""

import json
import os

import pytest
from sampled_node import eventually
from slurm_cluster import INSIDE, USER, Cluster, own_cgroups

pytestmark = pytest.mark.system

SLURM_CONF = f"""\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=localhost
AccountingStoragePass={INSIDE}/munge/socket
"""

SLURMDBD_CONF = f"""\
AuthInfo=socket={INSIDE}/munge/socket
DbdHost=localhost
SlurmUser=root
PidFile={INSIDE}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
"""


def start_database(cluster):
    """Its network is the cluster's own, so it needs no passwords."""
    (cluster.folder / "database").mkdir()
    (cluster.folder / "etc/slurmdbd.conf").write_text(SLURMDBD_CONF)
    (cluster.folder / "etc/slurmdbd.conf").chmod(0o600)
    options = [f"--datadir={INSIDE}/database", f"--socket={INSIDE}/database.socket", "--user=root"]
    options += ["--skip-grant-tables", "--bind-address=127.0.0.1", "--innodb-log-file-size=8M"]
    cluster.spawn("mariadbd", "mariadbd", "--no-defaults", *options)
    eventually((cluster.folder / "database.socket").exists, timeout=60)
    cluster.spawn("slurmdbd", "slurmdbd", "-D")
    eventually(lambda: cluster.run("sacctmgr", "show", "qos", check=False), timeout=60)


@pytest.fixture(scope="module")
def cluster(prefix, tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("a Slurm cluster needs root")
    if not own_cgroups():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the cluster needs cgroup v1")
    with Cluster(prefix, tmp_path_factory.mktemp("cluster"), SLURM_CONF) as made:
        made.boot()
        start_database(made)
        made.start_slurm()
        yield made


def ask(cluster, *words):
    answer = cluster.jobstats(*words, "--accounting", "sacct", "--format=json")
    return [json.loads(line) for line in answer.splitlines()]


def test_slurm_names_the_jobs(cluster):
    name = "=a|b\n99|99|root|x"
    failed = cluster.submit("exit 3", "-J", name, "-N2", "--mem=100M", "--time=5")
    array = cluster.submit("true", "--array=1-2")
    cluster.wait()
    states = ["COMPLETED", "COMPLETED", "FAILED"]
    eventually(
        lambda: sorted(run.get("state", "") for run in ask(cluster, "list")) == states, timeout=60
    )

    [run] = ask(cluster, "show", failed)
    assert [run[fact] for fact in ("name", "user", "exit_code")] == [name, USER, "3:0"]
    assert run["hosts"] == ["n01", "n02"]
    facts = json.loads(cluster.jobstats("export", failed, "--accounting=sacct", "--format=json"))[
        "facts"
    ]
    assert (facts["memory_request"], facts["time_limit"]) == (str(200 * 2**20), "300")

    [task] = ask(cluster, "show", f"{array}_1")
    [same] = ask(cluster, "show", int(array) + 1)
    assert (task["start"], task["hosts"], task["state"]) == (
        same["start"],
        same["hosts"],
        "COMPLETED",
    )
    assert task["quality"]["samples"] >= 2  # which the hooks stored under the raw id


def test_a_user_whom_slurm_does_not_know_has_no_jobs(cluster):
    said = cluster.run("sh", "-c", f"sacct --user={USER},nosuch,other 2>&1 || true")
    assert "Invalid user id: nosuch\n" in said  # by which the reader knows whom to leave out
    assert ask(cluster, "list", "--user", "nosuch") == []


def test_an_array_has_the_tasks_that_wait_or_were_cancelled(cluster):
    def counts():
        words = "show", f"array:{array}", "--accounting=sacct", "--format=json"
        answer = cluster.run(cluster.prefix / "bin/jobstats", *words, check=False)
        found = json.loads(answer)["task_counts"] if answer.startswith("{") else {}
        return {name: count for name, count in found.items() if count and name != "unsampled"}

    array = cluster.submit("sleep 300", "--array=1-9%1")
    eventually(lambda: counts() == {"running": 1, "pending": 8}, timeout=60)
    cluster.run("scancel", "--state=PENDING", array)
    cluster.run("scancel", array)
    cluster.wait()
    eventually(lambda: counts() == {"failed": 1, "cancelled": 8}, timeout=60)


def test_slurm_names_the_steps(cluster):
    job = cluster.submit("srun -J 'a|b' load 0.5 30 2; srun sh -c 'exit 4'", "--mem=200M")
    cluster.wait()
    eventually(lambda: ask(cluster, "show", job)[0].get("state") == "FAILED", timeout=60)
    steps = {step["step"]: step for step in ask(cluster, "show", job)[0]["steps"]}
    assert [steps["0"][name] for name in ("name", "state", "program")] == [
        "a|b",
        "COMPLETED",
        "load",
    ]
    assert 0.45 <= steps["0"]["cpu_seconds"] < 1
    [failed] = ask(cluster, "show", f"{job}.1")
    assert (failed["state"], failed["exit_code"]) == ("FAILED", "4:0")
