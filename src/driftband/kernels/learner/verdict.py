"""The verdict on a belief, its reason, and the questions that it still needs.

The posterior proposes a verdict, and the answers themselves must bear it out.
"""

import math

from driftband.kernels.learner.arrays import Floats
from driftband.kernels.learner.belief import (
    chance_of_right,
    forget,
    interval,
    mass_above,
    update,
)
from driftband.kernels.learner.layout import (
    BELIEF,
    LATEST_SCORES,
    OUT,
    REASON,
    RULE,
    SIZE,
    VERDICT,
    WORK,
)
from driftband.kernels.learner.steps import logistic
from driftband.kernels.runtime.jit import inlined, subroutine

LONGEST_RUN = 40
# "Stuck" needs this many answers where the belief is sure, or more where it only leans that way.
_MUCH_PRACTICE, _VERY_MUCH_PRACTICE, _SEVERAL_SITTINGS = 20, 30, 3
# "Not yet" needs a stretch below the bar even if it were this much shorter, unlike 2 of 3.
_LEAST_SHORTFALL = 0.5
# "Declining" recalls a "mastered" that rested on this much evidence, for this many answers.
_SOLID_EVIDENCE, _RECALL = 5, 15
# Two misses in three answers end "mastered", unless the belief is very sure of a record this long.
_LONG_RECORD, _SURE_OF_RECORD = 80, 0.95
# *Merit* is the log odds, by the answers alone, that a student is this far above the bar rather
# than this far below: 90% against 60% at the usual bar. Each answer may begin such a strong spell.
_STRONG, _WEAK, _SPELL_ODDS = 1.1, -0.7, 0.012
# "Mastered" needs the merit of five right in a row, until the answers outweigh the class's prior.
_LEAST_MERIT, _OUTWEIGHING = 2.0, 26
_CONVINCING_RUN, _VERY_SURE, _ALMOST_CERTAIN = 10, 0.93, 0.97
# Where one end of an interval is at the end of the scale, the other takes half of its unused tail.
_LONE_TAIL = 1.5


@inlined
def _latest(own: Floats, size: float) -> tuple[float, float]:
    """The sum of up to this many latest scores, and their number."""
    size, right = min(size, own[BELIEF.answers]), 0.0
    for age in range(int(size)):
        right += own[BELIEF.latest + age]
    return right, size


