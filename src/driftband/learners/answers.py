"""Turn a tutoring log into numbered answers, and count every row that a rule touched."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftband.core.clock import Clock
from driftband.errors import DriftbandError
from driftband.kernels.learner.arrays import Codes, Floats
from driftband.learners.columns import Columns
from driftband.tables.clocks import to_clock
from driftband.tables.keys import as_text, sorted_names
from driftband.tables.ticks import kind_of, to_ticks
from driftband.tables.values import (
    is_text,
    plain_text,
    refuse_first,
    through_distinct,
    to_numbers,
    to_scores,
)

SKILL_SEPARATOR = "~~"
ITEM_SEPARATOR = " / "
#: By `Clock.kind`: the kind that a model records, and the ticks in its unit: for dates, a second.
MODEL_CLOCKS = {
    "rows": (None, 1.0),
    "numbers": ("numbers", 1.0),
    "dates": ("dates", 1e6),
    "durations": ("dates", 1e6),
}
# Outcomes of DataShop logs, beyond the usual words for right and wrong.
_HINTS = ("hint", "initial_hint", "hint_level_change", "hint_request")
_OUTCOMES = {"ok": "1", "error": "0", "bug": "0", "study": "", "unknown": "", "ungraded": ""}
_OUTCOMES |= dict.fromkeys(_HINTS, "0")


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
    log: pl.DataFrame, columns: Columns, date_order: str | None = None, *, is_timed: bool = False
) -> Answers:
    """Read a log whose columns are known. Its result column may be absent: nothing is graded.

    A time column with one value throughout is no clock, unless the log `is_timed` for certain.
    """
    skipped: dict[str, int] = {}
    noted: dict[str, int] = {}
    students, student = sorted_names(log[columns.student])
    skills, row, skill = _skills(log, columns)
    item_names, item = _items(log, columns)
    score = _scores(log, columns, noted)

    usable = np.ones(len(log), bool)
    has_skill = np.zeros(len(log), bool)
    has_skill[row] = True
    rules = {"no student": student >= 0, "no skill": has_skill}
    if columns.attempt:
        first = (to_numbers(log[columns.attempt], whole=True) == 1).fill_null(False)
        rules = {"not a first attempt": first.to_numpy(), **rules}
    for reason, passes in rules.items():
        skipped[reason] = int(np.count_nonzero(usable & ~passes))
        usable &= passes
    skipped["not graded"] = int(np.count_nonzero(usable & np.isnan(score)))

    times = to_clock(log[columns.time], date_order=date_order) if columns.time else None
    order = to_clock(log[columns.order], date_order=date_order) if columns.order else None
    if not usable.all():
        row, skill = row[usable[row]], skill[usable[row]]
    answer, copies = row, None
    if order is not None and columns.order_names_answers and order.dtype.is_numeric():
        entries = pl.DataFrame({"row": row, "skill": skill, "order": order.gather(row)})
        entries = entries.with_columns(
            student=student[row], item=item[row], score=pl.Series(score[row], nan_to_null=True)
        )
        if merged := _merge_by_order(entries, as_text(skills).rank("ordinal")):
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
    return Answers(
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
    )


def by_reason(counts: dict[str, int]) -> str:
    """Counts of rows, for a sentence."""
    return "; ".join(f"{reason}: {count:,}" for reason, count in counts.items())


def _skills(log: pl.DataFrame, columns: Columns) -> tuple[pl.Series, NDArray[np.uint32], Codes]:
    """The skills' names, and a row and a skill's index for each skill of each row."""
    cells = [_joined(log[name]) for name in columns.skill]
    if columns.skill_fallback:
        blank = pl.Series(sorted_names(cells[0])[1] < 0)
        fallback = as_text(log[columns.skill_fallback])
        cells[0] = fallback.zip_with(blank, as_text(cells[0])) if blank.any() else cells[0]
    cell = cells[0]
    if len(cells) > 1:
        joined = pl.concat_str(map(as_text, cells), separator=SKILL_SEPARATOR, ignore_nulls=True)
        cell = pl.select(joined).to_series()
    names, codes = sorted_names(cell)
    if not is_text(names) or not names.str.contains(f"{SKILL_SEPARATOR}|^nan$|^NaN$").any():
        rows = np.arange(len(log), dtype=np.uint32)
        named = slice(None) if (codes >= 0).all() else codes >= 0
        return names, rows[named], codes[named]

    parts = pl.DataFrame({"name": names.str.split(SKILL_SEPARATOR)}).with_row_index("cell")
    parts = parts.explode("name")
    # Text written from a float column spells its blanks "nan".
    names, skill = sorted_names(parts["name"].replace(["nan", "NaN"], None))
    parts = parts.select(pl.col("cell").cast(pl.Int32), skill=skill).filter(pl.col("skill") >= 0)
    entries = pl.DataFrame({"cell": codes}).with_row_index("row")
    entries = entries.join(parts.unique().sort("skill"), on="cell", maintain_order="left_right")
    return names, entries["row"].to_numpy(), entries["skill"].to_numpy()


def _joined(cell: pl.Series) -> pl.Series:
    """A column of lists of skills as text, and any other column as it is."""
    is_list = isinstance(cell.dtype, pl.List)
    return cell.cast(pl.List(pl.String)).list.join(SKILL_SEPARATOR) if is_list else cell


def _items(log: pl.DataFrame, columns: Columns) -> tuple[pl.Series, Codes]:
    if not columns.item:
        return pl.Series(dtype=pl.String), np.full(len(log), -1, np.int32)
    if len(columns.item) == 1:
        return sorted_names(log[columns.item[0]])
    parts = (as_text(log[name]).str.strip_chars() for name in columns.item)
    joined = pl.concat_str(parts, separator=ITEM_SEPARATOR, ignore_nulls=True)
    return sorted_names(pl.select(joined).to_series())


def _number_items(names: pl.Series, item: Codes, skill: Codes) -> tuple[pl.DataFrame, Codes]:
    """Number the pairs of a skill and an item: a problem's steps can differ in skill and ease."""
    if not len(skill):
        names = names.clear()
    owner = np.zeros(len(names) + 1, np.int32)
    owner[item] = skill
    if ((owner[item] == skill) | (item < 0)).all():
        return pl.DataFrame({"skill": owner[:-1], "item": names}), item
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

        def read(text: pl.Series) -> pl.Series:
            known = plain_text(text).replace_strict(_OUTCOMES, default=None, return_dtype=pl.String)
            return to_scores(known.fill_null(text).alias(results.name))

        hint = through_distinct(results, lambda text: plain_text(text).is_in(_HINTS))
        if columns.attempt:
            hint &= to_numbers(log[columns.attempt], whole=True) == 1
        noted["hint asked first, counted as wrong"] = int(hint.sum())
        scores = through_distinct(results, read)
    else:
        scores = to_scores(results)
    # pyBKT writes -1 for no response, beside 0 and 1. Without any 0, it may mean a wrong answer.
    if scores.min() == -1 and (scores == 0).any():
        scores = scores.replace(-1, None)
    refuse_first(
        results,
        (scores < 0) | (scores > 1),
        "is outside 0 to 1. Write a wrong answer as 0, and divide points by the full marks.",
    )
    return scores.to_numpy()


