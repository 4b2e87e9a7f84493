"""Files that grow, overlap and are revised from one run to the next."""

import warnings
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import driftband as db
from driftband.errors import SkippedRowsWarning
from driftband.tables.writing import write_table
from driftband.tracking import files

START, SETTLE = date(2024, 3, 1), 5
EVENTS = {"signal": "s", "by": "key", "time": "day"}
TOTALS = {"positives": "k", "count": "n", "by": "key", "time": "day"}
DAY = pl.col("day")


def events(days, seed=0, each=40):
    random, size = np.random.default_rng(seed), days * each
    keys, signals = random.choice(["a", "b"], size), random.binomial(1, 0.3, size)
    return pl.DataFrame({"day": np.arange(size) // each, "key": keys, "s": signals})


def totals(log):
    return log.group_by("day", "key", maintain_order=True).agg(k=pl.sum("s"), n=pl.len())


def same(found, expected):
    assert_frame_equal(found.sort("key"), expected.sort("key"), check_exact=True)


def delivered(run, options, *tables):
    """The result after a run for each table, and all that the runs printed."""
    flags, printed = " ".join(f"--{name} {value}" for name, value in options.items()), ""
    for table in tables:
        write_table(table, "today.csv") if isinstance(table, pl.DataFrame) else None
        name = table if isinstance(table, str) else "today.csv"
        printed += run(f"track {name} {flags} --state state --out out.parquet")
    return pl.read_parquet("out.parquet"), printed


@settings(max_examples=25)
@given(
    kind=st.sampled_from(["events", "totals", "by result", "running"]),
    drift=st.sampled_from([None, db.Drift(1e-3)]),
    plan=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 40), st.booleans()), max_size=8),
)
def test_any_late_overlapping_and_revised_deliveries_equal_one_run(
    kind, drift, plan, tmp_path_factory
):
    def shaped(log):
        if kind == "by result":
            return log.group_by("day", "key", "s", maintain_order=True).len("n")
        table = log if kind == "events" else totals(log)
        return (
            table.with_columns(pl.col("k", "n").cum_sum().over("key"))
            if kind == "running"
            else table
        )

    options = {"events": EVENTS, "by result": EVENTS | {"count": "n"}}.get(kind, TOTALS)
    options = options | {"drift": drift, "cumulative": kind == "running"}
    final, draft = events(60), events(60, seed=1, each=33)
    tracker, path = db.KeyedTracker(**options, settle=SETTLE), tmp_path_factory.getbasetemp() / "s"
    today, right_until = 9, -1
    for step, reach, has_gap in [*plan, (1, 0, False)]:
        today += step
        is_last = (step, reach, has_gap) == (1, 0, False)
        first, sure = right_until + 1, today if is_last else max(today - SETTLE, right_until)
        # The latest days are drafts, or one is late. Some exports are of the whole history.
        recent = draft.filter(sure < DAY, today >= DAY, (today - 1 != DAY) | (not has_gap))
        export = shaped(pl.concat([final.filter(sure >= DAY), recent]))
        earliest = 0 if reach > 9 else first - (0 if kind == "running" else reach)
        tracker.update(export.filter(earliest <= DAY).sample(fraction=1, shuffle=True, seed=step))
        tracker.save(path)
        tracker, right_until = db.KeyedTracker.load(path), sure
    same(tracker.latest(), db.track(shaped(final.filter(today >= DAY)), **options))


def test_a_few_late_rows_are_added_as_are_single_events():
    log, tracker = events(20), db.KeyedTracker(**EVENTS, settle=SETTLE)
    is_late = (pl.int_range(pl.len()) % 10 == 0) & (DAY > 15)
    tracker.update(log.filter(~is_late))
    tracker.update(log.filter(is_late, DAY < 18))
    for day, key, signal in log.filter(is_late, DAY >= 18).reverse().rows():
        tracker.observe(key, signal, day)
    same(tracker.latest(), expected := db.track(log, **EVENTS))
    assert tracker.read("a").estimate[1] == expected.filter(key="a")["estimate"].item()
    with pytest.raises(db.DriftbandError, match="settled up to 13, and its time is 2"):
        tracker.observe("a", 1, 2)


def test_many_single_events_settle_by_themselves():
    log, tracker = events(130), db.KeyedTracker(**EVENTS, settle=SETTLE)
    for day, key, signal in log.rows():
        tracker.observe(key, signal, day)
    same(tracker.latest(), db.track(log, **EVENTS))
    assert tracker._run.ledger.everything().height < log.height / 4


def test_a_history_has_the_rounds_that_were_delivered_and_had_not_settled():
    log, tracker = events(20), db.KeyedTracker(**EVENTS, settle=SETTLE)
    tracker.update(log.filter(DAY < 15, DAY != 12))
    found = tracker.update(log.filter(DAY.is_in([3, 12, 15])), history=True)
    expected = db.track(log, **EVENTS, history=True).filter(DAY.is_in([12, 15]))
    assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.parametrize("day", [3, 20, 33])
def test_a_change_to_a_settled_round_is_never_ignored(day):
    table, tracker = totals(events(41)), db.KeyedTracker(**TOTALS, settle=SETTLE)
    changed = table.with_columns(k=pl.when(day=day, key="b").then(0).otherwise("k"))
    tracker.update(table.filter(DAY < 40))
    for part in (changed.filter(DAY >= 2), changed.filter(day=day)):
        with pytest.raises(
            db.DriftbandError, match=f"rows .*{day}.* are not those .* whole history"
        ):
            tracker.update(part)
    same(tracker.latest(), db.track(table.filter(DAY < 40), **TOTALS))
    with pytest.warns(UserWarning, match="Settled rows have changed .* 1 stream began again"):
        tracker.update(changed)
    same(tracker.latest(), db.track(changed, **TOTALS))


