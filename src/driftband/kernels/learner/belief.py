"""Mastery as a posterior over the log odds of a right answer on a skill's average item.

A student on a skill is in one of four regimes: still, moving slowly, moving fast, or about to learn
suddenly. With each answer some weight settles into the still regime, so the posterior narrows while
the answers stay alike, and a little leaps to anywhere, so it follows a student who changes.
Throughout, `belief` is an offset into `states`, and `part` one into a regime's weights.
"""

import math

import numpy as np

from driftband.kernels.forecast.elementary import exp, log
from driftband.kernels.learner.arrays import Floats
from driftband.kernels.learner.layout import (
    BELIEF,
    DYNAMICS,
    GRID,
    LATEST_SCORES,
    REGIME,
    SIZE,
    SKILL,
    WORK,
)
from driftband.kernels.runtime.jit import inlined, subroutine
from driftband.kernels.runtime.lanes import SLOTS, Lanes, greater, lesser, load, pack, store, total

_LOG_ODDS = GRID.lowest + GRID.step * np.arange(GRID.points)


def _bell(mean: float, spread: float) -> Floats:
    curve = np.exp(-0.5 * ((_LOG_ODDS - mean) / spread) ** 2)
    return curve / curve.sum()


_PACKED_LOG_ODDS, _PACKED_ODDS = pack(_LOG_ODDS), pack(np.exp(_LOG_ODDS))
# Where a leap, sudden learning and forgetting lead, and where a novice starts.
_ANYWHERE, _LEARNED, _FORGOTTEN = pack(_bell(0.3, 2.0)), pack(_bell(2.0, 1.0)), _bell(0.0, 1.3)
_NOVICE = pack(_bell(-3.2, 0.8))
# Row n is 1 where a move of n slots, which is 2n points, stays on the grid.
_CAN_FALL = pack(np.arange(GRID.points) >= 2 * np.arange(GRID.margin + 1)[:, None])
_CAN_RISE = pack(np.arange(GRID.points)[::-1] >= 2 * np.arange(GRID.margin + 1)[:, None])
# For the slow and the fast regime: the variance of an answer's step, and the share of the gain.
_VARIANCES, _GAINS = (0.015, 0.25), (1.0, 1.5)
_SUDDEN_CHANCE = 0.12
# Anyone can slip or be lucky, so no score is less likely than this, and one slip is no leap.
_FLUKE = 0.04
# A share of students start far from where their class and their other skills would put them.
_OUTLIERS = 0.04
# The spread of the start is never less than this, however alike the fitted students were.
_LEAST_SPREAD = 0.6
# Added to each skill's own gains, which leave out what the traces explain.
_BASE_GAIN = 0.25


@inlined
def _weights(belief: int, regime: int) -> int:
    return belief + GRID.margin + regime * (GRID.slots + GRID.margin)


@inlined
def _summed(states: Floats, belief: int, part: int) -> Lanes:
    """Part of the posterior, whatever the regime."""
    weights = load(states, _weights(belief, 0) + part)
    for regime in range(1, len(REGIME)):
        weights = weights + load(states, _weights(belief, regime) + part)
    return weights


@subroutine
def chance_of_right(states: Floats, belief: int, shift: float) -> float:
    """The chance of a right answer on an item whose log odds are `shift` above the average's."""
    scale, right, mass = math.exp(shift), 0.0, 0.0
    for part in range(0, GRID.slots, SLOTS):
        odds, weights = load(_PACKED_ODDS, part) * scale, _summed(states, belief, part)
        right += total(weights * odds / (odds + 1.0))
        mass += total(weights)
    return right / mass


@subroutine
def mass_above(states: Floats, belief: int, log_odds: float) -> float:
    """Each point's weight is spread evenly over its step of the grid."""
    mass = 0.0
    for part in range(0, GRID.slots, SLOTS):
        share = (load(_PACKED_LOG_ODDS, part) - log_odds) * (1 / GRID.step) + 0.5
        mass += total(_summed(states, belief, part) * lesser(greater(share, 0.0), 1.0))
    return min(mass, 1.0)


@subroutine
def interval(states: Floats, belief: int, tail: float) -> tuple[float, float]:
    """The log odds with a mass of `tail` below, and those with that mass above."""
    for part in range(0, GRID.slots, SLOTS):
        store(states, WORK.curve + part, _summed(states, belief, part))
    weights = states[WORK.curve : WORK.curve + GRID.slots].view(np.float32)
    low, high, below, above = 0, GRID.points - 1, tail, tail
    while weights[low] < below and low < GRID.points - 1:
        below, low = below - float(weights[low]), low + 1
    while weights[high] < above and high > 0:
        above, high = above - float(weights[high]), high - 1
    return (
        GRID.lowest + GRID.step * (low - 0.5 + below / float(weights[low])),
        GRID.lowest + GRID.step * (high + 0.5 - above / float(weights[high])),
    )


