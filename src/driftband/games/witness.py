"""What finished hands show our player, kept until the estimate and the bands take them in."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyspiel

from driftband.core.snapshot import check_like
from driftband.errors import DriftbandError
from driftband.games.infosets import EMPTY, InfoSets
from driftband.games.policies import AnyPolicy, PolicyWatcher, plan_of
from driftband.games.views import Sight, views_of
from driftband.kernels.game.layout import Views

#: The views, each hand's number among them, and our plan in each hand where it is known.
Hands = tuple[Views, np.ndarray, list[Any]]


class UnlistedWitness:
    """In a game too large to list, every card is shown, and `sets` are numbered as they are met."""

    def __init__(self, game: pyspiel.Game, opponent: int) -> None:
        self.sets, self._opponent = InfoSets(game), opponent
        self.waiting: list[int] = []

    def see(
        self, ending: pyspiel.State, own_policy: AnyPolicy, on_edit: Callable[[], None]
    ) -> None:
        """Enrol the opponent's sets along a hand, and keep its last sequence."""
        state, last = self.sets.game.new_initial_state(), EMPTY
        for action in ending.history():
            if state.current_player() == self._opponent:
                number = self.sets.enrol(state, last)
                last = self.sets.first[number] + self.sets.legal[number].index(action)
            state.apply_action(action)
        self.waiting.append(last)

    def take(self) -> Hands:
        """The hands that are waiting."""
        lasts, self.waiting = self.waiting, []
        return views_of(self.sets, [{(last,): 1.0} for last in lasts]), np.arange(len(lasts)), []


class ListedWitness:
    """In a listed game, a hand is one of the views of a `Sight`, and our own policy matters."""

    def __init__(self, sight: Sight, *, is_hidden: bool) -> None:
        self.sight, self.sets, self._ours = sight, sight.tree.theirs, sight.tree.ours
        self.watcher = PolicyWatcher(self._ours)
        self.waiting: list[int] = []
        self._plans: list[np.ndarray | None] = []
        self._is_hidden = is_hidden
        self._played = np.zeros(self._ours.sequences, bool)
        self._own_policy: AnyPolicy = None

    def see(
        self, ending: pyspiel.State, own_policy: AnyPolicy, on_edit: Callable[[], None]
    ) -> None:
        """Keep a hand. If it shows that our policy was edited in place, call `on_edit` first."""
        view, plan = self.sight.view_of.get(tuple(ending.history()), -1), None
        if view < 0:
            raise DriftbandError(f"The moves {ending.history()} are no hand of {self.sets.game}.")
        if own_policy is not None and self._is_hidden:
            last = self.sight.ours.item(view)
            if shows_edit := self.watcher.catches_edit(own_policy, last):
                on_edit()
            plan = self.watcher.plan(own_policy)
            if not plan.item(last):
                raise DriftbandError(
                    f"own_policy never makes the moves that player {self.sight.tree.player} made "
                    f"in {ending.history()}. Pass the policy that was played, with its exploring."
                )
            if shows_edit:  # it was picked by how it went, so it is no fair trial
                plan = None
        self._own_policy = own_policy
        self.waiting.append(view)
        self._plans.append(plan)

    def take(self) -> Hands:
        """The hands that are waiting."""
        hands, plans = np.array(self.waiting), self._plans
        self.waiting, self._plans = [], []
        self._played[self.sight.ours[hands]] = True
        for plan in {id(plan): plan for plan in plans if plan is not None}.values():
            self._played |= plan > 0
        return self.sight.views, hands, plans

    def played(self) -> np.ndarray:
        """Our sequences that the hands taken so far ended on, or that our policies allowed."""
        # With cards shown, our policy matters only to what is identified, so it is read late.
        if self._own_policy is not None and not self._is_hidden:
            self._played |= plan_of(self._own_policy, self._ours) > 0
        return self._played

    def identified(self, own_policy: AnyPolicy = None) -> np.ndarray | None:
        """`Sight.identified` under this policy, or else under all that we have played."""
        if own_policy is not None:
            return self.sight.identified(plan_of(own_policy, self._ours) > 0)
        return self.sight.identified(self._ours.arrays.with_ancestors(self.played()))

    def restore(self, played: np.ndarray, *, is_edited: bool) -> None:
        """Go on from a saved model."""
        self._played, self.watcher.edited = check_like(played, self._played), is_edited
