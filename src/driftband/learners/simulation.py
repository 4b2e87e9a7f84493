"""Simulated classes, whose true mastery is known."""

from typing import Literal, get_args

import numpy as np
import polars as pl

from driftband.core.checks import whole
from driftband.errors import DriftbandError, listing
from driftband.learners.standard import Standard

Learning = Literal["curve", "walk", "forgetting"]


def simulate(
    *,
    students: int = 100,
    skills: int = 5,
    answers: int = 15,
    items: int = 20,
    learning: Learning = "curve",
    guess: float = 0.0,
    slip: float = 0.0,
    seed: int = 0,
) -> pl.DataFrame:
    """A class's log: ``student``, ``skill``, ``item``, ``time`` in days, ``correct``, ``truth``.

    ``truth`` is mastery at the moment of the answer. Each student begins at a level of their own
    on each skill, and works through the skills side by side.

    Parameters
    ----------
    answers, items
        The mean number of answers from a student on a skill, and each skill's number of items.
    learning
        ``"curve"``: the log odds rise with each answer, at the student's own rate. ``"walk"``: they
        take a random step. ``"forgetting"``: what practice adds fades between answers.
    guess, slip
        The chance that a novice is right, and that a master is wrong.

    Examples
    --------
    >>> simulate(students=3, seed=1).columns
    ['student', 'skill', 'item', 'time', 'correct', 'truth']
    """
    if learning not in get_args(Learning):
        raise DriftbandError(f"learning is one of {listing(get_args(Learning))}, not {learning!r}.")
    guess, slip = Standard(guess=guess, slip=slip).common_channel
    students, skills = whole("students", students), whole("skills", skills)
    answers, items = whole("answers", answers), whole("items", items)
    random = np.random.default_rng(seed)
    student, skill = np.divmod(np.arange(students * skills), skills)
    size = len(student)
    start = random.normal(0, 0.8, students)[student] + random.normal(-0.4, 0.6, skills)[skill]
    start += random.normal(0, 0.6, size)
    rate = 2.5 / answers * random.lognormal(0, 0.3, skills)[skill] * random.lognormal(0, 0.4, size)
    difficulty = random.normal(0, 0.6, (skills, items))
    difficulty -= difficulty.mean(axis=1, keepdims=True)
    lengths = random.integers(1, 2 * answers, size)

    gained, time, rounds = np.zeros(size), np.zeros(size), []
    for attempt in range(lengths.max()):
        gap = random.lognormal(-0.5, 1.2, size)
        time = time + gap
        if learning == "forgetting":
            gained *= np.exp(-gap / answers)
        item = random.integers(items, size=size)
        known = 1 / (1 + np.exp(difficulty[skill, item] - start - gained))
        columns = {
            "student": student + 1,
            "skill": skill,
            "item": skill * items + item + 1,
            "time": time.round(3),
            "correct": (random.random(size) < guess + (1 - guess - slip) * known).astype(np.int8),
            "truth": 1 / (1 + np.exp(-start - gained)),
        }
        rounds.append(pl.DataFrame(columns).filter(attempt < lengths))
        steps = {"curve": rate, "forgetting": 2 * rate, "walk": random.normal(0, 0.25, size)}
        gained += steps[learning]
    log = pl.concat(rounds).sort("time", maintain_order=True)
    names = pl.Series([f"skill {number + 1}" for number in range(skills)])
    return log.with_columns(skill=names.gather(log["skill"]))
