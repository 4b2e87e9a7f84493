"""Bounds from one window. See steps 1 and 2 of docs/proofs.md."""

import math
from typing import Any

import numpy as np
from numpy import uint64  # as an index, it spares Numba's test for a negative one

from driftband.kernels.band import audited
from driftband.kernels.band import layout as slot
from driftband.kernels.band.ladder import TYPICAL_COST, segment_of, start_of, visits_of
from driftband.kernels.band.layout import COUNT, LEVELS, TOTALS, Band
from driftband.kernels.runtime.jit import inlined, pasted
from driftband.kernels.runtime.lanes import (
    SLOTS,
    WIDTH,
    Lanes,
    lane,
    least,
    lesser,
    load,
    pack,
    place_of_least,
)
from driftband.kernels.runtime.memory import choose, tail

# The share for a side whose rate is infinite, which only a look back can bound.
FREE_SIDE_SHARE = 0.1

_FREE_SIDE_COST = math.log((1 - FREE_SIDE_SHARE) / FREE_SIDE_SHARE)
MEMO_COUNTS = 128
MEMO_SIZE = MEMO_COUNTS**2 + 1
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
def _ceilings(total: float, count: float, cost: float, level: int) -> tuple[Lanes, Lanes, Lanes]:
    """For each λ: a ceiling, which is q ÷ (1 − exp(−λ)); q, just over 1 − exp(−16u); and u."""
    row = 3 * SLOTS * level
    u = (load(_TILTS, row) * total + (load(_TILTS, row + SLOTS) + cost)) * (1 / (16 * count))
    u = lesser(u, 1.0)
    # A Taylor sum that stops on a positive term, doubled four times.
    q = u * (1.0 - u * (1 / 2 - u * (1 / 6 - u * (1 / 24 - u * (1 / 120)))))
    for _ in range(4):
        q = q * (2.0 - q)
    return q * load(_TILTS, row + 2 * SLOTS), q, u


@inlined
def touch(tangent: np.ndarray, total: float, count: float, cost: float, level: int) -> None:
    """Fill in the `TANGENT` here to the best λ's ceiling, which is concave and so lies below it."""
    (ceilings, q, u), row = _ceilings(total, count, cost, level), 3 * SLOTS * level
    best = place_of_least(ceilings)
    height = min(lane(q, best) * _ROUNDING, 1.0)
    scale = lane(load(_TILTS, row + 2 * SLOTS), best) * _ROUNDING
    slope = (1 - height) * scale
    tangent[slot.FIXED] = height * scale - slope * 16 * lane(u, best)
    tangent[slot.BY_TOTAL] = slope * lane(load(_TILTS, row), best)
    tangent[slot.SPARE] = slope * (lane(load(_TILTS, row + SLOTS), best) + cost)


@inlined
def is_in_memo(band: Band, count: float, cost: float, level: int) -> bool:
    """Whether the memo is for such a window, if its total is whole.

    Short streams ask about the same few first windows again and again. The memo remembers those
    answers for the first cost that it meets, which it keeps in its last slot.
    """
    if not (level == 0 and count < MEMO_COUNTS and band.has_memo):
        return False
    if band.memo[MEMO_SIZE - 1] == 0:
        band.memo[MEMO_SIZE - 1] = cost
    return band.memo[MEMO_SIZE - 1] == cost


@inlined
def _entry(total: float, count: float) -> Any:
    return uint64(int(count) * MEMO_COUNTS + int(total))


@inlined
def mean_ceiling(band: Band, total: float, count: float, cost: float, level: int) -> float:
    """An upper bound on the mean of `count` scores that sum to `total`, at risk exp(−`cost`).

    It allows for the slack in `band.window`.
    """
    total = min(total + band.window[slot.SLACK], count)
    is_kept = is_in_memo(band, count, cost, level) and total == int(total)
    if is_kept and band.memo[_entry(total, count)] > 0:
        return band.memo[_entry(total, count)]
    ceiling = least(_ceilings(total, count, cost, level)[0]) * _ROUNDING
    if is_kept:
        band.memo[_entry(total, count)] = ceiling
    return ceiling


@inlined
def from_memo(band: Band, score: int, is_complement: bool, cost: float, level: int) -> float:
    """`score_ceiling` for a window that `is_in_memo` and has no slack, or −1 if it is not known."""
    count, hits = band.window[COUNT], band.window[TOTALS + score]
    ceiling = band.memo[_entry(count - hits if is_complement else hits, count)]
    return choose((ceiling > 0) & (hits == np.floor(hits)), ceiling, -1.0)


@inlined
def score_ceiling(band: Band, score: int, is_complement: bool, cost: float, level: int) -> float:
    """`mean_ceiling` over `band.window`, for a score or its complement."""
    if band.sizes.is_audited:
        return audited.ceiling(band, score, is_complement, cost, level)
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
def risk_of(band: Band, level: int) -> tuple[float, int]:
    """The cost of a level's window, and its grid of λ."""
    if start_of(level, visits_of(band)) == 0:
        return cost_of(band, band.state[slot.FIRST_SHARE]), 0
    return cost_of(band, segment_of(band, level)[slot.SHARE]), level


@inlined
def bound_sums(
    band: Band,
    ceiling_of: Any,
    risk: tuple[float, int],
    is_plain: bool,
    lower: np.ndarray,
    upper: np.ndarray,
) -> None:
    """Bound each target's average over `band.window`, at this cost and on this grid of λ."""
    low_cost = high_cost = risk[0]
    if band.motion.has_drift:
        low_cost += band.model[slot.FALLS_FREELY] * _FREE_SIDE_COST
        high_cost += band.model[slot.RISES_FREELY] * _FREE_SIDE_COST
    for target in range(band.sizes.targets):
        lower[target], upper[target] = 0.0, 1.0
    for score in range(band.sizes.scores):
        target = target_of(band, score)
        low_base, low_gap, high_base, high_gap = lines(band, score, is_plain)
        if low_gap > 0:
            floor = 1 - ceiling_of(band, score, True, low_cost, risk[1])
            lower[target] = max(lower[target], (floor - low_base) * (1 / low_gap))
        if high_gap > 0:
            ceiling = ceiling_of(band, score, False, high_cost, risk[1])
            upper[target] = min(upper[target], (ceiling - high_base) * (1 / high_gap))
