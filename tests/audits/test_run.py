"""Audits through every interface, and the logs that are refused."""

import pickle
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import driftband as db
from driftband.cli import main
from driftband.core.snapshot import restore, snapshot
from examples.make_judge import judge
from tests.audits.logs import judged, three_classes

AUDITED = {"signal": "judge", "truth": "human"}
DAILY = AUDITED | {"time": "day", "audit_rate": "chance"}
LOG = judged([0.2] * 12, 100, chances=(0.1, 0.4)).with_columns(key=pl.int_range(pl.len()) % 3 // 2)
KINDS = [
    DAILY | {"drift": db.Drift(0.01), "above": 0.1},
    DAILY | {"settle": 3},
    AUDITED | {"time": "day"},
    AUDITED | {"audit_rate": "chance"},
    AUDITED,
]


def whole(log, options):
    return db.track(log, by="key", **{name: v for name, v in options.items() if name != "settle"})


@pytest.mark.parametrize("options", KINDS)
def test_batches_saved_pieces_and_single_events_agree(options, tmp_path):
    pieces, events = (db.KeyedTracker(by="key", **options) for _ in range(2))
    for piece in LOG.iter_slices(400 if "settle" in options else 370):
        pieces.update(piece)
        pieces.save(tmp_path / "state")
        pieces = pickle.loads(pickle.dumps(db.KeyedTracker.load(tmp_path / "state")))
    for day, signal, truth, chance, key in LOG.iter_rows():
        chance = chance if "audit_rate" in options else None
        events.observe(
            key, signal, day if "time" in options else None, truth=truth, audit_rate=chance
        )
    expected = whole(LOG, options)
    for tracker in (pieces, events):
        assert_frame_equal(tracker.latest(), expected, rel_tol=1e-9)
    reading = events.read(1)
    assert (reading.audits, reading.sensitivity[1]) == pytest.approx(
        expected.select("audits", "sensitivity").row(1)
    )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 5),
            st.sampled_from([0, 0.4, 1, None]),
            st.sampled_from([0, 1, None]),
            st.sampled_from([1, 2, 7, 10**9]),
        ),
        min_size=1,
        max_size=20,
    )
)
@pytest.mark.filterwarnings("ignore::driftband.NoAuditsWarning")
def test_any_small_log_gives_ordered_readings_and_a_state_that_loads(rows):
    schema = {"day": pl.Int64, "judge": pl.Float64, "human": pl.Int64, "n": pl.Int64}
    tracker = db.KeyedTracker(**AUDITED, time="day", count="n", cumulative=False, repeats="sum")
    found = tracker.update(pl.DataFrame(rows, schema, orient="row"), history=True)
    assert found["visits"].max() == sum(row[3] for row in rows)
    estimate = pl.col("estimate").fill_null(0.5)
    assert found.select(estimate.is_between("estimate_low", "estimate_high").all()).item()
    assert found.select(pl.col("recent_lower").is_between(0, "recent_upper").all()).item()
    restore(tracker._run.streams, snapshot(tracker._run.streams))


@pytest.mark.parametrize("rate", ["chance", None])
@pytest.mark.parametrize("time", ["instant", None])
def test_rows_with_their_own_times_leave_the_same_state_with_or_without_a_history(rate, time):
    log = judged([0.2] * 4, 5000, chances=(0.01, 0.04)).with_row_index("instant")
    is_late, row = pl.col("day") == 3, pl.col("instant")
    log = log.with_columns(
        instant=row - (row % 50 == 1),  # a few rounds have two rows
        chance=pl.col("chance")
        * (1 + is_late / 10)
        * (pl.col("human").is_not_null() | (row % 97 > 0)),
    )
    states = []
    for history in (False, True):
        tracker = db.KeyedTracker(**AUDITED, time=time, audit_rate=rate, drift=db.Drift(1e-6))
        for piece in log.iter_slices(7001):
            tracker.update(piece, history=history)
        states.append(snapshot(tracker._run.streams)["states"].tobytes())
    assert states[0] == states[1]


def test_counts_equal_their_rows_in_any_order():
    counted = LOG.group_by(pl.all()).len().sample(fraction=1, shuffle=True, seed=0)
    found = db.track(counted, **DAILY, by="key", count="len").sort("key")
    assert_frame_equal(found, whole(LOG, DAILY), rel_tol=1e-9)


def test_a_truth_may_be_filled_in_while_its_round_settles():
    tracker = db.KeyedTracker(**DAILY, by="key", settle=4)
    for today in range(12):
        export = LOG.filter(pl.col("day").is_between(today - 3, today))
        tracker.update(export.with_columns(pl.when(pl.col("day") < today - 1).then("human")))
        tracker.latest()
    tracker.update(export)
    assert_frame_equal(tracker.latest(), whole(LOG, DAILY), rel_tol=1e-9)


