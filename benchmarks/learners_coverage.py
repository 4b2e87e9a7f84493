"""How often the 90% model-based interval holds true mastery, after each pair's last answer.

python -m benchmarks.learners_coverage
"""

import polars as pl

from benchmarks.timing import print_table
from driftband import learners

# Students, skills, and mean answers for each pair.
CLASSES = ((30, 5, 12), (300, 5, 6), (300, 10, 20), (100, 5, 50))
CHANNELS = ({}, {"guess": 0.2, "slip": 0.1})
SEEDS = range(1000, 1010)


def measure(learning: str, size: tuple[int, int, int], channel: dict, seed: int) -> pl.DataFrame:
    students, skills, answers = size
    log = learners.simulate(
        students=students, skills=skills, answers=answers, learning=learning, seed=seed, **channel
    )
    truth = log.group_by("student", "skill").agg(pl.col("truth").last())
    judged = learners.fit(log).mastery(log, **channel).join(truth, on=["student", "skill"])
    return judged.select(
        covered=pl.col("truth").is_between("mastery_low", "mastery_high").mean(),
        width=(pl.col("mastery_high") - pl.col("mastery_low")).mean(),
    )


def cell(learning: str, size: tuple[int, int, int], channel: dict) -> str:
    covered, width = pl.concat(measure(learning, size, channel, s) for s in SEEDS).mean().row(0)
    return f"{covered:.1%} ({width:.2f})"


if __name__ == "__main__":
    print_table(
        ["Learning", "Guess, slip", *(" × ".join(map(str, size)) for size in CLASSES)],
        (
            (
                learning,
                ", ".join(map(str, channel.values())) or "none",
                *(cell(learning, size, channel) for size in CLASSES),
            )
            for learning in ("curve", "walk", "forgetting")
            for channel in CHANNELS
        ),
    )
