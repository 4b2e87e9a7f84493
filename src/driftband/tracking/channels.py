"""Channels from tables and files, one for all streams or one per key."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from driftband.core.channel import Channel, NoInformationError
from driftband.core.labels import LabelCodes
from driftband.errors import DriftbandError, RowError, listing
from driftband.tables.frames import find_column, to_polars
from driftband.tables.keys import KeyIndex, as_text, comparable, number_rows, tidy
from driftband.tables.values import is_text, refuse_first, to_numbers, to_scores
from driftband.tracking.signals import direct_channel, label_codes, labels_in

_SIGNAL = ("signal", "predicted", "prediction", "observed")
_ACTION = ("action", "true", "truth", "actual", "label")
_LAYOUTS = (
    "guess and slip; sensitivity and specificity; signal, action and probability; signal and "
    "action (or predicted and true) for labelled pairs, with an optional count; or signal and "
    "then a column for each action"
)


@dataclass(frozen=True, eq=False)
class KeyedChannels:
    """Row i of `keys` uses ``channels[i]``. With no key columns, one serves every stream."""

    keys: pl.DataFrame
    channels: tuple[Channel, ...]

    def positions(self, streams: pl.DataFrame) -> np.ndarray:
        """Which channel each row of keys uses. A `RowError` names the first that has none."""
        known, wanted = comparable(self.keys, streams)
        plain = (
            pl.DataFrame([as_text(c) if is_text(c) else c for c in t]) for t in (wanted, known)
        )
        positions = number_rows(*plain)[0].astype(np.int64)
        for row in np.flatnonzero(positions >= len(self.channels))[:1]:
            raise RowError(
                int(row),
                f"there is no channel for {describe_key(wanted.row(row, named=True))}. Add one, or "
                f"leave those rows out. There are channels for {listing(known.to_series(), 8)}.",
            )
        return positions


def describe_key(key: dict[str, Any]) -> str:
    """A stream's key in words."""
    return ", ".join(f"{name} {value!r}" for name, value in key.items())


def keyed_channels(
    channel: Any, by: Sequence[str], channel_by: Sequence[str] | None = None
) -> KeyedChannels:
    """Understand `track`'s `channel`: a Channel, a mapping from keys to them, or a table."""
    for name in set(channel_by or ()) - set(by):
        raise DriftbandError(f"channel_by names {name!r}, which must also be among by.")
    if isinstance(channel, KeyedChannels):
        return channel
    if isinstance(channel, Channel):
        return KeyedChannels(pl.DataFrame(), (channel,))
    if isinstance(channel, list | tuple | np.ndarray | str | float):
        raise DriftbandError(
            f"channel must be a Channel, a dict of them or a table, not {type(channel).__name__}. "
            "Wrap a matrix as Channel(matrix), and read a file into a table."
        )
    if isinstance(channel, Mapping) and any(isinstance(c, Channel) for c in channel.values()):
        names = tuple(channel_by or by)
        keys = [key if isinstance(key, tuple) else (key,) for key in channel]
        for key in (key for key in keys if len(key) != len(names)):
            raise DriftbandError(
                f"The channel's key {listing(key)} does not match the columns [{listing(names)}]. "
                "Say which columns choose the channel, with channel_by=."
            )
        return KeyedChannels(KeyIndex(names).as_frame(keys), tuple(channel.values()))
    return channels_in(to_polars(channel), channel_by or by)


def channels_in(table: pl.DataFrame, by: Sequence[str] = ()) -> KeyedChannels:
    """Read a table of channels, one for each value of those `by` columns that it has."""
    if table.is_empty():
        raise DriftbandError("The channel's table has no rows.")
    found = {name: column for name in by if (column := _find(table, name)) is not None}
    keys = pl.DataFrame([tidy(column).alias(name) for name, column in found.items()])
    table = table.drop(column.name for column in found.values())
    for column in keys:
        refuse_first(column, column.is_null(), "is a missing key. Fill it in.")
    groups, keys = number_rows(keys) if found else (np.zeros(table.height, np.uint32), keys)
    makers = _from_rates(table, groups) or _from_entries(table, groups)
    channels = []
    for group, (make, *arguments) in enumerate(makers):
        try:
            channels.append(make(*arguments))
        except DriftbandError as error:
            if isinstance(error, NoInformationError) and len(makers) > 1:
                channels.append(Channel.blind(*error.labels))
                continue
            place = (
                f"The channel for {describe_key(keys.row(group, named=True))}: " if found else ""
            )
            raise DriftbandError(f"{place}{error}") from None
    return KeyedChannels(keys, tuple(channels))


