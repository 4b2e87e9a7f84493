"""The learner model, one answer at a time: its features, its two logits, and its update.

Every stretch of `states` begins with *traces*: fading sums of right and of wrong answers, at
several memories. A right answer weighs its item's rate of wrong answers, and the reverse, so the
log ratio of two traces estimates a Rasch ability. A trace fades in step with what is added, so a
right answer never lowers a right trace, nor raises a wrong one.

Two logistic models read the states. *Mastery* uses the first `LASTING` features with weights of at
least 0, and so never falls on a right answer. The *forecast* of one answer uses them all.
"""

import math

from driftband.kernels.learner import layout as k
from driftband.kernels.learner.layout import Floats, Integers, Singles
from driftband.kernels.runtime.jit import inlined

_LOG_IMPLAUSIBLE = math.log(1 / 200)


@inlined
def logistic(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


@inlined
def _soft_log(x: float) -> float:
    """Close to log(1 + x), and several times cheaper."""
    return 4 * (math.sqrt(math.sqrt(1 + x)) - 1)


@inlined
def _fade(states: Floats, at: int, rates: tuple[float, ...], ease: float, score: float) -> None:
    for j in range(len(rates)):
        # The shortest memory takes answers at face value, whatever the item.
        usual = ease if j else 0.5
        right, wrong = score * (1 - usual), (1 - score) * usual
        kept = 1 - rates[j] * (right + wrong)
        states[at + j] = states[at + j] * kept + right
        states[at + len(rates) + j] = states[at + len(rates) + j] * kept + wrong


@inlined
def practise(states: Floats, at: int, rates: tuple[float, ...], ease: float, score: float) -> None:
    _fade(states, at, rates, ease, score)
    states[at + k.COUNT] += 1
    # An answer shortens the opposite run by 40%. An expected one adds little to its own.
    right, wrong = score * min(5 * (1 - ease), 1.0), (1 - score) * min(2 * ease, 1.0)
    states[at + k.RIGHT_RUN] = states[at + k.RIGHT_RUN] * (0.6 + 0.4 * score) + right
    states[at + k.WRONG_RUN] = states[at + k.WRONG_RUN] * (1 - 0.4 * score) + wrong


@inlined
def freshness(states: Floats, at: int, time: float, common: Floats, j: int) -> float:
    """Above 0 after a short gap, below 0 after a long one, and 0 where the gap is unknown."""
    gap = time - states[at + k.LAST_TIME]
    if states[at + k.COUNT] == 0 or not 0 <= gap < math.inf or common[k.GAP_SCALES, j] == 0:
        return 0.0
    return common[k.GAP_MEANS, j] - gap / (gap + common[k.GAP_SCALES, j])


@inlined
def lasting_features(states: Floats, student: int, pair: int, x: Floats) -> None:
    x[0] = 1.0
    for j in range(4):
        x[1 + j] = _soft_log(2 * states[pair + j])
        x[5 + j] = -_soft_log(2 * states[pair + 4 + j])
    for j in range(2):
        x[k.STUDENT_TRACES + j] = _soft_log(states[student + 2 + j])
        x[k.STUDENT_TRACES + 2 + j] = -_soft_log(states[student + 6 + j])
    x[k.LONG_RUN] = _soft_log(max(states[pair + k.RIGHT_RUN] - 12, 0.0) / 2)
    count = states[pair + k.COUNT]
    x[k.PRACTICE] = count / (count + 3)
    x[k.PRACTICE + 1] = count / (count + 20)


@inlined
def _least_plausible(run: float) -> float:
    """The log odds of a result under which this run of it has a chance of 1 in 200."""
    return -math.log(math.expm1(-_LOG_IMPLAUSIBLE / run)) if run > 0.5 else -math.inf


@inlined
def pooled_logit(common: Floats, skills: Floats, skill: int, x: Floats) -> float:
    """Log odds of a right answer on the skill's average item, after a typical gap."""
    logit = skills[skill, k.LEVEL]
    for j in range(1, k.PRACTICE):
        logit += common[k.MASTERY_WEIGHTS, j] * x[j]
    early, late = skills[skill, k.EARLY_GAIN], skills[skill, k.LATE_GAIN]
    return logit + early * x[k.PRACTICE] + late * x[k.PRACTICE + 1]


@inlined
def plausible(logit: float, states: Floats, pair: int) -> float:
    """The nearest log odds under which the pair's own recent run is plausible.

    Weights from a class that never changes suddenly would not follow a student who does.
    """
    logit = max(logit, _least_plausible(states[pair + k.RIGHT_RUN]))
    return min(logit, -_least_plausible(states[pair + k.WRONG_RUN]))


@inlined
def fill_features(events: Floats, row: int, states: Floats, common: Floats, x: Floats) -> None:
    """Fill `x` with the shared features and, after them, the local ones."""
    student, pair = int(events[row, k.STUDENT]), int(events[row, k.PAIR])
    repeat, time = int(events[row, k.REPEAT]), events[row, k.TIME]
    lasting_features(states, student, pair, x)
    for j in range(3):
        x[k.GAPS + j] = freshness(states, pair, time, common, j)
    for j in range(2):
        x[k.LASTING + j] = _soft_log(states[student + j])
        x[k.LASTING + 2 + j] = -_soft_log(states[student + 4 + j])
        x[k.LASTING + 4 + j] = _soft_log(2 * states[repeat + j])
        x[k.LASTING + 6 + j] = -_soft_log(2 * states[repeat + 2 + j])

    first = 1.0 * (states[pair + k.COUNT] == 0)
    same = (1 - first) * (states[pair + k.TURN] == states[student + k.COUNT])
    again = 1.0 * (states[repeat] + states[repeat + 2] > 0)
    last, before = states[student + k.SURPRISE], states[student + k.SURPRISE_BEFORE]
    form = (x[2] + x[3] + x[6] + x[7]) / 2
    ability = (x[9] + x[10] + x[11] + x[12]) / 2
    mood, novelty, fresh = x[k.LASTING + 1] + x[k.LASTING + 3], 1 - x[k.PRACTICE], x[k.GAPS + 1]
    newcomer, rested = (
        10 / (10 + states[student + k.COUNT]),
        freshness(states, student, time, common, 1),
    )
    others = (
        same, last, before, first, again, newcomer, states[pair + k.PAST_GAPS], rested,
        same * last, same * form, same * ability, novelty * form, novelty * mood, novelty * ability,
        form * form, form * ability, ability * ability, last * form, last * ability,
        fresh * form, fresh * again,
    )  # fmt: skip
    for j in range(len(others)):
        x[k.LASTING + 8 + j] = others[j]
    local = (1.0, last, same, ability, novelty, form, again, before)
    for j in range(k.LOCAL):
        x[k.FEATURES + j] = local[j] - common[k.LOCAL_MEANS, j]


@inlined
def contexts_of(events: Floats, row: int, states: Floats) -> tuple[int, ...]:
    """A number for each of CONTEXTS, within its kind."""
    student, pair = int(events[row, k.STUDENT]), int(events[row, k.PAIR])
    skill = int(events[row, k.SKILL])
    stayed = states[student + k.LAST_SKILL] == skill
    came_from = states[student + (k.OTHER_SKILL if stayed else k.LAST_SKILL)]
    began_with = states[student + k.FIRST_SKILL] if states[student + k.COUNT] else float(skill)
    return (
        skill,
        int(events[row, k.ITEM]),
        int(came_from) << k.SKILL_SHIFT | skill,
        int(began_with) << k.SKILL_SHIFT | skill,
        int(states[pair + k.PATTERN]) << k.SKILL_SHIFT | skill,
        int(states[student + k.LAST_ITEM]),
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
def forecast_logit(
    events: Floats,
    row: int,
    states: Floats,
    common: Floats,
    skills: Floats,
    keys: Integers,
    weights: Singles,
    x: Floats,
) -> float:
    fill_features(events, row, states, common, x)
    pooled = pooled_logit(common, skills, int(events[row, k.SKILL]), x)
    logit = plausible(pooled, states, int(events[row, k.PAIR])) - pooled
    for j in range(k.FEATURES):
        logit += common[k.FORECAST_WEIGHTS, j] * x[j]
    contexts = contexts_of(events, row, states)
    for kind in range(k.N_CONTEXTS):
        at = _weights_row(keys, kind << k.CONTEXT_SHIFT | contexts[kind])
        for j in range(k.LOCAL):
            logit += weights[at, j] * x[k.FEATURES + j]
    return logit


@inlined
def answer_end(events: Floats, start: int) -> int:
    while events[start, k.MORE]:
        start += 1
    return start + 1


@inlined
def take(events: Floats, start: int, end: int, states: Floats, common: Floats) -> None:
    """Take in one answer: once for each of its skills, and once for its student."""
    student, time = int(events[start, k.STUDENT]), events[start, k.TIME]
    mean_ease = mean_score = 0.0
    for row in range(start, end):
        pair, ease, score = int(events[row, k.PAIR]), events[row, k.EASE], events[row, k.SCORE]
        fresh = freshness(states, pair, time, common, 1)
        states[pair + k.PAST_GAPS] = 0.6 * states[pair + k.PAST_GAPS] + fresh
        practise(states, pair, k.PAIR_RATES, ease, score)
        states[pair + k.LAST_TIME] = time
        states[pair + k.TURN] = states[student + k.COUNT] + 1
        # The last three results as digits in base 3, where 0 is no answer.
        states[pair + k.PATTERN] = int(states[pair + k.PATTERN]) % 9 * 3 + 1 + (score >= 0.5)
        if events[row, k.REPEAT]:
            _fade(states, int(events[row, k.REPEAT]), k.REPEAT_RATES, ease, score)
        mean_ease += ease / (end - start)
        mean_score += score / (end - start)

    skill = events[start, k.SKILL]
    if states[student + k.COUNT] == 0:
        states[student + k.FIRST_SKILL] = skill
    if states[student + k.LAST_SKILL] != skill:
        states[student + k.OTHER_SKILL] = states[student + k.LAST_SKILL]
    practise(states, student, k.STUDENT_RATES, mean_ease, mean_score)
    states[student + k.SURPRISE_BEFORE] = states[student + k.SURPRISE]
    states[student + k.SURPRISE] = mean_score - mean_ease
    states[student + k.LAST_SKILL], states[student + k.LAST_ITEM] = skill, events[start, k.ITEM]
    states[student + k.LAST_TIME] = time


@inlined
def note_peak(
    events: Floats, row: int, states: Floats, common: Floats, skills: Floats, x: Floats
) -> float:
    """Mastery's logit after an answer. The pair remembers its best, fading over 20 answers."""
    student, pair = int(events[row, k.STUDENT]), int(events[row, k.PAIR])
    lasting_features(states, student, pair, x)
    logit = plausible(pooled_logit(common, skills, int(events[row, k.SKILL]), x), states, pair)
    faded = 0.95 * states[pair + k.PEAK] + 0.05 * logit
    states[pair + k.PEAK] = max(logit, faded) if states[pair + k.COUNT] > 3 else logit
    return logit
