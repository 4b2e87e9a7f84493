"""Follow students one answer at a time, with the results that a whole table would give."""

import math
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from driftband.core.clock import Clock, clock_for
from driftband.core.labels import key_text
from driftband.errors import DriftbandError
from driftband.kernels.learner import walk as learner
from driftband.kernels.learner.layout import EVENT, JOB, OUT, SIZE, SKILL, TALLY
from driftband.kernels.runtime.jit import bound_to
from driftband.learners.answers import ITEM_SEPARATOR, MODEL_CLOCKS, SKILL_SEPARATOR
from driftband.learners.parameters import Parameters
from driftband.learners.replay import Replay
from driftband.learners.standard import VERDICTS, Standard
from driftband.tables.keys import as_text

MAX_SKILLS = 256
_EVENT = struct.Struct(f"{len(EVENT)}d")
_PACK, _EVENT_BYTES = _EVENT.pack_into, _EVENT.size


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


@dataclass(slots=True, eq=False)
class _Skill:
    row: int
    floor: float
    span: float
    bar: float
    ease: float
    # By each spelling of an item: its name, its row in the model, and its ease.
    items: dict[Any, tuple[str | None, int, float]]


@dataclass(slots=True)
class _Student:
    offset: int
    time: float = -math.inf
    # For each skill: the pair's offset, and each item's.
    pairs: dict[_Skill, tuple[int, dict[str | None, int]]] = field(default_factory=dict)


_NOBODY = _Student(0)
_UNPRACTISED: tuple[int, dict[str | None, int]] = (0, {})


