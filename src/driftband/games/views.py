"""What our player sees of a hand, and what that can tell about the opponent."""

from functools import cached_property

import numpy as np

from driftband.games.infosets import InfoSets, ragged, spans
from driftband.games.programs import Sparse
from driftband.games.tree import Tree
from driftband.kernels.game.layout import Views

MOST_IDENTIFIED = 3_000


def views_of(sets: InfoSets, explanations: list[dict[tuple[int, ...], float]]) -> Views:
    """Views from their explanations: the others' last sequences, each with its chance."""
    paths = [
        [move for last in lasts for move in sets.path(last)]
        for view in explanations
        for lasts in view
    ]
    chance = np.array([chance for view in explanations for chance in view.values()], float)
    return Views(np.cumsum([0, *map(len, explanations)], dtype=np.int64), chance, *ragged(paths))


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
        explanations, view = spans(views.explanations[allowed], views.explanations[allowed + 1])
        moves, explanation = spans(views.moves[explanations], views.moves[explanations + 1])
        sequences = views.sequences[moves]
        if len(explanations) == len(allowed):
            return (arrays.totals(np.bincount(sequences, minlength=count)) > 0) | (arrays.size == 1)
        if count > MOST_IDENTIFIED:
            return None
        behaviour = arrays.behaviour(np.random.default_rng(0).uniform(1, 2, count))
        logs = np.bincount(explanation, np.log(behaviour[sequences]), len(explanations))
        odds = views.chance[explanations] * np.exp(logs)
        slopes = (odds / np.bincount(view, odds)[view])[explanation]
        # Each set's probabilities sum to 1, which is known without any view.
        gram = (arrays.set_of[:, None] == arrays.set_of) * np.outer(behaviour, behaviour)
        cuts = np.flatnonzero(np.diff(view[explanation])) + 1
        for places, row in zip(np.split(sequences, cuts), np.split(slopes, cuts), strict=True):
            np.add.at(gram, np.ix_(places, places), np.outer(row, row))
        values, vectors = np.linalg.eigh(gram)
        return (vectors[:, values < 1e-12 * values[-1]] ** 2).sum(axis=1) < 1e-9
