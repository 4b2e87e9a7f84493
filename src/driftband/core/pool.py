"""One array that holds the states of many streams, each only as large as it needs to be."""

from copy import copy
from typing import Self

import numpy as np

from driftband.core import buffers, threads
from driftband.kernels.runtime.grouping import move_stretches
from driftband.kernels.stream import MODEL, SIZE, START


def end_to_end(sizes: np.ndarray, first: int = 0) -> np.ndarray:
    """The start and the size of stretches that follow one another."""
    return np.column_stack([first + np.cumsum(sizes) - sizes, sizes])


def move(source: np.ndarray, old: np.ndarray, into: np.ndarray, new: np.ndarray) -> None:
    """`move_stretches`, on all cores."""
    old, new = (np.ascontiguousarray(stretches[:, :2]) for stretches in (old, new))
    threads.each(
        lambda _, part: move_stretches(source, old[part], into, new[part]), threads.parts(len(old))
    )


class Pool:
    """Row i of `places` has the start and size of stream i's state in `slots`, and its model.

    A new stream shares its model's blank state, and a `fork` shares every state with its origin.
    A shared state is never written: `reserve` first gives the stream a copy of its own.
    """

    def __init__(self, blanks: np.ndarray) -> None:
        self._blanks = blanks
        self.slots = blanks.ravel()
        self.places = np.zeros((0, 3), np.int64)
        self.count = 0
        self._shared = blanks.size
        self._used = [blanks.size]  # one list for all forks, so that no two get the same room

    def fork(self) -> Self:
        """A pool that can change without changing this one, for as long as this one is unused."""
        twin = copy(self)
        twin.places, twin._shared = self.places.copy(), self._used[0]
        return twin

    def enrol(self, models: np.ndarray) -> None:
        """Add a stream for each of these models."""
        end, size = self.count + len(models), self._blanks.shape[1]
        if end > len(self.places):
            self.places = np.r_[self.places, np.empty((max(len(models), self.count), 3), np.int64)]
        new = self.places[self.count : end]
        new[:, START], new[:, SIZE], new[:, MODEL] = models * size, size, models
        self.count = end

    def state(self, stream: int, size: int = 0) -> np.ndarray:
        """A view of one stream's state. With `size`, it is the stream's own and that large."""
        start, room, _ = self.places[stream].tolist()
        if size > room or (size and start < self._shared):
            size, first = max(size, room), self._used[0]
            if first + size > len(self.slots):
                self.reserve(np.array([stream]), np.array([size]))
                return self.state(stream)
            self._used[0] += size
            self.slots[first : first + room] = self.slots[start : start + room]
            self.slots[first + room : first + size] = 0
            self.places[stream, :2] = start, room = first, size
        return self.slots[start : start + room]

    def reserve(self, streams: np.ndarray, sizes: np.ndarray) -> None:
        """Give these streams states of their own, of at least these sizes. New slots are zero."""
        old = self.places[streams]
        moves = (sizes > old[:, SIZE]) | (old[:, START] < self._shared)
        sizes = np.maximum(sizes, old[:, SIZE])
        if not moves.all():
            streams, sizes, old = streams[moves], sizes[moves], old[moves]
        first, needed = self._used[0], int(sizes.sum())
        if first + needed > len(self.slots):
            wanted = self.places[: self.count, SIZE].copy()
            wanted[streams] = sizes
            self._repack(wanted)
            return
        self._used[0] += needed
        move(self.slots, old, self.slots, new := end_to_end(sizes, first))
        self.places[streams, :2] = new

    def _repack(self, sizes: np.ndarray) -> None:
        """Move all streams to a new array, leaving out the holes that earlier moves have left."""
        first, needed, places = self._blanks.size, int(sizes.sum()), self.places.copy()
        room = buffers.empty(first + needed * 5 // 4 + 8)
        slots = room[-room.ctypes.data % 64 // 8 :]  # so that no vector straddles two cache lines
        slots[:first], places[: self.count, :2] = self._blanks.ravel(), end_to_end(sizes, first)
        move(self.slots, self.places[: self.count], slots, places[: self.count])
        self.slots, self.places, self._shared, self._used = slots, places, first, [first + needed]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"slots": self.slots[: self._used[0]]}
