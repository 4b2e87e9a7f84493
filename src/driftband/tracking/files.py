"""Feed files to a run, in bounded memory where their order allows it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from driftband.core.channel import MAX_LABELS, Channel
from driftband.core.streams import LateRowError
from driftband.errors import DriftbandError
from driftband.tables import FilePath
from driftband.tables.reading import Source, read_pieces, read_table
from driftband.tables.source import join_sources
from driftband.tables.state import locked
from driftband.tables.unpacking import open_input
from driftband.tracking import saving
from driftband.tracking.events import Rows
from driftband.tracking.results import Result
from driftband.tracking.run import Run
from driftband.tracking.settings import Settings
from driftband.tracking.signals import OneLabelError, UnknownSignalError, direct_channel

PIECE_ROWS = 3_000_000
# A shorter file could be the start of another by chance.
_TELLING_BYTES = 1000


class _OutOfOrder(Exception):
    """A piece reaches back into an earlier one."""


class _LabelsCameLate(Exception):
    """The first piece did not show every action."""


@dataclass(frozen=True)
class Job:
    """Files to track. The result is that of one table of all their rows.

    Attributes
    ----------
    reading
        Options of `read_table`.
    on_history
        Given the history as an iterator, which it must use up. If a later piece turns out to be
        out of time order, or to have a new label, the work starts again and it is called anew.
    """

    settings: Settings
    files: Sequence[FilePath]
    reading: dict[str, Any] = field(default_factory=dict)
    look_back: bool = False
    on_history: Callable[[Iterator[Result]], object] | None = None
    on_progress: Callable[[float], object] = lambda _: None
    on_notice: Callable[[str], object] = lambda _: None

    def run(self) -> Result:
        """Take the files in, and give each stream's latest reading."""
        return self._take(lambda: Run(self.settings)).latest()

    @contextmanager
    def resumed(self, state: FilePath) -> Iterator[Result]:
        """`run`, going on from a state file. That is saved last, if the block raises no error."""
        with locked(
            state, lambda: self.on_notice(f"Waiting for another run to finish with {state}.")
        ):
            saved = saving.resume(self.settings, state)
            unseen = unseen_files(
                saved.files,
                self.files,
                lambda path: self.on_notice(f"Skipping {path}: it was already taken in."),
            )
            run = (
                replace(self, files=[path for path, _ in unseen])._take(saved.fork)
                if unseen
                else saved
            )
            latest = run.latest()
            meaning = replace(latest.meaning, skipped=run.skipped - saved.skipped)
            if len(saved.streams):
                note = (
                    "The latest values go on from a saved state. Any history is of this run alone."
                )
                meaning = replace(meaning, notes=(*meaning.notes, note))
            yield replace(latest, meaning=meaning)
            if unseen and (len(run.streams) or run.skipped):
                run.files += [record for _, record in unseen]
                saving.save(run, state)

    def _take(self, start: Callable[[], Run]) -> Run:
        columns, channel = self.settings.columns, None
        is_whole = self.look_back or self.settings.window is not None
        is_whole |= self.settings.counting.repeats == "last"
        options = {"columns": columns.names, **self.reading}
        while True:
            run = start()
            if channel is not None:
                run.use(channel)
            sources: Iterable[Source] = read_pieces(self.files, rows=PIECE_ROWS, **options)
            if is_whole:
                sources = [read_table(self.files, **options)]
            elif columns.time and (self.on_history or columns.count):
                sources = _whole_rounds(sources, columns.time)
            try:
                (self.on_history or list)(self._feed(run, sources))
            except _OutOfOrder:
                is_whole = True
            except _LabelsCameLate:
                channel = self._scan_labels()
            else:
                return run

    def _feed(self, run: Run, sources: Iterable[Source]) -> Iterator[Result]:
        is_guessing_labels, history = run.settings.channels is None, self.on_history is not None
        is_first = True
        for source in sources:
            run.skipped.update(source.skipped)
            for line in source.notices:
                self.on_notice(line)
            with source.locating():
                try:
                    rows = run.read(source.frame)
                    if history and not is_first and _reopens_a_round(run, rows):
                        raise _OutOfOrder
                    result = run.feed(rows, history=history, look_back=self.look_back)
                except LateRowError:
                    if is_first:
                        raise
                    raise _OutOfOrder from None
                except (UnknownSignalError, OneLabelError):
                    if is_guessing_labels:
                        raise _LabelsCameLate from None
                    raise
            is_first &= source.frame.is_empty()
            self.on_progress(source.done)
            if result is not None:
                yield result

    def _scan_labels(self) -> Channel:
        seen, signal = pl.DataFrame(), self.settings.columns.labelled
        for source in read_pieces(self.files, columns=[signal], rows=PIECE_ROWS, **self.reading):
            seen = pl.concat([seen, source.frame.unique()], how="diagonal_relaxed").unique()
            if seen.height > 8 * MAX_LABELS:
                break
        return direct_channel(seen[signal])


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


def _reopens_a_round(run: Run, rows: Rows) -> bool:
    reached = run.streams.times(np.arange(len(run.streams)))
    times = rows.events.time
    return times is not None and bool((times <= reached[0 if rows.ids is None else rows.ids]).any())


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
