"""Writes the completions for bash and zsh, from the words that the help uses for values."""

from __future__ import annotations

import re
import shlex
from typing import NamedTuple

from manual_sources import Entry, Help, Option, Programs, read

NAMES = {"jobstats": "@command_name@", "jobstatsd": "@daemon_name@"}
NAMES["jobstats-ship"] = "@shipper_name@"

# Each kind of value is completed by a case of man/generator/shared.bash and shared.zsh.
PLACEHOLDERS = {"FILE": "file", "PATH": "file", "SOURCE": "file", "DIR": "folder", "RULE": "rule"}
PLACEHOLDERS |= {"BEFORE": "file", "COMMAND": "command", "PID": "pid"}
POSITIONS = {"plot": "none figure key", "series": "none type key", "schema": "type type"}


class Scope(NamedTuple):
    """A command of jobstats, or a program that has verbs."""

    options: list[Option]
    positions: list[str]  # the kinds of its arguments; the last goes for the rest too


def value_kind(option: Option, programs: Programs) -> str:
    choices = option.argument.split("|")
    if option.name == "sources":
        return "=" + ",".join(entry.term for entry in programs.helps["jobstatsd"].lists["Sources"])
    if option.name == "type":
        return "type"
    if option.argument == "TIME":
        return "=now,today,yesterday"
    if len(choices) > 1 and option.argument.islower():
        return "=" + ",".join(choices)
    return PLACEHOLDERS.get(choices[0], "none")


def positions(name: str, command: Help) -> list[str]:
    arguments = command.usage[0].split("[OPTION...]")[1]
    if name in POSITIONS:
        return [*POSITIONS[name].split(), "none"]
    if "Verbs" in command.lists:
        return ["subcommand", "none"]
    if "COMMAND" in arguments:
        return ["command"]
    first = re.match(r"\W*(\w*)", arguments)
    word = first[1] if first else ""
    return [f"={word}", "none"] if word.islower() else [PLACEHOLDERS.get(word, "none")]


def scopes(programs: Programs, name: str) -> dict[str, Scope]:
    """By command; * is what holds before one."""
    program = programs.helps[name]
    if name != "jobstats":
        return {"*": Scope(program.options, positions(name, program))}
    found = {n: Scope(c.options, positions(n, c)) for n, c in programs.commands.items()}
    return found | {"*": Scope(program.options, ["subcommand", "none"])}


def subcommands(program: Help) -> list[Entry]:
    entries = program.lists.get("Commands") or program.lists["Verbs"]
    return [Entry(term.split()[0], text) for term, text in entries]


def script(shell: str, name: str, tables: list[str]) -> str:
    """Each program's functions have names of their own, since each file is loaded by itself."""
    text = read(f"man/generator/shared.{shell}").replace("@TABLES@", "\n".join(tables))
    text = text.replace("PROGRAM_NAME", NAMES[name])
    return text.replace("_PROGRAM", "_" + name.replace("-", "_"))


def bash(programs: Programs, name: str) -> str:
    words = " ".join(entry.term for entry in subcommands(programs.helps[name]))
    lines = [f"    subcommands='{words}'", "    case $1 in"]
    for command, scope in scopes(programs, name).items():
        options = [
            f"{spelling}:{value_kind(option, programs) if option.argument else ''}"
            for option in scope.options
            for spelling in option.spellings
        ]
        lines += [f"    {command})", f"        options='{' '.join(options)}'"]
        kinds = " ".join(f"'{kind}'" for kind in scope.positions)
        lines += [f"        positions=({kinds})", "        ;;"]
    return script("bash", name, [*lines, "    esac"])


def zsh_text(text: str) -> str:
    text = re.sub(r" \(default: .*", "", text)
    return re.sub(r"[][\\:]", r"\\\g<0>", text)


def zsh_specs(scope: Scope, programs: Programs) -> list[str]:
    specs = []
    for option in scope.options:
        value = f":{option.argument}: _PROGRAM_value {shlex.quote(value_kind(option, programs))}"
        value = re.sub(r" (=\S+)$", r" '\1'", value) if option.argument else ""
        for spelling in option.spellings:
            joint = ("=" if spelling[1] == "-" else "+") if option.argument else ""
            repeats = "*" if "repeatable" in option.text else ""
            specs.append(f"{repeats}{spelling}{joint}[{zsh_text(option.text)}]{value}")
    if scope.positions == ["command"]:
        return [*specs, "(-)*::command:_normal"]
    *first, rest = scope.positions
    specs += [f": : _PROGRAM_value '{kind}'" for kind in first]
    return [*specs, f"*: : _PROGRAM_value '{rest}'"]


def zsh(programs: Programs, name: str) -> str:
    lines = ["    subcommands=("]
    for term, text in subcommands(programs.helps[name]):
        lines.append(f"        {shlex.quote(f'{term}:{text}')}")
    lines += ["    )", "    case $1 in"]
    for command, scope in scopes(programs, name).items():
        lines.append(f"    {command}) specs=(")
        lines += [f"        {shlex.quote(spec)}" for spec in zsh_specs(scope, programs)]
        lines.append("    ) ;;")
    return script("zsh", name, [*lines, "    esac"])
