"""The pooled learner model: fit it, use it on a table, and save it."""

import os
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from driftband.core.checks import whole
from driftband.core.labels import loose_name
from driftband.errors import DriftbandError, warn_skipped
from driftband.kernels.learner.layout import EVENT, JOB, OUT, SIZE, SKILL
from driftband.learners.answers import Answers, read_answers, require_graded, seconds
from driftband.learners.columns import Choice, Columns, recognise, repeats_of
from driftband.learners.fitting import fit_parameters
from driftband.learners.live import LiveLearners
from driftband.learners.parameters import Parameters
from driftband.learners.replay import Replay
from driftband.learners.standard import Standard
from driftband.tables import archive
from driftband.tables.clocks import to_clock
from driftband.tables.frames import column_names, find_column, like, to_polars

_KIND, _VERSION = "learner model", 1
_ARRAYS = ("common", "skills", "keys", "weights")
_TABLES = ("students", "skill_table", "item_table")


def fit(
    table: Any,
    *,
    student: str | None = None,
    skill: Choice = None,
    correct: str | None = None,
    item: Choice = None,
    time: str | Literal[False] | None = None,
    order: str | Literal[False] | None = None,
    skill_model: str | None = None,
    date_order: str | None = None,
) -> "LearnerModel":
    """Fit a model that shares strength across students, skills and items. Nothing is random.

    Parameters
    ----------
    table
        A Polars, pandas or Arrow table with a row for each answer.
    student, skill, correct, item
        Columns, which are recognised where they have a usual name. `skill` may list several, and
        a cell may join skills with ``~~``. `correct` holds a score from 0 to 1, or words such as
        ``incorrect``. `item` may list several, or be False.
    time, order
        A clock, and a column that only sorts. False ignores one that would be recognised. Ties
        keep the table's order.
    skill_model
        The name of one of a DataShop export's skill models.
    date_order
        ``"dmy"``, ``"mdy"`` or ``"ymd"``, where dates can be read two ways.

    Warns
    -----
    SkippedRowsWarning
        With the number of rows left out, by reason.

    Examples
    --------
    >>> from driftband import learners
    >>> log = learners.simulate(students=40, seed=1)
    >>> learners.fit(log).mastery(log).columns[:4]
    ['student', 'skill', 'mastery', 'verdict']
    """
    columns, answers = read_log(
        table,
        None,
        student=student,
        skill=skill,
        correct=correct,
        item=item,
        time=time,
        order=order,
        skill_model=skill_model,
        date_order=date_order,
    )
    model = LearnerModel.from_answers(answers, columns, date_order)
    warn_skipped(answers.skipped)
    return model


