"""Readings as a table."""

import numpy as np
import polars as pl

from driftband.core.channel import Channel
from driftband.core.meaning import BOUNDS
from driftband.core.streams import Readings, Streams


def only_reported(channel: Channel) -> int | None:
    """The position of action 1 in a 0/1 channel, which reports it alone."""
    return channel.actions.index(1) if set(channel.actions) == {0, 1} else None


def action_column(labels: list[object], rows: int) -> pl.Series:
    """The labels, over and over. A mix of text and numbers is all text."""
    if len(labels) == 1:
        return pl.repeat(labels[0], rows, dtype=pl.Int64, eager=True).alias("action")  # type: ignore[call-overload]
    if any(isinstance(label, str) for label in labels):
        labels = list(map(str, labels))
    cycle = np.tile(np.arange(len(labels), dtype=np.uint32), rows)
    return pl.Series("action", labels, strict=False).gather(cycle)


def reading_columns(readings: Readings) -> dict[str, pl.Series]:
    """The estimate, the band, the visits and any alarms, with a row for each reading and action."""
    width, is_recent = readings.estimate.shape[1], readings.recent_visits is not None
    lower, upper = BOUNDS["recent" if is_recent else "now"]
    by_action = {"estimate": readings.estimate, lower: readings.lower, upper: readings.upper}
    by_reading = {"recent_visits": readings.recent_visits, "visits": readings.visits}
    if not is_recent:
        by_reading = {"visits": readings.visits, "drift_exceeded": readings.alarms}
    columns = {name: values.ravel() for name, values in by_action.items()}
    columns |= {name: v if width == 1 else np.repeat(v, width) for name, v in by_reading.items()}
    return {name: pl.Series(name, values) for name, values in columns.items()}


def result_table(keys: pl.DataFrame, readings: Readings, streams: Streams) -> pl.DataFrame:
    """A row for each reading and action. `keys` has a row for each reading, or no columns."""
    model, width, rows = streams.model, len(streams.reported), len(readings.visits)

    def per_action(name: str, values: np.ndarray) -> pl.Series:
        return pl.Series(name, values if width == 1 else np.repeat(values, width))

    if width > 1 and keys.width:
        keys = keys[np.repeat(np.arange(rows, dtype=np.uint32), width)]
    prefix = "" if model.drift else "recent_"
    is_partial = not model.identified.all()
    estimate = pl.Series("estimate", readings.estimate.ravel(), nan_to_null=is_partial)
    columns = [
        estimate,
        pl.Series(f"{prefix}lower", readings.lower.ravel()),
        pl.Series(f"{prefix}upper", readings.upper.ravel()),
    ]
    if readings.recent_visits is not None:
        columns.append(per_action("recent_visits", readings.recent_visits))
    columns.append(per_action("visits", readings.visits))
    if model.drift:
        columns.append(per_action("drift_exceeded", readings.alarms))
    if is_partial:
        columns.append(estimate.is_not_null().alias("identified"))
    labels = [model.labels[i] for i in streams.reported]
    action = (
        pl.lit(labels[0], pl.Int64).alias("action") if width == 1 else action_column(labels, rows)
    )
    return pl.DataFrame([*keys, *columns]).insert_column(keys.width, action)
