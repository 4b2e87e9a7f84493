"""`driftband track`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from cyclopts import Group, Parameter

from driftband.cli import console
from driftband.cli.delivery import FLAGGED, Delivery, check_outputs
from driftband.cli.options import (
    AuditOptions,
    ChannelOptions,
    ColumnOptions,
    DriftOptions,
    FileOptions,
    Files,
    Flag,
    Repeated,
    Report,
    rate_from,
    sums_from,
)
from driftband.errors import DriftbandError

if TYPE_CHECKING:
    from driftband.tracking.results import Result
    from driftband.tracking.settings import Window


@Parameter(name="*", group=Group("The paper's estimator", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class WindowOptions:
    """A sliding window, in place of the default method.

    Parameters
    ----------
    window
        Give the average over this many rounds (500) or this duration (7d), with its band. With
        "paper", Theorem 1 gives the window and a band, from --lipschitz, --horizon and
        --visit-rate.
    visit_rate
        For --window paper: the least chance that a round is a visit, the paper's δ.
    """

    window: str | None = None
    visit_rate: float | None = None

    def build(self, drift: DriftOptions) -> Window | None:
        """The window as `track` takes it, if any."""
        if (self.window or "").strip().lower() != "paper":
            if self.visit_rate is not None:
                raise DriftbandError("--visit-rate is only for --window paper. Leave it out.")
            try:
                return None if self.window is None else float(self.window)
            except ValueError:
                return self.window
        from driftband.theory import Assumptions

        if self.visit_rate is None or drift.lipschitz is None or drift.horizon is None:
            raise DriftbandError("--window paper needs --lipschitz, --horizon and --visit-rate.")
        return Assumptions(
            visit_rate=self.visit_rate,
            lipschitz=drift.lipschitz,
            horizon=drift.horizon,  # type: ignore[arg-type]
            exponent=drift.exponent,
        )


@Parameter(name="*", group=Group("Daily runs", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class DailyOptions:
    """For a monitor that runs again and again.

    Parameters
    ----------
    above
        Alert, and exit with 3, while the rate is above this number or column.
    below
        Likewise, while it is below.
    at
        Read every stream at this time, so that a quiet one widens.
    settle
        With --state: rounds this recent, such as 14d, may still arrive or be revised.
    """

    above: str | None = None
    below: str | None = None
    at: str | None = None
    settle: str | None = None

    def keywords(self) -> dict[str, Any]:
        """These options as `settings_of` takes them."""
        return asdict(self) | {"above": rate_from(self.above), "below": rate_from(self.below)}


def track(
    *files: Files,
    columns: ColumnOptions = ColumnOptions(),
    reading: FileOptions = FileOptions(),
    channel: ChannelOptions = ChannelOptions(),
    audits: AuditOptions = AuditOptions(),
    drift: DriftOptions = DriftOptions(),
    daily: DailyOptions = DailyOptions(),
    paper: WindowOptions = WindowOptions(),
    cycle: str | None = None,
    sum: Repeated = (),
    confidence: float = 0.95,
    history: Flag = False,
    look_back: Flag = False,
    out: str | None = None,
    report: Report = None,
    state: str | None = None,
    scheduler: str | None = None,
) -> None:
    """Estimate each stream's hidden distribution, with a band that holds at all times.

    Parameters
    ----------
    cycle
        The length of a repeating pattern to take out of the estimate, such as 7d.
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
    state
        Go on from the state in this file, if it exists, and save the new state to it.
    scheduler
        Run on the Dask cluster at this address. Its workers must be able to read the files.
    """
    from driftband.theory.assumptions import Assumptions
    from driftband.tracking.files import Job
    from driftband.tracking.settings import settings_of

    window, limit = paper.build(drift), drift.build()
    if look_back and (state or not limit):
        raise DriftbandError(
            "--look-back needs a --drift, and all the data at once, without --state."
        )
    if daily.settle and not state:
        raise DriftbandError("--settle is for runs that follow one another. Give --state too.")
    if scheduler and state:
        raise DriftbandError("--scheduler works on all the data at once, without --state.")
    if window is not None and (state or look_back or scheduler):
        raise DriftbandError("--window does not work with --state, --look-back or --scheduler.")
    settings = settings_of(
        **columns.keywords(),
        **audits.keywords(),
        **daily.keywords(),
        cycle=cycle,
        **channel.keywords(reading, columns.by),
        drift=None if isinstance(window, Assumptions) else limit,
        sums=sums_from(sum),
        confidence=confidence,
        window=window,
    )
    check_outputs([*files, channel.channel], out, state=state, report=report)
    history = history or look_back
    if report is not None:
        from driftband.report.reports import title_for
        from driftband.report.stream_page import stream_page
        from driftband.report.streams import Recorder

        recorder = Recorder()
    delivery = Delivery(out)

    def on_history(results: Iterator[Result]) -> None:
        for_delivery = results if report is None else recorder.watch(results)
        delivery.take((result.table for result in for_delivery), is_wanted=history)

    with console.compile_notice(), ExitStack() as stack:
        with console.progress("Tracking") as advance:
            watcher = on_history if history or report else None
            tell = console.notice_once
            job = Job(settings, files, asdict(reading), look_back, watcher, advance, tell)
            if scheduler is not None:
                from driftband.tracking.cluster import track_on_cluster

                latest = track_on_cluster(job, scheduler)
            else:
                latest = job.run() if state is None else stack.enter_context(job.resumed(state))
        console.report_skipped(latest.meaning.skipped or {})
        if not history:
            delivery.take_latest(latest)
        if report is not None:
            stream_page(recorder.collected(latest), title_for("Tracked rates", files)).save(report)
    delivery.finish(latest)
    if "alert" in latest.table.columns and latest.table["alert"].any():
        sys.exit(FLAGGED)
