"""Events into streams, and readings out. Batches and single events take the same steps."""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64  # as an index, it spares Numba's test for a negative one

from driftband.kernels import alerts, rounds
from driftband.kernels import layout as shared
from driftband.kernels.audit import block as audit_block
from driftband.kernels.audit import estimate as audit_estimate
from driftband.kernels.audit.layout import parts_of
from driftband.kernels.band import block as band_block
from driftband.kernels.band import recent
from driftband.kernels.band.layout import IS_READY, Band
from driftband.kernels.blocks import BAND_MODEL, IS_FLIPPED, Layout
from driftband.kernels.forecast import block as forecast_block
from driftband.kernels.forecast import reading as ranges
from driftband.kernels.forecast.layout import Mixture
from driftband.kernels.layout import MAX_TIME, TIME, VISITS, VISITS_BEFORE, either, period
from driftband.kernels.rounds import FIRST_TIME, NEXT_TICK, OPEN, Events
from driftband.kernels.runtime.constants import opened
from driftband.kernels.runtime.jit import inlined, kernel, pasted, subroutine
from driftband.kernels.runtime.memory import copy, local, prefetch, tail

# What `feed` writes for each run.
NOTHING, HISTORY, LATEST = range(3)
# Whether `step` took an event, or else why not.
ACCEPTED, NEEDS_ROOM, BAD_TIME = range(3)
# `step` finds the other columns of an event in its room, with two rows for each of `Events`.
CELLS = 2 * len(Events._fields)
_PAGE = 128  # readings that are finished together
_KINDS, _AUDITED_KINDS = len(shared.BY_COLUMN), len(shared.AUDITED_BY_COLUMN)


class Runs(NamedTuple):
    """Run i takes `events` i to i + 1 into ``streams[i]``, and gives `readings` i to i + 1."""

    streams: np.ndarray
    events: np.ndarray
    readings: np.ndarray
    starts: np.ndarray  # these three are by stream, as in a `Pool`
    sizes: np.ndarray
    models: np.ndarray


class Output(NamedTuple):
    """Where readings go, as the fields that `fields_of` names."""

    wanted: int
    is_timed: bool
    until: float  # the time of a latest reading, or NaN for the stream's own
    values: np.ndarray
    tallies: np.ndarray  # the same memory, as integers
    alarms: np.ndarray
    row_stride: int
    field_stride: int
    first_column: int
    columns: int


class Task(NamedTuple):
    """Some rows of a batch, for one stream."""

    first_event: int
    end_event: int
    closes: bool  # the last round is closed too
    first_reading: int
    known_visits: float  # a history leaves out the rounds that end with no more than these


def fields_of(layout: Layout, *, is_timed: bool) -> list[str]:
    """The fields of a reading that `_write` puts out, in order."""
    names = [*either(layout.sizes, shared.BY_COLUMN, shared.AUDITED_BY_COLUMN), "visits"]
    if not layout.motion.has_drift:
        names.append("recent_visits")
    if layout.sizes.has_limits:
        names += ["alert_since", "above", "below"]
    if is_timed:
        names.append("alarm_time" if layout.motion.has_drift else "recent_since")
    return names


@inlined
def _write(layout: Layout, reading: np.ndarray, first_time: float, out: Output, row: int) -> None:
    sizes, has_drift = layout.sizes, layout.motion.has_drift
    visits, alarm_visits = reading[shared.READ_VISITS], reading[shared.READ_ALARM_VISITS]
    if alarm_visits > 0 and (alarm_visits == visits or out.wanted == LATEST) and out.columns:
        out.alarms[row] = True
    field = uint64(out.field_stride)
    for column in range(sizes.columns):
        if out.first_column <= column < out.first_column + out.columns:
            cell = uint64(row * out.row_stride + column - out.first_column)
            for kind in range(either(sizes, _KINDS, _AUDITED_KINDS)):
                out.values[cell] = shared.part_of(sizes, reading, kind)[column]
                cell += field
            out.tallies[cell] = visits
            if not has_drift:
                cell += field
                out.tallies[cell] = reading[shared.READ_RECENT_VISITS]
            if sizes.has_limits:
                out.values[cell + field] = _dated(reading[shared.READ_ALERT_SINCE], first_time)
                cell += field + field + field
                out.values[cell - field] = reading[shared.READ_ABOVE]
                out.values[cell] = reading[shared.READ_BELOW]
            if out.is_timed:
                age = reading[shared.READ_ALARM_TIME if has_drift else shared.READ_RECENT_SINCE]
                out.values[cell + field] = _dated(age, first_time)


@inlined
def _dated(age: float, first_time: float) -> float:
    return first_time + age if age >= 0 else np.nan


