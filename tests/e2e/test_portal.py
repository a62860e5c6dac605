"""The portal through real nginx and Chromium, on a simulated site whose true values are known."""

# ruff: noqa: F811 (fixtures)

import contextlib
import csv
import io
import json
import os
import re
import subprocess
import time
import urllib.request
from types import SimpleNamespace

import pytest
from pictured_jobs import ODD_TEXTS, STEP, write_host
from portal import Visitor, nginx_with, shipped_lines
from service import SOURCE, Service
from tacc_writer import T0
from test_report_browser import chromium  # noqa: F401 (fixture)

pytestmark = pytest.mark.system

ROLES = "staff_users = admin\ncoordinator = bruno climate\ntrust_accounting = yes\nuser_rate = 1000"
USERS = ["admin", "bruno", "ada", "oskar", "newcomer"]
DAYS = 5
RIGHT, DOWN, ENTER = "\ue014\ue015\ue007"


def simulate(build, site, options):
    words = [build / "tests/helper-site", site, *options.split()]
    subprocess.run(words, check=True, capture_output=True)


@contextlib.contextmanager
def portal_of(prefix, archive, folder):
    with (
        Service(prefix, "-a", archive, settings=ROLES) as service,
        nginx_with(shipped_lines(prefix, service.proxy_socket), folder / "nginx", USERS) as url,
    ):
        yield url


@pytest.fixture(scope="module")
def site(prefix, build, jobstats, tmp_path_factory):
    """Fourteen nodes, until now. n0003 died five hours ago, and n0008 is slow."""
    folder = tmp_path_factory.mktemp("portal")
    seconds, end = DAYS * 86400, int(time.time()) // 600 * 600
    simulate(
        build,
        folder / "site",
        f"--varied --live --running --describe --start {end - seconds} --seconds {seconds} "
        "--hosts 13 --gpu-hosts 1 --cpus 8 --shared-hosts 1 --shared-cpus 4 --interval 600 "
        f"--round 600 --slow-hosts 1 --slow-percent 25 --silent-since {seconds - 18000}",
    )
    jobstats("summarize", "-a", folder / "site")
    jobstats("index", "-a", folder / "site")
    truth = [
        row
        for file in (folder / "site/truth").iterdir()
        for row in csv.DictReader(file.read_text().splitlines())
    ]

    def ask(*words):
        lines = jobstats(*words, "-a", folder / "site", "--format=json").stdout.splitlines()
        return [json.loads(line) for line in lines]

    with portal_of(prefix, folder / "site", folder) as url:
        yield SimpleNamespace(path=folder / "site", url=url, truth=truth, ask=ask)


@pytest.fixture
def page(site, chromium):
    visitor = Visitor(chromium, site.url)
    yield visitor
    visitor.check()


@pytest.fixture
def own_portal(prefix, chromium, tmp_path):
    """Gives a Visitor to a portal of any archive."""
    with contextlib.ExitStack() as stack:
        visitor = Visitor(chromium, None)

        def start(archive):
            visitor.url = stack.enter_context(portal_of(prefix, archive, tmp_path))
            return visitor

        yield start
        visitor.check()


def jobs_of(site, **facts):
    return {row["job"] for row in site.truth if facts.items() <= row.items()}


def number(text):
    return float(re.match(r"[\d,.]+", text)[0].replace(",", ""))


def test_a_user_learns_what_to_change_and_sees_the_moment(site, page):
    page.log_in("ada")
    assert page.texts("h1 bdi") == ["My jobs"] and page.texts(".tabs a") == ["My jobs", "Job table"]
    [usage] = site.ask("usage", "--user", "ada")
    assert number(page.tiles()["Core-hours"]) == pytest.approx(usage["core_hours"], abs=0.51)
    assert number(page.tiles()["Wasted core-hours"]) == pytest.approx(
        usage["wasted_core_hours"], abs=0.51
    )
    running = {run["job"] for run in site.ask("list", "--user", "ada", "--running")}
    assert (
        running
        <= set(page.texts("td.job"))
        <= {run["job"] for run in site.ask("list", "--user", "ada")}
    )
    days = site.ask("usage", "--user", "ada", "--by", "day", "--clip")
    assert len(page.texts(".charts > :first-child .held")) == len(days) > 1
    assert "Latest sample" in page.text("#age")

    stalled = jobs_of(site, user="ada", behaviour="stalls")
    card = page.texts(".suggestion h3").index("Stalled in wrf-alps") + 1
    assert "Look at the job's output" in page.text(f".suggestion:nth-child({card})")
    page.click(f".suggestion:nth-child({card}) p:not(.hint) a")
    job, start, end = re.match(
        r"view=job&job=(\d+).*&from=([\d.]+)&to=([\d.]+)", page.view()
    ).groups()
    [shown] = site.ask("show", job)
    assert job in stalled and float(start) < shown["findings"][0]["time"] - shown["start"] < float(
        end
    )
    assert not page.text("#range").startswith("Whole")


