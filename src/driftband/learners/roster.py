"""Live students' records, and the single events that change them or ask about them."""

import math
import struct
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from driftband.core.labels import key_text
from driftband.errors import DriftbandError
from driftband.kernels.learner.arrays import Floats
from driftband.kernels.learner.layout import EVENT, JOB, RULE, SIZE, SKILL, WORK
from driftband.kernels.learner.walk import absorb
from driftband.kernels.runtime.jit import bound_to
from driftband.learners.columns import ITEM_SEPARATOR, SKILL_SEPARATOR
from driftband.learners.events import Piece
from driftband.learners.parameters import Parameters
from driftband.learners.replay import Replay
from driftband.learners.standard import Standard
from driftband.tables.keys import as_text

MAX_SKILLS = 256
_EVENT = struct.Struct(f"{len(EVENT)}d")
_PACK, _EVENT_BYTES = _EVENT.pack_into, _EVENT.size
#: An answer as it is kept. The time is in the model's units, and is −∞ before the first known one.
JOURNAL = {
    "skill": pl.String, "item": pl.String, "correct": pl.Float64, "time": pl.Float64,
    "same_sitting": pl.Boolean,
}  # fmt: skip
Entry = tuple[str, str | None, float, float, bool]


@dataclass(slots=True, eq=False)
class Skill:
    """A skill's row in the model, and the terms of its scale, as in `Standard.channels`."""

    name: str
    row: int
    floor: float
    span: float
    bar: float
    # By each spelling of an item: its name, its row in the model, its ease and its difficulty.
    items: dict[Any, tuple[str | None, int, float, float]]


@dataclass(slots=True, eq=False)
class Student:
    """Where a student's records are, and their answers: those from a table, then the `journal`."""

    name: str
    offset: int
    time: float = -math.inf
    # For each skill: the pair's offset, which its belief follows, and each item's.
    pairs: dict[Skill, tuple[int, dict[str | None, int]]] = field(default_factory=dict)
    past: tuple[pl.DataFrame, int, int] | None = None
    journal: list[Entry] = field(default_factory=list)


_NOBODY = Student("", 0)
_UNPRACTISED: tuple[int, dict[str | None, int]] = (0, {})


