"""What the columns of a job's arrays mean."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from dataclasses import dataclass
from typing import Any, TypeVar

from ._errors import not_found

Value = TypeVar("Value")


class _Keys(KeysView[str]):
    def __getitem__(self, index: int | slice) -> Any:
        return list(self)[index]


class _Values(ValuesView[Value]):
    _mapping: Mapping[str, Value]

    def __getitem__(self, index: int | slice) -> Any:
        # Only those that are asked for, since each may have to be read.
        names = list(self._mapping)
        if isinstance(index, slice):
            return [self._mapping[name] for name in names[index]]
        return self._mapping[names[index]]


class _Items(ItemsView[str, Value]):
    def __getitem__(self, index: int | slice) -> Any:
        return list(self)[index]


class Names(Mapping[str, Value]):
    """A mapping that also has the methods of Python 2, for old notebooks."""

    def keys(self) -> _Keys:
        return _Keys(self)

    def values(self) -> _Values[Value]:
        return _Values(self)

    def items(self) -> _Items[Value]:
        return _Items(self)

    def has_key(self, name: str) -> bool:
        return name in self

    def iterkeys(self) -> Iterator[str]:
        return iter(self)

    def itervalues(self) -> Iterator[Value]:
        return iter(self.values())

    def iteritems(self) -> Iterator[tuple[str, Value]]:
        return iter(self.items())

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)


@dataclass(frozen=True)
class SchemaEntry:
    """One column. An event is a counter, which starts at 0; anything else is a gauge."""

    key: str
    index: int
    is_event: bool
    unit: str | None
    about: str = ""
    is_control: bool = False  # only in TACC Stats' own pickles

    # As in TACC Stats: once values are corrected and multiplied, these no longer apply.
    width = None
    mult = None


class Schema(Names[SchemaEntry]):
    """The keys of one type, in the order of the columns."""

    def __init__(self, type_name: str, entries: list[SchemaEntry]) -> None:
        self.type = type_name
        self._entries = {entry.key: entry for entry in entries}

    def __getitem__(self, key: str) -> SchemaEntry:
        if key not in self._entries:
            raise not_found(self.type, "key", key, self)
        return self._entries[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def desc(self) -> str:
        """As on a schema line of a TACC Stats file."""
        return " ".join(
            entry.key
            + (",E" if entry.is_event else ",C" if entry.is_control else "")
            + (f",U={entry.unit}" if entry.unit else "")
            for entry in self.values()
        )

    def __repr__(self) -> str:
        return f"<jobstats.Schema {self.type!r}: {self.desc!r}>"
