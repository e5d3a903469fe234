"""A real browser, for the tests of the report."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def opened(file, width):
    """The page in headless Chromium, and the addresses that it asked for."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        page, asked = browser.new_page(viewport={"width": width, "height": 800}), []
        page.on("request", lambda request: asked.append(request.url))
        page.route("http*://**", lambda route: route.abort())
        if file:
            page.goto(file.as_uri())
        yield page, asked
