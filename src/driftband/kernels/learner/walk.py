"""The learner model's entry points. Fitting, tables and live updates share their steps."""

import math

import numpy as np

from driftband.kernels.learner.arrays import Codes, Fitted, Floats, Integers, Singles
from driftband.kernels.learner.layout import BELIEF, EVENT, FEATURE, JOB, OUT, SHIFT, SIZE, WORK
from driftband.kernels.learner.mastery import believe, report
from driftband.kernels.learner.steps import (
    answer_end,
    contexts_of,
    fill_features,
    forecast_logit,
    lasting_features,
    logistic,
    pooled_logit,
    take,
)
from driftband.kernels.runtime.jit import kernel


@kernel
def forecast(events: Floats, states: Floats, model: Fitted, job: int, out: Floats) -> None:
    """Take answers into the traces in order, and write the chance of each before it."""
    common, skills, x, start = model[0], model[1], np.empty(SIZE.shared + SIZE.local), 0
    while start < len(events):
        end, logit = answer_end(events, start), 0.0
        for row in range(start, end):
            if job == JOB.forecast:
                logit += forecast_logit(events, row, states, model, x)
            else:
                student, pair = int(events[row, EVENT.student]), int(events[row, EVENT.pair])
                lasting_features(states, student, pair, x)
                logit += pooled_logit(common, skills, int(events[row, EVENT.skill]), x)
        for row in range(start, end):
            out[row, OUT.chance] = logistic(logit / (end - start))
        if not math.isnan(events[start, EVENT.score]):
            take(events, start, end, states, common)
        start = end


@kernel(_nrt=False)
def walk(
    events: Floats,
    states: Floats,
    model: Fitted,
    rule: Floats,
    job: int,
    places: Integers,
    out: Floats,
) -> None:
    """Take answers into beliefs and traces in order.

    Each event is reported in the row of `out` that `places` gives it, unless that is negative.
    """
    start, asks = 0, job == JOB.expects
    while start < len(events):
        end, expected = answer_end(events, start), math.nan
        if not math.isnan(events[start, EVENT.score]):
            expected = believe(events, start, end, states, model[:3], rule, asks)
            take(events, start, end, states, model[0])
        for row in range(start, end):
            if places[row] >= 0 and asks:
                out[places[row], OUT.chance] = expected
            elif places[row] >= 0:
                report(events[row], states, model, rule, job == JOB.plan, out[places[row]])
        start = end


@kernel(nogil=False, _nrt=False)
def absorb(
    events: Floats, states: Floats, common: Floats, skills: Floats, dynamics: Floats, rule: Floats
) -> float:
    """Take in the first answer alone, as `walk` would; return the chance on its first skill.

    The time of a live update goes on the call itself, so this takes plain arrays.
    """
    end = answer_end(events, 0)
    believe(events, 0, end, states, (common, skills, dynamics), rule, False)
    take(events, 0, end, states, common)
    return states[int(events[0, EVENT.belief]) + BELIEF.chance]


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
    keeps_beliefs: bool,
    events: Floats,
) -> int:
    """Give events, grouped by student, their offsets into `states`, and return its length.

    `latest_pair` and `latest_repeat` are zeros, one for each skill and item. A negative item is
    none. Unless it `keeps_beliefs`, each student takes over the last one's belief on a skill.
    """
    size, student = WORK.end + (0 if keeps_beliefs else len(latest_pair) * SIZE.belief), 0
    for row in range(len(students)):
        if row == 0 or students[row] != students[row - 1]:
            student, size = size, size + SIZE.student
        skill, item = skills[row], items[row]
        if latest_pair[skill] < student:
            latest_pair[skill], size = size, size + SIZE.pair + keeps_beliefs * SIZE.belief
        if item >= 0 and latest_repeat[item] < student:
            latest_repeat[item], size = size, size + SIZE.repeat
        events[row, EVENT.student], events[row, EVENT.pair] = student, latest_pair[skill]
        own, shared = latest_pair[skill] + SIZE.pair, WORK.end + skill * SIZE.belief
        events[row, EVENT.belief] = own if keeps_beliefs else shared
        events[row, EVENT.repeat] = latest_repeat[item] if item >= 0 else 0
    return size
