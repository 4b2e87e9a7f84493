"""The band as a block of the kernel: rounds in, bounds out."""

import numpy as np

from driftband.kernels import layout as shared
from driftband.kernels.band import carried, ladder, recent
from driftband.kernels.band import layout as slot
from driftband.kernels.band.bounds import score_of
from driftband.kernels.band.layout import COUNT, TOTALS, WHOLE, Band
from driftband.kernels.layout import Sizes
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.memory import tail


@inlined
def band_of(
    sizes: Sizes,
    motion: slot.Motion,
    model: np.ndarray,
    state: np.ndarray,
    segments: np.ndarray,
    window: np.ndarray,
    memo: np.ndarray,
    has_memo: bool,
) -> Band:
    """Name the parts of a state. With no drift, room for a plan follows `window`."""
    size = sizes.sums_size
    sums = tail(state, WHOLE), tail(state, WHOLE + size), tail(state, WHOLE + 2 * size)
    scratch = window, tail(window, size), memo
    return Band(sizes, motion, model, state, *sums, segments, *scratch, has_memo)


@inlined
def _count(band: Band, round: np.ndarray, sums: np.ndarray, is_routine: bool) -> None:
    """Add a round to some sums."""
    sizes, weight = band.sizes, round[shared.VISITS]
    if sizes.per_row:
        weight = round[shared.GAPS]
        sums[slot.BASES] += round[shared.BASES]
        sums[slot.GAPS] += weight
        sums[slot.MAX_GAP] = max(sums[slot.MAX_GAP], round[shared.MAX_GAP])
    if band.motion.has_drift:
        sums[slot.TIMES] += weight * round[shared.TIME]
    elif sums[COUNT] == 0:
        sums[slot.SINCE] = round[shared.TIME]
    if not is_routine:
        sums[slot.SLACK] += round[shared.SLACK]
    sums[COUNT] += round[shared.VISITS]
    for signal in range(sizes.rates):
        seen = round[shared.TOTALS + signal]
        if sizes.binary or band.model[slot.IS_DIRECT] > 0:
            sums[TOTALS + signal] += seen
        elif seen > 0:
            for score in range(sizes.scores):
                sums[TOTALS + score] += seen * score_of(band, score)[slot.VALUES + signal]


@inlined
def take_round(band: Band, round: np.ndarray, is_routine: bool) -> None:
    """Take in a round that has visits."""
    now, before = round[shared.TIME], int(round[shared.VISITS_BEFORE])
    after = before + int(round[shared.VISITS])
    if band.motion.has_drift:
        carried.mind_gap(band, now)
    _count(band, round, band.newest, is_routine)
    _count(band, round, band.whole, is_routine)
    end_round(band, now, before, after, not is_routine)


@inlined
def end_round(band: Band, now: float, before: int, after: int, may_end_period: bool) -> None:
    """Evaluate and regroup the windows, once a round's visits are in the sums."""
    ends_period = may_end_period and before ^ after >= shared.period(before)
    if band.motion.has_drift:
        carried.tighten(band, now, before, after, ends_period)
    if ends_period:
        ladder.regroup(band, now, before, after)
        if not band.motion.has_drift:
            recent.choose_level(band)


@inlined
def read(band: Band, now: float, reading: np.ndarray) -> None:
    """Fill in the band's part of a reading. The first of two actions mirrors the second."""
    lower = recent.targets_of(band, reading, shared.LOWER)
    upper = recent.targets_of(band, reading, shared.UPPER)
    reading[shared.READ_ALARM_VISITS] = band.state[slot.ALARM_VISITS]
    reading[shared.READ_ALARM_TIME] = band.state[slot.ALARM_TIME]
    if band.motion.has_drift:
        for target in range(band.sizes.targets):
            lower[target], upper[target] = carried.bounds_at(band, target, now)
    else:
        recent.read(band, reading)
    if band.sizes.actions == 2:
        shared.part_of(band.sizes, reading, shared.LOWER)[0] = 1 - upper[0]
        shared.part_of(band.sizes, reading, shared.UPPER)[0] = 1 - lower[0]
