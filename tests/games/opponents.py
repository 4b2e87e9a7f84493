"""Drifting opponents, and a fast dealer of finished hands. The benchmarks use them too."""

from functools import cache

import numpy as np
import pyspiel

from driftband import Drift
from driftband.games import OpponentModel, Solver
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

    def deal_along(self, ours, path, rng):
        """An ending for each column of `path`, and our expected payoff in each of those hands."""
        reach = self.tree.chance * self.ours.arrays.plan(ours)[self.tree.our_last]
        odds = reach[:, None] * self.theirs.arrays.plan(path)[self.tree.their_last[:, 0]]
        totals = odds.cumsum(axis=0)
        endings = (totals <= rng.random(path.shape[1]) * totals[-1]).sum(axis=0)
        return endings, self.tree.payoff @ odds

    def feed(self, model, ours, theirs, hands, rng):
        policy = self.our_policy(ours)
        for ending in self.deal(ours, theirs, hands, rng):
            model.observe(self.states[ending], own_policy=policy)
        return model

    def toward(self, start, target, rate, hands):
        """The next `hands` behaviours, as each set moves toward `target` at the full `rate`."""
        distance = self.theirs.arrays.totals(np.abs(target - start)) / 2
        share = np.minimum(rate * np.arange(1, hands + 1) / np.maximum(distance, 1e-12)[:, None], 1)
        return start[:, None] + share * (target - start)[:, None]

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


def safe_match(
    table, *, reveal, rate, opponent, hands, seed, every=250, explore=0.1, declared=None
):
    """Play safe responses. Returns the least of expected − certified value, and the last one.

    A "static" opponent keeps still. One that "swings" runs at full speed between two styles. One
    that "flees" lets us settle, and then runs at full speed toward its best response to us.
    """
    rng = np.random.default_rng(seed)
    drift = Drift(rate if declared is None else declared)
    model = OpponentModel(table.game, 1 - table.seat, drift=drift, reveal=reveal)
    adversary = Solver(table.game, player=1 - table.seat)
    now, least = table.heavy("call"), np.inf
    for start in range(0, hands, every):
        response = model.safe_response(hands=every, explore=explore)
        target = now
        if opponent == "swings":
            target = table.heavy(("fold", "call")[4 * start // hands % 2])
        elif opponent == "flees" and start >= hands / 3:
            reply = adversary.best_response(response.policy).policy
            target = behaviour_of(reply, table.theirs)
        path = table.toward(now, target, rate, every)
        endings, values = table.deal_along(response.policy.behaviour, path, rng)
        for ending in endings:
            model.observe(table.states[ending], own_policy=response.policy)
        now, least = path[:, -1], min(least, values.min() - response.certified_value)
    return least, response