@subroutine
def begin(
    states: Floats, belief: int, skill: Floats, dynamics: Floats, level: float, answers: float
) -> None:
    """Start from the skill's level and the student's, as that many other answers showed it."""
    for slot in range(SIZE.belief):
        states[belief + slot] = 0.0
    variance = dynamics[DYNAMICS.spread] ** 2 * (1 + 5 / (10 + answers))
    variance += _LEAST_SPREAD**2 + min(skill[SKILL.doubt], 1.0)
    # The levels are those of a mean chance, which lies nearer to a half than the mean log odds.
    mean = (
        skill[SKILL.level] + skill[SKILL.start_shift] + dynamics[DYNAMICS.transfer] * level
    ) * math.sqrt(1 + variance / 3)
    mean = min(max(mean, -3.0), 4.0)
    mass = 0.0
    for part in range(0, GRID.slots, SLOTS):
        distance = load(_PACKED_LOG_ODDS, part) - mean
        bell = exp(distance * distance * (-0.5 / variance))
        store(states, WORK.curve + part, bell)
        mass += total(bell)
    novices = dynamics[DYNAMICS.novices] / (1 + math.exp(mean))
    odds = (1.0, dynamics[DYNAMICS.slow], dynamics[DYNAMICS.fast], dynamics[DYNAMICS.sudden])
    for part in range(0, GRID.slots, SLOTS):
        start = load(states, WORK.curve + part) * ((1 - _OUTLIERS) / mass)
        start = start + load(_ANYWHERE, part) * _OUTLIERS
        start = (start + load(_NOVICE, part) * novices) * (1 / (1 + novices))
        for regime in range(len(REGIME)):
            store(states, _weights(belief, regime) + part, start * (odds[regime] / sum(odds)))
    chance = chance_of_right(states, belief, 0.0)
    states[belief + BELIEF.chance] = states[belief + BELIEF.usual_chance] = chance


@subroutine
def forget(states: Floats, belief: int, share: float) -> None:
    """With this chance, the log odds fall to a draw from a wide law, unless they are lower."""
    for regime in range(len(REGIME)):
        first = _weights(belief, regime)
        weights = states[first : first + GRID.slots].view(np.float32)
        higher, not_lower = 0.0, 0.0
        for point in range(GRID.points - 1, -1, -1):
            weight = float(weights[point])
            not_lower += _FORGOTTEN[point]
            weights[point] = weight + share * (
                weight * (not_lower - 1) + higher * _FORGOTTEN[point]
            )
            higher += weight
    states[belief + BELIEF.chance] = chance_of_right(states, belief, 0.0)


@inlined
def _gain(states: Floats, belief: int, skill: Floats, dynamics: Floats) -> float:
    """The step of the skill's learning curve, of which a run of wrong answers earns less."""
    count, run = states[belief + BELIEF.answers], states[belief + BELIEF.wrong_run]
    early = dynamics[DYNAMICS.early_gain] * (_BASE_GAIN + skill[SKILL.early_gain])
    late = max(_BASE_GAIN + skill[SKILL.late_gain] + skill[SKILL.gain_shift], 0.0)
    gain = early * 3 / ((count + 2) * (count + 3))
    gain += dynamics[DYNAMICS.late_gain] * late * 20 / ((count + 19) * (count + 20))
    return gain / (1 + run * run / 5)


@inlined
def _move(states: Floats, belief: int, gain: float, dynamics: Floats) -> None:
    """Write to the spare weights where the belief goes between two answers."""
    settling, waiting, settled = dynamics[DYNAMICS.settling], 0.0, 0.0
    for part in range(0, GRID.slots, SLOTS):
        settled += total(load(states, _weights(belief, REGIME.still) + part))
        waiting += total(load(states, _weights(belief, REGIME.sudden) + part))
    # The longer a student has been steady, the less likely is a leap.
    leap = dynamics[DYNAMICS.leap] * (1 - 0.85 * settled)
    for part in range(0, GRID.slots, SLOTS):
        sudden = load(states, _weights(belief, REGIME.sudden) + part) * (1 - _SUDDEN_CHANCE)
        store(states, _weights(WORK.spare, REGIME.sudden) + part, sudden * (1 - settling))
        unsettled = sudden
        for regime in (REGIME.slow, REGIME.fast):
            # A regime moves by as many slots as its number.
            here, length = _weights(belief, regime) + part, 2 * regime * GRID.step
            down = _VARIANCES[regime - 1] / (2 * length**2)
            up = min(down + _GAINS[regime - 1] * gain / length, 0.9 - down)
            edge = regime * GRID.slots + part
            leaving = load(_CAN_RISE, edge) * up + load(_CAN_FALL, edge) * down
            moved = load(states, here) * (1.0 - leaving)
            moved = moved + load(states, here - regime) * up + load(states, here + regime) * down
            unsettled = unsettled + moved
            moved = moved * (1 - settling) + load(_ANYWHERE, part) * (leap / 2)
            store(states, _weights(WORK.spare, regime) + part, moved)
        still = load(states, _weights(belief, REGIME.still) + part) + unsettled * settling
        still = still + load(_LEARNED, part) * (_SUDDEN_CHANCE * waiting)
        store(states, _weights(WORK.spare, REGIME.still) + part, still)


