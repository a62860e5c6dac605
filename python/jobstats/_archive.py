from __future__ import annotations

import ctypes
import datetime
import os
from collections.abc import Iterable, Iterator
from typing import Any, Literal, Union

from . import _overview
from ._errors import invalid
from ._job import Job
from ._library import Handle, call, encode, lib
from ._live import LiveRun, check_alignment, warn_of_losses
from ._nodes import FIGURES, read_nodes
from ._source import Json
from ._usage import usage_columns, usage_rows

Path = Union[str, "os.PathLike[str]"]
Align = Literal["linear", "nearest", "none"]
Time = Union[str, float, datetime.date]
Words = Union[str, Iterable[str]]


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, datetime.datetime):
        return str(int(value.timestamp()))
    if isinstance(value, os.PathLike):
        return os.path.abspath(os.path.expanduser(os.fsdecode(value)))
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(_text, value))
    return str(int(value)) if isinstance(value, float) else str(value)


def _pairs(options: Iterable[tuple[str, object]]) -> Any:
    """Names and values in turn, as the library takes options."""
    texts = [
        encode(text)
        for name, value in options
        if value is not None
        for text in (name, _text(value))
    ]
    return (ctypes.c_char_p * (len(texts) + 1))(*texts, None)


class Archive:
    """A folder or URL of records. Its jobs and their arrays outlive it."""

    def __init__(self, path: str | None, options: list[tuple[str, object]], threads: int) -> None:
        self._handle: Handle | None = Handle(lib.js_archive_unref)
        location = None if path is None else encode(path)
        call(lib.js_archive_open_configured, location, _pairs(options), self._handle)
        self.path = os.fsdecode(lib.js_archive_path(self._handle) or b"")  # with no secrets
        self._threads = threads

    def _opened(self, align: str) -> Handle:
        check_alignment(align)
        handle = self._handle
        if handle is None:
            raise invalid(f"the archive {self.path} is closed")
        return handle

    def job(
        self,
        id: str | int,
        align: Align = "linear",
        *,
        since: Time | None = None,
        until: Time | None = None,
    ) -> Job:
        """The latest run of a job, its Nth as "ID@N", or "JOB.STEP", "array:ID" or "host:NAME".

        The last is the whole node from `since` to `until`, by default for the last 24 hours.

        >>> archive.job("1835740").metrics["cpu_usage"]
        """
        period = [None if time is None else encode(_text(time)) for time in (since, until)]
        if period != [None, None] and not str(id).startswith("host:"):
            raise invalid("since and until are for host:NAME")
        archive, run = self._opened(align), Handle(lib.js_run_unref)
        call(lib.js_archive_find_between, archive, encode(str(id)), *period, run)
        return Job(LiveRun(archive, run, align, self._threads))

    def jobs(
        self,
        *,
        since: Time | None = None,
        until: Time | None = None,
        user: Words | None = None,
        account: Words | None = None,
        partition: Words | None = None,
        state: Words | None = None,
        cluster: Words | None = None,
        host: Words | None = None,
        array: str | int | None = None,
        name: str | None = None,
        where: str | None = None,
        running: bool | None = None,
        sort: Words | None = None,
        limit: int | None = None,
        align: Align = "linear",
    ) -> Iterator[Job]:
        """The runs that pass every filter. The filters are those of `jobstats list`.

        >>> [job.id for job in archive.jobs(where="cpu_usage < 0.5", limit=10)]
        """
        filters: dict[str, object] = {
            "since": since,
            "until": until,
            "user": user,
            "account": account,
            "cluster": cluster,
        }
        filters |= {"partition": partition, "state": state, "host": host, "name": name}
        filters |= {"where": where, "running": running, "sort": sort, "limit": limit}
        filters["array"] = array
        archive, runs = self._opened(align), Handle(lib.js_list_free)
        call(lib.js_archive_list, archive, _pairs(filters.items()), runs)
        return self._each(archive, runs, align)

    def jobs_frame(self, **filters: object) -> Any:
        """A pandas.DataFrame with a row for each run that jobs() would give, from the index.

        It has the scheduler's facts, and a column of float64 for each metric, with NaN for
        unknown. `findings` names the rules that hold, and `inexact` the metrics that are bounds
        or estimates, as in "flops:upper".

        >>> archive.jobs_frame(where="nodes > 1").groupby("user").cpu_usage.mean()
        """
        archive, runs = self._opened("none"), Handle(lib.js_list_free)
        call(lib.js_archive_list, archive, _pairs([("summaries", "brief"), *filters.items()]), runs)
        return _overview.jobs_frame(archive, runs)

    def _each(self, archive: Handle, runs: Handle, align: str) -> Iterator[Job]:
        while call(lib.js_list_next, runs, run := Handle(lib.js_run_unref)):
            yield Job(LiveRun(archive, run, align, self._threads))
        warn_of_losses(lib.js_list_problem, runs)

    def usage(self, by: Words = "user", *, clip: bool = False, **filters: object) -> list[Json]:
        """Adds up runs by one key or two, as `jobstats usage` does, into rows like its JSON.

        The filters are those of jobs(), but `sort` names a key or column, and `limit` counts rows.

        >>> archive.usage(["account", "month"], clip=True, since="2013-01-01")
        """
        return usage_rows(self._usage(by, clip, filters))

    def usage_frame(self, by: Words = "user", *, clip: bool = False, **filters: object) -> Any:
        """What usage() gives, as a pandas.DataFrame.

        >>> archive.usage_frame("account", since="2013-01-01").set_index("account").core_hours
        """
        usage = self._usage(by, clip, filters)
        return _overview.usage_frame(usage_rows(usage), *usage_columns(usage))

    def _usage(self, by: Words, clip: bool, filters: dict[str, object]) -> Handle:
        usage, pairs = Handle(lib.js_usage_free), _pairs([("clip", clip), *filters.items()])
        call(lib.js_archive_usage, self._opened("none"), pairs, encode(_text(by)), usage)
        warn_of_losses(lib.js_usage_problem, usage)
        return usage

    def nodes(
        self, *, since: Time | None = None, until: Time | None = None, host: Words | None = None
    ) -> list[dict[str, Any]]:
        """Every node, as in `jobstats nodes --format json`. The period is that of the jobs in
        which slow nodes are looked for.

        >>> [node["host"] for node in archive.nodes() if node["silent"]]
        """
        options = _pairs([("since", since), ("until", until), ("host", host)])
        nodes = Handle(lib.js_nodes_free)
        call(lib.js_archive_nodes, self._opened("linear"), options, nodes)
        warn_of_losses(lib.js_nodes_problem, nodes)
        return read_nodes(nodes)

    def nodes_frame(
        self, *, since: Time | None = None, until: Time | None = None, host: Words | None = None
    ) -> Any:
        """What nodes() gives, as a pandas.DataFrame. Jobs and evidence become text.

        >>> archive.nodes_frame().query("silent or slow")
        """
        return _overview.nodes_frame(self.nodes(since=since, until=until, host=host), FIGURES)

    def close(self) -> None:
        """Lets go of it. It is freed once its jobs and their arrays are gone too.

        >>> archive.close()
        """
        self._handle = None

    def __enter__(self) -> Archive:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("an archive cannot be pickled; open it again in the other process")

    def __repr__(self) -> str:
        return f"<jobstats.Archive {self.path!r}{', closed' if self._handle is None else ''}>"


def open(
    path: Path | None = None,
    *,
    accounting: Path | Iterable[Path] = (),
    threads: int | None = None,
    **options: Path | Iterable[str] | None,
) -> Archive:
    """Opens a folder, a file, a URL or unix:SOCKET; by default $JOBSTATS_ARCHIVE, or the config's.

    `accounting` adds files of the scheduler's, or "sacct". Other options are those of
    js_archive_open, such as config, index and accounting_columns.

    >>> archive = jobstats.open("/path/to/archive")
    """
    location = (os.environ.get("JOBSTATS_ARCHIVE") or None) if path is None else os.fsdecode(path)
    if location == "":
        raise invalid("no archive: the path is empty")
    if location and "://" not in location:
        scheme = "unix:" if location.startswith("unix:") else ""
        # Hosts are read later, perhaps after a change of the working folder.
        location = scheme + os.path.join(os.getcwd(), os.path.expanduser(location[len(scheme) :]))
    sources = [accounting] if isinstance(accounting, (str, os.PathLike)) else accounting
    pairs: list[tuple[str, object]] = [("accounting", source) for source in sources]
    pairs += [("threads", threads), *options.items()]
    return Archive(location, pairs, threads or len(os.sched_getaffinity(0)))
