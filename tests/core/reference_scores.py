"""Step 1 of the proof in docs/proofs.md: from signals and a channel to scores."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog
from scipy.stats import beta


@dataclass(frozen=True)
class Visits:
    """Scores whose means are at most ``base + gap * θ``, indexed by visit, side and target.

    A target is an action or a sum. Side 0 bounds its θ from below, and side 1 its 1 − θ.
    """

    time: np.ndarray
    score: np.ndarray
    base: np.ndarray
    gap: np.ndarray

    def __len__(self):
        return len(self.time)

    def __getitem__(self, rows):
        return Visits(self.time[rows], self.score[rows], self.base[rows], self.gap[rows])

    @property
    def live(self):
        """Which sides of which targets bound anything."""
        return (self.gap > 0).any(axis=0)

    @property
    def weight(self):
        """Each visit's ρ, averaged over the live sides. It varies only with a channel per row."""
        return self.gap[:, self.live].mean(axis=1)

    @property
    def mean_time(self):
        return np.average(self.time, weights=self.weight)


def from_guess_and_slip(time, signal, guess, slip):
    """Visits with a 0/1 channel each."""
    flipped = guess + slip > 1
    score, base, top = (np.where(flipped, 1 - x, x) for x in (signal, guess, 1 - slip))
    sides = [(score, 1 - score), (base, 1 - top), (top - base, top - base)]
    return Visits(time, *(np.column_stack(pair)[:, :, None] for pair in sides))


def from_channel(time, signal, matrix, targets, limits):
    """Visits through one channel, which identifies every target: a list of actions."""
    score = np.empty((len(matrix), 2, len(targets)))
    base, top = np.empty((2, 2, len(targets)))
    for target, actions in enumerate(targets):
        members = np.isin(np.arange(matrix.shape[1]), actions)
        values = narrowest_score(matrix, members)
        for side, (y, inside) in enumerate([(values, members), (1 - values, ~members)]):
            means = greatest_means(y, *limits)
            score[:, side, target] = y
            base[side, target], top[side, target] = means[~inside].max(), means[inside].max()
    return Visits(time, *np.broadcast_arrays(score[signal], base, np.maximum(top - base, 0)))


def narrowest_score(matrix, members):
    """The function of the signal with mean θ and the least range, scaled to [0, 1]."""
    signals, actions = matrix.shape
    # The variables are its values, then a floor and a ceiling on them.
    eye, one, zero = np.eye(signals), np.ones((signals, 1)), np.zeros((signals, 1))
    *values, floor, ceiling = linprog(
        np.r_[np.zeros(signals), -1, 1],
        A_ub=np.block([[-eye, one, zero], [eye, zero, -one]]),
        b_ub=np.zeros(2 * signals),
        A_eq=np.c_[matrix.T, np.zeros((actions, 2))],
        b_eq=members,
        bounds=(None, None),
    ).x
    return (np.array(values) - floor) / (ceiling - floor)


def greatest_means(score, low, high):
    """Under each action, the score's greatest mean over every matrix within the limits."""
    if np.array_equal(low, high):
        return score @ low
    signals, actions = low.shape
    worst = linprog(
        -np.repeat(score, actions),
        A_eq=np.tile(np.eye(actions), signals),
        b_eq=np.ones(actions),
        bounds=np.c_[low.ravel(), high.ravel()],
    ).x
    return score @ worst.reshape(low.shape)


def clopper_pearson(counts, risk):
    """Limits on a channel from ``counts[signal, action]``, which all hold but for `risk`."""
    signals, actions = counts.shape
    # With two signals, an entry's upper limit fails exactly when the other's lower limit does.
    ways_to_fail = 2 * actions if signals == 2 else 2 * signals * actions
    others = counts.sum(axis=0) - counts
    low = np.where(counts > 0, beta.ppf(risk / ways_to_fail, counts, others + 1), 0)
    high = np.where(others > 0, beta.isf(risk / ways_to_fail, counts + 1, others), 1)
    return low, high
