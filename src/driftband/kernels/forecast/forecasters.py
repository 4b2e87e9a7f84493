"""The forecasters, one in each vector lane, and how they take a single visit.

Each has a level, a slope and an amount of evidence, is drawn gently toward the stream's long-run
mean, and is weighted by how well it has predicted the signals.
"""

import numpy as np

from driftband.kernels import layout as shared
from driftband.kernels.forecast import layout as slot
from driftband.kernels.forecast.layout import (
    ANCHOR,
    CENTRE,
    EVIDENCE,
    LEVEL,
    MEMORY,
    SLOPE,
    WEIGHTS,
    Mixture,
)
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.lanes import Lanes, greater, lesser, load, size, store, total
from driftband.kernels.runtime.memory import tail

Forces = tuple[Lanes, Lanes, Lanes]
LEAST_WEIGHT = 1e-24  # keeps weights from vanishing when every forecaster is wrong
EDGE = 1e-7  # keeps every forecast a valid probability in single precision
_UNSEEN_CHANGE = 0.02  # in variances of a visit


@inlined
def parts_of(mixture: Mixture, signal: int) -> tuple[np.ndarray, np.ndarray]:
    """One signal's forecasts, and their origin."""
    forecast = tail(mixture.state, slot.FORECASTS + slot.FORECAST_SIZE * signal)
    return forecast, tail(mixture.origins, slot.ORIGIN_SIZE * signal)


@inlined
def usual_channel(mixture: Mixture) -> tuple[float, float]:
    """The line base + gap·level that gives a signal's rate."""
    if mixture.sizes.per_row:
        return mixture.tallies[slot.MEAN_BASE], mixture.tallies[slot.MEAN_GAP]
    if mixture.sizes.binary:
        return mixture.model[slot.BASE], mixture.model[slot.GAP]
    return 0.0, 1.0


@inlined
def by_size(mixture: Mixture, small: np.ndarray, large: np.ndarray) -> Lanes:
    """A setting for rounds of this stream's size."""
    return load(small, 0) + (load(large, 0) - load(small, 0)) * mixture.tallies[slot.LARGENESS]


@inlined
def pace_of(mixture: Mixture) -> Lanes:
    """The share of its evidence that each forecaster forgets in a round."""
    return 1.0 / (1.0 + load(mixture.state, MEMORY))


@inlined
def faded(mixture: Mixture, gap: float, added: float) -> Lanes:
    """The evidence a round later. However weak the channel, a level is known to be a rate."""
    pace, least = pace_of(mixture), mixture.tuning.least_evidence * (1 - gap * gap)
    kept = load(mixture.state, MEMORY) * pace
    return load(mixture.state, EVIDENCE) * kept + (pace * least + added)


@inlined
def trend_of(mixture: Mixture) -> tuple[Lanes, Lanes]:
    """The share of a change of level that joins the slope, and the share of a slope that lasts."""
    tuning, pace = mixture.tuning, pace_of(mixture)
    return (
        lesser(pace * by_size(mixture, tuning.trend, tuning.large_trend), 1.0),
        greater(1.0 - pace * by_size(mixture, tuning.damping, tuning.large_damping), 0.0),
    )


@inlined
def forces_of(mixture: Mixture) -> Forces:
    """What draws every signal's level and its slope back, and the share of a slope that lasts."""
    tuning, pace = mixture.tuning, pace_of(mixture)
    drawn = pace * pace * (1 - mixture.tallies[slot.LARGENESS])
    pull = lesser(drawn * load(tuning.pull, 0), 0.5)
    return pull, lesser(drawn * load(tuning.spring, 0), 0.1), trend_of(mixture)[1]


@inlined
def predict(mixture: Mixture, signal: int, forces: Forces, own: Lanes) -> tuple[Lanes, Lanes]:
    """A signal's levels and slopes a round later. A level stays about `own` from certainty."""
    sizes, tuning, (pull, spring, damping) = mixture.sizes, mixture.tuning, forces
    forecast, origin = parts_of(mixture, signal)
    anchor, centre = origin[ANCHOR], origin[CENTRE]
    low, high, prior, most = 0.0, 1.0, 0.5, tuning.margin
    doubt = (4 * centre * (1 - centre)) ** 2
    if not sizes.binary:
        known = tail(mixture.model, slot.RANGES + slot.RANGE_SIZE * signal)
        low, high, prior, doubt = known[slot.LEAST], known[slot.MOST], known[slot.MEAN], 1.0
        most = (high - low) * (tuning.margin_of_many / sizes.signals)
    level, slope = load(forecast, LEVEL), load(forecast, SLOPE)
    rest = load(tuning.doubt, 0) * (doubt * (centre - prior)) + (anchor - centre)
    margin = own * most
    # Each visit waits for the last one's level, so all else is worked out before that joins.
    ahead = level * (1.0 - pull) + (slope - pull * rest)
    ahead = greater(lesser(ahead, (high - EDGE - anchor) - margin), (low + EDGE - anchor) + margin)
    return ahead, slope * damping - spring * (level + rest)


