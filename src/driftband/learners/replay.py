"""Run a fitted model over a log: forecasts, each answer's judgement, and each pair's last one."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftband.core.clock import Clock
from driftband.core.meaning import Meaning
from driftband.errors import DriftbandError
from driftband.kernels.learner.arrays import Floats, Integers
from driftband.kernels.learner.layout import EVENT, JOB, OUT, SKILL, TALLY
from driftband.learners.answers import Answers
from driftband.learners.certified import student_bands
from driftband.learners.events import Piece, Within, pieces
from driftband.learners.parameters import Parameters
from driftband.learners.standard import Standard
from driftband.learners.verdicts import judgements, verdict_columns
from driftband.tables.keys import as_text
from driftband.tables.ticks import kind_of, to_ticks

#: The meaning of a table of mastery after each answer.
HISTORY_MEANING = Meaning(
    keys=("student", "skill"), time="attempt", band="model", estimate="mastery", visits="attempt"
)


class Replay:
    """A log's names matched to a model's, under one standard of mastery."""

    def __init__(self, parameters: Parameters, answers: Answers, standard: Standard) -> None:
        self.parameters, self.answers, self.standard = parameters, answers, standard
        self.channels = standard.channels(answers.skills)
        self.skill_rows = _rows_in(parameters.known_skills, skill=as_text(answers.skills))
        owners, items = answers.items["skill"].to_numpy(), as_text(answers.items["item"])
        item_rows = _rows_in(parameters.known_items, skill=self.skill_rows[owners], item=items)
        # The last entry serves the item -1.
        self.item_rows = np.append(item_rows, 0)

    @cached_property
    def new_students(self) -> NDArray[np.bool_]:
        """Whether each of the log's students was not seen in fitting."""
        known = self.parameters.students["student"].implode()
        return ~as_text(self.answers.students).is_in(known).to_numpy()

    def forecasts(self) -> pl.DataFrame:
        """For each of the table's rows, ``p_correct`` and what the model had never seen."""
        size = self.answers.height
        chances = np.full(size, np.nan)
        new = {name: np.zeros(size, bool) for name in ("new_student", "new_skill", "new_item")}
        for piece in self.pieces("as filed"):
            answers, events = piece.answers, piece.events
            chances[answers.row] = self.parameters.forecast(events, piece.states)
            new["new_student"][answers.row] = self.new_students[answers.student]
            new["new_skill"][answers.row[events[:, EVENT.skill] == 0]] = True
            new["new_item"][answers.row[(events[:, EVENT.item] == 0) & (answers.item >= 0)]] = True
        if self.answers.copies is not None:
            row, answer = self.answers.copies.to_numpy().T
            for values in (chances, *new.values()):
                values[row] = values[answer]
        return pl.DataFrame({"p_correct": chances, **new}, nan_to_null=True)

    def history(self) -> pl.DataFrame:
        """A row for each answer and skill, by student and in order, with its judgement."""
        return _by_student(map(self._history, self.pieces()))

    def mastery(self, at: pl.Series | None) -> pl.DataFrame:
        """A row for each student and skill, sorted by both: now, or at the one time in `at`."""
        tick = None if at is None else float(to_ticks(at, Clock(kind_of(at.dtype)))[0])
        return _by_student(self._mastery(p, tick) for p in self.pieces())

    def pieces(
        self, within: Within = "by item", *, keeps_beliefs: bool = False, of: Answers | None = None
    ) -> Iterator[Piece]:
        """Pieces whose events are complete: of the whole log, or `of` some of its answers."""
        items = self.parameters.item_table["ease", "difficulty"]
        item_ease, difficulty = (np.append(0, known.to_numpy())[self.item_rows] for known in items)
        skill_ease = self.parameters.skills[self.skill_rows, SKILL.ease]
        bars = self.channels["bar"].to_numpy()
        for piece in pieces(
            self.answers if of is None else of, within, keeps_beliefs=keeps_beliefs
        ):
            events, skill, item = piece.events, piece.answers.skill, piece.answers.item
            item_rows = self.item_rows[item]
            events[:, EVENT.skill], events[:, EVENT.item] = self.skill_rows[skill], item_rows
            events[:, EVENT.ease] = np.where(item_rows, item_ease[item], skill_ease[skill])
            events[:, EVENT.difficulty], events[:, EVENT.bar] = difficulty[item], bars[skill]
            yield piece

    def rule(self, at: float = np.nan) -> Floats:
        """The kernels' rule for this log, at a time in the model's units."""
        return self.standard.rule(self.answers.clock_kind, at)

    def _history(self, piece: Piece) -> pl.DataFrame:
        answers, attempts = piece.answers, piece.attempts()
        out = self.parameters.walk(piece.events, piece.states, self.rule(), JOB.judge)
        judged = self._judged(out, answers, attempts)
        columns: dict[str, Any] = self._names(answers)
        if len(answers.items):
            columns["item"] = answers.item_names()
        columns["attempt"] = attempts
        if answers.times is not None:
            columns["time"] = answers.times.gather(answers.row)
        return pl.DataFrame({**columns, "score": answers.score, **judged, "row": answers.row})

    def _mastery(self, piece: Piece, at: float | None) -> pl.DataFrame:
        time = float(self.answers.in_model_units(at))
        if (piece.events[:, EVENT.time] > time).any():
            raise DriftbandError(
                "at lies before some of the answers. Give a later time, or leave those rows out."
            )
        last, pair = piece.latest(EVENT.pair), piece.offsets(EVENT.pair)
        last = last[np.lexsort((piece.answers.skill[last], piece.answers.student[last]))]
        out = self.parameters.walk(piece.events, piece.states, self.rule(time), JOB.plan, last)
        answers = piece.answers.take(last)
        counts = piece.states[pair[last] + TALLY.answers].astype(np.int64)
        judged = self._judged(out, answers, counts)
        columns = {
            **self._names(answers),
            **judged,
            "questions_to_settle": _count(out[:, OUT.to_settle]),
            "right_to_master": _count(out[:, OUT.to_master]),
            "answers": counts,
            "right": np.bincount(pair, piece.answers.score)[pair[last]],
        }
        if answers.times is not None:
            columns["last_time"] = answers.times.gather(answers.row)
        stream_of = np.zeros(len(piece.states), np.int64)
        stream_of[pair[last]] = np.arange(len(last))
        return pl.DataFrame(columns).with_columns(
            *student_bands(piece, stream_of[pair], self.channels, self.standard, at),
            self.channels["band_on"].gather(answers.skill),
            new_student=self.new_students[answers.student],
            new_skill=self.skill_rows[answers.skill] == 0,
        )

    def _names(self, answers: Answers) -> dict[str, pl.Series]:
        return {
            "student": answers.students.gather(answers.student),
            "skill": answers.skills.gather(answers.skill),
        }

    def _judged(self, out: Floats, answers: Answers, counts: Integers) -> dict[str, Any]:
        floor, span = (self.channels[name].to_numpy()[answers.skill] for name in ("floor", "span"))
        numbers = judgements(out, floor, span)
        return {"mastery": numbers.pop("mastery"), **verdict_columns(out, counts), **numbers}


def _by_student(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Join pieces' tables and sort them, a column at a time so as never to hold two copies."""
    table = pl.concat(parts)
    if table["student"].is_sorted():
        return table
    order = table.select(pl.arg_sort_by("student", maintain_order=True)).to_series()
    return pl.DataFrame([table.drop_in_place(name).gather(order) for name in table.columns])


def _rows_in(known: pl.DataFrame, **names: Any) -> Integers:
    """The ``row`` that has these `names`, or 0 where none has."""
    found = pl.DataFrame(names).join(known, on=list(names), how="left", maintain_order="left")
    return found["row"].fill_null(0).cast(pl.Int64).to_numpy()


def _count(values: Floats) -> pl.Series:
    return pl.Series(values, nan_to_null=True).cast(pl.Int32)
