"""An OpenSpiel bot for a repeated matrix game."""

import math
import random
from typing import Any

import pyspiel

from driftband.games.bankroll import Bankroll
from driftband.games.base import BaseBot, unfit_model
from driftband.games.infosets import check_seat
from driftband.games.repeated.model import RepeatedModel
from driftband.kernels.game.repeated.layout import OURS, THEIRS

_LEAST_EDGE = 1e-4


class RepeatedBot(BaseBot):
    """Answers its forecast in every round. `AdaptiveBot` gives one for a ``repeated_game``.

    It reads the opponent's moves from the states that it is asked about. Its options are those
    of `AdaptiveBot` with the same names.

    Attributes
    ----------
    model : RepeatedModel
    """

    def __init__(
        self,
        game: pyspiel.Game,
        player: int,
        *,
        model: RepeatedModel | None = None,
        fall_back: bool = True,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__()
        check_seat(game, player)
        if model is None:
            model = RepeatedModel(game, 1 - player, **settings)
        elif settings or not (
            isinstance(model, RepeatedModel) and model.player != player and model.is_for(game)
        ):
            raise unfit_model(model, game, player, settings)
        self.player, self.model = player, model
        self._random = random.Random(seed)
        payoffs = model.stage.payoffs[OURS]
        self._payoffs, self._actions = payoffs.tolist(), range(len(payoffs))
        self._safest: list[float] = []
        self._bankroll: Bankroll | None = None
        if fall_back:
            self._safest, value = model.stage.safest()
            self._bankroll = Bankroll(value, float(payoffs.min()), float(payoffs.max()))
            # With no edge now, only a general-sum game gives a reason to take a risk.
            edge = _LEAST_EDGE if model.stage.is_zero_sum else -math.inf
            self._least_worth = float(model.stage.scaled(value, OURS)) + edge
        # The round whose payoff is still to be booked, the reply in it, and the chance of that.
        self._open_round: int | None = None
        self._reply, self._share = 0, 0.0
        self._is_following = False

    def restart(self) -> None:
        """Begin a match. What has been learned is kept, so use a new bot for a new opponent."""
        self._is_following = False

    def get_policy(self, state: pyspiel.State) -> list[tuple[int, float]]:
        """Each action, with its probability."""
        self._decide(state)
        chances = [(1 - self._share) * p for p in self._safest] or [0.0] * len(self._actions)
        chances[self._reply] += self._share
        return list(enumerate(chances))

    def step_with_policy(self, state: pyspiel.State) -> tuple[list[tuple[int, float]], int]:
        """The policy at this state, and an action drawn from it."""
        return self.get_policy(state), self._draw()

    def step(self, state: pyspiel.State) -> int:
        """Choose an action."""
        self._decide(state)
        return self._draw()

    def _draw(self) -> int:
        if self._share == 1 or self._random.random() < self._share:
            return self._reply
        return self._random.choices(self._actions, self._safest)[0]

    def _decide(self, state: pyspiel.State) -> None:
        model, bankroll = self.model, self._bankroll
        self.observe(state)
        self._open_round, self._reply, self._share = model.hands + 1, model.best_action(), 1.0
        if bankroll:
            self._share = bankroll.share if model.forecaster.reply_worth > self._least_worth else 0

    def observe(self, state: pyspiel.State) -> None:
        """Learn from a match's new rounds. `step` does so too, for all but the last."""
        model = self.model
        if not (self._is_following and model.takes_next(state)):
            model.observe(state)
        self._is_following = True
        if self._bankroll and model.hands == self._open_round:
            played = model.forecaster.latest(THEIRS)
            self._bankroll.settle(self._payoffs[self._reply][played], self._share)
            self._open_round = None
