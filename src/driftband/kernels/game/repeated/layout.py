"""The arrays of a repeated game's forecast, and what their rows and columns mean.

The *log* has a row for each side and a column for each round. Before each match come `DEPTH`
columns of padding: the number of actions of the side that has more, which is no move.
"""

from typing import NamedTuple

import numpy as np

THEIRS, OURS = range(2)
DEPTH = 4

# A context is the last few moves of theirs, of ours or of both: how many of each, and whether
# they are counted on from the latest move, so that "plays the next action" is one pattern.
CONTEXTS = np.array(
    [(0, 0, False)]
    + [
        (depth * theirs, depth * ours, is_relative)
        for is_relative in (False, True)
        for depth in range(1, DEPTH + 1)
        for theirs, ours in ((1, 0), (0, 1), (1, 1))
    ]
)
MEMORIES = 1 + 3 * DEPTH  # the contexts that are not relative come first
SLOTS = 4093  # for each context; a prime
KEEPS = np.array([1.0, 0.97, 0.8], np.float32)  # what is left of a count after another visit
FADINGS = len(KEEPS)
UNSEEN = np.float32(0.3)  # added to every count

# A pattern is a context with a fading, or what followed the longest repeat of the latest moves:
# theirs, ours or both. Blank patterns fill the last vector register.
FIRST_REPEAT, REPEATS, LAGS = len(CONTEXTS) * FADINGS, 3, 1024
PATTERNS = -(-(FIRST_REPEAT + REPEATS) // 16) * 16
GUESSES_EACH = 5

# Rows of `maps`. Level 0 leaves their action as it is, and each next level is their best answer
# to our best answer to the one before.
LEVELS = 3
THEIR_ANSWER, OUR_ANSWER = LEVELS, LEVELS + 1

# A mixture's rule, how fast it learns, the share of weight that it hands back in round n (this
# ÷ n, plus this), and for the logistic rule the length of its vector of weights.
BY_LIKELIHOOD, BY_PAYOFF, LOGISTIC = range(3)
FIRST_LAYER = np.array(
    [
        (BY_LIKELIHOOD, 0.9, 0.3, 0, 0),
        (BY_PAYOFF, 0.4, 1.0, 0, 0),
        (LOGISTIC, 0.3, 0.1, 0, 6),
        (LOGISTIC, 0.12, 0.3, 0, 14),
    ]
)
LAST_LAYER = np.array([(BY_LIKELIHOOD, 0.98, 0, 0.003, 0)])


class Rules(NamedTuple):
    """The stage game. Arrays have room for the side with more actions."""

    actions: tuple[int, int]  # by side
    payoffs: np.ndarray  # (side, its action, the other's), from −1 to 1
    maps: np.ndarray  # (LEVELS + 2, actions)


class Patterns(NamedTuple):
    """What each side has played in each context."""

    counts: np.ndarray  # (contexts, SLOTS, side, actions, FADINGS)
    keys: np.ndarray  # (contexts, SLOTS): whose counts a slot holds
    runs: np.ndarray  # (REPEATS, LAGS): how long the latest moves have repeated earlier ones
    now: np.ndarray  # (side, actions, PATTERNS): the counts for the next round
    memory_weights: np.ndarray  # (MEMORIES * FADINGS,): how well each has predicted them


class Layer(NamedTuple):
    """Mixtures of one list of guesses at their next move, each taken at every level."""

    mixtures: np.ndarray  # FIRST_LAYER or LAST_LAYER
    guesses: np.ndarray  # (their actions, guesses)
    weights: np.ndarray  # (mixtures, LEVELS * guesses)
    forecasts: np.ndarray  # (their actions, mixtures)
