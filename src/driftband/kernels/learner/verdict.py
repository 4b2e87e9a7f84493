"""How sure the learner model is of a mastery, and the verdict that follows."""

import math

from driftband.kernels.learner import layout as k
from driftband.kernels.learner.layout import Floats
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
def _copy(source: Floats, student: int, pair: int, target: Floats, at: int) -> None:
    for j in range(k.LAST_TIME):
        target[at + j] = source[student + j]
        target[at + k.STUDENT_SIZE + j] = source[pair + j]


@inlined
def _imagine(trial: Floats, at: int, ease: float, score: float) -> None:
    practise(trial, at, k.STUDENT_RATES, ease, score)
    practise(trial, at + k.STUDENT_SIZE, k.PAIR_RATES, ease, score)


@inlined
def _belief(
    trial: Floats, common: Floats, skills: Floats, skill: int, lost: float, x: Floats
) -> tuple[float, float, float]:
    """Mastery's logit for the states at the head of `trial`, and the shapes of its beta law.

    The more one answer would move the model, the less it knows: for an exact posterior, the
    variance is p·(1 − p) times the chance after a right answer less that after a wrong one.
    """
    lasting_features(trial, 0, k.STUDENT_SIZE, x)
    pooled = pooled_logit(common, skills, skill, x)
    logit = plausible(pooled, trial, k.STUDENT_SIZE) - lost
    right, wrong = logistic(logit), logistic(-logit)
    spare, swing, trend = 2 * k.STUDENT_SIZE, 0.0, -pooled
    for score in range(2):
        _copy(trial, 0, k.STUDENT_SIZE, trial, spare)
        _imagine(trial, spare, skills[skill, k.SKILL_EASE], score)
        lasting_features(trial, spare, spare + k.STUDENT_SIZE, x)
        trend += (right if score else wrong) * pooled_logit(common, skills, skill, x)
        for j in range(1, k.LONG_RUN):
            counted = 1.0 if j < k.STUDENT_TRACES else 0.6
            swing += (2 * score - 1) * counted * common[k.MASTERY_WEIGHTS, j] * x[j]
    moved = logistic(logit + wrong * swing) - logistic(logit - right * swing)
    # The model is no exact posterior: it moves too little near 0 and 1, and too much with the
    # student's other skills. The corrections here and above were chosen on simulated classes.
    share = 0.82 * moved + 0.07 * swing / (1 + swing) + 0.001
    # Add doubt about the skill's level, and about how much the last answer taught.
    share += (skills[skill, k.DOUBT] + 3 * trend**2) * right * wrong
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
    if count >= rule[k.LEAST_ANSWERS] and margin >= rule[k.MASTERED_SCORE]:
        return k.MASTERED
    if count >= rule[k.LEAST_ANSWERS] and margin <= rule[k.NOT_YET_SCORE]:
        return k.NOT_YET
    return k.UNSURE


@inlined
def _settling(to_master: float, to_fail: float, owed: float) -> float:
    """Questions until a verdict, from the runs that reach each one and the answers still owed.

    A belief is a fair walk, which leaves between barriers a and b steps away after a·b steps on
    average. Half of the walks leave within about 2·a², however far the other barrier is.
    """
    head = max(owed - 1, 0.0)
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
    student, pair = int(events[row, k.STUDENT]), int(events[row, k.PAIR])
    skill, bar = int(events[row, k.SKILL]), events[row, k.BAR]
    lost = 0.0
    for j in range(3):
        fresh = freshness(states, pair, events[row, k.TIME], common, j)
        lost -= common[k.MASTERY_WEIGHTS, k.GAPS + j] * min(fresh, 0.0)

    # First the states as they are; then, to plan, after a run of right and of wrong answers.
    verdict, to_master, to_fail = k.UNSURE, 0.0, 0.0
    for run in range(3 if job == k.PLAN else 1):
        if run and (verdict == k.MASTERED or (run == 2 and verdict != k.UNSURE)):
            break
        _copy(states, student, pair, trial, 0)
        length, reached = 0.0, False
        while not reached and length < LONGEST_RUN:
            if run:
                _imagine(trial, 0, skills[skill, k.SKILL_EASE], 2.0 - run)
                length += 1
            logit, a, b = _belief(trial, common, skills, skill, lost * (run == 0), x)
            margin = _beta_score(a, b, bar - logit)
            found = _verdict(margin, trial[k.STUDENT_SIZE + k.COUNT], rule)
            reached = run == 0 or found == (k.MASTERED if run == 1 else k.NOT_YET)
        if run == 0:
            high, peak = _beta_upper(a, b, rule[k.INTERVAL_SCORE]), states[pair + k.PEAK]
            fell = found == k.NOT_YET and peak > bar and logistic(peak) > high
            verdict = k.DECLINING if fell else found
            out[row, k.CHANCE], out[row, k.VERDICT] = logistic(logit), verdict
            out[row, k.LOW], out[row, k.HIGH] = 1 - _beta_upper(b, a, rule[k.INTERVAL_SCORE]), high
            out[row, k.ABOVE_BAR] = 0.5 * math.erfc(-margin / math.sqrt(2))
        elif run == 1:
            to_master = length if reached else math.nan
        else:
            to_fail = length if reached else math.nan
    if job == k.PLAN:
        out[row, k.TO_MASTER] = to_master
        owed = rule[k.LEAST_ANSWERS] - states[pair + k.COUNT]
        out[row, k.TO_SETTLE] = _settling(to_master, to_fail, owed) if verdict == k.UNSURE else 0.0
