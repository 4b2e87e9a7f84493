"""What one hand teaches: counts for its sets and groups, and new weights for the experts."""

import numpy as np

from driftband.kernels.game import layout as index
from driftband.kernels.game.layout import Layout, Place, Scratch, Tallies, Views
from driftband.kernels.game.mixture import dot, reweigh
from driftband.kernels.runtime.jit import inlined

# After n hands, about this ÷ n of the weight is handed back to all experts, and a change point
# has this ÷ n of a chance in each hand.
_SHARE, _HAZARD = 0.3, 0.3


@inlined
def learn(tallies: Tallies, layout: Layout, views: Views, view: int, scratch: Scratch) -> None:
    """Share a predicted hand between its explanations, and score every expert on what was seen."""
    first, last = views.explanations[view], views.explanations[view + 1]
    offset, is_ambiguous = views.moves[first], last - first > 1
    likelihood, product = scratch.by_expert[0], scratch.by_expert[1]
    likelihood[:] = total_odds = 0.0
    for explanation in range(first, last):
        moves = range(views.moves[explanation] - offset, views.moves[explanation + 1] - offset)
        product[:] = odds = views.chance[explanation]
        for move in moves:
            odds *= scratch.final_chances[move]
            # A hand with one explanation can be long, so its likelihood is kept near 1.
            scale = 1.0 if is_ambiguous else 1 / scratch.final_chances[move]
            for expert in range(len(product)):
                product[expert] *= scratch.expert_chances[move, expert] * scale
        scratch.odds[moves.start : moves.stop] = odds
        total_odds += odds
        for expert in range(len(product)):
            likelihood[expert] += product[expert]
    for move, sequence in enumerate(views.sequences[offset : views.moves[last]]):
        place = index.place_of(tallies, layout, layout.set_of[sequence])
        action = sequence - place.first_sequence
        share = scratch.odds[move] / total_odds if is_ambiguous else 1.0
        _age(tallies, place.unit, place.counts, scratch.set_fading[move])
        _age(tallies, place.group_unit, place.group, scratch.group_fading[move])
        _count(place, action, share, scratch.stages[move])
        _reweigh_own(tallies.own_weights[place.unit], place, action, share, scratch, move)
    rate = _SHARE / (tallies.clock[index.HANDS] + 10)
    edges = index.LONG_RUN, index.RECENT, index.MEMBERS, len(likelihood)
    for stage in range(len(edges) - 1):
        start, stop = edges[stage], edges[stage + 1]
        reweigh(tallies.weights[start:stop], likelihood[start:stop], rate)
    _end_hand(tallies)


@inlined
def _age(tallies: Tallies, unit: int, rows: np.ndarray, fading: np.ndarray) -> None:
    """Bring a unit's counts up to this hand, once."""
    if tallies.touched[unit] <= tallies.clock[index.HANDS]:
        tallies.touched[unit] = tallies.clock[index.HANDS] + 1
        for row in range(len(rows)):
            for w in range(index.WINDOWS):
                value = rows[row, w] * fading[w]
                rows[row, w] = value if abs(value) > 1e-30 else 0.0


@inlined
def _count(place: Place, action: int, share: float, stages: np.ndarray) -> None:
    """Add `share` of a visit to a set and its group."""
    group, actions = place.group, place.actions
    prior, long_run = stages[index.PRIOR_STAGE, :actions], stages[index.LONG_RUN_STAGE, :actions]
    squares = dot(prior, prior), dot(long_run, long_run)
    _add(place.counts[action], share, 1.0, 1.0)
    _add(group[index.VISITS], share, 1.0, 1.0)
    _add(group[index.CROSS], share, prior[action] - squares[0], long_run[action] - squares[1])
    _add(group[index.SQUARE], share, squares[0], squares[1])
    for a in range(actions):
        taken = a == action
        _add(group[index.GROUP_ROWS + a], share, taken - prior[a], taken - long_run[a])
        _add(group[index.GROUP_ROWS + actions + a], share, prior[a], long_run[a])


@inlined
def _add(row: np.ndarray, share: float, to_history: float, to_recent: float) -> None:
    for w in range(index.WINDOWS):
        row[w] += share * (to_recent if w else to_history)


@inlined
def _reweigh_own(
    weights: np.ndarray, place: Place, action: int, share: float, scratch: Scratch, move: int
) -> None:
    """Bayes' rule for a set's final stage, on `share` of a visit."""
    stages, chances = scratch.stages[move], scratch.expert_chances[move, index.RECENT :]
    rate = share / (place.counts[:, 0].sum() + 10)
    kept, gain = (1 - rate) * (1 - share), (1 - rate) * share / stages[index.FINAL_STAGE, action]
    shared_chance = stages[index.RECENT_STAGE, action]
    total = weights[0] = weights[0] * (kept + gain * shared_chance) + rate * (1 - index.ALONE)
    floor = rate * index.ALONE / index.FADING
    for w in range(index.FADING):
        weights[1 + w] = weights[1 + w] * (kept + gain * chances[w]) + floor
        total += weights[1 + w]
    for w in range(1 + index.FADING):
        weights[w] /= total


@inlined
def _end_hand(tallies: Tallies) -> None:
    """Now and then, the trends are set afresh and the least likely restart begins again."""
    clock, weights = tallies.clock, tallies.weights[index.RECENT : index.MEMBERS]
    hands = clock[index.HANDS] = clock[index.HANDS] + 1
    if hands < clock[index.NEXT_RESTART]:
        return
    gap = min(8 + hands // 512, 128)
    clock[index.NEXT_RESTART] += gap
    older_age = 0.0
    for w in range(index.FADING):
        memory = index.LONGEST_MEMORY / 2**w
        mean_age = memory - hands / np.expm1(min(hands / memory, 50.0))
        lead = mean_age / (older_age - mean_age) if older_age > mean_age else 0.0
        tallies.leads[w], older_age = min(lead, 8.0), mean_age
    variants = weights[: index.TRENDS - index.RECENT]
    weakest, least = 0, 2.0
    for restart in range(index.RESTARTS):
        weight = variants[index.FADING + restart :: index.RECENT_WINDOWS].sum()
        if weight < least:
            weakest, least = restart, weight
    tallies.restarts[weakest] = hands
    fresh = _HAZARD * gap / (hands + 100)
    variants[index.FADING + weakest :: index.RECENT_WINDOWS] = fresh / index.VARIANTS
    scale = 1 / (1 - least + fresh)
    for i in range(len(weights)):
        weights[i] *= scale
