"""Counts as people publish them: in two columns, suppressed, corrected, repeated or running."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from driftband.errors import DriftbandError, RowError
from driftband.kernels.layout import MAX_VISITS
from driftband.tables.values import NumberReader, plain_text, refuse_first

_HIDDEN = (
    r"^(?:(?<sign><=?|≤|(?:less|fewer) than|under)|(?<low>\d{1,3}) ?(?:-|to)) ?(?<high>\d{1,4})$"
)
_MARKS = ("*", "**", "***", "x", "c", "s", "[c]", "[x]", "..", "...", "suppressed", "redacted")
#: A blank may be a suppressed or omitted count if others like it come down to this.
_SMALL = 20
_ROUND, _SERIES = ["stream", "time"], ["stream", "part"]
_BLANKS = "--blank-counts (blank_counts= in Python)"


@dataclass(frozen=True)
class Counting:
    """How to read counts. Where an option is None, a table that needs it is refused."""

    cumulative: bool | None = None
    repeats: str | None = None
    blank_counts: str | None = None

    def __post_init__(self) -> None:
        if self.cumulative not in (None, True, False):
            raise DriftbandError(f"cumulative must be True or False, not {self.cumulative!r}.")
        if self.repeats not in (None, "sum", "last"):
            raise DriftbandError(f"repeats must be 'sum' or 'last', not {self.repeats!r}.")
        blanks = self.blank_counts
        if blanks not in (None, "0", "skip") and _ranges(pl.Series([blanks]))[1].has_nulls():
            raise DriftbandError(f"{_BLANKS} takes 0, skip or a limit such as <5, not {blanks!r}.")


def _ranges(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The least and the most that cells such as ``<5`` or ``1-4`` hold; null for other cells."""
    parts = plain_text(text).str.extract_groups(_HIDDEN).struct.unnest()
    is_strict = ~parts["sign"].fill_null("≤").is_in(["<=", "≤"])
    low, high = parts["low"].cast(pl.Float64), parts["high"].cast(pl.Float64) - is_strict
    return low.fill_null(0), high.set(high < low.fill_null(0), None)


