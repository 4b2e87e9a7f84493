"""Turn a tutoring log into numbered answers, and count every row that a rule touched."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftband.core.clock import Clock
from driftband.errors import DriftbandError
from driftband.kernels.learner.arrays import Codes, Floats
from driftband.learners.columns import ITEM_SEPARATOR, Columns
from driftband.learners.formats import HINTS
from driftband.learners.merging import are_sittings, in_earlier_sample, merge_rows
from driftband.learners.results import as_shares, read_marks
from driftband.learners.skill_names import skill_cells, skills_of, split_skills
from driftband.tables.clocks import to_clock
from driftband.tables.keys import as_text, sorted_names
from driftband.tables.ticks import kind_of, to_ticks
from driftband.tables.values import is_text, plain_text, through_distinct, to_numbers, to_scores

#: The one student of a log that names none.
ONLY_STUDENT = "learner"
#: By `Clock.kind`: the kind that a model records, and the ticks in its unit: for dates, a second.
MODEL_CLOCKS = {
    "rows": (None, 1.0),
    "numbers": ("numbers", 1.0),
    "dates": ("dates", 1e6),
    "durations": ("dates", 1e6),
}


@dataclass(frozen=True)
class Answers:
    """A log as arrays, with an entry for each skill of each answer, in the file's order.

    Attributes
    ----------
    columns, date_order, height
        How the table was read, and its number of rows.
    students, skills
        The distinct names, sorted. `student` and `skill` index them.
    items
        The distinct pairs of a skill's index and an item's name. `item` indexes them, or is -1.
    row
        Each entry's row in the table.
    score
        In [0, 1], or NaN where the answer is not graded.
    more
        Whether the next entry is another skill of the same answer.
    ticks, order
        The time on `clock`, and another number to sort by, where the log has them.
    times
        The table's time column, as read.
    copies
        Each ``row`` that repeats another, with the first row of its ``answer``.
    skipped, noted
        Rows left out, and rows kept under a rule, by reason.
    question_skills
        The table that gave the items their skills, if one did.
    notices
        What a user should know of how the log was read.
    rearranged
        The table that `row` refers to, where the caller's had a column for each question.
    """

    columns: Columns
    date_order: str | None
    height: int
    students: pl.Series
    skills: pl.Series
    items: pl.DataFrame
    row: NDArray[np.uint32]
    student: Codes
    skill: Codes
    item: Codes
    score: Floats
    more: NDArray[np.bool_]
    ticks: Floats | None
    order: Floats | None
    times: pl.Series | None
    copies: pl.DataFrame | None
    skipped: dict[str, int]
    noted: dict[str, int]
    question_skills: pl.DataFrame | None = None
    notices: tuple[str, ...] = ()
    rearranged: pl.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.row)

    def take(self, entries: NDArray[np.generic]) -> Self:
        """These entries, under the same names."""
        fields = ("row", "student", "skill", "item", "score", "more", "ticks", "order")
        arrays = {name: getattr(self, name) for name in fields}
        return replace(self, **{n: a[entries] for n, a in arrays.items() if a is not None})

    def graded(self) -> Self:
        """The entries that have a score, of which there must be one."""
        blank = np.isnan(self.score)
        if blank.all():
            why = f"Every row was left out ({by_reason(self.skipped)})"
            raise DriftbandError(
                f"The log has nothing gradable. {why if self.skipped else 'It has no rows'}. An "
                "answer needs a student, a skill and a result such as 1, 0, 0.5, correct or "
                "incorrect."
            )
        return self.take(~blank) if blank.any() else self

    def item_names(self) -> pl.Series:
        """Each entry's item, or null."""
        return self.items["item"].gather(pl.Series(self.item).replace(-1, None))

    @property
    def is_zoned(self) -> bool:
        """Whether the times have a time zone."""
        return self.times is not None and bool(getattr(self.times.dtype, "time_zone", None))

    @property
    def moments(self) -> list[Floats]:
        """What sorts a student's answers, the first in rank last."""
        return [key for key in (self.order, self.ticks) if key is not None]

    @property
    def questions(self) -> Codes:
        """Each entry's item as a number that is the same under all its skills, or 0 for none."""
        return np.append(self.items["item"].rank("dense").to_numpy(), 0).astype(np.int32)[self.item]

    @property
    def clock(self) -> Clock:
        """It has no origin, as live updates go on from its times."""
        return Clock("rows" if self.times is None else kind_of(self.times.dtype))

    @property
    def clock_kind(self) -> str | None:
        """``"dates"``, ``"numbers"``, or None without a clock."""
        return MODEL_CLOCKS[self.clock.kind][0]

    def in_model_units(self, ticks: Floats | float | None) -> Floats | float:
        """Ticks of `clock` as the learner kernels count time, where NaN is none."""
        return np.nan if ticks is None else ticks / MODEL_CLOCKS[self.clock.kind][1]


