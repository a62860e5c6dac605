"""A summary, in the shape that `jobstats show --format json` gives it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from ctypes import addressof
from typing import Any

from ._library import Handle, decode, each, lib
from ._source import Json, seconds

BOUNDS = (None, "lower", "upper", "estimate")


def _as_number(method: str) -> Callable[..., Any]:
    """A method of float, for a metric. Another metric among its arguments is a number too."""

    def apply(self: Metric, *others: Any) -> Any:
        numbers = (float(other) if isinstance(other, Metric) else other for other in others)
        return getattr(float(self), method)(*numbers)

    return apply


class Metric(dict[str, Any]):
    """A figure of the whole job. Its members are attributes too.

    In arithmetic, comparisons and formats it is its value, or NaN if that is unknown.

    >>> f"{job.metrics['cpu_usage']:.0%}", job.metrics["memory_peak"] / 2**30
    """

    __add__, __radd__ = _as_number("__add__"), _as_number("__radd__")
    __sub__, __rsub__ = _as_number("__sub__"), _as_number("__rsub__")
    __mul__, __rmul__ = _as_number("__mul__"), _as_number("__rmul__")
    __truediv__, __rtruediv__ = _as_number("__truediv__"), _as_number("__rtruediv__")
    __floordiv__, __rfloordiv__ = _as_number("__floordiv__"), _as_number("__rfloordiv__")
    __mod__, __rmod__ = _as_number("__mod__"), _as_number("__rmod__")
    __pow__, __rpow__ = _as_number("__pow__"), _as_number("__rpow__")
    __pos__, __round__ = _as_number("__pos__"), _as_number("__round__")
    __neg__, __abs__, __int__ = _as_number("__neg__"), _as_number("__abs__"), _as_number("__int__")
    __lt__, __le__ = _as_number("__lt__"), _as_number("__le__")
    __gt__, __ge__ = _as_number("__gt__"), _as_number("__ge__")

    def __eq__(self, other: object) -> bool:
        return float(self) == other if isinstance(other, (int, float)) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return float(self) != other if isinstance(other, (int, float)) else super().__ne__(other)

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any, **options: Any) -> Any:
        numbers = (float(one) if isinstance(one, Metric) else one for one in inputs)
        return getattr(function, method)(*numbers, **options)

    def __format__(self, spec: str) -> str:
        return format(float(self), spec) if spec else str(self)

    @property
    def value(self) -> float | None:
        return self.get("value")

    @property
    def unit(self) -> str | None:
        return self.get("unit")

    @property
    def reason(self) -> str | None:
        """Why the value is unknown."""
        return self.get("reason")

    @property
    def bound(self) -> str | None:
        """'lower', 'upper' or 'estimate'; None if it is exact."""
        return self.get("bound")

    @property
    def min(self) -> float | None:
        """Over the tasks of an array, as are median and max."""
        return self.get("min")

    @property
    def median(self) -> float | None:
        return self.get("median")

    @property
    def max(self) -> float | None:
        return self.get("max")

    def __float__(self) -> float:
        return math.nan if self.value is None else float(self.value)


class Finding(dict[str, Any]):
    """Something that is wrong with the job. Its members are attributes too."""

    @property
    def rule(self) -> str:
        return str(self["rule"])

    @property
    def message(self) -> str:
        return str(self["message"])

    @property
    def advice(self) -> str | None:
        return self.get("advice")

    @property
    def core_hours(self) -> float | None:
        return self.get("core_hours")

    @property
    def gpu_hours(self) -> float | None:
        return self.get("gpu_hours")

    @property
    def sbatch(self) -> str:
        """The options that the advice names, with spaces between them."""
        return str(self.get("sbatch", ""))

    @property
    def step(self) -> str | None:
        return self.get("step")

    @property
    def rank(self) -> str | None:
        return self.get("rank")

    @property
    def host(self) -> str | None:
        return self.get("host")

    @property
    def time(self) -> float | None:
        """When it happened or began, in seconds since the epoch."""
        return self.get("time")


def printable(text: str) -> str:
    """Text from users or files, made unable to drive a terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _number(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _if_set(**members: object) -> Json:
    return {
        name: decode(value) if isinstance(value, bytes) else value
        for name, value in members.items()
        if value
    }


def _metric(metric: Any) -> Json:
    known = {"unit": decode(metric.definition[0].unit), "hosts": metric.n_hosts}
    partial = {"coverage": metric.coverage} if not metric.reason and metric.coverage < 1 else {}
    return {
        "value": _number(metric.value),
        **(_if_set(reason=metric.reason) or known),
        **_if_set(bound=BOUNDS[metric.bound], note=metric.note, shared=metric.shared),
        **_if_set(unrecorded=metric.unrecorded),
        **partial,
    }


def _evidence(evidence: Any) -> Json:
    if evidence.text is not None:
        return {"value": decode(evidence.text)}
    return {
        "value": _number(evidence.value),
        "unit": decode(evidence.unit),
        **_if_set(bound=BOUNDS[evidence.bound]),
    }


def _finding(finding: Any) -> Json:
    evidence = each(lib.js_finding_evidence, addressof(finding))
    return {
        "rule": decode(finding.rule),
        "message": decode(finding.message),
        "advice": decode(finding.advice),
        "core_hours": _number(finding.core_hours),
        "gpu_hours": _number(finding.gpu_hours),
        "sbatch": decode(finding.sbatch),
        **_if_set(follows=finding.follows, step=finding.step, rank=finding.rank, host=finding.host),
        **_if_set(time=seconds(finding.time)),
        "evidence": {decode(item.name): _evidence(item) for item in evidence},
    }


def _corrections(counts: Iterable[int]) -> Json:
    return {decode(lib.js_correction_name(kind)): n for kind, n in enumerate(counts) if n}


def _type_quality(quality: Any) -> Json:
    partial = {"lowest_coverage": quality.lowest_coverage} if quality.lowest_coverage < 1 else {}
    return {
        "counters": quality.n_counters,
        **_if_set(lower_bounds=quality.n_lower_bounds),
        **partial,
        "corrections": _corrections(quality.corrections),
    }


def _texts(struct: Any, *names: str) -> Json:
    return {name: decode(getattr(struct, name)) for name in names}


def _quality(summary: Handle, interval: int) -> Json:
    quality = lib.js_summary_quality(summary)[0]
    counts = [name for name, _ in quality._fields_ if name.startswith("n_")]
    return {
        **{name[2:]: getattr(quality, name) for name in counts},
        **_if_set(interval=seconds(interval), suspended=seconds(quality.suspended)),
        **_if_set(memory_held=quality.memory_held),
        "coverage": _number(quality.coverage),
        "corrections": _corrections(quality.corrections),
        "types": {
            decode(one.type): _type_quality(one)
            for one in each(lib.js_summary_type, summary)
            if one.n_lower_bounds or any(one.corrections)
        },
        "problems": [
            {"kind": decode(lib.js_problem_kind_name(problem.kind))}
            | _texts(problem, "file", "place", "cause")
            for problem in each(lib.js_summary_problem, summary)
        ],
    }


def _figures(struct: Any, *names: str) -> Json:
    return {name: _number(getattr(struct, name)) for name in names}


def _array(summary: Handle) -> Json:
    """Empty for anything but an array."""
    counts = lib.js_summary_task_counts(summary)[0]
    if not counts.n_tasks:
        return {}
    named = {name[2:]: getattr(counts, name) for name, _ in counts._fields_[1:-1]}
    tasks = [
        {"job": decode(task.job), "state": task.state and decode(task.state)}
        | (_texts(task, "measure") | _figures(task, "value") if task.measure else {})
        for task in each(lib.js_summary_task, summary)
    ]
    return {
        "tasks": counts.n_tasks,
        "task_counts": named | _if_set(may_have_more=counts.may_have_more),
        "spread": {
            decode(one.measure): {"unit": decode(one.unit), "tasks": one.n_tasks}
            | _figures(one, "min", "low", "median", "high", "max")
            for one in each(lib.js_summary_spread, summary)
        },
        "failed_tasks": [task for task in tasks if "measure" not in task],
        "outlying_tasks": [task for task in tasks if "measure" in task],
    }


def read_brief(summary: Handle) -> Json:
    array = _array(summary)
    over_tasks = ("min", "median", "max") if array else ()
    return {
        "array": array,
        "metrics": {
            decode(metric.definition[0].name): _metric(metric) | _figures(metric, *over_tasks)
            for metric in each(lib.js_summary_metric, summary)
        },
        "findings": [_finding(finding) for finding in each(lib.js_summary_finding, summary)],
    }


def read_details(summary: Handle, interval: int) -> Json:
    return {
        "quality": _quality(summary, interval),
        "marks": [
            {"time": seconds(mark.time)} | _texts(mark, "host", "kind", "text")
            for mark in each(lib.js_summary_mark, summary)
        ],
    }
