"""Bounds from one window. See steps 1 and 2 of docs/proofs.md."""

import math

import numpy as np

from driftband.kernels.band import audited
from driftband.kernels.band import layout as slot
from driftband.kernels.band.ladder import TYPICAL_COST, segment_of, start_of, visits_of
from driftband.kernels.band.layout import COUNT, LEVELS, TOTALS, Band
from driftband.kernels.layout import either
from driftband.kernels.runtime.jit import inlined, pasted
from driftband.kernels.runtime.lanes import SLOTS, WIDTH, least, lesser, load, pack
from driftband.kernels.runtime.memory import tail

# The share for a side whose rate is infinite, which only a look back can bound.
FREE_SIDE_SHARE = 0.1

_FREE_SIDE_COST = math.log((1 - FREE_SIDE_SHARE) / FREE_SIDE_SHARE)
_MEMO_COUNTS = 128
MEMO_SIZE = _MEMO_COUNTS**2 + 1
_ROUNDING = 1 + 2e-6  # covers single precision in `mean_ceiling`


def tilts(level: int) -> tuple[np.ndarray, np.ndarray]:
    """The grid of λ for a level and each one's share of the risk; level 0 is the first window."""
    rungs = np.arange(WIDTH)
    if level == 0:
        grid, shares = 6.0 * 0.5**rungs, 1 / (1 + (rungs / 8) ** 4)
    else:
        best = math.sqrt(2 * TYPICAL_COST / (0.18 * 1.5 * (8 << level)))
        grid = np.minimum(best * 2.0 ** (rungs - 1), 10)
        shares = np.array([0.04, 0.6, *(0.2 * 0.45 ** rungs[:-2])])
        shares[grid == 10] = shares[grid == 10].sum()
    _, distinct = np.unique(grid, return_index=True)
    return grid.astype(np.float32).astype(float), shares / shares[distinct].sum()


_TILTS = pack(
    [(grid, -np.log(shares), -1 / np.expm1(-grid)) for grid, shares in map(tilts, range(LEVELS))]
)


@inlined
def mean_ceiling(band: Band, total: float, count: float, cost: float, level: int) -> float:
    """An upper bound on the mean of `count` scores that sum to `total`, at risk exp(−`cost`).

    It allows for the slack in `band.window`.

    Short streams ask about the same few first windows again and again. A memo
    remembers those answers for the first cost that it meets, which it keeps in its last slot.
    """
    memo, entry, total = band.memo, 0, min(total + band.window[slot.SLACK], count)
    if level == 0 and count < _MEMO_COUNTS and band.has_memo and total == int(total):
        if memo[MEMO_SIZE - 1] == 0:
            memo[MEMO_SIZE - 1] = cost
        if memo[MEMO_SIZE - 1] == cost:
            entry = int(count) * _MEMO_COUNTS + int(total)
            if memo[entry] > 0:
                return memo[entry]
    row = 3 * SLOTS * level
    u = (load(_TILTS, row) * total + (load(_TILTS, row + SLOTS) + cost)) * (1 / (16 * count))
    u = lesser(u, 1.0)
    # 1 − exp(−16u) from above: a Taylor sum that stops on a positive term, doubled four times.
    q = u * (1.0 - u * (1 / 2 - u * (1 / 6 - u * (1 / 24 - u * (1 / 120)))))
    for _ in range(4):
        q = q * (2.0 - q)
    ceiling = least(q * load(_TILTS, row + 2 * SLOTS)) * _ROUNDING
    if entry:
        memo[entry] = ceiling
    return ceiling


@inlined
def score_ceiling(band: Band, score: int, is_complement: bool, cost: float, level: int) -> float:
    """`mean_ceiling` over `band.window`, for a score or its complement."""
    count, total = band.window[COUNT], band.window[TOTALS + score]
    return mean_ceiling(band, count - total if is_complement else total, count, cost, level)


@inlined
def cost_of(band: Band, share: float) -> float:
    """−log of a window's risk, or up to 0.06 more: a float's bits are a chord of its logarithm."""
    return band.model[slot.COST] + (1023 - np.float64(share).view(np.int64) / 2**52) * math.log(2)


@pasted
def score_of(band: Band, score: int) -> np.ndarray:
    """A score's record in the model."""
    return tail(band.model, slot.SCORES + (slot.VALUES + band.sizes.signals) * score)


@inlined
def target_of(band: Band, score: int) -> int:
    """Which action or sum a score bounds."""
    return 0 if band.sizes.binary else int(score_of(band, score)[slot.TARGET])


@inlined
def lines(band: Band, score: int, is_plain: bool) -> tuple[float, float, float, float]:
    """(g, ρ) with mean score ≤ g + ρθ, then with mean score ≥ g + ρθ. ρ = 0 turns a side off.

    θ is the ρ-weighted average over `band.window`, or if `is_plain` its ordinary one.
    """
    known, window = score_of(band, score), band.window
    low_gap, high_gap = known[slot.LOW_GAP], known[slot.HIGH_GAP]
    if not band.sizes.per_row:
        return known[slot.LOW_BASE], low_gap, known[slot.HIGH_BASE], high_gap
    base, mean_gap = window[slot.BASES] / window[COUNT], window[slot.GAPS] / window[COUNT]
    gap = window[slot.MAX_GAP] if is_plain else mean_gap
    return base, gap * (low_gap > 0), base + mean_gap - gap, gap * (high_gap > 0)


@inlined
def bound_window(
    band: Band, level: int, is_plain: bool, lower: np.ndarray, upper: np.ndarray
) -> None:
    """Bound each target's average over a level's window, which `band.window` has summed."""
    is_first = start_of(level, visits_of(band)) == 0
    share = band.state[slot.FIRST_SHARE] if is_first else segment_of(band, level)[slot.SHARE]
    bound_sums(band, share, 0 if is_first else level, is_plain, lower, upper)


@inlined
def bound_sums(
    band: Band, share: float, grid: int, is_plain: bool, lower: np.ndarray, upper: np.ndarray
) -> None:
    """Bound each target's average over `band.window`, on this share of the risk and grid of λ."""
    cost, ceiling_of = cost_of(band, share), either(band.sizes, score_ceiling, audited.ceiling)
    low_cost = cost + band.model[slot.FALLS_FREELY] * _FREE_SIDE_COST
    high_cost = cost + band.model[slot.RISES_FREELY] * _FREE_SIDE_COST
    for target in range(band.sizes.targets):
        lower[target], upper[target] = 0.0, 1.0
    for score in range(band.sizes.scores):
        target = target_of(band, score)
        low_base, low_gap, high_base, high_gap = lines(band, score, is_plain)
        if low_gap > 0:
            floor = 1 - ceiling_of(band, score, True, low_cost, grid)
            lower[target] = max(lower[target], (floor - low_base) / low_gap)
        if high_gap > 0:
            ceiling = ceiling_of(band, score, False, high_cost, grid)
            upper[target] = min(upper[target], (ceiling - high_base) / high_gap)
