"""One type of one host."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy
from numpy.typing import NDArray

from ._errors import invalid, not_found
from ._library import lib
from ._schema import SchemaEntry

Values = NDArray[numpy.uint64]
States = NDArray[numpy.uint8]
Floats = NDArray[numpy.float64]
Nanoseconds = NDArray[numpy.int64]


class Totals(NamedTuple):
    """About each series as a whole, whatever the alignment. Each is device x key."""

    total: Values  # of a counter
    seconds: Floats  # that the total is known for
    coverage: Floats  # the share of the time that a hardware counter ran
    bound: NDArray[numpy.uint32]  # 0 exact, 1 a lower bound, 2 an upper bound, 3 an estimate


class Table(ABC):
    """One type of one host, as the library holds it: device x key x time, with the host's keys."""

    type: str
    host: str
    devices: list[str]
    keys: list[str]
    shared: bool  # other jobs ran on the host, and the values include theirs
    times_ns: Nanoseconds
    values: Values  # 0 where absent
    states: States  # 0 absent, 1 present, 2 present after the counter missed an unknown amount

    @abstractmethod
    def entry(self, index: int) -> SchemaEntry:
        """What keys[index] means.

        >>> table.entry(0).unit
        """

    @abstractmethod
    def totals(self) -> Totals:
        """Each counter's total, and how far it can be trusted.

        >>> table.totals().total.sum(axis=0)
        """

    def device_index(self, device: str) -> int:
        """Where a device is on the first axis.

        >>> table.values[table.device_index("0")]
        """
        if device not in self.devices:
            raise not_found(f"{self.type} on {self.host}", "device", device, self.devices)
        return self.devices.index(device)

    def key_index(self, key: str) -> int:
        """Where a key is on the second axis.

        >>> table.values[:, table.key_index("user")]
        """
        if key not in self.keys:
            raise not_found(f"{self.type} on {self.host}", "key", key, self.keys)
        return self.keys.index(key)

    def floats(self, key: str) -> Floats:
        """A key's values as float64, which can be subtracted: device x time, NaN where absent.

        >>> numpy.diff(table.floats("user"))
        """
        column = self.key_index(key)
        return numpy.where(self.states[:, column], self.values[:, column], numpy.nan)

    def rate(self, key: str) -> Floats:
        """A counter's rates per second: device x interval, NaN where unknown.

        >>> table.rate("user").mean(axis=1)
        """
        column = self.key_index(key)
        if not self.entry(column).is_event:
            raise invalid(f"{self.type} {key} is a gauge, and has no rate")
        times = numpy.ascontiguousarray(self.times_ns, numpy.int64)
        values = numpy.ascontiguousarray(self.values[:, column], numpy.uint64)
        states = numpy.ascontiguousarray(self.states[:, column], numpy.uint8)
        if not values.shape == states.shape == (len(self.devices), len(times)):
            raise invalid(f"the arrays of {self.type} on {self.host} differ in size")
        rates = numpy.empty((len(values), max(len(times) - 1, 0)))
        for row, row_states, row_rates in zip(values, states, rates):
            lib.js_rates(times.ctypes, row.ctypes, row_states.ctypes, len(times), row_rates.ctypes)
        return rates

    def __repr__(self) -> str:
        sizes = "{} devices x {} keys x {} times".format(*self.values.shape)
        return f"<jobstats.Table {self.type!r} on {self.host!r}: {sizes}>"