def test_old_rows_that_cannot_be_compared_are_counted():
    table, tracker = totals(events(400)), db.KeyedTracker(**TOTALS, settle=SETTLE)
    tracker.update(table.filter(DAY < 399))
    with pytest.warns(SkippedRowsWarning, match="too few to compare"):
        tracker.update(table.filter(DAY >= 3))
    with warnings.catch_warnings(action="error"):  # nor are they counted against a later table
        tracker.update(table.clear())
    same(tracker.latest(), db.track(table, **TOTALS))


def test_memory_follows_the_rounds_within_settle():
    sizes = []
    for days in (500, 5000):
        tracker = db.KeyedTracker(**EVENTS, settle=SETTLE)
        tracker.update(events(days))
        sizes.append((tracker._run.ledger.held.height, tracker._run.ledger.blocks.height))
    assert sizes[0][0] == sizes[1][0] == 2 * 2 * (SETTLE + 1)
    assert sizes[1][1] < 1.7 * sizes[0][1]


@pytest.mark.parametrize("piece", [3_000_000, 170])
@pytest.mark.parametrize(
    "options", [EVENTS, EVENTS | {"settle": 3}, {"signal": "s", "by": "key"}], ids=str
)
def test_a_file_that_grows_counts_once(run, options, piece, monkeypatch):
    monkeypatch.setattr(files, "PIECE_ROWS", piece)
    log = events(12)
    found, _ = delivered(run, options, log[:30], log[:35], log[:250], log[:250], log)
    same(found, db.track(log, **{name: options[name] for name in options.keys() - {"settle"}}))


@pytest.mark.parametrize("options", [EVENTS, {"signal": "s", "by": "key"}], ids=str)
def test_the_same_rows_saved_another_way_count_once(run, options):
    day = events(1, each=400).with_columns(day=START, id=pl.int_range(400))
    day.write_csv("windows.csv", line_terminator="\r\n", separator=";")
    write_table(day, "book.xlsx")
    found, printed = delivered(run, options, day, "windows.csv", "book.xlsx")
    assert found["visits"].sum() == 400
    assert "Skipping 400 rows of book.xlsx: they are those of today.csv" in printed


def test_files_that_are_alike_by_chance_both_count(run):
    hours = [pl.DataFrame({"day": 1, "key": "a", "s": 0, "id": range(h, h + 9)}) for h in (0, 9)]
    assert delivered(run, EVENTS, *hours)[0]["visits"].item() == 18


def test_the_latest_total_is_replaced_when_it_comes_again(run):
    first = pl.DataFrame({"day": [1, 2], "key": "a", "k": [4470, 6757], "n": [32770, 76478]})
    again = pl.DataFrame({"day": [2, 3], "key": "a", "k": [7439, 5588], "n": [90217, 76062]})
    expected = db.track(pl.concat([first[0], again]), **TOTALS)
    found, printed = delivered(run, TOTALS, first, again)
    same(found, expected)
    assert "1 recent round came again" in printed
    tracker = db.KeyedTracker(**TOTALS)
    tracker.update(first)
    tracker.save("state")
    same(delivered(run, TOTALS, again)[0], expected)
    tracker.save("state")
    assert delivered(run, TOTALS | {"repeats": "sum"}, again)[0]["visits"].item() == 275_527


def test_later_files_are_read_as_one_run_would_read_them(run):
    Path("a.csv").write_text("day,key,k,n\n2024-01-01T10:00Z,a,5,12.345\n")
    Path("b.csv").write_text("day,key,k,n\n2024-01-02T10:00Z,a,1,1.000\n")
    Path("c.csv").write_text("day,key,k,n\n2024-01-03T10:00,a,1,10\n")
    assert delivered(run, TOTALS, "a.csv", "b.csv")[0]["visits"].item() == 13_345
    command = "track c.csv --positives k --count n --by key --time day --state state"
    assert "no time zone" in run(command, status=1)


def test_at_reads_every_stream_then_and_the_terminal_marks_the_quiet(run):
    log = events(60).filter((pl.col("key") == "a") | (DAY < 20))
    log = log.with_columns(day=START + pl.duration(days="day"))
    options, at = EVENTS | {"drift": db.Drift(0.005, per="1d")}, START + timedelta(days=50)
    with pytest.warns(SkippedRowsWarning, match="later than at"):
        found = db.track(log, **options, at=str(at)).sort("key")
    own = db.track(log.filter(at >= DAY), **options).sort("key")
    assert found["day"].to_list() == [at, at]
    assert found["upper"].to_list() == pytest.approx(
        np.add(own["upper"].to_list(), [0, 0.005 * 31])
    )
    log.write_csv("log.csv")
    lines = run("track log.csv --signal s --by key --time day").splitlines()
    assert [line.endswith("2024-03-20") for line in sorted(lines) if line[:2] in ("a ", "b ")] == [
        False,
        True,
    ]
    assert "No row has come for unusually long in 1 stream." in lines


def test_an_export_of_several_days_replaces_whole_rounds_however_many_streams():
    first = pl.DataFrame(
        [(day, key, s, 3 if s else 50) for day in (1, 2) for key in "abc" for s in (0, 1)],
        ["day", "key", "s", "n"],
        orient="row",
    )
    revised = first.filter((pl.col("s") == 0) | (DAY == 2))  # results of 0 are left out
    tracker = db.KeyedTracker(**EVENTS, count="n", settle=SETTLE)
    tracker.update(first)
    tracker.update(revised)
    assert tracker.latest()["visits"].to_list() == [103] * 3
