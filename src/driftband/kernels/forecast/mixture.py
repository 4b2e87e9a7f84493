"""How the forecasters interact.

Every few visits, some weight passes between them and carries its level along, so that long memories
start afresh after a change instead of dragging the past behind them. It goes mostly to those that
have done well on this stream.
"""

import math

from driftband.kernels.forecast import layout as slot
from driftband.kernels.forecast.counts import correlation, unit_of
from driftband.kernels.forecast.elementary import exp
from driftband.kernels.forecast.forecasters import by_size, pace_of, parts_of, usual_channel
from driftband.kernels.forecast.layout import (
    ANCHOR,
    CENTRE,
    EVIDENCE,
    HABIT,
    LEVEL,
    MEMORY,
    SCATTER,
    SLOPE,
    WEIGHTS,
    Mixture,
)
from driftband.kernels.forecast.tuning import TYPICAL_VISITS
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.lanes import Lanes, greater, lesser, load, mean, store, total


@inlined
def _exchange(mixture: Mixture, weights: Lanes, span: float) -> tuple[Lanes, Lanes]:
    """The weight that leaves each forecaster over `span` rounds, and the weight that enters."""
    tuning, rounds = mixture.tuning, mixture.tallies[slot.ROUNDS]
    habit, age = load(mixture.state, HABIT), math.log(rounds / TYPICAL_VISITS)
    habit = habit + (weights - habit) * (span / (span + rounds / tuning.habit_pace + 10))
    store(mixture.state, HABIT, habit)
    hazard = by_size(mixture, tuning.leaving, tuning.large_leaving)
    hazard = exp(hazard + load(tuning.leaving_by_age, 0) * age) * pace_of(mixture)
    unrest = total(habit * load(tuning.unrest, 0)) + tuning.least_unrest
    share = (hazard + tuning.least_leaving / rounds) * (span * unrest)
    leaving = weights * share / (1.0 + share * (1 + tuning.staying))
    appeal = by_size(mixture, tuning.entering, tuning.large_entering)
    appeal = exp(appeal + load(tuning.entering_by_age, 0) * age)
    appeal = appeal * (habit * (1.0 + habit * tuning.habit_square) + tuning.habit_floor)
    return leaving, appeal * (total(leaving) / total(appeal))


@inlined
def interact(mixture: Mixture, visits: float) -> None:
    """Pool the weight that has left each forecaster since the last time, and share it out."""
    sizes, tuning, state, tallies = mixture.sizes, mixture.tuning, mixture.state, mixture.tallies
    rounds, (base, gap) = tallies[slot.ROUNDS], usual_channel(mixture)
    span, tallies[slot.MIXED_ROUNDS] = rounds - tallies[slot.MIXED_ROUNDS], rounds
    weights, own = load(state, WEIGHTS), 1.0 / load(state, EVIDENCE)
    weights = weights * (1 / total(weights))
    leaving, entering = _exchange(mixture, weights, span)
    mixed = weights - leaving + entering
    store(state, WEIGHTS, mixed)
    newness = entering / mixed

    # Squared distances from the pool's mean, in variances of one visit. No sum waits for another.
    distance, spread = load(tuning.zeros, 0), mean(own, leaving)
    recency = span / (rounds * (1 + tuning.centre_visits / visits))
    for signal in range(sizes.rates):
        forecast, origin = parts_of(mixture, signal)
        level, slope = load(forecast, LEVEL), load(forecast, SLOPE)
        shift, square = mean(level, leaving), mean(level * level, leaving)
        origin[ANCHOR] = anchor = origin[ANCHOR] + shift
        origin[CENTRE] += (anchor - origin[CENTRE]) * recency
        rate = min(max(base + gap * anchor, 0.0), 1.0)
        noise = rate * (1 - rate if sizes.binary else sizes.signals - 1) + 0.25 / visits
        scale = tuning.distance / noise
        level = level - shift
        distance = distance + level * level * scale
        spread += max(square - shift * shift, 0.0) * scale
        store(forecast, LEVEL, level * (1.0 - newness))
        passed = lesser(load(tuning.trend, 0) * 1e9, min(tuning.kept_slope, 1.0))
        store(
            forecast,
            SLOPE,
            slope
            + newness * (passed * mean(slope, leaving) - slope * (1 / (1 + tuning.own_slope))),
        )
    blend = by_size(mixture, tuning.blends, tuning.large_blends)
    store(
        state,
        EVIDENCE,
        1.0
        / (
            (own + newness * distance * blend) * (1.0 - newness)
            + newness * load(tuning.fresh_spread, 0) * spread
        ),
    )
    _stretch(mixture, weights, visits)


@inlined
def _rarity(mixture: Mixture) -> float:
    """The logarithm of how many visits it takes to learn what one fair coin tells."""
    tuning, (base, gap) = mixture.tuning, usual_channel(mixture)
    if not mixture.sizes.binary:
        return tuning.rarity_of_many * math.log(mixture.sizes.signals - 1)
    now = min(max(mixture.origins[ANCHOR], 0.0), 1.0)
    level = now + (mixture.origins[CENTRE] - now) / (1 + tuning.rarity_of_now)
    variance, rate = abs(level * (1 - level)) + tuning.rarity_floor, base + gap * level
    noise = (abs(rate * (1 - rate)) + tuning.rarity_floor) / (variance * gap * gap + 1e-12)
    return math.log((1 + tuning.rarity_of_noise * max(noise - 1, 0.0)) / (4 * variance))


@inlined
def _stretch(mixture: Mixture, weights: Lanes, visits: float) -> None:
    """Suit the memories to the stream's age, its rarity, and what one of its rounds is worth."""
    tuning, rounds, rarity = mixture.tuning, mixture.tallies[slot.ROUNDS], _rarity(mixture)
    alike = total(correlation(load(mixture.state, SCATTER), unit_of(mixture, visits)) * weights)
    worth = max(visits / (rounds + (visits - rounds) * alike), 1.0)
    mixture.tallies[slot.LARGENESS] = (worth - 1) / (worth + tuning.large_size)
    age = math.log(max(rounds * worth, tuning.youngest) / TYPICAL_VISITS)
    in_visits = load(tuning.memory, 0) + load(tuning.memory_by_age, 0) * age
    memory = exp(in_visits + load(tuning.memory_by_rarity, 0) * rarity) * (1 / worth)
    if worth > 1:
        in_rounds = load(tuning.least_memory_by_age, 0) * math.log(rounds / 100)
        memory = memory + exp(load(tuning.least_memory, 0) + in_rounds) * (1 - 1 / worth)
    store(mixture.state, MEMORY, greater(memory, 1e-12))
