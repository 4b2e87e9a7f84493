"""What a reader of a report on streams sees."""

import re
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import driftband as db
from driftband.report import stream_page
from tests.report.pages import data, go_back, shelved, words

EXAMPLE = Path(__file__).parents[2] / "examples" / "clinics.csv"
DAILY = "track log.csv --positives positives --count tests --time date"
DECLARED = f"{DAILY} --by clinic --guess 0.03 --slip 0.1 --drift 0.002/1d"


def days(rates, tests=1000):
    return pl.DataFrame(
        {
            "date": [date(2026, 1, 1) + timedelta(day) for day in range(len(rates))],
            "positives": [round(rate * tests) for rate in rates],
            "tests": tests,
        }
    )


def shown(page, place):
    return re.sub("[\u2068\u2069]", "", page.inner_text(place))


def rows(page):
    return [" ".join(text.split()) for text in page.locator("#streams tbody tr").all_inner_texts()]


def hover(page, mark):
    box = page.locator(f"#history {mark}").last.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2 - 1, box["y"] + box["height"] / 2)
    return page.locator("#vg-tooltip-element")


def test_the_example_tells_of_the_jump_and_of_a_clinic_that_stopped(run, visit):
    log = pl.read_csv(EXAMPLE)
    log.filter((pl.col("clinic") != "north") | (pl.col("date") < "2026-02")).write_csv("log.csv")
    path = run(DECLARED)
    page = visit(path)
    text = shown(page, "#findings")
    assert text.startswith("What needs attention")
    assert re.search(
        r"harbour: rose from about [789][.\d]*% to about 3\d% around (3\d May|[1-3] Jun)", text
    )
    assert "north" not in text.partition("Where it stands")[2].partition("What is uncertain")[0]
    low, high = re.search(r"north: last seen 31 Jan 2026.* from (\d+)% to (\d+)%", text).groups()
    options = {"positives": "positives", "count": "tests", "by": "clinic", "time": "date"}
    options |= {"guess": 0.03, "slip": 0.1, "drift": db.Drift(0.002, per="1d")}
    north = db.track(pl.read_csv("log.csv"), **options, at="2026-08-28").filter(clinic="north")
    assert (int(low), int(high)) == pytest.approx(
        (100 * north["lower"][0], 100 * north["upper"][0]), abs=2
    )
    assert f"{low}–{high}%" in rows(page)[2] and "quiet since 31 Jan 2026" in rows(page)[2]

    # Back, in the browser or on the page, returns to the place that the reader came from.
    for leave in (lambda: go_back(page), page.get_by_role("link", name="Back").click):
        page.get_by_role("button", name="north").click()
        expect(page.locator("#history figcaption")).to_contain_text("Last seen (31 Jan 2026)")
        address = "#" + page.evaluate("location.hash.slice(1)")
        leave()
        expect(page.get_by_role("button", name="north")).to_be_focused()
        expect(page.get_by_role("button", name="north")).to_be_in_viewport()
    page.locator("#findings a", has_text="south").first.click()
    expect(page.locator("#history figcaption")).to_contain_text("south")
    expect(visit(path, address=address).locator("#history figcaption")).to_contain_text("north")


def test_a_phone_shows_both_changes_the_alert_and_what_the_band_is_on(run, visit):
    days([0.05] * 60 + [0.6] * 60 + [0.1] * 60).write_csv("log.csv")
    page = visit(run(f"{DAILY} --above 0.08"), 390)
    text = shown(page, "#findings")
    assert re.match(r"What needs attention.*above 8%.*In alert since 2 Mar 2026", text, re.DOTALL)
    assert re.search(
        r"Fell from at least 5\d%.* at most 1\d%.*Before that, it rose.*2 Mar 2026", text
    )
    assert not re.search("visit|action", shown(page, "main"))
    caption = shown(page, "#history figcaption")
    assert re.search(r"likely [\d.]+–\d+%.* the last [\d,]+ tests \(since \d+ \w+ 2026\)", caption)
    assert re.search(r"certified recent average .*alert since 2 Mar.*fell \d+\+", rows(page)[0])
    figures = "#streams td :is(.certified, .estimated, .alert)"
    lines = page.locator(figures).evaluate_all(
        "all => all.map(each => [...each.getClientRects()].map(box => box.right))"
    )
    assert len(lines) == 5 and all(len(ends) == 1 and ends[0] < 390 for ends in lines)

    for entry in ("Likely range", "Raw rate", "Limit", "In alert"):
        expect(page.locator("#history .key")).to_contain_text(entry)
    expect(page.locator("#history .mark-area path[fill='#F08A34']")).to_have_count(1)
    expect(page.locator("#history path[fill='#4A5561']")).to_have_count(180)
    page.locator("#history").scroll_into_view_if_needed()
    tip = hover(page, "line[stroke='#B3261E']")
    expect(tip).to_contain_text(re.compile(r"When\s*2 Mar 2026.*29 Jun 2026"))
    expect(hover(page, "path[fill='#4A5561']")).to_contain_text(re.compile(r"When\s*\d+ Jun 2026"))


def test_an_early_level_stays_on_the_axis(run, visit):
    days([0.6] * 25 + [0.02] * 175).write_csv("log.csv")
    ticks = visit(run(DAILY)).locator("#history .role-axis-label text").all_text_contents()
    assert "60%" in ticks


@pytest.mark.parametrize(
    ("rates", "options"),
    [([0.7896] * 30 + [0.7903] * 30, ""), ([0.7, 0.7, 0.7, 0.7, 0.7, 0.8, 0.8] * 9, "--cycle 7d")],
)
def test_a_trifle_or_a_weekly_pattern_is_no_news(run, rates, options):
    log = days(rates, 10**8)
    log.write_csv("log.csv")
    bands = db.track(log, positives="positives", count="tests", time="date", history=True)
    assert bands["recent_lower"].max() > bands["recent_upper"].min()
    assert "No change is certified" in words(run(f"{DAILY} {options}"))