class Stream(NamedTuple):
    """One stream's blocks, with room for a round and a reading."""

    layout: Layout
    is_flipped: bool
    gathered: np.ndarray
    mixture: Mixture
    band: Band
    watch: alerts.Watch
    round: np.ndarray
    reading: np.ndarray


@inlined
def _take_round(stream: Stream, is_routine: bool) -> None:
    """Close the open round, and take it through every block that runs."""
    layout, _, gathered, mixture, band, watch, round, _ = stream
    sizes = layout.sizes
    rounds.close(sizes, gathered, round)
    if round[VISITS] > 0:
        either(sizes, audit_block.pass_over, audit_block.weigh)(mixture, round)
        if layout.has_estimate:
            take_round = either(sizes, forecast_block.take_round, audit_estimate.take_round)
            take_round(mixture, round, gathered[FIRST_TIME], is_routine)
        if layout.has_band:
            either(sizes, band_block.take_round, audit_block.take_round)(band, round, is_routine)
        if sizes.has_limits:
            either(sizes, alerts.take_round, audit_block.watch_round)(watch, round)


@inlined
def _plan(stream: Stream) -> None:
    if stream.layout.has_band and not stream.layout.motion.has_drift:
        recent.make_plan(stream.band)


@inlined
def _read(stream: Stream, until: float, is_draft: bool) -> None:
    """Read every block that runs, after a `_plan`, at the latest time or `until` a later one."""
    layout, _, gathered, mixture, band, watch, round, reading = stream
    sizes = layout.sizes
    for slot in range(sizes.reading_size):
        reading[slot] = np.nan
    reading[shared.READ_VISITS] = gathered[OPEN + VISITS_BEFORE]
    now = until - gathered[FIRST_TIME] if until > gathered[OPEN + TIME] else round[TIME]
    if layout.has_estimate:
        either(sizes, ranges.draft, audit_estimate.read)(mixture, now, reading)
        if not is_draft:
            either(sizes, ranges.finish, audit_block.pass_over)(mixture, reading)
    if layout.has_band:
        either(sizes, band_block.read, audit_block.read)(band, now, reading)
    if sizes.has_limits:
        alerts.read(watch, reading)


@inlined
def _take_routine(stream: Stream, events: Events, task: Task, stop: int, out: Output) -> Task:
    """Take a task's events before `stop` for as long as they are routine, and give what is left.

    A routine event closes a round of one visit, which is not the first and ends no period. Most
    are, and with that as a constant the compiler hoists most of the work out of the loop.
    """
    (number, end, closes, row, known), sizes = task, stream.layout.sizes
    gathered, latest = stream.gathered, tail(stream.gathered, OPEN)
    before = int(latest[VISITS_BEFORE])
    if len(events.count) or before < max(known, 1) or latest[VISITS] != 1:
        return task
    stop = min(stop, end, number + (before | period(before) - 1) - before)
    stream = Stream(stream.layout, stream.is_flipped, gathered, *stream[3:-1], local())  # a reading that need not outlast its round
    if out.wanted == HISTORY:
        _plan(stream)
    while number < stop and latest[VISITS] == 1:
        if not rounds.time_at(gathered, events, number) > latest[TIME]:
            break
        latest[VISITS] = 1.0
        _take_round(stream, True)
        if out.wanted == HISTORY:
            _read(stream, np.nan, not sizes.per_row)
            _write(stream.layout, stream.reading, gathered[FIRST_TIME], out, row)
            row += 1
        rounds.add(sizes, stream.is_flipped, gathered, events, number, True)
        number += 1
    return Task(number, end, closes, row, known)


@inlined
def _take_any(stream: Stream, events: Events, task: Task, stop: int, out: Output) -> Task:
    """Take a task's events before `stop`, until the next may be routine, and give what is left."""
    (number, end, closes, row, known), sizes = task, stream.layout.sizes
    gathered, latest = stream.gathered, tail(stream.gathered, OPEN)
    while number < stop:
        is_last = number == end
        time = np.inf if is_last else rounds.time_at(gathered, events, number)
        rounds.begin(gathered, latest[TIME] if is_last else time)
        if time > latest[TIME]:
            if sizes.binary and latest[VISITS] == 1 and not len(events.count):
                stop = number
            is_new = latest[VISITS] > max(known - latest[VISITS_BEFORE], 0)
            _take_round(stream, False)
            if (out.wanted == HISTORY and is_new) or (out.wanted == LATEST and is_last):
                _plan(stream)
                is_draft = out.wanted == HISTORY and not sizes.per_row
                _read(stream, out.until if is_last else np.nan, is_draft)
                _write(stream.layout, stream.reading, gathered[FIRST_TIME], out, row)
                row += 1
        if not is_last:
            rounds.add(sizes, stream.is_flipped, gathered, events, number, False)
        number += 1
    return Task(number, end, closes, row, known)


