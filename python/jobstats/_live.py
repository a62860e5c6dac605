"""Runs, hosts and tables that the library reads from an archive."""

from __future__ import annotations

import ctypes
import errno
import itertools
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy

from . import _nodes, _report, _steps
from ._errors import DataWarning, NotFound, error_for, invalid
from ._library import Handle, call, decode, each, encode, lib, view, view_times
from ._schema import SchemaEntry
from ._source import History, HostSource, Identity, Json, Rows, RunSource, all_seconds, seconds
from ._structs import CONSTANTS
from ._table import Floats, Nanoseconds, Table, Totals

Result = TypeVar("Result")
ALIGNMENTS = {name: CONSTANTS["JS_ALIGN_" + name.upper()] for name in ("linear", "nearest", "none")}
FACTS = (
    *("user", "account", "partition", "name", "state", "exit_code", "raw_id", "node_list"),
    *("program", "cluster"),
    *("submit", "elapsed", "time_limit", "nodes", "cores", "gpu_count", "memory_request"),
    *("since", "until", "pruned_before"),
)
_Names = ctypes.c_char * 1024


def check_alignment(align: str) -> None:
    if align not in ALIGNMENTS:
        raise invalid(f"align must be 'linear', 'nearest' or 'none', not {align!r}")


def warn_of_losses(getter: Callable[..., Any], owner: Handle) -> None:
    for problem in each(getter, owner):
        if problem.loses_data:
            parts = [decode(part) for part in (problem.file, problem.place, problem.cause) if part]
            warnings.warn(_report.printable(": ".join(parts)), DataWarning, stacklevel=2)


def _names(table: ctypes.c_void_p) -> list[str]:
    names = _Names()
    size = lib.js_table_names(table, names, len(names))
    if size > len(names):
        names = ctypes.create_string_buffer(size)
        lib.js_table_names(table, names, size)
    # Unlike "replace", this keeps two names apart that differ only in stray bytes.
    return names.raw[: size - 1].decode("utf-8", "backslashreplace").split("\0")


def _host_job(job: Any) -> Json:
    texts = {name: getattr(job, name) for name in ("job", "user", "name", "state")}
    found: Json = {name: None if text is None else decode(text) for name, text in texts.items()}
    return found | {"start": seconds(job.start), "end": seconds(job.end), "running": job.running}


class LiveTable(Table):
    def __init__(self, owner: Handle, host: str, type_name: str) -> None:
        table = ctypes.c_void_p()
        call(lib.js_host_table, owner, encode(type_name), table)
        self._owner, self._table = owner, table
        info = lib.js_table_get_info(table)[0]
        shape = info.n_devices, info.n_keys, info.n_times
        names = _names(table)
        first = lib.js_table_series(table, 0, 0)
        values, states = (first[0].values, first[0].states) if first else (None, None)
        self.type, self.host, self.shared = type_name, host, info.shared
        self.devices, self.keys = names[: shape[0]], names[shape[0] : shape[0] + shape[1]]
        self.times_ns = view(owner, info.times, "=i8", shape[2])
        self.values = view(owner, values, "=u8", *shape)
        self.states = view(owner, states, "|u1", *shape)

    def entry(self, index: int) -> SchemaEntry:
        index = range(len(self.keys))[index]
        key = lib.js_table_key(self._table, index)[0]
        is_event = key.kind == CONSTANTS["JS_COUNTER"]
        unit = decode(key.unit) or None
        return SchemaEntry(self.keys[index], index, is_event, unit, decode(key.about))

    def totals(self) -> Totals:
        shape = len(self.devices), len(self.keys)
        series = [lib.js_table_series(self._table, *at)[0] for at in numpy.ndindex(shape)]
        return Totals(
            numpy.array([one.total for one in series], numpy.uint64).reshape(shape),
            numpy.array([one.seconds for one in series]).reshape(shape),
            numpy.array([one.coverage for one in series]).reshape(shape),
            numpy.array([one.bound for one in series], numpy.uint32).reshape(shape),
        )

    def device_index(self, device: str) -> int:
        if device in self.devices:
            return self.devices.index(device)
        return call(lib.js_table_find_device, self._table, encode(device))

    def key_index(self, key: str) -> int:
        if key in self.keys:
            return self.keys.index(key)
        return call(lib.js_table_find_key, self._table, encode(key))


