"""A result's series: where each stands now, what it did, and its thinned history."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from driftband.report.layout import Layout, with_truth
from driftband.report.thinning import Thinner, by_importance
from driftband.tracking.results import Result


@dataclass(frozen=True)
class Collected:
    """What pictures need of a result.

    Attributes
    ----------
    series
        A row per series, the most important first: its latest `Layout.rows`, `Thinner.summary`,
        its `position` in `keys`, and the number of its `stream`.
    """

    layout: Layout
    keys: pl.DataFrame
    series: pl.DataFrame
    thinner: Thinner

    @classmethod
    def of(cls, latest: pl.DataFrame, layout: Layout, thinner: Thinner) -> "Collected":
        """From each series' `latest` row, and its history if `thinner` has one."""
        series = layout.rows(latest).with_row_index("position")
        streams = latest.select(replace(layout, keys=layout.stream_keys).series()).to_series()
        identified = latest["identified"].fill_null(True) if "identified" in latest else True
        series = series.with_columns(stream=streams.rank("dense") if layout.stream_keys else 1)
        series = series.with_columns(identified=identified)
        series = series.join(thinner.summary(), on="series", how="left", maintain_order="left")
        # A latest row also knows of alarms from before this history.
        alarms = pl.max_horizontal("alarms", pl.col("alarm").cast(pl.Int64))
        # After an alarm the assumptions are false, so bands that differ certify nothing.
        series = series.with_columns(alarms=alarms, moved=pl.when(alarms == 0).then("moved"))
        return cls(layout, latest.select(layout.keys), by_importance(series), thinner)

    @property
    def has_history(self) -> bool:
        """Whether there is more than the latest rows."""
        return not self.thinner.buckets.is_empty()

    @property
    def is_whole(self) -> bool:
        """Whether the clock has only whole numbers."""
        return (self.thinner.buckets["end"] % 1 == 0).all()

    def names(self, series: pl.DataFrame, longest: int = 40) -> pl.Series:
        """The names of some rows of `series`."""
        if not self.layout.keys:
            return pl.Series("name", [""] * series.height, pl.String)
        return self.keys[series["position"]].select(self.layout.name(longest)).to_series()


def collect(
    result: pl.DataFrame, layout: Layout, truth: Any = None, *, is_history: bool = False
) -> Collected:
    """From a table that is held whole: a history, or the latest rows."""
    result = result if truth is None else with_truth(result, layout, truth)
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
        for result in results:
            self._thinner.add(Layout.of(result.table, result.meaning).rows(result.table))
            yield result

    def collected(self, latest: Result) -> Collected:
        """What was seen, with every stream's `latest` rows."""
        return Collected.of(latest.table, Layout.of(latest.table, latest.meaning), self._thinner)