class Roster:
    """Students under one model and one standard. It has no lock of its own."""

    def __init__(self, parameters: Parameters, standard: Standard, rule: Floats) -> None:
        self.parameters, self.standard, self.rule = parameters, standard, rule
        self.events = np.zeros((MAX_SKILLS, len(EVENT)))
        self.states, self._used = np.zeros(4 * WORK.end), WORK.end
        self.students: dict[Any, Student] = {}
        self.skills: dict[Any, tuple[Skill, ...]] = {}
        self._buffer = self.events.data.cast("B")
        self._model = parameters.common, parameters.skills, parameters.dynamics, rule
        self._absorb = bound_to(absorb, self.events, self.states, *self._model)
        self.known_skills = self._enrol_skills()

    def take(
        self, student: Student, skills: tuple[Skill, ...], item: Any, score: float, time: float,
        same_sitting: bool,
    ) -> float:  # fmt: skip
        """Take in the student's latest answer, and return the chance on its first skill."""
        item = self.write(student, skills, item, score, time, same_sitting)
        name = skills[0].name if len(skills) == 1 else SKILL_SEPARATOR.join(s.name for s in skills)
        student.journal.append((name, item, score, time, same_sitting))
        student.time = time
        return self._absorb(self.events, self.states, *self._model)

    def insert(self, student: Student, late: Entry, *, has_sittings: bool) -> None:
        """Take the student's answers in afresh, with a `late` one in its place."""
        entries = student.journal
        if student.past:
            table, start, size = student.past
            entries = table.slice(start, size).select(*JOURNAL).rows() + entries
        skill, item, score, time, _ = late
        place = bisect_right(entries, time, key=lambda entry: entry[3])
        late = (
            skill,
            item,
            score,
            time,
            has_sittings and place > 0 and entries[place - 1][3] == time,
        )
        student.past, student.journal = None, []
        self.states[student.offset : student.offset + SIZE.student] = 0
        for pair, repeats in student.pairs.values():
            self.states[pair : pair + SIZE.pair] = 0
            for repeat in repeats.values():
                self.states[repeat : repeat + SIZE.repeat] = 0
        for entry in (*entries[:place], late, *entries[place:]):
            self.take(student, self.find_skills(entry[0]), *entry[1:])

    def write(
        self, student: Student, skills: tuple[Skill, ...], item: Any = None,
        score: float = math.nan, time: float = math.nan, same_sitting: bool = False,
    ) -> str | None:  # fmt: skip
        """Lay out one answer's events, and return its item's name. No `score` only asks."""
        written, asks = 0, score != score
        for one in skills:
            name, row, ease, difficulty = one.items.get(item) or _find_item(one, item)
            pair, repeats = student.pairs.get(one) or self._new_pair(student, one, asks)
            repeat = repeats.get(name, 0)
            if not (repeat or name is None or asks):
                repeat = repeats[name] = self._allot(SIZE.repeat)
            _PACK(
                self._buffer, written, student.offset, pair,
                pair + SIZE.pair if pair else WORK.unpractised, repeat, one.row, row, ease,
                difficulty, score, time, one is not skills[-1], same_sitting, one.bar,
            )  # fmt: skip
            written += _EVENT_BYTES
        return name

    def judge(self, student: Student, skills: tuple[Skill, ...], job: int, at: float) -> Floats:
        """The kernel's judgement of each skill."""
        self.write(student, skills)
        rule = self.rule.copy()
        rule[RULE.at] = at
        return self.parameters.walk(self.events[: len(skills)], self.states, rule, job)

    def resume(self, replay: Replay) -> None:
        """Take in a whole log, of students who have no answers yet."""
        answers = replay.answers
        names, items = as_text(answers.students), as_text(answers.items["item"]).to_list()
        skills = [self.find_skills(name)[0] for name in as_text(answers.skills)]
        for piece in replay.pieces("as filed", keeps_beliefs=True):
            self.parameters.walk(piece.events, piece.states, self.rule, JOB.judge, np.arange(0))
            base = self._allot(len(piece.states))
            self.states[base : self._used] = piece.states
            past, students = _journal(piece), {}
            ends = piece.latest(EVENT.student)
            stops = np.cumsum(~piece.answers.more)[ends].tolist()
            for row, start, stop in zip(ends.tolist(), [0, *stops], stops, strict=False):
                code, offset = piece.answers.student[row], int(piece.events[row, EVENT.student])
                student = Student(names[int(code)], base + offset, past.item(stop - 1, "time"))
                student.past = past, start, stop - start
                students[code] = self.students[student.name] = student
            rows = np.concatenate([piece.latest(EVENT.pair), piece.latest(EVENT.repeat)])
            chosen = piece.answers.take(rows)
            offsets = piece.events[rows][:, [EVENT.pair, EVENT.repeat]]
            entries = np.column_stack([chosen.student, chosen.skill, chosen.item, base + offsets])
            for code, skill, item, pair, repeat in entries.astype(int).tolist():
                repeats = students[code].pairs.setdefault(skills[skill], (pair, {}))[1]
                if item >= 0:
                    repeats[items[item]] = repeat

    def journal(self) -> pl.DataFrame:
        """Every answer, each student's in order."""
        students, schema = dict.fromkeys(self.students.values()), {"student": pl.String, **JOURNAL}
        tables = {id(s.past[0]): s.past[0] for s in students if s.past}.values()
        from_tables = pl.Series([s.name for s in students if s.past], dtype=pl.String).implode()
        rows = [(student.name, *entry) for student in students for entry in student.journal]
        parts = [table.filter(pl.col("student").is_in(from_tables)) for table in tables]
        answers = pl.concat([*parts, pl.DataFrame(rows, schema, orient="row")])
        return answers.sort("student", maintain_order=True)

    def find_student(self, spelling: Any, *, enrols: bool) -> Student:
        """A student by any spelling of their name. One who is only asked about is not kept."""
        if (name := name_of(spelling)) is None:
            raise DriftbandError(f"An answer needs a student, not {spelling!r}.")
        if name not in self.students:
            if not enrols:
                return _NOBODY
            self.students[name] = Student(name, self._allot(SIZE.student))
        return self.students.setdefault(spelling, self.students[name])

    def find_skills(self, spelling: Any) -> tuple[Skill, ...]:
        """The skills in a name, a tuple of names, or names joined by ``~~``."""
        spelling = tuple(spelling) if isinstance(spelling, list) else spelling
        if spelling in self.skills:
            return self.skills[spelling]
        parts = spelling.split(SKILL_SEPARATOR) if isinstance(spelling, str) else spelling
        names = {name_of(part) for part in (parts if isinstance(parts, list | tuple) else [parts])}
        known = sorted(filter(None, names))
        if not 0 < len(known) <= MAX_SKILLS:
            raise DriftbandError(f"An answer needs 1 to {MAX_SKILLS} skills, not {spelling!r:.80}.")
        if unknown := [name for name in known if name not in self.skills]:
            self._add_skills(unknown, [0] * len(unknown))
        return self.skills.setdefault(spelling, tuple(self.skills[name][0] for name in known))

    def _allot(self, size: int) -> int:
        offset = self._used
        self._used = offset + size
        if self._used > len(self.states):
            self.states = np.concatenate([self.states, np.zeros(offset + size)])
        return offset

    def _new_pair(
        self, student: Student, skill: Skill, asks: bool
    ) -> tuple[int, dict[str | None, int]]:
        if asks:
            return _UNPRACTISED
        return student.pairs.setdefault(skill, (self._allot(SIZE.pair + SIZE.belief), {}))

    def _enrol_skills(self) -> list[Skill]:
        """Index the model's skills and items now, so that no update waits for it."""
        skills, items = self.parameters.known_skills, self.parameters.known_items
        added = self._add_skills(skills["skill"].to_list(), skills["row"].to_list())
        by_row = {skill.row: skill for skill in added}
        number = pl.col("item").cast(pl.Int64, strict=False)
        number = pl.when(number.cast(pl.String) == pl.col("item")).then(number)
        columns = items.select("skill", "item", "row", "ease", "difficulty", number=number)
        for skill, name, row, ease, difficulty, as_number in columns.iter_rows():
            by_row[skill].items[name] = entry = (name, row, ease, difficulty)
            if as_number is not None:
                by_row[skill].items[as_number] = entry
        return added

    def _add_skills(self, names: list[str], rows: list[int]) -> list[Skill]:
        channels = self.standard.channels(pl.Series(names, dtype=pl.String))
        for name, row, scale in zip(
            names, rows, channels["floor", "span", "bar"].rows(), strict=True
        ):
            ease = float(self.parameters.skills[row, SKILL.ease])
            self.skills[name] = (Skill(name, row, *scale, items={None: (None, 0, ease, 0.0)}),)  # type: ignore[misc]
        return [self.skills[name][0] for name in names]


