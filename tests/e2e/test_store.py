"""The stores themselves, through tests/helper_store.c."""

import json
import os
import random
import re
import subprocess
import urllib.parse

import pytest

system = pytest.mark.system
DATA = random.Random(1).randbytes(300_000)


@pytest.fixture
def store(build, monkeypatch):
    """store(location, verb, ...) gives the output, or with `fails`, that errno's message."""
    monkeypatch.setenv("JOBSTATS_STORE_RETRIES", "0")

    def call(*args, data=b"", fails=None):
        command = [build / "tests/helper-store", *map(str, args)]
        done = subprocess.run(command, input=data, capture_output=True, timeout=120)
        message = done.stderr.decode()
        assert done.returncode == bool(fails) and message.partition(" ")[0] == (fails or ""), (
            message
        )
        assert message.count("\n") == bool(fails), message
        return message if fails else done.stdout

    return call


@pytest.fixture(
    params=[
        "folder",
        *(pytest.param(k, marks=system) for k in ["s3", "index", "webdav", "rangeless"]),
    ]
)
def place(request, tmp_path):
    if request.param == "folder":
        return tmp_path
    if request.param == "s3":
        return request.getfixturevalue("minio").place()
    return request.getfixturevalue("nginx").place(request.param)


def test_every_kind_of_store_behaves_alike(store, place):
    odd = "n2/a b+c%41=&?#<é>.jsl"
    assert store(place, "list", "") == b""
    for name, data in [("n1/10.jsl", b"old"), ("n1/10.jsl", DATA), ("n1/20.jsl", b""), (odd, b"x")]:
        store(place, "put", name, data=data)
    for name in ["top", "n1/.hidden", "n1/deep/er"]:
        store(place, "put", name, data=b"12")

    def listed(*args):
        return store(place, *args).decode().splitlines()

    in_n1 = ["n1/10.jsl 300000", "n1/20.jsl 0", "n1/deep/er 2"]
    assert listed("list", "") == [*in_n1, f"{odd} 1", "top 2"]
    assert listed("list", "n1/") == listed("list", "n1") == in_n1
    assert listed("list", "n1/1") == in_n1[:1]
    assert listed("list", "n3/") == []
    assert listed("shallow", "") == ["n1/", "n2/", "top 2"]
    for after in ["n1/10.jsl", "n1/11 &é"]:
        assert listed("shallow", "n1/", after) == ["n1/deep/", "n1/20.jsl 0"]
    assert listed("shallow", "n1/", "a") == listed("shallow", "n1/") == ["n1/deep/", *in_n1[:2]]
    assert listed("shallow", "n1/", "n1/deep") == listed("shallow", "n1/", "z") == []
    assert listed("shallow", "", "n1") == ["n2/", "top 2"]
    assert listed("examine", "n1/10.jsl") == ["300000"]
    assert [store(place, "get", n) for n in ["n1/10.jsl", "n1/20.jsl", odd]] == [DATA, b"", b"x"]
    ranges = [(299_990, 10), (0, 5), (3, 9), (100_000, 150_000), (7, 0), (100_001, 1)]
    wanted = b"".join(DATA[offset : offset + size] for offset, size in ranges)
    assert store(place, "read", "n1/10.jsl", *sum(ranges, ())) == wanted
    store(place, "read", "n1/10.jsl", 299_990, 11, fails="ERANGE")
    for _ in range(2):
        store(place, "remove", "n1/10.jsl")
    for verb in ["get", "examine"]:
        assert "n1/10.jsl" in store(place, verb, "n1/10.jsl", fails="ENOENT")
    for name in ["../out", "n1/../../out", "/out", "n1//x", "n1/", "a\nb"]:
        store(place, "put", name, fails="EINVAL")


def test_a_put_in_a_folder_follows_no_link_and_clears_up(store, tmp_path):
    root, elsewhere = tmp_path / "root", tmp_path / "elsewhere"
    store(root, "put", "n1/x", fails="ENOENT")
    (root / "n1").mkdir(parents=True)
    elsewhere.mkdir()
    (root / "n2").symlink_to(elsewhere)
    store(root, "put", "n2/x", fails="ENOTDIR")
    for name in [".put-old", ".put-new"]:
        (root / "n1" / name).touch()
    os.utime(root / "n1/.put-old", (0, 0))
    store(root, "put", "n1/x")
    assert sorted(os.listdir(root / "n1")) == [".put-new", "x"]
    assert (root / "n1/x").stat().st_mode & 0o777 == 0o640


