"""The estimate: an interacting mixture of forecasters, one in each vector lane.

Each forecaster has a level, a slope and an amount of evidence, is drawn gently toward the stream's
long-run mean, and is weighted by how well it has predicted the signals. Every few visits, some
weight passes between them and carries its level along, so that long memories start afresh after a
change instead of dragging the past behind them.
"""

import numpy as np

from driftband.kernels import layout as at
from driftband.kernels.forecast import forecasters as table
from driftband.kernels.layout import Shape
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.lanes import (
    SLOTS,
    Lanes,
    greater,
    least,
    lesser,
    load,
    mean,
    size,
    sqrt,
    store,
    total,
)
from driftband.kernels.runtime.memory import tail
from driftband.kernels.runtime.simplex import project

_LEAST = 1e-24  # keeps weights from vanishing when every forecaster is wrong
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
    row = tail(table.SETTINGS, int(state[at.SETTING]) * table.ROW)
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
def learn(model: np.ndarray, shape: Shape, state: np.ndarray) -> None:
    """Score the forecasters on the open round, then let them learn from it."""
    count = state[at.OPEN_VISITS]
    base, gap = (model[at.BASE], model[at.GAP]) if shape.binary else (0.0, 1.0)
    if shape.per_row:
        base, gap = state[shape.open_totals + 1] / count, state[shape.open_totals + 2] / count
        if gap < _EDGE:
            return
    kept, damping, trend, pull, spring, ahead = _rates(state, count)
    evidence = load(state, at.EVIDENCE) * kept + gap * gap * count
    store(state, at.EVIDENCE, evidence)
    gain = gap / evidence  # from a surprise in signals to a change of level
    weights = load(state, at.WEIGHTS)
    mass = fit = load(table.PRIOR, table.ZEROS)
    is_simple = count == 1

    for signal in range(shape.forecasts):
        anchor, seen = state[shape.anchors + signal], state[shape.open_totals + signal]
        low, high = 0.0, 1.0
        if not shape.binary:
            low, high = model[shape.ranges + 3 * signal], model[shape.ranges + 3 * signal + 1]
        place = shape.levels + 2 * SLOTS * signal
        level, slope = load(state, place), load(state, place + SLOTS)
        centre = state[shape.centres + signal]
        doubt = load(table.SETTINGS, int(state[at.SETTING]) * table.ROW + table.DOUBT) * (
            centre - _prior_mean(model, shape, signal)
        )
        offset = level + (doubt + (anchor - centre))
        lowest, highest = low + _EDGE - anchor, high - _EDGE - anchor
        most = table.MARGIN if shape.binary else table.MARGIN_OF_MANY * (high - low) / shape.signals
        margin = gain * (gap * most)
        level = level - pull * offset + slope * ahead
        level = greater(lesser(level, highest - margin), lowest + margin)
        rate = level * gap + (base + gap * anchor)
        surprise = seen - rate * count
        if shape.binary:
            is_simple &= seen * (1 - seen) == 0
            if is_simple:
                weights = weights * (1.0 - size(surprise)) + _LEAST
            else:
                fit = _log(rate) * seen + _log(1.0 - rate) * (count - seen)
        else:
            mass = mass + rate
            if seen > 0 and is_simple:
                weights = weights * rate
            elif seen > 0:
                fit = fit + _log(rate) * seen
        change = surprise * gain
        store(state, place, level + change)
        store(state, place + SLOTS, slope * damping - spring * offset + trend * change)

    if not is_simple:
        misfit = 0.0 - fit if shape.binary else _log(mass) * count - fit
        weights = (weights + _LEAST) * _exp_of_minus((misfit - least(misfit)) * table.TEMPER)
    elif not shape.binary:
        weights = weights / mass + _LEAST
    if not (is_simple and shape.binary):
        weights = weights * (1 / total(weights))
    store(state, at.WEIGHTS, weights)


@inlined
def _log(rates: Lanes) -> Lanes:
    """A logarithm, exact in single precision above 0.01 and within 2% down to 10⁻⁶."""
    root = sqrt(sqrt(sqrt(greater(rates, 1e-9))))
    t = (root - 1.0) / (root + 1.0)
    square = t * t
    return t * (16.0 + square * (16 / 3 + square * (16 / 5 + square * (16 / 7))))