def test_dask_agrees():
    log = three_classes(1500).with_columns(key=pl.int_range(pl.len()) % 2)
    options = AUDITED | {"time": "day", "by": "key", "audit_rate": 0.1}
    spread = db.track(dd.from_pandas(log.to_pandas(), npartitions=3), **options)
    assert_frame_equal(pl.from_pandas(spread.compute(scheduler="sync")), db.track(log, **options))


@pytest.mark.parametrize(
    ("signals", "truths", "rate_of"),
    [
        (["ok", "BAD "], ["OK", "bad"], "bad"),
        ([False, True], ["no", "yes"], None),
        (["0", "1"], [0.0, 1.0], None),
        ([1, 0], [1, 0], 0),
    ],
)
def test_spellings_change_nothing(signals, truths, rate_of):
    spelled = LOG.with_columns(
        judge=pl.Series(signals)[LOG["judge"]], human=pl.Series(truths).gather(LOG["human"])
    )
    found = db.track(spelled, **DAILY, rate_of=rate_of)
    assert_frame_equal(found.drop("action"), db.track(LOG, **DAILY).drop("action"), rel_tol=1e-9)


def test_a_row_with_no_signal_or_a_new_one_is_still_a_visit():
    tracker = db.KeyedTracker(**AUDITED, actions=["bad", "good"])
    for signal, truth in (("good", None), (None, "bad"), ("timeout", "good")):
        tracker.observe((), signal, truth=truth)
    assert (tracker.read().visits, tracker.read().audits, tracker.skipped) == (3, 2, {})


def test_the_judge_names_an_action_that_no_audit_has_found_unless_audits_deny_it():
    log = three_classes(300).with_columns(pl.col("human").replace("b", None))
    assert db.track(log, **AUDITED)["action"].to_list() == ["a", "b", "c"]
    unsure = three_classes(3000).with_columns(
        pl.col("judge").replace("c", "unsure"), pl.col("human").replace("c", "b")
    )
    assert db.track(unsure, **AUDITED)["action"].to_list() == ["a", "b"]


@pytest.mark.parametrize(
    "options", [{}, {"audit_rate": 0.1}, {"drift": db.Drift(0)}, {"window": 9}]
)
def test_a_stream_with_no_audits_has_no_estimate_and_says_why(options):
    log = judged([0.2] * 9, chances=(0.1, 0.1)).with_columns(key=pl.int_range(pl.len()) % 2)
    log = log.with_columns(pl.when(key=0).then("human"))
    with pytest.warns(db.NoAuditsWarning, match="1 of 2 streams have no audit"):
        result = db.track(log, **AUDITED, by="key", time="day", **options)
    lacking = result.select(
        "estimate", "audits", "^(estimate_low|.*lower)$", "^(estimate_high|.*upper)$"
    )
    assert lacking.row(1) == (None, 0, 0, 0, 1, 1) and lacking["estimate"][0] > 0


def changed(name, value, row=None):
    row = LOG["human"].is_not_null().arg_max() if row is None else row
    return LOG.with_columns(
        pl.when(pl.int_range(pl.len()) == row).then(value).otherwise(name).alias(name)
    )


LONG = judged([0.2] * 40)
OUTAGE = LONG.with_columns(pl.when(~pl.col("day").is_between(15, 19)).then("human"))
STOPPED = LONG.with_columns(pl.when(pl.col("day") < 20).then("human"))
SCATTERED = LONG.with_columns(key=pl.int_range(pl.len()) % 500)


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (changed("chance", 0.0), {}, r"0\.0.*'chance'.* on a row that has a truth"),
        (changed("chance", 2.0, 7), {}, r"Row 7.*2\.0.*not a chance from 0 to 1"),
        (changed("chance", None, 7), {}, "Row 7.*Every row needs its chance"),
        (changed("human", 0.7, 7), {}, "Row 7.*not one action"),
        (changed("human", 3, 7), {"actions": [0, 1]}, "Row 7.*not one of the true actions"),
        (
            pl.DataFrame({"day": 0, "judge": ["0.2", "about 0.1", "0.9"], "human": [0, 0, 1]}),
            {"audit_rate": 1},
            "Row 1 .*'about 0.1' in column 'judge' is not 0, 1 or a probability",
        ),
        (LOG, {"audit_rate": 0}, "no row could be audited"),
        (LOG, {"audit_rate": 2}, "For 2%, write 0.02"),
        (LOG, {"truth": None}, "audit_rate needs truth"),
        (LOG, {"truth": "judge"}, "named twice"),
        (LOG, {"guess": 0.1, "slip": 0.1}, "either truth or guess"),
        (LOG, {"channel": db.Channel.guess_slip(0.1, 0.1)}, "either truth or channel"),
        (LOG, {"cycle": 7}, "either truth or cycle"),
        (LONG, {"audit_rate": 0.08}, "contradicts audit_rate.*signal is 1"),
        (LONG, {"audit_rate": 0.08, "history": True}, "contradicts audit_rate"),
        (LONG, {"audit_rate": 0.08, "window": 5}, "contradicts audit_rate"),
        (
            LONG.with_columns(day=0, key=pl.lit("k")),
            {"audit_rate": 0.3, "by": "key"},
            "For key 'k'",
        ),
        (OUTAGE, {}, "in one stretch far fewer"),
        (STOPPED, {}, "contradicts audit_rate"),
        (SCATTERED, {"audit_rate": 0.08, "by": "key"}, "^The log contradicts audit_rate"),
        (SCATTERED, {"signal": "key"}, "the limit is 64 signals"),
    ],
)
def test_bad_input_is_refused(log, options, message):
    with pytest.raises(db.DriftbandError, match=message):
        db.track(log, **DAILY | options)


