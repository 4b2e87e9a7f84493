"""Number the distinct keys of a table, and remember the numbers from one table to the next."""

from itertools import count
from typing import Any

import numpy as np
import polars as pl

from driftband.core import buffers, threads
from driftband.core.batch import take, writable
from driftband.core.labels import BLANK_KEYS, NO_BREAK_SPACE
from driftband.errors import DriftbandError
from driftband.kernels.runtime.grouping import number_keys
from driftband.tables.values import is_text

_CACHED_ROWS = 1 << 15
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def number_rows(
    frame: pl.DataFrame, known: pl.DataFrame | None = None
) -> tuple[np.ndarray, pl.DataFrame]:
    """Number equal rows alike, in order of first appearance and after the `known` ones.

    Returns each row's number and all the distinct rows.
    """
    pieces = threads.parts(frame.height)
    ids = buffers.empty(frame.height, np.uint32)
    distinct = [frame] * len(pieces)

    def number(i: int, part: slice) -> None:
        distinct[i] = _number(frame[part], ids[part])

    threads.each(number, pieces)
    groups = distinct if known is None else [known, *distinct]
    if len(groups) == 1:
        return ids, groups[0]
    merged = pl.concat(groups, rechunk=True)
    renumbered = np.empty(merged.height, np.uint32)
    everything = _number(merged, renumbered)
    starts = np.cumsum([0, *map(len, groups)])[-len(pieces) - 1 :]
    for i, part in enumerate(pieces):
        if starts[i]:
            take(renumbered[starts[i] :], ids[part], ids[part])
    return ids, everything


def _number(frame: pl.DataFrame, ids: np.ndarray) -> pl.DataFrame:
    column = frame.to_series().to_physical()
    if frame.width == 1 and _fits_64_bits(column.dtype) and not column.has_nulls():
        wide = column if column.dtype == pl.UInt64 else column.cast(pl.Int64)
        return frame[_first_rows(wide.to_numpy().view(np.uint64), ids)]
    for seed in count(step=2):
        hashes, checks = buffers.empty((2, len(ids)), np.uint64)
        for start in range(0, len(ids), _CACHED_ROWS):  # long strings are then fetched only once
            rows = slice(start, start + _CACHED_ROWS)
            hash_of = column[rows].hash if frame.width == 1 else frame[rows].hash_rows
            hashes[rows], checks[rows] = hash_of(seed).to_numpy(), hash_of(seed + 1).to_numpy()
        firsts = _first_rows(hashes, ids)
        # Two keys may share one hash, however rarely, but not two.
        if len(firsts) == len(ids) or np.array_equal(checks, take(checks[firsts], ids)):
            break
    return frame[firsts]


def _fits_64_bits(dtype: pl.DataType) -> bool:
    return dtype == pl.Boolean or (dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128))


