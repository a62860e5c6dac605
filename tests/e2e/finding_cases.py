"""Made-up jobs for the rules: with a fault, nearly with one, and with too little data."""

import math

from made_job import GIB, IB, IB_SW, LLITE, NET, NFS, Host, with_counters, with_gpus
from made_steps import Rank, Step, with_kill, with_steps


def even(usage, **options):
    return Host([usage] * 4, **options)


def stopping(after, then=0.0):
    return even(lambda t: 1 if t < after else then)


def opening(rate):
    return Host().counters(LLITE, "/work", rate, 0)


def talking(ethernet, fabric=1000, schema=IB_SW):
    return (
        Host()
        .counters(NET, "eth0", ethernet / 2, ethernet / 2)
        .counters(schema, "mlx/1", fabric, 0)
    )


def killed(count):
    return Host().counters("vm oom_kill,E", "-", lambda t: count / 300 * (t == 600))


def computing(until, traffic_after=0, host=None):
    host = host or Host()
    for cpu in range(4):
        host.counters("hw_core FLOPS,E", cpu, lambda t: 1e9 if t < until else 10)
    traffic = "imc read_bytes,E,U=B write_bytes,E,U=B"
    return host.counters(traffic, "0/0", lambda t: 1e10 if t < until else traffic_after, 0)


def in_cgroup(used, swap=0, host=None):
    host = host or even(0.3)
    return host.gauges("job used_max,U=B swap,U=B", "1", used, swap)


def growing(level, **options):
    """`level` gives GiB for the share of an hour that has passed."""
    return Host(memory=lambda t: int(level(t / 3600) * GIB), **options)


def with_shm(shared, own=GIB):
    return Host().gauges("job anon,U=B shmem,U=B", "1", own, shared)


def throttled(*gpus, load=90):
    """Each GPU is its cause (0 heat, 1 hardware, 2 power), its share of the time, its slowdown."""
    host = Host()
    schema = "gpu utilization throttled_heat throttled_hardware throttled_power slowdown"
    for number, (cause, share, slowdown) in enumerate(gpus):
        levels = [*(cause == key for key in range(3)), slowdown]
        now = [lambda t, v=v, until=share * 3600: v and v * (t < until) for v in levels]
        host.gauges(schema, f"GPU-{number}", load, *now)
    return host


def with_sms(load, *shares, n_gpus=None):
    host = with_gpus(*[load] * (n_gpus or len(shares)))
    for number, share in enumerate(shares):
        host.counters("gpu_activity sm,E", f"GPU-{number}", 1e6 * share)
    return host


def job(*hosts, **columns):
    return hosts, columns


def step(*ranks, **options):
    return with_steps(Step(ranks, **options))


def threads(count, cpus=(0, 1, 2, 3), got=1):
    """A rank whose threads all want to run, and which gets that share of its CPUs."""
    cpu = min(count, len(cpus)) * got
    return Rank(cpu, count - cpu, threads=count, cpus=cpus)


def in_thirds(*rank_lists):
    steps = [Step(ranks, 1200 * n, 1200 * (n + 1)) for n, ranks in enumerate(rank_lists)]
    return with_steps(*steps)


def at_clock(hertz, host=None):
    host = host or Host()
    for cpu in range(4):
        host.counters("hw_core CYCLES,E", cpu, hertz)
    return host


BUSY = [Rank()] * 4
STARVED = [Rank(0.4, 0.6)] * 4
WRITER = Rank(0.3, io=0.7, calls=10, size=10**6)
SHARER = Rank(0.5, 0.5, cpus=(2,))
READER = Rank(0.4, io=0.6, calls=500)
TWO_GPUS = {"AllocTRES": "cpu=4,gres/gpu=2"}
FOUR_GPUS = {"AllocTRES": "cpu=8,gres/gpu=4"}

