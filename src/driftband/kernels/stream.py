"""Events into streams, and readings out. Batches and single events take the same steps."""

import numpy as np

from driftband.kernels import band, forecast
from driftband.kernels import layout as at
from driftband.kernels.jit import inlined, kernel
from driftband.kernels.layout import PLAIN, Shape

# Why `step` declined an event.
ACCEPTED = 0
NEEDS_ROOM = 1
LATE = 2

# A reading holds estimates, lower bounds and upper bounds, a column each, then these.
READ_VISITS = 0
READ_RECENT_VISITS = 1
READ_ALARM = 2
READ_ANY_ALARM = 3
READ_EXTRAS = 4


@inlined
def _exact(value: float) -> float:
    """Round to a grid on which sums are exact, so that order within a round changes no bit."""
    return (value + 65536.0) - 65536.0


@inlined
def begin(model: np.ndarray, shape: Shape, state: np.ndarray, time: float) -> None:
    """Start a blank state."""
    state[at.POT] = band.POT_SHARE
    state[at.TIME] = state[at.FIRST_TIME] = time
    band.forget_bounds(shape, state)
    forecast.begin(model, shape, state)


@inlined
def set_time(state: np.ndarray, time: float) -> None:
    """Move the clock."""
    state[at.TIME] = time
    state[at.CLOCK] = time - state[at.FIRST_TIME]


@inlined
def add_event(
    model: np.ndarray,
    shape: Shape,
    state: np.ndarray,
    signal: float,
    count: float,
    guess: float,
    slip: float,
) -> None:
    """Put an event into the open round."""
    state[at.OPEN_VISITS] += count
    if not shape.binary:
        state[at.OPEN_TOTALS + int(signal)] += count
        return
    flipped = model[at.IS_FLIPPED] > 0
    if shape.per_row:
        flipped = guess + slip > 1
        state[at.OPEN_TOTALS + 1] += count * _exact(1 - guess if flipped else guess)
        state[at.OPEN_TOTALS + 2] += count * _exact(abs(1 - guess - slip))
        newest = shape.segments + at.MAX_GAP
        state[newest] = max(state[newest], _exact(abs(1 - guess - slip)))
    state[at.OPEN_TOTALS] += count * (1.0 - signal if flipped else signal)


@inlined
def close_round(model: np.ndarray, shape: Shape, state: np.ndarray, window: np.ndarray) -> bool:
    """End the open round. True if it raises an alarm."""
    count = state[at.OPEN_VISITS]
    before = int(state[at.VISITS])
    after = before + int(count)
    forecast.learn(model, shape, state, before, after)

    newest, weight = shape.segments, count
    if shape.per_row:
        weight = state[at.OPEN_TOTALS + 2]
        state[newest + at.BASES] += state[at.OPEN_TOTALS + 1]
        state[newest + at.GAPS] += weight
        state[at.OPEN_TOTALS + 1] = state[at.OPEN_TOTALS + 2] = 0.0
    state[newest + at.COUNT] += count
    state[newest + at.TIMES] += weight * state[at.CLOCK]
    for signal in range(shape.forecasts):
        seen = state[at.OPEN_TOTALS + signal]
        state[at.OPEN_TOTALS + signal] = 0.0
        if shape.binary or model[at.IS_DIRECT] > 0:
            state[newest + at.TOTALS + signal] += seen
        elif seen > 0:
            for score in range(shape.scores):
                value = model[at.SCORES + shape.score_size * score + at.VALUES + signal]
                state[newest + at.TOTALS + score] += seen * value
    state[at.VISITS] += count
    state[at.OPEN_VISITS] = 0.0

    alarm = model[at.HAS_DRIFT] > 0 and band.tighten(model, shape, state, window, before, after)
    band.regroup(model, shape, state, before, after)
    return alarm


@inlined
def _read(
    model: np.ndarray, shape: Shape, state: np.ndarray, window: np.ndarray, reading: np.ndarray
) -> None:
    """Fill in the reading of a state that has no open round."""
    columns, first = shape.columns, shape.columns - shape.targets
    forecast.estimate(model, shape, state, reading)
    for target in range(shape.targets):
        lower, upper = band.carried(model, shape, state, target)
        reading[columns + first + target], reading[2 * columns + first + target] = lower, upper
    if model[at.HAS_DRIFT] == 0:
        length = band.recent(model, shape, state, window, reading)
        reading[3 * columns + READ_RECENT_VISITS] = length
    forecast.confine(model, shape, reading)
    reading[3 * columns + READ_VISITS] = state[at.VISITS]


