"""A run in a file, and going on from it. docs/state.md describes the format."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import polars as pl

from driftband.core import format_1
from driftband.core.channel import Channel
from driftband.core.clock import Clock
from driftband.core.drift import Drift
from driftband.core.labels import loose_name
from driftband.core.snapshot import restore, snapshot
from driftband.errors import DriftbandError, RowError, listing, refusing_damage
from driftband.tables import FilePath, archive
from driftband.tables.clocks import ClockReader
from driftband.tables.keys import KeyIndex
from driftband.tracking.channels import KeyedChannels
from driftband.tracking.run import Run
from driftband.tracking.settings import Settings, settings_of

KIND = "tracker state"
VERSION = 2


def save(run: Run, path: FilePath) -> None:
    """Write everything that `load` needs, atomically."""
    settings, reader, clock = run.settings, run.reader, run.streams.clock
    header = {
        "columns": asdict(settings.columns),
        "drift": settings.drift and settings.drift.to_dict(),
        "confidence": settings.confidence,
        "sums": settings.sums,
        "clock": clock and asdict(clock),
        "date_order": reader.dates.date_order,
        "skipped": dict(run.skipped),
        "files": run.files,
    }
    arrays, tables = {}, {"keys": reader.keys.frame, "channel_keys": run.channels.keys}
    if settings.channels is not None:
        header["channels"] = [channel.to_dict() for channel in settings.channels.channels]
        arrays = snapshot(run.streams)
    if reader.time_type is not None:
        tables["time"] = pl.DataFrame(schema={"time": reader.time_type})
    tables = {name: table for name, table in tables.items() if table.width}
    archive.save(path, kind=KIND, version=VERSION, header=header, arrays=arrays, tables=tables)


def load(path: FilePath) -> Run:
    """The run that `save` wrote, in this release or an earlier one."""
    saved = archive.load(path, kind=KIND, version=VERSION)
    with refusing_damage(path):
        header, tables, channels = saved.header, saved.tables, None
        if "channels" in header and header["columns"]["guess"] is None:
            found = tuple(map(Channel.from_dict, header["channels"]))
            channels = KeyedChannels(tables.get("channel_keys", pl.DataFrame()), found)
        drift = header["drift"] and Drift.from_dict(header["drift"])
        options = {name: header[name] for name in ("confidence", "sums", "date_order")}
        run = Run(settings_of(**header["columns"], **options, channel=channels, drift=drift))
        run.reader.keys = KeyIndex(run.settings.columns.by, tables.get("keys"))
        run.reader.time_type = tables["time"].dtypes[0] if "time" in tables else None
        run.skipped, run.files = Counter(header["skipped"]), header["files"]
        run.streams.clock = header["clock"] and Clock(**header["clock"])
        _check_header(run)
        if "channels" in header:
            arrays = saved.arrays
            if saved.version == 1:
                arrays = format_1.migrate(run.streams.model, arrays, header["scores"])
            if len(arrays["states"]) and not run.settings.columns.by:
                run.reader.keys.add(())
            run.streams = restore(run.streams, arrays, _channel_of(run))
        if len(run.streams) != len(run.reader.keys) or (run.streams and not run.streams.clock):
            raise ValueError("the streams lack their states or their clock")
        return run


def _check_header(run: Run) -> None:
    """Raise a `ValueError`, `TypeError` or `KeyError` for what would otherwise fail later."""
    columns, keys, clock = run.settings.columns, run.reader.keys, run.streams.clock
    kinds = ("rows",) if columns.time is None else ("numbers", "dates", "durations")
    if tuple(keys.frame.columns) != columns.by or any(t.is_nested() for t in keys.frame.dtypes):
        raise ValueError("the keys do not match their columns")
    if clock and not (clock.kind in kinds and isinstance(clock.origin, int)):
        raise ValueError("the clock does not match its column")
    counts = *run.skipped.values(), *(file["bytes"] for file in run.files)
    texts = [file[part] for file in run.files for part in ("name", "sha256")]
    if {*map(type, counts)} - {int} or {*map(type, texts)} - {str}:
        raise ValueError("a number or a name in the header has the wrong type")


def _channel_of(run: Run) -> np.ndarray:
    if run.channels.keys.width:
        return run.channels.positions(run.reader.keys.frame)
    return np.zeros(len(run.reader.keys), np.int64)


def resume(wanted: Settings, path: FilePath) -> Run:
    """The run saved at `path`, if it has the `wanted` settings; or a new one if there is none."""
    if not Path(path).expanduser().exists():
        return Run(wanted)
    saved = load(path)
    old, new = _described(saved.settings), _described(wanted)
    for setting in (name for name in old if old[name] != new[name]):
        raise _changed(path, setting, old[setting], new[setting])
    if wanted.date_order is not None:
        saved.reader.dates = ClockReader(wanted.date_order)
    before, now = saved.settings.channels, wanted.channels
    if before is None:
        fresh = Run(wanted)
        fresh.files, fresh.skipped = saved.files, saved.skipped
        return fresh
    if now is None and not (before.channels[0].is_direct and len(before.channels) == 1):
        raise _changed(path, "channel", before.channels[0], "none")
    if now is not None and (now.keys.width or before.keys.width):
        _adopt_channels(saved, now, path)
    elif now is not None and now.channels != before.channels:
        raise _changed(path, "channel", before.channels[0], now.channels[0])
    return saved


def _described(settings: Settings) -> dict[str, object]:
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


def _adopt_channels(run: Run, now: KeyedChannels, path: FilePath) -> None:
    """Switch to a table of channels that may have new keys, but changes none already tracked."""
    before, old = run.channels, run.streams
    if now.keys.columns != before.keys.columns:
        raise _changed(
            path, "channel's key", listing(before.keys.columns), listing(now.keys.columns)
        )
    run.settings = replace(run.settings, channels=now)
    try:
        positions = _channel_of(run)
    except RowError as error:
        raise error.at(f"For a stream in {path}") from None
    blank = Run(run.settings).streams
    blank.clock, scores = old.clock, blank.model.scores.copy()
    for was, place in np.unique(np.c_[old.channel_of, positions], axis=0):
        if before.channels[was] != now.channels[place] or old.model.sizes != blank.model.sizes:
            raise _changed(path, "channel", before.channels[was], now.channels[place])
        scores[place] = old.model.scores[was]
    run.streams = restore(blank, snapshot(old) | {"scores": scores}, positions)