class LiveHost(HostSource):
    """Reads only the first type that is asked for, and on a second request all of them."""

    def __init__(self, run: Handle, index: int, align: int) -> None:
        self._run, self._index, self._align = run, index, align
        info = lib.js_run_host(run, index)[0]
        self.name, self.full_name = decode(info.name), decode(info.full_name)
        self._lock = threading.Lock()  # a js_host serves one thread at a time
        self._whole: Handle | None = None
        self._tables: dict[str, Table] = {}

    def _read(self, type_name: bytes | None) -> Handle:
        host = Handle(lib.js_host_free)
        call(lib.js_host_read, self._run, self._index, self._align, type_name, host)
        warn_of_losses(lib.js_host_problem, host)
        return host

    def _read_whole(self) -> Handle:
        if self._whole is None:
            self._whole = self._read(None)
        return self._whole

    def times_ns(self) -> Nanoseconds:
        with self._lock:
            for table in self._tables.values():
                return table.times_ns
            return view_times(lib.js_host_times, self._read_whole())

    def types(self) -> list[str]:
        with self._lock:
            host = self._read_whole()
            names = (lib.js_host_type(host, index) for index in itertools.count())
            return [n.decode("utf-8", "surrogateescape") for n in itertools.takewhile(bool, names)]

    def table(self, type_name: str) -> Table:
        with self._lock:
            if type_name not in self._tables:
                self._tables[type_name] = self._make_table(type_name)
            return self._tables[type_name]

    def _make_table(self, type_name: str) -> Table:
        if self._whole is None and not self._tables:
            try:
                return LiveTable(self._read(encode(type_name)), self.name, type_name)
            except NotFound:
                pass  # with all types read, the message can suggest one
        return LiveTable(self._read_whole(), self.name, type_name)

    def passing(self, type_name: str | None) -> HostSource:
        if self._whole is not None or type_name in self._tables:
            return self
        return LiveHost(self._run, self._index, self._align)


