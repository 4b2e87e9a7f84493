"""The opponent's estimated behaviour: stacked Bayesian mixtures, with EM over hidden cards.

A set's prediction is built in four stages, each leaning on the one before:

1. the *prior*: a mixture of the given policies;
2. the *long run*: the set's whole history, shrunk toward the prior;
3. the *recent* play: windows of the hand clock, each shrunk toward the long run. Some fade
   exponentially and some start afresh at a guessed change point;
4. the set's own choice between stage 3 and its fading windows, in case it drifts alone.

Stages 1 to 3 share their weights between all sets. Every window also measures how its *group*,
the sets that face the same move with the same legal actions, departs from the stage before, and
may pass that on.
"""

from typing import NamedTuple

import numpy as np

from driftband.kernels.runtime.jit import inlined, kernel
from driftband.kernels.runtime.simplex import project

# Window 0 is all history. Fading windows follow, longest memory first, and then the restarts.
FADING, RESTARTS = 16, 8
WINDOWS = 1 + FADING + RESTARTS
LONGEST_MEMORY = 2.0 ** (FADING + 1)

# How a window is shrunk: toward how many visits' worth, and whether the group's move counts.
STRENGTHS = (2.0, 16.0, 128.0, 4.0, 32.0, 256.0, 4096.0)
FIRST_GROUPED = 3
VARIANTS = len(STRENGTHS)
TRENDED = (1, 5, 6)

# The experts' columns. The prior's members come last, since their number varies.
LONG_RUN = 0
RECENT = LONG_RUN + VARIANTS
TRENDS = RECENT + VARIANTS * (WINDOWS - 1)
UNCHANGED = TRENDS + len(TRENDED) * FADING
MEMBERS = UNCHANGED + 1

# A group's rows of tallies: these three, then each action's residual, then each action's base.
VISITS, CROSS, SQUARE, GROUP_ROWS = 0, 1, 2, 3
_GROUP_STRENGTH, _RIDGE, _FLOOR = 6.0, 3.0, 1e-3
_SWEEPS, _ANCHOR_STRENGTH = 25, 4.0

# After n hands, about this ÷ n of the weight is handed back to all experts, and a change point
# has this ÷ n of a chance in each hand.
_SHARE, _HAZARD = 0.3, 0.3
# The prior chance that a set drifts alone.
ALONE = 0.03


class Tallies(NamedTuple):
    """Everything that is learned. A *unit* is a set or a group, and owns rows of `counts`."""

    counts: np.ndarray  # (rows, WINDOWS), as of the unit's last visit
    touched: np.ndarray  # (units,): the hand of that visit
    own_weights: np.ndarray  # (units, 1 + FADING): stage 4
    weights: np.ndarray  # (MEMBERS + members,): stages 1 to 3, each summing to 1
    restarts: np.ndarray  # (RESTARTS,): the hand after which each restart began
    leads: np.ndarray  # (FADING,): how far to extrapolate from each fading window
    clock: np.ndarray  # hands so far, and the hand of the next restart


class Layout(NamedTuple):
    """Where each set's numbers are."""

    set_of: np.ndarray  # (sequences,)
    sets: np.ndarray  # (sets, 6): first sequence, actions, unit, row, group's unit, group's row
    priors: np.ndarray  # (sequences, members)


class Views(NamedTuple):
    """What a hand can look like. A view has several explanations when cards stay hidden."""

    explanations: np.ndarray  # offsets, by view
    chance: np.ndarray  # by explanation
    moves: np.ndarray  # offsets into `sequences`, by explanation
    sequences: np.ndarray


@kernel(fastmath=True)
def learn_then_predict(
    tallies: Tallies,
    layout: Layout,
    views: Views,
    hands: np.ndarray,
    wanted: np.ndarray,
    behaviour: np.ndarray,
    most_moves: int,
    most_actions: int,
) -> None:
    """Learn from `hands` (numbers of views), then write the `wanted` sets into `behaviour`."""
    columns = len(tallies.weights)
    experts = np.empty((most_actions, columns))
    stages = np.empty((most_moves + 1, 4, most_actions))
    fading = np.empty((most_moves + 1, 2, WINDOWS))
    anchors = np.empty((most_actions + 3, WINDOWS))
    chances = np.empty((most_moves + 1, columns))
    finals = np.empty(most_moves + 1)
    products = np.empty((2, columns))
    for view in hands:
        first, last = views.explanations[view], views.explanations[view + 1]
        begin = views.moves[first]
        for move in range(views.moves[last] - begin):
            sequence = views.sequences[begin + move]
            place = layout.sets[layout.set_of[sequence]]
            _predict(tallies, layout.priors, place, experts, stages[move], fading[move], anchors)
            for column in range(columns):
                chances[move, column] = experts[sequence - place[0], column]
            finals[move] = stages[move, 3, sequence - place[0]]
        _learn(tallies, layout, views, view, stages, fading, chances, finals, products)
        _tick(tallies)
    for number in wanted:
        place = layout.sets[number]
        _predict(tallies, layout.priors, place, experts, stages[0], fading[0], anchors)
        for a in range(place[1]):
            behaviour[place[0] + a] = stages[0, 3, a]


