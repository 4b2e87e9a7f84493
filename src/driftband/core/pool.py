"""One array that holds the states of many streams, each only as large as it needs to be."""

from copy import copy
from typing import Self

import numpy as np

from driftband.core import buffers, threads
from driftband.kernels.runtime.grouping import move_stretches

Stretches = tuple[np.ndarray, np.ndarray]  # starts and sizes
_FEW_SLOTS = 1 << 18  # so much spare room costs less than moving the streams again


def end_to_end(sizes: np.ndarray, first: int = 0) -> Stretches:
    """Stretches of these sizes that follow one another."""
    return first + np.cumsum(sizes) - sizes, sizes


def move(source: np.ndarray, old: Stretches, into: np.ndarray, new: Stretches) -> None:
    """`move_stretches`, on all cores."""

    def move_part(_: int, part: slice) -> None:
        move_stretches(source, (old[0][part], old[1][part]), into, (new[0][part], new[1][part]))

    threads.each(move_part, threads.parts(len(old[0])))


class Pool:
    """Stream i's state is ``sizes[i]`` of the `slots`, from ``starts[i]``, under ``models[i]``.

    A new stream shares its model's blank state, and a `fork` shares every state with its origin.
    A shared state is never written: `reserve` first gives the stream a copy of its own.
    """

    def __init__(self, blanks: np.ndarray) -> None:
        self._blanks, self.slots, self.count = blanks, blanks.ravel(), 0
        self.starts = self.sizes = self.models = np.zeros(0, np.int64)
        self._shared = blanks.size
        self._used = [blanks.size]  # one list for all forks, so that no two get the same room

    @property
    def is_blank(self) -> bool:
        """Whether no stream has a state of its own yet."""
        return len(self.slots) == self._blanks.size

    def fork(self) -> Self:
        """A pool that can change without changing this one, for as long as this one is unused."""
        twin = copy(self)
        twin.starts, twin.sizes, twin._shared = self.starts.copy(), self.sizes.copy(), self._used[0]
        return twin

    def subset(self, streams: np.ndarray) -> Self:
        """A pool of these streams alone, which copies their states before it changes any."""
        twin = copy(self)
        twin.starts, twin.sizes, twin.models = (
            a[streams] for a in (self.starts, self.sizes, self.models)
        )
        twin.count, twin._shared, twin._used = len(streams), len(self.slots), [len(self.slots)]
        return twin

    def empty(self, streams: np.ndarray) -> None:
        """Put these streams back as they were before any event."""
        size = self._blanks.shape[1]
        self.starts[streams], self.sizes[streams] = self.models[streams] * size, size

    def enrol(self, count: int, models: np.ndarray | int) -> None:
        """Have `count` streams. The new ones use these models."""
        if count > len(self.starts):
            grown = np.empty((3, max(count, 2 * self.count)), np.int64)
            grown[:, : len(self.starts)] = self.starts, self.sizes, self.models
            self.starts, self.sizes, self.models = grown
        new, size = slice(self.count, count), self._blanks.shape[1]
        self.starts[new], self.sizes[new], self.models[new] = models * size, size, models
        self.count = count

    def state(self, stream: int, size: int = 0) -> np.ndarray:
        """A view of one stream's state. With `size`, it is the stream's own and that large."""
        start, room = self.starts.item(stream), self.sizes.item(stream)
        if size > room or (size and start < self._shared):
            size, first = max(size, room), self._used[0]
            if first + size > len(self.slots):
                self.reserve(np.array([stream]), np.array([size]))
                return self.state(stream)
            self._used[0] += size
            self.slots[first : first + room] = self.slots[start : start + room]
            self.slots[first + room : first + size] = 0
            self.starts[stream], self.sizes[stream] = start, room = first, size
        return self.slots[start : start + room]

    def reserve(self, streams: np.ndarray, sizes: np.ndarray) -> None:
        """Give these streams states of their own, of at least these sizes. New slots are zero."""
        chosen = slice(self.count) if len(streams) == self.count else streams
        old, first = (self.starts[chosen], self.sizes[chosen]), self._used[0]
        moves, sizes = (sizes > old[1]) | (old[0] < self._shared), np.maximum(sizes, old[1])
        if first + (needed := int(sizes.sum(where=moves))) > len(self.slots):
            wanted = self.sizes[: self.count].copy()
            wanted[chosen] = sizes
            self._repack(wanted)
            return
        self._used[0] += needed
        streams, new = streams[moves], end_to_end(sizes[moves], first)
        move(self.slots, (old[0][moves], old[1][moves]), self.slots, new)
        self.starts[streams], self.sizes[streams] = new

    def _repack(self, sizes: np.ndarray) -> None:
        """Move all streams to a new array, leaving out the holes that earlier moves have left."""
        first, needed, everyone = self._blanks.size, int(sizes.sum()), slice(self.count)
        spare = max(needed // 4, min(3 * needed, _FEW_SLOTS) if self.count > 1 else 0)
        room = buffers.empty(first + needed + spare + 8)
        slots = room[-room.ctypes.data % 64 // 8 :]  # so that no vector straddles two cache lines
        slots[:first], new = self._blanks.ravel(), end_to_end(sizes, first)
        move(self.slots, (self.starts[everyone], self.sizes[everyone]), slots, new)
        # No call comes between these lines, so Ctrl-C cannot part them.
        self.starts[everyone], self.sizes[everyone] = new
        self.slots, self._shared, self._used = slots, first, [first + needed]

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))  # with the spare room, which a pickle leaves out
        return twin

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"slots": self.slots[: self._used[0]]}
