"""Everything that channels, a drift and a confidence fix, packed for the kernels."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from driftband.core import audits, checks, forecasts
from driftband.core.channel import Channel, Matrix
from driftband.core.clock import Span, span_ticks
from driftband.core.drift import Drift
from driftband.core.judge import Judge
from driftband.core.scores import Score, scores_for
from driftband.errors import DriftbandError, listing
from driftband.kernels import blocks
from driftband.kernels.band.bounds import FREE_SIDE_SHARE
from driftband.kernels.band.ladder import FIRST_WINDOW_SHARE, RESERVE_SHARE
from driftband.kernels.band.layout import Motion
from driftband.kernels.forecast import tuning
from driftband.kernels.layout import MAX_VISITS, Sizes, sizes_of
from driftband.kernels.runtime.constants import as_constants

# The part of the risk that goes to the entries of a channel measured from pairs.
PAIRS_SHARE = 0.5
MAX_MODEL_BYTES = 2**31
# A gap is long if the drift over it can be this much, on each side that is bounded.
LONG_GAP_DRIFT = 0.25

Sums = Mapping[str, Iterable[Any]]
FrozenSums = tuple[tuple[str, tuple[Any, ...]], ...]


class Extras(NamedTuple):
    """What a model may also do: take out a cycle, watch one action for alerts, and take audits."""

    cycle: Span | None = None
    watched: int = 1
    has_above: bool = False
    has_below: bool = False
    judge: Judge | None = None  # the channel then only lists the true actions


@dataclass(frozen=True, eq=False)
class Model:
    """One of `records` per channel. `labels` names the actions and then the sums."""

    channels: tuple[Channel, ...]
    drift: Drift | None
    confidence: float
    sums: FrozenSums
    extras: Extras
    labels: tuple[Any, ...]
    layout: blocks.Layout
    records: np.ndarray

    @property
    def sizes(self) -> Sizes:
        return self.layout.sizes

    @cached_property
    def token(self) -> Any:
        """The layout, as the kernels take it. They are compiled apart for binary channels."""
        return as_constants(self.layout) if self.sizes.binary else self.layout

    @cached_property
    def step_token(self) -> Any:
        """The same, for single events."""
        layout = self.layout._replace(is_plain=False, is_batched=False)
        return as_constants(layout) if self.sizes.binary else layout

    @cached_property
    def arrays(self) -> Matrix:
        """The records, as the kernels take them."""
        return self.records.view(float).reshape(len(self.records), -1)

    @cached_property
    def state_type(self) -> np.dtype:
        """The record at the head of each state."""
        return blocks.state_type(self.sizes)

    @property
    def scores(self) -> np.ndarray:
        """Each channel's scores, of which a state holds the sums."""
        return self.records["band"]["scores"]

    @property
    def identified(self) -> np.ndarray:
        """Whether each channel identifies each label."""
        if self.extras.judge:
            return np.ones((1, len(self.labels)), bool)
        return self.records["forecast"]["identified"] > 0

    @cached_property
    def can_be_contradicted(self) -> bool:
        """Whether anything is assumed that data could refute."""
        return bool(self.drift) or self.sizes.per_row or not all(c.is_direct for c in self.channels)

    @cached_property
    def blanks(self) -> Matrix:
        """For each channel, the state of a stream that has had no event."""
        heads = np.zeros(len(self.channels), self.state_type)
        heads["rounds"]["first_time"] = np.nan
        band = heads["band"]
        band["reserve"], band["first_share"] = RESERVE_SHARE, FIRST_WINDOW_SHARE
        band["alarm_time"], band["carried"]["upper"] = -1, 1
        if not self.extras.judge:
            tuning.begin(heads["forecast"], self.sizes, self.records["forecast"]["ranges"])
        padding = int(self.state_size(0)) - self.layout.segments
        return np.pad(heads.view(float).reshape(len(heads), -1), ((0, 0), (0, padding)))

    @cached_property
    def largest_state(self) -> int:
        """The most slots that any stream needs."""
        return int(self.state_size(MAX_VISITS))

    def state_size(self, visits: Any) -> Any:
        """The slots that a stream needs after this many visits."""
        is_many = isinstance(visits, np.ndarray)
        if (most := visits.max(initial=0) if is_many else visits) > MAX_VISITS:
            raise DriftbandError(
                f"A stream would have {most:.3g} visits, past the limit of {MAX_VISITS:.3g}. "
                "Check the counts."
            )
        levels = levels_for(visits) if is_many else (int(visits) >> 4).bit_length()
        return (self.layout.segments + self.layout.segment_size * levels + 7) & -8

    def with_scores(self, scores: np.ndarray) -> "Model":
        """This model with the scores of a saved one, whatever a solver would choose now."""
        if scores.shape == self.scores.shape and (scores == self.scores).all():
            return self
        settings = self.channels, self.drift, self.confidence, self.sums, self.sizes.per_row
        model = _build(*settings, self.extras, chosen=scores)
        worked_out, saved = map(structured_to_unstructured, (model.scores, scores))
        if not np.allclose(worked_out, saved, atol=1e-9):
            raise ValueError("the scores do not fit the channel")
        return model


def levels_for(visits: Any) -> Any:
    """The segments that a band needs after this many visits."""
    return np.maximum(np.frexp(visits)[1] - 4, 0, dtype=np.int64)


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
    extras: Extras = Extras(),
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
    model = _shared(channels, drift, float(confidence), tuple(frozen), per_row, extras)
    labels = (*actions, *dict(frozen))
    return (
        model
        if repr(labels) == repr(model.labels)
        else replace(model, channels=channels, labels=labels)
    )


