"""Euclidean projection onto probability vectors."""

import numpy as np

from driftband.kernels.runtime.jit import inlined


@inlined
def project(
    vector: np.ndarray, lower: np.ndarray | None = None, upper: np.ndarray | None = None
) -> None:
    """Move `vector`, in place, to the nearest one that sums to 1 and lies within the limits.

    The limits default to 0 and 1, and must allow a sum of 1. The answer is the vector less one
    shift, clipped. Newton's method finds the shift, kept inside a shrinking bracket.
    """
    least, most, excess = np.inf, -np.inf, -1.0
    for value in vector:
        least, most, excess = min(least, value), max(most, value), excess + value
    below, above, shift = least - 1, most, excess / len(vector)
    is_inside = lower is None and upper is None and least >= shift
    for _ in range(0 if is_inside else 100):
        excess, free = -1.0, 0
        for i in range(len(vector)):
            clipped = _clip(vector[i] - shift, i, lower, upper)
            excess += clipped
            free += clipped == vector[i] - shift
        if abs(excess) < 1e-13:
            break
        below, above = (shift, above) if excess > 0 else (below, shift)
        shift += excess / max(free, 1)
        if free == 0 or not below < shift < above:
            shift = (below + above) / 2
    for i in range(len(vector)):
        vector[i] = _clip(vector[i] - shift, i, lower, upper)


@inlined
def _clip(value: float, i: int, lower: np.ndarray | None, upper: np.ndarray | None) -> float:
    return min(max(value, 0.0 if lower is None else lower[i]), 1.0 if upper is None else upper[i])
