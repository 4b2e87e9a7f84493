"""A log under test."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from driftband.core.channel import Channel
from driftband.core.drift import Drift
from driftband.core.labels import SignalCodes
from driftband.errors import DriftbandError, listing
from driftband.tracking.channels import describe_key
from driftband.tracking.keyed import KeyedTracker
from driftband.tracking.signals import direct_channel, label_codes


@dataclass(frozen=True)
class Log:
    """The visits, with what it takes to describe a stretch of them."""

    tracker: KeyedTracker
    visits: pl.DataFrame
    keys: pl.DataFrame
    channels: list[Channel]
    actions: tuple[Any, ...]  # of the true actions
    is_declared: bool
    skipped: dict[str, int]

    @classmethod
    def read(cls, tracker: KeyedTracker, table: Any, truth: str | None, risk: float) -> "Log":
        columns, is_declared = tracker.settings.columns, tracker.settings.channels is not None
        if truth in columns.names:
            raise DriftbandError(f"The column {truth!r} is named twice. Give it one role.")
        events = tracker.reader.read(table, extra=() if truth is None else (truth,))
        tracker.feed(events)
        if not tracker.streams or not tracker.streams.read().visits.any():
            raise DriftbandError("There is nothing to check: no row has a signal.")
        ids = np.zeros(len(events.signals), np.uint32)
        if columns.by:
            ids = tracker.keys.extended(events.keys)[0]
        visits = pl.DataFrame({"stream": ids, "signal": events.signals}).with_columns(
            time=(pl.int_range(pl.len()).over("stream") + 1).cast(pl.Float64),
            count=1.0,
            channel=tracker.streams.channel_positions(ids),
        )
        visits = visits.with_columns(
            pl.Series(name, v) for name, v in events.given.items() if v is not None
        )
        channels = [channel.within_limits(risk) for channel in tracker.streams.model.channels]
        actions = channels[0].actions
        if truth is not None:
            actions = actions if is_declared else direct_channel(events.frame[truth]).actions
            problem = (
                f"is not one of the actions: {listing(actions)}. Correct it, or leave it blank."
            )
            with events.locating():
                codes = label_codes(
                    events.frame[truth], SignalCodes(Channel.direct(actions)), problem
                )
            visits = visits.with_columns(truth=codes)
        visits = visits.filter(pl.col("signal").is_not_nan(), pl.col("count") > 0)
        keys = pl.DataFrame() if tracker.keys.frame is None else tracker.keys.frame
        return cls(tracker, visits, keys, channels, actions, is_declared, events.skipped)

    @property
    def exponent(self) -> float:
        drift = self.tracker.settings.drift
        return drift.exponent if drift else 1.0

    @property
    def per(self) -> timedelta | None:
        clock, drift = self.tracker.reader.clock, self.tracker.settings.drift
        if clock is None or clock.kind in ("rows", "numbers"):
            return None
        return (drift and drift.per) or timedelta(days=1)

    @property
    def unit(self) -> str:
        time = self.tracker.settings.columns.time
        return Drift(0, per=self.per).unit("row" if time is None else f"unit of {time}")

    @property
    def entry_limits(self) -> np.ndarray:
        """Shape (channel, low or high, signal, action)."""
        return np.array([channel.limits(0) for channel in self.channels])

    def place(self, stretch: dict[str, Any]) -> str:
        """A stretch in words. Its `key` is a stream's number, or None for all streams."""
        clock, key = self.tracker.reader.clock, stretch.get("key", stretch["stream"])
        assert clock is not None
        first, last = clock.show(stretch["first"]), clock.show(stretch["last"])
        span = f"from {'row ' * (clock.kind == 'rows')}{first} to {last}"
        if key is None or not self.keys.width:
            return span
        return f"for {describe_key(self.keys.row(key, named=True))} {span}"
