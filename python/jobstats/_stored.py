"""Jobs that are held in memory, and the pickled form of any job. docs/formats.md describes it."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass
from typing import Any

import numpy
from numpy.typing import NDArray

from . import _steps
from ._errors import invalid, not_found
from ._job import Job
from ._live import typed_facts
from ._schema import SchemaEntry
from ._source import History, HostSource, Identity, Json, RunSource, all_seconds, to_nanoseconds
from ._table import Nanoseconds, States, Table, Totals, Values

FORMAT = 1
REPORT = ("metrics", "findings", "quality", "marks", *_steps.FACTS, *_steps.PARTS)
NO_REPORT = "TACC Stats' pickles hold no {}; open the raw files with jobstats.open"


@dataclass(repr=False, eq=False)
class StoredTable(Table):
    type: str
    host: str
    devices: list[str]
    entries: list[SchemaEntry]
    shared: bool
    times_ns: Nanoseconds
    values: Values
    states: States
    saved_totals: Totals | None

    def __post_init__(self) -> None:
        self.keys = [entry.key for entry in self.entries]

    def entry(self, index: int) -> SchemaEntry:
        return self.entries[index]

    def totals(self) -> Totals:
        if self.saved_totals is None:
            raise invalid(NO_REPORT.format("totals"))
        return self.saved_totals


@dataclass(repr=False, eq=False)
class StoredHost(HostSource):
    name: str
    full_name: str
    times: Nanoseconds
    tables: dict[str, Table]

    def times_ns(self) -> Nanoseconds:
        return self.times

    def types(self) -> list[str]:
        return list(self.tables)

    def table(self, type_name: str) -> Table:
        if type_name not in self.tables:
            raise not_found(self.name, "type", type_name, self.tables)
        return self.tables[type_name]


@dataclass(repr=False, eq=False)
class StoredRun(RunSource):
    identity: Identity
    acct: Json
    host_list: list[HostSource]
    reports: Json
    histories: dict[str, History]

    def facts(self) -> Json:
        return self.acct

    def hosts(self) -> list[HostSource]:
        return self.host_list

    def find_host(self, name: str) -> int:
        full_names = [host.full_name for host in self.host_list]
        names = [host.name for host in self.host_list]
        if name in full_names:
            return full_names.index(name)
        if (short := str(name).partition(".")[0]) in names:
            return names.index(short)
        raise not_found(f"job {self.identity.job}", "host", name, names)

    def times_ns(self) -> Nanoseconds:
        if self.identity.align == "none" and len(self.host_list) > 1:
            raise invalid("hosts share times only under linear or nearest alignment")
        return self.host_list[0].times_ns() if self.host_list else numpy.zeros(0, numpy.int64)

    def report(self, part: str) -> Any:
        if part == "array":
            return self.reports.get(part, {})
        if part not in self.reports:
            raise invalid(NO_REPORT.format(part))
        return self.reports[part]

    def history_names(self) -> list[str]:
        return list(self.histories)

    def history(self, metric: str) -> History:
        if metric not in self.histories:
            self.report("metrics")
            raise not_found(f"job {self.identity.job}", "history of", metric, self.histories)
        return self.histories[metric]


class _Reader:
    """Takes arrays from the pickle's buffers, one after the other."""

    def __init__(self, about: Json, buffers: list[bytearray]) -> None:
        self._buffers = iter(buffers)
        self._order = "<" if about["little_endian"] else ">"
        self._schemas = [
            [
                SchemaEntry(key, i, bool(kind == "counter"), unit or None, text, kind == "control")
                for i, (key, kind, unit, text) in enumerate(keys)
            ]
            for keys in about["schemas"]
        ]

    def array(self, kind: str, *shape: int) -> NDArray[Any]:
        saved = numpy.frombuffer(next(self._buffers), self._order + kind)
        return saved.astype(kind, copy=False).reshape(shape)

    def table(self, about: Json, host: str, times: Nanoseconds) -> Table:
        devices, entries = list(about["devices"]), self._schemas[about["schema"]]
        shape = len(devices), len(entries), len(times)
        values, states = self.array("u8", *shape), self.array("u1", *shape)
        kinds = ("u8", "f8", "f8", "u4") if about.get("totals", True) else ()
        totals = [self.array(kind, *shape[:2]) for kind in kinds]
        return StoredTable(
            *(about["type"], host, devices, entries, about["shared"], times, values, states),
            Totals(*totals) if totals else None,
        )

    def host(self, about: Json) -> HostSource:
        times = self.array("i8", -1)
        tables = {one["type"]: self.table(one, about["name"], times) for one in about["tables"]}
        return StoredHost(about["name"], about["full_name"], times, tables)

    def history(self, unit: str) -> History:
        times = all_seconds(self.array("i8", -1))
        return History(times, self.array("f8", len(times[1:])), unit)


