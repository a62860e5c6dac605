"""Jobs on a real Slurm cluster. Each is far shorter than the sampling interval of 30 s.

They hold their memory for 3 s, since the kernel may bring memory.stat up to date only every 2 s.
"""

import csv
import io
import json
import os
import signal
import subprocess

import pytest
from profiled import BRISK, Profile, await_attached, compile_workload, started
from sampled_node import eventually
from servers import Nginx, find_program
from slurm_cluster import INSIDE, NODES, UID, USER, child_of

pytestmark = pytest.mark.system

MIB = 2**20
OVERHEAD = 0.35  # seconds of CPU time: the shell, srun, and the end of a process


@pytest.fixture(autouse=True)
def no_node_is_drained(cluster):
    yield
    cluster.wait()
    eventually(lambda: cluster.node_states() == dict.fromkeys(NODES, "idle"))


def series(cluster, job, type_name, key):
    """Each host's and device's values."""
    text = cluster.jobstats("series", job, type_name, key, "--align=none", "--format=csv")
    found = {}
    for row in csv.DictReader(io.StringIO(text)):
        if row["value"]:
            found.setdefault((row["host"], row["device"]), []).append(int(row["value"]))
    return found


def cpu_seconds(cluster, job, host):
    rows = [series(cluster, job, "job", key) for key in ("user", "system")]
    return sum(row[host, job.split("@")[0]][-1] for row in rows) / 1e6


def about(seconds):
    return pytest.approx(seconds + OVERHEAD / 2 - 0.05, abs=OVERHEAD / 2 + 0.05)


def check_figures(cluster, job, seconds, mebibytes, cores=1):
    shown = cluster.show(job)
    usage = shown["metrics"]["cpu_usage"]
    assert shown["quality"]["cores"] == cores
    assert usage["value"] * cores * (shown["end"] - shown["start"]) == about(seconds)
    assert "bound" not in usage and "shared" not in usage
    assert "bound" not in shown["metrics"]["memory_peak"]
    assert mebibytes <= shown["metrics"]["memory_peak"]["value"] / MIB < mebibytes + 30
    return shown


def test_a_job_on_two_nodes(cluster):
    script = "srun sh -c 'exec load $((1 + SLURM_NODEID)) $((50 + 100 * SLURM_NODEID)) 3'; exit 3"
    job = cluster.submit(script, "--nodes=2", "--account=physics")
    cluster.wait()
    shown = cluster.show(job)
    assert shown["hosts"] == ["n01", "n02"] and shown["runs"] == 1
    assert shown["quality"]["cores"] == 2
    assert cpu_seconds(cluster, job, "n01") == about(1)
    assert cpu_seconds(cluster, job, "n02") == about(2)
    assert 150 <= shown["metrics"]["memory_peak"]["value"] / MIB < 180
    told = {"user": USER, "uid": str(UID), "account": "physics", "partition": "main"}
    for node in NODES:
        assert cluster.samples(node, job)[0].jobs[job]["cluster"] == "test"
        last = cluster.samples(node, job)[-1]
        assert last.marked("end") == [(job, "")]
        assert last.jobs[job].items() >= {**told, "exit_code": "3:0", "program": "load"}.items()


def test_two_jobs_share_a_node(cluster):
    asleep = cluster.submit("load 0 200; load 0 200 4", "-w", "n01", "--mem=500")
    busy = cluster.submit("load 2 60 1.5", "-w", "n01", "--mem=300")
    cluster.wait()
    assert check_figures(cluster, busy, 2, 60)["quality"]["shared_hosts"] == 1
    shown = cluster.show(asleep)
    assert 200 <= shown["metrics"]["memory_peak"]["value"] / MIB < 230
    assert cpu_seconds(cluster, asleep, "n01") < 1.5
    cores = [set(series(cluster, job, "cpu", "user")) for job in (asleep, busy)]
    assert len(cores[0]) == len(cores[1]) == 1 and cores[0] != cores[1]
    for job, limit in [(asleep, 500), (busy, 300)]:
        assert series(cluster, job, "job", "limit")["n01", job][-1] == limit * MIB
    assert max(series(cluster, busy, "procs", "cpus")["n01", f"{busy}/load"]) == 1