def test_with_no_history_only_a_long_silence_is_told(tmp_path):
    lengths = {"busy": 60, "late": 58, "stopped": 20}
    log = pl.concat(days([0.3] * n).with_columns(shop=pl.lit(key)) for key, n in lengths.items())
    latest = db.track(log, positives="positives", count="tests", by="shop", time="date")
    db.write_report(latest, tmp_path / "a.html")
    told = "In 1 of 3 shops, no tests have come for unusually long. stopped: last seen 20 Jan 2026"
    assert told in words(tmp_path / "a.html")


def test_figures_are_rounded_once(tmp_path, visit):
    latest = pl.DataFrame({"action": 1, "estimate": 0.7247, "visits": 50})
    db.write_report(latest, tmp_path / "a.html")
    text = shown(visit(tmp_path / "a.html"), "main")
    assert "about 72%" in text and "≈ 72%" in text and "73" not in text


def test_what_the_findings_name_is_marked_and_has_its_history(run, visit, monkeypatch):
    for name, most in (("MOST_ROWS", 40), ("MOST_HISTORIES", 12), ("_DETAILED", 2)):
        monkeypatch.setattr(stream_page, name, most)
    paths = {stream: [0.3] * 20 for stream in range(100, 160)}
    paths |= {stream: [0.3] * 10 + [0.6] * 10 for stream in (142, 420, 42, 7, 8, 9)}
    paths |= {998: [0.01] * 20, 999: [0.9] * 20}
    parts = [days(path, 300).with_columns(stream=stream) for stream, path in paths.items()]
    pl.concat(parts).write_csv("log.csv")
    page = visit(run(f"{DAILY} --by stream"))
    assert "And 2 more, which the table shows under “Changed”" in shown(page, "#findings")
    page.get_by_role("button", name="Findings").click()
    assert ["rose" in row for row in rows(page)[:7]] == [True] * 6 + [False]
    page.get_by_label("Show").select_option("Changed")
    assert len(rows(page)) == 6
    page.get_by_role("searchbox").fill("\u2068stream\u2069 \u206842\u2069")
    assert [row.split()[0] for row in rows(page)] == ["42", "420", "142"]
    for name in ("998", "999"):
        page.locator("#findings a", has_text=name).click()
        expect(page.locator("#history figcaption")).to_contain_text(f"stream {name}")
        expect(page.locator("#history svg")).to_be_visible()


def test_names_are_told_apart_and_whole_words_are_found_first(tmp_path, visit):
    long = "the same long opening words " * 3
    keys = ["Bill preflop", "Bill flop", "", " ", f"{long}A", f"{long}B"]
    keys += [f"{long}{middle}{long}" for middle in "XY"]
    latest = pl.DataFrame({"key": keys}).with_columns(action=1, estimate=0.5, visits=9)
    db.write_report(latest, tmp_path / "a.html")
    page = visit(tmp_path / "a.html", 390)
    names = page.locator("#streams tbody th").all_inner_texts()
    assert len({name.strip() for name in names} - {""}) == len(keys)
    is_whole = "all => all.every(each => each.scrollWidth <= each.clientWidth + 1)"
    assert page.locator("#streams tbody bdi").evaluate_all(is_whole)
    page.get_by_role("searchbox").fill("Bill flop")
    assert [row.split()[1] for row in rows(page)] == ["flop", "preflop"]


def test_a_judges_error_rates(run, visit):
    random = np.random.default_rng(0)
    truth = random.random(20_000) < 0.3
    judge = random.random(20_000) < np.where(truth, 0.75, 0.1)
    log = pl.DataFrame({"day": np.arange(20_000) // 500, "judge": judge, "human": truth})
    log = log.with_columns(human=pl.when(pl.Series(random.random(20_000) < 0.3)).then("human"))
    log.cast(pl.Int8).write_csv("log.csv")
    page = visit(run("track log.csv --signal judge --truth human --time day"))
    told = re.search(r"misses about (\d+)%.* flags about ([\d.]+)%", shown(page, "#findings"))
    assert tuple(map(float, told.groups())) == pytest.approx((25, 10), abs=4)
    expect(page.get_by_label("The judge's error rates").locator(".mark-line path")).to_have_count(2)
    expect(page.locator("#history .key")).to_contain_text("Raw rate, before errors are corrected")


def test_a_band_that_the_estimate_has_left_is_warned_of(tmp_path):
    likely = {"estimate": 0.1, "estimate_low": 0.07, "estimate_high": 0.16, "visits": 900}
    latest = pl.DataFrame({"region": ["east", "west"], "action": 1, **likely})
    for prefix, is_told in (("", True), ("recent_", False)):
        band = {f"{prefix}lower": 0.05, f"{prefix}upper": pl.Series([0.06, 0.08])}
        db.write_report(latest.with_columns(**band), tmp_path / "a.html")
        told = "In 1 of 2 regions, the latest results lie outside the band"
        assert (told in words(tmp_path / "a.html")) == is_told


def test_a_page_with_a_limit_opens_on_it_and_keeps_each_days_rate(run):
    parts = (days([0.02] * 700).with_columns(region=pl.lit(f"R{n}")) for n in range(9))
    pl.concat(parts).write_csv("log.csv")
    page = run(f"{DAILY} --by region --above 0.1")
    assert "What needs attention No alert" in words(page)
    assert not re.search("stream|visit|action|thinned", words(page))
    assert shelved(data(page)["histories"])["raw"].count() == 9 * 700
