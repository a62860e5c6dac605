"""The tables of all of a job's hosts, taken together."""

from __future__ import annotations

import dataclasses
import errno
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, TypeVar

import numpy

from ._columns import Columns
from ._errors import DataWarning, Error, NotFound, error_for, not_found
from ._host import Host
from ._schema import Names, Schema, SchemaEntry
from ._source import HostSource, RunSource
from ._table import Floats, Table, Values

Result = TypeVar("Result")


def naturally(names: Iterable[str]) -> list[str]:
    def parts(name: str) -> list[Any]:
        return [int(part) if i % 2 else part for i, part in enumerate(re.split("([0-9]+)", name))]

    return sorted(set(names), key=lambda name: (parts(name), name))


class Hosts(Names[Host]):
    """A job's hosts by short name. A full name finds them too."""

    def __init__(self, run: RunSource, columns: Columns) -> None:
        self._run = run
        self._hosts = [Host(source, columns) for source in run.hosts()]
        self._named = {host.name: host for host in self._hosts}

    def __getitem__(self, name: str) -> Host:
        return self._named.get(name) or self._hosts[self._run.find_host(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._named)

    def __len__(self) -> int:
        return len(self._named)

    def __repr__(self) -> str:
        return f"<hosts {list(self)}>"


class Tables:
    def __init__(self, source: RunSource) -> None:
        self.source = source
        self._columns = Columns()
        self._schemas: dict[str, Schema] = {}
        self._devices: dict[str, list[str]] = {}

    @cached_property
    def hosts(self) -> Hosts:
        return Hosts(self.source, self._columns)

    def _sweep(
        self, work: Callable[[HostSource], Result], type_name: str | None, hosts: list[Host]
    ) -> Iterator[Result]:
        """Reads hosts on all cores, and holds only a few at a time."""
        batch = 2 * self.source.threads
        with ThreadPoolExecutor(self.source.threads) as pool:
            for first in range(0, len(hosts), batch):
                sources = [host._source.passing(type_name) for host in hosts[first : first + batch]]
                yield from pool.map(work, sources)

    def each(
        self, type_name: str | None, key: str | None = None, hosts: list[Host] | None = None
    ) -> Iterator[Table]:
        """The tables of a type, or of all, that have the key. It is an error if there is none."""

        def read(host: HostSource) -> list[Table] | str:
            try:
                names = host.types() if type_name is None else [type_name]
                tables = [host.table(name) for name in names]
                if key is not None:
                    tables[0].key_index(key)
                return tables
            except NotFound as error:
                return str(error)

        hosts = list(self.hosts.values()) if hosts is None else hosts
        found, message = type_name is None, None
        for result in self._sweep(read, type_name, hosts):
            if isinstance(result, str):
                message = message or result
            else:
                found = True
                yield from result
        if not found:
            raise self.nowhere(message)

    def nowhere(self, message: str | None) -> Error:
        return error_for(errno.ENOENT, message or f"job {self.source.identity.job} has no samples")

    def survey(self, tables: Iterable[Table]) -> None:
        """Learns the keys and devices of types, from all of their tables."""
        entries: dict[str, dict[str, SchemaEntry]] = {}
        devices: dict[str, set[str]] = {}
        keys = {}
        for table in tables:
            keys[table.type] = self._columns.learn(table)
            devices.setdefault(table.type, set()).update(table.devices)
            known = entries.setdefault(table.type, {})
            known.update({k: table.entry(i) for i, k in enumerate(table.keys) if k not in known})
        for name in sorted(entries):
            numbered = [
                dataclasses.replace(entries[name][key], index=index)
                for index, key in enumerate(keys[name])
            ]
            self._schemas[name] = Schema(name, numbered)
            self._devices[name] = naturally(devices[name])

    def schema(self, type_name: str) -> Schema:
        if type_name not in self._schemas:
            self.survey(self.each(type_name))
        return self._schemas[type_name]

    def schemas(self) -> dict[str, Schema]:
        self.survey(self.each(None))
        return dict(sorted(self._schemas.items()))

    def devices(self, type_name: str) -> list[str]:
        self.schema(type_name)
        return list(self._devices[type_name])

    def rate(self, type_name: str, key_name: str) -> Floats:
        n_intervals = len(self.source.times_ns()[1:])
        parts = {}
        devices: set[str] = set()
        for table in self.each(type_name):
            devices.update(table.devices)
            if key_name in table.keys:
                parts[table.host] = table.devices, table.rate(key_name)
        if not parts:
            table.key_index(key_name)
        places = {device: place for place, device in enumerate(naturally(devices))}
        rates = numpy.full((len(self.hosts), len(places), n_intervals), numpy.nan)
        for row, host in zip(rates, self.hosts):
            if host in parts:
                names, values = parts.pop(host)
                row[[places[name] for name in names]] = values
        return rates

    def aggregate(
        self, type_name: str, hosts: list[Host] | None, wanted: list[str]
    ) -> tuple[Values, int, int]:
        n_times = len(self.source.times_ns())
        schema = self.schema(type_name)
        for name in set(wanted).difference(self._devices[type_name]):
            raise not_found(type_name, "device", name, self._devices[type_name])
        is_event = numpy.array([[entry.is_event] for entry in schema.values()])
        total = numpy.zeros((len(schema), n_times), numpy.uint64)
        n_hosts, n_devices, overflowed = 0, 0, False
        for table in self.each(type_name, hosts=hosts):
            values, states = self._columns.arrange(table)
            if not states.all():
                held = numpy.maximum.accumulate(values, axis=2)
                values = numpy.where((states == 0) & is_event, held, values)
            chosen = [v for v, name in zip(values, table.devices) if not wanted or name in wanted]
            for addend in chosen:
                total += addend
                overflowed = overflowed or bool((total < addend).any())
            n_hosts, n_devices = n_hosts + bool(chosen), n_devices + len(chosen)
        if overflowed:
            message = f"a sum of {type_name} is too large for 64 bits, and has wrapped"
            warnings.warn(message, DataWarning, stacklevel=3)
        return numpy.ascontiguousarray(total.T), n_hosts, n_devices
