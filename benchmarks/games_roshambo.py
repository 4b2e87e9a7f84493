"""Rock-paper-scissors against OpenSpiel's 43 RoShamBo bots: python -m benchmarks.games_roshambo

An argument sets the matches a bot, which are 20 by default, or is ``speed`` to time throws alone.
Every match has 1,000 throws and new bots. The bots use the C library's generator, which is not
seeded, so the returns vary a little from run to run.
"""

import sys
import time

import numpy as np
import pyspiel

from benchmarks.timing import Row, print_rows, print_table
from driftband.games import AdaptiveBot

THROWS = pyspiel.ROSHAMBO_NUM_THROWS
GAME = pyspiel.load_game(f"repeated_game(stage_game=matrix_rps(),num_repetitions={THROWS})")
ONE_SHOT = pyspiel.convert_to_turn_based(pyspiel.load_game("matrix_rps"))
BOTS = sorted(pyspiel.roshambo_bot_names())
# Settings were chosen on the first, third, fifth… of these alone.
TUNING, HELD_OUT = slice(0, None, 2), slice(1, None, 2)


def driftband(seat, seed):
    return AdaptiveBot(GAME, seat, seed=seed)


def greenberg(seat, seed):
    return pyspiel.make_roshambo_bot(seat, "greenberg")


class OneShot:
    """The default bot of the one-shot game, which takes each throw for a hand on its own."""

    def __init__(self, seat, seed):
        self.seat, self.bot = seat, AdaptiveBot(ONE_SHOT, seat, seed=seed)

    def step(self, state):
        root = ONE_SHOT.new_initial_state()
        if history := state.history():
            self.bot.observe(root.child(history[-2]).child(history[-1]))
        return self.bot.step(root.child(0) if self.seat else root)  # the first move is hidden


def match(make, name, seed):
    """Our return, and the seconds that our bot took, its making included. Seats alternate."""
    seat, state = seed % 2, GAME.new_initial_state()
    theirs, start = pyspiel.make_roshambo_bot(1 - seat, name), time.perf_counter()
    ours = make(seat, seed)
    seconds = time.perf_counter() - start
    while not state.is_terminal():
        start = time.perf_counter()
        moves = [ours.step(state)]
        seconds += time.perf_counter() - start
        moves.insert(1 - seat, theirs.step(state))
        state.apply_actions(moves)
    return state.returns()[seat], seconds


def returns(make, matches):
    """A row for each bot, and a column for each match."""
    seeds = np.arange(len(BOTS) * matches).reshape(-1, matches).tolist()
    return np.array(
        [
            [match(make, name, seed)[0] for seed in own]
            for name, own in zip(BOTS, seeds, strict=True)
        ]
    )


def summary(label, results):
    means = results.mean(axis=1)
    errors = results.std(axis=1, ddof=1) / np.sqrt(results.shape[1])
    cells = [
        f"{means[part].mean():.1f} ± {np.linalg.norm(errors[part]) / len(means[part]):.1f}"
        for part in (slice(None), TUNING, HELD_OUT)
    ]
    worst = means.argmin()
    return label, *cells, f"{-means[worst]:.1f} ± {errors[worst]:.1f} ({BOTS[worst]})"


def rows():
    ours, theirs = (
        np.mean([min(match(make, name, seed)[1] for seed in range(3)) for name in BOTS[::6]])
        for make in (driftband, greenberg)
    )
    job = "a throw of rock-paper-scissors"
    yield Row("games", "single update", job, ours / THROWS, "Greenberg", theirs / THROWS)


def main(matches):
    players = {"driftband": driftband, "Greenberg": greenberg, "driftband, one-shot game": OneShot}
    results = {label: returns(make, matches) for label, make in players.items()}
    header = ["Bot", "All 43 bots", "The 22 tuned on", "The 21 held out", "Worst mean loss"]
    print_table(header, (summary(*pair) for pair in results.items()))
    means = np.array([result.mean(axis=1) for result in results.values()]).round().astype(int)
    print_table(["Against", *players], zip(BOTS, *means, strict=True))


if __name__ == "__main__":
    if sys.argv[1:] == ["speed"]:
        print_rows(rows())
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 20)
