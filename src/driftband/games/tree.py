"""A whole game, listed once: every way that a hand can end, and what our player then knows."""

import math
import random
from collections import deque
from collections.abc import Hashable, Iterator
from weakref import WeakValueDictionary

import numpy as np
import pyspiel

from driftband.errors import DriftbandError
from driftband.games.infosets import EMPTY, InfoSets

MOST_STATES = 400_000
_LEAST_PROBES, _MOST_PROBES = 25, 4_000
_TREES: "WeakValueDictionary[tuple[int, int], Tree]" = WeakValueDictionary()
_REFUSED: deque[pyspiel.Game] = deque(maxlen=8)


class UnlistedGameError(DriftbandError):
    """The game's tree is too large to list."""


class UnsolvableGameError(DriftbandError):
    """The game is not two-player and zero-sum, or is too large to solve."""


class Tree:
    """The endings of a game, from the side of `player`.

    Listing stops as soon as either side has more than `most_sequences`.

    Attributes
    ----------
    ours, theirs
        The information sets of `player`, and those of everyone else.
    endings
        The number of each ending, by its history.
    chance, payoff, our_last
        For each ending: chance's share of its probability, and our payoff and last sequence.
    their_last
        For each ending, the last sequence of each other player.
    sights
        For each choice of what is revealed, a number per ending; those that look alike share it.
    """

    def __init__(self, game: pyspiel.Game, player: int, most_sequences: float) -> None:
        _refuse_if_huge(game)
        self.game, self.player = game, player
        self.ours, self.theirs = InfoSets(game), InfoSets(game)
        self.endings: dict[tuple[int, ...], int] = {}
        looks: dict[Hashable, int] = {}
        rows: list[tuple[float, ...]] = []
        name = game.get_type().short_name
        for state, chance, last in self._walk():
            self.check_size(most_sequences)
            self.endings[tuple(state.history())] = len(rows)
            payoff = state.player_return(player)
            own = (self.ours.key(state, player), last[player], payoff)
            shown = tuple(self.ours.key(state, p) for p in _showdown(name, state, player))
            sights = [looks.setdefault(look, len(looks)) for look in (own, (own, shown))]
            rows.append((chance, payoff, *sights, *last))
        table = np.array(rows).reshape(len(rows), -1)
        self.chance, self.payoff = table[:, 0], table[:, 1]
        numbers = table[:, 2:].astype(np.int64)
        self.sights = {"none": numbers[:, 0], "showdown": numbers[:, 1]}
        self.our_last = numbers[:, 2 + player]
        self.their_last = np.delete(numbers[:, 2:], player, axis=1)

    def check_size(self, most_sequences: float) -> None:
        """Refuse a game that is too large to solve."""
        if max(self.ours.sequences, self.theirs.sequences) > most_sequences:
            raise UnsolvableGameError(
                f"{self.game} is too large to solve: a player has more than {most_sequences:,} "
                "sequences of moves. An OpponentModel can still track it."
            )

    def _walk(self) -> Iterator[tuple[pyspiel.State, float, tuple[int, ...]]]:
        """Yield each terminal state, with its chance and every player's last sequence."""
        pending = [(self.game.new_initial_state(), 1.0, (EMPTY,) * self.game.num_players())]
        for _ in range(MOST_STATES):
            if not pending:
                return
            state, chance, last = pending.pop()
            if state.is_terminal():
                yield state, chance, last
            elif state.is_chance_node():
                outcomes = reversed(state.chance_outcomes())
                pending += [(state.child(a), chance * p, last) for a, p in outcomes if p > 0]
            else:
                mover = state.current_player()
                sets = self.ours if mover == self.player else self.theirs
                number = sets.enrol(state, last[mover])
                moves = list(enumerate(sets.legal[number], sets.first[number]))
                pending += [
                    (state.child(action), chance, (*last[:mover], sequence, *last[mover + 1 :]))
                    for sequence, action in reversed(moves)
                ]
        raise _too_large(self.game)


def tree_of(game: pyspiel.Game, player: int, *, most_sequences: float = math.inf) -> Tree:
    """The tree, shared between all the models, solvers and bots of a game."""
    # A game's name can omit its rules, as with EFG text, so only the same object shares a tree.
    key = id(game), player
    tree = _TREES.get(key)
    if tree is None:
        if any(game is other for other in _REFUSED):
            raise _too_large(game)
        try:
            tree = _TREES[key] = Tree(game, player, most_sequences)
        except UnlistedGameError:
            _REFUSED.append(game)
            raise
    tree.check_size(most_sequences)
    return tree


def _too_large(game: pyspiel.Game) -> UnlistedGameError:
    return UnlistedGameError(f"{game} has more than {MOST_STATES:,} states, too many to list.")


def _refuse_if_huge(game: pyspiel.Game) -> None:
    """Estimate the size from random hands (Knuth, 1975), so that a refusal is quick."""
    choose, total, squares = random.Random(0).choice, 0, 0
    for probes in range(1, _MOST_PROBES + 1):
        state, width, size = game.new_initial_state(), 1, 0
        while not state.is_terminal():
            actions = state.legal_actions()
            width *= len(actions)
            size += width
            if probes <= _LEAST_PROBES and total + size > 3 * _LEAST_PROBES * MOST_STATES:
                raise _too_large(game)
            state.apply_action(choose(actions))
        total, squares = total + size, squares + size**2
        mean, error = total / probes, math.isqrt(squares - total**2 // probes) / probes
        if probes >= _LEAST_PROBES and mean - 4 * error > MOST_STATES:
            raise _too_large(game)
        if probes >= _LEAST_PROBES and mean < MOST_STATES / 20:
            return


def _showdown(name: str, state: pyspiel.State, player: int) -> list[int]:
    """The others who show their hands at the end, which OpenSpiel's states do not record."""
    if name not in ("kuhn_poker", "leduc_poker", "universal_poker", "liars_dice"):
        return []
    staying = set(range(state.num_players()))
    if name != "liars_dice":
        # Action 0 folds, except that in Kuhn poker it checks until someone has bet.
        facing_bet = name != "kuhn_poker"
        for move in state.full_history():
            if move.player >= 0:
                if move.action == 0 and facing_bet:
                    staying.discard(move.player)
                facing_bet |= move.action == 1
    return sorted(staying - {player}) if len(staying) > 1 else []
