"""Real users of a real Slurm cluster, through the service: from the shell, nginx and OnDemand."""

import json
import os
import shutil

import pytest
from portal import Visitor, nginx_with
from sampled_node import eventually
from service import SOURCE
from slurm_cluster import INSIDE, UID, Cluster, own_cgroups
from test_report_browser import chromium  # noqa: F401 (a fixture)
from test_sacct import SLURM_CONF, start_database

pytestmark = pytest.mark.system

USERS = {"ada": UID, "zelda": 5002, "cora": 5003, "sam": 5004, "serve": 5005, "web": 5006}
CONFIG = f"{INSIDE}/etc/jobstats.conf"
FETCH = """if True:
    import base64, http.client, sys
    user, password, path = sys.argv[1:]
    login = base64.b64encode(f"{user}:{password}".encode()).decode()
    connection = http.client.HTTPConnection("127.0.0.1", 8080)
    headers = {"Authorization": f"Basic {login}", "X-Remote-User": "sam", "X_Remote_User": "sam"}
    connection.request("GET", path, headers=headers)
    answer = connection.getresponse()
    print(answer.status, answer.getheader("Location") or answer.read().decode())
"""
ONDEMAND = f"""if True:
    import sys, wsgiref.util, wsgiref.validate
    sys.path.insert(0, "{INSIDE}/bin")
    from passenger_wsgi import application
    path, _, query = sys.argv[1].partition("?")
    environ = dict(SCRIPT_NAME="/pun/sys/jobstats", PATH_INFO=path, QUERY_STRING=query)
    wsgiref.util.setup_testing_defaults(environ)
    environ["HTTP_X_REMOTE_USER"] = "sam"
    def start(status, headers):
        print(status[:3], dict(headers).get("Location", ""), end="")
    body = wsgiref.validate.validator(application)(environ, start)
    print(b"".join(body).decode())
    body.close()
"""


class Site:
    def __init__(self, made):
        self.cluster, self.prefix = made, made.prefix
        self.spool = self.prefix / "var/spool/jobstats"

    def add_users(self):
        users = list(USERS.items())[1:]
        passwd = "".join(f"{name}:x:{uid}:{uid}::/:/bin/sh\n" for name, uid in users)
        groups = "".join(f"{name}:x:{uid}:\n" for name, uid in users)
        groups += "hpcadmin:x:6000:sam,serve\n"
        script = 'printf %s "$0" >>/etc/passwd; printf %s "$1" >>/etc/group'
        self.cluster.run("sh", "-c", script, passwd, groups)
        for words in (
            "add cluster test",
            "add account lab,zaccount",
            "add user ada,cora account=lab",
            "add user zelda account=zaccount",
            "add coordinator account=lab names=cora",
        ):
            self.cluster.run("sacctmgr", "-i", *words.split())

    def start_service(self):
        """It is not root, and the records are closed to all but its group."""
        folder, run = self.cluster.folder, f"{INSIDE}/serve"
        self.cluster.run("sh", "-ec", 'chgrp -R hpcadmin "$0"; chmod -R o-r "$0"', self.spool)
        self.cluster.run("chmod", "g+s", *(self.spool / node for node in ("", "n01", "n02")))
        self.cluster.run("install", "-d", "-o", "serve", "-m", "755", run)
        (folder / "etc/jobstats.conf").write_text(
            f"[archive]\npath = {self.spool}\naccounting = sacct\n[serve]\nstaff_group = hpcadmin\n"
            f"socket = {run}/users\nproxy_socket = {run}/proxy\nproxy_group = web\n"
        )
        become = ["setpriv", "--reuid=serve", "--regid=serve", "--groups=hpcadmin,web"]
        program = self.prefix / "bin/jobstats-serve"
        self.cluster.spawn("serve", *become, "env", f"HOME={run}", program, "--config", CONFIG)
        eventually((folder / "serve/users").exists)

    def start_nginx(self):
        folder = self.cluster.folder / "web"
        folder.mkdir()
        lines = (self.prefix / "share/jobstats/jobstats-nginx.conf").read_text()
        socket = f"{self.prefix}/var/run/jobstats-serve-proxy.socket"
        assert socket in lines
        (folder / "lines").write_text(lines.replace(socket, f"{INSIDE}/serve/proxy"))
        logins = "".join(f"{name}:{{PLAIN}}{name}-password\n" for name in USERS)
        (folder / "jobstats.htpasswd").write_text(logins)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (folder / "nginx.conf").write_text(
            "daemon off; user web; pid nginx.pid; error_log stderr; events {}\n"
            f"http {{ access_log off; {' '.join(f'{kind}_temp_path {kind};' for kind in kinds)}\n"
            "underscores_in_headers on; server { listen 127.0.0.1:8080; include lines;\n"
            f"listen unix:{INSIDE}/web/outside; }} }}\n"
        )
        self.cluster.spawn("nginx", "nginx", "-p", f"{INSIDE}/web", "-c", "nginx.conf")
        eventually((folder / "nginx.pid").exists)

    def run(self, user, *command):
        """Gives both streams. Even staff lack their group here, and so need the service."""
        [packages] = self.prefix.glob("lib/python3*/*-packages")
        environment = [f"JOBSTATS_CONFIG={CONFIG}", f"JOBSTATS_SOCKET={INSIDE}/serve/users"]
        environment += [f"PYTHONPATH={packages}", "PYTHONDONTWRITEBYTECODE=1"]
        script = ["sh", "-c", 'cd /; "$@" 2>&1', "-", "env", *environment, *command]
        return self.cluster.run(*script, user=USERS[user], check=False)

    def jobstats(self, user, *words):
        return self.run(user, self.prefix / "bin/jobstats", *words)

    def jobs(self, user, *words):
        lines = self.jobstats(user, *words, "--format=json").splitlines()
        return sorted(json.loads(line)["job"] for line in lines)

    def fetch(self, user, path, password=None):
        words = [user, password or f"{user}-password", path]
        return self.run("zelda", "/usr/bin/python3", "-c", FETCH, *words)


