"""The estimate's block, as NumPy sees it: its model, and the states that may be loaded."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from driftband.core.channel import RANK_TOLERANCE, Channel, Matrix
from driftband.kernels.layout import MAX_VISITS, Sizes
from driftband.kernels.runtime.lanes import WIDTH

_REACH = 1.645  # of a 90% range, in standard deviations
_SMALL_ROUND = 16


def pack(forecast: np.void, channel: Channel, members: Matrix, sizes: Sizes, cycle: float) -> None:
    """Fill in a channel's model. `members` marks the actions in each action and sum."""
    matrix, forecast["cycle"] = channel.matrix, cycle
    forecast["is_direct"], forecast["is_exact"] = channel.is_direct, channel.is_exact
    forecast["is_full_rank"] = channel.rank == sizes.actions
    forecast["is_measured"] = channel.pair_counts is not None
    if sizes.binary:
        base, top = matrix[0 if channel.is_flipped else 1]
        forecast["base"], forecast["gap"] = base, top - base
    forecast["ranges"] = list(zip(matrix.min(1), matrix.max(1), matrix.mean(1), strict=True))
    forecast["identified"] = channel.determines(members)
    columns = forecast["columns"]
    scores = members if channel.is_direct else members @ _left_inverse(matrix)
    columns["scores"], columns["members"] = scores, members
    columns["gap"] = 1 / np.maximum(np.ptp(scores, axis=1), RANK_TOLERANCE)
    columns["base"] = -scores.min(axis=1) * columns["gap"]
    columns["doubts"] = _doubts(channel, scores)


def _doubts(channel: Channel, scores: Matrix) -> Matrix | float:
    """How far each score's mean under each action may be from what the matrix says."""
    if channel.pair_counts is not None:
        # Half a pair in each column's every cell, shared out, so that an unseen error has a doubt.
        counts = channel.pair_counts + 1 / len(channel.signals)
        totals = counts.sum(axis=0)
        variance = scores**2 @ counts / totals - (scores @ counts / totals) ** 2
        return _REACH * np.sqrt(np.maximum(variance, 0) / totals)
    if channel.entry_limits is None:
        return 0.0
    low, high = channel.entry_limits
    return np.abs(scores - np.median(scores, axis=1, keepdims=True)) @ (high - low) / 2


def _left_inverse(matrix: Matrix) -> Matrix:
    """Least squares with each signal weighted by its typical precision. It preserves sums."""
    typical = matrix.mean(axis=1)
    weights = np.divide(1, np.sqrt(typical), out=np.zeros_like(typical), where=typical > 0)
    return np.linalg.pinv(weights[:, None] * matrix, rtol=RANK_TOLERANCE) * weights


def checks(forecast: np.ndarray, now: np.ndarray) -> Iterator[tuple[str, Any]]:
    """What every state satisfies at its time `now`, besides having no huge number."""
    weights, tallies = forecast["weights"].copy(), forecast["tallies"]
    yield "weights", weights.min(initial=0) >= 0 and (weights @ np.ones(WIDTH, np.float32)).all()
    for name in ("evidence", "memory"):
        yield name, (forecast[name] > 0).all()
    yield "habits", (forecast["habit"] >= 0).all()
    most = {"mixed_rounds": tallies["rounds"], "time": now, "softness": tallies["rounds"]}
    for name in tallies.dtype.names or ():
        limit = most.get(name, MAX_VISITS if name == "rounds" else 1 + 1e-6)
        yield name, ((tallies[name] >= 0) & (tallies[name] <= limit)).all()
    if "cycle" in (forecast.dtype.names or ()):
        yield "visits of a cycle", (forecast["cycle"]["visits"] >= 0).all()


def migrate(forecast: np.ndarray, old: np.ndarray, sizes: Sizes) -> None:
    """Fill in states from the heads of format 1, which kept the forecasters but not the rounds."""
    for name in ("weights", "evidence", "forecasts"):
        forecast[name] = old[name]
    forecast["origins"]["anchor"], forecast["origins"]["centre"] = old["anchors"], old["centres"]
    visits, elapsed = old["whole"]["count"], old["time"] - old["first_time"]
    tallies, is_open = forecast["tallies"], old["open_visits"] > 0
    with np.errstate(all="ignore"):  # a damaged state is refused later
        # With times, the open round stands for the others. Without, the clock counts rows.
        guessed = np.where(is_open, visits / old["open_visits"], np.floor(elapsed) + 1)
        rounds = tallies["rounds"] = tallies["mixed_rounds"] = np.ceil(np.fmin(guessed, visits))
        tallies["time"] = np.nan_to_num(elapsed * (1 - is_open / np.maximum(rounds, 1)))
        size = np.fmax(visits / rounds, 1)[:, None]
        forecast["memory"] = old["evidence"] / size
        forecast["habit"] = old["weights"] / old["weights"].sum(axis=1, keepdims=True)
        # Slopes were per visit. Those of large rounds followed their scatter, and are dropped.
        forecast["forecasts"]["slope"] *= (size * (size < _SMALL_ROUND))[:, None]
        if sizes.per_row:
            tallies["base"] = np.where(visits > 0, old["whole"]["bases"] / visits, 0)
            tallies["gap"] = np.where(visits > 0, old["whole"]["gaps"] / visits, 1)


def chance_above(estimate: Matrix, low: Matrix, high: Matrix, limit: Matrix) -> Matrix:
    """Estimated: the chance of being above a limit, which is 95% at `low` and 5% at `high`."""
    reach = np.where(limit < estimate, estimate - low, high - estimate)
    return (1 + np.tanh((estimate - limit) / np.maximum(reach, 1e-12) * math.log(19) / 2)) / 2
