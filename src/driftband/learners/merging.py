"""Tell which of a log's rows belong together: as one answer, or as one sitting."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftband.kernels.learner.arrays import Codes, Floats

# Rows that should be one answer may differ in result this rarely, through regrading.
_REGRADED = 0.01
# A quiz has this many questions, and this many students answer it, or else all of them.
_QUIZ_SIZES, _QUIZ_TAKERS = (3, 150), 5
_SAMPLED_STUDENTS = 300


def in_earlier_sample(rows: pl.DataFrame, sample: pl.Series) -> NDArray[np.bool_]:
    """Whether another sample has already had each row. Equal rows within one are all kept."""
    if sample.n_unique() < 2:
        return np.zeros(len(rows), bool)
    turn = pl.int_range(pl.len()).over(*rows.columns, pl.lit(sample))
    return (
        rows.with_columns(_turn=turn)
        .select(~pl.struct(pl.all()).is_first_distinct())
        .to_series()
        .to_numpy()
    )


def merge_rows(
    entries: pl.DataFrame, ranks: pl.Series, *, is_named: bool
) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    """Join the rows that share a ``student``, an ``item``, a ``time`` and an ``order``.

    If the order `is_named` for the answer, a row that repeats a skill is set aside. Otherwise it
    begins another answer, as a retry within the same minute does.

    Gives the entries with their answer's first row, each answer's skills in the order of `ranks`,
    and each repeat's row with its answer's. Gives None where no rows join, or where their results
    differ, which shows that they are only ties.
    """
    keys = ["student", "item", *(name for name in ("time", "order") if name in entries)]
    alone = pl.col("score").is_null() & pl.lit(is_named)
    if is_named:
        if entries["order"].n_unique() == entries["row"].n_unique():
            return None
        alone, turn, keys = alone | pl.col("order").is_null(), pl.lit(0), [*keys[:2], "order"]
    else:
        alone, turn = pl.col("item") < 0, pl.int_range(pl.len()).over(*keys, "skill")
    entries = entries.with_columns(alone=alone, turn=turn)
    first = pl.col("row").first().over(*keys, "turn", "alone")
    entries = entries.with_columns(answer=pl.when("alone").then("row").otherwise(first))
    # A row that has several skills of its own stays whole.
    entries = entries.with_columns(pl.col("answer").max().over("row"))
    checked = ["answer", "skill"] if is_named else ["answer"]
    entries = entries.with_columns(
        repeats=~pl.struct("answer", "skill").is_first_distinct(),
        follows=~pl.struct(checked).is_first_distinct() & (pl.col("row") != pl.col("answer")),
        differs=pl.col("score").ne_missing(pl.col("score").first().over(checked)),
    )
    if entries.select(pl.col("differs").sum() > _REGRADED * pl.col("follows").sum()).item():
        return None
    if (entries["row"] == entries["answer"]).all():
        return None
    kept = entries.filter(~pl.col("repeats")).sort("answer", pl.lit(ranks).gather(pl.col("skill")))
    return kept, entries.filter("repeats").select("row", "answer")


def are_sittings(student: Codes, question: Codes, skill: Codes, moments: list[Floats]) -> bool:
    """Whether most answers come in quizzes: sets of questions that a class answers at one moment.

    A tutor picks each student's questions, or repeats them, or gives each its own time.
    """
    sampled = np.flatnonzero(student < _SAMPLED_STUDENTS)
    when = {f"moment {number}": moment[sampled] for number, moment in enumerate(moments)}
    rows = pl.DataFrame({"student": student[sampled], "question": question[sampled], **when})
    asked = question[sampled].astype(np.int64) << 32 | skill[sampled]
    sittings = rows.with_columns(asked=asked).group_by("student", *when).agg(
        "question", answers=pl.len(), is_once=pl.col("asked").n_unique() == pl.len()
    )  # fmt: skip
    papers = sittings.filter("is_once").with_columns(pl.col("question").list.unique().list.sort())
    papers = papers.filter(pl.col("question").list.len().is_between(*_QUIZ_SIZES))
    in_quizzes = papers.filter(pl.len().over("question") >= _QUIZ_TAKERS)
    if 2 * in_quizzes["answers"].sum() > len(rows):
        return True
    # Where students skip questions, few have the very same set, but all have most of the whole.
    return (
        _QUIZ_TAKERS <= len(sittings) == rows["student"].n_unique()
        and len(papers) / len(sittings) > 0.9
        and rows.n_unique(["student", "question"]) / len(sittings)
        >= 0.75 * rows["question"].n_unique()
    )
