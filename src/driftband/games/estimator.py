"""The arrays behind the estimate, which grow as information sets are met."""

from collections.abc import Callable, Mapping

import numpy as np

from driftband.games.infosets import InfoSets
from driftband.kernels import game_estimate as kernel
from driftband.kernels.game_estimate import Layout, Tallies, Views

_NOTHING = np.zeros(0, np.int64)
_NO_VIEWS = Views(np.zeros(1, np.int64), np.zeros(0), np.zeros(1, np.int64), _NOTHING)
# No prior rules an action out.
_PRIOR_NOISE = 0.02


class Estimator:
    """The estimated behaviour at each of `sets`.

    `priors` gives, for a range of sets, an array with a row per sequence and a column for each
    of the `members` policies.
    """

    def __init__(self, sets: InfoSets, priors: Callable[[range], np.ndarray], members: int) -> None:
        self._sets, self._priors = sets, priors
        self._known = self._units = self._rows = 0
        self._most_actions = 1
        self._groups: dict[tuple[int, ...], tuple[int, int]] = {}
        self.layout = Layout(_NOTHING, np.zeros((0, 6), np.int64), np.ones((1, members)))
        sizes = (kernel.VARIANTS, kernel.MEMBERS - kernel.RECENT, members)
        self.tallies = Tallies(
            counts=np.zeros((0, kernel.WINDOWS)),
            touched=_NOTHING,
            own_weights=np.zeros((0, 1 + kernel.FADING)),
            weights=np.concatenate([np.full(size, 1 / size) for size in sizes]),
            restarts=np.zeros(kernel.RESTARTS, np.int64),
            leads=np.zeros(kernel.FADING),
            clock=np.array([0, 8], np.int64),
        )

    def learn(self, views: Views, hands: np.ndarray) -> None:
        """Take in hands, given as numbers of `views`."""
        self.enrol()
        moves = views.moves[views.explanations[hands + 1]] - views.moves[views.explanations[hands]]
        self._run(views, hands, _NOTHING, np.zeros(0), int(moves.max(initial=0)))

    def behaviour(self) -> np.ndarray:
        """The probability of each sequence's action, for the next hand."""
        self.enrol()
        behaviour = np.ones(self._sets.sequences)
        self._run(_NO_VIEWS, _NOTHING, np.arange(self._known), behaviour, 0)
        return behaviour

    def visits(self) -> np.ndarray:
        """Each set's visits so far. With cards hidden, they are expected values."""
        self.enrol()
        places, sequences = self.layout.sets[: self._known], np.arange(1, self._sets.sequences)
        set_of = self._sets.arrays.set_of[1:]
        rows = sequences - places[set_of, 0] + places[set_of, 3]
        return np.bincount(set_of, self.tallies.counts[rows, 0], self._known)

    def member_weights(self) -> np.ndarray:
        """How well each of the prior's policies fits, as weights that sum to 1."""
        return self.tallies.weights[kernel.MEMBERS :]

    def arrays(self) -> dict[str, np.ndarray]:
        """What `restore` needs."""
        self.enrol()
        used = {"counts": self._rows, "touched": self._units, "own_weights": self._units}
        learned = {name: a[: used.get(name)] for name, a in self.tallies._asdict().items()}
        return learned | {"priors": self.layout.priors[: self._sets.sequences]}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Go on from saved arrays. The sets must be the saved ones."""
        self.enrol(arrays["priors"][1:])
        self.layout = self.layout._replace(priors=arrays["priors"])
        self.tallies = Tallies(*(arrays[name] for name in Tallies._fields))

    def _run(
        self, views: Views, hands: np.ndarray, wanted: np.ndarray, out: np.ndarray, moves: int
    ) -> None:
        kernel.learn_then_predict(
            self.tallies, self.layout, views, hands, wanted, out, moves, self._most_actions
        )

    def enrol(self, priors: np.ndarray | None = None) -> None:
        """Make room for the sets met since the last call."""
        sets, new = self._sets, range(self._known, len(self._sets))
        if not new:
            return
        first, units = sets.first[new.start], self._units
        if priors is None:
            sizes = np.array([len(sets.legal[number]) for number in sets.set_of[first:]])
            priors = (1 - _PRIOR_NOISE) * self._priors(new) + _PRIOR_NOISE / sizes[:, None]
        places = [self._place(number) for number in new]
        self.layout = Layout(
            _written(self.layout.set_of, first, np.array(sets.set_of[first:])),
            _written(self.layout.sets, new.start, np.array(places)),
            _written(self.layout.priors, first, priors),
        )
        own = np.append(1 - kernel.LOCAL, np.full(kernel.FADING, kernel.LOCAL / kernel.FADING))
        self.tallies = self.tallies._replace(
            counts=_grown(self.tallies.counts, self._rows),
            touched=_grown(self.tallies.touched, self._units),
            own_weights=_written(
                self.tallies.own_weights, units, np.tile(own, (self._units - units, 1))
            ),
        )
        self._known = new.stop

    def _place(self, number: int) -> tuple[int, ...]:
        size = len(legal := self._sets.legal[number])
        self._most_actions = max(self._most_actions, size)
        group = self._sets.keys[number][0], self._sets.facing[number], *legal
        if group not in self._groups:
            self._groups[group] = self._new_unit(kernel.GROUP_ROWS + 2 * size)
        return self._sets.first[number], size, *self._new_unit(size), *self._groups[group]

    def _new_unit(self, rows: int) -> tuple[int, int]:
        self._units += 1
        self._rows += rows
        return self._units - 1, self._rows - rows


def _grown(array: np.ndarray, length: int) -> np.ndarray:
    """The array, with room for `length` rows. Growing by half keeps the copying linear."""
    if length <= len(array):
        return array
    grown = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


def _written(array: np.ndarray, start: int, rows: np.ndarray) -> np.ndarray:
    array = _grown(array, start + len(rows))
    array[start : start + len(rows)] = rows
    return array
