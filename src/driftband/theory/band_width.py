"""The width of driftband's band, predicted by running the band itself on a condensed simulation."""

import math

import numpy as np

from driftband.core.channel import Channel, Matrix
from driftband.core.drift import Drift
from driftband.core.streams import Streams

_READINGS = 64
_READINGS_PER_RUN = 16
# Readings of one run are a memory apart, and all lie in this last share of the horizon.
_LAST_SHARE = 0.03
# Blocks in one memory: fine ones in the memories that readings draw on, and coarse ones before.
# The early ones matter too, as the band spends its risk while the stream goes on.
_FINE_BLOCKS = 24
_COARSE_BLOCKS = 3
_MOST_COARSE_BLOCKS = 1500
_FINE_MEMORIES = 2


def expected_widths(
    channel: Channel,
    drift: Drift,
    visit_rate: float,
    horizon: int,
    baseline: Matrix,
    confidence: float,
) -> Matrix:
    """Each action's expected ``upper - lower`` at round `horizon`, on a constant `baseline`.

    Rounds are merged into blocks, whose visits and signals are drawn as totals and fed at the
    block's middle. So the cost hardly grows with the horizon. The seed is fixed.
    """
    memory = _memory(channel, drift, visit_rate, horizon, baseline)
    readings = int(min(max(_LAST_SHARE * horizon / memory, 1), _READINGS_PER_RUN))
    runs = _READINGS // readings
    stops = np.round(horizon - memory * np.arange(readings))[::-1]
    fine_from = max(stops[0] - _FINE_MEMORIES * memory, 0)
    coarse_blocks = min(math.ceil(_COARSE_BLOCKS * fine_from / memory), _MOST_COARSE_BLOCKS)
    coarse = np.linspace(0, fine_from, coarse_blocks + 1)
    fine = np.linspace(fine_from, horizon, round(_FINE_BLOCKS * (horizon - fine_from) / memory) + 1)
    edges = np.unique(np.concatenate([coarse, fine, stops]).round())
    middles = (edges[:-1] + 1 + edges[1:]) / 2

    random = np.random.default_rng(0)
    visits = random.binomial(np.diff(edges).astype(np.int64), visit_rate, (runs, len(middles)))
    rates = channel.matrix @ baseline
    counts = random.multinomial(visits, rates / rates.sum())
    streams = Streams(channel, drift=drift, confidence=confidence)
    streams.enrol(runs)
    widths, fed = np.zeros(len(baseline)), 0
    for stop, end in zip(stops, np.searchsorted(middles, stops, side="right"), strict=True):
        part = counts[:, fed:end]
        run, block, signal = np.nonzero(part)
        streams.update(run, signal, time=middles[fed + block], count=part[run, block, signal])
        reading = streams.read(time=stop)
        widths += (reading.upper - reading.lower).mean(axis=0) / readings
        fed = end
    return widths


def _memory(
    channel: Channel, drift: Drift, visit_rate: float, horizon: int, baseline: Matrix
) -> float:
    """Roughly the rounds over which drift grows as large as noise. It sets only the resolution."""
    pace = max((rate for rate in (drift.rise, drift.fall) if math.isfinite(rate)), default=0.0)
    if pace == 0:
        return horizon
    inverse, rates = channel.pseudoinverse, channel.matrix @ baseline
    variance = float((inverse**2 @ rates - (inverse @ rates) ** 2).max())
    balance = (20 * variance / visit_rate / pace / pace) ** (1 / (2 * drift.exponent + 1))
    return min(max(balance, 1), horizon)
