"""Read results as shares of full marks."""

import math

import polars as pl

from driftband.errors import DriftbandError
from driftband.learners.formats import OUTCOMES
from driftband.tables.values import is_text, plain_text, refuse_first, through_distinct, to_scores


def read_marks(cells: pl.Series, *, strict: bool = True) -> pl.Series:
    """Numbers and words such as ``correct`` or ``hint``, with null where nothing was graded.

    Without `strict`, other text is no error, and gives NaN.
    """
    if not is_text(cells):
        return to_scores(cells)

    def read(text: pl.Series) -> pl.Series:
        known = plain_text(text).replace_strict(OUTCOMES, default=None, return_dtype=pl.String)
        text = known.fill_null(text).alias(cells.name)
        marks = to_scores(text, strict=strict)
        return marks.set(marks.is_null() & plain_text(text).is_not_null(), math.nan)

    return through_distinct(cells, read)


def as_shares(cells: pl.Series, marks: pl.Series, out_of: pl.Series | float | None) -> pl.Series:
    """The `marks` that were read from these cells, divided by their full marks."""
    if out_of is None:
        problem = (
            "is outside 0 to 1. Write a wrong answer as 0, and give the full marks with --out-of "
            "(out_of= in Python)."
        )
        refuse_first(cells, (marks < 0) | (marks > 1), problem)
        return marks
    if isinstance(out_of, pl.Series):
        full = to_scores(out_of)
        is_lacking = marks.is_not_null() & (full.is_null() | (full < 0))
        refuse_first(out_of, is_lacking, "should hold the full marks. Fill them in.")
        # A question that is worth nothing is not graded.
        shares = (marks / full).set(full.fill_null(0) == 0, None)
    elif 0 < out_of < float("inf"):
        shares = marks / out_of
    else:
        raise DriftbandError(f"out_of must be a column or a number above 0, not {out_of!r}.")
    if is_text(cells):  # A percentage is a share already.
        shares = marks.zip_with(cells.cast(pl.String).str.contains("%").fill_null(False), shares)
    problem = "is below 0 or above the full marks. Correct it, or check --out-of (out_of=)."
    refuse_first(cells, (shares < 0) | (shares > 1), problem)
    return shares
