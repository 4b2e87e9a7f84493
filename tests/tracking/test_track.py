import copy
import pickle
from datetime import date, datetime, timedelta
from threading import Barrier

import numba
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

import driftband as db
from driftband.core.streams import Streams

DRIFT = db.Drift(1e-3)
NOISY = db.Channel.guess_slip(0.2, 0.1)
THREE = db.Channel.randomized_response(0.8, actions=["a", "b", "c"])
quiet = pytest.mark.filterwarnings("ignore::driftband.errors.SkippedRowsWarning")


def same(left, right):
    assert_frame_equal(left, right, check_exact=True)


def messy_log(seed, channel, rows=400):
    """Three streams, with ties, nulls, counts and a jump."""
    random = np.random.default_rng(seed)
    log = db.simulate(rows // 3, streams=3, path="jump", channel=channel, seed=seed)
    size = log.height
    return log.select(
        key="k" + pl.col("stream").cast(pl.String),
        time=pl.col("time") // 3,
        signal=pl.when(pl.Series(random.random(size) > 0.05)).then("signal"),
        count=random.integers(0, 4, size),
        guess=random.uniform(0, 0.4, size),
    )


@quiet
@given(
    seed=st.integers(0, 999),
    kind=st.sampled_from(["plain", "three", "per row"]),
    clock=st.sampled_from([{}, {"time": "time"}, {"time": "time", "count": "count"}]),
    drift=st.sampled_from([None, DRIFT]),
    chunk=st.sampled_from([7, 100]),
)
def test_batch_chunks_and_single_events_agree_to_the_bit(seed, kind, clock, drift, chunk):
    channel = THREE if kind == "three" else NOISY
    rates = {"guess": "guess", "slip": 0.1} if kind == "per row" else {"channel": channel}
    options = {"signal": "signal", "by": "key", "drift": drift, **clock, **rates}
    log = messy_log(seed, channel)
    batch = db.track(log, **options)

    chunked, single, lone = (
        db.KeyedTracker(**options),
        db.KeyedTracker(**options),
        db.Tracker(channel, drift=drift),
    )
    pieces = [chunked.update(piece, history=True) for piece in log.iter_slices(chunk)]
    for row in log.iter_rows(named=True):
        event = {name: row[name] for name in clock} | (
            {"guess": row["guess"]} if kind == "per row" else {}
        )
        single.observe(row["key"], row["signal"], **event)
        if row["key"] == "k0":
            lone.update(row["signal"], **event)
    same(chunked.latest(), batch)
    same(single.latest(), batch)
    history = pl.concat(pieces)
    if clock:
        history = history.unique(["key", "time", "action"], keep="last")
    assert_frame_equal(
        history, db.track(log, history=True, **options), check_row_order=not clock, check_exact=True
    )
    own, lower = batch.filter(key="k0"), "lower" if drift else "recent_lower"
    assert_array_equal(lone.estimate[-own.height :], own["estimate"])
    assert_array_equal(getattr(lone, lower)[-own.height :], own[lower])
    assert_array_equal(single.read("k0").estimate, lone.estimate)


@quiet
@pytest.mark.parametrize("rows", [300, 3000])
@pytest.mark.parametrize("by", ["key", None])
def test_shuffling_timed_rows_changes_no_value_and_results_follow_the_input(rows, by):
    log = messy_log(0, NOISY, rows).with_columns(pl.col("signal") * pl.col("guess"))
    shuffled = log.sample(fraction=1, shuffle=True, seed=1)
    options = {
        "by": by,
        "time": "time",
        "guess": "guess",
        "slip": 0.1,
        "drift": DRIFT,
        "history": True,
    }
    result, keys = db.track(shuffled, "signal", **options), [name for name in (by, "time") if name]
    same(result.sort(keys), db.track(log, "signal", **options).sort(keys))
    same(result[keys], shuffled.drop_nulls("signal")[keys].unique(maintain_order=True))


@pytest.mark.parametrize("keys", [["stream"], ["name"], ["name", "half"]])
def test_all_cores_give_what_each_stream_gives_alone(keys, monkeypatch):
    meeting, run, met = Barrier(2, timeout=60), Streams.run, []

    def run_together(streams, kernel, *arguments):
        run(streams, lambda *given: (met.append(meeting.wait()), kernel(*given)), *arguments)

    log = db.simulate(100, streams=3000).sample(fraction=1, shuffle=True, seed=0)
    log = log.with_columns(name=pl.format("s{}", "stream"), half=pl.col("stream") % 2)
    options = {"time": "time", "drift": DRIFT, "history": True}
    with monkeypatch.context() as patch:
        patch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
        patch.setattr(Streams, "run", run_together)
        result = db.track(log, "signal", by=keys, **options)
    assert sorted(met) == [0, 1]
    same(result[keys], log[keys])
    for stream in (0, 1499, 2999):
        rows = log["stream"] == stream
        same(result.filter(rows).drop(keys), db.track(log.filter(rows), "signal", **options))


@pytest.mark.parametrize("signal", [0, 1])
def test_ten_equal_signals_leave_a_band_of_positive_width(signal):
    row = db.track({"s": [signal] * 10}, "s", guess=0.1, slip=0.15, drift=DRIFT).row(0, named=True)
    assert 0 <= row["lower"] <= row["estimate"] <= row["upper"] <= 1
    assert 0.1 < row["upper"] - row["lower"] < 1


def test_fewer_positives_than_guesses_give_a_lower_bound_of_zero():
    signals = [int(i in (50, 150)) for i in range(199)]
    row = db.track({"s": signals}, "s", guess=0.02, slip=0, drift=db.Drift(0)).row(0, named=True)
    assert row["lower"] == 0 < row["upper"] < 0.05


def test_a_rare_rate_never_collapses_to_zero():
    log = db.simulate(20_000, path="constant", start=0.002)
    history = db.track(log, "signal", drift=db.Drift(1e-7), history=True)
    assert history["upper"].min() > 0.002
    assert 0 < history["lower"][-1] < history["upper"][-1] < 0.005


@pytest.mark.parametrize("null", [None, float("nan")])
def test_a_null_signal_is_skipped_and_counted_once(null):
    log = pl.DataFrame({"t": range(200), "s": [1.0, 0.0] * 100})
    holed = log.with_columns(s=pl.when(pl.col("t") == 77).then(null).otherwise("s"))
    with pytest.warns(db.SkippedRowsWarning) as caught:
        result = db.track(holed, "s", time="t", drift=DRIFT, history=True)
    assert [(w.message.counts, w.filename) for w in caught] == [({"no signal": 1}, __file__)]
    same(result, db.track(log.filter(pl.col("t") != 77), "s", time="t", drift=DRIFT, history=True))


def test_rows_without_a_key_time_or_rate_are_counted_by_reason():
    log = {
        "k": ["a", None, "a", "a", "a"],
        "t": [1, None, None, 4, 5],
        "s": [1, 1, 1, 1, 0],
        "g": [0.1, 0.1, 0.1, None, 0.1],
    }
    with pytest.warns(db.SkippedRowsWarning) as caught:
        result = db.track(log, "s", by="k", time="t", guess="g", slip=0)
    assert caught[0].message.counts == {"no k": 1, "no t": 1, "no g": 1}
    assert result["visits"].item() == 2


def test_days_sorted_by_result_or_given_as_totals_are_the_same_days():
    log = db.simulate(6000, path="constant", start=0.4)
    log = log.select(
        "signal", day=pl.lit(date(2024, 1, 1)) + pl.duration(days=pl.col("time") // 300)
    )
    options = {"time": "day", "drift": db.Drift(1e-3, per="1d"), "history": True}
    expected = db.track(log, "signal", **options)
    totals = log.group_by("day", "signal").len().sort("day")
    same(db.track(log.sort("day", "signal"), "signal", **options), expected)
    same(db.track(totals, "signal", count="len", **options), expected)
    assert not expected["drift_exceeded"].any()
    assert expected["day"].dtype == pl.Date


def test_the_callers_pandas_frame_is_left_alone():
    frame = pd.DataFrame(
        {"k": pd.Categorical(list("baab")), "t": [4, 3, 1, 2], "s": [True, False, True, True]},
        index=[9, 3, 7, 1],
    )
    before = frame.copy(deep=True)
    result = db.track(frame, signal="s", by="k", time="t", history=True)
    pd.testing.assert_frame_equal(frame, before)
    assert result["t"].tolist() == [4, 3, 1, 2]
    assert result["visits"].tolist() == [2, 2, 1, 1]


def test_a_pandas_time_zone_is_kept():
    frame = pd.DataFrame(
        {"t": pd.date_range("2024-03-09", periods=3, tz="America/New_York"), "s": 1}
    )
    pd.testing.assert_series_equal(db.track(frame, "s", time="t", history=True)["t"], frame["t"])


def test_results_have_the_kind_of_the_input_and_the_fixed_columns():
    log = pa.table({"k": ["a"], "t": [1], "s": [1]})
    with_drift, without = (db.track(log, "s", by="k", time="t", drift=d) for d in (DRIFT, None))
    shared = "k t action estimate estimate_low estimate_high"
    band = "lower upper visits drift_exceeded last_alarm"
    assert " ".join(with_drift.column_names) == f"{shared} {band}"
    band = "recent_lower recent_upper recent_visits recent_since visits"
    assert " ".join(without.column_names) == f"{shared} {band}"


@pytest.mark.parametrize("options", [{}, {"history": True}, {"look_back": True, "drift": DRIFT}])
def test_an_empty_table_gives_an_empty_result(options):
    result = db.track(
        pl.DataFrame(schema={"k": pl.String, "t": pl.Int64, "s": pl.Int8}),
        "s",
        by="k",
        time="t",
        **options,
    )
    assert result.is_empty()
    assert result.columns[:4] == ["k", "t", "action", "estimate"]


@pytest.mark.parametrize(
    "times",
    [
        pl.Series([1_700_000_000_000_000_001 + i for i in range(3)]),
        pl.Series([1_700_000_000_000_000_001 + i for i in range(3)]).cast(
            pl.Datetime("ns", "Asia/Tokyo")
        ),
        pl.Series([datetime(1950, 1, 1, hour) for hour in range(3)]).dt.cast_time_unit("ms"),
        pl.Series([timedelta(hours=hour) for hour in range(3)]),
        pl.Series([-1.5, 0.25, 7]),
        pl.Series([1, 2, 3], dtype=pl.UInt8),
    ],
)
def test_distinct_times_stay_distinct_and_come_back_exactly(times):
    log = pl.DataFrame({"t": times, "s": [0, 1, 1]})
    same(db.track(log, "s", time="t", history=True)[["t"]], log[["t"]])
    same(db.track(log, "s", time="t")[["t"]], log[["t"]].tail(1))


@pytest.mark.parametrize(
    ("signals", "actions"),
    [
        (["yes", "NO", "Yes"], [1]),
        ([0.9, 0.25, 1], [1]),
        ([3, 1, 2], [1, 2, 3]),
        (["3", "1.0", "1"], [1, 3]),
        (["Rock", "rock ", "paper"], ["paper", "rock"]),
        (["A", "a", "T", "Y"], ["A", "T", "Y", "a"]),
    ],
)
def test_without_a_channel_the_actions_are_the_values(signals, actions):
    result = db.track({"s": signals}, "s")
    assert result["action"].to_list() == actions
    assert result["visits"][0] == len(signals)


def test_partial_credit_is_a_score():
    assert db.track({"s": [0.9] * 500}, "s")["estimate"].item() == pytest.approx(0.9, abs=0.01)


def test_labels_in_another_order_are_followed():
    backward = db.Channel([[0.9, 0.2], [0.1, 0.8]], signals=[1, 0], actions=[1, 0])
    log, columns = db.simulate(300), ["action", "estimate", "lower", "upper"]
    results = [db.track(log, "signal", channel=c, drift=DRIFT)[columns] for c in (backward, NOISY)]
    assert_allclose(*results, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signal": "S2"}, "no column 'S2'. The columns are 'k', 't', 's'"),
        ({"signal": "k", "channel": THREE}, r"Row 1 .*'x' in column 'k' .* signals: 'a', 'b', 'c'"),
        ({"signal": "t", "channel": NOISY}, r"Row 1 .* 2 in column 't' .* 0, 1"),
        ({"signal": "k", "channel": NOISY}, r"Row 0 .*'a' in column 'k'"),
        ({"signal": "same"}, "only the value 'z'.*actions="),
        ({"signal": "wild"}, "looks like scores, but has 1.5"),
        ({"signal": "s", "count": "t"}, "Counts need a time"),
        ({"signal": "s", "time": "t", "count": "wild"}, "Row 0 .* whole number"),
        ({"signal": "s", "by": "s"}, "named twice"),
        ({"signal": "s", "by": "^k.*$"}, "for a pattern"),
        ({"signal": "s", "by": "visits"}, "its own column named 'visits'"),
        ({"signal": "s", "guess": 0.1}, "both a guess and a slip"),
        ({"signal": "s", "guess": "wild", "slip": 0}, "Row 1 .* not a probability"),
        ({"signal": "s", "guess": "s", "slip": 0}, "Row 0 .* carries no information"),
        ({"signal": "s", "channel": NOISY, "actions": [0, 1]}, "just one of"),
        ({"signal": "s", "channel": [[1, 0], [0, 1]]}, r"Channel\(matrix\)"),
        ({"signal": "s", "look_back": True}, "needs a drift"),
        ({"signal": "s", "by": "k", "channel": {"a": NOISY}}, "Row 1 .* no channel for k 'x'"),
    ],
)
def test_bad_input_names_the_value_the_place_and_the_remedy(options, message):
    log = {"k": ["a", "x"], "t": [1, 2], "s": [1, 0], "same": ["z", "z"], "wild": [0.5, 1.5]}
    with pytest.raises(db.DriftbandError, match=message):
        db.track(log, **options)


def test_too_many_labels_are_refused():
    with pytest.raises(db.DriftbandError, match="limit is 1,000 actions"):
        db.track({"s": range(10**5)}, "s")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"k": ["new", "a"], "t": [9, 1], "s": ["x", "x"]}, "Row 1 .* time 1 is before 2"),
        ({"k": ["new"], "t": [9], "s": ["z"]}, "'z'.*with actions="),
        ({"k": ["new"], "t": [date(2020, 1, 1)], "s": ["x"]}, "is a date, but earlier"),
    ],
)
def test_a_refused_table_leaves_the_keyed_tracker_as_it_was(bad, message):
    tracker = db.KeyedTracker(signal="s", by="k", time="t", drift=DRIFT)
    tracker.update({"k": ["a", "a"], "t": [1, 2], "s": ["x", "y"]})
    before = tracker.latest()
    with pytest.raises(db.DriftbandError, match=message):
        tracker.update(bad)
    with pytest.raises(db.DriftbandError):
        tracker.observe(bad["k"][-1], bad["s"][-1], bad["t"][-1])
    same(tracker.latest(), before)


