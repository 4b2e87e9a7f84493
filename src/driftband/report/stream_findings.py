"""What a tracked result shows, in plain words, with the certified apart from the estimated."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from driftband.errors import percent
from driftband.report.labels import label
from driftband.report.layout import Layout
from driftband.report.page import Case, Finding, Kind, points
from driftband.report.stream_changes import Row, about, band, jump, movement, spells
from driftband.report.streams import NOTABLE, WIDE, Collected
from driftband.tracking import claims

_CASES = 4
_CHANCE = pl.max_horizontal("p_above", "p_below")
#: The series that each finding is on, by the name under which the table shows them.
MARKS = {
    "In alert": pl.col("alert"),
    "Probably past the limit": ~pl.col("alert") & (_CHANCE >= 0.8) & ~pl.col("is_quiet"),
    "Alert cleared": ~pl.col("alert") & (pl.col("alerts") > 0),
    "Alarm": pl.col("alarms") > 0,
    "Error rates do not fit": pl.col("contradicted"),
    "Estimate outside the band": pl.col("is_astray"),
    "Gone quiet": pl.col("is_quiet"),
    "Changed": pl.col("moved").is_not_null(),
    "Estimate moved": pl.col("shift").is_not_null(),
    "Little is known": pl.col("is_wide"),
}


def findings(found: Collected) -> dict[str, list[Finding]]:
    """By heading, with what the reader must act on first."""
    return {
        "What needs attention": [*_alerts(found), *_warnings(found)],
        "Where it stands": _standing(found),
        "What changed": _changed(found),
        "The judge": _judge(found),
        "What is uncertain": _uncertain(found),
    }


def cases(found: Collected, rows: pl.DataFrame, tell: Callable[[Row], str]) -> list[str]:
    """The first few `rows` of `found.series`, each named and told, as plain text."""
    lines = [f"{case.name}: {case.text}" for case in _cases(found, rows, tell)]
    return [*lines, f"And {rows.height - _CASES:,} more."] if rows.height > _CASES else lines


def _cases(
    found: Collected, rows: pl.DataFrame, tell: Callable[[Row], str], layout: Layout | None = None
) -> list[Case]:
    first = rows.head(_CASES)
    told = ((row["position"], f"{tell(row)}.") for row in first.iter_rows(named=True))
    return [
        Case(name, text if name else text[0].upper() + text[1:], position)
        for name, (position, text) in zip(found.names(first, layout), told, strict=True)
    ]


def _marked(
    found: Collected,
    mark: str,
    text: str,
    kind: Kind,
    tell: Callable[[Row], str],
    *,
    first: pl.Expr | None = None,
    is_by_stream: bool = False,
) -> list[Finding]:
    """A finding on the series that have this mark, if any do. In `text`, {some} counts them.

    What `is_by_stream` belongs to a stream, not to one of its actions.
    """
    layout, rows, total = found.layout, found.series.filter(MARKS[mark]), found.series.height
    if rows.is_empty():
        return []
    if first is not None:
        rows = rows.sort(first, descending=True, nulls_last=True, maintain_order=True)
    if is_by_stream and "action" in layout.keys:
        layout, total = replace(layout, keys=layout.stream_keys), found.series["stream"].n_unique()
        rows = rows.unique("stream", keep="first", maintain_order=True)
    noun = "rates" if "action" in layout.keys else layout.streams
    text = text.replace("{some}", f"In {rows.height:,} of {total:,} {noun}, " if total > 1 else "")
    told: list[str | Case] = [*_cases(found, rows, tell, layout)]
    if rows.height > _CASES:
        told.append(f"And {rows.height - _CASES:,} more, which the table shows under “{mark}”.")
    return [Finding(text[0].upper() + text[1:], kind, told)]


def _latest(found: Collected, row: Row) -> str:
    if row["is_quiet"]:
        return f"{about(row)} when last seen ({found.layout.moment(row['last_seen'])})"
    return f"now {about(row)}"


def _past(layout: Layout) -> str:
    return label(claims.limits(layout.meaning, percent) or "past its limit")


def _alerts(found: Collected) -> list[Finding]:
    layout = found.layout
    past = _past(layout)

    def since(row: Row) -> str:
        when = "" if row["alert_since"] is None else f" since {layout.moment(row['alert_since'])}"
        return f"in alert{when}; {_latest(found, row)}"

    text = f"{{some}}the rate has been {past}, and is not yet shown to be back."
    raised = _marked(found, "In alert", text, "alert", since, first=pl.col("estimate"))
    if not raised and layout.meaning.limits != (None, None):
        raised = [Finding(claims.no_alert(past))]
    text = f"{{some}}the rate is probably {past} now, though that is not proved."
    return raised + _marked(
        found, "Probably past the limit", text, "estimated", about, first=_CHANCE
    )


def _warnings(found: Collected) -> list[Finding]:
    layout = found.layout

    def alarm(row: Row) -> str:
        own = found.series.filter(stream=row["stream"]).head(50)
        told = [jump(found, each) for each in own.iter_rows(named=True)]
        size, text = max(told, key=lambda each: each[0])
        if size and "action" in layout.keys:
            action = found.names(own[told.index((size, text))], replace(layout, keys=("action",)))
            return f"{action[0]} {text}"
        return text

    def quiet(row: Row) -> str:
        text = f"last seen {layout.moment(row['last_seen'])}"
        if "action" in layout.keys:
            return text
        now = f"; by now it may be anywhere from {band(row, 'to')}" if layout.band == "now" else ""
        return f"{text}, at {about(row)}{now}"

    def astray(row: Row) -> str:
        return f"{about(row)}, against a band from {band(row, 'to')}"

    alarmed = (
        "{some}the rate moved faster than was declared, or the stated error rates are wrong. The "
        "band starts afresh at each alarm, and may be wrong just before it."
    )
    apart = (
        "{some}the latest results lie outside the band. The rate may be moving faster than was "
        "declared, and the band would then be wrong."
    )
    contradicted = (
        "{some}no true rate could give the recent results with the stated error rates, so the "
        "estimate means little. Check those rates, and which label counts as positive."
    )
    silent = f"{{some}}no {layout.events} have come for unusually long."
    recent = partial(window, layout)
    return [
        *_marked(found, "Alarm", alarmed, "alarm", alarm, is_by_stream=True),
        *_marked(found, "Error rates do not fit", contradicted, "alarm", recent, is_by_stream=True),
        *_marked(found, "Estimate outside the band", apart, "alarm", astray),
        *_marked(found, "Gone quiet", silent, "alarm", quiet, is_by_stream=True),
    ]


def _changed(found: Collected) -> list[Finding]:
    series, layout = found.series, found.layout
    if not found.has_history:
        return [Finding("There is one reading of each rate, so no change can be seen.")]
    subject = "the recent average" if layout.band == "recent" else "the rate"
    told = _marked(
        found, "Changed", f"{{some}}{subject} changed.", "certified", lambda r: movement(found, r)
    )
    if not told and layout.band != "none" and (series["alarms"] == 0).any():
        opening = "No other change" if series["alarms"].sum() else "No change"
        told = [Finding(f"{opening} is certified. One that is small or slow could be missed.")]
    told += _marked(
        found,
        "Estimate moved",
        f"{{some}}the estimate moved by {100 * NOTABLE:g} points or more in the second half of its "
        "history. That may be noise.",
        "estimated",
        lambda row: f"from about {points(row['halfway'])}% to about {points(row['estimate'])}%",
        first=pl.col("shift").abs() * pl.col("visits").sqrt(),
    )
    text = f"{{some}}the rate was {_past(layout)} earlier, and the alert has cleared."
    return told + _marked(found, "Alert cleared", text, "certified", lambda r: spells(found, r))


def _standing(found: Collected) -> list[Finding]:
    """Where a lone series stands now, or the highest and lowest of several."""
    if found.series.height > 1:
        return _extremes(found)
    row, stands = found.series.row(0, named=True), []
    if row["estimate"] is not None:
        subject = "The window's average" if found.layout.meaning.is_windowed else "The rate"
        stands.append(Finding(f"{subject} is {_latest(found, row)}.", "estimated"))
    if row["lower"] is not None:
        subject = "The rate now"
        if found.layout.band == "recent":
            subject = f"The average over {window(found.layout, row)}"
        text = f"{subject} is between {band(row, 'and')}."
        doubt = Finding(f"{text} But the assumptions have failed before.", "alarm")
        stands.append(doubt if row["alarms"] else Finding(text, "certified"))
    return stands


def window(layout: Layout, row: Row) -> str:
    """The events that a band on a recent average is on."""
    count = row["recent_visits"]
    events = f"recent {layout.events}" if count is None else f"last {layout.counted(count)}"
    since = "" if row["recent_since"] is None else f" (since {layout.moment(row['recent_since'])})"
    return f"the {events}{since}"


def _extremes(found: Collected) -> list[Finding]:
    known = found.series.filter("identified", ~pl.col("is_wide"), ~pl.col("is_quiet"))
    is_vague = (pl.col("high") - pl.col("low") > WIDE).fill_null(False)
    known = known.filter(~is_vague).drop_nulls("estimate")
    if known.is_empty():
        return []
    among = ", of those that are known well enough" if known.height < found.series.height else ""
    if known.height <= _CASES:
        rows, text = known.sort("estimate", descending=True, maintain_order=True), "The rates now"
    else:
        ends = [known["estimate"].arg_max() or 0, known["estimate"].arg_min() or 0]
        rows, text = known[ends], "The highest and the lowest rate now"
    return [Finding(f"{text}{among}:", "estimated", _cases(found, rows, about))]


def _judge(found: Collected) -> list[Finding]:
    def tell(row: Row) -> str:
        return (
            f"it misses about {points(1 - row['sensitivity'])}% of the true cases, and wrongly "
            f"flags about {points(1 - row['specificity'])}% of the rest, by {row['audits']:,.0f} "
            "audits so far"
        )

    judged = found.series.drop_nulls(["sensitivity", "specificity", "audits"])
    if judged.is_empty():
        return []
    errors = (pl.col("sensitivity") + pl.col("specificity"), "position")
    where = ", where they are highest" if judged.height > _CASES else ""
    text = f"The judge's error rates now{where}. The rates on this page are corrected for them."
    return [Finding(text, "estimated", _cases(found, judged.sort(errors), tell))]


def _uncertain(found: Collected) -> list[Finding]:
    """Where the data say little."""
    series, layout = found.series, found.layout
    if layout.band == "none":
        return [Finding("Nothing here is certified: this result has no band.", "estimated")]
    width, told = pl.col("upper") - pl.col("lower"), []
    if series.height > 1:
        typical = points(series.select(width.median()).item())
        told.append(Finding(f"The typical certified band is now {typical} points wide."))
    told += _marked(
        found,
        "Little is known",
        "{some}the band covers over half the scale, so little is certain.",
        "",
        lambda row: f"{band(row, 'to')}, after {layout.counted(row['visits'])}",
        first=width,
    )
    if blind := (~series["identified"]).sum():
        some = f"{blind:,} of {series.height:,} rates" if series.height > 1 else "the rate"
        told.append(Finding(f"The results say too little to find {some}. {claims.UNIDENTIFIED}"))
    if series["audits"].count():
        streams = series.unique("stream").select("audits", "visits", "blind_visits").fill_null(0)
        told += map(Finding, claims.on_audits(streams, layout.meaning))
    if layout.meaning.is_windowed:
        told.append(Finding("The estimates are averages over a window, so they lag a moving rate."))
    elif layout.band == "recent":
        told.append(Finding(claims.RECENT))
    return told or [Finding("The estimate is a best guess. Only the band is certified.")]


def assumed(layout: Layout) -> list[Finding]:
    """What is certified, and what that rests on."""
    meaning = layout.meaning
    if meaning.confidence is None:
        return [Finding("The assumptions and confidence are those that this result was made with.")]
    told = [Finding(label(sentence)) for sentence in claims.assumed(meaning)]
    if meaning.band == "none":
        return told
    each = f" in each of the {layout.streams}" if layout.stream_keys else ""
    held = f"average over the recent {layout.events}" if meaning.band == "recent" else "rate"
    claim = (
        f"With {percent(meaning.confidence)} confidence{each}, the blue band holds the {held} at "
        "all times at once."
    )
    aim = "window's average" if meaning.is_windowed else "rate"
    likely = Finding(f"The likely range is meant to hold the {aim} 90% of the time.", "estimated")
    return [Finding(claim, "certified"), likely, *told]
