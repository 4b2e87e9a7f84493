"""Some events through all the blocks of one stream. Batches and single events take these steps."""

from typing import Any, NamedTuple

import numpy as np

from driftband.kernels import alerts, output, rounds, singles
from driftband.kernels.audit import block as audit_block
from driftband.kernels.audit import estimate as audit_estimate
from driftband.kernels.audit import evidence, quiet
from driftband.kernels.audit.layout import parts_of
from driftband.kernels.band import block as band_block
from driftband.kernels.band.layout import NO_PLAN, PLANNED_LEVEL, Band
from driftband.kernels.blocks import BAND_MODEL, IS_FLIPPED, Layout
from driftband.kernels.forecast import block as forecast_block
from driftband.kernels.forecast import reading as forecast_reading
from driftband.kernels.layout import READ_VISITS, TIME, VISITS, VISITS_BEFORE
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
def _take_round(stream: Stream) -> None:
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
        forecast_block.take_round(mixture, round, gathered[FIRST_TIME], False, True)
        band_block.take_round(band, round, False)
        if layout.sizes.has_limits:
            alerts.take_round(watch, round)


@inlined
def _read(stream: Stream, until: float) -> None:
    """Read every block, at the latest time or `until` a later one."""
    layout, _, gathered, mixture, band, watch, round, reading = stream
    for slot in range(layout.sizes.reading_size):
        reading[slot] = np.nan
    reading[READ_VISITS] = gathered[OPEN + VISITS_BEFORE]
    now = until - gathered[FIRST_TIME] if until > gathered[OPEN + TIME] else round[TIME]
    if layout.sizes.is_audited:
        audit_estimate.read(mixture, now, reading)
        audit_block.read(band, now, reading)
    else:
        forecast_reading.read(mixture, now, reading)
        band_block.read(band, now, reading)
    if layout.sizes.has_limits:
        alerts.read(watch, reading)


@inlined
def _take_task(stream: Stream, events: Events, task: Task, out: Output) -> int:
    """Take a task's events, and give the row after its last reading."""
    (number, end, closes, row, known), layout, gathered = task, stream.layout, stream.gathered
    latest, page = tail(gathered, OPEN), local()
    while number < end + closes:
        is_last, is_noted = number == end, False
        time = np.inf if is_last else rounds.time_at(gathered, events, number)
        rounds.begin(gathered, latest[TIME] if is_last else time)
        if time > latest[TIME]:
            is_new = latest[VISITS] > max(known - latest[VISITS_BEFORE], 0)
            begins_page = out.wanted == HISTORY and is_new and latest[VISITS] == 1 and not is_last
            _take_round(stream)
            if layout.is_constant and layout.is_plain and begins_page:
                singles.note(stream, page, out.alarms[row:])
                is_noted = True
            elif (out.wanted == HISTORY and is_new) or (out.wanted == LATEST and is_last):
                _read(stream, out.until if is_last else np.nan)
                output.write(layout, stream.reading, gathered[FIRST_TIME], out, row)
                row += 1
            if layout.sizes.is_audited and out.wanted != HISTORY:
                number = quiet.take_rows(stream.mixture, gathered, events, number, end)
        if not is_last:
            rounds.add(layout.sizes, stream.is_flipped, gathered, events, number)
        number += 1
        if layout.is_constant and layout.is_plain and (is_noted or out.wanted != HISTORY):
            count = singles.take(
                stream, events, number, end, page, out.alarms[row:] if is_noted else out.alarms[:0]
            )
            number += count
            if is_noted:
                singles.read(stream, page, 1 + count, out, row)
                row += 1 + count
    return row


@inlined
def _do(
    layout: Layout,
    arrays: tuple[np.ndarray, np.ndarray, np.ndarray],
    events: Events,
    task: Task,
    out: Output,
) -> int:
    (shared_model, stored, work), sizes = arrays, layout.sizes
    model, state, reading = tail(shared_model, 0), tail(stored, 0), tail(work, 0)
    round = tail(work, sizes.reading_size)
    window, memo = tail(round, sizes.round_size), tail(work, layout.work_size)
    if layout.is_constant and layout.is_batched:
        # Local copies, which the compiler keeps in registers.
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
    band.plan[PLANNED_LEVEL] = NO_PLAN
    watched = tail(shared_model, layout.alerts_model), tail(stored, layout.alerts_state)
    blocks = tail(state, layout.rounds_state), mixture, band, alerts.Watch(sizes, *watched)
    stream = Stream(layout, model[IS_FLIPPED] > 0, *blocks, round, reading)
    row = _take_task(stream, events, task, out)
    if layout.is_constant and layout.is_batched:
        copy(state, stored, layout.alerts_state)
        if task.closes and out.wanted == LATEST:
            copy(reading, work, sizes.reading_size)
    return row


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
    return _do(opened(token), (model, state, work), events, task, out)
