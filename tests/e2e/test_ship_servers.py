"""jobstats-ship against real MinIO and nginx, also when they fail."""

import itertools
import random
import shutil
import signal
import socket
import threading
import time

import pytest
from sampled_node import eventually
from shipped_spool import answers_of, names_in

pytestmark = pytest.mark.system


class Remote:
    """The spool's destination on one of the servers."""

    def __init__(self, spool, server, make_proxy):
        self.spool, self.server, self.make_proxy = spool, server, make_proxy
        self.url = spool.to = server.place()

    def intercept(self):
        relay = self.make_proxy(self.server)
        if self.url.startswith("http"):
            self.spool.to = relay.url(self.url)
        return relay

    def names(self):
        if self.url.startswith("http"):
            return names_in(self.server.path(self.url) / "n01")
        return sorted(name.removeprefix("n01/") for name in self.server.names(self.url))

    def finish(self):
        self.spool.complete().ship("--keep=0")
        self.spool.assert_arrived(self.names())
        assert not list(self.spool.folder.glob("*.jsp"))


@pytest.fixture(params=["minio", "nginx"])
def remote(request, spool, proxy, monkeypatch):
    monkeypatch.setenv("JOBSTATS_STORE_RETRIES", "0")
    return Remote(spool, request.getfixturevalue(request.param), proxy)


def test_the_growing_file_can_be_read_there_and_then_the_packed_one(remote, spool, jobstats):
    spool.rotate()
    spool.rotate()
    for _ in range(3):
        spool.grow(4).ship()
    assert len(remote.names()) == 4
    assert answers_of(jobstats, spool.to) == answers_of(jobstats, spool.path)
    spool.lose_state()
    assert "sent 0 files and 0 segments" in spool.ship().stdout
    remote.finish()


def test_a_usual_pass_costs_three_requests_and_its_new_bytes(remote, spool):
    relay = remote.intercept()
    spool.grow(50).ship()
    relay.log.clear()
    before = sum(spool.written.values())
    spool.grow(2).ship()
    assert [exchange.method for exchange in relay.log] == ["HEAD", "PUT", "GET"]
    assert len(relay.log[1].body) == relay.log[2].n_answered == sum(spool.written.values()) - before


