"""Flame graphs in a real browser."""

import random

import pytest
from test_report_browser import browser, chromium  # noqa: F401 (fixtures)

pytestmark = pytest.mark.system

ROW = 19
BEFORE = "main;read 20\nmain;solve;dot 30\nmain;solve;old 10\n"
AFTER = "main;read 10\nmain;solve;dot 70\nmain;solve;operator[] 20\n"
ESCAPE, ENTER, LEFT, UP, RIGHT, DOWN = "\ue00c\ue007\ue012\ue013\ue014\ue015"


class Flame:
    def __init__(self, page, jobstats, folder):
        self.page, self.jobstats, self.folder = page, jobstats, folder

    def open(self, before, after, plain=False, **options):
        files = self.folder / "before.folded", self.folder / "after.folded"
        for file, text in zip(files, (before, after), strict=True):
            file.write_text(text, errors="surrogateescape")
        path = self.folder / "flame.html"
        self.jobstats("compare", *files, "--flame-graph", path)
        if plain:
            path.write_text(path.read_text().replace('"before":{', '"unused":{'))
        self.page.open(path, **options)

    def actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.page.driver, 0)

    def at(self, across, row):
        canvas = self.page.reveal("#flame canvas")
        return canvas, round(across * canvas.size["width"]), row * ROW + 3

    def hover(self, across, row):
        self.page.move(self.actions(), *self.at(across, row)).perform()
        return self.page.text("#tooltip")

    def click(self, across, row):
        self.page.move(self.actions(), *self.at(across, row)).click().perform()

    def press(self, keys):
        self.actions().send_keys(keys).perform()
        return self.page.text("#detail b")

    def colour(self, across, row):
        return self.page.pixels(*self.at(across, row), 1, 1)[0]


@pytest.fixture
def flame(browser, jobstats, tmp_path):  # noqa: F811
    return Flame(browser, jobstats, tmp_path)


def test_hover_zoom_search_and_keys(flame):
    flame.open(BEFORE, AFTER, plain=True)
    assert flame.hover(0.5, 2) == "solve Total 90 samples (90%) Self 0 samples (0%)"
    flame.click(0.9, 3)
    assert flame.hover(0.05, 3).startswith("operator[] Total 20 samples")
    flame.page.click("#reset")
    assert flame.hover(0.05, 2).startswith("read ")
    usual = flame.colour(0.5, 3)
    flame.press("/^(solve|dot)$")
    assert flame.page.text("#matched") == "90% matched" and flame.colour(0.5, 3) != usual
    flame.press(ESCAPE + "r[]" + ENTER)
    assert flame.page.text("#matched") == "20% matched"
    walk = [flame.press(key) for key in (DOWN, DOWN, LEFT, RIGHT, DOWN, UP)]
    assert walk == ["main", "solve", "read", "solve", "dot", "solve"]
    flame.press(ENTER)
    assert flame.hover(0.05, 2).startswith("solve ")
    assert flame.press(ESCAPE) == "all" and flame.page.text("#matched") == ""


def test_differences_in_both_themes(flame):
    flame.open(BEFORE, AFTER, theme="dark")
    more, less = flame.colour(0.5, 3), flame.colour(0.07, 2)
    assert more[0] > more[2] + 40 and less[2] > less[0] + 20
    assert "Change +40 samples (+133%)" in flame.hover(0.5, 3)
    flame.page.click("#theme")
    assert sum(flame.colour(0.5, 3)) > sum(more)
    flame.page.choose("#widths", "Widths: before")
    assert flame.hover(0.95, 3).startswith("old Before 10 samples (16.7%) After 0 samples")


def test_names_stay_text(flame):
    name = "</script><!--<img src=x onerror=alert(1)>&amp \"' \u202e\x1b\udcff"
    flame.open("", f"{name};__proto__ 1\n")
    shown = name.replace("\u202e\x1b\udcff", "\\u202e\\x1b\ufffd")
    assert flame.hover(0.5, 1).startswith(shown) and flame.press(DOWN) == shown
    assert flame.page.texts("img") == []
    flame.open("", "")
    assert flame.page.text(".notice") == "There are no samples."


def test_a_large_profile_keeps_its_widest_frames(flame):
    generator = random.Random(1)
    paths = (";".join(f"f{generator.randrange(50)}" for _ in range(30)) for _ in range(8000))
    deep = ";".join(f"d{n}" for n in range(4000))
    flame.open("", "".join(f"{path} 1\n" for path in paths) + f"{deep} 8000\n", plain=True)
    assert "narrowest frames are left out" in flame.page.text(".notice")
    frames = "return JSON.parse(document.getElementById('data').textContent).depth.length"
    assert flame.page.script(frames) == 200_000
    flame.press("/d3999")
    assert flame.page.text("#matched") == "50% matched"
    flame.page.script(  # each click on the lowest row goes some 260 frames deeper
        "const canvas = document.querySelector('canvas');"
        "for (let i = 0; i < 16; i++) {"
        "  const {left, bottom} = canvas.getBoundingClientRect();"
        "  canvas.dispatchEvent(new MouseEvent('click', {clientX: left + 5, clientY: bottom - 5}));"
        "}"
    )
    assert flame.press(ENTER + UP) == "d3998"


def test_a_phone_shows_the_times_of_a_tapped_frame(flame):
    flame.open(BEFORE, AFTER, plain=True, width=360)
    flame.page.tap(*flame.at(0.5, 2))
    flame.page.wait(lambda: flame.page.text("#detail").startswith("solve · Total 90 samples"))
    assert flame.page.tooltip() == ""


def test_the_view_is_in_the_url(flame):
    flame.open(BEFORE, AFTER)
    flame.page.choose("#widths", "Widths: before")
    flame.click(0.5, 2)
    flame.press("/old")
    flame.page.driver.refresh()
    assert flame.page.text("#matched") == "16.7% matched"
    assert flame.hover(0.05, 2).startswith("solve ") and flame.hover(0.95, 3).startswith("old ")
