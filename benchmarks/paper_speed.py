"""Speed of the paper's estimator and of the planner.

python -m benchmarks.paper_speed
"""

import tempfile
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import driftband as db
from benchmarks.paper_planner import CHANNELS, simulated_width
from benchmarks.timing import Row, cpu_seconds, print_rows, python, wall_seconds

WINDOW = 100
CHANNEL = db.Channel.guess_slip(0.2, 0.1)


def _log(events: int, keys: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    signals = (random.random(events) < 0.6).astype(np.int8)
    return pl.DataFrame({"key": random.integers(keys, size=events), "signal": signals})


def _rolling(log: pl.DataFrame, by: str | None) -> pl.DataFrame:
    rate = pl.col("signal").rolling_mean(WINDOW, min_samples=1)
    return log.select(estimate=(((rate.over(by) if by else rate) - 0.2) / 0.7).clip(0, 1))


def _one_at_a_time(signals: list[int]) -> np.ndarray:
    tracker = db.theory.WindowTracker(CHANNEL, window=WINDOW)
    for signal in signals:
        tracker.update(signal)
        estimate = tracker.estimate
    return estimate


def _by_deque(signals: list[int]) -> np.ndarray:
    held, counts = deque(), np.zeros(2)
    for signal in signals:
        held.append(signal)
        counts[signal] += 1
        if len(held) > WINDOW:
            counts[held.popleft()] -= 1
        estimate = (CHANNEL.pseudoinverse @ counts / len(held)).clip(0, 1)
    return estimate


def rows() -> Iterator[Row]:
    feature = "Paper's window"
    for events, keys in ((1000, 1), (2_000_000, 1), (5_000_000, 100_000)):
        log, by = _log(events, keys), "key" if keys > 1 else None
        job = partial(db.track, log, "signal", by=by, channel=CHANNEL, window=WINDOW, history=True)
        yield Row(
            *(feature, "table", f"{events:,} events, {keys:,} keys, history", cpu_seconds(job)),
            *("Polars rolling mean", cpu_seconds(partial(_rolling, log, by))),
        )
    signals = _log(50_000, 1)["signal"].to_list()
    ours, theirs = (
        cpu_seconds(partial(job, signals)) / 50_000 for job in (_one_at_a_time, _by_deque)
    )
    yield Row(feature, "single update", "update and read", ours, "a deque and NumPy", theirs)

    for name, horizon, visit_rate in (
        ("guess 0.2, slip 0.1", 1000, 0.2),
        ("guess 0.2, slip 0.1", 10**9, 1e-3),
        ("10 randomized responses", 10**9, 1e-3),
    ):
        job = partial(db.plan, CHANNELS[name], visit_rate=visit_rate, lipschitz=1, horizon=horizon)
        simulation = partial(simulated_width, job(), runs=16)
        yield Row(
            *("Planner", "function", f"{name}, T = {horizon:,}", cpu_seconds(job)),
            *("16 full runs of one design", cpu_seconds(simulation, 2)),
        )

    imports = "importing Numba and Polars", wall_seconds(python("-c", "import numba, polars"))
    study = ["--visit-rate=0.2", "--lipschitz=1", "--horizon=1e9"]
    planning = wall_seconds(python("-m", "driftband", "plan", *study))
    yield Row("Planner", "command line", "T = 1,000,000,000", planning, *imports)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        _log(1000, 10).write_csv(path)
        options = ["--signal=signal", "--by=key", f"--window={WINDOW}"]
        tracking = wall_seconds(python("-m", "driftband", "track", path, *options))
    yield Row(feature, "command line", "1,000 rows", tracking, *imports)


if __name__ == "__main__":
    print_rows(rows())
