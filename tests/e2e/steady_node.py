"""Writes a node's live files, from docs/formats.md, for a made-up machine with known rates."""

import time
import zlib

import msgpack

STEP = 30
GIB = 2**30
GAUGE, COUNTER = 0, 1


def frame(body):
    body = msgpack.packb(body, unicode_errors="surrogateescape")
    size = len(body).to_bytes(4, "big")
    checksum = zlib.crc32(size + body).to_bytes(4, "big")
    return bytes.fromhex("94ce4a5300f5ce") + size + b"\xce" + checksum + body


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def section(cells):
    absent = [cell for cell, value in enumerate(cells) if value is None]
    data = varint(2 * len(absent))
    data += b"".join(varint(b - a - 1) for a, b in zip([-1, *absent], absent, strict=False))
    bitmap = sum(1 << cell for cell, value in enumerate(cells) if value)
    data += bitmap.to_bytes((len(cells) + 7) // 8, "little")
    data += b"".join(varint(2 * v if v < 2**63 else 2 * (2**64 - v) - 1) for v in cells if v)
    return varint(len(data)) + data


def counters(names, *details):
    return [[name, COUNTER, *details] for name in names.split()]


def gauges(names, *details):
    return [[name, GAUGE, *details] for name in names.split()]


def event(name, adds, group):
    timers = {"enabled": f"enabled_{group}", "running": f"running_{group}"}
    return [name, COUNTER, "", 1, 64, {"event": name, "adds": adds, **timers}]


def steady(t):
    """Type to its keys and its devices' values, after t seconds. Job 7 has CPUs 0 and 1 at 75%,
    and job 8 the other two at 25%. Floating-point events have the counters half of the time."""
    share, ns = [3, 3, 1, 1], 10**9 * t
    events = [event("cyc", "CYCLES", 0), event("ins", "INSTRUCTIONS", 0)]
    events += [event("FP_1", "FLOPS", 1), event("FP_4", "FLOPS*4 VECTOR_FLOPS*4", 1)]
    return {
        "cpu": (
            counters("user nice system idle", "cs"),
            {str(n): [20 * s * t, 0, 5 * s * t, (100 - 25 * s) * t] for n, s in enumerate(share)},
        ),
        "hw_core": (
            events + counters("enabled_0 running_0 enabled_1 running_1", "ns"),
            {
                str(n): [2 * ns, s * ns, s * ns // 2, s * ns // 4, ns, ns, ns, ns // 2]
                for n, s in enumerate(share)
            },
        ),
        "job": (
            counters("user system", "us") + gauges("anon shmem limit", "B"),
            {
                "7": [1_400_000 * t, 100_000 * t, 2 * GIB, GIB, 4 * GIB],
                "8": [500_000 * t, 0, GIB, 0, None],
            },
        ),
        "mem": (
            gauges("MemTotal MemUsed FilePages Slab", "B", 1024),
            {node: [8 * 2**20, 5 * 2**20, 2 * 2**20, 2**20] for node in "01"},
        ),
        "imc": (
            counters("read_bytes write_bytes", "B", 64),
            {channel: [10**7 * t, 10**6 * t] for channel in ("0/imc/0", "0/imc/1")},
        ),
        "ib": (  # it wraps every few samples
            counters("port_rcv_data port_xmit_data", "B", 4, 32),
            {"mlx5_0/1": [40_000_000 * t % 2**32, 1000 * t]},
        ),
        "net": (counters("rx_bytes tx_bytes", "B"), {"eth0": [1000 * t + 10**9, t], "lo": [t, t]}),
        "osc": (counters("read_bytes write_bytes", "B"), {"a": [300 * t, t], "b": [200 * t, t]}),
        "energy": (counters("package dram", "uJ"), {"0": [90 * 10**6 * t, 10 * 10**6 * t]}),
        "gpu": (
            gauges("utilization memory_used power"),
            {"GPU-a": [80, GIB, 200_000], "GPU-b": [40, GIB, 100_000], "GPU-c": [None, 0, 50_000]},
        ),
    }


def with_devices(t):
    """As `steady`, on a node that also has GPFS, a power meter, and GPUs that tell more."""
    gpus = {"GPU-a": [80, GIB, 200_000, 1, 0, 0], "GPU-b": [40, GIB, 150_000, 0, 0, 0]}
    throttling = "throttled_heat throttled_hardware throttled_power"
    return steady(t) | {
        "gpu": (gauges(f"utilization memory_used power {throttling}"), gpus),
        "gpu_activity": (
            counters("sm tensor memory", "us"),
            {"GPU-a": [600_000 * t, 200_000 * t, 0], "GPU-b": [200_000 * t, 0, 100_000 * t]},
        ),
        "gpfs": (counters("read_bytes write_bytes", "B"), {"a": [70 * t, t], "b": [30 * t, 0]}),
        "power": (gauges("power", "mW"), {"node": [900_000], "cpu": [100_000]}),
        "job_energy": (counters("energy", "mJ"), {"7": [700_000 * t], "8": [150_000 * t]}),
    }


JOBS = {
    "7": {"user": "ada", "account": "physics", "cpus": "0-1", "gpus": "GPU-a,GPU-b"},
    "8": {"user": "bob", "cpus": "2-3", "gpus": "none"},
}


class SteadyNode:
    """Its sample number `count` falls on the present."""

    def __init__(self, spool, host, count):
        self.host, self.folder, self.n_samples = host, spool / host, 0
        self.start = (int(time.time()) // STEP - count + 1) * STEP
        self.folder.mkdir(parents=True)
        self.rotate()

    def time(self, number):
        return self.start + number * STEP

    def rotate(self):
        self.file = self.folder / f"{self.time(self.n_samples)}.jsl"

    def sample(self, types=None, jobs=JOBS, marks=(), boot="first", clock_error=0):
        """Each starts from a header, so that it needs no earlier one."""
        uptime = 100 + self.n_samples * STEP
        types = steady(uptime) if types is None else types
        frames = [[0, 1, 0, 0, self.host, boot, STEP * 10**9, {}]]
        frames += [[1, n, name, keys, {}] for n, (name, (keys, _)) in enumerate(types.items())]
        frames += [[2, n, n, list(rows)] for n, (_, rows) in enumerate(types.values())]
        values = b"".join(section(sum(rows.values(), [])) for _, rows in types.values())
        wall = (self.time(self.n_samples) + clock_error) * 10**9
        frames += [[3, jobs], [4, len(types), wall, uptime * 10**9, list(jobs), marks, values]]
        with self.file.open("ab") as out:
            out.write(b"".join(map(frame, frames)))
        self.n_samples += 1

    def samples(self, count):
        for _ in range(count):
            self.sample()
