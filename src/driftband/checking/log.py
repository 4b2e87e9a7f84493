"""A log under test."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from driftband.core.channel import Channel
from driftband.core.drift import Drift
from driftband.core.labels import LabelCodes
from driftband.errors import DriftbandError, listing
from driftband.tracking.channels import describe_key
from driftband.tracking.run import Run
from driftband.tracking.signals import direct_channel, label_codes


@dataclass(frozen=True)
class Log:
    """The visits, with what it takes to describe a stretch of them."""

    run: Run
    visits: pl.DataFrame
    keys: pl.DataFrame
    channels: list[Channel]
    actions: tuple[Any, ...]  # of the true actions
    is_declared: bool

    @classmethod
    def read(cls, run: Run, table: Any, truth: str | None, risk: float) -> "Log":
        is_declared = run.settings.channels is not None
        if truth in run.settings.columns.names:
            raise DriftbandError(f"The column {truth!r} is named twice. Give it one role.")
        rows = run.read(table, extra=() if truth is None else (truth,))
        ids = np.zeros(len(rows.events.signal), np.uint32) if rows.ids is None else rows.ids
        visits = pl.DataFrame({"stream": ids}).with_columns(
            time=(pl.int_range(pl.len()).over("stream") + 1).cast(pl.Float64),
            count=1.0,
            channel=run.streams.channel_of[ids],
        )
        given = rows.events._asdict().items()
        visits = visits.with_columns(pl.Series(name, v) for name, v in given if v is not None)
        channels = [channel.within_limits(risk) for channel in run.channels.channels]
        actions = channels[0].actions
        if truth is not None:
            actions = actions if is_declared else direct_channel(rows.frame[truth]).actions
            problem = (
                f"is not one of the actions: {listing(actions)}. Correct it, or leave it blank."
            )
            with rows.locating():
                codes = label_codes(rows.frame[truth], LabelCodes(actions), problem)
            visits = visits.with_columns(truth=codes)
        visits = visits.filter(pl.col("signal").is_not_nan(), pl.col("count") > 0)
        if visits.is_empty():
            raise DriftbandError("There is nothing to check: no row has a signal.")
        return cls(run, visits, run.reader.keys.frame, channels, actions, is_declared)

    @property
    def exponent(self) -> float:
        drift = self.run.settings.drift
        return drift.exponent if drift else 1.0

    @property
    def per(self) -> timedelta | None:
        clock, drift = self.run.streams.clock, self.run.settings.drift
        if clock is None or clock.kind in ("rows", "numbers"):
            return None
        return (drift and drift.per) or timedelta(days=1)

    @property
    def unit(self) -> str:
        return Drift(0, per=self.per).unit(self.run.meaning.unit)

    @property
    def entry_limits(self) -> np.ndarray:
        """Shape (channel, low or high, signal, action)."""
        return np.array([channel.limits(0) for channel in self.channels])

    def place(self, stretch: dict[str, Any]) -> str:
        """A stretch in words. Its `key` is a stream's number, or None for all streams."""
        clock, key = self.run.streams.clock, stretch.get("key", stretch["stream"])
        assert clock is not None
        first, last = clock.show(stretch["first"]), clock.show(stretch["last"])
        span = f"from row {first} to {last}" if clock.kind == "rows" else f"from {first} to {last}"
        if key is None or not self.keys.width:
            return span
        return f"for {describe_key(self.keys.row(key, named=True))} {span}"
