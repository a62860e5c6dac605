from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy
from numpy.typing import NDArray

from ._columns import Columns, masked_if_absent
from ._schema import Names
from ._source import HostSource, all_seconds
from ._table import Floats, Table, Values


def device_name(device: str | int) -> str:
    return device if isinstance(device, str) else str(device)


class Devices(Names[Values]):
    """The arrays of one type, by device. Each has a row a time and a column a key."""

    def __init__(self, table: Table, columns: Columns) -> None:
        self._table = table
        values, self._states = columns.arrange(table)
        self._width = values.shape[1]
        arrays: Iterable[Values] = values.transpose(0, 2, 1)
        if numpy.count_nonzero(self._states) < self._states.size:
            arrays = map(masked_if_absent, arrays, self._states.transpose(0, 2, 1))
        self._arrays: dict[str, Values] = dict(zip(table.devices, arrays))

    def __getitem__(self, device: str | int) -> Values:
        name = device_name(device)
        if name not in self._arrays:
            name = self._table.devices[self._table.device_index(name)]
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return f"<arrays of {self._table.type!r} for the devices {list(self)}>"


class Stats(Names[Devices]):
    """A host's types. Each is read when it is first touched."""

    def __init__(self, source: HostSource, columns: Columns) -> None:
        self._source, self._columns = source, columns
        self._made: dict[str, Devices] = {}

    def __getitem__(self, type_name: str) -> Devices:
        made = self._made.get(type_name)
        if made is None or made._width != self._columns.width(type_name):
            made = self._made[type_name] = Devices(self._source.table(type_name), self._columns)
        return made

    def __iter__(self) -> Iterator[str]:
        return iter(self._source.types())

    def __len__(self) -> int:
        return len(self._source.types())

    def __repr__(self) -> str:
        return f"<stats of {self._source.name!r} for the types {list(self)}>"


class Host:
    """One host of a job. `stats[type][device]` is uint64, with a row a time and a column a key."""

    def __init__(self, source: HostSource, columns: Columns) -> None:
        self._source = source
        self.name, self.full_name = source.name, source.full_name
        self.stats = Stats(source, columns)

    @cached_property
    def times(self) -> Floats:
        """Of the rows, in epoch seconds. They are the job's, unless it is unaligned."""
        return all_seconds(self._source.times_ns())

    def table(self, type_name: str) -> Table:
        """All devices of a type in one array, with their states and totals.

        >>> host.table("cpu").totals().total
        """
        return self._source.table(type_name)

    def get_stats(self, type_name: str, dev_name: str | int, key_name: str) -> Values:
        """One column.

        >>> host.get_stats("cpu", 0, "user")
        """
        table = self.table(type_name)
        at = table.device_index(device_name(dev_name)), table.key_index(key_name)
        return masked_if_absent(table.values[at], table.states[at])

    def present(self, type_name: str, dev_name: str | int) -> NDArray[numpy.bool_]:
        """Which values of stats[type][device] are there.

        >>> host.present("cpu", 0).all()
        """
        index = self.table(type_name).device_index(device_name(dev_name))
        return numpy.array(self.stats[type_name]._states[index].T, bool)

    def rate(self, type_name: str, key_name: str) -> Floats:
        """A counter's rates per second: device x interval, NaN where unknown.

        >>> host.rate("cpu", "user").sum(axis=0)
        """
        return self.table(type_name).rate(key_name)

    def __repr__(self) -> str:
        return f"<jobstats.Host {self.name!r}>"
