"""With no drift declared: bounds on the average over one recent window."""

import math

import numpy as np

from driftband.kernels import layout as at
from driftband.kernels.band import ladder
from driftband.kernels.band.bounds import bound_window
from driftband.kernels.layout import Shape
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.memory import tail

_AGREEMENT = 1.75  # standard errors


@inlined
def _shortest(visits: int) -> int:
    return min(visits >> 4, ladder.lowest_level(visits))


@inlined
def choose_level(shape: Shape, state: np.ndarray, segments: np.ndarray) -> None:
    """Lepski's rule: note the last level at which all windows so far share a plausible mean."""
    visits = int(state[at.VISITS])
    longest = at.LEVELS
    for score in range(shape.scores):
        count, total, low, high = segments[at.COUNT], segments[at.TOTALS + score], 0.0, 1.0
        for level in range(_shortest(visits), longest):
            segment = tail(segments, shape.segment_size * level)
            count += segment[at.COUNT]
            total += segment[at.TOTALS + score]
            mean = (total + 1) / (count + 2)
            radius = (_AGREEMENT * math.sqrt((total + 1) * (1 - mean)) + 2) / (count + 2)
            low, high = max(low, mean - radius), min(high, mean + radius)
            if low > high or ladder.start_of(level, visits) == 0:
                longest = level + (low <= high)
                break
    state[shape.carried + at.CHOSEN_LEVEL] = max(longest - 1, _shortest(visits))


@inlined
def read(
    model: np.ndarray,
    memo: np.ndarray,
    shape: Shape,
    state: np.ndarray,
    segments: np.ndarray,
    window: np.ndarray,
    reading: np.ndarray,
) -> float:
    """Bound the average over one window that ends now, and return its length.

    The window is the longest that agrees with the shorter ones and with the estimate.
    """
    chosen = int(state[shape.carried + at.CHOSEN_LEVEL])
    estimate = tail(reading, shape.columns - shape.targets)
    lower, upper = tail(estimate, shape.columns), tail(estimate, 2 * shape.columns)
    length = 0.0
    for level in range(chosen, _shortest(int(state[at.VISITS])) - 1, -1):
        ladder.sum_window(shape, state, segments, level, window)
        if window[at.COUNT] == 0:
            break
        length = window[at.COUNT]
        bound_window(model, memo, shape, state, segments, level, True, window, lower, upper)
        agrees = True
        for target in range(shape.targets):
            if lower[target] > upper[target]:  # the channel cannot give such signals
                lower[target], upper[target] = 0.0, 1.0
            guess = min(max(estimate[target], 0.0), 1.0) if shape.binary else estimate[target]
            agrees &= not (guess < lower[target] or guess > upper[target])
        if agrees:
            break
    return length
