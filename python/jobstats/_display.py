"""A job for people: one line, a notebook's view, and plots."""

from __future__ import annotations

import datetime
import html
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy

from ._errors import Error, invalid
from ._frame import optional
from ._report import Metric, printable
from ._source import Rows, all_seconds
from ._table import Floats, Table

if TYPE_CHECKING:
    from ._job import Job

MOST_IN_LEGEND = 12
MOST_ROW_LABELS = 24
BOUND_WORDS = {"lower": "at least ", "upper": "at most ", "estimate": "about "}


def _title(job: Job) -> str:
    return printable(job.id) + (f"@{job.run}" if job.runs > 1 else "")


def _description(job: Job) -> str:
    parts = [repr(job.name)] if job.name else []
    parts += [f"of {job.user}"] if job.user else []
    parts.append(f"on {len(job.hosts)} node{'' if len(job.hosts) == 1 else 's'}")
    if job.start_time:
        start = datetime.datetime.fromtimestamp(job.start_time)
        length = datetime.timedelta(seconds=round(max(job.end_time - job.start_time, 0)))
        parts.append(f"from {start:%Y-%m-%d %H:%M:%S} for {length}")
    state = "running" if job.running else job.state
    return printable(" ".join(parts) + (f", {state}" if state else ""))


def one_line(job: Job) -> str:
    return f"<jobstats.Job {_title(job)} {_description(job)}>"


def _spell(metric: Metric) -> str:
    value, unit, prefix = metric.value, metric.unit or "", ""
    if value is None:
        return f"unknown: {metric.reason}"
    words = BOUND_WORDS.get(metric.bound or "", "")
    if unit == "ratio":
        return f"{words}{value:.1%}"
    for larger in "kMGTPE" if unit in ("B", "Hz", "W", "J") or unit.endswith("/s") else "":
        if abs(value) >= 999.5:
            value, prefix = value / 1000, larger
    figure = f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"
    return f"{words}{figure} {prefix}{unit}"


def _escape(text: str) -> str:
    return html.escape(printable(text))


def html_view(job: Job) -> str:
    view = f"<p><b>Job {_escape(_title(job))}</b> {_escape(_description(job))}</p>"
    try:
        metrics, findings = job.metrics, job.findings
    except Error as error:
        view += f"<p>{_escape(str(error))}</p>"
    else:
        cell = '<td style="text-align: left">{}</td>'.format
        view += "<ul>" + "".join(f"<li>{_escape(one.message)}</li>" for one in findings) + "</ul>"
        view += "<table>"
        for name, metric in sorted(metrics.items(), key=lambda item: item[1].value is None):
            view += f"<tr>{cell(_escape(name))}{cell(_escape(_spell(metric)))}</tr>"
        view += "</table>"
    # The classes keep MathJax from reading dollar signs in a job's name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{view}</div>'


def _plain(text: str) -> str:
    return printable(text).replace("$", r"\$")


def _axes(job: Job, ax: Any, label: str, unit: str) -> Any:
    ax = ax if ax is not None else optional("matplotlib.pyplot").subplots()[1]
    is_host = "since" in job.acct
    ax.set_title(_plain(f"Node {next(iter(job.hosts))}" if is_host else f"Job {_title(job)}"))
    for one in job.jobs:
        end = job.end_time if one["running"] else min(one["end"], job.end_time)
        hours = [
            (max(time, job.start_time) - job.start_time) / 3600 for time in (one["start"], end)
        ]
        ax.axvspan(*hours, color="grey", alpha=0.15, linewidth=0)
        if len(job.jobs) <= MOST_IN_LEGEND:
            place = {"transform": ax.get_xaxis_transform(), "rotation": 90, "va": "top"}
            ax.text(hours[0], 0.98, _plain(one["job"]), size="small", **place)
    ax.set_xlabel("hours since the start")
    ax.set_ylabel(_plain(f"{label} ({unit})" if unit else label))
    return ax


def _draw(job: Job, ax: Any, times: Floats, values: Floats, label: str) -> None:
    hours = (times - job.start_time) / 3600
    if len(values) == len(times):
        ax.plot(hours, values, label=_plain(label))
    else:
        # A level for each interval, so that one between unknown neighbours still shows.
        ax.plot(numpy.repeat(hours, 2)[1:-1], numpy.repeat(values, 2), label=_plain(label))
    ax.update_datalim([(0, 0)])
    ax.autoscale_view()


def plot_metric(job: Job, name: str, ax: Any) -> Any:
    times, values, unit = job.history(name)
    if numpy.isnan(values).all():
        reason = job.metrics[name].reason or "it has no values over time"
        raise invalid(f"{name} of job {job.id} is unknown: {reason}")
    ax = _axes(job, ax, name, unit)
    _draw(job, ax, times, values, name)
    return ax


def plot_key(job: Job, tables: Iterable[Table], key: str, ax: Any) -> Any:
    for count, table in enumerate(tables, 1):
        column = table.key_index(key)
        entry = table.entry(column)
        if entry.is_event:
            values, unit = table.rate(key), f"{entry.unit or 1}/s"
        else:
            values, unit = table.floats(key), entry.unit or ""
        if count == 1:
            ax = _axes(job, ax, f"{table.type} {key}", unit)
        total = numpy.where(numpy.isnan(values).all(0), numpy.nan, numpy.nansum(values, 0))
        _draw(job, ax, all_seconds(table.times_ns), total, table.host)
    if count <= MOST_IN_LEGEND:
        ax.legend()
    return ax


def heat_map(job: Job, name: str, rows: Rows, ax: Any) -> Any:
    if numpy.isnan(rows.values).all():
        raise invalid(f"{name} of job {job.id} is unknown: {job.metrics[name].reason}")
    ax = _axes(job, ax, "", "")
    hours, count = (rows.times - job.start_time) / 3600, len(rows.labels)
    values = numpy.ma.masked_invalid(rows.values)  # type: ignore[no-untyped-call]
    top = 1 if rows.unit == "ratio" else None
    mesh = ax.pcolormesh(hours, numpy.arange(count + 1) - 0.5, values, vmin=0, vmax=top)
    ticks = range(0, count, -(-count // MOST_ROW_LABELS))
    ax.set_yticks(ticks, [_plain(rows.labels[row]) for row in ticks])
    ax.set_ylim(count - 0.5, -0.5)
    ax.figure.colorbar(mesh, ax=ax, label=_plain(f"{name} ({rows.unit})" if rows.unit else name))
    return ax
