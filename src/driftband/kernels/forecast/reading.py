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
from driftband.kernels.runtime.lanes import Lanes, greater, load, means
from driftband.kernels.runtime.memory import head, tail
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
def _between(mixture: Mixture) -> float:
    growth = mixture.tuning.large_between_spread - mixture.tuning.between_spread
    return mixture.tuning.between_spread + growth * mixture.tallies[slot.LARGENESS]


@inlined
def _terms(
    mixture: Mixture, column: tuple[Lanes, Lanes, Lanes], staleness: tuple[Lanes, Lanes, bool]
) -> tuple[Lanes, Lanes, Lanes]:
    """Levels, their squares with their squared reaches, and weights. The `means` are *moments*.

    `column` has the levels, their slopes, and the variance of one visit's score.
    """
    (level, slope, noise), (own, ahead, is_idle) = column, staleness
    reach = own * greater(noise, 0.0)
    if is_idle:
        reach = reach + slope * slope * ahead
    return level, level * level * _between(mixture) + reach, load(mixture.state, WEIGHTS)


@inlined
def _squared_reach(mixture: Mixture, anchor: float, moments: tuple[float, float]) -> float:
    tuning, (shift, square) = mixture.tuning, moments
    square = max(square - shift * shift * _between(mixture), 0.0)
    if mixture.sizes.has_cycle:
        scale = cycle.scale_of(mixture, anchor + shift)
        square += tuning.pattern_spread * mixture.cycle[slot.VARIANCE] * scale * scale
    return square * (1 + tuning.caution * mixture.tallies[slot.CAUTION])


@inlined
def _extra_reach(mixture: Mixture, column: int, estimate: np.ndarray) -> float:
    """The squared reach that doubtful counts and an uncertain channel add to a column."""
    sizes, slack, square = mixture.sizes, mixture.tallies[slot.SLACK], 0.0
    if slack > 0:
        slack = (slack / (_line_of(mixture, column)[1] + 1e-12)) ** 2
    if mixture.model[slot.IS_EXACT] > 0:
        return slack
    doubts, added = tail(_column(mixture, column), slot.SCORES + sizes.signals + sizes.actions), 0.0
    for action in range(sizes.actions):
        # An action that is not identified may have any share.
        reach = doubts[action] * (estimate[action] if estimate[action] >= 0 else 1.0)
        square, added = square + reach * reach, added + reach
    return slack + (square if mixture.model[slot.IS_MEASURED] > 0 else added * added)


@inlined
def _line_of(mixture: Mixture, column: int) -> tuple[float, float]:
    """The base and gap with which a column's score has the mean base + gap·θ."""
    if mixture.sizes.binary:
        return usual_channel(mixture)
    return _column(mixture, column)[slot.SCORE_BASE], _column(mixture, column)[slot.SCORE_GAP]


@inlined
def _range(
    mixture: Mixture, column: int, estimates: np.ndarray, square: float
) -> tuple[float, float]:
    """Wilson's kind of interval, which leans away from 0 and 1."""
    tuning, estimate, (base, gap) = mixture.tuning, estimates[column], _line_of(mixture, column)
    rate, lean, extra = (
        base + gap * estimate,
        square * gap,
        _extra_reach(mixture, column, estimates),
    )
    # An estimate that was moved onto 0 or 1 has no noise of its own to measure the lean against.
    noise = max(rate * (1 - rate), _LEAST_NOISE * math.sqrt(lean * gap)) + 1e-12
    share = 1 / (noise + tuning.skew * lean * gap)
    centre = estimate + tuning.skew * lean * (0.5 - rate) * share
    half = math.sqrt((square + extra) * noise * noise + tuning.edge * lean * lean) * share
    low, high = max(min(centre - half, estimate), 0.0), min(max(centre + half, estimate), 1.0)
    return (low, high) if estimate >= 0 else (np.nan, np.nan)