def test_refusals_and_empty_pages_are_said_plainly(site, page):
    other = min(jobs_of(site, user="dev"))
    for view, words in [
        (f"view=job&job={other}", other),
        ("view=machine", "The machine's nodes are for staff."),
        ("view=node&node=n0001", "A node's page is for staff."),
        ("view=job&job=host:n0001", "a whole node is not for"),
        ("view=user&user=dev", "You may see only your own jobs."),
        ("view=account&account=chemistry", "these are only your own jobs"),
        ("view=jobs&user=dev", "No job passes these filters."),
        ("view=jobs&since=soon", "it is not a time such as"),
        ("view=constructor", "The portal has no page at this address."),
    ]:
        page.log_in("ada", view)
        assert words in page.text("#page"), view
        assert not page.texts("tbody td.job, .tile, .node")
    page.log_in("newcomer")
    assert "No job ran in this period." in page.text("#page") and not page.texts(
        ".notice:not([hidden])"
    )
    assert page.text("#age") == "No samples yet"


def test_a_coordinator_goes_from_the_month_to_a_members_jobs(site, page):
    page.log_in("bruno")
    assert page.texts("h1 bdi") == ["Account climate"]
    rows = site.ask("usage", "--account", "climate", "--sort", "-wasted_core_hours")
    assert page.texts(".ranking td:first-child") == [row["user"] for row in rows]
    by_month = site.ask("usage", "--account", "climate", "--by", "user,month", "--clip")
    hours = page.script(
        "return [...document.querySelectorAll('.amount')].map(a => a.firstChild.data)"
    )
    assert sorted(map(number, hours)) == pytest.approx(
        sorted(row["core_hours"] for row in by_month), abs=0.51
    )
    page.click(".amount[href*='user=ada']")
    assert set(page.texts("tbody td.user")) == {"ada"}
    page.follow("ada")
    assert page.texts("h1 bdi") == ["User ada"] and page.texts(".suggestion")
    page.follow("Job table", "nav")
    assert set(page.texts("tbody td.account")) == {"climate"}


def test_staff_find_the_silent_and_the_slow_node_and_the_wasters(site, page):
    page.log_in("admin")
    page.wait(lambda: page.tiles()["Slow"] != "?")
    assert [page.tiles()[label] for label in ("Nodes", "Slow", "Silent")] == ["14", "1", "1"]
    assert (
        page.find("a.node.silent").get_attribute("aria-label").startswith("n0003: No sample for 5h")
    )
    [on_gpus] = [node for node in site.ask("nodes") if node["gpu_usage"] is not None]
    [job] = site.ask("show", *on_gpus["jobs"])
    usage = job["metrics"]["gpu_usage"]["value"]
    assert on_gpus["host"] == "g0001" and on_gpus["gpu_usage"] == pytest.approx(usage, abs=0.05)
    assert "GPU usage" in page.find("a.node[href$=g0001]").get_attribute("aria-label")
    assert re.search(r"slow ?n0008 .* 2\d% slower", page.text("#troubled"))
    wasters = site.ask("usage", "--sort", "-wasted_core_hours", "-n", 8)
    assert page.texts(".halves > :first-child td:first-child") == [row["user"] for row in wasters]
    top = site.ask("top", "--once")
    flagged = {run["job"] for run in top if run["findings"]}
    assert set(page.texts("td.job")) <= flagged and len(page.texts("td.job")) == min(
        8, len(flagged)
    )
    wastes = [number(text or "0") for text in page.texts("td.waste")]
    assert wastes == sorted(wastes, reverse=True)

    page.click("a.node.slow")
    page.wait(lambda: "slower" in page.text("#node-state"))
    assert page.find("#chart-cpu_usage").is_displayed()
    page.click("#zoom-in")
    zoomed = page.text("#range")
    page.log_in("admin", page.view() + "&since=7d")  # as when its period has moved on
    assert page.text("#range") == zoomed
    page.follow("Its jobs")
    assert jobs_of(site, host="n0008") <= set(page.texts("tbody td.job"))
    assert not set(page.texts("tbody td.job")) & (jobs_of(site) - jobs_of(site, host="n0008"))


