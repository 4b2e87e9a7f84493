"""Lepski's rule (section 7): a window chosen from the data, when L and δ are unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftband.core.channel import Channel
from driftband.core.checks import whole
from driftband.errors import DriftbandError
from driftband.theory.extensions import all_windows_radius
from driftband.theory.window import WindowTracker, check_span


@dataclass(frozen=True)
class LepskiChoice:
    """The window that Lepski's rule selects, its visits, and its estimate. None is certified."""

    window: int
    visits: int
    estimate: tuple[float, ...]


def lepski_window(
    channel: Channel,
    signals: Sequence[Any],
    *,
    time: ArrayLike | None = None,
    horizon: int,
    confidence: float = 0.95,
) -> LepskiChoice:
    """The longest of the windows 1, 2, 4, ... whose estimate agrees with every shorter one's.

    Windows end at the last event, and empty ones are left out. Two agree when their estimates lie
    within twice the sum of their noise radii S, from `all_windows_radius`. With the stated
    confidence, at all rounds up to `horizon` at once, the l2 error is at most 6·S of the longest
    window up to which bias stays below noise. That window is unknown, so this gives no band.

    It is here for study: the default estimate adapts too, with much less error.

    >>> lepski_window(Channel.direct(), [0] * 50_000 + [1] * 5000, horizon=55_000).window
    4096
    """
    horizon = whole("horizon", horizon)
    kept: list[tuple[LepskiChoice, float]] = []
    for level in range((horizon - 1).bit_length() + 1):
        tracker = WindowTracker(channel, window=min(2**level, horizon))
        tracker.update_many(signals, time=time)
        if level == 0 and len(signals):
            check_span(len(signals) if time is None else np.ptp(time) + 1, horizon)
        if not (visits := tracker.window_visits):
            continue
        noise = all_windows_radius(
            channel, visits=visits, lipschitz=0, horizon=horizon, lag=0, confidence=confidence
        )
        estimate = tracker.estimate
        if any(np.linalg.norm(estimate - old.estimate) > 2 * (noise + its) for old, its in kept):
            break
        kept.append((LepskiChoice(tracker.window, visits, tuple(estimate.tolist())), noise))
    if not kept:
        raise DriftbandError("signals holds no visit, so there is no window.")
    return kept[-1][0]
