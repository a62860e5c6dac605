"""The job table of a static site, in a real browser."""

# ruff: noqa: F811 (fixtures)

import csv
import io
import json
import subprocess

import pytest
from pictured_jobs import write_host
from tacc_writer import T0
from test_report_browser import browser, chromium, write_site  # noqa: F401 (fixtures)

pytestmark = pytest.mark.system

A4 = 718  # pixels between the margins


def jobs_shown(page):
    return page.texts("tbody td.job")


def totals(page):
    return dict(zip(page.texts("#totals dt"), page.texts("#totals dd"), strict=True))


def test_each_field_has_its_own_filter(answers, browser):
    jobs = [("9", "md", "ed", 0.95), ("10", "cfd", "fred", 0), ("100", "MD big", "fred", 0.803)]
    browser.open(write_site(answers, jobs), 1280)
    for field, text, found in [
        ("user", "ed", ["9"]),  # neither fred, nor completed
        ("user", "ed, fred", ["9", "10", "100"]),
        ("name", "md", ["9", "100"]),
        ("job", "10", ["10"]),
        ("job", "10@1", ["10"]),
        ("state", "failed", []),
        ("cpu_usage", "80", ["100"]),
        ("cpu_usage", "<90", ["10", "100"]),
        ("cpu_usage", "50..90%", ["100"]),
        ("elapsed", ">119m", ["9", "10", "100"]),
        ("elapsed", ">3", []),
        ("start", "<2001-01-01", []),
        ("node", "h1", ["10"]),
    ]:
        browser.type(f"#filter-{field}", text)
        assert sorted(jobs_shown(browser), key=int) == found, (field, text)
        assert totals(browser)["Jobs"] == str(len(found))
        browser.click("#clear")
    browser.choose("#filter-findings", "Idle")
    assert jobs_shown(browser) == ["10"]
    browser.type("#filter-user", "ed")
    assert browser.text("#table-message") == "No job passes these filters."
    browser.type("#filter-cpu_usage", "low")
    assert browser.text("#table-message").startswith('CPU usage: "low" is not understood. Such as')


def test_the_order_the_filters_and_the_place_come_back(answers, browser):
    jobs = [(str(1000 + i), "run", "ed" if i else "al", 0.2 + i / 200) for i in range(151)]
    browser.open(write_site(answers, jobs), 1280)
    browser.click("#sort-cpu_usage")
    assert jobs_shown(browser)[:2] == ["1150", "1149"] and len(jobs_shown(browser)) == 100
    browser.type("#filter-user", "ed")
    browser.click("#next")
    assert jobs_shown(browser) == [str(job) for job in range(1050, 1000, -1)]
    browser.click('[data-job="1003"] .job a')
    browser.wait(lambda: browser.driver.title == "Job 1003")
    browser.driver.back()
    address = browser.driver.current_url
    assert address.endswith("#sort=-cpu_usage&user=ed&page=2&at=1003")
    for _ in "after going back", "in a fresh window":
        browser.wait(lambda: jobs_shown(browser)[:1] == ["1050"])
        assert browser.find("#filter-user").get_attribute("value") == "ed"
        top = browser.script(
            "return document.querySelector('[data-job=\"1003\"]').getBoundingClientRect().top"
        )
        assert 0 < top < 900
        browser.open(address, 1280)


def test_a_cell_is_coloured_only_if_a_rule_says_so(answers, browser, tmp_path, monkeypatch):
    def shares():
        return browser.script(
            "return [...document.querySelectorAll('tbody td.cpu_usage')]"
            ".map((cell) => cell.style.getPropertyValue('--share'))"
        )

    jobs = [("1", "a", "u", 0), ("2", "b", "u", 0.64), ("3", "c", "u", 0.7)]
    browser.open(write_site(answers, jobs))
    assert shares() == ["100%", "36%", ""]

    rules = tmp_path / "etc/schemas/rules/site.ini"
    rules.parent.mkdir(parents=True)
    rules.write_text(
        "[figure low_core_usage]\nformula = 0.5\n"
        "[rule mine]\nwhen = name == 'c'\nmessage = Too slow.\n"
        "core_hours = job_core_hours / 4\nresources = time cpu\n"
    )
    (tmp_path / "etc/jobstats.conf").touch()
    monkeypatch.setenv("JOBSTATS_CONFIG", str(tmp_path / "etc/jobstats.conf"))
    browser.open(write_site(answers, jobs))
    assert shares() == ["100%", "", "25%"]
    assert browser.find('[data-job="3"] .elapsed').get_attribute("title") == "Too slow."

    rules.write_text("[rule low_cpu]\nresources = disk\n")
    answers.run("list", status=1)
    assert "site.ini" in answers.stderr and "'disk' is not cpu, gpu, memory or" in answers.stderr


