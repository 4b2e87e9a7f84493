"""A result's series: where each stands now, what it did, and its thinned history."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from driftband.core.meaning import Meaning
from driftband.report.labels import short_names
from driftband.report.layout import Layout, as_number, with_raw_rates, with_truth
from driftband.report.thinning import Thinner
from driftband.tracking.results import Result

#: An estimate that moves by this much is worth a mention; a band this wide says little.
NOTABLE, WIDE = 0.1, 0.5
#: The levels that a picture can show of a latest row.
DRAWN = ("estimate", "low", "high", "lower", "upper", "truth", "above", "below")
# A series is quiet after this share of the page's whole time, and ten of its own usual gaps.
# With no history, it takes so many days.
_QUIET_SHARE, _QUIET_GAPS, _QUIET_DAYS = 0.02, 10, 14
_DAY = 86_400_000
_LATEST = {
    **dict.fromkeys(("recent_since", "alert_since", "last_alarm"), "time"),
    **dict.fromkeys(("recent_visits", "audits", "blind_visits", "p_above", "p_below"), "number"),
    **dict.fromkeys(("identified", "channel_contradicted"), "number"),
}


@dataclass(frozen=True)
class Collected:
    """What pictures need of a result.

    Attributes
    ----------
    series
        A row per series, the most important first: its latest `Layout.rows`, `Thinner.summary`,
        its `position` in `keys`, and the number of its `stream`. `moved` is its latest certified
        change, and `shift` any notable move of its estimate alone. It `is_astray` if its likely
        range and its band on the rate now have nothing in common.
    changes
        `Thinner.changes`.
    """

    layout: Layout
    keys: pl.DataFrame
    series: pl.DataFrame
    thinner: Thinner
    changes: pl.DataFrame

    @classmethod
    def of(cls, latest: pl.DataFrame, layout: Layout, thinner: Thinner) -> "Collected":
        """From each series' `latest` row, and its history if `thinner` has one."""
        cycle = layout.meaning.cycle
        changes = thinner.changes(None if cycle is None else layout.length(cycle))
        sign = (pl.col("peak_at") - pl.col("trough_at")).sign()
        moves = changes.group_by("series").agg(
            moved=(pl.col("moved") * sign).first(), largest=pl.max("moved"), changes=pl.len()
        )
        series = _latest(latest, layout)
        for facts in (thinner.summary(), moves):
            series = series.join(facts, on="series", how="left", maintain_order="left")
        # A latest row also knows of alarms from before this history.
        alarms = pl.max_horizontal("alarms", pl.col("alarm").cast(pl.Int64))
        # After an alarm the assumptions are false, so bands that differ certify nothing.
        series = series.with_columns(
            pl.when(alarms == 0).then(pl.col("moved", "largest")),
            alarms=alarms,
            last_seen=pl.coalesce("last_seen", "x"),
        )
        shift = pl.col("estimate") - pl.col("halfway")
        is_shifted = pl.col("moved").is_null() & (pl.col("alarms") == 0) & (shift.abs() >= NOTABLE)
        is_apart = (pl.col("low") > pl.col("upper")) | (pl.col("high") < pl.col("lower"))
        series = _at_one_time(series, layout).with_columns(
            shift=pl.when(is_shifted).then(shift),
            is_wide=(pl.col("upper") - pl.col("lower") > WIDE).fill_null(False),
            is_astray=(is_apart & (layout.band == "now")).fill_null(False),
        )
        order = [
            *map(pl.col, ("alert", "alarms", "contradicted")),
            pl.col("largest").fill_null(0),
            pl.col("shift").is_not_null(),
            pl.col("visits"),
        ]
        ranks = series.select(pl.arg_sort_by(order, descending=True, maintain_order=True))
        return cls(layout, latest.select(layout.keys), series[ranks.to_series()], thinner, changes)

    @property
    def has_history(self) -> bool:
        """Whether there is more than the latest rows."""
        return not self.thinner.buckets.is_empty()

    @property
    def is_whole(self) -> bool:
        """Whether the clock has only whole numbers."""
        return (self.thinner.buckets["end"] % 1 == 0).all()

    @cached_property
    def short_keys(self) -> pl.DataFrame:
        """`keys`, as `short_names`."""
        return pl.DataFrame([short_names(column) for column in self.keys])

    def names(self, series: pl.DataFrame, layout: Layout | None = None) -> pl.Series:
        """The names of some rows of `series`, by the keys of this or another `layout`."""
        if not (layout := layout or self.layout).keys:
            return pl.Series("name", [""] * series.height, pl.String)
        return self.short_keys[series["position"]].select(layout.name()).to_series()


