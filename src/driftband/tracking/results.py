"""Readings as a table. Every result's estimate and band columns are made here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from driftband.core.meaning import BOUNDS, Meaning
from driftband.core.streams import Readings
from driftband.tables.frames import like


@dataclass(frozen=True)
class Result:
    """A table of readings, with what it means and which rows it left out."""

    table: pl.DataFrame
    meaning: Meaning

    def like(self, source: Any) -> Any:
        """The table, of the same kind as `source`, for a user. It keeps its meaning."""
        return self.meaning.attach(like(self.table, source))


def reading_columns(readings: Readings) -> dict[str, pl.Series]:
    """The estimate, the band, the visits and any alarms, with a row for each reading and action."""
    lower, upper = BOUNDS["now" if readings.recent_visits is None else "recent"]
    columns = {
        "estimate": readings.estimate,
        lower: readings.lower,
        upper: readings.upper,
        "recent_visits": readings.recent_visits,
        **readings.extras,
        "visits": readings.visits,
        "drift_exceeded": readings.alarms,
    }
    width = readings.estimate.shape[1]
    return {
        name: pl.Series(
            name,
            values.repeat(width) if values.ndim < 2 <= width else values.ravel(),
            nan_to_null=name in readings.extras,
        )
        for name, values in columns.items()
        if values is not None
    }


def result_table(
    keys: pl.DataFrame, labels: Sequence[Any], readings: Readings, *, is_partial: bool = False
) -> pl.DataFrame:
    """A row for each reading and label. `keys` has a row for each reading, or no columns.

    If the channel `is_partial`, it does not identify every label, and a column says which.
    """
    rows, columns = len(readings.visits), reading_columns(readings)
    if is_partial:
        columns["estimate"] = columns["estimate"].fill_nan(None)
        columns["identified"] = columns["estimate"].is_not_null().alias("identified")
    action: Any = pl.lit(1, pl.Int64).alias("action")
    if len(labels) > 1:
        keys = keys[np.arange(rows, dtype=np.uint32).repeat(len(labels))] if keys.width else keys
        names = list(map(str, labels)) if any(isinstance(a, str) for a in labels) else list(labels)
        cycle = np.tile(np.arange(len(labels), dtype=np.uint32), rows)
        action = pl.Series("action", names, strict=False).gather(cycle)
    return pl.DataFrame([*keys, *columns.values()]).insert_column(keys.width, action)
