"""The pooled learner model: fit it, use it on a table, and save it."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from driftband.core.checks import whole
from driftband.errors import DriftbandError, refusing_damage, warn_skipped
from driftband.kernels.learner.layout import EVENT, JOB, SIZE, SKILL
from driftband.learners.answers import MODEL_CLOCKS, Answers
from driftband.learners.columns import Columns, Naming
from driftband.learners.dynamics import with_dynamics
from driftband.learners.fitting import fit_parameters, typical_parameters
from driftband.learners.live import LiveLearners
from driftband.learners.logs import is_table, read_log
from driftband.learners.replay import HISTORY_MEANING, Replay
from driftband.learners.saved import MODEL_VERSION, SavedModel
from driftband.learners.standard import Standard
from driftband.tables import FilePath, archive
from driftband.tables.clocks import to_clock
from driftband.tables.frames import like, to_polars
from driftband.tables.keys import as_text
from driftband.tables.ticks import kind_of

_KIND = "learner model"
_DEVIATIONS = NormalDist().inv_cdf(0.95)  # to each end of a 90% range


def fit(table: Any, **naming: Unpack[Naming]) -> "LearnerModel":
    """Fit a model that shares strength across students, skills and items. Nothing is random.

    Parameters
    ----------
    table
        A Polars, pandas or Arrow table, or a file's path: a log with a row for each answer, a
        gradebook, a Moodle or Canvas quiz, xAPI statements or flashcard reviews. Several quizzes
        are a list, or a dict of tables by their names.
    student, skill, correct, item
        Columns, which are recognised where they have a usual name. `skill` may list several, and
        a cell may join skills with ``~~``. `correct` holds a score from 0 to 1, or words such as
        ``incorrect``. `item` may list several. All but `correct` may be False.
    skills
        Each question's skills: a table of questions and skills, or a matrix of 0s and 1s.
    out_of
        The full marks, as a number or a column.
    sittings
        Whether a student's answers at one time, or all of them if there is no time, have no order.
        By default they have none where a class answers the same set of questions.
    time, order
        A clock, and a column that only sorts. False ignores one that would be recognised. Ties
        keep the table's order.
    skill_model
        The name of one of a DataShop export's skill models.
    date_order
        ``"dmy"``, ``"mdy"`` or ``"ymd"``, where dates can be read two ways.
    time_format, time_unit
        As in `driftband.track`.
    sheet, encoding
        For a file: the workbook's sheet, and the text's encoding.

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
    answers = read_log(table, None, naming).graded()
    model = LearnerModel.from_answers(answers)
    warn_skipped(answers.skipped)
    return model


def start(**standard: Any) -> LiveLearners:
    """A live tutor for day one, on typical weights. It takes the options of `Standard`."""
    model = SavedModel(typical_parameters(), Columns("student", ("skill",), "correct"), None, None)
    return LiveLearners(model, Standard(**standard))