@inlined
def _likelihood(states: Floats, shift: float, score: float, weight: float) -> None:
    """Write to the curve each point's chance of this score, to the power of its `weight`."""
    scale = math.exp(shift)
    for part in range(0, GRID.slots, SLOTS):
        odds = load(_PACKED_ODDS, part) * scale
        if weight == 1 and (score == 0 or score == 1):
            likelihood = greater((odds * score + (1 - score)) / (odds + 1.0), _FLUKE)
        else:
            surprise = log(odds + 1.0) - (load(_PACKED_LOG_ODDS, part) + shift) * score
            likelihood = exp(lesser(surprise, -math.log(_FLUKE)) * -weight)
        store(states, WORK.curve + part, likelihood)


@inlined
def _chance_after(states: Floats, source: int) -> tuple[float, float]:
    """The mean chance that these weights would have after the curve's answer, and their sum."""
    right, mass = 0.0, 0.0
    for part in range(0, GRID.slots, SLOTS):
        odds = load(_PACKED_ODDS, part)
        weights = _summed(states, source, part) * load(states, WORK.curve + part)
        right += total(weights * odds / (odds + 1.0))
        mass += total(weights)
    return right / mass, mass


@subroutine
def update(
    states: Floats,
    belief: int,
    skill: Floats,
    dynamics: Floats,
    answer: tuple[float, float, float],
    sitting: float,
    asks: bool,
) -> float:
    """Take in an `answer`: its score, its weight, and its item's shift of the log odds.

    If the caller `asks`, this returns the chance that the belief gave to a right answer.
    """
    score, weight, shift = answer
    source = belief
    if states[belief + BELIEF.answers] and sitting != states[belief + BELIEF.sitting]:
        _move(states, belief, _gain(states, belief, skill, dynamics), dynamics)
        source = WORK.spare
        # A long run counts at face value, however easy or hard its items are.
        run = states[belief + (BELIEF.right_run if shift > 0 else BELIEF.wrong_run)]
        shift *= min(max(2 - run / 4, 0.0), 1.0)
    expected = chance_of_right(states, source, shift) if asks else math.nan

    _likelihood(states, shift, score, weight)
    chance, mass = _chance_after(states, source)
    change = chance - states[belief + BELIEF.chance]
    if (score == 1 and change < 0) or (score == 0 and change > 0):
        # Only the move can work against the answer, so it is left out.
        source = belief
        chance, mass = _chance_after(states, source)
    for part in range(0, GRID.slots, SLOTS):
        likelihood = load(states, WORK.curve + part) * (1 / mass)
        for regime in range(len(REGIME)):
            weights = load(states, _weights(source, regime) + part) * likelihood
            # The floor keeps out denormal numbers, which are slow.
            store(states, _weights(belief, regime) + part, greater(weights, 1e-20))
    states[belief + BELIEF.chance] = chance
    _record(states, belief, score, weight, sitting)
    return expected


@inlined
def _record(states: Floats, belief: int, score: float, weight: float, sitting: float) -> None:
    """Keep what a teacher would see of the answers."""
    own = states[belief : belief + SIZE.belief]
    if own[BELIEF.answers] == 0 or sitting != own[BELIEF.sitting]:
        own[BELIEF.sitting], own[BELIEF.sitting_answers], own[BELIEF.sitting_right] = sitting, 0, 0
        own[BELIEF.sittings] += 1
    own[BELIEF.answers] += 1
    own[BELIEF.right] += score
    own[BELIEF.evidence] += weight
    own[BELIEF.sitting_answers] += 1
    own[BELIEF.sitting_right] += score
    for age in range(LATEST_SCORES - 1, 0, -1):
        own[BELIEF.latest + age] = own[BELIEF.latest + age - 1]
    # The answers of one sitting have no order, so each stands at their mean, and makes no run.
    for age in range(min(int(own[BELIEF.sitting_answers]), LATEST_SCORES)):
        own[BELIEF.latest + age] = own[BELIEF.sitting_right] / own[BELIEF.sitting_answers]
    is_alone = own[BELIEF.sitting_answers] == 1
    own[BELIEF.right_run] = (own[BELIEF.right_run] + 1) * score * is_alone
    own[BELIEF.wrong_run] = (own[BELIEF.wrong_run] + 1) * (1 - score) * is_alone
    own[BELIEF.usual_chance] += 0.1 * (own[BELIEF.chance] - own[BELIEF.usual_chance])
