"""Drifting opponents, and a fast dealer of finished hands. The benchmarks use them too."""

from functools import cache

import numpy as np
import pyspiel

from driftband.games.policies import FixedPolicy, behaviour_of
from driftband.games.tree import tree_of

KUHN, LEDUC = "kuhn_poker", "leduc_poker(suit_isomorphism=True)"


class Table:
    """A game in which we sit at `seat`. Policies are arrays with a probability per sequence."""

    def __init__(self, name, seat=0):
        self.game, self.seat = pyspiel.load_game(name), seat
        self.tree = tree_of(self.game, seat)
        self.ours, self.theirs = self.tree.ours, self.tree.theirs
        self.states = [self.replay(history) for history in self.tree.endings]
        # OpenSpiel's own equilibrium, which is not the one that the model's prior uses.
        cfr = pyspiel.CFRPlusSolver(self.game)
        for _ in range(300):
            cfr.evaluate_and_update_policy()
        nash = cfr.tabular_average_policy()
        self.nash = behaviour_of(nash, self.theirs)
        self.exploring = 0.8 * behaviour_of(nash, self.ours) + 0.2 / self.ours.arrays.size

    def replay(self, history):
        state = self.game.new_initial_state()
        for action in history:
            state.apply_action(action)
        return state

    def our_policy(self, behaviour):
        return FixedPolicy(self.ours, self.seat, behaviour.copy())

    def their_policy(self, behaviour):
        return FixedPolicy(self.theirs, 1 - self.seat, behaviour.copy())

    def odds(self, ours, theirs):
        """The probability of each ending."""
        x, y = self.ours.arrays.plan(ours), self.theirs.arrays.plan(theirs)
        return self.tree.chance * x[self.tree.our_last] * y[self.tree.their_last[:, 0]]

    def value(self, ours, theirs):
        return self.odds(ours, theirs) @ self.tree.payoff

    def deal(self, ours, theirs, hands, rng):
        """The numbers of `hands` endings."""
        totals = self.odds(ours, theirs).cumsum()
        return np.searchsorted(totals, rng.random(hands) * totals[-1], side="right")

    def heavy(self, move):
        """Half Nash, and half always making `move` where it is legal, or else checking."""
        always = np.ones(self.theirs.sequences)
        for number, legal in enumerate(self.theirs.legal):
            if self.game.get_type().short_name == "kuhn_poker":
                facing_bet = self.theirs.keys[number][1].endswith("b")
                action = {"fold": 0, "call": int(facing_bet), "raise": 1}[move]
            else:
                action = ("fold", "call", "raise").index(move)
            always[self.theirs.span(number)] = np.equal(legal, action if action in legal else 1)
        return (self.nash + always) / 2

    def random(self, rng):
        """Half Nash, and half an unrelated random choice at each set."""
        return (self.nash + self.theirs.arrays.behaviour(rng.gamma(0.5, size=len(self.nash)))) / 2

    def path(self, name, rng):
        """The opponent's behaviour, as a function of the share of the match played."""
        if name == "smooth":
            return _through([self.nash, self.heavy("call"), self.heavy("raise")])
        if name == "flip":
            return _spells([self.heavy("call"), self.heavy("fold")] * 3)
        if name == "static":
            return _spells([self.random(rng)])
        if name == "wander":
            return _through([self.random(rng) for _ in range(4)])
        if name == "jumps":
            return _spells([self.random(rng) for _ in range(5)])
        assert name == "few sets"
        base, other, arrays = self.random(rng), self.random(rng), self.theirs.arrays
        moving = (rng.permutation(len(self.theirs) + 1) <= len(self.theirs) / 5)[arrays.set_of + 1]
        return _through([base, np.where(moving, other, base)] * 3)


def _through(stops):
    def behaviour(share):
        leg, part = divmod(min(share, 1 - 1e-9) * (len(stops) - 1), 1)
        return (1 - part) * stops[int(leg)] + part * stops[int(leg) + 1]

    return behaviour


def _spells(stops):
    return lambda share: stops[min(int(share * len(stops) + 1e-9), len(stops) - 1)]


table = cache(Table)
