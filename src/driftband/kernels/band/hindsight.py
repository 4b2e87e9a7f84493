"""The look back: the same windows' bounds, applied to the rounds inside and before them."""

import numpy as np

from driftband.kernels import layout as at
from driftband.kernels import stream
from driftband.kernels.band import carried as band
from driftband.kernels.band import ladder
from driftband.kernels.band.bounds import bound_window
from driftband.kernels.forecast import mixture as forecast
from driftband.kernels.layout import Shape
from driftband.kernels.runtime.jit import inlined, kernel

# What is noted about each round.
CLOCK, VISITS, WEIGHT, ALARM, SUSPECT, NOTES = range(6)


@inlined
def _allowance(
    model: np.ndarray, rate: int, weight: float, distances: float, whole: float
) -> float:
    """The most that drift explains, given the weighted distances of part of a window (Jensen)."""
    return (
        model[rate] * weight / whole * ladder.aged(model, distances / weight) if weight > 0 else 0.0
    )


@inlined
def _is_promising(
    model: np.ndarray, shape: Shape, state: np.ndarray, window: np.ndarray, found: np.ndarray
) -> bool:
    """Whether, at its middle, a window's band would rival the forward one for some target."""
    whole = window[at.GAPS] if shape.per_row else window[at.COUNT]
    age = ladder.clock(state) - window[at.TIMES] / whole
    allowance = (model[at.RISE] + model[at.FALL]) * ladder.aged(model, age / 2)
    for target in range(shape.targets):
        lower, upper = band.carried(model, shape, state, target)
        if found[1, target] - found[0, target] + allowance < 1.3 * (upper - lower):
            return True
    return False


@inlined
def _spread(
    model: np.ndarray,
    shape: Shape,
    window: np.ndarray,
    found: np.ndarray,
    notes: np.ndarray,
    last: int,
    bounds: np.ndarray,
    is_promising: bool,
) -> None:
    """Apply a window's bounds to the round before it, to its first, and if promising to all."""
    whole = window[at.GAPS] if shape.per_row else window[at.COUNT]
    start, later, later_times = notes[last, VISITS] - window[at.COUNT], 0.0, 0.0
    if not is_promising:
        low = 0
        while low < last:  # bisect for the window's first round
            middle = (low + last) // 2
            low, last = (low, middle) if notes[middle, VISITS] > start else (middle + 1, last)
        later = whole - notes[last, WEIGHT]
        later_times = window[at.TIMES] - notes[last, WEIGHT] * notes[last, CLOCK]
    for row in range(last, -1, -1):
        if whole == 0 or notes[row, ALARM] > 0:
            break
        now, is_inside = notes[row, CLOCK], notes[row, VISITS] > start
        earlier = whole - later if is_inside else 0.0
        ahead, behind = later_times - later * now, earlier * now - (window[at.TIMES] - later_times)
        rise_ahead = _allowance(model, at.RISE, later, ahead, whole)
        fall_ahead = _allowance(model, at.FALL, later, ahead, whole)
        rise_behind = _allowance(model, at.RISE, earlier, behind, whole)
        fall_behind = _allowance(model, at.FALL, earlier, behind, whole)
        rises, falls = model[at.RISES_FREELY] > 0, model[at.FALLS_FREELY] > 0
        for target in range(shape.targets):
            if not (rises or (falls and is_inside)):
                lower = found[0, target] - rise_ahead - fall_behind
                bounds[row, 0, target] = max(bounds[row, 0, target], lower)
            if not (falls or (rises and is_inside)):
                upper = found[1, target] + fall_ahead + rise_behind
                bounds[row, 1, target] = min(bounds[row, 1, target], upper)
        if not is_inside:
            break
        later += notes[row, WEIGHT]
        later_times += notes[row, WEIGHT] * now


