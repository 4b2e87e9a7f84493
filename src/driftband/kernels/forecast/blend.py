"""The look back's estimate: a run forward in time, blended with a run backward.

Each direction is weighed by the visits that its range is worth. For errors f and b and weights w
and 1 − w, the blend has the variance w·Var f + (1 − w)·Var b − w·(1 − w)·Var(f − b). The last is
measured over each stream, so what the two share, such as the round itself or a channel's doubt,
does not shrink.
"""

import math

import numpy as np
from numpy import uint64  # as an index, it spares Numba's test for a negative one

from driftband.kernels.runtime.jit import inlined, kernel

Likely = tuple[np.ndarray, np.ndarray, np.ndarray]  # an estimate, and the ends of its range
Cell = tuple[float, float, float]
_WIDTH = 3.29  # of a 90% range, in standard deviations
_MOST_SHOWN = 6.0  # so that a few jumps do not speak for a whole stream


@inlined
def _both(forward: Likely, backward: Likely, row: int, column: int) -> tuple[Cell, Cell]:
    """A direction that has met no audit yet has no estimate, and takes the other's."""
    at, back = (uint64(row), uint64(column)), (uint64(len(forward[0]) - 1 - row), uint64(column))
    past = forward[0][at], forward[1][at], forward[2][at]
    future = backward[0][back], backward[1][back], backward[2][back]
    return past if past[0] >= 0 else future, future if future[0] >= 0 else past


@inlined
def _sums(forward: Likely, backward: Likely, row: int) -> tuple[float, float, float, float, float]:
    """Over a row: each direction's squared widths, its variances, and their squared distance."""
    past_square = future_square = 1e-30
    past_noise = future_noise = apart = 0.0
    for column in range(forward[0].shape[1]):
        past, future = _both(forward, backward, row, column)
        if past[0] >= 0:
            past_square += (past[2] - past[1]) ** 2
            future_square += (future[2] - future[1]) ** 2
            past_noise += past[0] * (1 - past[0])
            future_noise += future[0] * (1 - future[0])
            apart += (future[0] - past[0]) ** 2
    return past_square, future_square, past_noise, future_noise, apart


@inlined
def _blend_row(forward: Likely, backward: Likely, row: int, independence: float) -> None:
    past_square, future_square, past_noise, future_noise, _ = _sums(forward, backward, row)
    past_worth, future_worth = past_noise / past_square + 1, future_noise / future_square + 1
    weight = future_worth / (past_worth + future_worth)
    both, mixed = weight * (1 - weight), (1 - weight) * past_square + weight * future_square
    kept = 1 - both * independence * (past_square + future_square) / mixed
    for column in range(forward[0].shape[1]):
        past, future = _both(forward, backward, row, column)
        estimate, at = past[0] + weight * (future[0] - past[0]), (uint64(row), uint64(column))
        # Where the two disagree, the change between them may be on either side of the round.
        doubt = both * (future[0] - past[0]) ** 2
        below = (1 - weight) * (past[1] - past[0]) ** 2 + weight * (future[1] - future[0]) ** 2
        above = (1 - weight) * (past[2] - past[0]) ** 2 + weight * (future[2] - future[0]) ** 2
        forward[0][at] = estimate
        forward[1][at] = np.maximum(estimate - math.sqrt(kept * below + doubt), 0.0)
        forward[2][at] = np.minimum(estimate + math.sqrt(kept * above + doubt), 1.0)


@kernel(_nrt=False)
def blend(firsts: np.ndarray, forward: Likely, backward: Likely) -> None:
    """Blend into `forward`, whose runs begin at the rows `firsts`. `backward` has them reversed."""
    for run in range(len(firsts) - 1):
        shown, rows = 0.0, range(firsts[run], firsts[run + 1])
        for row in rows:
            past_square, future_square, _, _, apart = _sums(forward, backward, row)
            shown += min(_WIDTH**2 * apart / (past_square + future_square), _MOST_SHOWN)
        for row in rows:
            _blend_row(forward, backward, row, min(shown / len(rows), 1.0))
