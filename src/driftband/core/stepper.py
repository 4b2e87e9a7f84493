"""Single events into numbered streams, with as little overhead as Python allows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from driftband.core import checks
from driftband.core.channel import RANK_TOLERANCE
from driftband.core.clock import Clock, Time, clock_for
from driftband.core.judge import JudgeCodes
from driftband.core.labels import SignalCodes
from driftband.core.streams import Streams
from driftband.errors import DriftbandError
from driftband.kernels import output, stream
from driftband.kernels.layout import (
    BY_COLUMN,
    MAX_VISITS,
    TIME,
    VISITS,
    VISITS_BEFORE,
    reading_type,
)
from driftband.kernels.rounds import OPEN, Events
from driftband.kernels.runtime.jit import bound_to

_HEADROOM = 8  # times its visits, when a state has to grow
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
    estimate_low, estimate_high
        Estimated: a 90% likely range for them.
    lower, upper
        Certified, with a drift declared: the probabilities now. Otherwise None.
    recent_lower, recent_upper, recent_visits
        Certified, with no drift declared: their average over that many latest visits.
    drift_exceeded
        Whether the data have contradicted the declared drift or channel at any round.
    channel_contradicted
        With a channel and no drift: whether it cannot give the recent visits' signals.
    alert
        Certified, with a limit `above` or `below`: the rate has been past it, and is not back.
    sensitivity, specificity, audits
        With a `truth`. Estimated: how often the judge now names an action when it is true, and
        does not when it is not. Then the number of audits so far.
    """

    actions: tuple[Any, ...]
    estimate: np.ndarray
    estimate_low: np.ndarray
    estimate_high: np.ndarray
    visits: int
    lower: np.ndarray | None = None
    upper: np.ndarray | None = None
    drift_exceeded: bool | None = None
    recent_lower: np.ndarray | None = None
    recent_upper: np.ndarray | None = None
    recent_visits: int | None = None
    channel_contradicted: bool | None = None
    alert: bool | None = None
    sensitivity: np.ndarray | None = None
    specificity: np.ndarray | None = None
    audits: int | None = None


