"""Feed files to a keyed tracker, in bounded memory where their order allows it."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from driftband.core.channel import MAX_LABELS, Channel
from driftband.core.streams import LateRowError
from driftband.errors import DriftbandError
from driftband.tables.reading import FilePath, Source, read_pieces, read_table
from driftband.tables.source import join_sources
from driftband.tables.unpacking import open_input
from driftband.tracking.events import Events
from driftband.tracking.keyed import KeyedTracker
from driftband.tracking.signals import OneLabelError, UnknownSignalError, direct_channel

PIECE_ROWS = 3_000_000
# A shorter file could be the start of another by chance.
_TELLING_BYTES = 1000


@dataclass
class Run:
    """A tracker that has taken some files, with the rows that they had and that were skipped."""

    tracker: KeyedTracker
    rows: int = 0
    skipped: Counter[str] = field(default_factory=Counter)


class _OutOfOrder(Exception):
    """A piece reaches back into an earlier one."""


class _LabelsCameLate(Exception):
    """The first piece did not show every action."""


def track_files(
    start: Callable[[], KeyedTracker],
    paths: Sequence[FilePath],
    *,
    on_history: Callable[[Iterator[pl.DataFrame]], object] | None = None,
    look_back: bool = False,
    on_progress: Callable[[float], object] = lambda _: None,
) -> Run:
    """Take the files in, piece by piece.

    The result is that of one table of all their rows: if a later piece turns out to be out of time
    order, or to have a new label, the work starts again with a tracker from `start`.

    Parameters
    ----------
    on_history
        Given the history as an iterator of tables, which it must use up. It is called anew if the
        work starts again.
    """
    is_whole, channel = look_back, None
    while True:
        run = Run(start())
        names = run.tracker.settings.columns.names
        if channel is not None:
            run.tracker.reader.channel = channel
        sources: Iterable[Source] = (
            [read_table(paths, columns=names)]
            if is_whole
            else read_pieces(paths, columns=names, rows=PIECE_ROWS)
        )
        time = run.tracker.settings.columns.time
        if on_history and time and not is_whole:
            sources = _whole_rounds(sources, time)
        frames = _feed(run, sources, on_history is not None, look_back, on_progress)
        try:
            (on_history or list)(frames)
        except _OutOfOrder:
            is_whole = True
        except _LabelsCameLate:
            channel = _scan_labels(paths, run.tracker.settings.columns.signal)
        else:
            return run


def _feed(
    run: Run,
    sources: Iterable[Source],
    history: bool,
    look_back: bool,
    on_progress: Callable[[float], object],
) -> Iterator[pl.DataFrame]:
    tracker = run.tracker
    is_guessing_labels = tracker.reader.channel is None
    for source in sources:
        is_first = run.rows == 0
        with source.locating():
            try:
                events = tracker.reader.read(source.frame)
                if history and not is_first and _reopens_a_round(tracker, events):
                    raise _OutOfOrder
                readings = tracker.feed(events, history=history, look_back=look_back)
            except LateRowError:
                if is_first:
                    raise
                raise _OutOfOrder from None
            except (UnknownSignalError, OneLabelError):
                if is_guessing_labels:
                    raise _LabelsCameLate from None
                raise
        run.rows += source.frame.height + sum(source.skipped.values())
        run.skipped.update(Counter(source.skipped) + Counter(events.skipped))
        tracker.skipped.update(source.skipped)
        on_progress(source.done)
        if readings is not None:
            yield tracker.history_table(events, readings)


def _whole_rounds(sources: Iterable[Source], time: str) -> Iterator[Source]:
    """Move each piece's last time into the next piece, so that its round is reported once."""
    held: list[Source] = []
    for source in sources:
        is_full = source.frame.height == PIECE_ROWS
        source, held = join_sources([*held, source]), []
        if is_full:
            source, *held = source.split(source.frame.height - source.frame[time].rle()[-1]["len"])
        yield source
    yield from held


def _reopens_a_round(tracker: KeyedTracker, events: Events) -> bool:
    if events.ticks is None or tracker.streams is None or not len(tracker):
        return False
    ids = tracker.keys.extended(events.keys)[0] if tracker.keys.names else np.zeros(1, int)
    reached = tracker.streams.times(np.arange(ids.max() + 1))
    return bool((events.ticks <= reached[ids]).any())


def _scan_labels(paths: Sequence[FilePath], signal: str) -> Channel:
    seen = pl.DataFrame()
    for source in read_pieces(paths, columns=[signal], rows=PIECE_ROWS):
        seen = pl.concat([seen, source.frame.unique()], how="diagonal_relaxed").unique()
        if seen.height > 8 * MAX_LABELS:
            break
    return direct_channel(seen[signal])


def unseen_files(
    known: list[dict[str, Any]], paths: Sequence[FilePath], on_skip: Callable[[FilePath], object]
) -> list[tuple[FilePath, dict[str, Any]]]:
    """The files that are not among `known` by their content, each with its record.

    A file that has only grown is refused, as its old rows would count twice.
    """
    unseen: list[tuple[FilePath, dict[str, Any]]] = []
    for path in paths:
        records = [*known, *(record for _, record in unseen)]
        digests, size = _digests(path, sorted({record["bytes"] for record in records}))
        name = Path(path).name
        if any(record["sha256"] == digests[size] for record in records):
            on_skip(path)
            continue
        for record in records:
            is_telling = record["bytes"] >= _TELLING_BYTES or record["name"] == name != "-"
            if is_telling and digests.get(record["bytes"]) == record["sha256"]:
                raise DriftbandError(
                    f"{path} begins with all of {record['name']}, which was already taken in, so "
                    "those rows would count twice. Give only the new rows, or start a new state "
                    "file. The saved state is untouched."
                )
        unseen.append((path, {"name": name, "bytes": size, "sha256": digests[size]}))
    return unseen


def _digests(path: FilePath, lengths: list[int]) -> tuple[dict[int, str], int]:
    """The SHA-256 of a file's unpacked bytes up to each of `lengths` and to its end; its size."""
    digest, digests, size = hashlib.sha256(), {}, 0
    with open_input(path) as file:
        for stop in [*lengths, 2**62]:
            while size < stop and (data := file.read(min(stop - size, 1 << 20))):
                digest.update(data)
                size += len(data)
            digests[size] = digest.hexdigest()
    return digests, size
