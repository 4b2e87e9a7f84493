"""Whether certified values hold, and how large they are: python -m benchmarks.games_safety"""

import numpy as np

from benchmarks.timing import print_table
from driftband import Drift
from driftband.games import OpponentModel
from tests.games.opponents import KUHN, LEDUC, safe_match, table

OPPONENTS = {"static": 0.0, "swings": 2e-5, "flees": 2e-5}
CARDS = {"shown": "all", "hidden": "showdown"}


def shortfalls():
    for name, game, runs, every in (
        ("Kuhn, first seat", table(KUHN), 100, 250),
        ("Kuhn, second seat", table(KUHN, 1), 100, 250),
        ("Leduc", table(LEDUC), 20, 1000),
    ):
        for cards, reveal in CARDS.items():
            cells = []
            for opponent, rate in OPPONENTS.items():
                options = {"reveal": reveal, "rate": rate, "opponent": opponent, "every": every}
                ends = [safe_match(game, hands=10_000, seed=s, **options) for s in range(runs)]
                cells.append(f"{sum(least < -1e-7 for least, _ in ends)} of {runs}")
            yield name, cards, *cells


def certified_shares():
    for name, game in (("Kuhn", table(KUHN)), ("Leduc", table(LEDUC))):
        truth = game.heavy("call")
        for cards, reveal in CARDS.items():
            shares = []
            for seed in range(20):
                model = OpponentModel(game.game, 1, drift=Drift(0), reveal=reveal)
                game.feed(model, game.exploring, truth, 30_000, np.random.default_rng(seed))
                safe, best = (
                    model.safe_response(),
                    model.solver.best_response(game.their_policy(truth)),
                )
                values = safe.certified_value, game.value(safe.policy.behaviour, truth)
                shares.append(
                    (np.array(values) - safe.game_value) / (best.estimated_value - safe.game_value)
                )
            yield name, cards, *(f"{share:.2f}" for share in np.mean(shares, axis=0))


if __name__ == "__main__":
    print_table(
        ["Game", "Cards", "Certified gain ÷ possible", "True gain ÷ possible"], certified_shares()
    )
    print_table(["Game", "Cards", *OPPONENTS], shortfalls())