def _journal(piece: Piece) -> pl.DataFrame:
    """A piece's answers, with a row for each."""
    answers, events = piece.answers, piece.events
    entries = pl.DataFrame(
        {
            "student": as_text(answers.students).gather(answers.student),
            "skill": as_text(answers.skills).gather(answers.skill),
            "item": as_text(answers.item_names()),
            "correct": answers.score,
            "time": np.where(np.isnan(time := events[:, EVENT.time]), -np.inf, time),
            "same_sitting": events[:, EVENT.same_sitting] > 0,
        }
    )
    if not answers.more.any():
        return entries
    answer = pl.Series("answer", np.cumsum(~answers.more) + answers.more)
    grouped = entries.group_by(answer, maintain_order=True)
    joined = grouped.agg(pl.exclude("skill").first(), pl.col("skill").str.join(SKILL_SEPARATOR))
    return joined.select(entries.columns)


def _find_item(skill: Skill, spelling: Any) -> tuple[str | None, int, float, float]:
    name = name_of(spelling)
    return skill.items.setdefault(spelling, skill.items.get(name) or (name, *skill.items[None][1:]))


def name_of(value: Any) -> str | None:
    """One name, or None for a blank. A tuple is an item's parts."""
    if isinstance(value, tuple):
        return ITEM_SEPARATOR.join(filter(None, map(name_of, value))) or None
    return key_text(value)
