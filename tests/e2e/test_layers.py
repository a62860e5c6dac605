"""The folders use each other only as docs/architecture.md says."""

import graphlib
import re
import subprocess
from collections import defaultdict
from pathlib import PurePath

import pytest
from conftest import SOURCE

MAY_USE = {
    "base": "",
    "record": "base",
    "store": "base",
    "probes": "base record render",
    "render": "base jobstats.h",
    "daemon": "base record",
    "ship": "base record store",
    "reader": "base record store jobstats.h",
    "serve": "base render jobstats.h",
    "mail": "base render serve jobstats.h",
    "cli": "base record render probes mail serve jobstats.h",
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


def sources(top):
    return sorted(path.relative_to(SOURCE) for path in (SOURCE / top).rglob("*.[ch]"))


def includes(top):
    """Pairs of a file and one that it includes."""
    for path in sources(top):
        text = (SOURCE / path).read_text()
        for used in re.findall(r'^#include "(\w+/[^"]+)', text, re.MULTILINE):
            yield path, PurePath(used)


def calls(build, top):
    """The same by the linker's symbols, since a header may declare what another folder defines."""
    objects = {}
    for path in sources(top):
        folder = build / path.parent
        made = [*folder.glob(f".libs/{path.stem}.o"), *folder.glob(f"{path.stem}.o")]
        made += [*folder.glob(f".libs/*-{path.stem}.o"), *folder.glob(f"*-{path.stem}.o")]
        if made and path.suffix == ".c":
            objects[str(max(made, key=lambda one: one.stat().st_mtime))] = path
    homes, uses = {}, []
    for line in subprocess.check_output(["nm", "-APg", *objects], text=True).splitlines():
        name, symbol, kind = re.match(r"(.*): (\S+) (.)", line).groups()
        path = objects[name]
        if kind == "U":
            uses.append((path, symbol))
        else:
            homes[symbol] = path
    return [(path, homes[symbol]) for path, symbol in uses if symbol in homes]


def find_circle(pairs):
    """Within a folder, its own files are one part, and each sub-folder with all below it is
    another. A program's main.c stands above them all. Gives the uses that close a circle."""
    graph, reasons = defaultdict(set), {}
    for user, used in pairs:
        ours, theirs = user.parent.parts, used.parent.parts
        if ours == theirs or user.name == "main.c":
            continue
        shared = 0
        while ours[: shared + 1] == theirs[: shared + 1]:
            shared += 1
        one, other = (
            "/".join(parts[: shared + 1] if parts[shared:] else (*parts, "*"))
            for parts in (ours, theirs)
        )
        graph[one].add(other)
        reasons[one, other] = f"{user} uses {used}"
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1]
        return sorted(reasons[pair] for pair in zip(circle[1:], circle, strict=False))
    return []


@pytest.mark.parametrize(
    "uses",
    [
        "a/x.c b/x.h, b/x.c c/x.h, c/x.c a/x.h",
        "a/x.c a/b/x.h, a/b/x.c a/x.h",
        "a/b/c/x.c a/d/x.h, a/d/x.c a/b/e/x.h",
    ],
)
def test_a_circle_is_found_at_any_depth(uses):
    pairs = [tuple(map(PurePath, pair.split())) for pair in uses.split(", ")]
    assert len(find_circle(pairs)) == len(pairs)
    assert find_circle(pairs[1:]) == []


@pytest.mark.parametrize("folder", MAY_USE)
def test_no_folders_use_each_other_in_a_circle(build, folder):
    linked = calls(build, folder)
    circle = find_circle([*includes(folder), *linked])
    assert linked
    assert not circle, "; ".join(circle)


def test_the_top_folders_may_not_form_a_circle():
    pairs = [
        (PurePath(folder, "x.c"), PurePath("reader" if used == "jobstats.h" else used, "x.h"))
        for folder, allowed in MAY_USE.items()
        for used in allowed.split()
    ]
    assert find_circle(pairs) == []
