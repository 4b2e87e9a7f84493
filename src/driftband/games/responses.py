"""Equilibria, values and responses in two-player zero-sum games."""

from dataclasses import dataclass, replace
from functools import cached_property
from operator import mul
from typing import Literal

import numpy as np
import pyspiel

from driftband.core.checks import number, probability
from driftband.errors import DriftbandError
from driftband.games.infosets import EMPTY, InfoSets, check_game
from driftband.games.policies import AnyPolicy, FixedPolicy, behaviour_of, plan_of
from driftband.games.programs import MOST_SEQUENCES, Sparse, behaviour_limits, maximin
from driftband.games.tree import UnlistedGameError, UnsolvableGameError, tree_of

_CONSTANT_SUM = (pyspiel.GameType.Utility.ZERO_SUM, pyspiel.GameType.Utility.CONSTANT_SUM)
_CHEAP_SHARE, _CHEAP_REGRET = 0.3, 0.02


@dataclass(frozen=True)
class Response:
    """A policy for our player, and what it is worth. Values are our payoff per hand.

    Attributes
    ----------
    kind
        ``"best"``, ``"data-biased"``, ``"safe"`` or ``"nash"``.
    estimated_value
        Estimated: the payoff if the opponent plays as estimated.
    certified_value
        Certified: the expected payoff is at least this. For a safe response, it holds with the
        model's confidence. For the other kinds, it is the payoff against the worst opponent.
    game_value
        The payoff when both play an equilibrium.
    exploitability
        How far below `game_value` the worst opponent could hold this policy.
    note
        Why the response fell back to Nash, in whole or in part, if it did.
    """

    policy: FixedPolicy
    kind: str
    estimated_value: float
    certified_value: float
    game_value: float
    exploitability: float
    note: str | None = None


