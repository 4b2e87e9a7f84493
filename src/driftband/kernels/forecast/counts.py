"""How the forecasters take a round of any size, whose rate may scatter around their level."""

import numpy as np

from driftband.kernels import layout as shared
from driftband.kernels.forecast import cycle
from driftband.kernels.forecast import layout as slot
from driftband.kernels.forecast.elementary import exp, log
from driftband.kernels.forecast.forecasters import (
    EDGE,
    LEAST_WEIGHT,
    faded,
    forces_of,
    parts_of,
    predict,
    trend_of,
    usual_channel,
)
from driftband.kernels.forecast.layout import (
    ANCHOR,
    EVIDENCE,
    LEVEL,
    MEMORY,
    SCATTER,
    SLOPE,
    WEIGHTS,
    Mixture,
)
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.lanes import Lanes, greater, least, lesser, load, mean, store, total

_LEAST_SCATTER = 1e-11  # single precision resolves no finer


@inlined
def unit_of(mixture: Mixture, visits: float) -> float:
    """What turns a variance in log odds into a correlation between visits."""
    if not mixture.sizes.binary:
        return 0.5 / mixture.sizes.signals
    base, gap = usual_channel(mixture)
    rate = min(max(base + gap * mixture.origins[ANCHOR], 0.0), 1.0)
    return min(rate * (1 - rate) + 1 / visits, 0.25)


@inlined
def correlation(scatter: Lanes, unit: float) -> Lanes:
    """How alike the scatter makes the visits of one round."""
    return lesser(greater(scatter * unit, _LEAST_SCATTER), 1.0)


@inlined
def _expected(mixture: Mixture, signal: int, base: float, gap: float) -> Lanes:
    """A signal's rate in this round, once the levels are predicted."""
    forecast, origin = parts_of(mixture, signal)
    usual = origin[ANCHOR] + cycle.effect_on(mixture, signal)
    rate = load(forecast, LEVEL) * gap + (base + gap * usual)
    return lesser(greater(rate, EDGE), 1 - EDGE)


@inlined
def _deviance(rate: Lanes, seen: float, count: float) -> Lanes:
    """One outcome's share of the deviance, in a form that stays exact for huge counts."""
    if seen <= 0:
        return rate * (2 * count)
    ratio = rate * (count / seen)
    return greater(ratio - 1.0 - log(ratio), 0.0) * (2 * seen)


@inlined
def _usual_deviance(expected: Lanes) -> Lanes:
    """The mean of that share, if about this many are expected."""
    return expected * (expected + 1.0) / (expected * (expected + 0.65) + 0.16)


@inlined
def _misfit(mixture: Mixture, round: np.ndarray, base: float, gap: float) -> tuple[Lanes, float]:
    """Each forecaster's deviance on a round, and what it would usually be with no scatter."""
    count, weights = round[shared.VISITS], load(mixture.state, WEIGHTS)
    deviance = usual = load(mixture.tuning.zeros, 0)
    for signal in range(mixture.sizes.rates):
        rate, seen = _expected(mixture, signal, base, gap), round[shared.TOTALS + signal]
        deviance = deviance + _deviance(rate, seen, count)
        usual = usual + _usual_deviance(rate * count)
        if mixture.sizes.binary:
            deviance = deviance + _deviance(1.0 - rate, count - seen, count)
            usual = usual + _usual_deviance((1.0 - rate) * count)
    return deviance, max(mean(usual, weights) - 1, 0.05)


