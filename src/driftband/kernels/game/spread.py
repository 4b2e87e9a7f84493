"""How uncertain a set's prediction is: the variance of the mixture that `predict` has built."""

import numpy as np

from driftband.kernels.game import layout as index
from driftband.kernels.game.layout import Layout, Place, Scratch, Tallies
from driftband.kernels.game.mixture import dot
from driftband.kernels.runtime.jit import inlined


@inlined
def measure(
    tallies: Tallies, layout: Layout, number: int, scratch: Scratch, move: int, spread: np.ndarray
) -> None:
    """Fill in the set's columns of `spread`: the variance between experts, and within them.

    An expert with n visits and a strength s is a Dirichlet posterior, whose variance is
    p(1 − p) / (n + s + 1), plus a part of its anchor's. The second row leaves out the p(1 − p).
    """
    place, weights = index.place_of(tallies, layout, number), tallies.weights
    own_weights, (within, gaps) = tallies.own_weights[place.unit], scratch.by_expert
    _within(place, scratch, move, 0, 1, 0.0)
    within[index.UNCHANGED] = long_run = dot(weights[: index.RECENT], within)
    _within(place, scratch, move, 1, index.RECENT_WINDOWS, long_run)
    for i, variant in enumerate(index.TRENDED):
        levels = within[index.RECENT + variant * index.RECENT_WINDOWS :]
        for w in range(index.FADING):
            within[index.TRENDS + i * index.FADING + w] = levels[w] * (1 + tallies.leads[w])
    for a in range(place.actions):
        stages, sequence = scratch.stages[move, :, a], place.first_sequence + a
        for expert in range(index.MEMBERS):
            stage = index.LONG_RUN_STAGE if expert < index.RECENT else index.FINAL_STAGE
            gaps[expert] = (scratch.experts[a, expert] - stages[stage]) ** 2
        spread[0, sequence] = dot(weights[: index.RECENT], gaps) + _mean(weights, own_weights, gaps)
        spread[1, sequence] = _mean(weights, own_weights, within)


@inlined
def _within(
    place: Place, scratch: Scratch, move: int, start: int, windows: int, of_base: float
) -> None:
    """Each variant's variance for the windows from `start`, given that of the stage before."""
    within = scratch.by_expert[0, index.RECENT if start else index.LONG_RUN :]
    for w in range(start, start + windows):
        visits = place.counts[:, w].sum() * scratch.set_fading[move, w]
        group_visits = place.group[index.VISITS, w] * scratch.group_fading[move, w]
        for variant in range(index.VARIANTS):
            strength, of_anchor = index.STRENGTHS[variant], of_base
            if variant >= index.FIRST_GROUPED:
                of_anchor += 1 / (group_visits + index.GROUP_STRENGTH + 1)
            pull = strength / (visits + strength)
            within[variant * windows + w - start] = (
                1 / (visits + strength + 1) + pull**2 * of_anchor
            )


@inlined
def _mean(weights: np.ndarray, own_weights: np.ndarray, values: np.ndarray) -> float:
    """The final stage's average of a value for each expert."""
    recent = values[index.RECENT :]
    shared = dot(weights[index.RECENT : index.MEMBERS], recent)
    return own_weights[0] * shared + dot(own_weights[1:], recent)
