"""The numbers that a fitted learner model consists of."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from driftband.core.snapshot import check_like
from driftband.kernels.learner.arrays import Fitted, Floats, Integers, Singles
from driftband.kernels.learner.layout import COMMON, DYNAMICS, JOB, OUT, SIZE, SKILL
from driftband.kernels.learner.walk import forecast, walk

_TYPICAL_DYNAMICS = {
    "spread": 0.6, "transfer": 1.2, "novices": 0.08, "early_gain": 0.7, "late_gain": 1.3,
    "slow": 4.0, "fast": 0.8, "sudden": 0.5, "settling": 0.02, "leap": 0.004,
}  # fmt: skip


def typical_dynamics(longest_gap: float, *, has_retries: bool = True) -> Floats:
    """How beliefs start and move on typical tutoring data."""
    own = {"longest_gap": longest_gap, "has_retries": has_retries}
    return np.array([(_TYPICAL_DYNAMICS | own)[name] for name in DYNAMICS._fields])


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
        right answers), ``difficulty`` and its standard error ``doubt``, for items 1 and on.
    common, skills, dynamics, keys, weights
        As the kernels take them.
    """

    students: pl.DataFrame
    skill_table: pl.DataFrame
    item_table: pl.DataFrame
    common: Floats
    skills: Floats
    dynamics: Floats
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

    def forecast(self, events: Floats, states: Floats, job: int = JOB.forecast) -> Floats:
        """Take `events` into the traces in `states`, and return each one's chance before it."""
        out = np.empty((len(events), 1))
        forecast(events, states, self._arrays, job, out)
        return out[:, OUT.chance]

    def walk(
        self, events: Floats, states: Floats, rule: Floats, job: int, wanted: Integers | None = None
    ) -> Floats:
        """Take `events` into `states`, and return this `job`'s row for each, or each `wanted`."""
        wanted = np.arange(len(events)) if wanted is None else wanted
        places = np.full(len(events), -1)
        places[wanted] = np.arange(len(wanted))
        out = np.empty((len(wanted), 1 if job == JOB.expects else len(OUT)))
        walk(events, states, self._arrays, rule, job, places, out)
        return out

    @property
    def _arrays(self) -> Fitted:
        return self.common, self.skills, self.dynamics, self.keys, self.weights

    def check(self) -> None:
        """Raise `ValueError` unless the arrays fit together, as the kernels check no index."""
        blanks = {
            "common": np.empty((len(COMMON), SIZE.shared)),
            "skills": np.empty((len(self.skill_table) + 1, len(SKILL))),
            "dynamics": np.empty(len(DYNAMICS)),
            "keys": np.empty(max(len(self.keys), 1), np.int64),
            "weights": np.empty((len(self.keys), SIZE.local), np.float32),
        }
        for name, blank in blanks.items():
            check_like(getattr(self, name), blank, least=-np.inf)
