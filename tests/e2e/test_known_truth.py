"""Random jobs with known truth, through the real daemon and accounting.

JOBSTATS_TEST_ROUNDS is the number of clusters. With -s, the test prints its counts.
"""

import math
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import combinations

from faults import rounds
from model_jobs import GIB, MIB, PAGE_TABLES, Cluster, Job, Part, Work, schedule
from model_node import CHECK, SYSTEM_MEMORY, Programs

JOBS_A_CLUSTER = 24
CPU_FAULTS = ["idle", "idle_nodes", "serial", "low_cpu", "stalled", "one_stalls"]
FAULTS = [*CPU_FAULTS, "excess_time", "timeout", "out_of_memory", "swapping", "idle_gpu"]
LEEWAY = {"exact": (1, 1), "lower": (0, 1), "upper": (1, math.inf), "estimate": (0.8, 1.25)}
SEEN_READERS = "too much memory, heavy readers with no hidden spike"
RULE_OF = {"one_stalls": "stalled"}


# ---- Making jobs ----


def make_cluster(number, rng):
    """Any nine in a row have each SMT with each kind of cgroup."""
    cgroup = (2, 1, 0)[number % 3] if number % 12 < 9 else rng.choice([1, 2])
    limited = bool(cgroup) and rng.random() < 0.8
    return Cluster(
        smt=(1, 2, 4)[number // 3 % 3],
        adjacent=rng.random() < 0.5,
        counts_cores=rng.random() < 0.3,
        cgroup=cgroup,
        confined=bool(cgroup) and rng.random() < 0.7,
        limited=limited,
        swap=limited and rng.random() < 0.4,
        shared=rng.random() < (0.85 if cgroup else 0.4),
        gpus=rng.choice([0, 0, 4]),
    )


def make_outages(cluster, last, rng):
    starts = {node: rng.sample(range(last), 1 + last // 60) for node in range(cluster.nodes)}
    return {
        node: {tick for start in ticks for tick in range(start, start + rng.randint(3, 7))}
        for node, ticks in starts.items()
        if rng.random() < 0.4
    }


def loads_of(fault, place, cores, is_late, rng):
    """Of the job's node number `place`."""
    if fault == "idle":
        return (0.002,)
    if fault == "serial":
        return (1,) if place == 0 else ()
    if fault == "low_cpu":
        return (rng.uniform(0.35, 0.45),) * cores
    stops = {"idle_nodes": place == 1, "stalled": is_late, "one_stalls": place == 1 and is_late}
    return () if stops.get(fault) else (rng.uniform(0.85, 1),) * cores


def make_memory(need, length, reading, cleans_up, rng):
    """Each interval of a program that needs so much, and reads that share of it a second."""
    most = need / PAGE_TABLES
    shmem = int(most * rng.choice([0, 0, 0.1]))
    shape, top = rng.choice(["flat", "flat", "ramp", "phase", "spike"]), rng.randrange(1, length)
    reads = need * reading
    churn = rng.choice([0, 10**5, 10**8])
    for tick in range(length):
        low = rng.uniform(0.2, 0.5)
        share = {"flat": 1, "ramp": (tick + 2) / (length + 1), "phase": 1 if tick == top else low}
        anon = int(most * share.get(shape, low)) - shmem
        spike = int(most) - anon - shmem if shape == "spike" and tick == top else 0
        deletes = cleans_up and tick == length - 1
        yield Work((), 1, anon, shmem, spike=spike, reads=reads, churn=churn, deletes_files=deletes)


def make_job(cluster, number, rng):
    can_be = {
        "out_of_memory": cluster.limited and not cluster.swap,
        "swapping": cluster.swap,
        "idle_gpu": cluster.gpus,
    }
    faults = [fault for fault in FAULTS if can_be.get(fault, True)]
    fault = rng.choice([*faults, *[""] * 6, *["excess_memory"] * 4])
    nodes = rng.choice([1, 1, 1, 1, 2, 2, 3, 4])
    nodes = {"serial": 1, "idle_nodes": max(nodes, 2), "one_stalls": max(nodes, 2)}.get(
        fault, nodes
    )
    sizes = [4, 8] if fault in ("serial", "low_cpu") else [1, 2, 2, 3, 4]
    sizes = [2, 3, 4] if fault == "idle_nodes" else sizes  # one busy core is a serial job
    per_cpu = rng.random() < 0.4
    cores = [rng.choice(sizes) for _ in range(nodes)] if per_cpu else [rng.choice(sizes)] * nodes
    cores = cores if cluster.shared else [cluster.cores] * nodes
    asked = rng.choice([1000, 2048, 4000]) * MIB
    gpus = 2 if fault == "idle_gpu" else int(cluster.gpus and not fault and rng.random() < 0.4)
    length = rng.randint(7, 10)
    threads = 1 if fault in CPU_FAULTS else rng.choice([1, cluster.smt])
    share = rng.uniform(0.1, 0.5) if fault == "excess_memory" else rng.uniform(0.76, 0.95)
    files = rng.choice([0, 0, 1 / 3000, 1 / 100]), rng.random() < 0.05

    parts = []
    for place, count in enumerate(cores):
        memory = asked * (cluster.charged(count) if per_cpu else 2)
        works = []
        for tick, work in enumerate(make_memory(share * memory, length, *files, rng)):
            loads = loads_of(fault, place, count, tick >= length // 2, rng)
            gpu_loads = (90, 0 if fault == "idle_gpu" else 90)
            works += [replace(work, loads=loads, threads=threads, gpu_loads=gpu_loads)]
            if fault == "swapping" or (fault == "out_of_memory" and tick == length - 1):
                works[-1] = replace(works[-1], anon=int(memory * rng.uniform(1.5, 2)), spike=0)
        if fault == "idle_nodes" and place == 1:
            works = [Work()] * length
        parts += [Part(count, memory, works, gpus)]

    seconds = length * cluster.interval
    share = rng.uniform(0.05, 0.5) if fault == "excess_time" else rng.uniform(0.65, 0.95)
    job = Job(parts, math.ceil(seconds / share / 60), per_cpu=per_cpu, fault=fault, id=number)
    # A real daemon looks every 4 s. That is slow to play, and only these jobs' advice gains by it.
    churns = any(part.work[0].churn > 10**6 for part in parts)
    job.is_watched_closely = fault == "excess_memory" and files[0] > 0.001 and churns
    if fault == "timeout" or (fault == "stalled" and rng.random() < 0.5):
        job.minutes = seconds // 60
        for part in parts:
            part.work += [replace(part.work[-1], spike=0)] * rng.randint(1, 20)
    if rng.random() < 0.12:
        at, pause = rng.randint(1, 2), rng.randint(1, 8)
        for part in parts:
            part.work[at:at] = [replace(part.work[at - 1], spike=0, suspended=True)] * pause
    elif nodes > 1 and fault in ("", "excess_memory", "excess_time") and rng.random() < 0.3:
        at = rng.randint(2, length - 2)
        for part in parts[1:]:
            del part.work[at:]
    return job


# ---- What is true of a job ----


class Truth:
    def __init__(self, cluster, job, outages, hook_ticks):
        self.cluster, self.job = cluster, job
        self.cpu_seconds = job.held(cluster, lambda part: cluster.charged(part.cores))
        self.elapsed = job.seconds(cluster, job.ticks(job.parts[0]))
        self.has_hidden_spike = any(
            part.counts.shown_peak < 0.99 * part.counts.peak for part in job.parts
        )
        # In version 1, a cpuset of the whole node looks like none at all.
        is_whole = any(part.cores == cluster.cores for part in job.parts)
        self.seems_confined = cluster.confined and not (cluster.cgroup == 1 and is_whole)
        self.knows_nodes = self.seems_confined or len(job.parts) == 1  # what it held on each
        self.was_suspended = any(work.suspended for work in job.parts[0].work)
        self.intervals = self.lost = self.in_gaps = self.unnamed = 0
        for part in job.parts:
            down, ticks = outages.get(part.node, ()), job.ticks(part)
            lost = [tick for tick in ticks if tick in down or tick + 1 in down]
            self.intervals += len(ticks)
            self.lost += len(lost)
            # With no cgroup, only the begin hook can say whose the node's samples are.
            if not cluster.cgroup and not hook_ticks and job.start in down:
                self.unnamed += len(ticks) - len(lost)
            # A sample may be taken to cover the intervals on both sides of it.
            self.in_gaps += sum(
                all(t in down and (part.node, t) not in hook_ticks for t in (tick, tick + 1))
                for tick in ticks
            )

    def figures(self, parts):
        """Of those parts of the job. Each has the least and the most that is right."""
        cluster, job = self.cluster, replace(self.job, parts=list(parts))
        cpu_time = job.total("cpu_time")
        exact = {
            "cpu_usage": cpu_time / job.held(cluster, lambda part: cluster.charged(part.cores)),
            "core_usage": job.total("core_time") / job.held(cluster, lambda part: part.cores),
            "cores_used": cpu_time / self.elapsed,
        }
        # The daemon sees a suspension begin and end only at its next look.
        error = 0.001 + self.was_suspended * 2 * CHECK / self.elapsed
        ranges = {
            name: (v * (1 - error) - 1e-4, v * (1 + error) + 1e-4) for name, v in exact.items()
        }
        system = 0 if cluster.cgroup else SYSTEM_MEMORY
        for name, unit in ("memory_peak", lambda part: 1), ("memory_usage", lambda p: p.memory):
            # Page tables blur the kernel's mark, so it proves only spikes of over a few percent.
            least = max(
                (0.97 * part.counts.shown_peak - 4 * MIB) / unit(part) for part in job.parts
            )
            most = max((1.005 * part.counts.peak + system) / unit(part) for part in job.parts)
            ranges[name] = least, most
        return ranges

    def can_prove_fault(self):
        cluster, job = self.cluster, self.job
        if job.fault in ("excess_time", "timeout", "out_of_memory"):
            return True  # by accounting alone
        if self.lost or (cluster.shared and not cluster.cgroup and job.fault != "idle_gpu"):
            return False
        if job.fault == "excess_memory" and any(
            w.reads * w.deletes_files for w in job.parts[0].work
        ):
            return False  # a spike could have driven that cache out
        if job.fault == "excess_memory" and not cluster.limited:
            # Nothing says whether the memory was given by node or by CPU.
            if not self.knows_nodes:
                return False
            by_node = sum(part.memory for part in job.parts) / len(job.parts)
            if any(work.need > 0.68 * by_node for part in job.parts for work in part.work):
                return False
        if job.fault in ("excess_memory", "swapping"):
            return bool(cluster.cgroup)
        if job.fault in ("stalled", "one_stalls") and self.was_suspended and not cluster.cgroup:
            return False  # nothing says when
        if job.fault in ("serial", "low_cpu") and not self.seems_confined:
            # Nothing says whether Slurm's CPUs are cores or threads.
            return job.total("cpu_time") / (self.cpu_seconds / cluster.smt) < 0.6
        return True


# ---- Following advice ----


def sbatch_options(report):
    options = {}
    for finding in report["findings"]:
        for word in [] if "follows" in finding else finding.get("sbatch", "").split():
            options.setdefault(*word.removeprefix("--").split("="))
    return options


def size_of(text):
    return int(text[:-1]) * {"M": MIB, "G": GIB}[text[-1]]


def minutes_of(text):
    days, _, clock = text.rpartition("-")
    hours, minutes, seconds = map(int, clock.split(":"))
    return (int(days or 0) * 24 + hours) * 60 + minutes + bool(seconds)


def as_advised(cluster, job, options):
    """The same program, with those options of sbatch."""
    options = dict(options)
    parts = sorted(job.parts, key=lambda part: not any(work.loads for work in part.work))
    parts = parts[: int(options.pop("nodes", len(parts)))]
    cpus = None
    if "ntasks" in options or "cpus-per-task" in options:
        cpus = int(options.pop("ntasks", 1)) * int(options.pop("cpus-per-task", 1))
    mem, per_cpu, gpus = (options.pop(name, None) for name in ("mem", "mem-per-cpu", "gpus"))
    minutes = minutes_of(options.pop("time")) if "time" in options else job.minutes
    assert not options, "the model does not know these options"

    new_parts = []
    for old in parts:
        cores = old.cores
        if cpus and cluster.shared:
            share = old.cores / sum(part.cores for part in parts)
            cores = min(cluster.cores, math.ceil(cpus * share / cluster.charged(1)))
        memory = old.memory * cores // old.cores if job.per_cpu else old.memory
        memory = size_of(per_cpu) * cluster.charged(cores) if per_cpu else memory
        works = [
            replace(w, loads=(sum(w.loads) / cores,) * cores) if len(w.loads) > cores else w
            for w in old.work
        ]
        count = math.ceil(int(gpus) / len(parts)) if gpus else old.gpus
        new_parts += [Part(cores, size_of(mem) if mem else memory, works, count)]
    return Job(new_parts, minutes, per_cpu=bool(per_cpu) or (job.per_cpu and not mem), id=job.id)


def shortfalls(cluster, job, new, options):
    """What the advice leaves the program too little of."""
    pairs = [(part, work) for part in new.parts for work in part.work]
    was_short = job.fault in ("out_of_memory", "swapping") and not {"mem", "mem-per-cpu"} & {
        *options
    }
    if not was_short and any(work.need > part.memory for part, work in pairs):
        yield "memory"
    seconds = cluster.interval * sum(not work.suspended for work in new.parts[0].work)
    if "time" in options and new.minutes * 60 < seconds:
        yield "time"
    if any(load > 1.001 for _, work in pairs for load in work.loads):
        yield "cores"
    if sum(any(work.loads for work in part.work) for part in job.parts) > len(new.parts):
        yield "nodes"
    if any(any(work.gpu_loads[part.gpus : job.parts[0].gpus]) for part, work in pairs):
        yield "GPUs"


# ---- The properties ----


class Trial:
    def __init__(self, programs, folder):
        self.programs, self.folder = programs, folder
        self.counts, self.wrong = Counter(), []

    def check(self, name, holds, detail):
        self.counts[name] += 1
        if not holds:
            self.wrong += [(name, f"{self.where}: {detail}")]

    def check_figures(self, truth, report):
        parts = truth.job.parts
        for name in truth.figures(parts):
            metric = report["metrics"][name]
            value, bound = metric["value"], metric.get("bound", "exact")
            # A figure says on how many nodes it rests, but not on which.
            subsets = combinations(parts, metric.get("hosts", len(parts)))
            ranges = [truth.figures(subset)[name] for subset in subsets]
            detail = f"{name} is {metric}, and truly in {ranges}"
            is_own = truth.cluster.cgroup or not truth.cluster.shared
            is_own = is_own and (name not in ("core_usage", "memory_usage") or truth.knows_nodes)
            if is_own and not truth.lost:
                is_given = metric.get("hosts") == len(parts) and "shared" not in metric
                self.check("figures given", is_given, detail)
            if value is None or metric.get("shared"):
                self.counts["figures unknown or shared"] += 1
            else:
                below, above = LEEWAY[bound]
                is_right = any(least * below <= value <= most * above for least, most in ranges)
                self.check(
                    "exact figures right" if bound == "exact" else "bounds hold", is_right, detail
                )
        coverage = report["quality"].get("coverage")
        if coverage is None:
            was_resized = len({len(truth.job.ticks(part)) for part in parts}) > 1
            self.check("coverage unknown with reason", was_resized and truth.lost, "it has none")
            return
        least = 1 - (truth.lost + truth.unnamed) / truth.intervals
        most = 1 - truth.in_gaps / truth.intervals
        is_right = least - 0.002 <= coverage <= most + 0.002
        self.check("coverage right", is_right, f"{coverage}, and truly {least} to {most}")

    def check_findings(self, truth, report):
        job, findings = truth.job, report["findings"]
        rules = [finding["rule"] for finding in findings]
        if truth.has_hidden_spike and job.fault != "excess_memory" and "excess_memory" in rules:
            self.counts["hidden spikes: taken for excess memory"] += 1
            rules.remove("excess_memory")
        if not job.fault:
            self.check("healthy jobs with no finding", not rules, findings)
        elif truth.can_prove_fault():
            is_first = rules[:1] == [RULE_OF.get(job.fault, job.fault)]
            self.check("provable faults first", is_first, findings)
            self.counts[f"provable faults first: {job.fault}"] += 1
        else:
            self.counts["faults that cannot be proved"] += 1
        if job.fault:
            possible = {RULE_OF.get(job.fault, job.fault), job.state.lower()}
            if job.fault in (*CPU_FAULTS, "swapping"):
                possible |= {"low_cpu", "imbalance"}
            possible |= {"low_gpu"} if job.fault == "idle_gpu" else set()
            causes = {finding["rule"] for finding in findings if "follows" not in finding}
            self.check("faulty jobs with no false cause", causes & {*rules} <= possible, findings)

        gpu_seconds = job.held(truth.cluster, lambda part: part.gpus)
        for name, held in ("core_hours", truth.cpu_seconds), ("gpu_hours", gpu_seconds):
            hours = [(finding.get(name) or 0, "follows" in finding) for finding in findings]
            waste = max([sum(h for h, follows in hours if not follows), *(h for h, _ in hours)])
            detail = f"{waste} {name} of {held / 3600}: {rules}"
            self.check(f"{name} wasted within those held", waste <= held / 3600 * 1.001, detail)

    def check_advice(self, truth, report):
        """Returns the job as advised, if there is safe advice."""
        cluster, job, options = truth.cluster, truth.job, sbatch_options(report)
        new = as_advised(cluster, job, options)
        if job.fault == "excess_memory" and cluster.cgroup and not truth.lost:
            room = min(part.memory / max(work.need for work in part.work) for part in new.parts)
            self.counts["too much memory"] += 1
            self.counts["too much memory: within 1.5 x"] += 1 <= room <= 1.5
            if any(work.reads * 200 > work.need for work in job.parts[0].work):
                self.counts["too much memory, heavy readers"] += 1
                self.counts["too much memory, heavy readers: within 1.5 x"] += 1 <= room <= 1.5
                if not truth.has_hidden_spike:
                    self.counts[SEEN_READERS] += 1
                    self.counts[f"{SEEN_READERS}: within 1.5 x"] += 1 <= room <= 1.5
        if not options:
            return None
        short = list(shortfalls(cluster, job, new, options))
        if short == ["memory"] and truth.has_hidden_spike:
            kept = zip(job.parts, new.parts)
            if all(old.counts.shown_peak <= part.memory for old, part in kept):
                self.counts["hidden spikes: advice under the need"] += 1
                return None
        self.check("advice not under the need", not short, f"{options} is short of {short}")
        return None if short else new

    def run(self, number):
        rng, folder = random.Random(number), self.folder / str(number)
        cluster = make_cluster(number, rng)
        jobs = [make_job(cluster, 1 + n, rng) for n in range(JOBS_A_CLUSTER)]
        outages = make_outages(cluster, schedule(cluster, jobs), rng)
        hooks = rng.random() < 0.5
        self.programs.record(folder, cluster, jobs, outages, hooks=hooks)
        advised, hook_ticks = [], set()  # a hook takes a sample even if no daemon runs
        for job in jobs if hooks else ():
            hook_ticks |= {(p.node, t) for p in job.parts for t in (job.start, job.ticks(p).stop)}
        for job, report in zip(jobs, self.programs.reports(folder, jobs)):
            truth = Truth(cluster, job, outages, hook_ticks)
            self.where = f"{folder} job {job.id} ({job.fault}; {truth.lost} lost) on {cluster}"
            self.counts["jobs"] += 1
            self.counts["jobs with outages"] += bool(truth.lost)
            kind = "a cgroup" if cluster.cgroup else "no cgroup"
            self.counts[f"hidden spikes, with {kind}"] += truth.has_hidden_spike
            self.check_figures(truth, report)
            self.check_findings(truth, report)
            if new := self.check_advice(truth, report):
                advised += [(new, report)]
        if advised:
            self.resubmit(folder / "again", cluster, *zip(*advised))
        return self.counts, self.wrong

    def resubmit(self, folder, cluster, jobs, reports):
        schedule(cluster, jobs)
        self.programs.record(folder, cluster, jobs)
        for job, old, new in zip(jobs, reports, self.programs.reports(folder, jobs)):
            self.where = f"{folder} job {job.id} on {cluster}"
            followed = {f["rule"] for f in old["findings"] if f["sbatch"] and "follows" not in f}
            again = [f for f in new["findings"] if f["rule"] in followed and f.get("sbatch")]
            ends_well = job.state in ("COMPLETED", old["state"])
            detail = f"{job.state}, {again} after {sbatch_options(old)}"
            self.check("resubmitted, and not advised again", ends_well and not again, detail)


def test_jobs_with_known_truth(jobstats, jobstatsd, build, tmp_path):
    trial = Trial(Programs(jobstats, jobstatsd, build), tmp_path)
    counts, wrong = Counter(), []
    with ProcessPoolExecutor(4) as pool:  # each cluster gets a fresh copy of the trial
        for its_counts, its_wrong in pool.map(trial.run, range(rounds(12))):
            counts.update(its_counts)
            wrong += its_wrong
    failed = Counter(name for name, _ in wrong)
    for name, count in sorted(counts.items()):
        print(f"{count:7} {name}" + f" ({failed[name]} FAILED)" * bool(failed[name]))
    (tmp_path / "wrong").write_text("".join(f"{name}: {text}\n" for name, text in wrong))
    assert not failed, f"{dict(wrong)}; all are in {tmp_path / 'wrong'}"
    assert all(counts[f"provable faults first: {fault}"] for fault in FAULTS)
    for name in ("too much memory", SEEN_READERS):
        assert counts[f"{name}: within 1.5 x"] >= 0.9 * counts[name] > 0
    assert counts["resubmitted, and not advised again"] >= counts["too much memory: within 1.5 x"]
