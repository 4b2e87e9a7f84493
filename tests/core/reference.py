"""Steps 2 to 5 of the proof in docs/proofs.md, from the raw visits and with no shortcuts.

Bounds are *floors*, indexed by side and target: on θ for side 0, and on 1 − θ for side 1.
"""

import math
from functools import cache
from itertools import count

import numpy as np

# A window is named by its level and its start's index. At level 0, the index is the start itself.
FIRST_WINDOW = 0, 0


@cache
def tilts(level):
    """Each λ, and its share. Level 0 is the window from the first visit."""
    if level == 0:
        raw = [(6 / 2**r, 1 / (1 + (r / 8) ** 4)) for r in range(16)]
    else:
        best = math.sqrt(20 / (0.27 * 8 * 2**level))
        shares = [0.04, 0.6] + [0.2 * 0.45**r for r in range(14)]
        raw = [(min(best * 2 ** (r - 1), 10), share) for r, share in enumerate(shares)]
    whole = sum(share for _, share in raw)
    return np.array([(tilt, sum(s for t, s in raw if t == tilt) / whole) for tilt in dict(raw)]).T


def spacing(level):
    return 8 * 2**level


def lowest(visits):
    return 1 if visits < 1024 else 2


def serving(visits):
    """The windows other than the first that serve after this many visits, shortest first."""
    levels = range(lowest(visits), visits.bit_length())
    return [(j, visits // spacing(j) - 1) for j in levels if visits >= 2 * spacing(j)]


def start_of(name):
    level, index = name
    return index * spacing(level) if level else index


def crosses(before, after, step):
    return before // step < after // step


def first_is_due(before, after):
    return after < 16 or before ^ after >= (4 if after < 64 else max(16, after // 32))


def level_is_due(level, before, after):
    step = {1: 16, 2: 16, 3: 32, 4: 64, 5: 64}.get(level, spacing(level) // 8)
    return crosses(before, after, max(step, spacing(lowest(before))))


def rounded_down(share):
    """The share whose logarithm lies on the chord between neighbouring powers of two."""
    fraction, power = math.frexp(share)
    return 2 ** (power - 2 + 2 * fraction)


def window_floors(window, risk, level, plain=False):
    """Floors on the window's ρ-weighted average, or on its plain one. `risk` is each side's."""
    n, (tilt, share) = len(window), tilts(level)
    evidence = tilt * window.score.sum(axis=0)[..., None] + np.log(risk[..., None] * share)
    mean = (np.expm1(evidence / n) / np.expm1(tilt)).max(axis=-1)
    scale = n * window.gap.max(axis=0) if plain else window.gap.sum(axis=0)
    excess = np.maximum(n * mean - window.base.sum(axis=0), 0)
    return np.divide(excess, scale, out=np.zeros_like(excess), where=scale > 0)


def crossed(floors):
    """For each target, whether its lower bound is above its upper one."""
    return floors.sum(axis=-2) > 1


class Band:
    """A stream's band. `ends`, `floors` and `alarms` have an entry for each round.

    With more than two `actions`, they are the first targets.
    """

    def __init__(self, visits, *, risk, actions=2, rise=0.0, fall=0.0, exponent=1.0):
        self.visits, self.actions, self.exponent = visits, actions, exponent
        # How fast each side's probability can go down.
        self.loss = np.array([[fall], [rise]], float)
        self.is_free = np.isinf(self.loss)
        self.finite_loss = np.where(self.is_free, 0, self.loss)
        self.risk = risk * (
            np.where(self.is_free, 0.1, 0.9)
            if self.is_free.any()
            else np.full((2, 1), 1 / visits.live.sum())
        )
        self.pace = 2.4 * exponent * self.finite_loss.max()
        self.shares, self.pot, self.alarm_at = {FIRST_WINDOW: 0.3}, 0.55, 0
        self.first, self.firsts, self.restarts = FIRST_WINDOW, [], 0
        self.best, self.best_at = np.zeros((2, *visits.live.shape))
        self.ends = [*(np.flatnonzero(np.diff(visits.time)) + 1).tolist(), len(visits)]
        self.starts = [0, *self.ends[:-1]]
        rounds = list(map(self.take_round, self.starts, self.ends))
        self.floors, self.alarms = map(np.array, zip(*rounds, strict=True))

    def moved(self, start):
        """A nominal start, moved on to the beginning of a round."""
        return min(edge for edge in (0, *self.ends) if edge >= start)

    def window(self, name, end):
        return self.visits[self.moved(start_of(name)) : end]

    def bound(self, name, end, plain=False):
        risk = self.risk * rounded_down(self.shares[name])
        return window_floors(self.window(name, end), risk, name[0], plain)

    def aged(self, floors, since, now):
        lost = self.finite_loss * np.maximum(now - since, 0) ** self.exponent
        return np.where(self.is_free, 0, np.maximum(floors - lost, 0))

    def take_round(self, before, after):
        now = self.visits.time[before]
        gap = now - self.visits.time[max(before - 1, 0)]
        if gap and before > self.first[1] and self.loss.min() * gap**self.exponent >= 0.25:
            self.restart(before)
        self.firsts.append(self.first)
        due = [self.first] if first_is_due(before - self.first[1], after - self.first[1]) else []
        due += [name for name in serving(before) if level_is_due(name[0], before, after)]
        for level, index in due:
            if start_of((level, index)) >= self.alarm_at:
                floors = self.bound((level, index), after)
                when = self.window((level, index), after).mean_time
                wins = self.aged(floors, when, now) > self.aged(self.best, self.best_at, now)
                self.best[wins], self.best_at[wins] = floors[wins], when
        alarm = self.is_impossible(self.aged(self.best, self.best_at, now))
        if alarm:
            self.alarm_at, self.best[:] = after, 0
            self.restart(after)
        self.allot(before, after, now)
        return self.aged(self.best, self.best_at, now), alarm

    def restart(self, start):
        self.restarts += 1
        part = 1 / (self.restarts * (self.restarts + 1))
        drawn = self.pot * 0.6 * part if self.pace else 0
        self.pot, self.first = self.pot - drawn, (0, start)
        self.shares[self.first] = drawn + (0.15 if self.pace else 0.7) * 0.034 * part

    def is_impossible(self, floors):
        lower, upper = floors[0, : self.actions], 1 - floors[1, : self.actions]
        return crossed(floors).any() or (self.actions > 2 and not lower.sum() <= 1 <= upper.sum())

    def allot(self, before, after, now):
        for level in count(lowest(after)):
            size = spacing(level)
            if not crosses(before, after, size):
                return
            newest = after // size
            newer = (
                newest * size if level == lowest(after) else (after // (size // 2) - 1) * size // 2
            )
            segment = self.window((level, newest - 1), self.moved(newer))
            for index in range(max(newest - 1, before // size + 1), newest + 1):
                drawn = self.pot * 0.6 * self.suitability(segment, size, now) / (index + 3.5)
                self.pot -= drawn
                fixed = (0.15 if self.pace else 0.7) * 6 / ((level + 5) * (level + 6))
                self.shares[level, index] = drawn + fixed / (index + 3.5) ** 1.5

    def suitability(self, segment, size, now):
        if not segment:
            return 0
        n, total = len(segment), segment.score[:, 0].sum(axis=0)
        variance = np.mean((total + 1) * (n - total + 1)) / (n + 2) ** 2
        drift = self.pace * max(now - segment.mean_time, 0) ** self.exponent
        balance = (drift * segment.weight.mean()) ** 2 * size / (10 * variance)
        step = 2 ** (self.exponent + 0.5)
        return balance * step / (1 + balance * step) - balance / (step + balance)

    def recent(self, end, length):
        """The floors on the plain average from each window of this length that serves at `end`.

        The proof leaves the choice of window free, and several can share a moved start.
        """
        names = [n for n in (*serving(end), FIRST_WINDOW) if len(self.window(n, end)) == length]
        found = [self.bound(name, end, plain=True) for name in names]
        return [np.where(crossed(floors), 0, floors) for floors in found]
