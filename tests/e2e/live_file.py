"""A second reader of sound live files, from docs/formats.md: what the daemon wrote, uncorrected."""

import copy
import zlib
from dataclasses import dataclass

import msgpack


@dataclass
class Sample:
    path: object
    header: dict
    time: float
    jobs: dict  # id -> facts
    marks: list  # (kind, subject, text)
    values: dict  # type -> device -> key -> value; what is absent is left out
    types: dict  # type -> Table
    is_partial: bool

    def marked(self, kind):
        return [(subject, text) for k, subject, text in self.marks if k == kind]


class Bytes:
    def __init__(self, data):
        self.data, self.at = data, 0

    def take(self, size):
        self.at += size
        return self.data[self.at - size : self.at]

    def varint(self):
        value = shift = 0
        while True:
            byte = self.take(1)[0]
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value


class Table:
    def __init__(self, name, keys, facts):
        self.name, self.keys = name, [key[0] for key in keys]
        self.facts = facts
        self.key_facts = {key[0]: key[5] if len(key) > 5 else {} for key in keys}

    def set_devices(self, items):
        devices, values, present, width = [], [], [], len(self.keys)
        for item in items:
            if isinstance(item, str):
                devices.append(item)
                values += [0] * width
                present += [True] * width
            else:
                first, end = item[0], sum(item)
                devices += self.devices[first:end]
                values += self.values[first * width : end * width]
                present += self.present[first * width : end * width]
        self.cells = [(device, key) for device in devices for key in self.keys]
        self.devices, self.values, self.present = devices, values, present

    def decode(self, section):
        cell = -1
        flips, predicted = divmod(section.varint(), 2)
        for _ in range(flips):
            cell += section.varint() + 1
            self.present[cell] = not self.present[cell]
        changed = int.from_bytes(section.take((len(self.cells) + 7) // 8), "little")
        rows = {device: {} for device in self.devices}
        rises = {}
        for cell, (device, key) in enumerate(self.cells):
            z = section.varint() if changed >> cell & 1 else 0
            if self.present[cell]:
                rises[key] = ((z >> 1) ^ -(z & 1)) + predicted * rises.get(key, 0)
                self.values[cell] = (self.values[cell] + rises[key]) % 2**64
                rows[device][key] = self.values[cell]
        return rows


def frames(data):
    at = 0
    while at + 16 <= len(data):
        size = data[at + 7 : at + 11]
        body = data[at + 16 : at + 16 + int.from_bytes(size, "big")]
        assert data[at : at + 6] == bytes.fromhex("94ce4a5300f5"), f"no frame at byte {at}"
        if len(body) < int.from_bytes(size, "big"):
            return  # it is being written
        assert zlib.crc32(size + body).to_bytes(4, "big") == data[at + 12 : at + 16]
        yield msgpack.unpackb(body, unicode_errors="surrogateescape")
        at += 16 + len(body)


def read(path):
    for kind, *body in frames(path.read_bytes()):
        if kind == 0:
            header = dict(zip(("host", "boot_id", "interval", "facts"), body[3:], strict=True))
            major, tables, facts = body[0], [], {}
        elif kind == 1:
            tables.append(Table(*body[1:4]))
        elif kind == 2:
            tables[body[1]].set_devices(body[2])
        elif kind == 3 and major == 1:
            facts = body[0]
        elif kind == 3:
            earlier, facts = list(facts.items()), {}
            for item in body[0]:
                facts.update([item] if isinstance(item[0], str) else earlier[item[0] : sum(item)])
        elif kind == 4:
            _, wall, _, jobs, marks, packed, *own = body
            sections, values = Bytes(packed), {}
            for table in tables:
                if size := sections.varint():
                    values[table.name] = table.decode(Bytes(sections.take(size)))
            for number, devices, section in own[0] if own else []:
                table = copy.copy(tables[number])
                table.set_devices(devices)
                values[table.name] = table.decode(Bytes(section))
            jobs = dict(jobs) if own else {job: facts.get(job, {}) for job in jobs}
            marks, types = [tuple(m) for m in marks], {table.name: table for table in tables}
            yield Sample(path, header, wall / 1e9, jobs, marks, values, types, bool(own))
