"""Seeded simulations: the band covers on the worst allowed paths, and is narrow all the same.

The band misses far less often than its confidence allows, so a test against the stated risk would
pass with most of the union bound lost. These tests hold it to its measured rates and widths.
"""

import math

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

import driftband as db
from benchmarks import bands
from benchmarks.bands import DIRECT, NOISY, missed, tracked

ERASING = db.Channel([[0.6, 0.1], [0.1, 0.6], [0.3, 0.3]])
MERGING = db.Channel([[0.9, 0.2, 0.2], [0.1, 0.8, 0.8]])
CASES = bands.COVERAGE_CASES | {
    "Hölder": {"path": "ramp", "drift": db.Drift(0.01, exponent=0.5)},
    "Rises faster than it falls": {"path": "ramp", "drift": db.Drift(rise=1e-3, fall=1e-4)},
    "Bursts": {"path": "ramp", "drift": db.Drift(2e-4), "visits": "bursts", "visit_rate": 0.3},
    "More signals than actions": {"path": "ramp", "drift": db.Drift(2e-4), "channel": ERASING},
    "Never falls": {"path": "jump", "drift": db.Drift(rise=math.inf, fall=0), "channel": NOISY},
    "Two actions look alike": {"path": "ramp", "drift": db.Drift(2e-4), "channel": MERGING},
}
# The share of runs whose look back ever misses at a confidence of 0.5, from 10,000 runs of 1,000
# rounds on seeds 1 to 10. Then the mean widths at 0.95, forward and looking back, on seed 0.
MEASURED = {
    "Constant, Drift(0)": (0.033, 0.1108, 0.05857),
    "Constant, Drift(1e-4)": (0.02, 0.2156, 0.1567),
    "Fastest allowed, one way": (0.027, 0.1454, 0.08927),
    "Fastest allowed, back and forth": (0.04, 0.4698, 0.2845),
    "Rare: 0.002 to 0.01": (0.006, 0.02107, 0.007818),
    "5 actions, noisy, fastest allowed": (0.03, 0.1651, 0.1064),
    "Visits and drift react to signals": (0.025, 0.5828, 0.4254),
    "Hölder": (0.009, 0.4406, 0.3465),
    "Rises faster than it falls": (0.034, 0.343, 0.1744),
    "Bursts": (0.029, 0.384, 0.2272),
    "More signals than actions": (0.033, 0.3936, 0.2438),
    "Never falls": (0.028, 0.635, 0.3022),
    "Two actions look alike": (0.017, 0.5982, 0.5387),
}
# At a confidence of 0.95, about 0.3% of runs miss, and under 1% in the worst of these cases.
USUAL_RATE = 0.005
# How often luck alone would take a count of misses past its limit, at the rate given.
LUCK = 0.001


def assert_rarely_misses(history):
    misses = missed(history)
    assert misses.sum() <= binom.isf(LUCK, len(misses), USUAL_RATE)


def pinned(width):
    """Close enough that twice the risk takes nearly every width outside it."""
    return pytest.approx(width, rel=0.01)


@pytest.mark.parametrize("name", CASES)
def test_misses_come_at_their_measured_rate(name):
    # A weak confidence makes misses common enough to count.
    case, runs = CASES[name], 1000
    log = db.simulate(1000, streams=runs, **case)
    back = tracked(log, case.get("channel", DIRECT), case["drift"], look_back=True, confidence=0.5)
    fewest, most = binom.interval(1 - 2 * LUCK, runs, MEASURED[name][0])
    assert fewest <= missed(back).sum() <= most


@pytest.mark.parametrize("name", CASES)
def test_few_runs_ever_miss_and_a_look_back_is_narrower(name):
    case = CASES[name]
    log = db.simulate(3000, streams=200, **case)
    forward, back = (
        tracked(log, case.get("channel", DIRECT), case["drift"], look_back=b) for b in (False, True)
    )
    assert_rarely_misses(back)
    assert (back["lower"] >= forward["lower"]).all()
    assert (back["upper"] <= forward["upper"]).all()
    widths = [(history["upper"] - history["lower"]).mean() for history in (forward, back)]
    assert widths == pinned(MEASURED[name][1:])


