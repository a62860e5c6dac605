#!/usr/bin/python3
"""What shipping a day's file costs: 720 runs, each after four more samples, and then its packing.

The samples are this host's, taken a millisecond apart. The archive is a folder.

    bench/ship_cost.py [PREFIX]
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS, SAMPLES_A_RUN = 720, 4
SAMPLE_FRAME = 4


def sample_ends(data: bytes) -> list[int]:
    ends, at = [], 0
    while at + 18 <= len(data):
        kind = data[at + 17]
        at += 16 + int.from_bytes(data[at + 7 : at + 11], "big")
        if kind == SAMPLE_FRAME and at <= len(data):
            ends.append(at)
    return ends


def record_day(programs: Path, spool: Path) -> bytes:
    options = ["--config=/dev/null", f"--spool={spool}", "--interval=0.001"]
    data = b""
    with subprocess.Popen([str(programs / "jobstatsd"), *options]) as daemon:
        try:
            while len(sample_ends(data)) < RUNS * SAMPLES_A_RUN and daemon.poll() is None:
                time.sleep(1)
                data = b"".join(file.read_bytes() for file in sorted(spool.glob("*/*.jsl")))
        finally:
            daemon.terminate()
    return data


def cpu_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(programs: Path, folder: Path) -> None:
    data = record_day(programs, folder / "recorded")
    host, there = folder / "spool/n01", folder / "archive/n01"
    host.mkdir(parents=True)
    ship = [str(programs / "jobstats-ship"), "--config=/dev/null"]
    ship += [f"--spool={host.parent}", f"--to={there.parent}"]
    start = int(time.time())
    versions: set[tuple[str, int]] = set()
    costs, counts, written = [], [], 0
    for end in sample_ends(data)[SAMPLES_A_RUN - 1 :: SAMPLES_A_RUN][:RUNS]:
        with (host / f"{start}.jsl").open("ab") as file:
            written += file.write(data[written:end])
        costs.append(cpu_seconds(ship))
        segments = {(file.name, file.stat().st_size) for file in there.iterdir()}
        versions |= segments
        counts.append(len(segments))
    (host / f"{start + 1}.jsl").touch()
    packing = cpu_seconds(ship)

    first, last = (1000 * statistics.median(part) for part in (costs[:50], costs[-50:]))
    packed = (there / f"{start}.jsp").stat().st_size
    print(f"live file: {written} bytes; packed: {packed}")
    print(f"sent as segments: {sum(size for _, size in versions) / written:.2f} x the live file")
    print(
        f"segments in the archive: {statistics.mean(counts):.0f} on average, {max(counts)} at most"
    )
    print(f"CPU time of a run: {first:.1f} ms early, {last:.1f} ms late ({last / first:.2f} x)")
    print(f"CPU time of the run that packs: {1000 * packing:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(sys.argv[1] if len(sys.argv) > 1 else "build/install") / "bin", Path(scratch))
