"""The pooled learner model: fit it, use it on a table, and save it."""

import os
from dataclasses import asdict, dataclass
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from driftband.core.checks import whole
from driftband.core.clock import Clock
from driftband.core.labels import loose_name
from driftband.errors import DriftbandError, warn_skipped
from driftband.kernels.learner.layout import EVENT, JOB, OUT, SIZE, SKILL
from driftband.learners.answers import MODEL_CLOCKS, Answers, read_answers
from driftband.learners.columns import Columns, Naming, choose_columns
from driftband.learners.fitting import fit_parameters
from driftband.learners.live import LiveLearners
from driftband.learners.parameters import Parameters
from driftband.learners.replay import HISTORY_MEANING, Replay
from driftband.learners.standard import Standard
from driftband.tables import archive
from driftband.tables.clocks import to_clock
from driftband.tables.frames import column_names, like, to_polars
from driftband.tables.ticks import kind_of, to_ticks

_KIND, _VERSION = "learner model", 1
_ARRAYS = ("common", "skills", "keys", "weights")
_TABLES = ("students", "skill_table", "item_table")


def fit(table: Any, **naming: Unpack[Naming]) -> "LearnerModel":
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
    answers = read_log(table, None, naming).graded()
    model = LearnerModel.from_answers(answers)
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
    def from_answers(cls, answers: Answers) -> Self:
        """Fit graded answers."""
        return cls(fit_parameters(answers), answers.columns, answers.clock_kind, answers.date_order)

    def predict(self, table: Any) -> Any:
        """The table's rows in order, with the chance of each answer from earlier rows only.

        Adds ``p_correct``, and marks what fitting never saw, and so starts from the population's
        prior: ``new_student``, ``new_skill`` and ``new_item``. A row without a result is predicted,
        and teaches nothing. A row without a student or a skill gets null.
        """
        answers = read_log(table, self, {}, needs_results=False)
        warn_skipped({why: count for why, count in answers.skipped.items() if why != "not graded"})
        return _beside(table, self.replay(answers, Standard()).forecasts())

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
        history = self.replay(self._read(table), Standard(**standard)).history()
        return HISTORY_MEANING.attach(like(history, table))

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
        known = self.parameters.known_skills
        skills = self.parameters.skills[known["row"].to_numpy()]
        return known.drop("row").with_columns(
            start=1 / (1 + np.exp(-skills[:, SKILL.level])),
            gain=skills[:, SKILL.early_gain] + skills[:, SKILL.late_gain],
        )

    @property
    def items(self) -> pl.DataFrame:
        """Each item's ``difficulty`` in log odds; 0 is its skill's average, and more is harder."""
        items = self.parameters.known_items
        skill = self.parameters.skill_table["skill"].gather(items["skill"] - 1)
        return items.select(skill, "item", "answers", "difficulty")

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
        events[:, [EVENT.score, EVENT.time]] = np.nan
        curves, rule = [], Standard().rule
        for attempt in range(1, whole("attempts", attempts) + 1):
            chances = self.parameters.walk(events, states, rule, JOB.judge)[:, OUT.chance]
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

    def moment(self, at: Any, answers: Answers) -> float | None:
        """A time as a tick of the log's clock."""
        if at is None:
            return None
        time = to_clock(pl.Series("at", [at]), date_order=self.date_order)
        clock = Clock(kind_of(time.dtype))
        kinds = {MODEL_CLOCKS[clock.kind][0], self.clock_kind, answers.clock_kind}
        if len(kinds) > 1 or time.has_nulls():
            held = "missing" if None in kinds else f"of {self.clock_kind}"
            raise DriftbandError(f"at={at!r} is no time on this log's clock, which is {held}.")
        return float(to_ticks(time, clock)[0])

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


def read_log(
    table: Any, model: LearnerModel | None, naming: Naming, *, needs_results: bool = True
) -> Answers:
    """Find a table's columns, and read its answers."""
    names = column_names(table)
    columns = choose_columns(names, model.columns if model else None, naming)
    has_results = needs_results or loose_name(columns.correct) in map(loose_name, names)
    log = to_polars(table, [n for n in columns.names if has_results or n != columns.correct])
    date_order = naming.get("date_order") or (model.date_order if model else None)
    return read_answers(log, columns, date_order, is_timed=bool(model and model.clock_kind))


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
