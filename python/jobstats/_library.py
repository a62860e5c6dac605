"""Loads libjobstats, and ties its memory to Python's. ctypes releases the GIL in every call."""

from __future__ import annotations

import ctypes
import itertools
import os
from collections.abc import Callable, Iterator
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

import numpy
from numpy.typing import NDArray

from . import _structs as structs
from ._errors import error_for, invalid

SONAME = "libjobstats.so.1"

_object = _array = c_void_p
_made = POINTER(c_void_p)
_pairs = POINTER(c_char_p)
_count = POINTER(c_size_t)
_error = POINTER(structs.js_error)

# The result, and then the arguments. A test compares them with the header.
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "js_archive_find_between": (c_int, _object, c_char_p, c_char_p, c_char_p, _made, _error),
    "js_archive_find_metric": (c_int, _object, c_char_p, _error),
    "js_archive_list": (c_int, _object, _pairs, _made, _error),
    "js_archive_metric": (POINTER(structs.js_metric_definition), _object, c_size_t),
    "js_archive_nodes": (c_int, _object, _pairs, _made, _error),
    "js_archive_open_configured": (c_int, c_char_p, _pairs, _made, _error),
    "js_archive_path": (c_char_p, _object),
    "js_archive_unref": (None, _object),
    "js_archive_usage": (c_int, _object, _pairs, c_char_p, _made, _error),
    "js_comparison_difference": (POINTER(structs.js_difference), _object, c_size_t),
    "js_comparison_free": (None, _object),
    "js_comparison_get_info": (POINTER(structs.js_comparison_info), _object),
    "js_correction_name": (c_char_p, c_int),
    "js_finding_evidence": (POINTER(structs.js_evidence), _object, c_size_t),
    "js_history_free": (None, _object),
    "js_history_times": (_array, _object, _count),
    "js_history_values": (_array, _object, c_size_t),
    "js_host_core_usage": (c_int, _object, c_size_t, _pairs, _array, _error),
    "js_host_free": (None, _object),
    "js_host_metric": (c_int, _object, c_size_t, _array, _error),
    "js_host_problem": (POINTER(structs.js_problem), _object, c_size_t),
    "js_host_read": (c_int, _object, c_size_t, c_int, c_char_p, _made, _error),
    "js_host_table": (c_int, _object, c_char_p, _made, _error),
    "js_host_times": (_array, _object, _count),
    "js_host_type": (c_char_p, _object, c_size_t),
    "js_list_free": (None, _object),
    "js_list_next": (c_int, _object, _made, _error),
    "js_list_problem": (POINTER(structs.js_problem), _object, c_size_t),
    "js_node_evidence": (POINTER(structs.js_node_evidence), _object, c_size_t),
    "js_nodes_free": (None, _object),
    "js_nodes_node": (POINTER(structs.js_node), _object, c_size_t),
    "js_nodes_problem": (POINTER(structs.js_problem), _object, c_size_t),
    "js_problem_kind_name": (c_char_p, c_int),
    "js_rates": (None, _array, _array, _array, c_size_t, _array),
    "js_run_compare": (c_int, _object, _made, _error),
    "js_run_fact": (c_char_p, _object, c_char_p),
    "js_run_find_host": (c_int, _object, c_char_p, _error),
    "js_run_get_info": (POINTER(structs.js_run_info), _object),
    "js_run_history": (c_int, _object, _made, _error),
    "js_run_host_job": (POINTER(structs.js_host_job), _object, c_size_t),
    "js_run_host": (POINTER(structs.js_host_info), _object, c_size_t),
    "js_run_problem": (POINTER(structs.js_problem), _object, c_size_t),
    "js_run_summarize": (c_int, _object, _made, _error),
    "js_run_summarize_briefly": (c_int, _object, _made, _error),
    "js_run_times": (c_int, _object, c_int, _made, _count, _error),
    "js_run_unref": (None, _object),
    "js_summary_fact": (c_char_p, _object, c_char_p),
    "js_summary_finding": (POINTER(structs.js_finding), _object, c_size_t),
    "js_summary_free": (None, _object),
    "js_summary_host_value": (ctypes.c_double, _object, c_size_t, c_size_t),
    "js_summary_mark": (POINTER(structs.js_mark), _object, c_size_t),
    "js_summary_metric": (POINTER(structs.js_metric), _object, c_size_t),
    "js_summary_problem": (POINTER(structs.js_problem), _object, c_size_t),
    "js_summary_program": (POINTER(structs.js_program), _object, c_size_t),
    "js_summary_rank": (POINTER(structs.js_rank), _object, c_size_t),
    "js_summary_step": (POINTER(structs.js_step), _object, c_size_t),
    "js_summary_quality": (POINTER(structs.js_quality), _object),
    "js_summary_spread": (POINTER(structs.js_spread), _object, c_size_t),
    "js_summary_task": (POINTER(structs.js_task), _object, c_size_t),
    "js_summary_task_counts": (POINTER(structs.js_task_counts), _object),
    "js_summary_type": (POINTER(structs.js_type_quality), _object, c_size_t),
    "js_table_find_device": (c_int, _object, c_char_p, _error),
    "js_table_find_key": (c_int, _object, c_char_p, _error),
    "js_table_get_info": (POINTER(structs.js_table_info), _object),
    "js_table_key": (POINTER(structs.js_key), _object, c_size_t),
    "js_table_names": (c_size_t, _object, _array, c_size_t),
    "js_table_series": (POINTER(structs.js_series), _object, c_size_t, c_size_t),
    "js_usage_free": (None, _object),
    "js_usage_get_info": (POINTER(structs.js_usage_info), _object),
    "js_usage_problem": (POINTER(structs.js_problem), _object, c_size_t),
    "js_usage_row": (POINTER(structs.js_usage_row), _object, c_size_t),
    "js_usage_total": (POINTER(structs.js_usage_row), _object),
    "js_version": (c_char_p,),
}


