"""A short way for a plain binary stream's *routine* rounds. Most single events are such.

A routine round has one visit, is not the first, follows no gap and ends no period. So most of the
state stands still, and each block can take a stretch of them in a tight loop. A history only notes
what moves, on a *page*. Its readings are then worked out side by side, in vector lanes, by the
same steps and to the same bits as any other reading.
"""

from typing import Any

import numpy as np
from numpy import uint64  # as an index, it spares Numba's test for a negative one

from driftband.kernels import layout as shared
from driftband.kernels import rounds
from driftband.kernels.band import block as band_block
from driftband.kernels.band import carried, recent
from driftband.kernels.band import layout as band_slot
from driftband.kernels.band.bounds import bound_sums, from_memo, is_in_memo, score_ceiling
from driftband.kernels.band.layout import COUNT, OLDER, Band
from driftband.kernels.forecast import block as forecast_block
from driftband.kernels.forecast import layout as forecast_slot
from driftband.kernels.forecast.layout import Mixture
from driftband.kernels.forecast.reading import binary_terms, read_binary
from driftband.kernels.layout import TIME, TOTALS, VISITS, VISITS_BEFORE, part_of, period
from driftband.kernels.output import Output, dated
from driftband.kernels.rounds import FIRST_TIME, OPEN, Events
from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.lanes import SLOTS, WIDTH, spread, store, totals
from driftband.kernels.runtime.memory import local, tail

# Where each of a page's columns begins. Its first five are the kinds in `BY_COLUMN`.
_ROWS = 40
(
    _ESTIMATE, _LOW, _HIGH, _LOWER, _UPPER, _RECENT_VISITS, _RECENT_SINCE, _STATUS,
    _SHIFT, _SQUARE, _SOFTNESS, _HITS, _TIMES, _SCORES,
) = range(0, 14 * _ROWS, _ROWS)  # fmt: skip
# Then come vectors, for up to 32 rows.
_WEIGHTS, _LEVELS, _SQUARES = range(14 * _ROWS, 14 * _ROWS + 96 * SLOTS, 32 * SLOTS)
# A row's status: it has no recent window yet, it has one, or it has to be read in the usual way.
_OPEN, _SETTLED, _UNUSUAL = 0.0, 1.0, 2.0
_KINDS = len(shared.BY_COLUMN)


@inlined
def _note_forecast(mixture: Mixture, page: np.ndarray, row: int) -> None:
    level, square, weights = binary_terms(mixture, mixture.tallies[forecast_slot.TIME])
    store(page, _WEIGHTS + SLOTS * row, weights)
    store(page, _LEVELS + SLOTS * row, level * weights)
    store(page, _SQUARES + SLOTS * row, square * weights)
    page[_SOFTNESS + row] = mixture.tallies[forecast_slot.SOFTNESS]


@inlined
def _note_band(
    band: Band, round: np.ndarray, page: np.ndarray, row: int, alarms: np.ndarray
) -> None:
    if band.motion.has_drift:
        page[_LOWER + row], page[_UPPER + row] = carried.bounds_at(band, 0, round[TIME])
        if band.state[band_slot.ALARM_VISITS] == round[VISITS_BEFORE] + round[VISITS]:
            alarms[row] = True
    else:
        page[_HITS + row] = band.newest[band_slot.TOTALS]


@inlined
def note(stream: Any, page: np.ndarray, alarms: np.ndarray) -> None:
    """Begin a page with the round that has just been taken, which has one visit."""
    _note_forecast(stream.mixture, page, 0)
    _note_band(stream.band, stream.round, page, 0, alarms)


@inlined
def _gather(stream: Any, events: Events, number: int, most: int, page: np.ndarray) -> int:
    """List the open round and the next events as rounds, from row 1. Say how many are routine."""
    latest, first = tail(stream.gathered, OPEN), stream.gathered[FIRST_TIME]
    times, scores, tallies = tail(page, _TIMES), tail(page, _SCORES), stream.mixture.tallies
    times[0], times[1] = tallies[forecast_slot.TIME], latest[TIME] - first
    scores[1] = latest[TOTALS]
    for i in range(most):
        row = uint64(number) + uint64(i)
        signal = np.float64(events.signal[row])
        scores[i + 2] = 1.0 - signal if stream.is_flipped else signal
        times[i + 2] = (events.time[row] if len(events.time) else latest[TIME] + (i + 1)) - first
    found, taken = most, tallies[forecast_slot.ROUNDS]
    for i in range(most):
        is_gap = forecast_block.is_gap(times[i + 1], times[i], taken + i, 1.0)
        is_routine = (times[i + 2] > times[i + 1]) & (scores[i + 1] >= 0) & (not is_gap)
        found = min(found, most if is_routine else i)
    return found


