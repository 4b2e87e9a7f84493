"""Random paths of a rate, and logs of counts like real ones, for fitting and scoring the estimate.

A family takes the times, from 0 to 1, and gives a shape. The constants are fitted on `FITTING`
alone, and `HELD_OUT` is kept for scoring.
"""

from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, logit


def log_uniform(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _spells(u, random, most=25):
    """The number of the spell that each time is in, for spells of random lengths."""
    cuts = np.sort(random.random(round(log_uniform(random, 1, most))))
    return np.searchsorted(cuts, u), np.r_[0, cuts]


def _reverting(size, random, memory):
    kept = np.exp(-1 / memory)
    shocks = random.normal(size=size) * np.r_[1, np.full(size - 1, np.sqrt(1 - kept**2))]
    return lfilter([1], [1, -kept], shocks)


def constant(u, random):
    return np.zeros(len(u))


def lines(u, random):
    knots = np.r_[_spells(u, random, 12)[1][: random.choice([1, 99], p=[0.3, 0.7])], 1]
    return np.interp(u, knots, random.random(len(knots)))


def wave(u, random):
    return np.sin(2 * np.pi * (log_uniform(random, 0.5, 14) * u + random.random()))


def smooth(u, random):
    turns = np.abs(random.normal(0, log_uniform(random, 0.5, 8), (8, 1)))
    return np.sin(2 * np.pi * (turns * u + random.random((8, 1)))).sum(axis=0)


def walk(u, random):
    return _reverting(len(u), random, len(u) * log_uniform(random, 0.05, 5))


def jumps(u, random):
    spell, starts = _spells(u, random)
    return random.random(len(starts))[spell]


def rollouts(u, random):
    """Long plateaus, with gradual changes between them."""
    starts = _spells(u, random, 5)[1][1:, None]
    changes = np.diff(random.random((len(starts) + 1, 1)), axis=0)
    return (changes * expit((u - starts) / log_uniform(random, 0.008, 0.08))).sum(axis=0)


def two_states(u, random):
    starts = _spells(u, random)[1]
    lengths = np.diff(np.r_[starts, 1]) * np.resize([1, log_uniform(random, 0.15, 1)], len(starts))
    return np.searchsorted(np.cumsum(lengths) / lengths.sum(), u * (1 - 1e-9)) % 2.0


def broken_lines(u, random):
    spell, starts = _spells(u, random, 15)
    first, last = random.random((2, len(starts)))
    along = (u - starts[spell]) / np.diff(np.r_[starts, 1])[spell]
    return first[spell] + (last - first)[spell] * along


def uneven(u, random):
    """Another family, on a clock that speeds up and slows down."""
    clock = np.cumsum(np.exp(2 * stretched(smooth(u * 0.4, random)) * random.uniform(1, 3)))
    return random.choice([wave, smooth, jumps])(clock / clock[-1], random)


def mixed(u, random):
    rest = stretched(random.choice([walk, smooth])(u, random))
    return stretched(jumps(u, random)) + rest * random.uniform(0.2, 1)


def sawtooth(u, random):
    return (random.choice([-1, 1]) * (random.uniform(2, 10) * u + random.random())) % 1


def bursts(u, random):
    starts = random.random((random.integers(2, 9), 1)) * 0.95
    return ((u > starts) & (u < starts + random.uniform(0.015, 0.06))).any(axis=0) * 1.0


def steps(u, random):
    count = random.integers(3, 11)
    return random.permutation(count)[(u * count * (1 - 1e-9)).astype(int)] * 1.0


def flares(u, random):
    since = u - random.random((random.integers(2, 7), 1)) * 0.9
    return (np.exp(-np.abs(since) / random.uniform(0.02, 0.1)) * (since > 0)).sum(axis=0)


def humps(u, random):
    centres, widths = random.random((4, 1)), random.uniform(0.02, 0.08, (4, 1))
    return (random.uniform(0.3, 1, (4, 1)) * np.exp(-(((u - centres) / widths) ** 2) / 2)).sum(0)


FITTING = [constant, lines, wave, smooth, walk, rollouts]
FITTING += [jumps, two_states, broken_lines, uneven, mixed]
HELD_OUT = [sawtooth, bursts, steps, flares, humps]


def stretched(shape):
    """A shape that runs from 0 to 1, or stays at ½."""
    return (shape - shape.min()) / np.ptp(shape) if np.ptp(shape) else shape * 0 + 0.5


def shape_of(family, size, random):
    return stretched(family(np.arange(1, size + 1) / size, random))


def epidemic(size, random):
    """Log odds whose slope wanders, and sometimes also their level."""
    memory = log_uniform(random, 8, 60)
    slope = _reverting(size, random, memory) * log_uniform(random, 0.004, 0.06)
    slope *= np.exp(random.uniform(0, 0.7) * _reverting(size, random, 3 * memory))
    steps = random.standard_t(4, size) * log_uniform(random, 0.002, 0.04)
    moves = lfilter([1], [1, -np.exp(-1 / (3 * memory))], slope + steps)
    return logit(log_uniform(random, 0.01, 0.4)) + 3 * np.tanh(moves / 3)


class Log(NamedTuple):
    """Rounds: their times and sizes, each one's own rate, and the rate behind that."""

    times: np.ndarray
    counts: np.ndarray
    rates: np.ndarray
    truth: np.ndarray


def _pattern(period, random, amplitude):
    """A sharp or a smooth pattern, with a day inside it if it is a week of hours."""
    phase = (np.arange(period) / period + random.random()) % 1
    kinds = [
        np.sin(2 * np.pi * phase)
        + random.random() * np.sin(4 * np.pi * phase + random.random() * 7),
        2.0 * (phase < random.uniform(0.15, 0.5)),
        random.normal(size=7)[(7 * phase).astype(int)],
    ]
    pattern = kinds[random.integers(3 if period % 7 == 0 else 2)]
    if period == 168:
        pattern = pattern * random.random() + np.tile(_pattern(24, random, 1), 7)
    return amplitude * (pattern - pattern.mean()) / (pattern.std() or 1)


def counted(path, size, random, *, scatter=0.0, period=0, has_gaps=False):
    """Rounds of about `size` visits along a path, with a pattern if there is a `period`.

    Scatter has heavy tails and some memory. On a holiday, the rate may go with the round's size.
    """
    rounds, odds = len(path), logit(path.clip(1e-6, 1 - 1e-6))
    times = np.arange(rounds)
    volume = random.uniform(0, 0.3) * random.normal(size=rounds)
    volume += random.uniform(0, 0.6) * _reverting(rounds, random, rounds / 4)
    shocks = lfilter([1], [1, -random.uniform(0, 0.4)], random.standard_t(5, rounds) * 0.75)
    own = scatter * shocks - (0.5 - path) * scatter**2
    truth = path
    if period:
        busy = _pattern(period, random, random.uniform(0, 0.5))
        link = random.choice([0, -random.uniform(0, 0.6), random.uniform(-0.4, 0.4)])
        effects = _pattern(period, random, log_uniform(random, 0.06, 0.8)) + link * busy
        effects = effects * (1 + 0.25 * _reverting(rounds, random, 40 * period)[:, None])
        holidays = (random.random(rounds) < 0.03) * -random.uniform(0.3, 1.5, rounds)
        own += effects[times, times % period] + link * (
            holidays + 0.5 * volume - 0.5 * _trailing(volume)
        )
        volume += busy[times % period] + holidays
        truth = expit(odds[:, None] + effects) @ np.exp(busy) / np.exp(busy).sum()
    counts = random.poisson(size * np.exp(volume))
    if has_gaps:
        pauses = [times % 7 >= 5, random.random(rounds) < 0.3, _reverting(rounds, random, 15) > 0.5]
        counts[1:][pauses[random.integers(3)][1:]] = 0
    counts[0] = max(counts[0], 1)
    return Log(times, counts, expit(odds + own), truth)


def _trailing(values):
    return lfilter([0.1], [1, -0.9], values - values[0]) + values[0]
