"""Columns of times as the kernels' numbers, and back."""

from dataclasses import replace

import numpy as np
import polars as pl

from driftband.core.clock import Clock, start_clock
from driftband.core.drift import Drift

_DAY = 86_400_000_000


def kind_of(dtype: pl.DataType) -> str:
    """The `Clock.kind` of a column."""
    return "numbers" if dtype.is_numeric() else "durations" if dtype == pl.Duration else "dates"


def _microseconds(dtype: pl.DataType) -> float:
    """The length of one step of a column's integers."""
    if dtype == pl.Date:
        return _DAY
    return {"ms": 1000, "ns": 0.001}.get(getattr(dtype, "time_unit", ""), 1)


def _wide(number: int) -> pl.Series:
    return pl.Series([number], dtype=pl.Int128)


def clock_of(times: pl.Series, drift: Drift | None) -> Clock:
    """The clock on which a column without nulls comes first."""
    first, step = times.to_physical()[0], _microseconds(times.dtype)
    clock = start_clock(kind_of(times.dtype), first // 1000 if step < 1 else first * step, drift)
    # An origin nearby leaves room for fractions of a microsecond.
    return replace(clock, origin=first // 1000) if step < 1 else clock


def to_ticks(times: pl.Series, clock: Clock) -> np.ndarray:
    """A column without nulls on this clock."""
    clock.require(kind_of(times.dtype))
    values, step = times.to_physical(), _microseconds(times.dtype)
    if step < 1:
        whole = values // 1000
        return ((whole - clock.origin) + (values - whole * 1000) / 1000).to_numpy()
    if step > 1:
        values = values.cast(pl.Int64) * step
    if clock.origin:
        values -= _wide(clock.origin) if values.dtype.is_integer() else float(clock.origin)
    return values.cast(pl.Float64).to_numpy()


def from_ticks(ticks: np.ndarray, clock: Clock, dtype: pl.DataType) -> pl.Series:
    """Ticks as a column of `dtype`, or of a finer type if they need one. NaN is null."""
    step, given = _microseconds(dtype), pl.Series(ticks, nan_to_null=True)
    if step > 1 and ((given + float(clock.origin % step)) % step != 0).any():
        dtype, step = pl.Datetime("us", getattr(dtype, "time_zone", None)), 1
        dtype = pl.Duration("us") if clock.kind == "durations" else dtype
    whole = given.floor()
    if dtype.is_float() or (clock.kind == "numbers" and (given != whole).any()):
        return given + float(clock.origin)
    if not clock.origin and step >= 1 and clock.kind != "numbers":
        return (whole.cast(pl.Int64) // int(step)).cast(dtype)
    steps = whole.cast(pl.Int128) + _wide(clock.origin)
    if step < 1:
        steps = steps * _wide(1000) + ((given - whole) * 1000).round().cast(pl.Int128)
    elif step > 1:
        steps //= _wide(int(step))
    if clock.kind != "numbers":
        return steps.cast(pl.Int64).cast(dtype)
    narrow = steps.cast(dtype, strict=False)
    return steps.cast(pl.Int64) if narrow.null_count() > steps.null_count() else narrow
