"""What it costs to read many samples: of a shared node, and of a long job."""

from __future__ import annotations

from site_archives import Site
from site_measure import Bench, expect, expect_true_values, folder_bytes

FINISHED = "--state completed,failed"
FORMS = ("packed", "live")


def expect_true_usage(bench: Bench, site: Site) -> None:
    """Core-hours follow accounting, which has whole seconds."""
    true: dict[str, list[float]] = {}
    for job in site.jobs_by_host():
        sums = true.setdefault(job.user, [0, 0, 0])
        sums[0] += 1
        sums[1] += job.cores * (int(job.end) - int(job.start)) / 3600
        sums[2] += job.cpu_seconds / 3600
    rows = bench.run(site, f"usage {FINISHED} --format json").objects()
    expect("the number of users", len(rows), len(true))
    for row in rows:
        jobs, core_hours, cpu_hours = true[row["user"]]
        expect(f"jobs of {row['user']}", row["jobs"], jobs)
        expect(f"core-hours of {row['user']}", row["core_hours"], core_hours, 1e-3)
        expect(f"CPU usage of {row['user']}", row["cpu_usage"], cpu_hours / core_hours, 0.02)


def shared_day(bench: Bench) -> None:
    """summarize, audit and usage of a shared node's day, each with no index or summaries"""
    for name in [f"shared-{form}-{size}" for size in bench.sizes("2.4h", "24h") for form in FORMS]:
        site = bench.copy(name)
        check, jobs = bench.check(site), {job.id: job for job in site.jobs()}
        for command in "usage", "audit", "summarize":
            bench.forget(site)
            cost = bench.run(site, f"{command} --format json")
            what = f"{name}: {command}, {cost.cpu / cost.wall:.1f} cores, {cost.memory >> 20} MiB"
            bench.judge_cpu(what, cost.cpu, check, 3, "check")
            if command == "audit":
                idle = {job.id for job in jobs.values() if job.behaviour == "idle"}
                missed = idle - {run["job"] for run in cost.objects()}
                expect("idle jobs not named", [i for i in missed if jobs[i].seconds > 900], [])
        size = folder_bytes(site.folder / "archive/_summaries") / len(jobs)
        bench.note(f"{name}: summaries", f"{size:,.0f} B a run")
        words = f"list {FINISHED} --sort cores_used,flops,memory_peak --format json"
        runs = bench.run(site, words).objects()
        expect("the number of finished runs", len(runs), len(jobs))
        for run in runs:
            expect_true_values(run, jobs[run["job"]])
        expect_true_usage(bench, site)


def shared_show(bench: Bench) -> None:
    """show of a one-core job on a shared node, of 0.6 and of 6 hours"""
    lengths = {"2.4h": 2160, "24h": 21600}
    for size, form in [(size, form) for size in bench.sizes(*lengths) for form in FORMS]:
        site = bench.copy(f"shared-{form}-{size}")
        job = min(site.jobs(), key=lambda job: abs(job.seconds - lengths[size]))
        bench.run(site, "index")
        words, what = f"show {job.id} --format json", f"{site.folder.name}: job {job.id}"
        cost = bench.run(site, words)
        expect_true_values(cost.objects()[0], job)
        bench.judge_memory(what, cost, 64)
        share = sum(bench.trace(site, words).samples.values()) / sum(site.file_sizes().values())
        bench.note(what, f"reads {share:.1%} of the samples, and ran for about 25% of their time")


def long_job(bench: Bench) -> None:
    """show, report, export and summarize of a long job on 128-CPU hosts"""
    for name in bench.sizes("long-1.4d-4hosts", "long-14d-4hosts", "long-1.4d-40hosts"):
        site = bench.copy(name)
        [job] = site.jobs()
        bench.run(site, "index")
        for words in (
            f"show {job.id} --format json --threads 1",
            f"show {job.id} --format json --threads 16",
            f"report {job.id} -o - --threads 16",
            f"export {job.id} --format msgpack --threads 16",  # npz takes 3 times as long
            "summarize --threads 16",
        ):
            cost = bench.run(site, words, keeps_output=words.startswith("show"))
            for shown in cost.objects():
                expect_true_values(shown, job)
            bench.judge_memory(
                f"{name}: {words.split()[0]}, threads: {words.split()[-1]}", cost, 256
            )