@dataclass(frozen=True, eq=False, repr=False)
class LearnerModel:
    """A fitted learner model, from `fit` or `load`.

    It holds what students share. What it knows of one student comes from the table that a method
    is given, which needs the columns used in fitting, and that student's earlier answers.
    """

    parameters: Parameters
    columns: Columns
    clock_kind: str | None
    date_order: str | None

    @classmethod
    def from_answers(
        cls, answers: Answers, columns: Columns, date_order: str | None = None
    ) -> Self:
        """Fit a log that has been read."""
        return cls(fit_parameters(require_graded(answers)), columns, answers.clock_kind, date_order)

    def predict(self, table: Any) -> Any:
        """The table's rows in order, with the chance of each answer from earlier rows only.

        Adds ``p_correct``, and marks what fitting never saw, and so starts from the population's
        prior: ``new_student``, ``new_skill`` and ``new_item``. A row without a result is predicted,
        and teaches nothing. A row without a student or a skill gets null.
        """
        names = column_names(table)
        columns = choose_columns(names, self)
        answered = loose_name(columns.correct) in map(loose_name, names)
        log = to_polars(table, [n for n in columns.names if answered or n != columns.correct])
        answers = read_answers(log, columns, self.date_order, is_timed=bool(self.clock_kind))
        warn_skipped({why: count for why, count in answers.skipped.items() if why != "not graded"})
        return _beside(table, self.replay(answers, Standard()).forecasts(len(log)))

    def mastery(self, table: Any, *, at: Any = None, **standard: Any) -> Any:
        """A row for each student and skill, with ``mastery``, its interval and a ``verdict``.

        Mastery is the chance of a right answer on the skill's average item, passed back through
        guess and slip where those are given. It is an estimate; the certified columns are
        ``recent_lower`` and ``recent_upper`` or, with a drift, ``lower`` and ``upper``.

        Parameters
        ----------
        at
            A time after the last answer, up to which students forget. By default each skill is
            judged as it stood when the student last practised it.
        **standard
            Options of `Standard`, such as ``threshold``, ``guess``, ``slip`` and ``drift``.
        """
        answers = self._read(table)
        replay = self.replay(answers, Standard(**standard))
        return like(replay.mastery(self.moment(at, answers)), table)

    def history(self, table: Any, **standard: Any) -> Any:
        """A row for each answer and skill, by student and in order, with mastery after it."""
        return like(self.replay(self._read(table), Standard(**standard)).history(), table)

    def live(self, history: Any = None, **standard: Any) -> LiveLearners:
        """Students to update one answer at a time, starting from the answers in `history`."""
        live = LiveLearners(self.parameters, Standard(**standard), self.clock_kind)
        if history is not None:
            live.resume(self.replay(self._read(history), live.standard))
        return live

    @property
    def skills(self) -> pl.DataFrame:
        """Each skill's ``answers`` in fitting, and what a new student starts at and gains.

        ``start`` is the chance of a right first answer on its average item. ``gain`` is what long
        practice adds to the log odds, beyond what the student's own answers show.
        """
        skills = self.parameters.skills[1:]
        return self.parameters.skill_table.with_columns(
            start=1 / (1 + np.exp(-skills[:, SKILL.level])),
            gain=skills[:, SKILL.early_gain] + skills[:, SKILL.late_gain],
        ).filter(pl.col("answers") > 0)

    @property
    def items(self) -> pl.DataFrame:
        """Each item's ``difficulty`` in log odds; 0 is its skill's average, and more is harder."""
        items = self.parameters.item_table.filter(pl.col("answers") > 0)
        skill = self.parameters.skill_table["skill"].gather(items["skill"] - 1)
        return items.select(skill, "item", "answers", "difficulty")

    def learning_curves(self, attempts: int = 20) -> pl.DataFrame:
        """For each skill, the chance that a typical student is right at each attempt.

        The student is new, meets average items, and answers exactly as well as expected.
        """
        names = self.parameters.skill_table.with_row_index(offset=1).filter(pl.col("answers") > 0)
        rows, size = names["index"].to_numpy(), SIZE.student + SIZE.pair
        events, states = np.zeros((len(rows), len(EVENT))), np.zeros((len(rows) + 1) * size)
        events[:, EVENT.student] = size * np.arange(1, len(rows) + 1)
        events[:, EVENT.pair] = events[:, EVENT.student] + SIZE.student
        events[:, EVENT.skill], events[:, EVENT.ease] = (
            rows,
            self.parameters.skills[rows, SKILL.ease],
        )
        events[:, [EVENT.score, EVENT.time]] = np.nan
        curves = []
        for attempt in range(1, whole("attempts", attempts) + 1):
            chances = self.parameters.walk(events, states, Standard().rule, JOB.judge)[
                :, OUT.chance
            ]
            events[:, EVENT.score] = chances
            curves.append(names.select("skill", attempt=attempt, p_correct=chances))
        return pl.concat(curves).sort("skill", "attempt")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a versioned file, atomically. It holds the names of students, skills and items."""
        archive.save(
            path,
            kind=_KIND,
            version=_VERSION,
            header={
                "columns": asdict(self.columns),
                "clock_kind": self.clock_kind,
                "date_order": self.date_order,
            },
            arrays={name: getattr(self.parameters, name) for name in _ARRAYS},
            tables={name: getattr(self.parameters, name) for name in _TABLES},
        )

    def replay(self, answers: Answers, standard: Standard) -> Replay:
        """Match a log that has been read to this model."""
        if self.clock_kind and answers.clock_kind not in (None, self.clock_kind):
            raise DriftbandError(
                f"The model was fitted on a clock of {self.clock_kind}, but this log's holds "
                f"{answers.clock_kind}. Write the times as they were in fitting, or fit again."
            )
        return Replay(self.parameters, answers, standard)

    def moment(self, at: Any, answers: Answers) -> float:
        """A time on the kernels' clock, or NaN for None."""
        if at is None:
            return np.nan
        time = to_clock(pl.Series("at", [at]), date_order=self.date_order)
        kind = "numbers" if time.dtype.is_numeric() else "dates"
        if not kind == self.clock_kind == answers.clock_kind or time.has_nulls():
            held = f"of {self.clock_kind}" if self.clock_kind and answers.clock_kind else "missing"
            raise DriftbandError(f"at={at!r} is no time on this log's clock, which is {held}.")
        return float(seconds(time)[0])

    def __repr__(self) -> str:
        skills, answers = self.skills, self.skills["answers"].sum()
        return (
            f"LearnerModel({answers:,} answers, {len(self.parameters.students):,} students, "
            f"{len(skills):,} skills, {len(self.items):,} items)"
        )

    def _read(self, table: Any) -> Answers:
        answers = read_log(table, self)[1]
        graded = require_graded(answers)
        warn_skipped(answers.skipped)
        return graded


