"""One array that holds the states of many streams, each only as large as it needs to be."""

import numpy as np

from driftband.core import buffers, threads
from driftband.kernels.runtime import grouping


def _aligned(size: int) -> np.ndarray:
    """Slots that start on a cache line, so that no vector straddles two."""
    room = buffers.empty(size + 8)
    skip = -room.ctypes.data % 64 // 8
    return room[skip : skip + size]


class Pool:
    """Stream i's state is ``sizes[i]`` slots of `slots`, from ``starts[i]``.

    A stream that has no state yet has size 0, and starts at a blank state that is never written.
    """

    def __init__(self, blank_size: int) -> None:
        self.blank_size = blank_size
        self.count = 0
        self.slots = np.zeros(blank_size)
        self.starts = np.zeros(1, np.int64)
        self.sizes = np.zeros(1, np.int64)
        self._used = blank_size

    def enrol(self, count: int) -> None:
        """Make sure that there are at least `count` streams."""
        if count > len(self.starts):
            more = np.zeros(max(count, 2 * len(self.starts)) - len(self.starts), np.int64)
            self.starts, self.sizes = np.r_[self.starts, more], np.r_[self.sizes, more]
        self.count = max(self.count, count)

    def append_blank(self) -> bool:
        """Enrol one stream with the smallest state, if there is room without repacking."""
        if self._used + self.blank_size > len(self.slots):
            return False
        self.enrol(self.count + 1)
        self.slots[self._used : self._used + self.blank_size] = 0
        self.starts[self.count - 1], self.sizes[self.count - 1] = self._used, self.blank_size
        self._used += self.blank_size
        return True

    def field(self, streams: np.ndarray, slot: int) -> np.ndarray:
        """One number from each stream's state, or 0 where it is not enrolled."""
        if not self.count:
            return np.zeros(len(streams))
        last = len(self.starts) - 1
        starts = np.where(streams <= last, self.starts[np.minimum(streams, last)], 0)
        return self.slots[starts + slot]

    def reserve(self, streams: np.ndarray, sizes: np.ndarray) -> None:
        """Move the streams that need more room. New slots are zero."""
        growing = sizes > self.sizes[streams]
        if not growing.all():
            streams, sizes = streams[growing], sizes[growing]
        into, first = self.slots, self._used
        if first + sizes.sum() > len(self.slots):
            # Repack everything, leaving out the holes that earlier moves left behind.
            wanted = self.sizes[: self.count].copy()
            wanted[streams] = sizes
            streams = np.flatnonzero(wanted)
            sizes, first = wanted[streams], self.blank_size
            into = _aligned(first + int(sizes.sum()) * 5 // 4)
            into[:first] = 0
        room = into[first : first + sizes.sum()]
        threads.each(lambda _, part: room[part].fill(0), threads.parts(len(room), least=1 << 20))
        starts = first + np.cumsum(sizes) - sizes
        if self.sizes[streams].any():
            grouping.move_states(
                self.slots, self.starts[streams], self.sizes[streams], into, starts
            )
        self.slots, self._used = into, first + int(sizes.sum())
        self.starts[streams], self.sizes[streams] = starts, sizes

    def __getstate__(self) -> dict[str, np.ndarray]:
        """The states end to end after the blank one, and their sizes."""
        sizes = self.sizes[: self.count].copy()
        starts = self.blank_size + np.cumsum(sizes) - sizes
        end = self.blank_size + sizes.sum()
        if np.array_equal(starts, self.starts[: self.count]):
            return {"sizes": sizes, "slots": self.slots[:end]}
        slots = np.zeros(end)
        grouping.move_states(self.slots, self.starts[: self.count], sizes, slots, starts)
        return {"sizes": sizes, "slots": slots}

    def __setstate__(self, saved: dict[str, np.ndarray]) -> None:
        sizes, slots = saved["sizes"], saved["slots"]
        Pool.__init__(self, len(slots) - int(sizes.sum()))
        self.enrol(len(sizes))
        self.reserve(np.arange(len(sizes)), sizes)
        self.slots[: len(slots)] = slots
