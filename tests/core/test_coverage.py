"""Seeded simulations: the band covers on the worst allowed paths, and is narrow all the same."""

import math

import numpy as np
import polars as pl
import pytest

import driftband as db
from benchmarks import accuracy, bands
from benchmarks.bands import DIRECT, NOISY, missed, tracked

ERASING = db.Channel([[0.6, 0.1], [0.1, 0.6], [0.3, 0.3]])
CASES = bands.COVERAGE_CASES | {
    "Hölder": {"path": "ramp", "drift": db.Drift(0.01, exponent=0.5)},
    "Rises faster than it falls": {"path": "ramp", "drift": db.Drift(rise=1e-3, fall=1e-4)},
    "Bursts": {"path": "ramp", "drift": db.Drift(2e-4), "visits": "bursts", "visit_rate": 0.3},
    "More signals than actions": {"path": "ramp", "drift": db.Drift(2e-4), "channel": ERASING},
    "Never falls": {"path": "jump", "drift": db.Drift(rise=math.inf, fall=0), "channel": NOISY},
}


@pytest.mark.parametrize("name", CASES)
def test_few_runs_ever_miss_and_a_look_back_is_narrower(name):
    case = CASES[name]
    log = db.simulate(3000, streams=200, **case)
    forward, back = (
        tracked(log, case.get("channel", DIRECT), case["drift"], look_back=b) for b in (False, True)
    )
    assert missed(forward).mean() <= missed(back).mean() <= 0.05
    assert (back["lower"] >= forward["lower"]).all()
    assert (back["upper"] <= forward["upper"]).all()
    assert back["estimate"].is_between(back["lower"], back["upper"]).all()
    widths = [(history["upper"] - history["lower"]).mean() for history in (forward, back)]
    assert widths[1] < 0.9 * widths[0] < 0.7


def test_the_simulation_does_catch_a_band_that_is_too_narrow():
    log = db.simulate(3000, streams=100, path="ramp", drift=db.Drift(2e-4))
    assert missed(tracked(log, DIRECT, db.Drift(2e-5))).mean() > 0.9


def test_a_weak_confidence_is_honoured_too():
    log = db.simulate(3000, streams=300, path="constant")
    assert 0 < missed(tracked(log, DIRECT, db.Drift(0), confidence=0.5)).mean() <= 0.5


