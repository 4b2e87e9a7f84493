"""A table turned into checked arrays, with the rows that cannot be used counted."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from driftband.core.channel import RANK_TOLERANCE, Channel
from driftband.core.stepper import COUNT_NEEDS_TIME, NO_INFORMATION
from driftband.errors import DriftbandError, RowError
from driftband.kernels.layout import MAX_VISITS
from driftband.kernels.rounds import Events
from driftband.tables.clocks import ClockReader
from driftband.tables.keys import KeyIndex
from driftband.tables.values import NumberReader, refuse_first, to_scores
from driftband.tracking.signals import to_codes


@dataclass(frozen=True)
class Columns:
    """Which column is which. `guess` and `slip` are both None unless one of them is a column."""

    signal: str
    by: tuple[str, ...] = ()
    time: str | None = None
    count: str | None = None
    guess: str | float | None = None
    slip: str | float | None = None

    def __post_init__(self) -> None:
        roles = [self.signal, *self.by, self.time, self.count]
        for name in roles:
            if name is not None and roles.count(name) > 1:
                raise DriftbandError(f"The column {name!r} is named twice. Give it one role.")
        for name in self.names:
            if name == "*" or (name.startswith("^") and name.endswith("$")):
                raise DriftbandError(
                    f"Polars takes the column name {name!r} for a pattern. Rename it."
                )
        if self.count is not None and self.time is None:
            raise DriftbandError(COUNT_NEEDS_TIME)

    @property
    def names(self) -> list[str]:
        """The columns to read."""
        named = (self.signal, *self.by, self.time, self.count, self.guess, self.slip)
        return list(dict.fromkeys(name for name in named if isinstance(name, str)))


@dataclass(frozen=True)
class Rows:
    """The usable rows of a table. A null signal stays, as NaN, because it moves the clock on.

    Attributes
    ----------
    frame
        Their `by` and `time` columns, as results show them, then any extra ones asked for.
    ids
        Their streams, or None if there are no keys.
    kept
        Their rows in the table, or None if none was left out.
    """

    frame: pl.DataFrame
    ids: np.ndarray | None
    events: Events
    kept: np.ndarray | None
    skipped: dict[str, int]

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Restate a `RowError` about one of these rows at its row in the table."""
        try:
            yield
        except RowError as error:
            row = error.row if self.kept is None else int(self.kept[error.row])
            raise type(error)(row, error.problem) from None


class EventReader:
    """Reads tables alike: with one order of dates, one decimal mark and one number for each key."""

    def __init__(self, columns: Columns, date_order: str | None) -> None:
        self.columns, self.keys = columns, KeyIndex(columns.by)
        self.dates, self.counts = ClockReader(date_order), NumberReader(whole=True)
        self.time_type: pl.DataType | None = None  # in which to show times

    def fork(self) -> Self:
        """A reader that can learn more without this one doing so."""
        twin = copy(self)
        twin.dates, twin.counts = deepcopy((self.dates, self.counts))
        twin.keys = self.keys if self.keys.names else deepcopy(self.keys)
        return twin

    def read(self, frame: pl.DataFrame, channel: Channel, extra: tuple[str, ...] = ()) -> Rows:
        """Check and convert a table. The times are left for a clock to count."""
        columns, known = self.columns, self.keys
        signals = to_codes(frame[columns.signal], channel)
        ids, self.keys, keys = known.extended(pl.DataFrame([frame[name] for name in columns.by]))
        needed = keys.to_dict()
        if columns.time is not None:
            needed[columns.time] = _times(frame[columns.time], self.dates)
        shown = pl.DataFrame([*needed.values(), *(frame[name] for name in extra)])
        numbers: dict[str, pl.Series] = {}
        if columns.count is not None:
            numbers["count"] = needed[columns.count] = _counts(frame[columns.count], self.counts)
        if columns.guess is not None and columns.slip is not None:
            numbers |= {"guess": _rates(frame, columns.guess), "slip": _rates(frame, columns.slip)}
            unusable = ((numbers["guess"] + numbers["slip"] - 1).abs() <= RANK_TOLERANCE).arg_true()
            for row in unusable.filter(~np.isnan(signals[unusable])).head(1):
                raise RowError(row, NO_INFORMATION)

        skipped, kept = _usable_rows(needed)
        if kept is not None:
            shown, signals = shown[kept], signals[kept]
            numbers = {role: column.gather(kept) for role, column in numbers.items()}
            ids, self.keys, _ = known.extended(pl.DataFrame([shown[name] for name in columns.by]))
        if len(signals) and np.isnan(signals.min()):
            skipped["no signal"] = int(np.isnan(signals).sum())
        for rates in (column for column in numbers.values() if column.has_nulls()):
            lacking = rates.is_null().to_numpy() & ~np.isnan(signals)
            skipped[f"no {rates.name}"] = int(lacking.sum())
            signals = np.where(lacking, np.float32("nan"), signals)
        # `from_ticks` widens any type but the finest where later values need that.
        if columns.time and len(signals) and getattr(self.time_type, "time_unit", None) != "ns":
            self.time_type = shown[columns.time].dtype
        events = Events(signals, **{role: c.fill_null(0).to_numpy() for role, c in numbers.items()})
        return Rows(shown, ids, events, kept, {why: rows for why, rows in skipped.items() if rows})


def _times(column: pl.Series, read: ClockReader) -> pl.Series:
    times = read(column)
    zone = getattr(column.dtype, "time_zone", None)
    return (times.dt.convert_time_zone(zone) if zone else times).alias(column.name)


def _counts(column: pl.Series, read: NumberReader) -> pl.Series:
    counts = read(column)
    faulty = (counts < 0) | (counts > MAX_VISITS) | (counts != counts.floor())
    refuse_first(column, faulty, "is not a whole number of events, 0 or more. Correct it.")
    return counts


def _rates(frame: pl.DataFrame, source: str | float) -> pl.Series:
    if not isinstance(source, str):
        return pl.repeat(source, frame.height, dtype=pl.Float64, eager=True)
    rates = to_scores(frame[source]).alias(source)
    refuse_first(frame[source], (rates < 0) | (rates > 1), "is not a probability from 0 to 1.")
    return rates


def _usable_rows(needed: dict[str, pl.Series]) -> tuple[dict[str, int], np.ndarray | None]:
    """Count the rows that lack one of these columns, and list the others if there are any such."""
    skipped: dict[str, int] = {}
    lost: pl.Series | None = None
    for name, column in needed.items():
        column = column.fill_nan(None) if column.dtype.is_float() else column
        if column.has_nulls():
            lacking = column.is_null() if lost is None else column.is_null() & ~lost
            skipped[f"no {name}"] = int(lacking.sum())
            lost = lacking if lost is None else lost | lacking
    return skipped, None if lost is None else (~lost).arg_true().to_numpy()