def _first_rows(keys: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Fill in `ids`, and return the row at which each first appears."""
    keys, firsts = writable(keys), np.empty(len(keys), np.uint32)
    span = int(np.ptp(keys)) + 1 if len(keys) and np.ptp(keys[:100]) < 4 * len(keys) else 2**64
    row, known, bits = 0, 0, 12
    while row < len(keys):
        if span <= 4 * len(keys):  # keys this dense are their own slots
            size, room, hashing = 1 << span.bit_length(), span + 1, (np.uint64(1), np.uint64(0))
        else:
            size, room, hashing = 1 << bits, 1 << bits - 2, (_GOLDEN, np.uint64(64 - bits))
        table = (*hashing, np.zeros(size, np.uint32), np.empty(room, np.uint64))
        number_keys(keys[firsts[:known]], *table, *np.empty((2, known), np.uint32), 0, 0)
        row, known = number_keys(keys, *table, ids, firsts, row, known)
        bits += 2 if 2 * known < row else 4
    return firsts[:known]


def comparable(first: pl.DataFrame, second: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Two tables of keys in common types, so that 7, 7.0 and "7" are one key."""
    pairs = [_alike(a, second[a.name]) for a in first]
    return pl.DataFrame([a for a, _ in pairs]), pl.DataFrame([b for _, b in pairs])


def _alike(first: pl.Series, second: pl.Series) -> tuple[pl.Series, pl.Series]:
    if first.dtype == second.dtype:
        return first, second
    first, second = _whole(first), _whole(second)
    common = (
        pl.concat(
            [first.clear().to_frame(), second.clear().to_frame()], how="vertical_relaxed"
        ).dtypes[0]
        if not (is_text(first) or is_text(second))
        else pl.String
    )
    return first.cast(common), second.cast(common)


def _whole(keys: pl.Series) -> pl.Series:
    """pandas turns a column of integers into floats as soon as one is missing."""
    if keys.dtype.is_float() and ((keys % 1 == 0) & (keys.abs() < 2**63)).all():
        return keys.cast(pl.Int64)
    return keys


def tidy(names: pl.Series) -> pl.Series:
    """Keys without the differences that nobody can see, and with null for a blank.

    This is `key_text` for a column, which keeps its type unless it is text that changes.
    """
    if names.dtype.is_nested() or names.dtype == pl.Object:
        raise DriftbandError(
            f"Column {names.name!r} holds {names.dtype}; keys are text, numbers or dates."
        )
    if not is_text(names):
        return names.fill_nan(None) if names.dtype.is_float() else names
    text = names.cast(pl.String)
    tidied = text.str.strip_chars().str.replace_all(NO_BREAK_SPACE, " ", literal=True)
    tidied = tidied.set(tidied.is_in(BLANK_KEYS), None)
    return names if tidied.equals(text) else tidied


def as_text(names: pl.Series) -> pl.Series:
    """Keys as text, so that 7, 7.0 and ``"7"`` match, and ``"007"`` does not."""
    text = names.cast(pl.String)
    return text.str.strip_suffix(".0") if names.dtype.is_float() else text


def sorted_names(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """A column's distinct keys, sorted, and each row's place among them, or -1 if it is blank.

    >>> names, places = sorted_names(pl.Series(["bo", "ann ", ".", "ann"]))
    >>> names.to_list(), places.tolist()
    (['ann', 'bo'], [1, 0, -1, 0])
    """
    tidy(column.clear())
    ids, spellings = number_rows(column.to_frame())
    names = tidy(spellings.to_series())
    names = names.cast(pl.String) if is_text(names) or names.dtype == pl.Null else names
    places = (names.rank("dense").cast(pl.Int32) - 1).fill_null(-1).to_numpy()
    return names.drop_nulls().unique().sort(), take(writable(places), ids)


class KeyIndex:
    """The keys seen so far. A key's number is its row in `frame`."""

    def __init__(self, names: tuple[str, ...], frame: pl.DataFrame | None = None) -> None:
        self.names = names
        self._frame = frame
        self._added: list[tuple[Any, ...]] = []
        self._numbers: dict[tuple[str, ...], int] | None = None
        self.found: dict[Any, int] = {}  # keys as callers spell them, once looked up

    @property
    def frame(self) -> pl.DataFrame | None:
        """All keys, or None if there are none yet."""
        if self._added:
            added = self.as_frame(self._added)
            both = [added] if self._frame is None else comparable(self._frame, added)
            self._frame, self._added = pl.concat(both), []
        return self._frame

    def as_frame(self, keys: list[tuple[Any, ...]]) -> pl.DataFrame:
        """Some keys as a table."""
        columns = zip(self.names, zip(*keys, strict=True), strict=True)
        return pl.DataFrame({name: list(values) for name, values in columns}, strict=False)

    def extended(self, keys: pl.DataFrame) -> tuple[np.ndarray, "KeyIndex"]:
        """Each row's number, and a new index that also has the new keys."""
        for column in keys:
            if column.dtype.is_nested() or column.dtype == pl.Object:
                raise DriftbandError(
                    f"Column {column.name!r} holds {column.dtype}; keys are text, numbers or dates."
                )
        known = self.frame
        if known is not None:
            known, keys = comparable(known, keys)
        ids, everything = number_rows(keys, known)
        return ids, KeyIndex(self.names, everything)

    def find(self, key: tuple[Any, ...]) -> int | None:
        """A key's number, if it has one."""
        if self._numbers is None:
            rows = () if self.frame is None else self.frame.iter_rows()
            self._numbers = {_as_text(row): i for i, row in enumerate(rows)}
        return self._numbers.get(_as_text(key))

    def add(self, key: tuple[Any, ...]) -> None:
        """Give the next number to a key that `find` did not find."""
        assert self._numbers is not None
        self._numbers[_as_text(key)] = len(self._numbers)
        self._added.append(tuple(k.item() if isinstance(k, np.generic) else k for k in key))


def _as_text(key: tuple[Any, ...]) -> tuple[str, ...]:
    return tuple([str(int(k) if isinstance(k, float) and k.is_integer() else k) for k in key])
