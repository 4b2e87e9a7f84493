"""A *cell* holds the rows that share a signal, and what their audits found.

An audit's weight is 1 ÷ its stated chance, or 1 if no chance is stated.
"""

from typing import Any

import numpy as np

from driftband.kernels.layout import Sizes, cell_type, offsets
from driftband.kernels.runtime.jit import inlined, pasted
from driftband.kernels.runtime.memory import tail

MAX_WEIGHT, ROWS, ELIGIBLE, EXPECTED, AUDITS, WEIGHTS, _ = offsets(cell_type(2))
_PRIOR_AUDITS = 1.5  # what a guess is worth


@inlined
def size_of(sizes: Sizes) -> int:
    """The slots in one cell."""
    return WEIGHTS + 2 * sizes.actions


@pasted
def cell_of(sizes: Sizes, cells: np.ndarray, signal: int) -> np.ndarray:
    """One signal's cell. Whatever follows the cells is at ``sizes.signals``."""
    return tail(cells, signal * size_of(sizes))


@inlined
def chance_of(events: Any, row: int) -> float:
    """A row's stated chance of an audit, or NaN."""
    return events.audit_rate[row] if len(events.audit_rate) else np.nan


@inlined
def weight_of(chance: float) -> float:
    """The weight of an audit that had this chance."""
    return 1 / chance if chance > 0 else 1.0


@inlined
def put(sizes: Sizes, cells: np.ndarray, events: Any, row: int, count: float) -> None:
    """Put a row into its signal's cell."""
    cell = cell_of(sizes, cells, int(events.signal[row]))
    truth, chance = events.truth[row], chance_of(events, row)
    cell[ROWS] += count
    if chance == 0:
        return
    weight = weight_of(chance)
    cell[ELIGIBLE] += count
    cell[EXPECTED] += count * chance if chance > 0 else 0.0
    cell[MAX_WEIGHT] = max(cell[MAX_WEIGHT], weight)
    if truth == truth:
        cell[AUDITS] += count
        cell[WEIGHTS + int(truth)] += count * weight
        cell[WEIGHTS + sizes.actions + int(truth)] += count * weight * weight


@inlined
def absorb(sizes: Sizes, into: np.ndarray, cells: np.ndarray) -> None:
    """Add each signal's cell to another."""
    for signal in range(sizes.signals):
        cell, total = cell_of(sizes, cells, signal), cell_of(sizes, into, signal)
        if cell[ROWS] > 0:
            total[MAX_WEIGHT] = max(total[MAX_WEIGHT], cell[MAX_WEIGHT])
            for field in range(ROWS, size_of(sizes)):
                total[field] += cell[field]


@inlined
def remember(sizes: Sizes, memory: np.ndarray, cells: np.ndarray, kept: float) -> None:
    """Keep this share of `memory`, and move the cells into it."""
    fade(sizes, memory, kept)
    absorb(sizes, memory, cells)
    fade(sizes, cells, 0.0)


@inlined
def fade(sizes: Sizes, cells: np.ndarray, kept: float) -> None:
    """Keep this share of all the cells."""
    for slot in range(sizes.signals * size_of(sizes)):
        cells[slot] *= kept


@inlined
def total(sizes: Sizes, cells: np.ndarray, field: int) -> float:
    """One field's sum over the signals."""
    result = 0.0
    for signal in range(sizes.signals):
        result += cell_of(sizes, cells, signal)[field]
    return result


@inlined
def split(sizes: Sizes, by_action: np.ndarray, members: np.ndarray) -> tuple[float, float]:
    """The sums over the actions that are `members` of a target, and over the others."""
    inside = outside = 0.0
    for action in range(sizes.actions):
        inside += members[action] * by_action[action]
        outside += (1 - members[action]) * by_action[action]
    return inside, outside


@inlined
def hit_rate(sizes: Sizes, cell: np.ndarray, members: np.ndarray, guess: float) -> float:
    """The share of a cell's rows whose truth is among `members`, drawn toward a `guess`."""
    hits, misses = split(sizes, tail(cell, WEIGHTS), members)
    found = cell[AUDITS] * hits / (hits + misses) if hits > 0 else 0.0
    return (found + _PRIOR_AUDITS * guess) / (cell[AUDITS] + _PRIOR_AUDITS)
