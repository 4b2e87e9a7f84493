"""The time and the peak memory of `check`, as multiples of `track`'s on the same log.

python -m benchmarks.check_cost [time] [memory]
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import driftband as db
from benchmarks.learners_memory import PEAK
from benchmarks.timing import cpu_seconds, print_table
from driftband.tracking.cycles import find_cycle
from driftband.tracking.run import Run
from driftband.tracking.settings import settings_of

NOISY = {"guess": 0.2, "slip": 0.1}
DAILY = {"time": "at", "drift": db.Drift(0.01, per="1d")}


def audited(rows: int, keys: int = 1, classes: int = 2) -> pl.DataFrame:
    """A classifier's log over a year, with the truth on all rows, and on a random 2% as `audit`."""
    random = np.random.default_rng(0)
    ramp = np.linspace(0.3, 0.6, rows)
    truth = random.integers(classes, size=rows) if classes > 2 else random.random(rows) < ramp
    wrong = random.integers(classes, size=rows) if classes > 2 else random.random(rows) < 2 / 3
    return pl.DataFrame(
        {
            "key": random.integers(keys, size=rows),
            "signal": np.where(random.random(rows) < 0.7, truth, wrong).astype(np.int64),
            "truth": truth.astype(np.int64),
        }
    ).with_columns(
        audit=pl.when(pl.Series(random.random(rows) < 0.02)).then("truth"),
        at=datetime(2026, 1, 1) + pl.duration(seconds=pl.int_range(rows) * 31_536_000 // rows),
    )


def time_rows() -> Iterator[tuple[str, ...]]:
    keyed, confusion = {"by": "key", **NOISY}, 0.7 * np.eye(100) + 0.003
    for name, log, options in (
        ("1M events over 100 keys", audited(10**6, 100), keyed | {"drift": db.Drift(1e-4)}),
        ("The same, with dates", audited(10**6, 100), keyed | DAILY),
        ("1M in one stream, no drift", audited(10**6), NOISY),
        ("1M over 100k keys", audited(10**6, 10**5), keyed),
        ("200k of 100 classes", audited(200_000, 1, 100), {"channel": db.Channel(confusion)}),
        ("2,000 rows with dates", audited(2000), NOISY | DAILY),
    ):
        db.track(log, "signal", **options)
        usual = cpu_seconds(partial(db.track, log, "signal", **options))
        checks = [
            partial(db.check, log, "signal", truth=t, **options) for t in (None, "audit", "truth")
        ]
        run = Run(settings_of(signal="signal", **options))
        jobs = [*checks, partial(find_cycle, run.read(log), run.streams.clock)]
        yield name, *(f"{cpu_seconds(job, 3) / usual:.2f}" for job in jobs)


def peak(call: str, folder: str) -> int:
    code = f"import polars as pl, driftband as db; log = pl.read_parquet('log.parquet'); {call}; "
    command = [sys.executable, "-c", code + PEAK]
    return int(subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout)


def memory_rows() -> Iterator[tuple[str, ...]]:
    for name, shape, options in (
        ("500k rows of 100 classes", (500_000, 1, 100), ""),
        ("7M binary rows", (7_000_000,), "guess=0.2, slip=0.1"),
        ("7M over 100 keys, with dates", (7_000_000, 100), "by='key', time='at'"),
    ):
        columns = ["signal", "truth", *(["key", "at"] if "by=" in options else [])]
        with tempfile.TemporaryDirectory() as folder:
            audited(*shape).select(columns).write_parquet(Path(folder, "log.parquet"))
            usual = peak(f"db.track(log, 'signal', {options})", folder)
            ours = peak(f"db.check(log, 'signal', truth='truth', {options})", folder)
        yield name, f"{ours * 1024 / 1e9:.2f} GB", f"{ours / usual:.2f}"


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["time", "memory"]
    if "time" in wanted:
        jobs = "`check`", "With 2% audited", "With all audited", "`track`'s search for a cycle"
        print_table(["CPU time ÷ `track`'s", *jobs], time_rows())
    if "memory" in wanted:
        print_table(
            ["`check` with `truth` on all rows", "Peak memory", "÷ `track`'s"], memory_rows()
        )
