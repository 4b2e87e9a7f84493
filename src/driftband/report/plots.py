"""`plot`: a picture of any of driftband's results."""

from collections.abc import Mapping
from typing import Any, Literal

import altair as alt
import polars as pl

from driftband.core.checks import whole
from driftband.core.meaning import Meaning, meaning_of
from driftband.errors import DriftbandError, listing
from driftband.learners.analysis import Analysis
from driftband.planning.planner import Plan
from driftband.report import charts
from driftband.report.inference import infer
from driftband.report.labels import as_label
from driftband.report.layout import Layout, with_raw_rates
from driftband.report.picture import Picture
from driftband.report.streams import DRAWN, Collected, collect
from driftband.report.thinning import BUCKETS
from driftband.report.window_chart import designs_chart, plan_chart
from driftband.tables.frames import find_column, to_polars
from driftband.tracking.keyed import KeyedTracker

_MOST_PANELS, _MOST_ROWS = 12, 40


def plot(
    result: Any,
    *,
    truth: Any = None,
    where: Mapping[str, Any] | None = None,
    time: str | Literal[False] | None = None,
    most: int | None = None,
    title: str | None = None,
) -> Picture:
    """Draw a result. The picture shows in a notebook, and saves as PNG, SVG, PDF or HTML.

    Parameters
    ----------
    result
        A table from `track`, or a `KeyedTracker`; a plan; a learner `Analysis`, or a table of
        mastery or of its history; an `OpponentModel` or one of its tables; a `PokerLog`. A history
        is drawn over time, thinned without narrowing its band or hiding an alarm.
    truth
        The simulated log, or any table with the result's keys and time and a `truth` column.
    where
        Draw only these rows: a value, or a list of values, for each of some columns. For an
        `Analysis`, naming a student draws their answers instead of the class's curves.
    time
        The result's time column, or False if it has none. A table that comes straight from
        driftband knows it. For one that was filtered or saved, an error asks where that is unclear.
    most
        The most panels (12) or rows (40) to draw. Alarms and movers come first, and the picture
        says what it left out.

    Examples
    --------
    >>> import driftband as db
    >>> log = db.simulate(500, path="ramp")
    >>> bands = db.track(log, "signal", time="time", drift=db.Drift(0.002), history=True)
    >>> plot(bands, truth=log)
    <Picture: The estimate over time>
    """
    most = None if most is None else whole("most", most)
    if isinstance(result, Plan):
        return _plan(result, title)
    threshold = None
    if isinstance(result, Analysis):
        threshold = result.standard.threshold if "student" in (where or {}) else None
        result = result.class_bands if threshold is None else result.history
    table, meaning = table_of(result, time)
    if meaning is None:
        return _grid(_chosen(table, where), most or _MOST_ROWS, title)
    found = collect(_chosen(table, where), Layout.of(table, meaning), truth)
    if found.has_history:
        return _histories(found, most or _MOST_PANELS, threshold, title)
    return _latest(found, most or _MOST_ROWS, title)


def is_from_games(value: Any, name: str) -> bool:
    """`isinstance` for a class of the games extra, which may not be installed."""
    kinds = type(value).__mro__
    return f"driftband.games.{name}" in (f"{kind.__module__}.{kind.__name__}" for kind in kinds)


def table_of(result: Any, time: str | Literal[False] | None) -> tuple[pl.DataFrame, Meaning | None]:
    """A result as a Polars table, with its history if it keeps one. Verdicts have no meaning."""
    if isinstance(result, KeyedTracker):
        result = result.latest()
    elif is_from_games(result, "poker.log.PokerLog"):
        result = result.track(history=True)
    elif is_from_games(result, "base.BaseModel"):
        tables = (
            [result.history().filter(pl.col("hand") < result.hands)] if result.record_every else []
        )
        return pl.concat([*tables, result.table()], how="vertical_relaxed"), result.meaning
    table, known = to_polars(result), meaning_of(result)
    if {"student", "skill", "verdict"} <= set(table.columns) and "attempt" not in table.columns:
        return table, None
    # A table can be changed in place.
    is_true = known and {*known.keys, known.time or known.visits} <= set(table.columns)
    meaning = known if is_true and time is None else infer(table, time)
    return with_raw_rates(table, meaning), meaning


