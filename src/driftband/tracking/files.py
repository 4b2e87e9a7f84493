"""Feed files to a run, in bounded memory where their order allows it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from driftband.core.channel import Channel
from driftband.core.streams import LateRowError
from driftband.tables import FilePath
from driftband.tables.folders import expand
from driftband.tables.reading import read_header, read_pieces, read_table
from driftband.tables.source import Source, join_sources
from driftband.tables.state import locked
from driftband.tracking import saving
from driftband.tracking.cycles import Cycle, find_cycle
from driftband.tracking.events import Rows
from driftband.tracking.labelling import with_labels
from driftband.tracking.repeats import Arrivals, NeedsWholeFileError
from driftband.tracking.results import Result
from driftband.tracking.run import Run
from driftband.tracking.settings import Settings
from driftband.tracking.signals import (
    MOST_SPELLINGS,
    OneLabelError,
    UnknownSignalError,
    direct_channel,
)

PIECE_ROWS = 3_000_000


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
            run = saved = saving.resume(replace(self.settings, at=None), state)
            if self.settings.columns.time is not None:
                saved.hold_back()
            new = Arrivals(saved.files, expand(self.files), self._has_more_columns, self.on_notice)
            if new.paths:
                run = replace(self, files=new.paths)._take(saved.fork, new)
            latest = run.latest(self.settings.at)
            meaning = replace(latest.meaning, skipped=run.skipped - saved.skipped)
            if len(saved.streams):
                note = (
                    "The latest values go on from a saved state. Any history is of this run alone."
                )
                meaning = replace(meaning, notes=(*meaning.notes, note))
            yield replace(latest, meaning=meaning)
            if new.paths and (len(run.streams) or run.skipped):
                run.files += new.records
                saving.save(run, state)

    def _has_more_columns(self, path: FilePath) -> bool:
        names = self.settings.columns.names
        return len(read_header(path, columns=names, **self.reading)) > len(names)

    def _take(self, start: Callable[[], Run], new: Arrivals | None = None) -> Run:
        columns, channel = self.settings.columns, None
        is_whole = self.look_back or self.settings.window is not None
        is_whole |= self.settings.counting.repeats == "last"
        if columns.count and columns.time and self.settings.counting.repeats != "sum":
            new = None  # totals that come again replace the earlier ones
        options = {"columns": columns.names, **self.reading}
        while True:
            run = start()
            if new is not None:
                new.begin()
            if channel is not None:
                run.use(with_labels(run.settings, channel))
            sources: Iterable[Source] = read_pieces(self.files, rows=PIECE_ROWS, **options)
            if is_whole:
                sources = [read_table(self.files, **options)]
            elif columns.time and (self.on_history or columns.count):
                sources = _whole_rounds(sources, columns.time)
            try:
                (self.on_history or list)(self._feed(run, sources, new))
            except (_OutOfOrder, NeedsWholeFileError):
                is_whole = True
            except _LabelsCameLate:
                channel = self._scan_labels()
            else:
                return run

    def _feed(self, run: Run, sources: Iterable[Source], new: Arrivals | None) -> Iterator[Result]:
        is_guessing_labels, history = run.settings.channels is None, self.on_history is not None
        is_first = True
        for source in sources:
            run.skipped.update(source.skipped)
            for line in source.notices:
                self.on_notice(line)
            with source.locating():
                try:
                    rows = run.read(source.frame)
                    if new is not None and len(rows.events.signal):
                        rows = new.sift(source, rows)
                    if not (is_first and source.is_last):
                        _refuse_overlap(run, rows, is_first=is_first, history=history)
                    result = run.feed(rows, history=history, look_back=self.look_back)
                except LateRowError:
                    if is_first:
                        raise
                    raise _OutOfOrder from None
                except (UnknownSignalError, OneLabelError):
                    if is_guessing_labels:
                        raise _LabelsCameLate from None
                    raise
            for line in run.ledger.notices if run.ledger else ():
                self.on_notice(line)
            if is_first and (cycle := _undeclared_cycle(run, rows)):
                self.on_notice(cycle.sentence)
            is_first &= source.frame.is_empty()
            self.on_progress(source.done)
            if result is not None:
                yield result

    def _scan_labels(self) -> Channel:
        seen, signal = pl.DataFrame(), self.settings.columns.labelled
        for source in read_pieces(self.files, columns=[signal], rows=PIECE_ROWS, **self.reading):
            seen = pl.concat([seen, source.frame.unique()], how="diagonal_relaxed").unique()
            if seen.height > MOST_SPELLINGS:
                break
        return direct_channel(seen[signal])


def _whole_rounds(sources: Iterable[Source], time: str) -> Iterator[Source]:
    """Move each piece's last time into the next piece, so that its round is reported once."""
    held: list[Source] = []
    for source in sources:
        source, held = join_sources([*held, source]), []
        if not source.is_last:
            source, *held = source.split(source.frame.height - source.frame[time].rle()[-1]["len"])
        yield source


def _refuse_overlap(run: Run, rows: Rows, *, is_first: bool, history: bool) -> None:
    """Give up on pieces if this one has rounds that must be seen together with others' rows."""
    ledger, streams, times = run.ledger, run.streams, rows.events.time
    is_reported = history and not is_first
    if times is None or not (ledger or is_reported):
        return
    reached = ledger.reached(streams) if ledger else streams.times(np.arange(len(streams)))
    reached = reached[0 if rows.ids is None else rows.ids]
    may_replace = ledger and (ledger.span or ledger.repeats or rows.events.count is not None)
    if (times <= reached if may_replace or is_reported else times < reached).any():
        raise _OutOfOrder


def _undeclared_cycle(run: Run, rows: Rows) -> Cycle | None:
    """A pattern in these rows, if the run could take one out and has not been told to."""
    settings, clock = run.settings, run.streams.clock
    is_open = settings.cycle is settings.window is settings.judge is None
    return find_cycle(rows, clock) if is_open and clock else None
