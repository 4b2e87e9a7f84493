"""Every example in the README and the docs runs and prints what is shown, and every link works."""

import re
import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftband as db
from driftband.report.picture import Picture
from examples.make_clinics import clinics
from examples.pages import BLOCK, PAGES, ROOT, commands, run_command, run_page


def name(page):
    return page.name


def wording(text):
    """The words of each line. Figures, and so tables' widths, may differ on another processor."""
    return [re.sub(r"[-+\d.]+", "#", line).split() for line in text.splitlines()]


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=name)
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    # Rendering is slow, and has tests of its own.
    monkeypatch.setattr(Picture, "save", lambda picture, path: None)
    shown, run = page.read_text("utf-8"), run_page(page, tmp_path)
    assert wording(run) == wording(shown), "Run python -m examples.refresh_docs."


def test_every_picture_is_drawn_by_an_example_and_described():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    for picture in (ROOT / "docs").glob("*.png"):
        assert f'.save("{picture.name}")' in manual
        assert re.search(rf"!\[[^\]]+\]\({picture.name}\)", manual), picture.name


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), anchor


def test_the_readme_shows_what_its_first_command_prints(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    readme = PAGES[0].read_text("utf-8")
    run_command(commands(BLOCK.search(readme)["body"])[0])
    printed = "\n".join(capsys.readouterr().out.splitlines()[:5])
    shown = re.search(r"```text[^\n]*\n(.*?)\n```", readme, re.DOTALL)[1]
    # Another processor may round an estimate's last digit the other way.
    ours, theirs = (re.split(r"(0\.\d+)", text) for text in (printed, shown))
    assert ours[::2] == theirs[::2]
    assert [*map(float, ours[1::2])] == pytest.approx([*map(float, theirs[1::2])], abs=0.0011)
    assert (tmp_path / "report.html").stat().st_size > 10_000


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in dir(db) if getattr(db, name) and f"`db.{name}" not in page] == []


def test_the_example_is_what_its_script_generates():
    saved = pl.read_csv(ROOT / "examples" / "clinics.csv", try_parse_dates=True)
    assert_frame_equal(saved, clinics(), check_dtypes=False)
