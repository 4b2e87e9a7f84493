"""Single events into numbered streams, with as little overhead as Python allows."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftband.core import checks
from driftband.core.channel import RANK_TOLERANCE
from driftband.core.clock import Clock, Time, clock_for
from driftband.core.labels import SignalCodes
from driftband.core.streams import Streams
from driftband.errors import DriftbandError
from driftband.kernels import stream
from driftband.kernels.layout import MAX_VISITS, TIME, VISITS, VISITS_BEFORE, reading_type
from driftband.kernels.rounds import OPEN, Event, Events
from driftband.kernels.runtime.jit import bound_to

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


class Stepper:
    """Takes events into `streams`, which nothing else may update while this is in use.

    Parameters
    ----------
    admit
        Given an event's key and what `take` has made of the event, it gives the number of the
        key's stream. Without it there is one stream, and every event leaves its `latest` reading.
    """

    def __init__(
        self,
        streams: Streams,
        admit: Callable[[Any, Event], AbstractContextManager[int]] | None = None,
    ) -> None:
        model, layout = streams.model, streams.model.layout
        self.streams, self._admit = streams, admit
        self._wanted = stream.NOTHING if admit else stream.LATEST
        self._codes, self._token = SignalCodes(model.channels[0]), model.token
        self._room = np.zeros(layout.work_size + len(Events._fields) + model.largest_state)
        self.latest = self._room[: layout.sizes.reading_size].view(reading_type(model.sizes))[0]
        self.estimate = self.latest["estimate"]
        self._step = bound_to(stream.step, self._token, *[self._room] * 3, 0, *[0.0] * 5)
        self._numbers: dict[Any, int] = {}  # by key, as callers spell it
        self._handles: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # a stream's model and state
        self._shortcuts: dict[type, Any] = {}
        if not admit:
            self._look(0, None, self._room)

    def take(self, key: Any, signal: Any, time: Any, count: Any, guess: Any, slip: Any) -> None:
        """Take one event, as `Tracker.update` describes it. One that is refused changes nothing."""
        if count == 1 and guess is slip is None:
            try:
                model, state = self._handles[self._numbers[key]]
                code, ticks = self._codes[signal], self._shortcuts[type(time)](time)
            except (KeyError, TypeError, OverflowError):
                pass
            else:
                if code == code and not self._step(
                    self._token, model, state, self._room, self._wanted, code, ticks, 1.0, 0.0, 0.0
                ):
                    return
        streams = self.streams
        clock = streams.clock or clock_for(time, streams.model.drift)
        event = self._codes.of(signal), clock.ticks(time), _count(count, time)
        event += self._rates(guess, slip)
        with self._admit(key, event) if self._admit else nullcontext(0) as number:
            model, state = self._open(number, event[2])
            if self._step(self._token, model, state, self._room, self._wanted, *event):
                reached = streams.times(np.array([number]))[0]
                raise DriftbandError(f"Late event: {clock.late(event[1], reached)}")
            streams.clock = clock
        self._handles[number] = model, state
        self._numbers[tuple(key) if isinstance(key, list) else key] = number
        if not (self._shortcuts or streams.model.sizes.per_row):
            self._shortcuts = clock.shortcuts()

    def _rates(self, guess: Any, slip: Any) -> tuple[float, float]:
        """An event's own guess and slip. The channel supplies one that is missing."""
        if not self.streams.model.sizes.per_row:
            return 0.0, 0.0
        matrix = self.streams.model.channels[0].matrix
        guess = matrix[1, 0] if guess is None else checks.probability("guess", guess)
        slip = matrix[0, 1] if slip is None else checks.probability("slip", slip)
        if abs(1 - guess - slip) <= RANK_TOLERANCE:
            raise DriftbandError(NO_INFORMATION)
        return guess, slip

    def _open(self, number: int, count: float) -> tuple[np.ndarray, np.ndarray]:
        """A stream's model, and a state of its own with room for `count` more visits."""
        model, pool = self.streams.model, self.streams.pool
        latest, slots = pool.state(number)[model.layout.rounds_state + OPEN :], pool.slots
        size = int(model.state_size(latest[VISITS_BEFORE] + latest[VISITS] + count))
        handles, self._handles = self._handles, {}  # none may outlive a move, even on Ctrl-C
        handles.pop(number, None)
        state = pool.state(number, size)
        if pool.slots is slots:
            self._handles = handles
        return model.arrays[pool.places.item(number, stream.MODEL)], state

    def read(self, number: int, time: Time | None = None) -> Reading:
        """A stream's reading, now or at a later `time`. On a clock of rows that is a row count."""
        model, room = self.streams.model, np.empty_like(self._room)
        self._look(number, time, room)
        found = room[: model.layout.sizes.reading_size].view(self.latest.dtype).copy()[0]
        known = model.labels, found["estimate"], int(found["visits"])
        if model.drift:
            return Reading(*known, found["lower"], found["upper"], bool(found["alarm_visits"]))
        recent = {"recent_lower": found["lower"], "recent_upper": found["upper"]}
        return Reading(*known, **recent, recent_visits=int(found["recent_visits"]))

    def _look(self, number: int, time: Time | None, room: np.ndarray) -> None:
        model, pool, clock = self.streams.model, self.streams.pool, self.streams.clock
        state, row = pool.state(number).copy(), model.arrays[pool.places.item(number, stream.MODEL)]
        ticks = reached = state[model.layout.rounds_state + OPEN + TIME]
        if time is not None and clock is not None:
            ticks = (Clock("numbers") if clock.kind == "rows" else clock).ticks(time)
        if self._step(self._token, row, state, room, stream.LATEST, math.nan, ticks, 0.0, 0.0, 0.0):
            raise DriftbandError((clock or Clock("numbers")).too_early(ticks, reached))


def _count(count: Any, time: Time | None) -> float:
    if count != 1:
        if not (0 <= checks.number("count", count) <= MAX_VISITS and count % 1 == 0):
            raise DriftbandError(f"count must be a whole number of events, not {count!r}.")
        if time is None:
            raise DriftbandError(COUNT_NEEDS_TIME)
    return float(count)
