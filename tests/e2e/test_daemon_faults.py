"""jobstatsd killed, crowded, short of memory, on clocks that jump, and left running for a month."""

import json
import os
import random
import re
import subprocess
import threading
from pathlib import Path

import live_file
import pytest
from faults import rounds, shimmed, some
from sampled_node import OS_SOURCES, SANITIZED, Clocks, eventually, proc_stat, request

DAY = 86400


def marks(node):
    return [(kind, job) for sample in node.samples() for kind, job, _ in sample.marks]


def launch(node, interval, **how):
    command = [node.jobstatsd.path, *node.arguments(interval=interval)]
    with node.log.open("a") as log:
        node.daemons.append(subprocess.Popen(command, stderr=log, **how))
    return node.daemons[-1]


def test_kill_9_at_random_moments(node, jobstats):
    node("collect")
    chance, acknowledged, stored = random.Random(1), [], {}
    for turn in range(rounds(20)):
        daemon = launch(node, interval=0.002)
        if turn % 4:  # the rest are killed as they start
            eventually(lambda: request(node, "collect"))
        killer = threading.Timer(chance.uniform(0, 0.01), daemon.kill)
        killer.start()
        number = 0
        while daemon.poll() is None:
            verb, job = ("begin", "end", "rotate")[number % 3], f"{turn}.{number // 3}"
            if verb == "rotate":
                request(node, "rotate" if number % 30 == 29 else "collect")
            elif request(node, verb, job):
                acknowledged.append((verb, job))
            number += 1
        killer.join()
        for file in node.files()[-3:]:
            now = list(live_file.frames(file.read_bytes()))
            assert now[: len(stored.get(file, []))] == stored.get(file, [])
            stored[file] = now

    last = node.collect()
    recorded = marks(node)
    assert acknowledged and set(acknowledged) <= set(recorded)
    ended = {job for verb, job in acknowledged if verb == "end"}
    assert not ended & set(last.jobs)
    still_open = {job for verb, job in acknowledged if ("end", job) not in set(recorded)}
    assert still_open <= set(last.jobs)
    problems = jobstats("check", node.spool, "--format=csv", status=None).stdout.splitlines()[1:]
    assert {line.split(",")[0] for line in problems} <= {"cut_short", "gap"}, problems


@pytest.mark.parametrize("with_daemon", [True, False])
def test_200_hooks_at_once(node, with_daemon):
    count = 20 if SANITIZED else 200
    node.start() if with_daemon else node("collect")
    for verb in ("begin", "end"):
        gate, opener = os.pipe()
        command = ["sh", "-c", 'read -r _; exec "$@"', "sh", node.jobstatsd.path, *node.arguments()]
        hooks = {
            str(job): subprocess.Popen(
                [*command, verb, str(job)], stdin=gate, stderr=subprocess.PIPE
            )
            for job in range(count)
        }
        os.close(opener)
        os.close(gate)
        errors = {job: hook.communicate(timeout=60)[1] for job, hook in hooks.items()}
        # On a busy machine some run out of time, since a hook must not linger. They then say so.
        done = {job for job, hook in hooks.items() if hook.returncode == 0}
        assert done and all(errors[job] for job in hooks.keys() - done)
        node("collect")
        recorded = [job for kind, job in marks(node) if kind == verb]
        assert done <= set(recorded) and len(recorded) == len(set(recorded))
        print(f"{len(done)} of {count} were served in time")


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's own threads would meet the fault")
def test_each_allocation_failing(node, build, tmp_path):
    counter = tmp_path / "allocations"
    node.options["sources"] = OS_SOURCES
    node("collect")

    def serve(point):
        counter.write_bytes(bytes(8))
        environment = shimmed(build, SHIM_ALLOCATIONS=counter, SHIM_FAIL=point)
        daemon = launch(node, interval=3600, env=environment)
        eventually(lambda: daemon.poll() is not None or request(node, "status"))
        served = [(verb, str(point)) for verb in ("begin", "end") if request(node, verb, point)]
        recovered = request(node, "collect") or request(node, "collect")
        if daemon.poll() is not None:
            assert node.daemons.pop().returncode == 1 and not served, point
        else:
            assert recovered, point
            node.stop()
        return served

    served = serve(0)
    calls = int.from_bytes(counter.read_bytes(), "little")
    for point in some(range(1, calls + 1), 20):
        served += serve(point)
    assert len(served) > 2 and set(served) <= set(marks(node))


