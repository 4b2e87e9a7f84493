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

    def drift_of(self, rate: float) -> Drift:
        """A drift at this rate, in the units and with the exponent of the declared one."""
        clock, declared = self.run.streams.clock, self.run.settings.drift or Drift(0)
        is_dated = clock is not None and clock.kind not in ("rows", "numbers")
        per = (declared.per or timedelta(days=1)) if is_dated else None
        return Drift(rate, per=per, exponent=declared.exponent)

    @property
    def unit(self) -> str:
        return self.drift_of(0).unit(self.run.meaning.unit)

    @property
    def entry_limits(self) -> np.ndarray:
        """Shape (channel, low or high, signal, action)."""
        return np.array([channel.limits(0) for channel in self.channels])

    def whose(self, key: int) -> str:
        """Such as `` for site 'a'``, from a stream's number. All streams together need no words."""
        if key < 0 or not self.keys.width:
            return ""
        return f" for {describe_key(self.keys.row(key, named=True))}"

    def place(self, stretch: dict[str, Any]) -> str:
        """A stretch in words. Its `key` is a stream's number, or negative for all streams."""
        clock, whose = self.run.streams.clock, self.whose(stretch.get("key", stretch["stream"]))
        assert clock is not None
        first, last = clock.show(stretch["first"]), clock.show(stretch["last"])
        start = f"row {first}" if clock.kind == "rows" else first
        return f"{whose} from {start} to {last}".lstrip()
