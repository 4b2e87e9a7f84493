"""Use the reports as a reader would."""

import re

import polars as pl
import pytest
from playwright.sync_api import expect

import driftband as db
from tests.report.pages import AWKWARD, go_back, printed

TRACK = "track log.csv --signal signal --by stream"
HAND = """variant = 'NT'
antes = [0, 0]
blinds_or_straddles = [1, 2]
min_bet = 2
starting_stacks = [100, 100]
players = ['Ann', 'Bo']
actions = ['d dh p1 ????', 'd dh p2 ????', 'p2 cbr 6', 'p1 f']
"""


def names(page, section):
    return page.locator(f"{section} tbody th").all_text_contents()


def assert_keeps_its_layout(page):
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    tallest = "Math.max(...[...document.querySelectorAll('tbody tr')].map(r => r.offsetHeight))"
    # On a phone, a row stacks its cells, and each of two long names takes three lines.
    assert page.evaluate(tallest) < (240 if page.viewport_size["width"] < 720 else 160)


def test_streams_can_be_searched_sorted_and_opened(run, visit):
    rates = {f"Line {number}": number / 25 for number in range(1, 21)}
    parts = [
        db.simulate(3000, path="constant", start=rate).with_columns(stream=pl.lit(name))
        for name, rate in rates.items()
    ]
    jump = db.simulate(3000, path="jump", start=0.1, end=0.5).with_columns(stream=pl.lit("Café"))
    pl.concat([*parts, jump]).write_csv("log.csv")
    page = visit(run(f"{TRACK} --drift 1e-6"))
    assert names(page, "#streams")[0] == "Café"
    expect(page.locator("#history .mark-symbol path[fill='#9C2A70']")).to_have_count(1)

    page.get_by_role("button", name="Estimate").click()
    assert names(page, "#streams")[0] == "Line 20"
    page.get_by_role("button", name="Estimate").click()
    assert names(page, "#streams")[:2] == ["Line 1", "Line 2"]
    page.get_by_role("button", name="stream", exact=True).click()
    page.get_by_role("button", name="Next").click()
    assert names(page, "#streams") == [f"Line {number}" for number in range(15, 21)]

    search = page.get_by_role("searchbox")
    search.fill("CAFE")
    assert names(page, "#streams") == ["Café"]
    search.fill("no such")
    expect(page.get_by_role("status")).to_have_text("Nothing matches.")
    search.fill("line 13")
    page.locator("#streams tbody td").first.click()
    expect(page.locator("#history figcaption")).to_contain_text("Line 13")
    expect(page.locator("#history .mark-area path")).to_have_count(2)
    expect(page.locator("#history .mark-symbol path[fill='#9C2A70']")).to_have_count(0)

    search.fill("line 7")
    for _ in range(page.locator("#streams thead button").count() + 2):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#history figcaption")).to_contain_text("Line 7")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Line 7")).to_be_focused()

    search.fill("")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(names(page, "#streams")) == 21


def test_a_teacher_finds_a_student_and_a_skill(run, visit):
    log = db.learners.simulate(students=30, skills=26, answers=6).drop("truth")
    log.write_csv("log.csv")
    page = visit(run("learners log.csv --out mastery.csv"))
    mastery = pl.read_csv("mastery.csv")

    def look(verdict):
        cell = page.locator(f".grid td[aria-label='{verdict}']").first
        return cell.inner_text(), cell.evaluate("c => getComputedStyle(c).backgroundImage")

    assert all(a != b for a, b in zip(look("not yet"), look("not enough evidence"), strict=True))

    page.get_by_label("Order").select_option("name")
    assert names(page, "#grid")[:3] == ["1", "2", "3"]
    page.get_by_label("Find a student").fill("17")
    shown = page.locator(".grid td").evaluate_all("cells => cells.map(cell => cell.title)")
    own = mastery.filter(student=17).select(pl.format("{}: {}", "skill", "verdict")).to_series()
    assert sorted(shown) == sorted(own)

    page.locator(".grid tbody th").focus()
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#student h2")).to_have_text("Student: 17")
    expect(page.locator("#student figcaption b")).to_have_text("skill 2")
    answers = log.filter(student=17, skill="skill 2")["correct"]
    expect(page.locator("#student .mark-symbol path[fill='#007A5A']")).to_have_count(answers.sum())
    go_back(page)
    expect(page.locator(".grid td:focus")).to_be_in_viewport()
    page.locator("#student input").fill("skill 26")
    answers = log.filter(student=17, skill="skill 26")["correct"]
    expect(page.locator("#student .answers")).to_have_text("".join("✕●"[a] for a in answers))

    page.locator("#skills input").fill("skill 19")
    page.locator("#skills tbody button").click()
    expect(page.locator("#curve figcaption b")).to_have_text("skill 19")
    expect(page.locator("#curve .mark-area path").first).to_be_visible()
    page.get_by_role("link", name="Back").click()
    expect(page.locator("#skills tbody button")).to_be_focused()

    printed(page)
    assert page.locator(".grid").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize("width", [360, 1200])