@system
def test_large_files_come_in_several_requests(store, minio, proxy):
    place, data, relay = minio.place(), DATA * 60, proxy(minio)
    store(place, "put", "big", data=data)
    assert store(place, "read", "big", 1, len(data) - 1) == data[1:]
    assert [exchange.status for exchange in relay.log] == [200, 200, 206, 206, 206]


@system
def test_s3_sends_only_the_later_names(store, minio, proxy):
    place = minio.place()
    for name in ["n1/10", "n1/20", "n1/30"]:
        store(place, "put", name)
    relay = proxy(minio)
    assert store(place, "shallow", "n1/", "n1/20") == b"n1/30 0\n"
    [exchange] = relay.log
    assert re.search("&start-after=.*n1%2F20$", exchange.path)


@system
def test_s3_refuses_a_body_that_changed_on_the_way(store, minio, proxy):
    place = minio.place()
    proxy(minio).fault = lambda exchange: setattr(exchange, "body", exchange.body.upper())
    assert "XAmzContentSHA256Mismatch" in store(place, "put", "x", data=b"abc", fails="EPROTO")
    assert minio.names(place) == []


@system
def test_s3_takes_temporary_credentials_from_a_file(store, minio, monkeypatch, tmp_path):
    body = b"Action=AssumeRole&Version=2011-06-15"
    answer = minio.request("POST", "", body, path="/", service="sts")[1].decode()
    fields = ["AccessKeyId", "SecretAccessKey", "SessionToken"]
    key, secret, token = (re.search(f"<{field}>(.*?)<", answer)[1] for field in fields)
    path = tmp_path / "credentials"
    path.touch(0o600)
    path.write_text(
        "[default]\naws_access_key_id = wrong\naws_secret_access_key = wrong\n"
        f"[work]\naws_access_key_id = {key}\naws_secret_access_key = {secret}\n"
        f"aws_session_token = {token}\n"
    )
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "there are no credentials" in store(minio.place(), "put", "x", fails="EACCES")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(path))
    assert f"credentials from {path}" in store(minio.place(), "put", "x", fails="EACCES")
    monkeypatch.setenv("AWS_PROFILE", "work")
    store(minio.place(), "put", "x")
    assert "no such bucket" in store("s3://missing/x", "list", "", fails="ENXIO")


@system
def test_the_message_says_what_a_web_server_lacks(store, nginx):
    assert "autoindex_format json" in store(nginx.place("unlisted"), "list", "", fails="EACCES")
    assert "autoindex_format json" in store(nginx.place("html"), "list", "", fails="EOPNOTSUPP")
    assert "dav_methods" in store(nginx.place("readonly"), "put", "x", fails="EOPNOTSUPP")
    store(nginx.place() + "/missing", "list", "", fails="ENOENT")


@system
def test_a_certificate_must_be_trusted_and_name_the_server(store, nginx, monkeypatch, tmp_path):
    place = nginx.place()
    other = type(nginx)(tmp_path)
    for name in ["certificate.pem", "key.pem"]:
        (tmp_path / name).write_bytes((nginx.folder / name).read_bytes())
    try:
        assert "certificate" in store(other.start().place(), "list", "", fails="EPROTO")
    finally:
        other.stop()
    monkeypatch.delenv("JOBSTATS_STORE_CA_FILE")
    assert "ca_file" in store(place, "put", "x", fails="EPROTO")
    assert not list(nginx.path(place).iterdir())
    (tmp_path / "config").write_text(f"[store]\nca_file = {nginx.certificate}\n")
    monkeypatch.setenv("JOBSTATS_CONFIG", str(tmp_path / "config"))
    store(place, "put", "x")


@system
def test_https_is_never_left_for_http(store, nginx, proxy, monkeypatch, tmp_path):
    plain, other = proxy(), type(nginx)(tmp_path)
    config = tmp_path / "nginx.conf"
    rule = f"location /moved/ {{ return 307 {plain.endpoint}/x; }} root www;"
    config.write_text(config.read_text().replace("root www;", rule))
    monkeypatch.setenv("JOBSTATS_STORE_CA_FILE", str(other.certificate))
    try:
        assert "not https" in store(other.start().place("moved"), "get", "x", fails="EPROTO")
    finally:
        other.stop()
    assert not plain.log


def index(*entries):
    return 200, {}, json.dumps([{"type": "file", "size": 1, **e} for e in entries]).encode()


def s3_page(inside, truncated="false"):
    text = f"<ListBucketResult><IsTruncated>{truncated}</IsTruncated>{inside}</ListBucketResult>"
    return 200, {}, text.encode()


