"""The log of a repeated game's rounds, and the arrays that forecast the next."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from driftband.kernels.game.repeated import layout as index
from driftband.kernels.game.repeated.forecast import advance
from driftband.kernels.game.repeated.layout import OURS, THEIRS, Layer, Patterns, Rules
from driftband.kernels.game.repeated.plan import look_ahead
from driftband.kernels.runtime.jit import bound_to


class Memory(NamedTuple):
    """How many of the opponent's own latest moves matter to its play, and how many of ours."""

    theirs: int
    ours: int


class Forecaster:
    """Takes rounds, and forecasts the opponent's next move.

    Attributes
    ----------
    reply, reply_worth
        Our best move for the next round alone, and its expected payoff from −1 to 1.
    """

    _advance: Callable[..., Any] | None = None

    def __init__(self, rules: Rules) -> None:
        self.padding = size = max(rules.actions)
        self.rounds = 0
        self._log = np.full((2, 4 * index.LAGS), size, np.uint8)
        self._end = index.LAGS
        slots, memories = (len(index.CONTEXTS), index.SLOTS), index.MEMORIES * index.FADINGS
        self._patterns = Patterns(
            counts=np.zeros((*slots, 2, size, index.FADINGS), np.float32),
            keys=np.zeros(slots, np.int64),
            runs=np.zeros((index.REPEATS, index.LAGS), np.int32),
            now=np.zeros((2, size, index.PATTERNS), np.float32),
            memory_weights=np.full(memories, 1 / memories),
        )
        first = _layer(index.FIRST_LAYER, rules.actions[THEIRS], 2 * index.PATTERNS)
        self._last = _layer(index.LAST_LAYER, rules.actions[THEIRS], len(index.FIRST_LAYER))
        work = np.zeros((3 + size, first.weights.shape[1]), np.float32)
        self._arrays = rules, self._patterns, first, self._last, work
        self.begin_match()

    @property
    def log(self) -> np.ndarray:
        """Their moves above ours, with padding before each match."""
        return self._log[:, index.LAGS : self._end]

    def latest(self, side: int) -> int:
        """A side's latest move."""
        return self._log.item(side, self._end - 1)

    def begin_match(self) -> None:
        """The next round follows no moves."""
        self.extend(np.full((2, index.DEPTH), self.padding))

    def extend(self, columns: np.ndarray) -> None:
        """Take more of a log."""
        self._reserve(stop := self._end + columns.shape[1])
        self._log[:, self._end : stop] = columns
        self._run(stop)
        self.rounds += int((columns[THEIRS] != self.padding).sum())

    def take(self, theirs: int, ours: int) -> None:
        """Take one round."""
        self._reserve(self._end + 1)
        self._log[THEIRS, self._end], self._log[OURS, self._end] = theirs, ours
        self._run(self._end + 1)
        self.rounds += 1

    def _reserve(self, stop: int) -> None:
        if stop > self._log.shape[1]:
            self._log = np.pad(self._log, ((0, 0), (0, stop)))

    def _run(self, stop: int) -> None:
        arguments = *self._arrays, self._log, self._end, stop, self.rounds
        if Forecaster._advance is None:
            Forecaster._advance = bound_to(advance, *arguments)
        self.reply, self.reply_worth = Forecaster._advance(*arguments)
        self._end = stop

    def forecast(self) -> np.ndarray:
        """The probability of each of their actions."""
        chances, trust = self._last.forecasts[:, 0].astype(float), index.LAST_LAYER[0, 1]
        return trust * chances / chances.sum() + (1 - trust) / len(chances)

    def plan(self, rounds_left: int) -> int:
        """Our best move, counting what it leads them to do later."""
        rules, patterns = self._arrays[:2]
        return look_ahead(rules, patterns, self.forecast(), self._log, self._end, rounds_left)

    def memory(self) -> Memory:
        """The context that has predicted them best. Of those that do as well, the shortest."""
        weights = self._patterns.memory_weights.reshape(index.MEMORIES, -1).sum(axis=1)
        return Memory(*index.CONTEXTS[(weights >= weights.max() / 2).argmax(), :2].tolist())


def _layer(mixtures: np.ndarray, actions: int, sources: int) -> Layer:
    guesses = index.GUESSES_EACH * sources
    experts = index.LEVELS * guesses
    return Layer(
        mixtures,
        guesses=np.zeros((actions, guesses), np.float32),
        weights=np.full((len(mixtures), experts), 1 / experts, np.float32),
        forecasts=np.zeros((actions, len(mixtures)), np.float32),
    )
