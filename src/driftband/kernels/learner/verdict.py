"""How sure the learner model is of a mastery, and the verdict that follows."""

import math

from driftband.kernels.learner.arrays import Floats
from driftband.kernels.learner.layout import (
    COMMON,
    EVENT,
    FEATURE,
    JOB,
    OUT,
    PAIR,
    RATES,
    RULE,
    SIZE,
    SKILL,
    TALLY,
    VERDICT,
)
from driftband.kernels.learner.steps import (
    freshness,
    lasting_features,
    logistic,
    plausible,
    pooled_logit,
    practise,
)
from driftband.kernels.runtime.jit import inlined

LONGEST_RUN = 40
# Below this shape, the approximation to a beta law fails.
_LEAST_SHAPE = 0.2


@inlined
def _copy(source: Floats, student: int, pair: int, target: Floats, start: int) -> None:
    for j in range(TALLY.last_time):
        target[start + j] = source[student + j]
        target[start + SIZE.student + j] = source[pair + j]


@inlined
def _imagine(trial: Floats, start: int, ease: float, score: float) -> None:
    practise(trial, start, RATES.student, ease, score)
    practise(trial, start + SIZE.student, RATES.pair, ease, score)


@inlined
def _belief(
    trial: Floats, common: Floats, skills: Floats, skill: int, lost: float, x: Floats
) -> tuple[float, float, float]:
    """Mastery's logit for the states at the head of `trial`, and the shapes of its beta law.

    The more one answer would move the model, the less it knows: for an exact posterior, the
    variance is p·(1 − p) times the chance after a right answer less that after a wrong one.
    """
    lasting_features(trial, 0, SIZE.student, x)
    pooled = pooled_logit(common, skills, skill, x)
    logit = plausible(pooled, trial, SIZE.student) - lost
    right, wrong = logistic(logit), logistic(-logit)
    spare, swing, trend = 2 * SIZE.student, 0.0, -pooled
    for score in range(2):
        _copy(trial, 0, SIZE.student, trial, spare)
        _imagine(trial, spare, skills[skill, SKILL.ease], score)
        lasting_features(trial, spare, spare + SIZE.student, x)
        trend += (right if score else wrong) * pooled_logit(common, skills, skill, x)
        for j in range(1, FEATURE.long_run):
            counted = 1.0 if j < FEATURE.student_traces else 0.6
            swing += (2 * score - 1) * counted * common[COMMON.mastery_weights, j] * x[j]
    moved = logistic(logit + wrong * swing) - logistic(logit - right * swing)
    # The model is no exact posterior: it moves too little near 0 and 1, and too much with the
    # student's other skills. The corrections here and above were chosen on simulated classes.
    share = 0.82 * moved + 0.07 * swing / (1 + swing) + 0.001
    # Add doubt about the skill's level, and about how much the last answer taught.
    share += (skills[skill, SKILL.doubt] + 3 * trend**2) * right * wrong
    size = max(1 / min(share, 0.5) - 1, _LEAST_SHAPE / min(right, wrong))
    return logit, right * size, wrong * size


@inlined
def _beta_score(a: float, b: float, excess: float) -> float:
    """Paulson's normal score of a beta law's mass from `excess` log odds past its mean on."""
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
    if count >= rule[RULE.least_answers] and margin >= rule[RULE.mastered_score]:
        return VERDICT.mastered
    if count >= rule[RULE.least_answers] and margin <= rule[RULE.not_yet_score]:
        return VERDICT.not_yet
    return VERDICT.unsure


@inlined
def _settling(to_master: float, to_fail: float, missing: float) -> float:
    """Questions until a verdict, from the runs that reach each one and the answers `missing`.

    A belief is a fair walk, which leaves between barriers a and b steps away after a·b steps on
    average. Half of the walks leave within about 2·a², however far the other barrier is.
    """
    head = max(missing - 1, 0.0)
    up = LONGEST_RUN if math.isnan(to_master) else to_master - head
    down = LONGEST_RUN if math.isnan(to_fail) else to_fail - head
    near = min(up, down)
    return min(head + near * min(max(up, down), 2 * near - 1), LONGEST_RUN)


@inlined
def judge(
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
    student, pair = int(events[row, EVENT.student]), int(events[row, EVENT.pair])
    skill, bar = int(events[row, EVENT.skill]), events[row, EVENT.bar]
    lost = 0.0
    for j in range(3):
        fresh = freshness(states, pair, events[row, EVENT.time], common, j)
        lost -= common[COMMON.mastery_weights, FEATURE.gaps + j] * min(fresh, 0.0)

    # First the states as they are; then, to plan, after a run of right and of wrong answers.
    verdict, to_master, to_fail = VERDICT.unsure, 0.0, 0.0
    for run in range(3 if job == JOB.plan else 1):
        if run and (verdict == VERDICT.mastered or (run == 2 and verdict != VERDICT.unsure)):
            break
        _copy(states, student, pair, trial, 0)
        length, reached = 0.0, False
        while not reached and length < LONGEST_RUN:
            if run:
                _imagine(trial, 0, skills[skill, SKILL.ease], 2.0 - run)
                length += 1
            logit, a, b = _belief(trial, common, skills, skill, lost * (run == 0), x)
            margin = _beta_score(a, b, bar - logit)
            found = _verdict(margin, trial[SIZE.student + TALLY.answers], rule)
            reached = run == 0 or found == (VERDICT.mastered if run == 1 else VERDICT.not_yet)
        if run == 0:
            high, peak = _beta_upper(a, b, rule[RULE.interval_score]), states[pair + PAIR.peak]
            fell = found == VERDICT.not_yet and peak > bar and logistic(peak) > high
            verdict = VERDICT.declining if fell else found
            out[row, OUT.chance], out[row, OUT.verdict] = logistic(logit), verdict
            out[row, OUT.low] = 1 - _beta_upper(b, a, rule[RULE.interval_score])
            out[row, OUT.high] = high
            out[row, OUT.above_bar] = 0.5 * math.erfc(-margin / math.sqrt(2))
        elif run == 1:
            to_master = length if reached else math.nan
        else:
            to_fail = length if reached else math.nan
    if job == JOB.plan:
        out[row, OUT.to_master] = to_master
        missing = rule[RULE.least_answers] - states[pair + TALLY.answers]
        is_open = verdict == VERDICT.unsure
        out[row, OUT.to_settle] = _settling(to_master, to_fail, missing) if is_open else 0.0
