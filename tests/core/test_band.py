"""Each rule that the guarantee rests on, in a small example."""

import math

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import driftband as db

NOISY = db.Channel.guess_slip(0.2, 0.1)


def random_log(seed):
    return pl.DataFrame({"signal": 1.0 * (np.random.default_rng(seed).random(700) < 0.3)})


def test_a_channel_that_the_signals_flatly_contradict_leaves_a_finite_estimate():
    result = db.track({"signal": [1] * 5000}, "signal", guess=0.001, slip=0.99, history=True)
    assert result["estimate"].is_between(0, 1).all()


def test_recent_bounds_cover_the_plain_average_when_clean_rows_are_untypical():
    # Clean items come when θ is 1, and noisy ones when it is 0; the plain average is a half.
    clean = np.arange(20_000) % 2 == 0
    signal = np.where(clean, 1, np.random.default_rng(0).random(20_000) < 0.45)
    log = pl.DataFrame({"signal": signal, "rate": np.where(clean, 0, 0.45)})
    row = db.track(log, "signal", guess="rate", slip="rate").row(0, named=True)
    assert 0.3 < row["recent_lower"] <= 0.5 <= row["recent_upper"]


def test_an_open_round_is_read_as_complete_but_latches_nothing():
    tracker = db.Tracker(drift=db.Drift(0))
    for time in range(400):
        tracker.update(time % 2, time=time)
    untouched = tracker.copy()
    tracker.update(1, time=400, count=300)
    assert tracker.alarm
    assert tracker.drift_exceeded
    tracker.update(0, time=400, count=300)
    tracker.update(1, time=401)
    untouched.update(0.5, time=400, count=600)
    untouched.update(1, time=401)
    assert not tracker.drift_exceeded
    assert_array_equal(tracker.lower, untouched.lower)


def test_without_times_each_row_is_a_round():
    log = random_log(3).with_columns(time=pl.int_range(pl.len()))
    options = {"drift": db.Drift(1e-3), "history": True}
    timed = db.track(log, "signal", time="time", **options)
    assert db.track(log, "signal", **options).equals(timed.drop("time"))


def test_a_channel_with_guess_and_slip_above_one_reverses_the_signal():
    log = random_log(4)
    options = {"drift": db.Drift(1e-4), "history": True}
    straight = db.track(log, "signal", guess=0.2, slip=0.1, **options)
    reverse = db.track(log.select(x=1 - pl.col("signal")), "x", guess=0.8, slip=0.9, **options)
    assert_allclose(
        reverse.select("estimate", "lower", "upper"),
        straight.select("estimate", "lower", "upper"),
        atol=1e-6,
    )


def test_a_quiet_stream_loses_the_fall_below_and_gains_the_rise_above():
    tracker = db.Tracker(drift=db.Drift(rise=2e-5, fall=1e-5))
    tracker.update_many([0, 1] * 500, time=range(1000))
    later = tracker.read(time=1999)
    assert later.lower[1] == pytest.approx(tracker.lower[1] - 0.01)
    assert later.upper[1] == pytest.approx(tracker.upper[1] + 0.02)
    assert later.lower[0] == pytest.approx(tracker.lower[0] - 0.02)
    assert tracker.read(time=1e9).upper.tolist() == [1, 1]


def test_an_infinite_rate_leaves_its_side_trivial_even_at_age_zero():
    tracker = db.Tracker(NOISY, drift=db.Drift(rise=math.inf, fall=0))
    tracker.update(0.5, time=0, count=10_000)
    assert tracker.upper[1] == 1
    assert 0.38 < tracker.lower[1] < 3 / 7
    assert tracker.read(time=1e12).lower[1] == tracker.lower[1]


def test_after_an_alarm_the_band_restarts_from_later_windows_only():
    signals = [0] * 600 + [1] * 1400
    history = db.track({"signal": signals}, "signal", drift=db.Drift(0), history=True)
    (alarm,) = history["drift_exceeded"].arg_true()
    assert 600 < alarm < 640
    assert history["lower", "upper", "visits", "drift_exceeded"].row(alarm) == (
        0,
        1,
        alarm + 1,
        True,
    )
    assert (history["upper"][alarm:] == 1).all()
    assert history["lower"][-1] > 0.97
    assert db.track({"signal": signals}, "signal", drift=db.Drift(0))["drift_exceeded"].item()


def test_fresh_events_after_a_long_gap_give_nearly_their_own_band():
    log = {"time": [*range(1000), *range(10**7, 10**7 + 20)], "signal": [1, 0, 0, 1, 1] * 204}
    options = {"signal": "signal", "time": "time", "drift": db.Drift(1e-6)}
    both = db.track(log, **options)
    fresh = db.track({name: column[1000:] for name, column in log.items()}, **options)
    assert both["lower"].item() == pytest.approx(fresh["lower"].item(), abs=0.03)
    assert both["upper"].item() == pytest.approx(fresh["upper"].item(), abs=0.03)


def test_the_round_after_an_alarm_gives_a_band_and_the_estimate_never_waited_for_it():
    days = {"day": range(12), "n": [4000] * 11 + [40_000], "k": [400] * 10 + [1400, 14_000]}
    options = {"positives": "k", "count": "n", "time": "day", "drift": db.Drift(1e-3)}
    history = db.track(days, **options, history=True)
    assert history["drift_exceeded"].arg_true().to_list() == [10]
    assert 0.335 < history["lower"][-1] < 0.35 < history["upper"][-1] < 0.365
    assert db.track(days, **options)["last_alarm"].item() == 10
    events = db.track({"s": [0] * 3000 + [1] * 12}, "s", drift=db.Drift(0), history=True)
    assert (events["estimate"] > events["upper"]).any()


def test_recent_since_is_when_the_recent_visits_began():
    signals = [0, 0, 0, 1] * 300 + [1] * 300
    log = {"time": [7 + 3 * (row // 5) for row in range(1500)], "signal": signals}
    history = db.track(log, "signal", time="time", history=True)
    starts = history["visits"] - history["recent_visits"]
    assert starts[-1] > 1000
    assert history["recent_since"].to_list() == [log["time"][start] for start in starts]


def test_a_null_is_no_visit_but_moves_the_clock():
    tracker = db.Tracker(drift=db.Drift(1e-4))
    tracker.update_many([0, 1] * 200)
    lower = tracker.lower[1]
    tracker.update_many([None, math.nan] * 50)
    assert tracker.visits == 400
    assert tracker.lower[1] == pytest.approx(lower - 0.01)


def test_signal_rates_that_the_channel_cannot_give_raise_an_alarm_or_void_the_band():
    log = {"signal": [0] * 500}
    assert db.track(log, "signal", channel=NOISY, drift=db.Drift(1e-5))["drift_exceeded"].item()
    assert db.track(log, "signal", channel=NOISY).select("recent_lower", "recent_upper").row(0) == (
        0,
        1,
    )


def test_a_trillion_visits_keep_their_precision():
    tracker = db.Tracker(drift=db.Drift(0))
    for day in range(10):
        tracker.update(1, time=day, count=3 * 10**10)
        tracker.update(0, time=day, count=7 * 10**10)
    assert 0.2999 < tracker.lower[1] < 0.3 < tracker.upper[1] < 0.3001
    assert tracker.visits == 10**12
