"""What a history's rounds showed before any tracking, for pictures to draw behind the estimate."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from driftband.core.streams import Readings, Streams
from driftband.kernels.rounds import Events


def raw_rates(
    streams: Streams, ids: np.ndarray | None, events: Events, readings: Readings
) -> Callable[[], pl.DataFrame]:
    """A table to make when it is wanted, with a row for each of a history's.

    It has the round's `tries`, the `hits` among them whose signal is the row's action, and any
    limits `above` and `below`. Its `estimate` tells whether a table is still that history.
    The events stay in memory for as long as the history does.
    """
    return partial(_table, _shares(streams), ids, events, readings)


def _shares(streams: Streams) -> np.ndarray:
    """Signals × reported actions: 1 where a signal bears the action's name, NaN if none does."""
    model = streams.model
    channel, judge, sums = model.channels[0], model.extras.judge, dict(model.sums)
    signals = channel.signals
    if judge is not None:
        signals = tuple(None if said < 0 else channel.actions[said] for said in judge.says)
    members = [sums.get(model.labels[i], (model.labels[i],)) for i in streams.reported]
    shares = np.array([[signal in names for names in members] for signal in signals], float)
    return np.where([{*names} <= {*signals} for names in members], shares, np.nan)


def _table(
    shares: np.ndarray, ids: np.ndarray | None, events: Events, readings: Readings
) -> pl.DataFrame:
    signal, (kinds, width), rounds = events.signal, shares.shape, len(readings.visits)
    counts = np.ones(len(signal)) if events.count is None else events.count
    if readings.rows is None:
        tries, hits = counts, _hits(shares, signal, counts)
    else:
        owners = _rounds_of(ids, events, readings.rows)
        is_used = (owners >= 0) & ~np.isnan(signal)
        owners, signal, counts = owners[is_used], signal[is_used], counts[is_used]
        tries = np.bincount(owners, counts, rounds)
        if kinds == 2:
            means = np.bincount(owners, counts * signal, rounds) / np.maximum(tries, 1)
            hits = _hits(shares, means, tries)
        else:
            cells = np.bincount(owners * kinds + signal.astype(int), counts, rounds * kinds)
            hits = cells.reshape(rounds, kinds) @ shares
    by_round = {"tries": tries, "above": readings.above, "below": readings.below}
    return pl.DataFrame(
        {"estimate": readings.estimate.ravel(), "hits": hits.ravel()}
        | {
            name: values.repeat(width) if width > 1 else values
            for name, values in by_round.items()
            if values is not None
        }
    )


def _hits(shares: np.ndarray, signals: np.ndarray, tries: np.ndarray) -> np.ndarray:
    """One of two signals may be a score between them."""
    if len(shares) == 2:
        hits = np.outer(shares[1] - shares[0], signals)
        hits += shares[0][:, None]
    else:
        hits = shares.T[:, signals.astype(int)]
    hits *= tries
    return hits.T


def _rounds_of(ids: np.ndarray | None, events: Events, leads: np.ndarray) -> np.ndarray:
    """Each event's place among the rounds that begin at the rows `leads`, or −1."""
    times = np.arange(len(events.signal)) if events.time is None else events.time
    places = pl.DataFrame({"time": times} | ({} if ids is None else {"stream": ids}))
    rounds = places[leads].with_row_index("round")
    found = places.join(rounds, on=places.columns, how="left", maintain_order="left")
    return found["round"].cast(pl.Int64).fill_null(-1).to_numpy()
