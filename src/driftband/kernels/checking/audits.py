"""Tally the signals of audited and of unaudited visits, beside those of the visits around them."""

from typing import NamedTuple

import numpy as np

from driftband.kernels.checking.visits import (
    Runs,
    round_end,
    row_at,
    stretched,
    tally,
    time_of,
    visits_of,
)
from driftband.kernels.rounds import Events
from driftband.kernels.runtime.jit import inlined, kernel


class Tallies(NamedTuple):
    """Each array's first index is 1 for audited visits and 0 for the others.

    Attributes
    ----------
    shared, expected
        In rounds that have visits of both kinds: their signals, and the signals that a random
        sample of each round would have on average.
    alone, following
        Among rounds of one visit: their signals, and the signals of the next such visits.
    unpaired
        How many of those visits are left out, as the last of their stream.
    allowance
        How far the totals of `alone` and `following` may differ in expectation.
    """

    shared: np.ndarray
    expected: np.ndarray
    alone: np.ndarray
    following: np.ndarray
    unpaired: np.ndarray
    allowance: np.ndarray


@kernel(_nrt=False)
def tally_audits(
    events: Events, truth: np.ndarray, runs: Runs, drift: float, exponent: float, tallies: Tallies
) -> None:
    """Go through all the rounds. A visit is audited unless its `truth` is NaN."""
    for run in range(len(runs.streams)):
        start, stop = runs.edges[run], runs.edges[run + 1]
        kind, signal, time = -1, 0.0, 0.0  # of the latest round of one visit
        pairs = audited_pairs = moved = audited_moved = 0.0
        while start < stop:
            end = round_end(events, runs, start, stop)
            size, audited, row = 0.0, 0.0, row_at(runs, start)
            for place in range(start, end):
                visits = visits_of(events, row_at(runs, place))
                if visits > 0:
                    row, size = row_at(runs, place), size + visits
                    audited += visits * (truth[row] == truth[row])
            if size == 1:
                now, following = time_of(events, row, runs.origins[run]), events.signal[row]
                if kind >= 0:
                    tally(tallies.alone[kind], signal, 1.0)
                    tally(tallies.following[kind], np.float64(following), 1.0)
                    step = min(drift * stretched(now - time, exponent), 1.0)
                    pairs, audited_pairs = pairs + 1, audited_pairs + kind
                    moved, audited_moved = moved + step, audited_moved + kind * step
                kind, signal, time = int(audited), np.float64(following), now
            elif 0 < audited < size:
                _tally_round(events, truth, runs, start, end, audited / size, tallies)
            start = end
        if kind >= 0:
            tallies.unpaired[kind] += 1
        if pairs:
            tallies.allowance[0] += max(1 - audited_pairs / pairs, moved - audited_moved)
            tallies.allowance[1] += max(audited_pairs / pairs, audited_moved)


@inlined
def _tally_round(
    events: Events,
    truth: np.ndarray,
    runs: Runs,
    start: int,
    end: int,
    share: float,
    tallies: Tallies,
) -> None:
    for place in range(start, end):
        row = row_at(runs, place)
        visits = visits_of(events, row)
        if visits > 0:
            signal = np.float64(events.signal[row])
            tally(tallies.shared[int(truth[row] == truth[row])], signal, visits)
            tally(tallies.expected[0], signal, visits * (1 - share))
            tally(tallies.expected[1], signal, visits * share)
