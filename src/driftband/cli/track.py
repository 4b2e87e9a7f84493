"""`driftband track`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from driftband.cli import console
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
    import polars as pl

    from driftband.tables.keyed import KeyedTracker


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
    from driftband.tables.keyed import KeyedTracker
    from driftband.tables.logs import track_files, unseen_files
    from driftband.tables.state import locked, resume
    from driftband.tables.writing import check_destination, write_pieces

    if not files:
        raise DriftbandError("Name a file to read, or - for standard input.")
    options = asdict(columns) | channel.keywords(columns.by)
    options |= {"drift": drift.build(), "sums": sums_from(sum), "confidence": confidence}
    if look_back and (state or not options["drift"]):
        raise DriftbandError(
            "--look-back needs a --drift, and all the data at once, without --state."
        )
    history |= look_back
    if out is not None:
        check_destination(out, inputs=[*files, channel.channel, state])
    page = None
    if report is not None:
        from driftband.report.track_report import TrackReport

        page = TrackReport(report, files, [channel.channel, state])
    if (window := paper.build(drift)) is not None:
        if state or look_back or scheduler:
            raise DriftbandError("--window does not work with --state, --look-back or --scheduler.")
        track_window(files, options, window, history=history, out=out, page=page)
        return

    def start() -> KeyedTracker:
        tracker = KeyedTracker(**options)
        return tracker if state is None else resume(tracker, state)

    shown = _Ends()

    def deliver(frames: Iterator[pl.DataFrame]) -> None:
        if out is None:
            shown.keep(frames)
        else:
            # What is printed cannot be taken back if the work starts again.
            write_pieces(list(frames) if out == "-" else frames, out)

    if scheduler is not None:
        if state:
            raise DriftbandError("--scheduler works on all the data at once, without --state.")
        from driftband.scaleout.cluster import track_on_cluster

        modes = {"history": history, "look_back": look_back}
        console.report_skipped(track_on_cluster(scheduler, files, deliver, **modes, **options))
        if page:
            modes |= {"history": True} | options
            page.write_from(
                start().settings, lambda keep: track_on_cluster(scheduler, files, keep, **modes)
            )
        shown.show()
        (console.say if out is None else console.notice)(certificate(start()))
        return

    with ExitStack() as stack:
        stack.enter_context(console.compile_notice())
        paths: list[Any] = list(files)
        if state is not None:
            check_destination(state, inputs=[*files, channel.channel], extensions=None)
            stack.enter_context(
                locked(
                    state,
                    lambda: console.notice(f"Waiting for another run to finish with {state}."),
                )
            )
        ready = [start()]
        tracker = ready[0]
        if state is not None:
            unseen = unseen_files(
                tracker.files,
                files,
                lambda path: console.notice(f"Skipping {path}: it was already taken in."),
            )
            paths = [path for path, _ in unseen]
        on_history: Any = deliver if history else None
        if page:
            on_history = page.watching(tracker, on_history)
        rows, skipped = 0, Counter[str]()
        if paths:
            with console.progress("Tracking") as advance:
                run = track_files(
                    lambda: ready.pop() if ready else start(),
                    paths,
                    on_history=on_history,
                    look_back=look_back,
                    on_progress=advance,
                )
            tracker, rows, skipped = run.tracker, run.rows, run.skipped
            console.report_skipped(skipped)
        if not history:
            deliver(iter([tracker.latest_table()]))
        if page:
            page.write(tracker, skipped)
        if state is not None and rows:
            tracker.files += [record for _, record in unseen]
            tracker.save(state)
    if paths and not rows:
        console.notice("There are no rows below the header.")
    shown.show()
    (console.say if out is None else console.notice)(certificate(tracker))


class _Ends:
    """The first and last rows of a result that may not fit in memory."""

    MOST = 40

    def __init__(self) -> None:
        self.frame: pl.DataFrame | None = None
        self.height = 0

    def keep(self, frames: Iterator[pl.DataFrame]) -> None:
        import polars as pl

        self.frame, self.height = None, 0
        for frame in frames:
            self.height += frame.height
            if self.frame is not None:
                frame = pl.concat([self.frame, frame], how="vertical_relaxed")
            half = self.MOST // 2
            self.frame = (
                frame if frame.height <= self.MOST else frame.head(half).vstack(frame.tail(half))
            )

    def show(self) -> None:
        if self.frame is not None and self.height:
            console.print_table(self.frame, most_rows=self.MOST, height=self.height)


def certificate(tracker: KeyedTracker) -> str:
    """What is certified, and what went wrong with the assumptions."""
    from driftband.tables.wording import alarm_line, certified_line, unidentified_line

    lines = [certified_line(tracker), unidentified_line(tracker), alarm_line(tracker)]
    return "\n".join(line for line in lines if line)
