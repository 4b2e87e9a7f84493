"""Rounds that may still change, held back from the streams. docs/daily.md states the rules.

Nothing can be taken out of a stream. So it gets a round only once that has settled, and a
reading replays the rounds since on a copy.
"""

from collections import Counter
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from driftband.core.clock import Clock
from driftband.core.streams import LateRowError, Readings, Streams
from driftband.errors import counted
from driftband.kernels.rounds import Events
from driftband.tracking import digests
from driftband.tracking.events import Rows
from driftband.tracking.tallies import are_shares

_ROUND = ["stream", "time"]
_HELD = {"stream": pl.UInt32, "time": pl.Float64, "signal": pl.Float32, "rows": pl.Int64}
#: So many different rows do not come twice in the same numbers by chance.
_TELLING_KINDS = 8
_TOO_FEW = "older than settle, and too few to compare with what was taken in"


class Ledger:
    """The rounds within `span` of each stream's latest, and digests of the older ones.

    Attributes
    ----------
    held
        A `stream` column and those of `Events`. Each row stands for so many equal `rows`.
    pending
        Single events that are not in `held` yet, with their streams.
    notices, restarts
        Of the latest update: what it did, and the number of streams that it began again.
    """

    def __init__(self, span: float, repeats: str | None, *, is_wide: bool) -> None:
        self.span, self.repeats, self.is_wide = span, repeats, is_wide
        self.held, self.blocks = pl.DataFrame(schema=_HELD), digests.no_blocks()
        self.pending: list[tuple[int, Events]] = []
        self.notices: list[str] = []
        self.restarts = 0

    def fork(self) -> Self:
        """A ledger that can change without this one doing so, with nothing pending."""
        twin = copy(self)
        twin.held, twin.pending = self.everything(), []
        twin.notices, twin.restarts = [], 0
        return twin

    def restore(self, held: pl.DataFrame, blocks: pl.DataFrame, streams: int) -> None:
        """Go on from saved tables about so many streams. A fault in them is a `ValueError`."""
        others = dict.fromkeys(set(held.columns) & set(Events._fields), pl.Float64)
        for table, schema in ((held, others | _HELD), (blocks, self.blocks.schema)):
            is_sound = dict(table.schema) == dict(schema) and (table["stream"] < streams).all()
            if not is_sound or any(column.has_nulls() for column in table):
                raise ValueError("the unsettled rounds do not match the streams")
        self.held, self.blocks = held, blocks.sort("stream", "first")

    def everything(self) -> pl.DataFrame:
        """All the rows that have not settled."""
        if not self.pending:
            return self.held
        numbers, events = zip(*self.pending, strict=True)
        columns = Events(
            *(None if c[0] is None else np.array(c) for c in zip(*events, strict=True))
        )
        columns = columns._replace(count=None) if (columns.count == 1).all() else columns
        return _stacked(self.held, _as_rows(np.array(numbers), columns).drop("row"))

    def reached(self, streams: Streams) -> np.ndarray:
        """The latest time of each stream, or −inf."""
        latest = streams.times(np.arange(len(streams)))
        np.maximum.at(latest, self.held["stream"].to_numpy(), self.held["time"].to_numpy())
        return latest

    def replayed(self, streams: Streams, chosen: np.ndarray) -> Streams:
        """A copy of some streams, in ascending order, that has had their unsettled rounds too."""
        rows, twin = self.everything(), streams.subset(chosen)
        rows = rows if len(chosen) == len(streams) else rows.filter(pl.col("stream").is_in(chosen))
        twin.update(chosen.searchsorted(rows["stream"].to_numpy()), _as_events(rows))
        return twin

    def update(
        self, streams: Streams, rows: Rows, skipped: Counter[str], *, history: bool
    ) -> Readings | None:
        """Take a delivery. A history has the rounds in it that had not settled before."""
        given, self.notices = _as_rows(rows.ids, rows.events), []
        fresh, exports = self._without_settled(streams, given, skipped)
        rivals = fresh if rows.adds is None else fresh.filter(~rows.adds[fresh["row"].to_numpy()])
        self._drop_replaced(streams, rivals, exports)
        readings = None
        if history:
            chosen = np.unique(fresh["stream"].to_numpy())
            both = _stacked(fresh, self.held.filter(pl.col("stream").is_in(chosen)))
            places = chosen.searchsorted(both["stream"].to_numpy())
            found = streams.subset(chosen).update(places, _as_events(both), history=True)
            readings = _of_rows(found, fresh["row"].to_numpy())
        self.held = _stacked(self.held, fresh.drop("row"))
        self.settle(streams)
        return readings

    def settle(self, streams: Streams) -> None:
        """Give the streams the rounds that are now older than the span."""
        now, held = self.reached(streams), self.held
        is_due = held["time"].to_numpy() < now[held["stream"].to_numpy()] - self.span
        if is_due.any():
            due = held.filter(is_due)
            streams.update(due["stream"].to_numpy(), _as_events(due))
            settled = digests.rounds_of(due)
            self.blocks = digests.merged(self.blocks, settled, now if self.span else None)
        kinds = [name for name in held.columns if name != "rows"]
        self.held = held.filter(~is_due).group_by(kinds, maintain_order=True).agg(pl.sum("rows"))

    def release(self, streams: Streams) -> None:
        """Give the streams every round."""
        streams.update(self.held["stream"].to_numpy(), _as_events(self.held))

    def _without_settled(
        self, streams: Streams, given: pl.DataFrame, skipped: Counter[str]
    ) -> tuple[pl.DataFrame, np.ndarray]:
        """The rows that are not of settled rounds, and the streams that had some that are."""
        ids, times = given["stream"].to_numpy(), given["time"].to_numpy()
        settled, has_blocks = streams.times(ids), np.zeros(len(streams), bool)
        has_blocks[self.blocks["stream"].to_numpy()] = True
        # A stream that was fed with no ledger may still take more of its latest round.
        is_old = (times < settled) | ((times == settled) & has_blocks[ids])
        if not is_old.any():
            return given, ids[:0]
        old = given.filter(is_old)
        found = digests.compared(self.blocks, digests.rounds_of(old))
        is_unknown = pl.col("is_tail") & (pl.col("first") == pl.min("first").over("stream"))
        is_unknown &= pl.col("stream").is_in(ids[times >= settled]) & (self.span > 0)
        changed = found.filter(~pl.col("is_same") & ~is_unknown.fill_null(False))
        if changed.height:
            again = self._restart(streams, given, old, changed)
            is_old &= ~np.isin(ids, again)
            old, found = given.filter(is_old), found.filter(~pl.col("stream").is_in(again))
        unknown = old.join(found.filter(~pl.col("is_same")), "stream").filter(
            pl.col("time") <= pl.col("last")
        )
        if unknown.height:
            skipped[_TOO_FEW] += unknown.height
        if old.height > unknown.height:
            repeated = counted(old.height - unknown.height, "row")
            self.notices.append(f"Passed over {repeated} that had already been taken in.")
        return given.filter(~is_old), old["stream"].unique().to_numpy()

    def _restart(
        self, streams: Streams, given: pl.DataFrame, old: pl.DataFrame, changed: pl.DataFrame
    ) -> np.ndarray:
        """Empty the streams whose settled rounds have changed, if all their rounds are `given`."""
        again, clock = np.unique(changed["stream"].to_numpy()), streams.clock
        assert clock is not None

        def each(rows: pl.DataFrame, value: pl.Expr) -> np.ndarray:
            found = rows.group_by("stream").agg(value=value)
            found = pl.DataFrame({"stream": again}).join(
                found, "stream", "left", maintain_order="left"
            )
            return found["value"].fill_null(0).to_numpy()

        visits = pl.sum("count") if "count" in old else pl.len()
        is_whole = each(old, pl.min("time")) <= streams.first_times(again)
        is_whole &= each(given, pl.max("time")) >= self.reached(streams)[again]
        is_whole &= each(old, pl.n_unique("time")) >= each(self.blocks, pl.sum("rounds"))
        is_whole &= each(old, visits) >= 0.9 * streams.visits(again)
        for block in (
            changed.filter(pl.col("stream").is_in(again[~is_whole])).head(1).rows(named=True)
        ):
            own = old.filter(pl.col("stream") == block["stream"], pl.col("time") == block["first"])
            raise LateRowError(own["row"][0], _changed(block, streams, self.span))
        streams.pool.empty(again)
        self.held, self.blocks = (
            table.filter(~pl.col("stream").is_in(again)) for table in (self.held, self.blocks)
        )
        self.restarts += len(again)
        self.notices.append(
            f"Settled rows have changed {_when(changed.row(0, named=True), clock)}. The whole "
            f"history was given, so {counted(len(again), 'stream')} began again from it."
        )
        return again

    def _drop_replaced(self, streams: Streams, fresh: pl.DataFrame, exports: np.ndarray) -> None:
        """Drop held rows that fresh ones replace. `exports` are streams that repeat old rows."""
        is_tally = "count" in fresh and self.repeats != "sum"
        if is_tally:
            _reopen(streams, fresh, is_wide=self.is_wide)
        shared = self.held.join(fresh, _ROUND, "semi")
        if shared.is_empty():
            return
        again, keys = fresh.join(shared, _ROUND, "semi"), _ROUND
        if is_tally:
            is_export = len(exports) or shared.n_unique(_ROUND) > shared["stream"].n_unique()
            is_wide = self.is_wide or are_shares(_stacked(shared, again)["signal"].to_numpy())
            keys = _ROUND if is_wide or is_export else [*_ROUND, "signal"]
        elif not self._replaces(shared, again, is_all=again.height == fresh.height):
            again = again.filter(pl.col("stream").is_in(exports))
        replaced = self.held.join(again, keys, "semi")
        if replaced.height:
            self.held = self.held.join(again, keys, "anti")
            rounds, rows = replaced.n_unique(_ROUND), replaced["rows"].sum()
            self.notices.append(
                f"{counted(rounds, 'recent round')} came again, so {counted(again.height, 'row')} "
                f"replaced the earlier {rows:,}. If they were further events, give --repeats sum."
            )

    def _replaces(self, held: pl.DataFrame, again: pl.DataFrame, *, is_all: bool) -> bool:
        """Whether events that come `again` for rounds that are `held` are a new copy of them."""
        if self.repeats is not None:
            return self.repeats == "last"
        if self.span:
            return 2 * again.height >= held["rows"].sum()
        before, now = (digests.rounds_of(rows)["digest"].sum() for rows in (held, again))
        return is_all and held.height >= _TELLING_KINDS and before == now


