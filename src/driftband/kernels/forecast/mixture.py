"""How the forecasters interact.

Every few visits, some weight passes within each team and carries its level along, so that long
memories start afresh after a change instead of dragging the past behind them. It goes mostly to
those that have done well on this stream. Between teams, little weight passes, and no level.
"""

import math

from driftband.kernels.forecast import layout as slot
from driftband.kernels.forecast.counts import correlation, unit_of
from driftband.kernels.forecast.elementary import exp, rough_log
from driftband.kernels.forecast.forecasters import (
    LEAST_WEIGHT,
    by_size,
    pace_of,
    parts_of,
    usual_channel,
)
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
from driftband.kernels.runtime.lanes import Lanes, greater, halves, load, store, total

_DECADE = math.log(10)


@inlined
def _exchange(mixture: Mixture, weights: Lanes, span: float, age: float) -> tuple[Lanes, Lanes]:
    """The weight that leaves each forecaster over `span` rounds, and how its team shares it out."""
    tuning, rounds = mixture.tuning, mixture.tallies[slot.ROUNDS]
    habit = load(mixture.state, HABIT)
    habit = habit + (weights - habit) * (span / (span + rounds / tuning.habit_pace + 10))
    store(mixture.state, HABIT, habit)
    hazard = by_size(mixture, tuning.leaving, tuning.large_leaving)
    hazard = exp(hazard + load(tuning.leaving_by_age, 0) * age) * pace_of(mixture)
    share = (hazard + tuning.least_leaving / rounds) * span
    appeal = by_size(mixture, tuning.entering, tuning.large_entering)
    appeal = exp(appeal + load(tuning.entering_by_age, 0) * age) * (habit + tuning.habit_floor)
    return weights * (share / (1.0 + share * (1 + tuning.staying))), appeal / halves(appeal)


@inlined
def interact(mixture: Mixture, visits: float) -> None:
    """In each team, pool the weight that has left since the last time, and share it out."""
    sizes, tuning, state, tallies = mixture.sizes, mixture.tuning, mixture.state, mixture.tallies
    rounds, (base, gap) = tallies[slot.ROUNDS], usual_channel(mixture)
    span, tallies[slot.MIXED_ROUNDS] = rounds - tallies[slot.MIXED_ROUNDS], rounds
    weights, own = load(state, WEIGHTS) + LEAST_WEIGHT, 1.0 / load(state, EVIDENCE)
    teams, scale, age = halves(weights), 1 / total(weights), rough_log(rounds / TYPICAL_VISITS)
    within, weights = weights / teams, weights * scale
    leaving, shares = _exchange(mixture, within, span, age)
    pool = halves(leaving)
    entering = shares * pool
    mixed = within - leaving + entering
    switching = (
        (tuning.switching + tuning.large_switching * tallies[slot.LARGENESS]) * span / rounds
    )
    store(state, WEIGHTS, mixed * (teams * scale + switching) * (1 / (1 + 2 * switching)))
    newness, pooled = entering / mixed, leaving / pool

    # Squared distances from the pool's mean, in variances of one visit.
    distance = load(tuning.zeros, 0)
    recency = span / (rounds * (1 + tuning.centre_visits / visits))
    for signal in range(sizes.rates):
        forecast, origin = parts_of(mixture, signal)
        level = load(forecast, LEVEL)
        shift, away = total(level * weights), level - halves(level * pooled)
        origin[ANCHOR] = anchor = origin[ANCHOR] + shift
        origin[CENTRE] += (anchor - origin[CENTRE]) * recency
        rate = min(max(base + gap * anchor, 0.0), 1.0)
        noise = rate * (1 - rate if sizes.binary else sizes.signals - 1) + 0.25 / visits
        distance = distance + away * away * (tuning.distance / noise)
        store(forecast, LEVEL, (level - shift) - away * newness)
        store(forecast, SLOPE, load(forecast, SLOPE) * (1.0 - newness))
    kept = own + newness * distance * by_size(mixture, tuning.blends, tuning.large_blends)
    fresh = halves((own + distance) * pooled) * load(tuning.fresh_spread, 0)
    store(state, EVIDENCE, 1.0 / (kept * greater(1.0 - newness, 0.0) + fresh * newness))
    # On a long stream of single visits, what this depends on hardly moves from period to period.
    if visits > rounds or int(visits) ^ int(visits - span) >= int(visits) >> 4:
        _stretch(mixture, weights, visits, age)


@inlined
def _rarity(mixture: Mixture) -> float:
    """About how many visits it takes to learn what one fair coin tells."""
    tuning, (base, gap) = mixture.tuning, usual_channel(mixture)
    if not mixture.sizes.binary:
        return (mixture.sizes.signals - 1.0) ** tuning.rarity_of_many
    level = min(max(mixture.origins[CENTRE], 0.0), 1.0)
    variance, rate = abs(level * (1 - level)) + tuning.rarity_floor, base + gap * level
    noise = (abs(rate * (1 - rate)) + tuning.rarity_floor) / (variance * gap * gap + 1e-12)
    return (1 + tuning.rarity_of_noise * max(noise - 1, 0.0)) / (4 * variance)


@inlined
def _stretch(mixture: Mixture, weights: Lanes, visits: float, age: float) -> None:
    """Suit the memories to the stream's age, its rarity, and what one of its rounds is worth."""
    tuning, rounds, rarity = mixture.tuning, mixture.tallies[slot.ROUNDS], _rarity(mixture)
    tallies, worth = mixture.tallies, 1.0
    if visits > rounds:
        alike = total(correlation(load(mixture.state, SCATTER), unit_of(mixture, visits)) * weights)
        worth = max(visits / (rounds + (visits - rounds) * alike), 1.0)
        tallies[slot.LARGENESS] = (worth - 1) / (worth + tuning.large_size)
        doubt = alike * tuning.doubt_of_scatter / (1 + rounds / tuning.doubtful_rounds)
        tallies[slot.DOUBT] = min(doubt, 1.0)
    seen = rounds * worth / (rarity * tuning.cautious_visits)
    centre = min(max(mixture.origins[CENTRE], 0.0), 1.0) if mixture.sizes.binary else 0.5
    # A rare rate has less room to swing.
    tallies[slot.CAUTION] = 4 * centre * (1 - centre) / (1 + seen)
    in_all = age + rough_log(worth) if worth > 1 else age
    in_visits = load(tuning.memory, 0) + load(tuning.memory_by_age, 0) * in_all
    memory = exp(in_visits + load(tuning.memory_by_rarity, 0) * rough_log(rarity)) * (1 / worth)
    if worth > 1:
        in_rounds = load(tuning.least_memory_by_age, 0) * (age + _DECADE)
        memory = memory + exp(load(tuning.least_memory, 0) + in_rounds) * (1 - 1 / worth)
    store(mixture.state, MEMORY, greater(memory, 1e-12))
