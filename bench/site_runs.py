"""What questions cost when the archive has very many runs."""

from __future__ import annotations

import contextlib
import heapq
import sqlite3
import time

from site_archives import Site
from site_measure import Bench, Cost, expect, folder_bytes
from site_samples import expect_true_usage

USER = "u0100"  # has about one run in 800
LARGE_SITE = 180_000_000


def many_runs(bench: Bench) -> None:
    """a short list, a mistyped id and an idle prune, at 20,000 runs and at 2 million"""
    questions = {
        f"list --user {USER} --limit 20 --format json": 0,
        "show 12e45": 1,
        "show 99912345": 1,
        "prune --before 2020-01-01": 0,
    }
    small: dict[str, Cost] = {}
    for name in bench.sizes("runs-20k", "runs-2m"):
        site = bench.lasting_copy(name)
        bench.run(site, "index")
        for words, status in questions.items():
            cost = bench.repeat(site, words, status=status)
            what = f"{name}: {words.removesuffix(' --format json')}"
            bench.judge_memory(what, cost, 32)
            if small.setdefault(words, cost) is not cost:
                bench.judge_cpu(what, cost.cpu, small[words].cpu, 2, "the small site")
            if words.startswith("list"):
                own = ((job.start, job.id) for job in site.jobs_by_host() if job.user == USER)
                first = [job for _, job in heapq.nsmallest(20, own)]
                expect("the list", [run["job"] for run in cost.objects()], first)


def plain_sql_seconds(bench: Bench, site: Site) -> float:
    path = bench.scratch / "plain.sqlite"
    path.unlink(missing_ok=True)
    rows = (
        (job.user, job.cores * job.seconds / 3600, job.cpu_seconds / 3600, job.behaviour == "idle")
        for job in site.jobs_by_host()
    )
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE runs (user, hours, gpu_hours, used, measured, wasted)")
        database.executemany("INSERT INTO runs VALUES (?1, ?2, 0, ?3, ?2, ?2 * ?4)", rows)
    times = []
    for _ in range(3):
        began = time.process_time()
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.execute(
                "SELECT user, count(*), sum(hours), sum(gpu_hours), sum(used), sum(measured),"
                " sum(wasted > 0), sum(wasted) FROM runs GROUP BY user ORDER BY 3 DESC"
            ).fetchall()
        times.append(time.process_time() - began)
    return sorted(times)[1]


def usage(bench: Bench) -> None:
    """usage over 100,000 and a million summarized runs"""
    for name in bench.sizes("runs-100k", "runs-1m"):
        site = bench.lasting_copy(name)
        bench.run(site, "summarize")
        bench.run(site, "index")
        expect_true_usage(bench, site)
        cost = bench.repeat(site, "usage --format json")
        what = f"{name}, in {cost.memory >> 20} MiB"
        bench.judge_cpu(what, cost.cpu, plain_sql_seconds(bench, site), 3, "plain SQL")


def slopes(bench: Bench) -> None:
    """what each further run costs, from 20,000 to 100,000; its samples are tiny"""
    shim = bench.simulator.with_name(".libs") / "helper-shim.so"
    totals = []
    for name in "runs-20k", "runs-100k":
        site = bench.copy(name)
        figures = {"runs": float(sum(1 for _ in site.jobs_by_host()))}
        for hours, command in enumerate(("index", "summarize"), 1):
            figures[f"{command}, s"] = bench.run(site, command).cpu
            figures[f"index just after {command}, B"] = folder_bytes(site.folder / ".jobstats")
            # By then the layers that were replaced are removed.
            later = ["env", f"LD_PRELOAD={shim}", f"SHIM_CLOCK={hours * 3600}"]
            bench.run(site, "index", program=[*later, bench.jobstats])
            figures[f"index an hour after {command}, B"] = folder_bytes(site.folder / ".jobstats")
        figures["summaries, B"] = folder_bytes(site.folder / "archive/_summaries")
        totals.append(figures)
    small, large = totals
    n_runs = large.pop("runs") - small["runs"]
    for what in large:
        slope = (large[what] - small[what]) / n_runs
        if what.endswith(", s"):
            text = f"{slope * 1e6:,.0f} us a run; {slope * LARGE_SITE / 3600:,.1f} CPU hours"
        else:
            text = f"{slope:,.0f} B a run; {slope * LARGE_SITE / 1e9:,.1f} GB"
        bench.note(what[:-3], f"{text} for 180 million")
