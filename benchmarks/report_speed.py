"""How long reports take to write and to open.

A command should take at most 4 times as long with a report, and a large page be usable in 3 s.

Opening is timed in headless Chromium, in a fresh context, until the tables and the first charts
are drawn and a click has opened a history.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

import driftband as db
from benchmarks.report_size import jobs
from benchmarks.timing import Row, print_rows, python, wall_seconds


def use(browser: Browser, path: Path) -> None:
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(path.as_uri())
        page.wait_for_selector("main[aria-busy=false]")
        page.locator("tbody th").first.click()
        page.wait_for_selector("section:has(h2:focus) svg")


def rows() -> Iterator[Row]:
    if (program := shutil.which("chromium")) is None:
        print("Reports are not timed: install Chromium.", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page, small = Path(name) / "report.html", Path(name) / "small.html"
        history = db.track(db.simulate(50, streams=2), "signal", by="stream", history=True)
        db.write_report(history, small)
        baseline = wall_seconds(partial(use, browser, small))
        for job, command in jobs(Path(name)):
            plain = wall_seconds(python("-m", "driftband", *command), 2)
            writing = wall_seconds(python("-m", "driftband", *command, "--report", page), 1)
            yield Row("Report", "command line", job, writing, "no --report", plain)
            opening = wall_seconds(partial(use, browser, page))
            yield Row("Report", "browser", job, opening, "a report on 100 events", baseline)


if __name__ == "__main__":
    print_rows(rows())
