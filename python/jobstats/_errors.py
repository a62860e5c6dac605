from __future__ import annotations

import errno
from collections.abc import Iterable


class Error(OSError):
    """Any failure. Its text is the library's message, and `errno` is the library's code."""

    def __str__(self) -> str:
        return self.strerror or super().__str__()


class NotFound(Error, KeyError):
    """There is no such archive, job, host, type, device, key or metric."""


class InvalidArgument(Error, ValueError):
    """The request, or the file, makes no sense."""


class DataWarning(UserWarning):
    """Some of the data was lost or cannot be trusted. What is sound is used."""


def error_for(code: int, message: str) -> Error:
    kinds = {
        errno.ENOENT: NotFound,
        errno.EINVAL: InvalidArgument,
        errno.EDESTADDRREQ: InvalidArgument,  # no archive is named
    }
    return kinds.get(code, Error)(code, message)


def invalid(message: str) -> Error:
    return error_for(errno.EINVAL, message)


def not_found(owner: str, kind: str, name: object, known: Iterable[str]) -> Error:
    names = list(known)
    listed = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
    return error_for(errno.ENOENT, f"{owner} has no {kind} {name!r}; it has {listed or 'none'}")
