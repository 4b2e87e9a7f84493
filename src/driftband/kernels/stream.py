"""Events into streams, and readings out. Batches and single events take the same steps."""

from typing import NamedTuple

import numpy as np
from numpy import uint64  # as an index, it spares Numba's test for a negative one

from driftband.kernels import layout as at
from driftband.kernels.band import carried as band
from driftband.kernels.band import ladder, recent
from driftband.kernels.band.bounds import cost_of
from driftband.kernels.forecast import mixture as forecast
from driftband.kernels.layout import PER_ROW, PLAIN, Shape
from driftband.kernels.runtime.jit import inlined, kernel
from driftband.kernels.runtime.memory import copy, local, tail

# Why `step` declined an event.
ACCEPTED = 0
NEEDS_ROOM = 1
BAD_TIME = 2

# A reading holds estimates, lower bounds and upper bounds, a column each, then these.
READ_VISITS = 0
READ_RECENT_VISITS = 1
READ_ALARM_VISITS = 2
READ_EXTRAS = 3
_ONE = uint64(1)


class Output(NamedTuple):
    """Where readings go: estimate, lower, upper, visits and, with no drift, recent visits."""

    values: np.ndarray
    tallies: np.ndarray  # the same memory, as integers
    alarms: np.ndarray  # if empty, an alarm makes the visits negative instead
    row_stride: int
    field_stride: int
    first_column: int
    columns: int


@inlined
def _exact(value: float) -> float:
    """Round to a grid on which sums are exact, so that order within a round changes no bit."""
    return (value + 65536.0) - 65536.0


@inlined
def begin(model: np.ndarray, shape: Shape, state: np.ndarray, time: float) -> None:
    """Start a blank state."""
    state[at.POT] = ladder.POT_SHARE
    state[at.TIME] = state[at.FIRST_TIME] = time
    band.forget_bounds(shape, state)
    forecast.begin(model, shape, state)


@inlined
def add_event(
    model: np.ndarray,
    shape: Shape,
    state: np.ndarray,
    segments: np.ndarray,
    signal: float,
    count: float,
    guess: float,
    slip: float,
) -> None:
    """Put an event into the open round."""
    state[at.OPEN_VISITS] += count
    if not shape.binary:
        state[shape.open_totals + int(signal)] += count
        return
    flipped = model[at.IS_FLIPPED] > 0
    if shape.per_row:
        flipped, gap = guess + slip > 1, _exact(abs(1 - guess - slip))
        state[shape.open_totals + 1] += count * _exact(1 - guess if flipped else guess)
        state[shape.open_totals + 2] += count * gap
        segments[at.MAX_GAP] = max(segments[at.MAX_GAP], gap)
        state[at.WHOLE + at.MAX_GAP] = max(state[at.WHOLE + at.MAX_GAP], gap)
    state[shape.open_totals] += count * (1.0 - signal if flipped else signal)


@inlined
def _count_round(model: np.ndarray, shape: Shape, state: np.ndarray, sums: np.ndarray) -> None:
    """Add the open round to a segment."""
    count = weight = state[at.OPEN_VISITS]
    if shape.per_row:
        weight = state[shape.open_totals + 2]
        sums[at.BASES] += state[shape.open_totals + 1]
        sums[at.GAPS] += weight
    sums[at.COUNT] += count
    sums[at.TIMES] += weight * ladder.clock(state)
    for signal in range(shape.forecasts):
        seen = state[shape.open_totals + signal]
        if shape.binary or model[at.IS_DIRECT] > 0:
            sums[at.TOTALS + signal] += seen
        elif seen > 0:
            for score in range(shape.scores):
                value = model[at.SCORES + shape.score_size * score + at.VALUES + signal]
                sums[at.TOTALS + score] += seen * value


