"""What a job needs from the place that it comes from: an archive or a pickle."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray

from ._errors import invalid
from ._table import Floats, Nanoseconds, Table

Json = dict[str, Any]
NOT_BY_HOST = "a pickle has only the whole job's metrics; open the archive with jobstats.open"


class Identity(NamedTuple):
    job: str
    run: int
    runs: int
    start: float
    end: float
    running: bool
    align: str


class History(NamedTuple):
    """A metric of the whole job. Each value is for the interval that starts at its time."""

    times: Floats
    values: Floats
    unit: str


class Rows(NamedTuple):
    """A metric over time, with a row of `values` for each of `labels`: hosts, or HOST:CPU."""

    times: Floats
    values: Floats
    unit: str
    labels: list[str]


class HostSource(ABC):
    name: str
    full_name: str

    @abstractmethod
    def times_ns(self) -> Nanoseconds: ...

    @abstractmethod
    def types(self) -> list[str]: ...

    @abstractmethod
    def table(self, type_name: str) -> Table:
        """Reads it, if need be, and keeps it."""

    def passing(self, type_name: str | None) -> HostSource:
        """The same host, for one look at a type or at all: what it reads is not kept here."""
        return self


class RunSource(ABC):
    identity: Identity
    threads = 1

    @abstractmethod
    def facts(self) -> Json: ...

    @abstractmethod
    def hosts(self) -> list[HostSource]: ...

    @abstractmethod
    def find_host(self, name: str) -> int: ...

    @abstractmethod
    def times_ns(self) -> Nanoseconds: ...

    @abstractmethod
    def report(self, part: str) -> Any:
        """The metrics, findings, quality or marks, as in `jobstats show --format json`."""

    def compare(self) -> Json:
        raise invalid("a pickle holds no earlier runs; open the archive with jobstats.open")

    def host_metrics(self) -> dict[str, dict[str, float]]:
        raise invalid(NOT_BY_HOST)

    def host_histories(self, metrics: Sequence[str]) -> dict[str, Rows]:
        raise invalid(NOT_BY_HOST)

    def core_usage(self) -> Rows:
        raise invalid(NOT_BY_HOST)

    @abstractmethod
    def history_names(self) -> list[str]: ...

    @abstractmethod
    def history(self, metric: str) -> History: ...


def seconds(nanoseconds: int) -> float:
    """Whole seconds stay integers, as TACC Stats had them."""
    return nanoseconds / 10**9 if nanoseconds % 10**9 else nanoseconds // 10**9


def all_seconds(times: Nanoseconds) -> Floats:
    # Divided at once, whole seconds would not all come out whole.
    result: Floats = times // 10**9 + times % 10**9 / 1e9
    return result


def to_nanoseconds(times: NDArray[Any]) -> Nanoseconds:
    whole = times.astype(numpy.int64)
    micro = numpy.rint((times.astype(float) - whole) * 1e6).astype(numpy.int64)
    result: Nanoseconds = whole * 10**9 + micro * 1000
    return result
