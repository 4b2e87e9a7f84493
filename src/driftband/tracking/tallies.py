"""A table's columns of counts as events: a signal, a count and its slack for each row."""

from collections import Counter

import numpy as np
import polars as pl

from driftband.errors import RowError
from driftband.kernels.rounds import Events
from driftband.tracking import misreadings
from driftband.tracking.counts import CountReader


def tallied(
    reader: CountReader,
    places: pl.DataFrame,
    signals: np.ndarray | pl.Series,
    counts: pl.Series,
    skipped: Counter[str],
    rounding: float | None = None,
) -> Events:
    """The events of rows with these `stream` and `time` columns. One left out has no signal.

    Parameters
    ----------
    signals
        Their codes, or else a column of each row's positives.
    rounding
        If the codes are known to be shares of each row's count: how far off they may be.
    """
    sizes, slack = reader.sizes(counts, "count")
    rows = places.with_columns(count=sizes, slack=0.0 if slack is None else slack, doubt=0.0)
    group, names = pl.struct("stream", "time").rank("dense"), [counts.name]
    if isinstance(signals, pl.Series):
        hits, doubt = reader.sizes(signals, "positives")
        rows = rows.with_columns(hits=hits, doubt=0.0 if doubt is None else doubt)
        group, names, is_wide = pl.int_range(pl.len()), [signals.name, *names], True
        is_plain = slack is doubt is None and hits.is_between(0, sizes).fill_null(False).all()
    else:
        is_wide = rounding is not None or are_shares(signals)
        rows = rows.with_columns(signal=pl.Series(signals, nan_to_null=True))
        if is_wide:
            count = pl.when(pl.col("signal").is_not_null()).then("count")
            doubt_of = (count.abs() * (rounding or 0.0)).fill_null(0)
            rows = rows.with_columns(count=count, hits=count * pl.col("signal"), doubt=doubt_of)
        is_plain = slack is None and not rounding and (sizes >= 0).fill_null(False).all()
    sample = misreadings.sampled(rows).with_columns(group=0)
    misreadings.refuse_doubtful_counts(reader.cells(sample, is_wide=is_wide), names, reader.options)
    if is_plain and not reader.options.cumulative and reader.options.repeats != "last":
        shares = signals if isinstance(signals, np.ndarray) else _shares(hits, sizes)
        return Events(shares, count=sizes.to_numpy())

    cells = reader.cells(rows.with_columns(group=group), is_wide=is_wide)
    if is_wide:
        lacking = (
            sizes.is_null() if len(names) == 2 else sizes.is_null() & rows["signal"].is_not_null()
        )
        skipped[f"no {counts.name}"] += int(lacking.sum())
    cells = reader.resolved(cells, names[0], skipped)
    if is_wide:
        cells = _joined(cells, names, skipped)
    kept, codes = cells["row"].to_numpy(), np.full(rows.height, np.nan, np.float32)
    count_of, slack_of = np.zeros((2, rows.height))
    codes[kept], count_of[kept], slack_of[kept] = cells["part"], cells["size"], cells["slack"]
    return Events(codes, count=count_of, slack=slack_of if slack_of.any() else None)


def are_shares(signals: np.ndarray) -> bool:
    """Whether signals are shares of their rows' counts. Quarters may be grades, a row for each."""
    return bool((4 * signals % 1 > 0).any())


def _shares(hits: pl.Series, sizes: pl.Series) -> np.ndarray:
    return (hits / sizes.clip(lower_bound=1)).cast(pl.Float32).to_numpy()


def _joined(cells: pl.DataFrame, names: list[str], skipped: Counter[str]) -> pl.DataFrame:
    """Each row's two cells as one, whose `part` is the share of hits."""
    hits, size = pl.col("size_hits"), pl.col("size")
    rows = cells.filter(part=0).join(cells.filter(part=1), "row", suffix="_hits")
    rows = rows.with_columns(slack=pl.col("slack") + pl.col("slack_hits"))
    excessive = rows.filter(hits > size + pl.col("slack"))["row"]
    if len(names) == 2 and 2 * len(excessive) > rows.height:
        raise RowError(
            int(excessive.min()),  # type: ignore[arg-type]
            f"there are more positives in {names[0]!r} than events in {names[1]!r}, here and in "
            "most rows. The count is the total, positives included.",
        )
    skipped["more positives than events"] += len(excessive)
    rows = rows.filter(hits <= size + pl.col("slack"))
    return rows.with_columns(part=_shares(rows["size_hits"], rows["size"]).clip(max=1))