@inlined
def _exp_of_minus(losses: Lanes) -> Lanes:
    """exp(−loss), closely enough for a weight, and never below about 10⁻⁶."""
    u = lesser(losses, 15.0) * (1 / 16)
    growth = 1.0 + u * (1.0 + u * (1 / 2 + u * (1 / 6)))
    for _ in range(4):
        growth = growth * growth
    return 1.0 / growth


@inlined
def interact(
    model: np.ndarray, shape: Shape, state: np.ndarray, before: int, after: int, period: int
) -> None:
    """Pool the weight that leaves each forecaster, and share it out with its mean and variance."""
    row = tail(table.SETTINGS, int(state[at.SETTING]) * table.ROW)
    span = float((after & -period) - (before & -period))
    base, gap = (model[at.BASE], model[at.GAP]) if shape.binary else (0.0, 1.0)
    if shape.per_row and state[at.WHOLE + at.GAPS] > 0:
        base, gap = state[at.WHOLE + at.BASES] / after, state[at.WHOLE + at.GAPS] / after
    weights, own = load(state, at.WEIGHTS), 1.0 / load(state, at.EVIDENCE)
    leaving = weights * lesser(load(row, table.LEAVING) * span, table.MOST_LEAVING)
    pooled = total(leaving)
    entering = load(row, table.ENTERING) * pooled
    mixed = weights - leaving + entering
    store(state, at.WEIGHTS, mixed * (1 / total(weights)))
    newness = entering / mixed

    # Squared distances from the pool's mean, in variances of one visit. No sum waits for another.
    distance, spread = load(table.PRIOR, table.ZEROS), mean(own, leaving)
    for signal in range(shape.forecasts):
        place, anchor = shape.levels + 2 * SLOTS * signal, state[shape.anchors + signal]
        level = load(state, place)
        shift, square = mean(level, leaving), mean(level * level, leaving)
        state[shape.anchors + signal] = anchor = anchor + shift
        lag = anchor - state[shape.centres + signal]
        state[shape.centres + signal] += lag * (span / (after + table.CENTRE_VISITS))
        rate = base + gap * min(max(anchor, 0.002), 0.998)
        scale = table.DISTANCE / (rate * (1 - rate if shape.binary else shape.signals - 1) + 1e-12)
        level = level - shift
        distance = distance + level * level * scale
        spread += max(square - shift * shift, 0.0) * scale
        store(state, place, level * (1.0 - newness))
        store(state, place + SLOTS, load(state, place + SLOTS) * (1.0 - newness))
    blend = own + newness * (spread - own + (1.0 - newness) * distance * table.BLEND)
    store(state, at.EVIDENCE, 1.0 / blend)
    octave, rarity = int(state[at.SETTING]) // table.RARITIES, 0
    while after >> (octave + 4) and octave + 1 < table.OCTAVES:
        octave += 1
    if shape.binary:
        seen = (state[at.WHOLE + at.TOTALS] + 0.5) / (after + 1)
        while seen * (1 - seen) * (12 << rarity) < 1 and rarity + 1 < table.RARITIES:
            rarity += 1
    state[at.SETTING] = octave * table.RARITIES + rarity


@inlined
def estimate(model: np.ndarray, shape: Shape, state: np.ndarray, reading: np.ndarray) -> None:
    """Write the mixture's estimate of each action and sum. NaN marks what is not identified."""
    weights = load(state, at.WEIGHTS)
    if shape.binary:
        reading[1] = state[shape.anchors] + mean(load(state, shape.levels), weights)
        return
    weights = weights * (1 / total(weights))
    for action in range(shape.actions):
        reading[action] = 0.0
    for signal in range(shape.signals):
        level = load(state, shape.levels + 2 * SLOTS * signal)
        rate = state[shape.anchors + signal] + total(weights * level)
        if model[at.IS_DIRECT] > 0:
            reading[signal] = rate
        else:
            inverse = tail(model, shape.inverse + shape.actions * signal)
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
