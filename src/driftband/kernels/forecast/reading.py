"""The estimate and its likely range, from the forecasters' mean and variance.

The variance has a part within each forecaster and a part between them. Their factors are fitted, so
that the range holds the truth about nine times in ten.
"""

import math

import numpy as np

from driftband.kernels import layout as shared
from driftband.kernels.forecast import cycle
from driftband.kernels.forecast import layout as slot
from driftband.kernels.forecast.forecasters import aged, by_size, parts_of, rounds_in, usual_channel
from driftband.kernels.forecast.layout import (
    ANCHOR,
    EVIDENCE,
    LEVEL,
    MEMORY,
    SLOPE,
    WEIGHTS,
    Mixture,
)
from driftband.kernels.runtime.jit import inlined, pasted
from driftband.kernels.runtime.lanes import Lanes, greater, load, mean
from driftband.kernels.runtime.memory import head, tail
from driftband.kernels.runtime.simplex import project


@pasted
def _column(mixture: Mixture, column: int) -> np.ndarray:
    sizes = mixture.sizes
    first = slot.RANGES + slot.RANGE_SIZE * sizes.signals + sizes.columns
    return tail(mixture.model, first + column * (slot.SCORES + sizes.signals + 2 * sizes.actions))


@inlined
def _staleness(mixture: Mixture, now: float) -> tuple[Lanes, Lanes]:
    """At this time: each lane's squared reach per variance of a visit, and its slope's reach."""
    tuning = mixture.tuning
    own, ahead = 1.0 / load(mixture.state, EVIDENCE), load(tuning.zeros, 0)
    if now > mixture.tallies[slot.TIME]:
        rounds = tuning.idle_share * rounds_in(mixture, now)
        own, ahead = aged(mixture, rounds, rounds / load(mixture.state, MEMORY))
    return own * by_size(mixture, tuning.own_spread, tuning.large_own_spread), ahead


@inlined
def _moments(mixture: Mixture, anchor: float, level: Lanes, reach: Lanes) -> tuple[float, float]:
    """The mixture's mean, and its squared reach if that of each forecaster is `reach`."""
    tuning, weights = mixture.tuning, load(mixture.state, WEIGHTS)
    growth = (tuning.large_between_spread - tuning.between_spread) * mixture.tallies[slot.LARGENESS]
    between, shift = tuning.between_spread + growth, mean(level, weights)
    square = max(mean(level * level * between + reach, weights) - shift * shift * between, 0.0)
    if mixture.sizes.has_cycle:
        scale = cycle.scale_of(mixture, anchor + shift)
        square += tuning.pattern_spread * mixture.cycle[slot.VARIANCE] * scale * scale
    return anchor + shift, square * (1 + tuning.caution * mixture.tallies[slot.CAUTION])


@inlined
def _channel_reach(mixture: Mixture, column: int, estimate: np.ndarray) -> float:
    """The squared reach that a channel's own uncertainty adds to a column."""
    sizes, square = mixture.sizes, 0.0
    if mixture.model[slot.IS_EXACT] > 0:
        return square
    doubts, added = tail(_column(mixture, column), slot.SCORES + sizes.signals + sizes.actions), 0.0
    for action in range(sizes.actions):
        # An action that is not identified may have any share.
        reach = doubts[action] * (estimate[action] if estimate[action] >= 0 else 1.0)
        square, added = square + reach * reach, added + reach
    return square if mixture.model[slot.IS_MEASURED] > 0 else added * added


@inlined
def _range(
    mixture: Mixture, estimate: float, square: float, extra: float, base: float, gap: float
) -> tuple[float, float]:
    """Wilson's kind of interval on a score of mean base + gap·θ, which leans away from 0 and 1."""
    tuning, rate = mixture.tuning, base + gap * estimate
    if mixture.tallies[slot.SLACK] > 0:
        extra += (mixture.tallies[slot.SLACK] / (gap + 1e-12)) ** 2
    noise, lean = rate * (1 - rate) + 1e-12, square * gap
    share = 1 / (noise + tuning.skew * lean * gap)
    centre = estimate + tuning.skew * lean * (0.5 - rate) * share
    half = math.sqrt((square + extra) * noise * noise + tuning.edge * lean * lean) * share
    return max(min(centre - half, estimate), 0.0), min(max(centre + half, estimate), 1.0)


