"""jobstats-serve under load: its limits, and its threads."""

import contextlib
import errno
import os
import select
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from booked_jobs import sampled
from sampled_node import eventually
from service import Service
from shared_site import AS_VIEWER, HERS, ME, MINE, MY_LATER
from tacc_writer import T0
from test_service import jobs_of, where

pytestmark = pytest.mark.threads

HEADER = "JobID|User|Account|Start|End|NodeList\n"


def add_job(archive, sacct, job, user, start, *hosts):
    for host in hosts:
        sampled(archive, host, str(job), start, start + 1200, usage=0.1)
    with sacct.open("a") as file:
        file.write(f"{job}|{user}|bio|{T0 + start}|{T0 + start + 1200}|{','.join(hosts)}\n")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "archive").mkdir()
    (folder / "sacct.txt").write_text(HEADER)
    for start, (job, user) in enumerate([(MINE, ME), (HERS, "zelda"), (MY_LATER, ME)]):
        add_job(folder / "archive", folder / "sacct.txt", job, user, 1800 * start, "n1", "n2", "n3")
    return folder


def test_what_is_too_large_is_refused(prefix, jobstats, site):
    with Service(prefix, *where(site), settings="max_rows = 1") as made:
        assert jobs_of(made, ME, limit=1) == [MINE]
        refusal = jobstats("list", "-a", made.url, status=1, cwd="/", **AS_VIEWER).stderr
        assert "over 1 jobs pass, which is the service's limit" in refusal
        assert made.get(ME, "/v1/audit").status == 413
    with Service(prefix, *where(site), settings="max_answer = 4K") as made:
        assert jobs_of(made, ME) == [MINE, MY_LATER]
        answer = made.get(ME, "/v1/page", id=MINE)
        assert answer.status == 413 and "limit of 4" in answer.json()["message"]


def test_unread_answers_do_not_pile_up(prefix, answers, tmp_path):
    """Each answer is more than a socket holds, and over half of the limit."""
    rows = (f"{job}|ann|{'a' * 200}|{T0}|{T0 + 60}|n1\n" for job in range(1, 1501))
    (tmp_path / "sacct").write_text(HEADER + "".join(rows))
    words = ["-a", answers.path, "--accounting", tmp_path / "sacct"]
    with (
        Service(prefix, *words, settings="max_answer = 1M") as made,
        contextlib.ExitStack() as held,
    ):
        mine = [held.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(5)]
        for connection in mine:
            connection.connect(str(made.proxy_socket))
            connection.send(b"GET /v1/jobs HTTP/1.1\r\nX-Remote-User: ann\r\n\r\n")
        assert sorted(int(one.recv(12).split()[1]) for one in mine) == [200, 200, 429, 429, 429]
        assert made.get("zelda", "/v1/jobs").status == 200


def test_a_user_who_asks_too_fast_is_slowed_alone(prefix, site):
    with Service(prefix, *where(site), settings="user_rate = 1") as made:
        refusal = eventually(lambda: (a := made.get(ME, "/v1/me")).status != 200 and a)
        assert (refusal.status, refusal.headers["Retry-After"]) == (429, "1")
        assert "at most 1 of your requests a second" in refusal.json()["message"]
        assert made.get("zelda", "/v1/me").status == 200


def test_idle_connections_crowd_nobody_out(prefix, site):
    with (
        Service(prefix, *where(site), settings="user_requests = 4") as made,
        contextlib.ExitStack() as held,
    ):
        mine = [held.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(5)]
        for connection in mine:
            connection.connect(str(made.socket))
        refused = select.select(mine, [], [], 120)[0][0]
        assert f'"errno":{errno.EAGAIN},'.encode() in refused.recv(999)
        for _ in range(600):
            connection = held.enter_context(socket.socket(socket.AF_UNIX))
            connection.connect(str(made.proxy_socket))
            connection.send(b"GET /v1/me HT")
        assert made.get("zelda", "/v1/me").status == 200