def test_a_key_is_the_same_as_a_number_or_as_text_but_007_is_not_7():
    tracker = db.KeyedTracker(signal="s", by="k")
    for keys in ([7], [7.0], ["7", "007"]):
        tracker.update({"k": keys, "s": [1] * len(keys)})
    tracker.observe(np.int64(7), 1)
    assert tracker.latest().select("k", "visits").rows() == [("7", 4), ("007", 1)]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))])
def test_a_keyed_tracker_can_be_copied(clone):
    log = db.simulate(200, streams=5)
    tracker = db.KeyedTracker(signal="signal", by="stream", time="time", drift=DRIFT)
    tracker.update(log.head(500).to_pandas())
    tracker.observe(77, 1, time=3)
    twin = clone(tracker)
    assert isinstance(twin.latest(), pd.DataFrame)
    for each in (twin, tracker):
        each.update(log.tail(500))
    same(twin.latest(), tracker.latest())
    later = tracker.latest(time=250).head(5)
    assert_allclose(later["lower"], (tracker.latest()["lower"].head(5) - 0.05).clip(0))
    assert (later["time"] == 250).all()


@pytest.mark.parametrize(
    "channel",
    [
        {"x": NOISY, "y": db.Channel.guess_slip(0.05, 0.3)},
        pl.DataFrame({"Site": ["y", "x"], "Guess": ["5%", "0,2"], "slip": [0.3, 0.1]}),
        pd.DataFrame({"site": ["x", "y"], "sensitivity": [0.9, 0.7], "specificity": [0.8, 0.95]}),
        pl.DataFrame(
            {
                "site": list("xxyy"),
                "signal": [0, 1, 0, 1],
                "0": [0.8, 0.2, 0.95, 0.05],
                "1": [0.1, 0.9, 0.3, 0.7],
            }
        ),
        pl.DataFrame(
            {
                "site": list("xxxxyyyy"),
                "signal": [0, 1] * 4,
                "action": [0, 0, 1, 1] * 2,
                "probability": [0.8, 0.2, 0.1, 0.9, 0.95, 0.05, 0.3, 0.7],
            }
        ),
    ],
)
def test_a_channel_per_key_in_every_form(channel):
    log = db.simulate(300, streams=4).with_columns(site=pl.Series(list("xy") * 600))
    result = db.track(
        log, "signal", by=["stream", "site"], channel=channel, channel_by="site", drift=DRIFT
    )
    for site, guess, slip in (("x", 0.2, 0.1), ("y", 0.05, 0.3)):
        alone = db.track(
            log.filter(site=site),
            "signal",
            by=["stream", "site"],
            guess=guess,
            slip=slip,
            drift=DRIFT,
        )
        assert_frame_equal(result.filter(site=site), alone)


