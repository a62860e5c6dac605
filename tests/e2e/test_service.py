"""jobstats-serve: each user sees their own jobs, and nothing of anyone else's."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
from urllib.parse import parse_qsl, urlsplit

import pytest
import shared_site
from booked_jobs import book, row, sampled
from model_jobs import T0
from model_node import Programs
from sampled_node import SampledNode
from service import SOURCE, Connection, Service, fetch, routes
from shared_site import AS_VIEWER, BOOKED, HERS, ME, MINE, MY_LATER, SECRETS, UNOWNED, VIEWER

I_AM_STAFF = f"staff_group = {subprocess.getoutput('id -gn')}" if os.geteuid() else ""
ROLES = "staff_users = sam\ncoordinator = cora lab@alpha\ncoordinator = carl lab@beta other"
CLOCK = re.compile(r'"(now|age)":[\d.]+')
PERIOD = ["--since", T0, "--until", T0 + 7200]


@pytest.fixture(scope="module")
def site(jobstats, jobstatsd, build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    shared_site.record(Programs(jobstats, jobstatsd, build), folder)
    return folder


def where(site):
    return ["-a", site / "archive", "--accounting", site / "sacct.txt"]


@pytest.fixture(scope="module")
def service(prefix, site):
    with Service(prefix, *where(site), settings=ROLES + "\nuser_rate = 100000") as made:
        yield made


@pytest.fixture(scope="module")
def for_staff(prefix, site):
    with Service(prefix, *where(site), settings=I_AM_STAFF) as made:
        yield made


def jobs_of(service, user, **query):
    return [one["job"] for one in service.get(user, "/v1/jobs", **query).rows()]


def output_of(jobstats, *words, **how):
    """The exit status, and both streams as they are."""
    command = [jobstats.path, *map(str, words)]
    done = subprocess.run(command, capture_output=True, timeout=120, cwd="/", **how)
    assert b"Sanitizer" not in done.stderr, done.stderr.decode()
    return done.returncode, done.stdout, done.stderr


# ---- Roles ----


def test_each_role_sees_its_jobs(service):
    assert jobs_of(service, ME) == jobs_of(service, "cora") == [MINE, MY_LATER]
    assert jobs_of(service, "zelda") == [HERS]
    assert jobs_of(service, "carl") == jobs_of(service, "root") == []
    assert set(jobs_of(service, "sam")) == {MINE, MY_LATER, HERS, UNOWNED, BOOKED}
    assert service.get("cora", "/v1/me").json() == {
        "user": "cora",
        "role": "coordinator",
        "accounts": [{"cluster": "alpha", "account": "lab"}],
    }
    for route, query in ("/v1/nodes", {}), ("/v1/job", {"id": "host:n0", "since": T0}):
        assert service.get("cora", route, **query).status == 403
    assert service.get("sam", "/v1/nodes").status == 200
    assert service.get("cora", "/v1/job", id=MINE, cluster="beta").status == 404


def test_only_the_proxy_s_socket_believes_a_header(service):
    caller = subprocess.getoutput("id -un")
    with contextlib.closing(Connection(service.socket)) as users:
        assert fetch(users, "/v1/me", [("X-Remote-User", "sam")]).json()["user"] == caller
    for names in [], [""], ["sam", ME], [f"{ME}, sam"], ["(null)"], ["s" * 300]:
        with contextlib.closing(Connection(service.proxy_socket)) as proxy:
            answer = fetch(proxy, "/v1/jobs", [("x-remote-user", name) for name in names])
        assert (answer.status, answer.json()["error"]) == (403, "unknown_user")
    assert service.proxy_socket.stat().st_mode & 0o777 == 0o600


HEADER = "JobID|User|Account|Start|End|NodeList"
ROW = f"7|ann|bio|{T0}|{T0 + 60}|n7"
AS_JSON = {"job_id": 7, "user": "ann", "name": "x\n", "time": {"start": T0, "end": T0 + 60}}


@pytest.mark.parametrize(
    ("text", "settings", "proves"),
    [
        (f"{HEADER}\n{ROW}\n", "", True),
        (json.dumps({"jobs": [AS_JSON]}), "", True),
        (f"{HEADER}|JobName\n{ROW}|x\n", "", False),
        (f"{HEADER}|WCKey\n{ROW}|x\n", "", False),
        (f"{HEADER}|JobName\n6|eve|bio|{T0}|{T0 + 9}|n6|x\n{HEADER}\n{ROW}\n", "", False),
        (f"{HEADER}|JobName\n{ROW}|x\n", "trust_accounting = yes", True),
    ],
    ids=["no names", "json", "names", "other text", "a name holds a header", "trusted"],
)
def test_accounting_proves_an_owner_only_if_no_name_can_forge_it(
    prefix, answers, tmp_path, text, settings, proves
):
    (tmp_path / "sacct").write_text(text)
    words = ["-a", answers.path, "--accounting", tmp_path / "sacct"]
    with Service(prefix, *words, settings=f"{settings}\nstaff_users = sam") as made:
        assert "7" in jobs_of(made, "sam")
        assert jobs_of(made, "ann") == ["7"] * proves
        assert made.get("ann", "/v1/job", id="7").status == (200 if proves else 404)


# ---- The routes ----


@pytest.mark.parametrize("form", ["json", "csv"])
def test_the_routes_give_what_the_command_does(service, jobstats, site, form):
    asked = [
        ("jobs", {"sort": "-cpu_usage", "limit": 3}, ["list", "--sort=-cpu_usage", "-n3"]),
        ("jobs", {"user": ["zelda", ME], "host": "n1"}, ["list", f"-uzelda,{ME}", "--host=n1"]),
        ("audit", {}, ["audit"]),
        ("usage", {"by": "account,day"}, ["usage", "--by=account,day"]),
        ("job", {"id": MINE}, ["show", MINE]),
    ]
    for route, query, words in asked:
        answer = service.get("sam", f"/v1/{route}", format=form, **query)
        assert answer.body.decode() == jobstats(*words, *where(site), f"--format={form}").stdout
        assert answer.body


def test_a_table_comes_in_pages(service):
    pages = [jobs_of(service, "sam", sort="job", limit=2, offset=n) for n in (0, 2, 4, 6)]
    assert pages == [[MINE, MY_LATER], [BOOKED, UNOWNED], [HERS], []]
    [one] = service.get(ME, "/v1/jobs", me="yes", limit=1, metrics="cpu_usage").rows()
    assert one["metrics"]["cpu_usage"]["value"] == pytest.approx(0.9, abs=0.01)


def test_a_page_s_data_can_be_had_for_a_window(service):
    whole = service.get(ME, "/v1/page", id=MINE).json()
    part = service.get(ME, "/v1/page", id=MINE, **{"from": 600, "to": 1200}).json()
    assert whole["job"] == MINE and list(part) == ["timeline"]
    assert 2 <= len(part["timeline"]["edges"]) < len(whole["timeline"]["edges"])
    assert service.get(ME, "/v1/status").json()["last_sample"] == T0 + 16 * 300


def test_a_bad_request_is_told_why(service):
    for route, query, cause in [
        ("/v1/jobs", {"colour": "red"}, "no such filter"),
        ("/v1/jobs", {"offset": "-1"}, "whole number"),
        ("/v1/jobs", {"metrics": "cpu_usge"}, "nearest: cpu_usage"),
        ("/v1/usage", {"format": "xml"}, "json or csv"),
        ("/v1/job", {}, "id="),
        ("/v1/library", {"version": "0"}, "restart the service"),
    ]:
        answer = service.get(ME, route, **query)
        assert answer.status == 400 and cause in answer.json()["message"]
    with contextlib.closing(Connection(service.socket)) as users:
        assert fetch(users, "/v1/jobs", method="DELETE").status == 405
    assert service.get(ME, "/v1/jobs", name="x" * 40000).status in (413, 414, 431)


def test_every_route_is_in_the_manual():
    manual = (SOURCE / "docs/service.md").read_text()
    assert [path for path in routes() if "/v1/" in path and f"`{path}" not in manual] == []


# ---- The command and Python, through the service ----

FIGURES = [
    ["show", MINE, "--format=json"],
    ["show", MY_LATER, "--verbose"],
    ["show", f"{MINE}.batch", "--format=json"],
    ["plot", MINE, "cpu_usage", "--format=csv"],
    ["plot", MINE, "cpu_usage", "--by=core"],
    ["series", MINE, "job", "user", "--rate"],
    ["series", MINE, "cpu", "user", "--align=nearest"],
    ["series", MINE, "net", "rx_bytes", "--sum=hosts"],
    ["export", MY_LATER, "--format=json", "--type=cpu,mem,procs"],
    ["list", "--user", ME, "--sort=-cpu_usage", "--since", "2023-11-14 19:05", "--format=json"],
    ["audit", "--user", ME, "--format=csv"],
    ["usage", "--user", ME, "--by=account,day"],
]
ONLY_STAFF = [
    ["list"],
    ["list", "-M", "beta"],
    ["audit"],
    ["usage", "--by=host", "--clip", *PERIOD, "--format=json"],
    ["nodes", *PERIOD, "--format=json"],
    ["show", "host:n0", *PERIOD, "--format=json"],
    ["report", "host:n1", *PERIOD, "-o-"],
    ["plot", "host:n1", "cpu_usage", "--since", T0 - 9 * 86400, "--until", T0 + 7200],
    ["report", MINE, "-o-"],
    ["export", MINE, "--format=msgpack"],
    ["export", HERS, "--format=tacc"],
    ["series", MINE, "cpu", "usr"],
    ["series", BOOKED, "cpu", "user"],
    ["show", "41003"],
    ["list", "--where", "cpu_usge < 1"],
    ["schema"],
]


@pytest.mark.parametrize("words", FIGURES + ONLY_STAFF, ids=lambda w: " ".join(map(str, w)))
def test_staff_get_through_the_service_what_the_archive_gives(for_staff, jobstats, site, words):
    zone = {"env": {**os.environ, "TZ": "UTC" if "usage" in words else "America/Halifax"}}
    direct = output_of(jobstats, *words, *where(site), **zone)
    served = output_of(jobstats, *words, "-a", for_staff.url, **zone)
    path = bytes(site / "archive")
    assert served[0] == direct[0] and served[2] == direct[2]
    assert served[1].replace(for_staff.url.encode(), path) == direct[1] or "msgpack" in words[-1]
    assert direct[1] or direct[0]


@pytest.mark.parametrize("words", FIGURES, ids=lambda w: " ".join(map(str, w)))
def test_a_user_gets_the_figures_that_staff_get(prefix, jobstats, site, tmp_path, words):
    """The forged rows and the damaged file are left out, since staff are told more of them."""
    archive = tmp_path / "archive"
    subprocess.run(["cp", "-a", site / "archive", archive], check=True)
    (archive / "n0/1700000500").unlink()
    with Service(prefix, "-a", archive) as made:
        served = output_of(jobstats, *words, "-a", made.url, **AS_VIEWER)
    direct = output_of(jobstats, *words, "-a", archive)
    assert served[0] == 0 and served[1]
    assert served[1].replace(made.url.encode(), bytes(archive)) == direct[1]


def test_an_array_passes_whole(prefix, answers, jobstats, tmp_path):
    rows = []
    for task in range(1, 13):
        sampled(answers.path, f"n{task}", str(100 + task), 0, 600 * task, usage=0.1)
        state = "FAILED" if task == 3 else "COMPLETED"
        rows += [row(f"9_{task}", 0, 600 * task, 100 + task, ME, hosts=f"n{task}", state=state)]
    sacct = book(tmp_path / "sacct", *rows)
    sacct.write_text(sacct.read_text().replace("|JobName", "").replace("|work", ""))
    words = ["-a", answers.path, "--accounting", sacct]
    with Service(prefix, *words) as made:
        for asked in (
            ["show", "array:9", "--format=json"],
            ["show", "array:9"],
            ["audit"],
            ["plot", "array:9", "cpu_usage"],
            ["show", "9_12", "--verbose"],
        ):
            served = output_of(jobstats, *asked, "-a", made.url, **AS_VIEWER)
            assert served == output_of(jobstats, *asked, *words) and b"9_" in b"".join(served[1:])


def test_the_service_can_pass_every_public_struct():
    header = (SOURCE / "reader/jobstats.h").read_text()
    writer = (SOURCE / "reader/api/service_answer.c").read_text()
    stay = {"error", "work", "sum_info", "check_info", "indexing_info", "pack_step"}
    stay |= {"summarizing_info", "pruning_info", "pruned_file"}
    names = set(re.findall(r"^struct js_(\w+) \{", header, re.M)) - stay
    assert [name for name in names if not re.search(rf"\bjs_{name}(_shape|,)", writer)] == []


def test_the_command_turns_to_the_service_when_the_archive_is_closed(prefix, jobstats, site):
    closed = site / "closed"
    closed.mkdir(mode=0)
    with Service(prefix, *where(site), archive=f"path = {closed}/archive") as made:
        how = {"env": {**os.environ, "JOBSTATS_CONFIG": str(made.config)}, "cwd": "/", **AS_VIEWER}
        assert f"job {MINE}" in jobstats(MINE, **how).stdout.lower()
        mine = jobstats("list", "--me", "--format=json", **how).stdout.splitlines()
        assert [json.loads(line)["job"] for line in mine] == [MINE, MY_LATER]
        assert "needs the archive itself" in jobstats("check", status=1, **how).stderr
        assert "Permission denied" in jobstats("list", "-a", closed / "b", status=1, **how).stderr
    closed.rmdir()
    assert "cannot ask the service" in jobstats("list", "-a", made.url, status=1).stderr


@pytest.mark.skipif(bool(os.environ.get("JOBSTATS_TEST_SANITIZED")), reason="Python is not")
def test_python_works_as_it_does_on_the_archive(service, site_packages):
    script = f"""if True:
        import jobstats
        archive = jobstats.open({service.url!r})
        job = archive.job({MINE!r})
        print([one.id for one in archive.jobs()], list(job.hosts))
        print(round(job.metrics["cpu_usage"].value, 1), list(job.hosts["n0"].stats["net"]))
    """
    done = subprocess.run(
        [sys.executable, "-B", "-c", script],
        env={"PYTHONPATH": str(site_packages)},
        capture_output=True,
        text=True,
        cwd="/",
        **AS_VIEWER,
    )
    assert done.stdout == f"{[MINE, MY_LATER]} ['n0', 'n1']\n0.9 ['eth0', 'other']\n", done.stderr


def test_a_running_job_grows_but_not_under_a_reader(
    prefix, binding, jobstats, jobstatsd, build, tmp_path
):
    node = SampledNode(jobstatsd, tmp_path, build)
    node("collect")
    with Service(prefix, "-a", node.spool, settings=I_AM_STAFF) as made:
        assert jobs_of(made, ME) == []
        node("begin", HERS, "--set=user=zelda")
        node("begin", "5", f"--set=user={ME}")
        node("collect")
        for user, job in (ME, "5"), ("zelda", HERS):
            assert [one["job"] for one in made.get(user, "/v1/top").rows()] == [job]
            table = made.get(user, "/portal/jobs", running="yes", sort="-waste", where="cores > 0")
            assert [one["job"] for one in table.json()["runs"]] == [job]
        assert "5" in jobstats("top", "--me", "-a", made.url, cwd="/", **AS_VIEWER).stdout.split()
        archive = binding.open(made.url)
        early = archive.job("5")
        node("collect")
        node("end", "5")
        lengths = [len(job.hosts["n01"].stats["cpu"]["0"]) for job in (early, archive.job("5"))]
        assert lengths == [2, 4] and made.get(ME, "/v1/top").rows() == []


# ---- No trace ----


def library_version(jobstats, tmp_path_factory):
    """What the library sends, as a socket of the test's own hears it."""
    path = tmp_path_factory.mktemp("v") / "s"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        with subprocess.Popen([jobstats.path, "list", "-a", f"unix:{path}"]) as client:
            with listener.accept()[0] as connection:
                line = connection.recv(9999).decode().split()[1]
            assert client.wait() == 1
    return dict(parse_qsl(urlsplit(line).query))["version"]