@pytest.fixture(scope="module")
def cluster(prefix, tmp_path_factory):
    if os.geteuid() != 0 or not own_cgroups():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("it needs root and cgroup v1")
    with Cluster(prefix, tmp_path_factory.mktemp("cluster"), SLURM_CONF) as made:
        made.boot()
        start_database(made)
        yield made


@pytest.fixture(scope="module")
def site(cluster):
    """Ada's job runs beside Zelda's on one node. Its name looks like a row of accounting."""
    made = Site(cluster)
    made.add_users()
    cluster.start_slurm()
    made.start_service()
    made.start_nginx()
    program = cluster.folder / "bin/zprogram"
    shutil.copy("/bin/sleep", program)
    daemon = f"{cluster.prefix}/bin/jobstatsd --hostname n01 --config /dev/null"
    sbatch = ["sbatch", "--parsable", "--chdir=/", "-o/dev/null", "-wn01", "-Azaccount", "-Jzname"]
    script = f"{daemon} mark zmark; zprogram 600"
    made.hers = cluster.run(*sbatch, "--wrap", script, user=USERS["zelda"]).strip()
    name = f"x|RUNNING\n{made.hers}|{made.hers}|ada|lab|x"
    script = f"{daemon} mark mine; srun sleep 600"
    made.mine = cluster.submit(script, "-wn01", "-Alab", "-J", name)

    def has_both_marks():
        cluster.run(*daemon.split(), "collect")
        samples = cluster.samples("n01", made.mine) + cluster.samples("n01", made.hers)
        marks = {text for sample in samples for _, text in sample.marked("text")}
        steps = samples and samples[-1].values.get("step", {})
        return marks == {"mine", "zmark"} and f"{made.mine}/0" in steps

    eventually(has_both_marks, timeout=60)
    cluster.run(*daemon.split(), "collect")
    return made


