"""One run: from settings and some tables to results. Every way of tracking goes through this."""

from collections import Counter
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from driftband.core.channel import Channel
from driftband.core.clock import Time, start_clock
from driftband.core.hindsight import look_back as looked_back
from driftband.core.meaning import Meaning, band_for
from driftband.core.streams import Readings, Streams
from driftband.errors import DriftbandError, RowError
from driftband.kernels.rounds import Events
from driftband.tables.frames import to_polars
from driftband.tables.ticks import clock_of, from_ticks, to_ticks
from driftband.tracking.channels import KeyedChannels, keyed_channels
from driftband.tracking.events import EventReader, Rows
from driftband.tracking.results import Result, result_table
from driftband.tracking.settings import Settings
from driftband.tracking.signals import direct_channel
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
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.reader = EventReader(settings.columns, settings.date_order)
        self.skipped: Counter[str] = Counter()
        self.files: list[dict[str, Any]] = []
        self.streams = self._streams_for(self.channels)

    @property
    def channels(self) -> KeyedChannels:
        """The channels. Until a table has shown the labels, 0 and 1 are seen directly."""
        return self.settings.channels or keyed_channels(Channel.direct(), ())

    def _streams_for(self, channels: KeyedChannels) -> Streams:
        settings, actions = self.settings, channels.channels[0].actions
        options: dict[str, Any] = {
            "drift": settings.drift,
            "confidence": settings.confidence,
            "sums": settings.sums if settings.channels else None,
            "per_row": settings.columns.guess is not None,
            "only": actions.index(1) if set(actions) == {0, 1} else None,
        }
        if settings.window is None:
            return Streams(channels.channels, **options)
        return Windows(channels.channels, settings.window, **options)

    def use(self, channel: Channel) -> None:
        """Settle the labels, before any event."""
        self.settings = replace(self.settings, channels=keyed_channels(channel, ()))
        self.streams = self._streams_for(self.channels)

    def fork(self) -> Self:
        """A run that can take this one's place, or be dropped without a trace."""
        twin = copy(self)
        twin.reader, twin.streams = self.reader.fork(), self.streams.fork()
        twin.skipped, twin.files = self.skipped.copy(), self.files.copy()
        return twin

    def read(self, table: Any, extra: tuple[str, ...] = ()) -> Rows:
        """Check and convert a table, and enrol its keys. The first rows fix labels and clock."""
        columns = self.settings.columns
        frame = to_polars(table, [*columns.names, *extra])
        is_settled = self.settings.channels is not None
        channel = self.channels.channels[0] if is_settled else direct_channel(frame[columns.signal])
        rows = self.reader.read(frame, channel, extra)
        self.skipped.update(rows.skipped)
        if not len(rows.events.signal):
            return rows
        if not is_settled:
            self.use(channel)
        streams, drift = self.streams, self.settings.drift
        with rows.locating():
            self._enrol(rows.ids)
        if columns.time is None:
            streams.clock = streams.clock or start_clock("rows", 0, drift)
            return rows
        streams.clock = streams.clock or clock_of(rows.frame[columns.time], drift)
        ticks = to_ticks(rows.frame[columns.time], streams.clock)
        return replace(rows, events=rows.events._replace(time=ticks))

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
            else:
                readings = self.streams.update(rows.ids, rows.events, history=history)
        if readings is None:
            return None
        if readings.rows is None or not rows.frame.width:
            return self._result(rows.frame, readings)
        return self._result(rows.frame[readings.rows], readings)

    def latest(self, time: Time | None = None) -> Result:
        """A row per stream and action, at the stream's latest time or at a later `time`."""
        name, streams, keys = self.settings.columns.time, self.streams, self.reader.keys.frame
        until = None if time is None or streams.clock is None else streams.clock.ticks(time)
        readings = streams.read(time=until)
        if name is not None:
            ticks = streams.times(np.arange(len(streams)))
            times = self._as_times(ticks if until is None else np.full(len(ticks), until))
            keys = pl.DataFrame([*keys, times.alias(name)])
        return self._result(keys, readings)

    def _as_times(self, ticks: np.ndarray) -> pl.Series:
        if (clock := self.streams.clock) is None:
            return pl.Series(ticks)
        return from_ticks(ticks, clock, self.reader.time_type or _TIME_TYPES[clock.kind])

    def _result(self, keys: pl.DataFrame, readings: Readings) -> Result:
        model = self.streams.model
        labels = [model.labels[column] for column in self.streams.reported]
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
            signal=columns.signal,
            channels=self.channels.channels if columns.guess is None else (),
            skipped=dict(self.skipped),
        )
        return self.streams.restated(meaning) if isinstance(self.streams, Windows) else meaning
