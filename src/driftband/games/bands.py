"""Certified bands on the opponent, from the core's streams. docs/games-reference.md has proofs."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from driftband.core.channel import Channel
from driftband.core.drift import Drift
from driftband.core.format_1 import migrate
from driftband.core.snapshot import check_like, restore, snapshot
from driftband.core.streams import Streams
from driftband.games.infosets import InfoSets, spans
from driftband.games.programs import Sparse, behaviour_limits, behaviour_ranges, ratio_limits
from driftband.games.views import Sight
from driftband.kernels.game.layout import Views
from driftband.kernels.rounds import Events

MOST_RANGED = 1_500
_WAITING_ROWS = 16_384


@dataclass(frozen=True)
class Bands:
    """A number per sequence or gauge. `window` counts the visits that a recent band averages."""

    lower: np.ndarray
    upper: np.ndarray
    window: np.ndarray
    alarms: np.ndarray

    @classmethod
    def trivial(cls, count: int) -> "Bands":
        """Bands that say nothing."""
        return cls(np.zeros(count), np.ones(count), np.zeros(count), np.zeros(count, bool))


class Bank:
    """Streams of several kinds, each kind with its own drift, confidence or channel."""

    def __init__(self, make: Callable[[int], Streams]) -> None:
        self._make = make
        self._kinds: dict[int, Streams] = {}

    def streams(self, kind: int) -> Streams:
        """Those of one kind."""
        if kind not in self._kinds:
            self._kinds[kind] = self._make(kind)
        return self._kinds[kind]

    def update(self, kinds: np.ndarray, ids: np.ndarray, events: Events) -> None:
        """Event i goes to the stream ``ids[i]``, of kind ``kinds[i]``."""
        for kind in np.flatnonzero(np.bincount(kinds)).tolist():
            rows = np.flatnonzero(kinds == kind)
            own = Events(*(column if column is None else column[rows] for column in events))
            self.streams(kind).update(ids[rows], own)

    def read(self, kinds: np.ndarray, time: int) -> Bands:
        """The band on each stream's first action. Stream i is of kind ``kinds[i]``."""
        bands = Bands.trivial(len(kinds))
        for kind, streams in self._kinds.items():
            ids = np.flatnonzero(kinds[: len(streams)] == kind)
            readings = streams.read(ids, time=time)
            bands.lower[ids], bands.upper[ids] = readings.lower[:, 0], readings.upper[:, 0]
            if readings.recent_visits is None:
                bands.alarms[ids] = readings.alarms
            else:
                bands.window[ids] = readings.recent_visits
        return bands

    def arrays(self, prefix: str) -> dict[str, np.ndarray]:
        """What `restore` needs."""
        return {
            f"{prefix}.{kind}.{name}": array
            for kind, streams in self._kinds.items()
            for name, array in snapshot(streams).items()
        }

    def restore(self, prefix: str, arrays: Mapping[str, np.ndarray]) -> None:
        """Go on from saved arrays."""
        saved: dict[int, dict[str, np.ndarray]] = {}
        for name, array in arrays.items():
            if name.startswith(f"{prefix}."):
                _, label, field = name.split(".")
                saved.setdefault(int(label), {})[field] = array
        for kind, state in saved.items():
            blank = self._make(kind)
            self._kinds[kind] = restore(
                blank, migrate(blank.model, state) if "slots" in state else state
            )


def _action_streams(drift: Drift | None, risk: float, actions: int) -> Streams:
    share = risk / (actions if actions > 2 else 1)
    return Streams(Channel.direct(), drift=drift, confidence=1 - share, only=1)


def _gauge_streams(drift: Drift, risk: float, depth: int) -> Streams:
    faster = Drift(drift.rise * depth, exponent=drift.exponent)
    return Streams(Channel.direct(), drift=faster, confidence=1 - risk, per_row=True, only=1)