@inlined
def _copy(source: np.ndarray, into: np.ndarray) -> np.ndarray:
    for slot in range(len(source)):
        into[slot] = source[slot]
    return into


def work_size(shape: Shape, state_size: int) -> int:
    """The scratch space that `feed` and `step` need. It begins with a reading."""
    return 3 * shape.columns + READ_EXTRAS + shape.segment_size + state_size


@inlined
def _split(shape: Shape, work: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    window = 3 * shape.columns + READ_EXTRAS
    return work[window:], work[window + shape.segment_size :]


@kernel(_nrt=False)
def feed(
    models: np.ndarray,
    special: Shape | None,
    pool: np.ndarray,
    work: np.ndarray,
    runs: np.ndarray,
    signals: np.ndarray,
    times: np.ndarray,
    counts: np.ndarray,
    guesses: np.ndarray,
    slips: np.ndarray,
    history: bool,
    latest: bool,
    until: float,
    first_column: int,
    reported: int,
    values: np.ndarray,
    tallies: np.ndarray,
    alarms: np.ndarray,
    row: int,
    row_stride: int,
    field_stride: int,
) -> None:
    """Take each run of time-ordered rows into its stream.

    A row of `runs` holds the state's offset and size in `pool`, its model, and its first and last
    row. Columns that are not given are empty. With `history`, every round gives a reading; with
    `latest`, every run gives one, at time `until` unless that is NaN. Readings go, from `row` on,
    to `values` and its integer view `tallies`.
    """
    shape = PLAIN if special is None else special
    window, spare = _split(shape, work)
    extras = 3 * shape.columns
    for run in range(len(runs)):
        state, model = pool[runs[run, 0] : runs[run, 0] + runs[run, 1]], models[runs[run, 2]]
        stop = runs[run, 4]
        is_owed = False
        for i in range(runs[run, 3], stop + 1):
            if i < stop:
                time = times[i] if len(times) else state[at.TIME] + 1
            elif is_owed or latest:
                # The last round may yet grow, so it is closed on a copy.
                state = _copy(state, spare)
                time, is_owed = np.inf, True
            else:
                break
            if state[at.POT] == 0:
                begin(model, shape, state, time if i < stop else 0.0)
            if time > state[at.TIME]:
                alarm = state[at.OPEN_VISITS] > 0 and close_round(model, shape, state, window)
                if is_owed:
                    if latest and until > state[at.TIME]:
                        set_time(state, until)
                    _read(model, shape, state, window, work)
                    alarms[row] = state[at.ALARM_VISITS] > 0 if latest else alarm
                    for column in range(reported):
                        cell, read = row * row_stride + column, first_column + column
                        values[cell] = work[read]
                        values[cell + field_stride] = work[read + shape.columns]
                        values[cell + 2 * field_stride] = work[read + 2 * shape.columns]
                        tallies[cell + 3 * field_stride] = work[extras + READ_VISITS]
                        if model[at.HAS_DRIFT] == 0:
                            tallies[cell + 4 * field_stride] = work[extras + READ_RECENT_VISITS]
                    row += 1
                    is_owed = False
                set_time(state, time)
            if i < stop:
                signal, count = float(signals[i]), counts[i] if len(counts) else 1.0
                if signal == signal and count > 0:
                    guess, slip = (guesses[i], slips[i]) if shape.per_row else (0.0, 0.0)
                    add_event(model, shape, state, signal, count, guess, slip)
                    is_owed = history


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
    """Take one event, at the next tick if `time` is NaN, and leave a reading in `work`.

    An event that is declined changes nothing.
    """
    shape = PLAIN if special is None else special
    window, spare = _split(shape, work)
    if time != time:
        time = state[at.TIME] + 1
    if time < state[at.TIME] and state[at.POT] != 0:
        return LATE
    deepest = (len(state) - shape.segments) // shape.segment_size - 1
    if deepest < 0 or state[at.VISITS] + state[at.OPEN_VISITS] + count >= 8 << deepest:
        return NEEDS_ROOM
    if state[at.POT] == 0:
        begin(model, shape, state, time)
    alarm = False
    for is_copy in range(2):
        if is_copy:
            set_time(state, time)
            if signal == signal and count > 0:
                add_event(model, shape, state, float(np.float32(signal)), count, guess, slip)
            state = _copy(state, spare)
        if is_copy or time > state[at.TIME]:
            alarm = state[at.OPEN_VISITS] > 0 and close_round(model, shape, state, window)
    _read(model, shape, state, window, work)
    work[3 * shape.columns + READ_ALARM] = alarm
    work[3 * shape.columns + READ_ANY_ALARM] = state[at.ALARM_VISITS] > 0
    return ACCEPTED
