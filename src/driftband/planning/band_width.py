"""The width of driftband's band, predicted by running the band itself on a condensed simulation."""

import math

import numpy as np

from driftband.core.channel import Channel, Matrix
from driftband.core.drift import Drift
from driftband.core.streams import Streams
from driftband.kernels.rounds import Events

_READINGS = 64
_FEW_ACTIONS = 8
_READINGS_PER_RUN = 16
# Readings of one run are a memory apart, and all lie in this last share of the horizon.
_LAST_SHARE = 0.03
# Blocks in one memory: fine ones in the memories that readings draw on, and coarse ones before.
_FINE_BLOCKS = 24
_FINE_MEMORIES = 2
_COARSE_BLOCKS = 4
# The band spends its risk fastest at first, so a long stream keeps its opening and its approach
# to the readings, and has one block for all between.
_OPENING_BLOCKS = 2000
_APPROACH_BLOCKS = 40


def expected_widths(
    channel: Channel,
    drift: Drift,
    visit_rate: float,
    horizon: int,
    baseline: Matrix,
    confidence: float,
    moving: int | None = None,
) -> Matrix:
    """Each action's expected ``upper - lower`` at round `horizon`, on a constant `baseline`.

    With `moving`, the action at that place instead follows `swing`.

    Rounds are merged into blocks, whose visits and signals are drawn as totals and fed at the
    block's middle. So the cost hardly grows with the horizon. The seed is fixed.
    """
    memory = _memory(channel, drift, visit_rate, horizon, baseline)
    readings = int(min(max(_LAST_SHARE * horizon / memory, 1), _READINGS_PER_RUN))
    # A reading's cost grows with the actions, so many actions get fewer readings.
    wanted = max(_READINGS * _FEW_ACTIONS // max(len(baseline), _FEW_ACTIONS), _READINGS_PER_RUN)
    runs = wanted // readings
    if moving is not None:
        readings, runs = 1, max(runs, wanted // 4)
    stops = np.round(horizon - memory * np.arange(readings))[::-1]
    fine_from = max(stops[0] - _FINE_MEMORIES * memory, 0)
    step = memory / _COARSE_BLOCKS
    opening = np.arange(0, min(fine_from, _OPENING_BLOCKS * step), step)
    approach = np.arange(fine_from, max(fine_from - _APPROACH_BLOCKS * step, 0), -step)
    fine = np.linspace(fine_from, horizon, round(_FINE_BLOCKS * (horizon - fine_from) / memory) + 1)
    edges = np.unique(np.concatenate([opening, approach, fine, stops]).round())
    middles = (edges[:-1] + 1 + edges[1:]) / 2

    random = np.random.default_rng(0)
    visits = random.binomial(np.diff(edges).astype(np.int64), visit_rate, (runs, len(middles)))
    truth = baseline if moving is None else swing(baseline, moving, drift, horizon - middles)
    rates = truth @ channel.matrix.T
    counts = random.multinomial(visits, rates / rates.sum(axis=-1, keepdims=True))
    streams = Streams(channel, drift=drift, confidence=confidence)
    streams.enrol(runs)
    widths, fed = np.zeros(len(baseline)), 0
    for stop, end in zip(stops, np.searchsorted(middles, stops, side="right"), strict=True):
        part = counts[:, fed:end]
        run, block, signal = np.nonzero(part)
        streams.update(run, Events(signal, middles[fed + block], part[run, block, signal]))
        reading = streams.read(time=stop)
        widths += (reading.upper - reading.lower).mean(axis=0) / readings
        fed = end
    return widths


def swing(baseline: Matrix, place: int, drift: Drift, lags: Matrix) -> Matrix:
    """The truth, `lags` rounds before it arrives at `baseline`, on a path that moves at full speed.

    The action at `place` trades probability with the likeliest other one, and turns round when
    the rarer of the two is down to a fifth. Where rise and fall differ, it keeps to the slower.
    """
    others = np.arange(len(baseline)) != place
    partner = int((baseline * others).argmax())
    reach = 0.8 * min(baseline[place], baseline[partner])
    travelled = min(drift.rise, drift.fall, 1) * lags**drift.exponent
    offset = abs((travelled + 3 * reach) % (4 * reach) - 2 * reach) - reach
    truth = np.tile(baseline, (len(lags), 1))
    truth[:, place] -= offset
    truth[:, partner] += offset
    return truth


def _memory(
    channel: Channel, drift: Drift, visit_rate: float, horizon: int, baseline: Matrix
) -> float:
    """Roughly the rounds over which drift grows as large as noise. It sets only the resolution."""
    pace = max((rate for rate in (drift.rise, drift.fall) if math.isfinite(rate)), default=0.0)
    if pace == 0:
        return horizon
    inverse, rates = channel.pseudoinverse, channel.matrix @ baseline
    variance = max(float((inverse**2 @ rates - (inverse @ rates) ** 2).max()), 0)
    noise = math.sqrt(20 * variance / visit_rate)
    return min(max(min(noise / pace, 1e30) ** (1 / (drift.exponent + 0.5)), 1), horizon)
