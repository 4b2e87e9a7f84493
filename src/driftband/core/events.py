"""Single events: their checks, and the readings that they leave."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from driftband.core import checks
from driftband.core.channel import RANK_TOLERANCE
from driftband.core.clock import Clock, Time
from driftband.core.labels import SignalCodes
from driftband.core.model import Model
from driftband.errors import DriftbandError
from driftband.kernels import stream
from driftband.kernels.layout import MAX_VISITS

COUNT_NEEDS_TIME = (
    "Counts need a time, which says what totals belong together. Without one, a row of 100 "
    "successes would be read as 100 in a row."
)
NO_INFORMATION = (
    "guess + slip = 1, so the signal has the same law whatever the action and carries no "
    "information. Correct them, or leave the event out."
)


@dataclass(frozen=True)
class Reading:
    """One stream at one time. Arrays follow `actions`: the channel's, then any sums.

    Attributes
    ----------
    estimate
        Estimated: the probabilities now. NaN where the channel does not identify one.
    lower, upper
        Certified, with a drift declared: the probabilities now. Otherwise None.
    recent_lower, recent_upper, recent_visits
        Certified, with no drift declared: their average over that many latest visits.
    drift_exceeded
        Whether the data have contradicted the declared drift or channel at any round.
    """

    actions: tuple[Any, ...]
    estimate: np.ndarray
    visits: int
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None
    drift_exceeded: bool | None = None
    recent_lower: np.ndarray | None = None
    recent_upper: np.ndarray | None = None
    recent_visits: int | None = None


def reading_in(work: np.ndarray, model: Model) -> Reading:
    """A copy of the reading that a kernel left in `work`."""
    size = len(model.labels)
    estimate, lower, upper = work[: 3 * size].reshape(3, size).copy()
    extras = work[3 * size :]
    known = (model.labels, estimate, int(extras[stream.READ_VISITS]))
    if model.drift:
        return Reading(*known, lower, upper, bool(extras[stream.READ_ALARM_VISITS]))
    length = int(extras[stream.READ_RECENT_VISITS])
    return Reading(*known, recent_lower=lower, recent_upper=upper, recent_visits=length)


def encode(
    model: Model,
    codes: SignalCodes,
    clock: Clock,
    signal: Any,
    time: Time | None,
    count: Any = 1,
    guess: Any = None,
    slip: Any = None,
) -> tuple[float, float, float, float, float]:
    """One event, checked, as the kernel's numbers. The channel supplies a missing guess or slip."""
    channel = model.channels[0]
    code = codes.of(signal)
    if count != 1:
        if not (0 <= checks.number("count", count) <= MAX_VISITS and count % 1 == 0):
            raise DriftbandError(f"count must be a whole number of events, not {count!r}.")
        if time is None:
            raise DriftbandError(COUNT_NEEDS_TIME)
    if not model.shape.per_row:
        return code, clock.ticks(time), count, 0.0, 0.0
    guess = channel.matrix[1, 0] if guess is None else checks.probability("guess", guess)
    slip = channel.matrix[0, 1] if slip is None else checks.probability("slip", slip)
    if abs(1 - guess - slip) <= RANK_TOLERANCE:
        raise DriftbandError(NO_INFORMATION)
    return code, clock.ticks(time), count, guess, slip
