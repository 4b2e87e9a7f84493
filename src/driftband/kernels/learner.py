"""The learner model, one answer at a time. Fitting, batches and live updates share these steps.

An *event* is one answer on one skill. Its student, its (student, skill) pair and its (student,
item) pair each own a stretch of `states`. Every stretch begins with *traces*: fading sums of right
and of wrong answers, at several memories. A right answer weighs its item's rate of wrong answers,
and the reverse, so the log ratio of two traces estimates a Rasch ability. A trace fades in step
with what is added, so a right answer never lowers a right trace, nor raises a wrong one.

Two logistic models read the states. *Mastery* uses the first `LASTING` features with weights of at
least 0, and so never falls on a right answer. The *forecast* of one answer uses them all.
"""

import math

import numpy as np
from numpy.typing import NDArray

from driftband.kernels.jit import inlined, kernel

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]

# Columns of `events`. The first three are offsets into `states`; skill and item 0 are unknown.
# A NaN score only asks. MORE is 1 where the next event is another skill of the same answer.
STUDENT, PAIR, REPEAT, SKILL, ITEM, EASE, SCORE, TIME, MORE, BAR = range(10)
EVENT_SIZE = 10

# The share of a trace that one unit of evidence replaces.
PAIR_RATES = (1.0, 0.4, 0.12, 0.02)
STUDENT_RATES = (1.0, 0.25, 0.05, 0.01)
REPEAT_RATES = (1.0, 0.1)
# Fields after the traces: of both a student and a pair, of a student, and of a pair.
COUNT, LAST_TIME = 8, 9
SURPRISE, SURPRISE_BEFORE, LAST_SKILL, OTHER_SKILL, FIRST_SKILL, LAST_ITEM = range(10, 16)
TURN, PATTERN, PEAK, PAST_GAPS = range(10, 14)
STUDENT_SIZE, PAIR_SIZE, REPEAT_SIZE = 16, 14, 4

# Features: a constant, pair traces, slow student traces, practice, gaps; then the passing ones.
PRACTICE, GAPS, LASTING, FEATURES = 13, 15, 18, 48
# Each of an event's contexts has weights of its own on a few local features.
CONTEXTS = ("skill", "item", "route", "cohort", "pattern", "previous_item")
N_CONTEXTS, LOCAL = len(CONTEXTS), 8
CONTEXT_SHIFT, SKILL_SHIFT = 58, 29

# Rows of `common`, columns of `skills`, and entries of `rule`.
MASTERY_WEIGHTS, FORECAST_WEIGHTS, LOCAL_MEANS, GAP_SCALES, GAP_MEANS = range(5)
LEVEL, EARLY_GAIN, LATE_GAIN, DOUBT, SKILL_EASE = range(5)
INTERVAL_SCORE, MASTERED_SCORE, NOT_YET_SCORE, LEAST_ANSWERS = range(4)

# What `walk` writes for each event: one number, or the columns below.
NOTHING, FORECAST, JUDGE, PLAN = range(4)
CHANCE, LOW, HIGH, ABOVE_BAR, VERDICT, TO_SETTLE, TO_MASTER = range(7)
MASTERED, NOT_YET, DECLINING, UNSURE = range(4)
LONGEST_RUN = 30
# Below this shape, the approximation to a beta law fails.
_LEAST_SHAPE = 0.2


