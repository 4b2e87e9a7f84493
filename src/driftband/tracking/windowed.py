"""The paper's estimator in place of the default method: what ``track(window=...)`` runs."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftband.core.batch import Batch, arrange
from driftband.core.channel import Channel
from driftband.core.checks import whole
from driftband.core.drift import as_duration
from driftband.core.given_windows import range_and_band
from driftband.core.meaning import Meaning
from driftband.core.model import Extras
from driftband.core.streams import Readings, Streams
from driftband.errors import DriftbandError, RowError
from driftband.kernels.rounds import Events
from driftband.kernels.stream import LATEST
from driftband.theory.assumptions import Assumptions
from driftband.theory.conditioning import left_inverse
from driftband.theory.window import Certificate, check_span, read_windows
from driftband.tracking.settings import Window


class Windows(Streams):
    """Streams that are read over a sliding window. They take all their events in one update."""

    def __init__(self, channels: Sequence[Channel], window: Window, **options: Any) -> None:
        if options["drift"] is not None:
            raise DriftbandError(
                "A window's band is on its own average, so it takes no drift. Leave out the "
                "window for a band on the rate now; or let Theorem 1 choose it, with "
                "window=theory.Assumptions(...) or --window paper."
            )
        extras = options["extras"]
        if (
            options["per_row"]
            or options["sums"]
            or extras != Extras(watched=extras.watched, judge=extras.judge)
        ):
            raise DriftbandError(
                "A window takes no guess and slip per row, sums of actions, cycle or alerts. "
                "Leave out the window to use them."
            )
        super().__init__(channels, **options)
        self._window, self._batch = window, Batch.without_events(np.zeros(0, np.int64))
        self._certificates = [
            Certificate(channel, window, options["confidence"])
            for channel in channels
            if isinstance(window, Assumptions)
        ]

    def update(
        self, streams: ArrayLike | None, events: Events, *, history: bool = False
    ) -> Readings | None:
        """As for `Streams`."""
        self._length(events.time)  # refuses a window that does not suit the clock
        self._batch = batch = arrange(
            streams, events, self.model.sizes.signals, self.model.sizes.actions
        )
        if not history:
            return None
        firsts, order, rows = batch.rounds()
        times = batch.events.time
        lasts = np.flatnonzero(batch.leads())
        if len(times) and len(lasts):  # from each round's first visit to its last event
            is_last = np.append(times[1:] != times[:-1], True)
            is_last[batch.edges[1:] - 1] = True
            if not is_last.all():
                ends = np.flatnonzero(is_last)
                lasts = ends[ends.searchsorted(lasts)]
        owners = np.arange(len(self)).repeat(np.diff(firsts))
        return replace(self._readings_at(owners, lasts, order), rows=rows)

    def read(self, streams: ArrayLike | None = None, *, time: float | None = None) -> Readings:
        """Every stream's latest reading."""
        if time is not None:
            raise DriftbandError("A window ends at its stream's latest round. Leave out at.")
        return self._readings_at(np.arange(len(self)), self._batch.edges[1:] - 1, None)

    def times(self, streams: np.ndarray) -> np.ndarray:
        """The time that each stream has reached."""
        return self._batch.events.time[self._batch.edges[streams + 1] - 1]

    def _readings_at(
        self, streams: np.ndarray, lasts: np.ndarray, order: np.ndarray | None
    ) -> Readings:
        """These streams' readings after these events, rearranged by `order`."""
        (codes, times, counts, *_), edges = self._batch.events, self._batch.edges
        times = times if len(times) else np.arange(len(codes), dtype=float)
        counts = np.where(np.isnan(codes), 0.0, counts if len(counts) else 1.0)
        if isinstance(self._window, Assumptions) and len(times):
            check_span((times[edges[1:] - 1] - times[edges[:-1]]).max() + 1, self._window.horizon)
        so_far = np.zeros(len(counts) + 1, np.int64)
        np.cumsum(counts, dtype=np.int64, out=so_far[1:])
        firsts, events, size = edges[streams], (times, codes.astype(float), counts), len(lasts)
        (likely, bounds), sizes = np.empty((2, size, 2, self.model.sizes.actions)), self.model.sizes
        estimate, (radius, since) = np.empty((size, sizes.actions)), np.empty((2, size))
        window, held = np.empty((2, size), np.int64)
        rounds, slack = (np.r_[0, np.cumsum(v)] for v in (self._batch.leads(), self._slack()))
        channels = self.model.channels
        for place, part in enumerate(_by_channel(self.channel_of[streams], len(channels))):
            certificate = self._certificates[place] if self._certificates else None
            length = certificate.choice.window if certificate else self._length()
            given, ends = (length, *events, firsts[part], lasts[part]), lasts[part] + 1
            estimate[part], visits = read_windows(left_inverse(channels[place]), *given)
            seen = read_windows(np.eye(sizes.signals), *given)[0] * visits[:, None]
            starts = np.minimum(so_far.searchsorted(so_far[ends] - visits, "right") - 1, ends - 1)
            held[part], since[part] = visits, np.where(visits > 0, times[starts], np.nan)
            spans = slack[ends] - slack[starts], rounds[starts] - rounds[firsts[part]]
            likely[part], bounds[part] = range_and_band(self.model, place, seen, *spans)
            if certificate:
                bounds[part] = np.stack(certificate.band(estimate[part], visits), axis=1)
                radius[part], window[part] = certificate.radius(visits), length

        def ordered(values: np.ndarray) -> np.ndarray:
            if values.ndim > 1:
                values = values[:, self.reported.start : self.reported.stop]
            return values if order is None else np.ascontiguousarray(values).take(order, axis=0)

        found = {
            "estimate": estimate,
            "estimate_low": np.minimum(likely[:, 0], estimate),
            "estimate_high": np.maximum(likely[:, 1], estimate),
            "lower": bounds[:, 0],
            "upper": bounds[:, 1],
            "visits": so_far[lasts + 1] - so_far[firsts],
        }
        extras = {"radius": radius, "window": window} if self._certificates else {}
        if not self._certificates:
            found["recent_visits"] = held
            found |= {"recent_since": since} if self._is_timed(LATEST) else {}
        extras = {name: ordered(v) for name, v in (extras | {"window_visits": held}).items()}
        return Readings(**{name: ordered(v) for name, v in found.items()}, extras=extras)

    def _slack(self) -> np.ndarray:
        events = self._batch.events
        if len(events.slack) and self._certificates:
            raise DriftbandError(
                "Theorem 1 needs exact counts, and these are suppressed or rounded. The default "
                "method allows for that."
            )
        return events.slack if len(events.slack) else np.zeros(len(events.signal))

    def _length(self, ticks: np.ndarray | None = None) -> float:
        """A window of the user's own, in ticks, once it is known to suit the clock."""
        window, kind = self._window, self.clock and self.clock.kind
        if isinstance(window, str | timedelta):
            length = as_duration(window, "window")
            if kind in ("rows", "numbers"):
                raise DriftbandError(
                    f"The window {window} is a duration, which needs a time column of dates. Give "
                    "it as a number of rounds."
                )
            return length / timedelta(microseconds=1)
        if isinstance(window, Assumptions):
            if kind not in (None, "numbers"):
                raise DriftbandError(
                    "Theorem 1 counts unvisited rounds too, so it needs a time column of round "
                    "numbers."
                )
            for row in np.flatnonzero([] if ticks is None else ticks % 1)[:1]:
                raise RowError(int(row), "for Theorem 1, a time is a round's whole number.")
            return 0
        if kind in ("dates", "durations"):
            raise DriftbandError(
                f"The times are {kind}, not rounds. Give the window as a duration, such as '7d'."
            )
        return whole("window", window)

    def restated(self, meaning: Meaning) -> Meaning:
        """What the results mean, with a window in place of the default method."""
        meaning = replace(meaning, is_windowed=True)
        choices = [certificate.choice for certificate in self._certificates]
        if not isinstance(self._window, Assumptions):
            note = "The estimate, its range and the band are all of the given window's average."
            return replace(meaning, notes=(note,))
        regimes, choice = Counter(each.regime for each in choices).items(), choices[0]
        if len(choices) > 1:
            note = (
                f"Theorem 1's regimes, by channel: {', '.join(f'{n:,} {r}' for r, n in regimes)}."
            )
        elif choice.radius is None:
            note = (
                f"Theorem 1's regime is inadmissible: it needs {choice.min_window:,} rounds, more "
                "than the horizon. The default method has no such limit."
            )
            return replace(meaning, band="none", notes=(note,))
        else:
            note = (
                f"Theorem 1's regime is {choice.regime}: a window of {choice.window:,} rounds, "
                f"with l2 radius {math.ceil(choice.radius * 1000) / 1000}."
            )
        blind = "A window with under half its expected visits has no radius, and the band [0, 1]."
        return replace(meaning, band="now", drift=self._window.drift, notes=(note, blind))


def _by_channel(places: np.ndarray, size: int) -> list[Any]:
    """For each channel, an index of its readings."""
    if size == 1:
        return [slice(None)]
    ends = np.bincount(places, minlength=size).cumsum()
    return np.split(places.argsort(kind="stable"), ends[:-1])
