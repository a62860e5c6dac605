"""Reads pickled jobs without running what a pickle asks for.

Every class or function that a pickle may name is replaced by a Note, which only records its
arguments. Not even numpy is handed any of them. The job is then built from what was recorded.
"""

from __future__ import annotations

import errno
import io
import os
import pickle
import struct
from operator import itemgetter
from typing import Any, BinaryIO

import numpy
from numpy.typing import NDArray

from ._errors import Error, error_for, invalid
from ._job import Job
from ._report import printable
from ._schema import SchemaEntry
from ._source import HostSource, Identity, Json, to_nanoseconds
from ._stored import StoredHost, StoredRun, StoredTable, restore
from ._table import Nanoseconds, Table
from ._tables import naturally

TACC_PACKAGES = ("", "tacc_stats.", "tacc_stats.pickler.", "pickler.", "hpcperfstats.pickler.")
TACC_CLASSES = {
    "job_stats": ("Job", "Host", "Schema", "SchemaEntry"),
    "batch_acct": ("BatchAcct", "SLURMAcct", "SLURMNativeAcct", "SGEAcct", "TorqueAcct"),
    "procdump": ("ProcDump",),
}
BUILTINS = ("object", "dict", "list", "set", "str", "unicode", "int", "long", "float", "bool")
KNOWN = {
    ("jobstats", "restore"),
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("_codecs", "encode"),
    *((module, "_reconstructor") for module in ("copy_reg", "copyreg")),
    *(
        (module, name)
        for module in ("__builtin__", "builtins")
        for name in (*BUILTINS, "bytes", "bytearray")
    ),
    *(
        (module, name)
        for module in ("numpy.core.multiarray", "numpy._core.multiarray")
        for name in ("_reconstruct", "scalar")
    ),
    *(
        (package + module, name)
        for package in TACC_PACKAGES
        for module, names in TACC_CLASSES.items()
        for name in names
    ),
}
NUMBERS = {kind + size for kind in "ui" for size in "1248"} | {"f4", "f8", "b1"}


class Note:
    kind = ""
    arguments: tuple[Any, ...]
    items: dict[Any, Any]
    state: Any = None

    def __new__(cls, *arguments: Any) -> Note:
        note = super().__new__(cls)
        note.arguments, note.items = arguments, {}
        if cls.kind == "_reconstructor":  # protocols 0 and 1 make every object through this
            note.kind = arguments[0].kind
            note.items = arguments[2] or {}
        return note

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items[key] = value


class _Bounded:
    """A file that never sets aside room for more than it holds."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file if file.seekable() else io.BytesIO(file.read())
        self._size = self._file.seek(0, os.SEEK_END)
        self._file.seek(0)

    def read(self, size: int) -> bytes:
        return self._file.read(min(size, self._size))

    def readline(self) -> bytes:
        return self._file.readline()


def _load_bytearray(unpickler: Any) -> None:
    unpickler.append(bytearray(unpickler.read(*struct.unpack("<Q", unpickler.read(8)))))


# The usual unpickler allocates whatever an index or a length in the file says, so a few bytes
# could take all memory.
class _Unpickler(pickle._Unpickler):
    dispatch = pickle._Unpickler.dispatch | {pickle.BYTEARRAY8[0]: _load_bytearray}

    def find_class(self, module: str, name: str) -> type[Note]:
        if (module, name) not in KNOWN:
            raise pickle.UnpicklingError(f"it names {module + '.' + name!r}, which is not allowed")
        return type(name, (Note,), {"kind": name})


def _expect(value: Any, kind: str) -> Note:
    if not isinstance(value, Note) or value.kind != kind:
        raise ValueError(f"it has {type(value).__name__} in place of {kind}")
    return value


def _members(value: Any, kind: str) -> Json:
    state = _expect(value, kind).state
    # With __slots__, the state is a pair: the instance's dictionary, and the slots.
    parts = state if isinstance(state, tuple) else (state,)
    return {name: member for part in parts if part for name, member in part.items()}


def _bytes(value: Any) -> bytes | bytearray:
    if isinstance(value, Note) and value.kind in ("bytearray", "bytes", "encode"):
        return _bytes(value.arguments[0]) if value.arguments else b""
    if isinstance(value, (bytes, bytearray)):
        return value
    return str.encode(value, "latin1")


def _text(value: Any) -> str:
    """Python 2's strings are bytes, which were read as Latin-1 and are most likely UTF-8."""
    try:
        return str.encode(value, "latin1").decode()
    except UnicodeError:
        return str(value)


