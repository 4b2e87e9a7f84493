"""The numbers that a fitted learner model consists of."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from driftband.kernels.learner import walk as learner
from driftband.kernels.learner.layout import (
    COMMON,
    JOB,
    OUT,
    SIZE,
    SKILL,
    Floats,
    Integers,
    Singles,
)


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

    def walk(
        self,
        events: Floats,
        states: Floats,
        rule: Floats,
        job: int,
    ) -> Floats:
        """Take `events` into `states`, and return what the kernel writes for this `job`."""
        out = np.empty((len(events), OUT.to_master + 1 if job >= JOB.judge else 1))
        learner.walk(
            events, states, self.common, self.skills, self.keys, self.weights, rule, job, out
        )
        return out

    def check(self) -> None:
        """Raise `ValueError` unless the arrays fit together, as the kernels check no index."""
        expected = {
            "common": ((COMMON.gap_means + 1, SIZE.shared), np.float64),
            "skills": ((len(self.skill_table) + 1, SKILL.ease + 1), np.float64),
            "keys": ((max(len(self.keys), 1),), np.int64),
            "weights": ((len(self.keys), SIZE.local), np.float32),
        }
        for name, (shape, dtype) in expected.items():
            array = getattr(self, name)
            if array.shape != shape or array.dtype != dtype:
                raise ValueError(f"{name} is {array.dtype} of shape {array.shape}")