@inlined
def _stretch(own: Floats, length: int) -> tuple[float, float]:
    """The score and size of a short (0), a longer (1) or the whole (2) stretch of answers."""
    if length == 2:
        return own[BELIEF.right], own[BELIEF.answers]
    if own[BELIEF.sitting_answers] > 2:
        return own[BELIEF.sitting_right], own[BELIEF.sitting_answers]
    return _latest(own, LATEST_SCORES if length else LATEST_SCORES // 2)


@inlined
def _support(own: Floats, needed: float, is_above: bool) -> tuple[float, float]:
    """The stretch that best shows a share of right answers on this side; of size 0 if none does."""
    best, found = 0.0, (0.0, 0.0)
    for length in range(3):
        right, size = _stretch(own, length)
        excess = right - needed * size if is_above else needed * (size - _LEAST_SHORTFALL) - right
        # Length counts only up to a point, so that the reason speaks of recent answers.
        clarity = (excess + 1e-6) / size * math.sqrt(min(size, 2 * LATEST_SCORES))
        if clarity > best:
            best, found = clarity, (right, size)
    return found


@inlined
def _is_stuck(own: Floats, above: float, needed: float, certainty: float) -> bool:
    count, (recent, size) = own[BELIEF.answers], _stretch(own, 1)
    share, (last, last_size) = own[BELIEF.right] / count, _stretch(own, 0)
    return (
        count >= (_MUCH_PRACTICE if above <= 1 - certainty else _VERY_MUCH_PRACTICE)
        and own[BELIEF.sittings] >= _SEVERAL_SITTINGS
        and above < 0.5
        and share < needed
        and recent / size < min(share + 0.2, needed + 0.1)
        and last / last_size < needed
        and own[BELIEF.chance] <= own[BELIEF.usual_chance] + 0.03
    )


@inlined
def _has_earned_it(own: Floats, above: float) -> bool:
    """Whether the student's own answers carry "mastered", and not the class's record alone."""
    run = min(own[BELIEF.right_run], own[BELIEF.evidence])
    return (
        own[BELIEF.merit] >= _LEAST_MERIT - (own[BELIEF.evidence] / _OUTWEIGHING) ** 4
        or run >= (_CONVINCING_RUN / 2 if above >= _ALMOST_CERTAIN else _CONVINCING_RUN)
        or (own[BELIEF.right] == own[BELIEF.answers] and above >= _VERY_SURE)
    )


@inlined
def _has_just_missed(own: Floats, above: float, bar: float) -> bool:
    """Whether most of the last three answers are wrong, other than in a long and strong record."""
    right, size = _latest(own, 3)
    is_proven = own[BELIEF.evidence] >= _LONG_RECORD and right >= 1 and above >= _SURE_OF_RECORD
    is_proven &= own[BELIEF.right] >= own[BELIEF.answers] * logistic(bar + _STRONG / 2)
    return right < min(0.5, logistic(bar)) * size and not is_proven


@subroutine
def decide(own: Floats, above: float, bar: float, rule: Floats) -> tuple[int, int, float, float]:
    """A verdict, its reason, and the score and size of the stretch of answers that it cites.

    `own` is the belief's record, and `above` the chance that it is above the log odds `bar`.
    """
    count, needed, certainty = own[BELIEF.answers], logistic(bar), rule[RULE.certainty]
    if count < max(rule[RULE.least_answers], 1):
        return VERDICT.unsure, REASON.few, own[BELIEF.right], count
    recent, recent_size = _stretch(own, 1)
    right, size = _support(own, needed, above >= certainty)
    is_short = above <= 1 - certainty and size > 0 and recent < recent_size
    if is_short and own[BELIEF.mastered_at] and count - own[BELIEF.mastered_at] <= _RECALL:
        return VERDICT.declining, REASON.slipped, right, size
    if _is_stuck(own, above, needed, certainty):
        return VERDICT.stuck, REASON.no_progress, own[BELIEF.right], count
    if is_short:
        return VERDICT.not_yet, REASON.record, right, size
    if own[BELIEF.evidence] < min(rule[RULE.least_answers] - 1e-9, count / 2):
        return VERDICT.unsure, REASON.retries, recent, recent_size
    if above >= certainty and _has_just_missed(own, above, bar):
        right, size = _latest(own, 3) if own[BELIEF.sitting_answers] == 1 else (recent, recent_size)
        return VERDICT.unsure, REASON.misses, right, size
    if above >= certainty and size and _has_earned_it(own, above):
        return VERDICT.mastered, REASON.record, right, size
    reason = REASON.unproven if above >= certainty else REASON.unclear
    return VERDICT.unsure, reason, recent, recent_size


@subroutine
def follow(
    states: Floats,
    belief: int,
    skill: Floats,
    dynamics: Floats,
    answer: tuple[float, float, float],
    sitting: float,
    bar: float,
    rule: Floats,
) -> None:
    """`update`, which also keeps the verdict, and when a sitting last ended on "mastered"."""
    own = states[belief : belief + SIZE.belief]
    was_mastered = own[BELIEF.verdict] == VERDICT.mastered and sitting != own[BELIEF.sitting]
    if was_mastered and own[BELIEF.evidence] >= _SOLID_EVIDENCE:
        own[BELIEF.mastered_at] = own[BELIEF.answers]
    update(states, belief, skill, dynamics, answer, sitting, False)
    weak, strong = logistic(bar + _WEAK), logistic(bar + _STRONG)
    score, weight = answer[0], answer[1]
    told = score * math.log(strong / weak) + (1 - score) * math.log((1 - strong) / (1 - weak))
    merit = own[BELIEF.merit]
    if own[BELIEF.sitting_answers] == 1 and own[BELIEF.answers] > 1:
        merit = math.log(math.exp(min(merit, 50.0)) + _SPELL_ODDS)
    own[BELIEF.merit] = merit + weight * told
    own[BELIEF.verdict] = decide(own, mass_above(states, belief, bar), bar, rule)[0]


@inlined
def _imagine(states: Floats, belief: int, forgotten: float) -> int:
    """A copy of the belief, after that share of forgetting."""
    for slot in range(SIZE.belief):
        states[WORK.trial + slot] = states[belief + slot]
    if forgotten:
        forget(states, WORK.trial, forgotten)
    return WORK.trial


@subroutine
def judge(
    states: Floats, belief: int, away: tuple[float, float], bar: float, rule: Floats, out: Floats
) -> None:
    """Write a judgement after a time `away`: the log odds lost, and the share forgotten."""
    (lost, forgotten), own = away, states[belief : belief + SIZE.belief]
    now = _imagine(states, belief, forgotten) if forgotten else belief
    above = mass_above(states, now, bar + lost)
    verdict, reason, right, size = decide(own, above, bar, rule)
    if own[BELIEF.answers] and own[BELIEF.verdict] == VERDICT.mastered != verdict:
        verdict, reason = VERDICT.unsure, REASON.unpractised
    out[OUT.chance] = chance_of_right(states, now, -lost) if lost else states[now + BELIEF.chance]
    low, high = interval(states, now, rule[RULE.tail])
    out[OUT.low], out[OUT.high] = logistic(low - lost), logistic(high - lost)
    low, high = interval(states, now, min(_LONE_TAIL * rule[RULE.tail], 0.5))
    out[OUT.low_alone], out[OUT.high_alone] = logistic(low - lost), logistic(high - lost)
    out[OUT.above_bar], out[OUT.verdict], out[OUT.reason] = above, verdict, reason
    out[OUT.right], out[OUT.out_of] = right, size


@inlined
def _settling(to_master: float, to_fail: float) -> float:
    """The median wait for a verdict, from the runs of right and of wrong answers that reach one.

    Most answers near the bar are right, so a short run of them usually comes. Wrong ones are a
    walk, whose wait grows as the square. The factors fit the waits in real and simulated logs.
    """
    up = LONGEST_RUN if math.isnan(to_master) else to_master
    down = LONGEST_RUN if math.isnan(to_fail) else to_fail
    by_rights = up if up <= 2 else up * min(0.75 + 0.4 * down, 1.8)
    return min(round(min(by_rights, 2.2 + 1.5 * down**2)), LONGEST_RUN)


@subroutine
def plan(
    states: Floats,
    belief: int,
    skill: Floats,
    dynamics: Floats,
    forgotten: float,
    bar: float,
    rule: Floats,
    out: Floats,
) -> None:
    """Add to a judgement the right answers that would reach "mastered", and the wait for any."""
    verdict, to_master, to_fail = out[OUT.verdict], 0.0, 0.0
    for score in (1.0, 0.0):
        if verdict == VERDICT.mastered or (score == 0 and verdict != VERDICT.unsure):
            break
        trial, length = _imagine(states, belief, forgotten), math.nan
        for step in range(1, LONGEST_RUN + 1):
            follow(states, trial, skill, dynamics, (score, 1.0, 0.0), -float(step), bar, rule)
            found = states[trial + BELIEF.verdict]
            if found != VERDICT.unsure and (found == VERDICT.mastered) == (score == 1):
                length = step
                break
        to_master, to_fail = (length, to_fail) if score else (to_master, length)
    is_open = verdict == VERDICT.unsure
    out[OUT.to_master] = to_master
    out[OUT.to_settle] = _settling(to_master, to_fail) if is_open else 0.0
