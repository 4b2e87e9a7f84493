"""The band and the alerts of an audited stream, which take whole blocks of rounds."""

import numpy as np

from driftband.kernels import alerts
from driftband.kernels import layout as shared
from driftband.kernels.band import audited, carried, ladder
from driftband.kernels.band import block as band_block
from driftband.kernels.band.layout import COUNT, LAST_TIME, SINCE, Band
from driftband.kernels.layout import weighed_of
from driftband.kernels.runtime.jit import inlined, subroutine


@inlined
def watch_round(watch: alerts.Watch, round: np.ndarray) -> None:
    """Look for alerts in the block that a round ends, if any."""
    if weighed_of(watch.sizes, round)[COUNT] > 0:
        alerts.take_round(watch, round)


@inlined
def take_round(band: Band, round: np.ndarray) -> None:
    """Take in the block that a round ends, if any."""
    if weighed_of(band.sizes, round)[COUNT] > 0:
        _take_block(band, weighed_of(band.sizes, round), round[shared.TIME])


@subroutine
def _take_block(band: Band, sums: np.ndarray, now: float) -> None:
    before = ladder.visits_of(band)
    if band.motion.has_drift:
        carried.mind_gap(band, sums[SINCE])
        band.state[LAST_TIME] = now
    ladder.absorb(band, band.newest, sums)
    ladder.absorb(band, band.whole, sums)
    audited.fix_scales(band, before + int(sums[COUNT]))
    band_block.end_round(band, now, before, before + int(sums[COUNT]), True)


@inlined
def read(band: Band, now: float, reading: np.ndarray) -> None:
    """Fill in the band's part of a reading. A row of the open block may have any truth."""
    band_block.read(band, now, reading)
    pending = reading[shared.READ_VISITS] - ladder.visits_of(band)
    if band.motion.has_drift or pending == 0:
        return
    if reading[shared.READ_RECENT_VISITS] == 0:
        reading[shared.READ_RECENT_SINCE] = 0.0 if ladder.visits_of(band) == 0 else np.nan
    reading[shared.READ_RECENT_VISITS] += pending
    unknown = pending / reading[shared.READ_RECENT_VISITS]
    lower = shared.part_of(band.sizes, reading, shared.LOWER)
    upper = shared.part_of(band.sizes, reading, shared.UPPER)
    for column in range(band.sizes.columns):
        lower[column] -= unknown * lower[column]
        upper[column] += unknown * (1 - upper[column])
