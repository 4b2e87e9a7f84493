"""Bring each stream's rows together in time order, and put results back in input order."""

import numpy as np
from numpy import uint64  # as an index, it spares Numba's test for a negative one

from driftband.kernels.runtime.jit import kernel
from driftband.kernels.runtime.memory import copy, prefetch, tail

# Up to this length, counting the smaller times beats sorting.
SHORT_RUN = 192
_AHEAD = 16
_AHEAD_SLOTS = uint64(768)
_FAR_AHEAD = uint64(128)


@kernel(_nrt=False)
def number_keys(
    keys: np.ndarray,
    multiplier: uint64,
    shift: uint64,
    slots: np.ndarray,
    distinct: np.ndarray,
    ids: np.ndarray,
    firsts: np.ndarray,
    row: int,
    known: int,
) -> tuple[int, int]:
    """Number 64-bit keys in order of first appearance, from `row` until `distinct` is full.

    `slots` is a hash table of id + 1, whose size is a power of two. With no `shift`, keys must be
    too close together to share a slot. Returns the row reached and
    the number of ids.
    """
    mask, last = uint64(len(slots) - 1), len(keys) - 1
    while row <= last and known < len(distinct):
        if shift:
            prefetch(slots, (keys[min(row + _AHEAD, last)] * multiplier >> shift) & mask)
        key = keys[uint64(row)]
        slot = (key * multiplier >> shift) & mask
        while shift and slots[slot] != 0 and distinct[slots[slot] - np.uint32(1)] != key:
            slot = (slot + uint64(1)) & mask
        if slots[slot] == 0:
            firsts[known], distinct[known] = row, key
            known += 1
            slots[slot] = known
        ids[uint64(row)] = slots[slot] - np.uint32(1)
        row += 1
    return row, known


@kernel(_nrt=False)
def tally(ids: np.ndarray, counts: np.ndarray) -> None:
    """Count the rows of each stream."""
    for row in range(len(ids)):
        counts[ids[row]] += 1


@kernel(_nrt=False)
def place(ids: np.ndarray, cursors: np.ndarray, places: np.ndarray) -> None:
    """Give each row the next free place of its stream."""
    for row in range(len(ids)):
        places[row] = cursors[ids[row]]
        cursors[ids[row]] += 1


@kernel(_nrt=False)
def scatter(values: np.ndarray, places: np.ndarray, into: np.ndarray) -> None:
    """``into[places] = values``, without the GIL or a copy of the index."""
    for row in range(len(values)):
        into[places[row]] = values[row]


@kernel(_nrt=False)
def gather(values: np.ndarray, indices: np.ndarray, into: np.ndarray) -> None:
    """``into[:] = values[indices]``, likewise. `into` may be `indices` itself."""
    last = uint64(len(indices) - 1)
    for row in range(uint64(len(indices))):
        prefetch(values, indices[min(row + _FAR_AHEAD, last)])
        into[row] = values[indices[row]]


@kernel(_nrt=False)
def rank_times(
    edges: np.ndarray, times: np.ndarray, ranks: np.ndarray, unsorted: np.ndarray
) -> None:
    """Mark the runs that are out of time order, and rank the rows of the short ones stably."""
    for run in range(len(edges) - 1):
        start = edges[run]
        own = times[start : edges[run + 1]]
        descents = 0
        for i in range(len(own) - 1):
            descents += own[i + 1] < own[i]
        unsorted[run] = descents > 0
        if descents > 0 and len(own) <= SHORT_RUN:
            for i in range(len(own)):
                earlier = 0
                for j in range(len(own)):
                    earlier += (own[j] < own[i]) | ((own[j] == own[i]) & (j < i))
                ranks[start + i] = start + earlier


@kernel(_nrt=False)
def mark_rounds(
    edges: np.ndarray, signals: np.ndarray, times: np.ndarray, counts: np.ndarray, leads: np.ndarray
) -> None:
    """Mark the first visit of every round."""
    for run in range(len(edges) - 1):
        last = np.nan
        for i in range(edges[run], edges[run + 1]):
            time = times[i] if len(times) else float(i)
            is_visit = signals[i] == signals[i] and (len(counts) == 0 or counts[i] > 0)
            leads[i] = is_visit and time != last
            last = time if is_visit else last


@kernel(_nrt=False)
def gather_readings(
    records: np.ndarray, sources: np.ndarray, width: int, fields: tuple[np.ndarray, ...]
) -> None:
    """Copy each source's record, of `width` values for each field, to a row of the fields."""
    size, last = uint64(len(fields) * width), uint64(len(sources) - 1)
    ahead = max(_AHEAD_SLOTS // size, uint64(1))
    for row in range(uint64(len(sources))):
        source, coming = sources[row] * size, sources[min(row + ahead, last)] * size
        prefetch(records, coming + size - uint64(1))
        if width == 1:  # the usual case, in which the compiler unrolls these loops
            for slot in range(0, len(fields), 8):
                prefetch(records, coming + uint64(slot))
            for field in range(len(fields)):
                fields[field][row] = records[source + uint64(field)]
            continue
        for slot in range(0, size, 8):
            prefetch(records, coming + uint64(slot))
        for field in range(len(fields)):
            copy(
                tail(records, int(source) + field * width),
                tail(fields[field], int(row) * width),
                width,
            )


@kernel(_nrt=False)
def move_stretches(
    source: np.ndarray, old: tuple[np.ndarray, ...], into: np.ndarray, new: tuple[np.ndarray, ...]
) -> None:
    """Copy stretches, given by their starts and sizes, to new ones. Any more room is cleared."""
    for i in range(len(old[0])):
        target, size = tail(into, new[0][i]), min(old[1][i], new[1][i])
        copy(tail(source, old[0][i]), target, size)
        for slot in range(uint64(size), uint64(new[1][i])):
            target[slot] = 0.0
