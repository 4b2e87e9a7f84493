"""The estimate: an interacting mixture of forecasters, one in each vector lane.

Each forecaster has a level, a slope and an amount of evidence, is drawn gently toward the stream's
long-run mean, and is weighted by how well it has predicted the signals. Every few visits, some
weight passes between them and carries its level along, so that long memories start afresh after a
change instead of dragging the past behind them.
"""

import numpy as np

from driftband.kernels import layout as shared
from driftband.kernels.forecast import forecasters as table
from driftband.kernels.forecast import layout as slot
from driftband.kernels.forecast.layout import (
    ANCHOR,
    CENTRE,
    EVIDENCE,
    LEVEL,
    SLOPE,
    WEIGHTS,
    Mixture,
)
from driftband.kernels.runtime.jit import inlined, pasted
from driftband.kernels.runtime.lanes import (
    Lanes,
    greater,
    least,
    lesser,
    load,
    mantissa,
    mean,
    octave,
    size,
    store,
    total,
)
from driftband.kernels.runtime.memory import tail

_LOG_2 = float(np.log(2))
_LEAST = 1e-24  # keeps weights from vanishing when every forecaster is wrong
_EDGE = 1e-6  # keeps every forecast a valid probability in single precision


@inlined
def parts_of(mixture: Mixture, signal: int) -> tuple[np.ndarray, np.ndarray]:
    """One signal's forecasts, and their origin."""
    forecast = tail(mixture.state, slot.FORECASTS + slot.FORECAST_SIZE * signal)
    return forecast, tail(mixture.origins, slot.ORIGIN_SIZE * signal)


@pasted
def _settings(mixture: Mixture) -> np.ndarray:
    return tail(table.SETTINGS, int(mixture.tallies[slot.SETTING]) * table.ROW)


@inlined
def _rates(row: np.ndarray, count: float) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]:
    """The forecasters' settings, stretched from one visit to a round of `count` and kept stable."""
    kept, damping, trend = load(row, table.KEPT), load(row, table.DAMPING), load(row, table.TREND)
    pull, spring = load(row, table.PULL), load(row, table.SPRING)
    if count == 1:
        return kept, damping, trend, pull, spring, load(table.ZEROS, 0) + 1.0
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
def learn(mixture: Mixture, round: np.ndarray) -> None:
    """Score the forecasters on a round, then let them learn from it."""
    sizes, model, state, _, tallies = mixture
    count, settings = round[shared.VISITS], _settings(mixture)
    base, gap = (model[slot.BASE], model[slot.GAP]) if sizes.binary else (0.0, 1.0)
    if sizes.binary:
        tallies[slot.TOTAL] += round[shared.TOTALS]
    if sizes.per_row:
        tallies[slot.BASES] += round[shared.BASES]
        tallies[slot.GAPS] += round[shared.GAPS]
        base, gap = round[shared.BASES] / count, round[shared.GAPS] / count
        if gap < _EDGE:
            return
    kept, damping, trend, pull, spring, ahead = _rates(settings, count)
    evidence = load(state, EVIDENCE) * kept + gap * gap * count
    store(state, EVIDENCE, evidence)
    gain = gap / evidence  # from a surprise in signals to a change of level
    weights = load(state, WEIGHTS)
    mass = fit = load(table.ZEROS, 0)
    is_simple = count == 1

    for signal in range(sizes.rates):
        forecast, origin = parts_of(mixture, signal)
        anchor, centre, seen = origin[ANCHOR], origin[CENTRE], round[shared.TOTALS + signal]
        low, high, prior, most = 0.0, 1.0, 0.5, table.MARGIN
        if not sizes.binary:
            known = tail(model, slot.RANGES + slot.RANGE_SIZE * signal)
            low, high, prior = known[slot.LEAST], known[slot.MOST], known[slot.MEAN]
            most = table.MARGIN_OF_MANY * (high - low) / sizes.signals
        level, slope = load(forecast, LEVEL), load(forecast, SLOPE)
        rest = load(settings, table.DOUBT) * (centre - prior) + (anchor - centre)
        offset = level + rest
        lowest, highest = low + _EDGE - anchor, high - _EDGE - anchor
        margin = gain * (gap * most)
        # Each visit waits for the last one's level, so all else is worked out before that joins.
        level = level * (1.0 - pull) + (slope * ahead - pull * rest)
        level = greater(lesser(level, highest - margin), lowest + margin)
        rate = level * gap + (base + gap * anchor)
        surprise = (seen - (base + gap * anchor) * count) - level * (gap * count)
        if sizes.binary:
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
        store(forecast, LEVEL, level + surprise * gain)
        store(forecast, SLOPE, slope * damping - spring * offset + surprise * (trend * gain))

    if not is_simple:
        misfit = 0.0 - fit if sizes.binary else _log(mass) * count - fit
        weights = (weights + _LEAST) * _exp_of_minus((misfit - least(misfit)) * table.TEMPER)
    elif not sizes.binary:
        weights = weights / mass + _LEAST
    if not (is_simple and sizes.binary):
        weights = weights * (1 / total(weights))
    store(state, WEIGHTS, weights)


