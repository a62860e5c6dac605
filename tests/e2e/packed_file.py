"""A second reader of sound packed files, from docs/formats.md, whose table of codes it reads."""

import functools
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

from live_file import Bytes

SIGNATURE = bytes.fromhex("894a5350000d0a1a")
FORMATS = Path(__file__).resolve().parents[2] / "docs/formats.md"


@dataclass
class Sample:
    header: dict
    wall: int
    monotonic: int
    jobs: dict
    marks: list
    values: dict  # type -> device -> key -> value; what is absent is left out


def signed(z):
    return (z >> 1) ^ -(z & 1)


def twos_complement(value):
    return (value + 2**63) % 2**64 - 2**63


class Fields(Bytes):
    def string(self):
        size = self.data.index(0, self.at) - self.at
        return self.take(size + 1)[:-1].decode(errors="surrogateescape")

    def list(self, item):
        return [item() for _ in range(self.varint())]

    def facts(self):
        return dict(self.list(lambda: (self.string(), self.string())))

    def key(self):
        name, flags = self.string(), self.varint()
        for flag, field in (4, self.string), (8, self.varint), (16, self.varint), (32, self.facts):
            if flags & flag:
                field()
        return name

    def runs(self, total, expand):
        items = []
        while len(items) < total:
            items += expand(self.varint(), self.varint())
        return items


