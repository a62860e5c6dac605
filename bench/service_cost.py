#!/usr/bin/python3
"""What jobstats-serve costs on a simulated site that is running now. The exit status is 1 if a
figure is over its bound, or a request fails.

The sites stay in KEEP, and a later call only adds what has happened since. Only the last day is
summarized, since no question here needs more.
"""

from __future__ import annotations

import argparse
import http.client
import itertools
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from site_archives import DAY, ROUND, TINY, Site

SOURCE = Path(__file__).resolve().parents[1]
TABLE = "/v1/jobs?sort=-start&limit=10&metrics=cpu_usage,memory_peak"
RUNS_A_HOST_DAY = 200


class LiveSite:
    def __init__(self, build: Path, keep: Path, hosts: int, runs: int) -> None:
        self.site = Site(keep / f"live-{hosts}-{runs}", build / "tests/helper-site")
        self.command = [str(build / "install/bin/jobstats"), "index", "-a", str(self.site.folder)]
        self.end_file = self.site.folder.with_suffix(".end")
        if not self.end_file.exists():
            seconds = runs * DAY // (hosts * RUNS_A_HOST_DAY) // ROUND * ROUND
            start = int(time.time()) // ROUND * ROUND - seconds - ROUND
            shape = f"{TINY} --live --running --hosts {hosts} --job-seconds 431 --start {start}"
            self.end_file.write_text(str(self.site.simulate(f"{shape} --seconds {seconds}")))
            self.index()

    def ship(self, seconds: int) -> None:
        self.end_file.write_text(str(self.site.simulate(f"--seconds {seconds}")))

    def index(self) -> None:
        subprocess.run([*self.command, "--summarize-since=1d"], check=True, capture_output=True)

    def catch_up(self) -> None:
        """Leaves the index a round behind, as it is at a site."""
        behind = int(time.time()) - int(self.end_file.read_text()) - 2 * ROUND
        if behind > 0:
            self.ship(behind)
        self.index()
        self.ship(ROUND)


class Service:
    def __init__(self, build: Path, site: LiveSite, folder: Path) -> None:
        folder.mkdir()
        self.socket = folder / "proxy"
        (folder / "conf").write_text(
            f"[serve]\nsocket = {folder}/users\nproxy_socket = {self.socket}\nstaff_users = staff\n"
            "coordinator = boss a010\nslurm_coordinators = no\nuser_rate = 100000\n"
        )
        command = [f"{build}/install/bin/jobstats-serve", "--config", f"{folder}/conf"]
        environment = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache")}
        self.process = subprocess.Popen([*command, "-a", site.site.folder], env=environment)
        while not (folder / "users").exists():
            if self.process.poll() is not None:
                sys.exit("jobstats-serve did not start")
            time.sleep(0.01)

    def get(self, user: str, path: str) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(str(self.socket))
        connection.request("GET", path, headers={"X-Remote-User": user})
        answer = connection.getresponse()
        body = answer.read()
        connection.close()
        return answer.status, body

    def jobs(self, user: str) -> list[str]:
        status, body = self.get(user, TABLE)
        if status != 200:
            sys.exit(body.decode())
        return [json.loads(line)["job"] for line in body.splitlines()]

    def cpu_seconds(self) -> float:
        return time.clock_gettime(~self.process.pid << 3 | 2)  # as clock_getcpuclockid has it

    def mebibytes(self, name: str) -> float:
        text = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(text.split(f"{name}:")[1].split()[0]) / 1024

    def table_cost(self, user: str) -> float:
        before = self.cpu_seconds()
        if bool(self.jobs(user)) == (user == "newcomer"):
            sys.exit(f"{user} has the wrong jobs")
        return self.cpu_seconds() - before


def judge(what: str, text: str, holds: bool) -> bool:
    print(f"{what:30} {text}{'' if holds else '  OVER'}", flush=True)
    return holds


def busy_users(service: Service, count: int) -> list[str]:
    rows = service.get("staff", f"/v1/usage?since=1d&sort=-jobs&limit={count}")[1].splitlines()
    return [json.loads(row)["user"] for row in rows]


