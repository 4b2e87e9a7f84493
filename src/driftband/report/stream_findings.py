"""What a tracked result shows, in plain words, with the certified apart from the estimated."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from driftband.core.meaning import Meaning
from driftband.errors import counted
from driftband.report.layout import label
from driftband.report.page import Finding, points
from driftband.report.streams import Collected
from driftband.tracking import claims

Row = dict[str, Any]

_CASES = 4
#: An estimate that moves by this much is worth a mention; a band this wide says little.
NOTABLE, WIDE = 0.1, 0.5


def cases(found: Collected, rows: pl.DataFrame, tell: Callable[[Row], str]) -> list[str]:
    """The first few `rows` of `found.series`, each named and told."""
    first = rows.head(_CASES)
    told = zip(found.names(first, 60), map(tell, first.iter_rows(named=True)), strict=True)
    lines = [f"{name}: {text}." if name else f"{text[0].upper()}{text[1:]}." for name, text in told]
    return [*lines, f"And {rows.height - _CASES:,} more, below."] if rows.height > _CASES else lines


def movement(found: Collected, row: Row) -> str:
    """The two moments whose bands lie furthest apart."""
    moment = found.layout.moment
    # Rounding outward must leave the two figures apart.
    decimals = max(math.ceil(-math.log10(100 * row["moved"] / 2.001)), 0)
    most = points(row["trough"], math.ceil, decimals=decimals)
    least = points(row["peak"], math.floor, decimals=decimals)
    low = f"at most {most}% ({moment(row['trough_at'])})"
    high = f"at least {least}% ({moment(row['peak_at'])})"
    if row["trough_at"] < row["peak_at"]:
        return f"rose from {low} to {high}"
    return f"fell from {high} to {low}"


def _band(row: Row, link: str) -> str:
    return f"{points(row['lower'], math.floor)}% {link} {points(row['upper'], math.ceil)}%"


def _some(rows: pl.DataFrame, found: Collected, noun: str = "rate") -> str:
    total = found.series.height
    return f"the {noun}" if total == 1 else f"{rows.height:,} of {total:,} {noun}s"


def _alarms(found: Collected) -> list[Finding]:
    def tell(row: Row) -> str:
        if row["first_alarm"] is None:
            return "the time of the alarm is not in this report"
        many = f"{row['alarms']:,} alarms, the first" if row["alarms"] > 1 else "1 alarm"
        return f"{many} at {found.layout.moment(row['first_alarm'])}"

    # An alarm belongs to a stream, not to one of its actions.
    layout = replace(found.layout, keys=found.layout.stream_keys)
    series = found.series.unique("stream", keep="first", maintain_order=True)
    streams = replace(found, layout=layout, series=series)
    if (alarmed := series.filter(pl.col("alarms") > 0)).is_empty():
        return []
    opening = "The" if series.height == 1 else f"In {_some(alarmed, streams, 'stream')}, the"
    return [Finding(f"{opening} {claims.ALARM}", "alarm", cases(streams, alarmed, tell))]


def moved(found: Collected) -> list[Finding]:
    """Alarms, certified changes, and changes in the estimate alone."""
    series, layout, findings = found.series, found.layout, _alarms(found)
    if not found.has_history:
        return [*findings, Finding("There is one reading of each rate, so no change can be seen.")]

    if (movers := series.drop_nulls("moved")).height:
        subject = _some(movers, found)
        subject = f"the recent average of {subject}" if layout.band == "recent" else subject
        text = f"{subject[0].upper()}{subject[1:]} changed: bands at two times do not overlap."
        told = cases(found, movers, lambda row: movement(found, row))
        findings.append(Finding(text, "certified", told))
    elif layout.band != "none" and (series["alarms"] == 0).any():
        opening = "No other change" if findings else "No change"
        text = f"{opening} is certified. One that is small beside the band could be missed."
        findings.append(Finding(text))
    shift = (pl.col("estimate") - pl.col("halfway")).abs()
    shifted = series.filter(pl.col("moved").is_null(), pl.col("alarms") == 0, shift >= NOTABLE)
    if shifted.height:
        text = (
            f"The estimate of {_some(shifted, found)} moved by {100 * NOTABLE:g} points or more in "
            "the second half of its history. That may be noise."
        )
        told = cases(
            found,
            shifted.sort(shift * pl.col("visits").sqrt(), descending=True, maintain_order=True),
            lambda row: f"from about {points(row['halfway'])}% to about {points(row['estimate'])}%",
        )
        findings.append(Finding(text, "estimated", told))
    return findings or [Finding("No estimate moved much in the second half of its history.")]


def _extremes(found: Collected) -> list[Finding]:
    is_wide = (pl.col("upper") - pl.col("lower") > WIDE).fill_null(False)
    known = found.series.filter("identified", ~is_wide).sort("estimate", maintain_order=True)
    if known.height < 2:
        return []
    among = ", of those that are known well enough" if known.height < found.series.height else ""
    told = cases(found, known[[-1, 0]], lambda row: f"about {points(row['estimate'])}%")
    return [Finding(f"The highest and the lowest rate now{among}:", "estimated", told)]


def standing(found: Collected) -> list[Finding]:
    """Where a lone series stands now, or the highest and lowest of several."""
    if found.series.height > 1:
        return _extremes(found)
    row, findings = found.series.row(0, named=True), []
    if row["estimate"] is not None:
        findings.append(Finding(f"The rate is now about {points(row['estimate'])}%.", "estimated"))
    if row["lower"] is None:
        return findings
    between = f"is between {_band(row, 'and')}."
    if row["alarms"]:
        text = f"The band says that it {between} But the assumptions have failed before."
        return [*findings, Finding(text, "alarm")]
    subject = "Its recent average" if found.layout.band == "recent" else "It"
    return [*findings, Finding(f"{subject} {between}", "certified")]


def uncertain(found: Collected) -> list[Finding]:
    """Where the data say little."""
    if found.layout.band == "none":
        return [
            Finding("Nothing here is certified: a window of your own has no band.", "estimated")
        ]
    series = found.series.with_columns(width=pl.col("upper") - pl.col("lower"))
    findings = []
    if series.height > 1:
        typical = points(series.select(pl.col("width").median()).item())
        findings.append(Finding(f"The typical band is now {typical} percentage points wide."))
    if (wide := series.filter(pl.col("width") > WIDE)).height:
        text = f"For {_some(wide, found)}, the band covers over half the scale, so little is known."
        told = cases(
            found,
            wide.sort("width", descending=True, maintain_order=True),
            lambda row: f"{_band(row, 'to')} after {counted(row['visits'], 'visit')}",
        )
        findings.append(Finding(text, cases=told if series.height > 1 else ()))
    if (blind := series.filter(~pl.col("identified"))).height:
        text = f"The signals cannot identify {_some(blind, found)}. {claims.UNIDENTIFIED}"
        findings.append(Finding(text))
    if found.layout.band == "recent":
        findings.append(Finding(claims.RECENT))
    return findings or [Finding("The estimate is a best guess. Only the band is certified.")]


def assumed(meaning: Meaning) -> list[Finding]:
    """What is certified, and what that rests on."""
    if meaning.confidence is None:
        return [
            Finding("The drift, channel and confidence are those that this result was made with.")
        ]
    claim = Finding(
        claims.certified(meaning), "estimated" if meaning.band == "none" else "certified"
    )
    return [claim, *(Finding(label(sentence)) for sentence in claims.assumed(meaning))]