class Bits:
    def __init__(self, data):
        self.data, self.at = data, 0

    def u(self, size):
        word = int.from_bytes(self.data[self.at // 8 : self.at // 8 + 9], "little") >> self.at % 8
        self.at += size
        return word % 2**size

    def count(self):
        size = 0
        while not self.u(1):
            size += 1
        return 2**size + self.u(size)

    def number(self):
        return self.u(1) and 2 ** (size := self.u(6)) + self.u(size)


@functools.cache
def code_states(code):
    lines = FORMATS.read_text().partition("| code | 1 |")[2].splitlines()[2:7]
    floor, up, up_decay, down, down_decay = (int(line.split("|")[code + 1]) for line in lines)
    counts = [floor] * 64
    for distance in range(1, 32):
        counts[distance] += up
        counts[64 - distance] += down
        up, down = up * up_decay // 256, down * down_decay // 256
    counts[0] = 1024 - sum(counts[1:])
    dealt = [symbol for symbol, count in enumerate(counts) for _ in range(count)]
    states = []
    for _, symbol in sorted((i * 633 % 1024, symbol) for i, symbol in enumerate(dealt)):
        n = 11 - counts[symbol].bit_length()
        states.append((symbol, n, (counts[symbol] << n) - 1024))
        counts[symbol] += 1
    return states


class Section(Bits):
    constant = last_level = 0
    lanes = stated = None

    def residues(self, code, context, level, count):
        if not self.lanes:
            self.lanes, self.last_classes = [self.u(10) for _ in range(4)], [0] * 1024
        classes = []
        for i in range(count):
            symbol, n, following = code_states(code)[self.lanes[i % 4]]
            self.lanes[i % 4] = following + self.u(n)
            above = self.last_classes[i] + level - self.last_level
            classes.append((symbol + (classes[-1] if i else level, level, above)[context]) % 64)
        self.last_classes[:count], self.last_level = classes, level
        return [
            signed(self.u(64) if c > 57 else c and 2 ** (c - 1) + self.u(c - 1)) for c in classes
        ]

    def column(self, states, neighbour_at):
        """row -> value, for the present rows."""
        if self.u(1):
            if self.u(1):
                self.stated = []
                while len(self.stated) < len(states):
                    self.stated += [self.u(2)] * self.count()
            states = self.stated
        rows = [row for row, state in enumerate(states) if state]
        if not rows or not self.u(1):
            self.constant += signed(self.number()) if rows and self.u(1) else 0
            return dict.fromkeys(rows, self.constant % 2**64)
        neighbour, weight = {0: 0}, 0
        if where := self.u(2):
            neighbour = neighbour_at(where & 2 and self.count(), where & 1 and self.count())
            weight = twos_complement(signed(self.number()) << self.u(6)) if self.u(1) else 2**32
        first, step, order, code = signed(self.number()), self.number() + 1, self.u(2), self.u(4)
        context, level = (self.u(2), self.u(6)) if code else (0, 0)
        bias = signed(self.number()) << max(level - 3, 0)
        xs = [0]
        for residue in (
            self.residues(code, context, level, len(rows) - 1) if code else [0] * len(rows)
        ):
            xs.append((xs[-1] if order else 0) + bias + residue)
            bias += residue if order == 2 else 0
        other, values, x_of_row = neighbour[min(neighbour)], {}, dict(zip(rows, xs, strict=False))
        for row in range(len(states)):
            other = neighbour.get(row, other)
            if row in x_of_row:
                part = weight * twos_complement(other) >> 32
                values[row] = (first + step * x_of_row[row] + part) % 2**64
        return values


def read_table(chunks, keys, n_rows):
    """For each row, device -> key -> value, or None."""
    layout = chunks[0][1]
    devices = layout.list(layout.string)
    lineups = layout.list(lambda: layout.runs(layout.varint(), lambda a, n: range(a, a + n)))
    of_row = layout.runs(n_rows, lambda number, n: [lineups[number - 1] if number else None] * n)
    columns = []
    for n_keys, chunk in chunks:
        bits = Bits(chunk.data[chunk.at :])
        sizes = [bits.count() - 1 for _ in range(n_keys)]
        chunk.take((bits.at + 7) // 8)
        for size in sizes:
            section = Section(chunk.take(size))  # an empty one reads as zeros, which mean the same
            columns.append([])
            for d in range(len(devices)):
                listed = [d in (lineup or ()) for lineup in of_row]
                columns[-1].append(section.column(listed, lambda k, n, d=d: columns[-1 - k][d - n]))

    def cells(row, d):
        return {key: of[d][row] for key, of in zip(keys, columns, strict=True) if row in of[d]}

    return [
        lineup and {devices[d]: cells(row, d) for d in lineup} for row, lineup in enumerate(of_row)
    ]


class PackedFile:
    def __init__(self, path):
        self.data = data = path.read_bytes()
        assert data[:8] == data[-8:] == SIGNATURE
        self.footer_at = start = len(data) - 12 - int.from_bytes(data[-12:-8], "little")
        checksum, _, major, _, kind, deflated = struct.unpack_from("<IIBBBB", data, start)
        assert (checksum, kind) == (zlib.crc32(data[start + 4 : -12], start), 1)
        self.major = major
        assert major in (1, 2)
        body = data[start + 16 : -12]
        entries = Fields(zlib.decompress(body, -15) if deflated else body)
        self.offset, self.types, self.jobs, self.open_jobs = 8, [], [], {}
        self.samples, self.chunks = [], []  # a chunk is (type, offset, size)
        while entries.at < len(entries.data):
            self.read_entry(entries.varint(), Fields(entries.take(entries.varint())))
        assert self.offset == start

    def read_entry(self, kind, f):
        if kind == 0:
            self.origin = f.facts()
        elif kind == 1:
            fields = f.string(), f.string(), f.varint(), f.facts()
            self.header = dict(zip(("host", "boot_id", "interval", "facts"), fields, strict=True))
        elif kind == 2:
            self.types.append((f.string(), f.facts(), f.list(f.key)))
        elif kind == 3:
            self.jobs.append((f.string(), f.facts()))
        elif kind == 5:
            self.read_block(f)
        elif kind == 6:
            self.offset += f.varint()

    def chunk(self, name, size):
        start, self.offset = self.offset, self.offset + size
        body, checksum = (
            self.data[start : self.offset - 4],
            self.data[self.offset - 4 : self.offset],
        )
        assert zlib.crc32(body, start) == int.from_bytes(checksum, "little")
        self.chunks.append((name, start, size))
        return Fields(body)

    def read_block(self, f):
        unit, ticks, pace, offset, samples = f.varint(), 0, 0, 0, []
        for i in range(f.varint()):
            flags, rise = f.varint(), pace + signed(f.varint())
            ticks, pace = ticks + rise, rise if i else 0
            offset += signed(f.varint()) if flags & 1 else 0
            jobs = dict(f.list(lambda: self.jobs[f.varint()])) if flags & 2 else self.open_jobs
            if not flags & 8:
                self.open_jobs = jobs
            marks = f.list(lambda: (f.string(), f.string(), f.string())) if flags & 4 else []
            monotonic = ticks * unit + offset if flags & 1 else 0
            samples.append(Sample(self.header, ticks * unit, monotonic, jobs, marks, {}))
        for _ in range(f.varint()):
            name, _, keys = self.types[f.varint()]
            chunks = [(f.varint(), self.chunk(name, f.varint())) for _ in range(f.varint())]
            rows = read_table(chunks, keys, len(samples)) if chunks else []
            for sample, row in zip(samples, rows, strict=False):
                if row is not None:
                    sample.values[name] = row or {}
        self.samples += samples