@inlined
def _finish(mixture: Mixture, out: Output, first: int, end: int) -> None:
    """Work out the likely ranges in up to `_PAGE` rows of drafts, side by side in vector lanes."""
    page, field, rows = local(), uint64(out.field_stride), uint64(end - first)
    estimates, lows, highs = tail(page, 0), tail(page, _PAGE), tail(page, 2 * _PAGE)
    for column in range(out.columns):
        line = ranges.line_of(mixture, out.first_column + column)
        start, stride = uint64(first * out.row_stride + column), uint64(out.row_stride)
        for i in range(rows):
            cell = start + i * stride
            estimates[i], lows[i] = out.values[cell], out.values[cell + field]
            highs[i] = out.values[cell + field + field]
        for i in range(rows):
            lows[i], highs[i] = ranges.ends_of(mixture.tuning, estimates[i], lows[i], highs[i], line)
        for i in range(rows):
            cell = start + i * stride + field
            out.values[cell], out.values[cell + field] = lows[i], highs[i]


@inlined
def _finished(parts: Any, out: Output, first: int, end: int) -> None:
    """In place of `_finish`, with audits."""


@inlined
def _take_task(stream: Stream, events: Events, task: Task, out: Output, is_local: bool) -> Task:
    """Take all of a task's events, a page of readings at a time."""
    sizes, end = stream.layout.sizes, task.end_event + task.closes
    while task.first_event < end:
        first, stop = task.first_reading, min(task.first_event + _PAGE, end)
        while task.first_event < stop:
            if sizes.binary and is_local and task.first_event + 1 < task.end_event:
                task = _take_routine(stream, events, task, stop, out)
            if task.first_event < stop:
                task = _take_any(stream, events, task, stop, out)
        if out.wanted == HISTORY and stream.layout.has_estimate and not sizes.per_row:
            either(sizes, _finish, _finished)(stream.mixture, out, first, task.first_reading)
    return task


@subroutine
def _advance(
    token: Any,
    shared_model: np.ndarray,
    stored: np.ndarray,
    events: Events,
    task: Task,
    out: Output,
    work: np.ndarray,
) -> int:
    """Do a task, and return the row after its last reading.

    `work` is room for a reading, which is left there, a round and a window, then any memo.
    """
    layout, is_local = opened(token)
    sizes = layout.sizes
    model, state, reading = tail(shared_model, 0), tail(stored, 0), tail(work, 0)
    round = tail(work, sizes.reading_size)
    window = tail(round, sizes.round_size)
    memo = tail(work, layout.work_size)
    if is_local:  # local copies, which the compiler keeps in registers
        model, state, reading, round, window = local(), local(), local(), local(), local()
        copy(shared_model, model, layout.alerts_model)
        copy(stored, state, layout.alerts_state)
    known = tail(model, layout.forecast_model)
    audited = either(sizes, audit_block.no_parts, parts_of)(sizes, known, state)
    mixture = either(sizes, forecast_block.mixture_of(sizes, known, state), audited)
    parts = tail(model, BAND_MODEL), tail(state, layout.band_state), tail(stored, layout.segments)
    band = band_block.band_of(
        sizes, layout.motion, *parts, window, memo, len(work) > layout.work_size
    )
    gathered = tail(state, layout.rounds_state)
    watched = tail(shared_model, layout.alerts_model), tail(stored, layout.alerts_state)
    blocks = gathered, mixture, band, alerts.Watch(sizes, *watched)
    stream = Stream(layout, model[IS_FLIPPED] > 0, *blocks, round, reading)
    band.plan[IS_READY] = 0.0
    task = _take_task(stream, events, task, out, is_local)
    if is_local:
        copy(state, stored, layout.alerts_state)
        if task.closes and out.wanted == LATEST:
            copy(reading, work, sizes.reading_size)
    return task.first_reading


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
    latest = tail(state, opened(token)[0].rounds_state + OPEN)
    known, closes = latest[VISITS_BEFORE] + latest[VISITS], first < end and len(events.time) == 0
    if first < end:
        row = _advance(token, model, state, events, Task(first, end, closes, row, known), out, work)
    if not closes and (out.wanted == LATEST or (out.wanted == HISTORY and latest[VISITS] > 0)):
        copy(state, spare, len(state))
        _advance(token, model, spare, events, Task(end, end, True, row, known), out, work)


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

    `scratch` is the room that `_advance` works in, and room for a copy of any state.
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
    layout, _ = opened(token)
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
