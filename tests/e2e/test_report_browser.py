"""Reports in a real browser."""

import pytest
from made_job import GIB, Host, MadeJob
from pictured_jobs import ODD_TEXTS, write_host, write_many_hosts, write_three_hosts
from tacc_writer import T0, Answers

pytestmark = pytest.mark.system

CPU_CHART = "#chart-cpu_usage"
IDLE, BUSY = (201, 55, 11, 255), (185, 205, 234, 255)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    from browser import Browser  # Selenium is installed only for system tests

    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def browser(chromium, tmp_path):
    """Every test also shows that the console stays empty, and that only the pages are fetched."""
    yield chromium
    assert chromium.complaints() == []
    requests = [url for url in chromium.requests() if not url.startswith("data:")]
    assert requests
    assert all(
        url.startswith(tmp_path.as_uri()) and url.split("#")[0].endswith(".html")
        for url in requests
    )


@pytest.fixture
def answers(jobstats, tmp_path):
    return Answers(jobstats, tmp_path / "archive")


def report(answers, *args, job=7):
    page = answers.path.with_name("page.html")
    answers.run("report", job, "-o", page, *args)
    return page


@pytest.fixture
def three(answers, browser):
    write_three_hosts(answers.path)
    browser.open(report(answers))
    return browser


def test_summary_findings_marks_and_quality(three, answers):
    shown = answers.show(7)
    assert three.text("h1") == "Job 7"
    assert three.text(".tile").startswith("CPU usage 58.3")
    assert shown["findings"]
    for finding in shown["findings"]:
        assert finding["message"] in three.find("#findings").get_attribute("textContent")
    assert "30m solver starts a" in three.text("#marks")
    assert "1 gap in the samples" in three.text("#quality")
    three.click("#metrics summary")
    assert f"CPI unknown {shown['metrics']['cpi']['reason']}" in three.text("#metrics")


def test_one_loss_has_one_card_and_the_lines_to_change_follow(jobstats, browser, tmp_path):
    host = Host([lambda t: t < 1800] * 4, memory=GIB)
    made = MadeJob(jobstats, tmp_path, [host], ReqMem="4000Mn", Timelimit="04:00:00")
    browser.open(report(made, job=1))
    assert browser.texts(".finding h3") == ["Stalled", "Excess time"]
    assert browser.text(".finding summary") == "This also explains: Low CPU, Excess memory"
    assert "25.6% of 4000M" in browser.text(".tiles")
    lines = [line for line in made.run("show", 1).splitlines() if line.startswith("#SBATCH")]
    assert browser.texts(".sbatch code") == lines != []


def test_missing_time_is_told_above_the_figures(jobstats, browser, tmp_path):
    browser.open(report(MadeJob(jobstats, tmp_path, [Host(until=720)], step=60), job=1))
    assert browser.text("header + #coverage").startswith("80% of the job was not recorded.")


def test_hovering_shows_values_and_moves_every_cursor(three):
    assert three.hover(CPU_CHART, 0.04) == "0s to 10m a 100% b 50% c 50%"
    assert three.text("#chart-flops output") == "mean 1.33 GFLOP/s"
    assert three.find("#core-map .cursor").is_displayed()
    assert three.hover(CPU_CHART, 0.38) == "40m to 50m a 100% b no data c 50%"
    assert "solver starts" in three.hover(CPU_CHART, 0.25)
    assert three.hover("#host-map", 0.96, 0.8) == "1h 50m to 2h c 0%"


def test_zooming_one_picture_zooms_all(three):
    assert three.colours("#host-map", 0.1, 0.8) != {IDLE}
    three.drag(CPU_CHART, 0.77, 0.98)
    assert three.text("#range").startswith("1h 32m")
    assert three.hover("#chart-flops", 0.1).startswith("1h 30m to 1h 40m a 2 GFLOP/s")
    assert three.colours("#host-map", 0.1, 0.8) == {IDLE}
    three.click("#zoom-reset")
    assert three.text("#range") == "Whole job, 2h"
    three.click("#zoom-in")
    assert three.text("#range") == "30m to 1h 30m"
    three.find(CPU_CHART + " .picture").send_keys("\ue00f")  # Page Down
    assert three.text("#range") == "45m to 1h 45m"


def test_the_zoom_and_the_choices_are_in_the_url(three):
    three.click("#zoom-in")
    three.choose("#heat-order", "lowest first")
    assert three.driver.current_url.endswith("#from=1800&to=5400&heat-order=1")
    three.driver.refresh()
    assert three.text("#range") == "30m to 1h 30m"
    assert three.find("#heat-order").get_attribute("value") == "1"


def test_heat_maps_paint_values_and_hatch_gaps(three):
    assert three.colours("#host-map", 0.38, 0.15) == {BUSY}
    assert len(three.colours("#host-map", 0.1, 0.5)) == 1
    assert (255, 255, 255, 255) in three.colours("#host-map", 0.38, 0.5)
    assert len(three.colours("#host-map", 0.38, 0.5)) > 1
    three.choose("#heat-order", "lowest first")
    assert three.hover("#host-map", 0.96, 0.15).endswith("c 0%")
    three.choose("#heat-metric", "Memory traffic")
    assert three.hover("#host-map", 0.96, 0.85).endswith("a 1.28 GB/s")
    three.choose("#core-host", "c (25%)")
    assert three.hover("#core-map", 0.04, 0.25).endswith("cpu 0 0%")
    assert three.hover("#core-map", 0.04, 0.75).endswith("cpu 1 100%")


