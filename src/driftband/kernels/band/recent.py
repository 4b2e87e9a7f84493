"""With no drift declared: bounds on the average over one recent window."""

import math

import numpy as np

from driftband.kernels import layout as shared
from driftband.kernels.band import audited, ladder
from driftband.kernels.band.bounds import bound_window
from driftband.kernels.band.layout import COUNT, LEVELS, RECENT_LEVEL, SINCE, SUMS, TOTALS, Band
from driftband.kernels.runtime.jit import inlined, pasted
from driftband.kernels.runtime.memory import tail

_AGREEMENT = 1.75  # standard errors


@inlined
def shortest_level(visits: int) -> int:
    """The level of the shortest window that there is."""
    return min(visits >> 4, ladder.lowest_level(visits))


@inlined
def choose_level(band: Band) -> None:
    """Lepski's rule: note the last level at which all windows so far share a plausible mean."""
    visits, longest = int(band.whole[COUNT]), LEVELS
    is_audited = shared.either(band.sizes, False, True)
    for score in range(band.sizes.scores):
        count, total, low, high = band.newest[COUNT], band.newest[TOTALS + score], 0.0, 1.0
        variance, weights = audited.scatter(band, band.newest, score) if is_audited else (0.0, 0.0)
        for level in range(shortest_level(visits), longest):
            sums = tail(ladder.segment_of(band, level), SUMS)
            count += sums[COUNT]
            total += sums[TOTALS + score]
            mean = (total + 1) / (count + 2)
            if is_audited:
                more = audited.scatter(band, sums, score)
                variance, weights = variance + more[0], weights + more[1]
                radius = _AGREEMENT * math.sqrt(variance) + 2 * (weights + 1) / (count + 1)
            else:
                radius = _AGREEMENT * math.sqrt((total + 1) * (1 - mean)) + 2
            radius /= count + 2
            low, high = max(low, mean - radius), min(high, mean + radius)
            if low > high or ladder.start_of(level, visits) == 0:
                longest = level + (low <= high)
                break
    band.state[RECENT_LEVEL] = max(longest - 1, shortest_level(visits))


@inlined
def read(band: Band, reading: np.ndarray) -> None:
    """Bound each target's average over one window that ends now, and say which.

    The window is the longest that agrees with the shorter ones and with the estimate, if any.
    """
    estimate = targets_of(band, reading, shared.ESTIMATE)
    lower, upper = targets_of(band, reading, shared.LOWER), targets_of(band, reading, shared.UPPER)
    visits, reading[shared.READ_RECENT_VISITS] = band.whole[COUNT], 0.0
    for level in range(int(band.state[RECENT_LEVEL]), shortest_level(int(visits)) - 1, -1):
        ladder.sum_window(band, level)
        if band.window[COUNT] == 0:
            break
        reading[shared.READ_RECENT_VISITS], agrees = band.window[COUNT], True
        reading[shared.READ_RECENT_SINCE] = band.window[SINCE]
        bound_window(band, level, True, lower, upper)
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
