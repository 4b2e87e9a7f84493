"""The paper's estimator (section 4), for batches of arrays and for single events."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftband.core.channel import Channel, Matrix
from driftband.core.checks import number, risk, whole
from driftband.core.clock import Clock
from driftband.core.labels import SignalCodes
from driftband.core.stepper import COUNT_NEEDS_TIME
from driftband.errors import DriftbandError, RowError
from driftband.kernels.window import slide
from driftband.theory.assumptions import Assumptions
from driftband.theory.conditioning import left_inverse
from driftband.theory.upper_bounds import choose_window


def read_windows(
    inverse: Matrix,
    window: float,
    times: Matrix,
    codes: Matrix,
    counts: Matrix,
    firsts: np.ndarray,
    lasts: np.ndarray,
) -> tuple[Matrix, Matrix]:
    """Run `kernels.window.slide` from an empty window, and give its estimates and visits."""
    estimates, visits = np.empty((len(lasts), len(inverse))), np.empty(len(lasts))
    state = np.zeros(inverse.shape[1] + 1), np.zeros(2, dtype=np.int64)
    slide(times, codes, counts, firsts, lasts, float(window), inverse, *state, estimates, visits)
    return estimates, visits


class Certificate:
    """Theorem 1's window for a channel and assumptions, and the band that it certifies."""

    def __init__(self, channel: Channel, assumptions: Assumptions, confidence: float) -> None:
        self.assumptions = assumptions
        self.choice = choose_window(channel, assumptions, confidence=confidence)
        if not channel.is_exact:
            raise DriftbandError(
                "Theorem 1 needs an exactly known channel (Assumption 4). Give the window in "
                "rounds for an estimate alone, or use the default method, whose band carries a "
                "channel's uncertainty."
            )

    def radius(self, window_visits: ArrayLike) -> Matrix:
        """Theorem 1's radius where the window holds half its expected visits, and elsewhere NaN.

        That is the event in Lemma 1. Checking it, and not relying on it, keeps the radius true
        before the first window is full, and where the declared visit rate is wrong.
        """
        enough = np.asarray(window_visits) >= self.choice.visits / 2
        return np.where(enough, self.choice.radius or math.nan, math.nan)

    def band(self, estimates: Matrix, window_visits: ArrayLike) -> tuple[Matrix, Matrix]:
        """Limits on each probability: [0, 1] where there is no `radius`."""
        is_blind = np.isnan(self.radius(window_visits))[..., None]
        reach = np.where(is_blind, 1.0, self.choice.half_width or 1.0)
        return np.maximum(estimates - reach, 0), np.minimum(estimates + reach, 1)


def check_span(rounds: float, horizon: int) -> None:
    """Refuse a stream whose first and last rounds, counted inclusively, pass the horizon."""
    if rounds > horizon:
        raise DriftbandError(
            f"A stream spans {rounds:,.0f} rounds, past the horizon of {horizon:,}. Raise the "
            "horizon, or use the default method, which needs none."
        )


