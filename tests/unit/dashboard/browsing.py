"""A dashboard on a thread, and a browser to look at it. Run as a module, it takes the manual's screenshot."""

import asyncio
import os
import shutil
import sys
import threading
from contextlib import contextmanager
from unittest import mock

import pytest

from lahar_dashboard import server
from lahar_dashboard.state import Sight, State
from tests.e2e.support.waiting import eventually
from tests.unit.dashboard.scene import busy_afternoon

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


class Served:
    def __init__(self, store, sight=None, informers=()):
        self._loop = asyncio.new_event_loop()
        self._serving = server.serve(State(store, sight or Sight("https://gpu.example.com"), informers), 0)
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

    def open(self, address):
        self.driver.get("about:blank")
        self.driver.get_log("browser")
        self.driver.get(address)
        self.expect("#link", "Live")

    def texts(self, selector, part="innerText"):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each[arguments[1]])"
        return self.driver.execute_script(script, selector, part)

    def expect(self, selector, text):
        eventually(lambda: text in (shown := " ".join(self.texts(selector))) or shown, f"{text!r} shows", equals=True)

    def click(self, text):
        self.driver.find_element("partial link text", text).click()

    def search(self, text):
        self.driver.find_element("id", "search").send_keys(text)

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    def emulate(self, scheme, width=1560, height=950):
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
        page.emulate("light")
        yield page


def take_screenshot(file):
    store, now = busy_afternoon()
    served = Served(store)
    try:
        with browser() as page, mock.patch.object(server, "time", mock.Mock(time=lambda: now)):
            page.open(f"{served.address}#job=Job/ns/reward-model")
            page.driver.save_screenshot(file)
    finally:
        served.close()


if __name__ == "__main__":
    take_screenshot(sys.argv[1])
