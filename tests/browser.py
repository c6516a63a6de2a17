"""A real Chromium or Firefox, as a reviewer would use it."""

import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from support import PICTURES

_QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-quic")


def start(kind):
    options = webdriver.ChromeOptions() if kind == "chromium" else webdriver.FirefoxOptions()
    options.binary_location = shutil.which(f"{kind}-esr") or shutil.which(kind)
    options.enable_bidi = True
    options.add_argument("--headless")
    if kind == "firefox":
        return webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*_QUIET, "--disable-gpu", *["--no-sandbox"] * is_root):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


class Page:
    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script

    def open(self, path="report.html"):
        self.resize(1100)
        self.driver.get(Path(path).absolute().as_uri())

    def resize(self, width, height=800):
        self.driver.browsing_context.set_viewport(
            self.driver.current_window_handle, {"width": width, "height": height}
        )

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        [found] = self.all(selector)
        return found

    def texts(self, selector):
        """Of the elements that are shown."""
        return self.each(selector, "it.textContent")

    def each(self, selector, expression):
        found = "[...document.querySelectorAll(arguments[0])].filter(it => it.checkVisibility())"
        return self.run(f"return {found}.map(it => {expression})", selector)

    def is_in_view(self, selector):
        box = "it.getBoundingClientRect()"
        return self.each(selector, f"{box}.top >= 0 && {box}.bottom <= innerHeight") == [True]

    def press(self, name):
        self.driver.find_element(By.XPATH, f'//button[.="{name}" or @aria-label="{name}"]').click()

    def type(self, keys):
        webdriver.ActionChains(self.driver).send_keys(keys).perform()

    def wait_for(self, selector, texts):
        WebDriverWait(self.driver, 10, 0.05).until(lambda _: self.texts(selector) == texts)

    def keep_picture(self, name, width):
        if PICTURES:
            self.resize(width, self.run("return document.documentElement.scrollHeight"))
            self.driver.save_screenshot(Path(PICTURES, f"{name}-{self.driver.name}.png"))
