"""Tables as one long pandas.DataFrame."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import Any

import numpy
from numpy.typing import NDArray

from ._table import Table

LABELS = ("host", "type", "device", "key")


def optional(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"this needs {module.partition('.')[0]}: {error}") from None


def long_frame(tables: Iterable[Table], key: str | None, rate: bool, floats: bool) -> Any:
    pandas = optional("pandas")
    names: dict[str, dict[str, int]] = {label: {} for label in LABELS}
    kinds = {"time": "i8", **dict.fromkeys(LABELS, "i4"), "value": "f8" if rate else "u8"}
    parts = {name: [numpy.zeros(0, kind)] for name, kind in (kinds | {"state": "u1"}).items()}

    for table in tables:
        columns = range(len(table.keys)) if key is None else [table.key_index(key)]
        columns = [c for c in columns if not rate or key is not None or table.entry(c).is_event]
        keys = [table.keys[column] for column in columns]
        if not keys:
            continue
        values: NDArray[Any]
        if rate:
            values, times = numpy.stack([table.rate(k) for k in keys], 1), table.times_ns[:-1]
        else:
            values, times = table.values[:, columns], table.times_ns
            parts["state"].append(table.states[:, columns].ravel())
        parts["value"].append(values.ravel())
        parts["time"].append(numpy.broadcast_to(times, values.shape).ravel())
        for label, texts in zip(LABELS, ([table.host], [table.type], table.devices, keys)):
            codes = numpy.array(
                [names[label].setdefault(t, len(names[label])) for t in texts], "i4"
            )
            along = codes.reshape((1, -1, 1) if label == "key" else (-1, 1, 1))
            parts[label].append(numpy.broadcast_to(along, values.shape).ravel())

    whole = {name: numpy.concatenate(arrays) for name, arrays in parts.items()}
    frame = {"time": pandas.to_datetime(whole["time"], unit="ns", utc=True)}
    for label in LABELS:
        frame[label] = pandas.Categorical.from_codes(whole[label], list(names[label]))
    value = whole["value"]
    if floats and not rate:
        value = numpy.where(whole["state"], value, numpy.nan)
    frame["value"] = (
        value if rate or floats else pandas.arrays.IntegerArray(value, whole["state"] == 0)
    )
    return pandas.DataFrame(frame)
