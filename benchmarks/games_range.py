"""How often the opponent model's likely range covers: python -m benchmarks.games_range"""

import numpy as np
import polars as pl

from benchmarks.games_accuracy import GAMES, OTHERS, STYLES
from benchmarks.timing import print_table
from driftband import Channel
from driftband.games import OpponentModel
from tests.games.opponents import table

HANDS, STEP = 30_000, 10
READ_AT = {*np.geomspace(30, 1000, 6).astype(int) // STEP * STEP, *range(1370, HANDS, 1370)}
SEEDS = {"Kuhn": 6, "Leduc": 2, "Liar's dice": 2}
NOISE = Channel.guess_slip(guess=0.2, slip=0.1)


def scores(game, scenario, seed, **options):
    """The share of the table's ranges that cover, and their width, weighted by the visits."""
    rng = np.random.default_rng(seed)
    path, model = game.path(scenario, rng), OpponentModel(game.game, 1 - game.seat, **options)
    rows = []
    for hand in range(0, HANDS, STEP):
        truth = played = path((hand + STEP / 2) / HANDS)
        if hand in READ_AT:
            policy, found = game.their_policy(truth).to_dict(), model.table()
            true = pl.Series([policy[s][a] for s, a in found["information_set", "action"].rows()])
            low, high = found["estimate_low"], found["estimate_high"]
            # The equilibrium is found by iteration, so what should be 0 is only near it.
            covers = (low - 1e-4 <= true) & (true <= high + 1e-4)
            rows.append(np.average([covers, high - low], axis=1, weights=found["visits"]))
        if "channel" in options:
            played = np.append(1, truth[1:].reshape(-1, 2) @ NOISE.matrix.T)
        for ending in game.deal(game.exploring, played, STEP, rng):
            model.observe(game.states[ending])
    return np.mean(rows, axis=0)


def rows():
    cases = [(name, {"reveal": reveal}) for name in GAMES for reveal in ("all", "showdown")]
    cases[2:2] = [("Kuhn", {"reveal": "none"}), ("Kuhn", {"reveal": "all", "channel": NOISE})]
    for name, options in cases:
        game, seeds = table(*GAMES[name]), range(100, 100 + SEEDS[name])
        scenarios = OTHERS if name == "Liar's dice" else STYLES + OTHERS
        runs = [[scores(game, each, seed, **options) for seed in seeds] for each in scenarios]
        covered, width = np.mean(runs, axis=1).T
        label = f"{name}, with noise" if "channel" in options else name
        worst = f"{covered.min():.0%} ({scenarios[covered.argmin()]})"
        yield label, options["reveal"], f"{covered.mean():.0%}", worst, f"{width.mean():.3f}"


if __name__ == "__main__":
    print_table(["Game", "reveal", "Covers", "On the worst opponent", "Width"], rows())