class Stepper:
    """Takes single events into one of `streams`, which nothing else may update meanwhile.

    Parameters
    ----------
    admit
        Given a key, its event and a function that takes the event into a stream, it calls that
        with the number of the key's stream, and returns the number. Without it there
        is one stream, and every event leaves its reading.
    usual
        The values of an event's further columns where it has none of its own.
    one
        As for `SignalCodes`.
    """

    def __init__(
        self,
        streams: Streams,
        admit: Callable[[Any, Events, Callable[[int], int]], int] | None = None,
        usual: Events = Events(None),
        one: Any = None,
    ) -> None:
        model, layout = streams.model, streams.model.layout
        self._streams, self._admit = streams, admit
        self._numbers: dict[Any, int] = {}  # by key, as callers spell it
        self._handles: dict[int, Callable[[float, float], int]] = {}  # `_step`, aimed at a stream
        judge, self._token = model.extras.judge, model.step_token
        self._codes = JudgeCodes(judge) if judge else SignalCodes(model.channels[0], one)
        self._shortcuts: dict[type | None, Any] = {}
        self._wanted = output.NOTHING if admit else output.LATEST
        self._room = np.zeros(layout.work_size + stream.CELLS + model.largest_state)
        self._step = bound_to(stream.step, self._token, *[self._room] * 3, 0, 0, 0.0, 0.0)
        # Row 0 is for the quick way, and never changes.
        self._cells = self._room[layout.work_size :][: stream.CELLS].reshape(-1, 2).T
        self._usual = usual._replace(
            count=1.0, truth=math.nan, audit_rate=usual.audit_rate or math.nan
        )
        self._cells[0] = [value or 0.0 for value in self._usual]

    def takes(self, key: Any, signal: Any, time: Time | None) -> bool:
        """Take a usual event of a known key the quick way, or else change nothing and say so."""
        try:
            code = self._codes[signal]
            ticks = self._shortcuts[None] if time is None else self._shortcuts[type(time)](time)
            # No other thread can run between finding the handle and the kernel's return.
            return code == code and not self._handles[self._numbers[key]](code, ticks)
        except (KeyError, TypeError, OverflowError):
            return False

    def take(self, given: Events, key: Any = ()) -> None:
        """Take an event with any of the columns of `Events`. A refusal changes nothing."""
        streams = self._streams
        clock = streams.clock or clock_for(given.time, streams.model.drift)
        clock.admit(cycle=streams.model.extras.cycle)
        others = (
            usual if own is None else own for own, usual in zip(given, self._usual, strict=True)
        )
        event = Events(
            self._codes.of(given.signal),
            clock.ticks(given.time),
            _count(given.count, given.time),
            *self._rates(given.guess, given.slip),
            *(value or 0.0 for value in islice(others, 5, None)),
        )
        channel = streams.model.channels[0]
        is_verdict_wanted = channel.pair_counts is not None and not channel.is_from_scores
        if is_verdict_wanted and event.count == 1 and event.signal % 1 > 0:
            raise DriftbandError(channel.needs_verdicts(event.signal))
        self._put(key, event, clock)

    def _put(self, key: Any, event: Events, clock: Clock) -> None:
        streams, self._cells[1] = self._streams, event
        opened: list[tuple[np.ndarray, np.ndarray]] = []

        def take(number: int) -> int:
            opened.append(self._open(number, event.count))
            if self._step(self._token, *opened[0], self._room, self._wanted, 1, *event[:2]):
                reached = streams.times(np.array([number]))[0]
                raise DriftbandError(f"Late event: {clock.late(event.time, reached)}")
            streams.clock = clock
            return number

        number = self._admit(key, event, take) if self._admit else take(0)
        self._handles[number] = partial(
            self._step, self._token, *opened[0], self._room, self._wanted, 0
        )
        self._numbers[tuple(key) if isinstance(key, list) else key] = number
        if not (self._shortcuts or streams.model.sizes.per_row):
            self._shortcuts = clock.shortcuts()

    def _rates(self, guess: Any, slip: Any) -> tuple[float, float]:
        """An event's own guess and slip. The channel supplies one that is missing."""
        if not self._streams.model.sizes.per_row:
            return 0.0, 0.0
        matrix = self._streams.model.channels[0].matrix
        guess = matrix[1, 0] if guess is None else checks.probability("guess", guess)
        slip = matrix[0, 1] if slip is None else checks.probability("slip", slip)
        if abs(1 - guess - slip) <= RANK_TOLERANCE:
            raise DriftbandError(NO_INFORMATION)
        return guess, slip

    def _open(self, number: int, count: float) -> tuple[np.ndarray, np.ndarray]:
        """A stream's model, and a state of its own with room for `count` more visits."""
        model, pool = self._streams.model, self._streams.pool
        latest, slots = pool.state(number)[model.layout.rounds_state + OPEN :], pool.slots
        visits = latest.item(VISITS_BEFORE) + latest.item(VISITS) + count
        size = model.state_size(visits)
        if self._admit and (visits == count or size > pool.sizes.item(number)):
            # Among many streams, moving one is slow.
            size = model.state_size(min(_HEADROOM * max(visits, 16), MAX_VISITS))
        handles, self._handles = self._handles, {}  # none may outlive a move, even on Ctrl-C
        handles.pop(number, None)
        state = pool.state(number, size)
        if pool.slots is slots:
            self._handles = handles
        return model.arrays[pool.models.item(number)], state

    def reading_of(self, number: int, time: Time | None = None) -> Reading:
        """A stream's reading, now or at a later `time`. On a clock of rows that is a row count."""
        model, room = self._streams.model, np.zeros_like(self._room)
        self._look(number, time, room)
        found = room[: model.layout.sizes.reading_size].view(reading_type(model.sizes)).copy()[0]
        fields: dict[str, Any] = {name: found[name] for name in BY_COLUMN}
        is_contradicted = bool(found["alarm_visits"]) if model.can_be_contradicted else None
        if model.drift:
            fields["drift_exceeded"] = is_contradicted
        else:
            fields |= {f"recent_{side}": fields.pop(side) for side in ("lower", "upper")}
            fields["recent_visits"] = int(found["recent_visits"])
            fields["channel_contradicted"] = is_contradicted
        if model.extras.judge:
            fields |= {name: found[name] for name in ("sensitivity", "specificity")}
            fields["audits"] = int(found["audits"][0])
        alert = bool(found["alert_since"] >= 0) if model.sizes.has_limits else None
        return Reading(model.labels, visits=int(found["visits"]), alert=alert, **fields)

    def _look(self, number: int, time: Time | None, room: np.ndarray) -> None:
        model, pool, clock = self._streams.model, self._streams.pool, self._streams.clock
        state, row = pool.state(number).copy(), model.arrays[pool.models.item(number)]
        ticks = reached = state[model.layout.rounds_state + OPEN + TIME]
        if time is not None and clock is not None:
            ticks = (Clock("numbers") if clock.kind == "rows" else clock).ticks(time)
        if self._step(self._token, row, state, room, output.LATEST, 1, math.nan, ticks):
            raise DriftbandError((clock or Clock("numbers")).too_early(ticks, reached))


def _count(count: Any, time: Time | None) -> float:
    if count != 1:
        if not (0 <= checks.number("count", count) <= MAX_VISITS and count % 1 == 0):
            raise DriftbandError(f"count must be a whole number of events, not {count!r}.")
        if time is None:
            raise DriftbandError(COUNT_NEEDS_TIME)
    return float(count)