def test_a_table_of_pairs_or_of_intervals_is_an_uncertain_channel():
    log, counts = db.simulate(300), [80, 20, 10, 90]
    pairs = pl.DataFrame({"predicted": [0, 1, 0, 1], "true": [0, 0, 1, 1], "count": counts})
    rows = pairs.drop("count")[np.repeat(range(4), counts)]
    limits = pl.DataFrame({"guess_low": [0.1], "guess_high": [0.3], "slip": [0.1]})
    measured = db.Channel.from_confusion([[80, 20], [10, 90]])
    for table, channel in (
        (pairs, measured),
        (rows, measured),
        (limits, db.Channel.guess_slip((0.1, 0.3), 0.1)),
    ):
        same(db.track(log, "signal", channel=table), db.track(log, "signal", channel=channel))
    with pytest.raises(db.DriftbandError, match="same channel as an earlier"):
        db.track(log, "signal", channel=pl.concat([limits, limits]))


def test_a_large_result_is_not_disturbed_by_later_ones():
    log = db.simulate(4000, streams=100)
    options = {"by": "stream", "drift": DRIFT, "history": True}
    first = db.track(log, "signal", **options)
    kept, values = first.to_arrow().slice(5)["lower"], first["lower"].to_numpy()[5:].copy()
    del first
    for _ in range(3):
        db.track(log.with_columns(signal=0), "signal", **options)
    assert_array_equal(kept, values)