def test_one_user_s_slow_requests_leave_workers_for_the_rest(prefix, site, tmp_path, monkeypatch):
    (tmp_path / "sacct").write_text(
        f'#!/bin/sh\ncase "$*" in *--user=slow*) mktemp {tmp_path}/asked.XXXXXX >/dev/null\n'
        f"until [ -e {tmp_path}/go ]; do sleep 0.05; done ;; esac\n"
    )
    (tmp_path / "sacct").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    words = ["-a", site / "archive", "--accounting", "sacct"]
    limits = "workers = 3\nuser_requests = 5\ntimeout = 3"
    with Service(prefix, *words, settings=limits) as made, ThreadPoolExecutor(6) as pool:
        try:
            slow = [pool.submit(made.get, "slow", "/v1/jobs", me="yes") for _ in range(6)]
            eventually(lambda: any(one.done() for one in slow))
            late = made.get(ME, "/v1/status").json()["now"] + 3.1
            eventually(lambda: len(list(tmp_path.glob("asked.*"))) == 2)
            eventually(lambda: made.get(ME, "/v1/status").json()["now"] > late)
            assert made.get(ME, "/v1/me").status == 200
        finally:
            (tmp_path / "go").touch()
        assert sorted(one.result().status for one in slow) == [429, 503, 503, 503, 504, 504]


def test_many_at_once_get_the_answers_that_each_gets_alone(
    prefix, jobstats, site, tmp_path, monkeypatch
):
    asked = [
        (user, route, query)
        for user in (ME, "zelda", "cora", "sam")
        for route, query in [
            ("/v1/jobs", {"metrics": "cpu_usage"}),
            ("/v1/audit", {}),
            ("/v1/usage", {}),
            ("/v1/page", {"id": MINE}),
            ("/v1/job", {"id": HERS}),
            ("/portal/jobs", {"sort": "-waste"}),
            ("/portal/plots", {"id": f"{MINE},{HERS}"}),
        ]
    ]

    asked += [(None, words, {}) for words in (["audit"], ["report", MINE, "-o-"], ["usage"])]
    (tmp_path / "sacctmgr").write_text(
        '#!/bin/sh\ncase $3 in cluster) echo a ;; *) echo "x|y"; esac'
    )
    (tmp_path / "sacctmgr").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    roles = "staff_users = sam\ncoordinator = cora bio\nslurm_coordinators = yes"

    def ask(question):
        user, route, query = question
        if user:
            return made.get(user, route, **query).body
        return jobstats(*route, "-a", made.url, cwd="/", **AS_VIEWER).stdout

    with Service(prefix, *where(site), settings=roles) as made, ThreadPoolExecutor(16) as pool:
        together = list(pool.map(ask, asked * 4))
        assert together == list(map(ask, asked)) * 4


def test_requests_and_shipping_go_on_together(prefix, answers, tmp_path):
    """Each worker brings the one cache up to date, and a client that leaves does no harm."""
    sacct = tmp_path / "sacct"
    sacct.write_text(HEADER)

    def count(_):
        with socket.socket(socket.AF_UNIX) as leaver:
            leaver.connect(str(made.proxy_socket))
            leaver.send(b"GET /v1/audit HTTP/1.1\r\nX-Remote-User: other\r\n\r\n")
        return len(jobs_of(made, ME, metrics="cpu_usage"))

    with Service(prefix, "-a", answers.path, "--accounting", sacct) as made:
        for job in range(1, 6):
            add_job(answers.path, sacct, job, ME, 1800 * job, "n1", "n2")
            with ThreadPoolExecutor(8) as pool:
                assert list(pool.map(count, range(8))) == [job] * 8


def test_bad_settings_and_sockets_are_named(prefix, site, tmp_path):
    def refusal(settings, *words):
        (tmp_path / "conf").write_text(f"[serve]\nslurm_coordinators = no\n{settings}\n")
        command = [prefix / "bin/jobstats-serve", "--config=conf", "--socket=s", *where(site)]
        done = subprocess.run([*command, *words], capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode
        return done.stderr

    assert "conf:3: staf_group" in refusal("staf_group = x").replace(": line ", ":")
    assert "give a user and accounts" in refusal("coordinator = ann")
    assert "more than user_workers" in refusal("workers = 2")
    assert "is not an option" in refusal("", "--port=80")
    (tmp_path / "s").write_text("someone's file")
    assert "in use" in refusal("") and (tmp_path / "s").read_text() == "someone's file"
