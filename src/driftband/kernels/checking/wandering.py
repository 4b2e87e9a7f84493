"""Whether recent signals predict the next ones better than any fixed rates can."""

import math

import numpy as np

from driftband.kernels.checking.visits import Runs, round_end, row_at, tally, visits_of
from driftband.kernels.rounds import Events
from driftband.kernels.runtime.jit import inlined, kernel

#: The visits that each forecast remembers.
MEMORIES = (8.0, 64.0, 512.0)
# A forecast's state. Newer visits get a growing SCALE, which spares fading every signal's count.
SCALE, MASS, PRODUCT, LOGARITHM, RECENT = range(5)
_HUGE = 1e100


@kernel(_nrt=False)
def forecast_runs(
    events: Events, runs: Runs, totals: np.ndarray, forecasts: np.ndarray, gains: np.ndarray
) -> None:
    """For each run, the log likelihood of the best forecast less that of the best fixed rates.

    `totals` is room for a `tally`, and each row of `forecasts` for a state that ends in one.
    """
    prior = 1 / (len(totals) - 1)
    for run in range(len(gains)):
        totals[:] = 0.0
        forecasts[:] = 0.0
        for which in range(len(MEMORIES)):
            forecasts[which, SCALE] = forecasts[which, PRODUCT] = 1.0
        start, stop, seen = runs.edges[run], runs.edges[run + 1], 0.0
        while start < stop:
            end, size = round_end(events, runs, start, stop), 0.0
            for place in range(start, end):
                row = row_at(runs, place)
                visits = visits_of(events, row)
                if visits > 0:
                    code, size = int(events.signal[row]), size + visits
                    beyond = visits * (np.float64(events.signal[row]) - code)
                    for signal in range(code, code + 1 + (beyond > 0)):
                        share = visits - beyond if signal == code else beyond
                        _score(forecasts, signal, share, (totals[signal] + prior) / (seen + 1))
            _fade(forecasts, size)
            for place in range(start, end):
                row = row_at(runs, place)
                visits = visits_of(events, row)
                if visits > 0:
                    _learn(totals, forecasts, np.float64(events.signal[row]), visits)
            start, seen = end, seen + size
        best = -np.inf
        for state in forecasts:
            best = max(best, state[LOGARITHM] + math.log(state[PRODUCT]))
        for total in totals:
            best -= total * math.log(total / seen) if total > 0 else 0.0
        gains[run] = best


@inlined
def _score(forecasts: np.ndarray, signal: int, visits: float, usual: float) -> None:
    """Each forecast is the recent rate, drawn about halfway toward the `usual` one."""
    for which in range(len(MEMORIES)):
        state = forecasts[which]
        pull = MEMORIES[which] * state[SCALE]
        chance = (state[RECENT + signal] + pull * usual) / (state[MASS] + pull)
        if visits == 1 and state[PRODUCT] > 1 / _HUGE:  # a product is cheaper than a logarithm
            state[PRODUCT] *= chance
        else:
            state[LOGARITHM] += visits * math.log(chance)
            if state[PRODUCT] <= 1 / _HUGE:
                state[LOGARITHM] += math.log(state[PRODUCT])
                state[PRODUCT] = 1.0


@inlined
def _fade(forecasts: np.ndarray, visits: float) -> None:
    for which in range(len(MEMORIES)):
        state = forecasts[which]
        state[SCALE] *= 1 + visits * (1 / MEMORIES[which])
        state[MASS] += visits * state[SCALE]
        if state[SCALE] > _HUGE:
            state[SCALE] /= _HUGE
            state[MASS] /= _HUGE
            for slot in range(RECENT, len(state)):
                state[slot] /= _HUGE


@inlined
def _learn(totals: np.ndarray, forecasts: np.ndarray, signal: float, visits: float) -> None:
    tally(totals, signal, visits)
    for which in range(len(MEMORIES)):
        tally(forecasts[which, RECENT:], signal, visits * forecasts[which, SCALE])
