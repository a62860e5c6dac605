"""Nodes and comparisons, in the shapes that the command's JSON gives them."""

from __future__ import annotations

from ctypes import addressof
from typing import Any

from ._library import Handle, call, decode, each, lib
from ._report import _number
from ._source import Json, seconds

FIGURES = "cpus", "allocated_cpus", "load", "cpu_usage", "memory_used", "gpu_usage"


def _rounded(value: float) -> float | None:
    return _number(round(value, 4))


def _ids(text: bytes) -> list[str]:
    return decode(text).split(",") if text else []


def _evidence(evidence: Any) -> Json:
    return {
        "measure": decode(evidence.measure),
        "ratio": _rounded(evidence.ratio),
        "runs": evidence.n_runs,
        "worse": evidence.n_worse,
        "users": evidence.n_users,
        "since": seconds(evidence.since),
        "jobs": _ids(evidence.jobs),
        "message": decode(evidence.message),
    }


def _node(node: Any) -> Json:
    states = {"silent": node.silent, "slow": node.slow, "busy": node.n_jobs, "idle": True}
    return {
        "host": decode(node.host),
        "cluster": node.cluster and decode(node.cluster),
        "state": next(state for state, holds in states.items() if holds),
        "last_sample": seconds(node.last_sample) or None,
        "as_of": seconds(node.as_of),
        "silent": node.silent,
        "slow": node.slow,
        "slow_since": seconds(node.slow_since) or None,
        "jobs": _ids(node.jobs),
        "cpu_model": node.cpu_model and decode(node.cpu_model),
        **{name: _rounded(getattr(node, name)) for name in FIGURES},
        "evidence": [_evidence(one) for one in each(lib.js_node_evidence, addressof(node))],
    }


def read_nodes(nodes: Handle) -> list[Json]:
    return [_node(node) for node in each(lib.js_nodes_node, nodes)]


def compare(run: Handle) -> Json:
    comparison = Handle(lib.js_comparison_free)
    call(lib.js_run_compare, run, comparison)
    info = lib.js_comparison_get_info(comparison)[0]
    return {
        "earlier": info.n_earlier,
        "slower": info.slower,
        "elapsed": _number(info.elapsed),
        "usual": _number(info.usual),
        "message": decode(info.message),
        "differences": [
            {
                "name": decode(one.name),
                "unit": decode(one.unit),
                "value": _number(one.value),
                "usual": _number(one.usual),
                "message": decode(one.message),
            }
            for one in each(lib.js_comparison_difference, comparison)
        ],
    }
