"""Shorten histories, a piece at a time, without narrowing a band or losing an alarm."""

from functools import cached_property

import numpy as np
import polars as pl

from driftband.kernels import thinning as kernels
from driftband.report.buckets import AT_END, AT_ENDS, BLANK, Grid, merged, of_rounds
from driftband.tables.keys import number_rows

#: The most buckets that a series keeps, give or take one. A few series alone keep more.
BUCKETS, _FINE_BUCKETS, _FEW_SERIES = 512, 2048, 20
#: So many series keep them all, however many others there are.
FAVOURED = 500
_SHARED_BUCKETS = 500_000
# Before this many visits, an estimate is mostly its prior and noise.
_SETTLED_VISITS = 20
# In log odds, where 0.04 is one point at 50%. A change counts from a tenth of its series' largest,
# within these limits, so that neither a trifle nor a wiggle on a large wave is told as news.
_LEAST_CHANGE = 0.04, 0.4
# Rounds that have fewer events than this, on average, are pooled into dots of at least so many.
_FULL_ROUND, _POOLED_EVENTS, _POOLED_DOTS = 10, 30, 100
_SPAN = ("series", "start", "end")
_STANDING = ("visits", "alarms", "alerts", "peak", "trough")


class Thinner:
    """Takes `Layout.rows` in any order, in memory that grows with the series, not the rounds."""

    def __init__(self) -> None:
        self._kept = BLANK.select(_SPAN)

    @cached_property
    def buckets(self) -> pl.DataFrame:
        """In order of time within each series, whose rows lie together."""
        return _completed(self._kept)

    def add(self, rows: pl.DataFrame) -> "Thinner":
        """Take more rounds."""
        if (new := of_rounds(rows)).is_empty():
            return self
        parts = self._kept, new
        numbers, firsts = number_rows(pl.concat([part["series"] for part in parts]).to_frame())
        owners, count = np.split(numbers, [self._kept.height]), len(firsts)
        share = _FINE_BUCKETS if count <= _FEW_SERIES else BUCKETS
        share = min(max(_SHARED_BUCKETS // count, 1), share)
        wanted = _SPAN + _STANDING if share < BUCKETS else _SPAN
        spans = merged([_only(part, wanted) for part in parts], owners, count)
        most = np.full(count, share)
        if share < BUCKETS:
            most[_favoured(spans)] = BUCKETS
        grid = Grid(spans, most)
        slots = [grid.slots(part, own) for part, own in zip(parts, owners, strict=True)]
        self._kept = merged(parts, slots, grid.count).drop("slot")
        vars(self).pop("buckets", None)
        return self

    def summary(self) -> pl.DataFrame:
        """A row per series: when it was first and last seen, and its alarms and alerts.

        `halfway` is its estimate in mid-history.
        """
        buckets = self.buckets
        numbers, count = _runs(buckets["series"])
        wanted = _only(self._kept, (*_SPAN, "rounds", "alarms", "alerts"))
        spans = _completed(merged([wanted], [numbers], count))
        middle = ((spans["start"] + spans["end"]) / 2).gather(numbers)
        early = buckets.select("series", "end", "visits", halfway="estimate").filter(
            pl.col("end") <= middle, pl.col("visits") >= _SETTLED_VISITS
        )
        halfway = early.filter(pl.col("series").ne_missing(pl.col("series").shift(-1)))
        return spans.select(
            "series",
            "rounds",
            pl.col("alarms", "alerts").fill_null(0).cast(pl.Int64),
            first_seen="start",
            last_seen="end",
        ).join(halfway.select("series", "halfway"), on="series", how="left")

    def changes(self, cycle: float | None = None) -> pl.DataFrame:
        """Each series' rises and falls, the latest first: two moments whose bands lie apart.

        `peak` is the lower bound at `peak_at`, `trough` the upper at `trough_at`, and `moved` how
        far the one lies above the other. With a `cycle`, a level must hold for that long, so that
        the pattern itself is not told as change.
        """
        ends = self.buckets.select("series", "peak", "peak_at", "trough", "trough_at")
        if cycle is not None:
            ends = _lasting(self.buckets, cycle)
        reach = ends.group_by("series").agg(pl.max("peak"), pl.min("trough"))
        least = (_log_odds("peak") - _log_odds("trough")) / 10
        reach = reach.filter(pl.col("peak") > pl.col("trough"))
        ends = ends.join(reach.select("series", least=least.clip(*_LEAST_CHANGE)), on="series")
        bounds = pl.concat(
            ends.select("series", "least", level=name, at=f"{name}_at", side=pl.lit(side, pl.Int64))
            for side, name in enumerate(("trough", "peak"))
        )
        bounds = bounds.drop_nulls().sort("series", "at", "side")
        walk = bounds.select(
            pl.col("series").is_first_distinct(),
            "side",
            _log_odds("level") * (2 * pl.col("side") - 1),
            "least",
        )
        legs = kernels.swings(*(column.to_numpy(writable=True) for column in walk))[::-1]
        is_rise = walk["side"].to_numpy()[legs[:, 1]] == 1
        peaks, troughs = (bounds[np.where(is_rise, legs[:, i], legs[:, 1 - i])] for i in (1, 0))
        return peaks.select("series", peak="level", peak_at="at").with_columns(
            trough=troughs["level"],
            trough_at=troughs["at"],
            moved=peaks["level"] - troughs["level"],
        )

    def points(
        self, series: pl.Series, *, most: int | None = None, decimals: int = 4
    ) -> pl.DataFrame:
        """What to draw for these series, whose positions become `owner`. Bands round outward.

        A bucket gives a point at each of its ends, and `run` changes across a long gap. Rows with
        no `run` are marks: `alarms` counts those in a bucket, an alert lasts `until` a time, and
        `raw` is the share of hits among some `tries`.
        """
        owners = series.alias("series").to_frame().with_row_index("owner")
        buckets = self._kept.join(owners, on="series", maintain_order="left")
        buckets = buckets.drop("series").rename({"owner": "series"})
        if most is not None and buckets.height:
            numbers, count = _runs(buckets["series"])
            grid = Grid(merged([buckets.select(_SPAN)], [numbers], count), most)
            buckets = merged([buckets], [grid.slots(buckets, numbers)], grid.count)
        buckets = _completed(buckets).cast({"series": pl.UInt32})
        span = (pl.col("end").max() - pl.col("start").min()).over("series")
        gap = pl.col("start") - pl.col("end").shift().over("series")
        # Nothing is known of a long pause, so no band is drawn across it.
        is_break = (gap > span / 60) & (gap > 8 * span / pl.col("rounds").sum().over("series"))
        buckets = buckets.with_columns(
            *outward(decimals),
            pl.col("alarms").cast(pl.Int64),
            owner="series",
            run=is_break.fill_null(False).cum_sum().over("series"),
            score=pl.col("score") / pl.col("rounds"),
        )
        shared = ("owner", "run", "lower", "upper", *AT_END)
        firsts = buckets.filter(pl.col("start") < pl.col("end")).select(
            *shared, *(pl.col(f"first_{name}").alias(name) for name in AT_ENDS), x="start"
        )
        lasts = buckets.select(*shared, *AT_ENDS, "score", x="end")
        alarms = buckets.filter(pl.col("alarms") > 0).select("owner", "alarms", x="first_alarm")
        return (
            pl.concat([lasts, firsts, alarms, _alerts(buckets), _dots(buckets)], how="diagonal")
            .with_columns(pl.col(*AT_ENDS, *AT_END, "score", "raw").round_sig_figs(decimals))
            .sort("owner", "x", maintain_order=True)
        )


def _only(buckets: pl.DataFrame, names: tuple[str, ...]) -> pl.DataFrame:
    return buckets[[name for name in names if name in buckets]]


def _completed(buckets: pl.DataFrame) -> pl.DataFrame:
    """With every column that buckets can have, and null for what is missing."""
    lacking = (pl.lit(None, pl.Float64).alias(c.name) for c in BLANK if c.name not in buckets)
    return buckets.fill_nan(None).with_columns(lacking)


def _runs(series: pl.Series) -> tuple[np.ndarray, int]:
    """A number for each run of equal values, and how many there are."""
    numbers = series.rle_id().to_numpy(writable=True)
    return numbers, int(numbers[-1]) + 1 if len(numbers) else 0


def _favoured(spans: pl.DataFrame) -> pl.Series:
    """The series with alerts or alarms, then those that moved most, then the busiest."""
    moved = (pl.col("peak") - pl.col("trough")).clip(0)
    order = [pl.col("alerts") > 0, pl.col("alarms"), moved, pl.col("visits"), ~pl.col("series")]
    return _completed(spans).top_k(FAVOURED, by=order)["slot"]


def _lasting(buckets: pl.DataFrame, cycle: float) -> pl.DataFrame:
    """At each bucket's end, the bounds that hold throughout the cycle before it."""
    steps = (pl.col("end") - pl.min("start").over("series")) * 1000 / cycle
    ends = buckets.with_columns(step=steps.cast(pl.Int64)).select(
        "series",
        "step",
        peak=pl.col("lower").rolling_min_by("step", "1000i").over("series"),
        trough=pl.col("upper").rolling_max_by("step", "1000i").over("series"),
        peak_at="end",
        trough_at="end",
    )
    return ends.filter(pl.col("step") >= 1000)


def _log_odds(name: str) -> pl.Expr:
    share = pl.col(name).clip(1e-12, 1 - 1e-12)
    return (share / (1 - share)).log()


def _alerts(buckets: pl.DataFrame) -> pl.DataFrame:
    if not buckets["alerts"].sum():
        return pl.DataFrame(schema={"until": pl.Float64})
    is_raised = pl.col("alerts") > 0
    raised = buckets.with_columns(spell=is_raised.rle_id()).filter(is_raised)
    spells = raised.group_by("owner", "spell").agg(x=pl.min("start"), until=pl.max("end"))
    return spells.drop("spell")


def _dots(buckets: pl.DataFrame) -> pl.DataFrame:
    tries = pl.col("tries")
    seen = buckets.select("owner", "run", "start", "end", "rounds", "hits", "tries").drop_nulls()
    pooled = (tries.sum() / _POOLED_DOTS).clip(_POOLED_EVENTS)
    least = pl.when(tries.sum() >= _FULL_ROUND * pl.sum("rounds")).then(1).otherwise(pooled)
    seen = seen.with_columns(least=least.over("owner"))
    dot = ((tries.cum_sum() - tries).over("owner") // pl.col("least")).alias("dot")
    return (
        seen.filter(tries > 0)
        .group_by("owner", "run", dot, maintain_order=True)
        .agg(
            x=(pl.min("start") + pl.max("end")) / 2,
            raw=pl.sum("hits") / tries.sum(),
            tries=tries.sum().cast(pl.Int64),
            least=pl.first("least"),
        )
        .filter(tries >= pl.col("least") / 3)
        .drop("run", "dot", "least")
    )


def outward(decimals: int, lower: str = "lower", upper: str = "upper") -> list[pl.Expr]:
    """Bounds rounded so that they stay true. Those of a rare event keep three more decimals."""
    scale = pl.when(pl.col(upper) < 0.01).then(10.0 ** (decimals + 3)).otherwise(10.0**decimals)
    return [(pl.col(lower) * scale).floor() / scale, (pl.col(upper) * scale).ceil() / scale]


def axis_top() -> pl.Expr:
    """Where one series' axis should end: at 1, unless its rate is too small to see there.

    Every level that the rate reached is in view. The wide bands and wild estimates of its first
    few events need not be.
    """
    later = pl.col("x") >= pl.col("x").min() + (pl.col("x").max() - pl.col("x").min()) / 5
    is_settled = pl.col("high") - pl.col("low") < pl.col("estimate")
    highest = pl.max_horizontal(
        pl.max_horizontal("lower", "truth", "above", "below").max(),
        pl.col("estimate").filter(later | is_settled).max(),
        pl.col("upper").filter(later).quantile(0.75),
        pl.col("raw").quantile(0.98),
    )
    return (
        pl.when(highest.is_between(0, 0.5, "right")).then(highest * 1.4).otherwise(1.0).alias("top")
    )
