"""The model of an opponent in a repeated matrix game."""

from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
import pyspiel

from driftband.core.drift import Drift
from driftband.errors import DriftbandError, listing, refusing_damage
from driftband.games.base import BaseModel, read_saved
from driftband.games.infosets import full_name
from driftband.games.noise import Channels
from driftband.games.policies import FixedPolicy
from driftband.games.repeated.contexts import Contexts, Tracked
from driftband.games.repeated.forecaster import Forecaster, Memory
from driftband.games.repeated.stage import Stage
from driftband.kernels.game.repeated.layout import DEPTH, MEMORIES, OURS, THEIRS
from driftband.tables import FilePath


class RepeatedModel(BaseModel):
    """An opponent who reacts to recent moves. `OpponentModel` gives one for a ``repeated_game``.

    Each round counts as a hand, and the information sets are the latest moves.

    Parameters
    ----------
    player
        The opponent's seat.
    memory
        How many of the latest rounds `table` and `policy` tell apart, from 0 to 4, or a pair: how
        many moves of the opponent's, and of ours. By default it is found from the play.
    drift
        How far the opponent's probabilities after any such moves can change in a round. It needs
        a `memory`, and also declares that nothing earlier matters.
    confidence, channel, record_every
        As for `OpponentModel`.

    Examples
    --------
    >>> game = pyspiel.load_game("repeated_game(stage_game=matrix_pd(),num_repetitions=50)")
    >>> match, ours = game.new_initial_state(), [0, 0, 1, 0, 1, 1, 1, 0, 0, 0] * 5
    >>> for now, before in zip(ours, [0, *ours]):  # they copy our last move
    ...     match.apply_actions([now, before])
    >>> opponent = RepeatedModel(game, player=1)
    >>> opponent.observe(match)
    >>> opponent.memory
    Memory(theirs=0, ours=1)
    """

    def __init__(
        self,
        game: pyspiel.Game,
        player: int,
        *,
        memory: int | tuple[int, int] | None = None,
        drift: Drift | None = None,
        confidence: float = 0.95,
        channel: Channels = None,
        record_every: int | None = None,
        **others: Any,
    ) -> None:
        self.stage = Stage(game, player)
        if others:
            raise DriftbandError(
                f"The model of a repeated game does not take {listing(others)}. Its options are "
                "memory, drift, confidence, channel and record_every."
            )
        super().__init__(game, player, drift, confidence, channel, record_every)
        self._declared = None if memory is None else _checked(memory)
        if self.drift and self._declared is None:
            raise DriftbandError(
                "In a repeated game, a drift needs the number of rounds that the opponent reacts "
                "to. Pass memory=1, say, or leave the drift out to get bands on recent play."
            )
        self._noise.matrix("any", tuple(range(len(self.stage.names[THEIRS]))))  # refuses a misfit
        self.forecaster = Forecaster(self.stage.rules())
        self._length = game.max_game_length()
        self._first_actions = len(self.stage.names[THEIRS if self.player == 0 else OURS])
        self._match: list[int] = []  # the moves of the latest match, as in a state's history
        self._state: pyspiel.State | None = None
        self._tracked: dict[Memory, Tracked] = {}

    def observe(self, state: pyspiel.State, *, own_policy: Any = None) -> None:
        """Learn from the rounds of a match that are new. Call it after each round, or at the end.

        A state that does not go on from the last one, or that comes after a finished match, is of
        a new match against the same opponent. Every move is seen, so `own_policy` is not needed.
        """
        if not isinstance(state, pyspiel.State):
            raise DriftbandError(f"observe takes a state of the match, not {state!r:.200}.")
        if state is self._state and self.takes_next(state):
            return
        if (game := state.get_game()) is not self.game and not self.is_for(game):
            raise DriftbandError(f"This match is from {game}, but the model is for {self.game}.")
        history = state.history()
        if len(self._match) == 2 * self._length or history[: len(self._match)] != self._match:
            self.forecaster.begin_match()
            self._match = []
        for start in range(len(self._match), len(history), 2):
            self._take(history[start : start + 2])
        self._state = state

    def takes_next(self, state: pyspiel.State) -> bool:
        """Learn from a state of the latest match if it is one round on, and say whether it was."""
        if 2 * state.move_number() != len(self._match) + 2:
            return False
        # Unlike the history, this costs the same however long the match is.
        seen, split = state.observation_tensor(0), self._first_actions
        self._take([seen.index(1), seen.index(1, split) - split])
        return True

    def _take(self, moves: list[int]) -> None:
        self._match += moves
        self.forecaster.take(moves[self.player], moves[1 - self.player])
        self._count_hand()

    def is_for(self, game: pyspiel.Game) -> bool:
        """Whether a game is this model's. A name alone leaves out payoffs of one's own."""
        return full_name(game) == full_name(self.game) and all(
            map(np.array_equal, Stage(game, self.player).payoffs, self.stage.payoffs)
        )

    def forecast(self) -> dict[int, float]:
        """Estimated: the chance that the opponent plays each action in the next round.

        This draws on every pattern that the model knows, so it is sharper than `policy`.
        """
        return dict(enumerate(self.forecaster.forecast().tolist()))

    def best_action(self) -> int:
        """Our best move for the next round. In a general-sum game, it looks ahead and explores."""
        if self.stage.is_zero_sum:
            return self.forecaster.reply
        return self.forecaster.plan(self._length - len(self._match) // 2 or self._length)

    @property
    def memory(self) -> Memory:
        """How many of their latest moves and of ours matter: as declared, or else estimated."""
        return self._declared or self.forecaster.memory()

    def _current(self) -> Tracked:
        if (memory := self.memory) not in self._tracked:
            sets = Contexts(self.game, self.player, self.stage, memory)
            rivals = 1 if self._declared else MEMORIES
            self._tracked[memory] = Tracked(
                sets, self.stage, self._noise, self.drift, 1 - self.confidence, rivals
            )
        self._tracked[memory].catch_up(self.forecaster.log)
        return self._tracked[memory]

    def policy(self) -> FixedPolicy:
        """Estimated: the opponent's play after the moves in `memory`, uniform where not yet met."""
        tracked = self._current()
        chosen = self._noise.chosen(tracked.sets, self.player, tracked.estimator.behaviour())
        return FixedPolicy(tracked.sets, self.player, chosen, partial(_uniform, self.player))

    def table(self, *, joint: bool = False) -> pl.DataFrame:
        """`OpponentModel.table`, with a set for the moves in `memory`."""
        tracked = self._current()
        names = pl.Series(["", *self.stage.names[THEIRS] * len(tracked.sets)])
        return self._tabulate(
            tracked.sets, tracked.estimator, tracked.bands, action_names=names, joint=joint
        )

    def save(self, path: FilePath) -> None:
        """Write the moves and the settings atomically. `OpponentModel.load` replays them."""
        arrays = {"log": self.forecaster.log, "payoffs": self.stage.rules().payoffs}
        self._write(path, {"memory": self._declared}, arrays, {})

    @classmethod
    def load(cls, path: FilePath, game: pyspiel.Game) -> Self:
        """Resume a saved model of `game`."""
        saved = read_saved(path, game)
        with refusing_damage(path):
            model = cls._as_saved(saved, game)
            payoffs, log = saved.arrays["payoffs"], saved.arrays["log"]
        if not np.array_equal(payoffs, model.stage.rules().payoffs):
            raise DriftbandError(f"{path} holds a model of a game with other payoffs than {game}.")
        with refusing_damage(path):
            model._replay(log)
        return model

    def _replay(self, log: np.ndarray) -> None:
        """Take a saved log, which is checked first because the kernels check no index."""
        is_padding = (log == self.forecaster.padding).all(axis=0)
        is_legal = (log < [[len(names)] for names in self.stage.names]).all(axis=0)
        start = np.flatnonzero(is_padding)[-1] + 1
        is_sound = log.dtype == np.uint8 and log.ndim == 2 and (is_padding | is_legal).all()
        if not (is_sound and is_padding[:DEPTH].sum() == DEPTH) or (
            log.shape[1] - start > self._length
        ):
            raise ValueError("the log has impossible moves")
        self.forecaster.extend(log[:, DEPTH:])
        self.hands = self.forecaster.rounds
        self._match = log[[self.player, 1 - self.player], start:].T.ravel().tolist()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_state": None}

    def __repr__(self) -> str:
        return (
            f"<RepeatedModel of player {self.player} in {self.game}, after {self.hands:,} rounds>"
        )


def _checked(memory: Any) -> Memory:
    depths = memory if isinstance(memory, tuple | list) else (memory, memory)
    if len(depths) != 2 or any(depth not in range(DEPTH + 1) for depth in depths):
        raise DriftbandError(
            f"memory is a number of rounds from 0 to {DEPTH}, or a pair of them for the opponent's "
            f"moves and ours, not {memory!r}."
        )
    return Memory(*map(int, depths))


def _uniform(player: int, state: pyspiel.State) -> dict[int, float]:
    legal = state.legal_actions(player)
    return {action: 1 / len(legal) for action in legal}
