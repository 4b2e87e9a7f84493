"""The estimate's block, as NumPy sees it: its model, and the states that may be loaded."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.recfunctions import assign_fields_by_name

from driftband.core.channel import RANK_TOLERANCE, Channel, Matrix
from driftband.kernels.forecast.forecasters import OCTAVES, RARITIES
from driftband.kernels.layout import Sizes
from driftband.kernels.runtime.lanes import WIDTH


def pack(forecast: np.void, channel: Channel, members: Matrix, sizes: Sizes, cycle: float) -> None:
    """Fill in a channel's model. `members` marks the actions in each action and sum."""
    matrix, forecast["cycle"] = channel.matrix, cycle
    forecast["is_direct"] = channel.is_direct
    forecast["is_full_rank"] = channel.rank == sizes.actions
    if sizes.binary:
        base, top = matrix[0 if channel.is_flipped else 1]
        forecast["base"], forecast["gap"] = base, top - base
    forecast["ranges"] = list(zip(matrix.min(1), matrix.max(1), matrix.mean(1), strict=True))
    forecast["inverse"] = _left_inverse(matrix).T
    forecast["identified"] = channel.determines(members)
    forecast["members"] = members[sizes.actions :]


def _left_inverse(matrix: Matrix) -> Matrix:
    """Least squares with each signal weighted by its typical precision. It preserves sums."""
    typical = matrix.mean(axis=1)
    weights = np.divide(1, np.sqrt(typical), out=np.zeros_like(typical), where=typical > 0)
    return np.linalg.pinv(weights[:, None] * matrix, rtol=RANK_TOLERANCE) * weights


def checks(forecast: np.ndarray) -> Iterator[tuple[str, bool]]:
    """What every state satisfies, besides having no huge number."""
    weights, setting = forecast["weights"].copy(), forecast["tallies"]["setting"]
    yield "weights", weights.min(initial=0) >= 0 and (weights @ np.ones(WIDTH, np.float32)).all()
    yield "evidence", (forecast["evidence"] > 0).all()
    yield "settings", ((setting >= 0) & (setting < OCTAVES * RARITIES)).all()


def migrate(forecast: np.ndarray, old: np.ndarray, sizes: Sizes) -> None:
    """Fill in states from the heads of format 1."""
    for block in (forecast, forecast["tallies"]):
        assign_fields_by_name(block, old, zero_unassigned=False)
    forecast["origins"]["anchor"], forecast["origins"]["centre"] = old["anchors"], old["centres"]
    if sizes.binary:
        forecast["tallies"]["total"] = old["whole"]["totals"][:, 0]
    if sizes.per_row:
        assign_fields_by_name(forecast["tallies"], old["whole"], zero_unassigned=False)


def chance_above(estimate: Matrix, low: Matrix, high: Matrix, limit: Matrix) -> Matrix:
    """Estimated: the chance of being above a limit, which is 95% at `low` and 5% at `high`."""
    reach = np.where(limit < estimate, estimate - low, high - estimate)
    return (1 + np.tanh((estimate - limit) / np.maximum(reach, 1e-12) * math.log(19) / 2)) / 2