def s3_keys(*keys):
    return "".join(f"<Contents><Key>{key}</Key><Size>1</Size></Contents>" for key in keys)


def webdav(folder, *files):
    entry = "<response><href>{}</href><propstat><prop>{}</prop></propstat></response>"
    text = entry.format(folder, "<resourcetype><collection/></resourcetype>")
    text += "".join(entry.format(name, "<getcontentlength>1</getcontentlength>") for name in files)
    return 207, {}, f'<multistatus xmlns="DAV:">{text}</multistatus>'.encode()


@pytest.fixture
def mock(proxy, monkeypatch):
    """A server that gives the answers in `answers` in turn, and then the last for ever."""
    made = proxy()
    made.answers = []
    made.fault = lambda _: made.answers.pop(0) if len(made.answers) > 1 else made.answers[0]
    monkeypatch.setenv("AWS_ENDPOINT_URL", made.endpoint)
    return made


def test_names_from_a_server_stay_inside(store, mock):
    mock.answers = [s3_page(s3_keys("p/../x", "p/a/../../x", "p//x", "p/a/", "p/.b/x", "p/good"))]
    assert store("s3://b/p", "list", "") == b"good 1\n"
    mock.answers = [405, index({"name": "..", "type": "directory"}, {"name": "good"})]
    assert store(mock.endpoint, "list", "") == b"good 1\n"
    mock.answers = [webdav("http://inner/q/", "/q/%2e%2e", "/q/a%00b", "http://inner/q/good")]
    assert store(mock.endpoint + "/p", "list", "") == b"good 1\n"


TOKEN = "<NextContinuationToken>t</NextContinuationToken>"
BAD_LISTINGS = {
    "outside the prefix": s3_page(s3_keys("q/x")),
    "how to go on": s3_page(s3_keys("p/x"), "true"),
    "pages repeat": s3_page(TOKEN, "true"),
    "no element found": (200, {}, b"<ListBucketResult>" + s3_keys("p/x").encode()),
    "no name or no size": s3_page("<Contents><Key>p/x</Key></Contents>"),
    "DOCTYPE": (200, {}, b'<!DOCTYPE a [<!ENTITY b "c">]><ListBucketResult/>'),
    "another kind": (200, {}, b"<html>Log in</html>"),
    "nest over 32": s3_page("<a>" * 40 + "</a>" * 40),
    "over 8192": s3_page(s3_keys("p/" + "x" * 9000)),
    "outside the folder": webdav("/p/", "/p/x", "/q/x"),
}


@pytest.mark.parametrize("cause", BAD_LISTINGS)
def test_a_bad_listing_is_a_failure(store, mock, cause):
    mock.answers = [BAD_LISTINGS[cause]]
    url, code = (
        (mock.endpoint + "/p", "EOPNOTSUPP") if "folder" in cause else ("s3://b/p", "EPROTO")
    )
    assert cause in store(url, "list", "", fails=code)


def test_part_of_a_listing_is_a_failure(store, mock):
    mock.answers = [s3_page(s3_keys("p/x") + TOKEN, "true"), 500]
    store("s3://b/p", "list", "", fails="EAGAIN")
    for status, code in [(403, "EACCES"), (404, "ESTALE"), (503, "EAGAIN")]:
        mock.answers = [405, index({"name": "x"}, {"name": "n1", "type": "directory"}), status]
        assert "/n1/" in store(mock.endpoint, "list", "", fails=code)
    mock.answers = [(200, {"Content-Length": 1 << 40}, b"<")]
    store("s3://b/p", "list", "", fails="EFBIG")


def test_only_what_may_pass_is_tried_again(store, mock, monkeypatch):
    monkeypatch.setenv("JOBSTATS_STORE_RETRIES", "2")
    cut = 200, {"Content-Length": 9, "Connection": "close"}, b"part"
    mock.answers = [429, cut, (200, {}, b"whole")]
    assert store(mock.endpoint, "get", "x") == b"whole"
    for status, code, n_requests in [(500, "EAGAIN", 3), (403, "EACCES", 1), (400, "EPROTO", 1)]:
        mock.answers, mock.log = [status], []
        assert f"HTTP {status}" in store(mock.endpoint, "put", "x", data=b"abc", fails=code)
        assert [exchange.body for exchange in mock.log] == [b"abc"] * n_requests


def test_a_stall_ends(store, mock, monkeypatch):
    monkeypatch.setenv("JOBSTATS_STORE_TIMEOUT", "1")
    mock.answers = ["stall"]
    store(mock.endpoint, "get", "x", fails="EAGAIN")


