"""What every pass needs: runs of visits, tallies of their signals, and limits on a mean."""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from driftband.kernels.band.bounds import MEMO_SIZE, mean_ceiling
from driftband.kernels.band.layout import SLACK
from driftband.kernels.rounds import Events
from driftband.kernels.runtime.jit import inlined, kernel


class Runs(NamedTuple):
    """Run i has the events at ``rows[edges[i] : edges[i + 1]]``, in time order.

    With no `rows`, it has all the events between its edges. Its stream is ``streams[i]``, whose
    first event is at ``origins[i]``, and whose channel is ``channels[i]``.
    """

    rows: np.ndarray
    edges: np.ndarray
    streams: np.ndarray
    origins: np.ndarray
    channels: np.ndarray


class Room(NamedTuple):
    """The parts of a band that `mean_ceiling` uses."""

    window: np.ndarray
    memo: np.ndarray
    has_memo: bool


def new_room() -> Room:
    """Room for one thread."""
    return Room(np.zeros(SLACK + 1), np.zeros(MEMO_SIZE), True)


@inlined
def row_at(runs: Runs, place: int) -> uint64:
    """The event at a place between a run's edges."""
    return uint64(runs.rows[uint64(place)]) if len(runs.rows) else uint64(place)


@inlined
def time_of(events: Events, row: uint64, origin: int) -> float:
    """An event's time. With no clock, a stream counts its own rows."""
    return events.time[row] if len(events.time) else float(np.int64(row) - origin + 1)


@inlined
def visits_of(events: Events, row: uint64) -> float:
    """How many visits an event stands for."""
    if events.signal[row] != events.signal[row]:
        return 0.0
    return events.count[row] if len(events.count) else 1.0


@inlined
def stretched(span: float, exponent: float) -> float:
    """What a drift's rate is multiplied by over a span of time."""
    return span if exponent == 1 else span**exponent


@inlined
def round_end(events: Events, runs: Runs, start: int, stop: int) -> int:
    """The place after the round that begins at `start`, in a run that ends at `stop`."""
    end = start + 1
    if len(events.time):
        time = events.time[row_at(runs, start)]
        while end < stop and events.time[row_at(runs, end)] == time:
            end += 1
    return end


@inlined
def tally(counts: np.ndarray, signal: float, visits: float) -> None:
    """Count visits by signal, with a spare slot at the end. A score is partly 0 and partly 1."""
    code = int(signal)
    beyond = visits * (signal - code)
    counts[uint64(code)] += visits - beyond
    counts[uint64(code + 1)] += beyond


@inlined
def limits(room: Any, total: float, count: float, slack: float, cost: float) -> tuple[float, float]:
    """Bounds on the mean of `count` scores that sum to `total`, each at risk exp(−`cost`)."""
    room.window[SLACK] = slack
    floor = 1 - mean_ceiling(room, count - total, count, cost, 0) if total > 0 else 0.0
    return floor, mean_ceiling(room, total, count, cost, 0)


@kernel(_nrt=False)
def bound_rates(
    room: Room, totals: np.ndarray, count: float, slack: float, cost: float, bounds: np.ndarray
) -> None:
    """Put the `limits` for each of `totals` in the two rows of `bounds`."""
    for signal in range(len(totals)):
        bounds[0, signal], bounds[1, signal] = limits(room, totals[signal], count, slack, cost)
