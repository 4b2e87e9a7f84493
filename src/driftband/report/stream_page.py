"""The report on tracked streams, for `track`, `poker` and the opponent model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import polars as pl

from driftband.core.meaning import meaning_of
from driftband.errors import counted
from driftband.report import charts, stream_findings
from driftband.report.layout import Layout, as_label, label
from driftband.report.page import DATA_BYTES, Finding, Page, Shelf, pack_head, skipped_findings
from driftband.report.streams import Collected, collect
from driftband.report.thinning import BUCKETS, FAVOURED, axis_top, outward

if TYPE_CHECKING:
    from driftband.games.poker.log import PokerLog

MOST_ROWS = 20_000
MOST_HISTORIES = 5_000
_TABLE_BYTES = 3_000_000
_SERIES_PER_CHUNK = 50
# Past the favoured series, coarser histories let more of them fit.
_COARSE_BUCKETS = 128


def poker_page(log: "PokerLog", summary: pl.DataFrame, title: str, **options: Any) -> Page:
    """The same page for poker hands. `summary` is the log's own, under the same `options`."""
    history, hands = log.track(history=True, **options), counted(log.hands, "hand")
    notes = (
        f"The {hands} are in order of {'date' if log.dated else 'file name'}.",
        "A visit is a chance to act. Each player's clock counts their own hands.",
    )
    known: Any = meaning_of(history)
    meaning = replace(known, step="hand", signal=None, notes=notes)
    found = collect(history, Layout.of(history, meaning))
    changed = summary.filter(pl.col("change") == "drift detected")
    test = Finding("A test of all the rates together detects no drift.")
    if changed.height:
        names = changed.head(10).select(found.layout.name()).to_series().to_list()
        text = f"A test of them all together detects drift in {counted(changed.height, 'rate')}."
        test = Finding(text, "certified", names)
    skipped = skipped_findings({}, "hand")
    if log.skipped:
        places = [label(f"{place}: {problem}.", 200) for place, problem in log.skipped[:5]]
        skipped = [Finding(f"{counted(len(log.skipped), 'hand')} could not be used.", cases=places)]
    page = stream_page(found, title, tests=[test])
    players = counted(summary["player"].n_unique(), "player")
    rate = "A rate is how likely a player is to do a thing, given the chance."
    findings = {**page.findings, "Skipped rows": skipped}
    return replace(page, summary=f"{hands}, {players}. {rate}", findings=findings)


def stream_page(found: Collected, title: str, *, tests: Sequence[Finding] = ()) -> Page:
    """Findings, then a table of the series, each of which opens its history."""
    layout = found.layout
    closing = {
        "Skipped rows": skipped_findings(layout.meaning.skipped),
        "What was assumed": stream_findings.assumed(layout.meaning),
    }
    if found.series.is_empty():
        return Page("report", title, "There is nothing to show: no event could be used.", closing)
    shown = found.series.head(MOST_ROWS)
    table, rows = pack_head(_table(found, shown), _TABLE_BYTES)
    drawn = shown.head(min(rows, MOST_HISTORIES) if found.has_history else 0)
    shelf = Shelf.of(_histories(found, drawn), DATA_BYTES - len(table))
    findings = {
        "Where it stands": stream_findings.standing(found),
        "What moved": [*stream_findings.moved(found), *tests],
        "What is uncertain": stream_findings.uncertain(found),
        **closing,
    }
    data = {
        "table": table,
        "keys": [label(key, 60) for key in layout.keys],
        "bandName": charts.BAND_NAMES.get(layout.band),
        "histories": vars(shelf),
        "chart": charts.styled(charts.history_chart(layout, is_whole=found.is_whole)),
    }
    parts = {
        "band": layout.band,
        "has_alarms": bool((shown["alarms"] > 0).any()),
        "has_truth": shown["truth"].is_not_null().any(),
        "has_many": found.series.height > 1,
    }
    left_out = _left_out(found, rows, shelf.owners)
    return Page("streams", title, _summary(found), findings, data, left_out, parts)


def _summary(found: Collected) -> str:
    layout, series = found.layout, found.series
    visits = series.group_by("stream").agg(pl.col("visits").max())["visits"]
    text = counted(float(visits.sum()), "visit")
    if len(visits) > 1:
        text += f" in {len(visits):,} streams"
    if layout.meaning.time is not None and (last := series.select(pl.max("x")).item()) is not None:
        text += f", up to {layout.moment(last)}"
    subject = "an action" if "action" in layout.keys else "a 1 (a yes)"
    return f"{text}. A rate is the underlying probability of {subject}."


def _table(found: Collected, shown: pl.DataFrame) -> pl.DataFrame:
    layout = found.layout
    rose = pl.col("trough_at") < pl.col("peak_at")
    table = shown.select(
        *outward(6),
        pl.col("estimate").round(6),
        pl.col("visits").round(1),
        "alarms",
        "stream",
        moved=(pl.col("moved") * 1e4).floor() / 1e4 * pl.when(rose).then(1).otherwise(-1),
    )
    if not layout.keys:
        return table
    labels = (as_label(pl.col(key)).alias(f"key{i}") for i, key in enumerate(layout.keys))
    return table.hstack(found.keys[shown["position"]].select(labels))


def _histories(found: Collected, drawn: pl.DataFrame) -> Iterator[pl.DataFrame]:
    for start in range(0, drawn.height, _SERIES_PER_CHUNK):
        series = drawn["series"].slice(start, _SERIES_PER_CHUNK)
        points = found.thinner.points(series, most=BUCKETS if start < FAVOURED else _COARSE_BUCKETS)
        if points.height:
            yield points.with_columns(pl.col("owner") + start, axis_top().over("owner"))


def _left_out(found: Collected, rows: int, histories: int) -> list[str]:
    total, notes = found.series.height, []
    order = "those with alarms first, then those that moved most, then the busiest"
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
    if (merged or 0) > 1 or histories > FAVOURED:
        notes.append(
            "Long histories are thinned. Where rounds are merged, the band drawn covers all their "
            "bands, and their alarms are still marked."
        )
    return notes
