"""Jobs whose truth is known: what a program does, what Slurm gives it, and what the kernel counts.

Nothing here comes from jobstats' code. model_node.py shows these jobs to the real daemon.
"""

import math
from dataclasses import dataclass, field, replace

MIB, GIB = 2**20, 2**30
T0 = 1_700_000_400
PAGE_TABLES = 1.003  # the kernel charges them too
COLUMNS = (
    "JobID|JobIDRaw|User|Account|JobName|State|Partition|Submit|Start|End|ElapsedRaw|TimelimitRaw|"
    "NNodes|AllocCPUS|ReqMem|AllocTRES|NodeList"
)


@dataclass
class Cluster:
    nodes: int = 4
    cores: int = 8
    smt: int = 1
    adjacent: bool = False  # a core's threads are CPUs 0,1 rather than 0,8
    counts_cores: bool = False  # a CPU of Slurm's is a core, not a thread
    cgroup: int = 2  # its version, or 0
    confined: bool = True
    limited: bool = True
    swap: bool = False
    shared: bool = True
    memory: int = 256 * GIB
    huge_pool: int = 0
    gpus: int = 0
    gpu_numa_memory: int = 0  # in use on a NUMA node that is a GPU's
    interval: int = 300

    def threads_of(self, core):
        if self.adjacent:
            return [core * self.smt + thread for thread in range(self.smt)]
        return [core + thread * self.cores for thread in range(self.smt)]

    def charged(self, cores):
        return cores if self.counts_cores else cores * self.smt


@dataclass(frozen=True)
class Work:
    """What a program does on one node for one interval."""

    loads: tuple = ()  # of each core's task
    threads: int = 1  # that a task keeps that busy
    anon: int = 8 * MIB
    shmem: int = 0
    huge: int = 0
    spike: int = 0  # more memory, for an instant
    reads: float = 0  # bytes a second, from files on the node's disk
    churn: float = 0  # bytes a second that it frees and takes again
    deletes_files: bool = False
    gpu_loads: tuple = ()
    suspended: bool = False
    has_step: bool = True  # without one it has no cgroup

    @property
    def need(self):
        """The least limit under which it runs. Huge pages are not under the limit."""
        return (self.anon + self.shmem + self.spike) * PAGE_TABLES


@dataclass
class Part:
    """A job's share of one node."""

    cores: int
    memory: int
    work: list
    gpus: int = 0
    node: int = 0
    first_core: int = 0
    first_gpu: int = 0
    counts: "Counts" = None


@dataclass
class Job:
    parts: list
    minutes: int  # its time limit
    state: str = "COMPLETED"
    per_cpu: bool = False  # it asked with --mem-per-cpu
    requested: str = ""  # ReqMem, if it is not what was allocated
    step: str = "step_batch"
    is_watched_closely: bool = False  # the daemon looks often while its cache grows
    fault: str = ""
    id: int = 1
    start: int = 0  # in intervals
    length: int = 0  # likewise, once it has run

    def run(self, cluster):
        """Works out how long it lasts, and how it ends."""
        ran = self.length = 0
        for tick, first in enumerate(self.parts[0].work):
            if ran + cluster.interval > self.minutes * 60:
                self.state = "TIMEOUT"
                break
            self.length += 1
            ran += 0 if first.suspended else cluster.interval
            short = (work.need > p.memory for p in self.parts for work in p.work[tick : tick + 1])
            if cluster.limited and not cluster.swap and any(short):
                self.state = "OUT_OF_MEMORY"
                break
        for part in self.parts:
            part.counts = Counts(cluster, part, Work(anon=MIB, has_step=part.work[0].has_step))

    def ticks(self, part):
        return range(self.start, self.start + min(self.length, len(part.work)))

    def seconds(self, cluster, ticks):
        """That it ran for in these intervals."""
        work = self.parts[0].work
        return cluster.interval * sum(not work[tick - self.start].suspended for tick in ticks)

    def held(self, cluster, amount):
        """The sum over its parts of amount(part) x seconds."""
        return sum(amount(part) * self.seconds(cluster, self.ticks(part)) for part in self.parts)

    def total(self, name):
        return sum(getattr(part.counts, name) for part in self.parts)

    def sacct(self, cluster):
        """A line for each size that it had."""
        ends = sorted({self.ticks(part).stop for part in self.parts})
        for start, end in zip([self.start, *ends], ends):
            parts = [part for part in self.parts if self.ticks(part).stop >= end]
            cpus = sum(cluster.charged(part.cores) for part in parts)
            memory = f"{sum(part.memory for part in parts) // MIB}M"
            tres = f"billing={cpus},cpu={cpus},mem={memory},node={len(parts)}"
            if gpus := sum(part.gpus for part in parts):
                tres += f",gres/gpu={gpus}"
            state = self.state if end == ends[-1] else "RESIZING"
            times = [T0 + tick * cluster.interval for tick in (start, start, end)]
            if state in ("RUNNING", "SUSPENDED"):
                times[-1] = "Unknown"
            cells = [self.id, self.id, "ann", "lab", "work", state, "main", *times]
            cells += [self.seconds(cluster, range(start, end)), self.minutes, len(parts), cpus]
            cells += [self.requested or memory, tres, ",".join(f"n{p.node}" for p in parts)]
            yield "|".join(map(str, cells))


