"""Where a batch's readings go, as flat arrays of fields."""

from typing import NamedTuple

import numpy as np
from numpy import uint64  # as an index, it spares Numba's test for a negative one

from driftband.kernels import layout as shared
from driftband.kernels.blocks import Layout
from driftband.kernels.forecast.layout import Mixture
from driftband.kernels.forecast.reading import ends_of, line_of
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.memory import local, tail

# What is written for each run.
NOTHING, HISTORY, LATEST = range(3)
PAGE = 128  # readings that are finished together
_KINDS, _AUDITED_KINDS = len(shared.BY_COLUMN), len(shared.AUDITED_BY_COLUMN)


class Output(NamedTuple):
    """Where readings go, as the fields that `fields_of` names."""

    wanted: int
    is_timed: bool
    until: float  # the time of a latest reading, or NaN for the stream's own
    values: np.ndarray
    tallies: np.ndarray  # the same memory, as integers
    alarms: np.ndarray
    row_stride: int
    field_stride: int
    first_column: int
    columns: int


def fields_of(layout: Layout, *, is_timed: bool) -> list[str]:
    """The fields of a reading that `write` puts out, in order."""
    names = [*shared.kinds_of(layout.sizes), "visits"]
    if not layout.motion.has_drift:
        names.append("recent_visits")
    if layout.sizes.has_limits:
        names += ["alert_since", "above", "below"]
    if is_timed:
        names.append("alarm_time" if layout.motion.has_drift else "recent_since")
    return names


@inlined
def write(layout: Layout, reading: np.ndarray, first_time: float, out: Output, row: int) -> None:
    """Put out a reading of a stream that began at `first_time`."""
    sizes, has_drift = layout.sizes, layout.motion.has_drift
    visits, alarm_visits = reading[shared.READ_VISITS], reading[shared.READ_ALARM_VISITS]
    if alarm_visits > 0 and (alarm_visits == visits or out.wanted == LATEST) and out.columns:
        out.alarms[row] = True
    field = uint64(out.field_stride)
    for column in range(sizes.columns):
        if out.first_column <= column < out.first_column + out.columns:
            cell = uint64(row * out.row_stride + column - out.first_column)
            for kind in range(_AUDITED_KINDS if sizes.is_audited else _KINDS):
                out.values[cell] = shared.part_of(sizes, reading, kind)[column]
                cell += field
            out.tallies[cell] = visits
            if not has_drift:
                cell += field
                out.tallies[cell] = reading[shared.READ_RECENT_VISITS]
            if sizes.has_limits:
                out.values[cell + field] = _dated(reading[shared.READ_ALERT_SINCE], first_time)
                cell += field + field + field
                out.values[cell - field] = reading[shared.READ_ABOVE]
                out.values[cell] = reading[shared.READ_BELOW]
            if out.is_timed:
                age = reading[shared.READ_ALARM_TIME if has_drift else shared.READ_RECENT_SINCE]
                out.values[cell + field] = _dated(age, first_time)


@inlined
def _dated(age: float, first_time: float) -> float:
    return first_time + age if age >= 0 else np.nan


@inlined
def finish(mixture: Mixture, out: Output, first: int, end: int) -> None:
    """Work out the likely ranges in up to `PAGE` rows of drafts, side by side in vector lanes."""
    page, field, rows = local(), uint64(out.field_stride), uint64(end - first)
    estimates, lows, highs = tail(page, 0), tail(page, PAGE), tail(page, 2 * PAGE)
    for column in range(out.columns):
        line = line_of(mixture, out.first_column + column)
        start, stride = uint64(first * out.row_stride + column), uint64(out.row_stride)
        for i in range(rows):
            cell = start + i * stride
            estimates[i], lows[i] = out.values[cell], out.values[cell + field]
            highs[i] = out.values[cell + field + field]
        for i in range(rows):
            lows[i], highs[i] = ends_of(mixture.tuning, estimates[i], lows[i], highs[i], line)
        for i in range(rows):
            cell = start + i * stride + field
            out.values[cell], out.values[cell + field] = lows[i], highs[i]
