"""Information sets, and the numbering of their actions."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import polars as pl
import pyspiel

from driftband.errors import DriftbandError, listing

MOST_SETS = 1_000_000
EMPTY = 0  # the sequence of a player who has not moved yet

_Type = pyspiel.GameType
_SCHEMA = pl.Schema(
    {
        "player": pl.Int64(),
        "name": pl.String(),
        "legal": pl.List(pl.Int64),
        "parent": pl.Int64(),
        "facing": pl.Int64(),
    }
)


def check_game(game: pyspiel.Game, player: int) -> None:
    """Refuse a game that has no turns or no information sets, or a player who is not in it."""
    if not isinstance(game, pyspiel.Game):
        raise DriftbandError(f"game must come from pyspiel.load_game(...), and is {game!r}.")
    kind = game.get_type()
    if kind.dynamics != _Type.Dynamics.SEQUENTIAL:
        raise DriftbandError(
            f"{game} is not played in turns. If its moves are simultaneous, "
            "use pyspiel.convert_to_turn_based(game), or repeat a matrix game with repeated_game."
        )
    if kind.chance_mode == _Type.ChanceMode.SAMPLED_STOCHASTIC:
        raise DriftbandError(
            f"{game} does not record its chance moves, so no hand can be replayed."
        )
    if not kind.provides_information_state_string and not hides_nothing(game):
        raise DriftbandError(f"{game} does not name its information sets, so none can be tracked.")
    check_seat(game, player)


def check_seat(game: pyspiel.Game, player: int) -> None:
    """Refuse a player who is not in the game."""
    if not isinstance(player, int | np.integer) or not 0 <= player < game.num_players():
        raise DriftbandError(
            f"{game} has players 0 to {game.num_players() - 1}, and no player {player!r}."
        )


def full_name(game: pyspiel.Game) -> str:
    """A game's name with all its parameters, whether or not they were left at their defaults."""
    parameters = ",".join(f"{k}={v}" for k, v in sorted(game.get_parameters().items()))
    return f"{game.get_type().short_name}({parameters})"


def hides_nothing(game: pyspiel.Game) -> bool:
    """Whether every player always sees the whole history."""
    return game.get_type().information == _Type.Information.PERFECT_INFORMATION


class InfoSets:
    """Information sets, numbered as they are met.

    Each legal action of each set is a *sequence*. They are numbered from 1, set by set, so a
    policy is one array. Under perfect recall, a set follows one sequence of its player: its
    parent, which always has a lower number.
    """

    def __init__(self, game: pyspiel.Game) -> None:
        self.game = game
        self.numbers: dict[tuple[int, str], int] = {}
        self.keys: list[tuple[int, str]] = []
        self.legal: list[tuple[int, ...]] = []
        self.first: list[int] = []
        self.parent: list[int] = []
        self.facing: list[int] = []
        self.set_of: list[int] = [-1]
        self.histories: list[list[int]] = []
        self._states: dict[int, pyspiel.State] = {}
        self._named = game.get_type().provides_information_state_string

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def sequences(self) -> int:
        """How many sequences there are, with the empty one."""
        return len(self.set_of)

    def key(self, state: pyspiel.State, player: int) -> tuple[int, str]:
        """What tells this player's sets apart."""
        name = state.information_state_string(player) if self._named else state.history_str()
        return player, name

    def enrol(self, state: pyspiel.State, parent: int) -> int:
        """The number of the set to move in `state`, which follows the sequence `parent`."""
        key = self.key(state, state.current_player())
        number = self.numbers.get(key)
        if number is None:
            moves = (move.action for move in reversed(state.full_history()) if move.player >= 0)
            legal = tuple(state.legal_actions())
            return self.add(key, legal, parent, next(moves, -1), state.history())
        if self.parent[number] != parent:
            raise DriftbandError(
                f"{self.game} lacks perfect recall: at {key[1]!r}, player {key[0]} has forgotten "
                "earlier moves. Use a version of the game with perfect recall."
            )
        return number

    def add(
        self,
        key: tuple[int, str],
        legal: tuple[int, ...],
        parent: int,
        facing: int,
        history: list[int],
    ) -> int:
        """Number a new set. `history` leads to one of its states, whose last move is `facing`."""
        number = len(self)
        if number == MOST_SETS:
            raise DriftbandError(
                f"A model holds at most {MOST_SETS:,} information sets. Start a new one."
            )
        self.numbers[key] = number
        self.keys.append(key)
        self.legal.append(legal)
        self.first.append(self.sequences)
        self.parent.append(parent)
        self.facing.append(facing)
        self.set_of += [number] * len(self.legal[-1])
        self.histories.append(history)
        vars(self).pop("arrays", None)
        return number

    def span(self, number: int) -> slice:
        """The sequences of a set."""
        return slice(self.first[number], self.first[number] + len(self.legal[number]))

    def state(self, number: int) -> pyspiel.State:
        """One state of a set, to ask a policy about."""
        if number not in self._states:
            state = self.game.new_initial_state()
            for action in self.histories[number]:
                state.apply_action(action)
            self._states[number] = state
        return self._states[number]

    def path(self, sequence: int) -> list[int]:
        """A sequence and those that lead to it, latest first, without forced moves."""
        path = []
        while sequence != EMPTY:
            number = self.set_of[sequence]
            if len(self.legal[number]) > 1:
                path.append(sequence)
            sequence = self.parent[number]
        return path

    def belong_to(self, player: int) -> np.ndarray:
        """Which sequences are this player's, rather than a third player's."""
        return np.array([-1, *(mover for mover, _ in self.keys)])[self.arrays.set_of + 1] == player

    def check_names(self, option: str, names: Iterable[str]) -> None:
        """Refuse names that are no information state in this game."""
        known = [name for _, name in self.keys]
        if not set(names) <= set(known):
            raise DriftbandError(
                f"{option} names {listing(sorted(set(names) - set(known), key=str), most=6)}, but "
                f"the opponent's information sets are {listing(known, most=6)}."
            )

    def table(self) -> pl.DataFrame:
        """A row per set, for saving."""
        columns = [*zip(*self.keys, strict=True)] or [(), ()]
        return pl.DataFrame([*columns, self.legal, self.parent, self.facing], _SCHEMA, orient="col")

    def extend(self, table: pl.DataFrame) -> None:
        """Number the sets of a saved `table`. No policy can be asked about these."""
        for player, name, legal, parent, facing in table.iter_rows():
            self.add((player, name), tuple(legal), parent, facing, [])

    @cached_property
    def action_names(self) -> pl.Series:
        """OpenSpiel's name for each sequence's action, in a listed game."""
        names = [""]
        for number, (player, _) in enumerate(self.keys):
            names += (self.state(number).action_to_string(player, a) for a in self.legal[number])
        return pl.Series(names)

    @cached_property
    def arrays(self) -> "SequenceArrays":
        """The same structure, for work on whole policies."""
        return SequenceArrays(self)