def test_tied_rounds_with_a_channel_per_row_are_covered():
    random, drift = np.random.default_rng(0), db.Drift(2e-3)
    log = db.simulate(3000, streams=200, path=0.25 + np.arange(3000) // 20 * 2e-3)
    guess, slip = random.uniform(0, 0.3, (2, log.height)) + 0.6 * (random.random(log.height) < 0.5)
    signal = random.random(log.height) < np.where(log["hidden"], 1 - slip, guess)
    log = log.with_columns(time=(pl.col("time") - 1) // 20, signal=signal, guess=guess, slip=slip)
    history = db.track(
        log,
        "signal",
        by="stream",
        time="time",
        guess="guess",
        slip="slip",
        drift=drift,
        history=True,
    )
    assert missed(history.with_columns(truth=0.25 + pl.col("time") * 2e-3)).mean() <= 0.05
    assert bands.second_half_width(history, 150) < 0.45


def test_recent_bounds_cover_the_average_of_their_window_on_any_path():
    log = db.simulate(3000, streams=200, path="sine", drift=db.Drift(2e-3), channel=NOISY)
    history = db.track(log, "signal", by="stream", channel=NOISY, history=True)
    sums = np.r_[0, log.filter(stream=0)["truth"].cum_sum()]
    visits, length = history["visits"].to_numpy(), history["recent_visits"].to_numpy()
    history = history.rename({"recent_lower": "lower", "recent_upper": "upper"})
    assert (
        missed(history.with_columns(truth=(sums[visits] - sums[visits - length]) / length)).mean()
        <= 0.05
    )
    assert bands.second_half_width(history.rename({"visits": "time"}), 3000) < 0.5


@pytest.mark.parametrize("pairs", [30, 100, 1000])
def test_a_channel_from_pairs_widens_the_band_and_still_covers(pairs):
    random, drift = np.random.default_rng(pairs), db.Drift(1e-5)
    log = db.simulate(5000, streams=100, path="ramp", drift=drift, channel=NOISY)
    counts = [random.multinomial(pairs, NOISY.matrix.T) for _ in range(100)]
    measured = tracked(log, dict(enumerate(map(db.Channel.from_confusion, counts))), drift)
    assert missed(measured).mean() <= 0.05
    exact, width = (
        bands.second_half_width(h, 5000) for h in (tracked(log, NOISY, drift), measured)
    )
    assert exact < width < exact + 4 / math.sqrt(pairs)


def test_intervals_on_guess_and_slip_cover_every_channel_inside_them():
    declared, drift = db.Channel.guess_slip((0.1, 0.3), (0.05, 0.15)), db.Drift(0)
    for guess, slip in ((0.1, 0.15), (0.3, 0.05)):
        log = db.simulate(
            4000, streams=100, path="constant", channel=db.Channel.guess_slip(guess, slip)
        )
        history = tracked(log, declared, drift)
        assert missed(history).mean() <= 0.05
        assert bands.second_half_width(history, 4000) < 0.45


def test_after_a_jump_one_alarm_comes_soon_and_the_band_recovers():
    log = db.simulate(6000, streams=200, path="jump", start=0.2, end=0.6)
    history = tracked(log, DIRECT, db.Drift(1e-5))
    alarms = history.filter("drift_exceeded").select("stream", alarm="time")
    assert sorted(alarms["stream"]) == list(range(200))
    assert 3000 < alarms["alarm"].median() < 3150
    assert (history["lower"] <= history["upper"]).all()
    later = history.join(alarms, on="stream").filter(pl.col("time") >= pl.col("alarm"))
    assert missed(later).mean() <= 0.05
    assert bands.second_half_width(history, 11_000) < 0.15


def test_a_look_back_carries_nothing_across_an_alarm():
    log = pl.DataFrame({"signal": [0] * 600 + [1] * 1400})
    back = db.track(log, "signal", drift=db.Drift(0), look_back=True)
    (alarm,) = back["drift_exceeded"].arg_true()
    assert back.select("lower", "upper").row(alarm) == (0, 1)
    assert back["upper"][0] < 0.03
    assert back["lower"][alarm + 1] > 0.97


def test_a_look_back_swaps_rise_and_fall():
    log = pl.DataFrame({"signal": [0.5, 0.5], "time": [0, 1000], "count": [1, 10**8]})
    back = db.track(
        log,
        "signal",
        time="time",
        count="count",
        drift=db.Drift(rise=2e-4, fall=1e-4),
        look_back=True,
    )
    assert back.select("lower", "upper").row(0) == pytest.approx((0.3, 0.6), abs=1e-3)


@pytest.mark.parametrize(
    ("case", "width"), [(0, 0.139), (1, 0.315), (2, 0.139), (4, 0.0145), (5, 0.197)]
)
def test_widths_are_pinned_and_beat_the_theorem_twice(case, width):
    ours, theorem, *_ = bands.width_case(*bands.WIDTH_CASES[case][1:], visits=600_000)
    assert ours == pytest.approx(width, rel=0.06)
    assert theorem > 2 * ours


@pytest.mark.parametrize(
    ("case", "most"),
    [
        ("Two actions, direct", 0.92),
        ("Guess 0.2, slip 0.1", 1),
        ("Rounds of 10 events", 1),
        ("3 actions", 1.05),
    ],
)
def test_the_estimate_keeps_up_with_the_best_window_in_hindsight(case, most):
    ratios = accuracy.ratios(
        *accuracy.CASES[case], runs={5000: 3}, peers=[accuracy.best_window_error]
    )
    assert accuracy.geometric_mean(ratios) < most
