"""Shorten histories, a piece at a time, without narrowing a band or losing an alarm.

Rounds are merged into buckets of time. A bucket keeps the least lower and the greatest upper bound
of its rounds, and counts their alarms. Widths are powers of two, so buckets merge again exactly.
"""

import polars as pl

#: The most buckets that a series keeps, give or take one.
BUCKETS = 512
#: So many series keep them all, however many others there are.
FAVOURED = 500
_SHARED_BUCKETS = 500_000
_SLICE_ROWS = 500_000
# Before this many visits, an estimate is mostly its prior and noise.
_SETTLED_VISITS = 20

_MERGED = (
    pl.col("start", "lower", "trough", "first_alarm").min(),
    pl.col("end", "upper", "peak", "visits").max(),
    pl.col("rounds", "alarms").sum(),
    pl.col("first_estimate", "first_truth").get(pl.col("start").arg_min()),
    pl.col("estimate", "truth").get(pl.col("end").arg_max()),
    pl.col("peak_at").get(pl.col("peak").arg_max()),
    pl.col("trough_at").get(pl.col("trough").arg_min()),
    pl.col("score").sum(),
)


def by_importance(series: pl.DataFrame) -> pl.DataFrame:
    """Alarms first, then the series that are certified to have moved most, then the busiest."""
    order = [pl.col("alarms"), pl.col("moved").fill_null(0), pl.col("visits")]
    return series.sort(order, descending=True, maintain_order=True)


class Thinner:
    """Takes `Layout.rows` in any order, in memory that grows with the series, not the rounds."""

    def __init__(self) -> None:
        names = ("x", "estimate", "lower", "upper", "visits", "truth", "score")
        schema = {"series": pl.UInt64, "alarm": pl.Boolean} | dict.fromkeys(names, pl.Float64)
        self.buckets = _as_buckets(pl.DataFrame(schema=schema))

    def add(self, rows: pl.DataFrame) -> "Thinner":
        """Take more rounds."""
        while rows.height:
            # Each pass merges all that is kept, so it should bring several times as much.
            size = max(_SLICE_ROWS, 3 * self.buckets.height)
            buckets, rows = pl.concat([self.buckets, _as_buckets(rows[:size])]), rows[size:]
            spans = buckets.group_by("series").agg(
                pl.col("alarms").sum(),
                pl.col("visits").max(),
                moved=(pl.col("peak").max() - pl.col("trough").min()).clip(0),
                span=pl.col("end").max() - pl.col("start").min(),
            )
            share = min(max(_SHARED_BUCKETS // spans.height, 1), BUCKETS)
            most = pl.when(pl.int_range(pl.len()) < FAVOURED).then(BUCKETS).otherwise(share)
            widths = by_importance(spans.sort("series")).select("series", width=_width(most))
            self.buckets = _merged(buckets.join(widths, on="series"))
        return self

    def summary(self) -> pl.DataFrame:
        """A row per series: its alarms, and the evidence that it moved.

        `moved` is how far its highest lower bound, `peak`, lies above its lowest upper bound,
        `trough`; null if all its bands overlap. `halfway` is its estimate in mid-history.
        """
        middle = (pl.col("start").min() + pl.col("end").max()).over("series") / 2
        early = self.buckets.filter(pl.col("end") <= middle, pl.col("visits") >= _SETTLED_VISITS)
        halfway = early.group_by("series").agg(
            halfway=pl.col("estimate").get(pl.col("end").arg_max())
        )
        gap = pl.col("peak") - pl.col("trough")
        return (
            self.buckets.group_by("series")
            .agg(_MERGED)
            .select("series", "alarms", "first_alarm", "^(peak|trough).*$")
            .with_columns(moved=pl.when(gap > 1e-9).then(gap))
            .join(halfway, on="series", how="left")
        )

    def points(self, series: pl.Series, *, most: int = BUCKETS, decimals: int = 4) -> pl.DataFrame:
        """What to draw for these series, whose positions become `owner`. Bands round outward.

        A bucket gives a point at each of its ends. An alarm is a row of its own, with `alarms`
        counting those in its bucket. `run` changes across a long gap.
        """
        owners = series.alias("series").to_frame().with_row_index("owner")
        buckets = self.buckets.join(owners, on="series").drop("series").rename({"owner": "series"})
        span = (pl.col("end").max() - pl.col("start").min()).over("series")
        if most < BUCKETS:
            buckets = _merged(buckets.with_columns(span=span).with_columns(width=_width(most)))
        gap = pl.col("start") - pl.col("end").shift().over("series")
        # Nothing is known of a long pause, so no band is drawn across it.
        is_break = (gap > span / 60) & (gap > 20 * span / pl.col("rounds").sum().over("series"))
        buckets = buckets.sort("series", "start").with_columns(
            *outward(decimals),
            owner="series",
            run=is_break.fill_null(False).cum_sum().over("series"),
            score=pl.col("score") / pl.col("rounds"),
        )
        shared = ("owner", "run", "lower", "upper")
        firsts = buckets.filter(pl.col("start") < pl.col("end")).select(
            *shared, x="start", estimate="first_estimate", truth="first_truth"
        )
        lasts = buckets.select(*shared, "estimate", "truth", "score", x="end")
        alarms = buckets.filter(pl.col("alarms") > 0).select("owner", "alarms", x="first_alarm")
        return (
            pl.concat([lasts, firsts, alarms], how="diagonal")
            .with_columns(pl.col("estimate", "truth", "score").round_sig_figs(decimals))
            .sort("owner", "x", maintain_order=True)
        )


def _width(most: pl.Expr | int) -> pl.Expr:
    return pl.lit(2.0).pow((pl.col("span") / most).clip(1e-200).log(2).ceil())


def _merged(buckets: pl.DataFrame) -> pl.DataFrame:
    place = (pl.col("start") / pl.col("width")).floor().alias("place")
    merged = buckets.group_by("series", place).agg(_MERGED)
    return merged.select(buckets.drop("width", "span", strict=False).columns)


def _as_buckets(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.drop_nulls("x").select(
        *("series", "estimate", "lower", "upper", "visits", "truth", "score"),
        start="x",
        end="x",
        rounds=pl.lit(1, pl.Int64),
        alarms=pl.col("alarm").cast(pl.Int64),
        first_alarm=pl.when("alarm").then("x"),
        first_estimate="estimate",
        first_truth="truth",
        peak=pl.col("lower").fill_null(0),
        peak_at="x",
        trough=pl.col("upper").fill_null(1),
        trough_at="x",
    )


def outward(decimals: int, lower: str = "lower", upper: str = "upper") -> list[pl.Expr]:
    """Bounds rounded so that they stay true. Those of a rare event keep three more decimals."""
    scale = pl.when(pl.col(upper) < 0.01).then(10.0 ** (decimals + 3)).otherwise(10.0**decimals)
    return [(pl.col(lower) * scale).floor() / scale, (pl.col(upper) * scale).ceil() / scale]


def axis_top() -> pl.Expr:
    """Where one series' axis should end: at 1, unless its rate is too small to see there."""
    later = pl.col("x") >= pl.col("x").min() + (pl.col("x").max() - pl.col("x").min()) / 5
    highest = pl.max_horizontal("upper", "estimate", "truth").filter(later).max()
    return (
        pl.when(highest.is_between(0, 0.25, "right")).then(highest * 2).otherwise(1.0).alias("top")
    )