class LiveRun(RunSource):
    def __init__(self, archive: Handle, run: Handle, align: str, threads: int) -> None:
        self._archive, self._run, self._align = archive, run, ALIGNMENTS[align]
        self.threads = threads
        info = lib.js_run_get_info(run)[0]
        self._n_hosts: int = info.n_hosts
        self._interval: int = info.interval
        self._pruned: bool = info.pruned
        span = seconds(info.start), seconds(info.end)
        self.identity = Identity(
            decode(info.job), info.number, info.n_runs, *span, info.running, align
        )
        self._report: Json = {}
        self._history: Handle | None = None

    def facts(self) -> Json:
        found = {name: lib.js_run_fact(self._run, encode(name)) for name in (*FACTS, "array")}
        facts = typed_facts(
            {name: decode(text) for name, text in found.items() if text is not None}
        )
        jobs = [_host_job(job) for job in each(lib.js_run_host_job, self._run)]
        return facts | {"jobs": jobs} if jobs else facts

    def hosts(self) -> list[HostSource]:
        warn_of_losses(lib.js_run_problem, self._run)
        return [LiveHost(self._run, index, self._align) for index in range(self._n_hosts)]

    def find_host(self, name: str) -> int:
        return call(lib.js_run_find_host, self._run, encode(name))

    def times_ns(self) -> Nanoseconds:
        if not self._n_hosts:
            return numpy.zeros(0, numpy.int64)
        # One host keeps its own times under any alignment.
        return self._times_ns(self._align if self._n_hosts > 1 else ALIGNMENTS["linear"])

    def _times_ns(self, align: int) -> Nanoseconds:
        times, count = ctypes.c_void_p(), ctypes.c_size_t()
        call(lib.js_run_times, self._run, align, times, count)
        return view(self._run, times.value, "=i8", count.value)

    def report(self, part: str) -> Any:
        if part not in self._report:
            summary = Handle(lib.js_summary_free)
            brief = part in ("array", "metrics", "findings", *_steps.FACTS)
            brief = brief or (self._pruned and part in _steps.PARTS)
            summarize = lib.js_run_summarize_briefly if brief else lib.js_run_summarize
            call(summarize, self._run, summary)
            warn_of_losses(lib.js_summary_problem, summary)
            self._report.update(_report.read_brief(summary))
            self._report.update(_steps.read_program(summary))
            if not brief or self._pruned:  # a stored summary may list fewer
                self._report.update(_steps.read_steps(summary))
            if not brief:
                self._report.update(_report.read_details(summary, self._interval))
        return self._report[part]

    def compare(self) -> Json:
        return _nodes.compare(self._run)

    def history_names(self) -> list[str]:
        metrics = each(lib.js_archive_metric, self._archive)
        return [decode(metric.name) for metric in metrics if metric.over_time and self._n_hosts]

    def _metric_over_time(self, metric: str) -> tuple[int, str]:
        """Its index and its unit."""
        index = call(lib.js_archive_find_metric, self._archive, encode(metric))
        definition = lib.js_archive_metric(self._archive, index)[0]
        if not definition.over_time:
            raise invalid(f"{metric} is a figure of the whole run, and has no values over time")
        return index, decode(definition.unit)

    def _host_names(self) -> list[str]:
        return [decode(host.name) for host in each(lib.js_run_host, self._run)]

    def host_metrics(self) -> dict[str, dict[str, float]]:
        summary = Handle(lib.js_summary_free)
        call(lib.js_run_summarize_briefly, self._run, summary)
        names = [decode(metric.name) for metric in each(lib.js_archive_metric, self._archive)]
        return {
            host: {name: lib.js_summary_host_value(summary, i, h) for i, name in enumerate(names)}
            for h, host in enumerate(self._host_names())
        }

    def _of_each_host(self, work: Callable[[Handle, int], Result]) -> tuple[Floats, list[Result]]:
        """Aligned as the job's history is. `work` gets a host and the number of intervals."""
        if not self._n_hosts:
            raise error_for(errno.ENOENT, f"job {self.identity.job} has no samples")
        linear = ALIGNMENTS["linear"]
        times = all_seconds(self._times_ns(linear))

        def read(index: int) -> Result:
            return work(LiveHost(self._run, index, linear)._read(None), len(times[1:]))

        with ThreadPoolExecutor(self.threads) as pool:
            return times, list(pool.map(read, range(self._n_hosts)))

    def host_histories(self, metrics: Sequence[str]) -> dict[str, Rows]:
        chosen = {name: self._metric_over_time(name) for name in metrics}

        def work(host: Handle, length: int) -> Floats:
            rows = numpy.full((len(chosen), length), numpy.nan)
            for row, (index, _) in zip(rows, chosen.values()):
                call(lib.js_host_metric, host, index, row.ctypes)
            return rows

        times, parts = self._of_each_host(work)
        return {
            name: Rows(times, values, unit, self._host_names())
            for (name, (_, unit)), values in zip(chosen.items(), numpy.stack(parts, 1))
        }

    def core_usage(self) -> Rows:
        def work(host: Handle, length: int) -> dict[str, Floats]:
            rows: dict[str, Floats] = {}
            name, row = ctypes.c_char_p(), numpy.empty(length)
            while call(lib.js_host_core_usage, host, len(rows), name, row.ctypes):
                rows[decode(name.value or b"")] = row.copy()
            return rows

        times, parts = self._of_each_host(work)
        labels = [f"{host}:{cpu}" for host, rows in zip(self._host_names(), parts) for cpu in rows]
        values = numpy.array([row for rows in parts for row in rows.values()], float)
        return Rows(times, values.reshape(len(labels), len(times[1:])), "ratio", labels)

    def history(self, metric: str) -> History:
        index, unit = self._metric_over_time(metric)
        history = self._history
        if history is None:
            history = Handle(lib.js_history_free)
            call(lib.js_run_history, self._run, history)
            self._history = history
        times = all_seconds(view_times(lib.js_history_times, history))
        values = view(history, lib.js_history_values(history, index), "=f8", len(times[1:]))
        return History(times, values, unit)


def typed_facts(facts: Json) -> Json:
    """Makes numbers of the facts that are numbers."""
    counts = FACTS[FACTS.index("submit") :]
    return {
        name: int(text) if name in counts and isinstance(text, str) and text.isdecimal() else text
        for name, text in facts.items()
    }
