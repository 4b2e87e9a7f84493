"""Noisy channels between the action that an opponent chooses and the one that is played."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from driftband.core.channel import Channel
from driftband.errors import DriftbandError
from driftband.games.bands import Bands
from driftband.games.infosets import InfoSets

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
        """Undo the channels. The result may need projecting onto distributions."""
        chosen = played.copy()
        for span, matrix in self._matrices(sets, player):
            chosen[span] = np.linalg.solve(matrix, played[span])
        return chosen

    def chosen_bands(self, sets: InfoSets, player: int, played: Bands) -> Bands:
        """The range of each chosen probability, over the distributions inside the bands."""
        lower, upper, alarms = played.lower.copy(), played.upper.copy(), played.alarms.copy()
        for span, matrix in self._matrices(sets, player):
            box = played.lower[span], played.upper[span]
            lower[span] = [_least(row, *box) for row in np.linalg.inv(matrix)]
            upper[span] = [-_least(-row, *box) for row in np.linalg.inv(matrix)]
            if lower[span].max() > 1 + 1e-9 or upper[span].min() < -1e-9:
                lower[span], upper[span], alarms[span] = 0, 1, True
        return Bands(lower.clip(0, 1), upper.clip(0, 1), played.window, alarms)

    def to_json(self) -> Any:
        """What `from_json` needs."""
        by_name = {name: channel.to_dict() for name, channel in self._by_name.items()}
        return by_name or [channel.to_dict() for channel in self._by_actions.values()]

    @classmethod
    def from_json(cls, saved: Any) -> Self:
        """The channels that `to_json` described."""
        if isinstance(saved, dict):
            return cls({name: Channel.from_dict(fields) for name, fields in saved.items()})
        return cls(map(Channel.from_dict, saved))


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
