"""The estimate and its likely range on simulated paths, beside the best windows in hindsight.

Run as ``python -m benchmarks.accuracy``.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

import driftband as db
from benchmarks import paths
from benchmarks.timing import print_table

RUNS = {300: 60, 5_000: 12, 50_000: 4}
DIRECT, NOISY = db.Channel.direct(), db.Channel.guess_slip(guess=0.2, slip=0.1)
LIKELY = ["estimate", "estimate_low", "estimate_high"]


def classic(rounds, random):
    """Nine fixed paths, of shapes like those that the constants were fitted on."""
    u = np.arange(1, rounds + 1) / rounds
    walk = 0.4 + np.cumsum(random.normal(0, 0.6 / np.sqrt(rounds), rounds))
    return {
        "constant": np.full(rounds, 0.3),
        "ramp": 0.1 + 0.8 * u,
        "logistic": 0.1 + 0.8 / (1 + np.exp(-20 * (u - 0.4))),
        "slow sine": 0.5 + 0.35 * np.sin(4 * np.pi * u),
        "fast sine": 0.5 + 0.35 * np.sin(20 * np.pi * u),
        "walk": 0.1 + np.abs((walk + 0.8) % 1.6 - 0.8),
        "steps": random.uniform(0.1, 0.9, 8)[np.minimum(8 * u, 7).astype(int)],
        "chirp": 0.5 + 0.35 * np.sin(2.1 * np.pi / (0.9 * u + 0.1)),
        "calm, then fast": np.where(u < 0.7, 0.5, 0.5 + 0.35 * np.sin(40 * np.pi * (u - 0.7))),
    }


def held_out(rounds, random):
    """A path of each family that the constants were not fitted on."""
    ends = random.uniform([0.05, 0.55], [0.35, 0.9], (len(paths.HELD_OUT), 2))
    return {
        family.__name__: low + (high - low) * paths.shape_of(family, rounds, random)
        for family, (low, high) in zip(paths.HELD_OUT, ends, strict=True)
    }


def onto_simplex(rows):
    if rows.shape[1] == 2:
        return rows.clip(0, 1)
    partial_sums = np.cumsum(-np.sort(-rows, axis=1), axis=1) - 1
    shift = (partial_sums / np.arange(1, rows.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.maximum(rows - shift, 0)


def wilson(rate, visits):
    """Wilson's 90% interval."""
    z = 1.645**2 / visits
    half = np.sqrt(z * rate * (1 - rate) + z**2 / 4)
    return (rate + z / 2 - half) / (1 + z), (rate + z / 2 + half) / (1 + z)


def interval_scores(low, high, truth):
    """The width, plus 20 times any miss."""
    return high - low + 20 * (np.maximum(low - truth, 0) + np.maximum(truth - high, 0))


class Scores(NamedTuple):
    """Means over the rounds of a run."""

    error: float
    interval: float
    covered: float
    look_back_error: float
    look_back_covered: float
    window_error: float
    window_interval: float
    adwin_error: float


def _adwin(signals, channel):
    from river.drift import ADWIN

    detector = ADWIN()
    rate = np.array([detector.update(value) or detector.estimation for value in signals.tolist()])
    return onto_simplex(np.column_stack([1 - rate, rate]) @ channel.pseudoinverse.T)


def _windows(signals, channel, ends):
    """For each of 40 sliding windows: the estimate, and Wilson's interval through the channel."""
    matrix = channel.matrix
    sums = np.cumsum(np.vstack([0 * matrix[:, 0], np.eye(len(matrix))[signals]]), axis=0)
    base, gap = matrix.min(axis=1), np.ptp(matrix, axis=1)
    for window in np.unique(np.geomspace(1, ends[-1] / ends[0], 40).round().astype(int)):
        starts = np.maximum(ends - window * ends[0], 0)
        visits = (ends - starts)[:, None]
        rates = (sums[ends] - sums[starts]) / visits
        ends_of_range = (((end - base) / gap).clip(0, 1) for end in wilson(rates, visits))
        yield onto_simplex(rates @ channel.pseudoinverse.T), *ends_of_range


