"""The speed of observing hands and of reading poker logs: python -m benchmarks.games_speed"""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pokerkit
import pyspiel
from open_spiel.python.algorithms.best_response import BestResponsePolicy
from open_spiel.python.policy import TabularPolicy

from benchmarks import games_roshambo
from benchmarks.timing import Row, cpu_seconds, print_rows, python
from driftband import Drift
from driftband.games import OpponentModel, read_poker
from tests.games.hands import as_phhs, random_hands
from tests.games.opponents import LEDUC

HANDS = 20_000
REPLAY = """
import sys, pokerkit
for hand in pokerkit.HandHistory.load_all(open(sys.argv[1], "rb")):
    for state in hand:
        pass
"""


def play(game, policy=None):
    """Hands in which both seats follow `policy`, or with none, the cheapest possible loop."""
    draw, endings = random.Random(0), []
    for _ in range(HANDS):
        state = game.new_initial_state()
        while not state.is_terminal():
            if state.is_chance_node():
                action = draw.choices(*zip(*state.chance_outcomes(), strict=True))[0]
            elif policy is None:
                action = draw.choice(state.legal_actions())
            else:
                chances = policy.action_probabilities(state)
                action = draw.choices(list(chances), list(chances.values()))[0]
            state.apply_action(action)
        endings.append(state)
    return endings


def observing() -> Iterator[Row]:
    game = pyspiel.load_game(LEDUC)
    ours = TabularPolicy(game)
    endings = play(game, ours)
    baselines = {
        "playing it from a TabularPolicy": cpu_seconds(lambda: play(game, ours)) / HANDS,
        "playing it at random": cpu_seconds(lambda: play(game)) / HANDS,
    }
    for job, options in {
        "cards hidden": {},
        "cards hidden, with a drift": {"drift": Drift(1e-5)},
        "cards shown, with a drift": {"drift": Drift(1e-5), "reveal": "all"},
    }.items():
        model = OpponentModel(game, 1, **options)

        def observe(model=model):
            for ending in endings:
                model.observe(ending, own_policy=ours)
            model.policy()

        seconds = cpu_seconds(observe) / HANDS
        for peer, theirs in baselines.items():
            yield Row("games", "single update", f"a Leduc hand, {job}", seconds, peer, theirs)
    estimate, root = model.policy().to_tabular(), game.new_initial_state()
    theirs = cpu_seconds(lambda: BestResponsePolicy(game, 0, estimate).value(root))
    yield Row(
        "games",
        "call",
        "a best response in Leduc",
        cpu_seconds(model.best_response),
        "OpenSpiel's BestResponsePolicy",
        theirs,
    )


def poker(count: int, folder: str) -> Iterator[Row]:
    path = Path(folder, f"{count}.phhs")
    path.write_text(as_phhs(random_hands(count, seed=0, all_ins=0.01)))
    job, peer = f"{count:,} hands of hold'em", "PokerKit's replay, with no statistics"

    def replay():
        for hand in pokerkit.HandHistory.loads_all(path.read_text()):
            for _ in hand:
                pass

    ours = cpu_seconds(lambda: read_poker(path).summary(), 2)
    yield Row("poker", "table", job, ours, peer, cpu_seconds(replay, 1))
    ours = cpu_seconds(python("-m", "driftband", "poker", path), 2)
    yield Row("poker", "command line", job, ours, peer, cpu_seconds(python("-c", REPLAY, path), 1))


def rows() -> Iterator[Row]:
    yield from observing()
    yield from games_roshambo.rows()
    with tempfile.TemporaryDirectory() as folder:
        for count in (100, 10_000):
            yield from poker(count, folder)


if __name__ == "__main__":
    print_rows(rows())
