"""A headless browser, in which any console message or request fails the test."""

import shutil

import pytest

from driftband.cli import app
from driftband.cli.delivery import FLAGGED

# That channel drives an ordinary Firefox, instead of Playwright's own build.
BROWSERS = {
    "chromium": (("chromium", "chromium-browser", "google-chrome"), {}),
    "firefox": (("firefox-esr", "firefox"), {"channel": "moz-firefox"}),
}


@pytest.fixture(
    scope="session", params=["chromium", pytest.param("firefox", marks=pytest.mark.firefox)]
)
def browser(request):
    names, options = BROWSERS[request.param]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip(f"No browser: install one (apt-get install {names[0]}) to test the reports.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = getattr(playwright, request.param).launch(executable_path=program, **options)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Open a file, and wait until it is ready."""
    context, faults = browser.new_context(offline=True), []

    def open_page(path, width=1200, address=""):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda r: r.url.startswith(path.as_uri()) or faults.append(r.url))
        page.goto(path.as_uri() + address)
        page.wait_for_selector("main[aria-busy=false]")
        return page

    yield open_page
    context.close()
    assert faults == []


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in an empty folder with ``--report``, and give the page's path."""
    monkeypatch.chdir(tmp_path)

    def command(line, report="report.html"):
        try:
            app([*line.split(), "--report", report], result_action="return_value")
        except SystemExit as stop:
            assert stop.code == FLAGGED
        return tmp_path / report

    return command