def tables(small: Service, large: Service) -> bool:
    holds = True
    users = busy_users(small, 50)
    viewers = {"a busy user": users[0], "a lighter one": users[-1], "one with no jobs": "newcomer"}
    for who, user in {**viewers, "a coordinator": "boss", "staff": "staff"}.items():
        pairs = [(small.table_cost(user), large.table_cost(user)) for _ in range(11)]
        few, many = (statistics.median(column) for column in zip(*pairs, strict=True))
        text = f"{few * 1e3:.1f} ms and {many * 1e3:.1f} ms of CPU: {many / few:.2f} x (at most 2)"
        holds &= judge(f"a table, for {who}", text, many <= 2 * few)
    return holds


def crowd(service: Service, site: LiveSite, visits: int) -> bool:
    """Hosts ship and the index is replaced meanwhile."""
    users = busy_users(service, 50)
    together = threading.Barrier(len(users))

    def visit(user: str) -> list[tuple[int, float]]:
        together.wait()
        results = []
        for _ in range(visits):
            job = service.jobs(user)[-1]
            paths = ["/v1/status", "/v1/top", "/v1/audit?since=1d", "/v1/usage?by=day&since=1d"]
            paths += ["/portal/jobs?sort=-start", f"/portal/plots?id={job}"]
            for path in *paths, f"/v1/job?id={job}", f"/v1/page?id={job}":
                began = time.monotonic()
                results.append((service.get(user, path)[0], time.monotonic() - began))
        return results

    with ThreadPoolExecutor(len(users)) as pool:
        visitors = [pool.submit(visit, user) for user in users]
        site.index()
        site.ship(ROUND)
        results = [one for visitor in visitors for one in visitor.result()]
    n_errors, peak = sum(status != 200 for status, _ in results), service.mebibytes("VmHWM")
    text = f"{n_errors} errors in {len(results)}, {peak:.0f} MiB at most (under 512), "
    text += f"median {statistics.median(seconds for _, seconds in results):.2f} s"
    return judge(f"{len(users)} users at once", text, not n_errors and peak < 512)


def endurance(service: Service, count: int) -> bool:
    """Of each 20 requests one is a table, four are of a job, and two are refused."""
    jobs = {user: service.jobs(user) for user in busy_users(service, 50)}
    paths = [TABLE, "/v1/page?id=JOB", *["/v1/job?id=JOB"] * 3, "/v1/jobs?where=(", "/nowhere"]
    paths = list(itertools.islice(itertools.chain(paths, itertools.repeat("/v1/me")), 20))
    choice = random.Random(1).choice
    statuses: Counter[int] = Counter()
    sizes = []
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            users = [choice(list(jobs)) for _ in range(count // 10)]
            asked = [choice(paths).replace("JOB", jobs[user][-1]) for user in users]
            statuses.update(status for status, _ in pool.map(service.get, users, asked))
            sizes.append(service.mebibytes("VmRSS"))
    text = f"{' '.join(f'{size:.0f}' for size in sizes)} MiB; statuses {dict(statuses)}"
    is_flat = max(sizes[5:]) <= 1.1 * max(sizes[:5])
    return judge(f"{count:,} requests", text, is_flat and set(statuses) <= {200, 400, 404})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--keep", type=Path, required=True)
    parser.add_argument("--hosts", type=int, default=100)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--visits", type=int, default=3, help="of each of the 50 users")
    options = parser.parse_args()
    options.keep.mkdir(parents=True, exist_ok=True)
    build, keep = options.build.resolve(), options.keep.resolve()
    sites = [LiveSite(build, keep, options.hosts, runs) for runs in (options.runs, 10_000)]
    services = []
    with tempfile.TemporaryDirectory() as folder:
        try:
            for number, site in enumerate(sites):
                site.catch_up()
                services.append(Service(build, site, Path(folder, str(number))))
            large, small = services
            print(f"10,000 and {options.runs:,} runs, on {options.hosts} hosts")
            verdicts = [tables(small, large), crowd(large, sites[0], options.visits)]
            verdicts.append(endurance(large, options.requests))
        finally:
            for service in services:
                service.process.terminate()
                service.process.wait()
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
