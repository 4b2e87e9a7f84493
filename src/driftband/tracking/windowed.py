"""The paper's estimator on a table: what ``track(window=...)`` runs."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from driftband.core.batch import Batch, arrange, writable
from driftband.core.channel import Channel
from driftband.core.checks import whole
from driftband.core.drift import as_duration
from driftband.errors import DriftbandError, RowError
from driftband.tables.clocks import ClockReader
from driftband.tables.keys import KeyIndex
from driftband.theory.assumptions import Assumptions
from driftband.theory.conditioning import left_inverse
from driftband.theory.upper_bounds import WindowChoice
from driftband.theory.window import Certificate, check_span, read_windows
from driftband.tracking.channels import KeyedChannels, keyed_channels
from driftband.tracking.events import EventReader, Events
from driftband.tracking.results import action_column, only_reported
from driftband.tracking.settings import Settings

Window = float | str | timedelta | Assumptions
_OWN_COLUMNS = ("radius", "window", "window_visits")


@dataclass(frozen=True)
class Windowed:
    """A result, its counts of skipped rows, and Theorem 1's choice for each channel, if any."""

    table: pl.DataFrame
    skipped: dict[str, int]
    choices: tuple[WindowChoice, ...]


def track_windowed(
    table: Any,
    settings: Settings,
    window: Window,
    *,
    history: bool = False,
    date_order: str | None = None,
) -> Windowed:
    """Run the paper's estimator on each stream. `track` describes the options."""
    columns, channels = settings.columns, settings.channels
    _check_options(settings, window)
    first = None if channels is None else channels.channels[0]
    reader = EventReader(columns, first, dates=ClockReader(date_order))
    events = reader.read(table)
    channels = channels or keyed_channels(events.reader.channel or Channel.direct(), ())
    with events.locating():
        length = _length(window, events)
        batch, channel_of = _arranged(events, channels, columns.by)
    certificates = [
        Certificate(channel, window, settings.confidence)
        for channel in channels.channels
        if isinstance(window, Assumptions)
    ]
    codes, times, counts = batch.columns[:3]
    times = times if len(times) else np.arange(len(codes), dtype=float)
    counts = np.where(np.isnan(codes), 0.0, counts if len(counts) else 1.0)
    if isinstance(window, Assumptions) and len(times):
        check_span((times[batch.edges[1:] - 1] - times[batch.edges[:-1]]).max() + 1, window.horizon)

    so_far = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, dtype=np.int64, out=so_far[1:])
    runs, lasts = _readings(batch, times, so_far, history)
    firsts = batch.edges[runs]
    fields = {
        name: np.empty((len(lasts), len(channels.channels[0].actions)))
        for name in ("estimate", "lower", "upper")[: 3 if certificates else 1]
    }
    tallies = {
        name: np.empty(len(lasts), float if name == "radius" else np.int64)
        for name in _OWN_COLUMNS[0 if certificates else 2 :]
    }
    codes = codes.astype(float)
    for place, part in enumerate(_by_channel(channel_of[runs], len(channels.channels))):
        length = certificates[place].choice.window if certificates else length
        inverse = left_inverse(channels.channels[place])
        estimates, held = read_windows(
            inverse, length, times, codes, counts, firsts[part], lasts[part]
        )
        fields["estimate"][part], tallies["window_visits"][part] = estimates, held
        if certificates:
            certificate = certificates[place]
            fields["lower"][part], fields["upper"][part] = certificate.band(estimates, held)
            tallies["radius"][part], tallies["window"][part] = certificate.radius(held), length
    tallies["visits"] = so_far[lasts + 1] - so_far[firsts]

    order, rows = _input_order(batch, lasts, history)
    keys = events.frame if rows is None or not events.frame.width else events.frame[rows]
    result = _table(keys, channels.channels[0], fields, tallies, order)
    return Windowed(result, events.skipped, tuple(each.choice for each in certificates))


def _check_options(settings: Settings, window: Window) -> None:
    columns = settings.columns
    if settings.drift is not None:
        raise DriftbandError(
            "A window of your own certifies nothing, so it takes no drift. Leave out the window "
            "for the default band; or let Theorem 1 choose it, with window=theory.Assumptions(...) "
            "or --window paper."
        )
    if columns.guess is not None or settings.sums:
        raise DriftbandError(
            "The paper's estimator takes neither a guess and slip per row nor sums of actions. "
            "Leave out the window to use them."
        )
    if isinstance(window, Assumptions) and columns.time is None:
        raise DriftbandError(
            "Theorem 1 counts unvisited rounds too, so it needs a time column of round numbers."
        )
    for name in set(_OWN_COLUMNS) & {*columns.by, columns.time}:
        raise DriftbandError(f"The result has its own column named {name!r}. Rename yours.")


