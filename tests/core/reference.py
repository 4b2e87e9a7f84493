"""The band of docs/guarantee.md for two actions, from the raw events and with no shortcuts."""

import math
from dataclasses import dataclass
from itertools import count, groupby


@dataclass(frozen=True)
class Visit:
    time: float
    score: float
    base: float
    gap: float


def visit(time, signal, guess, slip):
    if guess + slip > 1:
        return Visit(time, 1 - signal, 1 - guess, guess + slip - 1)
    return Visit(time, signal, guess, 1 - guess - slip)


def tilts(level):
    """Each λ with its share. Level 0 is the window from the first visit."""
    if level == 0:
        raw = [(6 / 2**r, 1 / (1 + (r / 8) ** 4)) for r in range(16)]
    else:
        best = math.sqrt(20 / (0.27 * 8 * 2**level))
        shares = [0.04, 0.6] + [0.2 * 0.45**r for r in range(14)]
        raw = [(min(best * 2 ** (r - 1), 10), share) for r, share in enumerate(shares)]
    whole = sum(share for _, share in raw)
    return [(tilt, sum(s for t, s in raw if t == tilt) / whole) for tilt in dict(raw)]


def lowest(visits):
    return 1 if visits < 1024 else 2


def first_is_due(before, after):
    return after < 16 or before ^ after >= (4 if after < 64 else max(16, after // 32))


def rounded_down(share):
    """The share whose logarithm lies on the chord between neighbouring powers of two."""
    fraction, power = math.frexp(share)
    return 2 ** (power - 2 + 2 * fraction)


def mean_floor(scores, risk, level):
    return max(
        math.expm1((tilt * sum(scores) + math.log(risk * share)) / len(scores)) / math.expm1(tilt)
        for tilt, share in tilts(level)
    )


def window_bounds(window, risk, level, plain=False):
    """Bounds on the window's ρ-weighted average, or on its plain one."""
    n = len(window)
    scale = n * max(v.gap for v in window) if plain else sum(v.gap for v in window)
    low = n * mean_floor([v.score for v in window], risk, level) - sum(v.base for v in window)
    high = n * mean_floor([1 - v.score for v in window], risk, level)
    high -= sum(1 - v.base - v.gap for v in window)
    return low / scale, 1 - high / scale


def mean_time(window):
    return sum(v.gap * v.time for v in window) / sum(v.gap for v in window)


class Band:
    def __init__(self, rise=0.0, fall=0.0, exponent=1.0, risk=0.05, pace_gap=1.0):
        self.rise, self.fall, self.exponent = rise, fall, exponent
        self.risk = risk * 0.9 if math.inf in (rise, fall) else risk / 2
        self.pace = 2.4 * exponent * max(r for r in (rise, fall, 0) if r < math.inf)
        self.visits, self.ends, self.shares = [], [0], {}
        self.pot, self.alarm_at = 0.55, 0
        self.lower = self.upper = None

    def since(self, start):
        """The visits from a nominal start, moved to the beginning of a round."""
        return self.visits[min(end for end in self.ends if end >= start) :]

    def at(self, now):
        lower = (
            self.lower[0] - self.fall * (now - self.lower[1]) ** self.exponent if self.lower else 0
        )
        upper = (
            self.upper[0] + self.rise * (now - self.upper[1]) ** self.exponent if self.upper else 1
        )
        return max(lower, 0), min(upper, 1)

    def take_round(self, visits):
        before, now = len(self.visits), visits[0].time
        self.visits += visits
        after = len(self.visits)
        windows = []
        if self.alarm_at == 0 and first_is_due(before, after):
            windows.append((0, 0, 0.3))
        for level in range(lowest(before), before.bit_length()):
            size = 8 * 2**level
            step = max(
                {1: 16, 2: 16, 3: 32, 4: 64, 5: 64}.get(level, size // 8), 8 << lowest(before)
            )
            index = before // size - 1
            if index >= 1 and index * size >= self.alarm_at and before // step < after // step:
                windows.append((level, index * size, self.shares[level, index]))
        self.ends.append(after)
        for level, start, share in windows:
            window = self.since(start)
            low, high = window_bounds(window, self.risk * rounded_down(share), level)
            when = min(mean_time(window), now)
            age = (now - when) ** self.exponent
            if self.fall < math.inf and low - self.fall * age > self.at(now)[0]:
                self.lower = low, when
            if self.rise < math.inf and high + self.rise * age < self.at(now)[1]:
                self.upper = high, when
        alarm = self.at(now)[0] > self.at(now)[1]
        if alarm:
            self.alarm_at, self.lower, self.upper = after, None, None
        self.allot(before, after, now)
        return *self.at(now), alarm

    def allot(self, before, after, now):
        for level in count(lowest(after)):
            size = 8 * 2**level
            if before // size == after // size:
                return
            newest = after // size
            newer = (
                newest * size if level == lowest(after) else (after // (size // 2) - 1) * size // 2
            )
            window = self.since((newest - 1) * size)
            segment = window[: len(window) - len(self.since(newer))]
            for index in range(max(newest - 1, before // size + 1), newest + 1):
                drawn = self.pot * 0.6 * self.suitability(segment, size, now) / (index + 3.5)
                self.pot -= drawn
                fixed = (0.15 if self.pace else 0.7) * 6 / ((level + 5) * (level + 6))
                self.shares[level, index] = drawn + fixed / (index + 3.5) ** 1.5

    def suitability(self, segment, size, now):
        if not segment:
            return 0
        n, total = len(segment), sum(v.score for v in segment)
        variance = (total + 1) * (n - total + 1) / (n + 2) ** 2
        drift = self.pace * max(now - mean_time(segment), 0) ** self.exponent
        balance = (drift * sum(v.gap for v in segment) / n) ** 2 * size / (10 * variance)
        step = 2 ** (self.exponent + 0.5)
        return balance * step / (1 + balance * step) - balance / (step + balance)


def history(visits, **settings):
    """(lower, upper, alarm) at the end of each round, and the band that gave them."""
    band = Band(**settings)
    return [band.take_round(list(g)) for _, g in groupby(visits, key=lambda v: v.time)], band
