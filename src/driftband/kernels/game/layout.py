"""The arrays of the opponent's estimate, and what their rows and columns mean."""

from typing import NamedTuple

import numpy as np

from driftband.kernels.runtime.jit import inlined

# Window 0 is all history. Fading windows follow, longest memory first, and then the restarts.
FADING, RESTARTS = 16, 8
RECENT_WINDOWS = FADING + RESTARTS
WINDOWS = 1 + RECENT_WINDOWS
LONGEST_MEMORY = 2.0 ** (FADING + 1)

# How a window is shrunk: toward how many visits' worth, and whether the group's move counts.
STRENGTHS = (2.0, 16.0, 128.0, 4.0, 32.0, 256.0, 4096.0)
FIRST_GROUPED = 3
VARIANTS = len(STRENGTHS)
TRENDED = (1, 5, 6)
GROUP_STRENGTH = 6.0

# The experts' columns. The prior's members come last, since their number varies.
LONG_RUN = 0
RECENT = LONG_RUN + VARIANTS
TRENDS = RECENT + VARIANTS * RECENT_WINDOWS
UNCHANGED = TRENDS + len(TRENDED) * FADING
MEMBERS = UNCHANGED + 1

PRIOR_STAGE, LONG_RUN_STAGE, RECENT_STAGE, FINAL_STAGE, STAGES = range(5)
# A group's rows of counts: these three, then each action's residual, then each action's base.
VISITS, CROSS, SQUARE, GROUP_ROWS = range(4)
HANDS, NEXT_RESTART = range(2)
# The prior chance that a set drifts alone.
ALONE = 0.03


class Tallies(NamedTuple):
    """Everything that is learned. A *unit* is a set or a group, and owns rows of `counts`."""

    counts: np.ndarray  # (rows, WINDOWS), as of the unit's last visit
    touched: np.ndarray  # (units,): the hand of that visit
    own_weights: np.ndarray  # (units, 1 + FADING): the final stage
    weights: np.ndarray  # (MEMBERS + members,): the other three stages, each summing to 1
    restarts: np.ndarray  # (RESTARTS,): the hand after which each restart began
    leads: np.ndarray  # (FADING,): how far to extrapolate from each fading window
    clock: np.ndarray  # the HANDS so far, and the hand of the NEXT_RESTART


class Layout(NamedTuple):
    """Where each set's numbers are."""

    set_of: np.ndarray  # (sequences,)
    sets: np.ndarray  # (sets, 6): first sequence, actions, unit, row, group's unit, group's row
    priors: np.ndarray  # (sequences, members)


class Views(NamedTuple):
    """What a hand can look like. A view has several explanations when cards stay hidden."""

    explanations: np.ndarray  # offsets, by view
    chance: np.ndarray  # by explanation
    moves: np.ndarray  # offsets into `sequences`, by explanation
    sequences: np.ndarray


class Scratch(NamedTuple):
    """Room to work on one hand. Its moves are numbered from 0, through all its explanations."""

    experts: np.ndarray  # (actions, experts): predictions for the latest set
    anchors: np.ndarray  # (actions, WINDOWS): what that set's grouped variants are shrunk toward
    by_window: np.ndarray  # (4, WINDOWS): holds nothing between steps
    by_expert: np.ndarray  # (2, experts): likewise
    stages: np.ndarray  # (moves, STAGES, actions): each stage's prediction
    set_fading: np.ndarray  # (moves, WINDOWS): what is left of the set's counts
    group_fading: np.ndarray  # (moves, WINDOWS): and of its group's
    expert_chances: np.ndarray  # (moves, experts): each expert's probability for the move
    final_chances: np.ndarray  # (moves,): the final stage's
    odds: np.ndarray  # (moves,): the probability of the whole explanation that the move is in


class Place(NamedTuple):
    """One set's part of the tallies."""

    first_sequence: int
    actions: int
    unit: int
    group_unit: int
    counts: np.ndarray
    group: np.ndarray


@inlined
def place_of(tallies: Tallies, layout: Layout, number: int) -> Place:
    """Find a set. Its arrays hold no reference, so only `inlined` steps may call this."""
    first_sequence, actions, unit, row, group_unit, group_row = layout.sets[number]
    counts = tallies.counts[row : row + actions]
    group = tallies.counts[group_row : group_row + GROUP_ROWS + 2 * actions]
    return Place(first_sequence, actions, unit, group_unit, counts, group)
