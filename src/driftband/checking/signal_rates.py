"""Signal rates that the channel cannot produce."""

import numpy as np
import polars as pl

from driftband.checking.log import Log
from driftband.checking.stretches import bound_stretches
from driftband.checking.verdicts import Finding
from driftband.core.channel import Channel


def signal_finding(stretches: pl.DataFrame, log: Log, risk: float) -> Finding:
    """Whether some stretch has signal rates that no mix of actions gives."""
    name, channel = "signal rates", log.channels[0]
    if channel.is_direct and "guess" not in log.visits.columns:
        return Finding(name, None, "Actions seen directly can give any signal rates.")
    impossible = stretches.filter("impossible")
    if impossible.is_empty() and channel.matrix.shape != (2, 2):
        impossible = _outside_the_channel(log, risk)
    if impossible.is_empty():
        return Finding(name, False, "The channel can produce the signal rates of every stretch.")
    worst = impossible.sort("visits", "first").row(-1, named=True)
    return Finding(
        name,
        True,
        f"No mix of actions gives the signal rates of the {worst['visits']:,.0f} visits "
        f"{log.place(worst)}. The channel is wrong there; measure it again.",
    )


def _outside_the_channel(log: Log, risk: float) -> pl.DataFrame:
    """Stretches whose signal rates leave their range, or break an identity of the channel."""
    seen = Channel.direct(log.channels[0].signals)
    rates = bound_stretches(log.visits, [seen] * len(log.channels), risk)
    rates = rates.sort("scale", "stretch", "action")
    size, limits = len(seen.signals), log.entry_limits
    stretches = rates.gather_every(size)
    lower, upper = (rates[side].to_numpy().reshape(-1, size) for side in ("lower", "upper"))
    outside = np.zeros(len(lower), bool)
    for (position,), rows in stretches.with_row_index().group_by("channel"):
        channel, own = log.channels[position], rows["index"].to_numpy()
        low, high = limits[position]
        breaks = (upper[own] < low.min(axis=1)) | (lower[own] > high.max(axis=1))
        if channel.is_exact:
            residual = np.eye(size) - channel.matrix @ channel.pseudoinverse
            middle, radius = (upper[own] + lower[own]) / 2, (upper[own] - lower[own]) / 2
            breaks |= np.abs(middle @ residual) > radius @ np.abs(residual) + 1e-9
        outside[own] = breaks.any(axis=1)
    return stretches.filter(outside)
