"""What a learner model consists of, and its form in a file."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from driftband.errors import DriftbandError
from driftband.kernels.learner.layout import COMMON, SKILL
from driftband.learners.answers import Answers
from driftband.learners.columns import Columns
from driftband.learners.parameters import Parameters, typical_dynamics
from driftband.tables.archive import Archive

MODEL_VERSION = 2
_ARRAYS = ("common", "skills", "dynamics", "keys", "weights")
_TABLES = ("students", "skill_table", "item_table")
# Version 1 knew the 99th percentile of gaps, which the longest usual gap is about this many times.
_LONGEST_GAP = 3


@dataclass(frozen=True, eq=False, repr=False)
class SavedModel:
    """A model's numbers, and how its log was read."""

    parameters: Parameters
    columns: Columns
    clock_kind: str | None
    date_order: str | None
    question_skills: pl.DataFrame | None = None

    def clock_for(self, answers: Answers | None) -> str | None:
        """The kind of clock that the model and a log have, which must not differ."""
        theirs = answers.clock_kind if answers is not None else None
        if self.clock_kind and theirs not in (None, self.clock_kind):
            raise DriftbandError(
                f"The model was fitted on a clock of {self.clock_kind}, but this log's holds "
                f"{theirs}. Write the times as they were in fitting, or fit again."
            )
        return self.clock_kind or theirs

    def parts(self) -> dict[str, dict[str, Any]]:
        """The ``header``, ``arrays`` and ``tables`` of an archive."""
        tables = {name: getattr(self.parameters, name) for name in _TABLES}
        if self.question_skills is not None:
            tables["question_skills"] = self.question_skills
        return {
            "header": {
                "columns": asdict(self.columns),
                "clock_kind": self.clock_kind,
                "date_order": self.date_order,
            },
            "arrays": {name: getattr(self.parameters, name) for name in _ARRAYS},
            "tables": tables,
        }

    @classmethod
    def from_parts(cls, saved: Archive, version: int) -> Self:
        """The model in an archive. Parts that do not fit raise one of Python's own errors."""
        named: dict[str, Any] = {
            part: tuple(names) if isinstance(names, list) else names
            for part, names in saved.header["columns"].items()
        }
        columns, numbers = Columns(**named), {**saved.arrays, **saved.tables}
        if version == 1:
            numbers |= _added_in_version_2(saved, columns)
        parameters = Parameters(**{name: numbers[name] for name in (*_ARRAYS, *_TABLES)})  # type: ignore[arg-type]
        parameters.check()
        clock_kind, date_order = saved.header["clock_kind"], saved.header["date_order"]
        return cls(parameters, columns, clock_kind, date_order, saved.tables.get("question_skills"))


def _added_in_version_2(saved: Archive, columns: Columns) -> dict[str, Any]:
    """Beliefs start and move in the typical way. Nothing that the forecast uses changes."""
    skills, longest_gap = saved.arrays["skills"], saved.arrays["common"][COMMON.gap_scales, 2]
    information = pl.col("answers") * pl.col("ease") * (1 - pl.col("ease"))
    return {
        "skills": np.pad(skills, ((0, 0), (0, len(SKILL) - SKILL.start_shift))),
        "dynamics": typical_dynamics(_LONGEST_GAP * longest_gap, has_retries=columns.has_retries),
        "item_table": saved.tables["item_table"].with_columns(doubt=(information + 2) ** -0.5),
    }
