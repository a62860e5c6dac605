"""Sums of runs, in the shape that `jobstats usage --format json` gives them."""

from __future__ import annotations

import math
from typing import Any

from ._library import Handle, decode, each, lib
from ._source import Json


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole > 0 else math.nan


def _figures(row: Any, total: Any) -> Json:
    core_hours = math.nan if row.n_uncounted and not row.core_hours else row.core_hours
    is_measured = row.measured_core_hours > 0 or core_hours == 0
    figures = {
        "jobs": row.n_runs,
        "core_hours": core_hours,
        "share": _ratio(core_hours, total.core_hours),
        "gpu_hours": row.gpu_hours,
        "cpu_usage": _ratio(row.used_core_hours, row.measured_core_hours),
        "measured_core_hours": row.measured_core_hours,
        "flagged_jobs": row.n_flagged,
        "wasted_core_hours": row.wasted_core_hours,
        "wasted_gpu_hours": row.wasted_gpu_hours,
        "energy_kwh": row.energy / 3.6e6,
        "metered_core_hours": row.metered_core_hours,
        "machine_core_hours": row.machine_core_hours,
        "machine_allocated": _ratio(row.machine_allocated_hours, row.machine_core_hours),
        "machine_used": _ratio(
            row.machine_used_hours if is_measured else math.nan, row.machine_core_hours
        ),
    }
    return {name: None if math.isnan(value) else value for name, value in figures.items()}


def usage_columns(usage: Handle) -> tuple[list[str], list[str]]:
    """Those of the keys, and those of the figures."""
    info, total = lib.js_usage_get_info(usage)[0], lib.js_usage_total(usage)[0]
    return [decode(key) for key in (info.key, info.second_key) if key], [*_figures(total, total)]


def usage_rows(usage: Handle) -> list[Json]:
    keys, total = usage_columns(usage)[0], lib.js_usage_total(usage)[0]
    return [
        {key: name and decode(name) for key, name in zip(keys, (row.name, row.second_name))}
        | _figures(row, total)
        for row in each(lib.js_usage_row, usage)
    ]
