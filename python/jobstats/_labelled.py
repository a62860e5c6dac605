"""Tables and metrics as an xarray.Dataset."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy

from ._frame import optional
from ._schema import SchemaEntry
from ._source import Rows, to_nanoseconds
from ._table import Nanoseconds, Table


def of_tables(
    tables: Iterable[Table],
    entries: Sequence[SchemaEntry],
    hosts: Sequence[str],
    devices: Sequence[str],
    times: Nanoseconds,
    rate: bool,
) -> Any:
    xarray = optional("xarray")
    times = times[:-1] if rate else times
    shape = len(hosts), len(devices), len(times)
    arrays = {entry.key: numpy.full(shape, numpy.nan) for entry in entries}
    rows, places = ({name: i for i, name in enumerate(names)} for names in (hosts, devices))
    for table in tables:
        at = rows[table.host], [places[device] for device in table.devices]
        for key in arrays.keys() & table.keys:
            arrays[key][at] = table.rate(key) if rate else table.floats(key)
    variables = {}
    for entry in entries:
        unit = f"{entry.unit or 1}/s" if rate else entry.unit or "1"
        about = {"units": unit, "description": entry.about}
        variables[entry.key] = ("host", "device", "time"), arrays[entry.key], about
    axes = {"host": list(hosts), "device": list(devices), "time": times.astype("datetime64[ns]")}
    return xarray.Dataset(variables, axes)


def of_metrics(metrics: Mapping[str, Rows], like: Rows) -> Any:
    times = to_nanoseconds(like.times[:-1])
    variables = {
        name: (("host", "time"), rows.values, {"units": rows.unit})
        for name, rows in metrics.items()
    }
    axes = {"host": like.labels, "time": times.astype("datetime64[ns]")}
    return optional("xarray").Dataset(variables, axes)
