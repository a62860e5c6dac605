"""Tables and metrics as an xarray.Dataset."""

from __future__ import annotations

from typing import Any

import numpy

from ._frame import optional
from ._source import RunSource, to_nanoseconds
from ._tables import Tables


def of_keys(job: Tables, type_name: str, keys: list[str], rate: bool) -> Any:
    tables = list(job.each(type_name))
    job.survey(tables)
    schema = job.schema(type_name)
    # A table knows a key's other spellings.
    keys = [key if key in schema else tables[0].keys[tables[0].key_index(key)] for key in keys]
    entries = [schema[key] for key in keys] or [
        entry for entry in schema.values() if entry.is_event or not rate
    ]
    hosts, devices, times = list(job.hosts), job.devices(type_name), job.source.times_ns()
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
    axes = {"host": hosts, "device": devices, "time": times.astype("datetime64[ns]")}
    return optional("xarray").Dataset(variables, axes)


def of_metrics(source: RunSource, names: list[str]) -> Any:
    metrics = source.host_histories(names or source.history_names())
    like = next(iter(metrics.values()))
    times = to_nanoseconds(like.times[:-1])
    variables = {
        name: (("host", "time"), rows.values, {"units": rows.unit})
        for name, rows in metrics.items()
        if names or numpy.isfinite(rows.values).any()
    }
    axes = {"host": like.labels, "time": times.astype("datetime64[ns]")}
    return optional("xarray").Dataset(variables, axes)
