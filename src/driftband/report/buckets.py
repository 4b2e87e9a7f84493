"""Rounds merged into buckets of time, and buckets into wider ones.

A bucket keeps the least lower and the greatest upper bound of its rounds, and counts their alarms.
Widths are powers of two, so buckets merge again exactly.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from driftband.core import buffers, threads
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
        columns.append(pl.col("alert").fill_null(0).alias("alerts"))
    if rows["alarm"].any():
        columns += [
            pl.col("alarm").alias("alarms"),
            pl.when("alarm").then("x").alias("first_alarm"),
        ]
    return rows.with_columns(*columns, rounds=1.0)


def merged(tables: Sequence[pl.DataFrame], slots: Sequence[np.ndarray], count: int) -> pl.DataFrame:
    """One bucket for each `slot` below `count` that any of the tables has, in order.

    A table may lack columns. Values that are missing come back as NaN.
    """
    starts = np.cumsum([0, *map(len, tables)])

    def having(name: str) -> list[tuple[np.ndarray, np.ndarray, int]]:
        parts = zip(tables, slots, starts, strict=False)
        return [(own, _fixed(table[name]), first) for table, own, first in parts if name in table]

    def winners(name: str) -> np.ndarray:
        best, rows = _filled(count, -np.inf), _filled(count, -1, np.int32)
        for own, values, first in having(name):
            kernels.greatest(own, values, -1.0 if name in _LEAST else 1.0, first, best, rows)
        return rows

    def picked(name: str, rows: np.ndarray) -> np.ndarray:
        column = _filled(len(rows), np.nan)
        for _, values, first in having(name):
            kernels.pick(rows, first, values.view(np.uint64), column.view(np.uint64))
        return column.view(np.uint64) if name == "series" else column

    def summed(name: str) -> np.ndarray:
        sums = _filled(count, 0)
        for own, values, _ in having(name):
            kernels.total(own, values, sums)
        return sums[used]

    def merge(_: int, some: slice) -> None:
        for lead in leads[some]:
            if lead in _SUMS:
                columns[lead] = summed(lead)
                continue
            rows = (firsts if lead == "start" else winners(lead))[used]
            for name in present & {lead, *(_LEAST | _GREATEST)[lead]}:
                columns[name] = picked(name, rows)

    used = np.flatnonzero((firsts := winners("start")) >= 0)
    present = {name for table in tables for name in table.columns}
    leads = [name for name in (*_LEAST, *_GREATEST, *_SUMS) if name in present]
    columns: dict[str, np.ndarray] = {}
    cores = len(threads.parts(starts[-1]))
    threads.each(merge, [slice(core, None, cores) for core in range(cores)])
    return pl.DataFrame({"slot": used} | {n: columns[n] for n in BLANK.columns if n in columns})


def _filled(count: int, value: float, dtype: Any = float) -> np.ndarray:
    array = buffers.empty(count, dtype)
    array.fill(value)
    return array


def _fixed(column: pl.Series) -> np.ndarray:
    """An array that is read-only even if it is a copy, so that each kernel compiles once."""
    values = column.cast(BLANK.schema[column.name]).to_numpy().view()
    values.flags.writeable = False
    return values


class Grid:
    """Slots of equal width along each series, no more than `most` for each, give or take one."""

    def __init__(self, spans: pl.DataFrame, most: np.ndarray | int) -> None:
        starts, ends = spans["start"].to_numpy(), spans["end"].to_numpy()
        widths = 2.0 ** np.ceil(np.log2(np.maximum((ends - starts) / most, 1e-200)))
        widths[np.broadcast_to(most, widths.shape) == 1] = np.inf  # or most series would get two
        firsts = np.floor(starts / widths)
        sizes = np.floor(ends / widths) - firsts + 1
        self._grids = np.column_stack([widths, firsts, sizes.cumsum() - sizes])
        self.count = int(sizes.sum())

    def slots(self, buckets: pl.DataFrame, numbers: np.ndarray) -> np.ndarray:
        """Where these buckets fall, whose series are at the rows `numbers` of the spans."""
        slots = buffers.empty(buckets.height, np.uint32)
        if buckets.height:
            kernels.place(numbers, _fixed(buckets["start"]), self._grids, slots)
        return slots
