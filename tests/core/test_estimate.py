"""The estimate is accurate, and its likely range is neither too narrow nor too wide."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

import driftband as db
from benchmarks import accuracy, accuracy_counts, fit_estimate
from benchmarks.accuracy import LIKELY, NOISY, geometric_mean, wilson
from benchmarks.accuracy_counts import likely
from driftband.core.forecasts import chance_above
from driftband.kernels import blocks, layout
from driftband.kernels.forecast import elementary, fitted
from driftband.kernels.runtime import lanes, memory

WEEK = np.array([0.08, 0.09, 0.1, 0.1, 0.11, 0.16, 0.2])
VOLUMES = np.array([9, 10, 10, 10, 9, 4, 3]) * 1000


def latest(signals, **options):
    return db.track(pl.DataFrame({"s": signals}), "s", **options).select(LIKELY).row(0)


def coverage(table, truth):
    return ((table["estimate_low"] <= truth) & (table["estimate_high"] >= truth)).mean()


def width(table):
    return (table["estimate_high"] - table["estimate_low"]).mean()


@pytest.mark.parametrize(
    ("case", "most"),
    [
        ("Two actions, direct", 0.92),
        ("Guess 0.2, slip 0.1", 1),
        ("Rare: the same paths × 0.05", 1.1),
        ("Rounds of 10 events", 1),
        ("3 actions", 1.05),
    ],
)
def test_it_beats_the_best_windows_in_hindsight_on_held_out_paths(case, most):
    found = accuracy.measure(accuracy.held_out, *accuracy.CASES[case], runs={5000: 3})
    assert geometric_mean(found.error / found.window_error) < most
    assert geometric_mean(found.interval / found.window_interval) < most + 0.05
    assert 0.83 < found.covered.mean() < 0.97


def test_the_look_back_is_closer_and_its_range_covers(monkeypatch):
    # The peer is not needed here, and only the benchmarks extra installs it.
    monkeypatch.setattr(accuracy, "_adwin", lambda signals, _: np.zeros((len(signals), 1)))
    found = accuracy.measure(accuracy.held_out, NOISY, runs={3000: 2}, in_full=True)
    assert geometric_mean(found.look_back_error / found.error) < 0.7
    assert 0.85 < found.look_back_covered.mean() < 0.98


def test_an_action_that_is_never_seen_has_a_narrow_range():
    random = np.random.default_rng(0)
    for _ in range(20):
        log = pl.DataFrame({"move": random.choice(["paper", "scissors"], 300, p=[0.3, 0.7])})
        found = db.track(log, "move", actions=["paper", "rock", "scissors"], history=True)
        assert found.filter(action="rock")["estimate_high"][100:].max() < 0.15


def test_one_large_round_reads_much_as_wilson_does():
    estimate, low, high = likely(np.array([0]), np.array([300]), np.array([2000]))[:, 0]
    assert estimate == pytest.approx(0.15, abs=1e-3)
    assert 0.9 < (high - low) / np.ptp(wilson(0.15, 2000)) < 1.5


def test_the_range_leans_away_from_the_ends_and_mirrors():
    estimate, low, high = latest([0] * 40)
    assert low < 0.002 and estimate < 0.02 < high < 0.12
    assert latest([1] * 40) == pytest.approx((1 - estimate, 1 - high, 1 - low), abs=1e-4)


@pytest.mark.parametrize("scores", [[0.125, 0.13, 0.1425], [0.9], [0.97, 0.95], [0.6, 0.5, 0.7]])
def test_a_few_partial_scores_read_near_their_mean(scores):
    assert latest(scores)[0] == pytest.approx(np.mean(scores), abs=0.05)


def test_scatter_is_learned_and_only_where_there_is_some():
    random, tests, days = np.random.default_rng(0), np.full(300, 50_000), np.arange(300)
    rates = 0.1 + random.normal(0, 0.015, 300)
    estimate, low, high = likely(days, random.binomial(tests, rates), tests)[:, 50:]
    assert np.std(estimate) < 0.4 * np.std(rates)
    assert np.mean((low < 0.1) & (high > 0.1)) > 0.85
    _, low, high = likely(days, random.binomial(tests, 0.1, 300), tests)[:, 50:]
    assert np.mean(high - low) < 0.6 * np.ptp(wilson(0.1, 50_000))


def test_large_rounds_follow_a_jump_at_once():
    rates, tests = np.repeat([0.1, 0.3], 60), np.full(120, 20_000)
    estimate = likely(np.arange(120), np.random.default_rng(0).binomial(tests, rates), tests)[0]
    assert np.abs(estimate - rates)[60:].max() < 0.015


def weeks(count, random):
    days = np.arange(7 * count)
    return days, random.binomial(VOLUMES[days % 7], WEEK[days % 7]), VOLUMES[days % 7]


def test_a_cycle_leaves_the_pooled_rate_of_a_week():
    days, positives, tests = weeks(20, np.random.default_rng(0))
    dates, pooled = [date(2025, 1, 6) + timedelta(int(d)) for d in days], WEEK @ VOLUMES / 55_000
    estimate, low, high = likely(dates, positives, tests, "7d")[:, 35:]
    assert np.abs(estimate - pooled).max() < 0.005
    assert np.mean((low < pooled) & (pooled < high)) > 0.85 and np.mean(high - low) < 0.015
    assert np.abs(likely(dates, positives, tests)[0, 35:] - pooled).max() > 0.02


def test_a_cycle_of_single_events_at_random_times_and_many_actions():
    random = np.random.default_rng(0)
    times = np.sort(random.uniform(0, 30, 15_000))
    first = 0.4 + 0.25 * np.sin(2 * np.pi * times)
    letters = np.where(
        random.random(len(times)) < first, "a", random.choice(["b", "c"], len(times))
    )
    log, errors = pl.DataFrame({"time": times, "letter": letters}), []
    for cycle in (1, None):
        history = db.track(log, "letter", time="time", cycle=cycle, history=True)
        errors.append((history.filter(action="a")["estimate"][5000:] - 0.4).abs().mean())
    assert errors[0] < 0.03 and errors[1] > 0.1


def test_a_cycle_beats_the_best_window_of_whole_weeks():
    runs = accuracy_counts.simulated(5000, 0.05, 7, 7, repeats=1)
    ours, covered, theirs, _ = np.transpose(list(runs))
    assert geometric_mean(ours / theirs) < 0.6 and covered.mean() > 0.75


def test_a_cycle_goes_on_to_the_bit_from_a_saved_state(tmp_path):
    log = pl.DataFrame(weeks(6, np.random.default_rng(0)), ["day", "positives", "tests"])
    options = {"positives": "positives", "count": "tests", "time": "day", "cycle": 7}
    tracker = db.KeyedTracker(**options)
    tracker.update(log[:17])
    tracker.save(tmp_path / "state")
    tracker = db.KeyedTracker.load(tmp_path / "state")
    tracker.update(log[17:])
    assert tracker.latest().select(LIKELY).equals(db.track(log, **options).select(LIKELY))


def test_the_range_widens_while_a_stream_is_quiet_and_a_long_gap_is_forgotten():
    tracker = db.Tracker()
    tracker.update_many(np.random.default_rng(0).random(2000) < 0.2, time=range(2000))
    readings = [tracker.read(1999 + wait) for wait in (0, 100, 2000, 10**6)]
    widths = [reading.estimate_high[1] - reading.estimate_low[1] for reading in readings]
    assert widths == sorted(set(widths)) and widths[0] < 0.12 and widths[-1] > 0.6
    tracker.update_many([1, 1, 0, 1, 1] * 2, time=range(10**6, 10**6 + 10))
    assert tracker.estimate[1] > 0.65


def steady(streams, visits, rate, random):
    signals = (random.random((streams, visits)) < rate).ravel() * 1
    return pl.DataFrame({"key": np.arange(streams).repeat(visits), "s": signals})


def test_the_range_carries_the_doubt_of_a_channel_from_few_pairs():
    random = np.random.default_rng(0)
    errors = random.binomial(100, [0.2, 0.1], (60, 2))
    measured = {
        key: db.Channel.from_confusion([[100 - guesses, guesses], [slips, 100 - slips]])
        for key, (guesses, slips) in enumerate(errors)
    }
    tests = np.full(60, 10**6)
    log = pl.DataFrame({"key": range(60), "k": random.binomial(tests, 0.41), "n": tests})
    table = db.track(log, positives="k", count="n", by="key", channel=measured)
    assert 0.8 < coverage(table, 0.3) < 1 and width(table) < 0.17


@pytest.mark.parametrize(("guess", "slip"), [(0.15, 0.15), (0.25, 0.05)])
def test_the_range_reaches_the_corners_of_a_channel_within_intervals(guess, slip):
    rate, channel = (
        guess + (1 - guess - slip) * 0.3,
        db.Channel.guess_slip((0.15, 0.25), (0.05, 0.15)),
    )
    rounds = np.array([[0], [round(rate * 10**6)], [10**6]])
    _, low, high = likely(*rounds, channel=channel)[:, 0]
    assert low - 0.01 < 0.3 < high + 0.01 and high - low < 0.16


def test_a_channel_per_row_and_partial_credit_have_ranges_that_fit():
    random = np.random.default_rng(0)
    guess = random.uniform(0, 0.4, (200, 300))
    log = steady(200, 300, guess + (0.9 - guess) * 0.6, random).with_columns(guess=guess.ravel())
    table = db.track(log, "s", by="key", guess="guess", slip=0.1)
    assert coverage(table, 0.6) > 0.88 and width(table) < 0.4
    whole = db.track(steady(200, 300, 0.6, random), "s", by="key")
    scores = log.with_columns(s=random.binomial(8, 0.6, len(log)) / 8)
    partial = db.track(scores, "s", by="key", channel=db.Channel.direct())
    assert partial["estimate"].mean() == pytest.approx(0.6, abs=0.015)
    assert coverage(partial, 0.6) > 0.88 and width(partial) < 0.75 * width(whole)


@given(
    gap=st.sampled_from([1e-5, 0.05, 0.7, 1]),
    cycle=st.sampled_from([None, 1e13]),
    rounds=st.lists(
        st.tuples(
            st.sampled_from([1e-3, 1, 1, 1e6, 1e12]),
            st.sampled_from([0, 1e-9, 0.3, 1]),
            st.sampled_from([1, 1, 2, 17, 10**6, 10**12]),
        ),
        min_size=1,
        max_size=60,
    ),
)
def test_any_rounds_give_an_estimate_inside_its_range(gap, cycle, rounds):
    waits, rates, tests = np.array(rounds).T
    times = np.cumsum(waits) + np.arange(len(waits))
    channel = db.Channel.guess_slip((1 - gap) / 2, (1 - gap) / 2)
    estimate, low, high = likely(times, np.floor(rates * tests), tests, cycle, channel=channel)
    assert ((low >= 0) & (low <= estimate) & (estimate <= high) & (high <= 1)).all()


def test_the_chance_of_being_above_a_limit_agrees_with_the_range():
    found = chance_above(*np.array([[0.2], [0.15], [0.3]]), np.array([0.15, 0.2, 0.3]))
    assert found == pytest.approx([0.95, 0.5, 0.05])


def test_the_largest_binary_state_fits_in_local_scratch():
    sizes = layout.PER_ROW._replace(has_cycle=True)
    assert layout.slots(blocks.state_type(sizes)) <= memory.LOCAL_SLOTS


def test_the_vector_functions_agree_with_numpy():
    @njit
    def apply(values):
        given = lanes.load(values, 0)
        lanes.store(values, 0, elementary.log(given))
        lanes.store(values, lanes.SLOTS, elementary.exp(0.0 - given))
        lanes.store(values, 2 * lanes.SLOTS, elementary.cosine(given))

    x = np.geomspace(1e-3, 21, lanes.WIDTH)
    apply(values := lanes.pack([x, x, x]))
    logs, exponentials, cosines = values.view(np.float32).reshape(3, -1)
    assert logs == pytest.approx(np.log(x), rel=1e-5)
    assert exponentials == pytest.approx(np.exp(-x), rel=1e-4)
    assert cosines == pytest.approx(np.cos(2 * np.pi * x), abs=3e-4)


def test_the_fitting_script_writes_the_constants_as_they_stand(tmp_path, monkeypatch):
    text, copied = Path(fitted.__file__).read_text(encoding="utf-8"), tmp_path / "fitted.py"
    copied.write_text(text, encoding="utf-8")
    monkeypatch.setattr(fitted, "__file__", str(copied))
    fit_estimate.write(fit_estimate.to_vector(fitted.CONSTANTS))
    assert copied.read_text(encoding="utf-8") == text
