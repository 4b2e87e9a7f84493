"""One stream, fed an event at a time."""

from collections.abc import Iterable
from copy import copy
from dataclasses import astuple
from threading import RLock
from typing import Any, Self
from zlib import crc32

import numpy as np

from driftband.core.channel import Channel
from driftband.core.clock import Clock, Span, Time, as_span
from driftband.core.drift import Drift
from driftband.core.model import Extras, Sums
from driftband.core.stepper import Reading, Stepper
from driftband.core.streams import Streams
from driftband.errors import DriftbandError
from driftband.kernels.blocks import state_type
from driftband.kernels.layout import PER_ROW, reading_type
from driftband.kernels.rounds import Events

# A pickle holds the kernels' memory, which only the same layout can read.
_LAYOUT_TAG = crc32(str(state_type(PER_ROW)).encode())


class Tracker(Stepper):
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
    cycle
        The length of a repeating pattern to take out of the estimate, such as ``"7d"``.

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
        cycle: Span | str | None = None,
    ) -> None:
        channel = Channel.direct() if channel is None else channel
        self._lock = RLock()
        extras = Extras(as_span("cycle", cycle))
        self._adopt(
            Streams([channel], drift=drift, confidence=confidence, sums=sums, extras=extras)
        )

    def _adopt(self, streams: Streams) -> None:
        streams.enrol(1)
        super().__init__(streams)
        self._look(0, None, self._room)
        sizes = streams.model.sizes
        self._latest = self._room[: sizes.reading_size].view(reading_type(sizes))[0]
        self._estimate = self._latest["estimate"]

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
        if not (count == 1 and guess is slip is None and self.takes((), signal, time)):
            self.take(Events(signal, time, count, guess, slip))

    def take(self, given: Events, key: Any = ()) -> None:
        """As for `Stepper`. A first event with its own guess or slip makes room for such."""
        with self._lock:
            model, self._handles = self._streams.model, {}  # other threads then wait for the lock
            if given.guess is given.slip is None or model.sizes.per_row:
                super().take(given)
                return
            if self._streams.clock is not None:
                raise DriftbandError("To give events a guess or slip, begin with the first.")
            options = {"drift": self.drift, "confidence": model.confidence, "extras": model.extras}
            trial = Streams(self.channel, **options, per_row=True)  # type: ignore[arg-type]
            trial.enrol(1)
            Stepper(trial).take(given)
            self._adopt(trial)

    def update_many(
        self, signals: Iterable[Any], time: Time | Iterable[Time] | None = None
    ) -> None:
        """Take several events, all or none: one round at one `time`, or a time for each."""
        signals = list(signals)
        times = list(time) if isinstance(time, Iterable) else [time] * len(signals)
        if len(times) != len(signals):
            raise DriftbandError(f"There are {len(signals):,} signals but {len(times):,} times.")
        with self._lock:
            self._handles, trial = {}, Stepper(self._streams.fork())
            trial._room[:] = self._room
            for signal, when in zip(signals, times, strict=True):
                if not trial.takes((), signal, when):
                    trial.take(Events(signal, when, 1))
            self._streams, self._room[:] = trial._streams, trial._room

    def read(self, time: Time | None = None) -> Reading:
        """The reading now, or at a later `time` if no event comes first. Nothing is changed."""
        with self._lock:
            return self.reading_of(0, time)

    def copy(self) -> Self:
        """An independent tracker in the same state."""
        return copy(self)

    def __getstate__(self) -> tuple[Any, ...]:
        """Plain values, which keep a pickle small."""
        with self._lock:
            streams = self._streams
            model, state = streams.model, streams.pool.state(0).tobytes()
        drift = model.drift and tuple(model.drift.to_dict().values())
        settings = model.confidence, dict(model.sums), model.sizes.per_row, model.extras.cycle
        clock = streams.clock and astuple(streams.clock)
        return _LAYOUT_TAG, self.channel.to_dict(), drift, settings, clock, state

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        if saved[0] != _LAYOUT_TAG:
            raise DriftbandError(
                "This Tracker was pickled by another release of driftband. Feed a new one its "
                "events again. A file from KeyedTracker.save opens in every later release."
            )
        _, channel, drift, (confidence, sums, per_row, cycle), clock, state = saved
        drift = drift and Drift.from_dict(dict(zip(Drift(0).to_dict(), drift, strict=True)))
        options = {"drift": drift, "confidence": confidence, "sums": sums, "per_row": per_row}
        streams = Streams(Channel.from_dict(channel), **options, extras=Extras(cycle))
        streams.clock = clock and Clock(*clock)
        streams.enrol(1)
        streams.pool.state(0, len(state) // 8)[:] = np.frombuffer(state)
        self._lock = RLock()
        self._adopt(streams)

    def _band(self, field: str, needs_drift: bool) -> np.ndarray:
        if needs_drift and not self.drift:
            raise MissingBandError(
                "No band on the probability now exists without a limit on its drift. Declare "
                "one with drift=Drift(...), or read recent_lower and recent_upper."
            )
        if self.drift and not needs_drift:
            raise MissingBandError("With a drift declared, read lower and upper instead.")
        return self._latest[field].copy()

    @property
    def estimate(self) -> np.ndarray:
        """Estimated: each action's probability now; NaN where it is not identified."""
        return self._estimate.copy()

    @property
    def estimate_low(self) -> np.ndarray:
        """Estimated: the low end of a 90% likely range for each probability now."""
        return self._latest["estimate_low"].copy()

    @property
    def estimate_high(self) -> np.ndarray:
        """Estimated: the high end of that range."""
        return self._latest["estimate_high"].copy()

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
        return int(self._latest["visits"])

    @property
    def alarm(self) -> bool:
        """Whether the latest round contradicts the declared drift or channel."""
        return 0 < int(self._latest["alarm_visits"]) == self.visits

    @property
    def drift_exceeded(self) -> bool:
        """Whether any round so far has."""
        return bool(self.drift and self._latest["alarm_visits"])

    @property
    def channel(self) -> Channel:
        """The declared channel."""
        return self._streams.model.channels[0]

    @property
    def drift(self) -> Drift | None:
        """The declared drift."""
        return self._streams.model.drift

    def __repr__(self) -> str:
        return f"<Tracker after {self.visits:,} visits: estimate {self.estimate.round(3)}>"


class MissingBandError(DriftbandError, AttributeError):
    """The kind of band asked for does not exist under the tracker's settings."""
