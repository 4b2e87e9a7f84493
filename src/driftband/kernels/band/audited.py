"""One window of an audited stream: its sums and its bound. See docs/audits-proof.md.

For each target and λ, the sums hold the *evidence* Σ ln f that stands in for λ·Σy, and then the
same for the complement.
"""

import math

import numpy as np

from driftband.kernels.band.layout import CARRIED_SIZE, COUNT, LEVELS, RESTART_VISITS, TOTALS, Band
from driftband.kernels.layout import AUDIT_TILTS, Sizes
from driftband.kernels.runtime.jit import inlined, pasted
from driftband.kernels.runtime.memory import tail

TILTS = 2.0 ** (1 - np.arange(AUDIT_TILTS))
_SCALES = 1 / np.expm1(TILTS)
_ROUNDING = 1e-9


def _costs(best: float, reach: float) -> np.ndarray:
    """−ln of each λ's share of a window's risk. Most goes within `reach` doublings of `best`."""
    weights = 1 / (1 + (np.log2(TILTS / np.clip(best, TILTS[-1], 1)) / reach) ** 4)
    return -np.log(weights / weights.sum())


# The best λ is about √(20 ÷ (rows × variance)). Level j has about 12·2ʲ rows, and the variance of
# a weighted row is first taken for about 4, and then for 2 to the power of its stream's scale.
_BROAD = np.array(
    [_costs(2.0**-7, 5), *(_costs((20 / (48 << j)) ** 0.5, 2.6) for j in range(1, LEVELS))]
)
_SHARP = np.array([_costs((20 / (12 << j)) ** 0.5, 0.8) for j in range(LEVELS)])
_TELLING_AUDITS = 100


@pasted
def _scale_of(band: Band) -> np.ndarray:
    """The visits at which the scales were fixed, or 0; and then each target's."""
    return tail(band.carried, CARRIED_SIZE * band.sizes.targets)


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
    scale, row, is_sharp = 1 / band.window[COUNT], level, False
    if level > 0:
        start = band.state[RESTART_VISITS] + band.whole[COUNT] - band.window[COUNT]
        is_sharp = 0 < _scale_of(band)[0] <= start
    if is_sharp:
        row = min(max(level + int(_scale_of(band)[1 + score]), 0), LEVELS - 1)
    for k in range(AUDIT_TILTS):
        x = (evidence[k] - cost - (_SHARP[row, k] if is_sharp else _BROAD[row, k])) * scale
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


@inlined
def fix_scales(band: Band, visits: int) -> None:
    """Once, note each target's variance. Windows that start later spend their risk by it."""
    scales, count = _scale_of(band), band.whole[COUNT]
    if scales[0] == 0 and count * count > _TELLING_AUDITS * scatter(band, band.whole, 0)[1]:
        scales[0] = visits
        for score in range(band.sizes.scores):
            scales[1 + score] = round(math.log2(scatter(band, band.whole, score)[0] / count + 0.1))
