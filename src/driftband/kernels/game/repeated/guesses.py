"""Guesses at their next move, and the mixtures that learn which to trust.

A guess is a distribution over their actions. In loops, `a` is an action and `j` a guess.
"""

import numpy as np

from driftband.kernels.game.mixture import dot, reweigh
from driftband.kernels.game.repeated import layout as index
from driftband.kernels.game.repeated.layout import OURS, THEIRS, Layer, Rules
from driftband.kernels.runtime.jit import inlined, subroutine

_ONE, _TIE = np.float32(1), np.float32(1e-5)


@subroutine
def guess(
    rules: Rules, side: int, counts: np.ndarray, guesses: np.ndarray, start: int, work: np.ndarray
) -> None:
    """Add five guesses, from column `start`, for each column of one side's `counts`.

    They are the counts' shares, the commonest and the rarest move, and the other side's best and
    worst reply. A move of ours becomes a guess by way of their best answer to it.
    """
    own, other, width = rules.actions[side], rules.actions[1 - side], counts.shape[1]
    own_map = rules.maps[0 if side == THEIRS else index.THEIR_ANSWER]
    other_map = rules.maps[index.THEIR_ANSWER if side == THEIRS else 0]
    scale, worth = work[0, :width], work[2:]
    scale[:] = own * index.UNSEEN
    for a in range(own):
        _add(scale, _ONE, counts[a])
    for a in range(own):
        row, into = counts[a], guesses[own_map[a], start:]
        for j in range(width):
            into[j] += (row[j] + index.UNSEEN) / scale[j]
    for reply in range(other):
        worth[reply, :width] = 0
        for a in range(own):
            _add(worth[reply, :width], rules.payoffs[1 - side, reply, a], counts[a])
    for i, sign in enumerate((_ONE, -_ONE)):
        _pick(counts[:own], sign, own_map, guesses, start + (1 + i) * width, width, work)
        _pick(worth[:other], sign, other_map, guesses, start + (3 + i) * width, width, work)


@inlined
def _add(into: np.ndarray, factor: np.float32, values: np.ndarray) -> None:
    for j in range(len(into)):
        into[j] += factor * values[j]


@inlined
def _pick(
    scores: np.ndarray,
    sign: np.float32,
    as_theirs: np.ndarray,
    guesses: np.ndarray,
    start: int,
    width: int,
    work: np.ndarray,
) -> None:
    """In each column, guess the action with the highest sign × score. Ties share the guess."""
    best, ties = work[0, :width], work[1, :width]
    best[:], ties[:] = np.float32(-1e30), 0
    for a in range(len(scores)):
        row = scores[a]
        for j in range(width):
            best[j] = max(best[j], sign * row[j])
    for a in range(len(scores)):
        row = scores[a]
        for j in range(width):
            ties[j] += np.float32(best[j] - sign * row[j] <= _TIE)
    for a in range(len(scores)):
        row, into = scores[a], guesses[as_theirs[a], start:]
        for j in range(width):
            into[j] += np.float32(best[j] - sign * row[j] <= _TIE) / ties[j]


@subroutine
def mix(rules: Rules, layer: Layer) -> None:
    """Each mixture's forecast."""
    actions, width = layer.guesses.shape
    for mixture in range(len(layer.mixtures)):
        rule, _, _, _, length = layer.mixtures[mixture]
        forecast, total = layer.forecasts[:, mixture], 0.0
        forecast[:] = 0
        for level in range(index.LEVELS):
            weights = layer.weights[mixture, level * width :]
            for a in range(actions):
                forecast[rules.maps[level, a]] += dot(layer.guesses[a], weights)
        for a in range(actions):
            if rule == index.LOGISTIC:
                forecast[a] = np.exp(length * forecast[a])
            total += forecast[a]
        for a in range(actions):
            forecast[a] /= total


@subroutine
def score(rules: Rules, layer: Layer, played: int, rounds: int, likelihood: np.ndarray) -> None:
    """Reweigh each mixture's guesses by what they would have earned, under its rule."""
    actions, width = layer.guesses.shape
    for mixture in range(len(layer.mixtures)):
        rule, speed, early_share, share, _ = layer.mixtures[mixture]
        likelihood[: index.LEVELS * width] = 0
        for level in range(index.LEVELS):
            part = likelihood[level * width : (level + 1) * width]
            for a in range(actions):
                guessed = rules.maps[level, a]
                if rule == index.BY_LIKELIHOOD:
                    gain = actions * (guessed == played) - 1.0
                elif rule == index.BY_PAYOFF:
                    gain = rules.payoffs[OURS, rules.maps[index.OUR_ANSWER, guessed], played]
                else:  # a step of exponentiated gradient
                    gain = (guessed == played) - layer.forecasts[guessed, mixture]
                _add(part, np.float32(1 + speed * gain), layer.guesses[a])
        reweigh(layer.weights[mixture], likelihood, early_share / (rounds + 10) + share)
