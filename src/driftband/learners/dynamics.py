"""Fit how beliefs start and move in one log: by how well they then predict its answers."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from driftband.kernels.learner.arrays import Floats
from driftband.kernels.learner.layout import DYNAMICS, EVENT, JOB, OUT, SKILL
from driftband.learners.answers import Answers
from driftband.learners.parameters import Parameters
from driftband.learners.replay import Replay
from driftband.learners.standard import Standard

# How far a log may move each setting from its typical value: a standard deviation of the logarithm.
_FREEDOM = {
    "spread": 0.7, "transfer": 0.4, "early_gain": 1.2, "late_gain": 1.2, "slow": 1.2, "fast": 1.2,
    "sudden": 1.2, "novices": 1.0, "settling": 0.3, "leap": 0.4,
}  # fmt: skip
_SKILL_FREEDOM = 0.5
# The numbers of answers that set what all skills share, and each skill's own shifts.
_SHARED_SAMPLE, _SKILLS_SAMPLE = 15_000, 150_000
_STEPS, _NUDGE, _LONGEST_STEP = 4, 0.4, 0.8


def with_dynamics(parameters: Parameters, answers: Answers) -> Parameters:
    """The same, with `dynamics` and each skill's shifts moved by Gauss–Newton steps."""
    replay = Replay(parameters, answers, Standard())
    return _fit_skills(_fit_shared(parameters, replay), replay)


def _sample(replay: Replay, size: int) -> tuple[Floats, Callable[[Parameters], Floats]]:
    """Some students' events, and what gives the chances that beliefs expect of them."""
    answers = replay.answers
    present = np.bincount(answers.student) > 0
    is_chosen = present & ((np.cumsum(present) - 1) % -(-len(answers) // size) == 0)
    piece = next(replay.pieces(of=answers.take(is_chosen[answers.student])))
    events = piece.events[: 2 * size]
    events[-1, EVENT.continues] = 0

    def chances(trial: Parameters) -> Floats:
        piece.states[:] = 0
        out = trial.walk(events, piece.states, replay.rule(), JOB.expects)
        return out[:, OUT.chance].clip(1e-6, 1 - 1e-6)

    return events, chances


def _fit_shared(parameters: Parameters, replay: Replay) -> Parameters:
    events, chances = _sample(replay, _SHARED_SAMPLE)
    free = [getattr(DYNAMICS, name) for name in _FREEDOM]

    def moved(logs: Floats) -> Parameters:
        dynamics = parameters.dynamics.copy()
        dynamics[free] *= np.exp(logs)
        return replace(parameters, dynamics=dynamics)

    logs, precisions = np.zeros(len(free)), np.array(list(_FREEDOM.values())) ** -2
    for step in range(_STEPS):
        chance = chances(moved(logs))
        if step % 2 == 0:
            nudged = [chances(moved(logs + nudge)) for nudge in _NUDGE * np.eye(len(free))]
            slopes = (np.array(nudged) - chance) / _NUDGE
            weighted = slopes / (chance * (1 - chance))
        gradient = weighted @ (events[:, EVENT.score] - chance) - precisions * logs
        change = np.linalg.solve(weighted @ slopes.T + np.diag(precisions), gradient)
        logs += change.clip(-_LONGEST_STEP, _LONGEST_STEP)
    return moved(logs)


def _fit_skills(parameters: Parameters, replay: Replay) -> Parameters:
    """No skill's shifts bear on another's answers, so one nudge of all serves each."""
    events, chances = _sample(replay, _SKILLS_SAMPLE)
    skill, skills = events[:, EVENT.skill].astype(np.int64), parameters.skills.copy()
    chance = chances(parameters)
    errors = events[:, EVENT.score] - chance
    for column in (SKILL.start_shift, SKILL.gain_shift):
        nudged = parameters.skills.copy()
        nudged[:, column] += _NUDGE
        slope = (chances(replace(parameters, skills=nudged)) - chance) / _NUDGE
        weighted = slope / (chance * (1 - chance))
        information = np.bincount(skill, weighted * slope, len(skills)) + _SKILL_FREEDOM**-2
        shifts = np.bincount(skill, weighted * errors, len(skills)) / information
        skills[:, column] = shifts.clip(-_LONGEST_STEP, _LONGEST_STEP)
        errors -= slope * skills[skill, column]
    return replace(parameters, skills=skills)
