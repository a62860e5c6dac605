"""What a job's page makes of trouble, of other subjects, and of keys, fingers and paper."""

# ruff: noqa: F811 (the fixtures are imported)
import base64
import gzip
import random

import pytest
from finding_cases import CASES
from made_job import Host, MadeJob
from pictured_jobs import SCHEMAS, host_records, write_three_hosts
from stepped_job import Step, SteppedJob
from tacc_writer import T0, header
from test_arrays import Site
from test_host import DAY, between, day_of_work
from test_report_browser import CPU_CHART, answers, browser, chromium, report  # noqa: F401

pytestmark = pytest.mark.system

TAB, ENTER, ESCAPE, END, LEFT, UP, RIGHT, DOWN = "\ue004\ue007\ue00c\ue010\ue012\ue013\ue014\ue015"


def is_red(pixel):
    return pixel[0] > 150 and pixel[1] < 110 and pixel[3] > 200


def write_one_stall(archive):
    """600 hosts of 4 cores, each at its own steady 80 to 95%. n0417 stops for the last twelfth of
    the job, which leaves its mean among the others'."""

    def records(usage):
        return gzip.compress(host_records(usage, steps=48, cores=4).encode())

    generator = random.Random(1)
    steady = [records(lambda *_, u=percent: u / 100) for percent in range(80, 96)]
    stalls = records(lambda _, step: 0.95 * (step < 44))
    for number in range(600):
        folder = archive / f"n{number:04}"
        folder.mkdir(parents=True)
        own = stalls if number == 417 else generator.choice(steady)
        start = gzip.compress(header(folder.name, SCHEMAS).encode())
        (folder / f"{T0}.gz").write_bytes(start + own)


def test_one_stalled_host_of_600_comes_first_and_stands_out(answers, browser):
    write_one_stall(answers.path)
    browser.open(report(answers))
    assert browser.texts(CPU_CHART + " button.badge") == ["n0417"]
    assert "CPU usage on n0417 differed" in browser.text("#outliers")
    assert browser.texts("#core-host option")[0].startswith("n0417")
    assert browser.hover("#core-map", 0.98, 0.1).endswith("cpu 0 0%")
    assert browser.hover("#host-map", 0.98, 0.03).endswith("n0417 0%")
    assert any(map(is_red, browser.pixels(browser.find("#host-map canvas"), 0, 14, 70, 18)))
    assert any(map(is_red, browser.colours(CPU_CHART, 0.96, 1)))

    assert "lowest: n0417 0%" in browser.hover(CPU_CHART, 0.98, 0.9)
    highest = browser.hover(CPU_CHART, 0.98, 0.05).split("highest: ")[1].split()[0]
    browser.click_at(CPU_CHART, 0.98, 0.05)
    assert browser.find("#host").get_attribute("value") == highest != "n0417"
    browser.click_at(CPU_CHART, 0.95, 0.9)
    assert browser.driver.current_url.endswith("#host=n0417")
    browser.driver.refresh()
    assert browser.find("#host").get_attribute("value") == "n0417"


def test_healthy_hosts_are_quiet(jobstats, browser, tmp_path):
    hosts = [Host([0.88 + number / 100] * 4) for number in range(12)]
    browser.open(report(MadeJob(jobstats, tmp_path, hosts), job=1))
    assert browser.texts(".badge.bad, .outlying, .finding, .remark, .tile.low") == []
    assert browser.text("#findings").startswith("No findings.")


def test_a_serial_job_has_one_card_as_in_show(jobstats, browser, tmp_path):
    made = MadeJob(jobstats, tmp_path, [Host([1, 0, 0, 0])])
    browser.open(report(made, job=1))
    findings = made.show(1)["findings"]
    [cause] = [one for one in findings if "follows" not in one]
    assert len(findings) > 1 and browser.texts(".finding > p")[0] == cause["message"]
    assert len(browser.texts(".finding")) == 1


def test_a_node_that_died_is_told_at_the_top(jobstats, browser, tmp_path):
    made = MadeJob(jobstats, tmp_path, [Host(), Host(), Host(until=1200), Host()])
    browser.open(report(made, job=1))
    assert "it stops after 20m on n2" in browser.text("header + #coverage")
    assert "No findings." not in browser.text("main")
    assert "100" not in browser.texts(".tile .figure")[0]
    assert browser.texts(CPU_CHART + " button.badge") == ["n2"]


