"""Bounds from one window. See steps 1 and 2 of docs/guarantee.md."""

import math

import numpy as np

from driftband.kernels import layout as at
from driftband.kernels.band.ladder import FIRST_WINDOW_SHARE, TYPICAL_COST, start_of
from driftband.kernels.layout import Shape
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.lanes import SLOTS, WIDTH, least, lesser, load, pack

# The share for a side whose rate is infinite, which only a look back can bound.
FREE_SIDE_SHARE = 0.1

_FREE_SIDE_COST = math.log((1 - FREE_SIDE_SHARE) / FREE_SIDE_SHARE)
_MEMO_COUNTS = 128
MEMO_SIZE = _MEMO_COUNTS**2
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
    [(grid, -np.log(shares), -1 / np.expm1(-grid)) for grid, shares in map(tilts, range(at.LEVELS))]
)


@inlined
def mean_ceiling(memo: np.ndarray, total: float, count: float, cost: float, level: int) -> float:
    """An upper bound on the mean of `count` scores that sum to `total`, at risk exp(−`cost`).

    Short streams ask about the same few first windows again and again. `memo` is empty, or
    remembers those answers for the one cost in its slot 0.
    """
    slot = np.uint64(0)
    if level == 0 and count * _MEMO_COUNTS < len(memo) and total == int(total) and cost == memo[0]:
        slot = np.uint64(int(count) * _MEMO_COUNTS + int(total))
        if memo[slot] > 0:
            return memo[slot]
    row = 3 * SLOTS * level
    u = (load(_TILTS, row) * total + (load(_TILTS, row + SLOTS) + cost)) * (1 / (16 * count))
    u = lesser(u, 1.0)
    # 1 − exp(−16u) from above: a Taylor sum that stops on a positive term, doubled four times.
    q = u * (1.0 - u * (1 / 2 - u * (1 / 6 - u * (1 / 24 - u * (1 / 120)))))
    for _ in range(4):
        q = q * (2.0 - q)
    ceiling = least(q * load(_TILTS, row + 2 * SLOTS)) * _ROUNDING
    if slot:
        memo[slot] = ceiling
    return ceiling


@inlined
def cost_of(model: np.ndarray, share: float) -> float:
    """−log of a window's risk, or up to 0.06 more: a float's bits are a chord of its logarithm."""
    return model[at.COST] + (1023 - np.float64(share).view(np.int64) / 2**52) * math.log(2)


@inlined
def target_of(model: np.ndarray, shape: Shape, score: int) -> int:
    """Which action or sum a score bounds."""
    return 0 if shape.binary else int(model[at.SCORES + shape.score_size * score + at.TARGET])


@inlined
def lines(
    model: np.ndarray, shape: Shape, window: np.ndarray, score: int, plain: bool
) -> tuple[float, float, float, float]:
    """(g, ρ) with mean score ≤ g + ρθ, then with mean score ≥ g + ρθ. ρ = 0 turns a side off.

    θ is the window's ρ-weighted average, or with `plain` its ordinary one.
    """
    row = at.SCORES + shape.score_size * score
    low_gap, high_gap = model[row + at.LOW_GAP], model[row + at.HIGH_GAP]
    if not shape.per_row:
        return model[row + at.LOW_BASE], low_gap, model[row + at.HIGH_BASE], high_gap
    base, mean_gap = window[at.BASES] / window[at.COUNT], window[at.GAPS] / window[at.COUNT]
    gap = window[at.MAX_GAP] if plain else mean_gap
    return base, gap * (low_gap > 0), base + mean_gap - gap, gap * (high_gap > 0)


@inlined
def bound_window(
    model: np.ndarray,
    memo: np.ndarray,
    shape: Shape,
    state: np.ndarray,
    segments: np.ndarray,
    level: int,
    plain: bool,
    window: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
) -> None:
    """Bound each target's average over a level's window, which `window` has summed."""
    count, is_first = window[at.COUNT], start_of(level, int(state[at.VISITS])) == 0
    share = segments[shape.segment_size * level + at.SHARE]
    cost = cost_of(model, FIRST_WINDOW_SHARE if is_first else share)
    grid = 0 if is_first else level
    for target in range(shape.targets):
        lower[target], upper[target] = 0.0, 1.0
    for score in range(shape.scores):
        target = target_of(model, shape, score)
        total = window[at.TOTALS + score]
        low_base, low_gap, high_base, high_gap = lines(model, shape, window, score, plain)
        if low_gap > 0:
            low_cost = cost + model[at.FALLS_FREELY] * _FREE_SIDE_COST
            floor = 1 - mean_ceiling(memo, count - total, count, low_cost, grid)
            lower[target] = max(lower[target], (floor - low_base) / low_gap)
        if high_gap > 0:
            ceiling = mean_ceiling(
                memo, total, count, cost + model[at.RISES_FREELY] * _FREE_SIDE_COST, grid
            )
            upper[target] = min(upper[target], (ceiling - high_base) / high_gap)
