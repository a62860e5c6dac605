"""The folders use each other only as docs/architecture.md says."""

import re

import pytest
from conftest import SOURCE

MAY_USE = {
    "base": "",
    "record": "base",
    "store": "base",
    "probes": "base render cli",
    "render": "base cli jobstats.h",
    "daemon": "base record",
    "ship": "base record store",
    "reader": "base record store jobstats.h",
    "cli": "base render probes jobstats.h",
}


@pytest.mark.parametrize("folder", MAY_USE)
def test_includes_go_one_way(folder):
    sources = "".join(path.read_text() for path in (SOURCE / folder).rglob("*.[ch]"))
    used = set(re.findall(r'^#include "([^/"]+)', sources, re.MULTILINE))
    assert folder in used and used <= {folder, *MAY_USE[folder].split()}


READER = [
    "core",
    "input",
    "accounting",
    "runs",
    "series",
    "metrics",
    "summaries",
    "index",
    "pack",
    "prune",
    "api",
]


def test_the_readers_folders_use_only_those_below_them():
    assert {path.name for path in (SOURCE / "reader").iterdir() if path.is_dir()} == set(READER)
    upwards = [
        f"{path.relative_to(SOURCE)} uses {used}"
        for path in (SOURCE / "reader").glob("*/*.[ch]")
        for used in re.findall(r'^#include "reader/(\w+)/', path.read_text(), re.MULTILINE)
        if READER.index(used) > READER.index(path.parent.name)
    ]
    assert upwards == []