def test_the_services_table_filters_sorts_adds_up_and_saves(site, page, tmp_path):
    def shown():
        return page.texts("tbody td.job")

    page.log_in("admin", "view=jobs&state=completed,failed,timeout")
    page.choose("#filter-findings", "Idle GPU")
    page.rest()
    assert set(shown()) == jobs_of(site, behaviour="one_gpu") != set()
    assert page.texts("#totals dd")[0] == str(len(shown()))
    page.wait(lambda: page.texts("tbody tr:first-child .plot svg"))
    page.click("#clear")
    page.type("#filter-state", "out of memory")
    assert set(page.texts("tbody td.state")) == {"out of memory"}
    page.click("#clear")

    page.type("#filter-name", "WRF-")
    page.type("#filter-elapsed", ">3h")
    page.click("#sort-cpu_usage")
    listed = site.ask("list", "--name", "wrf-", "--where", "elapsed > 3h", "--sort", "-cpu_usage")
    assert shown() == [run["job"] for run in listed] and len(listed) > 1
    assert page.texts("#totals dd")[0] == str(len(listed))
    page.follow("30 days")
    page.follow(listed[1]["job"])
    page.back()
    assert shown() == [run["job"] for run in listed] and page.texts(".opened .job") == [shown()[1]]
    page.click("#clear")

    every = [run["job"] for run in site.ask("list", "--sort", "-cpu_usage")]
    page.click("#next")
    assert shown() == every[100:200] != []
    rows = csv.DictReader(io.StringIO(page.download("#csv", tmp_path / "jobs.csv")))
    assert [row["job"] for row in rows] == every


def test_a_task_leads_to_its_array_and_that_to_its_tasks(site, page):
    task = min(job for job in jobs_of(site) if "_" in job)
    array = task.partition("_")[0]
    page.log_in("admin", "view=user")
    page.type("#go", task)
    page.click(f"a[href$='array%3A{array}']")
    page.follow("Its tasks")
    assert set(page.texts("tbody td.job")) == {
        j for j in jobs_of(site) if j.startswith(f"{array}_")
    }


def test_two_jobs_side_by_side_keep_their_own_zoom(site, page):
    a, b = sorted(jobs_of(site, user="ada"))[:2]
    page.log_in("ada", f"view=job&job={a}")
    page.type("#beside", b)
    assert page.texts("#differences th")[1:3] == [a, b]
    assert page.find("#a-range").location["x"] < 640 < page.find("#b-range").location["x"]
    page.click("#b-zoom-in")
    zoomed = page.text("#b-range")
    page.log_in("ada", page.view())
    assert page.text("#a-range").startswith("Whole") and page.text("#b-range") == zoomed
    assert not zoomed.startswith("Whole")


@pytest.mark.parametrize("user", ["ada", "bruno", "admin"])
def test_each_first_page_fits_a_phone(page, user):
    page.log_in(user, width=360)
    assert page.too_wide() == [] and page.texts(".tile")


def test_a_running_job_is_refreshed_and_keeps_its_zoom(build, own_portal, tmp_path):
    start = int(time.time()) // 600 * 600 - 4200
    options = "--alike --live --running --hosts 1 --cpus 2 --interval 600"
    simulate(build, tmp_path / "site", f"{options} --start {start} --seconds 3720")
    page = own_portal(tmp_path / "site")
    page.log_in("admin", "view=job&job=1000&from=600&to=1200")
    assert "So far 59m" in page.text(".facts") and page.text("#range").startswith("10m to 20m")
    simulate(build, tmp_path / "site", "--seconds 600")

    def is_fresh():
        page.let_time_pass(61)
        return "So far 1h 9m" in " ".join(page.script("return document.body.innerText").split())

    page.wait(is_fresh)
    assert page.text("#range").startswith("10m to 20m")


