"""One set's prediction, built in four stages, each leaning on the one before.

1. The *prior*: a mixture of the given policies.
2. The *long run*: the set's whole history, shrunk toward the prior.
3. The *recent* play: windows of the hand clock, each shrunk toward the long run. Some fade
   exponentially and some start afresh at a guessed change point.
4. The *final* one: the set's own choice between stage 3 and its fading windows, in case it drifts
   alone.

Stages 1 to 3 share their weights between all sets. Every window also measures how its *group*,
the sets that face the same move with the same legal actions, departs from the stage before, and
may pass that on. In loops, `a` is an action and `w` a window.
"""

import numpy as np

from driftband.kernels.game import layout as index
from driftband.kernels.game.layout import Layout, Place, Scratch, Tallies
from driftband.kernels.game.mixture import dot
from driftband.kernels.runtime.jit import inlined

_RIDGE, _LEAST_ANCHOR = 3.0, 1e-3


@inlined
def predict(tallies: Tallies, layout: Layout, number: int, scratch: Scratch, move: int) -> None:
    """Fill in the experts for set `number`, and the stages and fading of `move`."""
    place, weights = index.place_of(tallies, layout, number), tallies.weights
    experts, own_weights = scratch.experts, tallies.own_weights[place.unit]
    prior, long_run, recent, final = scratch.stages[move]
    _fade(tallies, place.unit, scratch.set_fading[move])
    _fade(tallies, place.group_unit, scratch.group_fading[move])
    for a in range(place.actions):
        members = experts[a, index.MEMBERS :]
        for member in range(len(members)):
            members[member] = layout.priors[place.first_sequence + a, member]
        prior[a] = dot(members, weights[index.MEMBERS :])
    _shrink(place, scratch, move, prior, 0, 1)
    for a in range(place.actions):
        long_run[a] = dot(experts[a, : index.RECENT], weights[: index.RECENT])
        experts[a, index.UNCHANGED] = long_run[a]
    _shrink(place, scratch, move, long_run, 1, index.RECENT_WINDOWS)
    _extrapolate(scratch, place.actions, tallies.leads)
    for a in range(place.actions):
        recent[a] = dot(
            experts[a, index.RECENT : index.MEMBERS], weights[index.RECENT : index.MEMBERS]
        )
        final[a] = own_weights[0] * recent[a] + dot(own_weights[1:], experts[a, index.RECENT :])


@inlined
def _fade(tallies: Tallies, unit: int, factors: np.ndarray) -> None:
    """How much of each window is left since the unit's last visit."""
    touched = tallies.touched[unit]
    factors[0] = 1.0
    factor = np.exp((touched - tallies.clock[index.HANDS] - 1) / index.LONGEST_MEMORY)
    for w in range(index.FADING):
        factors[1 + w] = factor
        factor = factor * factor if factor > 1e-9 else 0.0
    for w in range(index.RESTARTS):
        factors[1 + index.FADING + w] = touched > tallies.restarts[w]


@inlined
def _shrink(
    place: Place, scratch: Scratch, move: int, base: np.ndarray, start: int, windows: int
) -> None:
    """Each variant's prediction for the windows from `start`, shrunk toward the stage `base`."""
    _move_with_group(place, scratch, move, base, start, windows)
    visits, scale = scratch.by_window[0], scratch.by_window[1]
    left = scratch.set_fading[move, start:]
    visits[:windows] = 0.0
    for a in range(place.actions):
        counts = place.counts[a, start:]
        for w in range(windows):
            visits[w] += counts[w] * left[w]
    for variant in range(index.VARIANTS):
        strength, grouped = index.STRENGTHS[variant], variant >= index.FIRST_GROUPED
        column = (index.RECENT if start else index.LONG_RUN) + variant * windows
        for w in range(windows):
            scale[w] = 1 / (visits[w] + strength)
        for a in range(place.actions):
            experts, counts = scratch.experts[a, column:], place.counts[a, start:]
            for w in range(windows):
                anchor = scratch.anchors[a, w] if grouped else base[a]
                experts[w] = (counts[w] * left[w] + strength * anchor) * scale[w]


@inlined
def _move_with_group(
    place: Place, scratch: Scratch, move: int, base: np.ndarray, start: int, windows: int
) -> None:
    """Fill in the anchors: `base`, moved as the group has moved in each window.

    The group's move is a ridge regression of its actions on their `base` predictions: a shift for
    each action, and one slope.
    """
    group, left = place.group, scratch.group_fading[move, start:]
    visits = group[index.VISITS, start:]
    cross, square = group[index.CROSS, start:], group[index.SQUARE, start:]
    residual_rows, base_rows = group[index.GROUP_ROWS :], group[index.GROUP_ROWS + place.actions :]
    cross_of_sums, square_of_sums = scratch.by_window[0], scratch.by_window[1]
    slope, per_visit = scratch.by_window[2], scratch.by_window[3]
    cross_of_sums[:windows] = square_of_sums[:windows] = 0.0
    for a in range(place.actions):
        residuals, bases = residual_rows[a, start:], base_rows[a, start:]
        for w in range(windows):
            cross_of_sums[w] += residuals[w] * bases[w]
            square_of_sums[w] += bases[w] * bases[w]
    for w in range(windows):
        per_visit[w] = left[w] / (visits[w] * left[w] + index.GROUP_STRENGTH)
        spread = (square[w] - square_of_sums[w] * per_visit[w]) * left[w] + _RIDGE
        slope[w] = max((cross[w] - cross_of_sums[w] * per_visit[w]) * left[w] / spread, -1.0)
    for a in range(place.actions):
        residuals, bases = residual_rows[a, start:], base_rows[a, start:]
        for w in range(windows):
            shift = (residuals[w] - slope[w] * bases[w]) * per_visit[w]
            scratch.anchors[a, w] = max(base[a] * (1 + slope[w]) + shift, _LEAST_ANCHOR)
    _normalise(scratch.anchors[: place.actions], 0, scratch.by_window[0, :windows])


@inlined
def _extrapolate(scratch: Scratch, actions: int, leads: np.ndarray) -> None:
    """Trend followers: the line through two neighbouring windows, continued to now."""
    for i, variant in enumerate(index.TRENDED):
        column = index.TRENDS + i * index.FADING
        for a in range(actions):
            trends = scratch.experts[a, column:]
            levels = scratch.experts[a, index.RECENT + variant * index.RECENT_WINDOWS :]
            trends[0] = levels[0]
            for w in range(1, index.FADING):
                trends[w] = max(levels[w] + leads[w] * (levels[w] - levels[w - 1]), levels[w] / 2)
        _normalise(scratch.experts[:actions], column, scratch.by_window[0, : index.FADING])


@inlined
def _normalise(rows: np.ndarray, start: int, scales: np.ndarray) -> None:
    """Make the columns from `start` sum to 1: as many as `scales` has room for."""
    scales[:] = 0.0
    for a in range(len(rows)):
        row = rows[a, start:]
        for w in range(len(scales)):
            scales[w] += row[w]
    for w in range(len(scales)):
        scales[w] = 1 / scales[w]
    for a in range(len(rows)):
        row = rows[a, start:]
        for w in range(len(scales)):
            row[w] *= scales[w]
