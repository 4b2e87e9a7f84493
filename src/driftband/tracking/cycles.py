"""Find a repeating pattern in a dated log. This is an estimate, with no proved error rate.

Signals are averaged in bins of time, and a moving average one cycle long takes the trend out. Each
cycle is then one sample of the pattern. It is reported if their mean stands out from their own
scatter, so nothing rests on the noise being binomial or independent within a cycle.
"""

import math
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from driftband.core.clock import Clock, span_ticks
from driftband.tracking.events import Rows


class Cycle(NamedTuple):
    """A pattern's length, as `cycle=` takes it, and a sentence for the user."""

    duration: str
    sentence: str


class _Scale(NamedTuple):
    """A cycle of the calendar, cut into `bins`. With a `unit`, any number of bins is a duration."""

    duration: str
    name: str
    length: timedelta
    bins: int
    unit: tuple[str, str] | None = None


_SCALES = (
    _Scale("1h", "hour", timedelta(hours=1), 12),
    _Scale("1d", "day", timedelta(days=1), 24, ("h", "hours")),
    _Scale("7d", "week", timedelta(weeks=1), 7, ("d", "days")),
    _Scale("365.25d", "year", timedelta(days=365.25), 12),
)
_LEAST_CYCLES, _LONGEST_IN_BINS = 4, 60
_LEAST_SAMPLE, _MOST_SAMPLE, _ROWS_PER_SAMPLE, _THOROUGH_FACTOR = 4096, 65536, 128, 8
_MOST_SIGNALS = 3
# A pattern stands this many standard deviations clear of chance, and moves the log odds this much.
# A length that was picked from the data has to stand one more clear.
_LEAST_SCORE, _LEAST_SWING = 3.75, 0.05