@inlined
def _carry(
    model: np.ndarray, notes: np.ndarray, bounds: np.ndarray, side: int, target: int, way: int
) -> None:
    """Carry one bound through time in one direction, but never across an alarm."""
    sign = 1.0 - 2 * side
    loses_fall = (side == 0) == (way > 0)
    if model[at.FALLS_FREELY if loses_fall else at.RISES_FREELY] > 0:
        return
    rate = model[at.FALL if loses_fall else at.RISE]
    best, since = -np.inf, 0.0
    for step in range(len(notes)):
        row = step if way > 0 else len(notes) - 1 - step
        own = sign * bounds[row, side, target]
        carried = best - rate * ladder.aged(model, abs(notes[row, CLOCK] - since))
        if notes[row, ALARM] > 0:
            best = -np.inf
        elif own >= carried:
            best, since = own, notes[row, CLOCK]
        else:
            bounds[row, side, target] = sign * carried


@inlined
def _mark_suspects(notes: np.ndarray) -> None:
    """Windows that end shortly before an alarm probably hold the jump, and would spread it."""
    previous = -1
    for row in range(len(notes)):
        if notes[row, ALARM] > 0:
            for suspect in range(row - (row - previous) // 4, row):
                notes[suspect, SUSPECT] = 1.0
            previous = row


@kernel(_nrt=False)
def replay(
    models: np.ndarray,
    shape: Shape,
    runs: np.ndarray,
    signals: np.ndarray,
    times: np.ndarray,
    counts: np.ndarray,
    guesses: np.ndarray,
    slips: np.ndarray,
    state: np.ndarray,
    window: np.ndarray,
    found: np.ndarray,
    all_notes: np.ndarray,
    all_bounds: np.ndarray,
) -> None:
    """Narrow ``all_bounds[round, side, target]`` by going through each stream again.

    A row of `runs` holds a stream's model, its first and last row, and its first and last round.
    `all_notes` comes with the alarms filled in.
    """
    segments, memo = state[shape.head_size :], state[:0]
    for run in range(len(runs)):
        model, start, stop = models[runs[run, 0]], runs[run, 1], runs[run, 2]
        notes, bounds = (
            all_notes[runs[run, 3] : runs[run, 4]],
            all_bounds[runs[run, 3] : runs[run, 4]],
        )
        for slot in range(len(state)):
            state[slot] = 0.0
        stream.begin(model, shape, state, times[start] if len(times) else float(start))
        _mark_suspects(notes)
        row = 0
        for i in range(start, stop):
            state[at.TIME] = times[i] if len(times) else float(i)
            signal, count = float(signals[i]), counts[i] if len(counts) else 1.0
            if signal == signal and count > 0:
                guess, slip = (guesses[i], slips[i]) if shape.per_row else (0.0, 0.0)
                stream.add_event(model, shape, state, segments, signal, count, guess, slip)
            count = state[at.OPEN_VISITS]
            if count == 0 or (len(times) and i + 1 < stop and times[i + 1] == times[i]):
                continue
            before = int(state[at.VISITS])
            after = before + int(count)
            notes[row, CLOCK], notes[row, VISITS] = ladder.clock(state), after
            notes[row, WEIGHT] = state[shape.open_totals + 2] if shape.per_row else count
            stream.close_round(model, memo, shape, state, segments, window, True)
            for level in range(min(after >> 4, ladder.lowest_level(after)), at.LEVELS):
                begins = ladder.start_of(level, after)
                is_due = before ^ after >= 2 << level or row + 1 == len(notes)
                if not is_due or notes[row, SUSPECT] > 0:
                    break
                if begins >= state[at.ALARM_VISITS]:
                    ladder.sum_window(shape, state, segments, level, window)
                    if window[at.COUNT] > 0:
                        bound_window(
                            model,
                            memo,
                            shape,
                            state,
                            segments,
                            level,
                            False,
                            window,
                            found[0],
                            found[1],
                        )
                        is_promising = _is_promising(model, shape, state, window, found)
                        _spread(model, shape, window, found, notes, row, bounds, is_promising)
                if begins == 0:
                    break
            row += 1
        for target in range(shape.targets):
            for turn in range(4):
                _carry(model, notes, bounds, turn % 2, target, turn // 2 * 2 - 1)


@kernel(_nrt=False)
def confine_all(
    models: np.ndarray, shape: Shape, model_of: np.ndarray, readings: np.ndarray
) -> None:
    """Move the estimates in each row of readings into their bands."""
    for row in range(len(readings)):
        forecast.confine(models[model_of[row]], shape, readings[row])
