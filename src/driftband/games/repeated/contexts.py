"""A repeated game's information sets: the recent moves that one memory tells apart."""

from collections.abc import Sequence

import numpy as np
import pyspiel

from driftband.core.drift import Drift
from driftband.games.estimator import Estimator
from driftband.games.infosets import EMPTY, MOST_SETS, InfoSets
from driftband.games.noise import Noise, shown_bands
from driftband.games.repeated.forecaster import Memory
from driftband.games.repeated.stage import MOST_ACTIONS, Stage
from driftband.kernels.game.layout import Views
from driftband.kernels.game.repeated.layout import OURS, THEIRS


class Contexts(InfoSets):
    """Sets with names such as "they: Rock, Paper; we: Rock". The latest move comes last."""

    def __init__(self, game: pyspiel.Game, player: int, stage: Stage, memory: Memory) -> None:
        super().__init__(game)
        self.player, self.memory = player, memory
        self.actions = tuple(range(len(stage.names[THEIRS])))
        self._names = [
            names if len(set(names)) == len(names) else [str(a) for a in range(len(names))]
            for names in stage.names
        ]

    def name(self, theirs: Sequence[int], ours: Sequence[int]) -> str:
        """The set that follows these moves, among which there may be padding."""
        parts = []
        for who, moves, names, depth in zip(
            ("they", "we"), (theirs, ours), self._names, self.memory, strict=True
        ):
            if depth:
                known = [names[move] for move in moves[-depth:] if move < len(names)]
                parts.append(f"{who}: {', '.join(['(start)'] * (len(known) < depth) + known)}")
        return "; ".join(parts) or "any"

    def key(self, state: pyspiel.State, player: int) -> tuple[int, str]:
        """What tells this player's sets apart."""
        history = state.history()
        return player, self.name(history[player::2], history[1 - player :: 2])

    def sequences_of(self, log: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The sequence that they played in each of these columns of a log. Its set is enrolled."""
        theirs, ours = self.memory
        recent = np.hstack(
            [
                log[side][times[:, None] + np.arange(-self.memory[side], 0)]
                for side in (THEIRS, OURS)
            ]
        )
        codes = recent @ (MOST_ACTIONS + 1) ** np.arange(theirs + ours)
        _, examples, context = np.unique(codes, return_index=True, return_inverse=True)
        firsts = np.zeros(len(examples), np.int64)
        for i in np.argsort(examples).tolist():
            moves = recent[examples[i]].tolist()
            key = self.player, self.name(moves[:theirs], moves[theirs:])
            if key not in self.numbers:
                self.add(key, self.actions, EMPTY, -1, [])
            firsts[i] = self.first[self.numbers[key]]
        return firsts[context] + log[THEIRS, times]


class Tracked:
    """The estimate and the bands at one memory's sets, as in a game that is played in turns.

    Joint bands share their risk with those of the other `rivals` that might have been shown.
    """

    def __init__(
        self,
        sets: Contexts,
        stage: Stage,
        noise: Noise,
        drift: Drift | None,
        risk: float,
        rivals: int,
    ) -> None:
        theirs, ours = map(len, stage.names)
        most = min((theirs + 1) ** sets.memory.theirs * (ours + 1) ** sets.memory.ours, MOST_SETS)
        self.sets, self.estimator = sets, Estimator(sets, self._uniform, 1)
        self.bands = shown_bands(sets, drift, risk, most * rivals, noise, sets.player)
        self._padding, self._columns, self._rounds = max(theirs, ours), 0, 0

    def _uniform(self, numbers: range) -> np.ndarray:
        actions = len(self.sets.actions)
        return np.full((len(numbers) * actions, 1), 1 / actions)

    def catch_up(self, log: np.ndarray) -> None:
        """Take the rounds that have been added to the log."""
        times = self._columns + np.flatnonzero(log[THEIRS, self._columns :] != self._padding)
        if len(times):
            offsets, rounds = np.arange(len(times) + 1), np.arange(len(times))
            views = Views(offsets, np.ones(len(times)), offsets, self.sets.sequences_of(log, times))
            self.estimator.learn(views, rounds)
            self.bands.add(views, rounds, self._rounds, [])
        self._columns, self._rounds = log.shape[1], self._rounds + len(times)