@pytest.mark.parametrize("command", ["track", "learners"])
def test_awkward_labels_stay_text_and_keep_the_layout(run, visit, command, width):
    pairs = [(a, b) for a in AWKWARD for b in AWKWARD]
    log = pl.DataFrame(pairs * 8, ["student", "skill"], orient="row")
    log.with_columns(correct=pl.int_range(pl.len()) % 7 == 0).write_csv("<b>.csv")
    options = "--signal correct --by student --by skill" if command == "track" else ""
    page = visit(run(f"{command} <b>.csv {options}"), width)
    section = "#streams" if command == "track" else "#grid"
    expect(page.locator("h1")).to_contain_text("<b>.csv")
    for label in AWKWARD[:4]:
        page.locator(f"{section} input").first.fill(label)
        page.locator(f"{section} tbody th", has_text=label[:25]).first.click()
        expect(page.locator("#history figcaption, #student h2")).to_contain_text(label[:25])
        assert_keeps_its_layout(page)
    assert page.locator(f"{section} tbody bdi:dir(rtl)").count() > 0


@pytest.mark.parametrize(
    ("command", "rows", "expected"),
    [
        (TRACK, "stream,signal\n", "There is nothing to show"),
        (f"{TRACK} --window 5", "stream,signal\n", "There is nothing to show"),
        (TRACK, "stream,signal\na,\n", "1 row could not be used"),
        (TRACK, "stream,signal\na,1\n", "1 row."),
        ("track log.csv --signal s --time t --drift 0.1/1d", "t,s\n2024-03-01,0\n", "1 Mar 2024"),
        ("learners log.csv", "student,skill,correct\na,b,1\n", "1 answer from 1 student"),
    ],
)
def test_no_event_or_one(run, visit, tmp_path, command, rows, expected):
    (tmp_path / "log.csv").write_text(rows)
    text = visit(run(command)).inner_text("main")
    assert expected in text
    assert not any(word in text for word in ("NaN", "undefined", "null", "None"))


def test_the_plan(run, visit):
    options = "--guess 0.25 --slip 0.25 --visit-rate 0.2 --lipschitz 1 --horizon 1000"
    page = visit(run(f"plan {options}"), 360)
    expect(page.locator(".summary")).to_contain_text("No honest method can reach")
    legend = page.locator("#window text").all_text_contents()
    assert {"Its part from drift", "Its part from noise", "No method does better"} <= set(legend)
    assert "ℓ₂" not in page.inner_text("main")
    rounds = re.search(r"It takes about ([\d,]+) rounds", page.inner_text(".summary"))[1]
    expect(page.locator("tr", has_text=f"With {rounds} rounds").locator("td").last).to_have_text(
        "reached"
    )
    channel, horizon = db.Channel.guess_slip(0.25, 0.25), int(rounds.replace(",", ""))
    enough, fewer = (
        db.plan(channel, visit_rate=0.2, lipschitz=1, horizon=each).verdict
        for each in (horizon, horizon // 2)
    )
    assert enough == "reached" != fewer
    assert_keeps_its_layout(page)


def test_poker(run, visit, tmp_path):
    pytest.importorskip("pokerkit")
    (tmp_path / "hands.phhs").write_text(f"[1]\n{HAND}\n[2]\n{HAND}\n[3]\nvariant = 'NT'\n")
    page = visit(run("poker hands.phhs"))
    expect(page.locator("#findings")).to_contain_text("1 hand could not be used")
    page.get_by_role("searchbox").fill("bo pfr")
    page.locator("#streams tbody button").click()
    expect(page.locator("#history figcaption b")).to_have_text("Bo · preflop · PFR")


def test_poker_winnings(run, visit, tmp_path):
    pytest.importorskip("pokerkit")
    # Ann folds her big blind 90 times, and Bo his small blind 30 times.
    hands = [HAND] * 90 + [HAND.replace("'p2 cbr 6', 'p1 f'", "'p2 f'")] * 30
    hands.append(HAND.replace("'Ann', 'Bo'", "'<b>Cy', 'Di'"))
    text = "".join(f"[{number}]\n{hand}\n" for number, hand in enumerate(hands, 1))
    (tmp_path / "hands.phhs").write_text(text)
    page = visit(run("poker hands.phhs"), 390)
    rows = [" ".join(row.split()) for row in page.locator("#players tbody tr").all_inner_texts()]
    assert rows == [
        "Ann 120 0% 0% −62.5 (−72 to −53)",
        "Bo 120 75% 75% +62.5 (+53 to +72)",
        "<b>Cy 1 0% 0% −100.0",
        "Di 1 100% 100% +100.0",
    ]
    assert page.locator("#players .scroll").evaluate("e => e.scrollWidth <= e.clientWidth")
    expect(page.locator("#history .key")).to_contain_text("Raw rate")
    assert not re.search("stream|visit", page.inner_text("main"))
