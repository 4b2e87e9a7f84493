"""The passes over a long history that shorten it for drawing."""

import numpy as np
from numpy import uint64  # as an index, it spares Numba's test for a negative one

from driftband.kernels.runtime.jit import kernel


@kernel
def place(series: np.ndarray, times: np.ndarray, grids: np.ndarray, slots: np.ndarray) -> None:
    """Give each row its slot. A series' row of `grids` has a width, a first step and its slot."""
    for row in range(len(series)):
        own = uint64(series[row])
        slots[row] = np.floor(times[row] / grids[own, 0]) - grids[own, 1] + grids[own, 2]


@kernel
def greatest(
    slots: np.ndarray,
    values: np.ndarray,
    sign: float,
    first: int,
    best: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Keep each slot's `best` signed value, and the earliest of the `rows` that has it.

    These rows are numbered from `first`, and −1 is none. NaN loses to all.
    """
    for row in range(len(slots)):
        slot, value = uint64(slots[row]), sign * values[row]
        if value > best[slot]:
            best[slot], rows[slot] = value, first + row
        elif rows[slot] < 0:
            rows[slot] = first + row


@kernel
def pick(rows: np.ndarray, first: int, values: np.ndarray, picked: np.ndarray) -> None:
    """Fetch those of the `rows` that are among the `values`, which are numbered from `first`."""
    for at in range(len(rows)):
        row = rows[at] - first
        if 0 <= row < len(values):
            picked[at] = values[uint64(row)]


@kernel
def total(slots: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    """Add each value to its slot's sum."""
    for row in range(len(slots)):
        sums[uint64(slots[row])] += values[row]


@kernel
def swings(
    is_first: np.ndarray, sides: np.ndarray, reaches: np.ndarray, least: np.ndarray
) -> np.ndarray:
    """The first and last row of each rise and fall, which alternate within a series.

    Rows are bounds in order of time. A lower bound has side 1 and its value as its reach, and an
    upper bound side 0 and minus its value. Two are `least` apart if their reaches sum to that.
    """
    found, count = np.empty((len(sides), 2), np.int64), 0
    best, heading = np.full(2, -1), -1
    for row in range(len(sides)):
        if is_first[row]:
            best[0] = best[1] = heading = -1
        side, other = sides[row], 1 - sides[row]
        is_apart = best[other] >= 0 and reaches[row] + reaches[best[other]] >= least[row]
        if is_apart and heading != side:
            found[count, 0], found[count, 1] = best[other], row
            best[side], heading, count = row, side, count + 1
        elif heading != other and (best[side] < 0 or reaches[row] > reaches[best[side]]):
            best[side] = row
            if heading == side:
                found[count - 1, 1] = row
    return found[:count]
