"""Track a Dask table: bring each key's rows into one partition, and run the usual tracker on it."""

from collections import Counter
from dataclasses import replace
from typing import Any

import dask
import numpy as np
import polars as pl

from driftband.errors import DriftbandError, RowError
from driftband.tables.frames import match_columns, to_polars
from driftband.tables.keys import as_text, tidy
from driftband.tables.values import is_text
from driftband.tracking.audits import TELLING_AUDITS
from driftband.tracking.events import Rows
from driftband.tracking.labelling import with_judge, with_labels
from driftband.tracking.run import Run
from driftband.tracking.settings import Settings
from driftband.tracking.signals import MOST_SPELLINGS, direct_channel

_KEY = "__key__"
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


class Spread:
    """A Dask DataFrame, whose partitions in order are a table's rows in order, ready to track.

    The rows are checked now, so that errors come at once. `run` has the settings that all
    partitions share, and the counts of their skipped rows.
    """

    def __init__(self, table: Any, settings: Settings) -> None:
        if settings.window is not None:
            raise DriftbandError(
                "The paper's window runs on one machine. Call table.compute() first."
            )
        self.run, columns = Run(settings), settings.columns
        labels = {str(label): label for label in table.columns}
        names = match_columns(labels, columns.names).values()
        table = table[[labels[name] for name in dict.fromkeys(names)]]
        if columns.truth is not None:
            pair = [columns.outcome, columns.truth]
            parts = [dask.delayed(_kinds)(part, pair) for part in table.to_delayed()]
            kinds = pl.concat(dask.compute(*parts), how="vertical_relaxed")
            self.run.use(with_judge(settings, *kinds))
        elif settings.channels is None:
            parts = [dask.delayed(_distinct)(part, columns.outcome) for part in table.to_delayed()]
            values = pl.concat(dask.compute(*parts), how="vertical_relaxed")
            self.run.use(with_labels(settings, direct_channel(values.to_series())))
        self._sample = _placed(self._survey(table), columns.by)
        self._edges = [n << (_ROW_BITS + _ACTION_BITS) for n in range(table.npartitions + 1)]
        table = table.map_partitions(_placed, columns.by, meta=self._sample.iloc[:0])
        self.table = (
            table.shuffle(on=_KEY, ignore_index=True)
            if columns.by
            else table.repartition(npartitions=1)
        )
        counting = settings.counting
        if columns.count and (self.run.skipped or counting.cumulative or counting.repeats):
            # What becomes of a count depends on its stream's other rows, which are now together.
            given = _Opaque(self.run.settings)
            counts = (dask.delayed(_skipped)(part, given) for part in self.table.to_delayed())
            self.run.skipped = sum(dask.compute(*counts), Counter())

    def _survey(self, table: Any) -> Any:
        """Check every partition, and give a usable row if there is one.

        The first partition to show the order of day and month settles it for all.
        """
        parts = list(enumerate(table.to_delayed()))
        while True:
            settings = _Opaque(self.run.settings)
            surveys = dask.compute(*(dask.delayed(_survey)(*part, settings) for part in parts))
            errors = [survey for survey in surveys if isinstance(survey, DriftbandError)]
            sound = [survey for survey in surveys if isinstance(survey, tuple)]
            orders = [order for _, order, _ in sound if order]
            is_news = orders and self.run.settings.dates.date_order is None
            if is_news:
                dates = replace(self.run.settings.dates, date_order=orders[0])
                self.run.settings = replace(self.run.settings, dates=dates)
            if not (is_news and (errors or len(set(orders)) > 1)):
                break
        if errors:
            raise errors[0]
        for skipped, *_ in sound:
            self.run.skipped.update(skipped)
        return next((sample for *_, sample in sound if len(sample)), table._meta)

    def track(self, *, history: bool = False, look_back: bool = False) -> Any:
        """The result, as a lazy table in the order that one process would give."""
        options = _Opaque(self.run.settings), history, look_back
        result = self.table.map_partitions(
            _track, *options, meta=_track(self._sample, *options)[:0]
        )
        return result.set_index(_PLACE, divisions=self._edges).reset_index(drop=True)


class _Opaque:
    """Dask would take settings apart, as it does any dataclass, and their tables for its own."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings


def _distinct(part: Any, signal: str) -> pl.DataFrame:
    values = to_polars(part, [signal]).unique()
    if values.height <= MOST_SPELLINGS:
        return values
    # So many values can only be scores, and then their extremes decide.
    return pl.concat([values.head(MOST_SPELLINGS), values.min(), values.max()])


def _kinds(part: Any, names: list[str]) -> pl.DataFrame:
    """Enough rows of each signal and truth to settle the labels."""
    rows = to_polars(part, names).select(names).group_by(names).head(TELLING_AUDITS)
    return rows.group_by(names[1]).head(MOST_SPELLINGS * TELLING_AUDITS).select(names)


def _survey(number: int, part: Any, given: _Opaque) -> Any:
    """A partition's skipped rows, its order of dates and a usable row; or else its error."""
    run = Run(given.settings)
    try:
        rows = run.read(part)
    except RowError as error:
        return PartitionError(number, RowError(error.row, error.problem))
    except DriftbandError as error:
        return error
    sample = part.iloc[slice(1) if rows.kept is None else rows.kept[:1]]
    return rows.skipped, run.reader.dates.date_order, sample


def _placed(part: Any, by: tuple[str, ...], partition_info: dict[str, Any] | None = None) -> Any:
    first = partition_info["number"] << _ROW_BITS if partition_info else 0
    keys = [as_text(tidy(key)) if is_text(key) else key for key in to_polars(part, by)]
    hashes = pl.DataFrame(keys).hash_rows().to_numpy() if keys else 0
    return part.assign(**{_PLACE: (first + np.arange(len(part))) << _ACTION_BITS, _KEY: hashes})


def _read(part: Any, run: Run) -> Rows:
    return run.read(to_polars(part, [*run.settings.columns.names, _PLACE]).sort(_PLACE), (_PLACE,))


def _skipped(part: Any, given: _Opaque) -> Counter[str]:
    return Counter(_read(part, Run(given.settings)).skipped)


def _track(part: Any, given: _Opaque, history: bool, look_back: bool) -> Any:
    rows = _read(part, run := Run(given.settings))
    if result := run.feed(rows, history=history, look_back=look_back):
        run.check_audits()
        table = result.table
    else:
        firsts = [0] if rows.ids is None else pl.Series(rows.ids).arg_unique()
        places = rows.frame[_PLACE].gather(firsts if rows.frame.height else [])
        table = run.latest().table.with_columns(
            pl.Series(_PLACE, places.to_numpy().repeat(len(run.streams.reported)))
        )
    return table.with_columns(
        pl.col(_PLACE) + pl.int_range(pl.len()) % len(run.streams.reported)
    ).to_pandas()