def _numbers(dtype: Any, data: Any) -> NDArray[Any]:
    kind, order = _expect(dtype, "dtype").arguments[0], dtype.state[1]
    if kind not in NUMBERS or order not in ("<", ">", "|", "="):
        raise ValueError(f"it has an array of {kind!r}, and only numbers are allowed")
    return numpy.frombuffer(_bytes(data), order + kind).astype(kind)


def _array(value: Any) -> NDArray[Any]:
    shape, dtype, fortran, data = _expect(value, "_reconstruct").state[-4:]
    return _numbers(dtype, data).reshape(shape, order="F" if fortran else "C")


def _plain(value: Any) -> Any:
    if isinstance(value, Note):
        return _numbers(*_expect(value, "scalar").arguments).item()
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {_plain(name): _plain(item) for name, item in value.items()}
    return _text(value) if isinstance(value, str) else value


def _schema(value: Any) -> list[SchemaEntry]:
    notes = _members(value, "Schema").get("_value_list") or value.items.values()
    found = sorted((_members(note, "SchemaEntry") for note in notes), key=itemgetter("index"))
    return [
        SchemaEntry(
            *(_text(entry["key"]), index, bool(entry["is_event"])),
            unit=_text(entry["unit"]) if entry["unit"] else None,
            is_control=bool(entry["is_control"]),
        )
        for index, entry in enumerate(found)
    ]


def _table(
    host: str, type_name: str, arrays: Json, entries: list[SchemaEntry], times: Nanoseconds
) -> Table:
    named = {_text(device): _array(array) for device, array in arrays.items()}
    devices = naturally(named)
    values = numpy.zeros((len(devices), len(entries), len(times)), numpy.uint64)
    for device, place in zip(devices, values):
        if named[device].shape != place.T.shape:
            raise ValueError(f"{type_name} {device} on {host} does not fit its times and schema")
        place.T[...] = named[device]
    states = numpy.ones(values.shape, numpy.uint8)
    return StoredTable(type_name, host, devices, entries, False, times, values, states, None)


def _tacc_job(value: Any) -> Job:
    job = _members(value, "Job")
    times = job["times"]
    times = to_nanoseconds(_array(times) if isinstance(times, Note) else numpy.array(_plain(times)))
    schemas = {name: _schema(schema) for name, schema in job["schemas"].items()}
    shorts = [_text(name).partition(".")[0] for name in job["hosts"]]
    distinct = len(set(shorts)) == len(shorts)
    hosts: dict[str, HostSource] = {}
    for short, (full_name, note) in zip(shorts, job["hosts"].items()):
        host = _members(note, "Host")
        name = short if distinct else _text(full_name)
        tables = {
            _text(kind): _table(name, _text(kind), arrays, schemas[kind], times)
            for kind, arrays in sorted(host["stats"].items())
        }
        suffix = "" if "." in full_name else host.get("name_ext") or ""
        hosts[name] = StoredHost(name, _text(full_name + suffix), times, tables)
    span = _plain(job["start_time"]) + 0, _plain(job["end_time"]) + 0
    identity = Identity(str(_plain(job["id"])), 1, 1, *span, False, "nearest")
    in_order = [hosts[name] for name in naturally(hosts)]
    return Job(StoredRun(identity, dict(_plain(job.get("acct") or {})), in_order, {}, {}))


def _job(value: Any) -> Job:
    if isinstance(value, Note) and value.kind == "restore":
        version, buffers, text = value.arguments
        writable = [b if isinstance(b, bytearray) else bytearray(_bytes(b)) for b in buffers]
        return restore(version, writable, text)
    return _tacc_job(value)


def load(path: str | os.PathLike[str]) -> Job:
    """Opens a job that TACC Stats or jobstats pickled. Unlike pickle.load, it runs no code.

    >>> job = jobstats.load("/path/to/pickle")
    """
    name = os.path.expanduser(path)
    try:
        with open(name, "rb") as file:
            return _job(_Unpickler(_Bounded(file), encoding="latin1").load())
    except Error as error:
        raise invalid(f"{name}: {error}") from None
    except OSError as error:
        raise error_for(error.errno or errno.EIO, f"{name}: {error.strerror}") from None
    except Exception as error:  # a damaged pickle can raise nearly anything
        explained = isinstance(error, (pickle.PickleError, ValueError))
        cause = str(error) if explained else f"it is damaged, or of another kind ({error!r})"
        cause = "it is cut short" if isinstance(error, (EOFError, struct.error)) else cause
        raise invalid(f"{name}: not a pickled job: {printable(cause)[:300]}") from None
