"""The learner model's entry points. Fitting, tables and live updates share their steps."""

import math

import numpy as np
from numpy.typing import NDArray

from driftband.kernels.learner import layout as k
from driftband.kernels.learner.layout import Floats, Integers, Singles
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
    x, trial = np.empty(k.FEATURES + k.LOCAL), np.empty(4 * k.STUDENT_SIZE)
    start = 0
    while start < len(events):
        end = answer_end(events, start)
        if job == k.FORECAST:
            logit = 0.0
            for row in range(start, end):
                logit += forecast_logit(events, row, states, common, skills, keys, weights, x)
            for row in range(start, end):
                out[row, k.CHANCE] = logistic(logit / (end - start))
        graded = not math.isnan(events[start, k.SCORE])
        if graded:
            take(events, start, end, states, common)
        for row in range(start, end):
            if graded and job != k.FORECAST:
                note_peak(events, row, states, common, skills, x)
            if job >= k.JUDGE:
                judge(events, row, states, common, skills, rule, job, (x, trial), out)
        start = end


@kernel(nogil=False, _nrt=False)
def absorb(events: Floats, states: Floats, common: Floats, skills: Floats) -> float:
    """Take in the first answer alone, as `walk` would; return mastery of its last skill.

    The time of a live update goes on the call itself, so this takes the fewest arguments,
    allocates nothing, and works in the stretch of `states` that ends at SCRATCH_END.
    """
    x, logit, end = states[k.STUDENT_SIZE : k.SCRATCH_END], 0.0, answer_end(events, 0)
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
    x, start = np.empty(k.FEATURES + k.LOCAL), 0
    while start < len(events):
        end = answer_end(events, start)
        for row in range(start, end):
            fill_features(events, row, states, common, x)
            for j in range(k.FEATURES):
                shared[row, j] = x[j]
            for j in range(k.LOCAL):
                local[row, j] = x[k.FEATURES + j]
            found = contexts_of(events, row, states)
            for kind in range(k.N_CONTEXTS):
                contexts[kind, row] = kind << k.CONTEXT_SHIFT | found[kind]
        take(events, start, end, states, common)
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
    size, student = k.STUDENT_SIZE, 0
    for row in range(len(students)):
        if row == 0 or students[row] != students[row - 1]:
            student, size = size, size + k.STUDENT_SIZE
        skill, item = skills[row], items[row]
        if latest_pair[skill] < student:
            latest_pair[skill], size = size, size + k.PAIR_SIZE
        if item >= 0 and latest_repeat[item] < student:
            latest_repeat[item], size = size, size + k.REPEAT_SIZE
        events[row, k.STUDENT], events[row, k.PAIR] = student, latest_pair[skill]
        events[row, k.REPEAT] = latest_repeat[item] if item >= 0 else 0
    return size