def read_answers(
    log: pl.DataFrame,
    columns: Columns,
    date_order: str | None = None,
    question_skills: pl.DataFrame | None = None,
    *,
    is_timed: bool = False,
) -> Answers:
    """Read a log whose columns are known. Its result column may be absent: nothing is graded.

    A time column with one value throughout is no clock, unless the log `is_timed` for certain.
    """
    noted: dict[str, int] = {}
    students, student = pl.Series([ONLY_STUDENT]), np.zeros(len(log), np.int32)
    if columns.student:
        students, student = sorted_names(log[columns.student])
    item_names, item = _items(log, columns)
    if question_skills is None:
        skills, row, skill = split_skills(skill_cells(log, columns))
    else:
        cells = skills_of(item_names, question_skills).gather(pl.Series(item).replace(-1, None))
        skills, row, skill = split_skills(cells)
    score = _scores(log, columns, noted)
    usable, skipped = _usable(log, columns, student, row, score)

    spelling: dict[str, Any] = {"time_format": columns.time_format, "time_unit": columns.time_unit}
    times = to_clock(log[columns.time], date_order=date_order, **spelling) if columns.time else None
    order = _order(log[columns.order], date_order) if columns.order else None
    if not usable.all():
        row, skill = row[usable[row]], skill[usable[row]]
    answer, copies = row, None
    is_named = order is not None and columns.order_names_answers and order.dtype.is_numeric()
    # Rows can be one answer only where an item has several skills, and no row has them all.
    is_split = (
        len(row) == np.count_nonzero(usable) and _owners(item_names, item[row], skill) is None
    )
    if is_named or is_split:
        keys = {"time": times, "order": order}
        entries = pl.DataFrame({"row": row, "skill": skill, "student": student[row]}).with_columns(
            **{name: key.gather(row) for name, key in keys.items() if key is not None},
            item=item[row],
            score=pl.Series(score[row], nan_to_null=True),
        )
        if merged := merge_rows(entries, as_text(skills).rank("ordinal"), is_named=is_named):
            entries, copies = merged
            row, skill, answer = (entries[name].to_numpy() for name in ("row", "skill", "answer"))
            skipped["repeats another row"] = len(np.setdiff1d(copies["row"].to_numpy(), row))

    more = np.append(answer[1:] == answer[:-1], False)[: len(row)]
    noted["several skills, scored once"] = len(np.unique(row[more | np.roll(more, 1)]))
    pick = slice(None) if len(row) == len(log) and answer is row and not more.any() else row
    lead = pick if answer is row else answer
    student = student[pick]
    items, item = _number_items(item_names, item[pick], skill)
    if times is not None and times.min() == times.max() and not (is_timed and times.count()):
        times = None
    if times is not None and times.has_nulls():
        noted["no time, kept in file order"] = int(times.is_null().to_numpy()[usable].sum())
    answers = Answers(
        columns=columns,
        date_order=date_order,
        height=len(log),
        students=students,
        skills=skills,
        items=items,
        row=row,
        student=student,
        skill=skill,
        item=item,
        score=score[pick],
        more=more,
        ticks=None if times is None else _filled_ticks(times, lead, student),
        order=None if order is None else _filled_ticks(order, lead, student),
        times=times,
        copies=copies,
        skipped={reason: count for reason, count in skipped.items() if count},
        noted={rule: count for rule, count in noted.items() if count},
        question_skills=question_skills,
    )
    if columns.sittings is None and len(items):
        is_quiz = are_sittings(student, answers.questions, skill, answers.moments)
        return replace(answers, columns=replace(columns, sittings=is_quiz or None))
    return answers


def by_reason(counts: dict[str, int]) -> str:
    """Counts of rows, for a sentence."""
    return "; ".join(f"{reason}: {count:,}" for reason, count in counts.items())