def questions(version):
    """For every route and every call of the library: queries that ask after what is not one's own.
    A route takes those that it understands."""
    calls = re.findall(r'\{"(\w+)", NEEDS_', (SOURCE / "reader/api/service_answer.c").read_text())
    subjects = [MINE, MY_LATER, f"{MINE}.batch", f"{MINE}.7", f"{MINE}@2", "9876543", "41003"]
    subjects += ["host:n0", "host:nx"]
    for hers in HERS, UNOWNED, BOOKED:
        subjects += [hers, f"{hers}@1", f"{hers}@2", f"{hers}.batch", f"array:{hers}"]
    filters = [{}, {"user": "zelda"}, {"account": "zaccount"}, {"host": "n0"}, {"name": "z"}]
    filters += [{"where": f"job = '{HERS}' or cpu_usage > 0"}, {"array": HERS}, {"sort": "program"}]
    sums = [{"by": by} for by in ("user", "account", "program", "application,host", "cluster,day")]
    for path in routes():
        if path == "/v1/library":
            continue
        for query in filters + sums + [{"by": "host", "clip": "yes", "since": T0}]:
            yield path, query
            yield path, {**query, "format": "csv"}
        for subject in subjects:
            yield path, {"id": subject}
            yield path, {"id": subject, "from": 1, "to": 2000}
    assert len(calls) > 10
    for call in calls:
        base = {"version": version, "call": call, "host": "n0", "align": 2}
        for subject in subjects:
            yield "/v1/library", {**base, "id": subject}
        for kind in "jobstatsd", "nett", "net", "procs":
            yield "/v1/library", {**base, "id": MINE, "type": kind, "kind": "brief"}
        for query in filters:
            pairs = {f"f.{name}": value for name, value in query.items()}
            yield "/v1/library", {**base, **pairs, "f.summaries": "brief"}
            yield "/v1/library", {**base, **pairs, "by": "user,program"}