@inlined
def take_counts(
    mixture: Mixture, round: np.ndarray, base: float, gap: float, first_time: float
) -> None:
    """Score the forecasters on a round, then let them learn from it."""
    sizes, tuning, state = mixture.sizes, mixture.tuning, mixture.state
    count, memory, (trend, damping) = round[shared.VISITS], load(state, MEMORY), trend_of(mixture)
    visits, information = round[shared.VISITS_BEFORE] + count, gap * gap * count
    unit, prior = unit_of(mixture, visits), faded(mixture, gap, 0.0)
    # A round's variance is that of its visits, times 1 + `extra`, or `spread` before it is seen.
    extra = correlation(load(state, SCATTER), unit) * (count - 1)
    spread = 1.0 + extra + (gap * gap * (count - 1)) / (prior + gap * gap)
    worth, forces = information / (1.0 + extra), forces_of(mixture)
    for signal in range(sizes.rates):
        forecast = parts_of(mixture, signal)[0]
        level, slope = predict(mixture, signal, forces, (gap * gap) / (prior + information))
        store(forecast, LEVEL, level)
        store(forecast, SLOPE, slope)
    if sizes.has_cycle:
        gain = worth / (prior + worth)
        cycle.take_round(mixture, round, first_time, base, gap, spread, (gain, trend, damping))

    deviance, freedom = _misfit(mixture, round, base, gap)
    deviance = deviance / spread
    # Student's t, whose tails are the heavier the more of the variance is scatter.
    tail = (extra / spread * tuning.scatter_tail + tuning.tail * (1.01 - 1 / count)) * (
        1 / max(freedom, 1.0)
    )
    misfit = (1.0 / tail + freedom) * log(1.0 + tail * deviance) + log(spread) * freedom
    likelihood = exp((least(misfit) - misfit) * (tuning.temper / 2))
    weights = load(state, WEIGHTS) * likelihood + LEAST_WEIGHT
    store(state, WEIGHTS, weights * (1 / total(weights)))

    excess = deviance * (1 / freedom)
    rescaled = _learn_scatter(mixture, excess, count, visits, unit)
    worth = information / (rescaled + extra * lesser(excess, 100.0) * tuning.outlier)
    prior = prior * ((1.0 + extra) / rescaled)
    store(state, EVIDENCE, prior + worth)
    own, slack = 1.0 / (prior + worth), round[shared.SLACK] / count
    if slack > 0 or mixture.tallies[slot.SLACK] > 0:
        gain = mean(worth * own, weights)
        mixture.tallies[slot.SLACK] += (min(slack, 1.0) - mixture.tallies[slot.SLACK]) * min(
            gain, 1.0
        )
    # A change says little about the slope while the level is itself a guess.
    trend = trend * lesser(prior * tuning.maturity / (memory * worth), 1.0)
    for signal in range(sizes.rates):
        forecast, origin = parts_of(mixture, signal)
        seen, level = round[shared.TOTALS + signal] / count, load(forecast, LEVEL)
        usual = base + gap * (origin[ANCHOR] + cycle.effect_on(mixture, signal))
        change = ((seen - usual) - level * gap) * (
            cycle.gain_on(mixture, signal, worth * own) * (1 / gap)
        )
        slope = load(forecast, SLOPE) + change * trend
        store(forecast, LEVEL, level + change)
        rate = (level + change) * gap + (base + gap * origin[ANCHOR])
        store(forecast, SLOPE, slope * _growth(mixture, rate, slope * gap, own * (gap * gap)))


@inlined
def _learn_scatter(
    mixture: Mixture, excess: Lanes, count: float, visits: float, unit: float
) -> Lanes:
    """Move the scatter so that `excess` averages 1. Give the round's new factor of variance."""
    tuning, rounds = mixture.tuning, mixture.tallies[slot.ROUNDS]
    scatter, usual_count = load(mixture.state, SCATTER), visits / (rounds + 1)
    if rounds > 0:
        alike = correlation(scatter, unit)
        own = (count - 1) / (1.0 + alike * (count - 1))
        most = greater(own, usual_count / (1.0 + alike * usual_count))
        early = tuning.scatter_early_pace / (rounds + tuning.scatter_early_rounds)
        pace = min(tuning.scatter_pace + early, 0.5) / unit
        bounded = excess * (tuning.scatter_reach + 1) / (excess + tuning.scatter_reach)
        scatter = scatter + (bounded - tuning.scatter_bar) * own * pace / (most * most)
        # Below 0 it only delays belief, so that chance alone seldom looks like scatter.
        floor = -tuning.scatter_floor / (unit * usual_count)
        scatter = lesser(greater(scatter, floor), 1 / unit)
        store(mixture.state, SCATTER, scatter)
    return 1.0 + correlation(scatter, unit) * (count - 1)


@inlined
def _growth(mixture: Mixture, rate: Lanes, slope: Lanes, own: Lanes) -> Lanes:
    """What keeps a slope steady in log odds, as far as the rate is well known."""
    tuning = mixture.tuning
    variance = greater(rate * (1.0 - rate), EDGE) + own * tuning.growth_noise
    change = slope * (1.0 - 2.0 * rate) * tuning.growth / variance
    return 1.0 + greater(lesser(change, 0.3), -0.5)
