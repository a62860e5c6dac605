"""Stored summaries on real servers, and the requests that they save."""

import json
import os
import re
import time

import pytest
from booked_jobs import book, row, sampled
from tacc_writer import T0, Answers

pytestmark = pytest.mark.system

DAY = 86400
HOSTS = range(20)


@pytest.fixture
def folder(tmp_path):
    """Job 1DH runs on day D, on host H; and job 7 on two hosts."""
    for host in HOSTS:
        for day in range(3):
            sampled(tmp_path / "a", f"n{host}", f"1{day}{host}", day * DAY, day * DAY + 1200)
    for host in ("n3", "n4"):
        sampled(tmp_path / "a", host, "7", 7200, 9000, usage=0.5)
    return tmp_path / "a"


def summarize(answers, *args):
    """A server tells only the second of a change, so the index trusts no file that is newer."""
    time.sleep(3.01 - time.time() % 1)
    return json.loads(answers.run("summarize", *args, "--index=none", "--format=json"))


@pytest.mark.parametrize("kind", ["minio", "nginx"])
def test_summaries_on_a_server(request, kind, jobstats, folder, proxy, tmp_path, monkeypatch):
    server = request.getfixturevalue(kind)
    url = server.upload(folder, server.place())
    relay = proxy(server)
    remote = Answers(jobstats, url if kind == "minio" else relay.url(url))
    local = Answers(jobstats, folder)
    assert sum(summarize(remote, f"--shard={k}/2")["made"] for k in (1, 2)) == 61
    assert summarize(remote, "--merge=2")["current"] == 61

    relay.log.clear()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another user"))
    assert remote.show("7") == local.show("7")
    assert files_read(relay) == {f"n3/{T0 + 7200}", f"n4/{T0 + 7200}"}
    question = ["list", "--where", "cpu_usage < 0.9"]
    assert remote.objects(*question) == local.objects(*question) != []
    assert len(files_read(relay)) == 2 and not any(".jss" in one.path for one in relay.log)
    assert remote.objects(*question, "--index=none") == local.objects(*question)
    assert len(files_read(relay)) == 62  # so the count can tell


def files_read(relay):
    return {name for one in relay.log for name in re.findall(r"/(n\d+/\d+)$", one.path)}


def test_what_came_since_is_found(jobstats, folder, nginx, proxy, tmp_path):
    url = nginx.upload(folder, nginx.place())
    relay, served = proxy(nginx), nginx.path(url)
    remote = Answers(jobstats, relay.url(url))
    accounting = book(tmp_path / "sacct", row("7", 7200, 9000, hosts="n[3-4]"))
    summarize(remote, "--accounting", accounting, "--until", T0 + 4 * DAY)

    def show(job, *options):
        """Gives the run, and how many files it took."""
        relay.log.clear()
        os.environ["XDG_CACHE_HOME"] += "-new"
        os.mkdir(os.environ["XDG_CACHE_HOME"])
        [run] = remote.objects("show", job, *options)
        assert run == Answers(jobstats, served).objects("show", job, *options)[0]
        return run, len(files_read(relay))

    for host in HOSTS:
        sampled(served, f"n{host}", f"2{host}", 5 * DAY, 5 * DAY + 1200)
    assert show("7")[1] == 4  # its own, and what is new on its hosts
    assert show("25")[1] == len(HOSTS)
    assert show("105")[1] == len(HOSTS) + 1  # it has no accounting to say that it is over

    sampled(served, "n5", "7", 7200, 9000)
    book(accounting, row("7", 7200, 9000, hosts="n[3-5]"))
    assert show("7", "--accounting", accounting)[0]["hosts"] == ["n3", "n4", "n5"]

    sampled(served, "n1", "7", 6 * DAY, 6 * DAY + 1200)
    book(accounting, row("7", 6 * DAY, 6 * DAY + 1200))
    run = show("7", "--accounting", accounting)[0]
    assert (run["run"], run["hosts"]) == (2, ["n1"])

    sampled(served, "n2", "105", 7 * DAY, 7 * DAY + 1200)
    assert show("105")[0]["run"] == 2

    (served / f"n6/{T0}").unlink()
    assert show("106")[0]["pruned"]
    remote.run("show", "999", status=1)
