"""How fast the probabilities certainly move, and how fast they probably do."""

import math

import polars as pl

from driftband.checking.log import Log
from driftband.checking.verdicts import Finding

# Slopes between averages understate the steepest one.
_MARGIN = 1.5


def speeds_of(stretches: pl.DataFrame, log: Log) -> pl.DataFrame:
    """For each stream, certified lower bounds on its rise and fall, and a suggested drift."""
    pace = log.drift_of(1)
    per_unit = 1 / pace.per_tick()[0]
    lower, upper, when = pl.col("lower"), pl.col("upper"), pl.col("when")
    if len(log.channels[0].actions) == 2:
        stretches = stretches.filter(pl.col("action") == 1)
    series = pl.struct("stream", "scale", "action")
    slopes = []
    for lag in (1, 2, 3, 4, 6, 8, 12, 16, 32, 64):
        span = (when - when.shift(lag)) ** pace.exponent / per_unit
        rise, fall = (lower - upper.shift(lag)) / span, (lower.shift(lag) - upper) / span
        paired = stretches.with_columns(rise=rise, fall=fall, is_pair=series == series.shift(lag))
        slopes.append(paired.filter("is_pair", pl.max_horizontal("rise", "fall") > 0))
    moved = (
        pl.concat(slopes)
        .group_by("stream")
        .agg(pl.max("rise", "fall"), steepest=((pl.col("rise") - pl.col("fall")).abs() / 2).max())
    )
    # Where no change shows, a drift as large as the whole stream's uncertainty could be hiding.
    length = (pl.max("last") - pl.min("first")) ** pace.exponent / per_unit
    hidden = (upper - lower).min() / length
    return (
        stretches.filter("whole")
        .group_by("stream")
        .agg(pl.first("visits").cast(pl.Int64), hidden=hidden.replace(math.inf, None))
        .join(moved, on="stream", how="left")
        .with_columns(
            pl.col("rise", "fall").fill_null(0).clip(0),
            suggested=pl.coalesce(_MARGIN * pl.col("steepest"), "hidden"),
        )
        .sort("stream")
    )


def drift_finding(speeds: pl.DataFrame, log: Log) -> Finding:
    """Whether some stream moves faster than declared."""
    drift = log.run.settings.drift
    if drift is None:
        return Finding("drift", None, "No drift was declared.")
    broken = speeds.filter((pl.col("rise") > drift.rise) | (pl.col("fall") > drift.fall))
    declared = f"the declared drift ({drift.describe(log.unit)})"
    if broken.is_empty():
        return Finding("drift", False, f"Nothing contradicts {declared}.")
    worst = broken.sort(pl.max_horizontal("rise", "fall")).row(-1, named=True)
    if where := log.whose(worst["stream"]):
        where = f" in {broken.height:,} of {speeds.height:,} streams, most of all{where}"
    return Finding("drift", True, f"The probability moves faster than {declared}{where}.")
