"""Writes the man pages. man/local.mk fills in the names and folders between @ signs."""

from __future__ import annotations

import re
from collections.abc import Iterable

from manual_sources import Entry, Help, Programs, read, sample_config, shared_table

PAGES = {
    "@command_name@": 1,
    "libjobstats": 3,
    "jobstats.conf": 5,
    "@daemon_name@": 8,
    "@shipper_name@": 8,
    "@service_name@": 8,
}
FOLDERS = {"SYSCONFDIR": "@sysconfdir@", "SPOOL": "@spooldir@", "LIBEXECDIR": "@libexecdir@"}
SHARED_LISTS = "Which jobs", "Where to read", "Values"


def installed_names(text: str) -> str:
    """Where a program is to be typed. Units, sections and the project keep their names."""
    text = re.sub(r"(?<!reload )(?<![/\w])jobstatsd\b(?!\.\w)", "@daemon_name@", text)
    text = re.sub(r"(?<!edit )(?<![/\w])jobstats-ship\b(?!\.\w)", "@shipper_name@", text)
    text = re.sub(r"(?<!edit )(?<![/\w])jobstats-serve\b(?![.-]\w)", "@service_name@", text)
    return re.sub(
        r"(?:^|(?<=`)|(?<=sudo ))jobstats(?=[ `]|$)|jobstats(?= (COMMAND|doctor|run|command))",
        "@command_name@",
        text,
    )