def test_a_day_keeps_its_minutes(jobstats, browser, tmp_path):
    columns = {"Elapsed": "1-00:58:00", "Timelimit": "1-02:00:00"}
    made = MadeJob(jobstats, tmp_path, [Host()], 24 * 3600 + 58 * 60, 3600, **columns)
    browser.open(report(made, job=1))
    assert "Ran for 1d 58m" in browser.text(".facts") and "1d 58m" in browser.text("#range")


def test_moments_have_clock_times(answers, browser):
    write_three_hosts(answers.path)
    browser.open(report(answers))
    browser.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Kolkata"})
    try:
        browser.driver.refresh()
        browser.hover(CPU_CHART, 0.3)
        assert browser.text("#tooltip footer") == "2023-11-15 04:20:00 to 04:30:00 GMT+5:30"
        assert "2023-11-15 04:20:00" in browser.text("#marks")
        axis = browser.find(CPU_CHART + " canvas"), 0, 152, 500, 16
        offsets = browser.pixels(*axis)
        browser.click("#clock")
        assert browser.text("#range") == "2023-11-15 03:50:00 to 05:50:00"
        assert browser.driver.current_url.endswith("#axis=clock")
        assert browser.pixels(*axis) != offsets
    finally:
        browser.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": ""})


def test_the_keys_read_every_picture(answers, browser):
    write_three_hosts(answers.path)
    browser.open(report(answers))
    browser.reveal("#zoom-in").send_keys(TAB)
    assert browser.press(RIGHT) == "0s to 10m a 100% b 50% c 50%"
    assert browser.press(RIGHT, RIGHT, RIGHT).endswith("b no data c 50% ▼ mark solver starts")
    assert browser.press(END) == "1h 50m to 2h a 100% b 50% c 0%"
    browser.press(DOWN, ENTER)
    assert browser.find("#host").get_attribute("value") == "b"
    assert browser.press(ESCAPE) == ""
    browser.reveal("#host-map .picture").send_keys(END)
    assert browser.press(DOWN, DOWN, LEFT) == "1h 40m to 1h 50m c 0%"
    assert browser.press(TAB) == ""
    browser.reveal("#roofline .picture").send_keys(RIGHT)
    assert browser.tooltip().startswith("a, 0s to 10m speed 2 GFLOP/s")


def test_a_finger_reads_a_value_and_the_tooltip_goes_away(answers, browser):
    write_three_hosts(answers.path)
    browser.open(report(answers), 360)
    browser.tap(*browser.place(CPU_CHART, 0.04, 0.5))
    assert browser.tooltip() == "0s to 10m a 100% b 50% c 50%"
    browser.script("scrollBy(0, 50)")
    browser.wait(lambda: browser.tooltip() == "")
    browser.tap(*browser.place(CPU_CHART, 0.96, 0.5))
    assert browser.tooltip().startswith("1h 50m")
    browser.tap(browser.find(CPU_CHART + " h3"), 5, 5)
    assert browser.tooltip() == "" and not browser.find(CPU_CHART + " .cursor").is_displayed()


def test_it_fits_a_laptop_and_is_drawn_anew_for_a4(answers, browser):
    write_three_hosts(answers.path)
    browser.open(report(answers), 1280, "dark")
    overflow = "return [...document.querySelectorAll('html, .scroll')]"
    overflow += ".filter(e => e.scrollWidth > e.clientWidth).length"
    assert browser.script(overflow) == 0
    browser.script(
        "matchMedia('print').addEventListener('change', e => e.matches && (window.printed = {"
        "  canvases: [...document.querySelectorAll('.card:not([hidden]) canvas')]"
        "    .map(c => [c.width, c.clientWidth]),"
        "  ink: getComputedStyle(document.body).color,"
        "  width: document.querySelector('.job-view').scrollWidth}))"
    )
    paper = {"paperWidth": 8.27, "paperHeight": 11.69}
    assert base64.b64decode(browser.driver.execute_cdp_cmd("Page.printToPDF", paper)["data"])
    printed = browser.script("return printed")
    assert printed["ink"] == "rgb(26, 34, 48)" and printed["width"] < (8.27 - 0.8) * 96
    assert len(printed["canvases"]) > 4
    assert all(drawn == shown > 200 for drawn, shown in printed["canvases"])


