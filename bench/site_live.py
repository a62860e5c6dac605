"""What questions and the index cost while hosts ship."""

from __future__ import annotations

import importlib
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from site_archives import HOUR, ROUND, Job, Site
from site_measure import Bench, Failure, expect, expect_true_values, median_cost

SOURCE = Path(__file__).resolve().parents[1]
N_ROUNDS = 17  # enough for the shipper to join segments once
USERS = {"the owner": False, "a reader": True}


def late_job(site: Site) -> Job:
    """Of those that ended in the last three hours, the one nearest to two hours long."""
    jobs = site.jobs()
    last = max(job.end for job in jobs)
    late = [job for job in jobs if job.end > last - 3 * HOUR]
    return min(late, key=lambda job: abs(job.seconds - 2 * HOUR))


def site_of_its_own(site: Site, job: Job) -> Site:
    own = site.folder.with_name("own")
    for host in job.hosts:
        shutil.copytree(site.folder / "archive" / host, own / "archive" / host)
    tables = [path.read_text().splitlines(True) for path in site.folder.glob("accounting/*")]
    rows = [row for table in tables for row in table if row.startswith(f"{job.id}|")]
    (own / "accounting").write_text("".join([tables[0][0], *rows]))
    return Site(own, site.simulator)


def show(bench: Bench) -> None:
    """show of a finished job while 40 other hosts ship; the index is one round behind"""
    for name in bench.sizes("shipping-4.7h", "shipping-47h"):
        site = bench.copy(name)
        job = late_job(site)
        words = f"show {job.id} --format json"
        for user, as_reader in USERS.items():
            costs = []
            for _ in range(5):
                bench.run(site, "index")
                site.ship_a_round()
                costs.append(bench.run(site, words, as_reader=as_reader))
            expect_true_values(costs[-1].objects()[0], job)
            own = site_of_its_own(site, job)
            bench.run(own, "index")
            alone = bench.repeat(own, words, as_reader)
            bench.forget(own)
            shutil.rmtree(own.folder)
            bench.judge_cpu(f"{name}, {user}", median_cost(costs).cpu, alone.cpu, 1.5, "alone")
            bench.run(site, "index")
            site.ship_a_round()
            reads = bench.trace(site, words, as_reader)
            others = sum(size for host, size in reads.samples.items() if host not in job.hosts)
            detail = f"{reads.total:,} B in all"
            bench.judge(f"{name}, {user}: other hosts' samples", others, 0, "B", detail)


def index_rounds(bench: Bench, name: str, site: Site, n_rounds: int) -> None:
    bench.run(site, "index")
    hosts, rounds, costs = site.n_hosts(), [], []
    for _ in range(n_rounds):
        new = site.ship_a_round()
        rounds.append((new, 2 * new + (64 << 10) * hosts, bench.trace(site, "index")))
    for _ in range(3):
        site.ship_a_round()
        costs.append(bench.run(site, "index"))
    new, allowed, reads = max(rounds, key=lambda one: one[2].total / one[1])
    samples = sum(reads.samples.values())
    detail = f"{new:,} B new; read {samples:,} of samples and {reads.listings:,} of listings"
    bench.judge(f"{name}: all reads, in the worst round", reads.total, allowed, "B", detail)
    new_each = sum(one[0] for one in rounds) / n_rounds / hosts
    read_each = sum(one[2].total for one in rounds) / n_rounds / hosts
    cpu_each = median_cost(costs).cpu / hosts * 1000
    text = f"{new_each:,.0f} B new, {read_each:,.0f} B read, {cpu_each:.2f} ms"
    bench.note(f"{name}: for each host and round", text)


def index(bench: Bench) -> None:
    """updating the index after a round of shipping"""
    for name in bench.sizes("shipping-4.7h", "shipping-47h"):
        index_rounds(bench, name, bench.copy(name), N_ROUNDS)
    for name in bench.sizes("shared-shipping-0.3h", "shared-shipping-3h"):
        index_rounds(bench, name, bench.copy(name), 5)
    for name in bench.sizes("runs-20k", "runs-2m"):
        index_rounds(bench, name, bench.lasting_copy(name), 1)


