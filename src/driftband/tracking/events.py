"""A table turned into checked arrays, with the rows that cannot be used counted."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from driftband.core.channel import RANK_TOLERANCE, Channel
from driftband.core.clock import Time
from driftband.core.judge import Judge
from driftband.core.stepper import NO_INFORMATION
from driftband.errors import DriftbandError, RowError
from driftband.kernels.rounds import Events
from driftband.tables.clocks import ClockReader, to_clock
from driftband.tables.keys import KeyIndex
from driftband.tables.ticks import clock_of, to_ticks
from driftband.tables.values import refuse_first, to_scores
from driftband.tracking import audits, misreadings
from driftband.tracking.columns import Columns
from driftband.tracking.counts import Counting, CountReader
from driftband.tracking.marks import as_shares
from driftband.tracking.signals import to_codes, why_missing
from driftband.tracking.tallies import tallied

_NO_LIMIT = {"above": 1.0, "below": 0.0}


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
    adds
        Whether each is known to be further to the rows that its round has had, if any is.
    """

    frame: pl.DataFrame
    ids: np.ndarray | None
    events: Events
    kept: np.ndarray | None
    skipped: dict[str, int]
    adds: np.ndarray | None = None

    def only(self, wanted: np.ndarray) -> "Rows":
        """The rows for which `wanted` is true."""
        ids, adds, *events = (
            c if c is None else c[wanted] for c in (self.ids, self.adds, *self.events)
        )
        kept = np.flatnonzero(wanted) if self.kept is None else self.kept[wanted]
        frame = self.frame.filter(wanted) if self.frame.width else self.frame
        return Rows(frame, ids, Events(*events), kept, self.skipped, adds)

    def places(self, height: int) -> pl.DataFrame:
        """The `stream` and `time` of each row, of which there are so many."""
        time = np.arange(height, dtype=float) if self.events.time is None else self.events.time
        ids = np.zeros(height, np.uint32) if self.ids is None else self.ids
        return pl.DataFrame({"stream": ids, "time": time})

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Restate a `RowError` about one of these rows at its row in the table."""
        try:
            yield
        except RowError as error:
            row = error.row if self.kept is None else int(self.kept[error.row])
            raise type(error)(row, error.problem) from None


class EventReader:
    """Reads tables alike: with one order of dates, one decimal mark and one number for each key.

    `one` is as for `SignalCodes`.
    """

    def __init__(self, columns: Columns, dates: ClockReader, counting: Counting, one: Any) -> None:
        self.columns, self.keys, self.one = columns, KeyIndex(columns.by), one
        self.dates, self.counts = deepcopy(dates), CountReader(counting)
        self.time_type: pl.DataType | None = None  # in which to show times

    def fork(self) -> Self:
        """A reader that can learn more without this one doing so."""
        twin = copy(self)
        twin.dates, twin.counts = deepcopy((self.dates, self.counts))
        twin.keys = self.keys if self.keys.names else deepcopy(self.keys)
        return twin

    def placed(self, frame: pl.DataFrame, extra: tuple[str, ...], until: Time | str | None) -> Rows:
        """The rows that have their keys, and a time no later than `until`. They have no events."""
        columns, known = self.columns, self.keys
        ids, self.keys, keys = known.extended(pl.DataFrame([frame[name] for name in columns.by]))
        needed = keys.to_dict()
        if columns.time is not None:
            needed[columns.time] = _times(frame[columns.time], self.dates)
        shown = pl.DataFrame([*needed.values(), *(frame[name] for name in extra)])
        faults = {f"no {name}": _missing(column) for name, column in needed.items()}
        if until is not None and columns.time is not None:
            faults["later than at"] = _later(needed[columns.time], self.as_time(until))
        skipped, kept = _usable_rows(faults)
        if kept is not None:
            shown = shown[kept]
            ids, self.keys, _ = known.extended(pl.DataFrame([shown[name] for name in columns.by]))
        # `from_ticks` widens any type but the finest where later values need that.
        if columns.time and shown.height and getattr(self.time_type, "time_unit", None) != "ns":
            self.time_type = shown[columns.time].dtype
        return Rows(shown, ids, Events(None), kept, skipped)

    def as_time(self, time: Time | str) -> Time:
        """A time to read at, which may be text."""
        if not isinstance(time, str):
            return time
        try:
            return to_clock(pl.Series([time]), date_order=self.dates.date_order)[0]
        except RowError:
            raise DriftbandError(
                f"Cannot read at {time!r}. Give a number, or a date such as 2024-01-31."
            ) from None

    def completed(
        self, rows: Rows, frame: pl.DataFrame, channel: Channel, judge: Judge | None = None
    ) -> Rows:
        """`rows` with the events in `frame`, which has just those rows."""
        columns, skipped, rounding = self.columns, Counter(rows.skipped), None
        outcome: Any = frame[columns.outcome]
        if judge is not None:
            events = self._audited(rows, frame, channel, judge, skipped)
        elif columns.positives is None:
            if columns.out_of is not None:
                shares, rounding = as_shares(frame, outcome, columns.out_of)
                outcome = shares
            codes = to_codes(outcome, channel, self.one)
            if len(codes) and np.isnan(codes.min()):
                skipped[why_missing(outcome, codes, channel)] = int(np.isnan(codes).sum())
            events = Events(outcome := codes)
        if columns.count is not None and judge is None:
            places = rows.places(frame.height)
            events = tallied(self.counts, places, outcome, frame[columns.count], skipped, rounding)
            if columns.out_of == 100:
                misreadings.refuse_shares(shares, events.count, rounding or 0.0)
            if columns.positives is not None and channel.signals[1] != 1:
                events = events._replace(signal=1 - events.signal)
        signals = events.signal
        rates = {role: _rates(frame, source) for role, source in columns.rates.items()}
        if "guess" in rates:
            unusable = ((rates["guess"] + rates["slip"] - 1).abs() <= RANK_TOLERANCE).arg_true()
            for row in unusable.filter(~np.isnan(signals[unusable])).head(1):
                raise RowError(row, NO_INFORMATION)
        for role in rates.keys() & _NO_LIMIT:
            rates[role] = rates[role].fill_null(_NO_LIMIT[role])
        for column in (column for column in rates.values() if column.has_nulls()):
            lacking = column.is_null().to_numpy() & ~np.isnan(signals)
            skipped[f"no {column.name}"] = int(lacking.sum())
            signals = np.where(lacking, np.float32("nan"), signals)
        filled = {role: column.fill_null(0).to_numpy() for role, column in rates.items()}
        return replace(
            rows,
            events=events._replace(signal=signals, time=rows.events.time, **filled),
            skipped=+skipped,
        )

    def _audited(
        self, rows: Rows, frame: pl.DataFrame, channel: Channel, judge: Judge, skipped: Counter[str]
    ) -> Events:
        columns = self.columns
        codes, scores = audits.signal_codes(frame[columns.outcome], judge)
        truths = audits.truth_codes(frame.get_column(str(columns.truth)), channel, self.one)
        events = Events(codes)
        if columns.count is not None:
            # What a row counts is its signal and its truth together.
            kinds = codes + len(judge.says) * np.nan_to_num(truths + 1).astype(np.float32)
            places = rows.places(frame.height)
            events = tallied(self.counts, places, kinds, frame[columns.count], skipped)
            audits.refuse_slack(events.slack)
            events = events._replace(signal=events.signal % len(judge.says))
        if columns.audit_rate is not None:
            events = events._replace(
                audit_rate=audits.chances_of(frame, columns.audit_rate, truths)
            )
        elif scores is not None:
            audits.refuse_chosen_audits(columns.outcome, scores, codes, truths, events.count)
        return events._replace(truth=truths)


def _times(column: pl.Series, read: ClockReader) -> pl.Series:
    times = read(column)
    zone = getattr(column.dtype, "time_zone", None)
    return (times.dt.convert_time_zone(zone) if zone else times).alias(column.name)


def _rates(frame: pl.DataFrame, source: str | float) -> pl.Series:
    if not isinstance(source, str):
        return pl.repeat(source, frame.height, dtype=pl.Float64, eager=True)
    rates = to_scores(frame[source]).alias(source)
    refuse_first(frame[source], (rates < 0) | (rates > 1), "is not a probability from 0 to 1.")
    return rates


def _missing(column: pl.Series) -> pl.Series | None:
    column = column.fill_nan(None) if column.dtype.is_float() else column
    return column.is_null() if column.has_nulls() else None


def _later(times: pl.Series, until: Time) -> pl.Series | None:
    if times.null_count() == len(times):
        return None
    clock = clock_of(times.drop_nulls(), None)
    return pl.Series(to_ticks(times, clock) > clock.ticks(until))


def _usable_rows(faults: dict[str, pl.Series | None]) -> tuple[dict[str, int], np.ndarray | None]:
    """Count rows by the first of these faults that they have, and if any has, list the others."""
    skipped: dict[str, int] = {}
    lost: pl.Series | None = None
    for why, rows in faults.items():
        if rows is not None and (rows := rows if lost is None else rows & ~lost).any():
            skipped[why], lost = int(rows.sum()), rows if lost is None else lost | rows
    return skipped, None if lost is None else (~lost).arg_true().to_numpy()
