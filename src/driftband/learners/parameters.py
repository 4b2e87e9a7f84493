"""The numbers that a fitted learner model consists of."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from driftband.kernels.learner import walk as learner
from driftband.kernels.learner.arrays import Floats, Integers, Singles
from driftband.kernels.learner.layout import COMMON, JOB, OUT, SIZE, SKILL


@dataclass(frozen=True)
class Parameters:
    """A model's names and weights. In each array, row 0 serves an unknown skill, item or context.

    Attributes
    ----------
    students
        One column, ``student``: the names seen in fitting. Nothing else is kept about them.
    skill_table
        ``skill`` and ``answers``, for rows 1 and on of `skills`.
    item_table
        ``skill`` (its row in `skills`), ``item``, ``answers``, ``ease`` (the smoothed share of
        right answers) and ``difficulty``, for items 1 and on.
    common, skills, keys, weights
        As the kernels take them.
    """

    students: pl.DataFrame
    skill_table: pl.DataFrame
    item_table: pl.DataFrame
    common: Floats
    skills: Floats
    keys: Integers
    weights: Singles

    @property
    def known_skills(self) -> pl.DataFrame:
        """The part of `skill_table` that had answers, with each skill's ``row`` in `skills`."""
        return self.skill_table.with_row_index("row", offset=1).filter(pl.col("answers") > 0)

    @property
    def known_items(self) -> pl.DataFrame:
        """The part of `item_table` that had answers, with each item's number as ``row``."""
        return self.item_table.with_row_index("row", offset=1).filter(pl.col("answers") > 0)

    def walk(self, events: Floats, states: Floats, rule: Floats, job: int) -> Floats:
        """Take `events` into `states`, and return what the kernel writes for this `job`."""
        out = np.empty((len(events), len(OUT) if job >= JOB.judge else 1))
        model = self.common, self.skills, self.keys, self.weights
        learner.walk(events, states, model, rule, job, out)
        return out

    def check(self) -> None:
        """Raise `ValueError` unless the arrays fit together, as the kernels check no index."""
        expected = {
            "common": ((len(COMMON), SIZE.shared), np.float64),
            "skills": ((len(self.skill_table) + 1, len(SKILL)), np.float64),
            "keys": ((max(len(self.keys), 1),), np.int64),
            "weights": ((len(self.keys), SIZE.local), np.float32),
        }
        for name, (shape, dtype) in expected.items():
            array = getattr(self, name)
            if array.shape != shape or array.dtype != dtype:
                raise ValueError(f"{name} is {array.dtype} of shape {array.shape}")
