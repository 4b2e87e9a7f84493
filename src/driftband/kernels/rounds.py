"""Gather a stream's events into rounds. The latest round stays open until a later time comes."""

from typing import Any, NamedTuple

import numpy as np

from driftband.kernels.layout import (
    BASES,
    GAPS,
    MAX_GAP,
    MAX_TIME,
    PLAIN,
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
    """

    signal: Any
    time: Any = None
    count: Any = None
    guess: Any = None
    slip: Any = None


Event = tuple[float, float, float, float, float]  # one row of `Events`


@inlined
def event_at(sizes: Sizes, state: np.ndarray, events: Events, row: int) -> Event:
    """One row of a batch, as the next event of a stream."""
    row = np.uint64(row)  # type: ignore[assignment]
    time = events.time[row] if len(events.time) else state[OPEN + TIME] + 1
    count = events.count[row] if len(events.count) else 1.0
    guess, slip = (events.guess[row], events.slip[row]) if sizes.per_row else (0.0, 0.0)
    return np.float64(events.signal[row]), time, count, guess, slip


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
def add(sizes: Sizes, is_flipped: bool, state: np.ndarray, event: Event) -> None:
    """Put an event into the open round. If `is_flipped`, a binary channel's score is 1 − signal."""
    signal, time, count, guess, slip = event
    latest = tail(state, OPEN)
    latest[TIME] = time
    if signal != signal or count == 0:
        return
    latest[VISITS] += count
    if sizes.per_row:
        is_flipped, gap = guess + slip > 1, _exact(abs(1 - guess - slip))
        latest[BASES] += count * _exact(1 - guess if is_flipped else guess)
        latest[GAPS] += count * gap
        latest[MAX_GAP] = max(latest[MAX_GAP], gap)
    if sizes.binary:
        latest[TOTALS] += count * (1.0 - signal if is_flipped else signal)
    else:
        latest[TOTALS + int(signal)] += count