@dataclass
class Counts:
    """The kernel's account of one part."""

    cluster: Cluster
    part: Part
    work: Work
    cpu_time: float = 0
    core_time: float = 0
    task_times: list = field(default_factory=lambda: [0, 0])
    anon: float = MIB
    cache: float = 0
    swap: float = 0
    swapped_pages: int = 0
    faulted: float = MIB
    memory_wait: float = 0
    read_bytes: float = 0
    oom_kills: int = 0
    mark: float = MIB  # the high-water mark, with cache
    peak: float = 0  # the most that it could not give back
    shown_peak: float = 0  # the same, less what no file could show of its spikes
    spike_total: float = 0  # with cache, of a spike that has left a trace and is yet to be read

    @property
    def limit(self):
        return self.part.memory if self.cluster.limited else math.inf

    @property
    def used(self):
        return self.anon + self.work.shmem

    @property
    def charged(self):
        return self.used * PAGE_TABLES + self.cache

    @property
    def has_room(self):
        return self.charged < 0.999 * self.room

    @property
    def room(self):
        return min(self.limit, self.cluster.memory * 0.9)

    def charge(self, used):
        """Cache gives way to what is used. Returns their sum."""
        self.cache = max(0, min(self.cache, self.room - used * PAGE_TABLES))
        total = min(self.limit, used * PAGE_TABLES + self.cache)
        self.mark = max(self.mark, total)
        self.peak = max(self.peak, used + self.work.huge)
        return total

    def begin(self, work):
        self.faulted += max(0, min(work.anon + work.shmem, self.limit) - self.used)
        self.work, self.anon = work, min(work.anon, self.limit / PAGE_TABLES - work.shmem)
        self.swap = work.anon - self.anon
        self.cache *= not work.deletes_files
        self.charge(self.used)
        if work.need > self.limit and not self.cluster.swap:
            self.charge(self.limit / PAGE_TABLES)
            self.oom_kills, self.anon, self.swap = 1, 8 * MIB, 0
            self.shown_peak = self.peak
            self.work = replace(work, spike=0)
        self.shown_peak = max(self.shown_peak, self.used + work.huge)

    def spike(self, is_watched):
        mark, cache = self.mark, self.cache
        self.faulted += self.work.spike
        total = self.charge(min(self.used + self.work.spike, self.limit / PAGE_TABLES))
        if self.cluster.cgroup and not is_watched:
            self.shown_peak = max(self.shown_peak, self.used + self.work.spike + self.work.huge)
        elif self.cluster.cgroup and (self.mark > mark or self.cache < cache):
            self.spike_total = total

    def advance(self, seconds):
        """Returns the seconds of work of each CPU."""
        work, times = self.work, {}
        if work.suspended:
            return times
        speed = 0.15 if self.swap else 1
        for core, load in enumerate(work.loads):
            busy = load * speed * seconds
            threads = self.cluster.threads_of(self.part.first_core + core)[: work.threads]
            times.update(dict.fromkeys(threads, busy))
            self.cpu_time += busy * len(threads)
            self.core_time += min(seconds, busy * len(threads))
            self.task_times[core % 2] += busy * len(threads)
        if self.swap:
            self.swapped_pages += 5000 * seconds
            self.memory_wait += (1 - speed) * seconds
        self.faulted += work.churn * seconds
        self.read_bytes += work.reads * seconds
        self.cache += work.reads * seconds
        self.charge(self.used)
        # Cache that has come since the spike hides as much of it.
        shown = (self.spike_total - self.cache) / PAGE_TABLES + work.huge
        self.shown_peak, self.spike_total = max(self.shown_peak, shown), 0
        return times


def schedule(cluster, jobs):
    """Runs the jobs, each as early as there is room for it. Returns when the last one ends."""
    taken = {}  # (tick, node) to the cores, GPUs and memory that are given out, from the first on

    def room(job, part, node):
        uses = [taken.get((tick, node), (0, 0, 0)) for tick in job.ticks(part)]
        cores, gpus, memory = map(max, zip(*uses))
        fits = cores + part.cores <= cluster.cores and gpus + part.gpus <= cluster.gpus
        fits = fits and memory + part.memory <= cluster.memory and (cluster.shared or not cores)
        return (cores, gpus, memory) if fits else None

    def place(job):
        nodes, places = iter(range(cluster.nodes)), []
        for part in job.parts:
            places += [next(((n, at) for n in nodes if (at := room(job, part, n))), None)]
        return all(places) and places

    for job in jobs:
        job.run(cluster)
        while not (places := place(job)):
            job.start += 1
            assert job.start < 10_000, f"job {job.id} fits on no node"
        for part, (node, (cores, gpus, memory)) in zip(job.parts, places):
            part.node, part.first_core, part.first_gpu = node, cores, gpus
            for tick in job.ticks(part):
                taken[tick, node] = cores + part.cores, gpus + part.gpus, memory + part.memory
    return max(job.start + job.length for job in jobs)