@inlined
def _fill(round: np.ndarray, page: np.ndarray, row: int, before: float) -> None:
    round[TIME], round[TOTALS] = page[_TIMES + row], page[_SCORES + row]
    round[VISITS_BEFORE], round[VISITS] = before + (row - 1), 1.0


@inlined
def _forecast(stream: Any, page: np.ndarray, count: int, is_noted: bool, is_partial: bool) -> None:
    round, gathered = local(), stream.gathered
    for row in range(1, count + 1):
        _fill(round, page, row, gathered[OPEN + VISITS_BEFORE])
        forecast_block.take_round(stream.mixture, round, gathered[FIRST_TIME], True, is_partial)
        if is_noted:
            _note_forecast(stream.mixture, page, row)


@inlined
def take(
    stream: Any, events: Events, number: int, end: int, page: np.ndarray, alarms: np.ndarray
) -> int:
    """Take the events from `number` that close routine rounds, and give their count.

    If there are `alarms`, those of the page's rows, the rounds are noted from row 1.
    """
    gathered, latest, round = stream.gathered, tail(stream.gathered, OPEN), local()
    before = latest[VISITS_BEFORE]
    most = min(end - number, period(int(before)) - 1 - (int(before) & period(int(before)) - 1))
    if len(events.count) or before == 0 or latest[VISITS] != 1 or most <= 0:
        return 0
    if not stream.mixture.model[forecast_slot.GAP] >= forecast_block.LEAST_GAP:
        return 0
    count = _gather(stream, events, number, most, page)
    partial = 0
    for row in range(1, count + 1):
        partial += (page[_SCORES + row] > 0) & (page[_SCORES + row] < 1)
    # With constant flags each call has a loop of its own, in which all fits in registers.
    if partial:
        _forecast(stream, page, count, len(alarms) > 0, True)
    elif len(alarms):
        _forecast(stream, page, count, True, False)
    else:
        _forecast(stream, page, count, False, False)
    for row in range(1, count + 1):
        _fill(round, page, row, before)
        band_block.take_round(stream.band, round, True)
        if len(alarms):
            _note_band(stream.band, round, page, row, alarms)
    if count:
        latest[TIME] += count - 1  # for a clock of rows
        latest[VISITS_BEFORE], latest[VISITS], latest[TOTALS] = before + count, 0.0, 0.0
        rounds.add(stream.layout.sizes, stream.is_flipped, gathered, events, number + count - 1)
    return count


@inlined
def _padded(rows: int) -> int:
    """Whole vectors of rows. Those past the last hold rubbish, which is never put out."""
    return rows + 7 & -8


@inlined
def _read_forecasts(mixture: Mixture, page: np.ndarray, rows: int) -> None:
    reading, first = local(), mixture.tallies[forecast_slot.ROUNDS] - (rows - 1)
    for row in range(0, rows, WIDTH):
        weights = totals(page, _WEIGHTS + SLOTS * row)
        spread(page, _SHIFT + row, totals(page, _LEVELS + SLOTS * row) / weights)
        spread(page, _SQUARE + row, totals(page, _SQUARES + SLOTS * row) / weights)
    for row in range(_padded(rows)):
        moments = page[_SHIFT + row], page[_SQUARE + row]
        read_binary(mixture, moments, page[_SOFTNESS + row], first + row, reading)
        page[_ESTIMATE + row] = part_of(mixture.sizes, reading, shared.ESTIMATE)[1]
        page[_LOW + row] = part_of(mixture.sizes, reading, shared.ESTIMATE_LOW)[1]
        page[_HIGH + row] = part_of(mixture.sizes, reading, shared.ESTIMATE_HIGH)[1]


@inlined
def _bound_rows(band: Band, ceiling_of: Any, page: np.ndarray, rows: int, end: int) -> None:
    """Try the planned window on each row before `end` that is still `_OPEN`."""
    risk, window, bounds = recent.planned_window(band), band.window, local()
    first, has_tangents = window[COUNT] - (rows - 1), recent.has_tangents(band)
    for row in range(end):
        window[COUNT] = first + row
        window[band_slot.TOTALS] = band.plan[OLDER + band_slot.TOTALS] + page[_HITS + row]
        bound_sums(band, ceiling_of, risk, True, bounds, tail(bounds, 1))
        agrees = (bounds[0] <= page[_ESTIMATE + row]) & (page[_ESTIMATE + row] <= bounds[1])
        is_sound = (bounds[0] <= bounds[1]) & (recent.is_near(band, 0) | (not has_tangents))
        if page[_STATUS + row] == _OPEN:
            page[_STATUS + row] = (_SETTLED if agrees else _OPEN) if is_sound else _UNUSUAL
            page[_LOWER + row], page[_UPPER + row] = bounds[0], bounds[1]
            page[_RECENT_VISITS + row] = window[COUNT]
            page[_RECENT_SINCE + row] = window[band_slot.SINCE]


