"""How soon alerts come, beside a CUSUM that is told the answer, and a seven-day Wilson rule.

Run as ``python -m benchmarks.alerts``.
"""

import numpy as np
import polars as pl

import driftband as db
from benchmarks.timing import print_table

DAYS, CHANGE, RISK, RUNS = 365, 200, 0.05, 2000
# Events a day; the rate before, the limit, and the rate after.
CASES = [
    (80, 0.15, 0.2, 0.24),
    (80, 0.15, 0.2, 0.28),
    (80, 0.15, 0.2, 0.4),
    (2000, 0.45, 0.5, 0.51),
    (10, 0.3, 0.5, 0.7),
    (500, 0.001, 0.002, 0.005),
    (500, 0.001, 0.002, 0.015),
    (20_000, 0.008, 0.01, 0.011),
]


def ours(positives, each, limit):
    log = pl.DataFrame(
        {
            "run": np.arange(RUNS).repeat(DAYS),
            "day": np.tile(np.arange(DAYS), RUNS),
            "k": positives.ravel(),
            "n": each,
        }
    )
    found = db.track(log, positives="k", count="n", by="run", time="day", above=limit, history=True)
    return found["alert"].to_numpy().reshape(RUNS, DAYS)


def cusum(positives, each, limit, new):
    steps = positives * np.log(new / limit) + (each - positives) * np.log((1 - new) / (1 - limit))
    walk = steps.cumsum(axis=1)
    return walk - np.minimum(np.minimum.accumulate(walk, axis=1), 0)


def wilson(positives, each, limit):
    """Whether the last seven days' 95% interval lies above the limit."""
    so_far = positives.cumsum(axis=1)
    week = so_far - np.pad(so_far, ((0, 0), (7, 0)))[:, :DAYS]
    size = each * np.minimum(np.arange(1, DAYS + 1), 7)
    return week - size * limit > 1.96 * np.sqrt(size * limit * (1 - limit))


def delay(alerts):
    """Mean days of the new rate until an alert. A run with none counts all that it had."""
    return (np.c_[alerts[:, CHANGE:], np.ones(RUNS, bool)].argmax(axis=1) + 1).mean()


def rows():
    random = np.random.default_rng(0)
    for each, old, limit, new in CASES:
        level = random.binomial(each, limit, (RUNS, DAYS))
        rising = random.binomial(each, np.where(np.arange(DAYS) < CHANGE, old, new), (RUNS, DAYS))
        threshold = np.quantile(cusum(level, each, limit, new).max(axis=1), 1 - RISK)
        own, told = (
            delay(ours(rising, each, limit)),
            delay(cusum(rising, each, limit, new) > threshold),
        )
        yield (
            f"{each:,}",
            f"{old:g} to {new:g}; {limit:g}",
            f"{ours(level, each, limit).any(axis=1).mean():.1%}",
            f"{own:.1f}",
            f"{own / told:.2f}",
            f"{delay(wilson(rising, each, limit)):.1f}",
            f"{wilson(level, each, limit).any(axis=1).mean():.0%}",
        )


if __name__ == "__main__":
    header = "Events a day", "Rate; limit", "False alerts", "Delay", "÷ CUSUM's"
    print_table([*header, "Wilson's delay", "Its false alerts"], rows())
