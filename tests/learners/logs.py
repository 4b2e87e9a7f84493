"""Small logs that several tests share."""

from functools import cache

import numpy as np
import polars as pl

from driftband import learners


@cache
def classroom(learning="curve", seed=0):
    return learners.simulate(students=80, skills=4, answers=10, learning=learning, seed=seed)


@cache
def classroom_model(learning="curve"):
    return learners.fit(classroom(learning))


def run_of(scores, *, student=999, skill="skill 1"):
    """One student's answers on one skill of the classroom, a day apart."""
    size = len(scores)
    return pl.DataFrame(
        {
            "student": [student] * size,
            "skill": [skill] * size,
            "item": np.arange(size) % 20 + 1,
            "time": np.arange(size, dtype=float),
            "correct": np.array(scores, float),
        }
    )


def steady(levels, answers, seed=0):
    """Students who are each right with a fixed chance, on one skill."""
    student = np.arange(len(levels)).repeat(answers)
    right = np.random.default_rng(seed).random(len(student)) < np.repeat(levels, answers)
    return pl.DataFrame({"student": student, "skill": "skill 1", "correct": right.astype(int)})


def plain(*rows, columns=("student", "skill", "correct")):
    return pl.DataFrame(rows, list(columns), orient="row", strict=False)
