"""Next-move log loss on people's rock-paper-scissors: python -m benchmarks.games_rps DATA_FOLDER

The log is Erik Brockbank's. The model of the repeated game is given only the moves. For the other
rows, a context was picked by hand: each round is a hand of a game in which chance deals the
person's previous move and outcome, and the person then moves.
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
    """Each person's rounds that have a move. The context is null if the one before has none."""
    log = pl.read_csv(Path(folder, "games", "rps_brockbank_v2.csv.gz"), infer_schema=False)
    move = pl.col("player_move").replace_strict(MOVES, range(3), default=None)
    outcome = pl.col("player_outcome").replace_strict(OUTCOMES, range(3), default=None)
    rounds = (
        log.filter(pl.col("is_bot").cast(float) == 0)
        .select(
            "game_id",
            context=(3 * move + outcome).shift().over("game_id"),
            move=move,
            other=(move + outcome + 2) % 3,
        )
        .drop_nulls("move")
    )
    return rounds.partition_by("game_id")


def repeated_losses(rounds):
    game = pyspiel.create_repeated_game("matrix_rps", {"num_repetitions": len(rounds)})
    model, match, losses = OpponentModel(game, player=0), game.new_initial_state(), []
    for context, move, other in rounds["context", "move", "other"].rows():
        if context is not None:
            losses.append(-np.log(model.forecast()[move]))
        if other is not None:
            match.apply_actions([move, other])
            model.observe(match)
    return losses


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
    game, logs = context_game(), people(folder)
    everyone = [rounds["context", "move"].drop_nulls().rows() for rounds in logs]
    unaided = [loss for rounds in logs for loss in repeated_losses(rounds)]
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
        "driftband, as a repeated game, each person alone": np.mean(unaided),
        "driftband, with that context, and the earlier people as its population": np.mean(pooled),
        "driftband, with that context, each person alone": np.mean(alone),
        "Best exponential average and prior, in hindsight": min(grid.values()),
        "All-history counts, with the best prior in hindsight": min(grid[1, s] for s in strengths),
    }
    print_table(["Predictor", "Log loss"], ((name, f"{loss:.3f}") for name, loss in rows.items()))


if __name__ == "__main__":
    main(sys.argv[1])
