"""Bound the averages over stretches of every length in one pass, and keep the telling ones.

A stretch of level 0 ends with the round that brings it to `SHORTEST` visits. One of a higher level
joins two of the level below, so only one stretch a level is open at a time.
"""

from typing import NamedTuple

import numpy as np

from driftband.kernels.checking.visits import (
    Room,
    Runs,
    limits,
    row_at,
    stretched,
    tally,
    time_of,
    visits_of,
)
from driftband.kernels.layout import offsets, record
from driftband.kernels.rounds import Events
from driftband.kernels.runtime.jit import inlined, kernel, subroutine

SHORTEST = 16
# This many neighbours are compared with each other. Further apart, longer stretches do better.
LAGS = 8

# Visits are weighted by their channel's gap, if each has its own. `times` count from the origin.
SUMS = record(first=(), last=(), count=(), slack=(), weight=(), times=(), bases=(), totals=())
FIRST, LAST, COUNT, SLACK, WEIGHT, TIMES, BASES, TOTALS = offsets(SUMS)
#: A target's bounds over one stretch. Of several notes, the one with the most `merit` is kept.
NOTE = record(merit=(), stream=(), channel=(), lower=(), upper=(), first=(), last=(), visits=())
#: A certified rate of rise or fall, from the start of one stretch to the end of another.
SPEED = record(rate=(), target=(), since=(), until=())
MERIT, *_ = offsets(NOTE)
RATE, TARGET, SINCE, UNTIL = offsets(SPEED)

# The kinds of note. BREACH is a stretch outside the allowed range. The others have a LOW and a
# HIGH stretch: in the present run, in the run where they are furthest apart, and among whole runs.
BREACH, EXTREMES, CHANGE, WHOLES = KINDS = range(4)
LOW, HIGH = RISE, FALL = range(2)


class Targets(NamedTuple):
    """What is bounded. Each array has an entry for every channel, or one that serves them all.

    Attributes
    ----------
    values
        Shape (channel, signal, score).
    lines
        Shape (channel, score, 5): its target, and the low and high base and gap of `band.lines`.
    allowed
        Shape (channel, target, 2): the range that the assumptions allow.
    """

    values: np.ndarray
    lines: np.ndarray
    allowed: np.ndarray


class Scan(NamedTuple):
    """A pass's settings, its working space and its results.

    Attributes
    ----------
    costs
        For each level, −log of the risk of one bound.
    sums
        Each level's open stretch.
    bounds, spans
        Each level's latest `LAGS` stretches: their targets' lower and upper bounds, and their
        mean and first times.
    notes
        Shape (kind, target, side, field).
    speeds
        Shape (run, rise or fall, field). If it is not empty, it replaces all notes but BREACH.
    """

    costs: np.ndarray
    exponent: float
    room: Room
    signals: np.ndarray
    sums: np.ndarray
    bounds: np.ndarray
    spans: np.ndarray
    notes: np.ndarray
    speeds: np.ndarray
    visits: np.ndarray


@kernel(_nrt=False)
def scan_runs(events: Events, runs: Runs, targets: Targets, scan: Scan) -> None:
    """Cut each run into stretches, and judge them all."""
    signals, sums = scan.signals, scan.sums[0]
    for run in range(len(runs.streams)):
        origin, stop = runs.origins[run], runs.edges[run + 1]
        start_time = time_of(events, row_at(runs, runs.edges[run]), origin)
        place, number = runs.edges[run], 0
        while place < stop:
            first = last = np.nan
            count = slack = weight = times = bases = 0.0
            while place < stop:
                row = row_at(runs, place)
                visits, time = visits_of(events, row), time_of(events, row, origin)
                signal, gap = np.float64(events.signal[row]), 1.0
                doubt = events.slack[row] if len(events.slack) else 0.0
                if visits + doubt > 0 and signal == signal:
                    if count >= SHORTEST and time != last:
                        break
                    if len(events.guess):
                        base, gap = events.guess[row], 1 - events.guess[row] - events.slip[row]
                        if gap < 0:
                            signal, base, gap = 1 - signal, 1 - base, -gap
                        bases += visits * base
                    tally(signals, signal, visits)
                    first, last = first if first == first else time, time
                    count, slack = count + visits, slack + doubt
                    weight += visits * gap
                    times += visits * gap * (time - start_time)
                place += 1
            if first == first:
                sums[FIRST], sums[LAST], sums[COUNT], sums[SLACK] = first, last, count, slack
                sums[WEIGHT], sums[TIMES], sums[BASES] = weight, times, bases
                scan.visits[run] += count
                _close(runs, targets, scan, run, number, place == stop)
                number += 1


