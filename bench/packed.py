#!/usr/bin/python3
"""How fast packed files are read: Stampede's, and those of a simulated cluster."""

import argparse
import gzip
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

SOURCE = Path(__file__).resolve().parents[1]
STAMPEDE_JOB, SIMULATED_JOB = "1835740", "1000"
DAY, CORES = 86400, 16

Command = Sequence[str | Path | int]


class Cost(NamedTuple):
    cpu: float
    wall: float
    mebibytes: float


def output_of(command: Command) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def cost_of(command: Command) -> Cost:
    start = time.monotonic()
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss / 1024)


def median_costs(commands: Sequence[Command], repeats: int) -> list[Cost]:
    """The commands take turns, so that a change in the machine's pace hits all alike."""
    rounds = [[cost_of(command) for command in commands] for _ in range(repeats)]
    return [
        Cost(*(float(statistics.median(figures)) for figures in zip(*costs, strict=True)))
        for costs in zip(*rounds, strict=True)
    ]


def time_show(jobstats: Path, originals: Sequence[Path], packed: Path, repeats: int) -> None:
    show: Command = [jobstats, "show", STAMPEDE_JOB, "-a", packed, "--index"]
    indexed = [*show, packed.parent / "index"]
    time.sleep(0.05)  # The index does not trust a file that has only just been written.
    cost_of(indexed)
    commands: list[Command] = [["gzip", "-dc", *originals], [jobstats, "--version"]]
    theirs, start, *ours = median_costs([*commands, [*show, "none"], indexed], repeats)
    print(f"gzip -dc: {theirs.cpu * 1e3:.1f} ms; starting jobstats: {start.cpu * 1e3:.2f} ms")
    for name, cost in zip(("no index", "with the index"), ours, strict=True):
        spent = cost.cpu - start.cpu
        print(f"show, {name}: {spent * 1e3:.2f} ms more, {spent / theirs.cpu:.3f} of gzip")


def zstd_speed(text: Path) -> float:
    """Bytes a second, or 0 if zstd, which goes by the clock on the wall, had to share its CPU."""
    before = os.times()
    report = subprocess.run(
        ["zstd", "-b3", "-i1", text], check=True, capture_output=True, text=True
    )
    after = os.times()
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    speed = re.findall(r"MB/s,? +([\d.]+) MB/s", report.stdout + report.stderr)[-1]
    return float(speed) * 1e6 if cpu > 0.95 * (after.elapsed - before.elapsed) else 0.0


def time_decoding(driver: Path, originals: Sequence[Path], packed: Path) -> None:
    texts: list[bytes] = []
    for path in originals:  # One is a copy of another, and would count once for jobstats.
        if (day := gzip.decompress(path.read_bytes())) in texts:
            (packed / "archive" / path.parent.name / f"{path.stem}.jsp").unlink()
        else:
            texts.append(day)
    n_values = sum(
        len(line.split()) - 2 for text in texts for line in text.splitlines() if line[:1].islower()
    )
    text = packed.parent / "text"
    text.write_bytes(b"".join(texts))
    theirs = ours = 0.0
    for _ in range(3):  # Each side's best counts, as it does within zstd -b.
        theirs = max(theirs, zstd_speed(text) / text.stat().st_size * n_values)
        _, seconds, n_read = output_of([driver, "whole", packed, STAMPEDE_JOB, 200]).split()
        if int(n_read) != n_values:
            sys.exit(f"jobstats read {n_read} of {n_values} values")
        ours = max(ours, n_values / float(seconds))
    size = sum(path.stat().st_size for path in packed.rglob("*.jsp"))
    print(f"{n_values} values, in {size / n_values:.3f} bytes each")
    print(f"decoding and correcting: {ours / 1e6:.0f} M values/s")
    if not theirs:
        sys.exit("the machine is too busy to time zstd -b3")
    print(f"zstd -b3 decompresses {theirs / 1e6:.0f} M values/s; ours is {ours / theirs:.2f} x")


def bench_stampede(options: argparse.Namespace, folder: Path) -> None:
    data, packed = options.data / "stampede", folder / "stampede"
    originals = sorted(data.glob("archive/*/*.gz"))
    if not originals:
        sys.exit(f"{options.data} does not hold the Stampede files")
    output_of([options.jobstats, "pack", data / "archive", "-o", packed / "archive"])
    shutil.copy(data / "tacc_jobs_completed", packed)
    shutil.copytree(data / "2013", packed / "2013")
    time_show(options.jobstats, originals, packed, 10 * options.repeats + 1)
    time_decoding(options.driver, originals, packed)


