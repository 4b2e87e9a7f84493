"""Whether the channel holds on the rows that carry the true action."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from driftband.checking.log import Log
from driftband.checking.stretches import bound_stretches
from driftband.checking.verdicts import Finding
from driftband.core.channel import Channel
from driftband.core.drift import Drift
from driftband.core.streams import Streams
from driftband.kernels.rounds import Events

_AGREES = "Where the true action is known, no stretch contradicts it."


def channel_findings(log: Log, risk: float) -> Iterator[Finding]:
    """Among the rows of one true action, each signal's rate should be the channel's constant."""
    known = log.visits.filter(pl.col("truth").is_not_nan())
    if known.is_empty():
        yield Finding("channel", None, "No row has both a signal and a true action.")
        return
    known = known.with_columns(pl.col("truth").cast(pl.Int64), key=pl.col("stream").cast(pl.Int64))
    is_shared = len(log.channels) == 1 and log.keys.height > 1
    if is_shared and log.run.settings.columns.time is not None:
        known = pl.concat([known, known.with_columns(key=pl.lit(-1, pl.Int64))])  # all keys as one
    size, per_row = len(log.actions), "guess" in known.columns
    seen = log.channels[0] if per_row else Channel.direct(log.channels[0].signals)
    known = known.with_columns(stream=(pl.col("key") + 1) * size + pl.col("truth"))
    rates = bound_stretches(known, [seen] * len(log.channels), risk / 2).with_columns(
        truth=pl.col("stream") % size, key=pl.col("stream") // size - 1
    )
    if per_row:
        yield _against_rows(rates, log)
        return
    if len(seen.signals) == 2:
        rates = rates.filter(pl.col("action") == 1)
    if log.is_declared:
        yield _against_declared(rates, log)
    if any(channel.entry_limits is not None for channel in log.run.channels.channels):
        return  # a channel declared within intervals may vary
    change = _disagreement(rates, ["stream", "action"], log) or _wandering(
        known, seen, log, risk / 2
    )
    yield Finding("channel over time", bool(change), change or "No change over time shows.")
    if is_shared:
        wholes = rates.filter("whole", pl.col("key") >= 0)
        gap = _disagreement(wholes, ["truth", "action"], log)
        yield Finding("channel by key", bool(gap), gap or "No difference between keys shows.")


def _rate(stretch: dict[str, Any], log: Log) -> str:
    low, high = math.floor(stretch["lower"] * 1000), math.ceil(stretch["upper"] * 1000)
    return f"{low / 1000:g} to {high / 1000:g} {log.place(stretch)}"


def _subject(stretch: dict[str, Any], log: Log) -> str:
    signal, action = log.channels[0].signals[stretch["action"]], log.actions[stretch["truth"]]
    return f"When the action is {action!r}, the rate of the signal {signal!r} is"


def _against_rows(rates: pl.DataFrame, log: Log) -> Finding:
    """With the action known, the band on its probability has to reach 1."""
    falls_short = (pl.col("action") == pl.col("truth")) & (pl.col("upper") < 1)
    wrong = rates.filter(pl.col("impossible") | falls_short).sort("visits")
    if wrong.is_empty():
        return Finding("declared channel", False, _AGREES)
    place = log.place(wrong.row(-1, named=True))
    return Finding("declared channel", True, f"Signals do not follow guess and slip {place}.")


def _against_declared(rates: pl.DataFrame, log: Log) -> Finding:
    channel, signal, action = (rates[name].to_numpy() for name in ("channel", "action", "truth"))
    low, high = log.entry_limits[channel, :, signal, action].T
    gaps = np.maximum(rates["lower"].to_numpy() - high, low - rates["upper"].to_numpy())
    row = int(gaps.argmax())
    if gaps[row] <= 0:
        return Finding("declared channel", False, _AGREES)
    worst = rates.row(row, named=True)
    declared = " to ".join(dict.fromkeys(f"{limit[row]:.3g}" for limit in (low, high)))
    detail = f"{_subject(worst, log)} {_rate(worst, log)}, but the channel says {declared}."
    return Finding("declared channel", True, detail)


def _disagreement(rates: pl.DataFrame, same: list[str], log: Log) -> str:
    """The two stretches furthest apart among those that should share a rate, if any are."""
    widest = (
        rates.with_row_index()
        .group_by(same)
        .agg(
            gap=pl.max("lower") - pl.min("upper"),
            low=pl.col("index").get(pl.col("upper").arg_min()),
            high=pl.col("index").get(pl.col("lower").arg_max()),
        )
    )
    gap, *rows = widest.select("gap", "low", "high").sort("gap", "high").row(-1)
    one, other = (rates.row(row, named=True) for row in rows)
    return f"{_subject(one, log)} {_rate(one, log)}, but {_rate(other, log)}." if gap > 0 else ""


def _wandering(known: pl.DataFrame, seen: Channel, log: Log, risk: float) -> str:
    """Whether tracking the signal rates predicts them better than any constant does.

    This finds many small changes, none of which shows alone. Under a constant channel the
    likelihood ratio is at most a martingale of mean 1, and so is its average over streams.
    """
    known = known.sort("stream", "time")
    ids = known["stream"].rle_id().to_numpy()
    signals, times, counts = (known[name].to_numpy() for name in ("signal", "time", "count"))
    forecasts = Streams(seen, drift=Drift(math.inf))
    tracked = forecasts.update(ids, Events(signals, times, counts), history=True)
    assert tracked is not None
    size, streams = len(seen.signals), int(ids[-1]) + 1
    previous, is_first = known.select(
        previous=pl.struct("stream", "time").rle_id().cast(pl.Int64) - 1,
        is_first=pl.col("time") == pl.first("time").over("stream"),
    )
    doubt = np.where(is_first, 1, 1 / (tracked.visits[previous] + 1))
    # A score counts partly as each of the two signals.
    shares = [(np.zeros(len(ids), int), 1 - signals), (np.ones(len(ids), int), signals)]
    gains, totals = np.zeros(streams), np.zeros((streams, size))
    for signal, share in shares if size == 2 else [(signals.astype(int), 1)]:
        forecast = (1 - doubt) * tracked.estimate[previous, signal] + doubt / size
        gains += np.bincount(ids, counts * share * np.log(forecast), streams)
        np.add.at(totals, (ids, signal), counts * share)
    best_constant = np.maximum(totals, 1e-300) / totals.sum(axis=1, keepdims=True)
    gains -= (totals * np.log(best_constant)).sum(axis=1)
    if np.logaddexp.reduce(gains) < math.log(streams / risk):
        return ""
    worst = known.row(int((ids == gains.argmax()).argmax()), named=True)
    where = log.whose(worst["key"])
    return (
        f"When the action is {log.actions[worst['truth']]!r}, signal rates wander{where}: recent "
        f"rows predict the next signal better than any fixed channel can (likelihood ratio "
        f"10^{gains.max() / math.log(10):.0f}). Corrected rates are then biased."
    )
