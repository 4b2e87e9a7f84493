"""The windows of a stream, and each one's share of the risk. See step 3 of docs/guarantee.md.

Visits are cut into segments that double in length with age. A level's window is its own segment
and all newer ones, so it always ends now. Level 0 holds the newest visits, and has no window.
"""

import math

import numpy as np
from numpy import uint64  # as an index, it spares Numba's test for a negative one

from driftband.kernels import layout as at
from driftband.kernels.layout import Shape
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.memory import tail

# Shares of the risk: the window from the first visit, and the pot kept for windows of about the
# length that suits the declared drift. All other windows divide what is left.
FIRST_WINDOW_SHARE = 0.3
POT_SHARE = 0.55

TYPICAL_COST = 10.0


@inlined
def lowest_level(visits: int) -> int:
    """The shortest windows retire once their shares are too small to certify anything."""
    return 1 + (visits >= 1024)


@inlined
def period(visits: int) -> int:
    """The segments change only when the visit count crosses a multiple of this."""
    return 8 << lowest_level(visits)


@inlined
def start_of(level: int, visits: int) -> int:
    """The visit count at which a level's segment nominally begins."""
    if level < lowest_level(visits):
        return visits & -period(visits)
    return max((visits >> (level + 3)) - 1, 0) << (level + 3)


@inlined
def absorb(shape: Shape, into: np.ndarray, segment: np.ndarray) -> None:
    """Add a segment's visits to a window or another segment."""
    into[at.COUNT] += segment[at.COUNT]
    into[at.TIMES] += segment[at.TIMES]
    into[at.TOTALS] += segment[at.TOTALS]
    for score in range(1, shape.scores):
        into[uint64(at.TOTALS + score)] += segment[uint64(at.TOTALS + score)]
    if shape.per_row:
        into[at.BASES] += segment[at.BASES]
        into[at.GAPS] += segment[at.GAPS]
        into[at.MAX_GAP] = max(into[at.MAX_GAP], segment[at.MAX_GAP])


@inlined
def clear(shape: Shape, segment: np.ndarray) -> None:
    """Empty a window or a segment, but keep its shares."""
    for field in range(at.COUNT, shape.segment_size):
        segment[uint64(field)] = 0.0


@inlined
def sum_window(
    shape: Shape, state: np.ndarray, segments: np.ndarray, level: int, window: np.ndarray
) -> None:
    """Add up a level's window."""
    clear(shape, window)
    if start_of(level, int(state[at.VISITS])) == 0:
        absorb(shape, window, tail(state, at.WHOLE))
    else:
        for newer in range(level + 1):
            absorb(shape, window, tail(segments, shape.segment_size * newer))


@inlined
def clock(state: np.ndarray) -> float:
    """The time since the stream began."""
    return state[at.TIME] - state[at.FIRST_TIME]


@inlined
def aged(model: np.ndarray, age: float) -> float:
    """What a rate is multiplied by over this much time."""
    exponent = model[at.EXPONENT]
    return age if exponent == 1 else max(age, 0.0) ** exponent


@inlined
def _suitability(
    model: np.ndarray, shape: Shape, now: float, segment: np.ndarray, level: int
) -> float:
    """How nearly this level's windows balance drift against noise. Sums to 1 over levels."""
    count = segment[at.COUNT]
    weight = segment[at.GAPS] if shape.per_row else count
    if weight == 0:
        return 0.0
    noise = 0.0
    for score in range(shape.scores):
        total = segment[at.TOTALS + score]
        noise += TYPICAL_COST * (total + 1) * (count - total + 1)
    drift = model[at.PACE] * aged(model, now - segment[at.TIMES] / weight) * (count + 2)
    drift = drift * weight / count if shape.per_row else drift
    drift, step = min(drift * drift * (8 << level) * shape.scores, 1e100), model[at.LEVEL_STEP]
    return drift * noise * (step * step - 1) / ((noise + drift * step) * (noise * step + drift))


@inlined
def _allot(model: np.ndarray, state: np.ndarray, level: int, index: int, fit: float) -> float:
    """The share of the risk for a level's `index`-th start, fixed before its first visit."""
    fixed = 1 - FIRST_WINDOW_SHARE - (POT_SHARE if model[at.PACE] > 0 else 0.0)
    place = index + 3.5
    drawn = state[at.POT] * 0.6 * fit / place
    state[at.POT] -= drawn
    return drawn + fixed * 6 / ((level + 5) * (level + 6) * place * math.sqrt(place))


@inlined
def regroup(
    model: np.ndarray,
    shape: Shape,
    state: np.ndarray,
    segments: np.ndarray,
    before: int,
    after: int,
) -> None:
    """After a round that crosses a `period`, move each expired start on to the next one."""
    top = lowest = lowest_level(before)
    while (before ^ after) >> (top + 4):
        top += 1
    into = top + 1
    for place in range(top, lowest - 2, -1):
        level = place if place >= lowest else 0
        if level == 0 or before >> (level + 3):
            while start_of(into - 1, after) <= start_of(level, before):
                into -= 1
            segment = tail(segments, shape.segment_size * level)
            absorb(shape, tail(segments, shape.segment_size * into), segment)
            clear(shape, segment)
    for level in range(lowest_level(after), top + 1):
        segment, newest = tail(segments, shape.segment_size * level), after >> (level + 3)
        fit = _suitability(model, shape, clock(state), segment, level) if model[at.PACE] else 0.0
        for index in range(max(newest - 1, (before >> (level + 3)) + 1), newest + 1):
            segment[at.SHARE] = segment[at.NEXT_SHARE]
            segment[at.NEXT_SHARE] = _allot(model, state, level, index, fit)
