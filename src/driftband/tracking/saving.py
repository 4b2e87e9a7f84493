"""A keyed tracker in a file, and going on from it. docs/state.md describes the format."""

import os
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import polars as pl

from driftband.core.channel import Channel
from driftband.core.clock import Clock
from driftband.core.drift import Drift
from driftband.core.labels import loose_name
from driftband.errors import DriftbandError, RowError, listing
from driftband.kernels import layout as at
from driftband.tables import archive
from driftband.tables.clocks import ClockReader
from driftband.tables.keys import KeyIndex
from driftband.tracking.channels import KeyedChannels

if TYPE_CHECKING:
    from driftband.tracking.keyed import KeyedTracker

FilePath = str | os.PathLike[str]
Keyed = TypeVar("Keyed", bound="KeyedTracker")
KIND = "tracker state"
VERSION = 1


def save(tracker: "KeyedTracker", path: FilePath) -> None:
    """Write everything that `load` needs, atomically."""
    settings, streams, clock = tracker.settings, tracker.streams, tracker.reader.clock
    header: dict[str, Any] = {
        "columns": asdict(settings.columns),
        "drift": settings.drift and settings.drift.to_dict(),
        "confidence": settings.confidence,
        "sums": settings.sums,
        "clock": clock and asdict(clock),
        "date_order": tracker.reader.dates.date_order,
        "skipped": dict(tracker.skipped),
        "files": tracker.files,
    }
    arrays, tables = {}, {}
    if streams is not None and settings.channels is not None:
        header["channels"] = [channel.to_dict() for channel in settings.channels.channels]
        header["scores"] = streams.model.shape.scores
        arrays = {"models": streams.model.arrays, **streams.pool.__getstate__()}
        if settings.channels.keys.width:
            tables["channel_keys"] = settings.channels.keys
    if tracker.keys.frame is not None:
        tables["keys"] = tracker.keys.frame
    if tracker.time_type is not None:
        tables["time"] = pl.DataFrame(schema={"time": tracker.time_type})
    archive.save(path, kind=KIND, version=VERSION, header=header, arrays=arrays, tables=tables)


def load(cls: type[Keyed], path: FilePath) -> Keyed:
    """The tracker that `save` wrote."""
    saved = archive.load(path, kind=KIND, version=VERSION)
    try:
        return _restore(cls, saved)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise DriftbandError(
            f"{path} is damaged: its parts do not fit together ({error}). Restore it from a backup."
        ) from None


def _restore(cls: type[Keyed], saved: archive.Archive) -> Keyed:
    header, tables = saved.header, saved.tables
    channels = None
    if "channels" in header and header["columns"]["guess"] is None:
        found = tuple(map(Channel.from_dict, header["channels"]))
        channels = KeyedChannels(tables.get("channel_keys", pl.DataFrame()), found)
    tracker = cls(
        **header["columns"],
        channel=channels,
        drift=header["drift"] and Drift.from_dict(header["drift"]),
        confidence=header["confidence"],
        sums=header["sums"],
        date_order=header["date_order"],
    )
    tracker.reader.clock = header["clock"] and Clock(**header["clock"])
    tracker.keys = KeyIndex(tracker.keys.names, tables.get("keys"))
    tracker.skipped, tracker.files = Counter(header["skipped"]), header["files"]
    tracker.time_type = tables["time"].dtypes[0] if "time" in tables else None
    if (streams := tracker.streams) is not None:
        # The sums in a state are of the scores that were chosen then, whatever a solver says now.
        streams.model = streams.model.with_arrays(saved.arrays["models"], header["scores"])
        streams.pool.__setstate__(saved.arrays)
        everyone, keys = np.arange(len(streams)), tracker.keys.frame
        visits = sum(streams.pool.field(everyone, slot) for slot in (at.VISITS, at.OPEN_VISITS))
        too_small = streams.pool.sizes[everyone] < streams.model.state_size(np.asarray(visits))
        if too_small.any() or (keys is not None and keys.height != len(streams)):
            raise ValueError("the states do not match their sizes")
        if channels is not None and keys is not None and channels.keys.width:
            streams.channel_of = channels.positions(keys)
    return tracker


def resume(wanted: Keyed, path: FilePath) -> Keyed:
    """The tracker saved at `path`, if it has the settings of `wanted`; or else that new tracker."""
    if not Path(path).expanduser().exists():
        return wanted
    saved = load(type(wanted), path)
    old, new = _described(saved), _described(wanted)
    for setting in (name for name in old if old[name] != new[name]):
        raise _changed(path, setting, old[setting], new[setting])
    if wanted.reader.dates.date_order is not None:
        saved.reader.dates = ClockReader(wanted.reader.dates.date_order)
    if saved.settings.channels is None:
        wanted.files, wanted.skipped = saved.files, saved.skipped
        return wanted
    before, now = saved.settings.channels, wanted.settings.channels
    if now is None and not (before.channels[0].is_direct and len(before.channels) == 1):
        raise _changed(path, "channel", before.channels[0], "none")
    if now is not None and (now.keys.width or before.keys.width):
        _adopt_channels(saved, wanted, path)
    elif now is not None and now.channels != before.channels:
        raise _changed(path, "channel", before.channels[0], now.channels[0])
    return saved


def _described(tracker: "KeyedTracker") -> dict[str, object]:
    settings = tracker.settings
    columns = asdict(settings.columns) | {"by": listing(settings.columns.by) or None}
    described: dict[str, object] = {
        f"{role} column": name and loose_name(name) for role, name in columns.items()
    }
    sums = {name: sorted(map(str, group)) for name, group in (settings.sums or {}).items()}
    return described | {"drift": settings.drift, "confidence": settings.confidence, "sums": sums}


def _changed(path: FilePath, setting: str, old: object, new: object) -> DriftbandError:
    return DriftbandError(
        f"The {setting} has changed. {path} has: {old or 'none'}. This run has: {new or 'none'}. "
        "Its bands rest on the old one, so go back to that, or start a new state file and feed it "
        "all the data. The saved state is untouched."
    )


def _adopt_channels(saved: "KeyedTracker", wanted: "KeyedTracker", path: FilePath) -> None:
    """Switch to a table of channels that may have new keys, but changes none already tracked."""
    before, now, keys = saved.settings.channels, wanted.settings.channels, saved.keys.frame
    assert before and now and saved.streams is not None and wanted.streams is not None
    old, fresh = saved.streams.model, wanted.streams.model
    if now.keys.columns != before.keys.columns:
        raise _changed(
            path, "channel's key", listing(before.keys.columns), listing(now.keys.columns)
        )
    try:
        positions = np.zeros(0, np.int64) if keys is None else now.positions(keys)
    except RowError as error:
        raise error.at(f"For a stream in {path}") from None
    arrays = fresh.arrays.copy()
    for was, place in np.unique(np.c_[saved.streams.channel_of, positions], axis=0):
        if before.channels[was] != now.channels[place] or old.shape != fresh.shape:
            raise _changed(path, "channel", before.channels[was], now.channels[place])
        arrays[place] = old.arrays[was]
    saved.streams.model, saved.streams.channel_of = replace(fresh, arrays=arrays), positions
    saved.settings = replace(saved.settings, channels=now)
