"""Reads what the manual is made from."""

from __future__ import annotations

import json
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parents[2]


def read(name: str) -> str:
    return (SOURCE / name).read_text(encoding="utf-8")


class Entry(NamedTuple):
    term: str
    text: str


class Option(NamedTuple):
    letter: str
    name: str
    argument: str
    text: str

    @property
    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]


def as_option(entry: Entry) -> Option | None:
    found = re.fullmatch(r"(?:-(\w), )?--(\S+) ?(.*)", entry.term)
    return Option(found[1] or "", found[2], found[3], entry.text) if found else None


class Help:
    """Usage lines, a paragraph, and then lists under headings."""

    def __init__(self, text: str) -> None:
        text = re.sub(r"/\S*/jobstats/jobstats\.conf", "@sysconfdir@/jobstats/jobstats.conf", text)
        text = re.sub(r"/[^\s)]*/spool/jobstats\b(?![/\w])", "@spooldir@", text)
        usage, about, *lists = text.strip().split("\n\n")
        self.usage = [line.strip() for line in usage.removeprefix("usage:").splitlines()]
        self.about = " ".join(about.split())
        self.lists: dict[str, list[Entry]] = {}
        for block in lists:
            heading, body = block.split(":", 1)
            entries = re.split(r"\n {2,6}(?=\S)", body)[1:]
            parts = [re.split(r"\s{2,}", entry) for entry in entries]
            self.lists[heading] = [Entry(term, " ".join(rest)) for term, *rest in parts]
        self.example = self.lists.pop("Example")[0].term
        self.page = self.lists.pop("Manual", [Entry("", "")])[0].term

    @property
    def options(self) -> list[Option]:
        found = [as_option(entry) for entries in self.lists.values() for entry in entries]
        return [option for option in found if option]


class Programs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.helps = {
            name: Help(self.run(name, "--help"))
            for name in ("jobstats", "jobstatsd", "jobstats-ship", "jobstats-serve")
        }
        self.commands = {
            entry.term: Help(self.run("jobstats", entry.term, "--help"))
            for entry in self.helps["jobstats"].lists["Commands"]
        }

    def run(self, name: str, *words: str) -> str:
        return subprocess.check_output([str(self.folder / name), *words], encoding="utf-8")

    def schema(self, *words: str) -> list[dict[str, str]]:
        """The built-in one: no site's schemas/ lies beside /dev/null."""
        text = self.run("jobstats", "schema", "--config=/dev/null", "--format=json", *words)
        return [json.loads(line) for line in text.splitlines()]


def schema_sections(group: str, kind: str) -> dict[str, dict[str, str]]:
    """Each [KIND NAME] of schemas/GROUP, for what `jobstats schema` does not print."""
    sections: dict[str, dict[str, str]] = {}
    for path in sorted((SOURCE / "schemas" / group).glob("*.ini")):
        text = re.sub(r" *\\\n\s*", " ", path.read_text(encoding="utf-8"))
        for name, body in re.findall(rf"^\[{kind} (\S+)\]\n(.*?)(?=^\[|\Z)", text, re.M | re.S):
            sections[name] = dict(re.findall(r"^(\w[^=\n]*?) = (.*)", body, re.M))
    return sections


@dataclass
class ConfigSection:
    name: str
    about: str
    settings: list[Entry] = field(default_factory=list)


def sample_config() -> tuple[str, list[ConfigSection]]:
    """Its first paragraph, and its sections. A comment is about the line that follows it."""
    head, body = read("etc/jobstats.conf.in").split("\n\n", 1)
    sections: list[ConfigSection] = []
    comment: list[str] = []
    for line in filter(None, body.splitlines()):
        text = line.removeprefix("# ")
        if line.startswith("["):
            sections.append(ConfigSection(line, " ".join(comment)))
        elif re.match(r"[a-z_]+( [A-Z_]+)? =", text):
            if not comment:
                raise ValueError(f"etc/jobstats.conf.in does not explain '{text}'")
            sections[-1].settings.append(Entry(text, " ".join(comment)))
        else:
            comment.append(text)
            continue
        comment = []
    return " ".join(line.removeprefix("# ") for line in head.splitlines()), sections


def shared_table(heading: str, program: str) -> list[Entry]:
    """The rows of a table in docs/commands.md whose last cell is empty or names the program."""
    section = read("docs/commands.md").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [line[1:-1].split("|") for line in section.splitlines() if line.startswith("|")][2:]
    return [
        Entry(term.strip(), text.strip())
        for term, text, programs in rows
        if not programs.strip() or f"`{program}`" in programs
    ]