def test_a_finding_links_to_its_moment_and_host(jobstats, browser, tmp_path):
    hosts = [Host(), Host([lambda t: t < 1500] * 4), Host()]
    made = MadeJob(jobstats, tmp_path, hosts, step=60)
    finding = made.show(1)["findings"][0]
    browser.open(report(made, job=1))
    assert finding["host"] == "n1" and browser.text(".where").startswith("Node n1 After")
    address = browser.find("#moment-0").get_attribute("href")
    browser.click("#moment-0")
    zoomed, at = browser.text("#range"), finding["time"] - T0
    chosen = dict(pair.split("=") for pair in browser.driver.current_url.split("#")[1].split("&"))
    assert chosen["host"] == "n1" and float(chosen["from"]) <= at <= float(chosen["to"])
    assert float(chosen["to"]) - float(chosen["from"]) <= 720
    browser.driver.get("about:blank")
    browser.driver.get(address)
    assert (browser.text("#range"), browser.find("#host").get_attribute("value")) == (zoomed, "n1")


def test_a_slow_run_is_told_with_what_differs(jobstats, browser, tmp_path):
    site = Site(jobstats, tmp_path)
    for job in range(1, 7):
        site.add(job, seconds=3590 + job, start=job * 10000)
    site.add(7, seconds=7200, start=70000, usage=[0.5] * 4)
    browser.open(report(site))
    for words in "Slower than usual", "2.0 times the usual", "CPU usage":
        assert words in browser.text("#slower")


def test_steps_ranks_and_programs_are_listed(answers, browser):
    steps = [Step("0", "mesh", 0, 600), Step("1", "<b>solve", 600, 3000, loads=(1, 1, 0.1, 1))]
    SteppedJob(
        answers.path, [*steps, Step("2", "post", 3000, 3600, kills=1)], 3600, hosts=2
    ).write()
    browser.open(report(answers, job=3))
    rows = browser.texts("#steps > .card > .scroll tbody tr")
    assert [row[:5] for row in rows] == ["0mesh", "1<b>s", "2post"]
    assert "77.5%" in rows[1] and "OOM kill" in rows[2]
    assert browser.text("#steps summary") == "24 ranks"
    assert browser.texts("#programs td:first-child") == ["<b>solve", "mesh", "post"]
    browser.click("#steps tr:nth-child(2) .span-bar")
    assert browser.text("#range") == "10m to 50m"
    browser.open(report(answers, job="3.1"))
    assert browser.text("h1").startswith("Step 3.1") and browser.text("#steps summary") == "8 ranks"


def test_a_finding_names_its_step_and_rank(jobstats, browser, tmp_path):
    hosts, _ = CASES["straggler"][0]
    browser.open(report(MadeJob(jobstats, tmp_path, hosts), job=1))
    assert browser.texts(".finding h3")[0] == "Straggler"
    assert browser.text(".where").startswith("Step 0 Rank 5 Node n1")
    step, rank = browser.texts("#steps tr.flagged")
    assert step.startswith("0Straggler") and rank.startswith("05n1")


def make_array(site):
    for index in range(1, 21):
        state = "FAILED" if index == 4 else "COMPLETED"
        site.add(f"9_{index}", 20 if index == 3 else 2 + index / 10, 3000 + 60 * index, State=state)
    site.add_unstarted("9_21")
    return site


def test_an_array_has_its_spread_its_tasks_and_advice(jobstats, browser, tmp_path):
    site = make_array(Site(jobstats, tmp_path))
    browser.open(report(site, job="array:9"))
    assert browser.text("h1").startswith("Array 9") and "Tasks 21" in browser.text(".facts")
    assert browser.text("#outcomes") == "19 completed 1 failed 1 pending"
    assert "Memory peak 2.1 GiB 2.38 GiB 3.15 GiB 3.91 GiB 20 GiB 40 GiB" in browser.text("#spread")
    assert "9_4 failed 9_3 Memory peak 20 GiB" in browser.text("#tasks")
    advice = [one["advice"] for one in site.show("array:9")["findings"]]
    assert browser.texts(".advice") == advice != []


def test_a_node_has_its_jobs_marked_and_no_advice(answers, browser, tmp_path):
    for day in range(2):
        day_of_work(answers.path, "n1", day)
    answers.run("report", "host:n1", "-o", tmp_path, *between(0, 2 * DAY))
    browser.open(tmp_path / "host-n1.html")
    assert browser.text("h1") == browser.driver.title == "Node n1"
    assert browser.texts("#findings, #roofline, #marks") == []
    assert browser.hover("#lanes", 0.7) == "Job 11 time 6h"
    assert browser.hover(CPU_CHART, 0.2).endswith("n1 100% jobs 10")
    assert browser.hover(CPU_CHART, 0.4).endswith("n1 0% jobs none")
    assert browser.texts("#host-jobs td:first-child") == ["11", "10"]
    browser.click("#host-jobs .span-bar")
    assert browser.driver.current_url.endswith(f"#from={T0 + 108000}&to={T0 + 129600}")
