"""Squared error of the estimate, beside the best sliding window in hindsight and ADWIN.

Run as ``python -m benchmarks.accuracy``.
"""

import numpy as np
import polars as pl

import driftband as db
from benchmarks.timing import print_table

RUNS = {300: 60, 5_000: 12, 50_000: 4}
NOISY = db.Channel.guess_slip(guess=0.2, slip=0.1)


def paths(rounds, random):
    """Nine paths for a probability."""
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


def onto_simplex(rows):
    partial_sums = np.cumsum(-np.sort(-rows, axis=1), axis=1) - 1
    shift = (partial_sums / np.arange(1, rows.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.maximum(rows - shift, 0)


def error(rates, truth, channel):
    """Mean squared error of signal rates, once corrected for the channel."""
    return np.mean((onto_simplex(rates @ channel.pseudoinverse.T) - truth) ** 2)


def best_window_error(signals, truth, channel, ends):
    """The least error of any window, chosen afresh for this very run."""
    sums = np.cumsum(
        np.vstack([0 * channel.matrix[:, 0], np.eye(len(channel.signals))[signals]]), axis=0
    )
    errors = []
    for window in np.unique(np.geomspace(1, len(ends), 50).round().astype(int)):
        starts = np.maximum(ends - window * ends[0], 0)
        errors.append(error((sums[ends] - sums[starts]) / (ends - starts)[:, None], truth, channel))
    return min(errors)


def adwin_error(signals, truth, channel, ends):
    from river.drift import ADWIN

    def follow(values):
        detector = ADWIN()
        return np.array([detector.update(value) or detector.estimation for value in values])

    binary = len(channel.signals) == 2
    rates = [follow((signals == s).astype(float).tolist()) for s in channel.signals[binary:]]
    return error(
        np.column_stack([1 - rates[0], rates[0]] if binary else rates)[ends - 1], truth, channel
    )


def errors_on(path, channel, scale, per_round, random, peers):
    size = len(channel.actions)
    first, last = np.eye(2) if size == 2 else random.dirichlet(np.full(size, 0.5), 2)
    truth = first + scale * path[:, None] * (last - first)
    log = db.simulate(len(path), path=truth, channel=channel, seed=int(random.integers(2**31)))
    log = log.with_columns(time=(pl.col("time") - 1) // per_round)
    ends = np.arange(per_round, len(path) + 1, per_round)
    history = db.track(log, "signal", time="time", channel=channel, history=True)
    estimate = history["estimate"].to_numpy().reshape(len(ends), -1)
    truth = truth[ends - 1]
    ours = np.mean((estimate - truth[:, -estimate.shape[1] :]) ** 2)
    return [ours, *(peer(log["signal"].to_numpy(), truth, channel, ends) for peer in peers)]


def ratios(channel, scale=1.0, per_round=1, runs=RUNS, peers=(best_window_error, adwin_error)):
    """Our error ÷ each peer's, by length, path and peer."""
    random, table = np.random.default_rng(0), []
    for rounds, repeats in runs.items():
        errors = [
            [
                errors_on(path, channel, scale, per_round, random, peers)
                for path in paths(rounds, random).values()
            ]
            for _ in range(repeats)
        ]
        means = np.mean(errors, axis=0)
        table.append(means[:, :1] / means[:, 1:])
    return np.array(table)


def geometric_mean(values, axis=None):
    return np.exp(np.log(values).mean(axis=axis))


CASES = {
    "Two actions, direct": (db.Channel.direct(),),
    "Guess 0.2, slip 0.1": (NOISY,),
    "Rare: the same paths × 0.05": (db.Channel.direct(), 0.05),
    "Rounds of 10 events": (db.Channel.direct(), 1.0, 10),
    "3 actions": (db.Channel.direct(range(3)),),
    "5 actions, 70% truthful": (db.Channel.randomized_response(0.7, actions=range(5)),),
    "10 actions": (db.Channel.direct(range(10)),),
}

if __name__ == "__main__":
    results = {name: ratios(*case) for name, case in CASES.items()}
    lengths = [f"T = {rounds:,}" for rounds in RUNS]
    print_table(
        ["Ours ÷ best window's", *lengths, "All", "ADWIN's ÷ ours"],
        (
            [
                name,
                *(
                    f"{r:.2f}"
                    for r in [
                        *geometric_mean(table[..., 0], 1),
                        geometric_mean(table[..., 0]),
                        1 / geometric_mean(table[..., 1]),
                    ]
                ),
            ]
            for name, table in results.items()
        ),
    )
    by_path = zip(
        paths(8, np.random.default_rng()), results["Two actions, direct"][..., 0].T, strict=True
    )
    print_table(["Path", *lengths], ([name, *(f"{r:.2f}" for r in row)] for name, row in by_path))
