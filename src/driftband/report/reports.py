"""`write_report`: any of driftband's results as one self-contained web page."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from driftband.core.meaning import meaning_of
from driftband.errors import DriftbandError
from driftband.learners.analysis import Analysis
from driftband.planning.audits import AuditPlan
from driftband.planning.planner import Plan
from driftband.report.labels import label
from driftband.report.layout import Layout
from driftband.report.learner_page import learner_page
from driftband.report.plan_page import plan_page
from driftband.report.plots import is_from_games, table_of
from driftband.report.poker_page import poker_page
from driftband.report.stream_page import stream_page
from driftband.report.streams import Collected, Recorder, collect
from driftband.tables import FilePath
from driftband.tables.frames import to_polars
from driftband.tables.writing import check_destination
from driftband.tracking.keyed import KeyedTracker
from driftband.tracking.results import Result


def check_report(path: FilePath, inputs: Sequence[FilePath | None] = ()) -> None:
    """Refuse, before long work, a path that is not for HTML or that would destroy an input."""
    check_destination(path, inputs=inputs, extensions=(".html", ".htm"))


def title_for(subject: str, files: Sequence[FilePath]) -> str:
    """A title that names the input, without its folder.

    >>> title_for("Mastery", ["logs/a.csv", "b.csv"])
    'Mastery: a.csv and 1 more'
    """
    name = label(Path(files[0]).name, 80)
    more = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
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
        A table from `track`, best with ``history=True``; a `KeyedTracker`; a learner `Analysis`; a
        plan; an `OpponentModel`; or a `PokerLog`.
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
    if isinstance(result, AuditPlan):
        raise DriftbandError("A plan of audits has no page. Print it instead.")
    if isinstance(result, Plan):
        page = plan_page(result, title=title or "What precision is possible?")
    elif isinstance(result, Analysis):
        page = learner_page(result, title=title or "Mastery", skipped=skipped or {})
    elif is_from_games(result, "poker.log.PokerLog"):
        page = poker_page(result, result.summary(), title or "Poker")
    else:
        page = stream_page(_collected(result, history, truth, time), title or "Tracked rates")
    page.save(path)


def _collected(
    result: Any, history: Any, truth: Any, time: str | Literal[False] | None
) -> Collected:
    table, meaning = table_of(result, time)
    if meaning is None or meaning.band == "model":
        raise DriftbandError("For a report on learners, pass what learners.analyse(log) returns.")
    if history is None:
        return collect(table, Layout.of(table, meaning), truth)
    recorder, pieces = Recorder(), history if isinstance(history, list | tuple) else [history]
    for piece in pieces:
        recorder.add(to_polars(piece), meaning_of(piece) or meaning)
    return recorder.collected(Result(table, meaning))
