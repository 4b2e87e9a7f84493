"""Many numbered streams, fed and read as arrays. Every tracker is built on this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftband.core import buffers, threads
from driftband.core.batch import MAX_ROWS, Batch, arrange, writable
from driftband.core.channel import Channel
from driftband.core.drift import Drift
from driftband.core.model import Sums, model_of
from driftband.core.pool import Pool
from driftband.errors import DriftbandError, RowError
from driftband.kernels import layout as at
from driftband.kernels import stream
from driftband.kernels.band.bounds import MEMO_SIZE
from driftband.kernels.runtime import grouping


@dataclass(frozen=True)
class Readings:
    """One row per round or stream.

    Attributes
    ----------
    estimate, lower, upper
        Shape (rows, actions and sums). An estimate is NaN where it is not identified. Without a
        drift, the bounds are on the average over the last `recent_visits` visits.
    alarms
        Whether the data contradict the drift: at this round, or for a stream at any round.
    rows
        For a history, the input row at which each round first appears; None if each is a round.
    """

    estimate: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    visits: np.ndarray
    recent_visits: np.ndarray | None
    alarms: np.ndarray
    rows: np.ndarray | None = None


class LateRowError(RowError):
    """A row's `time` is earlier than `reached`, the time that its stream has already had."""

    time: float
    reached: float