def _find(table: pl.DataFrame, *names: str) -> pl.Series | None:
    for name in names:
        with suppress(DriftbandError):
            return table[find_column(table.columns, name)]
    return None


def _filled(column: pl.Series) -> np.ndarray:
    refuse_first(column, column.is_null(), "is missing. Fill it in.")
    return column.to_numpy()


def _refuse_repeats(cells: np.ndarray) -> None:
    repeats = (~pl.Series(cells).is_first_distinct()).arg_true()
    if len(repeats):
        raise RowError(
            repeats[0],
            "this row describes the same channel as an earlier one. For a channel per key, "
            "track by the column that tells them apart.",
        )


def _from_rates(table: pl.DataFrame, groups: np.ndarray) -> list[tuple[Any, ...]] | None:
    for make, names in (
        (Channel.guess_slip, ("guess", "slip")),
        (Channel.sensitivity_specificity, ("sensitivity", "specificity")),
    ):
        ends = [_find(table, f"{name}_{end}", name) for name in names for end in ("low", "high")]
        if all(end is not None for end in ends):
            _refuse_repeats(groups)
            rates = np.column_stack([_filled(to_scores(end)) for end in ends if end is not None])
            return [(make, row[:2], row[2:]) for row in rates.tolist()]
    return None


def _from_entries(table: pl.DataFrame, groups: np.ndarray) -> list[tuple[Any, ...]]:
    signal, action = _find(table, *_SIGNAL), _find(table, *_ACTION)
    if signal is None or (action is None and table.width < 3):
        raise DriftbandError(
            f"A channel's table has the columns {_LAYOUTS}. This one has {listing(table.columns)}."
        )
    signals, counts = _labels(signal), _find(table, "count", "n")
    if action is not None and signals == [0, 1] and _find(table, "probability") is None:
        scores = _filled(to_scores(signal, strict=False))
        if (scores % 1).any():
            return _from_scores(scores, action, counts, groups)
    if action is None:
        entries = table.drop(signal.name)
        action = pl.Series("action", np.repeat(entries.columns, table.height))
        weights = np.concatenate([_filled(to_scores(column)) for column in entries])
        _refuse_repeats(groups * len(signals) + _positions(signal, signals))
        signal, groups = pl.concat([signal] * entries.width), np.tile(groups, entries.width)
    elif (chances := _find(table, "probability")) is not None:
        weights = _filled(to_scores(chances))
    else:
        weights = None
    actions = _labels(action)
    if weights is None and set(signals) <= set(actions):
        signals = actions
    shape = (groups.max() + 1, len(signals), len(actions))
    cells = np.ravel_multi_index(
        (groups, _positions(signal, signals), _positions(action, actions)), shape
    )
    if weights is not None:
        _refuse_repeats(cells)
        matrices = np.bincount(cells, weights, np.prod(shape)).reshape(shape)
        return [(Channel, matrix, signals, actions) for matrix in matrices]
    weights = None if counts is None else _filled(to_numbers(counts, whole=True))
    matrices = np.bincount(cells, weights, np.prod(shape)).reshape(shape)
    measured = partial(Channel.from_confusion, actions=actions, signals=signals)
    return [(measured, matrix.T) for matrix in matrices]


def _from_scores(
    scores: np.ndarray, action: pl.Series, counts: pl.Series | None, groups: np.ndarray
) -> list[tuple[Any, ...]]:
    actions = _labels(action)
    if len(actions) != 2:
        raise DriftbandError(
            f"Pairs with probabilities need two true actions, and these have {listing(actions)}."
        )
    cases = pl.DataFrame({"group": groups, "score": scores, "true": _positions(action, actions)})
    if counts is not None:
        cases = cases[
            np.arange(len(scores)).repeat(_filled(to_numbers(counts, whole=True)).astype(int))
        ]
    return [
        (Channel.from_scores, own["score"].to_numpy(), own["true"].to_numpy(), actions)
        for own in cases.sort("group").partition_by("group")
    ]


def _labels(column: pl.Series) -> list[Any]:
    labels = labels_in(column.unique(maintain_order=True))
    return list(direct_channel(column).actions) if len(labels) > 1 else labels


def _positions(column: pl.Series, labels: list[Any]) -> np.ndarray:
    codes = LabelCodes(tuple(labels))
    positions = label_codes(column, codes, f"is not one of the labels {listing(labels)}.")
    refuse_first(column, pl.Series(np.isnan(positions)), "is missing. Leave that row out.")
    return positions.astype(np.int64)