def restore(version: int, buffers: list[bytearray], text: str) -> Job:
    """What a pickled job calls to come back. Its name and arguments are a file format."""
    if version != FORMAT:
        raise invalid(f"the job is in pickle format {version!r}, and needs a newer jobstats")
    about = json.loads(text)
    reader = _Reader(about, buffers)
    identity = Identity(*(about[name] for name in Identity._fields))
    hosts = [reader.host(host) for host in about["tables_by_host"]]
    histories = {name: reader.history(unit) for name, unit in about["histories"].items()}
    reports = {part: about[part] for part in (*REPORT, "array") if part in about}
    if "metrics" in reports:  # it may be from before there were steps
        reports = {part: [] for part in _steps.PARTS} | dict.fromkeys(_steps.FACTS) | reports
    return Job(StoredRun(identity, typed_facts(about["facts"]), hosts, reports, histories))


class _Writer:
    def __init__(self) -> None:
        self.buffers: list[bytearray] = []
        self.schemas: dict[tuple[tuple[str, ...], ...], int] = {}

    def arrays(self, *arrays: NDArray[Any]) -> None:
        self.buffers += [bytearray(array.tobytes()) for array in arrays]

    def table(self, table: Table) -> Json:
        keys = tuple(
            (e.key, "counter" if e.is_event else "control" if e.is_control else "gauge")
            + (e.unit or "", e.about)
            for e in map(table.entry, range(len(table.keys)))
        )
        has_totals = not isinstance(table, StoredTable) or table.saved_totals is not None
        self.arrays(table.values, table.states)
        if has_totals:
            self.arrays(*table.totals())
        about = {"type": table.type, "devices": table.devices, "shared": table.shared}
        schema = self.schemas.setdefault(keys, len(self.schemas))
        return about | {"schema": schema, "totals": has_totals}

    def host(self, host: HostSource) -> Json:
        self.arrays(host.times_ns())
        tables = [self.table(host.table(name)) for name in host.types()]
        return {"name": host.name, "full_name": host.full_name, "tables": tables}

    def history(self, history: History) -> str:
        self.arrays(to_nanoseconds(history.times), history.values)
        return history.unit


def save(job: Job) -> tuple[int, list[bytearray], str]:
    """The arguments of restore."""
    run, writer = job._source, _Writer()
    about = run.identity._asdict() | {"little_endian": sys.byteorder == "little", "facts": job.acct}
    about["tables_by_host"] = [writer.host(h._source.passing(None)) for h in job.hosts.values()]
    about["histories"] = {name: writer.history(run.history(name)) for name in run.history_names()}
    about["schemas"] = list(writer.schemas)
    # In this order, one pass over the archive gives them all.
    for part in reversed(REPORT):
        if not isinstance(run, StoredRun) or part in run.reports:
            about[part] = run.report(part)
    if array := run.report("array"):
        about["array"] = array
    return FORMAT, writer.buffers, json.dumps(about)
