"""Policies, as OpenSpiel objects and as arrays over sequences."""

from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pyspiel
from open_spiel.python.policy import Policy, TabularPolicy, UniformRandomPolicy

from driftband.errors import DriftbandError
from driftband.games.infosets import EMPTY, InfoSets

# An OpenSpiel policy (Python or C++), or {information state: {action: probability}}.
AnyPolicy = Any

_TOLERANCE = 1e-5
_SIMULTANEOUS = int(pyspiel.PlayerId.SIMULTANEOUS)
# Seeding a generator for each policy would cost more than the estimate does.
_SAMPLER = np.random.RandomState()


class FixedPolicy(Policy):
    """An OpenSpiel policy for one player, which never changes.

    Models and solvers return these. `Solver.freeze` makes one from any other policy.
    """

    def __init__(
        self,
        sets: InfoSets,
        player: int,
        behaviour: np.ndarray,
        elsewhere: Callable[[pyspiel.State], dict[int, float]] | None = None,
    ) -> None:
        super().__init__(sets.game, [player], _SAMPLER)
        self.sets, self.behaviour, self._elsewhere = sets, behaviour, elsewhere
        behaviour.flags.writeable = False

    def action_probabilities(
        self, state: pyspiel.State, player_id: int | None = None
    ) -> dict[int, float]:
        """The probability of each legal action."""
        player = state.current_player() if player_id is None else player_id
        if player == _SIMULTANEOUS:
            player = self.player_ids[0]
        if player != self.player_ids[0]:
            raise DriftbandError(
                f"This policy is for player {self.player_ids[0]}, and was asked for player "
                f"{player}. Check the seats."
            )
        key = self.sets.key(state, player)
        number = self.sets.numbers.get(key)
        if number is not None and self.sets.first[number] < len(self.behaviour):
            return self._row(number)
        if self._elsewhere is None:
            raise DriftbandError(f"Player {player} has no move at {key[1]!r} in {self.game}.")
        return self._elsewhere(state)

    def to_dict(self) -> dict[str, dict[int, float]]:
        """``{information state: {action: probability}}``."""
        return {
            name: self._row(number)
            for number, (player, name) in enumerate(self.sets.keys)
            if player == self.player_ids[0] and self.sets.first[number] < len(self.behaviour)
        }

    def to_tabular(self, states: Any = None) -> TabularPolicy:
        """A table for the whole game, in which the other players move uniformly."""
        table = TabularPolicy(self.game, states=states)
        for row, state in zip(table.action_probability_array, table.states, strict=True):
            if state.current_player() in self.player_ids:
                chances = self.action_probabilities(state)
                row[list(chances)] = list(chances.values())
        return table

    def _row(self, number: int) -> dict[int, float]:
        chances = self.behaviour[self.sets.span(number)].tolist()
        return dict(zip(self.sets.legal[number], chances, strict=True))


def ask(policy: AnyPolicy, state: pyspiel.State, name: str) -> list[float]:
    """A policy's probabilities for the legal actions of a state, checked."""
    legal = state.legal_actions()
    chances = _look_up(policy, state, name)
    row = [float(chances.get(action, 0)) for action in legal]
    if not (abs(sum(row) - 1) <= _TOLERANCE and min(row) >= 0):
        raise DriftbandError(
            f"At {name!r} the policy gives {chances}, which is not a distribution over the legal "
            f"actions {legal}. Make the probabilities sum to 1."
        )
    return row


def _look_up(policy: AnyPolicy, state: pyspiel.State, name: str) -> dict[int, float]:
    try:
        if hasattr(policy, "action_probabilities"):
            return policy.action_probabilities(state)
        if isinstance(policy, Mapping):
            return dict(policy[name])
    except (LookupError, pyspiel.SpielError):
        raise DriftbandError(
            f"The policy has no entry for player {state.current_player()} at {name!r}. "
            "Check that it is for this game and this player."
        ) from None
    except TypeError:
        if not isinstance(policy, Mapping):
            raise
    raise DriftbandError(
        "A policy is an OpenSpiel Policy, or {information state: {action: probability}}, "
        f"not {policy!r:.200}."
    )


def behaviour_of(policy: AnyPolicy, sets: InfoSets) -> np.ndarray:
    """A policy's probability for every sequence."""
    if isinstance(policy, FixedPolicy) and policy.sets is sets:
        return policy.behaviour
    rows = (ask(policy, sets.state(n), name) for n, (_, name) in enumerate(sets.keys))
    return sets.arrays.behaviour(np.array([1.0, *chain.from_iterable(rows)]))


def plan_of(policy: AnyPolicy, sets: InfoSets) -> np.ndarray:
    """A policy's realisation plan."""
    return sets.arrays.plan(behaviour_of(policy, sets))


_UNCHANGING = (FixedPolicy, UniformRandomPolicy, pyspiel.TabularPolicy, pyspiel.UniformPolicy)


class PolicyWatcher:
    """Gives our realisation plan at each hand, without reading the whole policy each time.

    A policy can be edited in place, so its identity proves nothing. A table is compared byte by
    byte. Any other is checked at the sets that the hand went through; once one is found `edited`,
    such policies are read in full for every hand.
    """

    def __init__(self, sets: InfoSets) -> None:
        self.edited = False
        self._sets = sets
        self._policy: AnyPolicy = None
        self._contents = b""
        self._answers: list[dict[int, float]] = []
        self._plan = np.zeros(0)
        self._lookup: dict[str, int] | None = None
        self._cells = (np.zeros(0, int), np.zeros(0, int))

    def catches_edit(self, policy: AnyPolicy, last: int) -> bool:
        """Whether the hand that ended with our sequence `last` is the first to show an edit."""
        if not self._answers or policy is not self._policy or self.edited:
            return False
        sets = self._sets
        while last != EMPTY and not self.edited:
            number = sets.set_of[last]
            answer = _look_up(policy, sets.state(number), sets.keys[number][1])
            self.edited, last = answer != self._answers[number], sets.parent[number]
        return self.edited

    def plan(self, policy: AnyPolicy) -> np.ndarray:
        """The plan: the same object as before, if the policy is the same."""
        kind, sets = type(policy), self._sets
        if kind is TabularPolicy:
            contents = policy.action_probability_array.tobytes()
            if contents != self._contents or policy.state_lookup is not self._lookup:
                self._plan = sets.arrays.plan(self._read_table(policy))
                self._policy, self._contents, self._answers = policy, contents, []
        elif policy is not self._policy or (self.edited and kind not in _UNCHANGING):
            if not np.array_equal(plan := plan_of(policy, sets), self._plan):
                self._plan = plan
            self._policy, self._contents, self._answers = policy, b"", []
            if kind not in _UNCHANGING and not self.edited:
                names = enumerate(name for _, name in sets.keys)
                self._answers = [dict(_look_up(policy, sets.state(n), name)) for n, name in names]
        return self._plan

    def _read_table(self, policy: TabularPolicy) -> np.ndarray:
        arrays = self._sets.arrays
        if policy.state_lookup is not self._lookup:
            behaviour_of(policy, self._sets)  # refuses a table that lacks one of our sets
            rows = np.array([policy.state_lookup[name] for _, name in self._sets.keys], int)
            self._cells = rows[arrays.set_of[1:]], arrays.action[1:]
            self._lookup, self._contents = policy.state_lookup, b""
        values = np.append(1.0, policy.action_probability_array[self._cells])
        if values.min() >= 0 and np.abs(arrays.totals(values) - 1).max() <= _TOLERANCE:
            return arrays.behaviour(values)
        return behaviour_of(policy, self._sets)  # names the faulty set
