"""A page in real Chromium. Tests skip where Playwright or the browser is missing."""

import shutil
from urllib.parse import urlsplit

import pytest

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        pytest.skip("no Chromium on PATH")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=program, args=OFFLINE)
        yield chromium
        chromium.close()


@pytest.fixture
def complaints():
    """What went wrong in the page. A test that provokes an error checks and clears this list."""
    return []


@pytest.fixture
def page(browser, complaints):
    """Fails its test on a console error, an exception, a dialog or a request to another host."""

    def on_console(message):
        if message.type == "error":
            complaints.append(f"console: {message.text}")

    def on_dialog(dialog):
        complaints.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    def refuse(route):
        complaints.append(f"outside request: {route.request.url}")
        route.abort()

    def is_outside(url):
        return urlsplit(url).hostname not in (None, "127.0.0.1", "localhost")

    context = browser.new_context(viewport={"width": 1280, "height": 860})
    context.set_default_timeout(60_000)
    context.on("console", on_console)
    context.on("weberror", lambda fault: complaints.append(f"exception: {fault.error}"))
    context.on("dialog", on_dialog)
    context.route(is_outside, refuse)
    yield context.new_page()
    context.close()
    assert complaints == []
