"""A program that was written against a release keeps working."""

import subprocess

import interfaces
import pytest
from sampled_node import SANITIZED

pytestmark = pytest.mark.skipif(SANITIZED, reason="the ordinary build shows this")


def test_all_that_was_released_is_still_there(prefix, binding):
    released = interfaces.released()
    assert {fact.split()[0] for fact in released} >= {"function", "member", "option", "python"}
    assert sorted(released - interfaces.facts(prefix)) == []


@pytest.mark.parametrize(
    "old, new, breaks",
    [
        ("int a; long b;", "int a; long b; int c;", False),
        ("int a; long b;", "long b; int a;", True),
        ("int a;", "float a;", True),
        ("JS_A, JS_B", "JS_A, JS_B, JS_C", False),
        ("JS_A, JS_B", "JS_B, JS_A", True),
        ("int n", "long n", True),
        ("js_get", "js_fetch", True),
    ],
)
def test_the_check_tells_a_break_from_an_addition(tmp_path, old, new, breaks):
    source = (
        "struct js_info { int a; long b; };\nenum js_kind { JS_A, JS_B };\n"
        "int js_get(struct js_info *info, enum js_kind kind, int n) { return 0; }\n"
    )
    header, library = tmp_path / "include/jobstats.h", tmp_path / "lib/libjobstats.so"
    header.parent.mkdir()
    library.parent.mkdir()

    def facts(text):
        header.write_text(text)
        subprocess.run(["cc", "-g", "-shared", "-xc", header, "-o", library], check=True)
        return set(interfaces.c_facts(library))

    assert bool(facts(source) - facts(source.replace(old, new))) == breaks