class Streams:
    """Streams numbered from 0 that share a drift, with a clock of plain numbers.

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

    Examples
    --------
    >>> streams = Streams(Channel.direct(), drift=Drift(1e-3))
    >>> streams.update([0, 1, 0], [1, 0, 1])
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
    ) -> None:
        channels: Any = channel if isinstance(channel, list | tuple) else [channel]
        self.model = model_of(channels, drift, confidence, sums, per_row)
        self.reported = range(len(self.model.labels)) if only is None else range(only, only + 1)
        self.pool = Pool(int(self.model.state_size(np.zeros(1))[0]))
        self.channel_of = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return self.pool.count

    def enrol(self, count: int, channel_of: np.ndarray | None = None) -> None:
        """Have at least `count` streams. With several channels, say which each stream uses."""
        self.pool.enrol(count)
        if channel_of is not None:
            self.channel_of = channel_of

    def update(
        self,
        streams: ArrayLike | None,
        signals: ArrayLike,
        *,
        time: ArrayLike | None = None,
        count: ArrayLike | None = None,
        guess: ArrayLike | None = None,
        slip: ArrayLike | None = None,
        history: bool = False,
        channel_of: np.ndarray | None = None,
    ) -> Readings | None:
        """Take events in any order. Nothing changes if one is refused.

        Parameters
        ----------
        streams
            Each event's stream, or None for stream 0. New numbers are enrolled.
        signals
            Positions in the channel's signals, or NaN for no visit. With two signals and two
            actions, any score from 0 to 1.
        time
            Events of a stream at one time form a round. By default a stream counts its own rows.
        count
            How many events each row stands for.
        history
            Return a reading for each round that has a visit among these rows, in input order.
        channel_of
            With several channels, the position of each stream's, for new streams too.
        """
        columns = self.checked(signals, time, count, guess, slip)
        ids = None if streams is None else _column(streams, np.uint32, len(columns[0]))
        if not len(columns[0]):
            return self._readings(*self._blank(0)) if history else None
        batch = arrange(ids, columns)
        self._refuse_late(batch, ids, columns[1])
        counts = batch.columns[2]
        added = np.add.reduceat(counts, batch.edges[:-1]) if len(counts) else np.diff(batch.edges)
        self.make_room(batch.streams, added, channel_of)
        if history:
            return self._history(batch)
        self._feed(batch, *self._blank(0))
        return None

    def read(self, streams: ArrayLike | None = None, *, time: float | None = None) -> Readings:
        """Each stream's latest reading, or with `time` its reading then if no event comes."""
        chosen = np.arange(len(self)) if streams is None else np.asarray(streams, np.int64)
        if len(chosen) and not 0 <= chosen.min() <= chosen.max() < len(self):
            raise DriftbandError(f"Streams are numbered from 0 to {len(self) - 1}.")
        if time is not None and (self.times(chosen) > time).any():
            raise DriftbandError(
                "A reading cannot be for a time before a stream's latest event. For the past, "
                "ask for the history."
            )
        columns: list[np.ndarray] = [np.empty(0, np.float32), *[np.empty(0)] * 4]
        batch = Batch(chosen, np.zeros(len(chosen) + 1, np.int64), columns, None)
        fields, alarms = self._blank(len(chosen))
        until = math.nan if time is None else float(time)
        self._feed(batch, fields, alarms, np.arange(len(chosen) + 1), until=until)
        return self._readings(fields, alarms)

    def times(self, streams: np.ndarray) -> np.ndarray:
        """The time that each stream has reached, or −inf if it has had no row."""
        has_begun = self.pool.field(streams, at.POT) > 0
        return np.where(has_begun, self.pool.field(streams, at.TIME), -np.inf)

    def channel_positions(self, streams: np.ndarray) -> np.ndarray:
        """Which of the model's channels each of these streams uses."""
        if len(self.model.channels) == 1:
            return np.zeros(len(streams), np.int64)
        return self.channel_of[streams]

    def make_room(
        self, streams: np.ndarray, added: np.ndarray | float, channel_of: np.ndarray | None = None
    ) -> None:
        """Enrol these streams, in rising order, and let them take `added` more visits."""
        field = self.pool.field
        visits = field(streams, at.VISITS) + field(streams, at.OPEN_VISITS) + added
        sizes = self.model.state_size(visits)
        self.enrol(int(streams[-1]) + 1, channel_of)
        self.pool.reserve(streams, sizes)

    def append(self, visits: float, channel_of: np.ndarray | None = None) -> None:
        """Enrol one more stream, with room for this many visits."""
        if visits >= 16 or not self.pool.append_blank():
            self.make_room(np.array([len(self)]), visits)
        self.enrol(len(self), channel_of)

    def checked(self, signals: ArrayLike, *others: ArrayLike | None) -> list[np.ndarray]:
        """Signals, times, counts, guesses and slips as the columns of a `Batch`."""
        codes = _column(signals, np.float32)
        columns = [np.empty(0) if c is None else _column(c, np.float64, len(codes)) for c in others]
        times, counts, guesses, slips = columns
        shape = self.model.shape
        if len(codes) > MAX_ROWS:
            raise DriftbandError(f"Feed at most {MAX_ROWS:,} rows at a time, not {len(codes):,}.")
        if [others[2] is not None, others[3] is not None] != [shape.per_row] * 2:
            raise DriftbandError("Give both guess and slip, exactly when per_row is set.")
        _refuse_outside(codes, 0, shape.signals - 1, "signal", allow_nan=True)
        _refuse_outside(times, -at.MAX_TIME, at.MAX_TIME, "time")
        _refuse_outside(counts, 0, at.MAX_VISITS, "count")
        _refuse_outside(guesses, 0, 1, "guess")
        _refuse_outside(slips, 0, 1, "slip")
        for row in np.flatnonzero(counts != np.floor(counts))[:1]:
            raise RowError(int(row), f"the count {counts[row]:g} is not a whole number of events.")
        return [codes, *columns]

    def _refuse_late(self, batch: Batch, ids: np.ndarray | None, times: np.ndarray) -> None:
        if not len(times) or not len(self):
            return
        if (batch.columns[1][batch.edges[:-1]] < self.times(batch.streams)).any():
            reached = self.times(np.zeros(len(times), np.int64) if ids is None else ids)
            row = int((times < reached).argmax())
            error = LateRowError(row, f"the time {times[row]:g} is before {reached[row]:g}.")
            error.time, error.reached = times[row], reached[row]
            raise error

    def _blank(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        fields = 4 if self.model.drift else 5
        return buffers.empty((fields, rows, len(self.reported))), np.empty(rows, bool)

    def _history(self, batch: Batch) -> Readings:
        firsts, sources, rows = batch.rounds()
        fields, alarms = self._blank(int(firsts[-1]))
        if sources is None:
            self._feed(batch, fields, alarms, firsts)
        else:
            # A reading's fields stay together until they are gathered: one cache miss, not four.
            count, size, width = fields.shape
            records = buffers.empty(fields.size)
            self._feed(
                batch, records.reshape(size, count, width).transpose(1, 0, 2), alarms[:0], firsts
            )
            threads.each(
                lambda _, part: grouping.gather_readings(
                    records.view(np.int64), sources[part], part.start, fields.view(np.int64), alarms
                ),
                threads.parts(len(sources)),
            )
        return self._readings(fields, alarms, rows)

    def _feed(
        self,
        batch: Batch,
        fields: np.ndarray,
        alarms: np.ndarray,
        firsts: np.ndarray | None = None,
        until: float | None = None,
    ) -> None:
        """Run the kernel. Run i's readings go from row ``firsts[i]``: with `until`, its latest."""
        pool, model = self.pool, self.model
        runs = np.zeros((len(batch.streams), 5), np.int64)
        runs[:, 0] = pool.starts[batch.streams]
        runs[:, 1] = np.maximum(pool.sizes[batch.streams], pool.blank_size)
        runs[:, 2] = self.channel_positions(batch.streams)
        runs[:, 3], runs[:, 4] = batch.edges[:-1], batch.edges[1:]
        values = fields.ravel("K")
        strides = fields.strides[1] // 8, fields.strides[0] // 8
        out = stream.Output(
            values, values.view(np.int64), alarms, *strides, self.reported.start, len(self.reported)
        )
        work_size = stream.work_size(model.shape, int(runs[:, 1].max(initial=0)))

        def run(_: int, part: slice) -> None:
            stream.feed(
                model.arrays,
                None if model.shape.binary else model.shape,
                pool.slots,
                np.empty(work_size + 16),  # the margin keeps threads off each other's cache lines
                np.zeros(MEMO_SIZE),
                runs[part],
                *batch.columns[:3],
                tuple(batch.columns[3:]) if model.shape.per_row else None,
                firsts is not None and until is None,
                until is not None,
                math.nan if until is None else until,
                out,
                0 if firsts is None else int(firsts[part.start]),
            )

        threads.each(run, batch.pieces())

    @staticmethod
    def _readings(
        fields: np.ndarray, alarms: np.ndarray, rows: np.ndarray | None = None
    ) -> Readings:
        tallies = fields.view(np.int64)[3:, :, 0]
        recent_visits = tallies[1] if len(tallies) > 1 else None
        return Readings(fields[0], fields[1], fields[2], tallies[0], recent_visits, alarms, rows)


def _column(values: ArrayLike, dtype: type, length: int | None = None) -> np.ndarray:
    array: np.ndarray = np.ascontiguousarray(values, dtype)
    if length is not None and np.ndim(values) == 0:
        return np.full(length, array[0])
    if array.ndim != 1 or length not in (None, len(array)):
        raise DriftbandError(f"Expected one value per signal, not an array of shape {array.shape}.")
    return writable(array)


def _refuse_outside(
    values: np.ndarray, low: float, high: float, name: str, allow_nan: bool = False
) -> None:
    if len(values) and not low <= values.min() <= values.max() <= high:
        faulty = (values < low) | (values > high) | (np.isnan(values) & (not allow_nan))
        for row in np.flatnonzero(faulty)[:1]:
            raise RowError(
                int(row), f"the {name} is {values[row]:g}; it must be from {low:g} to {high:g}."
            )