@inlined
def _predict(
    tallies: Tallies,
    priors: np.ndarray,
    place: np.ndarray,
    experts: np.ndarray,
    stages: np.ndarray,
    fading: np.ndarray,
    anchors: np.ndarray,
) -> None:
    """Fill `experts` and `stages` for one set, and `fading` for it and its group."""
    first, size, unit, row, group_unit, group_row = place
    counts = tallies.counts[row : row + size]
    group = tallies.counts[group_row : group_row + GROUP_ROWS + 2 * size]
    weights, own = tallies.weights, tallies.own_weights[unit]
    _fade(tallies, unit, fading[0])
    _fade(tallies, group_unit, fading[1])
    for a in range(size):
        members = experts[a, MEMBERS:]
        for member in range(len(members)):
            members[member] = priors[first + a, member]
        stages[0, a] = _dot(members, weights[MEMBERS:])
    _shrink(counts, group, fading, stages[0], 0, 1, anchors, experts, LONG_RUN)
    for a in range(size):
        stages[1, a] = _dot(experts[a, LONG_RUN:RECENT], weights[LONG_RUN:RECENT])
        experts[a, UNCHANGED] = stages[1, a]
    _shrink(counts, group, fading, stages[1], 1, WINDOWS - 1, anchors, experts, RECENT)
    _extrapolate(experts, size, tallies.leads, anchors[0])
    for a in range(size):
        stages[2, a] = _dot(experts[a, RECENT:MEMBERS], weights[RECENT:MEMBERS])
        stages[3, a] = own[0] * stages[2, a] + _dot(own[1:], experts[a, RECENT:])


@inlined
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@inlined
def _fade(tallies: Tallies, unit: int, factors: np.ndarray) -> None:
    """How much of each window is left since the unit's last visit."""
    touched = tallies.touched[unit]
    factors[0] = 1.0
    factor = np.exp((touched - tallies.clock[0] - 1) / LONGEST_MEMORY)
    for w in range(FADING):
        factors[1 + w] = factor
        factor = factor * factor if factor > 1e-9 else 0.0
    for w in range(RESTARTS):
        factors[1 + FADING + w] = touched > tallies.restarts[w]


@inlined
def _shrink(
    counts: np.ndarray,
    group: np.ndarray,
    fading: np.ndarray,
    base: np.ndarray,
    start: int,
    windows: int,
    anchors: np.ndarray,
    experts: np.ndarray,
    column: int,
) -> None:
    """Each variant's prediction, for the windows from `start`.

    The group's move is a ridge regression of its actions on their `base` predictions: a shift for
    each action, and one slope.
    """
    size, own, shared = len(counts), fading[0, start:], fading[1, start:]
    slope, scale, visits = anchors[-1], anchors[-2], anchors[-3]
    seen, cross, square = group[VISITS, start:], group[CROSS, start:], group[SQUARE, start:]
    for w in range(windows):
        slope[w], scale[w], visits[w] = 0.0, 0.0, 0.0
    for a in range(size):
        residuals, bases = group[GROUP_ROWS + a, start:], group[GROUP_ROWS + size + a, start:]
        tally = counts[a, start:]
        for w in range(windows):
            slope[w] += residuals[w] * bases[w]
            scale[w] += bases[w] * bases[w]
            visits[w] += tally[w] * own[w]
    for w in range(windows):
        each = shared[w] / (seen[w] * shared[w] + _GROUP_STRENGTH)
        spread = (square[w] - scale[w] * each) * shared[w] + _RIDGE
        slope[w] = max((cross[w] - slope[w] * each) * shared[w] / spread, -1.0)
        anchors[-2, w] = each
    for a in range(size):
        residuals, bases = group[GROUP_ROWS + a, start:], group[GROUP_ROWS + size + a, start:]
        for w in range(windows):
            shift = (residuals[w] - slope[w] * bases[w]) * scale[w]
            anchors[a, w] = max(base[a] * (1 + slope[w]) + shift, _FLOOR)
    _normalise(anchors, size, 0, windows, scale)
    for variant in range(VARIANTS):
        strength, grouped = STRENGTHS[variant], variant >= FIRST_GROUPED
        for w in range(windows):
            scale[w] = 1 / (visits[w] + strength)
        for a in range(size):
            out, tally = experts[a, column + variant * windows :], counts[a, start:]
            for w in range(windows):
                anchor = anchors[a, w] if grouped else base[a]
                out[w] = (tally[w] * own[w] + strength * anchor) * scale[w]


