from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import driftband as db
from benchmarks.cycles import PATHS, without_cycle
from driftband.core.clock import Clock
from driftband.core.drift import as_duration
from driftband.tracking.cycles import find_cycle
from driftband.tracking.run import Run
from driftband.tracking.settings import settings_of

START, HOUR = datetime(2024, 1, 1), timedelta(hours=1)


def found(log, **options):
    """What `track` would mention, and what `check` finds."""
    run = Run(settings_of(signal="signal", time="at", **options))
    quick = find_cycle(run.read(log), run.streams.clock)
    return quick and quick.duration, db.check(log, "signal", time="at", **options).cycle


def totals(step, rounds, cycle, keys=1):
    """Two rows a round, on a walk with scatter, and higher in the first third of each cycle."""
    random = np.random.default_rng(0)
    steps = np.arange(rounds)
    odds = np.cumsum(random.normal(0, 0.03, rounds)) + random.normal(-2, 0.1, (keys, rounds))
    odds += 0.4 * (steps * (step / as_duration(cycle)) % 1 < 0.3)
    positives = random.binomial(2000, 1 / (1 + np.exp(-odds.ravel())))
    log = pl.DataFrame({"key": np.repeat(range(keys), rounds), "step": np.tile(steps, keys)})
    log = log.with_columns(at=START + pl.col("step") * step)
    both = [log.with_columns(signal=s, n=n) for s, n in ((1, positives), (0, 2000 - positives))]
    return pl.concat(both)


@pytest.mark.parametrize(
    ("step", "rounds", "cycle", "keys"),
    [
        (24 * HOUR, 140, "7d", 1),
        (24 * HOUR, 200, "7d", 300),
        (HOUR, 500, "1d", 1),
        (HOUR, 10_000, "7d", 1),
        (HOUR / 60, 1500, "1h", 1),
        (168 * HOUR, 520, "365.25d", 1),
    ],
)
def test_a_cycle_of_the_calendar_is_found_in_totals(step, rounds, cycle, keys):
    assert found(totals(step, rounds, cycle, keys), by="key", count="n") == (cycle, cycle)


@pytest.mark.parametrize(("step", "cycle"), [(24 * HOUR, "10d"), (24 * HOUR, "3d"), (HOUR, "5h")])
def test_check_finds_other_lengths(step, cycle):
    assert found(totals(step, 600, cycle), count="n") == (None, cycle)


def test_the_week_is_found_across_a_change_of_the_clocks_and_named():
    log = totals(24 * HOUR, 365, "7d")
    log = log.with_columns(pl.col("at").dt.replace_time_zone("Europe/London"))
    assert "--cycle 7d" in " ".join(str(db.check(log, "signal", time="at", count="n")).split())


def test_a_short_storm_does_not_hide_the_week():
    log = totals(24 * HOUR, 210, "7d")
    storm = pl.Series(np.tile(np.random.default_rng(0).uniform(1, 40, 210), 2))
    is_stormy = pl.col("step").is_between(20, 50) & (pl.col("signal") == 1)
    log = log.with_columns(n=pl.when(is_stormy).then((pl.col("n") * storm).round()).otherwise("n"))
    assert found(log, count="n") == ("7d", "7d")


@pytest.fixture(scope="module")
def events():
    random = np.random.default_rng(0)
    log = pl.DataFrame({"days": random.uniform(0, 200, 50_000), "draw": random.random(50_000)})
    return log.with_columns(
        at=START + pl.duration(seconds=(86_400 * pl.col("days")).cast(pl.Int64))
    ).with_columns(weekend=pl.col("at").dt.weekday() > 5)


def test_the_week_is_found_in_single_events_with_many_labels(events):
    third = pl.when(pl.col("draw") < 0.2 + 0.25 * pl.col("weekend")).then(2)
    log = events.with_columns(signal=third.otherwise(pl.int_range(pl.len()) % 2))
    assert found(log) == ("7d", "7d")


def test_a_weekly_mix_of_keys_or_of_channels_is_no_cycle(events):
    log = events.with_columns(guess=0.4 * pl.col("weekend"))
    log = log.with_columns(signal=pl.col("draw") < 0.3 + 0.7 * pl.col("guess"))
    assert found(log) == ("7d", "7d")
    assert found(log, by="weekend") == found(log, guess="guess", slip=0) == (None, None)


@pytest.mark.parametrize("path", PATHS)
def test_no_cycle_is_found_in_trends_walks_jumps_or_scatter(path):
    random = np.random.default_rng(0)
    for rows in (without_cycle(path, random) for _ in range(40)):
        assert find_cycle(rows, Clock("dates"), thorough=True) is None


def test_logs_with_nothing_to_go_on_have_no_cycle():
    log = totals(24 * HOUR, 100, "7d")
    assert db.check(log, "signal", time="step", count="n").cycle is None
    for bare in (log.head(3), log.with_columns(signal=1), log.with_columns(at=START)):
        assert found(bare, count="n") == (None, None)