def test_audits_that_favour_one_end_of_a_range_of_probabilities_need_their_chances():
    random = np.random.default_rng(0)
    scores = random.random(30_000)
    chance = np.where(scores > 0.8, 0.2, 0.02)
    log = pl.DataFrame({"judge": scores, "human": random.random(30_000) < scores, "chance": chance})
    log = log.with_columns(pl.when(pl.Series(random.random(30_000) < chance)).then("human"))
    with pytest.raises(db.DriftbandError, match=r"from 0\.7 to 0\.9, the audited ones have higher"):
        db.track(log, **AUDITED)
    assert db.track(log, **AUDITED, audit_rate="chance")["estimate"][0] == pytest.approx(
        0.5, abs=0.05
    )


def test_true_chances_are_not_refused_among_many_short_streams():
    log = judged([0.2] * 10, 20_000, chances=(0.05, 0.05)).with_columns(
        key=pl.int_range(pl.len()) % 500
    )
    assert db.track(log, **DAILY, by="key")["estimate"].mean() == pytest.approx(0.2, abs=0.02)


def test_what_is_refused_changes_nothing():
    tracker = db.KeyedTracker(**DAILY)
    for bad in (
        {"audit_rate": 0, "truth": 1},
        {"audit_rate": 1.5},
        {},
        {"audit_rate": 0.1, "truth": 0.5},
    ):
        with pytest.raises(db.DriftbandError):
            tracker.observe((), 0.3, 0, **bad)
    tracker.update(LOG)
    with pytest.raises(db.DriftbandError, match="contradicts audit_rate"):
        tracker.update(LONG.with_columns(pl.col("day") + 20, chance=0.01))
    assert_frame_equal(tracker.latest(), db.track(LOG, **DAILY))
    with pytest.raises(db.DriftbandError, match="name the truth as a column"):
        db.KeyedTracker(signal="judge").observe((), 1, truth=1)


@pytest.mark.parametrize(
    "path", [("audits", "bets", "weights"), ("audits", "held", "count"), ("audits", "flagging")]
)
def test_a_damaged_state_is_refused(path):
    tracker = db.KeyedTracker(**DAILY)
    tracker.update(LOG)
    saved = snapshot(tracker._run.streams)
    field = saved["states"]
    for name in path:
        field = field[name]
    field[...] = -3
    with pytest.raises(ValueError, match="a state has impossible"):
        restore(tracker._run.streams, saved)


def test_the_command_goes_on_from_its_state_and_writes_a_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    log = three_classes(3000)
    log.head(1500).write_csv("first.csv")
    log.tail(1500).write_csv("second.csv")
    options = (
        "--signal judge --truth human --audit-rate 10% --time day --state s --out out.csv".split()
    )
    main(["track", "first.csv", *options])
    main(["track", "second.csv", *options, "--report", "page.html"])
    assert_frame_equal(pl.read_csv("out.csv"), db.track(log, **AUDITED, time="day", audit_rate=0.1))
    for text in (capsys.readouterr().err, Path("page.html").read_text("utf-8")):
        assert "were drawn with the chance 0.1" in text and "free of noise" not in text


def test_the_example_is_what_its_script_generates():
    saved = pl.read_csv(Path(__file__).parents[2] / "examples" / "judge.csv", try_parse_dates=True)
    assert_frame_equal(saved, judge(), check_dtypes=False)
