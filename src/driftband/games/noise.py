"""Noisy channels between the action that an opponent chooses and the one that is played."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from driftband.core.channel import Channel
from driftband.core.drift import Drift
from driftband.core.streams import Streams
from driftband.errors import DriftbandError
from driftband.games.bands import Bands, Bank, ShownBands
from driftband.games.infosets import InfoSets
from driftband.kernels.game.estimate import project_sets
from driftband.kernels.rounds import Events

Channels = Channel | Iterable[Channel] | Mapping[str, Channel] | None


class Noise:
    """The channel at each set: by the set's name, or else by its legal actions."""

    def __init__(self, channels: Channels) -> None:
        self._by_name = dict(channels) if isinstance(channels, Mapping) else {}
        listed: list[Any] = []
        if channels is not None and not isinstance(channels, Mapping):
            listed = list(channels) if isinstance(channels, Iterable) else [channels]
        for channel in (*listed, *self._by_name.values()):
            _check(channel)
        self._by_actions = {frozenset(channel.actions): channel for channel in listed}

    def __bool__(self) -> bool:
        return bool(self._by_name or self._by_actions)

    def check_covers(self, sets: InfoSets, player: int) -> None:
        """Refuse channels that do not fit a listed game."""
        sets.check_names("channel", self._by_name)
        list(self._matrices(sets, player))

    def matrix(self, name: str, legal: tuple[int, ...]) -> np.ndarray:
        """``matrix[played, chosen]``, in the order of the legal actions."""
        channel = self._by_name.get(name, self._by_actions.get(frozenset(legal)))
        if len(legal) == 1 or (channel is None and not self._by_actions):
            return np.eye(len(legal))
        if channel is None or set(channel.actions) != set(legal):
            raise DriftbandError(
                f"No channel has the actions {list(legal)}, which are legal at {name!r}. Give a "
                "list with a channel for each set of legal actions, or a dict by information set."
            )
        rows = [channel.signals.index(action) for action in legal]
        return channel.matrix[np.ix_(rows, [channel.actions.index(action) for action in legal])]

    def _matrices(self, sets: InfoSets, player: int) -> Iterable[tuple[slice, np.ndarray]]:
        for number, (mover, name) in enumerate(sets.keys if self else ()):
            if mover == player:
                yield sets.span(number), self.matrix(name, sets.legal[number])

    def chosen(self, sets: InfoSets, player: int, played: np.ndarray) -> np.ndarray:
        """Undo the channels, and take the nearest distributions."""
        if not self:
            return played
        chosen = played.copy()
        for span, matrix in self._matrices(sets, player):
            chosen[span] = np.linalg.solve(matrix, played[span])
        project_sets(chosen, np.append(sets.arrays.starts, len(chosen)))
        return chosen

    def chosen_variance(
        self, sets: InfoSets, player: int, played: np.ndarray, variance: np.ndarray
    ) -> np.ndarray:
        """The variance of `chosen`, if a set's played actions are correlated as counts are."""
        chosen = variance.copy()
        for span, matrix in self._matrices(sets, player):
            inverse, chances = np.linalg.inv(matrix), played[span]
            per_visit = variance[span].sum() / max(chances @ (1 - chances), 1e-12)
            chosen[span] = (inverse**2 @ chances - (inverse @ chances) ** 2).clip(0) * per_visit
        return chosen

    def chosen_bands(self, sets: InfoSets, player: int, played: Bands) -> Bands:
        """The range of each chosen probability, over the distributions inside the bands.

        A set's bands must all be on one distribution: that of now, or one average.
        """
        lower, upper, alarms = played.lower.copy(), played.upper.copy(), played.alarms.copy()
        for span, matrix in self._matrices(sets, player):
            box = played.lower[span], played.upper[span]
            lower[span] = [_least(row, *box) for row in np.linalg.inv(matrix)]
            upper[span] = [-_least(-row, *box) for row in np.linalg.inv(matrix)]
            if lower[span].max() > 1 + 1e-9 or upper[span].min() < -1e-9:
                lower[span], upper[span], alarms[span] = 0, 1, True
        return Bands(lower.clip(0, 1), upper.clip(0, 1), played.window, alarms)

    def to_json(self) -> Any:
        """What `channels_from_json` needs."""
        by_name = {name: channel.to_dict() for name, channel in self._by_name.items()}
        return by_name or [channel.to_dict() for channel in self._by_actions.values()]


def channels_from_json(saved: Any) -> Channels:
    """The channels that `Noise.to_json` described."""
    if isinstance(saved, dict):
        return {name: Channel.from_dict(fields) for name, fields in saved.items()}
    return list(map(Channel.from_dict, saved))


