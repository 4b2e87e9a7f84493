"""Write examples/judge.csv: a simulated judge's verdicts on two products, with a few audits.

The judge calls 3,000 answers a day "good" or "bad". People audit 6% of the "bad" ones and 1.2% of
the others. On 15 April the judge flags more in both products: chat really gets worse, and search
only gets a stricter judge. Run as ``python examples/make_judge.py``.
"""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

DAYS, ROWS, RELEASE = 90, 3000, 45
CHANCES = {"good": 0.012, "bad": 0.06}
#: The rate of bad answers, and the judge's sensitivity and specificity, before and after.
PRODUCTS = {
    "chat": [(0.08, 0.85, 0.96), (0.17, 0.85, 0.96)],
    "search": [(0.08, 0.85, 0.96), (0.08, 0.95, 0.89)],
}


def judge():
    random, records = np.random.default_rng(0), []
    for day in range(DAYS):
        for product, stages in PRODUCTS.items():
            rate, sensitivity, specificity = stages[day >= RELEASE]
            joint = {
                ("good", "good"): (1 - rate) * specificity,
                ("good", "bad"): rate * (1 - sensitivity),
                ("bad", "good"): (1 - rate) * (1 - specificity),
                ("bad", "bad"): rate * sensitivity,
            }
            counts = random.multinomial(ROWS, list(joint.values()))
            for (verdict, truth), count in zip(joint, counts, strict=True):
                audited = random.binomial(count, CHANCES[verdict])
                for human, answers in ((truth, audited), (None, count - audited)):
                    records.append((day, product, verdict, human, CHANCES[verdict], answers))
    names = ["date", "product", "judge", "human", "chance", "answers"]
    return (
        pl.DataFrame(records, names, orient="row")
        .group_by(names[:-1], maintain_order=True)
        .sum()
        .filter(pl.col("answers") > 0)
        .with_columns(date=pl.lit(date(2026, 3, 1)) + pl.duration(days="date"))
    )


if __name__ == "__main__":
    judge().write_csv(Path(__file__).with_name("judge.csv"))
