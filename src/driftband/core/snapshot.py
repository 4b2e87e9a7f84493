"""Streams' states as records with named fields, for saving. docs/state.md lists the fields."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.lib.recfunctions import require_fields

from driftband.core import buffers
from driftband.core.model import Model, levels_for
from driftband.core.pool import Stretches, end_to_end, move
from driftband.core.streams import Streams
from driftband.kernels.band.ladder import RESERVE_SHARE
from driftband.kernels.band.layout import segment_type
from driftband.kernels.blocks import state_type
from driftband.kernels.forecast.forecasters import OCTAVES, RARITIES
from driftband.kernels.layout import MAX_VISITS, slots

Arrays = Mapping[str, np.ndarray]
_SLACK = 1e-9


def snapshot(streams: Streams) -> dict[str, np.ndarray]:
    """A record of `states` for each stream, all their `segments` in order, and the `scores`."""
    sizes, levels = streams.model.sizes, levels_for(streams.visits(np.arange(len(streams))))
    states = buffers.empty(len(streams), state_type(sizes))
    segments = buffers.empty(int(levels.sum()), segment_type(sizes))
    for packed, stored, pooled in _stretches(streams, states, segments, levels):
        move(streams.pool.slots, pooled, packed, stored)
    return {"states": states, "segments": segments, "scores": streams.model.scores}


def restore(blank: Streams, saved: Arrays, channel_of: np.ndarray | None = None) -> Streams:
    """Streams like `blank`, in the states of a `snapshot`. A fault in it is a `ValueError`."""
    streams = blank.emptied(
        blank.model.with_scores(_named(saved["scores"], blank.model.scores.dtype))
    )
    model = streams.model
    states = _named(saved["states"], state_type(model.sizes))
    segments = _named(saved["segments"], segment_type(model.sizes))
    if states.ndim != 1 or (channel_of is not None and len(channel_of) != len(states)):
        raise ValueError("the states do not match their keys")
    streams.enrol(len(states), channel_of)
    visits = states["rounds"]["open"]["visits_before"] + states["rounds"]["open"]["visits"]
    with np.errstate(all="ignore"):
        for name, is_sound in _checks(model, states, segments, visits):
            if not np.all(is_sound):
                raise ValueError(f"a state has impossible {name}")
    streams.pool.reserve(np.arange(len(states)), model.state_size(visits))
    for packed, stored, pooled in _stretches(streams, states, segments, levels_for(visits)):
        move(packed, stored, streams.pool.slots, pooled)
    return streams


def _stretches(
    streams: Streams, states: np.ndarray, segments: np.ndarray, levels: np.ndarray
) -> Iterator[tuple[np.ndarray, Stretches, Stretches]]:
    """For the heads and the segments: their slots, each stream's stretch there, and in the pool."""
    starts, head = streams.pool.starts[: len(streams)], slots(states.dtype)
    for records, counts, offset in ((states, np.ones_like(levels), 0), (segments, levels, head)):
        sizes = counts * slots(records.dtype)
        yield records.view(float), end_to_end(sizes), (starts + offset, sizes)


def _named(records: np.ndarray, kind: np.dtype) -> np.ndarray:
    """Saved records in the kernels' own order of fields."""
    if records.dtype == kind:
        return np.ascontiguousarray(records)
    found, needed = (dict(_fields(array)) for array in (records, np.zeros(records.shape, kind)))
    for name, values in needed.items():
        if name not in found or found[name].shape != values.shape:
            raise ValueError(f"the field {name} is missing or has the wrong size")
    return require_fields(records, kind)


def _fields(records: np.ndarray, prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name in records.dtype.names or ():
        if records[name].dtype.names:
            yield from _fields(records[name], f"{prefix}{name}.")
        else:
            yield prefix + name, records[name]


def _checks(
    model: Model, states: np.ndarray, segments: np.ndarray, visits: np.ndarray
) -> Iterator[tuple[str, np.ndarray | bool]]:
    """What every state satisfies. The kernels check no index, and trust every sum."""
    forecast, band, latest = states["forecast"], states["band"], states["rounds"]["open"]
    is_new = np.isnan(states["rounds"]["first_time"])
    yield "visits", (visits >= 0) & (visits <= MAX_VISITS) & (visits == np.floor(visits))
    yield "visits", (visits == 0) | ~is_new
    levels = levels_for(visits)
    yield "segments", segments.shape == (levels.sum(),)
    finite = np.isfinite(states.view(float)).sum() + is_new.sum() == states.nbytes // 8
    yield "numbers", finite and np.isfinite(segments.view(float)).all()
    # A float32 of a vector may be infinite where the float64 that holds it is not.
    vectors = (
        forecast["weights"],
        forecast["evidence"],
        *(f for _, f in _fields(forecast["forecasts"])),
    )
    yield "forecasts", all(np.isfinite(vector.sum()) for vector in vectors)
    yield "weights", vectors[0].min(initial=0) >= 0 and vectors[1].min(initial=1) > 0
    yield "weights", forecast["weights"] @ np.ones(vectors[0].shape[1], np.float32) > 0
    yield "settings", _within(forecast["tallies"]["setting"], OCTAVES * RARITIES - 1)
    yield "levels", _within(band["recent_level"], levels)
    yield "alarms", _within(band["alarm_visits"], latest["visits_before"])
    yield "shares of risk", _within(band["reserve"], RESERVE_SHARE)
    yield "shares of risk", _within(segments["share"], 1) & _within(segments["next_share"], 1)
    yield "totals", _within(latest["totals"], latest["visits"][:, None])
    for sums in (band["whole"], band["newest"], segments["sums"]):
        yield "totals", _within(sums["totals"], sums["count"][:, None])
    counted = np.bincount(
        np.arange(len(states)).repeat(levels), segments["sums"]["count"], len(states)
    )
    yield "counts", counted + band["newest"]["count"] == band["whole"]["count"]
    yield "counts", band["whole"]["count"] == latest["visits_before"]
    now = np.where(is_new, 0, latest["time"] - states["rounds"]["first_time"])[:, None]
    carried, drift = band["carried"], model.records["band"][0]
    ages = (
        np.maximum(now - carried[f"{side}_time"], 0) ** drift["exponent"]
        for side in ("lower", "upper")
    )
    lower, upper = (
        carried["lower"] - drift["fall"] * next(ages),
        carried["upper"] + drift["rise"] * next(ages),
    )
    yield "bounds", (now >= 0) & (np.maximum(lower, 0) <= np.minimum(upper, 1) + _SLACK)


def _within(values: np.ndarray, most: np.ndarray | float) -> np.ndarray:
    return (values >= 0) & (values <= most * (1 + _SLACK))