@inlined
def _chance(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


@inlined
def _soft_log(x: float) -> float:
    """Close to log(1 + x), and several times cheaper."""
    return 4 * (math.sqrt(math.sqrt(1 + x)) - 1)


@inlined
def _fade(states: Floats, at: int, rates: tuple[float, ...], ease: float, score: float) -> None:
    for j in range(len(rates)):
        # The shortest memory takes answers at face value, whatever the item.
        right, wrong = (
            (score * (1 - ease), (1 - score) * ease) if j else (score / 2, 0.5 - score / 2)
        )
        kept = 1 - rates[j] * (right + wrong)
        states[at + j] = states[at + j] * kept + right
        states[at + len(rates) + j] = states[at + len(rates) + j] * kept + wrong


@inlined
def _practise(states: Floats, at: int, rates: tuple[float, ...], ease: float, score: float) -> None:
    _fade(states, at, rates, ease, score)
    states[at + COUNT] += 1


@inlined
def _freshness(states: Floats, at: int, time: float, common: Floats, j: int) -> float:
    """Above 0 after a short gap, below 0 after a long one, and 0 where the gap is unknown."""
    gap = time - states[at + LAST_TIME]
    if states[at + COUNT] == 0 or not 0 <= gap < math.inf or common[GAP_SCALES, j] == 0:
        return 0.0
    return common[GAP_MEANS, j] - gap / (gap + common[GAP_SCALES, j])


@inlined
def _lasting_features(states: Floats, student: int, pair: int, x: Floats) -> None:
    x[0] = 1.0
    for j in range(4):
        x[1 + j] = _soft_log(2 * states[pair + j])
        x[5 + j] = -_soft_log(2 * states[pair + 4 + j])
    for j in range(2):
        x[9 + j] = _soft_log(states[student + 2 + j])
        x[11 + j] = -_soft_log(states[student + 6 + j])
    count = states[pair + COUNT]
    x[PRACTICE] = count / (count + 3)
    x[PRACTICE + 1] = count / (count + 20)


@inlined
def _mastery_logit(
    states: Floats, student: int, pair: int, common: Floats, skills: Floats, skill: int, x: Floats
) -> float:
    """Log odds of a right answer on the skill's average item, after a typical gap."""
    _lasting_features(states, student, pair, x)
    logit = skills[skill, LEVEL]
    for j in range(1, PRACTICE):
        logit += common[MASTERY_WEIGHTS, j] * x[j]
    early, late = skills[skill, EARLY_GAIN], skills[skill, LATE_GAIN]
    return logit + early * x[PRACTICE] + late * x[PRACTICE + 1]


@inlined
def _features(events: Floats, row: int, states: Floats, common: Floats, x: Floats) -> None:
    """Fill `x` with the shared features and, after them, the local ones."""
    student, pair = int(events[row, STUDENT]), int(events[row, PAIR])
    repeat, time = int(events[row, REPEAT]), events[row, TIME]
    _lasting_features(states, student, pair, x)
    for j in range(3):
        x[GAPS + j] = _freshness(states, pair, time, common, j)
    for j in range(2):
        x[18 + j] = _soft_log(states[student + j])
        x[20 + j] = -_soft_log(states[student + 4 + j])
        x[22 + j] = _soft_log(2 * states[repeat + j])
        x[24 + j] = -_soft_log(2 * states[repeat + 2 + j])

    first = 1.0 * (states[pair + COUNT] == 0)
    same = (1 - first) * (states[pair + TURN] == states[student + COUNT])
    again = 1.0 * (states[repeat] + states[repeat + 2] > 0)
    last, before = states[student + SURPRISE], states[student + SURPRISE_BEFORE]
    form = (x[2] + x[3] + x[6] + x[7]) / 2
    ability = (x[9] + x[10] + x[11] + x[12]) / 2
    mood, novelty, fresh = x[19] + x[21], 1 - x[PRACTICE], x[GAPS + 1]

    x[26], x[27], x[28], x[29], x[30] = same, last, before, first, again
    x[31] = 10 / (10 + states[student + COUNT])
    x[32], x[33] = states[pair + PAST_GAPS], _freshness(states, student, time, common, 1)
    x[34], x[35], x[36], x[37] = same * last, same * form, same * mood, same * ability
    x[38], x[39], x[40] = novelty * form, novelty * mood, novelty * ability
    x[41], x[42], x[43] = form * form, form * ability, ability * ability
    x[44], x[45], x[46], x[47] = last * form, last * ability, fresh * form, fresh * again
    local = (1.0, last, same, ability, novelty, form, again, before)
    for j in range(LOCAL):
        x[FEATURES + j] = local[j] - common[LOCAL_MEANS, j]


@inlined
def _contexts(events: Floats, row: int, states: Floats) -> tuple[int, ...]:
    """A number for each of CONTEXTS, within its kind."""
    student, pair = int(events[row, STUDENT]), int(events[row, PAIR])
    skill = int(events[row, SKILL])
    stayed = states[student + LAST_SKILL] == skill
    came_from = states[student + (OTHER_SKILL if stayed else LAST_SKILL)]
    began_with = states[student + FIRST_SKILL] if states[student + COUNT] else float(skill)
    return (
        skill,
        int(events[row, ITEM]),
        int(came_from) << SKILL_SHIFT | skill,
        int(began_with) << SKILL_SHIFT | skill,
        int(states[pair + PATTERN]) << SKILL_SHIFT | skill,
        int(states[student + LAST_ITEM]),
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
def _forecast_logit(
    events: Floats,
    row: int,
    states: Floats,
    common: Floats,
    keys: Integers,
    weights: Singles,
    x: Floats,
) -> float:
    _features(events, row, states, common, x)
    logit = 0.0
    for j in range(FEATURES):
        logit += common[FORECAST_WEIGHTS, j] * x[j]
    contexts = _contexts(events, row, states)
    for kind in range(N_CONTEXTS):
        at = _weights_row(keys, kind << CONTEXT_SHIFT | contexts[kind])
        for j in range(LOCAL):
            logit += weights[at, j] * x[FEATURES + j]
    return logit


@inlined
def _answer_end(events: Floats, start: int) -> int:
    while events[start, MORE]:
        start += 1
    return start + 1


@inlined
def _take(events: Floats, start: int, end: int, states: Floats, common: Floats) -> None:
    """Take in one answer: once for each of its skills, and once for its student."""
    student, time = int(events[start, STUDENT]), events[start, TIME]
    mean_ease = mean_score = 0.0
    for row in range(start, end):
        pair, ease, score = int(events[row, PAIR]), events[row, EASE], events[row, SCORE]
        fresh = _freshness(states, pair, time, common, 1)
        states[pair + PAST_GAPS] = 0.6 * states[pair + PAST_GAPS] + fresh
        _practise(states, pair, PAIR_RATES, ease, score)
        states[pair + LAST_TIME] = time
        states[pair + TURN] = states[student + COUNT] + 1
        # The last three results as digits in base 3, where 0 is no answer.
        states[pair + PATTERN] = int(states[pair + PATTERN]) % 9 * 3 + 1 + (score >= 0.5)
        if events[row, REPEAT]:
            _fade(states, int(events[row, REPEAT]), REPEAT_RATES, ease, score)
        mean_ease += ease / (end - start)
        mean_score += score / (end - start)

    skill = events[start, SKILL]
    if states[student + COUNT] == 0:
        states[student + FIRST_SKILL] = skill
    if states[student + LAST_SKILL] != skill:
        states[student + OTHER_SKILL] = states[student + LAST_SKILL]
    _practise(states, student, STUDENT_RATES, mean_ease, mean_score)
    states[student + SURPRISE_BEFORE] = states[student + SURPRISE]
    states[student + SURPRISE] = mean_score - mean_ease
    states[student + LAST_SKILL], states[student + LAST_ITEM] = skill, events[start, ITEM]
    states[student + LAST_TIME] = time


@inlined
def _note_peak(
    events: Floats, row: int, states: Floats, common: Floats, skills: Floats, x: Floats
) -> float:
    """Mastery's logit after an answer. The pair remembers its best, fading over 20 answers."""
    student, pair = int(events[row, STUDENT]), int(events[row, PAIR])
    logit = _mastery_logit(states, student, pair, common, skills, int(events[row, SKILL]), x)
    faded = 0.95 * states[pair + PEAK] + 0.05 * logit
    states[pair + PEAK] = max(logit, faded) if states[pair + COUNT] > 3 else logit
    return logit


@inlined
def _copy(source: Floats, student: int, pair: int, target: Floats, at: int) -> None:
    for j in range(COUNT + 1):
        target[at + j] = source[student + j]
        target[at + STUDENT_SIZE + j] = source[pair + j]


@inlined
def _imagine(trial: Floats, at: int, ease: float, score: float) -> None:
    _practise(trial, at, STUDENT_RATES, ease, score)
    _practise(trial, at + STUDENT_SIZE, PAIR_RATES, ease, score)


@inlined
def _belief(
    trial: Floats, common: Floats, skills: Floats, skill: int, lost: float, x: Floats
) -> tuple[float, float, float]:
    """Mastery's logit for the states at the head of `trial`, and the shapes of its beta law.

    The more one answer would move the model, the less it knows: for an exact posterior, the
    variance is p·(1 − p) times the chance after a right answer less that after a wrong one.
    """
    logit = _mastery_logit(trial, 0, STUDENT_SIZE, common, skills, skill, x) - lost
    spare, swing = 2 * STUDENT_SIZE, 0.0
    for score in range(2):
        _copy(trial, 0, STUDENT_SIZE, trial, spare)
        _imagine(trial, spare, skills[skill, SKILL_EASE], score)
        after = _mastery_logit(trial, spare, spare + STUDENT_SIZE, common, skills, skill, x)
        swing += after if score else -after
    right, wrong = _chance(logit), _chance(-logit)
    moved = _chance(logit + wrong * swing) - _chance(logit - right * swing)
    # This model moves too little near 0 and 1, so part of the spread is alike at every chance.
    share = 0.75 * moved + 0.06 * swing / (1 + swing) + 0.002 + skills[skill, DOUBT] * right * wrong
    size = max(1 / min(share, 0.5) - 1, _LEAST_SHAPE / min(right, wrong))
    return logit, right * size, wrong * size


@inlined
def _beta_score(a: float, b: float, excess: float) -> float:
    """Paulson's normal score of a beta law's mass above the point `excess` log odds past its mean."""
    u, alpha, beta = math.exp(excess / 3), 1 / (9 * a), 1 / (9 * b)
    return (1 - alpha - (1 - beta) * u) / math.sqrt(beta * u * u + alpha)


@inlined
def _beta_upper(a: float, b: float, score: float) -> float:
    """The point of a beta law at this positive normal score, by the same approximation."""
    alpha, beta = 1 / (9 * a), 1 / (9 * b)
    room = (1 - beta) ** 2 - score**2 * beta
    if room <= 0:
        return 1.0
    u = (
        (1 - alpha) * (1 - beta) + score * math.sqrt(alpha * room + beta * (1 - alpha) ** 2)
    ) / room
    return a / (a + b / max(u, 1.0) ** 3)


@inlined
def _verdict(margin: float, count: float, rule: Floats) -> int:
    if count >= rule[LEAST_ANSWERS] and margin >= rule[MASTERED_SCORE]:
        return MASTERED
    if count >= rule[LEAST_ANSWERS] and margin <= rule[NOT_YET_SCORE]:
        return NOT_YET
    return UNSURE


@inlined
def _judge(
    events: Floats,
    row: int,
    states: Floats,
    common: Floats,
    skills: Floats,
    rule: Floats,
    job: int,
    scratch: tuple[Floats, Floats],
    out: Floats,
) -> None:
    x, trial = scratch
    student, pair = int(events[row, STUDENT]), int(events[row, PAIR])
    skill, bar = int(events[row, SKILL]), events[row, BAR]
    lost = 0.0
    for j in range(3):
        fresh = _freshness(states, pair, events[row, TIME], common, j)
        lost -= common[MASTERY_WEIGHTS, GAPS + j] * min(fresh, 0.0)

    # First the states as they are; then, to plan, after a run of right and of wrong answers.
    verdict, to_master, to_fail = UNSURE, 0.0, 0.0
    for run in range(3 if job == PLAN else 1):
        if run and (verdict == MASTERED or (run == 2 and verdict != UNSURE)):
            break
        _copy(states, student, pair, trial, 0)
        length, reached = 0.0, False
        while not reached and length < LONGEST_RUN:
            if run:
                _imagine(trial, 0, skills[skill, SKILL_EASE], 2.0 - run)
                length += 1
            logit, a, b = _belief(trial, common, skills, skill, lost * (run == 0), x)
            margin = _beta_score(a, b, bar - logit)
            found = _verdict(margin, trial[STUDENT_SIZE + COUNT], rule)
            reached = run == 0 or found == (MASTERED if run == 1 else NOT_YET)
        if run == 0:
            high, peak = _beta_upper(a, b, rule[INTERVAL_SCORE]), states[pair + PEAK]
            fell = found == NOT_YET and peak > bar and _chance(peak) > high
            verdict = DECLINING if fell else found
            out[row, CHANCE], out[row, VERDICT] = _chance(logit), verdict
            out[row, LOW], out[row, HIGH] = 1 - _beta_upper(b, a, rule[INTERVAL_SCORE]), high
            out[row, ABOVE_BAR] = 0.5 * math.erfc(-margin / math.sqrt(2))
        elif run == 1:
            to_master = length if reached else math.nan
        else:
            to_fail = length if reached else math.nan
    if job == PLAN:
        out[row, TO_MASTER] = to_master
        owed = rule[LEAST_ANSWERS] - states[pair + COUNT]
        out[row, TO_SETTLE] = _settling(to_master, to_fail, owed) if verdict == UNSURE else 0.0


@inlined
def _settling(to_master: float, to_fail: float, owed: float) -> float:
    """Questions until a verdict, from the runs that reach each one and the answers still owed.

    A belief is a fair walk, which leaves between barriers a and b steps away after a·b steps.
    """
    if math.isnan(to_master) or math.isnan(to_fail):
        return to_fail if math.isnan(to_master) else to_master
    head = max(owed - 1, 0.0)
    return min(head + (to_master - head) * (to_fail - head), LONGEST_RUN)


@kernel
def walk(
    events: Floats,
    states: Floats,
    common: Floats,
    skills: Floats,
    keys: Integers,
    weights: Singles,
    rule: Floats,
    job: int,
    out: Floats,
) -> None:
    """Take in answers in order. Write each one's forecast before it, or its judgement after."""
    x, trial = np.empty(FEATURES + LOCAL), np.empty(4 * STUDENT_SIZE)
    start = 0
    while start < len(events):
        end = _answer_end(events, start)
        if job == FORECAST:
            logit = 0.0
            for row in range(start, end):
                logit += _forecast_logit(events, row, states, common, keys, weights, x)
            for row in range(start, end):
                out[row, CHANCE] = _chance(logit / (end - start))
        graded = not math.isnan(events[start, SCORE])
        if graded:
            _take(events, start, end, states, common)
        for row in range(start, end):
            if graded and job != FORECAST:
                _note_peak(events, row, states, common, skills, x)
            if job >= JUDGE:
                _judge(events, row, states, common, skills, rule, job, (x, trial), out)
        start = end


@kernel
def absorb(events: Floats, states: Floats, common: Floats, skills: Floats) -> float:
    """Take in the first answer alone, as `walk` would; return mastery of its last skill.

    The time of a live update goes on unpacking arguments, so this takes the fewest.
    """
    x, logit, end = np.empty(LASTING), 0.0, _answer_end(events, 0)
    _take(events, 0, end, states, common)
    for row in range(end):
        logit = _note_peak(events, row, states, common, skills, x)
    return _chance(logit)


@kernel
def describe(
    events: Floats,
    states: Floats,
    common: Floats,
    shared: Singles,
    local: Singles,
    contexts: Integers,
) -> None:
    """Take in graded answers in order, and write the features and contexts before each."""
    x, start = np.empty(FEATURES + LOCAL), 0
    while start < len(events):
        end = _answer_end(events, start)
        for row in range(start, end):
            _features(events, row, states, common, x)
            for j in range(FEATURES):
                shared[row, j] = x[j]
            for j in range(LOCAL):
                local[row, j] = x[FEATURES + j]
            found = _contexts(events, row, states)
            for kind in range(N_CONTEXTS):
                contexts[kind, row] = kind << CONTEXT_SHIFT | found[kind]
        _take(events, start, end, states, common)
        start = end


@kernel
def allot(
    students: NDArray[np.int32],
    skills: NDArray[np.int32],
    items: NDArray[np.int32],
    latest_pair: Integers,
    latest_repeat: Integers,
    events: Floats,
) -> int:
    """Give events, grouped by student, their offsets into `states`, and return its length.

    `latest_pair` and `latest_repeat` are zeros, one for each skill and item. A negative item is
    none. The stretch at offset 0 stays zero, and stands for anything without answers.
    """
    size, student = STUDENT_SIZE, 0
    for row in range(len(students)):
        if row == 0 or students[row] != students[row - 1]:
            student, size = size, size + STUDENT_SIZE
        skill, item = skills[row], items[row]
        if latest_pair[skill] < student:
            latest_pair[skill], size = size, size + PAIR_SIZE
        if item >= 0 and latest_repeat[item] < student:
            latest_repeat[item], size = size, size + REPEAT_SIZE
        events[row, STUDENT], events[row, PAIR] = student, latest_pair[skill]
        events[row, REPEAT] = latest_repeat[item] if item >= 0 else 0
    return size
