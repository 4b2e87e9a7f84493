"""The compiled band against its slow reference, and each rule that the guarantee rests on."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import driftband as db
from driftband.kernels import layout
from driftband.kernels.band import bounds
from tests.core import reference

NOISY = db.Channel.guess_slip(0.2, 0.1)


def random_log(seed, rows=700, tie=0.0, jump=False, per_row=False, scores=False):
    random = np.random.default_rng(seed)
    time = np.cumsum((random.random(rows) >= tie) * random.integers(1, 4, rows))
    guess, slip = np.full(rows, 0.2), np.full(rows, 0.1)
    if per_row:
        guess, slip = random.uniform(0, 0.3, (2, rows)) + 0.6 * (random.random(rows) < 0.3)
    truth = np.where(jump & (np.arange(rows) > rows // 2), 0.95, 0.15)
    rate = guess + (1 - guess - slip) * truth
    signal = random.binomial(4, rate) / 4 if scores else 1.0 * (random.random(rows) < rate)
    return pl.DataFrame({"time": time, "signal": signal, "guess": guess, "slip": slip})


def both(log, per_row=False, **drift):
    rates = {"guess": "guess", "slip": "slip"} if per_row else {"channel": NOISY}
    ours = db.track(log, "signal", time="time", drift=db.Drift(**drift), history=True, **rates)
    rounds, slow = reference.history([reference.visit(*row) for row in log.iter_rows()], **drift)
    return ours, np.array(rounds, float), slow


@given(
    seed=st.integers(0, 1000),
    tie=st.sampled_from([0, 0.6, 0.97]),
    flags=st.tuples(st.booleans(), st.booleans(), st.booleans()),
    rates=st.sampled_from([(0, 0), (1e-4, 1e-4), (3e-3, 1e-5), (math.inf, 0), (1e-3, math.inf)]),
    exponent=st.sampled_from([1, 0.5]),
)
def test_the_band_is_the_reference(seed, tie, flags, rates, exponent):
    jump, per_row, scores = flags
    log = random_log(seed, 400, tie, jump, per_row, scores)
    ours, slow, _ = both(log, per_row, rise=rates[0], fall=rates[1], exponent=exponent)
    assert_array_equal(ours["drift_exceeded"], slow[:, 2])
    assert_allclose(ours.select("lower", "upper"), slow[:, :2], atol=2e-4)


def test_the_band_is_the_reference_once_short_windows_have_retired():
    for tie in (0, 0.9):
        ours, slow, _ = both(random_log(5, 2600, tie, jump=True), rise=1e-4, fall=1e-4)
        assert_allclose(ours.select("lower", "upper", "drift_exceeded"), slow, atol=2e-4)
        assert slow[:, 2].sum() == 1


def test_a_channel_that_the_signals_flatly_contradict_leaves_a_finite_estimate():
    result = db.track({"signal": [1] * 5000}, "signal", guess=0.001, slip=0.99, history=True)
    assert result["estimate"].is_between(0, 1).all()


def test_rounding_only_ever_widens_the_band():
    ours, slow, _ = both(random_log(0), rise=0, fall=0)
    assert (ours["lower"].to_numpy() <= slow[:, 0]).all()
    assert (ours["upper"].to_numpy() >= slow[:, 1]).all()


@pytest.mark.parametrize("rate", [0, 1e-4, 1e-2])
def test_the_windows_together_spend_at_most_the_whole_risk(rate):
    slow = both(random_log(1, 1500), rise=rate, fall=rate)[2]
    assert 0.45 < 0.3 + sum(slow.shares.values()) < 1
    for level in range(layout.LEVELS):
        assert sum(dict(zip(*bounds.tilts(level), strict=True)).values()) == pytest.approx(1)


@pytest.mark.parametrize("per_row", [False, True])
@pytest.mark.parametrize("tie", [0, 0.9])
def test_recent_bounds_are_those_of_one_window_that_ends_now(per_row, tie):
    log = random_log(2, 900, tie, jump=True, per_row=per_row)
    rates = {"guess": "guess", "slip": "slip"} if per_row else {"channel": NOISY}
    row = db.track(log, "signal", time="time", **rates).row(0, named=True)
    slow = reference.history([reference.visit(*row) for row in log.iter_rows()])[1]
    candidates = []
    for level in range(1, 6):
        index = 900 // (8 << level) - 1
        window = slow.since(index * (8 << level))
        if len(window) == row["recent_visits"]:
            low, high = reference.window_bounds(
                window, 0.025 * reference.rounded_down(slow.shares[level, index]), level, True
            )
            candidates.append((max(low, 0), min(high, 1)))
    assert 100 < row["recent_visits"] < 520
    assert pytest.approx((row["recent_lower"], row["recent_upper"]), abs=2e-4) in candidates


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
    assert history.row(alarm)[2:] == (0, 1, alarm + 1, True)
    assert (history["upper"][alarm:] == 1).all()
    assert history["lower"][-1] > 0.97
    assert db.track({"signal": signals}, "signal", drift=db.Drift(0))["drift_exceeded"].item()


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
