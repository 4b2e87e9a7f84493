"""Track a Dask table: bring each key's rows into one partition, and run the usual tracker on it."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import dask
import numpy as np
import polars as pl

from driftband.core.channel import MAX_LABELS
from driftband.errors import DriftbandError, RowError, warn_skipped
from driftband.tables.frames import match_columns, to_polars
from driftband.tracking.keyed import KeyedTracker
from driftband.tracking.signals import direct_channel
from driftband.tracking.track import check_look_back

# A row's place in the input, as one integer: its partition, its row there, and room for actions.
_PLACE = "__place__"
_ACTION_BITS, _ROW_BITS = 12, 31


class PartitionError(DriftbandError):
    """A fault in one row of one partition."""

    def __init__(self, partition: int, error: RowError) -> None:
        super().__init__(partition, error)
        self.partition, self.error = partition, error

    def __str__(self) -> str:
        return f"Partition {self.partition}, row {self.error.row}: {self.error.problem}"


@dataclass
class _Survey:
    """What reading one partition showed."""

    skipped: dict[str, int] = field(default_factory=dict)
    date_order: str | None = None
    sample: Any = None
    error: DriftbandError | None = None


def track_partitions(
    table: Any,
    signal: Hashable,
    *,
    history: bool = False,
    look_back: bool = False,
    window: None = None,
    **options: Any,
) -> Any:
    """`track` for a Dask DataFrame, whose partitions in order are the table's rows in order.

    The rows are checked now, so that errors and the warning come at once. The result is lazy.
    """
    if window is not None:
        raise DriftbandError("The paper's window runs on one machine. Call table.compute() first.")
    options["signal"] = signal
    settings = KeyedTracker(**options).settings
    check_look_back(look_back, settings.drift)
    columns = settings.columns
    labels = {str(label): label for label in table.columns}
    found = {name: labels[own] for name, own in match_columns(labels, columns.names).items()}
    table = table[list(dict.fromkeys(found.values()))]
    if settings.channels is None:
        parts = [dask.delayed(_distinct)(part, columns.signal) for part in table.to_delayed()]
        values = pl.concat(dask.compute(*parts), how="vertical_relaxed")
        options["channel"] = direct_channel(values.to_series())

    surveys = _surveyed(table, options)
    skipped: Counter[str] = Counter()
    for survey in surveys:
        skipped.update(survey.skipped)
    warn_skipped(skipped)
    sample = next((s.sample for s in surveys if s.sample is not None), table._meta)
    meta = _track(_placed(sample, {"number": 0}), options, history, look_back).iloc[:0]

    count = table.npartitions
    table = table.map_partitions(_placed, meta=table._meta.assign(**{_PLACE: np.int64(0)}))
    keys = [found[name] for name in columns.by]
    table = table.shuffle(on=keys, ignore_index=True) if keys else table.repartition(npartitions=1)
    result = table.map_partitions(_track, options, history, look_back, meta=meta)
    edges = [number << (_ROW_BITS + _ACTION_BITS) for number in range(count + 1)]
    return result.set_index(_PLACE, divisions=edges).reset_index(drop=True)


def _distinct(part: Any, signal: str) -> pl.DataFrame:
    values = to_polars(part, [signal]).unique()
    if values.height <= 8 * MAX_LABELS:
        return values
    # So many values can only be scores, and then their extremes decide.
    return pl.concat([values.head(8 * MAX_LABELS), values.min(), values.max()])


def _surveyed(table: Any, options: dict[str, Any]) -> list[_Survey]:
    """Check every partition. The first to show the order of day and month settles it for all."""
    parts = list(enumerate(table.to_delayed()))
    while True:
        surveys = dask.compute(*(dask.delayed(_survey)(*part, dict(options)) for part in parts))
        orders = [survey.date_order for survey in surveys if survey.date_order]
        errors = [survey.error for survey in surveys if survey.error]
        is_news = orders and options.get("date_order") is None
        if is_news:
            options["date_order"] = orders[0]
        if not (is_news and (errors or len(set(orders)) > 1)):
            break
    if errors:
        raise errors[0]
    return list(surveys)


def _survey(number: int, part: Any, options: dict[str, Any]) -> _Survey:
    try:
        events = KeyedTracker(**options).reader.read(part)
    except RowError as error:
        return _Survey(error=PartitionError(number, RowError(error.row, error.problem)))
    except DriftbandError as error:
        return _Survey(error=error)
    usable = [0] if events.kept is None else events.kept[:1]
    sample = part.iloc[usable] if len(events.signals) else None
    return _Survey(events.skipped, events.reader.dates.date_order, sample)


def _placed(part: Any, partition_info: dict[str, Any] | None = None) -> Any:
    first = partition_info["number"] << _ROW_BITS if partition_info else 0
    return part.assign(**{_PLACE: (first + np.arange(len(part))) << _ACTION_BITS})


def _track(part: Any, options: dict[str, Any], history: bool, look_back: bool) -> Any:
    tracker = KeyedTracker(**options)
    frame = to_polars(part, [*tracker.settings.columns.names, _PLACE]).sort(_PLACE)
    events = tracker.reader.read(frame)
    readings = tracker.feed(events, history=history, look_back=look_back)
    places = frame[_PLACE].to_numpy()
    places = places if events.kept is None else places[events.kept]
    if readings is None:
        result, keys = tracker.latest_table(), events.keys
        places = (
            places[keys.to_struct().is_first_distinct().to_numpy()] if keys.width else places[:1]
        )
    else:
        result = tracker.history_table(events, readings)
        places = places if readings.rows is None else places[readings.rows]
    width = result.height // max(len(places), 1)
    return result.with_columns(
        pl.Series(_PLACE, (places[:, None] + np.arange(width)).ravel())
    ).to_pandas()
