"""What our player sees of a hand, and what that can tell about the opponent."""

from functools import cached_property

import numpy as np

from driftband.games.infosets import InfoSets, ragged, spans
from driftband.games.programs import Sparse
from driftband.games.tree import Tree
from driftband.kernels.game.layout import Views

MOST_IDENTIFIED = 3_000
_MOST_CONFUSED, _PRIOR_VISITS = 1_500, 3.0


def views_of(sets: InfoSets, explanations: list[dict[tuple[int, ...], float]]) -> Views:
    """Views from their explanations: the others' last sequences, each with its chance."""
    paths = [
        [move for last in lasts for move in sets.path(last)]
        for view in explanations
        for lasts in view
    ]
    chance = np.array([chance for view in explanations for chance in view.values()], float)
    return Views(np.cumsum([0, *map(len, explanations)], dtype=np.int64), chance, *ragged(paths))


def _products_within_sets(set_of: np.ndarray, behaviour: np.ndarray) -> np.ndarray:
    return (set_of[:, None] == set_of) * np.outer(behaviour, behaviour)


class Sight:
    """The endings of a listed game, grouped into the views that our player can tell apart.

    A view v has probability x[ours[v]] · Σ chance · y[last], over its explanations, where x and y
    are the players' realisation plans. Our own policy is a known factor, so it cannot bias a
    likelihood.
    """

    def __init__(self, tree: Tree, reveal: str, opponent: int) -> None:
        self.tree = tree
        endings = [tree.our_last[:, None], tree.their_last]
        if reveal == "all":
            seat = opponent - (opponent > tree.player)
            endings[1] = tree.their_last[:, seat : seat + 1]
        looks = np.hstack(endings) if reveal == "all" else tree.sights[reveal]
        _, examples, view_of = np.unique(looks, axis=0, return_index=True, return_inverse=True)
        self.view_of = dict(zip(tree.endings, view_of.tolist(), strict=True))
        self.ours = tree.our_last[examples]
        self._explanations: list[dict[tuple[int, ...], float]] = [{} for _ in examples]
        for view, lasts, chance in zip(
            view_of.tolist(), map(tuple, endings[1].tolist()), tree.chance.tolist(), strict=True
        ):
            self._explanations[view][lasts] = self._explanations[view].get(lasts, 0) + chance
        self.views = views_of(tree.theirs, self._explanations)
        self._last_asked: tuple[bytes, np.ndarray | None] = b"", None

    @cached_property
    def gauges(self) -> tuple[Sparse, Sparse]:
        """The averages of y that views measure, in a two-player game.

        Views whose explanations have the same proportions measure the same *gauge*, a·y with
        a ≥ 0 summing to 1. Returns the rows a, and the matrix that takes a number per view to a
        number per gauge, weighted by each view's chance.
        """
        numbers: dict[tuple[tuple[int, float], ...], int] = {}
        gauge_of, masses, entries = [], [], []
        for view in self._explanations:
            masses.append(sum(view.values()))
            shares = sorted((last, chance / masses[-1]) for (last,), chance in view.items())
            key = tuple((last, round(share, 12)) for last, share in shares)
            if key not in numbers:
                entries += [(len(numbers), last, share) for last, share in shares]
                numbers[key] = len(numbers)
            gauge_of.append(numbers[key])
        rows, columns, values = map(np.array, zip(*entries, strict=True))
        count = len(numbers)
        pooling = Sparse(count, np.array(gauge_of), np.arange(len(masses)), np.array(masses))
        return Sparse(count, rows, columns, values), pooling

    def identified(self, played: np.ndarray) -> np.ndarray | None:
        """Whether each sequence's probability is fixed by the odds of the views that we allow.

        `played` marks our sequences. Returns None where the game is too large to tell.
        """
        if played.tobytes() != self._last_asked[0]:
            self._last_asked = played.tobytes(), self._identified(played)
        return self._last_asked[1]

    def _identified(self, played: np.ndarray) -> np.ndarray | None:
        """Test whether its gradient lies in the span of the views', at a generic behaviour."""
        arrays, views = self.tree.theirs.arrays, self.views
        count = len(arrays.size)
        allowed = np.flatnonzero(played[self.ours])
        explanations, _ = spans(views.explanations[allowed], views.explanations[allowed + 1])
        if len(explanations) == len(allowed):
            moves, _ = spans(views.moves[explanations], views.moves[explanations + 1])
            taken = np.bincount(views.sequences[moves], minlength=count)
            return (arrays.totals(taken) > 0) | (arrays.size == 1)
        if count > MOST_IDENTIFIED:
            return None
        behaviour = arrays.behaviour(np.random.default_rng(0).uniform(1, 2, count))
        # Each set's probabilities sum to 1, which is known without any view.
        gram = _products_within_sets(arrays.set_of, behaviour)
        gram += self._shares(behaviour)[1].only(played[self.ours]).gram(count)
        values, vectors = np.linalg.eigh(gram)
        return (vectors[:, values < 1e-12 * values[-1]] ** 2).sum(axis=1) < 1e-9

    def _shares(self, behaviour: np.ndarray) -> tuple[np.ndarray, Sparse]:
        """Each view's odds but for our own moves, and given it, the chance of each sequence."""
        views = self.views
        _, view = spans(views.explanations[:-1], views.explanations[1:])
        _, explanation = spans(views.moves[:-1], views.moves[1:])
        logs = np.bincount(explanation, np.log(behaviour[views.sequences]), len(view))
        odds = views.chance * np.exp(logs)
        totals = np.bincount(view, odds)
        shares = (odds / totals[view])[explanation]
        return totals, Sparse(len(totals), view[explanation], views.sequences, shares)

    def variance_factors(self, behaviour: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """How many times each probability's variance exceeds what it would be with cards shown.

        This compares the Fisher information of the two, for the lines that we played in the views
        `seen`. In a large game, it leaves out how sets are confused with each other.
        """
        arrays, count = self.tree.theirs.arrays, len(behaviour)
        odds, shares = self._shares(behaviour)
        expected = odds * np.bincount(self.ours, seen)[self.ours]
        expected /= np.bincount(self.ours, odds)[self.ours]
        shares = shares.only(expected > 0)
        expected = expected[expected > 0]
        visits = arrays.totals(shares.transposed(count) @ expected)
        first = arrays.starts[arrays.set_of[shares.columns] + 1]
        siblings, move = spans(first, first + arrays.size[shares.columns])
        slopes = shares.values[move] * ((siblings == shares.columns[move]) - behaviour[siblings])
        scores = Sparse(shares.height, shares.rows[move], siblings, slopes).merged(count)
        scores, shown = scores.scaled(np.sqrt(expected)), behaviour * (1 - behaviour) + 1e-12
        if count > _MOST_CONFUSED:
            information = np.bincount(scores.columns, scores.values**2, count) / shown
            return np.maximum((visits + _PRIOR_VISITS) / (information + _PRIOR_VISITS), 1)
        covariance = np.linalg.inv(scores.gram(count) + np.diag(_PRIOR_VISITS * behaviour))
        # From the logarithms of a set's weights to its probabilities.
        moved = np.diag(behaviour) - _products_within_sets(arrays.set_of, behaviour)
        variance = (moved @ covariance * moved).sum(axis=1)
        return np.maximum(variance * (visits + _PRIOR_VISITS) / shown, 1)
