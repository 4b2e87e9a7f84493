"""The estimate and its likely range, from the forecasters' mean and variance.

The variance has a part within each forecaster and a part between them. Their factors are fitted, so
that the range holds the truth about nine times in ten.
"""

import math
from typing import Any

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
from driftband.kernels.runtime.lanes import Lanes, greater, load, means
from driftband.kernels.runtime.memory import choose, head, tail
from driftband.kernels.runtime.simplex import project

_LEAST_NOISE = 0.2  # in reaches


@pasted
def _column(mixture: Mixture, column: int) -> np.ndarray:
    sizes = mixture.sizes
    first = slot.RANGES + slot.RANGE_SIZE * sizes.signals + sizes.columns
    return tail(mixture.model, first + column * (slot.SCORES + sizes.signals + 2 * sizes.actions))


@inlined
def _staleness(mixture: Mixture, now: float) -> tuple[Lanes, Lanes, bool]:
    """Each lane's squared reach per variance of a visit, and per squared slope if it is idle."""
    tuning, is_idle = mixture.tuning, now > mixture.tallies[slot.TIME]
    own, ahead = 1.0 / load(mixture.state, EVIDENCE), load(tuning.zeros, 0)
    if is_idle:
        rounds = tuning.idle_share * rounds_in(mixture, now)
        own, ahead = aged(mixture, rounds, rounds / load(mixture.state, MEMORY))
    own = own * by_size(mixture, tuning.own_spread, tuning.large_own_spread)
    return own + mixture.tallies[slot.DOUBT], ahead * ahead * tuning.idle_trend, is_idle


@inlined
def _moments(
    mixture: Mixture,
    column: tuple[float, Lanes, Lanes, Lanes],
    staleness: tuple[Lanes, Lanes, bool],
) -> tuple[float, float]:
    """The mixture's mean for a column from `_combined`, and its squared reach."""
    (anchor, level, slope, noise), (own, ahead, is_idle) = column, staleness
    tuning, tallies, reach = mixture.tuning, mixture.tallies, own * greater(noise, 0.0)
    if is_idle:
        reach = reach + slope * slope * ahead
    growth = (tuning.large_between_spread - tuning.between_spread) * tallies[slot.LARGENESS]
    between = tuning.between_spread + growth
    shift, square = means(level, level * level * between + reach, load(mixture.state, WEIGHTS))
    square = max(square - shift * shift * between, 0.0)
    if mixture.sizes.has_cycle:
        scale = cycle.scale_of(mixture, anchor + shift)
        square += tuning.pattern_spread * mixture.cycle[slot.VARIANCE] * scale * scale
    return anchor + shift, square * (1 + tuning.caution * tallies[slot.CAUTION])


@inlined
def _extra_reach(mixture: Mixture, column: int, estimate: np.ndarray) -> float:
    """The squared reach that doubtful counts and an uncertain channel add to a column."""
    sizes, slack, square = mixture.sizes, mixture.tallies[slot.SLACK], 0.0
    if slack > 0:
        slack = (slack / (line_of(mixture, column)[1] + 1e-12)) ** 2
    if mixture.model[slot.IS_EXACT] > 0:
        return slack
    doubts, added = tail(_column(mixture, column), slot.SCORES + sizes.signals + sizes.actions), 0.0
    for action in range(sizes.actions):
        # An action that is not identified may have any share.
        reach = doubts[action] * (estimate[action] if estimate[action] >= 0 else 1.0)
        square, added = square + reach * reach, added + reach
    return slack + (square if mixture.model[slot.IS_MEASURED] > 0 else added * added)


@inlined
def line_of(mixture: Mixture, column: int) -> tuple[float, float]:
    """The base and gap with which a column's score has the mean base + gap·θ."""
    if mixture.sizes.binary:
        base, gap = usual_channel(mixture)
        return base if column else 1 - base - gap, gap
    return _column(mixture, column)[slot.SCORE_BASE], _column(mixture, column)[slot.SCORE_GAP]


