"""The opponent's estimated behaviour: stacked Bayesian mixtures, with EM over hidden cards.

These are the entry points. `predict` has the mixtures, and `learn` their updates.
"""

import numpy as np

from driftband.kernels.game import layout as index
from driftband.kernels.game.layout import Layout, Scratch, Tallies, Views
from driftband.kernels.game.learn import learn
from driftband.kernels.game.predict import predict
from driftband.kernels.game.spread import measure
from driftband.kernels.runtime.jit import kernel
from driftband.kernels.runtime.simplex import project

_SWEEPS, _ANCHOR_STRENGTH = 25, 4.0


@kernel(fastmath=True)
def learn_then_predict(
    tallies: Tallies,
    layout: Layout,
    views: Views,
    hands: np.ndarray,
    behaviour: np.ndarray,
    spread: np.ndarray,
    room: tuple[int, int],
) -> None:
    """Learn from `hands` (numbers of views), then predict the sequences that `behaviour` holds.

    If `spread` has a column for each, it is filled in too.
    `room` is the most moves that a view has, and the most actions that a set has.
    """
    (most_moves, most_actions), experts = room, len(tallies.weights)
    scratch = Scratch(
        experts=np.empty((most_actions, experts)),
        anchors=np.empty((most_actions, index.WINDOWS)),
        by_window=np.empty((4, index.WINDOWS)),
        by_expert=np.empty((2, experts)),
        stages=np.empty((most_moves, index.STAGES, most_actions)),
        set_fading=np.empty((most_moves, index.WINDOWS)),
        group_fading=np.empty((most_moves, index.WINDOWS)),
        expert_chances=np.empty((most_moves, experts)),
        final_chances=np.empty(most_moves),
        odds=np.empty(most_moves),
    )
    for view in hands:
        first, last = views.explanations[view], views.explanations[view + 1]
        for move, sequence in enumerate(views.sequences[views.moves[first] : views.moves[last]]):
            number = layout.set_of[sequence]
            action = sequence - layout.sets[number, 0]
            predict(tallies, layout, number, scratch, move)
            for expert in range(experts):
                scratch.expert_chances[move, expert] = scratch.experts[action, expert]
            scratch.final_chances[move] = scratch.stages[move, index.FINAL_STAGE, action]
        learn(tallies, layout, views, view, scratch)
    move = np.int64(0).item()  # for a literal 0, Numba would compile `predict` again
    for sequence in range(1, len(behaviour)):
        number = layout.set_of[sequence]
        action = sequence - layout.sets[number, 0]
        if action == 0:
            predict(tallies, layout, number, scratch, move)
            if spread.shape[1]:
                measure(tallies, layout, number, scratch, move, spread)
        behaviour[sequence] = scratch.stages[move, index.FINAL_STAGE, action]


@kernel
def reconsider(
    totals: np.ndarray, starts: np.ndarray, views: Views, seen: np.ndarray, anchor: np.ndarray
) -> None:
    """Batch EM: share all the hands `seen` of each view between its explanations afresh.

    `totals` has each sequence's count, and is updated in place. Hands that were shared out as they
    came carry the errors of the early estimates, which fade slowly when much is hidden.
    """
    behaviour, odds = np.empty(len(totals)), np.empty(len(views.chance))
    for _ in range(_SWEEPS):
        for i in range(len(starts) - 1):
            visits = _ANCHOR_STRENGTH + totals[starts[i] : starts[i + 1]].sum()
            for sequence in range(starts[i], starts[i + 1]):
                behaviour[sequence] = (
                    totals[sequence] + _ANCHOR_STRENGTH * anchor[sequence]
                ) / visits
                totals[sequence] = 0.0
        for view in range(len(seen)):
            if seen[view] == 0:
                continue
            total = 0.0
            explanations = range(views.explanations[view], views.explanations[view + 1])
            for explanation in explanations:
                odds[explanation] = views.chance[explanation]
                for move in range(views.moves[explanation], views.moves[explanation + 1]):
                    odds[explanation] *= behaviour[views.sequences[move]]
                total += odds[explanation]
            for explanation in explanations:
                for move in range(views.moves[explanation], views.moves[explanation + 1]):
                    totals[views.sequences[move]] += seen[view] * odds[explanation] / total


@kernel
def project_sets(values: np.ndarray, starts: np.ndarray) -> None:
    """Move each set's values, in place, to the nearest distribution."""
    for i in range(len(starts) - 1):
        project(values[starts[i] : starts[i + 1]])
