"""Every example in the README and the docs runs, and every link between pages leads somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftband as db
from driftband.cli import main
from examples.make_clinics import clinics

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name(page):
    return page.name


def commands(block):
    """The arguments of each `driftband` command, also at the end of a chain that installs it."""
    found = re.findall(
        r"(?:^|&& \.venv/bin/)driftband (.*)", block.replace("\\\n", " "), re.MULTILINE
    )
    return [shlex.split(line, comments=True) for line in found]


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        for arguments in commands(block) if language == "sh" else ():
            try:
                main(arguments)
            except SystemExit as ended:
                assert ended.code == 3 and "--above" in arguments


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
    main(commands(BLOCK.search(readme)[2])[0])
    printed = "\n".join(capsys.readouterr().out.splitlines()[:5])
    shown = re.search(r"```text\n(.*?)\n```", readme, re.DOTALL)[1]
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
