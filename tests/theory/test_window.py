import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from driftband import Channel, DriftbandError
from driftband.theory import WindowTracker
from tests.theory.cases import TALL, THREE, assume, draw, flips, naive_estimate

STEPS = st.lists(st.tuples(st.integers(0, 6), st.none() | st.integers(0, 2)), max_size=80)


@given(STEPS, st.integers(1, 30), st.sampled_from([TALL, THREE]), st.integers(1, 20))
def test_single_and_chunked_updates_match_the_definition(steps, window, channel, chunk):
    times, signals = np.cumsum([gap for gap, _ in steps]), [signal for _, signal in steps]
    events = list(zip(times, signals, strict=True))
    single, chunked = (WindowTracker(channel, window=window) for _ in range(2))
    for row, (time, signal) in enumerate(events):
        single.update(signal, time=time)
        estimate, visits = naive_estimate(channel, events[: row + 1], time, window)
        assert single.estimate == approx(estimate, abs=1e-9)
        assert single.window_visits == visits
    for start in range(0, len(events), chunk):
        chunked.update_many(signals[start : start + chunk], time=times[start : start + chunk])
        chunked = pickle.loads(pickle.dumps(chunked))
    assert chunked.estimate.tolist() == single.estimate.tolist()


@pytest.mark.parametrize(("optimal", "expected"), [(False, 0.455321), (True, 0.453488)])
def test_known_estimates_with_more_signals_than_actions(optimal, expected):
    tracker = WindowTracker(TALL, window=1, optimal=optimal)
    for signal, count in enumerate([5, 2, 3]):
        tracker.update(signal, time=1, count=count)
    assert tracker.estimate[1] == approx(expected, abs=5e-7)


def test_projection_can_worsen_one_coordinate():
    channel = Channel.randomized_response(0.25, actions=["a", "b", "c"])
    tracker = WindowTracker(channel, window=40)
    tracker.update_many(np.repeat(["a", "b", "c"], [15, 17, 8]))
    assert channel.pseudoinverse @ [15, 17, 8] / 40 == approx([0.5, 0.7, -0.2])
    assert tracker.estimate == approx([0.4, 0.6, 0])


def test_an_empty_window_means_uniform_signals_not_uniform_actions():
    tracker = WindowTracker(Channel.guess_slip(0.25, 0.1), window=2)
    assert tracker.estimate[1] == approx(0.25 / 0.65)
    tracker.update_many([0.3, 1, None, math.nan])
    assert (tracker.window_visits, tracker.estimate[1]) == (0, approx(0.25 / 0.65))


@pytest.mark.parametrize("kind", [list, np.array, iter])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_scores_are_partial_credit(order, kind):
    tracker = WindowTracker(Channel.direct(order), window=2)
    tracker.update_many(kind([0.1, 0.9, True]))
    assert tracker.estimate[order.index(1)] == approx(0.95)


def test_memory_follows_the_window():
    tracker = WindowTracker(flips(0), window=10)
    for _ in range(5000):
        tracker.update(1)
    assert len(pickle.dumps(tracker)) < 4000


@pytest.mark.parametrize("channel", [flips(0.1), THREE])
def test_theorem_1_covers_the_fastest_drift_with_adaptive_visits(channel):
    horizon, size = 100_000, len(channel.actions)
    truth = np.zeros((horizon, size))
    truth[:, 1] = 0.25 + np.arange(horizon) / horizon / 2
    truth[:, 0] = 1 - truth[:, 1]
    random, worst = np.random.default_rng(0), 0
    for _ in range(10):
        tracker = WindowTracker(channel, window=assume(0.5, horizon))
        signals = draw(random, truth @ channel.matrix.T)
        visited = random.random(horizon) < 0.5
        # A visit that shows signal 1 is always followed up.
        visited[1:] |= (visited & (signals == 1))[:-1]
        for part in np.array_split(np.flatnonzero(visited), 100):
            tracker.update_many(signals[part], time=part + 1)
            now = truth[part[-1]]
            assert (tracker.lower <= now).all() and (now <= tracker.upper).all()
            if part[-1] >= tracker.window:
                worst = max(worst, np.linalg.norm(tracker.estimate - now))
    assert tracker.choice.radius / 5 < worst < tracker.choice.radius
    assert tracker.upper[0] - tracker.estimate[0] == approx(tracker.choice.half_width)


def test_no_band_without_the_visits_that_were_declared():
    tracker = WindowTracker(flips(0), window=assume(1, 100_000))
    tracker.update_many(np.ones(1000), time=np.arange(1, 100_000, 100))
    assert (tracker.lower.tolist(), tracker.upper.tolist()) == ([0, 0], [1, 1])
    inadmissible = WindowTracker(flips(0.375), window=assume(0.05))
    inadmissible.update(1, time=1, count=10**6)
    assert inadmissible.lower.tolist() == [0, 0]
    assert not hasattr(WindowTracker(flips(0), window=5), "lower")
    with pytest.raises(DriftbandError, match="exactly known channel"):
        WindowTracker(Channel.guess_slip((0.1, 0.2), 0.1), window=assume())


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        (lambda t: t.update("x", time=9), "'x' is not one of"),
        (lambda t: t.update(1, time=4), "before 5"),
        (lambda t: t.update(1, time=6.5), "whole number of a round"),
        (lambda t: t.update(1), "give each event its round"),
        (lambda t: t.update(1, time=1005), "spans 1,001 rounds"),
        (lambda t: t.update(1, time=6, count=-1), "count must"),
        (lambda t: t.update_many(np.array([1, 2]), time=[6, 7]), "Row 1.*2 is not one of"),
        (lambda t: t.update_many([1, 1], time=[7, 6]), "Row 1.*before 7"),
        (lambda t: t.update_many([1, 1], time=[7]), "each of the 2 signals"),
    ],
)
def test_a_bad_event_changes_nothing(feed, message):
    tracker = WindowTracker(flips(0), window=assume())
    tracker.update(0, time=5)
    with pytest.raises(DriftbandError, match=message):
        feed(tracker)
    assert (tracker.time, tracker.window_visits, tracker.estimate[0]) == (5, 1, 1)
