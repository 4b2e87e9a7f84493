"""How a channel is undone, and how much that magnifies noise: κ, κ°, b and χ."""

import math

import numpy as np

from driftband.core.channel import Channel, Matrix
from driftband.errors import DriftbandError
from driftband.theory.assumptions import checked_channel

_MAX_CHI_ACTIONS = 40
_CHI_STEP = 2.0**-12


def tangent_basis(size: int) -> Matrix:
    """Orthonormal columns that span the vectors whose entries sum to 0."""
    return np.linalg.svd(np.ones((size, 1)))[0][:, 1:]


def left_inverse(channel: Channel, *, optimal: bool = False) -> Matrix:
    """A matrix G, actions by signals, that turns signal rates back into action probabilities.

    It is the paper's pseudoinverse. With more signals than actions, `optimal` gives instead the
    left inverse with the least κ°, which also keeps sums; otherwise the two are the same.

    >>> left_inverse(Channel.guess_slip(0.25, 0.25)).round(6).tolist()
    [[1.5, -0.5], [-0.5, 1.5]]
    """
    size = len(checked_channel(channel).actions)
    if channel.rank < size:
        raise DriftbandError(
            f"The paper's estimator needs a channel of full rank (Assumption 4), and this one has "
            f"rank {channel.rank} for {size} actions. The default method bounds what it identifies."
        )
    if not optimal:
        return channel.pseudoinverse.copy()
    matrix, basis = channel.matrix, tangent_basis(size)
    centring = np.eye(len(matrix)) - matrix.mean(axis=1, keepdims=True)
    return 1 / size + basis @ np.linalg.pinv(matrix @ basis) @ centring


def condition_number(channel: Channel) -> float:
    """κ (section 2): the spectral norm of the pseudoinverse.

    >>> round(condition_number(Channel.guess_slip(0.25, 0.1)), 6)
    1.567379
    """
    return float(np.linalg.norm(left_inverse(channel), 2))


def tangent_condition_number(channel: Channel, *, optimal: bool = False) -> float:
    """κ° (section 2): the norm of `left_inverse` on vectors that sum to 0. At most κ.

    For the pseudoinverse, this is ``channel.noise_gain``.

    >>> round(tangent_condition_number(Channel.guess_slip(0.25, 0.1)), 6)
    1.538462
    """
    inverse = left_inverse(channel, optimal=optimal)
    if not optimal:
        return channel.noise_gain
    return float(np.linalg.norm(inverse @ tangent_basis(len(channel.signals)), 2))


def noise_bound(channel: Channel, *, optimal: bool = False) -> float:
    """b: the farthest, in l2, that one undone signal lies from any action. At most √2·κ°.

    >>> round(noise_bound(Channel.direct(range(50))), 6)
    1.414214
    """
    inverse = left_inverse(channel, optimal=optimal)
    return math.sqrt(((inverse**2).sum(axis=0) - 2 * inverse.min(axis=0) + 1).max())


def statistical_radius(channel: Channel, *, optimal: bool = False) -> float:
    """χ (section 6): the largest standard deviation of one undone signal along any direction.

    The largest over all distributions lies on an edge of the simplex. The edges are searched by
    halving, and χ² is rounded up by at most 3e-8. It takes up to 40 actions.

    χ cannot stand in for κ°·√m in Theorem 1: squared l2 error follows the covariance's trace,
    which can be (k − 1)·χ².

    >>> round(statistical_radius(Channel.guess_slip(0.25, 0.25)), 6)
    1.414214
    """
    inverse = left_inverse(channel, optimal=optimal)
    size = len(inverse)
    if size > _MAX_CHI_ACTIONS:
        raise DriftbandError(
            f"statistical_radius takes up to {_MAX_CHI_ACTIONS} actions, not {size}. "
            "noise_bound(channel) is an upper bound on it."
        )
    moments = np.einsum("io,oa,jo->aij", inverse, channel.matrix, inverse)
    best = 0.0
    for ends in np.transpose(np.triu_indices(size, 1)):
        step, shares = 0.5, np.array([0.0, 0.5, 1.0])
        while len(shares) and step >= _CHI_STEP:
            mixes = np.zeros((len(shares), size))
            mixes[:, ends] = np.column_stack([1 - shares, shares])
            covariances = np.tensordot(mixes, moments, 1) - mixes[:, :, None] * mixes[:, None, :]
            variances = np.linalg.eigvalsh(covariances)[:, -1]
            best = max(best, variances.max())
            # A variance has curvature at most 4, so the grid point nearest its peak is this close.
            hopeful = shares[variances + step**2 / 2 >= best]
            step /= 2
            shares = np.unique((hopeful[:, None] + [-step, 0, step]).clip(0, 1))
    return math.sqrt(best + _CHI_STEP**2 / 2)
