"""Headless Chromium. Everything waits for the page, and so holds on a machine of any speed."""

import shutil

from selenium import webdriver
from selenium.common import exceptions
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

PATIENCE = 60
NOT_YET = (
    exceptions.NoSuchElementException,
    exceptions.StaleElementReferenceException,
    exceptions.ElementNotInteractableException,
)


class Browser:
    def __init__(self, downloads):
        options = webdriver.ChromeOptions()
        for flag in (
            "headless=new",
            "no-sandbox",  # which cannot be had as root
            "disable-dev-shm-usage",
            "disable-gpu",
            "no-proxy-server",
            "window-size=1440,1000",
        ):
            options.add_argument(f"--{flag}")
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.downloads = downloads
        self.driver = webdriver.Chrome(
            service=Service(shutil.which("chromedriver") or "chromedriver"), options=options
        )

    def open(self, server, fragment=""):
        self.driver.get("about:blank")
        self.errors()
        self.driver.get(f"{server.url}#{fragment}")

    def until(self, condition, what=""):
        wait = WebDriverWait(self.driver, PATIENCE, 0.05, ignored_exceptions=NOT_YET)
        try:
            return wait.until(lambda _: condition())
        except exceptions.TimeoutException:
            page = self.script("return document.body.innerText")
            raise AssertionError(f"gave up on {what}: {self.errors()}\n{page[:3000]}") from None

    def script(self, code, *arguments):
        return self.driver.execute_script(code, *arguments)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def _shown(self, selector, text):
        return self.script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".find(e => e.checkVisibility() && e.innerText?.includes(arguments[1]) !== false)",
            selector,
            text,
        )

    def see(self, selector, text=""):
        """The first such element that is shown and holds the text."""
        return self.until(lambda: self._shown(selector, text), f"{selector} with '{text}'")

    def text(self, selector, text=""):
        """Its text, for an element that the page may replace at any moment."""

        def read():
            element = self._shown(selector, text)
            return element and element.text

        return self.until(read, f"the text of {selector} with '{text}'")

    def choose(self, selector, option):
        Select(self.see(selector)).select_by_visible_text(option)

    def click(self, selector, text=""):
        def attempt():
            element = self._shown(selector, text)
            return element and element.is_enabled() and element.click() is None

        self.until(attempt, f"clicking {selector} with '{text}'")

    def point_at(self, selector, x, y):
        """Begins a chain of actions, at this place from the element's top left corner."""
        element = self.see(selector)
        offset = x - element.size["width"] // 2, y - element.size["height"] // 2
        return ActionChains(self.driver, 0).move_to_element_with_offset(element, *offset)

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def errors(self):
        """What the console has complained of since the last call: scripts, policy, requests."""
        return [entry["message"] for entry in self.driver.get_log("browser")]
