"""One run: from settings and some tables to results. Every way of tracking goes through this."""

from collections import Counter
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from driftband.core.clock import Clock, Time, span_ticks, start_clock
from driftband.core.hindsight import look_back as looked_back
from driftband.core.meaning import Meaning, band_for
from driftband.core.streams import Readings, Streams
from driftband.errors import DriftbandError, RowError
from driftband.kernels.rounds import Events
from driftband.tables.frames import to_polars
from driftband.tables.ticks import clock_of, from_ticks, to_ticks
from driftband.tracking import audits, misreadings
from driftband.tracking.channels import KeyedChannels
from driftband.tracking.events import EventReader, Rows
from driftband.tracking.labelling import from_first_rows
from driftband.tracking.ledger import Ledger
from driftband.tracking.raw_rates import raw_rates
from driftband.tracking.results import Result, quiet_since, result_table
from driftband.tracking.settings import Settings
from driftband.tracking.stream_kinds import streams_for
from driftband.tracking.windowed import Windows

_TIME_TYPES = dict.fromkeys(("rows", "numbers"), pl.Int64()) | {
    "dates": pl.Datetime("us"),
    "durations": pl.Duration("us"),
}


class Run:
    """Keyed streams, and all that it takes to feed them tables and to read them as tables.

    A run that has raised an error is not to be used again; try what may fail on a `fork`.

    Attributes
    ----------
    skipped
        The number of rows left out so far, for each reason.
    files
        A record of each file that has been taken in.
    ledger
        The rounds that the streams have not had yet because they may change, if any may.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.reader = EventReader(settings.columns, settings.dates, settings.counting, settings.one)
        self.skipped: Counter[str] = Counter()
        self.files: list[dict[str, Any]] = []
        self.streams = streams_for(settings)
        self.ledger: Ledger | None = None
        if settings.settle is not None:
            self.hold_back()

    def hold_back(self) -> None:
        """From now on, let the rounds within `settle` change, or with none each stream's latest."""
        settings, columns = self.settings, self.settings.columns
        self.reader.counts.reach = span = span_ticks(settings.settle)
        is_wide = not (columns.positives is columns.out_of is None)
        before, self.ledger = self.ledger, Ledger(span, settings.counting.repeats, is_wide=is_wide)
        if before is not None:
            self.ledger.held, self.ledger.blocks = before.held, before.blocks

    def replayed(self, chosen: np.ndarray) -> Streams:
        """With a ledger: a copy of some streams that has had every round, and is fit to read."""
        assert self.ledger is not None
        streams = self.ledger.replayed(self.streams, chosen)
        with audits.naming_keys(self.reader.keys, chosen):
            streams.check_chances(np.arange(len(chosen)), may_be_late=bool(self.settings.settle))
        return streams

    @property
    def channels(self) -> KeyedChannels:
        """The channels that are assumed."""
        return self.settings.assumed

    def use(self, settings: Settings) -> None:
        """Before any event: take settings in which the labels are settled."""
        if settings is not self.settings:
            self.settings, self.streams = settings, streams_for(settings)

    def check_audits(self, ids: np.ndarray | None = None, *, is_open: bool = False) -> None:
        """Refuse stated chances that these streams, or any, contradict.

        Their latest round is left out if it `is_open` to more rows, and so is any in the ledger.
        """
        if self.settings.columns.audit_rate is not None:
            chosen = np.arange(len(self.streams)) if ids is None else np.unique(ids)
            with audits.naming_keys(self.reader.keys, chosen):
                self.streams.check_chances(chosen, is_open=is_open)

    def fork(self) -> Self:
        """A run that can take this one's place, or be dropped without a trace."""
        twin = copy(self)
        twin.reader, twin.streams = self.reader.fork(), self.streams.fork()
        twin.skipped, twin.files = self.skipped.copy(), self.files.copy()
        twin.ledger = self.ledger and self.ledger.fork()
        return twin

    def read(self, table: Any, extra: tuple[str, ...] = ()) -> Rows:
        """Check and convert a table, and enrol its keys. The first rows fix labels and clock."""
        columns = self.settings.columns
        frame = to_polars(table, [*columns.names, *extra])
        rows = self.reader.placed(frame, extra, self.settings.at)
        frame = frame if rows.kept is None else frame[rows.kept]
        if not frame.height:
            self.skipped.update(rows.skipped)
            return replace(rows, events=Events(np.zeros(0, np.float32)))
        is_first, (clock, rows) = self.streams.clock is None, self._timed(rows)
        with rows.locating():
            if is_first:
                self.use(from_first_rows(self.settings, rows, frame))
            self.streams.clock, model = clock, self.streams.model
            rows = self.reader.completed(
                rows, frame, channel := model.channels[0], model.extras.judge
            )
            codes, counts = rows.events.signal, rows.events.count
            misreadings.refuse_other_signals(channel, codes, are_shares=counts is not None)
            if is_first and not extra and len(self.channels.channels) == 1:
                misreadings.refuse_chosen_pairs(channel, codes, counts)
            self._enrol(rows.ids)
        self.skipped.update(rows.skipped)
        return rows

    def _timed(self, rows: Rows) -> tuple[Clock, Rows]:
        """The clock, which the first rows fix, and these rows with their times on it."""
        settings, clock = self.settings, self.streams.clock
        if settings.columns.time is None:
            return clock or start_clock("rows", 0, settings.drift), rows
        times = rows.frame[settings.columns.time]
        clock = clock or clock_of(times, settings.drift)
        clock.admit(cycle=settings.cycle, settle=settings.settle)
        ticks = to_ticks(times, clock)
        if settings.cycle and self.streams.clock is None:
            misreadings.refuse_short_cycle(ticks, span_ticks(settings.cycle))
        return clock, replace(rows, events=rows.events._replace(time=ticks))

    def _ticks_of(self, time: Time | str | None) -> float | None:
        if time is None or (clock := self.streams.clock) is None:
            return None
        return (Clock("numbers") if clock.kind == "rows" else clock).ticks(
            self.reader.as_time(time)
        )

    def _enrol(self, ids: np.ndarray | None) -> None:
        keys, known, channel_of = self.reader.keys, len(self.streams), None
        if not len(keys):  # with no key columns, the one stream has the empty key
            keys.add(())
        if self.channels.keys.width and len(keys) > known:
            try:
                channel_of = self.channels.positions(keys.frame[known:])
            except RowError as error:
                raise RowError(int(np.argmax(ids == known + error.row)), error.problem) from None
        self.streams.enrol(len(keys), channel_of)

    def admit(self, key: Any, event: Events, take: Callable[[int], object]) -> int:
        """Let `take` put an event into a key's stream. A new key stays only if that succeeds."""
        keys, known, settings = self.reader.keys, len(self.streams), self.settings
        number = keys.find(values := keys.as_tuple(key))
        try:
            if settings.channels is None:
                self.settings = replace(settings, channels=self.channels)
            if number is None:
                number, channel_of = known, None
                if self.channels.keys.width:
                    channel_of = self.channels.positions(keys.as_frame([values]))
                keys.add(values)
                self.streams.enrol(known + 1, channel_of)
            take(number)
        except BaseException as error:
            keys.keep_first(known)
            self.streams.pool.count, self.settings = known, settings
            if isinstance(error, RowError):
                raise error.at("New key") from None
            raise
        if event.signal != event.signal:
            self.skipped["no signal"] += 1
        return number

    def feed(self, rows: Rows, *, history: bool = False, look_back: bool = False) -> Result | None:
        """Take rows that this run has read, and perhaps give their history.

        A look back sees only these rows, which must be the run's first.
        """
        if look_back and self.settings.drift is None:
            raise DriftbandError("A look back needs a drift, which ties past rounds to later ones.")
        with rows.locating():
            if look_back:
                readings: Readings | None = looked_back(self.streams, rows.ids, rows.events)
            elif self.ledger is not None and len(rows.events.signal):
                readings = self.ledger.update(self.streams, rows, self.skipped, history=history)
            else:
                readings = self.streams.update(rows.ids, rows.events, history=history)
        if readings is None:
            return None
        keys = rows.frame
        if readings.rows is not None and keys.width:
            keys = keys[readings.rows]
        result = self._result(keys, readings)
        seen = raw_rates(self.streams, rows.ids, rows.events, readings)
        return replace(result, meaning=replace(result.meaning, raw_rates=seen))

    def latest(self, time: Time | str | None = None) -> Result:
        """A row per stream and action, at the stream's latest time or at a later `time`."""
        name, streams, keys = self.settings.columns.time, self.streams, self.reader.keys.frame
        until = self._ticks_of(self.settings.at if time is None else time)
        everyone = np.arange(len(streams))
        if self.ledger is None:
            self.check_audits()
        else:
            streams = self.replayed(everyone)
        readings = streams.read(time=until)
        if name is None:
            return self._result(keys, readings)
        ticks = streams.times(everyone)
        times = self._as_times(ticks if until is None else np.full(len(ticks), until))
        result = self._result(pl.DataFrame([*keys, times.alias(name)]), readings)
        firsts, is_daily = streams.first_times(everyone), times.dtype == pl.Date
        since = quiet_since(firsts, ticks, readings.visits, until, is_daily=is_daily)
        return replace(result, quiet_since=None if since is None else self._as_times(since))

    def _as_times(self, ticks: np.ndarray) -> pl.Series:
        if (clock := self.streams.clock) is None:
            return pl.Series(ticks)
        return from_ticks(ticks, clock, self.reader.time_type or _TIME_TYPES[clock.kind])

    def _result(self, keys: pl.DataFrame, readings: Readings) -> Result:
        model = self.streams.model
        labels = [model.labels[column] for column in self.streams.reported]
        labels = labels if self.settings.named is None else [self.settings.named]
        is_partial = not model.identified.all()
        table = result_table(keys, labels, readings, self._as_times, is_partial=is_partial)
        return Result(table, self.meaning)

    @property
    def meaning(self) -> Meaning:
        """What this run's results mean."""
        settings, columns = self.settings, self.settings.columns
        meaning = Meaning(
            keys=columns.by,
            time=columns.time,
            band=band_for(settings.drift),
            confidence=settings.confidence,
            drift=settings.drift,
            signal=columns.outcome,
            truth=columns.truth,
            audit_rate=columns.audit_rate,
            subject=settings.subject(is_single=len(self.streams.reported) == 1),
            count=columns.count,
            cycle=settings.cycle,
            limits=(columns.above, columns.below),
            channels=self.channels.channels if columns.guess is None else (),
            skipped=dict(self.skipped),
        )
        return self.streams.restated(meaning) if isinstance(self.streams, Windows) else meaning
