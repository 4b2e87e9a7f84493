"""The estimate: an interacting mixture of forecasters, one in each vector lane.

Each forecaster has a level, a slope and an amount of evidence, is drawn gently toward the stream's
long-run mean, and is weighted by how well it has predicted the signals. Every eight visits, some
weight passes between them and carries its level along, so that long memories start afresh after a
change instead of dragging the past behind them.
"""

import numpy as np

from driftband.kernels import forecasters as table
from driftband.kernels import layout as at
from driftband.kernels.jit import inlined
from driftband.kernels.lanes import (
    SLOTS,
    Lanes,
    exp,
    greater,
    least,
    lesser,
    load,
    log,
    store,
    total,
)
from driftband.kernels.layout import Shape
from driftband.kernels.simplex import project

_EDGE = 1e-6  # keeps every forecast a valid probability in single precision


@inlined
def _prior_mean(model: np.ndarray, shape: Shape, signal: int) -> float:
    return 0.5 if shape.binary else model[shape.ranges + 3 * signal + 2]


@inlined
def begin(model: np.ndarray, shape: Shape, state: np.ndarray) -> None:
    """Give a new state the prior."""
    store(state, at.WEIGHTS, load(table.PRIOR, table.WEIGHT))
    for signal in range(shape.forecasts):
        state[shape.anchors + signal] = _prior_mean(model, shape, signal)
        state[shape.centres + signal] = state[shape.anchors + signal]
    if shape.binary:
        store(state, at.EVIDENCE, load(table.PRIOR, table.EVIDENCE))
        store(state, shape.levels, load(table.PRIOR, table.OFFSET))
    else:
        store(state, at.EVIDENCE, load(table.PRIOR, table.EVIDENCE_A_SIGNAL) * shape.signals + 0.5)


@inlined
def _rates(state: np.ndarray, count: float) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]:
    """The forecasters' settings, stretched from one visit to a round of `count` and kept stable."""
    row = table.SETTINGS[int(state[at.OCTAVE]) * table.ROW :]
    kept, damping, trend = load(row, table.KEPT), load(row, table.DAMPING), load(row, table.TREND)
    pull, spring = load(row, table.PULL), load(row, table.SPRING)
    if count == 1:
        return kept, damping, trend, pull, spring, load(table.PRIOR, table.ONES)
    lost = 1.0 - kept
    ahead = count / (damping + (1.0 - damping) * count)
    slowed = 1.0 / (1.0 + trend * (count - 1))
    return (
        kept / (kept + lost * count * (1.0 + lost * (table.FADING * (count - 1)))),
        damping * ahead * (1 / count),
        trend * slowed,
        pull * count / (1.0 + pull * (count - 1)),
        spring * count * slowed * slowed * slowed / (1.0 + spring * (count * count - 1)),
        ahead,
    )


@inlined
def learn(model: np.ndarray, shape: Shape, state: np.ndarray, before: int, after: int) -> None:
    """Score the forecasters on the open round, then let them learn from it."""
    count = state[at.OPEN_VISITS]
    base, gap = (model[at.BASE], model[at.GAP]) if shape.binary else (0.0, 1.0)
    if shape.per_row:
        base, gap = state[at.OPEN_TOTALS + 1] / count, state[at.OPEN_TOTALS + 2] / count
        if gap < _EDGE:
            return
    kept, damping, trend, pull, spring, ahead = _rates(state, count)
    evidence = load(state, at.EVIDENCE) * kept + gap * gap * count
    store(state, at.EVIDENCE, evidence)
    gain = gap * gap / evidence  # of one visit
    weights = load(state, at.WEIGHTS)
    mass = fit = gain * 0.0
    is_simple = count == 1

    for signal in range(shape.forecasts):
        anchor, seen = state[shape.anchors + signal], state[at.OPEN_TOTALS + signal]
        low, high = 0.0, 1.0
        if not shape.binary:
            low, high = model[shape.ranges + 3 * signal], model[shape.ranges + 3 * signal + 1]
        place = shape.levels + 2 * SLOTS * signal
        level, slope = load(state, place), load(state, place + SLOTS)
        centre = state[shape.centres + signal]
        doubt = load(table.PRIOR, table.DOUBT) * (centre - _prior_mean(model, shape, signal))
        offset = level + (doubt + (anchor - centre))
        level = level + slope * ahead - pull * offset
        margin = gain * (
            table.MARGIN if shape.binary else table.MARGIN_OF_MANY * (high - low) / shape.signals
        )
        level = greater(
            lesser(level, (high - _EDGE - anchor) - margin), margin + (low + _EDGE - anchor)
        )
        rate = base + gap * anchor
        if shape.binary:
            is_simple &= seen * (1 - seen) == 0
            if is_simple:
                sign = 2 * seen - 1
                weights = weights * (level * (sign * gap) + (1 - seen + sign * rate))
            else:
                fit = _log(level * gap + rate) * seen + _log((1 - rate) - level * gap) * (
                    count - seen
                )
        else:
            mass = mass + (level + rate)
            if seen > 0 and is_simple:
                weights = weights * (level + rate)
            elif seen > 0:
                fit = fit + _log(level + rate) * seen
        change = gain * ((seen - rate * count) * (1 / gap) - level * count)
        store(state, place, level + change)
        store(state, place + SLOTS, slope * damping + trend * change - spring * offset)

    if not is_simple:
        misfit = 0.0 - fit if shape.binary else _log(mass) * count - fit
        weights = (weights + 1e-30) * exp(greater((least(misfit) - misfit) * table.TEMPER, -15.0))
    elif not shape.binary:
        weights = weights / mass
    if not (is_simple and shape.binary):
        weights = weights * (1 / total(weights))
    store(state, at.WEIGHTS, weights)
    if before ^ after >= 8:
        _interact(shape, state, base, gap, before, after)
        while after >> (int(state[at.OCTAVE]) + 4):
            state[at.OCTAVE] += 1


