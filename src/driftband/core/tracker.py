"""One stream, fed an event at a time."""

from collections.abc import Iterable
from dataclasses import astuple
from typing import Any, Self

import numpy as np

from driftband.core import events
from driftband.core.channel import Channel
from driftband.core.clock import Clock, Time, clock_for
from driftband.core.drift import Drift
from driftband.core.events import Reading
from driftband.core.labels import SignalCodes
from driftband.core.model import Model, Sums, model_of
from driftband.core.stepper import Stepper
from driftband.errors import DriftbandError
from driftband.kernels import layout as at
from driftband.kernels import stream


class Tracker:
    """Track one hidden distribution, in O(1) time an event and O(log n) memory.

    With a `drift`, `lower` and `upper` hold at all times at once, for every action, with
    probability `confidence`. Without one, `recent_lower` and `recent_upper` bound the average over
    the last `recent_visits` visits. A tracker can be copied and pickled.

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
        channels = [Channel.direct() if channel is None else channel]
        self._adopt(model_of(channels, drift, confidence, sums), None, None)

    def _adopt(self, model: Model, clock: Clock | None, state: np.ndarray | None) -> None:
        self._model, self._clock = model, clock
        self._codes = SignalCodes(model.channels[0])
        self._row, self._special = model.arrays[0], model.special
        self._stepper = Stepper(model)
        self._step = self._stepper.step
        self._shortcuts: dict[type, Any] = {}
        self._hold(np.zeros(int(model.state_size(np.zeros(1))[0])) if state is None else state)

    def _hold(self, state: np.ndarray) -> None:
        self._state = state
        self._work = self._stepper.look(self._row, state)
        self._estimate = self._work[: len(self._model.labels)]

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
        if count == 1 and guess is slip is None:
            try:
                code, ticks = self._codes[signal], self._shortcuts[type(time)](time)
            except (KeyError, TypeError, OverflowError):
                pass
            else:
                if not self._step(
                    self._row, self._special, self._state, self._work, code, ticks, 1.0, 0.0, 0.0
                ):
                    return
        self._update_checked(signal, time, count, guess, slip)

    def _update_checked(
        self, signal: Any, time: Time | None, count: int, *rates: float | None
    ) -> None:
        model = self._model
        if rates != (None, None) and not model.shape.per_row:
            if self._clock is not None:
                raise DriftbandError(
                    "To give events their own guess or slip, begin with the first."
                )
            model = model_of(model.channels, model.drift, model.confidence, per_row=True)
        clock = self._clock or clock_for(time, model.drift)
        event = events.encode(model, self._codes, clock, signal, time, count, *rates)
        if model is not self._model:
            self._adopt(model, None, None)
        while status := self._step(self._row, self._special, self._state, self._work, *event):
            if status == stream.BAD_TIME:
                raise DriftbandError(f"Late event: {clock.late(event[1], self._state[at.TIME])}")
            size = model.size_after(self._state, event[2])
            self._hold(np.r_[self._state, np.zeros(size - len(self._state))])
        self._clock = clock
        if not (self._shortcuts or model.shape.per_row):
            self._shortcuts = clock.shortcuts()

    def update_many(
        self, signals: Iterable[Any], time: Time | Iterable[Time] | None = None
    ) -> None:
        """Take several events, all or none: one round at one `time`, or a time for each."""
        signals = list(signals)
        times = list(time) if isinstance(time, Iterable) else [time] * len(signals)
        if len(times) != len(signals):
            raise DriftbandError(f"There are {len(signals):,} signals but {len(times):,} times.")
        trial = self.copy()
        for signal, when in zip(signals, times, strict=True):
            trial.update(signal, when)
        self._adopt(trial._model, trial._clock, trial._state)

    def read(self, time: Time | None = None) -> Reading:
        """The reading now, or at a later `time` if no event comes first. Nothing is changed."""
        if time is None or self._clock is None:
            return events.reading_in(self._work, self._model)
        ticks = self._stepper.later(self._clock, time, self._state)
        return events.reading_in(self._stepper.look(self._row, self._state, ticks), self._model)

    def copy(self) -> Self:
        """An independent tracker in the same state."""
        twin = type(self).__new__(type(self))
        twin._adopt(self._model, self._clock, self._state.copy())
        return twin

    __copy__ = copy

    def __getstate__(self) -> tuple[Any, ...]:
        """Plain values, which keep a pickle small."""
        model, channel = self._model, self.channel
        return (
            channel.to_dict(),
            model.drift and tuple(model.drift.to_dict().values()),
            (model.confidence, dict(model.sums), model.shape.per_row),
            self._clock and astuple(self._clock),
            self._state.tobytes(),
        )

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        channel, drift, settings, clock, state = saved
        drift = drift and Drift.from_dict(dict(zip(Drift(0).to_dict(), drift, strict=True)))
        model = model_of([Channel.from_dict(channel)], drift, *settings)
        self._adopt(model, clock and Clock(*clock), np.frombuffer(state).copy())

    def _bound(self, field: int, needs_drift: bool) -> np.ndarray:
        if needs_drift and not self.drift:
            raise MissingBandError(
                "No band on the probability now exists without a limit on its drift. Declare "
                "one with drift=Drift(...), or read recent_lower and recent_upper."
            )
        if self.drift and not needs_drift:
            raise MissingBandError("With a drift declared, read lower and upper instead.")
        size = len(self._estimate)
        return self._work[field * size : (field + 1) * size].copy()

    def _extra(self, slot: int) -> float:
        return self._work[3 * len(self._estimate) + slot]

    @property
    def estimate(self) -> np.ndarray:
        """Estimated: each action's probability now; NaN where it is not identified."""
        return self._estimate.copy()

    @property
    def lower(self) -> np.ndarray:
        """Certified: a lower bound on each probability now. Needs a drift."""
        return self._bound(1, needs_drift=True)

    @property
    def upper(self) -> np.ndarray:
        """Certified: an upper bound on each probability now. Needs a drift."""
        return self._bound(2, needs_drift=True)

    @property
    def recent_lower(self) -> np.ndarray:
        """Certified: a lower bound on each average over the last `recent_visits` visits."""
        return self._bound(1, needs_drift=False)

    @property
    def recent_upper(self) -> np.ndarray:
        """Certified: an upper bound on each average over the last `recent_visits` visits."""
        return self._bound(2, needs_drift=False)

    @property
    def recent_visits(self) -> int:
        """The length of the window that `recent_lower` and `recent_upper` describe."""
        self._bound(1, needs_drift=False)
        return int(self._extra(stream.READ_RECENT_VISITS))

    @property
    def visits(self) -> int:
        """Visits so far."""
        return int(self._extra(stream.READ_VISITS))

    @property
    def alarm(self) -> bool:
        """Whether the latest round contradicts the declared drift or channel."""
        return 0 < self._extra(stream.READ_ALARM_VISITS) == self.visits

    @property
    def drift_exceeded(self) -> bool:
        """Whether any round so far has."""
        return bool(self._extra(stream.READ_ALARM_VISITS))

    @property
    def channel(self) -> Channel:
        """The declared channel."""
        return self._model.channels[0]

    @property
    def drift(self) -> Drift | None:
        """The declared drift."""
        return self._model.drift

    def __repr__(self) -> str:
        return f"<Tracker after {self.visits:,} visits: estimate {self._estimate.round(3)}>"


class MissingBandError(DriftbandError, AttributeError):
    """The kind of band asked for does not exist under the tracker's settings."""
