"""The arrays behind the estimate, which grow as information sets are met."""

from collections.abc import Callable, Mapping

import numpy as np

from driftband.core.snapshot import check_like
from driftband.games.infosets import InfoSets
from driftband.games.views import Sight
from driftband.kernels.game import layout as index
from driftband.kernels.game.estimate import learn_then_predict, reconsider
from driftband.kernels.game.layout import Layout, Tallies, Views

_NOTHING = np.zeros(0, np.int64)
_NO_VIEWS = Views(_NOTHING, np.zeros(0), _NOTHING, _NOTHING)
_NO_SPREAD = np.zeros((2, 0))
# No prior rules an action out.
_PRIOR_NOISE = 0.02
# The experts' own noise shows in how they differ, so not all of it is added again.
_WITHIN_SHARE = 0.5


class Estimator:
    """The estimated behaviour at each of `sets`.

    `priors` gives, for a range of sets, an array with a row per sequence and a column for each
    of the `members` policies.
    """

    def __init__(self, sets: InfoSets, priors: Callable[[range], np.ndarray], members: int) -> None:
        self._sets, self._priors = sets, priors
        self._known = self._units = self._rows = 0
        self._most_actions = 1
        self._seen = _NOTHING
        self._groups: dict[tuple[int, ...], tuple[int, int]] = {}
        self.layout = Layout(_NOTHING, np.zeros((0, 6), np.int64), np.ones((1, members)))
        sizes = (index.VARIANTS, index.MEMBERS - index.RECENT, members)
        self.tallies = Tallies(
            counts=np.zeros((0, index.WINDOWS)),
            touched=_NOTHING,
            own_weights=np.zeros((0, 1 + index.FADING)),
            weights=np.concatenate([np.full(size, 1 / size) for size in sizes]),
            restarts=np.zeros(index.RESTARTS, np.int64),
            leads=np.zeros(index.FADING),
            clock=np.array([0, 8], np.int64),
        )

    def learn(self, views: Views, hands: np.ndarray) -> None:
        """Take in hands, given as numbers of `views`. Ambiguous views must keep their numbers."""
        self.enrol()
        moves = views.moves[views.explanations[hands + 1]] - views.moves[views.explanations[hands]]
        ambiguous = len(views.chance) >= len(views.explanations)
        if ambiguous and not len(self._seen):
            self._seen = np.zeros(len(views.explanations) - 1, np.int64)
        room = int(moves.max()), self._most_actions
        while len(hands):
            due = (
                _hands_to_review(int(self.tallies.clock[index.HANDS])) if ambiguous else len(hands)
            )
            learn_then_predict(
                self.tallies, self.layout, views, hands[:due], np.zeros(0), _NO_SPREAD, room
            )
            if ambiguous:
                np.add.at(self._seen, hands[:due], 1)
                if due <= len(hands):
                    self._review(views)
            hands = hands[due:]

    def _review(self, views: Views) -> None:
        totals = self.counts()
        starts = np.append(self._sets.arrays.starts, len(totals))
        reconsider(totals, starts, views, self._seen, self.behaviour())
        self.tallies.counts[self._sequence_rows(), 0] = totals[1:]

    def _sequence_rows(self) -> np.ndarray:
        """The row of counts for each sequence but the empty one."""
        places = self.layout.sets[self._sets.arrays.set_of[1:]]
        return np.arange(1, self._sets.sequences) - places[:, 0] + places[:, 3]

    def behaviour(self, spread: np.ndarray = _NO_SPREAD) -> np.ndarray:
        """The probability of each sequence's action, for the next hand."""
        self.enrol()
        behaviour = np.ones(self._sets.sequences)
        room = 1, self._most_actions
        learn_then_predict(self.tallies, self.layout, _NO_VIEWS, _NOTHING, behaviour, spread, room)
        return behaviour

    def behaviour_and_spread(self, sight: Sight | None) -> tuple[np.ndarray, ...]:
        """`behaviour`, each probability's variance, and 1 ÷ the visits that it rests on."""
        between, within = spread = np.zeros((2, self._sets.sequences))
        behaviour = self.behaviour(spread)
        if sight and len(self._seen):
            within *= sight.variance_factors(behaviour, self._seen)
        within = np.minimum(_WITHIN_SHARE * within, 1 / 3)
        return behaviour, between + (behaviour * (1 - behaviour)).clip(0) * within, within

    def counts(self) -> np.ndarray:
        """How often each sequence has been played. With cards hidden, they are expected values."""
        self.enrol()
        return np.append(0.0, self.tallies.counts[self._sequence_rows(), 0])

    def visits(self) -> np.ndarray:
        """For each sequence, its set's visits so far."""
        return self._sets.arrays.totals(self.counts())

    def member_weights(self) -> np.ndarray:
        """How well each of the prior's policies fits, as weights that sum to 1."""
        return self.tallies.weights[index.MEMBERS :]

    def arrays(self) -> dict[str, np.ndarray]:
        """What `restore` needs."""
        self.enrol()
        used = {"counts": self._rows, "touched": self._units, "own_weights": self._units}
        learned = {name: a[: used.get(name)] for name, a in self.tallies._asdict().items()}
        return learned | {"priors": self.layout.priors[: self._sets.sequences], "seen": self._seen}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Go on from saved arrays. The sets must be the saved ones."""
        self.enrol(arrays["priors"][1:])
        for name, blank in (self.arrays() | {"seen": arrays["seen"].astype(np.int64)}).items():
            check_like(arrays[name], blank, least=-np.inf if name in ("leads", "counts") else 0)
        # Only a group's rows hold residuals, which may be negative.
        played = arrays["counts"][self._sequence_rows()]
        check_like(played, played)
        self.layout = self.layout._replace(priors=arrays["priors"])
        self._seen = arrays["seen"]
        self.tallies = Tallies(*(arrays[name] for name in Tallies._fields))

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
        own = np.append(1 - index.ALONE, np.full(index.FADING, index.ALONE / index.FADING))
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
            self._groups[group] = self._new_unit(index.GROUP_ROWS + 2 * size)
        return self._sets.first[number], size, *self._new_unit(size), *self._groups[group]

    def _new_unit(self, rows: int) -> tuple[int, int]:
        self._units += 1
        self._rows += rows
        return self._units - 1, self._rows - rows


def _hands_to_review(hands: int) -> int:
    """How far off the next batch EM is. There are four as the hands double, so they cost little."""
    gap = max(32, 1 << max(hands.bit_length() - 3, 0))
    return gap - hands % gap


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
