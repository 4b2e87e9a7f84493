"""The meaning of a table that does not carry one, such as a result that was filtered or saved."""

from typing import Any, Literal

import polars as pl

from driftband.core.meaning import BOUNDS, Band, Meaning
from driftband.errors import DriftbandError, listing
from driftband.learners.certified import class_meaning
from driftband.learners.replay import HISTORY_MEANING
from driftband.tables.frames import find_column

# Streams' visits would rise strictly along so many of their keys by chance once in 10¹⁹.
_TELLING_STEPS = 20


def infer(table: pl.DataFrame, time: str | Literal[False] | None) -> Meaning:
    """The roles of a table's columns. Where they cannot be told, an error asks for `time`."""
    columns = table.columns
    band: Band = next((kind for kind, ends in BOUNDS.items() if {*ends} <= {*columns}), "none")
    if {"student", "skill", "mastery", "attempt"} <= set(columns):
        return HISTORY_MEANING
    if {"skill", "band_on", "estimate", "answers"} <= set(columns):
        return class_meaning(columns[1])
    if not {"action", "estimate", "visits"} <= set(columns):
        raise DriftbandError(
            "This table is no result of track, the learner model or an opponent model: its "
            f"columns are {listing(columns, 12)}. For a log, call track on it first."
        )
    keys = columns[: columns.index("action")]
    if keys == ["hand", "information_set"]:
        return Meaning(keys=("information_set",), time="hand", band=band, has_lasting_alarms=True)
    if time is None:
        time = keys[-1] if _ends_in_time(table, keys) else False
    elif time is not False and not _can_be_time(table[time := find_column(keys, time)].dtype):
        raise DriftbandError(f"The column {time!r} holds neither numbers nor times.")
    return Meaning(keys=tuple(key for key in keys if key != time), time=time or None, band=band)


def _can_be_time(dtype: Any) -> bool:
    return dtype.is_numeric() or dtype in (pl.Date, pl.Datetime, pl.Duration)


def _ends_in_time(table: pl.DataFrame, keys: list[str]) -> bool:
    """Whether the last of `keys` is a clock, along which visits grow, rather than a stream's id."""
    if not keys or not _can_be_time(table.schema[keys[-1]]):
        return False
    (*others, last), sample = keys, table.head(200_000)
    if sample.select(*keys, "action").is_duplicated().any():
        return False
    step = pl.col("visits").cast(pl.Float64).diff().over(*others, "action")
    steps = sample.sort(last).select(step).to_series().drop_nulls()
    is_dated = table[last].dtype.is_temporal()
    if steps.is_empty():  # no series has two rows either way, so no change can be claimed
        return bool(others) or is_dated
    if not (steps > 0).all():
        return False
    if is_dated or len(steps) >= _TELLING_STEPS * sample["action"].n_unique():
        return True
    raise DriftbandError(
        f"In this table, {last!r} could be the time or a key. Say which, with time={last!r} or "
        "time=False. A table that comes straight from track needs neither."
    )
