"""What one series did, and when, in words."""

import math
from typing import Any

import polars as pl

from driftband.errors import counted
from driftband.report.page import points
from driftband.report.streams import Collected

Row = dict[str, Any]

_TOLD_CHANGES = 2
# The shares of a history over which the level before an alarm, and after it, is read.
_BEFORE, _AFTER = 0.2, 0.1


def about(row: Row) -> str:
    """An estimate with its likely range."""
    if row["estimate"] is None:
        return "not known"
    if row["low"] is None:
        return f"about {points(row['estimate'])}%"
    return (
        f"about {points(row['estimate'])}% (likely {points(row['low'])} to {points(row['high'])}%)"
    )


def band(row: Row, link: str) -> str:
    """A band's two ends, rounded outward."""
    return f"{points(row['lower'], math.floor)}% {link} {points(row['upper'], math.ceil)}%"


def movement(found: Collected, row: Row) -> str:
    """A series' certified rises and falls, the latest first.

    Among several series, only the latest change is dated closely, so that the list stays short.
    """
    changes, path = found.changes.filter(series=row["series"]), _path(found, row)
    told = [
        _change(found, change, path.clear() if i and found.series.height > 1 else path)
        for i, change in enumerate(changes.head(_TOLD_CHANGES).to_dicts())
    ]
    text = ". Before that, it ".join(told)
    if earlier := changes.height - len(told):
        text += f". It had {counted(earlier, 'earlier change')} too"
    return text


def _change(found: Collected, change: Row, path: pl.DataFrame) -> str:
    moment = found.layout.moment
    # Rounding outward must leave the two figures apart.
    decimals = max(math.ceil(-math.log10(100 * change["moved"] / 2.001)), 0)
    most = points(change["trough"], math.ceil, decimals=decimals)
    least = points(change["peak"], math.floor, decimals=decimals)
    low = f"at most {most}% ({moment(change['trough_at'])})"
    high = f"at least {least}% ({moment(change['peak_at'])})"
    is_rise = change["trough_at"] < change["peak_at"]
    text = f"rose from {low} to {high}" if is_rise else f"fell from {high} to {low}"
    start, end = sorted((change["trough_at"], change["peak_at"]))
    before, after = (change["trough"], change["peak"])[:: 1 if is_rise else -1]
    steps = [_crossing(path, start, end, before, after, share) for share in (0.2, 0.5, 0.8)]
    if None not in steps and steps[2] - steps[0] < (end - start) / 5:
        text += f"; the estimate moved most around {moment(steps[1])}"
    return text


def _path(found: Collected, row: Row) -> pl.DataFrame:
    return found.thinner.buckets.filter(series=row["series"]).select(
        "estimate", "first_alarm", x="end"
    )


def _crossing(
    path: pl.DataFrame, start: float, end: float, before: float, after: float, share: float
) -> Any:
    """When the estimate passed, for the last time, this share of the way from one level on."""
    within = path.filter(pl.col("x").is_between(start, end))
    is_short = (within["estimate"] - before) / (after - before) < share
    passed: Any = is_short.arg_true().max()
    return None if passed is None or passed + 1 == within.height else within["x"][passed + 1]


def jump(found: Collected, row: Row) -> tuple[float, str]:
    """How far a series' estimate moved across its latest alarm, and the same in words."""
    path, moment = _path(found, row), found.layout.moment
    alarms = path["first_alarm"].drop_nulls()
    if alarms.is_empty():
        when = row["last_alarm"]
        return 0, "an alarm in an earlier run" if when is None else f"an alarm ({moment(when)})"
    span, at = path["x"][-1] - path["x"][0], alarms[-1]
    start = max([at - _BEFORE * span, *alarms[:-1]])
    many = "an alarm" if row["alarms"] == 1 else f"the latest of {row['alarms']:,} alarms"
    earlier = path.filter(pl.col("x") < at)
    before: Any = earlier.filter(pl.col("x") >= min(start, earlier["x"].max() or 0))["estimate"]
    later = path.filter(pl.col("x") >= at)
    after: Any = later.filter(pl.col("x") <= later["x"][0] + _AFTER * span)["estimate"].median()
    if after is None or (before := before.median()) is None or points(before) == points(after):
        return 0, f"{many} ({moment(at)})"
    when = _crossing(path, start, at + _AFTER * span, before, after, 0.5)
    return abs(after - before), (
        f"{'rose' if after > before else 'fell'} from about {points(before)}% to about "
        f"{points(after)}% around {moment(at if when is None else min(when, at))}, which raised "
        f"{many} ({moment(at)})"
    )


def spells(found: Collected, row: Row) -> str:
    """When a series was last in alert."""
    drawn = found.thinner.points(pl.Series([row["series"]], dtype=pl.UInt64))
    alerts, moment = drawn.drop_nulls("until"), found.layout.moment
    start, end = moment(alerts["x"][-1]), moment(alerts["until"][-1])
    last = f"briefly ({end})" if start == end else f"from {start} to {end}"
    return last if alerts.height == 1 else f"{alerts.height:,} times, most recently {last}"
