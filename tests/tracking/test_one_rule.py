"""Keys and signals mean the same wherever they are given, and results keep their meaning."""

import io
import re

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftband as db
from driftband import learners
from driftband.errors import DriftbandError, SkippedRowsWarning

NAMES = ["ann", "ann ", " ann", "ann\u00a0", "Ann", "a\u00a0b", "a b"]
VISITS = {"ann": 4, "Ann": 1, "a b": 2}
BLANKS = [".", " . ", "", " ", None]


@pytest.mark.parametrize("channel", [None, db.Channel.guess_slip(0.2, 0.1)])
@pytest.mark.parametrize(
    "signals",
    [
        ["yes", "no", "yes"],
        ["Yes", " NO ", "TRUE", "false"],
        ["1", "0", "1.0"],
        [True, False, True],
        ["0.25", "1", "0"],
    ],
)
def test_a_single_event_takes_what_a_table_takes(signals, channel):
    options = {"signal": "s", "by": "k", "channel": channel, "drift": db.Drift(0)}
    tracker = db.KeyedTracker(**options)
    for signal in signals * 20:
        tracker.observe("a", signal)
    expected = db.track(pl.DataFrame({"k": "a", "s": signals * 20}), **options)
    assert_frame_equal(tracker.latest(), expected, check_exact=True)


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_tables_and_learners_tidy_keys_alike(kind):
    log = pl.DataFrame({"student": pl.Series(NAMES + BLANKS, dtype=kind), "skill": "add"})
    log = log.with_columns(correct=pl.int_range(pl.len()) % 2)
    with pytest.warns(SkippedRowsWarning, match="Skipped 5 rows"):
        tracked = db.track(log, "correct", by="student")
    mastery = learners.analyse(log).mastery
    assert dict(tracked.select("student", "visits").rows()) == VISITS
    assert dict(mastery.select("student", "answers").rows()) == VISITS


def test_single_events_tidy_keys_as_tables_do():
    tracker = db.KeyedTracker(signal="correct", by="student")
    for name in reversed(NAMES):
        tracker.observe(name, 1)
    for blank in BLANKS:
        with pytest.raises(DriftbandError, match="A key has a value"):
            tracker.observe(blank, 1)
    assert dict(tracker.latest().select("student", "visits").rows()) == VISITS
    tracker.update({"student": NAMES, "correct": [1] * len(NAMES)})
    assert (len(tracker), tracker.read(" ann ").visits) == (3, 8)


def test_keys_of_channels_are_tidied_too():
    channels = pl.DataFrame({"k": ["ann "], "guess": 0.2, "slip": 0.1})
    log = pl.DataFrame({"k": "ann ", "s": [1, 0, 1]})
    expected = db.track(log, "s", by="k", guess=0.2, slip=0.1)
    assert_frame_equal(db.track(log, "s", by="k", channel=channels), expected)


@pytest.fixture
def shops():
    """Two constant rates. The visits grow with the key, as they would along a clock."""
    log = pl.DataFrame({"shop": [1] * 500 + [2] * 900, "s": [0] * 500 + [1] * 900})
    return db.track(log, "s", by="shop")


def check_two_streams(result, page, **options):
    db.write_report(result, page, **options)
    text = page.read_text(encoding="utf-8")
    assert re.search("2 (streams|shops)", text)
    assert not re.search("[Rr]ose from|[Ff]ell from", text)
    assert db.plot(result, **options)


def test_whole_numbers_as_keys_are_not_a_clock(shops, tmp_path):
    check_two_streams(shops, tmp_path / "page.html")


@pytest.mark.parametrize(
    "rework",
    [
        lambda table: table.filter(pl.col("visits") > 0),
        lambda table: pl.read_csv(io.StringIO(table.write_csv())),
        lambda table: table.to_pandas(),
    ],
)
def test_a_bare_table_that_could_be_either_asks(shops, rework, tmp_path):
    bare, page = rework(shops), tmp_path / "page.html"
    for show in (db.plot, lambda table: db.write_report(table, page)):
        with pytest.raises(DriftbandError, match="'shop' could be the time or a key"):
            show(bare)
    assert not page.exists()
    check_two_streams(bare, page, time=False)
    db.write_report(bare, page, time="shop")
    assert re.search("[Rr]ose from|[Ff]ell from", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("by", ["shop", ["shop", "till"], ["till", "shop"]])
def test_a_few_rows_find_their_streams_among_many(by):
    many = pl.DataFrame({"shop": [f"{i}.0" for i in range(500)], "till": range(500), "s": 1})
    few = pl.DataFrame(
        {"shop": ["7", " 8.0", "new", "new ", "9.0"], "till": [7, 8, 1, 1, 3], "s": 0}
    )
    tracker = db.KeyedTracker(signal="s", by=by)
    for table in (many, few, few):
        tracker.update(table)
    assert_frame_equal(tracker.latest(), db.track(pl.concat([many, few, few]), "s", by=by))
