"""An archive that release 0.1.0 shipped, summarized and pruned gives the same runs and figures."""

import json
import shutil
from pathlib import Path

import pytest

RELEASED = Path(__file__).resolve().parents[1] / "formats/archive-0.1.0"
ARRAY_ADVICE = "Other tasks may need more, so take the request from the array's report."


def objects(text):
    return [json.loads(line) for line in text.splitlines()]


def corrected(run):
    """Its rules were others, so pruned runs have a warning and the rest are worded anew."""
    for finding in run.get("findings", []):
        if "_" in run["job"] and finding["advice"].startswith("Ask for fewer"):
            finding["advice"] = ARRAY_ADVICE  # its own could kill another task
    if "quality" not in run:
        return run
    if run.get("pruned"):
        run["quality"]["problems"].append({"file": "_summaries", "kind": "odd"})
        return run
    for worded in *run["metrics"].values(), *run["findings"]:
        for name in "reason", "message", "advice":
            worded.pop(name, None)
    if run["job"] == "1009":  # it has no end, which that release overlooked
        run["quality"]["partial_hosts"] = 1
        run["metrics"]["lustre_traffic"]["bound"] = "estimate"
    return run


def released(command):
    answers = objects((RELEASED / f"answers/{command}.jsonl").read_text())
    return [corrected(answer) for answer in answers]


def assert_same(found, expected, place):
    """An object may have more members now."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert name in found, f"{place} lacks {name}"
            assert_same(found[name], value, f"{place}.{name}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for i, value in enumerate(expected):
            assert_same(found[i], value, f"{place}[{i}]")
    elif isinstance(expected, float) and place.endswith((".start", ".end")):
        assert found == pytest.approx(expected, abs=1e-4), place  # 1e-9 of it is over a second
    elif isinstance(expected, (int, float)) and not isinstance(expected, bool):
        assert found == pytest.approx(expected, rel=1e-9), place
    else:
        assert found == expected, place


@pytest.fixture(params=["no index", "the user's index", "the owner's index"])
def ask(request, jobstats, tmp_path):
    site = tmp_path / "site"
    for folder in "archive", "accounting":
        shutil.copytree(RELEASED / folder, site / folder, copy_function=shutil.copyfile)
    for folder in site.glob("**/"):
        folder.chmod(0o755)  # the sources may be read-only
    if request.param == "the owner's index":
        jobstats("index", "-a", site)
    options = ["-a", site, "--format=json", *["--index=none"] * (request.param == "no index")]
    return lambda *words: objects(jobstats(*words, *options).stdout)


@pytest.mark.parametrize("command", ["list", "audit", "usage"])
def test_the_overviews_are_the_same(ask, command):
    assert_same(ask(command), released(command), command)


def test_every_run_is_shown_the_same(ask):
    runs = [f"{run['job']}@{run['run']}" for run in released("list")]
    assert_same(ask("show", *runs), released("show"), "show")


def test_a_pruned_task_answers_to_its_raw_id(ask):
    assert_same(ask("show", "1004"), [r for r in released("show") if r["job"] == "1003_2"], "show")


def test_its_summaries_are_made_anew_where_there_are_samples(ask):
    counts = {"runs": 20, "made": 11, "current": 0, "pruned": 9, "failed": 0, "missing": 0}
    assert_same(ask("summarize", "--dry-run"), [counts], "summarize")
