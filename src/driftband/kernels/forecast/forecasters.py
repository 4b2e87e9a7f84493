"""The settings of the sixteen forecasters whose mixture is the estimate.

Four are averages with memories from short to long, one never forgets, and eleven also follow a
trend. The memories stretch as a stream grows. The constants were fitted once, on random simulated
paths; they affect the estimate alone, never a bound.
"""

import numpy as np

from driftband.kernels.layout import Sizes
from driftband.kernels.runtime.lanes import SLOTS, WIDTH, pack

_AVERAGES = 4
_LANE = np.arange(WIDTH)
_IS_LASTING = _LANE == _AVERAGES
_HAS_TREND = _LANE > _AVERAGES
# From −1 for the shortest memory of its kind to 1 for the longest.
_LENGTH = np.r_[np.linspace(-1, 1, _AVERAGES), 1, np.linspace(-1, 1, WIDTH - _AVERAGES - 1)]

MARGIN = 0.49  # forecasts stay this many visits' worth away from certainty
MARGIN_OF_MANY = 0.24  # the same with more signals, shared among them
DISTANCE = 0.27  # how far disagreement between forecasters counts as uncertainty
BLEND = 2.2  # the same, between a forecaster and the weight that joins it
MOST_LEAVING = 0.39  # the share of its weight that a forecaster can pass on at once
FADING = 0.23  # how much more a round longer than a memory erases
TEMPER = 0.87  # the power of the likelihood of a round of several visits
CENTRE_VISITS = 47  # the prior's weight in the long-run mean

# Offsets into a row of SETTINGS.
KEPT, TREND, DAMPING, PULL, SPRING, LEAVING, ENTERING, DOUBT, ROW = range(0, 9 * SLOTS, SLOTS)


def begin(states: np.ndarray, sizes: Sizes, mean_rates: np.ndarray) -> None:
    """Give blank states the prior. `mean_rates` has each one's signal rates under even actions.

    Most weight starts on the lasting average. Two lanes start near 0 and 1, for rare actions.
    """
    weight = np.exp(-4.39 * _HAS_TREND + 0.09 * _LENGTH + 1.86 * _LENGTH**2 + 3.06 * _IS_LASTING)
    offset, evidence = np.zeros(WIDTH), np.where(_HAS_TREND, 1, 0.6)
    extremes = [_AVERAGES - 1, _AVERAGES - 2]
    weight[extremes], offset[extremes], evidence[extremes] = 0.41, (-0.39, 0.39), 25
    if not sizes.binary:
        # Those two lanes instead assume almost nothing, for one dominant action.
        evidence = np.where(offset == 0, 1.5 * evidence, 0) * sizes.signals + 0.5
    states["weights"], states["evidence"] = weight / weight.sum(), evidence
    states["forecasts"]["level"] = offset if sizes.binary else 0
    states["origins"]["anchor"] = states["origins"]["centre"] = 0.5 if sizes.binary else mean_rates


def _settings(visits: float, worth: float) -> np.ndarray:
    """Each lane's rates per visit, for a stream of about this length.

    A visit is `worth` less than 1 where a signal is rare, and time then passes more slowly. The
    shortest average keeps its pace, to catch a sudden outbreak.
    """
    age = np.log(max(visits * worth, 12) / 1000)
    shortest = np.where(_HAS_TREND, 3.42 + 0.11 * age, 1.71)
    longest = np.where(_HAS_TREND, 7.17 + 0.6 * age, 4.9 + 0.46 * age)
    place = ((_LENGTH + 1) / 2) ** np.where(_HAS_TREND, 2.3, 1)
    rate = np.where(_IS_LASTING, 0, np.exp(-shortest - (longest - shortest) * place))
    rate *= np.where(_LANE == 0, 1, worth)
    leaving = rate * np.exp(-4.16 + 0.1 * _HAS_TREND - 0.17 * _LENGTH + 0.19 * min(age, 4))
    entering = np.exp(-0.49 * _HAS_TREND + 1.17 * _LENGTH - 0.55 * _LENGTH**2 + 0.22 * _IS_LASTING)
    return np.array(
        [
            1 - rate,
            _HAS_TREND * rate * np.exp(-0.18 + 0.39 * _LENGTH),
            1 / (1 + rate * np.exp(-2.57 - 0.98 * _LENGTH)),
            ~_HAS_TREND * rate * np.exp(-3.01 - 2.56 * _LENGTH),
            _HAS_TREND * np.minimum(rate**2 * np.exp(-1.57 - 2.8 * _LENGTH), 0.1),
            leaving + 0.15 / visits,
            entering / entering.sum(),
            # How far each lane's pull is toward the prior mean, rather than the stream's own.
            np.where(_HAS_TREND, 0.83 * (_LANE % 2), 0.59) * worth**2,
        ]
    )


ZEROS = pack(np.zeros(WIDTH))
# Row RARITIES·j + r serves from 8·2^j visits to twice as many, when each is worth 2^−r.
OCTAVES, RARITIES = 32, 6
SETTINGS = pack([_settings(12 * 2.0**j, 0.5**r) for j in range(OCTAVES) for r in range(RARITIES)])
