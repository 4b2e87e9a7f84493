"""Everything that channels, a drift and a confidence fix, packed for the kernels."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from driftband.core import checks
from driftband.core.channel import RANK_TOLERANCE, Channel, Matrix
from driftband.core.drift import Drift
from driftband.core.scores import Score, scores_for
from driftband.errors import DriftbandError, listing
from driftband.kernels import layout as at
from driftband.kernels.band.bounds import FREE_SIDE_SHARE

# The part of the risk that goes to the entries of a channel measured from pairs.
PAIRS_SHARE = 0.5
MAX_MODEL_BYTES = 2**31

Sums = Mapping[str, Iterable[Any]]
FrozenSums = tuple[tuple[str, tuple[Any, ...]], ...]


@dataclass(frozen=True, eq=False)
class Model:
    """One row of `arrays` per channel. `labels` names the actions and then the sums."""

    channels: tuple[Channel, ...]
    drift: Drift | None
    confidence: float
    sums: FrozenSums
    labels: tuple[Any, ...]
    shape: at.Shape
    arrays: Matrix

    @property
    def special(self) -> at.Shape | None:
        """What the kernels take for the shape."""
        return None if self.shape == at.PLAIN else self.shape

    @property
    def identified(self) -> np.ndarray:
        """Whether each channel identifies each label."""
        return self.arrays[:, self.shape.members :: self.shape.actions + 1] > 0

    def state_size(self, visits: np.ndarray) -> np.ndarray:
        """The slots that a stream needs after this many visits."""
        if visits.max(initial=0) > at.MAX_VISITS:
            raise DriftbandError(
                f"A stream would have {visits.max():.3g} visits, past the limit of "
                f"{at.MAX_VISITS:.3g}. Check the counts."
            )
        segments = 1 + np.frexp(np.floor(visits / 16))[1].astype(np.int64)
        return -(-(self.shape.head_size + self.shape.segment_size * segments) // 8) * 8

    def with_arrays(self, arrays: Matrix, scores: int) -> "Model":
        """This model with the packed numbers of a saved one, which has this many scores."""
        old = self.shape
        shape = at.shape_of(
            signals=old.signals,
            actions=old.actions,
            sums=len(self.sums),
            scores=scores,
            per_row=old.per_row,
        )
        if arrays.shape != (len(self.channels), _row_size(shape)):
            raise ValueError(f"the models have shape {arrays.shape}")
        return replace(self, shape=shape, arrays=arrays)

    def size_after(self, state: np.ndarray, count: float) -> int:
        """The slots that one state needs to take `count` more visits."""
        return int(self.state_size(np.array(state[at.VISITS] + state[at.OPEN_VISITS] + count)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _build, (self.channels, self.drift, self.confidence, self.sums, self.shape.per_row)


def checked_drift(drift: object) -> Drift | None:
    """`drift`, if it is a Drift or None."""
    if drift is None or isinstance(drift, Drift):
        return drift
    raise DriftbandError(f"drift must be a Drift, not {drift!r}. Write Drift({drift!r}).")


def model_of(
    channels: Iterable[Channel],
    drift: Drift | None,
    confidence: float,
    sums: Sums | None = None,
    per_row: bool = False,
) -> Model:
    """Check the settings, and pack them. Trackers with equal settings share the result."""
    channels = tuple(channels)
    for channel in channels:
        if not isinstance(channel, Channel):
            raise DriftbandError(
                f"channel must be a Channel, not {type(channel).__name__}. "
                "Wrap a matrix as Channel(matrix)."
            )
        if (channel.signals, channel.actions) != (channels[0].signals, channels[0].actions):
            raise DriftbandError(
                "Every key's channel must list the same signals and actions in the same order, "
                f"unlike {channel!r} and {channels[0]!r}."
            )
    actions = channels[0].actions
    checked_drift(drift)
    if drift and drift.rise != drift.fall and len(actions) > 2:
        raise DriftbandError(
            f"A separate rise and fall need two actions, and there are {len(actions)}: "
            f"{listing(actions)}. Give one rate for both."
        )
    if per_row and not (channels[0].matrix.shape == (2, 2) and channels[0].is_exact):
        raise DriftbandError("A guess and slip per event need an exact channel of two actions.")
    checks.risk(confidence)
    if sums is not None and not isinstance(sums, Mapping):
        raise DriftbandError(f"sums maps a name to a list of actions, unlike {sums!r}.")
    frozen = []
    for name, summed in (sums or {}).items():
        members = tuple(
            a for a, is_in in zip(actions, channels[0].indicator(summed), strict=True) if is_in
        )
        if not 2 <= len(members) < len(actions) or name in actions or not isinstance(name, str):
            raise DriftbandError(
                f"The sum {name!r} needs a name of its own, and at least two but not all of the "
                f"actions {listing(actions)}."
            )
        frozen.append((name, members))
    # 1 and True are equal as cache keys, but results should keep the caller's own labels.
    model = _build(channels, drift, float(confidence), tuple(frozen), per_row)
    labels = (*actions, *dict(frozen))
    return (
        model
        if repr(labels) == repr(model.labels)
        else replace(model, channels=channels, labels=labels)
    )


@lru_cache(maxsize=16)
def _build(
    channels: tuple[Channel, ...],
    drift: Drift | None,
    confidence: float,
    sums: FrozenSums,
    per_row: bool,
) -> Model:
    signals, actions = channels[0].matrix.shape
    least_bytes = 8 * len(channels) * (actions + len(sums)) * (2 * signals + actions)
    if least_bytes > MAX_MODEL_BYTES:
        raise DriftbandError(
            f"{len(channels):,} channels of {signals} signals by {actions} actions are past the "
            f"limit of {MAX_MODEL_BYTES >> 30} GB. Track the keys in groups."
        )
    members = np.vstack([np.eye(actions), *(channels[0].indicator(group) for _, group in sums)])
    risk = 1 - confidence
    targets = members[1:] if actions == 2 else members
    scored = []
    for channel in channels:
        limits = channel.limits(risk * PAIRS_SHARE)
        found = [(t, s) for t, row in enumerate(targets) for s in scores_for(channel, row, limits)]
        scored.append(found)
    shape = at.shape_of(
        signals=signals,
        actions=actions,
        sums=len(sums),
        scores=max(map(len, scored)),
        per_row=per_row,
    )
    rows = [_pack(c, s, members, shape, drift, risk) for c, s in zip(channels, scored, strict=True)]
    labels = (*channels[0].actions, *dict(sums))
    return Model(channels, drift, confidence, sums, labels, shape, np.array(rows))


def _row_size(shape: at.Shape) -> int:
    return shape.members + shape.columns * (shape.actions + 1)


def _pack(
    channel: Channel,
    scores: list[tuple[int, Score]],
    members: Matrix,
    shape: at.Shape,
    drift: Drift | None,
    risk: float,
) -> Matrix:
    row = np.zeros(_row_size(shape))
    rise, fall = drift.per_tick() if drift else (0.0, 0.0)
    gaps = []
    for place, (target, score) in enumerate(scores):
        gaps += [gap for _, gap in (score.low, score.high) if gap > 0]
        start = at.SCORES + place * shape.score_size
        row[start : start + shape.score_size] = target, *score.low, *score.high, *score.values
    if channel.pair_counts is not None:
        risk *= 1 - PAIRS_SHARE
    sides = max(len(gaps), 1)
    row[[at.FALLS_FREELY, at.RISES_FREELY]] = fall == math.inf, rise == math.inf
    if math.inf in (rise, fall):
        sides, risk = 1 if shape.scores == 1 else sides, risk * (1 - FREE_SIDE_SHARE)
    row[at.COST] = math.log(sides / risk)

    exponent = drift.exponent if drift else 1.0
    # The kernels never multiply by an infinite rate.
    row[[at.RISE, at.FALL]] = [rate if rate < math.inf else 0.0 for rate in (rise, fall)]
    row[[at.EXPONENT, at.HAS_DRIFT, at.LEVEL_STEP]] = exponent, bool(drift), 2 ** (exponent + 0.5)
    # The best window's drift allowance is about its noise ÷ 2α, or half that if θ is moving away.
    gap = 1 if shape.per_row else np.mean(gaps or [0])
    row[at.PACE] = 2.4 * exponent * max(row[at.RISE], row[at.FALL]) * gap

    matrix = channel.matrix
    row[at.IS_DIRECT] = channel.is_direct and shape.columns == shape.actions
    row[at.IS_FULL_RANK] = channel.rank == shape.actions
    if shape.binary:
        row[at.IS_FLIPPED] = flipped = matrix[1, 1] < matrix[1, 0]
        base, top = matrix[0 if flipped else 1]
        row[[at.BASE, at.GAP]] = base, top - base
    row[shape.ranges : shape.inverse] = np.ravel(
        [matrix.min(1), matrix.max(1), matrix.mean(1)], "F"
    )
    row[shape.inverse : shape.members] = _left_inverse(matrix).T.ravel()
    row[shape.members :] = np.column_stack([channel.determines(members), members]).ravel()
    return row


def _left_inverse(matrix: Matrix) -> Matrix:
    """Least squares with each signal weighted by its typical precision. It preserves sums."""
    typical = matrix.mean(axis=1)
    weights = np.divide(1, np.sqrt(typical), out=np.zeros_like(typical), where=typical > 0)
    return np.linalg.pinv(weights[:, None] * matrix, rtol=RANK_TOLERANCE) * weights