@inlined
def ends_of(
    tuning: Any, estimate: float, square: float, extra: float, line: tuple[float, float]
) -> tuple[float, float]:
    """Wilson's kind of interval, from what `draft` leaves. It leans away from 0 and 1."""
    rate, lean = line[0] + line[1] * estimate, square * line[1]
    # An estimate that was moved onto 0 or 1 has no noise of its own to measure the lean against.
    noise = max(rate * (1 - rate), _LEAST_NOISE * math.sqrt(lean * line[1])) + 1e-12
    share = 1 / (noise + tuning.skew * lean * line[1])
    centre = estimate + tuning.skew * lean * (0.5 - rate) * share
    half = math.sqrt((square + extra) * noise * noise + tuning.edge * lean * lean) * share
    low, high = max(min(centre - half, estimate), 0.0), min(max(centre + half, estimate), 1.0)
    return choose(estimate >= 0, low, np.nan), choose(estimate >= 0, high, np.nan)


@inlined
def draft(mixture: Mixture, now: float, reading: np.ndarray) -> None:
    """Each action's and sum's estimate at a time, or NaN if it is not identified.

    In place of the range's ends, it leaves the forecasters' squared reach and any extra one. A
    history works those out for many rounds at once, which is several times as fast.
    """
    sizes, tuning, tallies = mixture.sizes, mixture.tuning, mixture.tallies
    estimate = shared.part_of(sizes, reading, shared.ESTIMATE)
    squares = shared.part_of(sizes, reading, shared.ESTIMATE_LOW)
    extras, staleness = (
        shared.part_of(sizes, reading, shared.ESTIMATE_HIGH),
        _staleness(mixture, now),
    )
    if sizes.binary:
        (forecast, origin), (base, gap) = parts_of(mixture, 0), usual_channel(mixture)
        level = load(forecast, LEVEL)
        rate = level * gap + (base + gap * origin[ANCHOR])
        column = origin[ANCHOR], level, load(forecast, SLOPE), rate - rate * rate
        middle, square = _moments(mixture, column, staleness)
        if tallies[slot.SOFTNESS] > 0:
            usual = base + gap * origin[slot.CENTRE]
            whole = tallies[slot.ROUNDS] * abs(usual * (1 - usual)) + 1
            square /= 1 + tuning.softness * min(tallies[slot.SOFTNESS] / whole, 1.0) ** 2
        estimate[1] = min(max(middle, 0.0), 1.0) if sizes.per_row or gap != 0 else np.nan
        estimate[0], squares[0], squares[1] = 1 - estimate[1], square, square
        extras[0] = extras[1] = _extra_reach(mixture, 1, estimate)
        return
    for number in range(sizes.columns):
        estimate[number], squares[number] = _moments(mixture, _combined(mixture, number), staleness)
    _make_possible(mixture, estimate)
    for number in range(sizes.columns):
        extras[number] = _extra_reach(mixture, number, estimate)


@inlined
def finish(mixture: Mixture, reading: np.ndarray) -> None:
    """Work out the ranges of one `draft`."""
    estimate = shared.part_of(mixture.sizes, reading, shared.ESTIMATE)
    low = shared.part_of(mixture.sizes, reading, shared.ESTIMATE_LOW)
    high = shared.part_of(mixture.sizes, reading, shared.ESTIMATE_HIGH)
    for at in range(mixture.sizes.columns):
        line = line_of(mixture, at)
        low[at], high[at] = ends_of(mixture.tuning, estimate[at], low[at], high[at], line)


@inlined
def _combined(mixture: Mixture, column: int) -> tuple[float, Lanes, Lanes, Lanes]:
    """A column's anchor, levels and slopes, and the variance of one visit's score."""
    if mixture.model[slot.IS_DIRECT] > 0 and column < mixture.sizes.actions:
        forecast, origin = parts_of(mixture, column)
        rate = load(forecast, LEVEL) + origin[ANCHOR]
        return origin[ANCHOR], load(forecast, LEVEL), load(forecast, SLOPE), rate - rate * rate
    scores, anchor = tail(_column(mixture, column), slot.SCORES), 0.0
    level = slope = square = load(mixture.tuning.zeros, 0)
    for signal in range(mixture.sizes.signals):
        (forecast, origin), score = parts_of(mixture, signal), scores[signal]
        anchor += origin[ANCHOR] * score
        level, slope = level + load(forecast, LEVEL) * score, slope + load(forecast, SLOPE) * score
        square = square + (load(forecast, LEVEL) + origin[ANCHOR]) * (score * score)
    return anchor, level, slope, square - (level + anchor) * (level + anchor)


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
