"""What an event costs with audits, a cycle or `settle`, when the log is ten times as large.

python -m benchmarks.scaling [audits] [cycle] [settle]
"""

import argparse
from collections.abc import Iterator
from copy import copy
from datetime import date
from functools import partial

import numpy as np
import polars as pl

import driftband as db
from benchmarks.timing import cpu_seconds, print_table

ROWS_A_DAY = 20  # in each stream
#: Keys and days: the usual size, then ten times each.
SIZES = (200, 100), (200, 1000), (2000, 100)
COLUMNS = {"signal": "flag", "by": "key", "time": "day"}
AUDITS = {"truth": "truth", "audit_rate": 0.05}


def log_of(keys: int, days: int) -> pl.DataFrame:
    """A judge's flags in order of time, with the truth of one in twenty."""
    random, size = np.random.default_rng(0), keys * days * ROWS_A_DAY
    truth = random.random(size) < 0.2
    return pl.DataFrame(
        {
            "key": random.integers(keys, size=size),
            "day": np.datetime64(date(2024, 1, 1)) + np.arange(days).repeat(keys * ROWS_A_DAY),
            "flag": (truth ^ (random.random(size) < 0.1)).astype(int),
            "truth": np.where(random.random(size) < 0.05, truth, np.nan),
        },
        nan_to_null=True,
    ).cast({"truth": int})


def whole(log: pl.DataFrame, **options) -> float:
    """CPU seconds an event, as for the other jobs."""
    return cpu_seconds(partial(db.track, log, **COLUMNS, **options), 3) / log.height


def in_deliveries(log: pl.DataFrame, days: int, **options) -> float:
    """A `KeyedTracker` that is given so many days at a time, and read after each delivery."""
    number = pl.col("day").rank("dense") // days
    deliveries = log.with_columns(number=number).partition_by("number")

    def job() -> None:
        tracker = db.KeyedTracker(**COLUMNS, **options)
        for delivery in deliveries:
            tracker.update(delivery)
            tracker.latest()

    return cpu_seconds(job, 3) / log.height


def last_days(log: pl.DataFrame, **options) -> float:
    """A daily job on totals, in the log's last ten days. It has had all the earlier ones."""
    totals = log.group_by("day", "key").agg(flags=pl.sum("flag"), rows=pl.len())
    # Ten copies of each stream, or a call's fixed cost would hide any growth.
    totals = pl.concat(totals.with_columns(pl.col("key") * 10 + digit) for digit in range(10))
    deliveries = totals.sort("day", "key").partition_by("day")
    begun = db.KeyedTracker(positives="flags", count="rows", by="key", time="day", **options)
    begun.update(pl.concat(deliveries[:-10]))

    def job() -> None:
        tracker = copy(begun)
        for delivery in deliveries[-10:]:
            tracker.update(delivery)
            tracker.latest()

    return cpu_seconds(job, 3) / pl.concat(deliveries[-10:])["rows"].sum()


JOBS = {
    "audits": {
        "`track`, history": partial(whole, history=True, **AUDITS),
        "`KeyedTracker`, ten days at a time": partial(in_deliveries, days=10, **AUDITS),
    },
    "cycle": {
        "`track`, history": partial(whole, history=True, cycle="7d"),
        "`KeyedTracker`, ten days at a time": partial(in_deliveries, days=10, cycle="7d"),
    },
    "settle": {
        "`KeyedTracker`, at once": partial(in_deliveries, days=10_000, settle="14d"),
        "`KeyedTracker`, ten days at a time": partial(in_deliveries, days=10, settle="14d"),
        "`KeyedTracker`, a day's totals at a time": partial(last_days, settle="14d"),
    },
}


def rows(features: list[str]) -> Iterator[tuple[str, ...]]:
    logs = [log_of(*size) for size in SIZES]
    for feature in features:
        for name, cost_on in JOBS[feature].items():
            usual, *larger = map(cost_on, logs)
            yield feature, name, f"{usual * 1e9:.0f}", *(f"{each / usual:.2f}" for each in larger)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", default=list(JOBS))
    header = "Feature", "Interface", "CPU ns an event", "Ten times the days", "Ten times the keys"
    print_table(header, rows(parser.parse_args().features))