@inlined
def binary_terms(mixture: Mixture, now: float) -> tuple[Lanes, Lanes, Lanes]:
    """A binary stream's `_terms`."""
    (forecast, origin), (base, gap) = parts_of(mixture, 0), usual_channel(mixture)
    level = load(forecast, LEVEL)
    rate = level * gap + (base + gap * origin[ANCHOR])
    column = level, load(forecast, SLOPE), rate - rate * rate
    return _terms(mixture, column, _staleness(mixture, now))


@inlined
def read_binary(
    mixture: Mixture,
    moments: tuple[float, float],
    softness: float,
    rounds: float,
    reading: np.ndarray,
) -> None:
    """`read`, from the moments and two of the tallies as they were at the time."""
    sizes, anchor, (base, gap) = mixture.sizes, mixture.origins[ANCHOR], usual_channel(mixture)
    estimate, low, high = _likely(sizes, reading)
    square = _squared_reach(mixture, anchor, moments)
    if mixture.tallies[slot.SOFTNESS] > 0:
        usual = base + gap * mixture.origins[slot.CENTRE]
        whole = rounds * abs(usual * (1 - usual)) + 1
        square /= 1 + mixture.tuning.softness * min(softness / whole, 1.0) ** 2
    estimate[1] = min(max(anchor + moments[0], 0.0), 1.0) if sizes.per_row or gap != 0 else np.nan
    estimate[0] = 1 - estimate[1]
    low[1], high[1] = _range(mixture, 1, estimate, square)
    low[0], high[0] = 1 - high[1], 1 - low[1]


@pasted
def _likely(sizes: shared.Sizes, reading: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return (
        shared.part_of(sizes, reading, shared.ESTIMATE),
        shared.part_of(sizes, reading, shared.ESTIMATE_LOW),
        shared.part_of(sizes, reading, shared.ESTIMATE_HIGH),
    )


@inlined
def read(mixture: Mixture, now: float, reading: np.ndarray) -> None:
    """Each action's and sum's estimate and range at a time. What is not identified is NaN."""
    sizes, tallies = mixture.sizes, mixture.tallies
    if sizes.binary:
        moments = means(*binary_terms(mixture, now))
        read_binary(mixture, moments, tallies[slot.SOFTNESS], tallies[slot.ROUNDS], reading)
        return
    (estimate, low, high), staleness = _likely(sizes, reading), _staleness(mixture, now)
    for column in range(sizes.columns):
        anchor, combined = _combined(mixture, column)
        moments = means(*_terms(mixture, combined, staleness))
        estimate[column], low[column] = (
            anchor + moments[0],
            _squared_reach(mixture, anchor, moments),
        )
    _make_possible(mixture, estimate)
    for column in range(sizes.columns):
        low[column], high[column] = _range(mixture, column, estimate, low[column])


@inlined
def _combined(mixture: Mixture, column: int) -> tuple[float, tuple[Lanes, Lanes, Lanes]]:
    """A column's anchor, and its vectors as `_terms` takes them."""
    if mixture.model[slot.IS_DIRECT] > 0 and column < mixture.sizes.actions:
        forecast, origin = parts_of(mixture, column)
        rate = load(forecast, LEVEL) + origin[ANCHOR]
        return origin[ANCHOR], (load(forecast, LEVEL), load(forecast, SLOPE), rate - rate * rate)
    scores, anchor = tail(_column(mixture, column), slot.SCORES), 0.0
    level = slope = square = load(mixture.tuning.zeros, 0)
    for signal in range(mixture.sizes.signals):
        (forecast, origin), score = parts_of(mixture, signal), scores[signal]
        anchor += origin[ANCHOR] * score
        level, slope = level + load(forecast, LEVEL) * score, slope + load(forecast, SLOPE) * score
        square = square + (load(forecast, LEVEL) + origin[ANCHOR]) * (score * score)
    return anchor, (level, slope, square - (level + anchor) * (level + anchor))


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
