"""A dashboard on a thread, and a browser to look at it. Run as a module, it takes the manual's pictures."""

import asyncio
import os
import shutil
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from lahar_dashboard import server
from lahar_dashboard.sight import Sight
from lahar_dashboard.state import State
from lahar_dashboard.usage import Accounts
from tests.e2e.support.waiting import eventually
from tests.unit.dashboard.afternoon import busy_afternoon

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
]
_PICTURES = {"dashboard": (985, "job=Job/ns/embeddings"), "dashboard-timeline": (790, "view=timeline")}


class Served:
    def __init__(self, store, now=None, sight=None, usage=None):
        """Without `now` the time is the real one. A test may replace `sight` at any moment."""
        self.store, self.sight = store, sight or Sight("https://gpu.example.com")
        self._loop = asyncio.new_event_loop()
        state = State(store, lambda: self.sight, Accounts(usage), lambda: now or time.time())
        self._serving = server.serve(state, 0)
        self.address = self._loop.run_until_complete(self._serving.__aenter__())
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

    def change(self, function, *arguments):
        """A store belongs to one thread."""
        self._loop.call_soon_threadsafe(function, *arguments)

    def close(self):
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.run_until_complete(self._serving.__aexit__(None, None, None))
            self._loop.close()


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, address, link="Live"):
        self.driver.get("about:blank")
        self.driver.get_log("browser")
        self.driver.get(address)
        self.expect("#link", link)

    def hurry(self):
        """Have it ask now, and not in two seconds."""
        self.run("document.dispatchEvent(new Event('visibilitychange'))")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def boxes(self, selector):
        """Where in the window each element is."""
        script = (
            "return [...document.querySelectorAll(arguments[0])].map((each) => each.getBoundingClientRect().toJSON())"
        )
        return self.run(script, selector)

    def press(self, *keys):
        for key in keys:
            self.driver.switch_to.active_element.send_keys(key)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector, part="innerText"):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each[arguments[1]])"
        return self.driver.execute_script(script, selector, part)

    def expect(self, selector, text):
        eventually(lambda: text in (shown := " ".join(self.texts(selector))) or shown, f"{text!r} shows", equals=True)

    def expect_listed(self, *names):
        eventually(lambda: self.texts("#jobs .title"), "the listed jobs", equals=list(names))

    def pick(self, picker, text):
        self.driver.find_element("xpath", f"//select[@id='{picker}']/option[.='{text}']").click()

    def click(self, text):
        self.driver.find_element("partial link text", text).click()

    def search(self, text):
        self.driver.find_element("id", "search").send_keys(text)

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    def emulate(self, scheme="light", width=1560, height=950):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})


@contextmanager
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and chromedriver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in _FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        page = Page(driver)
        page.emulate()
        yield page


def take_pictures(folder):
    served = Served(*busy_afternoon())
    try:
        with browser() as page:
            page.driver.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
            for name, (height, choice) in _PICTURES.items():
                page.emulate(height=height)
                page.open(f"{served.address}#{choice}")
                page.driver.save_screenshot(f"{folder}/{name}.png")
    finally:
        served.close()


if __name__ == "__main__":
    take_pictures(sys.argv[1])