class LiveLearners:
    """Students who are updated one answer at a time, from `LearnerModel.live`.

    A `skill` is a name, or several as a tuple or joined by ``~~``. Threads may share one of these.

    Examples
    --------
    >>> from driftband import learners
    >>> live = learners.fit(learners.simulate(seed=1)).live()
    >>> for _ in range(12):
    ...     mastery = live.update("Ada", "skill 1", 1)
    >>> live.mastery("Ada", "skill 1").verdict
    'mastered'
    """

    def __init__(self, parameters: Parameters, standard: Standard, clock_kind: str | None) -> None:
        self.standard = standard
        self._parameters, self._clock_kind, self._rule = parameters, clock_kind, standard.rule
        self._common, self._skill_weights = parameters.common, parameters.skills
        self._events = np.zeros((MAX_SKILLS, len(EVENT)))
        self._buffer = self._events.data.cast("B")
        self._states, self._used = np.zeros(1024), learner.SCRATCH_END
        self._students: dict[Any, _Student] = {}
        self._skills: dict[Any, tuple[_Skill, ...]] = {}
        # For each type of time met so far: what reads it as ticks, and the ticks in a unit.
        self._time_readers: dict[type, tuple[Callable[[Any], float], float]] = {}
        self._lock = threading.Lock()
        self._enrol_skills()
        arrays = self._events, self._states, self._common, self._skill_weights
        self._absorb = bound_to(learner.absorb, *arrays)

    def update(
        self, student: Any, skill: Any, correct: float, *, item: Any = None, time: Any = None
    ) -> float:
        """Take in one answer, scored from 0 to 1. Return mastery of its skill, or of the weakest.

        A student's answers must come in order of `time`.
        """
        try:
            if not 0 <= correct <= 1:
                raise TypeError
        except TypeError:
            raise DriftbandError(f"correct must be a score from 0 to 1, not {correct!r}.") from None
        self._lock.acquire()  # "with" would add a tenth to an update's time
        try:
            skills = self._write(student, skill, item, time, correct)
            chance = self._absorb(self._events, self._states, self._common, self._skill_weights)
            if len(skills) > 1:
                self._events[: len(skills), EVENT.score] = math.nan
                chances = self._walk(len(skills), JOB.judge)[:, OUT.chance]
                return min(map(_scaled, chances.tolist(), skills))
        finally:
            self._lock.release()
        return _scaled(chance, skills[0]) if skills[0].span < 1 else chance

    def predict(self, student: Any, skill: Any, *, item: Any = None, time: Any = None) -> float:
        """The chance that the student's next answer, to this question, is right."""
        with self._lock:
            skills = self._write(student, skill, item, time, None)
            return float(self._walk(len(skills), JOB.forecast)[0, OUT.chance])

    def mastery(self, student: Any, skill: Any, *, at: Any = None) -> Judgement:
        """Judge one skill. One without answers gets the prior for this student."""
        with self._lock:
            one, *others = self._write(student, skill, None, at, None)
            if others:
                raise DriftbandError(f"Ask about one skill at a time, not {skill!r}.")
            if at is None:
                self._events[0, EVENT.time] = math.nan
            chance, low, high, above, verdict, *runs = self._walk(1, JOB.plan)[0].tolist()
            answers = self._states[int(self._events[0, EVENT.pair]) + TALLY.answers]
        to_settle, to_master = (None if math.isnan(run) else int(run) for run in runs)
        return Judgement(
            mastery=_scaled(chance, one),
            verdict=VERDICTS[int(verdict)],
            mastery_low=_scaled(low, one),
            mastery_high=_scaled(high, one),
            p_mastered=above,
            p_correct=chance,
            questions_to_settle=to_settle,
            right_to_master=to_master,
            answers=int(answers),
            new_skill=one.row == 0,
        )

    def resume(self, replay: Replay) -> None:
        """Take in a whole log, of students who have no answers yet."""
        answers = replay.answers
        names, items = as_text(answers.students), as_text(answers.items["item"]).to_list()
        skills = [self._find_skills(name)[0] for name in as_text(answers.skills)]
        for piece in replay.pieces():
            replay.walk(piece, JOB.nothing)
            base = self._allot(len(piece.states))
            self._states[base : self._used] = piece.states
            students = {}
            for row in piece.latest(EVENT.student).tolist():
                offset, time = piece.events[row, [EVENT.student, EVENT.time]].tolist()
                student = _Student(base + int(offset), -math.inf if math.isnan(time) else time)
                code = int(piece.answers.student[row])
                students[code] = self._students[names[code]] = student
            rows = np.concatenate([piece.latest(EVENT.pair), piece.latest(EVENT.repeat)])
            chosen = piece.answers.take(rows)
            offsets = piece.events[rows][:, [EVENT.pair, EVENT.repeat]]
            entries = np.column_stack([chosen.student, chosen.skill, chosen.item, base + offsets])
            for code, skill, item, pair, repeat in entries.astype(int).tolist():
                repeats = students[code].pairs.setdefault(skills[skill], (pair, {}))[1]
                if item >= 0:
                    repeats[items[item]] = repeat

    def _write(
        self, name: Any, skill: Any, item: Any, time: Any, score: float | None
    ) -> tuple[_Skill, ...]:
        """Lay out one answer's events. Without a `score` it only asks, and enrols nobody."""
        try:
            student, skills = self._students[name], self._skills[skill]
        except (KeyError, TypeError):
            skills, student = self._find_skills(skill), self._find_student(name, score)
        if time is None:
            time = student.time
        elif (time := self._model_time(time)) < student.time:
            raise DriftbandError(
                f"This time is before the last answer of student {name!r}. Give each student's "
                "answers in order, or start again with model.live(history)."
            )
        elif score is not None:
            student.time = time
        written = 0
        for one in skills:
            item_name, row, ease = one.items.get(item) or _find_item(one, item)
            pair, repeats = student.pairs.get(one) or self._new_pair(student, one, score)
            repeat = repeats.get(item_name, 0)
            if not (repeat or item_name is None or score is None):
                repeat = repeats[item_name] = self._allot(SIZE.repeat)
            _PACK(
                self._buffer, written, student.offset, pair, repeat, one.row, row, ease,
                math.nan if score is None else score, time, one is not skills[-1], one.bar,
            )  # fmt: skip
            written += _EVENT_BYTES
        return skills

    def _walk(self, size: int, job: int) -> np.ndarray:
        return self._parameters.walk(self._events[:size], self._states, self._rule, job)

    def _allot(self, size: int) -> int:
        offset = self._used
        self._used = offset + size
        if self._used > len(self._states):
            self._states = np.concatenate([self._states, np.zeros(offset + size)])
        return offset

    def _new_pair(
        self, student: _Student, skill: _Skill, score: float | None
    ) -> tuple[int, dict[str | None, int]]:
        if score is None:
            return _UNPRACTISED
        return student.pairs.setdefault(skill, (self._allot(SIZE.pair), {}))

    def _find_student(self, spelling: Any, score: float | None) -> _Student:
        if (name := _name(spelling)) is None:
            raise DriftbandError(f"An answer needs a student, not {spelling!r}.")
        if name not in self._students:
            if score is None:
                return _NOBODY
            self._students[name] = _Student(self._allot(SIZE.student))
        return self._students.setdefault(spelling, self._students[name])

    def _find_skills(self, spelling: Any) -> tuple[_Skill, ...]:
        spelling = tuple(spelling) if isinstance(spelling, list) else spelling
        if spelling in self._skills:
            return self._skills[spelling]
        parts = spelling.split(SKILL_SEPARATOR) if isinstance(spelling, str) else spelling
        names = {_name(part) for part in (parts if isinstance(parts, list | tuple) else [parts])}
        known = sorted(filter(None, names))
        if not 0 < len(known) <= MAX_SKILLS:
            raise DriftbandError(f"An answer needs 1 to {MAX_SKILLS} skills, not {spelling!r:.80}.")
        unknown = [name for name in known if name not in self._skills]
        if unknown:
            self._add_skills(unknown, [0] * len(unknown))
        return self._skills.setdefault(spelling, tuple(self._skills[name][0] for name in known))

    def _enrol_skills(self) -> None:
        """Index the model's skills and items now, so that no update waits for it."""
        skills, items = self._parameters.known_skills, self._parameters.known_items
        by_row = self._add_skills(skills["skill"].to_list(), skills["row"].to_list())
        number = pl.col("item").cast(pl.Int64, strict=False)
        number = pl.when(number.cast(pl.String) == pl.col("item")).then(number)
        columns = items.select("skill", "item", "row", "ease", number=number)
        for skill, name, row, ease, as_number in columns.iter_rows():
            by_row[skill].items[name] = entry = (name, row, ease)
            if as_number is not None:
                by_row[skill].items[as_number] = entry

    def _add_skills(self, names: list[str], rows: list[int]) -> dict[int, _Skill]:
        channels = self.standard.channels(pl.Series(names, dtype=pl.String))
        scales, added = channels.select("floor", "span", "bar").rows(), {}
        for name, row, (floor, span, bar) in zip(names, rows, scales, strict=True):
            ease = float(self._skill_weights[row, SKILL.ease])
            added[row] = _Skill(row, floor, span, bar, ease, {None: (None, 0, ease)})
            self._skills[name] = (added[row],)
        return added

    def _model_time(self, time: Any) -> float:
        reader = self._time_readers.get(type(time))
        if reader and math.isfinite(ticks := reader[0](time)):
            return ticks / reader[1]
        clock = Clock(clock_for(time, None).kind)
        kind, unit = MODEL_CLOCKS[clock.kind]
        if self._clock_kind not in (None, kind):
            wanted = "a date or datetime" if self._clock_kind == "dates" else "a number"
            raise DriftbandError(f"time must be {wanted} here, not {time!r}.")
        self._time_readers[type(time)] = clock.shortcuts().get(type(time), clock.ticks), unit
        return clock.ticks(time) / unit


def _scaled(chance: float, skill: _Skill) -> float:
    return min(max((chance - skill.floor) / skill.span, 0.0), 1.0)


def _find_item(skill: _Skill, spelling: Any) -> tuple[str | None, int, float]:
    name = _name(spelling)
    return skill.items.setdefault(spelling, skill.items.get(name) or (name, 0, skill.ease))


def _name(value: Any) -> str | None:
    """One name, or None for a blank. A tuple is an item's parts."""
    if isinstance(value, tuple):
        return ITEM_SEPARATOR.join(filter(None, map(_name, value))) or None
    return key_text(value)
