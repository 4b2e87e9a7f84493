"""A run in a file, and going on from it. docs/state.md describes the format."""

from collections import Counter
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from driftband.core import format_1
from driftband.core.channel import Channel
from driftband.core.clock import Clock, Span, span_ticks
from driftband.core.drift import Drift
from driftband.core.judge import Judge
from driftband.core.labels import canonical_label, loose_name
from driftband.core.snapshot import restore, snapshot
from driftband.errors import DriftbandError, RowError, listing, refusing_damage
from driftband.tables import FilePath, archive
from driftband.tables.clocks import ClockReader
from driftband.tables.keys import KeyIndex
from driftband.tables.values import NumberReader
from driftband.tracking.channels import KeyedChannels
from driftband.tracking.counts import Counting
from driftband.tracking.run import Run
from driftband.tracking.settings import Settings, settings_of

KIND = "tracker state"
VERSION = 2
_SPANS = ("cycle", "settle")


def save(run: Run, path: FilePath) -> None:
    """Write everything that `load` needs, atomically."""
    settings, reader, clock = run.settings, run.reader, run.streams.clock
    header = {
        "columns": asdict(settings.columns),
        "drift": settings.drift and settings.drift.to_dict(),
        "confidence": settings.confidence,
        "sums": settings.sums,
        "counting": asdict(settings.counting),
        "rate_of": settings.rate_of,
        "recodes": settings.recodes,
        "word": settings.word,
        "judge": settings.judge and asdict(settings.judge),
        "spans": {name: _span_to(getattr(settings, name)) for name in _SPANS},
        "clock": clock and asdict(clock),
        "dates": reader.dates.to_dict(),
        "decimal_marks": {role: r.decimal_mark for role, r in reader.counts.numbers.items()},
        "skipped": dict(run.skipped),
        "files": run.files,
    }
    arrays, tables = {}, {"keys": reader.keys.frame, "channel_keys": run.channels.keys}
    if settings.channels is not None:
        header["channels"] = [channel.to_dict() for channel in settings.channels.channels]
        arrays = snapshot(run.streams)
    if reader.time_type is not None:
        tables["time"] = pl.DataFrame(schema={"time": reader.time_type})
    if reader.counts.totals is not None:
        tables["totals"] = reader.counts.totals
    if run.ledger is not None:
        tables |= {"held": run.ledger.everything(), "blocks": run.ledger.blocks}
    tables = {name: table for name, table in tables.items() if table.width}
    archive.save(path, kind=KIND, version=VERSION, header=header, arrays=arrays, tables=tables)


def load(path: FilePath) -> Run:
    """The run that `save` wrote, in this release or an earlier one."""
    saved = archive.load(path, kind=KIND, version=VERSION)
    with refusing_damage(path):
        header, tables, channels = saved.header, saved.tables, None
        header = _from_format_1(header) if saved.version == 1 else header
        if "channels" in header and header["columns"]["guess"] is None:
            found = tuple(map(Channel.from_dict, header["channels"]))
            channels = KeyedChannels(tables.get("channel_keys", pl.DataFrame()), found)
        judge = Judge.from_dict(header["judge"]) if header.get("judge") else None
        drift = header["drift"] and Drift.from_dict(header["drift"])
        options = {name: header[name] for name in ("confidence", "sums")} | header["counting"]
        options |= header["columns"] | {name: _span_from(header["spans"][name]) for name in _SPANS}
        settings = replace(
            settings_of(**options, channel=None if options.get("truth") else channels, drift=drift),
            dates=ClockReader.from_dict(header["dates"]),
            **{name: header[name] for name in ("rate_of", "recodes", "word")},
        )
        if settings.columns.truth is not None:
            settings = replace(settings, channels=channels or settings.channels, judge=judge)
        run = Run(settings)
        counts = run.reader.counts
        counts.numbers = {r: NumberReader(True, m) for r, m in header["decimal_marks"].items()}
        counts.totals = tables.get("totals")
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
        if "held" in tables:
            run.hold_back()
            assert run.ledger is not None
            run.ledger.restore(tables["held"], tables["blocks"], len(run.streams))
        return run


def _from_format_1(header: dict[str, Any]) -> dict[str, Any]:
    """A header with what later formats add."""
    kind = (header["clock"] or {"kind": "rows"})["kind"]
    return header | {
        "counting": asdict(Counting(cumulative=False)),
        "rate_of": None,
        "recodes": False,
        "word": None,
        "spans": dict.fromkeys(_SPANS),
        "dates": {
            "date_order": header["date_order"],
            "kind": None if kind == "rows" else kind[:-1],
        },
        "decimal_marks": {},
    }


def _span_to(span: Span | None) -> Any:
    return {"microseconds": span_ticks(span)} if isinstance(span, timedelta) else span


def _span_from(saved: Any) -> Span | None:
    return timedelta(**saved) if isinstance(saved, dict) else saved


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
    told = {name: value for name, value in wanted.dates.to_dict().items() if value is not None}
    unasked = {"time_format": None, "time_unit": None}
    saved.reader.dates = ClockReader.from_dict(saved.reader.dates.to_dict() | unasked | told)
    counting = wanted.counting
    if counting.cumulative is None:
        counting = replace(counting, cumulative=saved.settings.counting.cumulative)
    saved.reader.counts.options = counting
    settle = wanted.settle or saved.settings.settle
    saved.settings = replace(saved.settings, counting=counting, settle=settle)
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
    """The settings that a saved state is bound to, by the names that a message gives them."""
    columns = asdict(settings.columns) | {"by": listing(settings.columns.by) or None}
    described: dict[str, object] = {}
    for role, name in columns.items():
        setting = f"limit {role}" if role in ("above", "below") else f"{role} column"
        described[setting] = name and loose_name(name)
    sums = {name: sorted(map(str, group)) for name, group in (settings.sums or {}).items()}
    described |= {name: getattr(settings, name) for name in ("drift", "confidence", "cycle")}
    rate_of = None if settings.rate_of is None else str(canonical_label(settings.rate_of))
    return described | {
        "sums": sums,
        "rate_of": rate_of,
        "cumulative": settings.counting.cumulative or None,
    }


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