def _load() -> ctypes.CDLL:
    # A wheel has the library here, and `make install` a link to it.
    beside = os.path.join(os.path.dirname(__file__), SONAME)
    path = os.environ.get("JOBSTATS_LIBRARY") or (beside if os.path.exists(beside) else SONAME)
    try:
        library = ctypes.CDLL(path)
        for name, (result, *arguments) in FUNCTIONS.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError) as error:
        raise ImportError(
            f"libjobstats is missing, or older than this package: {error}. "
            f"Install jobstats, or set JOBSTATS_LIBRARY to the path of {SONAME}."
        ) from None
    return library


lib = _load()


def decode(text: bytes) -> str:
    return text.decode("utf-8", "replace")


def encode(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"a name must be a string, not {text!r}")
    if "\0" in text:
        raise invalid(f"{text!r} holds a zero byte")
    return text.encode("utf-8", "surrogateescape")


VERSION = decode(lib.js_version())


def call(function: Callable[..., int], *arguments: object) -> int:
    """Calls a function whose last argument is a js_error."""
    error = structs.js_error()
    result = function(*arguments, error)
    if result < 0:
        raise error_for(-result, decode(error.message))
    return result


def each(getter: Callable[..., Any], owner: object) -> Iterator[Any]:
    """The structs that a getter gives for index 0, 1, ... They last only as long as the owner."""
    for index in itertools.count():
        item = getter(owner, index)
        if not item:
            return
        yield item[0]


class Handle(c_void_p):
    """Owns an object of the library, once a function has put one into it."""

    def __init__(self, free: Callable[[Handle], None]) -> None:
        self._free = free

    def __del__(self) -> None:
        self._free(self)


class _Memory:
    """The base of an array, which keeps its owner alive."""

    __slots__ = ("__array_interface__", "owner")
    __array_interface__: dict[str, object]
    owner: object


def view(owner: object, address: int | None, kind: str, *shape: int) -> NDArray[Any]:
    """A read-only array over memory that lasts as long as `owner`."""
    if not address:
        return numpy.zeros(shape, kind)
    memory = _Memory()
    memory.owner = owner
    memory.__array_interface__ = {
        "version": 3,
        "data": (address, True),
        "typestr": kind,
        "shape": shape,
    }
    return numpy.asarray(memory)


def view_times(getter: Callable[..., int], owner: Handle) -> NDArray[numpy.int64]:
    count = c_size_t()
    address = getter(owner, count)
    return view(owner, address, "=i8", count.value)