@inlined
def _log(rates: Lanes) -> Lanes:
    return log(greater(rates, 1e-9))


@inlined
def _interact(
    shape: Shape, state: np.ndarray, base: float, gap: float, before: int, after: int
) -> None:
    """Pool the weight that leaves each forecaster, and share it out with its mean and variance."""
    row = int(state[at.OCTAVE]) * table.ROW
    weights = load(state, at.WEIGHTS)
    weights = weights * (1 / total(weights))
    span = 8.0 * ((after >> 3) - (before >> 3))
    leaving = weights * lesser(load(table.SETTINGS, row + table.LEAVING) * span, table.MOST_LEAVING)
    pooled = total(leaving)
    entering = load(table.SETTINGS, row + table.ENTERING) * pooled
    weights = weights - leaving + entering
    store(state, at.WEIGHTS, weights)
    newness, shares = entering / weights, leaving * (1 / pooled)

    distance = weights * 0.0  # from the pool's mean, squared, in variances of one visit
    for signal in range(shape.forecasts):
        place = shape.levels + 2 * SLOTS * signal
        mean = total(shares * load(state, place))
        state[shape.anchors + signal] += mean
        lag = state[shape.anchors + signal] - state[shape.centres + signal]
        state[shape.centres + signal] += lag * span / (after + table.CENTRE_VISITS)
        level = load(state, place) - mean
        rate = base + gap * min(max(state[shape.anchors + signal], 0.002), 0.998)
        variance = rate * (1 - rate) if shape.binary else rate * (shape.signals - 1)
        distance = distance + level * level * (table.DISTANCE / variance)
        store(state, place, level * (1.0 - newness))
        store(state, place + SLOTS, load(state, place + SLOTS) * (1.0 - newness))
    own = 1.0 / load(state, at.EVIDENCE)
    pool = total(shares * (own + distance))
    blend = own + newness * (pool - own + (1.0 - newness) * distance * table.BLEND)
    store(state, at.EVIDENCE, 1.0 / blend)


@inlined
def estimate(model: np.ndarray, shape: Shape, state: np.ndarray, reading: np.ndarray) -> None:
    """Write the mixture's estimate of each action and sum. NaN marks what is not identified."""
    weights = load(state, at.WEIGHTS)
    scale = 1 / total(weights)
    if shape.binary:
        mean = state[shape.anchors] + total(weights * load(state, shape.levels)) * scale
        reading[1] = min(max(mean, 0.0), 1.0)
        return
    for action in range(shape.actions):
        reading[action] = 0.0
    for signal in range(shape.signals):
        level = load(state, shape.levels + 2 * SLOTS * signal)
        rate = state[shape.anchors + signal] + total(weights * level) * scale
        if model[at.IS_DIRECT] > 0:
            reading[signal] = rate
        else:
            inverse = model[shape.inverse + shape.actions * signal :]
            for action in range(shape.actions):
                reading[action] += inverse[action] * rate
    if model[at.IS_FULL_RANK] > 0:
        project(reading[: shape.actions], None, None)
    _add_up(model, shape, reading)
    if model[at.IS_FULL_RANK] == 0:
        for column in range(shape.columns):
            is_identified = model[shape.members + (shape.actions + 1) * column] > 0
            reading[column] = min(max(reading[column], 0.0), 1.0) if is_identified else np.nan


@inlined
def _add_up(model: np.ndarray, shape: Shape, reading: np.ndarray) -> None:
    for column in range(shape.actions, shape.columns):
        members = shape.members + (shape.actions + 1) * column + 1
        reading[column] = 0.0
        for action in range(shape.actions):
            reading[column] += model[members + action] * reading[action]


@inlined
def confine(model: np.ndarray, shape: Shape, reading: np.ndarray) -> None:
    """Move the estimates into their bands. The first of two actions mirrors the second."""
    columns = shape.columns
    if shape.actions == 2:
        reading[1] = min(max(reading[1], reading[3]), reading[5])
        reading[0], reading[2], reading[4] = 1 - reading[1], 1 - reading[5], 1 - reading[3]
        return
    lower, upper = reading[columns:], reading[2 * columns :]
    is_inside = True
    for action in range(shape.actions):
        is_inside &= lower[action] <= reading[action] <= upper[action]
    if not is_inside and model[at.IS_FULL_RANK] > 0:
        project(reading[: shape.actions], lower, upper)
        _add_up(model, shape, reading)
    for column in range(columns):
        if reading[column] < lower[column] or reading[column] > upper[column]:
            reading[column] = min(max(reading[column], lower[column]), upper[column])
