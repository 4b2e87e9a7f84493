"""The iterated prisoner's dilemma: python -m benchmarks.games_dilemma

Each opponent is the chance that it cooperates after each pair of moves, its own first.
"""

import random

import numpy as np
import pyspiel

from benchmarks.timing import print_table
from driftband.games import AdaptiveBot

PAYOFFS = np.array(pyspiel.load_matrix_game("matrix_pd").row_utilities())
LENGTHS, SEEDS = (20, 200, 1000), 10
OPPONENTS = {
    "Tit for tat": [[1, 0], [1, 0]],
    "Tit for tat that slips 5% of the time": [[0.95, 0.05], [0.95, 0.05]],
    "Always cooperates": [[1, 1], [1, 1]],
    "Always defects after the first round": [[0, 0], [0, 0]],
    "Win stay, lose shift": [[1, 0], [0, 1]],
    "A coin": [[0.5, 0.5], [0.5, 0.5]],
    "Never forgives": [[1, 0], [0, 0]],
}


def match(cooperates, rounds, seed):
    """Our mean payoff, and the share of rounds in which we cooperate."""
    game = pyspiel.create_repeated_game("matrix_pd", {"num_repetitions": rounds})
    bot, state, draw, theirs = (
        AdaptiveBot(game, 0, seed=seed + SEEDS),
        game.new_initial_state(),
        random.Random(seed),
        0,
    )
    while not state.is_terminal():
        ours = bot.step(state)
        state.apply_actions([ours, theirs])
        theirs = int(draw.random() >= cooperates[theirs][ours])
    return state.returns()[0] / rounds, 1 - np.mean(state.history()[::2])


def best(cooperates, rounds):
    """The mean payoff of the best play by one who knows the opponent."""
    chances, later = np.array(cooperates), np.zeros(2)  # by their move in the next round
    for _ in range(rounds):
        later = (PAYOFFS.T + chances * later[0] + (1 - chances) * later[1]).max(axis=1)
    return later[0] / rounds


def rows():
    for name, cooperates in OPPONENTS.items():
        cells = []
        for rounds in LENGTHS:
            payoff, share = np.mean([match(cooperates, rounds, s) for s in range(SEEDS)], axis=0)
            cells.append(f"{payoff:.2f} of {best(cooperates, rounds):.2f}; {share:.0%}")
        yield name, *cells


if __name__ == "__main__":
    print_table(["Opponent", *(f"{rounds:,} rounds" for rounds in LENGTHS)], rows())