# rule: (the fault, near misses, the fault in data that is not enough)
CASES = {
    "idle": (
        job(even(0.019), even(0.019)),
        [job(even(0.021)), job(even(0), seconds=600), job(with_gpus(90, host=even(0.01)))],
        [job(even(0), None), job(even(0), even(0, until=900)), job(even(0, until=900))],
    ),
    "idle_nodes": (
        job(Host(), even(0.019), Host()),
        [job(Host(), even(0.021)), job(even(0), even(0)), job(even(0.019), even(0.021))],
        [job(Host(), None), job(even(0), None), job(Host(), even(0, until=600))],
    ),
    "low_cpu": (
        job(even(0.64)),
        [job(even(0.66)), job(with_gpus(90, host=even(0.3))), job(even(0.3), **TWO_GPUS)],
        [job(even(0.5), None)],
    ),
    "serial": (
        job(Host([1, 0, 0, 0])),
        [job(Host([1, 0.5, 0, 0])), job(Host([1]), NCPUS=1), job(even(0)), job(stopping(900))],
        [job(Host([1, 0, 0, 0]), None)],
    ),
    "imbalance": (
        job(Host(), even(0.1), even(0.1), even(0.1)),
        [
            job(Host(), even(0.2), even(0.2), even(0.2)),
            job(Host([1, 1, 0, 0])),
            job(Host([0.01, 0, 0, 0])),
        ],
        [job(Host(), even(0.1), even(0.1), even(0.1), None)],
    ),
    "stalled": (
        job(stopping(1200, 0.009), stopping(1200, 0.009)),
        [
            job(stopping(1200, 0.011)),
            job(even(lambda t: 0 if 1200 <= t < 3000 else 1)),
            job(stopping(3600), seconds=3630),
            job(stopping(35400), seconds=36000),
            job(with_gpus(90, host=stopping(1200))),
            job(even(0)),
        ],
        [job(stopping(1200), None), job(Host(until=1200), even(0))],
    ),
    "spinning": (
        job(computing(1200), computing(1200)),
        [
            job(computing(3600)),
            job(computing(1200, traffic_after=1e9)),
            job(computing(1200, host=stopping(1200))),
            job(with_gpus(90, host=computing(1200))),
        ],
        [job(computing(1200), None), job(computing(1200), Host())],
    ),
    "swapping": (
        job(in_cgroup(10 * GIB, swap=2 * GIB)),
        [job(in_cgroup(10 * GIB, swap=GIB // 2)), job(in_cgroup(4 * GIB, swap=2 * GIB))],
        [job(in_cgroup(10 * GIB, swap=2 * GIB), accounting=False)],
    ),
    "timeout": (
        job(Host(), State="TIMEOUT"),
        [job(Host(), Timelimit="01:00:00")],
        [job(Host(), accounting=False)],
    ),
    "idle_gpu": (
        job(with_gpus(90, 0), **TWO_GPUS),
        [
            job(with_gpus(90, lambda t: int(t == 900))),
            job(Host()),
            job(with_gpus(90, 0, 90, 0), **TWO_GPUS),
        ],
        [
            job(Host(), **TWO_GPUS),
            job(with_gpus(90, 90), None, **FOUR_GPUS),
            job(with_gpus(0), step=3600),
        ],
    ),
    "low_gpu": (
        job(with_gpus(15, 15)),
        [job(with_gpus(16, 16))],
        [job(with_gpus(5, 5), None, **FOUR_GPUS), job(with_gpus(5), **TWO_GPUS)],
    ),
    "gpu_throttled": (
        job(throttled((0, 0.5, 40), *[(0, 0, 0)] * 7)),
        [
            job(throttled((0, 0.2, 40))),
            job(throttled(*[(1, 0.1, 50)] * 8)),
            job(throttled((2, 1, 20))),
            job(throttled((2, 1, 0))),
            job(throttled(*[(2, 1, 0)] * 4)),
            job(throttled((2, 1, 80), load=0)),
        ],
        [job(Host(), **TWO_GPUS), job(throttled((0, 1, 40)), step=3600)],
    ),
    "low_sm": (
        job(with_sms(90, 0.44, 0.44)),
        [job(with_sms(90, 0.46)), job(with_sms(60, 0.4)), job(with_sms(40, 0.05))],
        [job(with_gpus(90)), job(with_sms(90, 0.1, n_gpus=2)), job(with_sms(90, 0.1), None)],
    ),
    "excess_memory": (
        job(Host(memory=10 * GIB), Host(memory=GIB), ReqMem="15Gn"),
        [job(Host(memory=71 * GIB // 10)), job(Host(memory=GIB), State="OUT_OF_MEMORY")],
        [
            job(Host(memory=GIB), None),
            job(Host(memory=GIB), accounting=False),
            job(Host(memory=GIB), step=3600),
            job(Host(memory=GIB), Host(memory=GIB, until=600)),
        ],
    ),
    "excess_time": (
        job(Host(), Timelimit="01:41:00"),
        [job(Host(), Timelimit="01:39:00"), job(Host(), Timelimit="10:00:00", State="FAILED")],
        [job(Host(), Timelimit="UNLIMITED"), job(Host(), accounting=False)],
    ),
    "out_of_memory": (
        job(killed(1)),
        [job(killed(0), State="FAILED")],
        [job(Host(), None, State="FAILED")],
    ),
    "memory_leak": (
        job(growing(lambda x: 4 + 4 * x), Host(memory=GIB), step=30),
        [
            job(growing(lambda x: 9 * min(x / 0.1, 1)), step=30),
            job(growing(lambda x: 9 * min(x / 0.9, 1)), step=30),
            job(growing(lambda x: 9 - 8 * math.exp(-4 * x)), step=30),
            job(growing(lambda x: 2 + 3 * int(2.3 * x)), step=30),
            job(growing(lambda x: 2 + 7 * (4 * x % 1)), step=30),
            job(growing(lambda x: 2 + 7 * max(0, 3 * x - 2)), step=30),
            job(growing(lambda x: 8 + x), step=30),
            job(growing(lambda x: 0.01 + 0.1 * x), step=30),
            job(growing(lambda x: 0.2 + 0.7 * x), step=30),
            job(growing(lambda x: 1 + 40 * x), seconds=600, step=30),
        ],
        [
            job(growing(lambda x: 4 + 4 * x), step=1200),
            job(growing(lambda x: 4 + 4 * x), None, step=30),
        ],
    ),
    "full_shm": (
        job(with_shm(17 * GIB // 2)),
        [job(with_shm(7 * GIB)), job(with_shm(2 * GIB, own=15 * GIB // 2))],
        [job(with_shm(9 * GIB), accounting=False), job(Host(memory=10 * GIB))],
    ),
    "straggler": (
        job(step(*BUSY), with_steps(Step([Rank(), WRITER, Rank(), Rank()]), first_rank=4)),
        [
            job(step(*[WRITER] * 4)),
            job(step(Rank(0.8, io=0.2), *BUSY[1:])),
            job(step(Rank(0.01), *BUSY[1:])),
            job(step(Rank(1, io=0.9, threads=2), *BUSY[1:])),
            job(step(WRITER, *[Rank(0.5)] * 3)),
            job(step(Rank(0.35, 0.65), *STARVED[1:])),
            job(step(Rank(0.9, 0.1), *BUSY[1:])),
            job(with_steps(Step(BUSY, 0, 3300), Step([WRITER, *BUSY[1:]], 3300))),
            job(Host(), at_clock(3e9)),
            job(at_clock(2.5e9), at_clock(3e9)),
            job(at_clock(2e9), at_clock(2e9), at_clock(3e9), at_clock(3e9)),
        ],
        [job(step(WRITER)), job(at_clock(2e9), at_clock(3e9), None)],
    ),
    "oversubscribed": (
        job(step(threads(32))),
        [
            job(step(threads(5))),
            job(step(Rank(4, threads=32, cpus=(0, 1, 2, 3)))),
            job(with_steps(Step(STARVED), outsiders=0.6)),
            job(step(threads(4, (0,)), cpus=1)),
            job(with_steps(Step(BUSY, 0, 3300), Step([threads(8)], 3300))),
            # It was charged two cores, and had their four hardware threads.
            job(with_steps(Step([threads(4, got=0.99)], cpus=2), Step([Rank(0.01)], cpus=1))),
            # Slurm may count one CPU for mpirun's daemon, whose ranks use the whole node.
            job(step(*BUSY, id="batch"), step(*BUSY, id="0", cpus=1)),
        ],
        [job(Host())],
    ),
    "bad_pinning": (
        job(step(threads(4, (0, 1)))),
        [
            job(step(threads(2, (0, 1)))),
            job(step(threads(2, (0, 1), got=0.3))),
            job(step(threads(32))),
            job(with_steps(*[Step([threads(2, (n,))], cpus=1) for n in range(4)])),
            # Each thread has its own CPU, and only the first works long enough to count as busy.
            job(step(Rank(cpu=1.6, wait=0.01))),
        ],
        [job(Host([1, 0, 0, 0]))],
    ),
    "small_files": (
        job(step(*[READER] * 4)),
        [
            job(step(*[Rank(0.4, io=0.6, calls=50, size=10**6)] * 4)),
            job(step(*[Rank(0.8, io=0.2, calls=500)] * 4)),
            job(step(*[Rank(0.4, io=0.6, calls=2)] * 4)),
            job(step(Rank(0.4, calls=500))),
            job(step(Rank(system=0.5, calls=20))),
            job(step(*[Rank(system=0.7, calls=50_000)] * 4)),
            job(with_gpus(90, host=step(*[READER] * 4))),
        ],
        [job(even(0.4))],
    ),
    "underused_step": (
        job(in_thirds(BUSY, [Rank()], BUSY)),
        [
            job(in_thirds(BUSY, BUSY[1:], BUSY)),
            job(in_thirds(BUSY, STARVED, BUSY)),
            job(in_thirds(*[[Rank()]] * 3)),
            job(with_steps(Step(BUSY, 0, 3300), Step([Rank()], 3300))),
            job(with_steps(Step(BUSY, 0, 1200), Step(BUSY[:2], 1200), Step(BUSY[:2], 1200))),
            job(with_gpus(90, host=in_thirds(BUSY, [Rank()], BUSY))),
        ],
        [job(in_thirds(BUSY, [Rank()], BUSY), None)],
    ),
    "cpu_contention": (
        job(with_steps(Step(STARVED), outsiders=0.6)),
        [
            job(with_steps(Step([Rank(0.8, 0.2)] * 4), outsiders=0.2)),
            job(with_steps(Step([Rank(0.4)] * 4), outsiders=0.6)),
            job(step(threads(32))),
        ],
        [job(even(0.4))],
    ),
    "high_cpi": (
        job(with_counters(cpi=1.51)),
        [job(with_counters(cpi=1.49)), job(with_counters(cpi=3, host=even(0.001)))],
        [job(with_counters(cpi=3), None), job(with_counters(cpi=3), Host())],
    ),
    "low_vectorisation": (
        job(with_counters(vector_share=0.049)),
        [job(with_counters(vector_share=0.051))],
        [job(with_counters(vector_share=0), None), job(Host())],
    ),
    "metadata_storm": (
        job(opening(51_000), opening(lambda t: 51_000 * (t == 900))),
        [job(opening(49_000), opening(49_000))],
        [job(opening(60_000), None)],
    ),
    "mpi_over_ethernet": (
        job(talking(11e6), talking(11e6)),
        [
            job(talking(9e6), talking(9e6)),
            job(talking(50e6)),
            job(talking(50e6, 1e9), talking(50e6, 1e9)),
            job(*[talking(50e6).counters(NFS, "/home", 45e6, 0)] * 2),
            job(*[talking(50e6).counters("gpfs read_bytes,E write_bytes,E", "a", 45e6, 0)] * 2),
        ],
        [job(talking(50e6), None), job(*[talking(50e6, schema=IB)] * 2)],
    ),
}


def in_script(*ranks):
    return step(*ranks, id="batch")


# The job, the one cause that it is told, that cause's step, rank and node, and words of its text.
CAUSES = {
    "a writer": (CASES["straggler"][0], "straggler", ("0", "5", "n1"), "70.0% of its time"),
    "a writer under mpirun": (
        job(in_script(Rank(cpus=(0, 1, 2, 3))), with_steps(Step([WRITER], id="0"), first_rank=7)),
        "straggler",
        ("0", "pid7", "n1"),
        "MPI-IO",
    ),
    "a rank that waits for a pipe": (
        job(step(*BUSY[1:], Rank(0.2, calls=100, size=10**4))),
        "straggler",
        ("0", "3", "n0"),
        "srun --output=%J.%t.out",
    ),
    "two ranks on one core": (
        job(step(Rank(), Rank(), SHARER, SHARER)),
        "straggler",
        ("0", "2", "n0"),
        "srun --cpu-bind=cores",
    ),
    "a stray process on a rank's core": (
        job(step(Rank(), Rank(0.5, 0.5), Rank(), Rank())),
        "straggler",
        ("0", "1", "n0"),
        "other processes",
    ),
    "a slow clock": (
        job(at_clock(3e9), at_clock(2e9), at_clock(3e9)),
        "straggler",
        (None, None, "n1"),
        "sbatch --exclude=n1.",
    ),
    "threads for the whole node in each rank": (
        job(step(*[Rank(2, 2, threads=4, cpus=(0, 1, 2, 3))] * 2)),
        "oversubscribed",
        ("0", None, "n0"),
        "OMP_NUM_THREADS=2,",
    ),
    "too many tasks": (
        job(step(*[Rank(0.5, 0.5)] * 8)),
        "oversubscribed",
        ("0", None, "n0"),
        "srun --ntasks=4,",
    ),
    "too many processes": (
        job(in_script(*[Rank(0.5, 0.5)] * 8)),
        "oversubscribed",
        ("batch", None, "n0"),
        "mpirun -np 4 at most",
    ),
    "too many ranks under mpirun on the other nodes": (
        job(in_script(*BUSY), step(*[Rank(0.5, 0.5)] * 8, id="0")),
        "oversubscribed",
        ("0", None, "n1"),
        "mpirun -np 8 at most",
    ),
    "mpirun bound it on the other nodes": (
        job(in_script(threads(4, (0,))), *[step(threads(4, (0,)), id="0")] * 2),
        "bad_pinning",
        ("0", None, None),
        "--bind-to none",
    ),
    "one rank's threads are bound": (
        job(in_script(threads(4)), step(threads(4, (0,)), id="0")),
        "straggler",
        ("0", "pid0", "n1"),
        "OMP_PROC_BIND=false",
    ),
    "a step with one thread": (
        CASES["underused_step"][0],
        "underused_step",
        ("1", None, "n0"),
        "OMP_NUM_THREADS=4 srun --cpus-per-task=4. If it uses MPI, try srun --ntasks=4 ",
    ),
    "a step on one node of two": (
        job(in_thirds(BUSY, BUSY, BUSY), with_steps(Step(BUSY, 0, 1200), Step(BUSY, 1200, 2400))),
        "underused_step",
        ("2", None, "n0"),
        "srun --nodes=2 --ntasks=8 --cpus-per-task=1.",
    ),
    "a pool of too many processes": (
        job(step(*[Rank(0.5, 0.5)] * 8, id="batch", has_ranks=False)),
        "oversubscribed",
        ("batch", None, "n0"),
        "at most 4",
    ),
    "a pool of processes with too many threads": (
        job(step(*[threads(8, got=0.5)] * 2, id="batch", has_ranks=False)),
        "oversubscribed",
        ("batch", None, "n0"),
        "OMP_NUM_THREADS=2,",
    ),
    "too many steps at once": (
        job(with_steps(*[Step([threads(4, got=0.5)])] * 2)),
        "oversubscribed",
        (None, None, "n0"),
        "srun --exact",
    ),
    "many short steps": (
        job(with_steps(*[Step([threads(8)], t, t + 300) for t in range(0, 3600, 300)])),
        "oversubscribed",
        ("0", None, "n0"),
        "11 other steps",
    ),
    "srun gave it one CPU": (
        job(step(threads(4, (0,)), cpus=1)),
        "bad_pinning",
        ("0", None, "n0"),
        "Start it with srun --cpus-per-task=4,",
    ),
    "mpirun bound it": (
        job(in_script(threads(4, (0,)))),
        "bad_pinning",
        ("batch", None, "n0"),
        "--bind-to none",
    ),
    "one step is pinned": (
        job(in_thirds(BUSY, BUSY, [threads(4, (0,))])),
        "bad_pinning",
        ("2", None, "n0"),
        "OMP_PROC_BIND=false",
    ),
    "small files in the kernel's cache": (
        job(step(Rank(system=0.6, calls=20_000)), NCPUS=4),
        "small_files",
        ("0", None, "n0"),
        "many small files",
    ),
    "two serial steps of three": (
        job(in_thirds([Rank()], BUSY, [Rank(0.9)])),
        "underused_step",
        ("2", None, "n0"),
        "One other step",
    ),
    "a serial part of the script": (
        job(with_steps(Step(BUSY, 1800), Step([Rank(0.5)], id="batch"))),
        "underused_step",
        ("batch", None, "n0"),
        "Outside its steps",
    ),
    "all its time in one serial step": (
        job(step(Rank())),
        "serial",
        ("0", None, "n0"),
        "used about one",
    ),
    "a busy node": (CASES["cpu_contention"][0], "cpu_contention", ("0", None, "n0"), "60.0%"),
    "a kill": (
        job(step(*BUSY), with_kill(step(*BUSY), "0/3/lmp", 3500), State="OUT_OF_MEMORY"),
        "out_of_memory",
        ("0", "3", "n1"),
        "lmp was killed 58m 20s after the job's start",
    ),
}
