"""Rounds merged into buckets of time, and buckets into wider ones.

A bucket keeps the least lower and the greatest upper bound of its rounds, and counts their alarms.
Widths are powers of two, so buckets merge again exactly.
"""

import numpy as np
import polars as pl

from driftband.core import threads
from driftband.kernels import thinning as kernels

#: What is drawn at both ends of a bucket, and what at its end alone.
AT_ENDS = ("estimate", "low", "high", "truth")
AT_END = ("above", "below", "sensitivity", "specificity")
_FIRSTS = tuple(f"first_{name}" for name in AT_ENDS)
# A bucket takes each of these columns, and those listed with it, from its least or greatest row.
_LEAST = {"start": ("series", *_FIRSTS), "lower": (), "trough": ("trough_at",), "first_alarm": ()}
_GREATEST = {"end": ("visits", *AT_ENDS, *AT_END), "upper": (), "peak": ("peak_at",)}
_SUMS = ("rounds", "alarms", "alerts", "score", "hits", "tries")
_COPIES = {
    "x": ("start", "end", "peak_at", "trough_at"),
    "lower": ("peak",),
    "upper": ("trough",),
    **{name: (first,) for name, first in zip(AT_ENDS, _FIRSTS, strict=True)},
}

_NAMES = [name for lead, rest in (_LEAST | _GREATEST).items() for name in (lead, *rest)]
#: No buckets, with every column that they can have.
BLANK = pl.DataFrame(schema=dict.fromkeys((*_NAMES, *_SUMS), pl.Float64) | {"series": pl.UInt64})


def of_rounds(rows: pl.DataFrame) -> pl.DataFrame:
    """A bucket for each of `Layout.rows`. What the rows lack, the buckets lack."""
    rows = rows.drop_nulls("x")
    columns = [
        pl.col(name).alias(copy) for name in _COPIES if name in rows for copy in _COPIES[name]
    ]
    if "alert" in rows:
        columns.append(pl.col("alert").alias("alerts"))
    if rows["alarm"].any():
        columns += [
            pl.col("alarm").alias("alarms"),
            pl.when("alarm").then("x").alias("first_alarm"),
        ]
    return rows.with_columns(*columns, rounds=1.0)


def merged(buckets: pl.DataFrame, slots: np.ndarray, count: int) -> pl.DataFrame:
    """One bucket for each `slot` below `count` that has any, in order."""

    def numbers(name: str) -> np.ndarray:
        column = buckets[name].cast(pl.Float64)
        # A piece with no alarm or alert lacks their columns.
        values = (column.fill_null(0) if name in ("alarms", "alerts") else column).to_numpy().view()
        values.flags.writeable = False  # one type of array, so one compiled kernel
        return values

    def winners(name: str) -> np.ndarray:
        return kernels.greatest(slots, numbers(name), -1.0 if name in _LEAST else 1.0, count)

    firsts = winners("start")
    used = np.flatnonzero(firsts >= 0)
    names = [name for name in (*_LEAST, *_GREATEST, *_SUMS) if name in buckets]
    parts: dict[str, pl.DataFrame] = {}

    def merge(_: int, some: slice) -> None:
        for name in names[some]:
            if name in _SUMS:
                parts[name] = pl.DataFrame({name: kernels.total(slots, numbers(name), count)[used]})
                continue
            columns = [each for each in (name, *(_LEAST | _GREATEST)[name]) if each in buckets]
            rows = (firsts if name == "start" else winners(name))[used]
            parts[name] = buckets[columns][pl.Series(rows.view(np.uint32))]

    cores = len(threads.parts(buckets.height))
    threads.each(merge, [slice(core, None, cores) for core in range(cores)])
    columns = (column for name in names for column in parts[name])
    return pl.DataFrame([pl.Series("slot", used, pl.UInt32), *columns])


def joined(
    kept: pl.DataFrame, new: pl.DataFrame, slots: list[np.ndarray], count: int
) -> pl.DataFrame:
    """`merged` for two tables, each with its `slots`. The `new` one may be far the longer."""
    new = merged(new, slots[1], count)
    if kept.is_empty():
        return new
    both = pl.concat([kept, new], how="diagonal", rechunk=True)
    return merged(both, np.concatenate([slots[0], new["slot"].to_numpy()]), count)


class Grid:
    """Slots of equal width along each series, no more than `most` for each, give or take one."""

    def __init__(self, spans: pl.DataFrame, most: np.ndarray | int) -> None:
        starts, ends = spans["start"].to_numpy(), spans["end"].to_numpy()
        widths = 2.0 ** np.ceil(np.log2(np.maximum((ends - starts) / most, 1e-200)))
        firsts = np.floor(starts / widths)
        sizes = np.floor(ends / widths) - firsts + 1
        self._grids = np.column_stack([widths, firsts, sizes.cumsum() - sizes])
        self.count = int(sizes.sum())

    def slots(self, buckets: pl.DataFrame, numbers: np.ndarray) -> np.ndarray:
        """Where these buckets fall, whose series are at the rows `numbers` of the spans."""
        slots = np.empty(buckets.height, np.uint32)
        if buckets.height:
            kernels.place(numbers, buckets["start"].to_numpy(writable=True), self._grids, slots)
        return slots
