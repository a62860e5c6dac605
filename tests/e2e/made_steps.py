"""Steps and ranks for the hosts of a made-up job, described by their rates."""

from dataclasses import dataclass

from made_job import GIB, Host
from steady_node import COUNTER, GAUGE, frame, section

US = 10**6
INTERVAL = 300
WORK = "cpu_wait,E,U=us io_wait,E,U=us read_calls,E read_chars,E write_calls,E write_chars,E"
LAYOUT = "busy_threads thread_cpus age,U=us"
STEP = f"step user,E,U=us system,E,U=us {WORK} {LAYOUT} cpus processes threads"
RANK = f"rank cpu_time,E,U=us {WORK} {LAYOUT} first_cpu"


def live_key(word):
    name, *options = word.split(",")
    unit = next((option[2:] for option in options if option.startswith("U=")), "")
    return [name, COUNTER if "E" in options else GAUGE, *(("B", 1024) if unit == "KB" else [unit])]


class LiveHost(Host):
    """It is written as a live file, since TACC Stats' format has no steps."""

    def write(self, archive, name, times):
        frames, records = [], self.records(times).strip().split("\n\n")
        for time, record in zip(times, records, strict=True):
            (wall, job), *lines = map(str.split, record.splitlines())
            marks = [[line[0][1:], job, ""] for line in lines if line[0][0] == "%"]
            types = {}
            for kind, device, *values in lines[len(marks) :]:
                types.setdefault(kind, {})[device] = list(map(int, values))
            frames += [[0, 1, 0, 0, name, "first", INTERVAL * 10**9, {}]]
            for n, (kind, rows) in enumerate(types.items()):
                keys = list(map(live_key, self.schemas[kind].split()[1:]))
                frames += [[1, n, kind, keys, {}], [2, n, n, list(rows)]]
            values = b"".join(section(sum(rows.values(), [])) for rows in types.values())
            clocks = int(wall) * 10**9, (1000 + time) * 10**9
            frames += [[3, {job: {"cpus": "0-3"}}], [4, len(types), *clocks, [job], marks, values]]
        (archive / name).mkdir()
        (archive / name / f"{records[0].split()[0]}.jsl").write_bytes(b"".join(map(frame, frames)))


@dataclass
class Rank:
    """The first three are seconds for each second, and `calls` is for each second too."""

    cpu: float = 1
    wait: float = 0
    io: float = 0
    calls: float = 0
    size: int = 1000  # of a call
    system: float = 0  # a part of `cpu`
    threads: int = 1
    cpus: tuple = ()  # by default, a CPU of its own

    def rates(self):
        return [US * self.cpu, US * self.wait, US * self.io, self.calls, self.calls * self.size]


@dataclass
class Step:
    """Its times are multiples of the interval. In the batch step, its ranks are mpirun's."""

    ranks: list
    start: int = 0
    end: int = 3600
    cpus: int = 4
    id: str = ""
    has_ranks: bool = True  # or else they are mere processes

    def runs(self, time):
        return self.start <= time < self.end

    def row(self, rates, layout, rest):
        def age(time):
            return US * (time - self.start) if self.start < time <= self.end else None

        totals = [lambda t, rate=rate: rate * (t - self.start) for rate in rates]
        return *totals, 0, 0, *layout, age, *rest


def with_steps(*steps, first_rank=0, outsiders=0):
    """A host of four CPUs, of each of which other processes take the share `outsiders`."""

    def used(time):
        return sum(rank.cpu for step in steps if step.runs(time) for rank in step.ranks)

    host = LiveHost([lambda t: used(t) / 4 + outsiders] * 4)
    host.counters("job user,E,U=us system,E,U=us", "1", lambda t: US * used(t), 0)
    for number, step in enumerate(steps):
        name, cpus = f"1/{step.id or number}", set()
        for place, rank in enumerate(step.ranks):
            own = rank.cpus or (place % 4,)
            cpus |= set(own)
            row = step.row(rank.rates(), [rank.threads, len(own)], [own[0]])
            if step.has_ranks:
                host.gauges(RANK, f"{name}/{'pid' * bool(step.id)}{first_rank + place}", *row)
        cpu, *rates = map(sum, zip(*(rank.rates() for rank in step.ranks), strict=True))
        system = US * sum(rank.system for rank in step.ranks)
        layout = [sum(rank.threads for rank in step.ranks), len(cpus)]
        row = step.row(
            [cpu - system, system, *rates], layout, [step.cpus, len(step.ranks), layout[0]]
        )
        host.gauges(STEP, name, *row)
    return host


def with_kill(host, device, time):
    """`device` is STEP/RANK/PROGRAM."""
    noticed = time - time % INTERVAL + INTERVAL
    ago = US * (noticed - time)
    schema = "oom_kill ago,U=us resident,U=B"
    return host.gauges(schema, f"1/{device}", lambda t: ago if t == noticed else None, 3 * GIB)
