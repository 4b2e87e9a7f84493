"""The estimate on counts: simulated ones with scatter and cycles, and real logs.

Run as ``python -m benchmarks.accuracy_counts [DATA_FOLDER]``. The folder has ``monitoring/``.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import logit

import driftband as db
from benchmarks import paths
from benchmarks.accuracy import LIKELY, geometric_mean, held_out, wilson
from benchmarks.timing import print_table

HEADER = ["Error ÷ the window's", "The range covers", "Wilson's interval covers"]


def likely(times, positives, tests, cycle=None, **options):
    """The estimate and the ends of its range, on each row. An empty round repeats the last."""
    log = pl.DataFrame({"time": times, "positives": positives, "tests": tests})
    log = log.filter(pl.col("tests") > 0)
    columns = {"positives": "positives", "count": "tests", "time": "time"}
    history = db.track(log, **columns, cycle=cycle, history=True, **options)
    return history.select(LIKELY).to_numpy()[np.maximum(np.cumsum(tests > 0) - 1, 0)].T


def _sums(values, window, ahead=0):
    return np.convolve(values, np.ones(window))[ahead : ahead + len(values)]


def _trailing(positives, tests, window):
    seen, visits = _sums(positives, window), _sums(tests, window)
    return (seen + 0.5) / (visits + 1), *wilson(seen / np.maximum(visits, 1), visits + 1e-9)


def _judge(found, truth, scored, scale=logit):
    estimate, low, high = (column[scored] for column in found)
    error = np.mean((scale(estimate.clip(1e-6, 1 - 1e-6)) - scale(truth[scored])) ** 2)
    return error, np.mean((low <= truth[scored]) & (truth[scored] <= high))


def _row(name, runs):
    """Each run has our error and coverage, and then the window's."""
    ours, covered, theirs, wilsons = np.array(runs).T
    ratio = geometric_mean(ours / theirs)
    return [name, f"{ratio:.2f}", f"{covered.mean():.0%}", f"{wilsons.mean():.0%}"]


def simulated(size, scatter, period, cycle, *, rounds=400, repeats=6):
    """Runs on held-out paths, beside the best window of whole cycles in hindsight."""
    random = np.random.default_rng(0)
    for _ in range(repeats):
        for path in held_out(rounds, random).values():
            log = paths.counted(path / 3, size, random, scatter=scatter, period=period)
            positives, scored = random.binomial(log.counts, log.rates), log.times >= 4 * period
            windows = np.unique(np.geomspace(1, 40, 12).astype(int)) * max(period, 1)
            peers = (
                _judge(_trailing(positives, log.counts, w), log.truth, scored) for w in windows
            )
            ours = likely(log.times, positives, log.counts, cycle)
            yield *_judge(ours, log.truth, scored), *min(peers)


def new_york(folder, cycle, thinning=None):
    """Runs after day 60, against the whole data's centred week, beside the trailing week."""
    days = pl.read_csv(folder / "nyc_tests.csv")
    positives, tests = days["POSITIVE_TESTS"].to_numpy(), days["TOTAL_TESTS"].to_numpy()
    truth, times = _sums(positives, 7, 3) / _sums(tests, 7, 3), np.arange(len(days))
    scored, random = (times >= 60) & (times < len(days) - 3), np.random.default_rng(0)
    for _ in range(20 if thinning else 1):
        kept = tests
        if thinning:
            kept = random.binomial(tests, 300 / tests.mean()) if thinning == "share" else 300
        kept = np.minimum(kept, tests)
        seen = random.hypergeometric(positives, tests - positives, kept)
        ours, theirs = likely(times, seen, kept, cycle), _trailing(seen, kept, 7)
        yield *_judge(ours, truth, scored), *_judge(theirs, truth, scored)


def _next_round_losses(times, positives, tests, windows):
    """Log loss on each round of the reading before it: ours, then each window's."""
    forecasts = [likely(times, positives, tests)[0]]
    forecasts += [_trailing(positives, tests, window)[0] for window in windows]
    rates, seen, count = np.clip(forecasts, 1e-6, 1 - 1e-6)[:, :-1], positives[1:], tests[1:]
    return -(np.log(rates) @ seen + np.log1p(-rates) @ (count - seen))


def real_logs(folder):
    """Logs with no known truth, as a table of stream, time, positives and tests."""
    react = pl.read_csv(folder / "react.csv", try_parse_dates=True)
    yield "REACT-1, by region", react.select(key="region", t="date", k="positives", n="tests")
    for name, key, outcome in (
        ("tweets", pl.col("key"), pl.col("true") == "negative"),
        ("occupancy", pl.lit(0), pl.col("true") == 1),
        ("weather", pl.lit(0), pl.col("true") == 1),
    ):
        rows = pl.read_parquet(folder / f"{name}.parquet").with_columns(key=key)
        yield name.capitalize(), rows.group_by("key", "t").agg(k=outcome.sum(), n=pl.len())


def _prediction_row(name, log):
    windows, log = np.unique(np.geomspace(1, 3000, 25).astype(int)), log.filter(pl.col("n") > 0)
    ours, *theirs = sum(
        _next_round_losses(rows["t"], *rows.select("k", "n").to_numpy().T.astype(int), windows)
        for rows in log.sort("t").partition_by("key")
    )
    losses = (f"{loss / log['n'].sum():.5f}" for loss in (ours, min(theirs)))
    return [name, *losses, windows[np.argmin(theirs)]]


SIMULATED = {
    "5,000 a round, binomial": (5000, 0, 0, None),
    "5,000 a round, scatter 0.15": (5000, 0.15, 0, None),
    "100 a round, scatter 0.15": (100, 0.15, 0, None),
    "5,000 a day, a weekly cycle": (5000, 0.05, 7, 7),
    "The same, not declared": (5000, 0.05, 7, None),
    "5,000 a day, no cycle, but one declared": (5000, 0.05, 0, 7),
}


def main(folder=None):
    rows = [_row(name, list(simulated(*case))) for name, case in SIMULATED.items()]
    for name, size, period in (("200 an hour, a weekly", 200, 168), ("2 an hour, a daily", 2, 24)):
        runs = simulated(size, 0.05, period, period, rounds=5000, repeats=2)
        rows.append(_row(f"{name} cycle", list(runs)))
    print_table(["Simulated", *HEADER], rows)
    if folder:
        folder = Path(folder) / "monitoring"
        thinnings = {"All tests": None, "300 a day on average": "share", "300 every day": "fixed"}
        print_table(
            ["New York", *HEADER],
            (
                _row(
                    f"{name}, {'weekly' if cycle else 'no'} cycle",
                    list(new_york(folder, cycle, how)),
                )
                for cycle in (7, None)
                for name, how in thinnings.items()
            ),
        )
        header = ["Next round's log loss", "Ours", "The best window's", "Its rounds"]
        print_table(header, (_prediction_row(*pair) for pair in real_logs(folder)))


if __name__ == "__main__":
    main(*sys.argv[1:])
