"""Gather a stream's events into rounds. The latest round stays open until a later time comes."""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64  # as an index, it spares Numba's test for a negative one

from driftband.kernels.audit import cells
from driftband.kernels.layout import (
    BASES,
    GAPS,
    MAX_GAP,
    MAX_TIME,
    PLAIN,
    SLACK,
    TIME,
    TOTALS,
    VISITS,
    VISITS_BEFORE,
    Sizes,
    offsets,
    record,
    round_type,
)
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.memory import tail

NEXT_TICK = -2 * MAX_TIME  # the time of an event on a clock that counts rows


def state_type(sizes: Sizes) -> np.dtype:
    """`first_time` is NaN before the first event. The open round has the latest time, as given."""
    return record(first_time=(), open=round_type(sizes))


FIRST_TIME, OPEN = offsets(state_type(PLAIN))


class Events(NamedTuple):
    """A batch of events, as columns. One that is not given is None, or for a kernel empty.

    Attributes
    ----------
    signal
        Positions in the channel's signals, or NaN for no visit. With two signals and two actions,
        any score from 0 to 1.
    time
        A stream's events at one time form a round. By default a stream counts its own rows.
    count
        How many events each row stands for.
    guess, slip
        Each event's own channel.
    slack
        Where a count is known only roughly: how many of its events may have another signal, or be
        too many or too few.
    above, below
        The limits for alerts.
    truth, audit_rate
        The position of the action that an audit found, and the stated chance of one; or NaN.
    """

    signal: Any
    time: Any = None
    count: Any = None
    guess: Any = None
    slip: Any = None
    slack: Any = None
    above: Any = None
    below: Any = None
    truth: Any = None
    audit_rate: Any = None


@inlined
def time_at(state: np.ndarray, events: Events, row: int) -> float:
    """The time of a batch's row, as the next event of a stream."""
    return events.time[uint64(row)] if len(events.time) else state[OPEN + TIME] + 1


@inlined
def _exact(value: float) -> float:
    """Round to a grid on which sums are exact, so that order within a round changes no bit."""
    return (value + 65536.0) - 65536.0


@inlined
def close(sizes: Sizes, state: np.ndarray, round: np.ndarray) -> None:
    """Move the open round, which may have no visits, into `round`."""
    latest = tail(state, OPEN)
    round[TIME] = latest[TIME] - state[FIRST_TIME]
    round[VISITS_BEFORE] = latest[VISITS_BEFORE]
    latest[VISITS_BEFORE] += latest[VISITS]
    for slot in range(VISITS, sizes.round_size):
        round[slot], latest[slot] = latest[slot], 0.0


@inlined
def has_begun(state: np.ndarray) -> bool:
    """Whether a stream has had an event."""
    return state[FIRST_TIME] == state[FIRST_TIME]


@inlined
def begin(state: np.ndarray, time: float) -> None:
    """Start a stream's clock at its first event."""
    if not has_begun(state):
        state[FIRST_TIME] = state[OPEN + TIME] = time


@inlined
def add(sizes: Sizes, is_flipped: bool, state: np.ndarray, events: Events, row: int) -> None:
    """Put a row into the open round. If `is_flipped`, a binary channel's score is 1 − signal."""
    place: Any = uint64(row)
    latest, count = tail(state, OPEN), 1.0
    signal, latest[TIME] = np.float64(events.signal[place]), time_at(state, events, row)
    if len(events.count):
        count = events.count[place]
    if signal != signal or count == 0:
        return
    if len(events.slack):
        latest[SLACK] += events.slack[place]
    if sizes.has_limits:
        limits = tail(latest, sizes.round_size - 2)
        limits[0] = max(limits[0], events.above[place] if len(events.above) else 1.0)
        limits[1] = max(limits[1], 1 - events.below[place] if len(events.below) else 1.0)
    latest[VISITS] += count
    if sizes.is_audited:
        cells.put(sizes, tail(latest, TOTALS), events, place, count)
    else:
        _tally(sizes, is_flipped, latest, events, place, count)


@inlined
def _tally(
    sizes: Sizes, is_flipped: bool, latest: np.ndarray, events: Events, place: int, count: float
) -> None:
    signal = np.float64(events.signal[place])
    if sizes.per_row:
        guess, slip = events.guess[place], events.slip[place]
        is_flipped, gap = guess + slip > 1, _exact(abs(1 - guess - slip))
        latest[BASES] += count * _exact(1 - guess if is_flipped else guess)
        latest[GAPS] += count * gap
        latest[MAX_GAP] = max(latest[MAX_GAP], gap)
    if sizes.binary:
        total = count * (1.0 - signal if is_flipped else signal)
        # In single precision, a share k / n no longer gives a whole k.
        is_whole = count > 1 and abs(total - np.rint(total)) < count * 2.0**-23
        latest[TOTALS] += np.rint(total) if is_whole else total
    else:
        latest[TOTALS + int(signal)] += count
