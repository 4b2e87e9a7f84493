"""The matrix game that is repeated."""

from functools import lru_cache

import numpy as np
import pyspiel

from driftband.errors import DriftbandError
from driftband.games.infosets import check_seat
from driftband.games.responses import Solver
from driftband.kernels.game.repeated import layout as index
from driftband.kernels.game.repeated.layout import OURS, THEIRS, Rules

MOST_ACTIONS = 64


def is_repeated(game: object) -> bool:
    """Whether this is one of OpenSpiel's ``repeated_game``s."""
    return isinstance(game, pyspiel.Game) and game.get_type().short_name == "repeated_game"


class Stage:
    """One round of a repeated game, whose sides are the opponent, at `seat`, and us.

    Attributes
    ----------
    names
        Each side's actions.
    payoffs
        Each side's, by its own action and then the other's.
    """

    def __init__(self, game: pyspiel.Game, seat: int) -> None:
        check_seat(game, seat)
        root, seats = game.new_initial_state(), (seat, 1 - seat)
        legal = [root.legal_actions(player) for player in range(game.num_players())]
        if len(legal) != 2 or any(actions != list(range(len(actions))) for actions in legal):
            raise DriftbandError(f"{game} does not repeat a matrix game of two players.")
        if (most := max(map(len, legal))) > MOST_ACTIONS:
            raise DriftbandError(
                f"A player of {game} has {most:,} actions, and the limit in a repeated game is "
                f"{MOST_ACTIONS}. Merge or drop some."
            )
        rewards = np.array([[_rewards(root, [a, b]) for b in legal[1]] for a in legal[0]])
        by_seat = rewards[..., 0], rewards[..., 1].T
        self.payoffs = [by_seat[player] for player in seats]
        self.names = [[root.action_to_string(p, a) for a in legal[p]] for p in seats]
        # OpenSpiel's own test is not relative, so it calls any game of tiny payoffs zero-sum.
        self.is_zero_sum = bool(np.ptp(rewards.sum(axis=2)) <= 1e-9 * np.ptp(by_seat[0]))

    def rules(self) -> Rules:
        """The game as the kernels take it."""
        theirs, ours = self.payoffs[THEIRS].shape
        payoffs = np.zeros((2, size := max(theirs, ours), size), np.float32)
        for side, own in enumerate(self.payoffs):
            payoffs[side, : len(own), : own.shape[1]] = self.scaled(own, side)
        their_answer, our_answer = (own.argmax(axis=0) for own in self.payoffs)
        maps = np.zeros((index.LEVELS + 2, size), np.int64)
        maps[0], maps[index.THEIR_ANSWER, :ours] = range(size), their_answer
        maps[index.OUR_ANSWER, :theirs] = our_answer
        for level in range(1, index.LEVELS):
            maps[level, :theirs] = their_answer[our_answer[maps[level - 1, :theirs]]]
        return Rules((theirs, ours), payoffs, maps)

    def scaled(self, payoffs: np.ndarray | float, side: int) -> np.ndarray:
        """A side's payoffs, on a scale where its least is −1 and its greatest 1."""
        own = self.payoffs[side]
        return 2 * (payoffs - own.min()) / (np.ptp(own) or 1.0) - 1

    def safest(self) -> tuple[list[float], float]:
        """Our maximin mix of actions, and what it secures: in a zero-sum game, the value."""
        return _safest(tuple(map(tuple, self.payoffs[OURS].tolist())))


def _rewards(root: pyspiel.State, actions: list[int]) -> list[float]:
    state = root.clone()
    state.apply_actions(actions)
    return state.rewards()


@lru_cache(maxsize=16)
def _safest(payoffs: tuple[tuple[float, ...], ...]) -> tuple[list[float], float]:
    matrix = pyspiel.create_matrix_game(payoffs, np.negative(payoffs).tolist())
    solver = Solver(pyspiel.convert_to_turn_based(matrix), player=0)
    return solver.nash().behaviour[1:].tolist(), solver.game_value
