"""The look back: the same windows' bounds, applied to the rounds inside and before them."""

from typing import NamedTuple

import numpy as np

from driftband.kernels.band import carried, ladder, recent
from driftband.kernels.band import layout as slot
from driftband.kernels.band.bounds import bound_sums, own_ceiling, risk_of
from driftband.kernels.band.layout import COUNT, FALL, FALLS_FREELY, RISE, RISES_FREELY, TIMES, Band
from driftband.kernels.runtime.jit import inlined

# What is noted about each round.
CLOCK, VISITS, WEIGHT, ALARM, SUSPECT, NOTES = range(6)


class Past(NamedTuple):
    """A stream's ``notes[round]`` and ``bounds[round, side, target]``, and a window's bounds."""

    notes: np.ndarray
    bounds: np.ndarray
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
def _reach(band: Band, weight: float, distances: float, whole: float) -> float:
    """What a rate of drift explains, given the weighted distances of part of a window (Jensen)."""
    return weight / whole * ladder.aged(band, distances / weight) if weight > 0 else 0.0


@inlined
def _spread(band: Band, past: Past, last: int) -> None:
    """Apply a window's bounds to the round before it, to its first, and if promising to all."""
    notes, bounds, model, window = past.notes, past.bounds, band.model, band.window
    whole, start = ladder.weight_of(band, window), notes[last, VISITS] - window[COUNT]
    later, later_times = 0.0, 0.0
    if not _is_promising(band, notes[last, CLOCK], past):
        low = 0
        while low < last:  # bisect for the window's first round
            middle = (low + last) // 2
            low, last = (low, middle) if notes[middle, VISITS] > start else (middle + 1, last)
        later = whole - notes[last, WEIGHT]
        later_times = window[TIMES] - notes[last, WEIGHT] * notes[last, CLOCK]
    rises, falls = model[RISES_FREELY] > 0, model[FALLS_FREELY] > 0
    for row in range(last, -1, -1):
        if whole == 0 or notes[row, ALARM] > 0:
            break
        now, is_inside = notes[row, CLOCK], notes[row, VISITS] > start
        earlier = whole - later if is_inside else 0.0
        ahead = _reach(band, later, later_times - later * now, whole)
        behind = _reach(band, earlier, earlier * now - (window[TIMES] - later_times), whole)
        for target in range(band.sizes.targets):
            if not (rises or (falls and is_inside)):
                lower = past.lower[target] - model[RISE] * ahead - model[FALL] * behind
                bounds[row, 0, target] = max(bounds[row, 0, target], lower)
            if not (falls or (rises and is_inside)):
                upper = past.upper[target] + model[FALL] * ahead + model[RISE] * behind
                bounds[row, 1, target] = min(bounds[row, 1, target], upper)
        if not is_inside:
            break
        later += notes[row, WEIGHT]
        later_times += notes[row, WEIGHT] * now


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
                bound_sums(band, own_ceiling, risk_of(band, level), False, past.lower, past.upper)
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
        row = step if is_forward else len(notes) - 1 - step
        own = sign * bounds[row, side, target]
        kept = best - rate * ladder.aged(band, abs(notes[row, CLOCK] - since))
        if notes[row, ALARM] > 0:
            best = -np.inf
        elif own >= kept:
            best, since = own, notes[row, CLOCK]
        else:
            bounds[row, side, target] = sign * kept


@inlined
def mark_suspects(notes: np.ndarray) -> None:
    """Windows that end shortly before an alarm probably hold the jump, and would spread it."""
    previous = -1
    for row in range(len(notes)):
        if notes[row, ALARM] > 0:
            for suspect in range(row - (row - previous) // 4, row):
                notes[suspect, SUSPECT] = 1.0
            previous = row
