"""The posterior as the documentation defines it, in slow code that shares nothing with kernels."""

import numpy as np
from scipy.special import expit

GRID = -4.5 + 0.22 * np.arange(48)
SETTINGS = "spread transfer novices early late slow fast sudden settling leap".split()


def bell(mean, spread):
    curve = np.exp(-0.5 * ((GRID - mean) / spread) ** 2)
    return curve / curve.sum()


def walk(points, variance, gain):
    """The matrix of a step of this many points up or down, which stops at the grid's ends."""
    length = 0.22 * points
    down = variance / (2 * length**2)
    up = min(down + gain / length, 0.9 - down)
    moves = up * np.eye(48, k=-points) + down * np.eye(48, k=points)
    return moves + np.diag(1 - moves.sum(axis=0))


def posterior(model, skill, answers):
    """A new student's weights on the grid, after (item, score) answers with no retry or clock."""
    numbers = model.parameters
    own = dict(zip(SETTINGS, numbers.dynamics, strict=False))
    row = numbers.skill_table["skill"].to_list().index(skill) + 1
    level, early, late, doubt, _, start_shift, gain_shift = numbers.skills[row]
    difficulty = dict(model.items.filter(skill=skill)["item", "difficulty"].rows())

    variance = 1.5 * own["spread"] ** 2 + 0.36 + min(doubt, 1)
    mean = (level + start_shift) * np.sqrt(1 + variance / 3)
    start = 0.96 * bell(mean, variance**0.5) + 0.04 * bell(0.3, 2)
    start += own["novices"] * expit(-mean) * bell(-3.2, 0.8)
    weights = np.outer([1, own["slow"], own["fast"], own["sudden"]], start)
    weights, right_run, wrong_run = weights / weights.sum(), 0, 0

    def chance(weights):
        return weights.sum(axis=0) @ expit(GRID) / weights.sum()

    for count, (item, score) in enumerate(answers):
        shift, moved = -0.5 * difficulty.get(str(item), 0), weights
        if count:
            gain = own["early"] * (0.25 + early) * (count / (count + 3) - (count - 1) / (count + 2))
            late_step = count / (count + 20) - (count - 1) / (count + 19)
            gain += own["late"] * max(0.25 + late + gain_shift, 0) * late_step
            gain /= 1 + wrong_run**2 / 5
            still, slow, fast, sudden = weights
            moving = [walk(2, 0.015, gain) @ slow, walk(4, 0.25, 1.5 * gain) @ fast, 0.88 * sudden]
            still = still + own["settling"] * sum(moving) + 0.12 * sudden.sum() * bell(2, 1)
            moved = np.array([still, *(part * (1 - own["settling"]) for part in moving)])
            moved[1:3] += own["leap"] / 2 * (1 - 0.85 * weights[0].sum()) * bell(0.3, 2)
            shift *= np.clip(2 - (right_run if shift > 0 else wrong_run) / 4, 0, 1)
        likelihood = expit(GRID + shift) ** score * expit(-GRID - shift) ** (1 - score)
        likelihood = np.maximum(likelihood, 0.04)
        change = chance(moved * likelihood) - chance(weights)
        is_against = (score == 1 and change < 0) or (score == 0 and change > 0)
        weights = (weights if is_against else moved) * likelihood
        weights /= weights.sum()
        right_run, wrong_run = (right_run + 1) * score, (wrong_run + 1) * (1 - score)
    return weights.sum(axis=0)
