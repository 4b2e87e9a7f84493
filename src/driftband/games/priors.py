"""What to expect of an opponent at a set with little data."""

from collections.abc import Callable, Mapping

import numpy as np
import pyspiel

from driftband.errors import DriftbandError
from driftband.games.infosets import InfoSets
from driftband.games.noise import Noise
from driftband.games.policies import AnyPolicy, FixedPolicy, ask
from driftband.games.responses import Solver
from driftband.games.tree import UnsolvableGameError

_TREMBLE = 0.02
# In a larger game, trembles make the equilibrium ten times as slow to find.
_MOST_TREMBLING = 6_000


class Prior:
    """One policy for `player`, or a population of them. A member that is None is uniform."""

    def __init__(
        self,
        prior: AnyPolicy,
        sets: InfoSets,
        player: int,
        noise: Noise,
        solver: Callable[[], Solver],
    ) -> None:
        self._sets, self._player, self._noise = sets, player, noise
        self.members = self._members(prior, solver)

    def _members(self, prior: AnyPolicy, solver: Callable[[], Solver]) -> list[AnyPolicy]:
        if prior is None:
            try:
                return self._members("nash", solver)
            except UnsolvableGameError:
                return [None]
        if isinstance(prior, list | tuple) and prior:
            return [member for each in prior for member in self._members(each, solver)]
        if callable(getattr(prior, "policy", None)):  # another model
            return [prior.policy()]
        if isinstance(prior, Mapping) or hasattr(prior, "action_probabilities"):
            return [prior]
        if isinstance(prior, str) and prior.lower() == "nash":
            tremble = _TREMBLE if self._sets.sequences <= _MOST_TREMBLING else 0.0
            return [FixedPolicy(self._sets, self._player, solver().opponents_nash(tremble))]
        if isinstance(prior, str) and prior.lower() == "uniform":
            return [None]
        raise DriftbandError(
            f"prior is 'nash', 'uniform', a policy, or a list of policies or models, not {prior!r}."
        )

    def check_names(self, ours: InfoSets) -> None:
        """Refuse a dict that names a set which neither side of a listed game has."""
        for member in self.members:
            if isinstance(member, Mapping):
                self._sets.check_names("prior", member.keys() - {name for _, name in ours.keys})

    def rows(self, numbers: range) -> np.ndarray:
        """For the latest sets: a row per sequence, as played, and a column per member."""
        sets, first, columns = self._sets, self._sets.first[numbers.start], []
        for member in self.members:
            if isinstance(member, FixedPolicy) and member.sets is sets:
                columns.append(member.behaviour[first:].tolist())
            else:
                columns.append([p for number in numbers for p in self._row(member, number)])
        rows = np.array(columns).T
        for number in numbers if self._noise else ():
            if sets.keys[number][0] == self._player:
                block = rows[sets.first[number] - first : sets.span(number).stop - first]
                block[:] = self._noise.matrix(sets.keys[number][1], sets.legal[number]) @ block
        return rows

    def _row(self, member: AnyPolicy, number: int) -> list[float]:
        (mover, name), size = self._sets.keys[number], len(self._sets.legal[number])
        if mover != self._player or not _covers(member, name):
            return [1 / size] * size
        return ask(member, self._sets.state(number), name)

    def at(self, weights: np.ndarray, state: pyspiel.State) -> dict[int, float]:
        """The members' weighted play at a set that has not been met."""
        _, name = self._sets.key(state, self._player)
        legal = state.legal_actions()
        uniform = [1 / len(legal)] * len(legal)
        rows = [ask(m, state, name) if _covers(m, name) else uniform for m in self.members]
        return dict(zip(legal, (weights @ rows).tolist(), strict=True))


def _covers(member: AnyPolicy, name: str) -> bool:
    """Whether a member has an entry for a set. A dict may leave some out."""
    return member is not None and (not isinstance(member, Mapping) or name in member)