@inlined
def close_round(
    model: np.ndarray,
    memo: np.ndarray,
    shape: Shape,
    state: np.ndarray,
    segments: np.ndarray,
    window: np.ndarray,
    may_end_period: bool,
) -> bool:
    """End the open round. True if it raises an alarm."""
    before = int(state[at.VISITS])
    after = before + int(state[at.OPEN_VISITS])
    forecast.learn(model, shape, state)
    _count_round(model, shape, state, segments)
    _count_round(model, shape, state, tail(state, at.WHOLE))
    state[at.OPEN_VISITS] = 0.0
    for slot in range(shape.open_totals, shape.carried):
        state[slot] = 0.0

    ends_period = may_end_period and before ^ after >= ladder.period(before)
    alarm = model[at.HAS_DRIFT] > 0 and band.tighten(
        model, memo, shape, state, segments, window, before, after, ends_period
    )
    if ends_period:
        forecast.interact(model, shape, state, before, after, ladder.period(before))
        ladder.regroup(model, shape, state, segments, before, after)
        if not model[at.HAS_DRIFT] > 0:
            recent.choose_level(shape, state, segments)
    return alarm


@inlined
def _read(
    model: np.ndarray,
    memo: np.ndarray,
    shape: Shape,
    state: np.ndarray,
    segments: np.ndarray,
    window: np.ndarray,
    reading: np.ndarray,
) -> None:
    """Fill in the reading of a state that has no open round."""
    columns, first = shape.columns, shape.columns - shape.targets
    forecast.estimate(model, shape, state, reading)
    for target in range(shape.targets):
        lower, upper = band.carried(model, shape, state, target)
        reading[columns + first + target], reading[2 * columns + first + target] = lower, upper
    if not model[at.HAS_DRIFT] > 0:
        length = recent.read(model, memo, shape, state, segments, window, reading)
        reading[3 * columns + READ_RECENT_VISITS] = length
    forecast.confine(model, shape, reading)
    reading[3 * columns + READ_VISITS] = state[at.VISITS]


@inlined
def _write(
    model: np.ndarray, shape: Shape, reading: np.ndarray, alarm: bool, row: int, out: Output
) -> None:
    sign = 1
    if len(out.alarms):
        out.alarms[uint64(row)] = alarm
    elif alarm:
        sign = -1
    field, extras = uint64(out.field_stride), 3 * shape.columns
    for column in range(shape.columns):
        if out.first_column <= column < out.first_column + out.columns:
            cell = uint64(row * out.row_stride + column - out.first_column)
            for kind in range(3):
                out.values[cell] = reading[column + kind * shape.columns]
                cell += field
            out.tallies[cell] = sign * int(reading[extras + READ_VISITS])
            if not model[at.HAS_DRIFT] > 0:
                out.tallies[cell + field] = reading[extras + READ_RECENT_VISITS]


def work_size(shape: Shape, state_size: int) -> int:
    """The scratch space that `feed` and `step` need. It begins with a reading."""
    return 3 * shape.columns + READ_EXTRAS + shape.segment_size + state_size


