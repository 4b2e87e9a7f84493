"""Next-move log loss on people's rock-paper-scissors: python -m benchmarks.games_rps DATA_FOLDER

The log is Erik Brockbank's. Each round is a hand of a game in which chance deals the person's
previous move and outcome, and the person then moves.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pyspiel

from benchmarks.timing import print_table
from driftband.games import OpponentModel

MOVES, OUTCOMES = ("rock", "paper", "scissors"), ("win", "tie", "loss")
CONTEXTS = len(MOVES) * len(OUTCOMES)


def context_game():
    deal = " ".join(f'"{c}" 1/{CONTEXTS}' for c in range(CONTEXTS))
    lines = ['EFG 2 R "Next move" { "person" "bot" } ""', f'c "" 1 "" {{ {deal} }} 0']
    for context in range(CONTEXTS):
        lines.append(f'p "" 1 {context + 1} "{context}" {{ "rock" "paper" "scissors" }} 0')
        lines += [f't "" {3 * context + move + 1} "" {{ 0.0 0.0 }}' for move in range(3)]
    return pyspiel.load_efg_game("\n".join(lines))


def people(folder):
    """Each person's rounds as (context, move), where both it and the one before have a move."""
    log = pl.read_csv(Path(folder, "games", "rps_brockbank_v2.csv.gz"), infer_schema=False)
    move = pl.col("player_move").replace_strict(MOVES, range(3), default=None)
    outcome = pl.col("player_outcome").replace_strict(OUTCOMES, range(3), default=None)
    rounds = (
        log.filter(pl.col("is_bot").cast(float) == 0)
        .select("game_id", context=(3 * move + outcome).shift().over("game_id"), move=move)
        .drop_nulls()
    )
    return [part.drop("game_id").rows() for part in rounds.partition_by("game_id")]


def model_losses(game, rounds, prior):
    decisions = [
        game.new_initial_state().child(c) for c in game.new_initial_state().legal_actions()
    ]
    model, losses = OpponentModel(game, player=0, prior=prior, reveal="all"), []
    for context, move in rounds:
        state = decisions[context]
        action = state.legal_actions()[move]
        losses.append(-np.log(model.policy().action_probabilities(state)[action]))
        model.observe(state.child(action))
    return losses, model.policy()


def average_loss(everyone, keep, strength):
    """An exponential average per person and context, shrunk toward the whole log's rates."""
    rates = np.zeros((CONTEXTS, 3))
    np.add.at(rates, tuple(np.concatenate(everyone).T), 1)
    prior, losses = (strength * rates / rates.sum(axis=1, keepdims=True)).tolist(), []
    for rounds in everyone:
        counts = [[0.0] * 3 for _ in range(CONTEXTS)]
        for context, move in rounds:
            row = counts[context]
            losses.append((row[move] + prior[context][move]) / (sum(row) + strength))
            counts[context] = [count * keep + (m == move) for m, count in enumerate(row)]
    return -np.log(losses).mean()


def main(folder):
    game, everyone = context_game(), people(folder)
    alone = [loss for rounds in everyone for loss in model_losses(game, rounds, "uniform")[0]]
    pooled, population = [], ["uniform"]
    for rounds in everyone:
        losses, policy = model_losses(game, rounds, population)
        pooled += losses
        population.append(policy)
    strengths = (0.5, 1, 1.5, 2, 3, 5)
    grid = {pair: average_loss(everyone, *pair) for pair in product((0.8, 0.9, 0.95, 1), strengths)}
    print(f"{len(everyone)} people, {len(alone):,} moves\n")
    rows = {
        "driftband, with the earlier people as its population": np.mean(pooled),
        "driftband, each person alone": np.mean(alone),
        "Best exponential average and prior, in hindsight": min(grid.values()),
        "All-history counts, with the best prior in hindsight": min(grid[1, s] for s in strengths),
    }
    print_table(["Predictor", "Log loss"], ((name, f"{loss:.3f}") for name, loss in rows.items()))


if __name__ == "__main__":
    main(sys.argv[1])
