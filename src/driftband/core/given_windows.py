"""The likely range and the certified band for the average over windows that the user chose."""

import numpy as np

from driftband.core.channel import Matrix
from driftband.core.model import Model
from driftband.kernels.band.given import bound_windows
from driftband.kernels.layout import BY_COLUMN, sums_type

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
    likely = np.tile([[0.0], [1.0]], (len(seen), 1, sizes.targets))
    bounds = _band(model, channel, sums.view(float).reshape(len(sums), sizes.sums_size), starts)
    for score, total in zip(scores, sums["totals"].T, strict=True):
        for side, name in enumerate(("low", "high")):
            if (gap := score[f"{name}_gap"]) > 0:
                mean = _wilson(total + (2 * side - 1) * slack, sums["count"], 2 * side - 1)
                likely[:, side, int(score["target"])] = (mean - score[f"{name}_base"]) / gap
    found = likely.clip(0, 1), bounds
    if sizes.actions == 2:
        found = tuple(np.concatenate([1 - ends[:, ::-1], ends], axis=2) for ends in found)  # type: ignore[assignment]
    return found


def audited_range_and_band(
    model: Model, rows: Matrix, visits: np.ndarray, starts: np.ndarray
) -> dict[str, Matrix]:
    """A reading's values by action, for windows of these `visits`.

    `rows` are the sums over the blocks inside each, and `starts` its stream's blocks before those.
    """
    sums = rows.view(sums_type(model.sizes))[:, 0]
    sums["count"] = sums["count"].round()
    lower, upper = _band(model, 0, rows, starts).transpose(1, 0, 2)
    count = sums["count"][:, None]
    known = count / np.maximum(visits, 1)[:, None]
    with np.errstate(all="ignore"):
        estimate = np.where(count > 0, sums["totals"] / count, np.nan).clip(0, 1)
        # The plain visits that would leave as much doubt; there are never fewer than the audits.
        worth = estimate * (1 - estimate) * count**2 / sums["variances"]
        worth = np.maximum(worth, count**2 / sums["weights"][:, None])
        low, high = (np.nan_to_num(_wilson(estimate * worth, worth, s), nan=s > 0) for s in (-1, 1))
    found = [estimate, low.clip(0, 1), high.clip(0, 1), lower * known, 1 - (1 - upper) * known]
    if model.sizes.actions == 2:
        found = [
            np.c_[1 - found[mirror], own]
            for mirror, own in zip((0, 2, 1, 4, 3), found, strict=True)
        ]
    else:
        found[0] = estimate / estimate.sum(axis=1, keepdims=True)
    return dict(zip(BY_COLUMN, found, strict=True))


def _band(model: Model, channel: int, sums: Matrix, starts: np.ndarray) -> Matrix:
    later = np.sqrt(EARLY_ROUNDS / (EARLY_ROUNDS + np.stack([starts, starts + 1])))
    bounds = np.tile([[0.0], [1.0]], (len(sums), 1, model.sizes.targets))
    bound_windows(model.layout, model.arrays[channel], sums, later[0] - later[1], bounds)
    bounds[(bounds[:, 0] > bounds[:, 1]).any(axis=1)] = [[0], [1]]
    return bounds


def _wilson(total: Matrix, count: Matrix, sign: int) -> Matrix:
    """One end of Wilson's 90% interval."""
    total, square = total.clip(0, count), _NORMAL_95**2
    spread = np.sqrt(total * (count - total) / np.maximum(count, 1) + square / 4)
    return (total + square / 2 + sign * _NORMAL_95 * spread) / (count + square)