def escaped(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    text = text.replace("~", r"\(ti").replace("^", r"\(ha")
    return re.sub(r"^\.", r"\\&.", text, flags=re.M)


def prose(text: str) -> str:
    """From text that may have Markdown's code and links."""
    text = installed_names(re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", text))
    text = re.sub("|".join(rf"\b{name}\b" for name in FOLDERS), lambda m: FOLDERS[m[0]], text)
    return re.sub(r"`([^`]+)`", r"\\fB\1\\fR", escaped(text))


def typed(text: str) -> str:
    """What is typed as it stands is bold, and what stands for something is italic."""
    font = {True: r"\fI{}\fR", False: r"\fB{}\fR"}
    words = re.split(r"([-@\w]+)", installed_names(text))
    return "".join(
        font[word.isupper() and word[0] != "-"].format(escaped(word)) if i % 2 else escaped(word)
        for i, word in enumerate(words)
    )


def verbatim(text: str) -> list[str]:
    return [".EX", escaped(text), ".EE"]


def example(command: str) -> list[str]:
    return [".PP", ".RS 4", *verbatim(installed_names(command)), ".RE"]


def tagged(entries: Iterable[Entry]) -> list[str]:
    return [line for term, text in entries for line in (".TP", typed(term), prose(text))]


def synopsis(usage: list[str]) -> list[str]:
    return [".SH SYNOPSIS", "\n.br\n".join(map(typed, usage))]


def shared_sections(program: str) -> list[str]:
    lines = []
    for heading in "Exit status", "Environment", "Files":
        lines.append(f".SH {heading.upper()}")
        for term, text in shared_table(heading, program):
            lines += [".TP", prose(term), prose(text)]
    return lines


def page(name: str, purpose: str, body: list[str], more: str = "") -> str:
    others = [f".BR {other} ({section})" for other, section in PAGES.items() if other != name]
    lines = [
        r".\" Made by scripts/generate-manual, which says from what. Do not edit it.",
        f'.TH {name} {PAGES[name]} "" "jobstats @version@" "jobstats manual"',
        ".nr HY 0",
        ".nh",
        ".ad l",
        ".SH NAME",
        rf"{name} \- {purpose}",
        *body,
        ".SH SEE ALSO",
        ",\n".join(others),
        ".PP",
        f"The manual is in @docdir@{f': see {more}' if more else ''}.",
    ]
    return "\n".join(line for line in lines if line) + "\n"


def command_section(name: str, command: Help, shared: dict[str, list[Entry]]) -> list[str]:
    """Lists that many commands have in full are only named."""
    named = [h for h in SHARED_LISTS[:2] if command.lists.get(h) == shared[h]]
    lines = [f".SS {name}", typed(command.usage[0]), ".PP", prose(command.about)]
    lines.append(f"See {escaped(command.page)}.")
    if named:
        lines.append(f"It also takes the options under {' and '.join(map(str.upper, named))}.")
    for heading, entries in command.lists.items():
        if heading not in [*named, "Values"]:
            lines += tagged(entry for entry in entries if entry not in shared["Options"])
    return lines + example(command.example)


def command_page(programs: Programs) -> str:
    overview = programs.helps["jobstats"]
    shared = {**programs.commands["list"].lists, **overview.lists}
    body = [*synopsis(overview.usage), ".SH DESCRIPTION", prose(overview.about)]
    body += [*example(overview.example), ".SH OPTIONS", "Every command takes all but the last."]
    body += tagged(shared["Options"])
    for heading in SHARED_LISTS:
        body += [f".SH {heading.upper()}", *tagged(shared[heading])]
    body.append(".SH COMMANDS")
    for name, command in programs.commands.items():
        body += command_section(name, command, shared)
    body += shared_sections("jobstats")
    return page("@command_name@", "what jobs on a cluster did to the hardware", body)


def node_page(programs: Programs, name: str) -> str:
    purposes = {
        "jobstatsd": "sample a node for the job monitor",
        "jobstats-ship": "pack a node's records, and send them to the archive",
        "jobstats-serve": "show each user of a cluster their own jobs",
    }
    program = programs.helps[name]
    body = [*synopsis(program.usage), ".SH DESCRIPTION", prose(program.about)]
    for heading, entries in program.lists.items():
        body += [f".SH {heading.upper()}", *tagged(entries)]
    body += [*shared_sections(name), ".SH EXAMPLES", *example(program.example)[1:]]
    return page(installed_names(name), purposes[name], body, program.page)


def config_page() -> str:
    about, sections = sample_config()
    body = [".SH SYNOPSIS", "@sysconfdir@/jobstats/jobstats.conf", ".SH DESCRIPTION", prose(about)]
    body.append(".SH SECTIONS")
    for section in sections:
        body += [f".SS {section.name}", prose(section.about)]
        for setting, text in section.settings:
            key, value = setting.split(" =", 1)
            body += [".TP 4", rf"\fB{key}\fR ={escaped(value)}", prose(text)]
    return page("jobstats.conf", "settings of the job monitor's programs", body)


def comment_text(comment: str) -> list[str]:
    """Indented lines are a list of options, or else keep their layout."""
    text = re.sub(r"^(/\*| \*/?) ?|\s*\*/$", "", comment, flags=re.M).strip()
    text = text.replace("docs/", "@docdir@/").replace("SYSCONFDIR", "@sysconfdir@")
    lines = []
    for paragraph in text.split("\n\n"):
        options = re.findall(r'^    (".*?")  +(.*(?:\n {5,}.*)*)', paragraph, re.M)
        for names, about in options:
            lines += [".TP", rf"\fB{names}\fR", prose(" ".join(about.split()))]
        if not options:
            lines += [".PP", *(verbatim(paragraph) if paragraph[0] == " " else [prose(paragraph)])]
    return lines


def declarations(code: str) -> list[str]:
    if not code.strip():
        return []
    text = re.sub(r"\b(js_\w+)\(", r"\\fB\1\\fP(", escaped(code.strip()))
    return [".PP", ".RS 4", ".EX", text, ".EE", ".RE"]


def library_page() -> str:
    header = re.sub(
        r'^(#.*|extern "C" \{|\})\n', "", read("reader/jobstats.h"), flags=re.M
    ).rstrip()
    body = [".SH SYNOPSIS", *verbatim("#include <jobstats.h>"), ".PP"]
    body += [*verbatim("cc program.c $(pkg-config --cflags --libs jobstats)"), ".SH DESCRIPTION"]
    for part in re.split(r"(^/\*.*?\*/)$", header, flags=re.M | re.S):
        title = re.match(r"/\* ---- (.*?)(?:[.:] (.*?))? ----(.*)", part, re.S)
        if title:
            body.append(f".SH {escaped(title[1].upper())}")
            about = f"{(title[2] or '')[:1].upper()}{(title[2] or '')[1:]}{title[3]}"
            body += comment_text(about)[1:] if about.strip(" */") else []
        elif part.startswith("/*"):
            body += comment_text(part)[body[-1].startswith(".SH") :]
        else:
            body += declarations(part)[body[-1].startswith(".SH") :]
    body += [".SH EXAMPLES", "@pkgdatadir@/mean_rate.c goes from an archive to each host's totals."]
    return page("libjobstats", "read jobs from an archive", body, "python.md")
