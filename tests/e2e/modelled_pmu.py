"""The kernel's side of perf events, on a modelled node of two CPUs, one in each socket.

tests/hardware/pmu_shim.c brings it the programs' calls. Time passes only when a test does work.
"""

import errno
import select
import socket
import struct
import threading
from dataclasses import dataclass, field

from sampled_node import Clocks

HARDWARE, RAW, FIRST_UNCORE = 0, 4, 20
ANY_TASK_RUNS_ON = 0


@dataclass(eq=False)
class Group:
    unit: object
    cpu: int  # -1 for a task
    pinned: bool
    is_enabled: bool
    reads_whole: bool = True
    counts: dict = field(default_factory=dict)  # an event's name -> [config, count]
    enabled: float = 0
    running: float = 0

    @property
    def place(self):
        return id(self.unit), ANY_TASK_RUNS_ON if self.cpu < 0 else self.cpu

    @property
    def configs(self):
        return [config for config, _ in self.counts.values()]


def assign(choices, taken=frozenset()):
    """Whether each event can have one of its sets of counters."""
    return not choices or any(
        assign(choices[1:], taken | counters) for counters in choices[0] if not counters & taken
    )


class ModelledNode:
    def __init__(self, node, folder, cpu, watchdog=True, kernel_pairs=True):
        self.node, self.cpu, self.kernel_pairs = node, cpu, kernel_pairs
        self.units = {HARDWARE: cpu.core, RAW: cpu.core}
        files = {"proc/cpuinfo": cpu.cpuinfo, "sys/devices/system/cpu/online": "0-1"}
        files["sys/bus/event_source/devices/cpu/type"] = RAW
        for number, (name, unit) in enumerate(cpu.memory.items(), FIRST_UNCORE):
            self.units[number] = unit
            for path, text in {"type": number, "cpumask": "0-1", **unit.files}.items():
                files[f"sys/bus/event_source/devices/{name}/{path}"] = text
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(f"{text}\n")

        self.clocks = Clocks(node, folder, frozen=True)
        shim = node.build / "tests/.libs/helper-pmu.so"
        variables = {"PMU_MODEL": str(folder), "LIBPFM_FORCE_PMU": cpu.libpfm}
        self.environment = self.clocks.environment | variables
        self.environment["LD_PRELOAD"] += f" {shim}"
        self.in_real_time = node.shimmed(LD_PRELOAD=shim, **variables)

        self.groups, self.connections, self.events = [], {}, {}
        self.lock, self.ready, self.is_closed = threading.RLock(), select.epoll(), False
        for number in range(2 * watchdog):
            self.hold(number, cpu.core.generic[0])
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.listener.bind(str(folder / "socket"))
        self.listener.listen()
        self.ready.register(self.listener, select.EPOLLIN)
        self.thread = threading.Thread(target=self.keep_serving, daemon=True)
        self.thread.start()

    def close(self):
        with self.lock:
            self.is_closed = True
            self.listener.shutdown(socket.SHUT_RD)
        self.thread.join()
        for each in (self.listener, self.ready, *self.connections.values()):
            each.close()

    # ---- For tests ----

    def __call__(self, *words, **how):
        return self.node(*words, env=self.environment, **how)

    def hold(self, cpu, *configs):
        """Pins events to a CPU, as the NMI watchdog does its cycles."""
        counts = {n: [config, 0] for n, config in enumerate(configs)}
        with self.lock:
            self.groups.append(Group(self.cpu.core, cpu, True, True, counts=counts))
            return self.groups[-1]

    def work(self, seconds):
        with self.lock:
            self.serve()
            for place in {group.place for group in self.groups}:
                self.pass_time(place, seconds, self.cpu.work)
            self.clocks.move(int(seconds))

    def flexible(self, cpu):
        """The daemon's groups on that CPU. If there are several, the kernel swaps them."""
        with self.lock:
            self.serve()
            here = (g for g in self.groups if g.unit is self.cpu.core and g.cpu == cpu)
            return [group for group in here if group.is_enabled and not group.pinned]

    # ---- The counters ----

    def fits(self, unit, configs):
        choices = []
        for config in configs:
            if self.kernel_pairs and config & 0xFF in unit.paired:
                choices.append([{n, n + 1} for n in range(0, unit.general, 2)])
            else:
                general = unit.limited.get(config & 0xFF, range(unit.general))
                fixed = [{f"fixed {config}"}] if config in unit.fixed else []
                choices.append(fixed + [{n} for n in general])
        needed = sum(len(choice[0]) for choice in choices)
        room = unit.general + len(set(unit.fixed) & set(configs))
        return needed <= room and assign(sorted(choices, key=len))

    def scheduled(self, groups, tick):
        """A CPU's events go before a task's, and pinned ones before both. The others take turns,
        and the first that does not fit stops those behind it."""
        running = []
        for pinned, of_task in (True, False), (True, True), (False, False), (False, True):
            queue = [g for g in groups if (g.pinned, g.cpu < 0) == (pinned, of_task)]
            turn = 0 if pinned or not queue else tick % len(queue)
            for group in queue[turn:] + queue[:turn]:
                if self.fits(group.unit, [c for g in (*running, group) for c in g.configs]):
                    running.append(group)
                elif not pinned:
                    break
        return running

    def pass_time(self, place, seconds, work=None):
        groups = [group for group in self.groups if group.place == place and group.is_enabled]
        flexible = [group.cpu < 0 for group in groups if not group.pinned]
        ticks = (flexible.count(True) or 1) * (flexible.count(False) or 1)
        for group in groups:
            group.enabled += seconds * 1e9
        for tick in range(ticks):
            for group in self.scheduled(groups, tick):
                group.running += seconds * 1e9 / ticks
                for event in group.counts.values() if work else ():
                    rate = group.unit.rate(event[0], work)
                    if not self.kernel_pairs and event[0] & 0xFF in group.unit.paired:
                        rate /= 3  # one counter cannot rise by all that a cycle does
                    event[1] = min(event[1] + rate * seconds / ticks, group.unit.sticks_at)

    # ---- The system calls ----

    def open(self, fd, name, leader, kind, config, cpu, pinned, is_enabled, reads_whole):
        unit = self.units.get(kind)
        if not unit or (kind == HARDWARE and config >= len(unit.generic)):
            return -errno.ENOENT
        config = unit.generic[config] if kind == HARDWARE else config
        group = Group(unit, cpu, bool(pinned), bool(is_enabled), bool(reads_whole))
        if leader:
            (group,) = (g for g in self.groups if leader in g.counts)
        # The kernel asks only whether the group would fit if nothing else were counting.
        if cpu > 1 or group.unit is not unit or not self.fits(unit, [*group.configs, config]):
            return -errno.EINVAL
        self.groups += [] if leader else [group]
        group.counts[name] = [config, 0]
        self.events[fd] = group, name
        return 0

    def read(self, group):
        self.pass_time(group.place, 1e-6)
        if group.pinned and not group.running:
            return b""
        counts = [count for _, count in group.counts.values()]
        times = [group.enabled, group.running]
        numbers = [len(counts), *times, *counts] if group.reads_whole else [*counts, *times]
        return struct.pack(f"{len(numbers)}Q", *map(round, numbers))

    def answer(self, fd, verb, *numbers):
        if verb == "open":
            return self.open(fd, *map(int, numbers)), b""
        group, _ = self.events[fd]
        if verb == "read":
            data = self.read(group)
            return len(data), data
        group.is_enabled = verb == "enable"
        return 0, b""

    def forget(self, fd):
        self.connections.pop(fd).close()
        if fd in self.events:
            group, name = self.events.pop(fd)
            del group.counts[name]
            if not group.counts:
                self.groups.remove(group)

    def serve(self):
        """What was closed before a question was asked is closed before it is answered."""
        questions = {}
        for fd, _ in self.ready.poll(0):
            if fd not in self.connections:
                connection, _ = self.listener.accept()
                self.connections[connection.fileno()] = connection
                self.ready.register(connection, select.EPOLLIN)
            elif question := self.connections[fd].recv(256):
                questions[fd] = question.decode().split()
            else:
                self.forget(fd)
        for fd, words in questions.items():
            result, data = self.answer(fd, *words)
            self.connections[fd].send(struct.pack("q", result) + data)

    def keep_serving(self):
        while self.ready.poll():
            with self.lock:
                if self.is_closed:
                    return
                self.serve()
