"""The report on tracked streams, for `track` and the opponent model, and under `poker_page`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from driftband.report import charts, stream_findings
from driftband.report.labels import as_label, label
from driftband.report.layout import Layout
from driftband.report.page import (
    DATA_BYTES,
    Case,
    Finding,
    Page,
    Shelf,
    chunks_of,
    pack_head,
    skipped_findings,
)
from driftband.report.streams import Collected
from driftband.report.thinning import axis_top, outward
from driftband.tracking import claims

MOST_ROWS = 20_000
MOST_HISTORIES = 5_000
_TABLE_BYTES = 3_000_000
# So many series are drawn in full. The others share these buckets, which keeps a page quick.
_DETAILED, _COARSE_BUCKETS = 50, 120_000


def stream_page(found: Collected, title: str) -> Page:
    """Findings, then a table of the series, each of which opens its history."""
    layout = found.layout
    closing = {
        "Skipped rows": skipped_findings(layout.meaning.skipped),
        "What was assumed": stream_findings.assumed(layout),
    }
    if found.series.is_empty():
        return Page("report", title, "There is nothing to show: no event could be used.", closing)
    findings = stream_findings.findings(found) | closing
    shown = _shown(found, findings)
    table, rows = pack_head(_table(found, shown), _TABLE_BYTES)
    drawn = shown.head(min(rows, MOST_HISTORIES) if found.has_history else 0)
    points = _histories(found, drawn)
    shelf = Shelf.of(chunks_of(points), DATA_BYTES - len(table))
    seen = charts.drawn_in(points)
    data = {
        "table": table,
        "keys": [_heading(layout, key) for key in layout.keys],
        "band": layout.band,
        "bandName": charts.BAND_NAMES.get(layout.band),
        "events": layout.events,
        "marks": list(stream_findings.MARKS),
        "histories": vars(shelf),
        "chart": charts.styled(charts.history_chart(layout, is_whole=found.is_whole)),
    }
    if "sensitivity" in seen:
        data["judgeChart"] = charts.styled(charts.judge_chart(layout, is_whole=found.is_whole))
    is_direct = [channel.is_direct for channel in layout.meaning.channels]
    parts = {
        "drawn": seen,
        "is_corrected": "sensitivity" in seen or not (is_direct and all(is_direct)),
        "has_many": found.series.height > 1,
    }
    left_out = _left_out(found, rows, shelf.owners)
    return Page("streams", title, _summary(found), findings, data, left_out, parts)


def _shown(found: Collected, findings: Mapping[str, Sequence[Finding]]) -> pl.DataFrame:
    """The series for the table. Those that findings name come first, so each has its history."""
    cases = (case for told in findings.values() for finding in told for case in finding.cases)
    named = [case.position for case in cases if isinstance(case, Case)]
    series = found.series.with_columns(is_named=pl.col("position").is_in(named))
    is_early = pl.col("is_named") | (pl.int_range(pl.len()) < _DETAILED)
    room = max(MOST_ROWS - len(series.filter(is_early)), 0)
    return pl.concat([series.filter(is_early), series.filter(~is_early).head(room)]).head(MOST_ROWS)


def _heading(layout: Layout, key: str) -> str:
    return label(_outcome(layout) or key if key == "action" else key, 60)


def _outcome(layout: Layout) -> str | None:
    """The log's column that has the actions."""
    return layout.meaning.truth or layout.meaning.signal


def _summary(found: Collected) -> str:
    layout, series = found.layout, found.series
    if "action" in layout.keys:
        series = series.group_by("stream").agg(pl.col("visits", "x").max())
    text = layout.counted(float(series["visits"].sum()))
    if series.height > 1:
        text += f" in {series.height:,} {layout.streams}"
    if layout.meaning.time is not None and (last := series.select(pl.max("x")).item()) is not None:
        text += f", up to {layout.moment(last)}"
    if not (subject := claims.subject(layout.meaning)):
        signal = f"value of {column!r}" if (column := _outcome(layout)) else "choice"
        subject = [f"There is a rate for each {signal}."] if "action" in layout.keys else []
    return " ".join([f"{text}.", *map(label, subject)])


def _table(found: Collected, shown: pl.DataFrame) -> pl.DataFrame:
    layout = found.layout
    marks = stream_findings.MARKS.values()
    table = shown.select(
        *outward(6),
        pl.col("estimate", "low", "high", "sensitivity", "specificity").round(6),
        pl.col("visits").round(1),
        pl.col("shift").round(4),
        *("position", "stream", "alarms", "changes"),
        isNamed="is_named",
        marks=pl.sum_horizontal(mark.fill_null(False) * 2**i for i, mark in enumerate(marks)),
        moved=(pl.col("moved").abs() * 1e6).floor() / 1e6 * pl.col("moved").sign(),
    )
    if layout.meaning.time is not None:
        table = table.with_columns(
            lastSeen=_in_words(shown["last_seen"], layout.moment),
            alertSince=_in_words(shown["alert_since"], layout.moment),
        )
    if layout.band == "recent":
        windows = shown.select("recent_visits", "recent_since").iter_rows(named=True)
        told = [stream_findings.window(layout, row) for row in windows]
        table = table.with_columns(window=pl.Series(told))
    for i, key in enumerate(layout.keys):
        short, whole = (
            keys[key].gather(shown["position"]).to_frame().select(as_label(pl.first())).to_series()
            for keys in (found.short_keys, found.keys)
        )
        table = table.with_columns(short.alias(f"key{i}"))
        table = table.with_columns(whole.set(whole == short, None).alias(f"whole{i}"))
    return table


def _in_words(times: pl.Series, moment: Callable[[float], str]) -> pl.Series:
    known = {time: moment(time) for time in times.drop_nulls().unique()}
    return pl.Series([known.get(time) for time in times], dtype=pl.String)


def _histories(found: Collected, drawn: pl.DataFrame) -> pl.DataFrame:
    """The first series in full, and the others as finely as a shared number of buckets allows."""
    detailed, others = drawn["series"][:_DETAILED], drawn["series"][_DETAILED:]
    points = found.thinner.points(detailed)
    if len(others):
        coarse = found.thinner.points(others, most=max(_COARSE_BUCKETS // len(others), 16))
        points = pl.concat([points, coarse.with_columns(pl.col("owner") + _DETAILED)])
    return points.join(points.group_by("owner").agg(axis_top()), on="owner", maintain_order="left")


def _left_out(found: Collected, rows: int, histories: int) -> list[str]:
    total, notes = found.series.height, []
    order = "those with alerts or alarms first, then those that moved most, then the busiest"
    if rows < total:
        alarmed = int((found.series["alarms"].slice(rows) > 0).sum())
        also = f" {alarmed:,} of the others have alarms too." if alarmed else ""
        notes.append(
            f"The table lists {rows:,} of {total:,} rates: {order}.{also} The findings count them "
            "all, and --out writes them all."
        )
    if found.has_history and histories < rows:
        notes.append(f"Histories are kept for {histories:,} of {total:,} rates: {order}.")
    merged: Any = found.thinner.buckets["rounds"].max()
    if (merged or 0) > 1 or histories > _DETAILED:
        notes.append(
            "Long histories are thinned. Where readings are merged, the band drawn covers all "
            "their bands, and no alert or alarm is lost."
        )
    return notes
