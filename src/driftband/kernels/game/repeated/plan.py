"""Looking ahead in a general-sum game, where our move now changes what they do next.

A *state* is the last one or two rounds, as digits with the latest round lowest.
"""

import numpy as np

from driftband.kernels.game.repeated import layout as index
from driftband.kernels.game.repeated.layout import OURS, THEIRS, Patterns, Rules
from driftband.kernels.game.repeated.patterns import look_up
from driftband.kernels.runtime.jit import kernel

_MOST_DEEP_STATES, _HORIZON, _STEPS = 256, 24, 200_000
# Of two plans that earn about the same, the steadier wins: cooperating, over taking turns.
_STEADINESS = 0.05
# A state that has not been tried is worth this much more, if there are rounds left to gain from it.
_CURIOSITY, _ROUNDS_A_STATE = 2.0, 8


@kernel
def look_ahead(
    rules: Rules,
    patterns: Patterns,
    forecast: np.ndarray,
    log: np.ndarray,
    time: int,
    rounds_left: int,
) -> int:
    """Our best move in round `time`, by backward induction through the model of their play."""
    theirs, ours = rules.actions
    joint = theirs * ours
    depth = 2 if joint**2 <= _MOST_DEEP_STATES else 1
    chances, bonuses = _model(rules, patterns, depth, rounds_left)
    payoffs = rules.payoffs[OURS] - _STEADINESS * (rules.payoffs[OURS] + 1) ** 2
    states = len(bonuses)
    later, values = np.zeros(states), np.zeros(states)
    for _ in range(min(rounds_left - 1, _HORIZON, max(_STEPS // (states * joint), 2))):
        for state in range(states):
            most = _best(payoffs, chances[state], later[state * joint % states :], ours)[1]
            values[state] = bonuses[state] + most
        later, values = values, later
    # Before the first round, plan as if both had played their first action.
    is_first = log[THEIRS, time - 1] >= theirs
    state = 0 if is_first else np.int64(log[OURS, time - 1]) * theirs + log[THEIRS, time - 1]
    return _best(payoffs, forecast, later[state * joint % states :], ours)[0]


@kernel
def _best(
    payoffs: np.ndarray, chances: np.ndarray, after: np.ndarray, ours: int
) -> tuple[int, float]:
    """Our best move and its worth, given the worth `after` each pair of moves."""
    best, most = 0, -np.inf
    for move in range(ours):
        worth = 0.0
        for a in range(len(chances)):
            worth += chances[a] * (payoffs[move, a] + after[move * len(chances) + a])
        if worth > most:
            best, most = move, worth
    return best, most


@kernel
def _model(
    rules: Rules, patterns: Patterns, depth: int, rounds_left: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each state: their play, mixed over the memories that fit in it, and its curiosity."""
    theirs, ours = rules.actions
    joint, contexts = theirs * ours, 1 + 3 * depth
    weights = patterns.memory_weights[: contexts * index.FADINGS]
    chances, bonuses = np.zeros((joint**depth, theirs)), np.zeros(joint**depth)
    moves, now = np.zeros((2, depth), np.uint8), np.empty_like(patterns.now)
    for state in range(len(bonuses)):
        for back in range(depth):
            pair = state // joint**back % joint
            moves[OURS, depth - 1 - back], moves[THEIRS, depth - 1 - back] = divmod(pair, theirs)
        look_up(patterns, moves, depth, contexts, now)
        counts, total = now[THEIRS, :theirs], weights.sum()
        for j in range(len(weights)):
            scale = weights[j] / total / (counts[:, j].sum() + theirs * index.UNSEEN)
            for a in range(theirs):
                chances[state, a] += scale * (counts[a, j] + index.UNSEEN)
        for back in range(1, depth + 1):
            visits = counts[:, 3 * back * index.FADINGS].sum()
            use = rounds_left / (rounds_left + _ROUNDS_A_STATE * joint**back)
            bonuses[state] += _CURIOSITY * use**2 / (1 + visits) ** 2
    return chances, bonuses
