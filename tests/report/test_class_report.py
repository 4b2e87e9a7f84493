"""The report on a class, as a teacher reads and prints it."""

import re

import polars as pl
import pytest
from playwright.sync_api import expect

import driftband as db
from tests.report.pages import data, printed, unpack, words


def record(student, skill, marks, first_day=0):
    days = [f"2024-03-{first_day + 1:02} 10:{minute:02}" for minute in range(len(marks))]
    return pl.DataFrame({"student": student, "skill": skill, "correct": list(marks), "time": days})


@pytest.fixture
def small_class(run):
    parts = [
        record("Ada", "area", "1" * 12 + "0" * 6),
        record("Ada", "ratio", "0" * 9, 1),
        record("Bo", "area", "1" * 9),
        record("Bo", "ratio", "10" * 15, 1),
        record("Cy", "ratio", "1" * 9),
    ]
    pl.concat(parts).write_csv("log.csv")


def test_the_table_the_chart_and_the_reasons_agree(run, visit, small_class):
    page = visit(run("learners log.csv --out mastery.csv"))
    findings = page.inner_text("#findings")
    assert "Bo, ratio: 15 of 30 right" in re.sub("[\u2068\u2069]", "", findings)
    page.locator(".grid td[aria-label=declining]").click()
    row = page.locator("#student tbody tr", has_text="area")
    expect(row).to_contain_text("had mastered it, but now 0 of the last 5 right")
    drawn = "document.querySelector('#student .chart').drawn.spec.datasets.points.at(-1).estimate"
    page.wait_for_selector("#student .chart svg")
    in_file = pl.read_csv("mastery.csv").filter(verdict="declining")["mastery"].item()
    assert page.evaluate(drawn) == round(in_file, 2)
    expect(row).to_contain_text(f"≈ {in_file:.0%}")
    page.locator(".grid td[aria-label=stuck]").click()
    expect(page.locator("#student figcaption")).to_contain_text("much practice with no progress")


def test_a_later_date_is_in_the_heading_and_beside_the_chart(run, visit, small_class):
    page = visit(run("learners log.csv --at 2026-09-01"))
    expect(page.locator("h1")).to_contain_text("as of 1 Sep 2026")
    page.locator("#grid tbody th", has_text="Cy").click()
    caption = page.locator("#student figcaption")
    expect(caption).to_contain_text("has not practised it for a while")
    expect(caption).to_contain_text(re.compile(r"at the last answer, and is \d+% as of 1 Sep 2026"))


def test_a_students_printout_shows_nobody_else(run, visit, small_class):
    page = visit(run("learners log.csv"))
    page.locator("#grid tbody th", has_text="Bo").click()
    page.evaluate("window.print = () => {}")
    page.get_by_role("button", name="Print this student alone").click()
    text = printed(page)
    assert "Student: Bo" in text and "15 of 30 right" in text
    assert "Ada" not in text and "Cy" not in text


def test_a_large_class_is_filtered_and_printed_by_who_needs_help(visit, tmp_path):
    analysis = db.learners.analyse(db.learners.simulate(students=520, skills=4, answers=8))
    db.write_report(analysis, tmp_path / "class.html")
    page, needy = visit(tmp_path / "class.html"), analysis.needs_help.cast({"student": str})

    def listed():
        return page.locator("#grid tbody th").all_text_contents()

    skill, count = needy["skill"].value_counts(sort=True).row(-1)
    page.get_by_label("Find a skill").fill(skill)
    assert set(listed()[:count]) <= set(needy.filter(skill=skill)["student"])
    page.get_by_label("Find a skill").fill("")
    text = printed(page)
    assert needy["student"].n_unique() > 200 and set(needy["student"]) <= set(listed())
    assert "with all who need help" in text and "Student: " not in text


def test_harder_questions_in_one_test_are_not_told_as_change(run):
    marks = {f"Q{n}": [int(i % 10 < (9 if n < 5 else 2)) for i in range(400)] for n in range(10)}
    pl.DataFrame({"student": range(400), **marks}).write_csv("log.csv")
    text = words(run("learners log.csv"))
    assert "tests with no dates" in text and "results changed" not in text


def test_the_page_and_the_terminal_lead_with_the_same_students(run, capsys):
    marks = {"Ada": "0001000100", "Bo": "1" * 10, "Cy": "0" * 10}
    pl.concat(record(name, "area", own) for name, own in marks.items()).write_csv("log.csv")
    page = run("learners log.csv")
    assert re.findall(r"^(Ada|Cy) ", capsys.readouterr().out, re.MULTILINE) == ["Cy", "Ada"]
    assert "most skills: Cy: 1 of 1 skill. Ada:" in words(page)
    assert unpack(data(page)["students"])["name"].to_list() == ["Cy", "Ada", "Bo"]
