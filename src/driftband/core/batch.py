"""A batch of events, arranged into one time-ordered run per stream."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from driftband.core import buffers, threads
from driftband.kernels.runtime import grouping

MAX_ROWS = 2**32 - 1


@dataclass
class Batch:
    """Columns in run order: signals, times, counts, guesses and slips, each empty if not given.

    Run i belongs to ``streams[i]`` and spans ``edges[i]`` to ``edges[i + 1]``. Input row j went to
    ``places[j]``; `places` is None if no row moved.
    """

    streams: np.ndarray
    edges: np.ndarray
    columns: list[np.ndarray]
    places: np.ndarray | None

    def pieces(self) -> list[slice]:
        """The runs, cut into parts of about equal work."""
        work = self.edges + 8 * np.arange(len(self.edges))
        cuts = np.searchsorted(work, [part.start for part in threads.parts(int(work[-1]))])
        return [slice(a, b) for a, b in pairwise([*cuts.tolist(), len(self.streams)])]

    def rounds(self) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
        """Number the rounds in run order, and list them in input order.

        Returns each run's first number; the numbers in input order, or None if that is run order;
        and the input row at which each round first appears, or None if every row is a round.
        """
        signals, times, counts = self.columns[:3]
        if not (len(times) or len(counts) or np.isnan(signals.min())):
            return self.edges, self.places, None
        leads = np.empty(len(signals), bool)
        threads.each(
            lambda _, part: grouping.mark_rounds(
                self.edges[part.start : part.stop + 1], signals, times, counts, leads
            ),
            self.pieces(),
        )
        if leads.all():
            return self.edges, self.places, None
        before = np.zeros(len(leads) + 1, np.uint32)
        np.cumsum(leads, out=before[1:])
        if self.places is None:
            return before[self.edges], None, np.flatnonzero(leads)
        rows = np.flatnonzero(take(leads, self.places))
        return before[self.edges], take(before, self.places[rows]), rows


def arrange(ids: np.ndarray | None, columns: list[np.ndarray]) -> Batch:
    """Group rows by stream and order them by time, keeping input order among equals."""
    rows = len(columns[0])
    if ids is None:
        batch = Batch(np.zeros(1, np.int64), np.array([0, rows]), columns, None)
    else:
        batch = _by_stream(ids, columns)
    if len(columns[1]):
        _order_by_time(batch)
    return batch


def _by_stream(ids: np.ndarray, columns: list[np.ndarray]) -> Batch:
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
    return Batch(streams, np.r_[0, ends[streams].astype(np.int64)], _moved(columns, places), places)


def _moved(columns: list[np.ndarray], places: np.ndarray) -> list[np.ndarray]:
    moved = [buffers.empty(len(column), column.dtype) for column in columns]

    def move(_: int, part: slice) -> None:
        for column, into in zip(columns, moved, strict=True):
            if len(column):
                grouping.scatter(column[part], places[part], into)

    threads.each(move, threads.parts(len(places)))
    return moved


def _order_by_time(batch: Batch) -> None:
    edges, times = batch.edges, batch.columns[1]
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
        batch.columns = _moved(batch.columns, ranks)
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