def cpu_so_far(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # as clock_getcpuclockid makes it


def top_refresh(bench: Bench, site: Site) -> float:
    """The CPU time of a top that stays, for a refresh after one round."""
    command = [
        str(bench.jobstats),
        *["top", "--every", "3", "--format", "csv", "-a"],
        str(site.folder),
    ]
    environment = bench.environment_with(bench.cache(site))
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.fileno()

        def await_refresh() -> float:
            if not select.select([output], [], [], bench.timeout)[0]:
                raise Failure("top printed nothing in time")
            while select.select([output], [], [], 1)[0]:
                if not os.read(output, 1 << 20):
                    raise Failure("top ended")
            return cpu_so_far(process.pid)

        try:
            before = await_refresh()
            process.send_signal(signal.SIGSTOP)
            site.ship_a_round()
            bench.run(site, "index")
            process.send_signal(signal.SIGCONT)
            return await_refresh() - before
        finally:
            process.kill()


def top(bench: Bench) -> None:
    """top with a fresh index, after an hour of samples and one more round"""
    sizes = {
        "200 jobs": "--hosts 21 --shared-hosts 1 --shared-cpus 179",
        "2,000 jobs": "--hosts 208 --shared-hosts 7",
    }
    for name in bench.sizes(*sizes):
        site = Site(bench.empty_folder("now", os.getuid()) / "site", bench.simulator)
        start = int(time.time()) // ROUND * ROUND - HOUR - ROUND
        site.simulate(f"{sizes[name]} --widest 1 --running --start {start} --seconds {HOUR}")
        share = bench.check(site) * ROUND / HOUR
        bench.run(site, "index")
        site.ship_a_round()
        indexing = bench.run(site, "index")
        once = bench.run(site, "top --once --format json")
        rows = (site.folder / "accounting/running.txt").read_text().splitlines()[1:]
        missing = {row.split("|")[0] for row in rows} - {job["job"] for job in once.objects()}
        expect("the number of running jobs that top lacks", len(missing), 0)
        of = "check's share"
        bench.judge_cpu(f"{name}: --once, in {once.memory >> 20} MiB", once.cpu, share, 3, of)
        reader = bench.run(site, "top --once --format json", as_reader=True)
        bench.judge_cpu(f"{name}: --once, a reader", reader.cpu, share, 3, of)
        bench.judge_cpu(f"{name}: a refresh", top_refresh(bench, site), share, 3, of)
        bench.note(f"{name}: index, before it", f"{indexing.cpu / share:.2f} x {of}")


def s3(bench: Bench) -> None:
    """show of a finished job on S3, after the owner's index"""
    sys.path.append(str(SOURCE / "tests/e2e"))
    servers = importlib.import_module("servers")
    os.environ["PATH"] = subprocess.check_output([SOURCE / "scripts/tools-path"], text=True).strip()
    if not shutil.which("minio"):
        raise Failure("minio is not installed; scripts/setup --all installs it")
    minio = servers.Minio(bench.empty_folder("minio", os.getuid()))
    proxy = servers.Proxy(minio.endpoint)
    bench.environment = {**minio.environment, "AWS_ENDPOINT_URL": proxy.endpoint}
    try:
        minio.start()
        for name in bench.sizes("files-600", "files-6000"):
            site, url = bench.kept(name), f"s3://{minio.bucket}/{name}"
            for folder in "archive", "accounting":
                minio.upload(site.folder / folder, f"{url}/{folder}")
            bench.run(url, "index")
            job = late_job(site)
            days = range(int(job.start) // 86400, int(job.end) // 86400 + 1)
            own = tuple(f"/{host}/{day * 86400}.jsp" for host in job.hosts for day in days)
            for user, as_reader in USERS.items():
                proxy.log.clear()
                cost = bench.run(url, f"show {job.id} --format json", as_reader=as_reader)
                expect_true_values(cost.objects()[0], job)
                more = [one for one in proxy.log if not one.path.endswith(own)]
                size = sum(one.n_answered for one in more)
                detail = f"{size:,} B; {len(proxy.log) - len(more)} for its own files"
                bench.judge(f"{name}, {user}", len(more), 10, "other requests", detail)
    finally:
        bench.environment = {}
        proxy.close()
        minio.stop()
