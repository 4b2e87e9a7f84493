import copy
import math
import os
import pickle
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import driftband as db
from driftband.kernels.runtime.jit import kernel
from driftband.kernels.runtime.simplex import project

NOISY = db.Channel.guess_slip(0.2, 0.1)
DRIFT = db.Drift(1e-3)


def fed(signals=(0, 1, 1) * 30, **options):
    tracker = db.Tracker(NOISY, **options)
    tracker.update_many(signals, time=range(len(signals)))
    return tracker


def test_a_new_tracker_knows_nothing():
    tracker = db.Tracker(db.Channel.direct(["a", "b", "c", "d"]), drift=DRIFT)
    assert_allclose(
        [tracker.lower, tracker.estimate, tracker.upper], [[0] * 4, [0.25] * 4, [1] * 4]
    )
    assert tracker.visits == 0


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ({"signal": 1, "time": 3}, "time 3 is before 89"),
        ({"signal": 2, "time": 99}, "The signal 2 is not one of the known signals: 0, 1"),
        ({"signal": [1], "time": 99}, "not one of the known"),
        ({"signal": "maybe", "time": 99}, "not one of the known"),
        ({"signal": 1, "time": math.nan}, "finite"),
        ({"signal": 1, "time": math.inf}, "finite"),
        ({"signal": 1, "time": 10**400}, "finite"),
        ({"signal": 1}, "this has no times"),
        ({"signal": 1, "time": date(2020, 1, 1)}, "one kind of clock"),
        ({"signal": 1, "time": 99, "count": -1}, "whole number"),
        ({"signal": 1, "time": 99, "count": 1.5}, "whole number"),
        ({"signal": 1, "time": 99, "count": 2**48}, "past the limit"),
        ({"signal": 1, "time": 99, "guess": 0.3}, "begin with the first"),
    ],
)
def test_a_late_or_invalid_event_changes_nothing(event, message):
    tracker = fed(drift=DRIFT)
    before = pickle.dumps(tracker), tracker.estimate.tolist()
    with pytest.raises(db.DriftbandError, match=message):
        tracker.update(**event)
    assert (pickle.dumps(tracker), tracker.estimate.tolist()) == before


def test_several_events_are_taken_all_or_none():
    tracker = fed(drift=DRIFT)
    with pytest.raises(db.DriftbandError):
        tracker.update_many([1, 1, 5], time=100)
    assert tracker.visits == 90


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))]
)
def test_a_copy_goes_on_alike_and_alone(clone):
    tracker = fed(drift=DRIFT)
    twin = clone(tracker)
    assert_array_equal(twin.upper, tracker.upper)
    twin.update_many([1] * 50, time=range(89, 139))
    assert tracker.visits == 90
    tracker.update_many([1] * 50, time=range(89, 139))
    assert_array_equal([twin.estimate, twin.lower], [tracker.estimate, tracker.lower])


def test_readings_are_the_callers_own():
    tracker = fed(drift=DRIFT)
    kept, values = tracker.estimate, tracker.estimate.tolist()
    tracker.lower[:] = 9
    tracker.update(0, time=100)
    assert kept.tolist() == values
    assert tracker.lower.max() < 1


def test_an_estimate_never_has_a_certified_name():
    with pytest.raises(db.DriftbandError, match="recent_lower"):
        fed().lower  # noqa: B018
    assert not hasattr(fed(drift=DRIFT), "recent_upper")
    assert fed().recent_visits == 90
    assert_array_equal(fed().recent_lower, fed().read().recent_lower)
    assert fed().read().lower is None


def test_reading_ahead_changes_nothing_and_reading_back_is_refused():
    tracker = fed(drift=DRIFT)
    before = pickle.dumps(tracker)
    assert tracker.read(time=150).lower[1] < tracker.lower[1]
    assert pickle.dumps(tracker) == before
    with pytest.raises(db.DriftbandError, match="has reached 89"):
        tracker.read(time=5)


@pytest.mark.parametrize(
    "first",
    [
        date(2024, 1, 1),
        datetime(2024, 1, 1),
        datetime(2024, 1, 1, tzinfo=UTC),
        timedelta(),
        pd.Timestamp("2024-01-01"),
        np.datetime64("2024-01-01", "ns"),
    ],
)
def test_every_kind_of_date_counts_days_alike(first):
    tracker = db.Tracker(NOISY, drift=db.Drift(1e-3, per="1d"))
    day = np.timedelta64(1, "D") if isinstance(first, np.datetime64) else timedelta(1)
    tracker.update_many((0, 1, 1) * 30, time=[first + i * day for i in range(90)])
    assert_allclose(tracker.lower, fed(drift=DRIFT).lower)


@pytest.mark.parametrize(
    ("drift", "time", "message"),
    [
        (DRIFT, date(2024, 1, 1), "needs a unit of time"),
        (db.Drift(0.1, per="1d"), 5, "plain numbers"),
        (db.Drift(0.1, per="1d"), None, "needs the time"),
        (db.Drift.lipschitz(1, horizon=100), None, "needs the time"),
    ],
)
def test_a_drift_must_suit_the_clock(drift, time, message):
    with pytest.raises(db.DriftbandError, match=message):
        db.Tracker(drift=drift).update(1, time)


def test_state_grows_with_the_logarithm_of_the_visits():
    sizes = [fed([1, 0] * n, drift=DRIFT)._streams.pool.state(0).nbytes for n in (500, 8000)]
    assert sizes[0] < 1100
    assert sizes[1] - sizes[0] <= 256


def test_the_estimate_of_a_long_constant_stream_keeps_sharpening():
    signals = np.random.default_rng(0).random(4_000_000) < 0.3
    assert db.track({"s": signals}, "s")["estimate"].item() == pytest.approx(0.3, abs=1e-3)


@kernel
def projected(vector, lower, upper):
    project(vector, lower, upper)


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_projection_is_one_shift_within_the_limits(seed, size):
    random = np.random.default_rng(seed)
    inside, vector = random.dirichlet(np.ones(size)), random.normal(0, 1, size)
    lower, upper = inside * random.random(size), np.minimum(inside + random.random(size) / 3, 1)
    shifts = np.sort(np.r_[vector - lower, vector - upper])[::-1]
    shift = np.interp(1, np.clip(vector - shifts[:, None], lower, upper).sum(axis=1), shifts)
    expected = np.clip(vector - shift, lower, upper)
    projected(vector, lower, upper)
    assert_allclose(vector, expected, atol=1e-10)


SCRIPT = """
import driftband as db
for size in (2, 3):
    channel = db.Channel.randomized_response(0.8, actions=range(size))
    log = db.simulate(300, streams=2, channel=channel)
    log = log.with_columns(time=log["time"] // 2)
    for options in ({"history": True}, {"look_back": True, "drift": db.Drift(1e-3)}):
        table = db.track(log, "signal", by="stream", time="time", channel=channel, **options)
        print(*table.to_numpy().ravel())
"""


def test_the_kernels_mean_the_same_without_compilation():
    outputs = [
        subprocess.run(
            [sys.executable, "-c", SCRIPT],
            env=os.environ | {"NUMBA_DISABLE_JIT": off},
            capture_output=True,
            text=True,
            check=True,
        ).stdout.split()
        for off in "01"
    ]
    assert len(outputs[0]) > 10_000
    assert_allclose(*np.array(outputs, float), atol=1e-4)