class WindowTracker:
    """The paper's estimator: signal rates over the last `window` rounds, undone and projected.

    Rounds count whether or not they are visits. An empty window stands for uniform signal rates.
    Memory grows with the events in one window.

    Parameters
    ----------
    channel
        A channel of full rank.
    window
        A number of rounds, for an estimate alone. Or `Assumptions`, from which Theorem 1 chooses
        the window, and certifies `lower` and `upper`; events then need their round as `time`.
    confidence
        The chance that the band holds for all actions and rounds at once.
    optimal
        Undo the channel with ``left_inverse(channel, optimal=True)``. Theorem 1's band stays
        true, since that inverse magnifies noise no more than the pseudoinverse.

    Examples
    --------
    >>> tracker = WindowTracker(Channel.guess_slip(0.25, 0.25), window=10)
    >>> tracker.update_many([0, 1, 1, 0, 1, 1, 0], time=[1, 2, 4, 7, 8, 12, 12])
    >>> tracker.window_visits, tracker.estimate.round(6).tolist()
    (5, [0.3, 0.7])
    """

    def __init__(
        self,
        channel: Channel,
        *,
        window: int | Assumptions,
        confidence: float = 0.95,
        optimal: bool = False,
    ) -> None:
        risk(confidence)
        self.channel = channel
        self._inverse = left_inverse(channel, optimal=optimal)
        self._certificate = None
        if isinstance(window, Assumptions):
            self._certificate = Certificate(channel, window, confidence)
        #: Theorem 1's window, radius and regime, if `window` was `Assumptions`.
        self.choice = self._certificate.choice if self._certificate else None
        self.window = self.choice.window if self.choice else whole("window", window)
        #: The latest round, or None before the first.
        self.time: float | None = None
        self._start = math.nan
        self._codes = SignalCodes(channel)
        self._events = tuple(np.empty((3, 16)))  # times, codes and counts
        self._state = np.zeros(len(channel.signals) + 1), np.zeros(2, dtype=np.int64)
        self._first, self._last = np.zeros((2, 1), dtype=np.int64)
        nothing = np.zeros(1)
        self._estimate, self._visits = read_windows(
            self._inverse, 1, nothing, nothing, nothing, self._first, self._last
        )

    @property
    def estimate(self) -> Matrix:
        """Estimated: each action's probability now, in the order of ``channel.actions``."""
        return self._estimate[0].copy()

    @property
    def window_visits(self) -> int:
        """The visits in the present window: the paper's N."""
        return int(self._visits[0])

    @property
    def lower(self) -> Matrix:
        """Certified by Theorem 1: a lower limit on each probability now."""
        return self._band()[0]

    @property
    def upper(self) -> Matrix:
        """Certified by Theorem 1: an upper limit on each probability now."""
        return self._band()[1]

    def update(self, signal: Any, time: float | None = None, *, count: int = 1) -> None:
        """Take `count` like signals in the round `time`, by default the next one.

        A signal of None is no visit, but moves the window. A bad event changes nothing.
        """
        code, size = self._codes.of(signal), whole("count", count, least=0)
        if time is None and size != 1:
            raise DriftbandError(COUNT_NEEDS_TIME)
        time = self._next_round() if time is None else number("time", time)
        self._check_time(time, self.time)
        head = self._make_room(1, time, time)
        times, codes, counts = self._events
        times[head], codes[head], counts[head] = time, code, 0 if math.isnan(code) else size
        self._slide(head)

    def update_many(self, signals: Iterable[Any], time: ArrayLike | None = None) -> None:
        """Take signals, all or none: at one `time`, at a time for each, or a round each."""
        codes = self._encode(signals)
        clock = self._next_round() + np.arange(len(codes)) if time is None else np.asarray(time)
        clock = np.full(len(codes), clock) if clock.ndim == 0 else clock
        if clock.shape != codes.shape or clock.dtype.kind not in "iuf":
            raise DriftbandError(f"time must give a number for each of the {len(codes):,} signals.")
        if not len(codes):
            return
        earlier = np.append(-math.inf if self.time is None else self.time, clock[:-1])
        suspect = ~np.isfinite(clock) | (clock < earlier)
        suspect |= clock != np.floor(clock) if self._certificate else False
        for row in np.flatnonzero(suspect)[:1]:
            try:
                self._check_time(clock[row], earlier[row])
            except DriftbandError as error:
                raise RowError(int(row), str(error)) from None
        head = self._make_room(len(codes), float(clock[0]), float(clock[-1]))
        for held, new in zip(self._events, (clock, codes, ~np.isnan(codes)), strict=True):
            held[head : head + len(codes)] = new
        self._slide(head + len(codes) - 1)

    def _band(self) -> tuple[Matrix, Matrix]:
        if self._certificate is None:
            raise AttributeError(
                "A window alone certifies nothing. Pass window=Assumptions(...) for Theorem 1's "
                "band, or use Tracker."
            )
        return self._certificate.band(self._estimate[0], self._visits[0])

    def _encode(self, signals: Iterable[Any]) -> Matrix:
        values = np.asarray(signals) if hasattr(signals, "__array__") else np.fromiter(signals, "O")
        if values.ndim != 1:
            raise DriftbandError(f"signals must be a flat list, not of shape {values.shape}.")
        codes = np.full(len(values), math.nan)
        if self.channel.takes_scores and values.dtype.kind in "biuf":
            codes = np.where((values >= 0) & (values <= 1), abs(self._codes[0] - values), codes)
        elif values.dtype != object:
            for signal in self.channel.signals:
                codes[values == signal] = self._codes[signal]
        # What is left is Python objects, nulls and mistakes.
        rows = np.flatnonzero(np.isnan(codes))
        for row, signal in zip(rows.tolist(), values[rows].tolist(), strict=True):
            if (code := self._codes.find(signal)) is None:
                raise RowError(row, f"The signal {signal!r} {self._codes.problem}")
            codes[row] = code
        return codes

    def _next_round(self) -> float:
        if self._certificate:
            raise DriftbandError(
                "Theorem 1 counts unvisited rounds too, so give each event its round as its time."
            )
        return (self.time or 0.0) + 1

    def _check_time(self, time: float, earlier: float | None) -> None:
        if not math.isfinite(time) or (self._certificate and time % 1):
            raise DriftbandError(f"time must be the whole number of a round, not {time:.15g}.")
        if earlier is not None and time < earlier:
            raise DriftbandError(f"Late event: {Clock('numbers').late(time, earlier)}")

    def _make_room(self, size: int, first: float, last: float) -> int:
        """Accept `size` events from time `first` to `last`, and give the place for the first."""
        start = first if self.time is None else self._start
        if self._certificate:
            check_span(last - start + 1, self._certificate.assumptions.horizon)
        self._start, self.time = start, last
        held = self._state[1]
        tail, head = held.tolist()
        if head + size <= len(self._events[0]):
            return head
        events = np.empty((3, 2 * (head - tail) + size + 16))
        events[:, : head - tail] = [column[tail:head] for column in self._events]
        self._events = tuple(events)
        held -= tail
        return head - tail

    def _slide(self, last: int) -> None:
        self._last[0] = last
        window = self._first, self._last, float(self.window), self._inverse
        slide(*self._events, *window, *self._state, self._estimate, self._visits)