def find_cycle(rows: Rows, clock: Clock, *, thorough: bool = False) -> Cycle | None:
    """The pattern that moves the signal's rate most, if the log plainly has one.

    It looks for an hour, a day, a week and a year, in a bounded sample of the rows. If `thorough`,
    the sample is larger, and it also looks for other whole numbers of hours and of days.
    """
    size = len(rows.events.signal)
    if clock.kind not in ("dates", "durations") or size < 2 * _LEAST_CYCLES:
        return None
    most = min(max(size // _ROWS_PER_SAMPLE, _LEAST_SAMPLE), _MOST_SAMPLE)
    most *= _THOROUGH_FACTOR if thorough else 1
    streams, times, signals, weights = _sample(rows, most)
    if not len(times):
        return None
    times = times - times.min()
    span, found = times.max(), []
    series = list(_departures(streams, signals, weights))
    for scale in _SCALES:
        width = span_ticks(scale.length) / scale.bins
        is_open = thorough and scale.unit is not None
        fewest = _LEAST_CYCLES * (2 if is_open else scale.bins)
        if not fewest <= span / width + 1 <= min(most, 4 * size):
            continue
        # Rounding keeps daily times in their bins when the clocks change.
        bins = (times * (1 / width) + 0.5).astype(np.intp)
        sizes = np.bincount(bins, weights)
        for rate, departures in series:
            means = _filled(np.bincount(bins, departures), sizes)
            period = scale.bins
            score, swing = _pattern(means, sizes, period)
            if is_open and (other := _likeliest_period(means)) != period:
                other_score, other_swing = _pattern(means, sizes, other)
                if other_score - 1 > score:
                    period, score, swing = other, other_score - 1, other_swing
            if score > _LEAST_SCORE and swing > _LEAST_SWING * rate * (1 - rate):
                found.append((swing, _described(scale, period, swing)))
    return max(found)[1] if found else None


def _picks(rows: Rows, most: int) -> np.ndarray:
    """About `most` rows, or all of them."""
    size = len(rows.events.signal)
    if size <= most:
        return np.arange(size)
    if rows.events.count is None:  # not at even steps, which could keep time with the keys
        places = (np.arange(most) + np.random.default_rng(0).random(most)) * (size / most)
        return np.minimum(places.astype(np.intp), size - 1)
    # A round's totals only make sense together: take the first streams, and their latest rounds.
    times, picks = rows.events.time, None
    if rows.ids is not None:
        picks = np.flatnonzero(rows.ids <= int(rows.ids.max()) * most // size)
        times = times[picks]
    latest = np.flatnonzero(times >= times.max() - np.ptp(times) * most / len(times))[-2 * most :]
    return latest if picks is None else picks[latest]


def _sample(rows: Rows, most: int) -> tuple[np.ndarray | None, np.ndarray, np.ndarray, np.ndarray]:
    """The streams, times, signals and weights of about `most` usable rows."""
    events, picks = rows.events, _picks(rows, most)
    is_usable = ~np.isnan(events.signal[picks])
    if events.count is not None:
        is_usable &= events.count[picks] > 0
    if rows.ids is not None:  # among so many streams, few would be sampled twice
        is_usable &= rows.ids[picks] < most
    picks = picks[is_usable]
    weights = np.ones(len(picks)) if events.count is None else events.count[picks].astype(float)
    signals = events.signal[picks].astype(float)
    if events.guess is not None:
        gaps = 1 - events.guess[picks] - events.slip[picks]
        signals, weights = (signals - events.guess[picks]) / gaps, weights * gaps**2
    elif signals.max(initial=0) > 1:
        codes = signals.astype(np.intp)
        commonest = np.argsort(-np.bincount(codes, weights))[:_MOST_SIGNALS]
        signals = codes == commonest[:, None]
    streams = None if rows.ids is None else rows.ids[picks].astype(np.intp)
    return streams, events.time[picks], np.atleast_2d(signals), weights


def _departures(
    streams: np.ndarray | None, signals: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[float, np.ndarray]]:
    """Each signal's rate, and how far each row's total is from what its stream's rate gives.

    So streams that differ, and are busy at different times, make no pattern.
    """
    for totals in signals * weights:
        usual = rate = totals.sum() / weights.sum()
        if streams is not None:
            usual = np.bincount(streams, totals)[streams] / np.bincount(streams, weights)[streams]
        if 0 < rate < 1:
            yield rate, totals - usual * weights


def _filled(totals: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each bin's mean, with straight lines across the empty ones."""
    (used,) = sizes.nonzero()
    means = totals[used] / sizes[used]
    return means if len(used) == len(sizes) else np.interp(np.arange(len(sizes)), used, means)


def _likeliest_period(means: np.ndarray) -> int:
    """The number of bins whose harmonics stand highest above the spectrum around them."""
    size = 2 << len(means).bit_length()
    power = np.abs(np.fft.rfft(np.diff(means), size)) ** 2
    around = np.ones(max(min(len(power) // 8, 65), 1))
    power /= np.convolve(power, around, "same") / len(around) + 1e-300
    periods = np.arange(2, min(len(means) // _LEAST_CYCLES, _LONGEST_IN_BINS) + 1)[:, None]
    harmonics = np.arange(1, _LONGEST_IN_BINS // 2 + 1)
    places = np.minimum((harmonics / periods * size + 0.5).astype(np.intp), size // 2)
    excess = (power[places] - 1).sum(axis=1, where=2 * harmonics <= periods)
    return int(periods[(excess / np.sqrt(periods[:, 0] // 2)).argmax(), 0])


def _pattern(means: np.ndarray, sizes: np.ndarray, period: int) -> tuple[float, float]:
    """How clearly a pattern of `period` bins shows, as a normal score, and its range."""
    cycles, half = (len(means) - period) // period, period // 2
    if cycles < _LEAST_CYCLES - 1:
        return 0.0, 0.0
    sums, length = np.cumsum(means), cycles * period
    trend = (sums[period : period + length] - sums[:length]) / period
    middle = slice(half + 1, half + 1 + length)
    residuals, sizes = (means[middle] - trend).reshape(cycles, period), sizes[middle]
    # A thin bin counts for less, and a crowded one for little more, since noise need not shrink.
    weights = (sizes / (sizes + sizes.mean() / 2 + 1e-300)).reshape(cycles, period)
    used = np.count_nonzero(weights, axis=1) > 1
    residuals, weights, cycles = residuals[used], weights[used], int(used.sum())
    if cycles < _LEAST_CYCLES - 1:
        return 0.0, 0.0
    levels = (residuals * weights).sum(axis=1) / weights.sum(axis=1)
    samples = (residuals - levels[:, None]) * weights
    typical = weights.sum(axis=0)
    common = typical > typical.max() / 4
    swing = np.ptp(samples.sum(axis=0)[common] / typical[common])
    # So that a stormy spell does not drown the rest, a cycle between two wild ones counts for less.
    energy = (samples**2).sum(axis=1)
    around = np.append(energy[1], energy[:-1]) + np.append(energy[1:], energy[-2])
    samples /= np.sqrt(np.maximum(around / 2, 2 * np.sort(energy)[cycles // 2]) + 1e-12)[:, None]
    pattern = samples.sum(axis=0) / cycles
    scatter = samples - pattern
    products = scatter.T @ scatter
    noise = products.trace() + 1e-30
    # Hotelling's ratio without the inverse, and Box's count of the bins that vary independently.
    ratio = cycles * (cycles - 1) * (pattern @ pattern) / noise
    freedom = noise**2 / ((products**2).sum() + 1e-60)
    return _normal_score(ratio, freedom, freedom * (cycles - 1)), float(swing)


def _normal_score(ratio: float, above: float, below: float) -> float:
    """Paulson's approximation for an F ratio with these degrees of freedom."""
    root, a, b = ratio ** (1 / 3), 2 / (9 * above), 2 / (9 * below)
    return ((1 - b) * root - (1 - a)) / math.sqrt(b * root**2 + a)


def _described(scale: _Scale, period: int, swing: float) -> Cycle:
    duration, name = scale.duration, scale.name
    if scale.unit and period != scale.bins:
        duration, name = f"{period}{scale.unit[0]}", f"{period} {scale.unit[1]}"
    return Cycle(
        duration,
        f"The rate has a pattern that repeats every {name}, and moves it by about "
        f"{100 * swing:.2g} percentage points. --cycle {duration} takes it out of the estimate.",
    )