class RecentChoiceBands(ShownBands):
    """With cards shown, noise and no drift: bands on what was chosen, rather than played.

    Each played action's band has a window of its own, so with three actions or more they cannot
    be combined. Such a set is one stream instead, seen through its channel.
    """

    def __init__(
        self, sets: InfoSets, risk: float, choices: int, noise: Noise, player: int
    ) -> None:
        super().__init__(sets, None, risk, choices)
        self._noise, self._player = noise, player
        self._matrices: list[np.ndarray] = []
        self._kinds = np.zeros(0, int)
        self._banks |= {
            name: Bank(partial(_choice_streams, self._matrices, share))
            for name, share in (("choice_each", risk), ("choice_joint", risk / max(choices, 1)))
        }

    def _set_kinds(self) -> np.ndarray:
        """For each set, the number of its matrix, or −1 if its played bands will do."""
        if new := range(len(self._kinds), len(self._sets)):
            self._kinds = np.append(self._kinds, [self._kind(number) for number in new])
        return self._kinds

    def _kind(self, number: int) -> int:
        (mover, name), legal = self._sets.keys[number], self._sets.legal[number]
        if mover != self._player or len(legal) < 3:
            return -1
        matrix = self._noise.matrix(name, legal)
        if np.array_equal(matrix, np.eye(len(legal))):
            return -1
        if not any(np.array_equal(matrix, known) for known in self._matrices):
            self._matrices.append(matrix)
        return [np.array_equal(matrix, known) for known in self._matrices].index(True)

    def _feed(self, taken: np.ndarray, times: np.ndarray) -> None:
        is_plain = self._set_kinds()[self._sets.arrays.set_of[taken]] < 0
        super()._feed(taken[is_plain], times[is_plain])
        self._feed_choices(taken, times, np.ones(len(taken), int))

    def _feed_choices(self, taken: np.ndarray, times: np.ndarray, counts: np.ndarray) -> None:
        numbers = self._sets.arrays.set_of[taken]
        kinds, played = self._set_kinds()[numbers], taken - self._sets.arrays.starts[numbers + 1]
        kept = (kinds >= 0) & (counts > 0)
        events = Events(played[kept], times[kept], counts[kept])
        for name in ("choice_each", "choice_joint"):
            self._banks[name].update(kinds[kept], numbers[kept], events)

    def behaviour(self, time: int, *, joint: bool) -> Bands:
        """Bands on each chosen action's recent average."""
        played, kinds = super().behaviour(time, joint=joint), self._set_kinds()
        bands = self._noise.chosen_bands(self._sets, self._player, played)
        for kind, matrix in enumerate(self._matrices):
            streams = self._banks["choice_joint" if joint else "choice_each"].streams(kind)
            streams.enrol(len(kinds))
            readings = streams.read(numbers := np.flatnonzero(kinds == kind))
            rows = self._sets.arrays.starts[numbers + 1, None] + np.arange(len(matrix))
            bands.lower[rows], bands.upper[rows] = readings.lower, readings.upper
            bands.window[rows] = readings.recent_visits.reshape(len(rows), -1)
        return bands

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Go on from saved arrays."""
        self._set_kinds()  # finds the matrices, which the saved streams need
        super().restore(arrays)

    def begin_with(self, counts: np.ndarray, hand: int) -> None:
        """Take each sequence's count up to `hand` as one round. Format 1 has no such streams."""
        taken = np.arange(1, len(counts))
        self._feed_choices(taken, np.full(len(taken), hand), counts[1:].round().astype(int))


def shown_bands(
    sets: InfoSets, drift: Drift | None, risk: float, choices: int, noise: Noise, player: int
) -> ShownBands:
    """The bands for a model that sees every visit to a set."""
    if noise and drift is None:
        return RecentChoiceBands(sets, risk, choices, noise, player)
    return ShownBands(sets, drift, risk, choices)


def _choice_streams(matrices: list[np.ndarray], risk: float, kind: int) -> Streams:
    return Streams(Channel(matrices[kind]), confidence=1 - risk)


def _check(channel: object) -> None:
    if not isinstance(channel, Channel):
        raise DriftbandError(f"channel must be a Channel, or a list or dict of them: {channel!r}.")
    if set(channel.signals) != set(channel.actions):
        raise DriftbandError(
            f"In a game, a channel's signals are its actions, by OpenSpiel's numbers. {channel!r} "
            "has other signals; track those with driftband.track."
        )
    if not channel.is_exact or channel.rank < len(channel.actions):
        raise DriftbandError(
            f"In a game, a channel must be exactly known and of full rank, unlike {channel!r}. "
            "Give Channel(matrix) with independent columns."
        )


def _least(weights: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> float:
    """The least weights·p over the distributions p in a box: fill the cheapest entries first."""
    order = np.argsort(weights)
    filled = np.minimum((upper - lower)[order].cumsum(), max(1 - lower.sum(), 0))
    return float(weights @ lower + weights[order] @ np.diff(filled, prepend=0))
