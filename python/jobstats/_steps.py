"""A summary's steps, ranks and programs, as `jobstats show --format json` gives them."""

from __future__ import annotations

import math
from typing import Any

from ._library import Handle, decode, each, lib
from ._source import Json, seconds

PARTS = ("steps", "ranks", "programs")
FACTS = ("program", "application")


def _known(**members: Any) -> Json:
    return {
        name: decode(value) if isinstance(value, bytes) else value
        for name, value in members.items()
        if value is not None and not (isinstance(value, float) and math.isnan(value))
    }


def _members(struct: Any, names: str) -> Json:
    work = struct.work[0]
    figures = {name: getattr(work, name) for name, _ in work._fields_}
    figures["allowed_cpus"] = figures.pop("cpus")
    return _known(**{name: getattr(struct, name) for name in names.split()}, **figures)


def _period(struct: Any) -> Json:
    return _known(start=seconds(struct.start) or None, end=seconds(struct.end) or None)


def _step(step: Any) -> Json:
    names = "name state exit_code program application running sampled"
    return (
        _known(step=step.id, nodes=step.n_hosts or None, ranks=step.n_ranks or None)
        | _period(step)
        | _members(step, names + " cpus cpu_usage oom_kills largest_task")
    )


def read_steps(summary: Handle) -> Json:
    ranks, programs = each(lib.js_summary_rank, summary), each(lib.js_summary_program, summary)
    return {
        "steps": [_step(step) for step in each(lib.js_summary_step, summary)],
        "ranks": [_members(rank, "step rank host program") | _period(rank) for rank in ranks],
        "programs": [_members(program, "name application launcher") for program in programs],
    }


def read_program(summary: Handle) -> Json:
    facts = {name: lib.js_summary_fact(summary, name.encode()) for name in FACTS}
    return dict.fromkeys(FACTS) | _known(**facts)