class Solver:
    """Exact values for one player of a two-player zero-sum game.

    Examples
    --------
    >>> solver = Solver(pyspiel.load_game("kuhn_poker"), player=0)
    >>> round(solver.game_value * 18, 6)
    -1.0
    >>> round(solver.exploitability(solver.nash()), 6)
    0.0
    """

    def __init__(self, game: pyspiel.Game, *, player: int) -> None:
        check_game(game, player)
        if game.num_players() != 2 or game.get_type().utility not in _CONSTANT_SUM:
            raise UnsolvableGameError(
                f"Responses need a two-player zero-sum game, and {game} is not one. "
                "An OpponentModel can still track it."
            )
        try:
            tree = tree_of(game, player, most_sequences=MOST_SEQUENCES)
        except UnlistedGameError as error:
            raise UnsolvableGameError(f"{error} It cannot be solved, only tracked.") from None
        self.game, self.player = game, player
        self._tree, self._ours, self._theirs = tree, tree.ours, tree.theirs
        stakes = tree.chance * tree.payoff
        self._payoffs = Sparse(tree.theirs.sequences, tree.their_last[:, 0], tree.our_last, stakes)
        self.extremes = least, most = float(tree.payoff.min()), float(tree.payoff.max())
        # The linear programs' tolerances are absolute, so they get payoffs from −1 to 1.
        self._middle, self._unit = (most + least) / 2, (most - least) / 2 or 1.0
        scaled = tree.chance * (tree.payoff - self._middle) / self._unit
        self._scaled = replace(self._payoffs, values=scaled)

    @property
    def game_value(self) -> float:
        """Our payoff per hand when both play an equilibrium."""
        return self._equilibrium[1]

    def nash(self, *, explore: float = 0.0) -> FixedPolicy:
        """An equilibrium policy, or the safest one that spreads `explore` over all actions."""
        return self._policy(self._equilibrium[0] if explore == 0 else self._safest(explore)[0])

    def freeze(self, policy: AnyPolicy) -> FixedPolicy:
        """A copy of our policy that cannot change, which a model need not read at every hand."""
        return FixedPolicy(self._ours, self.player, behaviour_of(policy, self._ours))

    def value(self, policy: AnyPolicy, opponent: AnyPolicy) -> float:
        """Our expected payoff per hand."""
        return float(
            plan_of(opponent, self._theirs) @ (self._payoffs @ plan_of(policy, self._ours))
        )

    def exploitability(self, policy: AnyPolicy) -> float:
        """How far below the game's value the worst opponent could hold our policy."""
        losses = -(self._payoffs @ plan_of(policy, self._ours))
        _, worth = _best_reply(self._theirs, losses, np.zeros_like(losses))
        return max(0.0, self.game_value + float(worth[EMPTY]))

    def best_response(
        self, opponent: AnyPolicy, *, explore: float | Literal["cheap"] = 0.0
    ) -> Response:
        """The policy that earns most against `opponent`.

        `explore` is the share of each set's probability that is spread over all its actions.
        ``"cheap"`` tries each action the more often the less it seems to cost.
        """
        plan, sets = plan_of(opponent, self._theirs), self._ours
        payoffs = self._payoffs.transposed(sets.sequences)
        if explore == "cheap":
            stakes = replace(payoffs, values=np.abs(payoffs.values)) @ plan
            floors = _cheap_floors(sets, payoffs @ plan, stakes)
        else:
            floors = probability("explore", explore) / sets.arrays.size
        return self._describe(_best_reply(sets, payoffs @ plan, floors)[0], "best", opponent)

    def robust_response(
        self,
        kind: str,
        limits: Sparse | None,
        estimate: AnyPolicy,
        *,
        max_exploitability: float | None = None,
        explore: float = 0.0,
    ) -> Response:
        """The best response to the worst opponent within `limits`; Nash if there is none."""
        floor = self._floor(max_exploitability, explore)
        solution = None if limits is None else self._maximin(limits, explore, floor)
        if solution is None:
            note = (
                "No opponent fits the bands, so the declared drift is contradicted. This is a "
                "Nash response. Declare a larger drift, or call restart_bands()."
            )
            return replace(self._describe(self._safest(explore)[0], "nash", estimate), note=note)
        response = self._describe(solution[0], kind, estimate)
        return replace(response, certified_value=solution[1]) if kind == "safe" else response

    def hedged(self, response: Response, share: float, opponent: AnyPolicy) -> Response:
        """The policy that follows `response` in this share of the hands, and otherwise Nash."""
        plan = share * plan_of(response.policy, self._ours) + (1 - share) * self._equilibrium[0]
        return self._describe(plan, response.kind if share else "nash", opponent)

    def odds_ratio(self, policy: FixedPolicy, other: FixedPolicy, ending: pyspiel.State) -> float:
        """How many times as likely our moves in a finished hand are under `policy`."""
        last = self._tree.our_last[self._tree.endings[tuple(ending.history())]]
        path = self._ours.path(last)
        return float(policy.behaviour[path].prod() / (other.behaviour[path].prod() or np.inf))

    def opponents_nash(self, tremble: float) -> np.ndarray:
        """The opponent's equilibrium behaviour when both sides slip now and then.

        The slips reach every set, so the play is sensible even where an equilibrium never goes.
        """
        solution = maximin(
            self._scaled.scaled(-1.0).transposed(self._ours.sequences),
            self._theirs,
            self._ours,
            our_limits=_exploring(self._theirs, tremble),
            their_limits=_exploring(self._ours, tremble),
        )
        assert solution is not None
        return self._theirs.arrays.behaviour(solution[0])

    @cached_property
    def _equilibrium(self) -> tuple[np.ndarray, float]:
        return self._safest(0.0)

    def _safest(self, explore: float) -> tuple[np.ndarray, float]:
        solution = self._maximin(_exploring(self._theirs, 0.0), explore, None)
        assert solution is not None
        return solution

    def _maximin(
        self, limits: Sparse, explore: float, floor: float | None
    ) -> tuple[np.ndarray, float] | None:
        solution = maximin(
            self._scaled,
            self._ours,
            self._theirs,
            our_limits=_exploring(self._ours, explore),
            their_limits=limits,
            floor=None if floor is None else (floor - self._middle) / self._unit - 1e-9,
        )
        return solution and (solution[0], solution[1] * self._unit + self._middle)

    def _floor(self, max_exploitability: float | None, explore: float) -> float | None:
        if max_exploitability is None:
            return None
        cap = number("max_exploitability", max_exploitability)
        least = self.game_value - self._safest(explore)[1] if explore else 0.0
        if cap < least:
            remedy = "Raise it, or explore less" if explore else "Raise it"
            raise DriftbandError(
                f"max_exploitability is {cap:g}, but with explore={explore:g} it cannot be below "
                f"{least:.4g}. {remedy}."
            )
        return self.game_value - cap

    def _policy(self, weights: np.ndarray) -> FixedPolicy:
        return FixedPolicy(self._ours, self.player, self._ours.arrays.behaviour(weights))

    def _describe(self, weights: np.ndarray, kind: str, opponent: AnyPolicy) -> Response:
        policy = self._policy(weights)
        gap, value = self.exploitability(policy), self.game_value
        return Response(policy, kind, self.value(policy, opponent), value - gap, value, gap)


def _exploring(sets: InfoSets, explore: float) -> Sparse:
    return behaviour_limits(sets, probability("explore", explore) / sets.arrays.size)


def _best_reply(
    sets: InfoSets, gains: np.ndarray, floors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Backward induction: the best behaviour above `floors`, and what each sequence then earns."""
    worth, behaviour = gains.tolist(), floors.tolist()
    for index in reversed(range(len(sets))):
        span = sets.span(index)
        options = worth[span]
        behaviour[span.start + options.index(max(options))] += 1 - sum(behaviour[span])
        worth[sets.parent[index]] += sum(map(mul, options, behaviour[span]))
    behaviour[EMPTY] = 1
    return np.array(behaviour), np.array(worth)


def _cheap_floors(sets: InfoSets, gains: np.ndarray, stakes: np.ndarray) -> np.ndarray:
    """Floors that fall with the square of an action's regret, as a share of what is at stake."""
    arrays = sets.arrays
    _, worth = _best_reply(sets, gains, np.zeros_like(gains))
    _, at_stake = _best_reply(sets, stakes, 1 / arrays.size)
    regret = np.maximum.reduceat(worth, arrays.starts)[arrays.set_of + 1] - worth
    relative = regret * arrays.size / np.maximum(arrays.totals(at_stake), 1e-300)
    return _CHEAP_SHARE / arrays.size / (1 + relative / _CHEAP_REGRET) ** 2