def test_the_simulation_does_catch_a_band_that_is_too_narrow():
    log = db.simulate(3000, streams=100, path="ramp", drift=db.Drift(2e-4))
    assert missed(tracked(log, DIRECT, db.Drift(2e-5))).mean() > 0.9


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
    assert_rarely_misses(history.with_columns(truth=0.25 + pl.col("time") * 2e-3))
    assert bands.second_half_width(history, 150) == pinned(0.2636)


def test_recent_bounds_cover_the_average_of_their_window_on_any_path():
    log = db.simulate(3000, streams=200, path="sine", drift=db.Drift(2e-3), channel=NOISY)
    history = db.track(log, "signal", by="stream", channel=NOISY, history=True)
    sums = np.r_[0, log.filter(stream=0)["truth"].cum_sum()]
    visits, length = history["visits"].to_numpy(), history["recent_visits"].to_numpy()
    history = history.rename({"recent_lower": "lower", "recent_upper": "upper"})
    assert_rarely_misses(
        history.with_columns(truth=(sums[visits] - sums[visits - length]) / length)
    )
    assert bands.second_half_width(history.rename({"visits": "time"}), 3000) == pinned(0.3883)


@pytest.mark.parametrize(("pairs", "width"), [(30, 0.5797), (100, 0.4186), (1000, 0.2131)])
def test_a_channel_from_pairs_widens_the_band_and_still_covers(pairs, width):
    random, drift = np.random.default_rng(pairs), db.Drift(1e-5)
    log = db.simulate(5000, streams=100, path="ramp", drift=drift, channel=NOISY)
    counts = [random.multinomial(pairs, NOISY.matrix.T) for _ in range(100)]
    measured = tracked(log, dict(enumerate(map(db.Channel.from_confusion, counts))), drift)
    assert_rarely_misses(measured)
    exact, wider = (
        bands.second_half_width(h, 5000) for h in (tracked(log, NOISY, drift), measured)
    )
    assert exact < wider == pinned(width)


@pytest.mark.parametrize(("guess", "slip", "width"), [(0.1, 0.15, 0.2923), (0.3, 0.05, 0.3315)])
def test_intervals_on_guess_and_slip_cover_every_channel_inside_them(guess, slip, width):
    declared, drift = db.Channel.guess_slip((0.1, 0.3), (0.05, 0.15)), db.Drift(0)
    log = db.simulate(
        4000, streams=200, path="constant", channel=db.Channel.guess_slip(guess, slip)
    )
    history = tracked(log, declared, drift)
    assert_rarely_misses(history)
    assert bands.second_half_width(history, 4000) == pinned(width)


def test_after_a_jump_one_alarm_comes_soon_and_the_band_recovers():
    log = db.simulate(6000, streams=200, path="jump", start=0.2, end=0.6)
    history = tracked(log, DIRECT, db.Drift(1e-5))
    alarms = history.filter("drift_exceeded").select("stream", alarm="time")
    assert alarms["stream"].n_unique() == 200 >= alarms.height - 2  # a false one is allowed too
    assert 3000 < alarms["alarm"].median() < 3150
    assert (history["lower"] <= history["upper"]).all()
    later = history.join(alarms, on="stream").filter(pl.col("time") >= pl.col("alarm"))
    assert_rarely_misses(later)
    assert bands.second_half_width(history, 11_000) == pinned(0.1013)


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
    ("case", "width"), [(0, 0.1411), (1, 0.3304), (2, 0.1439), (4, 0.01466), (5, 0.197)]
)
def test_widths_are_pinned_and_beat_the_theorem_twice(case, width):
    ours, theorem, *_ = bands.width_case(*bands.WIDTH_CASES[case][1:], visits=600_000)
    assert ours == pinned(width)
    assert theorem > 2 * ours
