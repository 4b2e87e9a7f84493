"""One window of an audited stream: its sums and its bound. See docs/audits-proof.md.

For each target and λ, the sums hold the *evidence* Σ ln f that stands in for λ·Σy, and then the
same for the complement.
"""

import numpy as np

from driftband.kernels.band.layout import COUNT, LEVELS, TOTALS, Band
from driftband.kernels.layout import AUDIT_TILTS, Sizes
from driftband.kernels.runtime.jit import inlined, pasted
from driftband.kernels.runtime.memory import tail

TILTS = 2.0 ** (1 - np.arange(AUDIT_TILTS))
_SCALES = 1 / np.expm1(TILTS)
_ROUNDING = 1e-9


def shares(level: int) -> np.ndarray:
    """Each λ's share of a window's risk; level 0 is the first window.

    The best λ is about √(20 ÷ (rows × variance)), and a weighted row's variance is about 4.
    """
    best, reach = (2.0**-7, 5.0) if level == 0 else (min((20 / (48 << level)) ** 0.5, 1), 2.6)
    weights = 1 / (1 + (np.log2(TILTS / best) / reach) ** 4)
    return weights / weights.sum()


_COSTS = -np.log([shares(level) for level in range(LEVELS)])


@pasted
def variances_of(sizes: Sizes, sums: np.ndarray) -> np.ndarray:
    """The variance of each target's total, and then the sum of the rows' weights."""
    return tail(sums, TOTALS + sizes.scores)


@pasted
def evidence_of(sizes: Sizes, sums: np.ndarray, target: int, side: int) -> np.ndarray:
    """The evidence by λ for a target, or if `side` is 1 for its complement."""
    return tail(sums, TOTALS + 2 * sizes.scores + 1 + (2 * target + side) * AUDIT_TILTS)


@inlined
def ceiling(band: Band, score: int, is_complement: bool, cost: float, level: int) -> float:
    """An upper bound on the mean over `band.window` of a target, or of its complement."""
    evidence, best = evidence_of(band.sizes, band.window, score, 1 - is_complement), 0.0
    scale = 1 / band.window[COUNT]
    for k in range(AUDIT_TILTS):
        x = (evidence[k] - cost - _COSTS[level, k]) * scale
        best = max(best, x * (1 + x * (1 / 2 + x * (1 / 6))) * _SCALES[k])  # under expm1(x)
    return min(max(1 - best + _ROUNDING, 0.0), 1.0)


@inlined
def scatter(band: Band, sums: np.ndarray, score: int) -> tuple[float, float]:
    """The variance of a score's total over these sums, and the sum of their rows' weights."""
    variances = variances_of(band.sizes, sums)
    return variances[score], variances[band.sizes.scores]


@inlined
def noise(band: Band, sums: np.ndarray, score: int) -> float:
    """A score's variance for one row, times the square of their count."""
    return (scatter(band, sums, score)[0] + 1) * sums[COUNT]