def _chosen(table: pl.DataFrame, where: Mapping[str, Any] | None) -> pl.DataFrame:
    for name, wanted in (where or {}).items():
        column = table[find_column(table.columns, name)].cast(pl.String)
        values = wanted if isinstance(wanted, list | tuple | set | range) else [wanted]
        known = column.unique(maintain_order=True)
        if unknown := [value for value in values if str(value) not in known]:
            raise DriftbandError(f"No row has {name} {unknown[0]!r}. There are {listing(known)}.")
        table = table.filter(column.is_in(list(map(str, values))))
    return table


def _finished(
    chart: Any, points: pl.DataFrame, description: str, title: str | None, notes: list[str]
) -> Picture:
    if title or notes:
        chart = chart.properties(title=alt.Title(title or description, subtitle=notes))
    rows = [{k: v for k, v in row.items() if v is not None} for row in points.iter_rows(named=True)]
    return Picture(charts.styled(chart) | {"datasets": {"points": rows}}, description)


def _shown(found: Collected, most: int) -> tuple[pl.DataFrame, list[str]]:
    """The series that matter most, in the result's own order, and a note on the others."""
    shown, total = found.series.head(most).sort("position"), found.series.height
    name = found.names(shown).str.replace_all("[\u2068\u2069]", "")
    shown = shown.with_columns(name)
    if total <= most:
        return shown, [] if total else ["There are no rows to draw."]
    alarmed = int((found.series["alarms"].slice(most) > 0).sum())
    left = f"; {alarmed:,} of the others have alarms too" if alarmed else ""
    return shown, [
        f"{most:,} of {total:,} shown: alerts and alarms, then movers, then the busiest{left}."
    ]


def _histories(found: Collected, most: int, threshold: float | None, title: str | None) -> Picture:
    shown, notes = _shown(found, most)
    points = found.thinner.points(shown["series"], most=BUCKETS if shown.height > 4 else None)
    points = points.with_columns(name=shown["name"].gather(points["owner"]))
    chart: Any = charts.history_chart(
        found.layout, is_whole=found.is_whole, threshold=threshold, points=points
    )
    if shown.height == 1:
        chart, title = chart.properties(width=640, height=280), title or shown["name"][0]
    else:
        columns = 2 if shown.height in (2, 4) else 3
        header = alt.Header(title=None, labelAnchor="start", labelFontSize=12, labelLimit=280)
        panel = alt.Facet("name:N", header=header, sort=alt.EncodingSortField("owner", op="min"))
        chart = chart.properties(width=840 // columns, height=160)
        chart = chart.facet(panel, columns=columns, spacing={"column": 44, "row": 20})
        chart = chart.resolve_scale(x="shared" if found.layout.has_dates else "independent")
    subject = "Mastery" if found.layout.band == "model" else "The estimate"
    return _finished(chart, points, f"{subject} over time", title, notes)


def _latest(found: Collected, most: int, title: str | None) -> Picture:
    shown, notes = _shown(found, most)
    points = shown.select("name", *DRAWN, "alarms", until=pl.when("alert").then(1))
    chart = charts.latest_chart(found.layout.band, points)
    return _finished(chart, points, "The latest estimates", title, notes)


def _grid(mastery: pl.DataFrame, most: int, title: str | None) -> Picture:
    notes, cells = [], mastery
    for name in ("student", "skill"):
        counts = mastery.group_by(name, maintain_order=True).len()
        if counts.height > most:
            notes.append(f"The {most:,} of {counts.height:,} {name}s with the most verdicts.")
            busiest = counts.sort("len", descending=True, maintain_order=True).head(most)
            cells = cells.join(busiest, on=name, how="semi", maintain_order="left")
    signs = {verdict: sign for verdict, (sign, _) in charts.VERDICT_MARKS.items()}
    points = cells.select(
        *(as_label(pl.col(name)).alias(name) for name in ("student", "skill")),
        "verdict",
        sign=pl.col("verdict").replace(signs),
    )
    description = "Verdicts (estimated)"
    return _finished(charts.grid_chart(), points, description, title or description, notes)


def _plan(plan: Plan, title: str | None) -> Picture:
    chart, description = plan_chart(plan), "Error against the window"
    notes = ["Shaded windows are too short for the paper's bound."]
    if chart is None:
        chart, description, notes = designs_chart(plan), "The precision of each design", []
    else:
        chart = chart.properties(height=320)
    heading = alt.Title(title or description, subtitle=notes)
    return Picture(charts.styled(chart.properties(width=680, title=heading)), description)
