"""Step 6 of the proof in docs/proofs.md: the look back, as floors for each round of a band."""

import numpy as np

from tests.core.reference import crossed, crosses, serving, spacing, start_of


def look_back(band):
    times = band.visits.time[band.starts]
    floors = np.zeros_like(band.floors)
    for last, name in windows(band):
        window, found = band.window(name, band.ends[last]), band.bound(name, band.ends[last])
        first = band.starts.index(band.ends[last] - len(window))
        reach = last if is_promising(band, last, window, found) else first
        for row in range(max(first - 1, 0), reach + 1):
            if not band.alarms[row]:
                floors[row] = np.maximum(floors[row], found - allowance(band, window, times[row]))
    both = np.maximum(carried(band, floors), band.floors)
    return np.where(crossed(both).any(axis=1)[:, None, None], band.floors, both)


def windows(band):
    """The windows that are used, each with the round at which it ends."""
    alarms = [-1, *np.flatnonzero(band.alarms)]
    for row, (before, after) in enumerate(zip(band.starts, band.ends, strict=True)):
        previous = max(alarm for alarm in alarms if alarm <= row)
        coming = [alarm for alarm in alarms if alarm > row]
        if coming and coming[0] - row <= (coming[0] - previous) // 4:
            continue
        restart = band.ends[previous] if previous >= 0 else 0
        for level, index in (*serving(after), band.firsts[row]):
            # The first window is as often due as the level whose length it has.
            step = spacing(level or (after // 16).bit_length()) // 4
            is_due = crosses(before, after, step) or after == band.ends[-1]
            if (
                is_due
                and start_of((level, index)) >= restart
                and band.window((level, index), after)
            ):
                yield row, (level, index)


def is_promising(band, last, window, found):
    """Whether a window is worth applying to all of its rounds, and not only to its first."""
    age = max(window.time[-1] - window.mean_time, 0)
    width = 1 - found.sum(axis=0) + band.finite_loss.sum() * (age / 2) ** band.exponent
    return (width < 1.3 * (1 - band.floors[last].sum(axis=0))).any()


def allowance(band, window, time):
    """By how much each side's average over the window can exceed its value at `time`."""
    weights, is_later = window.weight / window.weight.sum(), window.time > time
    gain = band.loss[::-1]
    # A side that can gain freely is left to the forward band.
    total = np.where(np.isinf(gain), np.inf, 0)
    for group, rate in ((is_later, gain), (~is_later, band.loss)):
        if group.any():
            share = weights[group].sum()
            distance = weights[group] @ np.abs(window.time[group] - time) / share
            total += moved_by(rate, distance, band.exponent) * share
    return total


def moved_by(rate, distance, exponent):
    """The most that a probability can move. An infinite rate allows anything, even at once."""
    is_free = np.isinf(rate)
    return np.where(is_free, np.inf, np.where(is_free, 0, rate) * distance**exponent)


def carried(band, floors):
    """Each round's best floors from all the rounds that no alarm parts from it, less the drift."""
    times, best = band.visits.time[band.starts], floors.copy()
    for row in np.flatnonzero(~band.alarms):
        sources = ~band.alarms & (band.alarms.cumsum() == band.alarms[:row].sum())
        lag = (times[row] - times[sources])[:, None, None]
        lost = moved_by(np.where(lag > 0, band.loss, band.loss[::-1]), np.abs(lag), band.exponent)
        best[row] = np.maximum(floors[row], (floors[sources] - lost).max(axis=0))
    return best
