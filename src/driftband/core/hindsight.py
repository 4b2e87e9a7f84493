"""Readings of past rounds that use later data too."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from driftband.core import buffers
from driftband.core.batch import Batch
from driftband.core.streams import Readings, Streams
from driftband.kernels import look_back as kernels
from driftband.kernels.band import hindsight
from driftband.kernels.forecast.blend import blend
from driftband.kernels.rounds import Events


def look_back(streams: Streams, ids: np.ndarray | None, events: Events) -> Readings:
    """Take the first events of some streams, and give their history.

    The bands rest on the same event as the forward ones, and are never wider. The estimate blends
    one run forward in time with one run backward.
    """
    sizes, whole = streams.model.sizes, copy(streams)
    whole.reported = range(
        min(streams.reported.start, sizes.columns - sizes.targets), sizes.columns
    )
    batch = whole.prepare(ids, events)
    firsts, sources, rows = batch.rounds()
    found = whole.history(batch, firsts)
    if firsts[-1]:
        backward = _again(whole, batch).history(batch.reversed(), firsts[-1] - firsts[::-1])
        blend(firsts, _likely(found), _likely(backward))
        del backward
        _narrow(found, _again(whole, batch), batch, firsts)
    first = streams.reported.start - whole.reported.start

    def wanted(values: Any) -> Any:
        values = values[:, first : first + len(streams.reported)] if values.ndim > 1 else values
        return values if sources is None else values[sources]

    arrays = {name: wanted(v) for name, v in vars(found).items() if isinstance(v, np.ndarray)}
    extras = {name: wanted(values) for name, values in found.extras.items()}
    return replace(found, **arrays, extras=extras, rows=rows)


def _likely(readings: Readings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return readings.estimate, readings.estimate_low, readings.estimate_high


def _again(streams: Streams, batch: Batch) -> Streams:
    """The same streams before their first events, with the room for a batch."""
    fresh = streams.emptied(streams.model)
    fresh.enrol(len(streams), streams.channel_of)
    fresh.pool.reserve(batch.streams, streams.pool.sizes[batch.streams])
    return fresh


def _narrow(found: Readings, fresh: Streams, batch: Batch, firsts: np.ndarray) -> None:
    """Narrow a history's bands with those of all its windows."""
    rounds, targets = len(found.visits), fresh.model.sizes.targets
    notes, bounds = buffers.empty((rounds, hindsight.NOTES)), buffers.empty((rounds, 2, targets))
    fresh.run(
        kernels.replay, batch, firsts, (notes, bounds, found.alarms, found.lower, found.upper)
    )
