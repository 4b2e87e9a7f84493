"""Streams' states as records with named fields, for saving. docs/state.md lists the fields."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.lib.recfunctions import require_fields

from driftband.core import audits, buffers, forecasts
from driftband.core.model import Model, levels_for
from driftband.core.pool import Stretches, end_to_end, move
from driftband.core.streams import Streams
from driftband.kernels.band.ladder import RESERVE_SHARE
from driftband.kernels.band.layout import segment_type
from driftband.kernels.blocks import state_type
from driftband.kernels.layout import MAX_TIME, MAX_VISITS, slots

Arrays = Mapping[str, np.ndarray]
_SLACK, _ROUNDING = 1e-9, 1e-6  # of a bound, and in proportion to a long sum
_LARGEST = 1e18  # its square still fits in single precision
_CACHED_BYTES = 1 << 21  # checked at a time, so that each record is fetched only once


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
    scores = _named(saved["scores"], blank.model.scores.dtype)
    if scores.ndim != 2 or len(scores) != len(blank.model.channels):
        raise ValueError("the scores do not match the channels")
    with np.errstate(all="ignore"):
        streams = blank.emptied(model := blank.model.with_scores(scores))
    states = _named(saved["states"], state_type(model.sizes))
    segments = _named(saved["segments"], segment_type(model.sizes))
    if states.ndim != 1 or (channel_of is not None and len(channel_of) != len(states)):
        raise ValueError("the states do not match their keys")
    streams.enrol(len(states), channel_of)
    cuts = np.arange(len(states))[:: _CACHED_BYTES // states.itemsize + 1][1:]
    with np.errstate(all="ignore"):
        levels = levels_for(visits := _visits(states))
        owned = np.split(segments, levels.cumsum()[cuts - 1])
        for part in zip(np.split(states, cuts), owned, np.split(levels, cuts), strict=True):
            for name in (name for name, is_sound in _checks(model, *part) if not is_sound):
                raise ValueError(f"a state has impossible {name}")
    streams.pool.reserve(np.arange(len(states)), model.state_size(visits))
    for packed, stored, pooled in _stretches(streams, states, segments, levels):
        move(packed, stored, streams.pool.slots, pooled)
    return streams


def check_like(saved: np.ndarray, blank: np.ndarray, least: float = 0) -> np.ndarray:
    """A saved array, if it has the type and shape of `blank` and finite values from `least` up."""
    is_alike = (saved.dtype, saved.shape) == (blank.dtype, blank.shape)
    if not (is_alike and np.isfinite(saved).all() and (saved >= least).all()):
        raise ValueError("an array has an impossible size or value")
    return saved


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
    model: Model, states: np.ndarray, segments: np.ndarray, levels: np.ndarray
) -> Iterator[tuple[str, bool]]:
    """What every state satisfies. The kernels check no index, and trust every sum."""
    is_audited, band, latest = bool(model.extras.judge), states["band"], states["rounds"]["open"]
    forecast = states["audits" if is_audited else "forecast"]
    first, closed, visits = states["rounds"]["first_time"], latest["visits_before"], _visits(states)
    yield (
        "visits",
        _within(visits, np.where(np.isnan(first), 0, np.floor(visits).clip(max=MAX_VISITS))),
    )
    yield "segments", segments.shape == (levels.sum(),)
    now = np.where(np.isnan(first), 0 * latest["time"], latest["time"] - first)
    yield "times", _within(now, 2 * MAX_TIME)
    for name, values in _fields(forecast):
        yield name, name == "tallies.time" or np.abs(values).max(initial=0) < _LARGEST
    yield from audits.checks(states, segments) if is_audited else forecasts.checks(forecast, now)
    if model.sizes.has_limits:
        yield "alerts", all(_within(v, MAX_TIME) for _, v in _fields(states["alerts"]))
        yield "limits", _within(latest["limits"], 1)
    yield "levels", _within(band["recent_level"], levels)
    yield "alarms", _within(band["alarm_visits"], closed)
    yield "restarts", _within(band["restarts"], closed) and _within(band["restart_visits"], closed)
    yield "times", _within(band["last_time"], now) and _within(band["alarm_time"] + 1, now + 1)
    yield "shares of risk", _within(band["reserve"], RESERVE_SHARE)
    yield "shares of risk", _within(band["first_share"], 1)
    yield "shares of risk", _within(segments["share"], 1) and _within(segments["next_share"], 1)
    owners, older = np.arange(len(states)).repeat(levels), segments["sums"]
    for sums, count, time in (
        (latest, latest["visits"], now),
        *((sums, sums["count"], now) for sums in (band["whole"], band["newest"])),
        (older, older["count"], now[owners]),
    ):
        most = {"times": count * time, "totals": count, "bases": count, "gaps": count, "max_gap": 1}
        yield "slack", _within(sums["slack"], _LARGEST)
        yield "times", sums is latest or _within(sums["since"] + 1, time + 1)
        if is_audited:  # a weighted total may exceed its count
            del most["totals"]
        for name in most.keys() & set(sums.dtype.names or ()):
            yield name, _within(sums[name].T, most[name] * (1 + _ROUNDING))
    if is_audited:
        closed = closed - forecast["held"]["count"]
    else:
        yield "totals", _within(latest["totals"].sum(axis=1), latest["visits"])
    counted = np.bincount(owners, older["count"], len(states)) + band["newest"]["count"]
    in_all = band["whole"]["count"] + band["restart_visits"]
    yield "counts", ((counted == closed) & (in_all == closed)).all()
    carried, drift, moves = band["carried"].T, model.records["band"][0], []
    for time, rate in ((carried["lower_time"], "fall"), (carried["upper_time"], "rise")):
        yield "times of bounds", _within(time, now * (1 + _ROUNDING))
        moves.append(drift[rate] * np.maximum(now - time, 0) ** drift["exponent"])
    lower, upper = carried["lower"] - moves[0], carried["upper"] + moves[1]
    yield "bounds", _within(lower.clip(min=0), upper.clip(max=1) + _SLACK)
    yield "bounds", _within(carried["upper"] - carried["lower"] + _LARGEST, 2 * _LARGEST)


def _visits(states: np.ndarray) -> np.ndarray:
    return states["rounds"]["open"]["visits_before"] + states["rounds"]["open"]["visits"]


def _within(values: np.ndarray, most: Any) -> bool:
    return bool(values.min(initial=0) >= 0 and (values <= most).all())
