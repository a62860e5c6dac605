"""Lists what programs may rely on, a fact a line: the library's ABI, options, and Python's names.

Run at a release, it adds the facts of build/install to tests/released-interfaces.txt.
"""

import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

RELEASED = Path(__file__).resolve().parents[1] / "released-interfaces.txt"


def output(*command):
    return subprocess.check_output(command, text=True)


def c_facts(library):
    """Members carry their offsets, so only one that is added at the end changes no other fact."""
    corpus = ElementTree.fromstring(output("abidw", "--no-show-locs", "--load-all-types", library))
    types = {node.get("id"): node for node in corpus.iter() if node.get("id")}

    def call(node):
        parameters = ", ".join(spell(p.get("type-id")) for p in node.findall("parameter"))
        return f"({parameters}) {spell(node.find('return').get('type-id'))}"

    def spell(type_id):
        node = types[type_id]
        inner = node.get("type-id")
        if node.tag == "pointer-type-def":
            return spell(inner) + "*"
        if node.tag == "qualified-type-def":
            return spell(inner)
        if node.tag == "array-type-def":
            return f"{spell(inner)}[{node.find('subrange').get('length')}]"
        if node.tag == "typedef-decl" and node.get("name").startswith("js_"):
            return spell(inner)
        return call(node) if node.tag == "function-type" else node.get("name")

    # abidw ties a function to its symbol only if it meets the definition before any call.
    versions = {node.get("name"): node.get("version") for node in corpus.iter("elf-symbol")}
    for node in corpus.iter("function-decl"):
        if node.get("name") in versions:
            yield f"function {node.get('name')}@{versions[node.get('name')]}{call(node)}"
    header = (Path(library).parents[1] / "include/jobstats.h").read_text()
    for kind, name in re.findall(r"^(struct|enum) (js_\w+) \{", header, re.MULTILINE):
        tag = "class-decl" if kind == "struct" else "enum-decl"
        node = next(n for n in corpus.iter(tag) if n.get("name") == name and len(n))
        for member in node.findall("data-member"):
            variable, at = member.find("var-decl"), int(member.get("layout-offset-in-bits")) // 8
            yield f"member {name}.{variable.get('name')} at {at}: {spell(variable.get('type-id'))}"
        for value in node.findall("enumerator"):
            yield f"value {value.get('name')} = {value.get('value')}"
        if name == "js_error":  # callers allocate it
            yield f"size {name} {int(node.get('size-in-bits')) // 8}"
    yield f"soname {corpus.get('soname')}"


def option_facts(programs):
    overview = output(programs / "jobstats", "--help")
    commands = [["jobstats", name] for name in re.findall(r"^  ([a-z]+)  ", overview, re.MULTILINE)]
    common = set()
    for program, *words in [["jobstats"], *commands, ["jobstatsd"], ["jobstats-ship"]]:
        text = output(programs / program, *words, "--help")
        options = {
            option
            for spelt in re.findall(r"^ +((?:-[-\w]+(?:, )?)+)", text, re.MULTILINE)
            for option in spelt.split(", ")
        }
        yield " ".join(["command", program, *words])
        for option in options - common if words else options:
            yield " ".join(["option", program, *words, option])
        common = common or options


def callable_facts(name, value):
    yield f"python {name}"
    if inspect.isfunction(value):
        for place, parameter in enumerate(inspect.signature(value).parameters.values()):
            if parameter.kind == parameter.KEYWORD_ONLY:
                yield f"python {name}({parameter.name}=)"
            elif parameter.kind == parameter.POSITIONAL_OR_KEYWORD and parameter.name != "self":
                yield f"python {name}({parameter.name} at {place})"


def python_facts():
    for package in map(importlib.import_module, ["jobstats", "job_stats"]):
        for name in package.__all__:
            value, name = getattr(package, name), f"{package.__name__}.{name}"
            yield from callable_facts(name, value)
            if package.__name__ == "jobstats" and inspect.isclass(value):
                ours = [c for c in value.__mro__ if c.__module__.startswith("jobstats")]
                for member in {member for c in ours for member in vars(c) if member[0] != "_"}:
                    yield from callable_facts(f"{name}.{member}", getattr(value, member))


def facts(prefix):
    library = prefix / "lib/libjobstats.so"
    return {*c_facts(library), *option_facts(prefix / "bin"), *python_facts()}


def released():
    return set(RELEASED.read_text().splitlines())


if __name__ == "__main__":
    installed = RELEASED.parents[1] / "build/install"
    sys.path[:0] = map(str, installed.glob("lib/python3*/*-packages"))
    RELEASED.write_text("".join(f"{fact}\n" for fact in sorted(released() | facts(installed))))