@inlined
def _close(runs: Runs, targets: Targets, scan: Scan, run: int, number: int, is_last: bool) -> None:
    """Judge a run's stretch of level 0 with this `number`, and each longer one that it ends."""
    sums, signals = scan.sums, scan.signals
    values = targets.values[min(runs.channels[run], len(targets.values) - 1)]
    totals = sums[0, TOTALS:]
    for score in range(len(totals)):
        totals[score] = 0.0
    for signal in range(len(values)):
        visits = signals[signal]
        if visits > 0:
            signals[signal] = 0.0
            for score in range(len(totals)):
                totals[score] += visits * values[signal, score]
    for level in range(len(sums)):
        index = number >> level
        _judge(runs, targets, scan, run, level, index, is_last and index == 0)
        is_second = index & 1
        if is_last and index == 0:
            break
        for slot in range(LAST + 1, sums.shape[1]):
            sums[level + 1, slot] = sums[level, slot] + is_second * sums[level + 1, slot]
        sums[level + 1, LAST] = sums[level, LAST]
        if not is_second:
            sums[level + 1, FIRST] = sums[level, FIRST]
            if not is_last:
                break


@inlined
def _judge(
    runs: Runs, targets: Targets, scan: Scan, run: int, level: int, index: int, is_whole: bool
) -> None:
    channel, sums, notes = runs.channels[run], scan.sums[level], scan.notes
    lines = targets.lines[min(channel, len(targets.lines) - 1)]
    allowed = targets.allowed[min(channel, len(targets.allowed) - 1)]
    bounds = scan.bounds[level, index % LAGS]
    _bound(scan.room, lines, sums, scan.costs[level], bounds)
    stream = runs.streams[run]
    for target in range(len(allowed)):
        lower, upper = bounds[LOW, target], bounds[HIGH, target]
        seen = (stream, channel, lower, upper, sums[FIRST], sums[LAST], sums[COUNT])
        excess = max(lower, allowed[target, LOW]) - min(upper, allowed[target, HIGH])
        if excess * sums[COUNT] > notes[BREACH, target, LOW, MERIT]:
            _note(notes[BREACH, target, LOW], excess * sums[COUNT], seen)
        if lower > upper:  # the channel is wrong here, so this says nothing of the drift
            bounds[LOW, target], bounds[HIGH, target] = 0.0, 1.0
        elif not len(scan.speeds):
            for kind in (EXTREMES, WHOLES if is_whole else EXTREMES):
                if 1 - upper > notes[kind, target, LOW, MERIT]:
                    _note(notes[kind, target, LOW], 1 - upper, seen)
                if lower > notes[kind, target, HIGH, MERIT]:
                    _note(notes[kind, target, HIGH], lower, seen)
    if len(scan.speeds):
        _compare(scan, scan.speeds[run], level, index)
    elif is_whole:
        _keep_changes(notes)


@inlined
def _bound(
    room: Room, lines: np.ndarray, sums: np.ndarray, cost: float, bounds: np.ndarray
) -> None:
    count, weight, bases = sums[COUNT], sums[WEIGHT], sums[BASES]
    for target in range(bounds.shape[1]):
        bounds[LOW, target], bounds[HIGH, target] = 0.0, 1.0
    for score in range(len(lines)):
        target, low_gap, high_gap = int(lines[score, 0]), lines[score, 2], lines[score, 4]
        floor, ceiling = limits(room, sums[TOTALS + score], count, sums[SLACK], cost)
        if low_gap * weight > 0:
            lower = ((floor - lines[score, 1]) * count - bases) / (low_gap * weight)
            bounds[LOW, target] = max(bounds[LOW, target], lower)
        if high_gap * weight > 0:
            upper = ((ceiling - lines[score, 3]) * count - bases) / (high_gap * weight)
            bounds[HIGH, target] = min(bounds[HIGH, target], upper)


@subroutine
def _note(note: np.ndarray, merit: float, seen: tuple[float, ...]) -> None:
    note[MERIT], note[1], note[2], note[3], note[4], note[5], note[6], note[7] = (merit, *seen)


@inlined
def _compare(scan: Scan, speeds: np.ndarray, level: int, index: int) -> None:
    """Raise a run's `speeds` to what the latest stretch and those before it prove."""
    sums, bounds, spans, now = scan.sums[level], scan.bounds[level], scan.spans[level], index % LAGS
    spans[now, 0], spans[now, 1] = sums[TIMES] / sums[WEIGHT], sums[FIRST]
    for then in range(min(index + 1, LAGS)):
        for target in range(bounds.shape[2]):
            rise = bounds[now, LOW, target] - bounds[then, HIGH, target]
            fall = bounds[then, LOW, target] - bounds[now, HIGH, target]
            moved, side = max(rise, fall), RISE if rise > fall else FALL
            if moved > 0:
                rate = moved / stretched(spans[now, 0] - spans[then, 0], scan.exponent)
                if rate > speeds[side, RATE]:
                    speeds[side, RATE], speeds[side, TARGET] = rate, target
                    speeds[side, SINCE], speeds[side, UNTIL] = spans[then, 1], sums[LAST]


@inlined
def _keep_changes(notes: np.ndarray) -> None:
    """At the end of a run, keep its extremes if they are the furthest apart so far."""
    for target in range(notes.shape[1]):
        own, best = notes[EXTREMES, target], notes[CHANGE, target]
        if own[LOW, MERIT] + own[HIGH, MERIT] > best[LOW, MERIT] + best[HIGH, MERIT]:
            for field in range(own.shape[1]):
                best[LOW, field], best[HIGH, field] = own[LOW, field], own[HIGH, field]
        own[LOW, MERIT] = own[HIGH, MERIT] = 0.0
