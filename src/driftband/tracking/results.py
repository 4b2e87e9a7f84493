"""Readings as a table. Every result's estimate and band columns are made here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from driftband.core.clock import span_ticks
from driftband.core.forecasts import chance_above
from driftband.core.meaning import BOUNDS, Meaning
from driftband.core.streams import Readings
from driftband.tables.frames import like

Times = Callable[[np.ndarray], pl.Series]
_TIMES = ("recent_since", "last_alarm", "alert_since")


@dataclass(frozen=True)
class Result:
    """A table of readings, with what it means and which rows it left out.

    If any stream has gone quiet, `quiet_since` has the time of each such stream's last row.
    """

    table: pl.DataFrame
    meaning: Meaning
    quiet_since: pl.Series | None = None

    def like(self, source: Any) -> Any:
        """The table, of the same kind as `source`, for a user. It keeps its meaning."""
        return self.meaning.attach(like(self.table, source))


def quiet_since(
    firsts: np.ndarray, lasts: np.ndarray, visits: np.ndarray, now: float | None, *, is_daily: bool
) -> np.ndarray | None:
    """The last time of each stream that has since been silent for unusually long, else NaN.

    That is ten of its usual gaps between visits, and two days or else a fiftieth of its life.
    """
    silence, life = (lasts.max(initial=-np.inf) if now is None else now) - lasts, lasts - firsts
    least = span_ticks(timedelta(days=2)) if is_daily else life / 50
    is_quiet = silence > np.maximum(10 * life / np.maximum(visits - 1, 1), least)
    return np.where(is_quiet, lasts, np.nan) if is_quiet.any() else None


def reading_columns(readings: Readings, as_times: Times = pl.Series) -> dict[str, pl.Series]:
    """The estimate, the band, the visits and any alarms, with a row for each reading and action.

    `as_times` turns ticks into a column.
    """
    is_recent = readings.recent_visits is not None
    lower, upper = BOUNDS["recent" if is_recent else "now"]
    likely = readings.estimate, readings.estimate_low, readings.estimate_high
    columns = {
        **dict(zip(("estimate", "estimate_low", "estimate_high"), likely, strict=True)),
        lower: readings.lower,
        upper: readings.upper,
        "recent_visits": readings.recent_visits,
        "recent_since": readings.recent_since,
        **readings.extras,
        "visits": readings.visits,
        "channel_contradicted" if is_recent else "drift_exceeded": readings.alarms,
        "last_alarm": readings.alarm_time,
    }
    if readings.alert_since is not None:
        columns |= {"alert": ~np.isnan(readings.alert_since), "alert_since": readings.alert_since}
    if readings.above is not None:
        columns["p_above"] = chance_above(*likely, readings.above[:, None])
    if readings.below is not None:
        columns["p_below"] = 1 - chance_above(*likely, readings.below[:, None])
    width, made = readings.estimate.shape[1], {}
    for name, values in columns.items():
        if values is not None:
            values = values.repeat(width) if values.ndim < 2 <= width else values.ravel()
            is_time, has_gaps = name in _TIMES, name in (*readings.extras, "p_above", "p_below")
            has_gaps |= name == "estimate" and "audits" in readings.extras
            column = as_times(values) if is_time else pl.Series(values, nan_to_null=has_gaps)
            made[name] = column.alias(name)
    return made


def result_table(
    keys: pl.DataFrame,
    labels: Sequence[Any],
    readings: Readings,
    as_times: Times,
    *,
    is_partial: bool = False,
) -> pl.DataFrame:
    """A row for each reading and label. `keys` has a row for each reading, or no columns.

    If the channel `is_partial`, it does not identify every label, and a column says which.
    """
    rows, columns = len(readings.visits), reading_columns(readings, as_times)
    if is_partial:
        columns |= {n: c.fill_nan(None) for n, c in columns.items() if n.startswith("estimate")}
        columns["identified"] = columns["estimate"].is_not_null().alias("identified")
    kind = pl.Int64 if isinstance(labels[0], int) else None
    action: Any = pl.lit(labels[0], kind).alias("action")
    if len(labels) > 1:
        keys = keys[np.arange(rows, dtype=np.uint32).repeat(len(labels))] if keys.width else keys
        names = list(map(str, labels)) if any(isinstance(a, str) for a in labels) else list(labels)
        cycle = np.tile(np.arange(len(labels), dtype=np.uint32), rows)
        action = pl.Series("action", names, strict=False).gather(cycle)
    return pl.DataFrame([*keys, *columns.values()]).insert_column(keys.width, action)
