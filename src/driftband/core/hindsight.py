"""Readings of past rounds that use later data too."""

import math
from dataclasses import replace

import numpy as np

from driftband.core.batch import Batch, arrange
from driftband.core.drift import Drift
from driftband.core.streams import Readings, Streams
from driftband.kernels.band import hindsight

_COLUMNS = ("time", "count", "guess", "slip")


def look_back(
    streams: Streams, ids: np.ndarray | None, signals: np.ndarray, **given: np.ndarray | None
) -> Readings:
    """The history of events that `streams` has just taken, and that were its first.

    The bands rest on the same event as the forward ones, and are never wider. The estimate blends
    one run forward in time with one run backward.
    """
    model, shape = streams.model, streams.model.shape

    def history(drift: Drift | None, time: np.ndarray | None) -> Readings:
        fresh = Streams(
            model.channels,
            drift=drift,
            confidence=model.confidence,
            sums=dict(model.sums),
            per_row=shape.per_row,
        )
        options = given | {"time": time, "channel_of": streams.channel_of}
        readings = fresh.update(ids, signals, history=True, **options)
        assert readings is not None
        return readings

    time = given["time"]
    forward = history(model.drift, time)
    readings = np.stack([forward.estimate, forward.lower, forward.upper], axis=1)
    if len(readings):
        backward = history(Drift(math.inf), -(np.arange(len(signals)) if time is None else time))
        owners = np.zeros(len(signals), np.int64) if ids is None else ids.astype(np.int64)
        owners = owners if forward.rows is None else owners[forward.rows]
        totals = streams.read().visits[owners]
        # Each direction earns its half once it has seen about one memory's worth of visits.
        past, future = (
            n / (n + totals ** (2 / 3) / 2) for n in (forward.visits, totals - forward.visits)
        )
        readings[:, 0] += (future / (past + future))[:, None] * (
            backward.estimate - forward.estimate
        )

        columns = streams.checked(signals, *(given[name] for name in _COLUMNS))
        bounds = _bounds(streams, arrange(ids, columns), forward.alarms)
        known = readings[:, 1:, shape.columns - shape.targets :]
        lower, upper = np.maximum(bounds[:, 0], known[:, 0]), np.minimum(bounds[:, 1], known[:, 1])
        agree = (lower <= upper).all(axis=1)
        known[agree] = np.stack([lower, upper], axis=1)[agree]
        model_of = streams.channel_positions(owners)
        hindsight.confine_all(model.arrays, shape, model_of, readings.reshape(len(readings), -1))
    estimate, lower, upper = readings[:, :, streams.reported].transpose(1, 0, 2)
    return replace(forward, estimate=estimate, lower=lower, upper=upper)


def _bounds(streams: Streams, batch: Batch, alarms: np.ndarray) -> np.ndarray:
    """Bounds from all windows, by round in input order, side and target."""
    model = streams.model
    firsts, sources, _ = batch.rounds()
    models = streams.channel_positions(batch.streams)
    runs = np.column_stack([models, batch.edges[:-1], batch.edges[1:], firsts[:-1], firsts[1:]])
    bounds = np.zeros((firsts[-1], 2, model.shape.targets))
    bounds[:, 1] = 1
    notes = np.zeros((len(bounds), hindsight.NOTES))
    notes[slice(None) if sources is None else sources, hindsight.ALARM] = alarms
    hindsight.replay(
        model.arrays,
        model.shape,
        runs,
        *batch.columns,
        np.empty(int(streams.pool.sizes.max())),
        np.empty(model.shape.segment_size),
        np.empty(bounds.shape[1:]),
        notes,
        bounds,
    )
    return bounds if sources is None else bounds[sources]
