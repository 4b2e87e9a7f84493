"""The kernels that take events into streams: a batch of runs, or a single event."""

from typing import Any, NamedTuple

import numpy as np

from driftband.kernels import rounds
from driftband.kernels.layout import MAX_TIME, TIME, VISITS, VISITS_BEFORE
from driftband.kernels.output import HISTORY, LATEST, Output
from driftband.kernels.rounds import NEXT_TICK, OPEN, Events
from driftband.kernels.runtime.constants import opened
from driftband.kernels.runtime.jit import kernel, pasted
from driftband.kernels.runtime.memory import copy, prefetch, tail
from driftband.kernels.task import Task, advance

# Whether `step` took an event, or else why not.
ACCEPTED, NEEDS_ROOM, BAD_TIME = range(3)
# `step` finds the other columns of an event in its room, with two rows for each of `Events`.
CELLS = 2 * len(Events._fields)


class Runs(NamedTuple):
    """Run i takes `events` i to i + 1 into ``streams[i]``, and gives `readings` i to i + 1."""

    streams: np.ndarray
    events: np.ndarray
    readings: np.ndarray
    starts: np.ndarray  # these three are by stream, as in a `Pool`
    sizes: np.ndarray
    models: np.ndarray


@pasted
def _take(
    token: Any,
    model: np.ndarray,
    state: np.ndarray,
    events: Events,
    run: tuple[int, int, int],
    out: Output,
    scratch: tuple[np.ndarray, np.ndarray],
) -> None:
    """Take a run of events into a state. With times, its last round stays open, as it may grow."""
    (first, end, row), (work, spare) = run, scratch
    latest = tail(state, opened(token).rounds_state + OPEN)
    known, closes = latest[VISITS_BEFORE] + latest[VISITS], first < end and len(events.time) == 0
    if first < end:
        row = advance(token, model, state, events, Task(first, end, closes, row, known), out, work)
    if not closes and (out.wanted == LATEST or (out.wanted == HISTORY and latest[VISITS] > 0)):
        copy(state, spare, len(state))
        advance(token, model, spare, events, Task(end, end, True, row, known), out, work)


@kernel(_nrt=False)
def feed(
    token: Any,
    models: np.ndarray,
    pool: np.ndarray,
    runs: Runs,
    events: Events,
    scratch: tuple[np.ndarray, np.ndarray],
    out: Output,
) -> None:
    """Take each run of time-ordered events into its stream.

    `scratch` is the room that `advance` works in, and room for a copy of any state.
    """
    for run, number in enumerate(runs.streams):
        state = pool[runs.starts[number] : runs.starts[number] + runs.sizes[number]]
        following = runs.starts[runs.streams[min(run + 2, len(runs.streams) - 1)]]
        for line in range(8):
            prefetch(pool, following + 8 * line)
        rows = runs.events[run], runs.events[run + 1], runs.readings[run]
        _take(token, models[runs.models[number]], state, events, rows, out, scratch)


@kernel(_nrt=False, nogil=False)
def step(
    token: Any,
    model: np.ndarray,
    state: np.ndarray,
    room: np.ndarray,
    wanted: int,
    row: int,
    signal: float,
    time: float,
) -> int:
    """Take one event, and if the `LATEST` is `wanted` leave a reading at the start of `room`.

    Most of a single event's time goes on passing arrays, so the scratch space comes as one. The
    event's other columns are in this `row` of the `CELLS`, which follow the room for work. An
    event that is declined changes nothing.
    """
    layout = opened(token)
    gathered, is_timed = tail(state, layout.rounds_state), time != NEXT_TICK
    is_late = rounds.has_begun(gathered) and time < gathered[OPEN + TIME]
    if is_timed and (is_late or not abs(time) <= MAX_TIME):
        return BAD_TIME
    work, cells = room[: layout.work_size], room[layout.work_size :]
    signals, times = cells[:2].view(np.float32), cells[2 : 2 + 2 * is_timed]
    signals[row], cells[2 + row] = signal, time
    usual = cells[4:], cells[6:], cells[8:], cells[10:], cells[12:], cells[14:]
    events = Events(signals, times, *usual, cells[16:], cells[18:])
    levels = (len(state) - layout.segments) // layout.segment_size
    if gathered[OPEN + VISITS_BEFORE] + gathered[OPEN + VISITS] + events.count[row] >= 16 << levels:
        return NEEDS_ROOM
    nothing = cells[:0]
    nowhere = nothing, nothing.view(np.int64), nothing.view(np.bool_), 0, 0, 0, 0
    out = Output(wanted, False, np.nan, *nowhere)
    _take(token, model, state, events, (row, row + 1, 0), out, (work, cells[CELLS:]))
    return ACCEPTED
