"""Readings of past rounds that use later data too."""

from copy import copy
from dataclasses import replace

import numpy as np

from driftband.core.streams import Readings, Streams
from driftband.kernels import look_back as kernels
from driftband.kernels.band import hindsight
from driftband.kernels.rounds import Events


def look_back(streams: Streams, ids: np.ndarray | None, events: Events) -> Readings:
    """Take the first events of some streams, and give their history.

    The bands rest on the same event as the forward ones, and are never wider. The estimate blends
    one run forward in time with one run backward.
    """
    model, whole = streams.model, copy(streams)
    whole.reported = range(len(model.labels))
    forward = whole.update(ids, events, history=True)
    assert forward is not None
    readings = np.stack([forward.estimate, forward.lower, forward.upper], axis=1)
    if len(readings):
        size = len(events.signal)
        reversed_time = -(np.arange(size) if events.time is None else events.time)
        backward = _again(whole, band=False).update(
            ids, events._replace(time=reversed_time), history=True
        )
        assert backward is not None
        owners = np.zeros(size, np.int64) if ids is None else ids.astype(np.int64)
        owners = owners if forward.rows is None else owners[forward.rows]
        totals = streams.visits(np.arange(len(streams)))[owners]
        # Each direction earns its half once it has seen about one memory's worth of visits.
        past, future = (
            n / (n + totals ** (2 / 3) / 2) for n in (forward.visits, totals - forward.visits)
        )
        readings[:, 0] += (future / (past + future))[:, None] * (
            backward.estimate - forward.estimate
        )

        bounds = _bounds(_again(whole, estimate=False), ids, events, forward.alarms)
        known = readings[:, 1:, model.sizes.columns - model.sizes.targets :]
        lower, upper = np.maximum(bounds[:, 0], known[:, 0]), np.minimum(bounds[:, 1], known[:, 1])
        agree = (lower <= upper).all(axis=1)
        known[agree] = np.stack([lower, upper], axis=1)[agree]
        if model.sizes.actions == 2:
            readings[:, 1:, 0] = 1 - readings[:, :0:-1, 1]
    estimate, lower, upper = readings[:, :, streams.reported].transpose(1, 0, 2)
    likely = {
        n: getattr(forward, n)[:, streams.reported] for n in ("estimate_low", "estimate_high")
    }
    return replace(forward, estimate=estimate, lower=lower, upper=upper, **likely)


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