def test_the_server_dies_in_mid_upload_and_stays_down(remote, spool):
    relay, server = remote.intercept(), remote.server

    def die(exchange):
        if exchange.method == "PUT":
            with socket.create_connection((server.address, server.port)) as upload:
                lines = [f"PUT {exchange.path} HTTP/1.1", *map(": ".join, exchange.headers.items())]
                upload.sendall("\r\n".join([*lines, "", ""]).encode())
                upload.sendall(exchange.body[: len(exchange.body) // 2])
                time.sleep(0.1)
                server.stop()
            raise ConnectionAbortedError

    spool.grow(3).ship()
    relay.fault = die
    try:
        spool.complete().ship("--keep=0", status=1)
        assert not server.process
        spool.ship("--keep=0", status=1)
    finally:
        relay.fault = lambda _: None
        server.stop()
        server.start()
    assert names_in(spool.folder)[:3] == spool.packed_names()
    assert spool.status()["waiting_files"] == 3 and len(remote.names()) == 1
    remote.finish()


@pytest.mark.parametrize("fault", [500, 403, "cut", "lose"])
def test_any_one_request_fails(remote, spool, fault):
    """Each run gets one request further than the one before, until one has nothing left to fail."""
    relay = remote.intercept()
    spool.grow(3).ship()
    spool.grow(3).ship()
    spool.rotate()
    spool.grow(3)
    first = spool.folder / spool.packed_names()[0]
    for number in itertools.count(1):
        relay.log.clear()
        relay.fault = lambda _, number=number: fault if len(relay.log) >= number else None
        done = spool.ship("--keep=0", status=None)
        assert first.exists() or first.name in remote.names()
        if len(relay.log) < number:
            assert done.returncode == 0, done.stderr
            break
    relay.fault = lambda _: None
    spool.complete().ship("--keep=0")
    # A refused removal is no reason to keep a file, so segments may be left for prune.
    spool.assert_arrived([name for name in remote.names() if fault != 403 or ".jsp" in name])


def test_passing_failures_are_retried_after_a_pause(remote, spool, monkeypatch):
    monkeypatch.delenv("JOBSTATS_STORE_RETRIES")
    relay, times = remote.intercept(), []

    def fail_twice(exchange):
        if exchange.method == "PUT" and len(times) < 3:
            times.append(time.monotonic())
            return [503, "cut", None][len(times) - 1]
        return None

    relay.fault = fail_twice
    remote.finish()
    assert times[2] - times[0] > 0.1


def test_a_server_that_accepts_but_keeps_something_else_is_found_out(spool, nginx, proxy):
    remote = Remote(spool, nginx, proxy)
    relay = remote.intercept()
    spool.rotate()
    spool.rotate()

    def spoil(exchange):
        exchange.body = exchange.body[:50] + exchange.body[50:60][::-1] + exchange.body[60:]

    for relay.fault in (lambda exchange: 201 if exchange.method == "PUT" else None, spoil):
        assert "does not read back as sent" in spool.ship("--keep=0", status=1).stderr
        assert (spool.folder / spool.packed_names()[0]).exists()
    relay.fault = lambda _: None
    remote.finish()


def test_a_server_that_gives_no_listing(spool, nginx):
    spool.config = "/dev/null"
    spool.to = nginx.place("unlisted")
    for _ in range(3):
        spool.grow(3).ship()
    spool.lose_state()
    spool.complete().ship()
    spool.to = nginx.path(spool.to)
    spool.assert_arrived(names_in(spool.to / "n01"))


def test_a_server_that_lets_nothing_be_removed(remote, spool, jobstats, recording):
    relay = remote.intercept()
    relay.fault = lambda exchange: 405 if exchange.method == "DELETE" else None
    spool.grow(3).ship()
    assert "segments will pile up" in spool.complete().ship().stderr
    assert "refuses to remove" in spool.ship("doctor").stdout
    assert answers_of(jobstats, spool.to) == recording.answers
    relay.fault = lambda _: None
    remote.finish()


def test_killed_on_the_way_to_s3(spool, minio, proxy):
    """The kill comes just before a request is passed on, so the server acts on it all the same."""
    remote, chance = Remote(spool, minio, proxy), random.Random(3)
    relay = remote.intercept()
    while not spool.is_complete:
        spool.rotate()
        for _ in range(3):
            if not spool.is_complete:
                spool.grow(5)
            relay.log.clear()
            fatal, launched = chance.randint(1, 14), threading.Event()

            def kill(_, fatal=fatal, launched=launched):
                if len(relay.log) == fatal and launched.wait():
                    remote.shipper.kill()

            relay.fault = kill
            with spool.launch("--keep=0") as remote.shipper:
                launched.set()
                remote.shipper.communicate(timeout=60)
            assert remote.shipper.returncode in (0, -signal.SIGKILL)
            eventually(lambda: all(exchange.status for exchange in relay.log))
    relay.fault = lambda _: None
    remote.finish()


def test_a_job_that_ends_during_a_run_is_not_missed(node, shipper, jobstats, nginx, proxy):
    relay, place = proxy(nginx), nginx.place()
    node("begin", "1")

    def end_the_job(exchange):
        if exchange.method == "PUT":
            relay.fault = lambda _: None
            node("end", "1")

    relay.fault = end_the_job
    shipper("--config", node.config, "--spool", node.spool, "--to", relay.url(place))
    assert len(answers_of(jobstats, place)) == 2


def test_tls_is_verified_and_secrets_are_not_shown(spool, nginx, monkeypatch):
    place = nginx.place("bearer")
    spool.to = place.replace("://", f"://{nginx.user}:wrong-password@")
    said = spool.complete().ship("--keep=0", status=1).stderr + spool.ship("status").stdout
    assert "401" in said and "wrong-password" not in said
    assert b"wrong-password" not in (spool.folder / ".ship-state").read_bytes()

    spool.to = place
    monkeypatch.setenv("JOBSTATS_HTTP_TOKEN", nginx.token)
    with monkeypatch.context() as untrusting:
        untrusting.delenv("JOBSTATS_STORE_CA_FILE")
        assert "certificate" in spool.ship("--keep=0", status=1).stderr
    assert not names_in(nginx.path(place))
    spool.ship("--keep=0")
    spool.assert_arrived(names_in(nginx.path(place) / "n01"))


def test_a_server_of_the_spool_itself_confirms_nothing(spool, nginx):
    spool.to = nginx.place()
    nginx.path(spool.to).mkdir(parents=True, exist_ok=True)
    spool.path = nginx.path(spool.to)
    spool.folder = shutil.move(spool.complete().folder, spool.path / "n01")
    for path in [spool.folder, *spool.folder.iterdir()]:
        path.chmod(0o755)
    assert "is the spool itself" in spool.ship("--keep=0", status=1).stderr
    assert names_in(spool.folder)[:3] == spool.packed_names()
