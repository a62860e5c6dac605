"""Writes the live files of job 3, whose steps and ranks use CPU time at known rates."""

from dataclasses import dataclass

from steady_node import GIB, STEP, SteadyNode, counters, gauges

US = 10**6
FACTS = {"user": "ada", "account": "physics", "cpus": "0-3"}
TIMES = gauges("age ended", "us")
KEYS = {
    "job": counters("user system", "us") + gauges("used_max", "B"),
    "step": counters("user system", "us")
    + gauges("used_max", "B")
    + counters("oom_kills")
    + gauges("cpus")
    + TIMES,
    "rank": counters("cpu_time io_wait", "us") + gauges("resident", "B") + TIMES,
    "step_program": gauges("cpu_time", "us"),
    "procs": gauges("cpu_time", "us"),
    "net": counters("rx_bytes tx_bytes", "B"),
}


@dataclass
class Step:
    """Times are seconds from the job's start. Each host has a rank for each load, and a rank waits
    for files when it does not compute."""

    id: str
    program: str
    start: float
    end: float
    loads: tuple = (1, 1, 1, 1)
    memory: int = GIB
    cpus: int = 4
    kills: int = 0

    def seconds(self, now):
        return max(0, min(now, self.end) - self.start)

    def cpu(self, now):
        return round(sum(self.loads) * self.seconds(now) * US)


def rows(steps, now, host):
    found = {name: {} for name in KEYS}
    alive = [step for step in steps if step.start < now and now - STEP < step.end]
    found["job"]["3"] = [sum(s.cpu(now) for s in steps), 0, sum(s.memory for s in alive)]
    found["net"]["eth0"] = [1000 * now, 0]
    for step in steps:
        if step.start < now:
            found["procs"].setdefault(f"3/{step.program}", [0])[0] += step.cpu(now)
    for step in alive:
        name, over = f"3/{step.id}", step.end <= now
        times = [round((now - step.start) * US), round((now - step.end) * US) if over else None]
        found["step"][name] = [step.cpu(now), 0, step.memory, step.kills * over, step.cpus, *times]
        found["step_program"][f"{name}//{step.program}"] = [step.cpu(now)]
        for rank, load in enumerate(step.loads * step.id.isdigit(), host * len(step.loads)):
            used = [round(share * step.seconds(now) * US) for share in (load, 1 - load)]
            found["rank"][f"{name}/{rank}"] = [*used, step.memory // len(step.loads), *times]
    return {name: (KEYS[name], devices) for name, devices in found.items() if devices}


class SteppedJob:
    """Its last sample falls `ago` intervals before the present."""

    def __init__(self, archive, steps, seconds, hosts=1, ago=10_000):
        self.steps, self.last = steps, seconds // STEP
        self.nodes = [SteadyNode(archive, f"n{n}", self.last + 1 + ago) for n in range(hosts)]
        self.start = self.nodes[0].start

    def write(self, until=None):
        """Adds the samples up to this many seconds, or all and the job's end."""
        for host, node in enumerate(self.nodes):
            steps = [step for step in self.steps if step.id.isdigit() or not host]
            while node.n_samples <= (self.last if until is None else until // STEP):
                marks = [["begin", "3", ""]] * (node.n_samples == 0)
                marks += [["end", "3", ""]] * (node.n_samples == self.last and until is None)
                node.sample(rows(steps, node.n_samples * STEP, host), {"3": FACTS}, marks)
        return self
