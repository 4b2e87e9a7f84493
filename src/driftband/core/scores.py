"""Scores: functions of the signal whose mean bounds the probability of a set of actions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from driftband.core.channel import Channel, Matrix

# What a unit of a score's range costs in bias, for a set that is not identified.
_NOISE_PRICE = 0.02
_MOST_CORNERS = 16
Line = tuple[float, float]
Candidate = tuple[Matrix, bool, bool]  # values, and whether they bound from below and from above
OFF: Line = (0.0, 0.0)


@dataclass(frozen=True)
class Score:
    """A value in [0, 1] for each signal, and lines (g, ρ) that enclose its mean.

    With θ the set's probability, the mean is at most g + ρθ for `low`, which so bounds θ from
    below, and at least g + ρθ for `high`. A line with ρ = 0 bounds nothing.
    """

    values: Matrix
    low: Line
    high: Line


def scores_for(
    channel: Channel,
    members: Matrix,
    limits: tuple[Matrix, Matrix],
    chosen: Iterable[Candidate] = (),
) -> Iterator[Score]:
    """The scores that bound the set of actions marked in `members`: those `chosen`, or the best.

    The lines are worked out afresh from each score and the worst matrix within `limits`, so they
    hold however the score was found.
    """
    inside = members > 0
    for raw, bounds_low, bounds_high in chosen or _candidates(channel, members):
        values = np.round((raw - raw.min()) / np.ptp(raw), 12)
        most = _greatest_means(values, *limits)
        least = -_greatest_means(-values, *limits)
        low = _line(most[~inside].max(), most[inside].max()) if bounds_low else OFF
        high = _line(least[~inside].min(), least[inside].min()) if bounds_high else OFF
        yield Score(values, low, high)


def _line(outside: float, inside: float) -> Line:
    return (outside, inside - outside) if inside > outside + 1e-12 else OFF


def _greatest_means(values: Matrix, low: Matrix, high: Matrix) -> Matrix:
    """For each action, the score's greatest mean over the columns that the limits allow."""
    if low is high:
        return values @ low
    order = np.argsort(-values)
    spare = np.maximum(1 - low.sum(axis=0), 0)
    filled = np.minimum(np.cumsum((high - low)[order], axis=0), spare)
    return values @ low + values[order] @ np.diff(filled, axis=0, prepend=0)


def _candidates(channel: Channel, members: Matrix) -> Iterator[Candidate]:
    matrix = channel.matrix
    signals, actions = matrix.shape
    if signals == actions == channel.rank:
        yield members @ channel.pseudoinverse, True, True
    elif channel.determines(members):
        yield next(_solve(matrix, members, members, np.zeros((1, signals)))), True, True
    else:
        # The identified range is piecewise linear, so each side takes the scores that are best
        # at several distributions.
        for wanted, sign in ((members, 1), (1 - members, -1)):
            corners = np.eye(actions)[: actions * (actions <= _MOST_CORNERS)]
            peaks = np.vstack([np.full(actions, 1 / actions), wanted / wanted.sum(), corners])
            rates = (0.9 * peaks + 0.1 / actions) @ matrix.T
            found = np.array(list(_solve(matrix, np.full(actions, -np.inf), wanted, rates)))
            for raw in np.unique(found.round(9), axis=0):
                if np.ptp(raw) > 1e-6:
                    yield sign * raw, sign > 0, sign < 0


def _solve(matrix: Matrix, least: Matrix, most: Matrix, rates: Matrix) -> Iterator[Matrix]:
    """For each row q of `rates`, maximise q·z less a price on z's range, with z·B within limits.

    The variables are z less its minimum, then that minimum, then the range.
    """
    import highspy

    signals, actions = matrix.shape
    rows = np.block(
        [
            [matrix.T, np.ones((actions, 1)), np.zeros((actions, 1))],
            [np.eye(signals), np.zeros((signals, 1)), -np.ones((signals, 1))],
        ]
    )
    solver = highspy.Highs()
    solver.silent()
    floors = np.r_[np.zeros(signals), -np.inf, 0]
    solver.addVars(len(floors), floors, np.full(len(floors), np.inf))
    row, column = np.nonzero(rows)
    lows, highs = np.r_[least, np.full(signals, -np.inf)], np.r_[most, np.zeros(signals)]
    starts = np.searchsorted(row, np.arange(len(rows)))
    solver.addRows(len(rows), lows, highs, len(row), starts, column, rows[row, column])
    for rate in rates:
        costs = np.r_[-rate, -rate.sum(), _NOISE_PRICE]
        solver.changeColsCost(len(costs), np.arange(len(costs)), costs)
        solver.run()
        solution = np.array(solver.getSolution().col_value)
        yield solution[:signals] + solution[signals]
