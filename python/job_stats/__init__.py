"""The module that notebooks written for TACC Stats import."""

from __future__ import annotations

import os

import jobstats
from jobstats import Host, Job, Schema, SchemaEntry, load

__all__ = ["Host", "Job", "Schema", "SchemaEntry", "from_id", "load"]


def from_id(id: str | int, archive: str | os.PathLike[str] | None = None) -> Job | None:
    """A job from `archive` or $JOBSTATS_ARCHIVE, aligned as TACC Stats did; None if not found."""
    opened = jobstats.open(archive)
    try:
        return opened.job(id, align="nearest")
    except jobstats.NotFound:
        return None
