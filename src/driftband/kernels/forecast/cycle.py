"""A repeating pattern, learned beside the forecasters and kept out of their levels.

A round's rate is the level plus a weighted sum of features: waves of the cycle, and how unusual the
round's size is, which catches holidays. The features are centred on their mean over recent cycles,
so the level is the pooled rate of a whole cycle. The weights come from a two-stage Kalman filter:
the features are followed just as the forecasters follow the rate, and the rate's surprises are
regressed on theirs. Each feature is scaled so that its weight has a prior variance of 1.
"""

import math

import numpy as np

from driftband.kernels import layout as shared
from driftband.kernels.forecast import layout as slot
from driftband.kernels.forecast.elementary import cosine
from driftband.kernels.forecast.forecasters import parts_of
from driftband.kernels.forecast.layout import ANCHOR, FEATURES, LEVEL, SLOPE, WEIGHTS, Mixture
from driftband.kernels.runtime.jit import inlined, pasted
from driftband.kernels.runtime.lanes import (
    SLOTS,
    WIDTH,
    Lanes,
    greater,
    lane,
    load,
    mean,
    size,
    store,
    total,
)
from driftband.kernels.runtime.memory import tail

Features = tuple[Lanes, Lanes]
_LEAST_NOISE = 1e-4  # keeps the covariance positive in single precision
_KEPT_VISITS = 0.95  # from one cycle to the next, since the busy times may change


@inlined
def _load(array: np.ndarray, at: int) -> Features:
    return load(array, at), load(array, at + SLOTS)


@inlined
def _store(array: np.ndarray, at: int, features: Features) -> None:
    store(array, at, features[0])
    store(array, at + SLOTS, features[1])


@inlined
def _plus(features: Features, times: float, other: Features) -> Features:
    return features[0] + other[0] * times, features[1] + other[1] * times


@inlined
def _dot(features: Features, other: Features) -> float:
    return total(features[0] * other[0] + features[1] * other[1])


@inlined
def _only(mixture: Mixture, feature: int) -> Features:
    """1 for this feature, and 0 for the others."""
    away = load(mixture.tuning.lanes, 0) - feature
    return greater(1.0 - size(away), 0.0), greater(1.0 - size(away + WIDTH), 0.0)


@pasted
def _pattern(mixture: Mixture, signal: int) -> np.ndarray:
    return tail(mixture.cycle, slot.PATTERNS + slot.PATTERN_SIZE * signal)


@inlined
def effect_on(mixture: Mixture, signal: int) -> float:
    """What the pattern adds to a signal's level in this round."""
    return _pattern(mixture, signal)[slot.EFFECT] if mixture.sizes.has_cycle else 0.0


@inlined
def gain_on(mixture: Mixture, signal: int, gain: Lanes) -> Lanes:
    """A gain for the level, given that the pattern moves with it."""
    if not mixture.sizes.has_cycle:
        return gain
    return gain / (1.0 + gain * _pattern(mixture, signal)[slot.STEEPNESS])


@inlined
def scale_of(mixture: Mixture, level: float) -> float:
    """The change of level that one unit of pattern makes, which is about one of log odds."""
    level = min(max(level, 1e-6), 1 - 1e-6)
    return level * (1 - level) if mixture.sizes.binary else math.sqrt(level / mixture.sizes.signals)


@inlined
def _features(mixture: Mixture, count: float, phase: float, step: float) -> Features:
    """A round's features. It comes a `step` of the cycle after the last."""
    tuning, cycle = mixture.tuning, mixture.cycle
    harmonics, phases = _load(tuning.harmonics, 0), _load(tuning.phases, 0)
    turns, amplitudes = _plus(phases, phase, harmonics), _load(tuning.amplitudes, 0)
    waves = cosine(turns[0]) * amplitudes[0], cosine(turns[1]) * amplitudes[1]
    centred, usual = _plus(waves, -1.0, _load(cycle, slot.MEANS)), _load(cycle, slot.VOLUME_WEIGHTS)
    centred = centred[0] * (1.0 - _only(mixture, 0)[0]), centred[1]
    rounds, volume = mixture.tallies[slot.ROUNDS], math.log(count)
    unusual = volume - cycle[slot.VOLUME] - _dot(usual, centred)
    cycle[slot.VOLUME] += unusual * min(max(tuning.volume_pace * step, 1 / (rounds + 1)), 1.0)
    if rounds == 0:
        return waves
    unusual = min(max(unusual, -2.0), 1.0)
    early = 1 / (1 + rounds * step)
    pace = min(tuning.volume_pattern_pace + early, 1.0) * min(8 * step, 1.0)
    usual = _plus(usual, pace * unusual / (_dot(centred, centred) + _dot(waves, waves)), centred)
    _store(cycle, slot.VOLUME_WEIGHTS, usual)
    return _plus(waves, unusual * tuning.volume, _only(mixture, 0))


@inlined
def _recentred(mixture: Mixture, features: Features, count: float, time: float) -> Features:
    """The features' means over the visits of recent whole cycles, or of all before one is whole."""
    cycle, length = mixture.cycle, mixture.model[slot.CYCLE]
    means, running = _load(cycle, slot.MEANS), _load(cycle, slot.RUNNING)
    if np.floor(time / length) > np.floor(mixture.tallies[slot.TIME] / length):
        means = running
        cycle[slot.CYCLE_VISITS] *= _KEPT_VISITS
    cycle[slot.CYCLE_VISITS] += count
    running = _plus(running, count / cycle[slot.CYCLE_VISITS], _plus(features, -1.0, running))
    _store(cycle, slot.RUNNING, running)
    return running if time < length or mixture.tallies[slot.ROUNDS] == 0 else means


