"""A log under test."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

import numpy as np
import polars as pl

from driftband.core import buffers
from driftband.core.batch import Batch, arrange
from driftband.core.channel import Channel
from driftband.core.drift import Drift
from driftband.core.labels import LabelCodes
from driftband.errors import DriftbandError, listing
from driftband.kernels.checking.visits import Runs
from driftband.kernels.rounds import Events
from driftband.kernels.runtime import grouping
from driftband.tracking.channels import describe_key
from driftband.tracking.events import Rows
from driftband.tracking.run import Run
from driftband.tracking.signals import direct_channel, label_codes

#: The number of the stream that holds the visits of all keys.
POOLED = -1
NOTHING_TO_CHECK = "There is nothing to check: no row has a signal."


@dataclass(frozen=True)
class Visits:
    """Events in order of stream and time. `truth` has each one's true action, or NaN."""

    events: Events
    runs: Runs
    truth: np.ndarray

    @classmethod
    def of(cls, batch: Batch, streams: np.ndarray, channels: np.ndarray, truth: np.ndarray) -> Self:
        """`streams` and `channels` have an entry for each run, and `truth` is in input order."""
        if len(truth) and batch.places is not None:
            given, truth = truth, buffers.empty(len(truth), truth.dtype)
            grouping.scatter(given, batch.places, truth)
        every = np.empty(0, np.int64)
        runs = Runs(every, batch.edges, streams, batch.edges[:-1], channels.astype(np.int64))
        return cls(batch.events, runs, truth)

    def where_truth_is(self, action: int) -> Self:
        """The same events, in runs that keep only the rows of one true action."""
        rows = np.flatnonzero(self.truth == action)
        edges = np.searchsorted(rows, self.runs.edges)
        kept = np.flatnonzero(np.diff(edges))
        runs = Runs(rows, np.r_[edges[kept], len(rows)], *(each[kept] for each in self.runs[2:]))
        return type(self)(self.events, runs, self.truth)

    def pieces(self) -> list[slice]:
        """The runs, cut into a part for each core."""
        return Batch(self.runs.streams, self.runs.edges, self.events).pieces()

    def part(self, piece: slice) -> Runs:
        """Some of the runs."""
        rows, edges, *others = self.runs
        return Runs(rows, edges[piece.start :], *(each[piece] for each in others))

    @property
    def has_slack(self) -> bool:
        """Whether some count is known only roughly."""
        return bool(self.events.slack.any())


@dataclass(frozen=True)
class Log:
    """The visits, with what it takes to describe a stretch of them.

    In `channels`, limits take the place of any measured pairs. `truth` is in input order.
    """

    run: Run
    rows: Rows
    visits: Visits
    channels: list[Channel]
    truth: np.ndarray
    actions: tuple[Any, ...]  # of the true actions
    is_declared: bool

    @classmethod
    def read(cls, run: Run, table: Any, truth: str | None, pairs_risk: float) -> Self:
        is_declared = run.settings.channels is not None
        if truth in run.settings.columns.names:
            raise DriftbandError(f"The column {truth!r} is named twice. Give it one role.")
        rows = run.read(table, extra=() if truth is None else (truth,))
        if not len(rows.events.signal):
            raise DriftbandError(NOTHING_TO_CHECK)
        declared = run.channels.channels
        channels = [channel.within_limits(pairs_risk / len(declared)) for channel in declared]
        actions, codes = channels[0].actions, np.empty(0, np.float32)
        with rows.locating():
            batch = arrange(rows.ids, rows.events, len(channels[0].signals))
            if truth is not None:
                actions = actions if is_declared else direct_channel(rows.frame[truth]).actions
                problem = (
                    f"is not one of the actions: {listing(actions)}. Correct it, or leave it blank."
                )
                codes = label_codes(rows.frame[truth], LabelCodes(actions), problem)
        visits = Visits.of(batch, batch.streams, run.streams.channel_of[batch.streams], codes)
        return cls(run, rows, visits, channels, codes, actions, is_declared)

    def pooled(self) -> Visits:
        """All keys as one stream. With no clock their order is unknown, so they form one round."""
        events = self.rows.events
        events = events._replace(time=0.0) if events.time is None else events
        batch = arrange(None, events, len(self.channels[0].signals))
        return Visits.of(batch, np.array([POOLED]), np.zeros(1), self.truth)

    @property
    def keys(self) -> pl.DataFrame:
        return self.run.reader.keys.frame

    @property
    def is_per_row(self) -> bool:
        """Whether each row has its own guess and slip."""
        return len(self.visits.events.guess) > 0

    @property
    def pace(self) -> Drift:
        """A drift of 1, in the units and with the exponent of the declared one."""
        clock, declared = self.run.streams.clock, self.run.settings.drift or Drift(0)
        is_dated = clock is not None and clock.kind not in ("rows", "numbers")
        per = (declared.per or timedelta(days=1)) if is_dated else None
        return Drift(1, per=per, exponent=declared.exponent)

    @property
    def unit(self) -> str:
        return self.pace.unit(self.run.meaning.unit)

    @property
    def entry_limits(self) -> np.ndarray:
        """Shape (channel, signal, action, low or high)."""
        return np.moveaxis(np.array([channel.limits(0) for channel in self.channels]), 1, -1)

    def whose(self, stream: float) -> str:
        """Such as `` for site 'a'``, from a stream's number. All streams together need no words."""
        if stream == POOLED or not self.keys.width:
            return ""
        return f" for {describe_key(self.keys.row(int(stream), named=True))}"

    def place(self, stream: float, first: float, last: float) -> str:
        """A stretch in words."""
        clock = self.run.streams.clock
        assert clock is not None
        if clock.kind == "rows" and stream == POOLED:
            return "over all keys"
        start, end = (clock.show(time).removesuffix(" 00:00:00") for time in (first, last))
        start = f"row {start}" if clock.kind == "rows" else start
        when = f"at {start}" if first == last else f"from {start} to {end}"
        return f"{self.whose(stream)} {when}".lstrip()
