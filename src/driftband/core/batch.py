"""A batch of events, arranged into one time-ordered run per stream."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from driftband.core import buffers, threads
from driftband.errors import DriftbandError, RowError
from driftband.kernels.layout import MAX_TIME, MAX_VISITS
from driftband.kernels.rounds import Events
from driftband.kernels.runtime import grouping

MAX_ROWS = 2**32 - 1
_MAY_LACK = ("signal", "truth", "audit_rate")
_NO_EVENTS = Events(np.empty(0, np.float32), *[np.empty(0)] * (len(Events._fields) - 1))


@dataclass
class Batch:
    """Events in run order, as the kernels take them.

    Run i belongs to ``streams[i]`` and spans ``edges[i]`` to ``edges[i + 1]``. Input row j went to
    ``places[j]``; `places` is None if no row moved.
    """

    streams: np.ndarray
    edges: np.ndarray
    events: Events
    places: np.ndarray | None = None

    @classmethod
    def without_events(cls, streams: np.ndarray) -> Self:
        """An empty run for each stream."""
        return cls(streams, np.zeros(len(streams) + 1, np.int64), _NO_EVENTS)

    def reversed(self) -> "Batch":
        """The same events in the opposite order, on a clock that runs backward."""
        events = Events(*(column[::-1].copy() for column in self.events))
        np.negative(events.time, out=events.time)
        return Batch(self.streams[::-1].copy(), self.edges[-1] - self.edges[::-1], events)

    def in_input_order(self, values: np.ndarray) -> np.ndarray:
        """A value for each event, moved back to its row."""
        return values if self.places is None else values[self.places]

    def pieces(self) -> list[slice]:
        """The runs, cut into parts of about equal work."""
        work = self.edges + 8 * np.arange(len(self.edges))
        cuts = np.searchsorted(work, [part.start for part in threads.parts(int(work[-1]))])
        pieces = [slice(a, b) for a, b in pairwise([*cuts.tolist(), len(self.streams)]) if a < b]
        return pieces or [slice(0, 0)]

    def leads(self) -> np.ndarray:
        """Whether each event is the first visit of its round."""
        leads = np.empty(len(self.events.signal), bool)
        threads.each(
            lambda _, part: grouping.mark_rounds(
                self.edges[part.start : part.stop + 1], *self.events[:3], leads
            ),
            self.pieces(),
        )
        return leads

    def rounds(self) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
        """Number the rounds in run order, and list them in input order.

        Returns each run's first number; the numbers in input order, or None if that is run order;
        and the input row at which each round first appears, or None if every row is a round.
        """
        signals, times, counts = self.events[:3]
        are_rounds = not (len(times) or len(counts) or np.isnan(signals.min(initial=0)))
        if are_rounds or (leads := self.leads()).all():
            return self.edges, self.places, None
        before = np.zeros(len(leads) + 1, np.uint32)
        np.cumsum(leads, out=before[1:])
        firsts = before[self.edges].astype(np.int64)
        if self.places is None:
            return firsts, None, np.flatnonzero(leads)
        rows = np.flatnonzero(take(leads, self.places))
        return firsts, take(before, self.places[rows]), rows


def arrange(streams: ArrayLike | None, given: Events, signals: int, actions: int = 2) -> Batch:
    """Check events, group them by stream and order them by time, in input order among equals."""
    events = _checked(given, signals, actions)
    rows = len(events.signal)
    if not rows:
        return Batch.without_events(np.zeros(0, np.int64))
    if streams is None:
        batch = Batch(np.zeros(1, np.int64), np.array([0, rows]), events)
    else:
        batch = _by_stream(_column(streams, np.uint32, rows), events)
    if len(events.time):
        _order_by_time(batch)
    return batch


def _checked(given: Events, signals: int, actions: int) -> Events:
    codes = _column(given.signal, np.float32)
    others = (np.empty(0) if c is None else _column(c, np.float64, len(codes)) for c in given[1:])
    events = Events(codes, *others)
    if len(codes) > MAX_ROWS:
        raise DriftbandError(f"Feed at most {MAX_ROWS:,} rows at a time, not {len(codes):,}.")
    limits: tuple[Any, ...] = (
        (0, signals - 1),
        (-MAX_TIME, MAX_TIME),
        (0, MAX_VISITS),
        (0, 1),
        (0, 1),
    )
    limits += (0, MAX_VISITS), (0, 1), (0, 1), (0, actions - 1), (0, 1)
    for name, values, (low, high) in zip(Events._fields, events, limits, strict=True):
        least, most = (np.fmin, np.fmax) if name == "truth" else (np.minimum, np.maximum)
        if len(values) and not low <= least.reduce(values) <= most.reduce(values) <= high:
            faulty = (values < low) | (values > high) | (np.isnan(values) & (name not in _MAY_LACK))
            for row in np.flatnonzero(faulty)[:1].tolist():
                raise RowError(row, f"the {name} {values[row]:g} is not from {low:g} to {high:g}.")
    for row in np.flatnonzero(events.count != np.floor(events.count))[:1].tolist():
        raise RowError(row, f"the count {events.count[row]:g} is not a whole number of events.")
    return events


def _column(values: ArrayLike, dtype: type, length: int | None = None) -> np.ndarray:
    array: np.ndarray = np.ascontiguousarray(values, dtype)
    if length is not None and np.ndim(values) == 0:
        return np.full(length, array[0])
    if array.ndim != 1 or length not in (None, len(array)):
        raise DriftbandError(f"Expected one value per signal, not an array of shape {array.shape}.")
    return writable(array)


def _by_stream(ids: np.ndarray, events: Events) -> Batch:
    """A counting sort, in which each core counts and then places its own part of the rows."""
    size = int(ids.max()) + 1
    pieces = threads.parts(len(ids), least=size // 2)
    counts = np.zeros((len(pieces), size), np.uint32)
    threads.each(lambda i, part: grouping.tally(ids[part], counts[i]), pieces)
    totals = counts.sum(axis=0, dtype=np.uint32)
    ends = np.cumsum(totals, dtype=np.uint32)
    cursors = [ends - totals]
    for earlier in counts[:-1]:
        cursors.append(cursors[-1] + earlier)
    places = buffers.empty(len(ids), np.uint32)
    threads.each(lambda i, part: grouping.place(ids[part], cursors[i], places[part]), pieces)
    streams = np.flatnonzero(totals)
    return Batch(streams, np.r_[0, ends[streams].astype(np.int64)], _moved(events, places), places)


def _moved(columns: Events, places: np.ndarray) -> Events:
    moved = Events(*(buffers.empty(len(column), column.dtype) for column in columns))

    def move(_: int, part: slice) -> None:
        for column, into in zip(columns, moved, strict=True):
            if len(column):
                grouping.scatter(column[part], places[part], into)

    threads.each(move, threads.parts(len(places)))
    return moved


def _order_by_time(batch: Batch) -> None:
    edges, times = batch.edges, batch.events.time
    unsorted = np.empty(len(batch.streams), bool)
    ranks = np.arange(len(times), dtype=np.uint32)

    def rank(_: int, part: slice) -> None:
        own = edges[part.start : part.stop + 1]
        grouping.rank_times(own, times, ranks, unsorted[part])
        for run in np.flatnonzero(unsorted[part] & (np.diff(own) > grouping.SHORT_RUN)):
            start, stop = own[run : run + 2]
            ranks[start + _stable_order(times[start:stop])] = ranks[start:stop].copy()

    threads.each(rank, batch.pieces())
    if unsorted.any():
        batch.events = _moved(batch.events, ranks)
        batch.places = ranks if batch.places is None else take(ranks, batch.places, batch.places)


def take(values: np.ndarray, indices: np.ndarray, into: np.ndarray | None = None) -> np.ndarray:
    """``values[indices]``, on all cores."""
    taken = buffers.empty(len(indices), values.dtype) if into is None else into
    threads.each(
        lambda _, part: grouping.gather(values, indices[part], taken[part]),
        threads.parts(len(indices)),
    )
    return taken


def _stable_order(times: np.ndarray) -> np.ndarray:
    """A stable argsort from two vectorised sorts, which beat NumPy's stable one severalfold."""
    order = np.argsort(times)
    steps = np.diff(times[order]) > 0
    if steps.all():
        return order
    tie_groups = np.r_[0, np.cumsum(steps)].astype(np.uint64) << np.uint64(32)
    return np.sort(tie_groups | order.astype(np.uint64)).astype(np.uint32)


class _Writable:
    """Presents a read-only array as writable, so that one compiled kernel serves both kinds."""

    def __init__(self, array: np.ndarray) -> None:
        self._owner = array
        self.__array_interface__ = array.__array_interface__ | {"data": (array.ctypes.data, False)}


def writable(array: np.ndarray) -> np.ndarray:
    """`array` without a copy, in the type that kernels are compiled for. They only read it."""
    return array if array.flags.writeable else np.asarray(_Writable(array))