def text_of(answer):
    headers = {k: v for k, v in answer.headers.items() if k not in ("Date", "Content-Length")}
    return f"{answer.status} {headers} {answer.body.decode('latin-1')}"


def test_no_route_leaves_a_trace_of_another_user(service, jobstats, tmp_path_factory):
    """The user asks through the kernel with a forged header, and the others through the proxy."""

    def get(user, path, query):
        if user == ME:
            return service.get_by_uid(VIEWER.pw_uid, path, **query)
        return service.get(user, path, **query)

    seen_by_staff, n_answered = set(), dict.fromkeys(routes(), 0)
    for path, query in questions(library_version(jobstats, tmp_path_factory)):
        asked = [secret for secret in SECRETS if secret in str(query)]
        for user in (ME, "cora") if not asked else (ME,):
            answer = get(user, path, query)
            n_answered[path] += answer.status == 200
            assert answer.status < 500, (path, query, answer.body)
            found = [secret for secret in SECRETS if secret in text_of(answer)]
            assert set(found) <= set(asked), (user, path, query, found)
        if asked:  # it may repeat the question, but only as it would for something made up
            others = {secret: secret[:-1] + "5" for secret in asked}
            swap = re.compile("|".join(asked))
            unreal = {k: swap.sub(lambda m: others[m[0]], str(v)) for k, v in query.items()}  # noqa: B023
            real = swap.sub(lambda m: others[m[0]], text_of(answer))  # noqa: B023
            same = text_of(get(ME, path, unreal))
            assert CLOCK.sub("", real) == CLOCK.sub("", same), query
        if len(seen_by_staff) < len(SECRETS):
            text = text_of(service.get("sam", path, **query))
            seen_by_staff |= {secret for secret in SECRETS if secret in text} - set(asked)
    assert seen_by_staff == set(SECRETS), "the search could not have found the others"
    for_staff = re.findall(r'"(/[^"]*)", ROLE_STAFF', (SOURCE / "serve/routes.c").read_text())
    assert [path for path, count in n_answered.items() if not count] == for_staff


