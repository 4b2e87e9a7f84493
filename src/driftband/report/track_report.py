"""`driftband track --report`: watch the work go by, then write the page."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from driftband.report.layout import Layout
from driftband.report.reports import FilePath, check_report, title_for
from driftband.report.stream_page import track_page
from driftband.report.streams import Recorder, collect
from driftband.tracking.keyed import KeyedTracker
from driftband.tracking.settings import Settings

Deliver = Callable[[Iterator[pl.DataFrame]], object]


class TrackReport:
    """The report on one run of `track` over `files`. It overwrites neither them nor `others`."""

    def __init__(
        self, path: FilePath, files: Sequence[FilePath], others: Sequence[FilePath | None]
    ) -> None:
        check_report(path, [*files, *others])
        self._path, self._title = path, title_for("Tracked rates", files)
        self._recorder: Recorder | None = None
        self._is_resumed = False

    def watching(self, tracker: KeyedTracker, deliver: Deliver | None) -> Deliver:
        """An `on_history` for `track_files` that passes the history on to `deliver`, if any."""
        recorder = self._recorder = Recorder(tracker.settings.columns)
        self._is_resumed = len(tracker) > 0
        return recorder.keep if deliver is None else lambda frames: deliver(recorder.watch(frames))

    def write(self, tracker: KeyedTracker, skipped: Mapping[str, int]) -> None:
        """Write the page for the tracker whose history was watched, if it had any."""
        recorder = self._recorder or Recorder(tracker.settings.columns)
        found = recorder.collected(tracker.latest_table())
        page = track_page(found, tracker.settings, title=self._title, skipped=skipped)
        if self._is_resumed:
            note = "The latest values go on from the saved state. Histories cover only this run."
            page = replace(page, left_out=[note, *page.left_out])
        page.save(self._path)

    def write_from(self, settings: Settings, run: Callable[[Deliver], Mapping[str, int]]) -> None:
        """Write the page for a cluster's work: `run` delivers a history, and gives the skips."""
        recorder = Recorder(settings.columns, finds_latest=True)
        skipped = run(recorder.keep)
        found = recorder.collected(recorder.latest[0])
        track_page(found, settings, title=self._title, skipped=skipped).save(self._path)

    def write_history(
        self,
        settings: Settings,
        history: pl.DataFrame,
        skipped: Mapping[str, int],
        notes: Sequence[str],
    ) -> None:
        """Write the page for a history that is held whole. `notes` are further assumptions."""
        found = collect(
            history, Layout.of(history, list(settings.columns.by), settings.columns.time)
        )
        track_page(found, settings, title=self._title, skipped=skipped, notes=notes).save(
            self._path
        )
