"""Real MinIO and nginx on loopback, and a proxy that counts requests and injects faults.

The fixtures are `minio`, `nginx` and `proxy`. Each server has a loopback address of its own, so
that nothing takes its port while it is stopped.
"""

import contextlib
import dataclasses
import datetime
import hashlib
import hmac
import http.client
import http.server
import itertools
import os
import re
import secrets
import shutil
import socket
import subprocess
import threading
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

import pytest


def forget_settings(monkeypatch, home):
    """Keeps the tester's credentials and proxies out, and every test away from Amazon."""
    for name in list(os.environ):
        if re.match(r"AWS_|JOBSTATS_(STORE|HTTP)_|CURL_CA_BUNDLE|SSL_CERT_FILE", name):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "no endpoint was set")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(home / "aws-credentials"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home))


def own_address():
    return "127." + ".".join(str(2 + secrets.randbelow(250)) for _ in range(3))


def find_program(name):
    found = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


class Server:
    """A process that can be stopped and started again, with its data kept."""

    port = 19000

    def __init__(self, folder):
        self.folder, self.address, self.process = folder, own_address(), None
        self.numbers = itertools.count()

    def launch(self, command, environment=None):
        log = self.folder / "output.log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment
            )
        deadline = time.monotonic() + 120
        while not self.is_ready():
            assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        return self

    def is_ready(self):
        with contextlib.suppress(OSError), socket.create_connection((self.address, self.port)):
            return True
        return False

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None

    @contextlib.contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()


class Minio(Server):
    """`place()` gives a fresh s3:// URL, and `environment` what the programs need for it."""

    key, secret, bucket = "the-access-key", "s3/Secret+Key=0123456789", "jobs"

    def __init__(self, folder):
        super().__init__(folder)
        self.endpoint = f"http://{self.address}:{self.port}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
        }

    def start(self):
        environment = {
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": self.key,
            "MINIO_ROOT_PASSWORD": self.secret,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CI_CD": "on",  # or it sets aside gigabytes of memory
            "MINIO_DRIVE_SYNC": "off",
            "MINIO_API_ODIRECT": "off",
        }
        address = f"{self.address}:{self.port}"
        command = [find_program("minio"), "server", "--address", address, self.folder / "data"]
        return self.launch(command, environment)

    def is_ready(self):
        with contextlib.suppress(OSError):
            return self.request("PUT", "")[0] in (200, 409)
        return False

    def request(self, method, key, body=b"", query=None, path=None, service="s3"):
        """Signs it, with none of the product's code. Gives the status and the body."""
        path = path or urllib.parse.quote(f"/{self.bucket}/{key}")
        query = urllib.parse.urlencode(sorted((query or {}).items()), quote_via=urllib.parse.quote)
        now = datetime.datetime.now(datetime.timezone.utc).strftime("%Y%m%dT%H%M%SZ")
        headers = {
            "host": f"{self.address}:{self.port}",
            "x-amz-content-sha256": hashlib.sha256(body).hexdigest(),
            "x-amz-date": now,
        }
        names, scope = ";".join(headers), f"{now[:8]}/us-east-1/{service}/aws4_request"
        lines = [method, path, query, *(f"{k}:{v}" for k, v in headers.items()), "", names]
        digest = hashlib.sha256("\n".join([*lines, headers["x-amz-content-sha256"]]).encode())
        signature = f"AWS4{self.secret}".encode()
        for text in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{digest.hexdigest()}"]:
            signature = hmac.digest(signature, text.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={self.key}/{scope},"
            f"SignedHeaders={names},Signature={signature.hex()}"
        )
        if service == "sts":
            headers["content-type"] = "application/x-www-form-urlencoded"
        with contextlib.closing(http.client.HTTPConnection(self.address, self.port)) as connection:
            connection.request(method, f"{path}?{query}" if query else path, body, headers)
            answer = connection.getresponse()
            return answer.status, answer.read()

    def place(self):
        return f"s3://{self.bucket}/place {next(self.numbers)}"

    def key_of(self, url):
        return url.removeprefix(f"s3://{self.bucket}/")

    def put(self, url, data):
        status, body = self.request("PUT", self.key_of(url), data)
        assert status == 200, body

    def get(self, url):
        status, body = self.request("GET", self.key_of(url))
        assert status == 200, body
        return body

    def upload(self, folder, url):
        files = [path for path in folder.rglob("*") if path.is_file()]
        with ThreadPoolExecutor(8) as pool:
            list(
                pool.map(
                    lambda p: self.put(f"{url}/{p.relative_to(folder)}", p.read_bytes()), files
                )
            )
        return url

    def names(self, url):
        """Of all that is under the URL."""
        prefix, found = self.key_of(url) + "/", []
        while True:
            after = {"start-after": found[-1]} if found else {}
            body = self.request("GET", "", query={"list-type": "2", "prefix": prefix, **after})[1]
            found += re.findall("<Key>(.*?)</Key>", body.decode())
            if b"<IsTruncated>false" in body:
                return [key.removeprefix(prefix) for key in found]


NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
load_module /usr/lib/nginx/modules/ngx_http_dav_ext_module.so;
events {}
http {
    access_log access.log;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {
        listen ADDRESS:19000; listen ADDRESS:19443 ssl;
        ssl_certificate certificate.pem; ssl_certificate_key key.pem;
        root www; client_max_body_size 0;
        dav_methods PUT DELETE MKCOL; create_full_put_path on;
        autoindex on; autoindex_format json;
        location /webdav/ { autoindex off; dav_ext_methods PROPFIND; }
        location /unlisted/ { autoindex off; }
        location /html/ { autoindex_format html; }
        location /readonly/ { dav_methods off; }
        location /rangeless/ { max_ranges 0; }
        location /bearer/ { if ($http_authorization != "Bearer TOKEN") { return 401; } }
        location /basic/ { auth_basic jobs; auth_basic_user_file users; }
        location /signed/ { if ($arg_sig != "TOKEN") { return 403; } }
    }
}
"""


class Nginx(Server):
    """`place(kind)` gives a fresh https:// URL, and `path(url)` the folder behind it. The kinds
    are index, with a JSON autoindex, and the locations in NGINX_CONFIG."""

    token, user, password = "bearer-Token-0123456789", "analyst", "pass/W@rd=0123456789"

    def __init__(self, folder):
        super().__init__(folder)
        self.origin = f"https://{self.address}:19443"
        self.endpoint = f"http://{self.address}:{self.port}"  # the same without TLS
        self.certificate = folder / "certificate.pem"
        self.environment = {"JOBSTATS_STORE_CA_FILE": str(self.certificate)}
        subprocess.run(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
            f" -subj /CN=test -addext subjectAltName=IP:{self.address}"
            " -keyout key.pem -out certificate.pem".split(),
            cwd=folder,
            check=True,
            capture_output=True,
        )
        (folder / "users").write_text(f"{self.user}:{{PLAIN}}{self.password}\n")
        config = NGINX_CONFIG.replace("ADDRESS", self.address).replace("TOKEN", self.token)
        (folder / "nginx.conf").write_text(("user root;" if os.geteuid() == 0 else "") + config)

    def start(self):
        return self.launch([find_program("nginx"), "-p", self.folder, "-c", "nginx.conf"])

    def place(self, kind="index"):
        url = f"{self.origin}/{kind}/place-{next(self.numbers)}"
        self.path(url).mkdir(parents=True)
        return url

    def path(self, url):
        return self.folder / "www" / urllib.parse.urlsplit(url).path.lstrip("/")

    def upload(self, folder, url):
        shutil.copytree(folder, self.path(url), dirs_exist_ok=True)
        return url


@dataclasses.dataclass
class Exchange:
    method: str
    path: str
    headers: http.client.HTTPMessage
    body: bytes
    status: int = 0
    n_answered: int = 0  # bytes of the answer's body


class Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def forward(self, exchange, cut=False):
        target = urllib.parse.urlsplit(self.server.target)
        headers = {k: v for k, v in self.headers.items() if k.lower() != "expect"}
        body = exchange.body[: len(exchange.body) // 2] if cut else exchange.body
        with contextlib.closing(http.client.HTTPConnection(target.netloc)) as connection:
            connection.request(self.command, self.path, body or None, headers)
            if cut:
                raise ConnectionAbortedError
            answer = connection.getresponse()
            return answer.status, dict(answer.getheaders()), answer.read()

    def relay(self):
        size = int(self.headers.get("Content-Length", 0))
        exchange = Exchange(self.command, self.path, self.headers, self.rfile.read(size))
        if len(exchange.body) < size:
            raise ConnectionAbortedError
        self.server.log.append(exchange)
        fault = self.server.fault(exchange)
        if fault == "stall":
            self.server.closing.wait()
        if isinstance(fault, (int, tuple)):
            status, headers, body = fault if isinstance(fault, tuple) else (fault, {}, b"")
        else:
            status, headers, body = self.forward(exchange, fault == "cut" and size > 0)
        if fault == "lose":
            raise ConnectionAbortedError
        exchange.status, exchange.n_answered = status, len(body)
        headers = {k: v for k, v in headers.items() if k.lower() != "transfer-encoding"}
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)
        self.close_connection |= fault == "cut"

    def handle(self):
        with contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    do_GET = do_HEAD = do_PUT = do_DELETE = do_PROPFIND = do_MKCOL = do_POST = relay


class Proxy(http.server.ThreadingHTTPServer):
    """Passes plain HTTP at `endpoint` on to a server's, and keeps each Exchange in `log`.

    `fault` is called with each, and gives None to pass it on, or:
    a status, or (status, headers, body), to answer with;
    "cut", to die halfway through the upload, or else through the answer;
    "lose", to pass it on but die before answering;
    "stall", never to answer.
    """

    request_queue_size = 256

    def __init__(self, target=None):
        super().__init__(("127.0.0.1", 0), Relay)
        self.target, self.log, self.fault = target, [], lambda exchange: None
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_bind(self):  # without looking up a name for the address
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def url(self, url):
        """A URL of nginx's, through this."""
        return self.endpoint + urllib.parse.urlsplit(url).path

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


def run_server(kind, tmp_path_factory):
    server = kind(tmp_path_factory.mktemp(kind.__name__))
    try:
        yield server.start()
    finally:
        server.stop()


@pytest.fixture(scope="session")
def running_minio(tmp_path_factory):
    yield from run_server(Minio, tmp_path_factory)


@pytest.fixture(scope="session")
def running_nginx(tmp_path_factory):
    yield from run_server(Nginx, tmp_path_factory)


def use_server(server, monkeypatch):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    return server if server.process else server.start()


@pytest.fixture
def minio(running_minio, private_environment, monkeypatch):
    """Running, with the environment set for it."""
    return use_server(running_minio, monkeypatch)


@pytest.fixture
def nginx(running_nginx, private_environment, monkeypatch):
    """Running, with its certificate trusted."""
    return use_server(running_nginx, monkeypatch)


@pytest.fixture
def proxy(monkeypatch):
    """proxy(server) starts one; for MinIO, it becomes the endpoint. proxy() has only its faults."""
    started = []

    def start(server=None):
        started.append(Proxy(server and server.endpoint))
        if isinstance(server, Minio):
            monkeypatch.setenv("AWS_ENDPOINT_URL", started[-1].endpoint)
        return started[-1]

    yield start
    for one in started:
        one.close()
