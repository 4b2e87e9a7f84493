"""The one pass against slow code that shares nothing with it."""

import math
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import driftband as db

TILTS = 6 * 0.5 ** np.arange(16)
SHARES = 1 / (1 + (np.arange(16) / 8) ** 4)


def share(index):
    return 6 / ((index + 6) * (index + 7))


def ceiling(total, count, risk):
    costs = -np.log(risk * SHARES / SHARES.sum())
    return (np.expm1(-(TILTS * total + costs) / count) / np.expm1(-TILTS)).min()


def bounded(stretch, risk):
    """The lower and upper bounds, and the mean time."""
    time, signal, count, guess = stretch.T
    gaps, visits, total = count * (0.9 - guess), count.sum(), count @ signal
    means = 1 - ceiling(visits - total, visits, risk), ceiling(total, visits, risk)
    lower, upper = ((visits * mean - count @ guess) / gaps.sum() for mean in means)
    lower, upper = max(lower, 0), min(upper, 1)
    return *((lower, upper) if lower <= upper else (0, 1)), gaps @ time / gaps.sum()


def least_drift(rows, all_rows, exponent):
    stretches = [rows[:0]]
    for time in np.unique(rows[rows[:, 2] > 0, 0]):
        if stretches[-1][:, 2].sum() >= 16:
            stretches.append(rows[:0])
        stretches[-1] = np.vstack([stretches[-1], rows[rows[:, 0] == time]])
    least, level = 0, 0
    while len(stretches) > 1:
        octave = math.ceil(math.log2(sum(math.ceil(size / 2**level) for size in all_rows)))
        risk = 0.01 / 2 * share(level) * share(octave) / 2**octave
        bounds = [bounded(stretch, risk) for stretch in stretches]
        for (i, one), (j, other) in combinations(enumerate(bounds), 2):
            if j - i < 8:
                moved = max(other[0] - one[1], one[0] - other[1])
                least = max(least, moved / (other[2] - one[2]) ** exponent)
        stretches = [np.vstack(stretches[i : i + 2]) for i in range(0, len(stretches), 2)]
        level += 1
    return least


@given(
    seed=st.integers(0, 1000),
    rows=st.integers(20, 300),
    size=st.sampled_from([3, 20, 10**4]),
    exponent=st.sampled_from([0.5, 1]),
)
def test_each_streams_least_drift_is_the_references(seed, rows, size, exponent):
    random = np.random.default_rng(seed)
    key, time = random.integers(2, size=rows), random.integers(rows, size=rows)
    count, guess = random.poisson(size, rows), random.uniform(0, 0.2, rows)
    rate = guess + (0.9 - guess) * (1 + np.sin(8 * time / rows + key)) / 2
    signal = random.binomial(count, rate) / np.maximum(count, 1)
    log = pl.DataFrame({"key": key, "time": time, "signal": signal, "n": count, "guess": guess})
    options = {"by": "key", "time": "time", "count": "n", "guess": "guess", "slip": 0.1}
    result = db.check(log, "signal", drift=db.Drift(1, exponent=exponent), **options)
    for stream, visits, least in result.streams.iter_rows():
        own = log.filter(key=stream).drop("key").to_numpy()
        assert visits == own[:, 2].sum()
        assert least == pytest.approx(least_drift(own, np.bincount(key), exponent), 1e-3, 1e-5)


def test_a_suppressed_count_proves_only_what_every_value_in_it_would():
    def least_drift_after(cell):
        days = {"day": range(400), "positive": [cell] * 200 + ["9"] * 200, "tests": [100] * 400}
        return db.check(days, positives="positive", count="tests", time="day").drift_lower

    assert least_drift_after("2") > least_drift_after("<5") > least_drift_after("<10") == 0
