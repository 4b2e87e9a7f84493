"""Follow students one answer at a time, with the results that a whole table would give."""

import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import polars as pl

from driftband.core.checks import probability
from driftband.core.clock import Clock, clock_for
from driftband.errors import DriftbandError, refusing_damage
from driftband.kernels.learner.layout import JOB, OUT, TALLY
from driftband.learners import advice
from driftband.learners.answers import MODEL_CLOCKS, Answers, read_answers
from driftband.learners.columns import Columns
from driftband.learners.replay import Replay
from driftband.learners.roster import Roster, Skill, Student
from driftband.learners.saved import MODEL_VERSION, SavedModel
from driftband.learners.standard import Standard
from driftband.learners.verdicts import judgements, verdict_words
from driftband.tables import FilePath, archive
from driftband.tables.frames import to_polars

_KIND, _VERSION = "live tutor", 1
_LOG = Columns("student", ("skill",), "correct", ("item",), "time", "sitting", sittings=True)
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Judgement:
    """One student on one skill, now. The fields are the estimated columns of ``model.mastery``."""

    mastery: float
    verdict: str
    mastery_low: float
    mastery_high: float
    p_mastered: float
    p_correct: float
    questions_to_settle: int | None
    right_to_master: int | None
    answers: int
    new_skill: bool
    reason: str