def _reopen(streams: Streams, fresh: pl.DataFrame, *, is_wide: bool) -> None:
    """Empty the latest rounds that streams took with no ledger, where whole totals replace them."""
    same = fresh.filter(fresh["time"].to_numpy() == streams.times(fresh["stream"].to_numpy()))
    whole = same if is_wide else same.filter(pl.n_unique("signal").over("stream") > 1)
    if whole.height:
        streams.empty_open_rounds(np.unique(whole["stream"].to_numpy()))


def _when(block: dict[str, Any], clock: Clock) -> str:
    first, last = (clock.show(block[end]).removesuffix(" 00:00:00") for end in ("first", "last"))
    return f"at {first}" if first == last else f"between {first} and {last}"


def _changed(block: dict[str, Any], streams: Streams, span: float) -> str:
    assert streams.clock is not None
    reached = streams.clock.show(streams.times(np.array([block["stream"]]))[0])
    when = _when(block, streams.clock)
    remedy = "a longer settle" if span else "--settle, so that recent rounds may change"
    return (
        f"this stream's rows {when} are not those that were taken in, and it has settled up to "
        f"{reached}. Leave them out, or give its whole history, from which it will begin again. "
        f"For the future, use {remedy}."
    )


def _as_rows(ids: np.ndarray | None, events: Events) -> pl.DataFrame:
    columns = {name: values for name, values in events._asdict().items() if values is not None}
    rows = pl.DataFrame(columns).cast(pl.Float64).with_row_index("row")
    return rows.with_columns(stream=0 if ids is None else pl.Series(ids), rows=1).cast(_HELD)  # type: ignore[arg-type]


def _as_events(rows: pl.DataFrame) -> Events:
    if (rows["rows"] > 1).any():
        rows = rows if "count" in rows else rows.with_columns(count=1.0)
        rows = rows.with_columns(pl.col("^(count|slack)$") * pl.col("rows"))
    return Events(**{name: rows[name].to_numpy() for name in Events._fields if name in rows})


def _stacked(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    both = pl.concat([first, second], how="diagonal")
    return both.with_columns(pl.col("^count$").fill_null(1), pl.col("^slack$").fill_null(0))


def _of_rows(found: Any, rows: np.ndarray) -> Readings:
    """The part of a history that begins in its first events, which came from these `rows`."""
    firsts = np.arange(len(found.visits)) if found.rows is None else found.rows
    size = int(firsts.searchsorted(len(rows)))
    parts = {name: v[:size] for name, v in vars(found).items() if isinstance(v, np.ndarray)}
    parts["extras"] = {name: values[:size] for name, values in found.extras.items()}  # type: ignore[assignment]
    return replace(found, **parts | {"rows": rows[firsts[:size]]})
