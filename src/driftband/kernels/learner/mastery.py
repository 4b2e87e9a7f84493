"""What an event tells a belief: where it starts, what its answer is worth, and the time away."""

import math

from driftband.kernels.learner.arrays import Fitted, Floats
from driftband.kernels.learner.belief import begin, forget, update
from driftband.kernels.learner.layout import (
    COMMON,
    DYNAMICS,
    EVENT,
    FEATURE,
    REPEAT,
    RULE,
    STUDENT,
    TALLY,
)
from driftband.kernels.learner.steps import freshness, general_level
from driftband.kernels.learner.verdict import follow, judge, plan
from driftband.kernels.runtime.jit import inlined

# Past the log's longest usual gap, half forget within this many such gaps, or days if that is more.
_MEMORY_GAPS, _MEMORY_DAYS = 3, 240
# A clock of plain numbers may only count lessons, so it is given longer.
_MEMORY_GAPS_OF_NUMBERS = 20
# A retry counts in full once this many other answers on the skill have come between.
_BETWEEN_RETRIES = 8
# Only part of a fitted difficulty counts: it is noisy, and a teacher sees the answers themselves.
_ITEM_SHARE = 0.5


@inlined
def _time_away(
    states: Floats, pair: int, time: float, common: Floats, dynamics: Floats, rule: Floats
) -> tuple[float, float]:
    """The log odds that the log's own gaps say are lost by `time`, and the share forgotten.

    What is lost comes back with the next answer. What is forgotten must be learned again.
    """
    gap, lost = time - states[pair + TALLY.last_time], 0.0
    if states[pair + TALLY.answers] == 0 or not 0 < gap < math.inf:
        return 0.0, 0.0
    for scale in range(3):
        fresh = freshness(states, pair, time, common, scale)
        lost -= common[COMMON.lasting_weights, FEATURE.gaps + scale] * min(fresh, 0.0)
    longest, day = dynamics[DYNAMICS.longest_gap], rule[RULE.day]
    memory = _MEMORY_GAPS_OF_NUMBERS * longest
    if day:
        memory = max(_MEMORY_GAPS * longest, _MEMORY_DAYS * day)
    forgotten = 1 / (1 + (memory / (gap - longest)) ** 2) if memory and gap > longest else 0.0
    return lost, forgotten if forgotten > 1e-3 else 0.0


@inlined
def _weight(event: Floats, states: Floats, day: float) -> float:
    """What an answer is worth. A retry says little while the last attempt is fresh in the mind."""
    repeat, turn = int(event[EVENT.repeat]), states[int(event[EVENT.pair]) + TALLY.answers]
    if not repeat:
        return 1.0
    attempts, between = states[repeat + REPEAT.attempts], turn - states[repeat + REPEAT.last_turn]
    gap = event[EVENT.time] - states[repeat + REPEAT.last_time]
    states[repeat + REPEAT.attempts], states[repeat + REPEAT.last_turn] = attempts + 1, turn + 1
    states[repeat + REPEAT.last_time] = event[EVENT.time]
    if attempts == 0:
        return 1.0
    rested = 0.4 * gap / (gap + day) if day and 0 < gap < math.inf else 0.0
    return min(max(0.25 / attempts, between / _BETWEEN_RETRIES, rested), 1.0)


@inlined
def believe(
    events: Floats,
    start: int,
    end: int,
    states: Floats,
    model: tuple[Floats, Floats, Floats],
    rule: Floats,
    asks: bool,
) -> float:
    """Take one answer into the belief of each of its skills, before the traces take it.

    If the caller `asks`, no verdict is kept, and this returns what the last belief expected.
    """
    (common, skills, dynamics), expected = model, math.nan
    student = int(events[start, EVENT.student])
    if not events[start, EVENT.same_sitting]:
        states[student + STUDENT.sittings] += 1
        states[student + STUDENT.level_before] = general_level(states, student, common)
        states[student + STUDENT.answers_before] = states[student + TALLY.answers]
    level, known = states[student + STUDENT.level_before], states[student + STUDENT.answers_before]
    for row in range(start, end):
        event, sitting = events[row], states[student + STUDENT.sittings]
        pair, belief = int(event[EVENT.pair]), int(event[EVENT.belief])
        skill = skills[int(event[EVENT.skill])]
        if states[pair + TALLY.answers] == 0:
            begin(states, belief, skill, dynamics, level, known)
        lost, forgotten = _time_away(states, pair, event[EVENT.time], common, dynamics, rule)
        if forgotten:
            forget(states, belief, forgotten)
        weight = max(_weight(event, states, rule[RULE.day]), 1 - dynamics[DYNAMICS.has_retries])
        shift = -_ITEM_SHARE * min(max(event[EVENT.difficulty], -4.0), 4.0) - lost
        answer = event[EVENT.score], weight, shift
        if asks:
            expected = update(states, belief, skill, dynamics, answer, sitting, asks)
        else:
            follow(states, belief, skill, dynamics, answer, sitting, event[EVENT.bar], rule)
    return expected


@inlined
def report(
    event: Floats, states: Floats, model: Fitted, rule: Floats, plans: bool, out: Floats
) -> None:
    """Write the judgement of an event's belief, and if it `plans`, the questions still needed."""
    common, skills, dynamics = model[0], model[1], model[2]
    student, pair = int(event[EVENT.student]), int(event[EVENT.pair])
    belief, skill, bar = int(event[EVENT.belief]), skills[int(event[EVENT.skill])], event[EVENT.bar]
    if states[pair + TALLY.answers] == 0:
        level, known = general_level(states, student, common), states[student + TALLY.answers]
        begin(states, belief, skill, dynamics, level, known)
    away = _time_away(states, pair, rule[RULE.at], common, dynamics, rule)
    judge(states, belief, away, bar, rule, out)
    if plans:
        plan(states, belief, skill, dynamics, away[1], bar, rule, out)
