"""Bring each stream's rows together in time order, and put results back in input order."""

import numpy as np

from driftband.kernels.jit import kernel

# Up to this length, counting the smaller times beats sorting.
SHORT_RUN = 192


@kernel(_nrt=False)
def number_keys(
    keys: np.ndarray, slots: np.ndarray, ids: np.ndarray, firsts: np.ndarray, row: int, known: int
) -> tuple[int, int]:
    """Number 64-bit keys in order of first appearance, from `row` until the table is half full.

    `slots` is a hash table of (key, id + 1). Returns the row reached and the number of ids.
    """
    mask = np.uint64(len(slots) - 1)
    while row < len(keys) and 2 * known < len(slots):
        key = keys[row]
        mixed = (key ^ (key >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        slot = (mixed >> np.uint64(32)) & mask
        while slots[slot, 1] != 0 and slots[slot, 0] != key:
            slot = (slot + np.uint64(1)) & mask
        if slots[slot, 1] == 0:
            firsts[known] = row
            known += 1
            slots[slot, 0], slots[slot, 1] = key, known
        ids[row] = slots[slot, 1] - np.uint64(1)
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
    records: np.ndarray,
    flags: np.ndarray,
    sources: np.ndarray,
    start: int,
    fields: np.ndarray,
    alarms: np.ndarray,
) -> None:
    """Copy ``records[source, field]`` to ``fields[field, row]``, for rows from `start` on."""
    for i in range(len(sources)):
        source = sources[i]
        alarms[start + i] = flags[source]
        for column in range(records.shape[2]):
            for field in range(records.shape[1]):
                fields[field, start + i, column] = records[source, field, column]


@kernel(_nrt=False)
def move_states(
    source: np.ndarray, starts: np.ndarray, sizes: np.ndarray, into: np.ndarray, places: np.ndarray
) -> None:
    """Copy each state to its new place."""
    for i in range(len(starts)):
        state, room = source[starts[i] : starts[i] + sizes[i]], into[places[i] :]
        for slot in range(len(state)):
            room[slot] = state[slot]
