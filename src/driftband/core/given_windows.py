"""The likely range and the certified band for the average over windows that the user chose."""

import numpy as np

from driftband.core.channel import Matrix
from driftband.core.model import Model
from driftband.kernels.band.given import bound_windows
from driftband.kernels.layout import sums_type

#: About half of the risk goes to windows that begin within three times this many rounds.
EARLY_ROUNDS = 30
_NORMAL_95 = 1.6448536269514722


def range_and_band(
    model: Model, channel: int, seen: Matrix, slack: Matrix, starts: np.ndarray
) -> tuple[Matrix, Matrix]:
    """Both have the shape (windows, low or high, actions).

    `seen` has each window's total of each signal, and `starts` its stream's rounds before it.
    """
    sizes, scores = model.sizes, model.scores[channel]
    sums = np.zeros(len(seen), sums_type(sizes))
    sums["count"], sums["slack"], sums["totals"] = (
        seen.sum(1).round(),
        slack,
        seen @ scores["values"].T,
    )
    later = np.sqrt(EARLY_ROUNDS / (EARLY_ROUNDS + np.stack([starts, starts + 1])))
    likely, bounds = np.tile([[0.0], [1.0]], (2, len(seen), 1, sizes.targets))
    rows = sums.view(float).reshape(len(sums), sizes.sums_size)
    bound_windows(model.layout, model.arrays[channel], rows, later[0] - later[1], bounds)
    bounds[(bounds[:, 0] > bounds[:, 1]).any(axis=1)] = [[0], [1]]
    for score, total in zip(scores, sums["totals"].T, strict=True):
        for side, name in enumerate(("low", "high")):
            if (gap := score[f"{name}_gap"]) > 0:
                mean = _wilson(total + (2 * side - 1) * slack, sums["count"], 2 * side - 1)
                likely[:, side, int(score["target"])] = (mean - score[f"{name}_base"]) / gap
    found = likely.clip(0, 1), bounds
    if sizes.actions == 2:
        found = tuple(np.concatenate([1 - ends[:, ::-1], ends], axis=2) for ends in found)  # type: ignore[assignment]
    return found


def _wilson(total: Matrix, count: Matrix, sign: int) -> Matrix:
    """One end of Wilson's 90% interval."""
    total, square = total.clip(0, count), _NORMAL_95**2
    spread = np.sqrt(total * (count - total) / np.maximum(count, 1) + square / 4)
    return (total + square / 2 + sign * _NORMAL_95 * spread) / (count + square)