def simulate(options: argparse.Namespace, archive: Path) -> dict[str, int]:
    """Writes the archive on all cores, unless it is there, and gives the true values."""
    kept = archive.with_suffix(".json")
    if not kept.exists():
        command = [options.build / "tests/helper-cluster", archive, "--packed"]
        share = -(-options.hosts // len(os.sched_getaffinity(0)))
        writers = [
            subprocess.Popen(
                [
                    *command,
                    f"--interval={options.interval}",
                    f"--first-host={first}",
                    f"--hosts={min(share, options.hosts - first)}",
                ],
                stdout=subprocess.PIPE,
            )
            for first in range(0, options.hosts, share)
        ]
        parts = [json.loads(writer.communicate()[0]) for writer in writers]
        truth = {name: sum(part[name] for part in parts) for name in parts[0]}
        truth["memory_peak"] = max(part["memory_peak"] for part in parts)
        kept.write_text(json.dumps(truth))
    return dict(json.loads(kept.read_text()))


def check_summary(shown: dict[str, Any], truth: dict[str, int], n_hosts: int) -> None:
    expected = {
        "cpu_usage": truth["cpu_ticks"] / (100 * DAY * CORES * n_hosts),
        "flops": truth["flops"] / DAY,
        "memory_bandwidth": truth["memory_bytes"] / DAY,
        "ethernet_traffic": truth["ethernet_bytes"] / DAY,
        "cpi": truth["cycles"] / truth["instructions"],
        "memory_peak": truth["memory_peak"],
    }
    worst = max(abs(shown["metrics"][name]["value"] / true - 1) for name, true in expected.items())
    counted = {kind: count for kind, count in shown["quality"]["corrections"].items() if count}
    print(f"summary: off the truth by at most {worst:.1e}; {counted} for {truth['wraps']} wraps")
    if worst > 1e-12 or counted != {"wrap": truth["wraps"]}:
        sys.exit("the summary is wrong")


def bench_cluster(options: argparse.Namespace, folder: Path) -> None:
    n_hosts = options.hosts
    archive: Path = (options.keep or folder) / f"cluster-{n_hosts}-{options.interval}"
    truth = simulate(options, archive)
    size = sum(path.stat().st_size for path in archive.rglob("*.jsp"))
    print(f"{n_hosts} hosts: {truth['values']} values, in {size / truth['values']:.2f} bytes each")
    for number in range(n_hosts // 10):
        shutil.copytree(archive / f"n{number}", folder / f"tenth/n{number}")

    show: Command = [options.jobstats, "show", SIMULATED_JOB, "--index=none", "--format=json", "-a"]
    check_summary(json.loads(output_of([*show, archive])), truth, n_hosts)
    cases = (folder / "tenth", 1), (archive, 1), (archive, 2)
    commands = [[*show, path, "--threads", threads] for path, threads in cases]
    tenth, one, two = median_costs(commands, options.repeats)
    print(f"one thread: {one.wall:.2f} s, {one.cpu:.2f} s of CPU time, {one.mebibytes:.0f} MiB")
    print(f"two threads: {two.wall:.2f} s, {two.cpu:.2f} s of CPU time, {two.mebibytes:.0f} MiB")
    print(f"two threads are {one.wall / two.wall:.2f} x as fast")
    print(f"10 x the hosts take {one.cpu / tenth.cpu:.1f} x the CPU time")
    for key in ("cpu", "user"), ("hw_core", "CYCLES"), ("hw_core", "FLOPS"):
        command = [options.driver, "key", archive, SIMULATED_JOB, 2, *key]
        finding, part, whole = map(float, output_of(command).split())
        print(
            f"{' '.join(key)}: {part:.3f} s, {part / whole:.1%} of reading all ({whole:.2f} s);",
            f"{(finding + part) / (finding + whole):.1%} with finding the job in both",
        )


def main() -> None:
    data = os.environ.get("JOBSTATS_TEST_DATA", SOURCE.parent / "shared/data")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("stampede", "cluster"))
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--data", type=Path, default=data, help="the folder that holds stampede/")
    parser.add_argument("--hosts", type=int, default=1000)
    parser.add_argument("--interval", type=int, default=600, help="seconds between samples")
    parser.add_argument("--keep", type=Path, help="a folder to keep the simulated archive in")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    options.jobstats = options.build / "install/bin/jobstats"
    options.driver = options.build / "bench/read-packed"
    output_of(["make", "-sC", options.build, "bench/read-packed", "tests/helper-cluster"])
    with tempfile.TemporaryDirectory() as folder:
        (bench_stampede if options.part == "stampede" else bench_cluster)(options, Path(folder))


if __name__ == "__main__":
    main()
