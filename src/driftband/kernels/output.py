"""Where a batch's readings go, as flat arrays of fields."""

from typing import NamedTuple

import numpy as np
from numpy import uint64  # as an index, it spares Numba's test for a negative one

from driftband.kernels import layout as shared
from driftband.kernels.blocks import Layout
from driftband.kernels.runtime.jit import inlined

# What is written for each run.
NOTHING, HISTORY, LATEST = range(3)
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
                out.values[cell + field] = dated(reading[shared.READ_ALERT_SINCE], first_time)
                cell += field + field + field
                out.values[cell - field] = reading[shared.READ_ABOVE]
                out.values[cell] = reading[shared.READ_BELOW]
            if out.is_timed:
                age = reading[shared.READ_ALARM_TIME if has_drift else shared.READ_RECENT_SINCE]
                out.values[cell + field] = dated(age, first_time)


@inlined
def dated(age: float, first_time: float) -> float:
    """A time on the clock, or NaN for a negative age, which is none."""
    return first_time + age if age >= 0 else np.nan