def test_each_role_does_its_work_from_the_shell(site):
    mine, hers = site.mine, site.hers
    assert "Permission denied" in site.run("ada", "ls", site.spool)
    assert site.jobs("ada", "list") == site.jobs("ada", "top", "--me") == [mine]
    assert site.jobs("zelda", "list", "--me") == [hers]
    assert site.jobs("cora", "list") == [mine] and site.jobs("cora", "list", "--me") == []
    assert site.jobs("sam", "list") == sorted([mine, hers])
    assert "n01" in site.jobstats("sam", "nodes")
    assert "zelda" in site.jobstats("sam", "report", "host:n01", "-o-")
    assert "zmark" in site.jobstats("sam", "report", hers, "-o-")
    assert "only some jobs" in site.jobstats("cora", "nodes")
    assert f"no job '{hers}'" in site.jobstats("ada", hers)

    asked = {
        (mine,): f"Job {mine}",
        (f"{mine}.0", "--format=json"): '"subject":"step"',
        ("plot", mine, "cpu_usage"): "CPU usage",
        ("report", mine, "-o-"): "</html>",
        ("export", mine, "--format=json"): '"shared":true',
        ("usage", "--by=account"): "lab",
    }
    for user in "ada", "cora":
        for words, wanted in asked.items():
            text = site.jobstats(user, *words)
            assert wanted in text, text
            assert not [s for s in ("zelda", "zaccount", "zname", "zprogram", "zmark") if s in text]
    script = f"import jobstats; print(jobstats.open().job('{mine}').rate('job', 'user').ndim)"
    assert site.run("ada", "/usr/bin/python3", "-c", script) == "3\n"


def test_nginx_names_who_logged_in_and_nobody_else(site):
    for user, role in ("ada", "user"), ("cora", "coordinator"), ("sam", "staff"):
        assert f'200 {{"user":"{user}","role":"{role}"' in site.fetch(user, "/jobstats/v1/me")
    assert site.fetch("sam", "/jobstats/v1/me", "a guess").startswith("401")
    assert site.fetch("ada", "/jobstats").startswith("301")
    assert site.fetch("ada", f"/jobstats/v1/page?id={site.mine}").startswith("200")
    assert site.fetch("ada", f"/jobstats/v1/page?id={site.hers}").startswith("404")
    assert "zprogram" in site.fetch("sam", f"/jobstats/v1/job?id={site.hers}")
    assert "Permission denied" in site.jobstats("ada", "list", "-a", f"unix:{INSIDE}/serve/proxy")


def test_each_role_does_its_work_in_a_browser(site, chromium, tmp_path):  # noqa: F811
    """The cluster has a network of its own, so a second nginx passes requests in as they are."""
    relay = f"location / {{ proxy_pass http://unix:{site.cluster.folder}/web/outside; }}"
    with nginx_with(relay, tmp_path / "relay") as url:
        page = Visitor(chromium, url)
        for user, title in ("ada", "My jobs"), ("cora", "Account lab"):
            page.log_in(user)
            assert page.texts("h1 bdi") == [title] and page.texts("td.job") == [site.mine]
            assert page.texts(".notice:not([hidden])") == []
            page.follow(site.mine)
            assert "mine" in page.text("#marks")
            page.type("#go", site.hers)
            assert f"No job '{site.hers}'" in page.text("#page")

        page.log_in("sam")
        page.click("a.node[href$='n01']")
        assert "2 jobs" in page.text("#node-state") and "zelda" in page.text(".job-view")
        page.follow("Its jobs")
        assert sorted(page.texts("tbody td.job")) == sorted([site.mine, site.hers])
        page.type("#filter-user", "zelda")
        assert page.texts("tbody td.name") == ["zname"]
        page.check()


def test_the_ondemand_app_asks_as_its_user(site):
    shutil.copy(SOURCE / "etc/ondemand/passenger_wsgi.py", site.cluster.folder / "bin")

    def fetch(path):
        return site.run("ada", "/usr/bin/python3", "-c", ONDEMAND, path)

    assert fetch("/v1/me").startswith('200 {"user":"ada"')
    assert fetch(f"/v1/job?id={site.mine}").startswith("200")
    assert fetch(f"/v1/job?id={site.hers}").startswith("404")
    assert fetch("?job=1").startswith("302 /pun/sys/jobstats/?job=1")
