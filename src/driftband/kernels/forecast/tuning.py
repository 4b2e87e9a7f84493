"""The sixteen forecasters' settings, worked out from the fitted constants.

They form two teams. The first expects jumps: four averages with memories from short to long, one
that never forgets, and three that also follow a trend. The other eight expect a smooth path, and
all follow a trend. A setting that differs between them is a sum of the first few `_SHAPES`, on a
log scale. Where there is a `large_` one, it takes over as rounds grow. None affects a bound.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from driftband.kernels.forecast import fitted
from driftband.kernels.forecast.layout import FEATURES
from driftband.kernels.layout import Sizes
from driftband.kernels.runtime.lanes import WIDTH, pack

Constants = Mapping[str, Any]

# The kernels add these up before they take the exponential.
_IN_LOGS = re.compile("memory|leaving|entering")
_AVERAGES = 4
_LANE = np.arange(WIDTH)
_IS_LASTING, _HAS_TREND, _IS_SMOOTH = _LANE == _AVERAGES, _LANE > _AVERAGES, _LANE >= WIDTH // 2
_KINDS = np.array([~_HAS_TREND, _HAS_TREND & ~_IS_SMOOTH, _IS_SMOOTH])
# From −1 for the shortest memory of its kind to 1 for the longest.
_LENGTH = np.r_[np.linspace(-1, 1, _AVERAGES), 1, -0.6, 0.1, 0.8, np.linspace(-1, 1, WIDTH // 2)]
_SHAPES = np.vstack([_KINDS, _KINDS * _LENGTH, _IS_LASTING, _KINDS[::2] * _LENGTH**2])
_TREND_SHAPES = _SHAPES[[1, 2, 4, 5, 8]]
_OF_TRENDS = re.compile("trend|damping|spring")
# These two start near 0 and 1, for rare actions.
_EXTREMES = [_AVERAGES - 1, _AVERAGES - 2]
# A cycle's features: a round's unusual size, one spare, and two waves for each harmonic. If the
# cycle is a week, every seventh harmonic belongs to the day.
_HARMONICS = np.r_[0, 0, np.repeat([*range(1, 15), 21], 2)]
#: Ages are measured against this many visits.
TYPICAL_VISITS = 1000.0


def _curve(constants: Constants, name: str) -> np.ndarray:
    shapes = _TREND_SHAPES if _OF_TRENDS.search(name) else _SHAPES
    return constants[name] @ shapes[: len(constants[name])]


def tuning_of(constants: Constants) -> np.recarray:
    """One record with every number, and with the vectors that the kernels load."""
    curves = {n: _curve(constants, n) for n, value in constants.items() if np.ndim(value)}
    vectors = {n: c if _IN_LOGS.search(n) else np.exp(c) for n, c in curves.items()}
    vectors["memory"] = vectors["memory"] + 100 * _IS_LASTING
    for name in ("trend", "large_trend", "spring"):
        vectors[name] *= _HAS_TREND
    # How far each lane's pull is toward the prior mean, rather than the stream's own.
    doubts = constants["trend_doubt"] * (_LANE % 2), constants["level_doubt"]
    waves = constants["pattern"] ** 2 / np.maximum(_HARMONICS, 1) ** constants["pattern_decay"]
    waves[_HARMONICS % 7 == 0] *= constants["pattern_of_weeks"]
    vectors |= {
        "doubt": np.where(_HAS_TREND, *doubts),
        "zeros": np.zeros(WIDTH),
        "lanes": _LANE,
        "has_trend": _HAS_TREND,
        "harmonics": _HARMONICS,
        "phases": np.arange(FEATURES) % 2 / 4,
        "amplitudes": np.r_[0, 0, np.sqrt(waves[2:])],
    }
    fields = {name: pack(values) for name, values in vectors.items()}
    fields |= {name: value for name, value in constants.items() if not np.ndim(value)}
    kind = [(name, float, np.shape(value)) for name, value in fields.items()]
    return np.array([tuple(fields.values())], kind).view(np.recarray)


def begin(
    states: np.ndarray,
    sizes: Sizes,
    ranges: np.ndarray,
    constants: Constants = fitted.CONSTANTS,
) -> None:
    """Give blank states the prior. `ranges` are those in each one's model."""
    weight, offset = np.exp(_curve(constants, "first_weight")), np.zeros(WIDTH)
    if sizes.binary:
        evidence = np.exp(_curve(constants, "first_evidence"))
        weight[_EXTREMES] = constants["extreme_weight"]
        evidence[_EXTREMES] = constants["extreme_evidence"]
        offset[_EXTREMES] = np.array([-1, 1]) * (1 / (1 + constants["extreme_odds"]) - 0.5)
    else:
        # Those two lanes instead assume almost nothing, for one dominant action.
        evidence = np.exp(_curve(constants, "first_evidence_of_many")) * sizes.signals + 0.5
        weight[_EXTREMES] = constants["extreme_weight_of_many"]
        evidence[_EXTREMES] = constants["extreme_evidence_of_many"]
    age = np.log(constants["first_visits"] / TYPICAL_VISITS)
    memory = _curve(constants, "memory") + age * _curve(constants, "memory_by_age")
    states["memory"] = np.exp(np.where(_IS_LASTING, 40, memory))
    states["weights"], states["evidence"] = weight, evidence
    if sizes.binary:
        gaps = ranges["most"][:, 1:] - ranges["least"][:, 1:]
        states["weights"][:, _EXTREMES] /= 1 + constants["extreme_noise"] * (1 - gaps)
    states["weights"] /= states["weights"].sum(axis=1, keepdims=True)
    states["forecasts"]["level"] = offset
    states["origins"]["anchor"] = states["origins"]["centre"] = (
        0.5 if sizes.binary else ranges["mean"]
    )
    if sizes.per_row:
        states["tallies"]["gap"] = 1
    if sizes.has_cycle:
        states["cycle"]["covariance"] = np.eye(FEATURES)


TUNING = tuning_of(fitted.CONSTANTS)
