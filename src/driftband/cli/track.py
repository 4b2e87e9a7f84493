"""`driftband track`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from driftband.cli import console
from driftband.cli.delivery import Delivery
from driftband.cli.options import (
    ChannelOptions,
    ColumnOptions,
    DriftOptions,
    Files,
    Flag,
    Repeated,
    sums_from,
)
from driftband.cli.window import WindowOptions, track_window
from driftband.errors import DriftbandError

if TYPE_CHECKING:
    from driftband.report.track_report import TrackReport
    from driftband.tracking.files import Run
    from driftband.tracking.keyed import KeyedTracker


def track(
    *files: Files,
    columns: ColumnOptions,
    channel: ChannelOptions = ChannelOptions(),
    drift: DriftOptions = DriftOptions(),
    paper: WindowOptions = WindowOptions(),
    sum: Repeated = (),
    confidence: float = 0.95,
    history: Flag = False,
    look_back: Flag = False,
    out: str | None = None,
    report: str | None = None,
    state: str | None = None,
    scheduler: str | None = None,
) -> None:
    """Estimate each stream's hidden distribution, with a band that holds at all times.

    Parameters
    ----------
    files
        CSV, xlsx, JSON Lines or Parquet, plain or gzipped; - is standard input.
    sum
        A sum of actions to report too, such as aggressive=bet+raise. May be repeated.
    confidence
        The chance that a stream's band never misses.
    history
        Give a row for every round, not just the latest.
    look_back
        Give the history, with narrower bands that use later data too.
    out
        Write the result to this file, in the format of its extension.
    report
        Also write a web page with the findings and pictures, to this .html file.
    state
        Go on from the state in this file, if it exists, and save the new state to it.
    scheduler
        Run on the Dask cluster at this address. Its workers must be able to read the files.
    """
    from driftband.tables.writing import check_destination
    from driftband.tracking.keyed import KeyedTracker

    if not files:
        raise DriftbandError("Name a file to read, or - for standard input.")
    options = asdict(columns) | channel.keywords(columns.by)
    options |= {"drift": drift.build(), "sums": sums_from(sum), "confidence": confidence}
    if look_back and (state or not options["drift"]):
        raise DriftbandError(
            "--look-back needs a --drift, and all the data at once, without --state."
        )
    if scheduler and state:
        raise DriftbandError("--scheduler works on all the data at once, without --state.")
    if out is not None:
        check_destination(out, inputs=[*files, channel.channel, state])
    if state is not None:
        check_destination(state, inputs=[*files, channel.channel], extensions=None)
    page = None
    if report is not None:
        from driftband.report.track_report import TrackReport

        page = TrackReport(report, files, [channel.channel, state])
    if (window := paper.build(drift)) is not None:
        if state or look_back or scheduler:
            raise DriftbandError("--window does not work with --state, --look-back or --scheduler.")
        track_window(files, options, window, history=history, out=out, page=page)
        return

    job = _Job(files, options, history or look_back, look_back, Delivery(out), page)
    with console.compile_notice():
        if scheduler is not None:
            job.on_cluster(scheduler)
            tracker = KeyedTracker(**options)
        elif state is not None:
            tracker = job.from_state(state)
        else:
            tracker = job.here(lambda: KeyedTracker(**options), files).tracker
    job.delivery.finish(tracker)


@dataclass(frozen=True)
class _Job:
    """What to track and where the results go, with the three ways to run it."""

    files: Sequence[str]
    options: dict[str, Any]
    history: bool
    look_back: bool
    delivery: Delivery
    page: TrackReport | None

    def here(
        self,
        start: Callable[[], KeyedTracker],
        paths: Sequence[Any],
        first: KeyedTracker | None = None,
    ) -> Run:
        """Track `paths` in this process. `first` is a tracker that `start` has already given."""
        from driftband.tracking.files import Run, track_files

        ready = [start() if first is None else first]
        run = Run(ready[0])
        on_history: Any = self.delivery.take if self.history else None
        if self.page:
            on_history = self.page.watching(run.tracker, on_history)
        if paths:
            with console.progress("Tracking") as advance:
                run = track_files(
                    lambda: ready.pop() if ready else start(),
                    paths,
                    on_history=on_history,
                    look_back=self.look_back,
                    on_progress=advance,
                )
            console.report_skipped(run.skipped)
        if not self.history:
            self.delivery.take(iter([run.tracker.latest_table()]))
        if self.page:
            self.page.write(run.tracker, run.skipped)
        return run

    def from_state(self, state: str) -> KeyedTracker:
        """Go on from a state file. It is saved last, so that any failure leaves it as it was."""
        from driftband.tables.state import locked
        from driftband.tracking.files import unseen_files
        from driftband.tracking.keyed import KeyedTracker
        from driftband.tracking.saving import resume

        def start() -> KeyedTracker:
            return resume(KeyedTracker(**self.options), state)

        with locked(
            state, lambda: console.notice(f"Waiting for another run to finish with {state}.")
        ):
            saved = start()
            unseen = unseen_files(
                saved.files,
                self.files,
                lambda path: console.notice(f"Skipping {path}: it was already taken in."),
            )
            run = self.here(start, [path for path, _ in unseen], saved)
            if run.rows:
                run.tracker.files += [record for _, record in unseen]
                run.tracker.save(state)
        return run.tracker

    def on_cluster(self, scheduler: str) -> None:
        """Track the files on a Dask cluster."""
        from driftband.tracking.cluster import track_on_cluster
        from driftband.tracking.keyed import KeyedTracker

        def run(on_result: Any, history: bool) -> Counter[str]:
            modes = {"history": history, "look_back": self.look_back}
            return track_on_cluster(scheduler, self.files, on_result, **modes, **self.options)

        console.report_skipped(run(self.delivery.take, self.history))
        if self.page:
            self.page.write_from(KeyedTracker(**self.options).settings, partial(run, history=True))
