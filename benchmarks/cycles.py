"""How often a repeating pattern is reported: in logs that have none, and in logs that have one.

python -m benchmarks.cycles [RUNS]
"""

import sys
from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.timing import print_table
from driftband.core.clock import Clock
from driftband.kernels.rounds import Events
from driftband.tracking.cycles import find_cycle
from driftband.tracking.events import Rows

DAY = 86_400e6
PATHS = ("steady", "trend", "wave", "walk", "jumps", "scatter", "outliers", "spells")


def log_odds(path: str, rounds: int, random: np.random.Generator) -> np.ndarray:
    """A path with no cycle, at a random level and of a random size."""
    along, noise = np.linspace(0, 1, rounds), random.normal(size=rounds)
    shapes = {
        "steady": 0 * along,
        "trend": 3 * along * random.choice([-1, 1]),
        "wave": 4 * np.exp(-(((along - random.random()) / 0.15) ** 2)),
        "walk": 2 * np.cumsum(noise) / rounds**0.5,
        "jumps": np.cumsum(noise * (random.random(rounds) < 4 / rounds)),
        "scatter": 0.5 * noise,
        "outliers": 0.2 * random.standard_t(1.5, rounds).clip(-30, 30),
        "spells": np.convolve(noise, 0.8 ** np.arange(20), "same") / 2,
    }
    return random.uniform(-4, 0) + random.uniform(0.2, 1) * shapes[path]


def totals(odds: np.ndarray, step: float, size: float, random: np.random.Generator) -> Rows:
    """A row of totals for each round. Every sixth and seventh round is thin, or empty."""
    quiet = np.where(np.arange(len(odds)) % 7 < 5, 1, random.choice([0, 0.2, 1]))
    counts = random.poisson(size * quiet)
    rates = random.binomial(counts, 1 / (1 + np.exp(-odds))) / np.maximum(counts, 1)
    events = Events(rates.astype(np.float32), step * np.arange(len(odds)), counts.astype(float))
    return Rows(pl.DataFrame(), None, events, None, {})


def reported(logs: list[Rows], wanted: str | None = None) -> Iterator[str]:
    """The share of logs in which `track`, and then `check`, reports the `wanted` cycle or any."""
    for thorough in (False, True):
        found = [find_cycle(rows, Clock("dates"), thorough=thorough) for rows in logs]
        hits = sum(bool(cycle) and wanted in (None, cycle.duration) for cycle in found)
        yield f"{hits} of {len(logs)}"


def without_cycle(path: str, random: np.random.Generator) -> Rows:
    rounds, step = int(30 * 60 ** random.random()), DAY * random.choice([1 / 24, 1, 1, 7])
    return totals(log_odds(path, rounds, random), step, 10 ** random.uniform(0.5, 6), random)


def weekly(weeks: int, size: int, effect: float, random: np.random.Generator) -> Rows:
    odds = log_odds("walk", 7 * weeks, random) / 2 - 1
    return totals(odds + effect * (np.arange(7 * weeks) % 7 < 2), DAY, size, random)


if __name__ == "__main__":
    runs, random = int([*sys.argv, 1000][1]), np.random.default_rng(0)
    print_table(
        ["No cycle", "`track` reports one", "`check` does"],
        ((path, *reported([without_cycle(path, random) for _ in range(runs)])) for path in PATHS),
    )
    print_table(
        ["Weeks", "Visits a day", "Log odds on two days", "`track` finds the week", "`check` does"],
        (
            (*case, *reported([weekly(*case, random) for _ in range(runs // 10)], "7d"))
            for case in ((6, 10_000, 0.4), (12, 10_000, 0.4), (26, 300, 0.4), (104, 300, 0.2))
        ),
    )