@inlined
def take_visit(
    mixture: Mixture, round: np.ndarray, base: float, gap: float, is_partial: bool
) -> None:
    """Score the forecasters on a round of one visit, then let them learn from it."""
    sizes, state = mixture.sizes, mixture.state
    evidence = faded(mixture, gap, gap * gap)
    store(state, EVIDENCE, evidence)
    gain = (1.0 / evidence) * gap  # from a surprise in signals to a change of level
    weights, mass = load(state, WEIGHTS), load(mixture.tuning.zeros, 0)
    forces, slope_gain, chance = forces_of(mixture), trend_of(mixture)[0] * gain, mass
    for signal in range(sizes.rates):
        forecast, origin = parts_of(mixture, signal)
        seen, usual = round[shared.TOTALS + signal], base + gap * origin[ANCHOR]
        level, slope = predict(mixture, signal, forces, gain * gap)
        rate, surprise = level * gap + usual, (seen - usual) - level * gap
        if not sizes.binary:
            mass, chance = mass + rate, chance + rate * seen
        elif not is_partial:
            weights = weights * (1.0 - size(surprise)) + LEAST_WEIGHT
        else:
            weights = weights * _partial_likelihood(rate, seen, usual) + LEAST_WEIGHT
            mixture.tallies[slot.SOFTNESS] += seen * (1 - seen)
        # Each gains a share of the surprise, written so that the next visit waits the least.
        store(forecast, LEVEL, level * (1.0 - gain * gap) + gain * (seen - usual))
        store(forecast, SLOPE, (slope + slope_gain * (seen - usual)) - level * (slope_gain * gap))
    if not sizes.binary:
        weights = weights * chance / mass + LEAST_WEIGHT
        weights = weights * (1 / total(weights))
    store(state, WEIGHTS, weights)


@inlined
def _partial_likelihood(rate: Lanes, score: float, usual: float) -> Lanes:
    """In proportion to rate^score·(1 − rate)^(1 − score), by a Padé ratio about the usual odds."""
    usual = min(max(usual, 0.01), 0.99)
    ones, zeros = rate * (1 - usual), (1.0 - rate) * usual
    both, lean = ones + zeros, (ones - zeros) * score
    return lesser((1.0 - rate) * (both + lean) / ((both - lean) * (1 - usual) + 1e-30), 3.5)


@inlined
def rounds_in(mixture: Mixture, time: float) -> float:
    """How many rounds would usually fit between the latest one and this time."""
    last, rounds = mixture.tallies[slot.TIME], mixture.tallies[slot.ROUNDS]
    return min((time - last) * (rounds - 1) / last, 1e7) if last > 0 and rounds > 1 else 1.0


@inlined
def aged(mixture: Mixture, rounds: float, lost: Lanes) -> tuple[Lanes, Lanes]:
    """After some rounds with no data: 1 ÷ the evidence, and for how many a slope has lasted."""
    tuning, own = mixture.tuning, 1.0 / load(mixture.state, EVIDENCE)
    memories = pace_of(mixture) * rounds
    # No stream shows how its rate moves over a wait that is longer than its whole past.
    change = _UNSEEN_CHANGE * max(rounds / (mixture.tallies[slot.ROUNDS] + 1) - 0.5, 0.0) ** 2
    grown = own * (1.0 + lost * (1.0 + memories * tuning.wait_curve)) + change
    return lesser(grown, greater(own, 1.0)), rounds / (1.0 + memories * tuning.wait_damping)


@inlined
def wait(mixture: Mixture, rounds: float) -> None:
    """Pass over a gap in which about this many rounds are missing."""
    state, tuning = mixture.state, mixture.tuning
    own, ahead = aged(mixture, rounds, pace_of(mixture) * rounds)
    store(state, EVIDENCE, 1.0 / own)
    for signal in range(mixture.sizes.rates):
        forecast = parts_of(mixture, signal)[0]
        slope = load(forecast, SLOPE)
        store(forecast, LEVEL, greater(lesser(load(forecast, LEVEL) + slope * ahead, 1.0), -1.0))
        store(forecast, SLOPE, slope * ahead * (1 / rounds))
    weights, entering = load(state, WEIGHTS), load(tuning.returning, 0)
    odds = tuning.wait_leaving * rounds / mixture.tallies[slot.ROUNDS]
    weights = weights * (1 / total(weights)) + entering * (odds / total(entering))
    store(state, WEIGHTS, weights * (1 / (1 + odds)))