def test_each_task_of_an_array_is_a_job(cluster):
    array = cluster.submit("load 0.5 $((40 * SLURM_ARRAY_TASK_ID)) 3", "--array=1-3")
    cluster.wait()
    tasks = cluster.describe(array)
    assert len(tasks) == 3
    for task in tasks:
        shown = check_figures(cluster, task["JobId"], 0.5, 40 * int(task["ArrayTaskId"]))
        assert shown["hosts"] == [task["NodeList"]]


def test_steps_add_up_though_the_cgroup_goes_between_them(cluster):
    step = "srun -N1 -n1 -w n02 load 0.6 10"
    job = cluster.submit(f"{step}; sleep 0.5; {step}; {step}", "--nodes=2")
    cluster.wait()
    assert cpu_seconds(cluster, job, "n02") == about(1.8)


def test_a_requeued_job_is_two_runs(cluster):
    first = "load 1 100 3; touch ran-$SLURM_JOB_ID; sleep 100"
    script = f'if [ "$SLURM_RESTART_COUNT" ]; then load 0.5 30 3; else {first}; fi'
    job = cluster.submit(script, "--requeue")
    eventually((cluster.folder / f"home/ran-{job}").exists, timeout=60)
    cluster.run("scontrol", "requeue", job)
    eventually(lambda: cluster.describe(job)[0]["JobState"] == "PENDING")
    # slurmd refuses a job that starts again within the second in which it was killed.
    cluster.run("scontrol", "update", f"job={job}", "StartTime=now+1")
    cluster.wait()
    assert check_figures(cluster, job, 0.5, 30)["run"] == 2
    assert check_figures(cluster, f"{job}@1", 1, 100)["runs"] == 2


def test_an_oom_kill(cluster):
    job = cluster.submit("exec load 0 400", "-w", "n01", "--mem=100")
    cluster.wait()
    assert cluster.describe(job)[0]["JobState"] == "OUT_OF_MEMORY"
    assert series(cluster, job, "job", "oom_kills")["n01", job][-1] == 1
    assert series(cluster, job, "job", "peak")["n01", job][-1] == pytest.approx(100 * MIB, 0.01)


def test_a_job_while_the_daemon_is_down(cluster):
    cluster.stop_daemon("n02")
    job = cluster.submit("load 1 20", "-w", "n02")
    cluster.wait()
    cluster.start_daemon("n02")
    shown = cluster.show(job)
    assert shown["hosts"] == ["n02"] and shown["quality"]["samples"] == 2
    # Its cgroup was never seen, so these are the node's figures.
    core_seconds = shown["quality"]["cores"] * (shown["end"] - shown["start"])
    assert shown["metrics"]["cpu_usage"]["value"] * core_seconds > 0.9


def test_the_daemon_restarts_during_a_job(cluster):
    script = "load 0.5 10; touch half; until [ -e go ]; do sleep 0.2; done; load 1 80 3"
    job = cluster.submit(script, "-w", "n01")
    eventually((cluster.folder / "home/half").exists, timeout=60)
    cluster.stop_daemon("n01")
    cluster.start_daemon("n01")
    (cluster.folder / "home/go").touch()
    cluster.wait()
    assert check_figures(cluster, job, 1.5, 80)["runs"] == 1


def test_a_stopped_daemon_holds_up_no_job(cluster):
    daemon = child_of(cluster.daemons["n02"])
    os.kill(daemon, signal.SIGSTOP)
    try:
        job = cluster.submit("true", "-w", "n02")
        cluster.wait()
    finally:
        os.kill(daemon, signal.SIGCONT)
        cluster.daemons["n02"].send_signal(signal.SIGCONT)  # nsenter stops when its child does
    assert cluster.describe(job)[0]["JobState"] == "COMPLETED"
    eventually(lambda: any(s.marked("end") for s in cluster.samples("n02", job)))


