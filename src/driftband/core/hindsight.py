"""Readings of past rounds that use later data too."""

from copy import copy
from dataclasses import replace

import numpy as np

from driftband.core.streams import Readings, Streams
from driftband.kernels import look_back as kernels
from driftband.kernels.band import hindsight
from driftband.kernels.layout import BY_COLUMN
from driftband.kernels.rounds import Events

Likely = tuple[np.ndarray, np.ndarray, np.ndarray]  # an estimate, and the ends of its range
_WIDTH = 3.29  # of a 90% range, in standard deviations
_MOST_SHOWN = 6.0  # so that a few jumps do not speak for a whole stream
_DISAGREEMENT = 1.0


def look_back(streams: Streams, ids: np.ndarray | None, events: Events) -> Readings:
    """Take the first events of some streams, and give their history.

    The bands rest on the same event as the forward ones, and are never wider. The estimate blends
    one run forward in time with one run backward.
    """
    model, whole = streams.model, copy(streams)
    whole.reported = range(len(model.labels))
    forward = whole.update(ids, events, history=True)
    assert forward is not None
    likely, band = _likely(forward), np.stack([forward.lower, forward.upper], axis=1)
    if len(band):
        size = len(events.signal)
        reversed_time = -(np.arange(size) if events.time is None else events.time)
        backward = _again(whole, band=False).update(
            ids, events._replace(time=reversed_time), history=True
        )
        assert backward is not None
        owners = np.zeros(size, np.int64) if ids is None else ids.astype(np.int64)
        owners = owners if forward.rows is None else owners[forward.rows]
        likely = _blended(_or_else(forward, backward), _or_else(backward, forward), owners)

        bounds = _bounds(_again(whole, estimate=False), ids, events, forward.alarms)
        known = band[:, :, model.sizes.columns - model.sizes.targets :]
        lower, upper = np.maximum(bounds[:, 0], known[:, 0]), np.minimum(bounds[:, 1], known[:, 1])
        agree = (lower <= upper).all(axis=1)
        known[agree] = np.stack([lower, upper], axis=1)[agree]
        if model.sizes.actions == 2:
            band[:, :, 0] = 1 - band[:, ::-1, 1]
    found = zip(BY_COLUMN, (*likely, band[:, 0], band[:, 1]), strict=True)
    extras = {name: values[:, streams.reported] for name, values in forward.extras.items()}
    return replace(forward, extras=extras, **{name: v[:, streams.reported] for name, v in found})


def _likely(readings: Readings) -> Likely:
    return readings.estimate, readings.estimate_low, readings.estimate_high


def _or_else(readings: Readings, others: Readings) -> Likely:
    """A direction that has met no audit yet has no estimate, and takes the other's."""
    if not (lacks := np.isnan(readings.estimate)).any():
        return _likely(readings)
    estimate, low, high = np.where(lacks, _likely(others), _likely(readings))
    return estimate, low, high


def _blended(forward: Likely, backward: Likely, owners: np.ndarray) -> Likely:
    """Weigh each direction by the visits that its range is worth.

    For errors f and b and weights w and 1 − w, the blend has the variance
    w·Var f + (1 − w)·Var b − w·(1 − w)·Var(f − b). The last is measured over each stream, so what
    the two share, such as the round itself or a channel's doubt, does not shrink.
    """
    squares = [np.nansum((high - low) ** 2, axis=1) + 1e-30 for _, low, high in (forward, backward)]
    past, future = (
        np.nansum(estimate * (1 - estimate), axis=1) / square + 1
        for (estimate, *_), square in zip((forward, backward), squares, strict=True)
    )
    weight, apart = future / (past + future), backward[0] - forward[0]
    estimate = forward[0] + weight[:, None] * apart
    shown = np.minimum(_WIDTH**2 * np.nansum(apart**2, axis=1) / sum(squares), _MOST_SHOWN)
    independence = np.minimum(np.bincount(owners, shown)[owners] / np.bincount(owners)[owners], 1)
    both = weight * (1 - weight)
    mixed = (1 - weight) * squares[0] + weight * squares[1]
    kept = (1 - both * independence * sum(squares) / mixed)[:, None]
    # Where the two disagree, the change between them may be on either side of the round.
    doubt, weight = _DISAGREEMENT * both[:, None] * apart**2, weight[:, None]
    below, above = (
        np.sqrt(
            kept * (1 - weight) * (forward[end] - forward[0]) ** 2
            + kept * weight * (backward[end] - backward[0]) ** 2
            + doubt
        )
        for end in (1, 2)
    )
    return estimate, np.maximum(estimate - below, 0), np.minimum(estimate + above, 1)


def _again(streams: Streams, **blocks: bool) -> Streams:
    """The same streams before their first events."""
    fresh = streams.emptied(streams.model.running(**blocks))
    fresh.enrol(len(streams), streams.channel_of)
    return fresh


def _bounds(
    fresh: Streams, ids: np.ndarray | None, events: Events, alarms: np.ndarray
) -> np.ndarray:
    """Bounds from all windows, by round in input order, side and target."""
    batch = fresh.prepare(ids, events)
    firsts, sources, _ = batch.rounds()
    bounds = np.zeros((firsts[-1], 2, fresh.model.sizes.targets))
    bounds[:, 1] = 1
    notes = np.zeros((len(bounds), hindsight.NOTES))
    notes[slice(None) if sources is None else sources, hindsight.ALARM] = alarms
    fresh.run(kernels.replay, batch, firsts, (notes, bounds))
    return bounds if sources is None else bounds[sources]