def scores_on(path, channel, scale, per_round, random, *, in_full):
    size = len(channel.actions)
    first, last = np.eye(2) if size == 2 else random.dirichlet(np.full(size, 0.5), 2)
    truth = first + scale * path[:, None] * (last - first)
    log = db.simulate(len(path), path=truth, channel=channel, seed=int(random.integers(2**31)))
    log = log.with_columns(time=(pl.col("time") - 1) // per_round)
    # After the first 500 rounds, every tenth stands for ten.
    rounds, signals = len(path) // per_round, log["signal"].to_numpy()
    scored = np.r_[: min(rounds, 500), 509:rounds:10]
    ends, weights = (scored + 1) * per_round, np.diff(scored, prepend=-1)
    truth = truth[ends - 1]

    def judge(estimate, low, high):
        true = truth[:, -estimate.shape[1] :]
        is_inside = (low <= true) & (true <= high)
        found = (estimate - true) ** 2, interval_scores(low, high, true), is_inside
        return np.average(np.mean(found, axis=2), axis=1, weights=weights)

    def ours(**options):
        history = db.track(log, "signal", time="time", channel=channel, history=True, **options)
        return judge(*(history[name].to_numpy().reshape(rounds, -1)[scored] for name in LIKELY))

    windows = np.min([judge(*window) for window in _windows(signals, channel, ends)], axis=0)
    back, adwin = [np.nan] * 2, np.nan
    if in_full and size == 2:
        back, adwin = (
            ours(look_back=True, drift=db.Drift(1))[::2],
            judge(*[_adwin(signals, channel)[ends - 1]] * 3)[0],
        )
    return Scores(*ours(), *back, *windows[:2], adwin)


def measure(family, channel, scale=1.0, per_round=1, *, runs=RUNS, in_full=False):
    """`Scores` whose fields are means over the runs, by length and path."""
    random, table = np.random.default_rng(0), []
    for rounds, repeats in runs.items():
        found = [
            [
                scores_on(path, channel, scale, per_round, random, in_full=in_full)
                for path in family(rounds, random).values()
            ]
            for _ in range(repeats if len(channel.actions) == 2 else -(-repeats // 2))
        ]
        table.append(np.mean(found, axis=0))
    return Scores(*np.moveaxis(table, 2, 0))


def geometric_mean(values, axis=None):
    return np.exp(np.log(values).mean(axis=axis))


CASES = {
    "Two actions, direct": (DIRECT,),
    "Guess 0.2, slip 0.1": (NOISY,),
    "Rare: the same paths × 0.05": (DIRECT, 0.05),
    "Rounds of 10 events": (DIRECT, 1.0, 10),
    "3 actions": (db.Channel.direct(range(3)),),
    "5 actions, 70% truthful": (db.Channel.randomized_response(0.7, actions=range(5)),),
    "10 actions": (db.Channel.direct(range(10)),),
}


def _row(name, found):
    errors = found.error / found.window_error
    ratios = *geometric_mean(errors, 1), geometric_mean(errors)
    interval = geometric_mean(found.interval / found.window_interval)
    covered = found.covered.mean(), found.covered.min()
    return [name, *(f"{r:.2f}" for r in (*ratios, interval)), *(f"{c:.0%}" for c in covered)]


def main():
    lengths = [f"T = {rounds:,}" for rounds in RUNS]
    for family, title in ((held_out, "Held-out paths"), (classic, "Classic paths")):
        options = {"in_full": family is held_out}
        results = {name: measure(family, *case, **options) for name, case in CASES.items()}
        header = [title, *lengths, "All", "Interval score", "Covers", "At worst"]
        print_table(header, (_row(*pair) for pair in results.items()))
        direct = results["Two actions, direct"]
        by_path = zip(
            family(99, np.random.default_rng()), (direct.error / direct.window_error).T, strict=True
        )
        print_table(["Path", *lengths], ([n, *(f"{r:.2f}" for r in row)] for n, row in by_path))
        if family is held_out:
            print_table(
                [
                    "Held-out paths",
                    "ADWIN's error ÷ ours",
                    "The look back's ÷ ours",
                    "The look back covers",
                ],
                (
                    [
                        name,
                        f"{geometric_mean(found.adwin_error / found.error):.2f}",
                        f"{geometric_mean(found.look_back_error / found.error):.2f}",
                        f"{found.look_back_covered.mean():.0%}",
                    ]
                    for name, found in list(results.items())[:4]
                ),
            )


if __name__ == "__main__":
    main()