@pytest.mark.parametrize("step", [-DAY, -450, 450, DAY])
def test_a_clock_step_bends_no_rate(node, jobstats, tmp_path, step):
    clocks = Clocks(node, tmp_path)
    node.put("proc/sys/kernel/random/boot_id", "first\n")
    node.put("proc/stat", proc_stat({0: 0}))
    node.start(interval=1000, env=clocks.environment)
    for row, verb in enumerate(["begin", "collect", "collect", "collect", "collect", "end"]):
        node.put("proc/stat", proc_stat({0: row * 1000 * 50}))
        clocks.request(verb, "" if verb == "collect" else "1")
        clocks.move(1000, step if row == 2 else 0)
    shown = json.loads(jobstats("show", "1", "-a", node.spool, "--format=json").stdout)
    assert (shown["runs"], shown["quality"]["clock_steps"]) == (1, 1)
    assert shown["metrics"]["cpu_usage"]["value"] == pytest.approx(0.5, 0.01)


def test_a_reboot_in_mid_job(node, jobstats, tmp_path):
    clocks = Clocks(node, tmp_path)
    node.put("proc/sys/kernel/random/boot_id", "first\n")
    node.put("proc/stat", proc_stat({0: 0}))
    daemon = node.start(interval=DAY, env=clocks.environment)
    clocks.request("begin", "1")
    clocks.move(1000)
    node.put("proc/stat", proc_stat({0: 50_000}))
    clocks.request("collect")
    daemon.kill()
    daemon.wait()
    with node.files()[-1].open("ab") as torn:
        torn.write(bytes(300))  # the size had reached the disk, but not the data

    node.put("proc/sys/kernel/random/boot_id", "second\n")
    node.put("proc/stat", proc_stat({0: 70_000}))
    clocks.move(1000)
    node.start(interval=DAY, env=clocks.environment)
    clocks.request("collect")
    done = jobstats("show", "1", "-a", node.spool, "--format=json")
    shown = json.loads(done.stdout)
    assert shown["end"] - shown["start"] == pytest.approx(1000, 0.05)
    assert shown["metrics"]["cpu_usage"]["value"] == pytest.approx(0.5, 0.05)
    assert node.files()[0].name in done.stderr


@pytest.mark.skipif(SANITIZED, reason="the sanitizer holds on to what is freed")
def test_a_month_leaves_memory_and_descriptors_flat(node, jobstats, tmp_path):
    """A job an hour, each with a cgroup and a network device of its own."""
    samples_an_hour = min(rounds(2), 120)
    clocks = Clocks(node, tmp_path)
    node.options["sources"] = "cpu,net,cgroup"
    node.put("proc/stat", proc_stat({0: 0}))
    cgroups = node.root / "sys/fs/cgroup/system.slice/slurmstepd.scope"
    cgroups.mkdir(parents=True)
    daemon = node.start(interval=DAY, env=clocks.environment)

    def live(day):
        for job in range(24 * day + 1, 24 * day + 25):
            clocks.request("begin", job)
            stat = node.put("stage/cpu.stat", f"user_usec {job}\n")
            cgroup = stat.parent.rename(cgroups / f"job_{job}")
            node.put("proc/net/dev", f"\n\nveth{job}:{' 1' * 16}\n")
            for _ in range(samples_an_hour):
                clocks.move(3600 // samples_an_hour)
                clocks.request("collect")
            (cgroup / "cpu.stat").unlink()
            cgroup.rmdir()
            clocks.request("end", job)
        status = Path(f"/proc/{daemon.pid}/status").read_text()
        held = int(re.search(r"VmData:\s*(\d+)", status)[1])
        return held, len(os.listdir(f"/proc/{daemon.pid}/fd"))

    memory, descriptors = zip(*map(live, range(30)), strict=True)
    assert max(memory[20:]) <= max(memory[:10]) + 256, memory  # KiB: two steps of the heap
    assert min(descriptors[20:]) <= min(descriptors[:10]), descriptors
    assert len(node.files()) >= 30
    listed = jobstats("list", "-a", node.spool, "--format=csv").stdout.splitlines()[1:]
    assert len({line.split(",")[0].split("@")[0] for line in listed}) == 720


@pytest.mark.system
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_read_only_spool(node, jobstats, tmp_path):
    node("begin", "1")
    mount = 'mount --bind -o ro "$0" "$0" && echo && read -r _'
    command = ["unshare", "-m", "sh", "-c", mount, node.spool]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        writable, node.spool = node.spool, Path(f"/proc/{holder.pid}/root{node.spool}")
        for verb in ([], ["end", "1"]):
            assert "Read-only file system" in node(*verb, status=1).stderr
        assert "Job 1" in jobstats("show", "1", "-a", node.spool).stdout
    node.spool = writable
    assert list(node.collect().jobs) == ["1"]
