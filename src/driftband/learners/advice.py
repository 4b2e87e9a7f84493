"""What a tutor should do next: which skill, which question, and when to review."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from driftband.kernels.learner.layout import JOB, OUT, REASON, REPEAT, VERDICT
from driftband.learners.roster import Roster, Skill, Student

# A review is looked for between these gaps, in the clock's units, by halving their ratio.
_SHORTEST_GAP, _LONGEST_GAP, _HALVINGS = 1e-9, 1e21, 24


def skill_rank(
    roster: Roster, student: Student, skill: Skill, at: float
) -> tuple[int, float] | None:
    """Lower for a skill to practise sooner, and None for one that is mastered."""
    (out,) = roster.judge(student, (skill,), JOB.plan, at)
    if out[OUT.verdict] == VERDICT.mastered:
        return None
    is_slipping = out[OUT.verdict] == VERDICT.declining or out[OUT.reason] == REASON.unpractised
    if is_slipping:
        return 0, out[OUT.above_bar]
    is_stuck = out[OUT.verdict] == VERDICT.stuck
    return 3 if is_stuck else 1 if skill in student.pairs else 2, -out[OUT.above_bar]


def best_item(
    roster: Roster, student: Student, skill: Skill, items: Sequence[Any], target: float, time: float
) -> Any:
    """Of the items that the student has met least, the one with a chance nearest the `target`."""
    events, met = [], []
    repeats = student.pairs[skill][1] if skill in student.pairs else {}
    for item in items:
        name = roster.write(student, (skill,), item, time=time)
        events.append(roster.events[0].copy())
        met.append(roster.states[repeats[name] + REPEAT.attempts] if name in repeats else 0)
    chances = roster.parameters.forecast(np.array(events), roster.states)
    return items[int(np.lexsort((np.abs(chances - target), np.array(met)))[0])]


def review_time(roster: Roster, student: Student, skill: Skill, last_time: float) -> float | None:
    """When "mastered" lapses without practice; the `last_time` if it does not hold even then."""

    def holds(gap: float) -> bool:
        (out,) = roster.judge(student, (skill,), JOB.judge, last_time + gap)
        return out[OUT.verdict] == VERDICT.mastered

    short, long = _SHORTEST_GAP, _LONGEST_GAP
    if not holds(0):
        return last_time
    if holds(long):
        return None
    for _ in range(_HALVINGS):
        middle = math.sqrt(short * long)
        short, long = (middle, long) if holds(middle) else (short, middle)
    return last_time + long