def test_zooming_fetches_what_the_whole_job_averages_away(own_portal, tmp_path):
    write_host(tmp_path / "archive", "a", lambda core, step: step != 3001, steps=6000, cores=1)
    page = own_portal(tmp_path / "archive")
    page.log_in("admin", "view=job&job=7")
    assert not [url for url in page.requests() if "from=" in url]
    page.log_in("admin", f"view=job&job=7&from={2991.5 * STEP}&to={3011.5 * STEP}")
    page.wait(lambda: re.search(r"\ba 0%", page.hover("#chart-cpu_usage", 0.5)))
    assert "a 100%" in page.hover("#chart-cpu_usage", 0.55)


def test_names_and_marks_stay_text(own_portal, tmp_path):
    rows = ["JobID|User|Account|Start|End|State|JobName"]
    for i, odd in enumerate(ODD_TEXTS, 1):
        write_host(tmp_path / "site/archive", f"h{i}", lambda *_: 0, job=str(i), marks={1: odd})
        rows.append(f"{i}|ada|<b>&x|{T0}|{T0 + 7200}|COMPLETED|{odd}")
    (tmp_path / "site/accounting").mkdir()
    (tmp_path / "site/accounting/jobs.txt").write_text("\n".join(rows) + "\n")
    shown = [odd.replace("\x1b", r"\x1b").replace("\x07", r"\x07") for odd in ODD_TEXTS]
    page = own_portal(tmp_path / "site")
    page.log_in("ada", f"since={T0}")
    assert sorted(page.texts("td.name")) == sorted(shown) and not page.texts("img")
    assert page.texts(".suggestion h3 bdi") == shown[:3]
    page.click(".suggestion:nth-child(2) .hint a")
    assert page.texts("tbody td.name") == [shown[1]]
    page.follow("2")
    assert shown[1] in page.text("#marks") and page.driver.title == "Job 2 · jobstats"
    page.follow("<b>&x")
    assert page.texts("h1 bdi") == ["Account <b>&x"]


def test_two_thousand_nodes_fit_a_screen_and_the_keys_move_among_them(build, own_portal, tmp_path):
    start = int(time.time()) // 120 * 120 - 120
    options = "--tiny --live --hosts 2000 --cpus 1 --interval 60 --alike --widest 100"
    simulate(build, tmp_path / "site", f"{options} --start {start} --seconds 120")
    page = own_portal(tmp_path / "site")
    page.log_in("admin", "days=1")
    page.wait(lambda: page.tiles()["Slow"] != "?")
    assert len(page.texts("a.node")) == 2000 and len(page.texts("a.node[tabindex='0']")) == 1
    assert page.find("#node-map").size["height"] < 800
    page.find("a.node").send_keys(RIGHT)
    assert page.text("#node-map .readout").startswith("n0002: 1 job")
    page.driver.switch_to.active_element.send_keys(DOWN)
    below = page.driver.switch_to.active_element
    assert below.location["x"] == page.find("a.node:nth-child(2)").location["x"]
    host = page.text("#node-map .readout").partition(":")[0]
    below.send_keys(ENTER)
    assert host > "n0030" and page.view() == f"view=node&node={host}"


def test_the_demo_says_that_it_is_simulated_and_serves_each_role(build, tmp_path):
    words = [SOURCE / "scripts/demo", "--build", build, "--port=0", "--nodes=6", "--days=0.5"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            lines = []
            while "command" not in "".join(lines):
                lines.append(demo.stdout.readline())
                assert lines[-1]
            urls = dict(re.findall(r"(\w+) +(http://127\.0\.0\.1:\S+)", "".join(lines)))
            assert list(urls) == ["user", "coordinator", "staff"]
            for role, url in urls.items():
                assert json.load(opener.open(url + "v1/me"))["role"] == role
                assert b"This cluster is simulated." in opener.open(url).read()
            assert json.load(opener.open(urls["staff"] + "portal/jobs"))["runs"]
        finally:
            demo.terminate()
    assert demo.returncode == 0 and not list(tmp_path.iterdir())
