"""`write_report`: any of driftband's results as one self-contained web page."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from driftband.errors import DriftbandError
from driftband.learners.analysis import Analysis
from driftband.planning.planner import Plan
from driftband.report.layout import Layout, label, with_truth
from driftband.report.learner_page import learner_page
from driftband.report.page import Finding, Page
from driftband.report.plan_page import plan_page
from driftband.report.plots import is_from_games, table_of
from driftband.report.stream_findings import confidence_finding
from driftband.report.stream_page import poker_page, stream_page, track_page
from driftband.report.streams import Recorder, collect
from driftband.tables.frames import to_polars
from driftband.tables.writing import check_destination
from driftband.tracking.keyed import KeyedTracker

FilePath = str | os.PathLike[str]


def check_report(path: FilePath, inputs: Sequence[FilePath | None] = ()) -> None:
    """Refuse, before long work, a path that is not for HTML or that would destroy an input."""
    check_destination(path, inputs=inputs, extensions=(".html", ".htm"))


def title_for(subject: str, files: Sequence[FilePath]) -> str:
    """A title that names the input, without its folder.

    >>> title_for("Mastery", ["logs/a.csv", "b.csv"])
    'Mastery: a.csv and 1 more'
    """
    name = label(Path(files[0]).name, 80)
    more = f" and {len(files) - 1:,} more" * (len(files) > 1)
    return subject if name in ("-", "") else f"{subject}: {name}{more}"


def write_report(
    result: Any,
    path: FilePath,
    *,
    title: str | None = None,
    history: Any = None,
    truth: Any = None,
    time: str | Literal[False] | None = None,
    skipped: Mapping[str, int] | None = None,
) -> None:
    """Write a page that opens with the findings, needs no network, and stays under 15 MB.

    Parameters
    ----------
    result
        A table from `track`, best with ``history=True``; a `KeyedTracker`, which also knows the
        assumptions and the skipped rows; a learner `Analysis`; a plan; an `OpponentModel`; or a
        `PokerLog`.
    path
        An ``.html`` file.
    history
        With a `KeyedTracker`: the table, or the list of tables, that its updates returned.
    truth, time
        With a table or an opponent model, as for `plot`.
    skipped
        With an `Analysis`: counts of rows that were left out before it, by reason.
    """
    check_report(path)
    if history is not None and not isinstance(result, KeyedTracker):
        raise DriftbandError("history goes with a KeyedTracker. Pass a history itself as result.")
    if isinstance(result, Plan):
        page = plan_page(result, title=title or "What precision is possible?")
    elif isinstance(result, Analysis):
        page = learner_page(result, title=title or "Mastery", skipped=skipped or {})
    elif isinstance(result, KeyedTracker):
        page = _tracker_page(result, history, title or "Tracked rates")
    elif is_from_games(result, "poker.log", "PokerLog"):
        summary = result.summary()
        page = poker_page(result, summary, drift=None, confidence=0.95, title=title or "Poker")
    else:
        page = _table_page(result, truth, time, title or "Tracked rates")
    page.save(path)


def _tracker_page(tracker: KeyedTracker, history: Any, title: str) -> Page:
    recorder = Recorder(tracker.settings.columns)
    tables = history if isinstance(history, list | tuple) else [history] * (history is not None)
    recorder.keep(map(to_polars, tables))
    found = recorder.collected(tracker.latest_table())
    return track_page(found, tracker.settings, title=title, skipped=tracker.skipped)


def _table_page(result: Any, truth: Any, time: str | Literal[False] | None, title: str) -> Page:
    table = table_of(result)
    if {"student", "skill", "verdict"} <= set(table.columns):
        raise DriftbandError("For a report on learners, pass what learners.analyse(log) returns.")
    layout = Layout.infer(table, time)
    assumed = [
        Finding("The drift, channel and confidence are those that this result was made with.")
    ]
    if is_from_games(result, "model", "OpponentModel"):
        assumed = [confidence_finding(result.confidence)]
        if result.drift is not None:
            assumed.append(Finding(f"A probability {result.drift.describe('hand')}."))
    found = collect(table if truth is None else with_truth(table, layout, truth), layout)
    return stream_page(found, title=title, assumed=assumed)