class LiveLearners:
    """Students who are updated one answer at a time, from `start` or `LearnerModel.live`.

    A `skill` is a name, or several as a tuple or joined by ``~~``. Threads may share one of these.
    It keeps every answer, so that it can take a late one, be saved, and move to another model.

    Examples
    --------
    >>> from driftband import learners
    >>> live = learners.start()
    >>> for _ in range(8):
    ...     mastery = live.update("Ada", "fractions", 1)
    >>> judgement = live.mastery("Ada", "fractions")
    >>> judgement.verdict, judgement.reason
    ('mastered', '8 of 8 right')
    """

    def __init__(self, model: SavedModel, standard: Standard, past: Answers | None = None) -> None:
        self.standard = standard
        self._clock_kind: str | None = None
        self._is_zoned = past is not None and past.is_zoned
        self._lock = threading.Lock()
        self._adopt(model, past)

    def update(
        self, student: Any, skill: Any, correct: float, *, item: Any = None, time: Any = None
    ) -> float:
        """Take in one answer, scored from 0 to 1. Return mastery of its skill, or of the weakest.

        An answer from before the student's latest `time` is put in its place.
        """
        try:
            if not 0 <= correct <= 1:
                raise TypeError
        except TypeError:
            raise DriftbandError(f"correct must be a score from 0 to 1, not {correct!r}.") from None
        self._lock.acquire()  # "with" would add a tenth to an update's time
        try:
            roster, when = self._roster, None if time is None else self._model_time(time)
            try:
                who, skills = roster.students[student], roster.skills[skill]
            except (KeyError, TypeError):
                skills, who = roster.find_skills(skill), roster.find_student(student, enrols=True)
            if when is None or when >= who.time:
                is_same = self._has_sittings and when == who.time
                when = who.time if when is None else when
                chance = roster.take(who, skills, item, float(correct), when, is_same)
                if len(skills) == 1:
                    return _scaled(chance, skills[0]) if skills[0].span < 1 else chance
            else:
                late = skill, roster.write(who, skills, item), float(correct), when, False
                roster.insert(who, late, has_sittings=self._has_sittings)
            chances = roster.judge(who, skills, JOB.judge, math.nan)[:, OUT.chance]
            return min(map(_scaled, chances.tolist(), skills))
        finally:
            self._lock.release()

    def predict(self, student: Any, skill: Any, *, item: Any = None, time: Any = None) -> float:
        """The chance that the student's next answer, to this question, is right."""
        with self._lock:
            roster = self._roster
            skills, who = roster.find_skills(skill), roster.find_student(student, enrols=False)
            roster.write(who, skills, item, time=self._next_time(who, time))
            return float(roster.parameters.forecast(roster.events[: len(skills)], roster.states)[0])

    def mastery(self, student: Any, skill: Any, *, at: Any = None) -> Judgement:
        """Judge one skill. One without answers gets the prior for this student."""
        with self._lock:
            who, one = self._pair(student, skill)
            out = self._roster.judge(who, (one,), JOB.plan, self._reading_time(who, at))
            answers = int(self._tally(who, one, TALLY.answers))
        numbers = judgements(out, one.floor, one.span)
        runs = out[0, [OUT.to_settle, OUT.to_master]].tolist()
        to_settle, to_master = (None if math.isnan(run) else int(run) for run in runs)
        verdict, reason = verdict_words(out[0], answers)
        return Judgement(
            **{name: float(values[0]) for name, values in numbers.items()},
            verdict=verdict,
            reason=reason,
            questions_to_settle=to_settle,
            right_to_master=to_master,
            answers=answers,
            new_skill=one.row == 0,
        )

    def next_skill(
        self, student: Any, *, among: Iterable[Any] | None = None, at: Any = None
    ) -> Any:
        """The skill to practise, or None if all are mastered.

        First come skills that are slipping away, then those begun, then new ones, and last those
        where the student is stuck and needs a teacher. Of those begun or new, the nearest to
        mastery is first, and ties keep the order of `among`. By default that is every skill that
        the model or this student has met, named as text.
        """
        with self._lock:
            roster = self._roster
            who = roster.find_student(student, enrols=False)
            usual = (skill.name for skill in dict.fromkeys([*roster.known_skills, *who.pairs]))
            names, time = list(usual if among is None else among), self._reading_time(who, at)
            if not names:
                raise DriftbandError("There is no skill to choose from. List yours in among=.")
            ranks = [advice.skill_rank(roster, *self._pair(student, n), time) for n in names]
        open_skills = [(rank, place) for place, rank in enumerate(ranks) if rank]
        return names[min(open_skills)[1]] if open_skills else None

    def next_item(
        self,
        student: Any,
        skill: Any,
        *,
        among: Iterable[Any] | None = None,
        target: float = 0.7,
        time: Any = None,
    ) -> Any:
        """The question whose chance of a right answer is nearest `target`, of those met least.

        By default it is `among` the skill's items that the model knows, named as text.
        """
        target = probability("target", target)
        with self._lock:
            who, one = self._pair(student, skill)
            usual = dict.fromkeys(name for name, row, *_ in one.items.values() if row)
            if not (items := list(usual if among is None else among)):
                raise DriftbandError(f"No question on {skill!r} is known. List yours in among=.")
            return advice.best_item(
                self._roster, who, one, items, target, self._next_time(who, time)
            )

    def review_at(self, student: Any, skill: Any) -> datetime | float | None:
        """When "mastered" will lapse without practice.

        A skill that is not mastered is due at once, and gets the time of its last answer. One with
        no timed answer gets None, as does one on a clock of numbers with no gaps to go by.
        """
        with self._lock:
            who, one = self._pair(student, skill)
            last_time = self._tally(who, one, TALLY.last_time)
            if one not in who.pairs or not math.isfinite(last_time):
                return None
            time = advice.review_time(self._roster, who, one, last_time)
        if time is None or self._clock_kind != "dates":
            return time
        return (_EPOCH + timedelta(seconds=time)).replace(tzinfo=UTC if self._is_zoned else None)

    @property
    def log(self) -> pl.DataFrame:
        """Every answer so far, as a table for `fit` or `analyse`. Names are text."""
        with self._lock:
            return self._log()

    def move_to(self, model: SavedModel) -> None:
        """Go on under another model, such as ``fit(live.log)``, with every answer so far."""
        with self._lock:
            self._adopt(model, _answers_in(self._log()))

    def save(self, path: FilePath) -> None:
        """Write the model, the standard and every answer to one file, atomically."""
        with self._lock:
            parts, log = self._model.parts(), self._log()
        own = {field.name: getattr(self.standard, field.name) for field in fields(Standard)}
        if (channel := own.pop("channel")) is not None:
            parts["tables"]["channel"] = to_polars(channel)
        parts["tables"]["log"] = log
        parts["header"] |= {"model_version": MODEL_VERSION, "standard": own | {"drift": None}}
        archive.save(path, kind=_KIND, version=_VERSION, **parts)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read what `save` wrote."""
        saved = archive.load(path, kind=_KIND, version=_VERSION)
        with refusing_damage(path):
            model = SavedModel.from_parts(saved, saved.header["model_version"])
            standard = Standard(**saved.header["standard"], channel=saved.tables.get("channel"))
            return cls(model, standard, _answers_in(to_polars(saved.tables["log"], _LOG.names)))

    def _adopt(self, model: SavedModel, past: Answers | None) -> None:
        """Change nothing until all the answers have been taken in."""
        kind = model.clock_for(past) or self._clock_kind
        roster = Roster(model.parameters, self.standard, self.standard.rule(kind))
        if past is not None:
            roster.resume(Replay(model.parameters, past, self.standard))
        self._model, self._roster, self._clock_kind = model, roster, kind
        self._has_sittings = bool(model.columns.sittings)
        # For each type of time met so far: what reads it as ticks, and the ticks in a unit.
        self._time_readers: dict[type, tuple[Callable[[Any], float], float]] = {}

    def _log(self) -> pl.DataFrame:
        time: pl.Expr = pl.when(pl.col("time").is_finite()).then("time")
        if self._clock_kind == "dates":
            dated = pl.Datetime("us", "UTC" if self._is_zoned else None)
            time = (time * 1e6).round().cast(pl.Int64).cast(dated)
        sitting = (~pl.col("same_sitting")).cum_sum().over("student")
        return self._roster.journal().with_columns(time, sitting=sitting).drop("same_sitting")

    def _pair(self, student: Any, skill: Any) -> tuple[Student, Skill]:
        one, *others = self._roster.find_skills(skill)
        if others:
            raise DriftbandError(f"Ask about one skill at a time, not {skill!r}.")
        return self._roster.find_student(student, enrols=False), one

    def _tally(self, student: Student, skill: Skill, field: int) -> float:
        return float(self._roster.states[student.pairs.get(skill, (0,))[0] + field])

    def _next_time(self, student: Student, time: Any) -> float:
        return student.time if time is None else max(self._model_time(time), student.time)

    def _reading_time(self, student: Student, at: Any) -> float:
        if at is None:
            return math.nan
        if (time := self._model_time(at)) < student.time:
            raise DriftbandError(
                f"at={at!r} is before the last answer of student {student.name!r}. Give a later "
                "time, or look the past up in model.history(live.log)."
            )
        return time

    def _model_time(self, time: Any) -> float:
        reader = self._time_readers.get(type(time))
        if reader and math.isfinite(ticks := reader[0](time)):
            return ticks / reader[1]
        clock = Clock(clock_for(time, None).kind)
        kind, unit = MODEL_CLOCKS[clock.kind]
        if self._clock_kind not in (None, kind):
            wanted = "a date or datetime" if self._clock_kind == "dates" else "a number"
            raise DriftbandError(f"time must be {wanted} here, not {time!r}.")
        ticks = clock.ticks(time)
        self._clock_kind, self._roster.rule[:] = kind, self.standard.rule(kind)
        self._is_zoned = getattr(time, "tzinfo", None) is not None
        self._time_readers[type(time)] = clock.shortcuts().get(type(time), clock.ticks), unit
        return ticks / unit


def _answers_in(log: pl.DataFrame) -> Answers | None:
    """The answers in a tutor's own log, if it has any."""
    columns = replace(_LOG, time_format="number" if log.schema["time"].is_float() else None)
    return read_answers(log, columns, is_timed=True) if len(log) else None


def _scaled(chance: float, skill: Skill) -> float:
    return min(max((chance - skill.floor) / skill.span, 0.0), 1.0)