def test_totals_are_those_of_usage_and_all_fits(jobstats, build, browser, tmp_path):
    options = "--varied --hosts 8 --gpu-hosts 4 --cpus 16 --interval 600 --seconds 150000 --live"
    simulated = [build / "tests/helper-site", tmp_path / "site", *options.split()]
    subprocess.run(simulated, check=True, capture_output=True)
    jobstats("report", "-a", tmp_path / "site", "-o", tmp_path / "pages")
    usage = jobstats("usage", "-a", tmp_path / "site", "--by", "cluster", "--format", "json")
    usage = json.loads(usage.stdout)
    browser.open(tmp_path / "pages/index.html", 1280)
    shown = {label: text.split()[0] for label, text in totals(browser).items()}
    for label, name in [
        ("Jobs", "jobs"),
        ("With findings", "flagged_jobs"),
        ("Core-hours", "core_hours"),
        ("Wasted core-hours", "wasted_core_hours"),
        ("GPU-hours", "gpu_hours"),
        ("Wasted GPU-hours", "wasted_gpu_hours"),
    ]:
        assert usage[name] > 0 and float(shown[label].replace(",", "")) == pytest.approx(
            usage[name], abs=0.51
        )
    assert shown["CPU usage"] == f"{usage['cpu_usage']:.0%}"
    assert browser.too_wide() == [] and browser.find("tbody .waste").is_displayed()

    for width, media in (A4, "print"), (360, "screen"):
        browser.open(tmp_path / "pages/index.html", width)
        browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
        assert browser.too_wide() == []
        for column in ".cpu_usage", ".findings", ".waste":
            assert browser.find(f"tbody {column}").is_displayed()
        assert browser.find("tbody .plot").is_displayed() == (media == "print")


def test_a_small_plot_follows_the_job(answers, browser, tmp_path):
    write_host(answers.path, "a", lambda core, step: step < 6)
    answers.run("report", "-o", tmp_path / "site")
    browser.open(tmp_path / "site/index.html")
    assert browser.find(".plot svg").get_attribute("aria-label") == "From 100% to 0%"


def test_a_length_keeps_its_minutes(answers, browser, tmp_path):
    accounting = tmp_path / "sacct.txt"
    accounting.write_text(f"JobID|User|Start|End|State\n8|u|{T0}|{T0 + 86400 + 58 * 60}|FAILED\n")
    write_host(answers.path, "a", lambda core, step: 1)
    answers.run("report", 7, 8, "--accounting", accounting, "-o", tmp_path / "site")
    browser.open(tmp_path / "site/index.html")
    assert browser.text('[data-job="8"]').endswith("1d 58m no samples")


def test_the_csv_has_the_rows_that_pass_and_names_stay_text(answers, browser, tmp_path):
    names = ["=1+1", " @SUM(A1)", 'a,"b";c', "plain"]
    jobs = [(str(i), name, "ed", i / 4) for i, name in enumerate(names, 1)]
    browser.open(write_site(answers, [*jobs, ("9", "other", "al", 1)]))
    browser.type("#filter-user", "ed")
    browser.click("#sort-job")
    rows = list(csv.DictReader(io.StringIO(browser.download("#csv", tmp_path / "jobs.csv"))))
    assert [row["name"].replace(" ", "") for row in rows] == ["'=1+1", "'@SUM(A1)", *names[2:]]
    assert [float(row["cpu_usage"]) for row in rows] == pytest.approx([0.25, 0.5, 0.75, 1])
    assert rows[0]["gpu_usage"] == "" and rows[3]["wasted_core_hours"] == "0"