@inlined
def _count(page: np.ndarray, rows: int, status: float) -> int:
    found = 0
    for row in range(_padded(rows)):
        found += (page[_STATUS + row] == status) & (row < rows)
    return found


@inlined
def _suits_memo(band: Band) -> bool:
    (cost, grid), window = recent.planned_window(band), band.window
    hits = window[band_slot.TOTALS]
    is_whole = window[band_slot.SLACK] == 0 and hits == int(hits)
    return is_whole and is_in_memo(band, window[COUNT], cost, grid)


@inlined
def _read_recent(band: Band, page: np.ndarray, rows: int, alarms: np.ndarray) -> None:
    """As `recent.read` does, which then takes any rows that are left."""
    top = int(band.state[band_slot.RECENT_LEVEL])
    for row in range(_ROWS):
        page[_STATUS + row] = _OPEN
    for level in range(top, -1, -1):
        recent.make_plan(band, level)
        if recent.has_tangents(band):
            _bound_rows(band, recent.by_tangent, page, rows, _padded(rows))
        elif level == top and _suits_memo(band):
            _bound_rows(band, from_memo, page, rows, rows)
        elif level == top:
            _bound_rows(band, score_ceiling, page, rows, rows)
        if _count(page, rows, _SETTLED) == rows:
            return
        is_shortest = level <= recent.shortest_level(int(band.whole[COUNT]))
        if is_shortest or not (recent.has_tangents(band) and _count(page, rows, _OPEN)):
            break
    # For each row, the sums are put back as they were.
    reading, sizes, newest, whole = local(), band.sizes, band.newest[COUNT], band.whole[COUNT]
    for row in range(rows):
        band.newest[COUNT], band.whole[COUNT] = newest - (rows - 1 - row), whole - (rows - 1 - row)
        band.newest[band_slot.TOTALS] = page[_HITS + row]
        if page[_STATUS + row] != _SETTLED:
            part_of(sizes, reading, shared.ESTIMATE)[1] = page[_ESTIMATE + row]
            reading[shared.READ_ALARM_VISITS] = 0.0
            recent.read(band, reading)
            page[_LOWER + row] = part_of(sizes, reading, shared.LOWER)[1]
            page[_UPPER + row] = part_of(sizes, reading, shared.UPPER)[1]
            page[_RECENT_VISITS + row] = reading[shared.READ_RECENT_VISITS]
            page[_RECENT_SINCE + row] = reading[shared.READ_RECENT_SINCE]
            if reading[shared.READ_ALARM_VISITS] > 0:
                alarms[row] = True


@inlined
def _put_out(stream: Any, page: np.ndarray, rows: int, out: Output, start: int) -> None:
    """As `output.write` does, for one action, from the cell `start`."""
    visits, field = stream.gathered[OPEN + VISITS_BEFORE] - (rows - 1), uint64(out.field_stride)
    for row in range(rows):
        cell = uint64(start + row * out.row_stride)
        for kind in range(_KINDS):
            out.values[cell] = page[kind * _ROWS + row]
            cell += field
        out.tallies[cell] = visits + row
        if not stream.layout.motion.has_drift:
            out.tallies[cell + field] = page[_RECENT_VISITS + row]
    if not stream.layout.motion.has_drift and out.is_timed:
        for row in range(rows):
            since = dated(page[_RECENT_SINCE + row], stream.gathered[FIRST_TIME])
            out.values[uint64(start + row * out.row_stride + (_KINDS + 2) * out.field_stride)] = (
                since
            )


@inlined
def read(stream: Any, page: np.ndarray, rows: int, out: Output, first: int) -> None:
    """Read a page whose last row is the latest round, and put it out from the row `first`."""
    _read_forecasts(stream.mixture, page, rows)
    if not stream.layout.motion.has_drift:
        _read_recent(stream.band, page, rows, out.alarms[first:])
    for column in range(out.columns - 1, -1, -1):
        if out.first_column + column == 0:
            for row in range(_padded(rows)):
                low, lower = page[_LOW + row], page[_LOWER + row]
                page[_ESTIMATE + row] = 1 - page[_ESTIMATE + row]
                page[_LOW + row], page[_HIGH + row] = 1 - page[_HIGH + row], 1 - low
                page[_LOWER + row], page[_UPPER + row] = 1 - page[_UPPER + row], 1 - lower
        _put_out(stream, page, rows, out, first * out.row_stride + column)