@inlined
def _split(shape: Shape, work: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room, after the reading, for a window, a state's head and its segments."""
    window = work[3 * shape.columns + READ_EXTRAS :]
    head = window[shape.segment_size :]
    return window, head, head[shape.head_size :]


@kernel(_nrt=False)
def feed(
    models: np.ndarray,
    special: Shape | None,
    pool: np.ndarray,
    work: np.ndarray,
    memo: np.ndarray,
    runs: np.ndarray,
    signals: np.ndarray,
    times: np.ndarray,
    counts: np.ndarray,
    rates: tuple[np.ndarray, np.ndarray] | None,
    history: bool,
    latest: bool,
    until: float,
    out: Output,
    row: int,
) -> None:
    """Take each run of time-ordered rows into its stream.

    A row of `runs` holds the state's offset and size in `pool`, its model, and its first and last
    row. Columns that are not given are empty, and `rates` holds any guesses and slips. With
    `history`, every round gives a reading; with `latest`, every run gives one, at time `until`
    unless that is NaN. Readings go to `out`, from `row` on.
    """
    shape = (PLAIN if rates is None else PER_ROW) if special is None else special
    window, state, spare = _split(shape, work)
    reading = work
    if special is None:
        window, state, reading, own_model = local(), local(), local(), local()
    for run in range(len(runs)):
        stored, model = pool[runs[run, 0] : runs[run, 0] + runs[run, 1]], models[runs[run, 2]]
        if special is None:
            copy(model, own_model, shape.ranges)
            model = own_model
        if run == 0:
            memo[0] = cost_of(model, ladder.FIRST_WINDOW_SHARE)
        copy(stored, state, shape.head_size)
        segments, stop = tail(stored, shape.head_size), uint64(runs[run, 4])
        i, is_owed = uint64(runs[run, 3]), False
        is_usual = (model[at.EXPONENT] == 1) & (model[at.HAS_DRIFT] > 0) & (len(counts) == 0)
        while True:
            if i < stop:
                time = times[i] if len(times) else state[at.TIME] + 1
            else:
                if not latest:
                    copy(state, stored, shape.head_size)
                if not (is_owed or latest):
                    break
                # The last round may yet grow, so it is closed on a copy.
                copy(segments, spare, len(segments))
                segments, time, is_owed = spare, np.inf, True
            if state[at.POT] == 0:
                begin(model, shape, state, time if i < stop else 0.0)
            if time > state[at.TIME]:
                alarm = state[at.OPEN_VISITS] > 0 and close_round(
                    model, memo, shape, state, segments, window, True
                )
                if is_owed:
                    if latest and until > state[at.TIME]:
                        state[at.TIME] = until
                    _read(model, memo, shape, state, segments, window, reading)
                    _write(
                        model,
                        shape,
                        reading,
                        state[at.ALARM_VISITS] > 0 if latest else alarm,
                        row,
                        out,
                    )
                    row, is_owed = row + 1, False
                state[at.TIME] = time
            if i >= stop:
                break

            # Most rounds are one visit, and end no period. This loop takes the same steps with
            # those facts as constants, which lets the compiler hoist most of the work out of it.
            if special is None and is_usual and state[at.OPEN_VISITS] == 0:
                visits = int(state[at.VISITS])
                end = min(stop - _ONE, i + uint64((visits | ladder.period(visits) - 1) - visits))
                while i < end and signals[i] == signals[i]:
                    time = times[i + _ONE] if len(times) else state[at.TIME] + 1
                    if time == state[at.TIME]:
                        break
                    state[at.OPEN_VISITS] = state[shape.open_totals] = -0.0  # adding it is free
                    guess, slip = (0.0, 0.0) if rates is None else (rates[0][i], rates[1][i])
                    add_event(model, shape, state, segments, float(signals[i]), 1.0, guess, slip)
                    alarm = close_round(model, memo, shape, state, segments, window, False)
                    if history:
                        _read(model, memo, shape, state, segments, window, reading)
                        _write(model, shape, reading, alarm, row, out)
                        row += 1
                    state[at.TIME] = time
                    i += _ONE

            signal, count = float(signals[i]), counts[i] if len(counts) else 1.0
            if signal == signal and count > 0:
                guess, slip = (0.0, 0.0) if rates is None else (rates[0][i], rates[1][i])
                add_event(model, shape, state, segments, signal, count, guess, slip)
                is_owed = history
            i += _ONE


@kernel(_nrt=False, nogil=False)
def step(
    model: np.ndarray,
    special: Shape | None,
    state: np.ndarray,
    work: np.ndarray,
    signal: float,
    time: float,
    count: float,
    guess: float,
    slip: float,
) -> int:
    """Take one event, and leave a reading in `work`.

    An event that is declined changes nothing.
    """
    shape = PLAIN if special is None else special
    window, spare_head, spare = _split(shape, work)
    segments, memo = tail(state, shape.head_size), tail(work, len(work))
    is_timed = time != at.NEXT_TICK
    time = time if is_timed else state[at.TIME] + 1
    if not abs(time) <= at.MAX_TIME or (time < state[at.TIME] and state[at.POT] != 0):
        return BAD_TIME
    deepest = len(segments) // shape.segment_size - 1
    if state[at.VISITS] + state[at.OPEN_VISITS] + count >= 16 << deepest:
        return NEEDS_ROOM
    if state[at.POT] == 0:
        begin(model, shape, state, time)
    for is_own_round in range(2):
        if is_own_round:
            state[at.TIME] = time
            if signal == signal and count > 0:
                add_event(
                    model, shape, state, segments, float(np.float32(signal)), count, guess, slip
                )
            if is_timed:  # the round may yet grow, so it is closed on a copy
                copy(state, spare_head, len(state))
                state, segments = spare_head, spare
        if (is_own_round or time > state[at.TIME]) and state[at.OPEN_VISITS] > 0:
            close_round(model, memo, shape, state, segments, window, True)
    _read(model, memo, shape, state, segments, window, work)
    work[3 * shape.columns + READ_ALARM_VISITS] = state[at.ALARM_VISITS]
    return ACCEPTED