def choose_columns(names: list[str], model: LearnerModel | None, **naming: Any) -> Columns:
    """The model's columns, unless there is no model or `naming` names some."""
    if model is None or any(choice is not None for choice in naming.values()):
        return recognise(names, **naming)
    # Without these, rows keep the table's order, and every row is an answer.
    optional, present = ("time", "order", "attempt", "skill_fallback"), set(map(loose_name, names))
    absent: dict[str, Any] = {
        part: None for part in optional if loose_name(getattr(model.columns, part)) not in present
    }
    # An export has as many columns for a skill model as its widest answer needs.
    skill = model.columns.skill
    if len(repeats_of(skill, skill[0])) == len(skill):
        skill = tuple(repeats_of(names, find_column(names, skill[0])))
    return replace(model.columns, skill=skill, **absent)


def read_log(
    table: Any, model: LearnerModel | None, *, date_order: str | None = None, **naming: Any
) -> tuple[Columns, Answers]:
    """Find a table's columns, and read its answers."""
    columns = choose_columns(column_names(table), model, **naming)
    date_order = date_order or (model.date_order if model else None)
    log, is_timed = to_polars(table, columns.names), bool(model and model.clock_kind)
    return columns, read_answers(log, columns, date_order, is_timed=is_timed)


def load(path: str | os.PathLike[str]) -> LearnerModel:
    """Read a model that `LearnerModel.save` wrote."""
    saved = archive.load(path, kind=_KIND, version=_VERSION)
    try:
        parameters = Parameters(**saved.arrays, **saved.tables)  # type: ignore[arg-type]
        parameters.check()
        parts: dict[str, Any] = {
            part: tuple(names) if isinstance(names, list) else names
            for part, names in saved.header["columns"].items()
        }
        clock_kind, date_order = saved.header["clock_kind"], saved.header["date_order"]
        return LearnerModel(parameters, Columns(**parts), clock_kind, date_order)
    except (KeyError, TypeError, ValueError) as error:
        raise DriftbandError(f"{path} is not a whole {_KIND} ({error}). Fit it again.") from None


def _beside(table: Any, added: pl.DataFrame) -> Any:
    """The table with more columns. A pandas frame keeps its index and its own types."""
    if hasattr(table, "assign"):
        return table.assign(**{column.name: column.to_numpy() for column in added})
    return like(to_polars(table).with_columns(added), table)
