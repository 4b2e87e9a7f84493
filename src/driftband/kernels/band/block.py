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
    """Name the parts of a state."""
    size = sizes.sums_size
    whole, newest, best = (
        tail(state, WHOLE),
        tail(state, WHOLE + size),
        tail(state, WHOLE + 2 * size),
    )
    return Band(sizes, motion, model, state, whole, newest, best, segments, window, memo, has_memo)


@inlined
def _count(band: Band, round: np.ndarray, sums: np.ndarray) -> None:
    """Add a round to some sums."""
    sizes, weight = band.sizes, round[shared.VISITS]
    if sizes.per_row:
        weight = round[shared.GAPS]
        sums[slot.BASES] += round[shared.BASES]
        sums[slot.GAPS] += weight
        sums[slot.MAX_GAP] = max(sums[slot.MAX_GAP], round[shared.MAX_GAP])
    sums[COUNT] += round[shared.VISITS]
    sums[slot.TIMES] += weight * round[shared.TIME]
    for signal in range(sizes.rates):
        seen = round[shared.TOTALS + signal]
        if sizes.binary or band.model[slot.IS_DIRECT] > 0:
            sums[TOTALS + signal] += seen
        elif seen > 0:
            for score in range(sizes.scores):
                sums[TOTALS + score] += seen * score_of(band, score)[slot.VALUES + signal]


@inlined
def take_round(band: Band, round: np.ndarray, may_end_period: bool) -> None:
    """Take in a round that has visits."""
    now, before = round[shared.TIME], int(round[shared.VISITS_BEFORE])
    after = before + int(round[shared.VISITS])
    _count(band, round, band.newest)
    _count(band, round, band.whole)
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
    columns, first = band.sizes.columns, band.sizes.columns - band.sizes.targets
    estimate = tail(reading, shared.READ_COLUMNS + first)
    lower, upper = tail(estimate, columns), tail(estimate, 2 * columns)
    for target in range(band.sizes.targets):
        lower[target], upper[target] = carried.bounds_at(band, target, now)
    if not band.motion.has_drift:
        reading[shared.READ_RECENT_VISITS] = recent.read(band, estimate, lower, upper)
    reading[shared.READ_ALARM_VISITS] = band.state[slot.ALARM_VISITS]
    if first:
        reading[shared.READ_COLUMNS + columns] = 1 - upper[0]
        reading[shared.READ_COLUMNS + 2 * columns] = 1 - lower[0]
