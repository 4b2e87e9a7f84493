"""The opponent model: finished hands in; a policy, bands and responses out."""

from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import polars as pl
import pyspiel

from driftband.core import checks
from driftband.core.drift import Drift
from driftband.core.snapshot import check_like
from driftband.errors import DriftbandError, refusing_damage
from driftband.games.bands import HiddenBands, NoBands
from driftband.games.base import BaseModel, read_saved
from driftband.games.estimator import Estimator
from driftband.games.infosets import MOST_SETS, check_game, full_name, hides_nothing
from driftband.games.noise import Channels, RecentChoiceBands, shown_bands
from driftband.games.policies import AnyPolicy, FixedPolicy
from driftband.games.priors import Prior
from driftband.games.programs import behaviour_limits
from driftband.games.repeated.model import RepeatedModel
from driftband.games.repeated.stage import is_repeated
from driftband.games.responses import Response, Solver
from driftband.games.tree import UnlistedGameError, tree_of
from driftband.games.views import MOST_IDENTIFIED, Sight
from driftband.games.witness import ListedWitness, UnlistedWitness
from driftband.tables import FilePath
from driftband.tables.archive import Archive

_BUFFERED_HANDS = 2048


class OpponentModel(BaseModel):
    """One player's drifting strategy, tracked at every information set.

    Parameters
    ----------
    game
        A finite, turn-based OpenSpiel game with perfect recall. A ``repeated_game`` of a matrix
        game gives a `RepeatedModel` instead.
    player
        The opponent's seat.
    drift
        How far any of the opponent's probabilities can move in a hand, such as ``Drift(1e-5)``.
        Bands on the present, and the safe response, need it. The estimate does not.
    confidence
        The chance that the bands hold at every hand.
    prior
        What to expect at a set with little data: ``"nash"``, ``"uniform"``, a policy, or a
        population as a list of policies or models. The default is Nash where the game can be
        solved, and otherwise uniform.
    reveal
        What our player learns of the others' cards, beyond its own information state and payoff:
        those shown at a ``"showdown"``, ``"none"``, or ``"all"`` of them in every hand.
    channel
        Noise between the action that the opponent chooses and the one that is played: a `Channel`
        over the legal actions, a list with one for each set of legal actions, or a dict by
        information state. `policy` and `table` then describe the choice.
    observer
        Our seat, needed with three players or more.
    record_every
        Keep `table` after every so many hands, for `history`.

    Examples
    --------
    >>> game = pyspiel.load_game("kuhn_poker")
    >>> hand = game.new_initial_state()
    >>> for action in (2, 1, 1, 1):  # we bet with the king, and the queen calls
    ...     hand.apply_action(action)
    >>> opponent = OpponentModel(game, player=1)
    >>> for _ in range(100):
    ...     opponent.observe(hand)
    >>> opponent.policy().to_dict()["1b"][1] > 0.95
    True
    """

    def __new__(cls, game: Any = None, *arguments: Any, **options: Any) -> Any:
        """A repeated game has a model of its own."""
        if is_repeated(game):
            return RepeatedModel(game, *arguments, **options)
        return super().__new__(cls)

    def __init__(
        self,
        game: pyspiel.Game,
        player: int,
        *,
        drift: Drift | None = None,
        confidence: float = 0.95,
        prior: AnyPolicy = None,
        reveal: Literal["showdown", "none", "all"] = "showdown",
        channel: Channels = None,
        observer: int | None = None,
        record_every: int | None = None,
    ) -> None:
        check_game(game, player)
        if reveal not in ("showdown", "none", "all"):
            raise DriftbandError(f"reveal is 'showdown', 'none' or 'all', not {reveal!r}.")
        super().__init__(game, player, drift, confidence, channel, record_every)
        self.reveal = "all" if hides_nothing(game) or game.num_players() == 1 else reveal
        self.observer = self._seat(observer)
        self._name = full_name(game)
        self._listed = self._list_game()
        self._witness = self._listed or UnlistedWitness(game, self.player)
        self._sets = self._witness.sets
        if prior is None and not self._listed:
            prior = "uniform"
        self._prior = Prior(prior, self._sets, self.player, self._noise, lambda: self.solver)
        self._estimator = Estimator(self._sets, self._prior.rows, len(self._prior.members))
        if self._listed:
            self._prior.check_names(self._listed.sight.tree.ours)
            self._noise.check_covers(self._sets, self.player)
            self._estimator.enrol()
        self._bands = self._new_bands()

    def _seat(self, observer: int | None) -> int | None:
        others = [seat for seat in range(self.game.num_players()) if seat != self.player]
        if observer is None and (len(others) < 2 or self.reveal == "all"):
            return others[0] if others else None
        if observer is None or observer not in others:
            raise DriftbandError(
                f"Say whose view to use: observer must be one of the seats {others}, "
                f"not {observer!r}."
            )
        return int(observer)

    def _list_game(self) -> ListedWitness | None:
        if self.observer is None:
            return None
        try:
            sight = Sight(tree_of(self.game, self.observer), self.reveal, self.player)
        except UnlistedGameError as error:
            if self.reveal == "all":
                return None
            raise DriftbandError(
                f"{error} Hidden cards can be weighed only in a listed game. If you have every "
                "hand's cards, pass reveal='all'."
            ) from None
        return ListedWitness(sight, is_hidden=self.reveal != "all")

    def _new_bands(self) -> Any:
        risk = 1 - self.confidence
        if not self._listed or self.reveal == "all":
            sets = zip(self._sets.keys, self._sets.legal, strict=True)
            choices = sum(mover == self.player and len(legal) > 1 for (mover, _), legal in sets)
            choices = choices if self._listed else MOST_SETS
            return shown_bands(self._sets, self.drift, risk, choices, self._noise, self.player)
        if self.game.num_players() > 2:
            return NoBands(self._sets)
        # Half the risk is kept for the one restart that an edited policy can cause.
        return HiddenBands(self._listed.sight, self.drift, risk / 2)

    def observe(self, state: pyspiel.State, *, own_policy: AnyPolicy = None) -> None:
        """Learn from a finished hand. Feed every hand, in order, however it ended.

        Parameters
        ----------
        state
            The terminal state. Only what `reveal` allows is used.
        own_policy
            The policy that we played in this hand. With cards hidden, the bands need it, and
            ignore a hand without it. The estimate is unbiased either way.
        """
        if not isinstance(state, pyspiel.State) or not state.is_terminal():
            raise DriftbandError(
                "observe takes the state at the end of a hand. Play on until state.is_terminal()."
            )
        if (game := state.get_game()) is not self.game and full_name(game) != self._name:
            raise DriftbandError(f"This hand is from {game}, but the model is for {self.game}.")
        self._witness.see(state, own_policy, self.restart_bands)
        self._count_hand()
        if len(self._witness.waiting) == _BUFFERED_HANDS:
            self._flush()

    def _flush(self) -> None:
        if self._witness.waiting:
            views, hands, plans = self._witness.take()
            self._estimator.learn(views, hands)
            self._bands.add(views, hands, self.hands - len(hands), plans)

    def policy(self) -> FixedPolicy:
        """Estimated: the opponent's policy for the next hand. Later hands do not change it."""
        chosen = self._noise.chosen(self._sets, self.player, self._played_behaviour())
        weights = self._estimator.member_weights().copy()
        elsewhere = None if self._listed else partial(self._prior.at, weights)
        return FixedPolicy(self._sets, self.player, chosen, elsewhere)

    def _played_behaviour(self) -> np.ndarray:
        self._flush()
        return self._estimator.behaviour()

    def table(self, *, joint: bool = False) -> pl.DataFrame:
        """A row for each action of each set that has been visited.

        Parameters
        ----------
        joint
            Make the bands hold for all the sets at once, rather than for each. With cards hidden
            they always do.

        Returns
        -------
        The columns ``hand``, ``information_set``, ``action``, ``estimate``, its 90% likely range
        ``estimate_low`` and ``estimate_high``, then the certified ``lower`` and ``upper`` (or, with
        no drift declared, ``recent_lower``, ``recent_upper`` and ``recent_visits``), ``visits``,
        ``identified``, with a drift ``drift_exceeded``, and OpenSpiel's ``action_name``, which is
        null in a game too large to list.
        """
        self._flush()
        return self._tabulate(
            self._sets,
            self._estimator,
            self._bands,
            action_names=self._sets.action_names if self._listed else None,
            joint=joint,
            identified=self._listed.identified() if self._listed else True,
            hidden=self._listed.sight if self._listed and self.reveal != "all" else None,
        )

    def unidentified(self, own_policy: AnyPolicy = None) -> list[str]:
        """The sets whose play no number of hands could reveal, if we go on playing as we do.

        Their estimates rest on the prior, at least in part. Exploring identifies them.

        Parameters
        ----------
        own_policy
            Ask about this policy, instead of all that we have played so far.
        """
        self._flush()
        identified = self._listed.identified(own_policy) if self._listed else None
        if identified is None:
            raise DriftbandError(
                f"{self.game} is too large to work out what is identified. The limit is a listed "
                f"game, with {MOST_IDENTIFIED:,} sequences of moves if cards are hidden."
            )
        numbers = np.unique(
            self._sets.arrays.set_of[~identified & self._sets.belong_to(self.player)]
        )
        return [self._sets.keys[number][1] for number in numbers]

    @cached_property
    def solver(self) -> Solver:
        """Exact values for our player, in a two-player zero-sum game."""
        return Solver(self.game, player=self.observer or 0)

    def _as_played(self) -> FixedPolicy:
        return FixedPolicy(self._sets, self.player, self._played_behaviour())

    def best_response(
        self, *, max_exploitability: float | None = None, explore: float | Literal["cheap"] = 0.0
    ) -> Response:
        """The policy that earns most against the estimate.

        Parameters
        ----------
        max_exploitability
            Lose no more than this per hand, below the game's value, to any opponent at all.
        explore
            At each of our sets, spread this share of the probability over all the actions.
            Without a cap, ``"cheap"`` tries each action the more often the less it seems to cost.
        """
        if max_exploitability is None:
            return self.solver.best_response(self._as_played(), explore=explore)
        return self._trusting("best", 0.0, max_exploitability, checks.number("explore", explore))

    def data_biased_response(
        self, *, caution: float = 0.5, max_exploitability: float | None = None, explore: float = 0.0
    ) -> Response:
        """Trust the estimate where there are data (Johanson and Bowling, 2009).

        At a set with n visits, the opponent is taken to play as estimated with probability
        n / (n + `caution`), and otherwise as is worst for us. See `best_response` for the rest.
        """
        if not 0 < checks.number("caution", caution) < np.inf:
            raise DriftbandError(f"caution is a positive number of visits, not {caution:g}.")
        return self._trusting("data-biased", caution, max_exploitability, explore)

    def hedged(self, response: Response, share: float) -> Response:
        """Play `response` in this share of the hands, and the equilibrium in the rest."""
        return self.solver.hedged(response, checks.probability("share", share), self._as_played())

    def _trusting(self, kind: str, caution: float, cap: float | None, explore: float) -> Response:
        solver, estimate = self.solver, self._as_played()
        visits = self._estimator.visits()
        trust = visits / (visits + caution) if caution else 1.0
        # The margin keeps rounding from making the limits of a set add up to more than 1.
        limits = behaviour_limits(self._sets, estimate.behaviour * trust * (1 - 1e-9))
        return solver.robust_response(
            kind, limits, estimate, max_exploitability=cap, explore=explore
        )

    def safe_response(
        self, *, hands: int = 1, max_exploitability: float | None = None, explore: float = 0.0
    ) -> Response:
        """The best response to the worst opponent inside the joint bands.

        With the model's confidence, every such response that is ever made earns at least its
        `certified_value` in expectation, in each of the next `hands` hands. If the data have
        contradicted the drift, it is a Nash response, with a `note` that says so. See
        `best_response` for the other options.
        """
        if self.drift is None:
            raise DriftbandError(
                "A safe response needs a limit on how fast the opponent changes. Make the model "
                "with drift=Drift(1e-5), say, or Drift(0) for an opponent that never changes."
            )
        solver, estimate = self.solver, self._as_played()
        limits = self._bands.limits(self.hands + checks.whole("hands", hands))
        return solver.robust_response(
            "safe", limits, estimate, max_exploitability=max_exploitability, explore=explore
        )

    def restart_bands(self) -> None:
        """Certify from the next hand on, as after an alarm. Each restart risks a miss afresh."""
        self._flush()
        self._bands = self._new_bands()

    def save(self, path: FilePath) -> None:
        """Write the model atomically, in a versioned format that holds no code."""
        self._flush()
        members, arrays = self._prior.members, self._estimator.arrays() | self._bands.arrays()
        header = {"members": len(members), "needs_prior": not self._listed and members != [None]}
        if self._listed:
            arrays["played"] = self._listed.played()
            header["policy_edited"] = self._listed.watcher.edited
        settings = {"reveal": self.reveal, "observer": self.observer}
        self._write(path, settings, arrays, {"sets": self._sets.table()}, **header)

    @classmethod
    def load(cls, path: FilePath, game: pyspiel.Game, *, prior: AnyPolicy = None) -> Any:
        """Resume a saved model of `game`.

        In a game too large to list, a `prior` of your own must be given again, since it is
        asked about each new set.
        """
        if is_repeated(game):
            return RepeatedModel.load(path, game)
        saved = read_saved(path, game)
        with refusing_damage(path):
            members, needs_prior = saved.header["members"], saved.header["needs_prior"]
            model = cls._as_saved(
                saved, game, prior=prior if needs_prior else ["uniform"] * members
            )
            sets = saved.tables["sets"]
        if needs_prior and (prior is None or len(model._prior.members) != members):
            raise DriftbandError(f"{path} was made with a prior. Pass the same one as prior=.")
        if model._listed and not model._sets.table().equals(sets):
            raise DriftbandError(f"{path} has other information sets than this {game} has.")
        with refusing_damage(path):
            model._restore(saved)
        return model

    def _restore(self, saved: Archive) -> None:
        if self._listed:
            self._listed.restore(saved.arrays["played"], is_edited=saved.header["policy_edited"])
        else:
            self._sets.extend(saved.tables["sets"])
        self.hands = int(check_like(np.array(saved.header["hands"]), np.array(0)))
        self._estimator.restore(saved.arrays)
        self._bands.restore(saved.arrays)
        if saved.version == 1 and isinstance(self._bands, RecentChoiceBands):
            self._bands.begin_with(self._estimator.counts(), self.hands)

    def __repr__(self) -> str:
        return f"<OpponentModel of player {self.player} in {self.game}, after {self.hands:,} hands>"
