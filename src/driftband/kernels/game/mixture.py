"""Mixtures of experts, which both kinds of opponent model use."""

import numpy as np

from driftband.kernels.runtime.jit import inlined, kernel


@kernel(fastmath=True)  # an inlined step has no fast math, without which a sum is not vectorised
def dot(left: np.ndarray, right: np.ndarray) -> float:
    """The dot product of `left` with as many of `right`'s first entries, in `left`'s precision."""
    total = left.dtype.type(0)
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@inlined
def reweigh(weights: np.ndarray, likelihood: np.ndarray, rate: float) -> None:
    """Bayes' rule, with a share `rate` handed back to every expert alike."""
    total, number = dot(weights, likelihood), weights.dtype.type
    if 1e-200 < total < 1e200:
        scale, floor = number((1 - rate) / total), number(rate / len(weights))
        for i in range(len(weights)):
            weights[i] = weights[i] * likelihood[i] * scale + floor
