"""Lay answers out for the kernels: whole students at a time, each in the order of answering."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftband.kernels.learner.arrays import Floats, Integers
from driftband.kernels.learner.layout import EVENT
from driftband.kernels.learner.walk import allot
from driftband.learners.answers import Answers

# Answers held with their features at once, at about 0.5 kB each.
PIECE_SIZE = 500_000

#: How a sitting's answers are laid out. Only the first depends on the order of the file's rows.
Within = Literal["as filed", "by item", "shuffled"]


@dataclass(frozen=True)
class Piece:
    """Some students' answers in order, as the kernels' `events`, with the `states` they start in.

    The columns that depend on a model are left for the caller. `entries` are the answers' places
    in the whole log.
    """

    answers: Answers
    entries: Integers
    events: Floats
    states: Floats

    def offsets(self, column: int) -> Integers:
        """Where each event's student, pair or repeat lies in `states`."""
        return self.events[:, column].astype(np.int64)

    def latest(self, column: int) -> Integers:
        """The last event of each student, pair or repeat."""
        last = np.full(len(self.states), -1, np.int32)
        np.maximum.at(last, self.offsets(column), np.arange(len(self.events), dtype=np.int32))
        return last[1:][last[1:] >= 0].astype(np.int64)

    def retries(self) -> NDArray[np.bool_]:
        """Whether the student had answered each event's item before."""
        repeat, rows = self.offsets(EVENT.repeat), np.arange(len(self.events), dtype=np.int32)
        first = np.full(len(self.states), len(rows), np.int32)
        np.minimum.at(first, repeat, rows)
        return (repeat > 0) & (first[repeat] < rows)

    def attempts(self) -> Integers:
        """Each event's number among its pair's, from 1."""
        pairs = pl.DataFrame({"pair": self.offsets(EVENT.pair)})
        return pairs.select(pl.int_range(1, pl.len() + 1).over("pair")).to_series().to_numpy()


def pieces(
    answers: Answers, within: Within = "by item", *, keeps_beliefs: bool = False
) -> Iterator[Piece]:
    """Deal students into pieces in turn, so that each piece is a fair sample of them."""
    count = max(1, min(-(-len(answers) // PIECE_SIZE), len(answers.students)))
    if count == 1:
        yield _piece(answers, np.arange(len(answers)), within, keeps_beliefs)
        return
    piece_of = (np.arange(len(answers.students)) % count).astype(np.uint16)[answers.student]
    for number in range(count):
        if len(entries := np.flatnonzero(piece_of == number)):
            yield _piece(answers.take(entries), entries, within, keeps_beliefs)


def _piece(answers: Answers, entries: Integers, within: Within, keeps_beliefs: bool) -> Piece:
    keys: list[Any] = answers.moments
    if answers.columns.sittings and within != "as filed" and len(answers.items):
        keys = [_place_in_sitting(answers, within), *keys]
    step = np.diff(answers.student)
    if (step < 0).any() or any(((key[1:] < key[:-1]) & (step == 0)).any() for key in keys):
        order = np.lexsort([*keys, answers.student])
        answers, entries = answers.take(order), entries[order]
    events = np.zeros((len(answers), len(EVENT)))
    events[:, EVENT.score], events[:, EVENT.continues] = answers.score, answers.more
    events[:, EVENT.time] = answers.in_model_units(answers.ticks)
    if answers.columns.sittings:
        alike = [np.diff(answers.student) == 0, *(key[1:] == key[:-1] for key in answers.moments)]
        events[1:, EVENT.same_sitting] = np.logical_and.reduce(alike)
    codes = (
        np.require(a, np.int32, ["C", "W"]) for a in (answers.student, answers.skill, answers.item)
    )
    latest = (np.zeros(len(names), np.int64) for names in (answers.skills, answers.items))
    size = allot(*codes, *latest, keeps_beliefs, events)
    return Piece(answers, entries, events, np.zeros(size))


def _place_in_sitting(answers: Answers, within: Within) -> NDArray[np.uint64]:
    """A fit needs each student's own shuffle, or it would take the items' order for learning."""
    place = answers.questions.astype(np.uint64)
    if within == "shuffled":
        place += answers.student.astype(np.uint64) << np.uint64(32)
        for _ in range(2):
            place *= np.uint64(0x9E3779B97F4A7C15)
            place ^= place >> np.uint64(31)
    return place
