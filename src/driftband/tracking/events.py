"""A table turned into checked arrays, with the rows that cannot be used counted."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from driftband.core.channel import RANK_TOLERANCE, Channel
from driftband.core.clock import Clock, start_clock
from driftband.core.drift import Drift
from driftband.core.events import COUNT_NEEDS_TIME, NO_INFORMATION
from driftband.errors import DriftbandError, RowError
from driftband.kernels.layout import MAX_VISITS
from driftband.tables.clocks import ClockReader
from driftband.tables.frames import to_polars
from driftband.tables.ticks import clock_of, to_ticks
from driftband.tables.values import NumberReader, refuse_first, to_scores
from driftband.tracking.signals import direct_channel, to_codes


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
class Events:
    """The usable rows of a table. A null signal stays, as NaN, because it moves the clock on.

    Attributes
    ----------
    frame
        Their `by` and `time` columns, as results show them, then any extra ones asked for.
    kept
        Their rows in the table, or None if none was left out.
    reader
        The reader for the next table, to be adopted once these events are.
    """

    frame: pl.DataFrame
    signals: np.ndarray
    ticks: np.ndarray | None
    counts: np.ndarray | None
    guesses: np.ndarray | None
    slips: np.ndarray | None
    kept: np.ndarray | None
    skipped: dict[str, int]
    reader: "EventReader"

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Restate a `RowError` about one of these rows at its row in the table."""
        try:
            yield
        except RowError as error:
            row = error.row if self.kept is None else int(self.kept[error.row])
            raise type(error)(row, error.problem) from None

    @property
    def keys(self) -> pl.DataFrame:
        """The `by` columns."""
        return pl.DataFrame([self.frame[name] for name in self.reader.columns.by])

    @property
    def given(self) -> dict[str, Any]:
        """The optional columns, as `Streams.update` takes them."""
        return {"time": self.ticks, "count": self.counts, "guess": self.guesses, "slip": self.slips}


@dataclass
class EventReader:
    """Reads tables alike. The first fixes the clock and, if none is given, the channel."""

    columns: Columns
    channel: Channel | None = None
    drift: Drift | None = None
    clock: Clock | None = None
    dates: ClockReader = field(default_factory=ClockReader)
    counts: NumberReader = field(default_factory=lambda: NumberReader(whole=True))

    def read(self, table: Any, extra: tuple[str, ...] = ()) -> Events:
        """Check and convert a Polars, pandas or Arrow table. This reader is left unchanged."""
        columns = self.columns
        frame = to_polars(table, [*columns.names, *extra])
        reader = copy.copy(self)
        reader.dates, reader.counts = copy.deepcopy((self.dates, self.counts))
        channel = self.channel or direct_channel(frame[columns.signal])
        signals = to_codes(frame[columns.signal], channel)

        needed = {name: frame[name] for name in columns.by}
        if columns.time is not None:
            needed[columns.time] = _times(frame[columns.time], reader.dates)
        shown = pl.DataFrame([*needed.values(), *(frame[name] for name in extra)])
        numbers: list[pl.Series | None] = [None, None, None]
        if columns.count is not None:
            numbers[0] = needed[columns.count] = _counts(frame[columns.count], reader.counts)
        if columns.guess is not None and columns.slip is not None:
            numbers[1:] = guess, slip = [_rates(frame, r) for r in (columns.guess, columns.slip)]
            unusable = (guess + slip).is_between(1 - RANK_TOLERANCE, 1 + RANK_TOLERANCE).arg_true()
            for row in unusable.filter(~np.isnan(signals[unusable])).head(1):
                raise RowError(row, NO_INFORMATION)

        skipped, kept = _usable_rows(needed)
        if kept is not None:
            shown, signals = shown[kept] if shown.width else shown, signals[kept]
            numbers = [None if column is None else column.gather(kept) for column in numbers]
        if len(signals) and np.isnan(signals.min()):
            skipped["no signal"] = int(np.isnan(signals).sum())
        for rates in numbers[1:]:
            if rates is not None and rates.has_nulls():
                lacking = rates.is_null().to_numpy() & ~np.isnan(signals)
                skipped[f"no {rates.name}"] = int(lacking.sum())
                signals = np.where(lacking, np.float32("nan"), signals)
        counts, guesses, slips = (None if c is None else c.fill_null(0).to_numpy() for c in numbers)

        ticks = None
        if len(signals):
            reader.channel = channel
            if columns.time is None:
                reader.clock = self.clock or start_clock("rows", 0, self.drift)
            else:
                reader.clock = self.clock or clock_of(shown[columns.time], self.drift)
                ticks = to_ticks(shown[columns.time], reader.clock)
        skipped = {reason: rows for reason, rows in skipped.items() if rows}
        return Events(shown, signals, ticks, counts, guesses, slips, kept, skipped, reader)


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