@inlined
def _regress(mixture: Mixture, surprises: Features, noise: float, change: float) -> Features:
    """Update the weights' covariance, and give the gain from a rate's surprise to its weights."""
    cycle, zeros = mixture.cycle, load(mixture.tuning.zeros, 0)
    moved = zeros, zeros
    for feature in range(FEATURES):
        surprise = lane(surprises[0] if feature < WIDTH else surprises[1], feature % WIDTH)
        moved = _plus(moved, surprise, _load(cycle, slot.COVARIANCE + 2 * SLOTS * feature))
    variance = max(_dot(moved, surprises), 0.0) + max(noise, _LEAST_NOISE)
    # Both factors are scaled alike, so that the covariance stays exactly symmetric.
    root = _plus((zeros, zeros), 1 / math.sqrt(variance), moved)
    for feature in range(FEATURES):
        at, own = slot.COVARIANCE + 2 * SLOTS * feature, root[0] if feature < WIDTH else root[1]
        row = _plus(_load(cycle, at), -lane(own, feature % WIDTH), root)
        _store(cycle, at, _plus(row, change, _plus(_only(mixture, feature), -1.0, row)))
    return _plus((zeros, zeros), 1 / variance, moved)


@inlined
def _variance(mixture: Mixture, features: Features) -> float:
    """The variance of the pattern at these features."""
    found = load(mixture.tuning.zeros, 0)
    for feature in range(FEATURES):
        row = _load(mixture.cycle, slot.COVARIANCE + 2 * SLOTS * feature)
        own = lane(features[0] if feature < WIDTH else features[1], feature % WIDTH)
        found = found + (row[0] * features[0] + row[1] * features[1]) * own
    return max(total(found), 0.0)


@inlined
def _error(
    mixture: Mixture, round: np.ndarray, signal: int, base: float, gap: float, centred: Features
) -> tuple[float, float]:
    """A signal's predicted level, and what the round shows beyond that and the pattern."""
    (forecast, origin), seen = parts_of(mixture, signal), round[shared.TOTALS + signal]
    level = origin[ANCHOR] + mean(load(forecast, LEVEL), load(mixture.state, WEIGHTS))
    shown = ((seen / round[shared.VISITS] - base) / gap - level) / scale_of(mixture, level)
    return level, shown - _dot(_load(_pattern(mixture, signal), 0), centred)


@inlined
def take_round(
    mixture: Mixture,
    round: np.ndarray,
    first_time: float,
    base: float,
    gap: float,
    spread: Lanes,
    following: tuple[Lanes, Lanes, Lanes],
) -> None:
    """Learn the pattern from a round, and correct the predicted levels for what is learned.

    `spread` is the round's factor of variance. `following` is each lane's gain, trend and damping.
    """
    sizes, tuning, cycle, length = (
        mixture.sizes,
        mixture.tuning,
        mixture.cycle,
        mixture.model[slot.CYCLE],
    )
    count, time, weights = round[shared.VISITS], round[shared.TIME], load(mixture.state, WEIGHTS)
    step = min((time - mixture.tallies[slot.TIME]) / length, 1.0)
    turns = (first_time + time) / length
    features = _features(mixture, count, turns % 1, step)

    means, recentred = _load(cycle, slot.MEANS), _recentred(mixture, features, count, time)
    slopes = _load(cycle, slot.SLOPES)
    levels = _plus(_load(cycle, slot.LEVELS), 1.0, slopes)
    if mixture.tallies[slot.ROUNDS] == 0:
        levels = features
    surprises, offsets = _plus(features, -1.0, levels), _plus(levels, -1.0, recentred)

    noise = tuning.pattern_noise / (count * mean(1.0 / spread, weights))
    if sizes.binary:
        level = mixture.origins[ANCHOR] + mean(load(parts_of(mixture, 0)[0], LEVEL), weights)
        rate = min(max(base + gap * level, 1e-6), 1 - 1e-6)
        noise *= rate * (1 - rate) / (gap * scale_of(mixture, level)) ** 2
    else:
        noise *= sizes.signals
    centred = _plus(features, -1.0, means)
    for signal in range(sizes.rates):  # a jump is no pattern, so a large error counts for less
        error = _error(mixture, round, signal, base, gap, centred)[1]
        noise += error * error * tuning.pattern_tail / sizes.rates
    gains = _regress(mixture, surprises, noise, min(tuning.pattern_change * step, 1.0))
    for signal in range(sizes.rates):
        forecast, pattern = parts_of(mixture, signal)[0], _pattern(mixture, signal)
        level, error = _error(mixture, round, signal, base, gap, centred)
        old, scale = _load(pattern, 0), scale_of(mixture, level)
        new = _plus(old, error, gains)
        _store(pattern, 0, new)
        shift = _dot(old, _plus(recentred, -1.0, means)) - error * _dot(gains, offsets)
        store(forecast, LEVEL, load(forecast, LEVEL) + scale * shift)
        tilt = load(tuning.has_trend, 0) * (scale * error * _dot(gains, slopes))
        store(forecast, SLOPE, load(forecast, SLOPE) - tilt)
        units = _dot(new, _plus(features, -1.0, recentred))
        growth = 1 - 2 * level if sizes.binary else 0.5 / (scale * sizes.signals)
        pattern[slot.EFFECT], pattern[slot.STEEPNESS] = scale * units, max(growth * units, -0.7)

    gain, trend, damping = following
    levels = _plus(levels, mean(gain, weights), surprises)
    slopes = _plus(slopes, mean(damping, weights) - 1, slopes)
    _store(cycle, slot.SLOPES, _plus(slopes, mean(gain * trend, weights), surprises))
    _store(cycle, slot.LEVELS, levels)
    _store(cycle, slot.MEANS, recentred)
    cycle[slot.VARIANCE] = _variance(mixture, _plus(levels, -1.0, recentred))
