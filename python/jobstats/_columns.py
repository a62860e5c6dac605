"""Gives each key of a job one column, though its hosts may have different keys."""

from __future__ import annotations

import threading

import numpy

from ._table import States, Table, Values


class Columns:
    """The first table of a type sets the order. Later ones add their new keys at the end."""

    def __init__(self) -> None:
        self._keys: dict[str, list[str]] = {}
        self._lock = threading.Lock()

    def width(self, type_name: str) -> int:
        return len(self._keys[type_name])

    def learn(self, table: Table) -> list[str]:
        """All keys of the table's type that have been seen so far."""
        with self._lock:
            keys = self._keys.get(table.type, table.keys)
            if keys != table.keys:
                keys = list(dict.fromkeys(keys + table.keys))
            self._keys[table.type] = keys
            return keys

    def arrange(self, table: Table) -> tuple[Values, States]:
        """Its values and states, device x key x time. Copies only if its keys are not the job's."""
        keys = self.learn(table)
        if keys == table.keys:
            return table.values, table.states
        shape = len(table.devices), len(keys), len(table.times_ns)
        values, states = numpy.zeros(shape, numpy.uint64), numpy.zeros(shape, numpy.uint8)
        places = [keys.index(key) for key in table.keys]
        values[:, places], states[:, places] = table.values, table.states
        values.flags.writeable = table.values.flags.writeable
        return values, states


def masked_if_absent(values: Values, states: States) -> Values:
    """So that numpy.diff and the like cannot take an absent value for 0."""
    if numpy.count_nonzero(states) == states.size:
        return values
    return numpy.ma.MaskedArray(values, states == 0)  # type: ignore[no-untyped-call]