@inlined
def _normalise(rows: np.ndarray, size: int, start: int, count: int, totals: np.ndarray) -> None:
    for w in range(count):
        totals[w] = 0.0
    for a in range(size):
        row = rows[a, start:]
        for w in range(count):
            totals[w] += row[w]
    for w in range(count):
        totals[w] = 1 / totals[w]
    for a in range(size):
        row = rows[a, start:]
        for w in range(count):
            row[w] *= totals[w]


@inlined
def _extrapolate(experts: np.ndarray, size: int, leads: np.ndarray, totals: np.ndarray) -> None:
    """Trend followers: the line through two neighbouring windows, continued to now."""
    for i in range(len(TRENDED)):
        column = TRENDS + i * FADING
        for a in range(size):
            out, source = experts[a, column:], experts[a, RECENT + TRENDED[i] * (WINDOWS - 1) :]
            out[0] = source[0]
            for w in range(1, FADING):
                out[w] = max(source[w] + leads[w] * (source[w] - source[w - 1]), source[w] / 2)
        _normalise(experts, size, column, FADING, totals)


@inlined
def _learn(
    tallies: Tallies,
    layout: Layout,
    views: Views,
    view: int,
    stages: np.ndarray,
    fading: np.ndarray,
    chances: np.ndarray,
    finals: np.ndarray,
    products: np.ndarray,
) -> None:
    """Share one hand between its explanations, and score every expert on what was seen."""
    first, last = views.explanations[view], views.explanations[view + 1]
    begin, columns = views.moves[first], len(tallies.weights)
    likelihood, product = products[0], products[1]
    for column in range(columns):
        likelihood[column] = 0.0
    total = 0.0
    for e in range(first, last):
        moves = range(views.moves[e] - begin, views.moves[e + 1] - begin)
        share = views.chance[e]
        for column in range(columns):
            product[column] = share
        for move in moves:
            share *= finals[move]
            # A hand with one explanation can be long, so its likelihood is kept near 1.
            scale = 1 / finals[move] if last - first == 1 else 1.0
            for column in range(columns):
                product[column] *= chances[move, column] * scale
        for move in moves:
            finals[move] = share
        total += share
        for column in range(columns):
            likelihood[column] += product[column]
    for move in range(views.moves[last] - begin):
        sequence = views.sequences[begin + move]
        place = layout.sets[layout.set_of[sequence]]
        share = finals[move] / total if last - first > 1 else 1.0
        _count(
            tallies, place, sequence - place[0], share, stages[move], fading[move], chances[move]
        )
    rate = _SHARE / (tallies.clock[0] + 10)
    _reweigh(tallies.weights[LONG_RUN:RECENT], likelihood[LONG_RUN:RECENT], rate)
    _reweigh(tallies.weights[RECENT:MEMBERS], likelihood[RECENT:MEMBERS], rate)
    _reweigh(tallies.weights[MEMBERS:], likelihood[MEMBERS:], rate)


@inlined
def _reweigh(weights: np.ndarray, likelihood: np.ndarray, rate: float) -> None:
    """Bayes' rule, with a share `rate` handed back to every expert alike."""
    total = _dot(weights, likelihood)
    if 1e-200 < total < 1e200:
        scale, floor = (1 - rate) / total, rate / len(weights)
        for i in range(len(weights)):
            weights[i] = weights[i] * likelihood[i] * scale + floor


