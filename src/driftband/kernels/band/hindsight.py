"""The look back: the same windows' bounds, applied to the rounds inside and before them."""

from typing import NamedTuple

import numpy as np
from numpy import uint64  # as an index, it spares Numba's test for a negative one

from driftband.kernels.band import carried, ladder, recent
from driftband.kernels.band import layout as slot
from driftband.kernels.band.bounds import bound_sums, risk_of, score_ceiling
from driftband.kernels.band.layout import COUNT, FALL, FALLS_FREELY, RISE, RISES_FREELY, TIMES, Band
from driftband.kernels.layout import Sizes
from driftband.kernels.runtime.jit import inlined

# What is noted about each round.
CLOCK, VISITS, WEIGHT, SUSPECT, NOTES = range(5)


class Past(NamedTuple):
    """A stream's notes, ``bounds[round, side, target]`` and alarms, and a window's bounds."""

    notes: np.ndarray
    bounds: np.ndarray
    alarms: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@inlined
def _is_promising(band: Band, now: float, past: Past) -> bool:
    """Whether, at its middle, a window's band would rival the forward one for some target."""
    age = now - band.window[TIMES] / ladder.weight_of(band, band.window)
    allowance = (band.model[RISE] + band.model[FALL]) * ladder.aged(band, age / 2)
    for target in range(band.sizes.targets):
        lower, upper = carried.bounds_at(band, target, now)
        if past.upper[target] - past.lower[target] + allowance < 1.3 * (upper - lower):
            return True
    return False


@inlined
def _reach(band: Band, weight: float, distances: float) -> float:
    """What a rate of drift explains in part of a window, given its weighted distances (Jensen)."""
    if band.motion.is_linear:
        return max(distances, 0.0)
    return weight * ladder.aged(band, distances / weight) if weight > 0 else 0.0


@inlined
def _first_round(notes: np.ndarray, last: int, count: float) -> int:
    """The first round of a window of so many visits. Each round has at least one."""
    low, start = max(last + 1 - int(count), 0), notes[last, VISITS] - count
    while notes[low, VISITS] <= start:
        middle = (low + last) // 2
        low, last = (low, middle) if notes[middle, VISITS] > start else (middle + 1, last)
    return low


@inlined
def _apply(band: Band, past: Past, row: int, ahead: float, behind: float) -> None:
    """Bound a round by a window, whose visits reach this far after and before it."""
    rise, fall, at = band.model[RISE], band.model[FALL], uint64(row)
    for target in range(band.sizes.targets):
        lower = past.lower[target] - (rise * ahead + fall * behind)
        upper = past.upper[target] + (fall * ahead + rise * behind)
        past.bounds[at, 0, target] = max(past.bounds[at, 0, target], lower)
        past.bounds[at, 1, target] = min(past.bounds[at, 1, target], upper)


@inlined
def _spread(band: Band, past: Past, last: int) -> None:
    """Apply a window's bounds to the round before it, to its first, and if promising to all."""
    notes, whole, times = past.notes, ladder.weight_of(band, band.window), band.window[TIMES]
    if whole == 0:
        return
    first, share = _first_round(notes, last, band.window[COUNT]), 1 / whole
    end = last + 1 if _is_promising(band, notes[last, CLOCK], past) else first + 1
    rises, falls = band.model[RISES_FREELY] > 0, band.model[FALLS_FREELY] > 0
    for target in range(band.sizes.targets):
        past.lower[target] = -np.inf if rises else past.lower[target]
        past.upper[target] = np.inf if falls else past.upper[target]
    if first > 0 and not past.alarms[first - 1]:
        ahead = _reach(band, whole, times - whole * notes[first - 1, CLOCK])
        _apply(band, past, first - 1, ahead * share, 0.0)
    if rises or falls:
        return
    earlier = earlier_times = 0.0
    for row in range(uint64(first), uint64(end)):
        now, weight = notes[row, CLOCK], notes[row, WEIGHT]
        earlier, earlier_times = earlier + weight, earlier_times + weight * now
        behind = earlier * now - earlier_times
        ahead = _reach(band, whole - earlier, behind + (times - whole * now))
        _apply(band, past, row, ahead * share, _reach(band, earlier, behind) * share)


@inlined
def spread_windows(band: Band, past: Past, row: int, before: int) -> None:
    """Apply the windows that are due at the round that `band` has just taken."""
    after = ladder.visits_of(band)
    for level in range(recent.shortest_level(after), slot.LEVELS):
        start = ladder.start_of(level, after)
        is_due = before ^ after >= 2 << level or row + 1 == len(past.notes)
        if not is_due or past.notes[row, SUSPECT] > 0:
            break
        if start == 0 or start >= band.state[slot.ALARM_VISITS]:
            ladder.sum_window(band, level)
            if band.window[COUNT] > 0:
                bound_sums(band, score_ceiling, risk_of(band, level), False, past.lower, past.upper)
                _spread(band, past, row)
        if start == 0:
            break


@inlined
def carry(band: Band, past: Past, side: int, target: int, is_forward: bool) -> None:
    """Carry one bound through time in one direction, but never across an alarm."""
    notes, bounds = past.notes, past.bounds
    sign, loses_fall = 1.0 - 2 * side, (side == 0) == is_forward
    if band.model[FALLS_FREELY if loses_fall else RISES_FREELY] > 0:
        return
    rate = band.model[FALL if loses_fall else RISE]
    best, since = -np.inf, 0.0
    for step in range(len(notes)):
        row = uint64(step if is_forward else len(notes) - 1 - step)
        own = sign * bounds[row, side, target]
        kept = best - rate * ladder.aged(band, abs(notes[row, CLOCK] - since))
        if past.alarms[row]:
            best = -np.inf
        elif own >= kept:
            best, since = own, notes[row, CLOCK]
        else:
            bounds[row, side, target] = sign * kept


@inlined
def begin(sizes: Sizes, past: Past) -> None:
    """Start with no bounds. Windows that end shortly before an alarm probably hold its jump."""
    previous = -1
    for row in range(len(past.notes)):
        past.notes[row, SUSPECT] = 0.0
        for target in range(sizes.targets):
            past.bounds[row, 0, target], past.bounds[row, 1, target] = 0.0, 1.0
        if past.alarms[row]:
            for suspect in range(row - (row - previous) // 4, row):
                past.notes[suspect, SUSPECT] = 1.0
            previous = row


@inlined
def narrow(sizes: Sizes, past: Past, lower: np.ndarray, upper: np.ndarray) -> None:
    """Narrow each round's forward bounds, whose last columns are the targets, unless any cross."""
    first, bounds = lower.shape[1] - sizes.targets, past.bounds
    for row in range(len(bounds)):
        do_cross = False
        for target in range(sizes.targets):
            bounds[row, 0, target] = max(bounds[row, 0, target], lower[row, first + target])
            bounds[row, 1, target] = min(bounds[row, 1, target], upper[row, first + target])
            do_cross |= bounds[row, 0, target] > bounds[row, 1, target]
        if do_cross:
            continue
        for target in range(sizes.targets):
            lower[row, first + target] = bounds[row, 0, target]
            upper[row, first + target] = bounds[row, 1, target]
        if first:  # the first of two actions mirrors the second
            lower[row, 0], upper[row, 0] = 1 - upper[row, 1], 1 - lower[row, 1]