def _usable(
    log: pl.DataFrame, columns: Columns, student: Codes, skilled: NDArray[np.uint32], score: Floats
) -> tuple[NDArray[np.bool_], dict[str, int]]:
    """Which rows are answers, given those that have a skill, and why the others are not."""
    rules = {}
    if columns.sample:
        # Each sample numbers its own rows.
        own = (columns.sample, columns.order if not columns.order_names_answers else None)
        rules["also in another sample"] = ~in_earlier_sample(
            log.drop(filter(None, own)), log[columns.sample]
        )
    if columns.attempt:
        first = (to_numbers(log[columns.attempt], whole=True) == 1).fill_null(False)
        rules["not a first attempt"] = first.to_numpy()
    if columns.original:
        is_main = to_scores(log[columns.original], strict=False) != 0
        rules["scaffolding question"] = is_main.fill_null(True).to_numpy()
    rules |= {"no student": student >= 0, "no skill": np.zeros(len(log), bool)}
    rules["no skill"][skilled] = True
    usable, skipped = np.ones(len(log), bool), {}
    for reason, passes in rules.items():
        skipped[reason] = int(np.count_nonzero(usable & ~passes))
        usable &= passes
    return usable, skipped | {"not graded": int(np.count_nonzero(usable & np.isnan(score)))}


def _order(cells: pl.Series, date_order: str | None) -> pl.Series:
    """Numbers that only sort are never taken for dates."""
    is_numbers = as_text(cells.head(100)).cast(pl.Float64, strict=False).count() > 0
    return to_clock(cells, date_order=date_order, time_format="number" if is_numbers else None)


def _items(log: pl.DataFrame, columns: Columns) -> tuple[pl.Series, Codes]:
    if not columns.item:
        return pl.Series(dtype=pl.String), np.full(len(log), -1, np.int32)
    if len(columns.item) == 1:
        return sorted_names(log[columns.item[0]])
    parts = (as_text(log[name]).str.strip_chars() for name in columns.item)
    joined = pl.concat_str(parts, separator=ITEM_SEPARATOR, ignore_nulls=True)
    return sorted_names(pl.select(joined).to_series())


def _owners(names: pl.Series, item: Codes, skill: Codes) -> Codes | None:
    """Each item's skill, or None if one has several."""
    owner = np.zeros(len(names) + 1, np.int32)
    owner[item] = skill
    return owner[:-1] if ((owner[item] == skill) | (item < 0)).all() else None


def _number_items(names: pl.Series, item: Codes, skill: Codes) -> tuple[pl.DataFrame, Codes]:
    """Number the pairs of a skill and an item: a problem's steps can differ in skill and ease."""
    if not len(skill):
        names = names.clear()
    if (owner := _owners(names, item, skill)) is not None:
        return pl.DataFrame({"skill": owner, "item": names}), item
    size = int(skill.max()) + 1
    keys = pl.Series(item).cast(pl.Int64) * size + pl.Series(skill)
    pairs, item = sorted_names(keys.set(keys < 0, None))
    owners = (pairs % size).cast(pl.Int32)
    return pl.DataFrame({"skill": owners, "item": names[pairs // size]}), item


def _scores(log: pl.DataFrame, columns: Columns, noted: dict[str, int]) -> Floats:
    if columns.correct not in log:
        return np.full(len(log), np.nan)
    results = log[columns.correct]
    if is_text(results):
        hint = through_distinct(results, lambda text: plain_text(text).is_in(HINTS))
        if columns.attempt:
            hint &= to_numbers(log[columns.attempt], whole=True) == 1
        noted["hint asked first, counted as wrong"] = int(hint.sum())
    marks, out_of = read_marks(results), columns.out_of
    # pyBKT writes -1 for no response, beside 0 and 1. Without any 0, it may mean a wrong answer.
    if marks.min() == -1 and (marks == 0).any() and out_of is None:
        marks = marks.replace(-1, None)
    return as_shares(results, marks, log[out_of] if isinstance(out_of, str) else out_of).to_numpy()


def _filled_ticks(times: pl.Series, rows: Any, student: Codes) -> Floats:
    """These rows' ticks. A missing one takes the student's before, so its row keeps its place."""
    ticks = to_ticks(times, Clock(kind_of(times.dtype)))[rows]
    if not times.has_nulls():
        return ticks
    frame = pl.DataFrame({"tick": ticks, "student": student}, nan_to_null=True)
    filled = pl.col("tick").forward_fill().over("student").fill_null(-np.inf)
    return frame.select(filled).to_series().to_numpy()