def test_a_refusal_does_not_name_the_archive(service, site):
    for subject in HERS, f"{HERS}.0", f"array:{HERS}":
        assert " in what you may see" in service.get(ME, "/v1/job", id=subject).json()["message"]
    assert str(site) in service.get("sam", "/v1/job", id="7").json()["message"]


def test_only_staff_are_told_why_a_source_failed(prefix, jobstats, jobstatsd, build, tmp_path):
    """The cause may name any file, such as one in a neighbour's cgroup."""
    node = SampledNode(jobstatsd, tmp_path, build)
    node.options["sources"] = "cpu,vm"
    node.put("proc/vmstat", "pgfault 7\n")
    node.put("proc/stat", "cpu 1 2 3 4\ncpu0 1 2 3 4\n")
    node("begin", "5", f"--set=user={ME}")
    node.put("proc/stat", "")
    node("end", "5")
    with Service(prefix, "-a", node.spool, settings="staff_users = sam") as made:
        exported = output_of(jobstats, "export", "5", "--format=json", "-a", made.url, **AS_VIEWER)
        for text in exported[1], made.get(ME, "/v1/page", id="5").body:
            assert b'"source cpu was not read"' in text and b"lists no CPU" not in text
        assert b"lists no CPU" in made.get("sam", "/v1/page", id="5").body


def test_samples_say_only_that_the_node_was_shared(service, jobstats):
    words = ["export", MINE, "--format=json", "-a", service.url]
    status, text, warnings = output_of(jobstats, *words, **AS_VIEWER)
    assert status == 0 and b'"shared":true' in text and b"my phase" in text
    assert b"jobstatsd" not in text and b"cannot be read whole" in warnings
    assert [secret for secret in SECRETS if secret.encode() in text + warnings] == []


def test_each_built_in_type_is_allowed_or_known_to_be_withheld():
    allowed = re.findall(r"^(\w[^=]*)=", (SOURCE / "schemas/viewers/allowed.ini").read_text(), re.M)
    text = "".join(path.read_text() for path in (SOURCE / "schemas/types").glob("*.ini"))
    types = set(re.findall(r"^\[type (\w+)\]", text, re.M))
    assert types - set(" ".join(allowed).split()) == {"jobstatsd"}