def _length(window: Window, events: Events) -> float:
    """A window of the user's own, in ticks, once it is known to suit the clock."""
    kind = events.reader.clock.kind if events.reader.clock else None
    if isinstance(window, str | timedelta):
        try:
            duration = as_duration(window)
        except DriftbandError:
            raise DriftbandError(
                f"window must be a number of rounds, or a duration such as '7d', not {window!r}."
            ) from None
        if kind in ("rows", "numbers"):
            raise DriftbandError(
                f"The window {window} is a duration, which needs a time column of dates. Give it "
                "as a number of rounds."
            )
        return duration / timedelta(microseconds=1)
    if kind in ("dates", "durations"):
        remedy = "Give the window as a duration, such as '7d'."
        if isinstance(window, Assumptions):
            remedy = "For Theorem 1, use a time column of round numbers."
        raise DriftbandError(f"The times are {kind}, not rounds. {remedy}")
    if not isinstance(window, Assumptions):
        return whole("window", window)
    for row in np.flatnonzero([] if events.ticks is None else events.ticks % 1)[:1]:
        raise RowError(int(row), "for Theorem 1, a time is a round's whole number.")
    return 0


def _arranged(
    events: Events, channels: KeyedChannels, by: tuple[str, ...]
) -> tuple[Batch, np.ndarray]:
    """The events in one time-ordered run per stream, and the place of each run's channel."""
    numbers = [np.empty(0) if c is None else c for c in (events.ticks, events.counts, None, None)]
    arrays = [writable(np.ascontiguousarray(column)) for column in (events.signals, *numbers)]
    if not len(events.signals):
        return Batch(np.zeros(0, np.int64), np.zeros(1, np.int64), arrays, None), np.zeros(0, int)
    if not by:
        return arrange(None, arrays), np.zeros(1, int)
    ids, keys = KeyIndex(by).extended(events.keys)
    batch = arrange(ids, arrays)
    positions = channels.for_streams(keys.frame, ids)
    return batch, np.zeros(len(batch.streams), int) if positions is None else positions


def _readings(
    batch: Batch, times: np.ndarray, so_far: np.ndarray, history: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The run and the last event of each reading: of every visited round, or of every run."""
    runs, ends = np.arange(len(batch.streams)), batch.edges[1:] - 1
    if not history or not len(times):
        return runs, ends
    is_last = np.append(times[1:] != times[:-1], True)
    is_last[ends] = True
    lasts = np.flatnonzero(is_last)
    lasts = lasts[np.diff(so_far[lasts + 1], prepend=0) > 0]
    return np.repeat(runs, np.diff(np.searchsorted(lasts, batch.edges))), lasts


def _by_channel(places: np.ndarray, size: int) -> list[Any]:
    """For each channel, an index of its readings."""
    if size == 1:
        return [slice(None)]
    return np.split(
        places.argsort(kind="stable"), np.bincount(places, minlength=size).cumsum()[:-1]
    )


def _input_order(
    batch: Batch, lasts: np.ndarray, history: bool
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The readings in the result's order, and the input row that each shows; None for 0, 1, ..."""
    if history and len(batch.streams):
        _, order, rows = batch.rounds()
        return order, rows
    if batch.places is None:
        return None, lasts
    sources = np.empty_like(batch.places)
    sources[batch.places] = np.arange(len(sources))
    return None, sources[lasts]


def _gathered(values: np.ndarray, order: np.ndarray | None) -> np.ndarray:
    return values if order is None else np.ascontiguousarray(values).take(order, axis=0)


def _table(
    keys: pl.DataFrame,
    channel: Channel,
    fields: dict[str, np.ndarray],
    tallies: dict[str, np.ndarray],
    order: np.ndarray | None,
) -> pl.DataFrame:
    only, size = only_reported(channel), len(tallies["visits"])
    shown = slice(None) if only is None else slice(only, only + 1)
    labels = list(channel.actions[shown])
    per_reading = pl.DataFrame(
        pl.Series(name, _gathered(values, order), nan_to_null=True)
        for name, values in tallies.items()
    ).hstack(keys.get_columns())
    if len(labels) > 1:
        per_reading = per_reading[np.repeat(np.arange(size), len(labels))]
    return pl.DataFrame(
        [
            *(per_reading[name] for name in keys.columns),
            action_column(labels, size),
            *(
                pl.Series(name, _gathered(values[:, shown], order).ravel())
                for name, values in fields.items()
            ),
            *(per_reading[name] for name in tallies),
        ]
    )
