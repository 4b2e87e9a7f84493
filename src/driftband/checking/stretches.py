"""Certified bounds on the averages over stretches of a log, at every scale at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from driftband.core.channel import Channel
from driftband.core.drift import Drift
from driftband.core.streams import Streams
from driftband.kernels.rounds import Events

SHORTEST = 16
# The risk is divided as if there were 2^m stretches, with an equal share for each m up to this,
# so that the log's length may depend on its signals.
_OCTAVES = 40


def bound_stretches(visits: pl.DataFrame, channels: Sequence[Channel], risk: float) -> pl.DataFrame:
    """Cut each stream into stretches of 16, 32, 64, ... visits, and bound each one's averages.

    All the bounds hold together with probability 1 − `risk`.

    Parameters
    ----------
    visits
        Columns `stream`, `time`, `signal`, `count` and `channel` (a position in `channels`), and
        for a channel per row `guess` and `slip`.

    Returns
    -------
    polars.DataFrame
        A row per stretch and action, in time order within each `stream` and `scale`: its `first`,
        `last` and mean time (`when`), `visits`, `channel`, `action` (a position), `lower`, `upper`,
        and `impossible` if the channel cannot give its signals. `whole` marks an entire stream.
    """
    per_row = "guess" in visits.columns
    count, time = pl.col("count"), pl.col("time")
    weight = count * (1 - pl.col("guess") - pl.col("slip")).abs() if per_row else count
    visits = (
        visits.sort("stream", "time")
        .with_columns(
            before=(count.cum_sum() - count).over("stream"), total=count.sum().over("stream")
        )
        .with_columns(pl.col("before").first().over("stream", "time"), weight=weight)
    )
    longest = visits["total"].to_numpy().max()
    scales = range(max(int(np.ceil(np.log2(longest / SHORTEST))), 0) + 1)

    def cut(scale: int) -> pl.DataFrame:
        # A stream is whole at just one scale. A round belongs to the stretch in which it begins.
        size = SHORTEST << scale
        rows = visits.filter(pl.col("total") > (size // 2 if scale else 0))
        return rows.with_columns(
            stretch=pl.struct("stream", pl.col("before") // size).rle_id(),
            whole=pl.col("total") <= size,
        )

    stretches = sum(cut(scale)["stretch"][-1] + 1 for scale in scales)
    confidence = 1 - max(risk / (_OCTAVES * 2 ** np.ceil(np.log2(stretches))), 2**-53)
    blank = Streams(channels, drift=Drift(0), confidence=confidence, per_row=per_row)
    frames = []
    for scale in scales:
        rows = cut(scale)
        frame = rows.group_by("stretch", maintain_order=True).agg(
            pl.first("stream", "channel", "whole"),
            scale=pl.lit(scale),
            first=time.min(),
            last=time.max(),
            when=time.first() + ((time - time.first()) * pl.col("weight")).sum() / pl.sum("weight"),
            visits=count.sum(),
        )
        streams = blank.emptied(blank.model.running(estimate=False))
        streams.enrol(frame.height, frame["channel"].to_numpy())
        given: dict[str, Any] = {n: rows[n].to_numpy() for n in Events._fields if n in rows.columns}
        given["time"] = 0.0  # a stretch is one round
        streams.update(rows["stretch"].to_numpy(), Events(**given))
        read = streams.read()
        frames += [
            frame.with_columns(
                action=action,
                lower=read.lower[:, action],
                upper=read.upper[:, action],
                impossible=read.alarms,
            )
            for action in streams.reported
        ]
    return pl.concat(frames)