@dataclass
class CountReader:
    """Reads the counts of one run's tables.

    Attributes
    ----------
    totals
        With running totals: the latest `size` and `slack` of each `stream` and `part`, by `time`.
    reach
        How far back rounds may come again, if they may.
    """

    options: Counting
    numbers: dict[str, NumberReader] = field(default_factory=dict)
    totals: pl.DataFrame | None = None
    reach: float | None = None

    def sizes(self, column: pl.Series, role: str) -> tuple[pl.Series, pl.Series | None]:
        """Each cell's count, and if any is suppressed, how far each may be from the truth."""
        read, slack = self.numbers.setdefault(role, NumberReader(whole=True)), None
        try:
            sizes = read(column)
        except RowError:
            text = column.cast(pl.String)
            low, high = _ranges(text)
            sizes = read(text.set(high.is_not_null() | plain_text(text).is_in(_MARKS), None))
            sizes, slack = sizes.fill_null(((low + high) / 2).ceil()), ((high - low) / 2).ceil()
        faulty = sizes.abs() > MAX_VISITS
        faulty = faulty if column.dtype.is_integer() else faulty | (sizes != sizes.floor())
        refuse_first(column, faulty, "is not a whole number of events. Correct it.")
        return sizes, None if slack is None else slack.fill_null(0)

    def cells(self, rows: pl.DataFrame, *, is_wide: bool) -> pl.DataFrame:
        """Rows as cells; see `resolved`. A row that `is_wide` has its `hits` among its `count`."""
        rows, place = rows.with_row_index("row"), ("row", "stream", "time", "group")
        if not is_wide:
            return rows.drop_nulls("signal").select(*place, "slack", part="signal", size="count")
        rows, part = rows.drop_nulls("count"), pl.lit(0, pl.Float32)
        totals = rows.select(*place, "slack", part=part, size="count")
        return totals.vstack(rows.select(*place, slack="doubt", part=part + 1, size="hits"))

    def resolved(self, cells: pl.DataFrame, name: str, skipped: Counter[str]) -> pl.DataFrame:
        """Cells with each `size` a count of new events, or null in a group that is left out.

        A cell has a `stream`, a `time`, the `part` of the round that it counts, its `size` and
        `slack`, and its `row` in the column `name`. Cells of one `group` make sense only together.
        """
        cells = self._filled(cells, name)
        if self.options.repeats == "last":
            is_stale = ~pl.struct(*_ROUND, "part").is_last_distinct()
            cells = _without(cells, is_stale, "repeated later", skipped)
        is_blank = pl.col("size").is_null().any().over("group")
        cells = _without(cells, is_blank, f"no {name}", skipped)
        if self.options.cumulative:
            cells = self._differenced(cells, name, skipped)
        return _without(cells, (pl.col("size") < 0).any().over("group"), "negative count", skipped)

    def _filled(self, cells: pl.DataFrame, name: str) -> pl.DataFrame:
        blanks, size = self.options.blank_counts, pl.col("size")
        is_partial = size.is_null() & size.is_not_null().any().over("group")
        if blanks is None and not self.options.cumulative:
            may_be_small = size.min().over("part").fill_null(0) <= _SMALL
            for row in cells.filter(is_partial & may_be_small)["row"].head(1):
                raise RowError(
                    row,
                    f"the count in column {name!r} is blank beside others of its round, "
                    f"and leaving small counts out would bias the rate. Set {_BLANKS} to a limit "
                    "such as <5 if they are suppressed, to 0 if they mean none, or to skip if "
                    "they were lost at random.",
                )
        if blanks in (None, "skip"):
            return cells
        low, high = (0, 0) if blanks == "0" else (end[0] for end in _ranges(pl.Series([blanks])))
        return cells.with_columns(
            size=pl.when(is_partial).then(np.ceil((low + high) / 2)).otherwise(size),
            slack=pl.when(is_partial).then(np.ceil((high - low) / 2)).otherwise("slack"),
        )

    def _differenced(self, cells: pl.DataFrame, name: str, skipped: Counter[str]) -> pl.DataFrame:
        cell, size, slack = [*_ROUND, "part"], pl.col("size"), pl.col("slack")
        is_first = pl.struct(cell).is_first_distinct()
        for row in cells.filter(~is_first)["row"].head(self.options.repeats is None):
            raise RowError(
                row,
                f"this is a second running total in {name!r} for one stream and time. Name "
                "the column that tells them apart with --by; or set --repeats to last for a "
                "later release, or to sum for parts of one total.",
            )
        cells = cells.with_columns(pl.col("size", "slack").sum().over(cell)).filter(is_first)
        cells = cells.sort("time", maintain_order=True)
        known = self._totals_before(cells, name)
        cells = cells.join(known, _SERIES, "left", suffix="_known", maintain_order="left")
        size_before, slack_before = (
            pl.col(own).shift().over(_SERIES).fill_null(pl.col(f"{own}_known")).fill_null(0)
            for own in ("size", "slack")
        )
        cells = cells.with_columns(size - size_before, slack + slack_before)
        # A first total that dwarfs the next steps was gathered before the table begins.
        place = pl.col("time").rank("dense").over("stream")
        cells = cells.with_columns(place=place, step=size.sum().over(_ROUND))
        next_most = pl.col("step").filter(pl.col("place").is_between(2, 8)).max().over("stream")
        is_opening = (pl.col("place") == 1) & pl.col("size_known").is_null().all().over("stream")
        is_opening &= (next_most > 0).fill_null(False) & (pl.col("step") > 4 * next_most)
        return _without(cells, is_opening, "opening total", skipped)

    def _totals_before(self, cells: pl.DataFrame, name: str) -> pl.DataFrame:
        """Each series' last total from earlier tables that these cells go on from."""
        given, time = cells.select(*_SERIES, "time", "size", "slack"), pl.col("time")
        ends = cells.group_by(_SERIES).agg(first=time.min(), last=time.max(), row=pl.last("row"))
        known = (given.clear() if self.totals is None else self.totals).join(
            ends, _SERIES, "left", maintain_order="left"
        )
        for row in known.filter(time > pl.col("last"))["row"].head(1):
            raise RowError(
                row,
                f"this running total in {name!r} is earlier than others that its stream has had, "
                "and they would no longer follow from it. Give the later ones again with it.",
            )
        if self.reach is not None:
            known = known.filter((time < pl.col("first")).fill_null(True))
        totals = pl.concat([known := known.select(given.columns), given])
        is_due = time.shift(-1).over(_SERIES) < time.max().over("stream") - (self.reach or 0)
        self.totals = totals.filter(~is_due.fill_null(False))
        return known.unique(_SERIES, keep="last").drop("time")


def _without(cells: pl.DataFrame, which: pl.Expr, why: str, skipped: Counter[str]) -> pl.DataFrame:
    is_out = cells.select(which.fill_null(False)).to_series()
    skipped[why] += cells["row"].filter(is_out).n_unique()
    return cells.filter(~is_out)
