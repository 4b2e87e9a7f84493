"""Some events through all the blocks of one stream. Batches and single events take these steps."""

from typing import Any, NamedTuple

import numpy as np

from driftband.kernels import alerts, output, rounds
from driftband.kernels.audit import block as audit_block
from driftband.kernels.audit import estimate as audit_estimate
from driftband.kernels.audit import evidence, quiet
from driftband.kernels.audit.layout import parts_of
from driftband.kernels.band import block as band_block
from driftband.kernels.band import recent
from driftband.kernels.band.layout import IS_READY, Band
from driftband.kernels.blocks import BAND_MODEL, IS_FLIPPED, Layout
from driftband.kernels.forecast import block as forecast_block
from driftband.kernels.forecast.reading import draft, finish
from driftband.kernels.layout import READ_VISITS, TIME, VISITS, VISITS_BEFORE, period
from driftband.kernels.output import HISTORY, LATEST, Output
from driftband.kernels.rounds import FIRST_TIME, OPEN, Events
from driftband.kernels.runtime.constants import opened
from driftband.kernels.runtime.jit import inlined, subroutine
from driftband.kernels.runtime.memory import copy, local, tail


class Task(NamedTuple):
    """Some rows of a batch, for one stream."""

    first_event: int
    end_event: int
    closes: bool  # the last round is closed too
    first_reading: int
    known_visits: float  # a history leaves out the rounds that end with no more than these


class Stream(NamedTuple):
    """One stream's blocks, with room for a round and a reading."""

    layout: Layout
    is_flipped: bool
    gathered: np.ndarray
    mixture: Any  # a `Mixture`, or with audits an `Audited`
    band: Band
    watch: alerts.Watch
    round: np.ndarray
    reading: np.ndarray


@inlined
def _take_round(stream: Stream, is_routine: bool) -> None:
    """Close the open round, and take it through every block."""
    layout, _, gathered, mixture, band, watch, round, _ = stream
    rounds.close(layout.sizes, gathered, round)
    if round[VISITS] == 0:
        return
    if layout.sizes.is_audited:
        evidence.take_round(mixture, round)
        audit_estimate.take_round(mixture, round)
        audit_block.take_round(band, round)
        if layout.sizes.has_limits:
            audit_block.watch_round(watch, round)
    else:
        forecast_block.take_round(mixture, round, gathered[FIRST_TIME], is_routine)
        band_block.take_round(band, round, is_routine)
        if layout.sizes.has_limits:
            alerts.take_round(watch, round)


@inlined
def _plan(stream: Stream) -> None:
    if not stream.layout.motion.has_drift:
        recent.make_plan(stream.band)


@inlined
def _read(stream: Stream, until: float, is_history: bool) -> None:
    """Read every block, after a `_plan`, at the latest time or `until` a later one.

    A history's likely ranges are finished later, unless the channel changes from row to row.
    """
    layout, _, gathered, mixture, band, watch, round, reading = stream
    for slot in range(layout.sizes.reading_size):
        reading[slot] = np.nan
    reading[READ_VISITS] = gathered[OPEN + VISITS_BEFORE]
    now = until - gathered[FIRST_TIME] if until > gathered[OPEN + TIME] else round[TIME]
    if layout.sizes.is_audited:
        audit_estimate.read(mixture, now, reading)
        audit_block.read(band, now, reading)
    else:
        draft(mixture, now, reading)
        if layout.sizes.per_row or not is_history:
            finish(mixture, reading)
        band_block.read(band, now, reading)
    if layout.sizes.has_limits:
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
    stream = Stream(
        stream.layout, stream.is_flipped, gathered, *stream[3:-1], local()
    )  # a reading that need not outlast its round
    if out.wanted == HISTORY:
        _plan(stream)
    while number < stop and latest[VISITS] == 1:
        if not rounds.time_at(gathered, events, number) > latest[TIME]:
            break
        latest[VISITS] = 1.0
        _take_round(stream, True)
        if out.wanted == HISTORY:
            _read(stream, np.nan, True)
            output.write(stream.layout, stream.reading, gathered[FIRST_TIME], out, row)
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
                _read(stream, out.until if is_last else np.nan, out.wanted == HISTORY)
                output.write(stream.layout, stream.reading, gathered[FIRST_TIME], out, row)
                row += 1
            if sizes.is_audited and out.wanted != HISTORY:
                number = quiet.take_rows(stream.mixture, gathered, events, number, end)
        if not is_last:
            rounds.add(sizes, stream.is_flipped, gathered, events, number, False)
        number += 1
    return Task(number, end, closes, row, known)


@inlined
def _take_task(stream: Stream, events: Events, task: Task, out: Output, is_local: bool) -> Task:
    """Take all of a task's events, a page of readings at a time."""
    sizes, end = stream.layout.sizes, task.end_event + task.closes
    while task.first_event < end:
        first, stop = task.first_reading, min(task.first_event + output.PAGE, end)
        while task.first_event < stop:
            if sizes.binary and is_local and task.first_event + 1 < task.end_event:
                task = _take_routine(stream, events, task, stop, out)
            if task.first_event < stop:
                task = _take_any(stream, events, task, stop, out)
        if not sizes.is_audited and not sizes.per_row and out.wanted == HISTORY:
            output.finish(stream.mixture, out, first, task.first_reading)
    return task


@inlined
def _do(
    layout: Layout,
    is_local: bool,
    arrays: tuple[np.ndarray, np.ndarray, np.ndarray],
    events: Events,
    task: Task,
    out: Output,
) -> int:
    (shared_model, stored, work), sizes = arrays, layout.sizes
    model, state, reading = tail(shared_model, 0), tail(stored, 0), tail(work, 0)
    round = tail(work, sizes.reading_size)
    window, memo = tail(round, sizes.round_size), tail(work, layout.work_size)
    if is_local:  # local copies, which the compiler keeps in registers
        model, state, reading, round, window = local(), local(), local(), local(), local()
        copy(shared_model, model, layout.alerts_model)
        copy(stored, state, layout.alerts_state)
    if sizes.is_audited:
        mixture: Any = parts_of(sizes, tail(model, layout.forecast_model), state)
    else:
        mixture = forecast_block.mixture_of(sizes, tail(model, layout.forecast_model), state)
    parts = tail(model, BAND_MODEL), tail(state, layout.band_state), tail(stored, layout.segments)
    scratch = window, memo, len(work) > layout.work_size
    band = band_block.band_of(sizes, layout.motion, *parts, *scratch)
    band.plan[IS_READY] = 0.0
    watched = tail(shared_model, layout.alerts_model), tail(stored, layout.alerts_state)
    blocks = tail(state, layout.rounds_state), mixture, band, alerts.Watch(sizes, *watched)
    stream = Stream(layout, model[IS_FLIPPED] > 0, *blocks, round, reading)
    task = _take_task(stream, events, task, out, is_local)
    if is_local:
        copy(state, stored, layout.alerts_state)
        if task.closes and out.wanted == LATEST:
            copy(reading, work, sizes.reading_size)
    return task.first_reading


@subroutine
def advance(
    token: Any,
    model: np.ndarray,
    state: np.ndarray,
    events: Events,
    task: Task,
    out: Output,
    work: np.ndarray,
) -> int:
    """Do a task, and return the row after its last reading.

    `work` is room for a reading, which is left there, a round, a window and a plan, then any memo.
    """
    return _do(*opened(token), (model, state, work), events, task, out)
