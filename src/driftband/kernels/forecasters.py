"""The settings of the sixteen forecasters whose mixture is the estimate.

Six are averages with memories from short to long, one never forgets, and nine also follow a trend.
The memories stretch as a stream grows. The constants were fitted once, on random simulated paths;
they affect the estimate alone, never a bound.
"""

import numpy as np

from driftband.kernels.lanes import SLOTS, WIDTH, pack
from driftband.kernels.layout import LEVELS

_AVERAGES = 6
_LANE = np.arange(WIDTH)
_IS_LASTING = _LANE == _AVERAGES
_HAS_TREND = _LANE > _AVERAGES
# From −1 for the shortest memory of its kind to 1 for the longest.
_LENGTH = np.r_[np.linspace(-1, 1, _AVERAGES), 1, np.linspace(-1, 1, WIDTH - _AVERAGES - 1)]

MARGIN = 0.49  # forecasts stay this many visits' worth away from certainty
DISTANCE = 0.36  # how far disagreement between forecasters counts as uncertainty
BLEND = 0.47  # the same, between a forecaster and the weight that joins it

# Offsets into PRIOR, and into a row of SETTINGS.
WEIGHT, OFFSET, EVIDENCE = range(0, 3 * SLOTS, SLOTS)
KEPT, TREND, DAMPING, LEAVING, ENTERING, ROW = range(0, 6 * SLOTS, SLOTS)


def _prior() -> np.ndarray:
    """Most weight starts on the lasting average. Two lanes start near 0 and 1, for rare actions."""
    weight = np.exp(-2.13 * _HAS_TREND + 1.23 * _LENGTH + 1.12 * _LENGTH**2 + 3.27 * _IS_LASTING)
    offset, evidence = np.zeros(WIDTH), np.where(_HAS_TREND, 1.5, 0.8)
    extremes = [_AVERAGES - 1, _AVERAGES - 2]
    weight[extremes], offset[extremes], evidence[extremes] = 0.2, (-0.464, 0.464), 20
    return np.array([weight / weight.sum(), offset, evidence])


def _settings(visits: float) -> np.ndarray:
    """Each lane's rates per visit, for a stream of about this length."""
    age = np.log(visits / 1000)
    shortest = np.where(_HAS_TREND, 2.12 - 0.08 * age, 1.44 + 0.17 * age)
    longest = np.where(_HAS_TREND, 6.47 + 0.59 * age, 5.49 + 0.63 * age)
    place = ((_LENGTH + 1) / 2) ** np.where(_HAS_TREND, 0.87, 0.96)
    rate = np.where(_IS_LASTING, 0, np.exp(-shortest - (longest - shortest) * place))
    leaving = rate * np.exp(np.where(_HAS_TREND, -5.53, -3.78) - 0.28 * _LENGTH + 0.14 * age)
    entering = np.exp(-0.17 * _HAS_TREND + 0.61 * _LENGTH - 0.95 * _LENGTH**2 - 1.48 * _IS_LASTING)
    return np.array(
        [
            1 - rate,
            _HAS_TREND * rate * np.exp(-0.28 * _LENGTH),
            1 / (1 + rate * np.exp(-1.35 - 2 * _LENGTH)),
            leaving + 0.17 / visits,
            entering / entering.sum(),
        ]
    )


PRIOR = pack(_prior())
# Row j serves from 8·2^j visits to twice as many.
SETTINGS = pack([_settings(12 * 2.0**octave) for octave in range(LEVELS)])