def _merge_by_order(
    entries: pl.DataFrame, ranks: pl.Series
) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """Join the rows of each answer, and set aside those that repeat one of its skills.

    Gives the entries with their answer's first row, each answer's skills in the order of `ranks`,
    and each repeat's row with its answer's. Gives None where no order id is shared, or where ids
    are mere ties between different results.
    """
    if entries["order"].n_unique() == entries["row"].n_unique():
        return None
    alone = pl.col("order").is_null() | pl.col("score").is_null()
    first = pl.col("row").first().over("student", "order", "item", alone)
    entries = entries.with_columns(answer=pl.when(alone).then("row").otherwise(first))
    entries = entries.with_columns(
        repeats=~pl.struct("answer", "skill").is_first_distinct(),
        differs=pl.col("score") != pl.col("score").first().over("answer", "skill"),
    )
    if entries.select(pl.col("differs").sum() > 0.01 * pl.col("repeats").sum()).item():
        return None
    kept = entries.filter(~pl.col("repeats")).sort("answer", pl.lit(ranks).gather(pl.col("skill")))
    return kept, entries.filter("repeats").select("row", "answer")


def _filled_ticks(times: pl.Series, rows: Any, student: Codes) -> Floats:
    """These rows' ticks. A missing one takes the student's before, so its row keeps its place."""
    ticks = to_ticks(times, Clock(kind_of(times.dtype)))[rows]
    if not times.has_nulls():
        return ticks
    frame = pl.DataFrame({"tick": ticks, "student": student}, nan_to_null=True)
    filled = pl.col("tick").forward_fill().over("student").fill_null(-np.inf)
    return frame.select(filled).to_series().to_numpy()