class ShownBands:
    """With cards shown: a stream for each action of each set, on the clock of hands.

    They are kept twice, with the risk given to each set and split between `choices` sets. Of a
    set's two actions, only the second needs a stream.
    """

    def __init__(self, sets: InfoSets, drift: Drift | None, risk: float, choices: int) -> None:
        self._sets = sets
        self._banks = {
            "each": Bank(partial(_action_streams, drift, risk)),
            "joint": Bank(partial(_action_streams, drift, risk / max(choices, 1))),
        }
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []
        self._waiting_rows = 0

    def add(self, views: Views, hands: np.ndarray, start: int, plans: list[object]) -> None:
        """Take the hands after hand `start`. Our own policy does not matter here."""
        moves, hand = spans(views.moves[hands], views.moves[hands + 1])
        self._waiting.append((views.sequences[moves], start + 1 + hand))
        self._waiting_rows += len(moves) + 1
        if self._waiting_rows > _WAITING_ROWS:
            self._catch_up()

    def _catch_up(self) -> None:
        if not self._waiting:
            return
        taken, times = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting, self._waiting_rows = [], 0
        self._feed(taken, times)

    def _feed(self, taken: np.ndarray, times: np.ndarray) -> None:
        # Only these sets are looked at, since an unlisted game may have very many.
        distinct, place = np.unique(taken, return_inverse=True)
        own = [self._sets.span(self._sets.set_of[sequence]) for sequence in distinct.tolist()]
        first, stop = np.array([(s.start, s.stop) for s in own], int).reshape(-1, 2)[place].T
        ids, visit = spans(first + (stop - first == 2), stop)
        events = Events(ids == taken[visit], times[visit])
        for name in ("each", "joint"):
            self._banks[name].update((stop - first)[visit], ids, events)

    def behaviour(self, time: int, *, joint: bool) -> Bands:
        """Bands on each action's probability at hand `time`."""
        self._catch_up()
        arrays = self._sets.arrays
        bands = self._banks["joint" if joint else "each"].read(arrays.size, time)
        first = arrays.starts[arrays.size[arrays.starts] == 2]
        bands.window[first] = bands.window[first + 1]
        bands.lower[first], bands.upper[first] = (
            1 - bands.upper[first + 1],
            1 - bands.lower[first + 1],
        )
        bands.lower[arrays.size == 1] = 1
        # With a drift, bands on a set's actions that leave no distribution also contradict it.
        empty = (arrays.totals(bands.lower) > 1 + 1e-9) | (arrays.totals(bands.upper) < 1 - 1e-9)
        bands.alarms[:] = arrays.totals(bands.alarms | empty) > 0
        return bands

    def limits(self, time: int) -> Sparse | None:
        """Joint limits on the opponent's plan at hand `time`, or None after an alarm."""
        bands = self.behaviour(time, joint=True)
        return (
            None if bands.alarms.any() else behaviour_limits(self._sets, bands.lower, bands.upper)
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """What `restore` needs."""
        self._catch_up()
        return {k: v for name, bank in self._banks.items() for k, v in bank.arrays(name).items()}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Go on from saved arrays."""
        for name, bank in self._banks.items():
            bank.restore(name, arrays)


class HiddenBands:
    """With cards hidden: a stream for each gauge, seen through a channel that our policy sets.

    Every hand is a trial of every gauge, which hits with probability exposure × gauge. Hands are
    added up in blocks, each one round at its exposure-weighted mean time. Without a drift the
    bands must share a window, so all the hands form one block.
    """

    _TALLIES = ("hits", "trials", "exposure", "timed_exposure", "peak")

    def __init__(self, sight: Sight, drift: Drift | None, risk: float) -> None:
        self._sight, self._sets, self._drift = sight, sight.tree.theirs, drift
        self._gauges, self._pooling = sight.gauges
        count = self._gauges.height
        depths = np.array([len(self._sets.path(s)) for s in range(self._sets.sequences)])
        self._depths = np.ceil(self._gauges @ depths - 1e-9).astype(int)
        self._bank = Bank(partial(_gauge_streams, drift or Drift(0), risk / count))
        self._block = 2**62 if drift is None else min(max(count, 32), 512)
        self._open = np.zeros((len(self._TALLIES), count))
        self._last: tuple[object, np.ndarray] = None, np.zeros(count)
        self._ranges: dict[int, Bands] = {}

    def add(
        self, views: Views, hands: np.ndarray, start: int, plans: list[np.ndarray | None]
    ) -> None:
        """Take the hands after hand `start`, with our plan in each. Without one, it is no trial."""
        self._ranges.clear()
        changes = [i for i in range(1, len(plans)) if plans[i] is not plans[i - 1]]
        ends = range(self._block - start % self._block, len(hands), self._block)
        cuts = sorted({0, *changes, *ends, len(hands)})
        gauges, closed = self._pooling.rows[hands], []
        for begin, end in pairwise(cuts):
            if (plan := plans[begin]) is not None:
                hits, trials, exposure, timed_exposure, peak = self._open
                each = self._exposure(plan)
                hits += np.bincount(gauges[begin:end], minlength=len(hits))
                trials += end - begin
                exposure += each * (end - begin)
                timed_exposure += each * ((end - begin) * (start + (begin + 1 + end) / 2))
                np.maximum(peak, each, out=peak)
            if (start + end) % self._block == 0:
                closed.append(self._open)
                self._open = np.zeros_like(self._open)
        if closed:
            self._feed(self._bank, np.stack(closed, axis=1), start + len(hands))

    def _exposure(self, plan: np.ndarray) -> np.ndarray:
        if plan is not self._last[0]:
            self._last = plan, self._pooling @ plan[self._sight.ours]
        return self._last[1]

    def _feed(self, bank: Bank, blocks: np.ndarray, now: int) -> None:
        """Each block is two rows a gauge: its hits and its misses."""
        # An exposure too small to subtract from 1 has no hits that could narrow a band.
        kept = blocks[2] > 1e-9 * blocks[1]
        hits, trials, exposure, timed_exposure, _ = blocks[:, kept]
        ids = np.nonzero(kept)[1].repeat(2)
        events = Events(
            signal=np.tile([1, 0], len(hits)),
            time=np.minimum(timed_exposure / exposure, now).repeat(2),
            count=np.column_stack([hits, trials - hits]).ravel(),
            guess=np.zeros(len(ids)),
            slip=np.maximum(1 - exposure / trials, 0).repeat(2),
        )
        bank.update(self._depths[ids], ids, events)

    def limits(self, time: int) -> Sparse | None:
        """Joint limits on the opponent's plan at hand `time`, or None after an alarm."""
        bank = deepcopy(self._bank)
        self._feed(bank, self._open[:, None], time)
        bands = bank.read(self._depths, time)
        if bands.alarms.any():
            return None
        lower, upper = bands.lower, bands.upper
        if self._drift is None:
            # From each gauge's own exposure-weighted average to the plain one that all share.
            _, trials, exposure, _, peak = self._open
            evenness = np.minimum(exposure / np.maximum(trials * peak, 1e-300), 1)
            lower, upper = evenness * lower, 1 - evenness * (1 - upper)
        return ratio_limits(self._gauges, Sparse.picking(np.zeros(len(lower))), lower, upper)

    def behaviour(self, time: int, *, joint: bool) -> Bands:
        """Bands on each action's probability at hand `time`. They are always joint."""
        if time not in self._ranges:
            bands = Bands.trivial(self._sets.sequences)
            if (limits := self.limits(time)) is None:
                bands.alarms[:] = True
            elif self._sets.sequences <= MOST_RANGED:
                if (ranges := behaviour_ranges(self._sets, limits)) is None:
                    bands.alarms[:] = True
                else:
                    bands.lower[:], bands.upper[:] = ranges
            self._ranges[time] = bands
        return self._ranges[time]

    def arrays(self) -> dict[str, np.ndarray]:
        """What `restore` needs."""
        return {"open_block": self._open, **self._bank.arrays("gauges")}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Go on from saved arrays."""
        self._open = check_like(arrays["open_block"], self._open)
        self._bank.restore("gauges", arrays)


class NoBands:
    """With cards hidden from several other players, a view's odds are not linear in one plan."""

    def __init__(self, sets: InfoSets) -> None:
        self._sets = sets

    def add(self, views: Views, hands: np.ndarray, start: int, plans: list[object]) -> None:
        """Keep nothing."""

    def behaviour(self, time: int, *, joint: bool) -> Bands:
        """From 0 to 1."""
        return Bands.trivial(self._sets.sequences)

    def arrays(self) -> dict[str, np.ndarray]:
        """Nothing."""
        return {}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """There is nothing to go on from."""
