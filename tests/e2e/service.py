"""jobstats-serve on sockets of its own, and ways to ask it."""

import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

SOURCE = Path(__file__).resolve().parents[2]


def routes():
    """Every path in the service's table."""
    table = (SOURCE / "serve/routes.c").read_text().split("routes[] = {")[1].split("};")[0]
    paths = re.findall(r'\{"(/[^"]*)",', table)
    assert len(paths) == table.count("ROLE_")
    return paths


class Connection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost", timeout=120)
        self.path = str(path)

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(self.path)
        self.sock.settimeout(self.timeout)


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes

    def json(self):
        return json.loads(self.body)

    def rows(self):
        assert self.status == 200, self.body
        return [json.loads(line) for line in self.body.splitlines()]


def fetch(connection, route, headers=(), method="GET", **query):
    connection.putrequest(method, route + ("?" + urlencode(query, doseq=True) if query else ""))
    for name, value in headers:
        connection.putheader(name, value)
    connection.endheaders()
    answer = connection.getresponse()
    return Answer(answer.status, dict(answer.headers), answer.read())


class Service:
    """`settings` are lines of [serve], and `archive` of [archive]. Use it in a `with`."""

    def __init__(self, prefix, *arguments, settings="", archive="", before=()):
        self.folder = Path(tempfile.mkdtemp(prefix="js-serve-"))  # a socket's path must be short
        self.folder.chmod(0o755)
        self.socket, self.proxy_socket = self.folder / "users", self.folder / "proxy"
        self.config, self.log = self.folder / "jobstats.conf", self.folder / "log"
        self.url = f"unix:{self.socket}"
        self.config.write_text(
            f"[archive]\n{archive}\n[serve]\nslurm_coordinators = no\nsocket = {self.socket}\n"
            f"proxy_socket = {self.proxy_socket}\n{settings}\n"
        )
        words = [*before, prefix / "bin/jobstats-serve", "--config", self.config, *arguments]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                words, stderr=log, env={**os.environ, "XDG_CACHE_HOME": f"{self.folder}/cache"}
            )
        while not self.is_listening():
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(0.01)

    def is_listening(self):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def get(self, user, route, /, **query):
        """Asks as the proxy does. A list gives a name several values."""
        connection = Connection(self.proxy_socket)
        try:
            return fetch(connection, route, [("X-Remote-User", user)], **query)
        finally:
            connection.close()

    def get_by_uid(self, uid, route, /, **query):
        """Asks on the users' socket, and claims in vain to be sam."""
        connection, own = Connection(self.socket), os.geteuid()
        try:
            os.seteuid(uid)
            try:
                connection.connect()
            finally:
                os.seteuid(own)
            return fetch(connection, route, [("X-Remote-User", "sam")], **query)
        finally:
            connection.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        status, log = self.process.wait(120), self.log.read_text()
        shutil.rmtree(self.folder)
        assert status == 0 and "Sanitizer" not in log and "runtime error:" not in log, log
