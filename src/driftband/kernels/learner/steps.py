"""The forecast, one answer at a time: its features, its two logits, and its update.

Every record in `states` begins with *traces*: fading sums of right and of wrong answers, at
several memories. A right answer weighs its item's rate of wrong answers, and the reverse, so the
log ratio of two traces estimates a Rasch ability. A trace fades in step with what is added, so a
right answer never lowers a right trace, nor raises a wrong one.

Two logistic models read the states. The *lasting* one has few features, with weights of at least 0,
and tells beliefs the levels of skills and students. The *forecast* uses all. Throughout, `x` holds
one event's features, and `record`, `student`, `pair` and `repeat` are offsets into `states`.
"""

import math

from driftband.kernels.learner.arrays import Fitted, Floats, Integers
from driftband.kernels.learner.layout import (
    COMMON,
    EVENT,
    FEATURE,
    PAIR,
    RATES,
    SHIFT,
    SIZE,
    SKILL,
    STUDENT,
    TALLY,
)
from driftband.kernels.runtime.jit import inlined

_LOG_IMPLAUSIBLE = math.log(1 / 200)


@inlined
def logistic(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


@inlined
def _soft_log(value: float) -> float:
    """Close to log(1 + value), and several times cheaper."""
    return 4 * (math.sqrt(math.sqrt(1 + value)) - 1)


@inlined
def _fade(states: Floats, record: int, rates: tuple[float, ...], ease: float, score: float) -> None:
    for j in range(len(rates)):
        # The shortest memory takes answers at face value, whatever the item.
        usual = ease if j else 0.5
        right, wrong = score * (1 - usual), (1 - score) * usual
        kept = 1 - rates[j] * (right + wrong)
        states[record + j] = states[record + j] * kept + right
        states[record + len(rates) + j] = states[record + len(rates) + j] * kept + wrong


@inlined
def _practise(
    states: Floats, record: int, rates: tuple[float, ...], ease: float, score: float
) -> None:
    _fade(states, record, rates, ease, score)
    states[record + TALLY.answers] += 1
    # An answer shortens the opposite run by 40%. An expected one adds little to its own.
    right, wrong = score * min(5 * (1 - ease), 1.0), (1 - score) * min(2 * ease, 1.0)
    right_run, wrong_run = record + TALLY.right_run, record + TALLY.wrong_run
    states[right_run] = states[right_run] * (0.6 + 0.4 * score) + right
    states[wrong_run] = states[wrong_run] * (1 - 0.4 * score) + wrong


@inlined
def freshness(states: Floats, record: int, time: float, common: Floats, scale: int) -> float:
    """Above 0 after a short gap, below 0 after a long one, and 0 where the gap is unknown."""
    gap, length = time - states[record + TALLY.last_time], common[COMMON.gap_scales, scale]
    if states[record + TALLY.answers] == 0 or not 0 <= gap < math.inf or length == 0:
        return 0.0
    return common[COMMON.gap_means, scale] - gap / (gap + length)


@inlined
def lasting_features(states: Floats, student: int, pair: int, x: Floats) -> None:
    x[0] = 1.0
    for j in range(4):
        x[FEATURE.pair_traces + j] = _soft_log(2 * states[pair + j])
        x[FEATURE.pair_traces + 4 + j] = -_soft_log(2 * states[pair + 4 + j])
    for j in range(2):
        x[FEATURE.student_traces + j] = _soft_log(states[student + 2 + j])
        x[FEATURE.student_traces + 2 + j] = -_soft_log(states[student + 6 + j])
    x[FEATURE.long_run] = _soft_log(max(states[pair + TALLY.right_run] - 12, 0.0) / 2)
    count = states[pair + TALLY.answers]
    x[FEATURE.practice] = count / (count + 3)
    x[FEATURE.practice + 1] = count / (count + 20)


@inlined
def general_level(states: Floats, student: int, common: Floats) -> float:
    """What the student's slow traces, over all skills, add to the lasting logit."""
    level, weights = 0.0, common[COMMON.lasting_weights, FEATURE.student_traces :]
    for j in range(2):
        level += weights[j] * _soft_log(states[student + 2 + j])
        level -= weights[2 + j] * _soft_log(states[student + 6 + j])
    return level


@inlined
def _least_plausible(run: float) -> float:
    """The log odds of a result under which this run of it has a chance of 1 in 200."""
    return -math.log(math.expm1(-_LOG_IMPLAUSIBLE / run)) if run > 0.5 else -math.inf


@inlined
def pooled_logit(common: Floats, skills: Floats, skill: int, x: Floats) -> float:
    """Log odds of a right answer on the skill's average item, after a typical gap."""
    logit = skills[skill, SKILL.level]
    for j in range(1, FEATURE.practice):
        logit += common[COMMON.lasting_weights, j] * x[j]
    early, late = skills[skill, SKILL.early_gain], skills[skill, SKILL.late_gain]
    return logit + early * x[FEATURE.practice] + late * x[FEATURE.practice + 1]


@inlined
def _plausible(logit: float, states: Floats, pair: int) -> float:
    """The nearest log odds under which the pair's own recent run is plausible.

    Weights from a class that never changes suddenly would not follow a student who does.
    """
    logit = max(logit, _least_plausible(states[pair + TALLY.right_run]))
    return min(logit, -_least_plausible(states[pair + TALLY.wrong_run]))


@inlined
def fill_features(events: Floats, row: int, states: Floats, common: Floats, x: Floats) -> None:
    """Fill `x` with the shared features and, after them, the local ones."""
    student, pair = int(events[row, EVENT.student]), int(events[row, EVENT.pair])
    repeat, time = int(events[row, EVENT.repeat]), events[row, EVENT.time]
    lasting_features(states, student, pair, x)
    for j in range(3):
        x[FEATURE.gaps + j] = freshness(states, pair, time, common, j)
    for j in range(2):
        x[FEATURE.passing + j] = _soft_log(states[student + j])
        x[FEATURE.passing + 2 + j] = -_soft_log(states[student + 4 + j])
        x[FEATURE.passing + 4 + j] = _soft_log(2 * states[repeat + j])
        x[FEATURE.passing + 6 + j] = -_soft_log(2 * states[repeat + 2 + j])

    first = 1.0 * (states[pair + TALLY.answers] == 0)
    same = (1 - first) * (states[pair + PAIR.turn] == states[student + TALLY.answers])
    again = 1.0 * (states[repeat] + states[repeat + 2] > 0)
    last, before = states[student + STUDENT.surprise], states[student + STUDENT.surprise_before]
    # Right less wrong: of the pair's two middle memories, and of the student's two slow ones.
    form = (x[2] + x[3] + x[6] + x[7]) / 2
    ability = (x[9] + x[10] + x[11] + x[12]) / 2
    mood = x[FEATURE.passing + 1] + x[FEATURE.passing + 3]
    novelty, fresh = 1 - x[FEATURE.practice], x[FEATURE.gaps + 1]
    newcomer = 10 / (10 + states[student + TALLY.answers])
    rested = freshness(states, student, time, common, 1)
    others = (
        same, last, before, first, again, newcomer, states[pair + PAIR.past_gaps], rested,
        same * last, same * form, same * ability, novelty * form, novelty * mood, novelty * ability,
        form * form, form * ability, ability * ability, last * form, last * ability,
        fresh * form, fresh * again,
    )  # fmt: skip
    for j in range(len(others)):
        x[FEATURE.passing + 8 + j] = others[j]
    local = (1.0, last, same, ability, novelty, form, again, before)
    for j in range(SIZE.local):
        x[FEATURE.local + j] = local[j] - common[COMMON.local_means, j]


@inlined
def contexts_of(events: Floats, row: int, states: Floats) -> tuple[int, ...]:
    """A number for each of `layout.CONTEXTS`, within its kind."""
    student, pair = int(events[row, EVENT.student]), int(events[row, EVENT.pair])
    skill = int(events[row, EVENT.skill])
    stayed = states[student + STUDENT.last_skill] == skill
    came_from = states[student + (STUDENT.other_skill if stayed else STUDENT.last_skill)]
    has_begun = states[student + TALLY.answers] > 0
    began_with = states[student + STUDENT.first_skill] if has_begun else float(skill)
    return (
        skill,
        int(events[row, EVENT.item]),
        int(came_from) << SHIFT.joined | skill,
        int(began_with) << SHIFT.joined | skill,
        int(states[pair + PAIR.pattern]) << SHIFT.joined | skill,
        int(states[student + STUDENT.last_item]),
    )


@inlined
def _weights_row(keys: Integers, key: int) -> int:
    """The place of a key among the sorted `keys`; row 0, all zeros, serves for unknown ones."""
    low, size = 0, len(keys)
    while size > 1:
        half = size // 2
        low += half * (keys[low + half] <= key)
        size -= half
    return low * (keys[low] == key)


@inlined
def forecast_logit(events: Floats, row: int, states: Floats, model: Fitted, x: Floats) -> float:
    common, skills, _, keys, weights = model
    fill_features(events, row, states, common, x)
    pooled = pooled_logit(common, skills, int(events[row, EVENT.skill]), x)
    logit = _plausible(pooled, states, int(events[row, EVENT.pair])) - pooled
    for j in range(SIZE.shared):
        logit += common[COMMON.forecast_weights, j] * x[j]
    contexts = contexts_of(events, row, states)
    for kind in range(SIZE.contexts):
        level = _weights_row(keys, kind << SHIFT.kind | contexts[kind])
        for j in range(SIZE.local):
            logit += weights[level, j] * x[FEATURE.local + j]
    return logit


@inlined
def answer_end(events: Floats, start: int) -> int:
    while events[start, EVENT.continues]:
        start += 1
    return start + 1


@inlined
def take(events: Floats, start: int, end: int, states: Floats, common: Floats) -> None:
    """Take in one answer: once for each of its skills, and once for its student."""
    student, time = int(events[start, EVENT.student]), events[start, EVENT.time]
    mean_ease = mean_score = 0.0
    for row in range(start, end):
        pair = int(events[row, EVENT.pair])
        ease, score = events[row, EVENT.ease], events[row, EVENT.score]
        fresh = freshness(states, pair, time, common, 1)
        states[pair + PAIR.past_gaps] = 0.6 * states[pair + PAIR.past_gaps] + fresh
        _practise(states, pair, RATES.pair, ease, score)
        states[pair + TALLY.last_time] = time
        states[pair + PAIR.turn] = states[student + TALLY.answers] + 1
        # The last three results as digits in base 3, where 0 is no answer.
        states[pair + PAIR.pattern] = int(states[pair + PAIR.pattern]) % 9 * 3 + 1 + (score >= 0.5)
        if events[row, EVENT.repeat]:
            _fade(states, int(events[row, EVENT.repeat]), RATES.repeat, ease, score)
        mean_ease += ease / (end - start)
        mean_score += score / (end - start)

    skill = events[start, EVENT.skill]
    if states[student + TALLY.answers] == 0:
        states[student + STUDENT.first_skill] = skill
    if states[student + STUDENT.last_skill] != skill:
        states[student + STUDENT.other_skill] = states[student + STUDENT.last_skill]
    _practise(states, student, RATES.student, mean_ease, mean_score)
    states[student + STUDENT.surprise_before] = states[student + STUDENT.surprise]
    states[student + STUDENT.surprise] = mean_score - mean_ease
    states[student + STUDENT.last_skill] = skill
    states[student + STUDENT.last_item] = events[start, EVENT.item]
    states[student + TALLY.last_time] = time
