"""Chromium, with what a reader does to a page."""

import json
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
]
LEFT, RIGHT, TOP, BOTTOM = 72, 8, 14, 22  # around the drawing area of a picture over time


class Browser:
    def __init__(self, profile):
        chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
        assert chromium and driver, "chromium and chromedriver must be on PATH"
        options = webdriver.ChromeOptions()
        options.binary_location = chromium
        for flag in [*FLAGS, f"--user-data-dir={profile}"]:
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # it will not start as root otherwise
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(driver), options=options)

    def open(self, path, width=1200, theme="light"):
        self.driver.get("about:blank")
        self.complaints()
        self.requests()
        self.driver.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride",
            {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False},
        )
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        self.driver.get(path if isinstance(path, str) else path.as_uri())
        self.settle()

    def settle(self):
        self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
        )

    def wait(self, condition):
        WebDriverWait(self.driver, 60, 0.05).until(lambda _: condition())

    def complaints(self):
        """What the console has shown since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """The addresses that have been asked for since the last call."""
        events = [json.loads(e["message"])["message"] for e in self.driver.get_log("performance")]
        ours = ("file:", "http:")
        sent = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
        return [one["request"]["url"] for one in sent if one["documentURL"].startswith(ours)]

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return " ".join(self.find(selector).text.split())

    def texts(self, selector):
        return self.script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def click(self, selector):
        self.reveal(selector).click()
        self.settle()

    def type(self, selector, text):
        """Replaces what a box holds, and presses Enter."""
        self.script("document.querySelector(arguments[0]).value = ''", selector)
        self.find(selector).send_keys(text, Keys.ENTER)
        self.settle()

    def download(self, selector, file):
        """Clicks, and gives the text of the file that is saved."""
        self.driver.execute_cdp_cmd(
            "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(file.parent)}
        )
        self.click(selector)
        self.wait(lambda: file.exists() and file.stat().st_size)
        return file.read_text()

    def too_wide(self):
        """What must be scrolled sideways, and the figures in a job table that are cut off."""
        return self.script(
            "const boxes = document.querySelectorAll('html, .scroll:has(.jobs), .jobs td.numeric');"
            "return [...boxes].filter((box) => box.scrollWidth > box.clientWidth)"
            ".map((box) => `${box.className}: ${box.innerText.slice(0, 40)}`)"
        )

    def choose(self, selector, label):
        Select(self.reveal(selector)).select_by_visible_text(label)
        self.settle()

    def reveal(self, selector):
        element = self.find(selector)
        self.script("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def place(self, figure, across, down):
        """A point in a figure's canvas, from shares of its drawing area."""
        canvas = self.reveal(figure + " canvas")
        width, height = canvas.size["width"], canvas.size["height"]
        x, y = LEFT + across * (width - LEFT - RIGHT), TOP + down * (height - TOP - BOTTOM)
        return canvas, round(x), round(y)

    def move(self, actions, canvas, x, y):
        size = canvas.size  # offsets are from the middle
        return actions.move_to_element_with_offset(
            canvas, x - size["width"] // 2, y - size["height"] // 2
        )

    def hover(self, figure, across, down=0.5):
        """Gives the tooltip's text, without the clock times at its foot."""
        self.move(ActionChains(self.driver, 0), *self.place(figure, across, down)).perform()
        self.settle()
        return self.tooltip()

    def tooltip(self):
        parts = self.driver.find_elements(By.CSS_SELECTOR, "#tooltip > :not(footer)")
        return " ".join(" ".join(part.text for part in parts).split())

    def click_at(self, figure, across, down):
        self.move(ActionChains(self.driver, 0), *self.place(figure, across, down)).click().perform()
        self.settle()

    def tap(self, element, x, y):
        """With a finger, so far from the element's corner."""
        box = self.script("return arguments[0].getBoundingClientRect()", element)
        for kind, points in ("Start", [{"x": box["x"] + x, "y": box["y"] + y}]), ("End", []):
            event = {"type": "touch" + kind, "touchPoints": points}
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", event)
        self.settle()

    def press(self, *keys):
        """Gives the tooltip's text."""
        ActionChains(self.driver, 0).send_keys(*keys).perform()
        self.settle()
        return self.tooltip()

    def drag(self, figure, start, end):
        actions = self.move(ActionChains(self.driver, 0), *self.place(figure, start, 0.5))
        self.move(actions.click_and_hold(), *self.place(figure, end, 0.5)).release().perform()
        self.settle()

    def pixels(self, canvas, x, y, width, height):
        """Reads a copy, since Chromium complains of reading a canvas twice."""
        values = self.script(
            "const [canvas, x, y, width, height] = arguments;"
            "const copy = new OffscreenCanvas(width, height).getContext('2d');"
            "copy.drawImage(canvas, -x, -y);"
            "return copy.getImageData(0, 0, width, height).data.join()",
            *(canvas, x, y, width, height),
        )
        values = [int(value) for value in values.split(",")]
        return [tuple(values[i : i + 4]) for i in range(0, len(values), 4)]

    def colours(self, figure, across, down):
        """Those that are painted in a strip of 8 pixels."""
        return set(self.pixels(*self.place(figure, across, down), 8, 1))
