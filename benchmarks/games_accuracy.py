"""Error and gain against drifting opponents: python -m benchmarks.games_accuracy"""

import numpy as np

from benchmarks.timing import print_table
from driftband.games import AdaptiveBot, OpponentModel
from tests.games.opponents import KUHN, LEDUC, table

HANDS, STEP = 30_000, 10
SCORE_EVERY, HOLD = 70, 500
WINDOWS = np.unique(np.geomspace(100, HANDS, 25).astype(int) // STEP)
GAMES = {"Kuhn": (KUHN, 0), "Leduc": (LEDUC, 0), "Liar's dice": ("liars_dice(dice_sides=3)", 1)}
SEEDS = {"Kuhn": 8, "Leduc": 3, "Liar's dice": 2}
STYLES, OTHERS = ("smooth", "flip"), ("static", "wander", "jumps", "few sets")


class Gains:
    """What our policies and the true best responses earn above the game's value."""

    def __init__(self, game, solver):
        self.game, self.solver, self.ours, self.best = game, solver, 0.0, 0.0

    def add(self, policy, truth):
        best = self.solver.best_response(self.game.their_policy(truth))
        self.best += best.estimated_value - best.game_value
        self.ours += self.game.value(policy.behaviour, truth) - best.game_value

    @property
    def share(self):
        return self.ours / self.best


def watch(game, scenario, seed):
    """We play 80% Nash and 20% uniform. Returns errors, then shares of the possible gain."""
    rng = np.random.default_rng(seed)
    path, arrays = game.path(scenario, rng), game.theirs.arrays
    moves = np.zeros((len(game.states), game.theirs.sequences))
    for ending, last in enumerate(game.tree.their_last[:, 0]):
        moves[ending, game.theirs.path(last)] = 1
    shown = OpponentModel(game.game, 1 - game.seat, reveal="all")
    hidden = OpponentModel(game.game, 1 - game.seat)
    bot = AdaptiveBot(game.game, game.seat, model=shown)
    often, seldom, pure = (Gains(game, shown.solver) for _ in range(3))
    counts, errors = [np.zeros(game.theirs.sequences)], []
    for hand in range(0, HANDS, STEP):
        truth = path((hand + STEP / 2) / HANDS)
        if hand % bot.resolve_every == 0:
            fresh = AdaptiveBot(game.game, game.seat, model=shown).response.policy
            unexploring = shown.best_response().policy
        if hand % HOLD == 0:
            held = fresh
        if hand % SCORE_EVERY == 0:
            reach = np.add.reduceat(game.odds(game.exploring, truth) @ moves, arrays.starts)
            windows = [
                arrays.behaviour(counts[-1] - counts[max(len(counts) - 1 - w, 0)] + 0.5)
                for w in WINDOWS
            ]
            guesses = np.array([shown.policy().behaviour, hidden.policy().behaviour, *windows])
            distances = np.sqrt(np.add.reduceat((guesses - truth) ** 2, arrays.starts, axis=1))
            errors.append(distances @ reach / reach.sum())
            for gains, policy in ((pure, unexploring), (often, fresh), (seldom, held)):
                gains.add(policy, truth)
        endings = game.deal(game.exploring, truth, STEP, rng)
        counts.append(counts[-1] + moves[endings].sum(axis=0))
        for ending in endings:
            shown.observe(game.states[ending])
            hidden.observe(game.states[ending])
    error = np.mean(errors, axis=0)
    return error[0], error[1], error[2:].min(), pure.share, often.share, seldom.share


def play(game, scenario, seed):
    """The default bot plays for itself, with cards hidden. Returns its share of the gain."""
    rng = np.random.default_rng(seed)
    path, bot = game.path(scenario, rng), AdaptiveBot(game.game, game.seat)
    gains = Gains(game, bot.solver)
    for hand in range(0, HANDS, bot.resolve_every):
        truth = path((hand + bot.resolve_every / 2) / HANDS)
        gains.add(bot.response.policy, truth)
        for ending in game.deal(bot.response.policy.behaviour, truth, bot.resolve_every, rng):
            bot.observe(game.states[ending])
    return gains.share


def drifting():
    cases = [(name, style) for name in ("Kuhn", "Leduc") for style in STYLES]
    for name, scenario in cases + [(name, other) for name in GAMES for other in OTHERS]:
        game, seeds = table(*GAMES[name]), range(100, 100 + SEEDS[name])
        runs = [(*watch(game, scenario, seed), play(game, scenario, seed)) for seed in seeds]
        shown, hidden, window, *shares = np.mean(runs, axis=0)
        errors = f"{shown:.3f}", f"{window:.3f}", f"{shown / window:.2f}", f"{hidden:.3f}"
        yield f"{name}, {scenario}", *errors, *(f"{share:.3f}" for share in shares)


def queen():
    game = table(KUHN)
    call = game.theirs.first[game.theirs.numbers[1, "1b"]] + 1
    for rate in (0.1, 0.7):
        truth = game.nash.copy()
        truth[call - 1 : call + 1] = 1 - rate, rate
        for reveal in ("showdown", "none"):
            errors = []
            for seed in range(100):
                model = OpponentModel(game.game, 1, reveal=reveal)
                game.feed(model, game.exploring, truth, 20_000, np.random.default_rng(seed))
                errors.append(model.policy().behaviour[call] - rate)
            size = np.abs(errors)
            yield (
                rate,
                reveal,
                f"{np.mean(errors):+.3f}",
                f"{size.mean():.3f}",
                f"{size.max():.3f}",
                (size <= 0.05).sum(),
            )


if __name__ == "__main__":
    errors = ["Error", "Best window's", "Ratio", "Error, cards hidden"]
    shares = ["Best response", "Bot's response", "Held 500 hands", "Bot playing, cards hidden"]
    print_table(["Opponent", *errors, *shares], drifting())
    print_table(
        ["Queen's call rate", "reveal", "Bias", "Mean error", "Worst", "Runs of 100 within 0.05"],
        queen(),
    )
