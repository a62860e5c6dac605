"""Jobs, sums and nodes as pandas.DataFrames, with numbers as numbers and NaN for unknown."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy

from . import _steps
from ._errors import DataWarning, Error
from ._frame import optional
from ._library import Handle, call, decode, each, lib
from ._live import warn_of_losses
from ._report import BOUNDS, printable
from ._source import Json

TEXTS = "user", "account", "partition", "cluster", "name", "state", "exit_code", "array"
COUNTS = "elapsed", "time_limit", "nodes", "cores", "gpu_count", "memory_request"


def _frame(rows: list[Json], kinds: dict[str, str]) -> Any:
    """A column has its kind even if it is empty, so that frames can be joined and stored."""
    pandas = optional("pandas")
    columns = {}
    for name, kind in kinds.items():
        values = [row.get(name) for row in rows]
        if kind == "time":
            micro = numpy.rint(numpy.array(values, float) * 1e6)
            columns[name] = pandas.Series(pandas.to_datetime(micro, unit="us", utc=True))
        else:
            columns[name] = pandas.Series(values, dtype=kind)
    return pandas.DataFrame(columns)


def _facts(run: Handle) -> Json:
    info = lib.js_run_get_info(run)[0]
    row = {"job": decode(info.job), "run": info.number, "running": info.running}
    row |= {"start": info.start / 1e9 or None, "end": info.end / 1e9 or None}
    for name in (*TEXTS, "submit", *COUNTS):
        if (text := lib.js_run_fact(run, name.encode())) is not None:
            row[name] = decode(text) if name in TEXTS else int(text) if text.isdigit() else None
    if row.get("elapsed") is None and info.n_hosts:
        row["elapsed"] = (info.end - info.start) / 1e9
    return row


def _figures(run: Handle, metrics: list[str]) -> Json:
    summary = Handle(lib.js_summary_free)
    call(lib.js_run_summarize_briefly, run, summary)
    warn_of_losses(lib.js_summary_problem, summary)
    row: Json = _steps.read_program(summary)
    inexact = []
    for name, metric in zip(metrics, each(lib.js_summary_metric, summary)):
        row[name] = metric.value
        if metric.bound and not math.isnan(metric.value):
            inexact.append(f"{name}:{BOUNDS[metric.bound]}")
    rules = (decode(finding.rule) for finding in each(lib.js_summary_finding, summary))
    return row | {"findings": " ".join(rules), "inexact": " ".join(inexact)}


def _job_rows(runs: Handle, metrics: list[str]) -> Iterator[Json]:
    while call(lib.js_list_next, runs, run := Handle(lib.js_run_unref)):
        facts = _facts(run)
        try:
            yield _figures(run, metrics) | facts
        except Error as error:
            warnings.warn(printable(str(error)), DataWarning, stacklevel=2)
            yield facts
    warn_of_losses(lib.js_list_problem, runs)


def jobs_frame(archive: Handle, runs: Handle) -> Any:
    optional("pandas")
    metrics = [decode(metric.name) for metric in each(lib.js_archive_metric, archive)]
    kinds = {"job": "string", "run": "int64", "running": "bool"}
    kinds |= dict.fromkeys(("submit", "start", "end"), "time")
    kinds |= dict.fromkeys((*TEXTS, *_steps.FACTS, "findings", "inexact"), "string")
    kinds |= dict.fromkeys((*COUNTS, *metrics), "float64")
    return _frame(list(_job_rows(runs, metrics)), kinds)


def usage_frame(rows: list[Json], keys: list[str], figures: list[str]) -> Any:
    kinds = dict.fromkeys(keys, "string") | dict.fromkeys(figures, "float64")
    return _frame(rows, kinds | dict.fromkeys(("jobs", "flagged_jobs"), "int64"))


def nodes_frame(rows: list[Json], figures: tuple[str, ...]) -> Any:
    for row in rows:
        row["jobs"] = " ".join(row["jobs"])
        row["evidence"] = " ".join(one["message"] for one in row["evidence"])
    kinds = dict.fromkeys(("host", "cluster", "state", "cpu_model", "jobs"), "string")
    kinds |= dict.fromkeys(figures, "float64") | dict.fromkeys(("silent", "slow"), "bool")
    kinds |= dict.fromkeys(("last_sample", "as_of", "slow_since"), "time")
    return _frame(rows, kinds | {"evidence": "string"})