class SequenceArrays:
    """For each sequence: its set, its action, its parent, its set's size and its depth."""

    def __init__(self, sets: InfoSets) -> None:
        self.set_of = np.array(sets.set_of)
        self.action = np.array([-1, *(action for legal in sets.legal for action in legal)])
        self.starts = np.array([EMPTY, *sets.first])
        self.parent = np.array([EMPTY, *sets.parent])[self.set_of + 1]
        self.size = np.diff(self.starts, append=sets.sequences)[self.set_of + 1]
        depth = [0]
        for parent in self.parent[1:].tolist():
            depth.append(depth[parent] + 1)
        self.depth = np.array(depth)
        self._levels = [np.flatnonzero(self.depth == d) for d in range(1, max(depth) + 1)]

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each sequence, the sum of `values` over its set."""
        return np.add.reduceat(values, self.starts)[self.set_of + 1]

    def plan(self, behaviour: np.ndarray) -> np.ndarray:
        """The realisation plan: for each sequence, the product of the probabilities along it."""
        plan = behaviour.copy()
        for level in self._levels:
            plan[level] *= plan[self.parent[level]]
        return plan

    def with_ancestors(self, marked: np.ndarray) -> np.ndarray:
        """The marked sequences, and those that lead to them."""
        marked = marked.copy()
        for level in reversed(self._levels):
            marked[self.parent[level[marked[level]]]] = True
        return marked

    def behaviour(self, weights: np.ndarray) -> np.ndarray:
        """Weights, such as a plan, scaled to sum to 1 in each set; uniform where all are 0."""
        weights = np.maximum(weights, 0)
        totals = self.totals(weights)
        return np.divide(weights, totals, out=1 / self.size, where=totals > 1e-12)


def ragged(rows: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Rows of unequal length as offsets and values: row i is values[offsets[i]:offsets[i + 1]]."""
    offsets = np.cumsum([0, *map(len, rows)], dtype=np.int64)
    return offsets, np.array([value for row in rows for value in row], dtype=np.int64)


def spans(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every index of several ranges, and the range that each came from."""
    lengths = stops - starts
    source = np.repeat(np.arange(len(starts)), lengths)
    return np.arange(len(source)) + (stops - lengths.cumsum())[source], source
