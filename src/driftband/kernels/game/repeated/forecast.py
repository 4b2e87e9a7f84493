"""The entry point: learn from rounds, and forecast the next."""

import numpy as np

from driftband.kernels.game.mixture import reweigh
from driftband.kernels.game.repeated import layout as index
from driftband.kernels.game.repeated.guesses import guess, mix, score
from driftband.kernels.game.repeated.layout import OURS, THEIRS, Layer, Patterns, Rules
from driftband.kernels.game.repeated.patterns import count, follow_repeats, look_up
from driftband.kernels.runtime.jit import kernel

_MEMORY_SHARE = 0.3
_SURE = np.float32(1000)  # a forecast is taken for this many counts


@kernel(fastmath=True)
def advance(
    rules: Rules,
    patterns: Patterns,
    first: Layer,
    last: Layer,
    work: np.ndarray,
    log: np.ndarray,
    start: int,
    stop: int,
    rounds: int,
) -> tuple[int, float]:
    """Take the log's columns from `start` to `stop`, which follow `rounds` rounds.

    Returns our best reply to the forecast, and its scaled payoff.
    """
    padding = patterns.now.shape[1]
    for time in range(start, stop):
        played = np.int64(log[THEIRS, time]).item()
        if played != padding:
            rounds += 1
            score(rules, first, played, rounds, work[0])
            score(rules, last, played, rounds, work[0])
            reweigh(patterns.memory_weights, first.guesses[played], _MEMORY_SHARE / (rounds + 10))
            count(patterns, log, time)
        follow_repeats(patterns, log, time)
        look_up(patterns, log, time + 1, len(index.CONTEXTS), patterns.now)
        first.guesses.reshape(-1)[:] = last.guesses.reshape(-1)[:] = 0
        for side in range(2):
            column = side * index.GUESSES_EACH * index.PATTERNS
            guess(rules, side, patterns.now[side], first.guesses, column, work)
        mix(rules, first)
        sure = work[-1, : first.forecasts.size].reshape(first.forecasts.shape)
        for a, mixture in np.ndindex(sure.shape):
            sure[a, mixture] = _SURE * first.forecasts[a, mixture]
        guess(rules, np.int64(THEIRS).item(), sure, last.guesses, np.int64(0).item(), work)
        mix(rules, last)
    best, most = 0, -2.0
    for reply in range(rules.actions[OURS]):
        worth = 0.0
        for a in range(rules.actions[THEIRS]):
            worth += rules.payoffs[OURS, reply, a] * last.forecasts[a, 0]
        if worth > most:
            best, most = reply, worth
    return best, most