def _build(
    channels: tuple[Channel, ...],
    drift: Drift | None,
    confidence: float,
    sums: FrozenSums,
    per_row: bool,
    extras: Extras,
    chosen: np.ndarray | None = None,
) -> Model:
    signals, actions = channels[0].matrix.shape
    least_bytes = 8 * len(channels) * (actions + len(sums)) * (2 * signals + actions)
    if least_bytes > MAX_MODEL_BYTES:
        raise DriftbandError(
            f"{len(channels):,} channels of {signals} signals by {actions} actions are past the "
            f"limit of {MAX_MODEL_BYTES >> 30} GB. Track the keys in groups."
        )
    members = np.vstack([np.eye(actions), *(channels[0].indicator(group) for _, group in sums)])
    risk, targets = 1 - confidence, members[1:] if actions == 2 else members
    scored = [
        list(_scores(channel, targets, risk, None if chosen is None else chosen[place]))
        for place, channel in enumerate(channels)
    ]
    if judge := extras.judge:
        audits.refuse_large(judge, actions)
        signals = len(judge.says)
        scored = [
            [(target, Score(np.zeros(signals), (0, 1), (0, 1))) for target in range(len(targets))]
        ]
    counts = {"signals": signals, "actions": actions, "sums": len(sums)}
    flags = {"has_cycle": bool(extras.cycle), "has_limits": extras.has_above or extras.has_below}
    sizes = sizes_of(
        **counts, **flags, scores=max(1, *map(len, scored)), per_row=per_row, is_audited=bool(judge)
    )
    records = np.zeros(len(channels), blocks.model_type(sizes))
    layout = blocks.layout_of(sizes, Motion(bool(drift), not drift or drift.exponent == 1))
    for record, channel, scores in zip(records, channels, scored, strict=True):
        _pack_band(record["band"], channel, scores, sizes, drift, risk)
        if judge:
            audits.pack(record["audits"], judge, members)
        else:
            usual = Channel.direct() if per_row else channel  # each event then has its own
            forecasts.pack(record["forecast"], usual, members, sizes, span_ticks(extras.cycle))
        record["is_flipped"] = channel.is_flipped
        if sizes.has_limits:
            _pack_alerts(record["alerts"], channel, scores, extras, risk)
    labels = (*channels[0].actions, *dict(sums))
    return Model(channels, drift, confidence, sums, extras, labels, layout, records)


_shared = lru_cache(maxsize=16)(_build)


def _scores(
    channel: Channel, targets: Matrix, risk: float, chosen: np.ndarray | None
) -> Iterator[tuple[int, Score]]:
    limits = channel.limits(risk * PAIRS_SHARE)
    for target, members in enumerate(targets):
        own = [] if chosen is None else chosen[chosen["target"] == target]
        known = [
            (s["values"], s["low_gap"] > 0, s["high_gap"] > 0) for s in own if s["values"].any()
        ]
        yield from ((target, score) for score in scores_for(channel, members, limits, known))


def _pack_band(
    band: np.void,
    channel: Channel,
    scores: list[tuple[int, Score]],
    sizes: Sizes,
    drift: Drift | None,
    risk: float,
) -> None:
    band["scores"][: len(scores)] = [(target, *s.low, *s.high, s.values) for target, s in scores]
    gaps = [gap for _, score in scores for _, gap in (score.low, score.high) if gap > 0]
    rise, fall = drift.per_tick() if drift else (0.0, 0.0)
    if channel.pair_counts is not None:
        risk *= 1 - PAIRS_SHARE
    sides = max(len(gaps), 1)
    if math.inf in (rise, fall):
        sides, risk = 1 if sizes.scores == 1 else sides, risk * (1 - FREE_SIDE_SHARE)
    band["cost"] = math.log(sides / risk)
    band["rises_freely"], band["falls_freely"] = rise == math.inf, fall == math.inf
    # The kernels never multiply by an infinite rate.
    band["rise"], band["fall"] = (rate if rate < math.inf else 0.0 for rate in (rise, fall))
    band["exponent"] = exponent = drift.exponent if drift else 1.0
    slowest = max(min(rise, fall), 1e-300)
    band["long_gap"] = math.exp(
        min(math.log(max(LONG_GAP_DRIFT / slowest, 1e-300)) / exponent, 700)
    )
    band["level_step"] = 2 ** (exponent + 0.5)
    # The best window's drift allowance is about its noise ÷ 2α, or half that if θ is moving away.
    gap = 1 if sizes.per_row else np.mean(gaps or [0])
    band["pace"] = 2.4 * exponent * max(band["rise"], band["fall"]) * gap
    band["is_direct"] = channel.is_direct and sizes.columns == sizes.actions


def _pack_alerts(
    alerts: np.void, channel: Channel, scores: list[tuple[int, Score]], extras: Extras, risk: float
) -> None:
    """Watch, on each side, the score of the action that tells most about it."""
    target = extras.watched if len(channel.actions) > 2 else 0
    own = [score for place, score in scores if place == target]
    if channel.pair_counts is not None:
        risk *= 1 - PAIRS_SHARE
    alerts["target"] = target
    alerts["threshold"] = (extras.has_above + extras.has_below) / risk
    if own and extras.has_above:
        best = max(own, key=lambda score: score.low[1])
        alerts["sides"][0] = *best.low, best.values
    if own and extras.has_below:
        best = max(own, key=lambda score: score.high[1])
        alerts["sides"][1] = 1 - sum(best.high), best.high[1], 1 - best.values