def _latest(latest: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """`Layout.rows` with every column, and with what only a latest row is read for."""
    own = latest.drop(*layout.keys, layout.clock)
    series = layout.rows(latest).with_row_index("position")
    series = series.with_columns(
        own.select(as_number(name, own.schema[name])).to_series()
        if kind == "time"
        else own[name].cast(pl.Float64)
        for name, kind in _LATEST.items()
        if name in own
    )
    lacking = {*_LATEST, *DRAWN, "alert", "sensitivity", "specificity"} - {*series.columns}
    streams: Any = pl.col("position") + 1 if layout.stream_keys else 1
    if layout.stream_keys and "action" in layout.keys:
        streams = latest.select(replace(layout, keys=layout.stream_keys).series()).to_series()
        streams = streams.rank("dense")
    return (
        series.fill_nan(None)
        .with_columns(pl.lit(None, pl.Float64).alias(name) for name in sorted(lacking))
        .with_columns(
            stream=streams,
            alert=pl.col("alert").eq_missing(1),
            identified=pl.col("identified").ne_missing(0),
            contradicted=pl.col("channel_contradicted").eq_missing(1),
        )
    )


def _at_one_time(series: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Mark the series that have gone quiet, and let every band on the rate now reach the end.

    A band that was read earlier widens by all that the drift allows since.
    """
    meaning, end = layout.meaning, pl.max("x")
    if meaning.time is None or meaning.step is not None:  # each has a clock of its own
        return series.with_columns(is_quiet=False)
    first, silence = pl.col("first_seen"), end - pl.col("last_seen")
    usual = (pl.col("last_seen") - first) / (pl.col("rounds") - 1).clip(1)
    is_quiet = (silence > _QUIET_SHARE * (end - first.min())) & (silence > _QUIET_GAPS * usual)
    if layout.has_dates:
        is_quiet &= (silence >= 2 * _DAY) | (pl.col("x") % _DAY != 0).any()
        is_quiet = pl.when(first.is_null()).then(silence >= _QUIET_DAYS * _DAY).otherwise(is_quiet)
    series = series.with_columns(is_quiet=is_quiet.fill_null(False))
    if (drift := meaning.drift) is None or layout.band != "now":
        return series
    unit = layout.length(drift.per or 1)
    gap = ((end - pl.col("x")) / unit).pow(drift.exponent)
    fall, rise = (pl.when(gap > 0).then(gap * r).otherwise(0) for r in (drift.fall, drift.rise))
    return series.with_columns(
        (pl.col("lower") - fall).clip(0), (pl.col("upper") + rise).clip(0, 1)
    )


def collect(
    result: pl.DataFrame, layout: Layout, truth: Any = None, *, is_history: bool = False
) -> Collected:
    """From a table that is held whole: a history, or the latest rows."""
    result = result if truth is None else with_truth(result, layout, truth)
    if "action_name" in result and "action_name" not in layout.keys:  # a game's own names
        result = result.with_columns(action=pl.coalesce("action_name", "action"))
    rows = layout.rows(result)
    last = pl.col("row").get(pl.col("x").fill_null(float("-inf")).arg_max())
    ends = rows.with_row_index("row").group_by("series", maintain_order=True).agg(last)["row"]
    has_history = is_history or layout.band == "model" or len(ends) < result.height
    return Collected.of(result[ends], layout, Thinner().add(rows) if has_history else Thinner())


class Recorder:
    """Watches a history go by in pieces, and keeps a thinned copy."""

    def __init__(self) -> None:
        self._thinner = Thinner()

    def watch(self, results: Iterable[Result]) -> Iterator[Result]:
        """The same pieces. Each call starts afresh, as the work itself may."""
        self._thinner = Thinner()
        # Each piece is thinned while the next is tracked, which for one stream leaves cores idle.
        with ThreadPoolExecutor(1) as beside:
            thinning = beside.submit(lambda: None)
            for result in results:
                thinning.result()
                thinning = beside.submit(self.add, result.table.clone(), result.meaning)
                yield result
            thinning.result()

    def add(self, piece: pl.DataFrame, meaning: Meaning) -> None:
        """Take one piece."""
        piece = with_raw_rates(piece, meaning)
        self._thinner.add(Layout.of(piece, meaning).rows(piece))

    def collected(self, latest: Result) -> Collected:
        """What was seen, with every stream's `latest` rows."""
        return Collected.of(latest.table, Layout.of(latest.table, latest.meaning), self._thinner)