def test_a_job_is_profiled_with_a_step_that_starts_later(cluster, prefix):
    compile_workload(cluster.folder / "bin/workload")
    home = cluster.folder / "home"
    steps = (
        "workload early .1; touch idle; until [ -e go ]; do sleep .1; done; srun workload late 100"
    )
    job = cluster.submit(steps)
    eventually((home / "idle").exists)
    words = "--job", job, *BRISK, "--format=json", "--folded", f"{INSIDE}/folded"
    with started(*cluster.inside([prefix / "bin/jobstats", "profile", *words])) as profiler:
        try:
            eventually(lambda: subprocess.run(["pgrep", "-P", str(profiler.pid)]).returncode == 0)
            await_attached(child_of(profiler))
            (home / "go").touch()
            # Some seconds of its CPU time are several of the profiler's looks at the job.
            busy = "ps", "-C", "workload", "-o", "cputimes="
            eventually(lambda: int(cluster.run(*busy, check=False) or 0) >= 3, timeout=90)
        finally:
            cluster.run("scancel", job)
        text, problems = profiler.communicate(timeout=60)
    assert profiler.returncode == 0, problems
    found = Profile(text, (cluster.folder / "folded").read_text())
    assert found.callers("late").startswith("workload;_start;") and not found.through("early")


def test_a_job_is_in_the_archive_just_after_it_ends(cluster):
    """The period is a day, so it is the job's end that sets the shipper going."""
    (cluster.folder / "web").mkdir()
    web = Nginx(cluster.folder / "web")
    place, config = web.place(), cluster.folder / "etc/ship.conf"
    config.write_text(f"[ship]\nto = {place}\nperiod = 1d\n[store]\nca_file = {web.certificate}\n")
    cluster.spawn("nginx", find_program("nginx"), "-p", web.folder, "-c", "nginx.conf")
    eventually((web.folder / "nginx.pid").exists)
    (cluster.spool / ".ship-now").unlink(missing_ok=True)
    watcher = cluster.spawn(
        "ship", cluster.prefix / "bin/jobstats-ship", "--config", config, "--watch"
    )
    job = cluster.submit("srun true", "--nodes=2")
    cluster.wait()
    on_the_nodes = cluster.show(job)

    def is_there():
        asked = ("show", job, "--format=json", "--config", config, "-a", place, "--index=none")
        text = cluster.run(cluster.prefix / "bin/jobstats", *asked, check=False)
        compared = ("hosts", "start", "end", "running", "metrics")
        return text and all(json.loads(text)[name] == on_the_nodes[name] for name in compared)

    try:
        eventually(is_there)
    finally:
        os.kill(child_of(watcher), signal.SIGTERM)
    assert on_the_nodes["hosts"] == list(NODES) and not on_the_nodes["running"]


def test_steps_have_their_own_figures(cluster):
    job = cluster.submit(
        "srun -N2 -n2 load 0.5 20 2; srun -N1 -n1 load 1 100 3", "-N2", "--mem=300"
    )
    cluster.wait()
    run = cluster.show(job)
    steps = {step["step"]: step for step in run["steps"]}
    assert run["program"] == steps["1"]["program"] == "load"
    assert [(steps[n]["nodes"], steps[n]["ranks"]) for n in "01"] == [(2, 2), (1, 1)]
    for number, held in (("0", 20), ("1", 100)):
        assert 0.9 <= steps[number]["cpu_seconds"] <= 1 + 2 * OVERHEAD
        step = cluster.show(f"{job}.{number}")
        assert held * MIB <= step["metrics"]["memory_peak"]["value"] <= (held + 30) * MIB
        assert step["metrics"]["cpu_usage"]["value"] == pytest.approx(
            steps[number]["cpu_usage"], rel=0.1
        )
