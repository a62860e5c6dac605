"""The folders use each other only as docs/architecture.md says."""

import re

import pytest
from conftest import SOURCE

MAY_USE = {
    "base": "",
    "record": "base",
    "store": "base",
    "probes": "base",
    "daemon": "base record",
    "ship": "base record store",
    "reader": "base record store jobstats.h",
    "cli": "base probes jobstats.h",
}


@pytest.mark.parametrize("folder", MAY_USE)
def test_includes_go_one_way(folder):
    sources = "".join(path.read_text() for path in (SOURCE / folder).rglob("*.[ch]"))
    used = set(re.findall(r'^#include "([^/"]+)', sources, re.MULTILINE))
    assert folder in used and used <= {folder, *MAY_USE[folder].split()}