@dataclass(frozen=True, eq=False, repr=False)
class LearnerModel(SavedModel):
    """A fitted learner model, from `fit` or `load`.

    It holds what students share. What it knows of one student comes from the table that a method
    is given, which needs the columns used in fitting, and that student's earlier answers.
    """

    @classmethod
    def from_answers(cls, answers: Answers) -> Self:
        """Fit graded answers."""
        parameters = with_dynamics(fit_parameters(answers), answers)
        return cls(
            parameters,
            answers.columns,
            answers.clock_kind,
            answers.date_order,
            answers.question_skills,
        )

    def predict(self, table: Any) -> Any:
        """The table's rows in order, with each answer's chance given the student's earlier ones.

        On the log that it was fitted to, this is in sample: the weights have seen every answer.
        `backtest` gives held-out predictions. A gradebook comes back with a row for each answer.

        Adds ``p_correct``, and marks what fitting never saw, and so starts from the population's
        prior: ``new_student``, ``new_skill`` and ``new_item``. A row without a result is predicted,
        and teaches nothing. A row without a student or a skill gets null.
        """
        answers = read_log(table, self, {}, needs_results=False)
        warn_skipped({why: count for why, count in answers.skipped.items() if why != "not graded"})
        forecasts = self.replay(answers, Standard()).forecasts()
        if answers.rearranged is not None:
            return _like(answers.rearranged.with_columns(forecasts), table)
        return _beside(table, forecasts) if is_table(table) else forecasts

    def mastery(self, table: Any, *, at: Any = None, **standard: Any) -> Any:
        """A row for each student and skill, with ``mastery``, a ``verdict`` and its ``reason``.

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
        return _like(replay.mastery(self.moment(at, answers)), table)

    def history(self, table: Any, **standard: Any) -> Any:
        """A row for each answer and skill, by student and in order, with mastery after it."""
        history = self.replay(self._read(table), Standard(**standard)).history()
        return HISTORY_MEANING.attach(_like(history, table))

    def live(self, history: Any = None, **standard: Any) -> LiveLearners:
        """Students to update one answer at a time, starting from the answers in `history`."""
        return LiveLearners(
            self, Standard(**standard), None if history is None else self._read(history)
        )

    @property
    def skills(self) -> pl.DataFrame:
        """Each skill's ``answers`` in fitting, and what a new student starts at and gains.

        ``start`` is the chance of a right first answer on its average item. ``gain`` is what long
        practice adds to the log odds, beyond what the student's own answers show.
        """
        known = self.parameters.known_skills
        skills = self.parameters.skills[known["row"].to_numpy()]
        return known.drop("row").with_columns(
            start=1 / (1 + np.exp(-skills[:, SKILL.level])),
            gain=skills[:, SKILL.early_gain] + skills[:, SKILL.late_gain],
        )

    @property
    def items(self) -> pl.DataFrame:
        """Each item's ``difficulty`` in log odds, with a 90% range.

        0 is its skill's average, and more is harder.
        """
        items, difficulty = self.parameters.known_items, pl.col("difficulty")
        skill = self.parameters.skill_table["skill"].gather(items["skill"] - 1)
        return items.select(
            skill,
            "item",
            "answers",
            difficulty,
            difficulty_low=difficulty - _DEVIATIONS * pl.col("doubt"),
            difficulty_high=difficulty + _DEVIATIONS * pl.col("doubt"),
        )

    def learning_curves(self, attempts: int = 20) -> pl.DataFrame:
        """For each skill, the chance that a typical student is right at each attempt.

        The student is new, meets average items, and answers exactly as well as expected.
        """
        names = self.parameters.known_skills
        rows, size = names["row"].to_numpy(), SIZE.student + SIZE.pair
        events, states = np.zeros((len(rows), len(EVENT))), np.zeros((len(rows) + 1) * size)
        events[:, EVENT.student] = size * np.arange(1, len(rows) + 1)
        events[:, EVENT.pair] = events[:, EVENT.student] + SIZE.student
        events[:, EVENT.skill] = rows
        events[:, EVENT.ease] = self.parameters.skills[rows, SKILL.ease]
        events[:, EVENT.time] = np.nan
        curves = []
        for attempt in range(1, whole("attempts", attempts) + 1):
            events[:, EVENT.score] = np.nan
            events[:, EVENT.score] = chances = self.parameters.forecast(events, states, JOB.lasting)
            self.parameters.forecast(events, states, JOB.lasting)  # takes that answer in
            curves.append(names.select("skill", attempt=attempt, p_correct=chances))
        return pl.concat(curves).sort("skill", "attempt")

    def save(self, path: FilePath) -> None:
        """Write a versioned file, atomically. It holds the names of students, skills and items."""
        archive.save(path, kind=_KIND, version=MODEL_VERSION, **self.parts())

    def replay(self, answers: Answers, standard: Standard) -> Replay:
        """Match a log that has been read to this model."""
        self.clock_for(answers)
        return Replay(self.parameters, answers, standard)

    def moment(self, at: Any, answers: Answers) -> pl.Series | None:
        """A time on the log's clock, as a column of one."""
        if at is None:
            return None
        cell = pl.Series("at", [at])
        spelling: dict[str, Any] = {}
        if as_text(cell).cast(pl.Float64, strict=False).count():
            unit = answers.columns.time_unit
            is_plain = answers.clock_kind == "numbers"
            spelling = {"time_format": "number"} if is_plain else {"time_unit": unit}
        time = to_clock(cell, date_order=answers.date_order, **spelling)
        if MODEL_CLOCKS[kind_of(time.dtype)][0] != answers.clock_kind or time.has_nulls():
            held = f"of {answers.clock_kind}" if answers.clock_kind else "missing"
            raise DriftbandError(f"at={at!r} is no time on this log's clock, which is {held}.")
        return time

    def __repr__(self) -> str:
        skills, answers = self.skills, self.skills["answers"].sum()
        return (
            f"LearnerModel({answers:,} answers, {len(self.parameters.students):,} students, "
            f"{len(skills):,} skills, {len(self.items):,} items)"
        )

    def _read(self, table: Any) -> Answers:
        answers = read_log(table, self, {}).graded()
        warn_skipped(answers.skipped)
        return answers


def load(path: FilePath) -> LearnerModel:
    """Read a model that `LearnerModel.save` wrote."""
    saved = archive.load(path, kind=_KIND, version=MODEL_VERSION)
    with refusing_damage(path):
        return LearnerModel.from_parts(saved, saved.version)


def _like(result: pl.DataFrame, log: Any) -> Any:
    return like(result, log) if is_table(log) else result


def _beside(table: Any, added: pl.DataFrame) -> Any:
    """The table with more columns. A pandas frame keeps its index and its own types."""
    if hasattr(table, "assign"):
        return table.assign(**{column.name: column.to_numpy() for column in added})
    return like(to_polars(table).with_columns(added), table)