@inlined
def _log(rates: Lanes) -> Lanes:
    """A logarithm, exact in single precision."""
    rates = greater(rates, 1e-9)
    near_one = mantissa(rates)
    t = (near_one - 1.0) / (near_one + 1.0)
    square = t * t
    series = 2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7)))
    return t * series + octave(rates) * _LOG_2


@inlined
def _exp_of_minus(losses: Lanes) -> Lanes:
    """exp(−loss), closely enough for a weight, and never below about 10⁻⁶."""
    u = lesser(losses, 15.0) * (1 / 16)
    growth = 1.0 + u * (1.0 + u * (1 / 2 + u * (1 / 6)))
    for _ in range(4):
        growth = growth * growth
    return 1.0 / growth


@inlined
def interact(mixture: Mixture, span: float, visits: int) -> None:
    """Pool the weight that has left each forecaster over `span` visits, and share it out."""
    sizes, model, state, _, tallies = mixture
    settings = _settings(mixture)
    base, gap = (model[slot.BASE], model[slot.GAP]) if sizes.binary else (0.0, 1.0)
    if sizes.per_row and tallies[slot.GAPS] > 0:
        base, gap = tallies[slot.BASES] / visits, tallies[slot.GAPS] / visits
    weights, own = load(state, WEIGHTS), 1.0 / load(state, EVIDENCE)
    leaving = weights * lesser(load(settings, table.LEAVING) * span, table.MOST_LEAVING)
    entering = load(settings, table.ENTERING) * total(leaving)
    mixed = weights - leaving + entering
    store(state, WEIGHTS, mixed * (1 / total(weights)))
    newness = entering / mixed

    # Squared distances from the pool's mean, in variances of one visit. No sum waits for another.
    distance, spread = load(table.ZEROS, 0), mean(own, leaving)
    for signal in range(sizes.rates):
        forecast, origin = parts_of(mixture, signal)
        level = load(forecast, LEVEL)
        shift, square = mean(level, leaving), mean(level * level, leaving)
        origin[ANCHOR] = anchor = origin[ANCHOR] + shift
        origin[CENTRE] += (anchor - origin[CENTRE]) * (span / (visits + table.CENTRE_VISITS))
        rate = base + gap * min(max(anchor, 0.002), 0.998)
        scale = table.DISTANCE / (rate * (1 - rate if sizes.binary else sizes.signals - 1) + 1e-12)
        level = level - shift
        distance = distance + level * level * scale
        spread += max(square - shift * shift, 0.0) * scale
        store(forecast, LEVEL, level * (1.0 - newness))
        store(forecast, SLOPE, load(forecast, SLOPE) * (1.0 - newness))
    blend = own + newness * (spread - own + (1.0 - newness) * distance * table.BLEND)
    store(state, EVIDENCE, 1.0 / blend)
    length, rarity = int(tallies[slot.SETTING]) // table.RARITIES, 0
    while visits >> (length + 4) and length + 1 < table.OCTAVES:
        length += 1
    if sizes.binary:
        seen = (tallies[slot.TOTAL] + 0.5) / (visits + 1)
        while seen * (1 - seen) * (12 << rarity) < 1 and rarity + 1 < table.RARITIES:
            rarity += 1
    tallies[slot.SETTING] = length * table.RARITIES + rarity