@inlined
def read(mixture: Mixture, now: float, reading: np.ndarray) -> None:
    """Each action's and sum's estimate and range at a time. What is not identified is NaN."""
    sizes, tuning = mixture.sizes, mixture.tuning
    estimate = shared.part_of(sizes, reading, shared.ESTIMATE)
    low = shared.part_of(sizes, reading, shared.ESTIMATE_LOW)
    high = shared.part_of(sizes, reading, shared.ESTIMATE_HIGH)
    own, ahead = _staleness(mixture, now)
    if sizes.binary:
        (forecast, origin), (base, gap) = parts_of(mixture, 0), usual_channel(mixture)
        if not sizes.per_row and gap == 0:
            return
        level, moved = load(forecast, LEVEL), load(forecast, SLOPE) * ahead
        rate = level * gap + (base + gap * origin[ANCHOR])
        reach = own * greater(rate * (1.0 - rate), 0.0) + moved * moved * tuning.idle_trend
        middle, square = _moments(mixture, origin[ANCHOR], level, reach)
        if mixture.tallies[slot.SOFTNESS] > 0:
            usual = base + gap * origin[slot.CENTRE]
            whole = mixture.tallies[slot.ROUNDS] * abs(usual * (1 - usual)) + 1
            square /= 1 + tuning.softness * min(mixture.tallies[slot.SOFTNESS] / whole, 1.0) ** 2
        estimate[1] = min(max(middle, 0.0), 1.0)
        estimate[0] = 1 - estimate[1]
        extra = _channel_reach(mixture, 1, estimate)
        low[1], high[1] = _range(mixture, estimate[1], square, extra, base, gap)
        low[0], high[0] = 1 - high[1], 1 - low[1]
        return
    for column in range(sizes.columns):
        anchor, level, slope, noise = _combined(mixture, column)
        reach = own * noise + slope * ahead * slope * ahead * tuning.idle_trend
        estimate[column], low[column] = _moments(mixture, anchor, level, reach)
    _make_possible(mixture, estimate)
    for column in range(sizes.columns):
        known, extra = _column(mixture, column), _channel_reach(mixture, column, estimate)
        ends = _range(
            mixture,
            estimate[column],
            low[column],
            extra,
            known[slot.SCORE_BASE],
            known[slot.SCORE_GAP],
        )
        low[column], high[column] = ends if estimate[column] >= 0 else (np.nan, np.nan)


@inlined
def _combined(mixture: Mixture, column: int) -> tuple[float, Lanes, Lanes, Lanes]:
    """A column's anchor, levels and slopes, and the variance of one visit's score."""
    scores, anchor = tail(_column(mixture, column), slot.SCORES), 0.0
    level = slope = square = load(mixture.tuning.zeros, 0)
    first, end = 0, mixture.sizes.signals
    if mixture.model[slot.IS_DIRECT] > 0 and column < mixture.sizes.actions:
        first, end = column, column + 1
    for signal in range(first, end):
        (forecast, origin), score = parts_of(mixture, signal), scores[signal]
        anchor += origin[ANCHOR] * score
        level, slope = level + load(forecast, LEVEL) * score, slope + load(forecast, SLOPE) * score
        square = square + (load(forecast, LEVEL) + origin[ANCHOR]) * (score * score)
    return anchor, level, slope, greater(square - (level + anchor) * (level + anchor), 0.0)


@inlined
def _make_possible(mixture: Mixture, estimate: np.ndarray) -> None:
    """Move the estimates to the nearest distribution, or if there is no one such, into [0, 1]."""
    sizes = mixture.sizes
    if mixture.model[slot.IS_FULL_RANK] == 0:
        identified = tail(mixture.model, slot.RANGES + slot.RANGE_SIZE * sizes.signals)
        for column in range(sizes.columns):
            clipped = min(max(estimate[column], 0.0), 1.0)
            estimate[column] = clipped if identified[column] > 0 else np.nan
        return
    project(head(estimate, sizes.actions))
    for column in range(sizes.actions, sizes.columns):
        members, summed = tail(_column(mixture, column), slot.SCORES + sizes.signals), 0.0
        for action in range(sizes.actions):
            summed += members[action] * estimate[action]
        estimate[column] = min(summed, 1.0)
