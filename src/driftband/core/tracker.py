"""One stream, fed an event at a time."""

from collections.abc import Iterable
from copy import copy
from dataclasses import astuple
from threading import RLock
from typing import Any, Self

import numpy as np

from driftband.core.channel import Channel
from driftband.core.clock import Clock, Time
from driftband.core.drift import Drift
from driftband.core.model import Sums
from driftband.core.stepper import Reading, Stepper
from driftband.core.streams import Streams
from driftband.errors import DriftbandError


class Tracker:
    """Track one hidden distribution, in O(1) time an event and O(log n) memory.

    With a `drift`, `lower` and `upper` hold at all times at once, for every action, with
    probability `confidence`. Without one, `recent_lower` and `recent_upper` bound the average over
    the last `recent_visits` visits. A tracker can be copied and pickled, and threads may
    share one.

    Parameters
    ----------
    channel
        By default, 0 and 1 are seen directly.
    sums
        Named sets of actions, such as ``{"aggressive": ["bet", "raise"]}``, whose totals follow
        the actions in every array.

    Examples
    --------
    >>> tracker = Tracker(Channel.guess_slip(guess=0.2, slip=0.1), drift=Drift(1e-4))
    >>> for time in range(400):
    ...     tracker.update(int(time % 4 > 0), time=time)
    >>> bool(0.5 < tracker.lower[1] < tracker.estimate[1] < tracker.upper[1] <= 1)
    True
    """

    def __init__(
        self,
        channel: Channel | None = None,
        *,
        drift: Drift | None = None,
        confidence: float = 0.95,
        sums: Sums | None = None,
    ) -> None:
        channel = Channel.direct() if channel is None else channel
        self._lock = RLock()
        self._stepper = _stepper(Streams([channel], drift=drift, confidence=confidence, sums=sums))

    def update(
        self,
        signal: Any,
        time: Time | None = None,
        *,
        count: int = 1,
        guess: float | None = None,
        slip: float | None = None,
    ) -> None:
        """Take one event. An event that is refused changes nothing.

        Parameters
        ----------
        signal
            One of the channel's signals, or for a 0/1 channel any score between. None or NaN is
            no visit, but moves the clock on.
        time
            A number, date or duration, never earlier than the last. Events at one time form a
            round. Without times, the clock counts calls.
        count
            How many such events happened at this time.
        guess, slip
            This event's own channel. If any event has one, the first must.
        """
        with self._lock:
            if guess is slip is None or self._stepper.streams.model.sizes.per_row:
                self._stepper.take((), signal, time, count, guess, slip)
                return
            if self._stepper.streams.clock is not None:
                raise DriftbandError(
                    "To give events their own guess or slip, begin with the first."
                )
            options = {"drift": self.drift, "confidence": self._stepper.streams.model.confidence}
            stepper = _stepper(Streams(self.channel, **options, per_row=True))
            stepper.take((), signal, time, count, guess, slip)
            self._stepper = stepper

    def update_many(
        self, signals: Iterable[Any], time: Time | Iterable[Time] | None = None
    ) -> None:
        """Take several events, all or none: one round at one `time`, or a time for each."""
        signals = list(signals)
        times = list(time) if isinstance(time, Iterable) else [time] * len(signals)
        if len(times) != len(signals):
            raise DriftbandError(f"There are {len(signals):,} signals but {len(times):,} times.")
        with self._lock:
            trial = _stepper(self._stepper.streams.fork())
            for signal, when in zip(signals, times, strict=True):
                trial.take((), signal, when, 1, None, None)
            self._stepper = trial

    def read(self, time: Time | None = None) -> Reading:
        """The reading now, or at a later `time` if no event comes first. Nothing is changed."""
        with self._lock:
            return self._stepper.read(0, time)

    def copy(self) -> Self:
        """An independent tracker in the same state."""
        return copy(self)

    def __getstate__(self) -> tuple[Any, ...]:
        """Plain values, which keep a pickle small."""
        with self._lock:
            streams = self._stepper.streams
            model, state = streams.model, streams.pool.state(0).tobytes()
        drift = model.drift and tuple(model.drift.to_dict().values())
        settings = model.confidence, dict(model.sums), model.sizes.per_row
        return (
            self.channel.to_dict(),
            drift,
            settings,
            streams.clock and astuple(streams.clock),
            state,
        )

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        channel, drift, (confidence, sums, per_row), clock, state = saved
        drift = drift and Drift.from_dict(dict(zip(Drift(0).to_dict(), drift, strict=True)))
        options = {"drift": drift, "confidence": confidence, "sums": sums, "per_row": per_row}
        streams = Streams(Channel.from_dict(channel), **options)
        streams.clock = clock and Clock(*clock)
        streams.enrol(1)
        streams.pool.state(0, len(state) // 8)[:] = np.frombuffer(state)
        self._lock, self._stepper = RLock(), _stepper(streams)

    def _band(self, field: str, needs_drift: bool) -> np.ndarray:
        if needs_drift and not self.drift:
            raise MissingBandError(
                "No band on the probability now exists without a limit on its drift. Declare "
                "one with drift=Drift(...), or read recent_lower and recent_upper."
            )
        if self.drift and not needs_drift:
            raise MissingBandError("With a drift declared, read lower and upper instead.")
        return self._stepper.latest[field].copy()

    @property
    def estimate(self) -> np.ndarray:
        """Estimated: each action's probability now; NaN where it is not identified."""
        return self._stepper.estimate.copy()

    @property
    def lower(self) -> np.ndarray:
        """Certified: a lower bound on each probability now. Needs a drift."""
        return self._band("lower", needs_drift=True)

    @property
    def upper(self) -> np.ndarray:
        """Certified: an upper bound on each probability now. Needs a drift."""
        return self._band("upper", needs_drift=True)

    @property
    def recent_lower(self) -> np.ndarray:
        """Certified: a lower bound on each average over the last `recent_visits` visits."""
        return self._band("lower", needs_drift=False)

    @property
    def recent_upper(self) -> np.ndarray:
        """Certified: an upper bound on each average over the last `recent_visits` visits."""
        return self._band("upper", needs_drift=False)

    @property
    def recent_visits(self) -> int:
        """The length of the window that `recent_lower` and `recent_upper` describe."""
        return int(self._band("recent_visits", needs_drift=False))

    @property
    def visits(self) -> int:
        """Visits so far."""
        return int(self._stepper.latest["visits"])

    @property
    def alarm(self) -> bool:
        """Whether the latest round contradicts the declared drift or channel."""
        return 0 < int(self._stepper.latest["alarm_visits"]) == self.visits

    @property
    def drift_exceeded(self) -> bool:
        """Whether any round so far has."""
        return bool(self._stepper.latest["alarm_visits"])

    @property
    def channel(self) -> Channel:
        """The declared channel."""
        return self._stepper.streams.model.channels[0]

    @property
    def drift(self) -> Drift | None:
        """The declared drift."""
        return self._stepper.streams.model.drift

    def __repr__(self) -> str:
        return f"<Tracker after {self.visits:,} visits: estimate {self.estimate.round(3)}>"


def _stepper(streams: Streams) -> Stepper:
    streams.enrol(1)
    return Stepper(streams)


class MissingBandError(DriftbandError, AttributeError):
    """The kind of band asked for does not exist under the tracker's settings."""
