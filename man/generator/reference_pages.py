"""Writes docs/reference.md and docs/config.md."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence

from manual_sources import Programs, sample_config, schema_sections


def code(text: str) -> str:
    return f"`{text}`" if text else ""


def table(head: str, rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return re.sub(" +", " ", "| " + " | ".join(c.replace("|", r"\|") for c in cells) + " |")

    columns = head.split(",")
    return "\n".join([line(columns), "|---" * len(columns) + "|", *map(line, rows)])


def paragraph(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False, break_long_words=False)


def metrics(programs: Programs) -> list[str]:
    rows = [
        (code(m["metric"]), m["unit"], f"{m['meaning']} {m['caveat']}", code(m["formula"]))
        for m in programs.schema("--metrics")
    ]
    about = "[metrics.md](metrics.md) explains the formulas, and how to add your own."
    return ["## Metrics", about, table("metric,unit,meaning,formula", rows)]


def rules(programs: Programs) -> list[str]:
    rows = [
        (code(rule["rule"]), rule["meaning"], code(rule["when"]), code(rule["core_hours"]))
        for rule in programs.schema("--rules")
    ]
    figures = [
        (code(name), figure.get("unit", ""), code(figure["formula"]))
        for name, figure in schema_sections("rules", "figure").items()
    ]
    return [
        "## Rules",
        table("rule,meaning,when,core-hours at stake", rows),
        "The figures that they share:",
        table("figure,unit,formula", figures),
    ]


def types(programs: Programs) -> list[str]:
    keys = programs.schema()
    parts = ["## Types and keys", "Units are those in which values are shown."]
    for name, lines in sorted(schema_sections("types", "type").items()):
        device = f" Device: {lines['device']}." if "device" in lines else ""
        rows = [
            (code(key["key"]), key["kind"], key["unit"], key["meaning"])
            for key in keys
            if key["type"] == name
        ]
        parts += [f"### {name}", paragraph(lines["about"] + device)]
        parts.append(table("key,kind,unit,meaning", rows))
    return parts


def inherited(families: dict[str, dict[str, str]], name: str) -> dict[str, str]:
    lines = families[name]
    return (inherited(families, lines["like"]) if "like" in lines else {}) | lines


def events_of(lines: dict[str, str], total: str) -> dict[str, str]:
    return {
        key.split()[1]: value
        for key, value in lines.items()
        if key.startswith("event ") and f" {total}*" in value
    }


def support(lines: dict[str, str], total: str) -> str:
    events = " ".join(events_of(lines, total).values())
    if not events:
        return "no"
    word = "upper bound" if "bound=upper" in events else "yes"
    word = "estimate" if "bound=estimate" in events else word
    return word + (", if the kernel pairs counters" if " paired" in events else "")


def cpu_families() -> list[str]:
    families = schema_sections("events", "cpu")
    rows = []
    for name in families:
        lines = inherited(families, name)
        if "ids" in families[name] or name == "generic":
            ids = " ".join(map(code, lines.get("ids", "").split())) or "any other"
            fills = ", ".join(map(code, events_of(lines, "CACHE_FILLS"))) or "no"
            flops = [support(lines, total) for total in ("FLOPS", "VECTOR_FLOPS")]
            rows.append((code(name), ids, *flops, fills))
    about = """Every CPU gives `CYCLES` and `INSTRUCTIONS`. [hardware.md](hardware.md) explains the
    ids, and says what has been tested."""
    head = "family,ids,`FLOPS`,`VECTOR_FLOPS`,`CACHE_FILLS`"
    return ["## CPU families", paragraph(" ".join(about.split())), table(head, rows)]


def prometheus() -> list[str]:
    rows = []
    for name, lines in schema_sections("prometheus", "metric").items():
        labels = [lines.get("device_label", ""), lines.get("key_label", "")]
        labels += lines.get("facts", "").replace(",", " ").split()
        rows.append((code(name), ", ".join(map(code, filter(None, labels))), lines["help"]))
    about = "[dashboards.md](dashboards.md#metrics) has the labels that are not listed here."
    return ["## Prometheus metrics", about, table("name,labels,meaning", rows)]


def reference(programs: Programs) -> str:
    about = """What is built in: [metrics](#metrics), [rules](#rules), [CPU
    families](#cpu-families), [types and keys](#types-and-keys) and [Prometheus
    metrics](#prometheus-metrics). `jobstats schema` also shows what a site has added.
    `scripts/generate-manual` makes this page from `schemas/`."""
    parts = ["# Reference", paragraph(" ".join(about.split()))]
    parts += [*metrics(programs), *rules(programs), *cpu_families(), *types(programs)]
    return "\n\n".join(parts + prometheus()) + "\n"


def config() -> str:
    def linked(text: str) -> str:
        return re.sub(r"[\w-]+\.md", r"[\g<0>](\g<0>)", text)

    about, sections = sample_config()
    origin = "`scripts/generate-manual` makes this page from `etc/jobstats.conf.in`."
    parts = ["# The config file", paragraph(f"{linked(about)} {origin}")]
    for section in sections:
        rows = []
        for setting, text in section.settings:
            key, value = setting.replace("@spooldir@", "SPOOL").split(" =", 1)
            rows.append((code(key), code(value.strip()), linked(text)))
        parts += [f"## {section.name}", paragraph(linked(section.about)), table("key,value,", rows)]
    return "\n\n".join(parts) + "\n"
