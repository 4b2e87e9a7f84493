"""Write examples/clinics.csv: simulated daily test results at three clinics.

Prevalence falls in the north and swells in the south, both by at most 0.002 a day. In the
harbour it jumps, which breaks that limit. Run as ``python examples/make_clinics.py``.
"""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

import driftband as db

DAYS, MOST_TESTS = 240, 80
TEST = db.Channel.sensitivity_specificity(sensitivity=0.9, specificity=0.97)


def clinics():
    day = np.arange(DAYS)
    prevalences = {
        "north": 0.42 - 0.0014 * day,
        "south": 0.2 - 0.12 * np.cos(day / 60),
        "harbour": np.where(day < 150, 0.08, 0.35),
    }
    logs = [
        db.simulate(
            DAYS * MOST_TESTS,
            path=np.repeat(path, MOST_TESTS),
            channel=TEST,
            visit_rate=0.7,
            seed=seed,
        ).with_columns(clinic=pl.lit(name))
        for seed, (name, path) in enumerate(prevalences.items())
    ]
    dates = pl.lit(date(2026, 1, 1)) + pl.duration(days=(pl.col("time") - 1) // MOST_TESTS)
    return (
        pl.concat(logs)
        .group_by(date=dates, clinic="clinic")
        .agg(positives=pl.sum("signal"), tests=pl.len(), truth=pl.first("truth").round(4))
        .sort("date", "clinic")
    )


if __name__ == "__main__":
    clinics().write_csv(Path(__file__).with_name("clinics.csv"))
