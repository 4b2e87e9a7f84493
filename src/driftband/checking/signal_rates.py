"""Signal rates that the channel cannot produce."""

import numpy as np

from driftband.checking.log import Log
from driftband.checking.stretches import Stretches, mean_targets, scan, telling_signals
from driftband.checking.verdicts import Finding
from driftband.core.channel import RANK_TOLERANCE, Channel
from driftband.kernels.checking.stretches import Targets


def signal_finding(stretches: Stretches, log: Log, risk: float) -> Finding:
    """Whether some stretch has signal rates that no mix of actions gives."""
    name = "signal rates"
    if all(channel.is_direct for channel in log.channels) and not log.is_per_row:
        return Finding(name, None, "Actions seen directly can give any signal rates.")
    breach = stretches.breach
    if breach is None and log.channels[0].matrix.shape != (2, 2):
        breach = scan(log.visits, _constraints(log), risk).breach
    if breach is None:
        return Finding(name, False, "The channel can produce the signal rates of every stretch.")
    _, worst = breach
    return Finding(
        name,
        True,
        f"No mix of actions gives the signal rates of the {worst['visits']:,.0f} visits "
        f"{log.place(worst['stream'], worst['first'], worst['last'])}. The channel is wrong "
        "there; measure it again.",
    )


def _constraints(log: Log) -> Targets:
    """Each signal's rate has a range, and with more signals than its rank a channel fixes more."""
    size, telling, limits = len(log.channels[0].signals), telling_signals(log), log.entry_limits
    values = np.eye(size)[None, :, telling]
    allowed = np.stack([limits[..., 0].min(axis=2), limits[..., 1].max(axis=2)], -1)[:, telling]
    if any(channel.is_exact and channel.rank < size for channel in log.channels):
        fixed, means = map(np.array, zip(*map(_identities, log.channels), strict=True))
        values = np.concatenate([np.repeat(values, len(fixed), axis=0), fixed], axis=2)
        allowed = np.concatenate([allowed, means], axis=1)
    return mean_targets(values, allowed)


def _identities(channel: Channel) -> tuple[np.ndarray, np.ndarray]:
    """Scores, a column each, with the same mean under every action; and the range of that mean."""
    residual = np.eye(len(channel.signals)) - channel.matrix @ channel.pseudoinverse
    spread = np.ptp(residual, axis=0)
    is_useful = channel.is_exact & (spread > RANK_TOLERANCE)
    values = is_useful * (residual - residual.min(axis=0)) / np.maximum(spread, RANK_TOLERANCE)
    means = channel.matrix.T @ values
    return values, np.column_stack([means.min(axis=0), means.max(axis=0)])
