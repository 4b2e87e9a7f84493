"""The learner model's entry points. Fitting, tables and live updates share their steps."""

import math

import numpy as np

from driftband.kernels.learner.arrays import Codes, Fitted, Floats, Integers, Singles
from driftband.kernels.learner.layout import EVENT, FEATURE, JOB, OUT, SHIFT, SIZE
from driftband.kernels.learner.steps import (
    answer_end,
    contexts_of,
    fill_features,
    forecast_logit,
    logistic,
    note_peak,
    take,
)
from driftband.kernels.learner.verdict import judge
from driftband.kernels.runtime.jit import kernel

# A live tracker's `states` keep the stretch after the blank record for `absorb`'s features.
SCRATCH_END = SIZE.student + SIZE.lasting


@kernel
def walk(
    events: Floats, states: Floats, model: Fitted, rule: Floats, job: int, out: Floats
) -> None:
    """Take in answers in order. Write each one's forecast before it, or its judgement after."""
    common, skills, _, _ = model
    x, trial = np.empty(SIZE.shared + SIZE.local), np.empty(4 * SIZE.student)
    start = 0
    while start < len(events):
        end = answer_end(events, start)
        if job == JOB.forecast:
            logit = 0.0
            for row in range(start, end):
                logit += forecast_logit(events, row, states, model, x)
            for row in range(start, end):
                out[row, OUT.chance] = logistic(logit / (end - start))
        graded = not math.isnan(events[start, EVENT.score])
        if graded:
            take(events, start, end, states, common)
        for row in range(start, end):
            if graded and job != JOB.forecast:
                note_peak(events, row, states, common, skills, x)
            if job >= JOB.judge:
                judge(events, row, states, common, skills, rule, job, (x, trial), out)
        start = end


@kernel(nogil=False, _nrt=False)
def absorb(events: Floats, states: Floats, common: Floats, skills: Floats) -> float:
    """Take in the first answer alone, as `walk` would; return mastery of its last skill.

    The time of a live update goes on the call itself, so this takes the fewest arguments,
    allocates nothing, and works in the stretch of `states` that ends at SCRATCH_END.
    """
    x, logit, end = states[SIZE.student : SCRATCH_END], 0.0, answer_end(events, 0)
    take(events, 0, end, states, common)
    for row in range(end):
        logit = note_peak(events, row, states, common, skills, x)
    return logistic(logit)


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
    x, start = np.empty(SIZE.shared + SIZE.local), 0
    while start < len(events):
        end = answer_end(events, start)
        for row in range(start, end):
            fill_features(events, row, states, common, x)
            for j in range(SIZE.shared):
                shared[row, j] = x[j]
            for j in range(SIZE.local):
                local[row, j] = x[FEATURE.local + j]
            found = contexts_of(events, row, states)
            for kind in range(SIZE.contexts):
                contexts[kind, row] = kind << SHIFT.kind | found[kind]
        take(events, start, end, states, common)
        start = end


@kernel
def allot(
    students: Codes,
    skills: Codes,
    items: Codes,
    latest_pair: Integers,
    latest_repeat: Integers,
    events: Floats,
) -> int:
    """Give events, grouped by student, their offsets into `states`, and return its length.

    `latest_pair` and `latest_repeat` are zeros, one for each skill and item. A negative item is
    none. The record at offset 0 stays zero, and stands for anything without answers.
    """
    size, student = SIZE.student, 0
    for row in range(len(students)):
        if row == 0 or students[row] != students[row - 1]:
            student, size = size, size + SIZE.student
        skill, item = skills[row], items[row]
        if latest_pair[skill] < student:
            latest_pair[skill], size = size, size + SIZE.pair
        if item >= 0 and latest_repeat[item] < student:
            latest_repeat[item], size = size, size + SIZE.repeat
        events[row, EVENT.student], events[row, EVENT.pair] = student, latest_pair[skill]
        events[row, EVENT.repeat] = latest_repeat[item] if item >= 0 else 0
    return size
