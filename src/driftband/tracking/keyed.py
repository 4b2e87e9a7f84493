"""A tracker of many streams, fed tables or single events."""

import os
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from driftband.core import events as single
from driftband.core import hindsight
from driftband.core.channel import Channel, is_null
from driftband.core.clock import Time, clock_for
from driftband.core.events import Reading
from driftband.core.stepper import StreamStepper
from driftband.core.streams import LateRowError, Readings, Streams
from driftband.errors import DriftbandError, RowError, listing, warn_skipped
from driftband.kernels import layout as at
from driftband.kernels import stream
from driftband.tables.clocks import ClockReader
from driftband.tables.frames import like
from driftband.tables.keys import KeyIndex
from driftband.tables.ticks import from_ticks
from driftband.tracking.channels import KeyedChannels, keyed_channels
from driftband.tracking.events import EventReader, Events
from driftband.tracking.results import only_reported, result_table
from driftband.tracking.settings import Settings, settings_of


class KeyedTracker:
    """Track any number of streams, a table or an event at a time. New keys enrol themselves.

    It takes the options of `track`, except `history`. Feeding it in pieces gives the same values
    as feeding it everything at once, also when a round spans two pieces. Input that is refused
    changes nothing. It can be saved, copied and pickled.

    Attributes
    ----------
    skipped
        The number of rows left out so far, for each reason.

    Examples
    --------
    >>> tracker = KeyedTracker(signal="correct", by="student")
    >>> tracker.update(pl.DataFrame({"student": ["a", "b", "a"], "correct": [1, 0, 1]}))
    >>> tracker.observe("b", 1)
    >>> tracker.latest()["visits"].to_list()
    [2, 2]
    """

    def __init__(self, *, date_order: str | None = None, **options: Any) -> None:
        self.settings: Settings = settings_of(**options)
        columns, channels = self.settings.columns, self.settings.channels
        self.reader = EventReader(columns, drift=self.settings.drift, dates=ClockReader(date_order))
        self.keys = KeyIndex(columns.by)
        self.skipped: Counter[str] = Counter()
        self.files: list[dict[str, Any]] = []
        self.time_type: pl.DataType | None = None
        self.streams: Streams | None = None
        self._kind: Any = pl.DataFrame()
        self._stepper: StreamStepper | None = None
        if channels is not None:
            self.reader.channel, self.streams = channels.channels[0], self._streams_for(channels)

    def _streams_for(self, channels: KeyedChannels) -> Streams:
        settings = self.settings
        return Streams(
            channels.channels,
            drift=settings.drift,
            confidence=settings.confidence,
            sums=settings.sums,
            per_row=settings.columns.guess is not None,
            only=only_reported(channels.channels[0]),
        )

    def _resolved(self, channel: Channel | None) -> tuple[KeyedChannels, Streams]:
        """The channels and the streams, or new ones for `channel` if there are none yet."""
        if self.streams is not None and self.settings.channels is not None:
            return self.settings.channels, self.streams
        channels = keyed_channels(channel or Channel.direct(), ())
        return channels, self._streams_for(channels)

    def __len__(self) -> int:
        return 0 if self.streams is None else len(self.streams)

    def update(self, table: Any, *, history: bool = False) -> Any:
        """Take a table's rows, in any order. With `history`, return a row per round and action.

        No row may be earlier than what its stream has already had. A round that goes on in the
        next table is reported again there, whole.
        """
        events = self.reader.read(table)
        readings = self.feed(events, history=history)
        self._kind = like(pl.DataFrame(), table)
        warn_skipped(events.skipped)
        return None if readings is None else like(self.history_table(events, readings), table)

    def history_table(self, events: Events, readings: Readings) -> pl.DataFrame:
        """The readings that `feed` gave for these events, as a table."""
        keys = events.frame
        if readings.rows is not None and keys.width:
            keys = keys[readings.rows]
        return result_table(keys, readings, self._resolved(None)[1])

    def feed(
        self, events: Events, *, history: bool = False, look_back: bool = False
    ) -> Readings | None:
        """Take events that this tracker's `reader` has read. A look back sees only these."""
        columns = self.settings.columns
        channels, streams = self._resolved(events.reader.channel)
        ids, keys, channel_of = None, self.keys, None
        with events.locating():
            if columns.by and len(events.signals):
                ids, keys = self.keys.extended(events.keys)
                channel_of = channels.for_streams(keys.frame, ids)
            try:
                readings = streams.update(
                    ids,
                    events.signals,
                    **events.given,
                    history=history and not look_back,
                    channel_of=channel_of,
                )
            except LateRowError as error:
                assert events.reader.clock is not None
                late = events.reader.clock.late(error.time, error.reached)
                raise LateRowError(error.row, late) from None
        if look_back:
            readings = hindsight.look_back(streams, ids, events.signals, **events.given)
        self.skipped.update(events.skipped)
        if len(events.signals):
            self.settings = replace(self.settings, channels=channels)
            self.reader, self.keys, self.streams = events.reader, keys, streams
            if columns.time is not None:
                self.time_type = _finer(self.time_type, events.frame[columns.time].dtype)
        return readings

    def latest(self, time: Time | None = None) -> Any:
        """A row per stream and action, in the kind of table last fed.

        Each stream is read at its own latest time, or at a later `time` by which bands have
        widened.
        """
        return like(self.latest_table(time), self._kind)

    def latest_table(self, time: Time | None = None) -> pl.DataFrame:
        """`latest`, in Polars."""
        columns, clock, streams = self.settings.columns, self.reader.clock, self._resolved(None)[1]
        keys = self.keys.frame
        if keys is None:
            keys = pl.DataFrame(schema=dict.fromkeys(columns.by, pl.String))
        until = None if time is None or clock is None else clock.ticks(time)
        readings = streams.read(time=until)
        if columns.time is not None:
            times = pl.Series(dtype=pl.Float64)
            if clock is not None:
                ticks = (
                    streams.times(np.arange(len(self)))
                    if until is None
                    else np.full(len(self), until)
                )
                times = from_ticks(ticks, clock, self.time_type or _TIME_TYPES[clock.kind])
            keys = pl.DataFrame([*keys, times.alias(columns.time)])
        return result_table(keys, readings, streams)

    def observe(
        self,
        key: Any,
        signal: Any,
        time: Time | None = None,
        *,
        count: int = 1,
        guess: float | None = None,
        slip: float | None = None,
    ) -> None:
        """Take one event, as `Tracker.update` does. With several `by` columns, `key` is a tuple."""
        stepper = self._stepper or self._open_stepper()
        if count == 1 and guess is slip is None:
            try:
                number, ticks = self.keys.found[key], stepper.shortcuts[type(time)](time)
                code = stepper.codes[signal]
            except (KeyError, TypeError, OverflowError):
                pass
            else:
                if code == code and not stepper.take(number, code, ticks, 1.0, 0.0, 0.0):
                    return
        self._observe_checked(stepper, key, signal, time, count, guess, slip)

    def _observe_checked(
        self,
        stepper: StreamStepper,
        key: Any,
        signal: Any,
        time: Time | None,
        count: int,
        *rates: Any,
    ) -> None:
        columns, values = self.settings.columns, self._as_tuple(key)
        if (time is None) != (columns.time is None):
            raise DriftbandError("Give events a time exactly when the tracker has a time column.")
        if stepper.model.shape.per_row:
            declared = zip(rates, (columns.guess, columns.slip), strict=True)
            rates = tuple(usual if rate is None else rate for rate, usual in declared)
        elif rates != (None, None):
            raise DriftbandError("For a guess and slip per event, name them as columns.")
        clock = self.reader.clock or clock_for(time, self.settings.drift)
        event = single.encode(stepper.model, stepper.codes, clock, signal, time, count, *rates)
        number = self._find(values)
        if number is None:
            number = self._enrol(stepper, values, event[2])
        while status := stepper.take(number, *event):
            if status == stream.BAD_TIME:
                reached = stepper.state(number)[at.TIME]
                raise DriftbandError(f"Late event: {clock.late(event[1], reached)}")
            stepper.streams.make_room(np.array([number]), event[2])
        self.reader.clock = clock
        self.keys.found[values if isinstance(key, list) else key] = number
        if not (stepper.shortcuts or stepper.model.shape.per_row):
            stepper.shortcuts = clock.shortcuts()
        if event[0] != event[0]:
            self.skipped["no signal"] += 1

    def read(self, key: Any = (), time: Time | None = None) -> Reading:
        """One stream's reading, now or at a later `time`. Nothing is changed."""
        key = self._as_tuple(key)
        number = self._find(key)
        if number is None or self.reader.clock is None:
            raise DriftbandError(f"No event has had the key {listing(key)}.")
        stepper = self._stepper or self._open_stepper()
        state = stepper.state(number)
        ticks = None if time is None else stepper.later(self.reader.clock, time, state)
        return single.reading_in(stepper.look(stepper.row(number), state, ticks), stepper.model)

    def _as_tuple(self, key: Any) -> tuple[Any, ...]:
        if isinstance(key, tuple | list):
            return tuple(key)
        return () if key is None and not self.keys.names else (key,)

    def _find(self, key: tuple[Any, ...]) -> int | None:
        if self.keys.names:
            return self.keys.find(key)
        return 0 if len(self) and not key else None

    def _open_stepper(self) -> StreamStepper:
        stepper = StreamStepper(self._resolved(None)[1])
        if self.streams is not None:
            self._stepper = stepper
        return stepper

    def _enrol(self, stepper: StreamStepper, key: tuple[Any, ...], count: float) -> int:
        names, number = self.keys.names, len(self)
        if len(key) != len(names) or any(not isinstance(k, Hashable) or is_null(k) for k in key):
            raise DriftbandError(f"A key has a value for each of [{listing(names)}], unlike {key}.")
        channels, streams = self._resolved(None)[0], stepper.streams
        channel_of = None
        if channels.keys.width:
            try:
                channel_of = np.r_[
                    streams.channel_of, channels.positions(self.keys.as_frame([key]))
                ]
            except RowError as error:
                raise error.at("New key") from None
        streams.append(count, channel_of)
        if names:
            self.keys.add(key)
        if self.streams is None:
            self.settings = replace(self.settings, channels=channels)
            self.streams, self.reader.channel = streams, channels.channels[0]
        return number

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state to a file, atomically. See docs/state.md for the format."""
        from driftband.tracking.saving import save

        save(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The tracker that `save` wrote."""
        from driftband.tracking.saving import load

        return load(cls, path)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stepper": None}


_TIME_TYPES = {"numbers": pl.Int64(), "dates": pl.Datetime("us"), "durations": pl.Duration("us")}


def _finer(old: pl.DataType | None, new: pl.DataType) -> pl.DataType:
    """The type in which to show times. `from_ticks` widens it where values need that."""
    return old if old is not None and getattr(old, "time_unit", None) == "ns" else new