def test_a_line_is_broken_in_a_gap(answers, browser):
    write_host(answers.path, "a", lambda core, step: 0.5, missing=(4, 5))
    browser.open(report(answers))

    def has_line(across):
        return any(
            b - r > 100 and a > 100 for r, _, b, a in browser.colours(CPU_CHART, across, 0.5)
        )

    assert has_line(0.1) and has_line(0.9) and not has_line(0.38)


def test_the_roofline_has_a_ceiling_only_if_one_is_given(three, answers):
    def ink():
        """Counts the pixels in the colour of text, which only a ceiling has."""
        pixels = three.pixels(three.find("#roofline canvas"), 0, 0, 1100, 300)
        return sum(red < 60 and blue < 60 and alpha > 200 for red, _, blue, alpha in pixels)

    assert "No ceiling is drawn" in three.text("#roofline") and ink() == 0
    three.open(report(answers, "--peak-flops", "16G", "--peak-bandwidth", "10 GB/s"))
    assert "16 GFLOP/s and 10 GB/s a node, as given" in three.text("#roofline") and ink() > 100


@pytest.mark.parametrize("width", [360, 1200])
def test_both_themes_fit_the_window(answers, browser, width):
    def background():
        return browser.script("return getComputedStyle(document.body).backgroundColor")

    write_three_hosts(answers.path)
    browser.open(report(answers), width, "dark")
    assert background() == "rgb(15, 19, 26)"
    assert browser.colours("#host-map", 0.38, 0.15) != {BUSY}
    browser.click("#theme")
    assert background() == "rgb(244, 245, 247)"
    assert browser.colours("#host-map", 0.38, 0.15) == {BUSY}
    assert browser.script("return document.documentElement.scrollWidth") <= width


def test_the_idle_one_of_a_thousand_hosts_can_be_found(answers, browser):
    write_many_hosts(answers.path, 1000)
    browser.open(report(answers))
    assert "90% lowest: n0617 0% mean 89.9%" in browser.hover(CPU_CHART, 0.3)
    browser.choose("#heat-order", "lowest first")
    assert "n0617 0%" in browser.hover("#host-map", 0.3, -0.01)


def test_a_job_with_one_sample_has_a_page(answers, browser):
    write_host(answers.path, "a", lambda core, step: 1, steps=0)
    browser.open(report(answers))
    assert "Too few samples" in browser.text("#coverage")


def test_a_job_that_only_accounting_knows_has_a_page(answers, browser, tmp_path):
    write_host(answers.path, "a", lambda core, step: 1)
    accounting = tmp_path / "sacct.txt"
    accounting.write_text(f"JobID|User|Start|End|State\n8|u1|{T0}|{T0 + 7200}|FAILED\n")
    browser.open(report(answers, "--accounting", accounting, job=8))
    assert "failed" in browser.text("h1") and "Ran for 2h" in browser.text(".facts")
    assert "has no samples" in browser.text("#coverage")


def test_stampede_shows_its_bound_and_its_missing_nodes(jobstats, data, browser, tmp_path):
    Answers(jobstats, data / "stampede").run("report", 1835740, "-o", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert "Only 5 of its 14 nodes have data" in browser.text("#coverage")
    for words in "99.8%", "46.6 GB/s a node", "Floating point ≤", "upper bound":
        assert words in browser.text(".tiles")
    assert "upper bound" in browser.text("#chart-flops") and "upper" in browser.text("#roofline")


def write_site(answers, jobs):
    """Each job is an id, a name, a user and a CPU usage."""
    rows = ["JobID|User|Start|End|State|JobName"]
    for i, (job, name, user, usage) in enumerate(jobs):
        host = f"h{i}" if job.isdigit() else "h" + job.strip(".")
        write_host(answers.path, host, lambda *_, u=usage: u, f"h{i}", job=job, marks={1: name})
        rows.append(f"{job}|{user}|{T0}|{T0 + 7200}|COMPLETED|{name}")
    accounting, site = answers.path.with_name("sacct.txt"), answers.path.with_name("site")
    accounting.write_text("\n".join(rows) + "\n")
    answers.run("report", "--accounting", accounting, "-o", site)
    return site / "index.html"


def test_odd_ids_names_marks_and_hosts_stay_text(answers, browser):
    def shown(text):
        return text.replace("\x1b", r"\x1b").replace("\x07", r"\x07")

    def is_untouched():
        return browser.texts("img") == [] and browser.driver.title.startswith("Job")

    jobs = [(str(i), odd, "u", 1) for i, odd in enumerate(ODD_TEXTS, 1)]
    jobs += [(odd.replace(",", ";"), odd, "u", 1) for odd in ODD_TEXTS]
    browser.open(write_site(answers, jobs))
    assert {shown(odd) for odd in ODD_TEXTS} <= set(browser.texts("td.name")) and is_untouched()
    links = browser.script("return [...document.links].map(a => [a.textContent, a.href])")
    for job, odd, _, _ in jobs:
        browser.driver.get(dict(links)[shown(job)])
        assert browser.texts("h1 bdi")[0] == browser.driver.title == f"Job {shown(job)}"
        assert shown(odd) in browser.texts("#marks td") and is_untouched()
        if job.isdigit():
            assert browser.texts("h1 .name") == [shown(odd)]


def test_a_command_that_really_ran_has_a_page(answers, browser):
    command = ["sh", "-c", "head -c 50000000 /dev/zero | cksum; sleep 1"]
    answers.jobstats("run", "-o", answers.path, "--job", 7, "--interval", 0.1, "--", *command)
    browser.open(report(answers))
    assert browser.texts("h1 bdi") == ["Job 7", "sh"]
    assert browser.find(CPU_CHART).is_displayed() and browser.find("#core-map").is_displayed()