def test_ranges_of_another_version_are_refused(store, mock):
    head = 200, {"Content-Length": 10, "ETag": '"a"'}, b""
    for code, tag, span in [
        ("ESTALE", "b", "2-3/10"),
        ("ESTALE", "a", "2-3/11"),
        ("EPROTO", "a", "0-1/10"),
    ]:
        mock.answers = [head, (206, {"ETag": f'"{tag}"', "Content-Range": f"bytes {span}"}, b"xy")]
        store(mock.endpoint, "read", "x", 2, 2, fails=code)
    mock.answers = [head, (206, {"ETag": 'W/"a"', "Content-Range": "bytes 2-3/10"}, b"xy")]
    assert store(mock.endpoint, "read", "x", 2, 2) == b"xy"


def test_missing_webdav_folders_are_made(store, mock):
    mock.answers = [409, 405, 201]
    store(mock.endpoint + "/p", "put", "n1/x")
    asked = [f"{exchange.method} {exchange.path}" for exchange in mock.log]
    assert asked == ["PUT /p/n1/x", "MKCOL /p/", "MKCOL /p/n1/", "PUT /p/n1/x"]


def test_credentials_follow_no_redirect_to_another_server(store, mock, proxy, monkeypatch):
    other = proxy()
    other.fault = lambda _: (200, {}, b"there")
    monkeypatch.setenv("JOBSTATS_HTTP_TOKEN", "secret")
    for url in [mock.endpoint + "/?sig=secret", mock.endpoint.replace("//", "//me:secret@")]:
        mock.answers = [(302, {"Location": to}, b"") for to in ["/y", other.endpoint + "/z"]]
        assert store(url, "get", "x") == b"there"
    assert [e.path for e in mock.log] == ["/x?sig=secret", "/y?sig=secret", "/x", "/y"]
    assert all("Authorization" in exchange.headers for exchange in mock.log)
    assert [(e.path, e.headers["Authorization"]) for e in other.log] == [("/z", None)] * 2
    mock.answers = [(302, {"Location": "/again"}, b"")]
    assert "over 5 times" in store(mock.endpoint, "get", "x", fails="EPROTO")
    assert "HTTP 302" in store(mock.endpoint, "put", "x", fails="EPROTO")


def test_the_credentials_file(store, mock, monkeypatch, tmp_path):
    path, mock.answers = tmp_path / "credentials", [200]
    monkeypatch.setenv("JOBSTATS_STORE_CREDENTIALS", str(path))
    assert str(path) in store(mock.endpoint, "get", "x", fails="EINVAL")
    path.write_text(
        f"\ufeff# all\r\nexport JOBSTATS_HTTP_TOKEN='{'a' * 900}'\r\n"
        f"[{mock.endpoint}/p/]\nJOBSTATS_HTTP_USER=me\nJOBSTATS_HTTP_PASSWORD = a #b=\n"
    )
    path.chmod(0o644)
    assert "chmod 600" in store(mock.endpoint, "get", "x", fails="EPERM")
    path.chmod(0o640)
    for place in ["/p/q", "/pq"]:
        store(mock.endpoint + place, "get", "x")
    sent = [exchange.headers["Authorization"] for exchange in mock.log]
    assert sent == ["Basic bWU6YSAjYj0=", "Bearer " + "a" * 900]
    path.write_text("\nhunter2\n")
    message = store(mock.endpoint, "get", "x", fails="EINVAL")
    assert "line 2" in message and "hunter2" not in message


@pytest.mark.parametrize(
    "url",
    [
        "http://me:hunter2@HOST/p",
        "http://hunter2@HOST/p",
        "http://me:hunter2/x@HOST/p",
        "http://me:hunter2?x@HOST/p",
        "http://me:x@hunter2#y@HOST/p",
        "http://HOST/p?key=hunter2",
        "http://HOST/p#hunter2",
        "ftp://me:hunter2@HOST/p",
        "s3://me:hunter2@b/p",
        "s3://me:hunter2/x@b/p",
        "s3://b/p?hunter2",
    ],
)
def test_no_message_quotes_a_secret_in_a_url(build, mock, url):
    mock.answers = [(403, {}, b"<Error><Code>hunter2</Code></Error>")]
    url = url.replace("HOST", urllib.parse.urlsplit(mock.endpoint).netloc)
    command = [build / "tests/helper-store", url, "get", "x"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "://" in done.stderr and "hunter2" not in done.stderr
