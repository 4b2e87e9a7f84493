"""Channels, assumptions and slow reference code that the tests of the theory share."""

import numpy as np

from driftband import Channel
from driftband.theory import Assumptions

TALL = Channel([[0.8, 0.1], [0.2, 0.3], [0, 0.6]])
THREE = Channel([[0.7, 0.2, 0.1], [0.2, 0.6, 0.3], [0.1, 0.2, 0.6]])
DEFICIENT = Channel([[1, 0.5, 0], [0, 0.5, 1]])


def flips(chance):
    return Channel.guess_slip(chance, chance)


def assume(visit_rate=0.2, horizon=1000, lipschitz=1, exponent=1):
    return Assumptions(
        visit_rate=visit_rate, horizon=horizon, lipschitz=lipschitz, exponent=exponent
    )


def random_channel(random, signals, actions):
    return Channel(random.dirichlet(np.full(signals, 0.5), actions).T)


def draw(random, laws):
    """One category from each row of `laws`."""
    return (random.random(len(laws))[:, None] > laws.cumsum(axis=1)[:, :-1]).sum(axis=1)


def sorted_projection(vector):
    descending = np.sort(vector)[::-1]
    shift = ((descending.cumsum() - 1) / np.arange(1, len(vector) + 1)).max()
    return np.maximum(vector - shift, 0)


def naive_estimate(channel, events, now, window):
    """Section 4, word for word, from (time, signal number or None) pairs."""
    seen = [signal for time, signal in events if now - window < time <= now and signal is not None]
    size = len(channel.signals)
    rates = np.bincount(seen, minlength=size) / len(seen) if seen else np.full(size, 1 / size)
    return sorted_projection(np.linalg.pinv(channel.matrix) @ rates), len(seen)
