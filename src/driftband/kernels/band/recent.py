"""With no drift declared: bounds on the average over one recent window."""

import math

import numpy as np

from driftband.kernels import layout as shared
from driftband.kernels.band import audited, ladder
from driftband.kernels.band import layout as slot
from driftband.kernels.band.bounds import MEMO_COUNTS, bound_sums, risk_of, score_ceiling, touch
from driftband.kernels.band.layout import (
    COUNT,
    LEVELS,
    NO_PLAN,
    OLDER,
    PLANNED_LEVEL,
    RECENT_LEVEL,
    SINCE,
    SLACK,
    SUMS,
    TOTALS,
    Band,
)
from driftband.kernels.runtime.jit import inlined, pasted
from driftband.kernels.runtime.memory import copy, tail

_AGREEMENT = 1.75  # standard errors
_MOST_GROWTH = 1.25  # of a total, before its tangent is too loose


@inlined
def shortest_level(visits: int) -> int:
    """The level of the shortest window that there is."""
    return min(visits >> 4, ladder.lowest_level(visits))


@inlined
def choose_level(band: Band) -> None:
    """Lepski's rule: note the last level at which all windows so far share a plausible mean."""
    visits, longest = int(band.whole[COUNT]), LEVELS
    for score in range(band.sizes.scores):
        count, total, low, high = band.newest[COUNT], band.newest[TOTALS + score], 0.0, 1.0
        variance, weights = (
            audited.scatter(band, band.newest, score) if band.sizes.is_audited else (0.0, 0.0)
        )
        for level in range(shortest_level(visits), longest):
            sums = tail(ladder.segment_of(band, level), SUMS)
            count += sums[COUNT]
            total += sums[TOTALS + score]
            share = 1 / (count + 2)
            mean = (total + 1) * share
            if band.sizes.is_audited:
                more = audited.scatter(band, sums, score)
                variance, weights = variance + more[0], weights + more[1]
                radius = _AGREEMENT * math.sqrt(variance) + 2 * (weights + 1) / (count + 1)
            else:
                radius = _AGREEMENT * math.sqrt((total + 1) * (1 - mean)) + 2
            radius *= share
            low, high = max(low, mean - radius), min(high, mean + radius)
            if low > high or ladder.start_of(level, visits) == 0:
                longest = level + (low <= high)
                break
    band.state[RECENT_LEVEL] = max(longest - 1, shortest_level(visits))
    band.plan[PLANNED_LEVEL] = NO_PLAN


@pasted
def _tangent_of(band: Band, score: int, is_complement: bool) -> np.ndarray:
    first = OLDER + band.sizes.sums_size
    return tail(band.plan, first + slot.TANGENT_SIZE * (2 * score + is_complement))


@inlined
def has_tangents(band: Band) -> bool:
    """Short windows change too fast for a tangent, and the memo has most of them."""
    return not band.sizes.is_audited and band.plan[OLDER + COUNT] >= MEMO_COUNTS


@inlined
def make_plan(band: Band, level: int) -> None:
    """Work out what stays the same about a level's window until the period ends."""
    if band.plan[PLANNED_LEVEL] == level:
        return
    plan, older, (cost, grid) = band.plan, tail(band.plan, OLDER), risk_of(band, level)
    plan[PLANNED_LEVEL], plan[slot.PLANNED_COST], plan[slot.PLANNED_GRID] = level, cost, grid
    ladder.clear(band, older)
    ladder.add_segments(band, older, level)
    is_long = has_tangents(band)
    for score in range(band.sizes.scores):
        for side in range(2):
            tangent, total = _tangent_of(band, score, side > 0), older[TOTALS + score]
            total = older[COUNT] - total if side else total
            tangent[slot.MOST_TOTAL] = total * _MOST_GROWTH if is_long else -1.0
            if is_long:
                touch(tangent, min(total + older[SLACK], older[COUNT]), older[COUNT], cost, grid)


@inlined
def is_near(band: Band, score: int) -> bool:
    """Whether `band.window` has grown but little since the plan's tangents were drawn."""
    count, hits = band.window[COUNT], band.window[TOTALS + score]
    return (hits <= _tangent_of(band, score, False)[slot.MOST_TOTAL]) & (
        count - hits <= _tangent_of(band, score, True)[slot.MOST_TOTAL]
    )


@inlined
def by_tangent(band: Band, score: int, is_complement: bool, cost: float, level: int) -> float:
    """The plan's tangent to `score_ceiling`."""
    count, hits = band.window[COUNT], band.window[TOTALS + score]
    tangent = _tangent_of(band, score, is_complement)
    total = (count - hits if is_complement else hits) + band.window[SLACK]
    rise = tangent[slot.BY_TOTAL] * total + tangent[slot.SPARE]
    return tangent[slot.FIXED] + rise * (1 / count)


@inlined
def _ceiling(band: Band, score: int, is_complement: bool, cost: float, level: int) -> float:
    if is_near(band, score):
        return by_tangent(band, score, is_complement, cost, level)
    return score_ceiling(band, score, is_complement, cost, level)


@inlined
def planned_window(band: Band) -> tuple[float, int]:
    """Add up the planned window in `band.window`, and give its cost and its grid of λ."""
    copy(tail(band.plan, OLDER), band.window, band.sizes.sums_size)
    ladder.absorb(band, band.window, band.newest)
    return band.plan[slot.PLANNED_COST], int(band.plan[slot.PLANNED_GRID])


@inlined
def read(band: Band, reading: np.ndarray) -> None:
    """Bound each target's average over one window that ends now, and say which.

    The window is the longest that agrees with the shorter ones and with the estimate, if any.
    """
    estimate = targets_of(band, reading, shared.ESTIMATE)
    lower, upper = targets_of(band, reading, shared.LOWER), targets_of(band, reading, shared.UPPER)
    visits, reading[shared.READ_RECENT_VISITS] = band.whole[COUNT], 0.0
    for target in range(band.sizes.targets):
        lower[target], upper[target] = 0.0, 1.0
    for level in range(int(band.state[RECENT_LEVEL]), shortest_level(int(visits)) - 1, -1):
        make_plan(band, level)
        risk = planned_window(band)
        if band.window[COUNT] == 0:
            break
        reading[shared.READ_RECENT_VISITS], agrees = band.window[COUNT], True
        reading[shared.READ_RECENT_SINCE] = band.window[SINCE]
        bound_sums(band, _ceiling, risk, True, lower, upper)
        for target in range(band.sizes.targets):
            if lower[target] > upper[target]:  # the channel cannot give such signals
                lower[target], upper[target], reading[shared.READ_ALARM_VISITS] = 0.0, 1.0, visits
            agrees &= not (estimate[target] < lower[target] or estimate[target] > upper[target])
        if agrees:
            break


@pasted
def targets_of(band: Band, reading: np.ndarray, kind: int) -> np.ndarray:
    """A reading's values of one kind, from the first target on."""
    return tail(shared.part_of(band.sizes, reading, kind), band.sizes.columns - band.sizes.targets)
