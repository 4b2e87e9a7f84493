"""An OpenSpiel bot that plays, learns and re-solves as it goes."""

import random
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import pyspiel

from driftband.core.checks import whole
from driftband.errors import DriftbandError, listing
from driftband.games.bankroll import Bankroll
from driftband.games.base import BaseBot, unfit_model
from driftband.games.infosets import full_name
from driftband.games.model import OpponentModel
from driftband.games.repeated.bot import RepeatedBot
from driftband.games.repeated.stage import is_repeated
from driftband.games.responses import Response, Solver


class AdaptiveBot(BaseBot):
    """Plays a response to its model of the opponent, in a two-player zero-sum game.

    Under OpenSpiel's ``evaluate_bots`` it learns from each hand by itself. In a loop of your own,
    call `step` for its moves and `observe` at the end of every hand.

    A ``repeated_game`` of any matrix game gives a `RepeatedBot` instead.

    Parameters
    ----------
    player
        The bot's seat.
    model
        A model of the other seat to go on from. Otherwise one is made, with the options in
        `settings`, such as ``drift=`` or ``reveal=``.
    response
        ``"best"``, which earns most; ``"data-biased"``; or ``"safe"``, which needs a drift.
    explore
        The share of each move's probability that is spread over all the actions, so that the
        whole of the opponent's strategy stays in view. Certified values allow for it. By
        default a best response tries each action the more often the less it seems to cost, and
        the other responses use 0.02. With a cap, the default is 0, since exploring uses it up.
    max_exploitability
        Lose no more than this per hand, below the game's value, to any opponent at all.
    fall_back
        Move toward the equilibrium while a best response with no cap is losing.
    resolve_every
        The hands between responses.

    Attributes
    ----------
    model : OpponentModel
    solver : Solver
    response : Response
        What the bot is playing now.
    """

    def __new__(cls, game: Any = None, *arguments: Any, **options: Any) -> Any:
        """A repeated game has a bot of its own."""
        if is_repeated(game):
            return RepeatedBot(game, *arguments, **options)
        return super().__new__(cls)

    def __init__(
        self,
        game: pyspiel.Game,
        player: int,
        *,
        model: OpponentModel | None = None,
        response: Literal["best", "data-biased", "safe"] = "best",
        explore: float | Literal["cheap"] | None = None,
        max_exploitability: float | None = None,
        fall_back: bool = True,
        resolve_every: int = 50,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__()
        self.solver = Solver(game, player=player)
        if model is None:
            model = OpponentModel(game, 1 - player, **settings)
        elif settings or not (
            isinstance(model, OpponentModel)
            and (model.observer, full_name(model.game)) == (player, full_name(game))
        ):
            raise unfit_model(model, game, player, settings)
        self.player, self.model = player, model
        self.resolve_every = whole("resolve_every", resolve_every)
        if explore is None:
            explore = (
                0.0 if max_exploitability is not None else "cheap" if response == "best" else 0.02
            )
        responses: dict[str, Callable[..., Response]] = {
            "data-biased": model.data_biased_response,
            "best": model.best_response,
            "safe": partial(model.safe_response, hands=self.resolve_every),
        }
        if response not in responses:
            raise DriftbandError(f"response is one of {listing(responses)}, not {response!r}.")
        self._respond = partial(
            responses[response], explore=explore, max_exploitability=max_exploitability
        )
        self._random = random.Random(seed)
        self._bankroll = None
        if fall_back and response == "best" and max_exploitability is None:
            self._bankroll = Bankroll(self.solver.game_value, *self.solver.extremes)
        self._informed = self._has_moved = False
        self._learned: list[int] | None = None
        self._resolve()

    def _resolve(self) -> None:
        self._by_share = {1.0: self._respond()}
        self._due = self.model.hands + self.resolve_every
        self._hedge()

    def _hedge(self) -> None:
        self._share = share = self._bankroll.share if self._bankroll else 1.0
        if share not in self._by_share:
            note = f"The response has been losing, so Nash plays {1 - share:.0%} of the hands."
            hedged = self.model.hedged(self._by_share[1.0], share)
            self._by_share[share] = replace(hedged, note=note)
        self.response = self._by_share[share]

    def _settle(self, bankroll: Bankroll, ending: pyspiel.State) -> None:
        responsibility = self._share
        if 0 < responsibility < 1:
            unhedged = self._by_share[1.0].policy
            responsibility *= self.solver.odds_ratio(unhedged, self.response.policy, ending)
        bankroll.settle(ending.player_return(self.player), responsibility)

    def restart(self) -> None:
        """Begin a hand. What has been learned is kept."""
        self._learned = None

    def get_policy(self, state: pyspiel.State) -> list[tuple[int, float]]:
        """Each legal action, with its probability."""
        return list(self.response.policy.action_probabilities(state).items())

    def step_with_policy(self, state: pyspiel.State) -> tuple[list[tuple[int, float]], int]:
        """The policy at this state, and an action drawn from it."""
        policy = self.get_policy(state)
        action = self._random.choices(*zip(*policy, strict=True))[0]
        self._has_moved = True
        self._follow(state, action)
        return policy, action

    def step(self, state: pyspiel.State) -> int:
        """Choose an action."""
        return self.step_with_policy(state)[1]

    def inform_action(self, state: pyspiel.State, player_id: int, action: int) -> None:
        """Hear of another's move, made at `state`."""
        self._informed = True
        if player_id != self.player:
            self._follow(state, action)

    def _follow(self, state: pyspiel.State, action: int) -> None:
        self._learned = None
        # A bot that hears of no other moves would learn only from the hands that it ends itself.
        if self._informed and (after := state.child(action)).is_terminal():
            self.observe(after)
            self._learned = after.history()

    def observe(self, state: pyspiel.State) -> None:
        """Learn from a hand that the bot has just played, unless it has already done so."""
        learned, self._learned = self._learned, None
        if learned is None or learned != state.history():
            self.model.observe(state, own_policy=self.response.policy)
            if self._bankroll:
                self._settle(self._bankroll, state)
            if self.model.hands >= self._due:
                self._resolve()
            elif self._has_moved:  # or else its user plays `response`, and reads it only when due
                self._hedge()
