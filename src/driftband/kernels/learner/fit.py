"""Newton steps for a logistic regression whose weights come in blocks, one block per context.

`x` has a row of features for each answer.
"""

import numpy as np

from driftband.kernels.learner.arrays import Codes, Floats, Singles
from driftband.kernels.runtime.jit import inlined, kernel

# A floor under each answer's curvature, which keeps a step short where the model is very sure.
_LEAST_CURVATURE = np.float32(0.003)
_FAST = {"reassoc", "contract", "nsz", "arcp"}


@kernel(fastmath=_FAST)
def residuals(logits: Singles, scores: Singles, errors: Singles, curvatures: Singles) -> None:
    """Each answer's score less its chance, and that chance's slope in the logit."""
    one = np.float32(1)
    for row in range(len(logits)):
        # exp(-logit) as a series raised to the power 64, which vectorises where exp does not.
        t = min(max(logits[row], np.float32(-20)), np.float32(20)) * np.float32(-1 / 64)
        odds = one + t * (one + t * (np.float32(1 / 2) + t * np.float32(1 / 6)))
        for _ in range(6):
            odds *= odds
        chance = one / (one + odds)
        errors[row] = scores[row] - chance
        curvatures[row] = chance * (one - chance) + _LEAST_CURVATURE


@kernel(fastmath=_FAST)
def shared_slopes(
    x: Singles, errors: Singles, curvatures: Singles, every: int, gradient: Floats, hessian: Floats
) -> None:
    """Sum the gradient over all rows and the Hessian over one row in `every`."""
    width = x.shape[1]
    block_gradient = np.zeros(width, np.float32)
    block_hessian = np.zeros((width, width), np.float32)
    for block in range(0, len(x), 4096):
        for row in range(block, min(block + 4096, len(x))):
            error = errors[row]
            for j in range(width):
                block_gradient[j] += error * x[row, j]
            if row % every == 0:
                for i in range(len(gradient)):
                    scale = curvatures[row] * x[row, i]
                    for j in range(width):
                        block_hessian[i, j] += scale * x[row, j]
        # Single precision serves a block; the total needs double.
        for j in range(len(gradient)):
            gradient[j] += block_gradient[j]
            block_gradient[j] = 0
            for i in range(len(gradient)):
                hessian[i, j] += every * block_hessian[i, j]
                block_hessian[i, j] = 0


@kernel(fastmath=_FAST)
def shared_move(x: Singles, step: Singles, logits: Singles) -> None:
    """Add a step of the shared weights to the logits."""
    for row in range(len(x)):
        change = np.float32(0)
        for j in range(len(step)):
            change += x[row, j] * step[j]
        logits[row] += change


@inlined
def _solve(
    hessian: Singles,
    precisions: Singles,
    weights: Singles,
    floors: Singles,
    gradient: Singles,
    step: Singles,
) -> None:
    """Climb one level's quadratic by coordinates, keeping each weight at or above its floor."""
    width = len(step)
    for _ in range(1 if width == 1 else 3):
        for i in range(width):
            own = i * (i + 1) // 2
            slope = gradient[i]
            for j in range(i):
                slope -= hessian[own + j] * step[j]
            for j in range(i + 1, width):
                slope -= hessian[j * (j + 1) // 2 + i] * step[j]
            best = min(max(slope / (hessian[own + i] + precisions[i]), -1.5), 1.5)
            step[i] = max(best, floors[i] - weights[i])


@kernel(fastmath=_FAST)
def local_step(
    levels: Codes,
    x: Singles,
    errors: Singles,
    curvatures: Singles,
    precisions: Singles,
    floors: Singles,
    measure: bool,
    pull: float,
    hessians: Singles,
    weights: Singles,
    logits: Singles,
) -> None:
    """Improve the weights of every level of one context but level 0, and update the logits.

    `hessians` are packed lower triangles, added to if `measure`. `pull` is 1 to count the prior's
    pull toward 0, and 0 for further answers, where the earlier ones already balance it.
    """
    width = weights.shape[1]
    gradients, steps = np.zeros(weights.shape, np.float32), np.zeros(weights.shape, np.float32)

    def sum_slopes(width: int) -> None:
        for row in range(len(levels)):
            level, error, packed = np.uint32(levels[row]), errors[row], 0
            for i in range(width):
                gradients[level, i] += error * x[row, i]
            if measure:
                for i in range(width):
                    scale = curvatures[row] * x[row, i]
                    for j in range(i + 1):
                        hessians[level, packed + j] += scale * x[row, j]
                    packed += i + 1

    def move_logits(width: int) -> None:
        for row in range(len(levels)):
            level, change = np.uint32(levels[row]), np.float32(0)
            for i in range(width):
                change += steps[level, i] * x[row, i]
            logits[row] += change

    # A constant width lets the compiler unroll the loops.
    if width == 8:
        sum_slopes(8)
    elif width == 1:
        sum_slopes(1)
    else:
        sum_slopes(3)
    for level in range(1, len(weights)):
        for i in range(width):
            gradients[level, i] -= pull * precisions[i] * weights[level, i]
        own = weights[level]
        _solve(hessians[level], precisions, own, floors, gradients[level], steps[level])
        for i in range(width):
            own[i] += steps[level, i]
    if width == 8:
        move_logits(8)
    elif width == 1:
        move_logits(1)
    else:
        move_logits(3)
