"""The windows of a stream, and each one's share of the risk. See step 3 of docs/proofs.md.

Visits are cut into segments that double in length with age. A level's window is its own segment,
all newer ones and the newest visits, so it always ends now.
"""

import math

import numpy as np

from driftband.kernels.band import audited
from driftband.kernels.band import layout as slot
from driftband.kernels.band.layout import COUNT, SINCE, SUMS, TIMES, TOTALS, Band
from driftband.kernels.layout import period
from driftband.kernels.runtime.jit import inlined, pasted
from driftband.kernels.runtime.memory import choose, tail

# Shares of the risk: the window from the first visit, and the reserve for windows of about the
# length that suits the declared drift. All other windows divide what is left.
FIRST_WINDOW_SHARE = 0.3
RESERVE_SHARE = 0.55
# Level 1 retires before it has used this much of what is left.
_UNUSED_SHARE = 0.034

TYPICAL_COST = 10.0


@inlined
def lowest_level(visits: int) -> int:
    """The shortest windows retire once their shares are too small to certify anything."""
    return 1 + (visits >= 1024)


@inlined
def start_of(level: int, visits: int) -> int:
    """The visit count at which a level's segment nominally begins. Level 0 is the newest visits."""
    if level < lowest_level(visits):
        return visits & -period(visits)
    return max((visits >> (level + 3)) - 1, 0) << (level + 3)


@pasted
def segment_of(band: Band, level: int) -> np.ndarray:
    """The segment of a level from 1 on."""
    return tail(band.segments, (level - 1) * (SUMS + band.sizes.sums_size))


@inlined
def weight_of(band: Band, sums: np.ndarray) -> float:
    """What the summed times are divided by."""
    return sums[slot.GAPS] if band.sizes.per_row else sums[COUNT]


@inlined
def absorb(band: Band, into: np.ndarray, sums: np.ndarray) -> None:
    """Add the sums over some visits to others."""
    is_earlier = (into[COUNT] == 0) | ((sums[COUNT] > 0) & (sums[SINCE] < into[SINCE]))
    into[SINCE] = choose(is_earlier, sums[SINCE], into[SINCE])
    for field in range(COUNT, band.sizes.sums_size - band.sizes.per_row):
        into[field] += sums[field]
    if band.sizes.per_row:
        into[slot.MAX_GAP] = max(into[slot.MAX_GAP], sums[slot.MAX_GAP])


@inlined
def clear(band: Band, sums: np.ndarray) -> None:
    """Leave no visits in these sums."""
    for field in range(band.sizes.sums_size):
        sums[field] = 0.0


@inlined
def visits_of(band: Band) -> int:
    """All the visits so far."""
    return int(band.state[slot.RESTART_VISITS] + band.whole[COUNT])


@inlined
def add_segments(band: Band, into: np.ndarray, level: int) -> None:
    """Add a level's window, without the newest visits, to some sums."""
    for newer in range(1, level + 1):
        absorb(band, into, tail(segment_of(band, newer), SUMS))


@inlined
def sum_window(band: Band, level: int) -> None:
    """Add up a level's window, in `band.window`."""
    clear(band, band.window)
    if start_of(level, visits_of(band)) == 0:
        absorb(band, band.window, band.whole)
        return
    add_segments(band, band.window, level)
    absorb(band, band.window, band.newest)


@inlined
def aged(band: Band, age: float) -> float:
    """What a rate is multiplied by over this much time."""
    age = max(age, 0.0)  # rounding can put a mean time after the latest
    return age if band.motion.is_linear else age ** band.model[slot.EXPONENT]


@inlined
def _noise(band: Band, sums: np.ndarray, score: int) -> float:
    """A score's variance, times the square of its count."""
    if band.sizes.is_audited:
        return audited.noise(band, sums, score)
    return (sums[TOTALS + score] + 1) * (sums[COUNT] - sums[TOTALS + score] + 1)


@inlined
def _suitability(band: Band, now: float, sums: np.ndarray, level: int) -> float:
    """How nearly this level's windows balance drift against noise. Sums to 1 over levels."""
    count, weight, scores = sums[COUNT], weight_of(band, sums), band.sizes.scores
    if weight == 0 or band.model[slot.PACE] == 0:
        return 0.0
    noise = 0.0
    for score in range(scores):
        noise += TYPICAL_COST * _noise(band, sums, score)
    drift = band.model[slot.PACE] * aged(band, now - sums[TIMES] / weight) * (count + 2)
    drift = drift * weight / count if band.sizes.per_row else drift
    drift, step = min(drift * drift * (8 << level) * scores, 1e100), band.model[slot.LEVEL_STEP]
    return drift * noise * (step * step - 1) / ((noise + drift * step) * (noise * step + drift))


@inlined
def _fixed_share(band: Band) -> float:
    return 1 - FIRST_WINDOW_SHARE - (RESERVE_SHARE if band.model[slot.PACE] > 0 else 0.0)


@inlined
def restart(band: Band) -> None:
    """Let the first window begin again with the next visit, on a share of its own."""
    state = band.state
    state[slot.RESTARTS] += 1
    state[slot.RESTART_VISITS] += band.whole[COUNT]
    clear(band, band.whole)
    part = 1 / (state[slot.RESTARTS] * (state[slot.RESTARTS] + 1))
    drawn = state[slot.RESERVE] * 0.6 * part if band.model[slot.PACE] > 0 else 0.0
    state[slot.RESERVE] -= drawn
    state[slot.FIRST_SHARE] = drawn + _fixed_share(band) * _UNUSED_SHARE * part


@inlined
def _allot(band: Band, level: int, index: int, suitability: float) -> float:
    """The share of the risk for a level's `index`-th start, fixed before its first visit."""
    fixed, place = _fixed_share(band), index + 3.5
    drawn = band.state[slot.RESERVE] * 0.6 * suitability / place
    band.state[slot.RESERVE] -= drawn
    return drawn + fixed * 6 / ((level + 5) * (level + 6) * place * math.sqrt(place))


@inlined
def _promote(band: Band, sums: np.ndarray, start: int, into: int, visits: int) -> int:
    """Move sums that begin at `start` to the level that now holds it, at or below `into`."""
    while start_of(into - 1, visits) <= start:
        into -= 1
    absorb(band, tail(segment_of(band, into), SUMS), sums)
    clear(band, sums)
    return into


@inlined
def regroup(band: Band, now: float, before: int, after: int) -> None:
    """After a round that crosses a `period`, move each expired start on to the next one."""
    top = lowest_level(before)
    while (before ^ after) >> (top + 4):
        top += 1
    into = top + 1
    for level in range(top, lowest_level(before) - 1, -1):
        if before >> (level + 3):
            sums = tail(segment_of(band, level), SUMS)
            into = _promote(band, sums, start_of(level, before), into, after)
    _promote(band, band.newest, start_of(0, before), into, after)
    for level in range(lowest_level(after), top + 1):
        segment, newest = segment_of(band, level), after >> (level + 3)
        suitability = _suitability(band, now, tail(segment, SUMS), level)
        for index in range(max(newest - 1, (before >> (level + 3)) + 1), newest + 1):
            segment[slot.SHARE] = segment[slot.NEXT_SHARE]
            segment[slot.NEXT_SHARE] = _allot(band, level, index, suitability)
