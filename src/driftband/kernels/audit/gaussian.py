"""A Gaussian belief about the judge's flag rate, the true rate and their slopes."""

import numpy as np

from driftband.kernels.layout import offsets, record, slots
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.memory import local

FLAGS, RATE, FLAGS_SLOPE, RATE_SLOPE, _PARTS = range(5)
#: The covariance is its lower triangle, row by row.
BELIEF = record(mean=_PARTS, covariance=_PARTS * (_PARTS + 1) // 2, weight=())
_, _COVARIANCE, WEIGHT = offsets(BELIEF)
SIZE = slots(BELIEF)


@inlined
def pair(first: int, second: int) -> int:
    """The slot of two parts' covariance."""
    row = max(first, second)
    return _COVARIANCE + row * (row + 1) // 2 + min(first, second)


@inlined
def merge(belief: np.ndarray, other: np.ndarray, weight: float) -> None:
    """Add `weight` of another belief, and keep the mixture's mean and covariance."""
    if not weight > 0:
        return
    belief[WEIGHT] += weight
    share = weight / belief[WEIGHT]
    for i in range(_PARTS):
        for j in range(i + 1):
            apart = (1 - share) * (other[i] - belief[i]) * (other[j] - belief[j])
            belief[pair(i, j)] += share * (other[pair(i, j)] - belief[pair(i, j)] + apart)
    for i in range(_PARTS):
        belief[i] += share * (other[i] - belief[i])


@inlined
def scale(belief: np.ndarray, part: int, factor: float) -> None:
    """Multiply one part's standard deviation."""
    for other in range(_PARTS):
        belief[pair(part, other)] *= factor
    belief[pair(part, part)] *= factor


@inlined
def advance(belief: np.ndarray, elapsed: float, kept: float) -> None:
    """Keep this share of each slope, and follow it for some time."""
    for level in (FLAGS, RATE):
        slope = level + FLAGS_SLOPE
        belief[slope] *= kept
        scale(belief, slope, kept)
        belief[level] += elapsed * belief[slope]
        for other in range(_PARTS):
            belief[pair(level, other)] += elapsed * belief[pair(slope, other)]
        belief[pair(level, level)] += elapsed * belief[pair(level, slope)]


@inlined
def shake(belief: np.ndarray, flags: int, variance: float, link: float, own: float) -> None:
    """Add noise to `flags`. The next part moves `link` times as far, and has its `own` noise."""
    belief[pair(flags, flags)] += variance
    belief[pair(flags, flags + 1)] += link * variance
    belief[pair(flags + 1, flags + 1)] += link * link * variance + own


@inlined
def forecast(belief: np.ndarray, of_flags: float, of_rate: float) -> tuple[float, float]:
    """The mean and the variance of a weighted sum of the two rates."""
    variance = (
        of_flags * of_flags * belief[pair(FLAGS, FLAGS)]
        + 2 * of_flags * of_rate * belief[pair(FLAGS, RATE)]
        + of_rate * of_rate * belief[pair(RATE, RATE)]
    )
    return of_flags * belief[FLAGS] + of_rate * belief[RATE], max(variance, 0.0)


@inlined
def observe(
    belief: np.ndarray, of_flags: float, of_rate: float, miss: float, spread: float
) -> None:
    """Kalman's update, for such a sum that was `miss` above its forecast, of variance `spread`."""
    shared = local()
    for i in range(_PARTS):
        shared[i] = of_flags * belief[pair(i, FLAGS)] + of_rate * belief[pair(i, RATE)]
    for i in range(_PARTS):
        gain = shared[i] / spread
        belief[i] += gain * miss
        for j in range(i + 1):
            belief[pair(i, j)] -= gain * shared[j]
