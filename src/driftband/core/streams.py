"""Many numbered streams, fed and read as arrays. Every tracker is built on this."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from driftband.core import audits, buffers, threads
from driftband.core.batch import Batch, arrange, take
from driftband.core.channel import Channel
from driftband.core.clock import Clock
from driftband.core.drift import Drift
from driftband.core.model import Extras, Model, Sums, model_of
from driftband.core.pool import Pool
from driftband.errors import DriftbandError, RowError
from driftband.kernels import output, stream
from driftband.kernels.band.bounds import MEMO_SIZE
from driftband.kernels.layout import AUDITED_BY_COLUMN, TIME, VISITS, VISITS_BEFORE, slots
from driftband.kernels.rounds import FIRST_TIME, OPEN, Events
from driftband.kernels.runtime import grouping


@dataclass(frozen=True)
class Readings:
    """One row per round or stream. What does not exist under the settings is None.

    Attributes
    ----------
    estimate, estimate_low, estimate_high, lower, upper
        Shape (rows, actions and sums). An estimate is NaN where it is not identified.
    recent_visits, recent_since
        Without a drift, the bounds are on the average over this many latest visits, which begin
        at this time. Like every time here it is in ticks, and NaN where there is none.
    alarms, alarm_time
        Whether the data contradict the assumptions, and for a stream when they last did. With a
        drift that is at this round, or for a stream at any round. Without, in the recent visits.
    alert_since, above, below
        When the alert, if any, was raised, and the limits in the latest round.
    rows
        For a history, the input row at which each round first appears; None if each is a round.
    extras
        Further columns, with a value for each row.
    """

    estimate: np.ndarray
    visits: np.ndarray
    lower: Any = None
    upper: Any = None
    recent_visits: Any = None
    alarms: Any = None
    rows: np.ndarray | None = None
    extras: dict[str, np.ndarray] = field(default_factory=dict)
    estimate_low: Any = None
    estimate_high: Any = None
    recent_since: Any = None
    alarm_time: Any = None
    alert_since: Any = None
    above: Any = None
    below: Any = None


class LateRowError(RowError):
    """A row is earlier than the time that its stream has already reached."""


class Streams:
    """Streams numbered from 0 that share a drift. Times are plain numbers: a `clock`'s ticks.

    Parameters
    ----------
    channel
        One channel, or several with the same labels; see `enrol`.
    sums
        Named sets of actions, read after the actions themselves.
    per_row
        Every event brings its own guess and slip. The channel must have two signals and actions.
    only
        Read this one action, by its position, instead of all.
    extras
        A cycle, and alerts, whose limits come with the events.

    Examples
    --------
    >>> streams = Streams(Channel.direct(), drift=Drift(1e-3))
    >>> streams.update([0, 1, 0], Events(signal=[1, 0, 1]))
    >>> streams.read().visits.tolist()
    [2, 1]
    """

    def __init__(
        self,
        channel: Channel | Sequence[Channel],
        *,
        drift: Drift | None = None,
        confidence: float = 0.95,
        sums: Sums | None = None,
        per_row: bool = False,
        only: int | None = None,
        extras: Extras = Extras(),
    ) -> None:
        channels: Any = channel if isinstance(channel, list | tuple) else [channel]
        self.model = model_of(channels, drift, confidence, sums, per_row, extras)
        self.reported = range(len(self.model.labels)) if only is None else range(only, only + 1)
        self.pool = Pool(self.model.blanks)
        self.clock: Clock | None = None

    def __len__(self) -> int:
        return self.pool.count

    def fork(self) -> Self:
        """Streams to try an update on. These stay as they are, unless they are updated too."""
        twin = copy(self)
        twin.pool = self.pool.fork()
        return twin

    def subset(self, streams: np.ndarray) -> Self:
        """An independent copy of some streams, numbered from 0."""
        twin = copy(self)
        twin.pool = self.pool.subset(streams)
        return twin

    def empty_open_rounds(self, streams: np.ndarray) -> None:
        """Take back these streams' events at their latest times."""
        self.pool.reserve(streams, self.pool.sizes[streams])
        first = self.model.layout.rounds_state + OPEN
        slots = np.arange(first + VISITS, first + self.model.sizes.round_size)
        self.pool.slots[self.pool.starts[streams, None] + slots] = 0

    def emptied(self, model: Model) -> Self:
        """No streams yet, under another model with the same labels."""
        twin = copy(self)
        twin.model, twin.pool = model, Pool(model.blanks)
        return twin

    def enrol(self, count: int, channel_of: np.ndarray | None = None) -> None:
        """Have at least `count` streams. With several channels, say which each new one uses."""
        if count > len(self):
            self.pool.enrol(count, 0 if channel_of is None else channel_of)

    @property
    def channel_of(self) -> np.ndarray:
        """Which of the model's channels each stream uses."""
        return self.pool.models[: len(self)]

    def update(
        self, streams: ArrayLike | None, events: Events, *, history: bool = False
    ) -> Readings | None:
        """Take events in any order. No state changes if one is refused.

        Parameters
        ----------
        streams
            Each event's stream, or None for stream 0. New numbers are enrolled.
        history
            Return a reading for each round that has a visit among these rows, in input order.
        """
        batch = self.prepare(streams, events)
        if not history:
            self._feed(
                batch,
                output.NOTHING,
                *self._blank(output.NOTHING, 0),
                np.zeros(len(batch.edges), int),
            )
            return None
        firsts, sources, rows = batch.rounds()
        if sources is None:
            return replace(self.history(batch, firsts), rows=rows)
        fields, alarms = self._blank(output.HISTORY, int(firsts[-1]))
        # A reading's fields stay together until they are gathered: one cache miss for them all.
        count, size, width = fields.shape
        records = buffers.empty(fields.size)
        by_field = records.reshape(size, count, width).transpose(1, 0, 2)
        self._feed(batch, output.HISTORY, by_field, alarms, firsts)

        def gather(_: int, part: slice) -> None:
            into = tuple(values[part].ravel() for values in fields)
            grouping.gather_readings(records, sources[part], width, into)

        threads.each(gather, threads.parts(len(sources)))
        alarms = take(alarms, sources) if alarms.any() else alarms
        return self._readings(output.HISTORY, fields, alarms, rows)

    def history(self, batch: Batch, firsts: np.ndarray) -> Readings:
        """Take a prepared batch, and read its rounds in run order: run i's from ``firsts[i]``."""
        fields, alarms = self._blank(output.HISTORY, int(firsts[-1]))
        self._feed(batch, output.HISTORY, fields, alarms, firsts)
        return self._readings(output.HISTORY, fields, alarms)

    def read(self, streams: ArrayLike | None = None, *, time: float | None = None) -> Readings:
        """Each stream's latest reading, or with `time` its reading then if no event comes."""
        chosen = np.arange(len(self)) if streams is None else np.asarray(streams, np.int64)
        if len(chosen) and not 0 <= chosen.min() <= chosen.max() < len(self):
            raise DriftbandError(f"Streams are numbered from 0 to {len(self) - 1}.")
        if time is not None and (reached := self.times(chosen).max(initial=-np.inf)) > time:
            raise DriftbandError((self.clock or Clock("numbers")).too_early(time, reached))
        fields, alarms = self._blank(output.LATEST, len(chosen))
        firsts, until = np.arange(len(chosen) + 1), math.nan if time is None else float(time)
        self._feed(Batch.without_events(chosen), output.LATEST, fields, alarms, firsts, until)
        return self._readings(output.LATEST, fields, alarms)

    def times(self, streams: np.ndarray) -> np.ndarray:
        """The time that each stream has reached, or −inf if it has had no row."""
        has_begun = ~np.isnan(self.first_times(streams))
        return np.where(has_begun, self._rounds(streams, OPEN + TIME), -np.inf)

    def first_times(self, streams: np.ndarray) -> np.ndarray:
        """The time of each stream's first row, or NaN."""
        return self._rounds(streams, FIRST_TIME)

    def visits(self, streams: np.ndarray) -> np.ndarray:
        """Each stream's visits so far."""
        return self._rounds(streams, OPEN + VISITS_BEFORE) + self._rounds(streams, OPEN + VISITS)

    def _rounds(self, streams: np.ndarray, slot: int) -> np.ndarray:
        return self.pool.slots[self.model.layout.rounds_state + slot :][self.pool.starts[streams]]

    def field(self, streams: np.ndarray, *path: str) -> np.ndarray:
        """A copy of one field of these streams' states, such as ``"rounds", "open"``."""
        kind, start = self.model.state_type, 0
        for name in path:
            fields: Any = kind.fields
            kind, offset = fields[name]
            start += offset // 8
        places = self.pool.starts[streams, None] + start + np.arange(slots(kind))
        return self.pool.slots[places].view(kind.base).reshape(len(streams), *kind.shape)

    def check_chances(
        self, streams: np.ndarray, *, is_open: bool = False, may_be_late: bool = False
    ) -> None:
        """Refuse streams whose audits belie their stated chances.

        Their latest round is left out if it `is_open`. If audits `may_be_late`, any stretch at the
        end may lack some.
        """
        if (judge := self.model.extras.judge) and judge.is_stated and len(streams):
            paths = ("audits", "tallies"), ("audits", "block"), ("rounds", "open", "cells")
            tallies, *later = (self.field(streams, *path) for path in paths[: 3 - is_open])
            audits.refuse_contradictions(judge, tallies, later, may_be_late=may_be_late)

    def prepare(self, streams: ArrayLike | None, events: Events) -> Batch:
        """Check and arrange events, and give their streams the room to take them."""
        if [events.guess is not None, events.slip is not None] != [self.model.sizes.per_row] * 2:
            raise DriftbandError("Give both guess and slip, exactly when per_row is set.")
        if len(events.signal) and (events.truth is None) != (self.model.extras.judge is None):
            raise DriftbandError("Give truths exactly when there is a judge.")
        batch = arrange(streams, events, self.model.sizes.signals, self.model.sizes.actions)
        if not len(batch.streams):
            return batch
        self.enrol(int(batch.streams[-1]) + 1)
        starts, (_, times, counts, *_) = batch.edges[:-1], batch.events
        if len(times) and (times[starts] < (reached := self.times(batch.streams))).any():
            limits = batch.in_input_order(np.repeat(reached, np.diff(batch.edges)))
            times = batch.in_input_order(times)
            row = int((times < limits).argmax())
            raise LateRowError(row, (self.clock or Clock("numbers")).late(times[row], limits[row]))
        added = np.add.reduceat(counts, starts) if len(counts) else np.diff(batch.edges)
        visits = added if self.pool.is_blank else self.visits(batch.streams) + added
        self.pool.reserve(batch.streams, self.model.state_size(visits))
        return batch

    def run(self, kernel: Any, batch: Batch, firsts: np.ndarray, out: Any) -> None:
        """Share a batch's runs out to `kernel`. Run i's readings go from row ``firsts[i]``."""
        model, pool = self.model, self.pool
        places = pool.starts, pool.sizes, pool.models

        def run_part(_: int, part: slice) -> None:
            runs = stream.Runs(
                batch.streams[part], batch.edges[part.start :], firsts[part.start :], *places
            )
            scratch = np.zeros(model.layout.work_size + MEMO_SIZE), np.empty(model.largest_state)
            kernel(model.token, model.arrays, pool.slots, runs, batch.events, scratch, out)

        threads.each(run_part, batch.pieces())

    def _is_timed(self, wanted: int) -> bool:
        """Whether readings say when: the latest alarm in a row per stream, or the recent window."""
        if self.model.drift:
            return wanted == output.LATEST and self.clock is not None
        return self.clock is not None and self.clock.kind != "rows"

    def _blank(self, wanted: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
        fields = len(output.fields_of(self.model.layout, is_timed=self._is_timed(wanted)))
        return buffers.empty((fields, rows, len(self.reported))), np.zeros(rows, bool)

    def _feed(
        self,
        batch: Batch,
        wanted: int,
        fields: np.ndarray,
        alarms: np.ndarray,
        firsts: np.ndarray,
        until: float = math.nan,
    ) -> None:
        values = fields.ravel("K")
        out = output.Output(
            wanted=wanted,
            is_timed=self._is_timed(wanted),
            until=until,
            values=values,
            tallies=values.view(np.int64),
            alarms=alarms,
            row_stride=fields.strides[1] // 8,
            field_stride=fields.strides[0] // 8,
            first_column=self.reported.start,
            columns=len(self.reported),
        )
        self.run(stream.feed, batch, firsts, out)

    def _readings(
        self, wanted: int, fields: np.ndarray, alarms: np.ndarray, rows: np.ndarray | None = None
    ) -> Readings:
        model, found = self.model, dict[str, Any]()
        names = output.fields_of(model.layout, is_timed=self._is_timed(wanted))
        for name, values in zip(names, fields, strict=True):
            values = values.view(np.int64) if name in ("visits", "recent_visits") else values
            found[name] = values if name in AUDITED_BY_COLUMN else values[:, 0]
        for name in {"above", "below"} & found.keys():
            found[name] = found[name] if getattr(model.extras, f"has_{name}") else None
        if model.extras.judge:
            found["extras"] = {name: found.pop(name) for name in ("sensitivity", "specificity")}
            found["extras"] |= {
                n: found.pop(n).round().astype(np.int64) for n in ("audits", "blind_visits")
            }
        return Readings(**found, alarms=alarms if model.can_be_contradicted else None, rows=rows)