@inlined
def _count(
    tallies: Tallies,
    place: np.ndarray,
    action: int,
    share: float,
    stages: np.ndarray,
    fading: np.ndarray,
    chances: np.ndarray,
) -> None:
    """Add `share` of a visit to a set and its group."""
    _, size, unit, row, group_unit, group_row = place
    counts = tallies.counts[row : row + size]
    group = tallies.counts[group_row : group_row + GROUP_ROWS + 2 * size]
    _age(tallies, unit, counts, fading[0])
    _age(tallies, group_unit, group, fading[1])
    prior, long_run = stages[0, :size], stages[1, :size]
    squares = _dot(prior, prior), _dot(long_run, long_run)
    _add(counts[action], share, 1.0, 1.0)
    _add(group[VISITS], share, 1.0, 1.0)
    _add(group[CROSS], share, prior[action] - squares[0], long_run[action] - squares[1])
    _add(group[SQUARE], share, squares[0], squares[1])
    visits = 0.0
    for a in range(size):
        _add(group[GROUP_ROWS + a], share, (a == action) - prior[a], (a == action) - long_run[a])
        _add(group[GROUP_ROWS + size + a], share, prior[a], long_run[a])
        visits += counts[a, 0]
    own, rate = tallies.own_weights[unit], share / (visits + 10)
    kept, gain = (1 - rate) * (1 - share), (1 - rate) * share / stages[3, action]
    own[0] = own[0] * (kept + gain * stages[2, action]) + rate * (1 - ALONE)
    total = own[0]
    for w in range(FADING):
        own[1 + w] = own[1 + w] * (kept + gain * chances[RECENT + w]) + rate * ALONE / FADING
        total += own[1 + w]
    for w in range(1 + FADING):
        own[w] /= total


@inlined
def _age(tallies: Tallies, unit: int, rows: np.ndarray, factors: np.ndarray) -> None:
    if tallies.touched[unit] <= tallies.clock[0]:
        tallies.touched[unit] = tallies.clock[0] + 1
        for row in range(len(rows)):
            for w in range(WINDOWS):
                value = rows[row, w] * factors[w]
                rows[row, w] = value if abs(value) > 1e-30 else 0.0


@inlined
def _add(row: np.ndarray, share: float, to_history: float, to_others: float) -> None:
    for w in range(WINDOWS):
        row[w] += share * (to_others if w else to_history)


@inlined
def _tick(tallies: Tallies) -> None:
    """End a hand. Now and then, the least likely restart begins again from here."""
    clock, weights = tallies.clock, tallies.weights[RECENT:MEMBERS]
    clock[0] += 1
    if clock[0] < clock[1]:
        return
    gap = min(8 + clock[0] // 512, 128)
    clock[1] += gap
    older = 0.0
    for w in range(FADING):
        memory = LONGEST_MEMORY / 2**w
        age = memory - clock[0] / np.expm1(min(clock[0] / memory, 50.0))
        tallies.leads[w] = min(age / (older - age), 8.0) if older > age else 0.0
        older = age
    weakest, least = 0, 2.0
    for restart in range(RESTARTS):
        weight = 0.0
        for variant in range(VARIANTS):
            weight += weights[variant * (WINDOWS - 1) + FADING + restart]
        if weight < least:
            weakest, least = restart, weight
    tallies.restarts[weakest] = clock[0]
    fresh = _HAZARD * gap / (clock[0] + 100)
    for variant in range(VARIANTS):
        weights[variant * (WINDOWS - 1) + FADING + weakest] = fresh / VARIANTS
    scale = 1 / (1 - least + fresh)
    for i in range(len(weights)):
        weights[i] *= scale


@kernel
def reconsider(
    totals: np.ndarray, starts: np.ndarray, views: Views, seen: np.ndarray, anchor: np.ndarray
) -> None:
    """Batch EM: share all the hands `seen` of each view between its explanations afresh.

    `totals` has each sequence's count, and is updated in place. Hands that were shared out as they
    came carry the errors of the early estimates, which fade slowly when much is hidden.
    """
    behaviour, odds = np.empty(len(totals)), np.empty(len(views.chance))
    for _ in range(_SWEEPS):
        for i in range(len(starts) - 1):
            visits = _ANCHOR_STRENGTH
            for s in range(starts[i], starts[i + 1]):
                visits += totals[s]
            for s in range(starts[i], starts[i + 1]):
                behaviour[s] = (totals[s] + _ANCHOR_STRENGTH * anchor[s]) / visits
                totals[s] = 0.0
        for view in range(len(seen)):
            if seen[view] == 0:
                continue
            total = 0.0
            for e in range(views.explanations[view], views.explanations[view + 1]):
                odds[e] = views.chance[e]
                for move in range(views.moves[e], views.moves[e + 1]):
                    odds[e] *= behaviour[views.sequences[move]]
                total += odds[e]
            for e in range(views.explanations[view], views.explanations[view + 1]):
                for move in range(views.moves[e], views.moves[e + 1]):
                    totals[views.sequences[move]] += seen[view] * odds[e] / total


@kernel
def project_sets(
    values: np.ndarray, starts: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> None:
    """Move each set's values, in place, to the nearest distribution within the limits."""
    for i in range(len(starts) - 1):
        span = slice(starts[i], starts[i + 1])
        project(values[span], lower[span], upper[span])
