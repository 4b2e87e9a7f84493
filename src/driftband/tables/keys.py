"""Number the distinct keys of a table, and remember the numbers from one table to the next."""

from collections.abc import Hashable
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from driftband.core import buffers, threads
from driftband.core.batch import take, writable
from driftband.core.labels import BLANK_KEYS, NO_BREAK_SPACE, WHOLE_AS_FLOAT, key_text
from driftband.errors import DriftbandError, listing
from driftband.kernels.runtime.grouping import number_keys
from driftband.tables.foreign_types import plain, plain_value
from driftband.tables.values import is_text

_FEW = 64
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
    if is_text(first) or is_text(second):
        return first.cast(pl.String), second.cast(pl.String)
    empty = first.clear().to_frame(), second.clear().to_frame()
    common = pl.concat(empty, how="vertical_relaxed").dtypes[0]
    return first.cast(common), second.cast(common)


def _whole(keys: pl.Series) -> pl.Series:
    """pandas turns a column of integers into floats as soon as one is missing."""
    if keys.dtype.is_float() and ((keys % 1 == 0) & (keys.abs() < 2**63)).all():
        return keys.cast(pl.Int64)
    return keys


def _has_categories(keys: pl.DataFrame) -> bool:
    return any(is_text(column) and column.dtype != pl.String for column in keys)


def _check_type(names: pl.Series) -> None:
    if names.dtype.is_nested() or names.dtype == pl.Object:
        raise DriftbandError(
            f"Column {names.name!r} holds {names.dtype}; keys are text, numbers or dates."
        )


def tidy(names: pl.Series) -> pl.Series:
    """Keys without the differences that nobody can see, and with null for a blank.

    This is `key_text` for a column, which keeps its type unless it is text that changes. Of
    ``"7"`` and ``"7.0"``, the spelling that comes first stands for both.
    """
    if not is_text(names):
        return names.fill_nan(None) if names.dtype.is_float() else names
    text = names.cast(pl.String)
    tidied = text.str.strip_chars().str.replace_all(NO_BREAK_SPACE, " ", literal=True)
    tidied = tidied.set(tidied.is_in(BLANK_KEYS), None)
    if tidied.str.ends_with(".0").any():
        both = pl.DataFrame({"spelling": tidied, "key": as_text(tidied)})
        tidied = both.select(pl.first("spelling").over("key").alias(names.name)).to_series()
    return names if tidied.equals(text) else tidied


def as_text(names: pl.Series) -> pl.Series:
    """Keys as text, so that 7, 7.0 and ``"7"`` match, and ``"007"`` does not."""
    return names.cast(pl.String).str.replace(WHOLE_AS_FLOAT, "$1")


def sorted_names(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """A column's distinct keys, sorted, and each row's place among them, or -1 if it is blank.

    >>> names, places = sorted_names(pl.Series(["bo", "ann ", ".", "ann"]))
    >>> names.to_list(), places.tolist()
    (['ann', 'bo'], [1, 0, -1, 0])
    """
    _check_type(column)
    ids, spellings = number_rows(column.to_frame())
    names = tidy(spellings.to_series())
    names = names.cast(pl.String) if is_text(names) or names.dtype == pl.Null else names
    places = (names.rank("dense").cast(pl.Int32) - 1).fill_null(-1).to_numpy()
    return names.drop_nulls().unique().sort(), take(writable(places), ids)


class KeyIndex:
    """The keys seen so far. A key's number is its row in `frame`."""

    def __init__(self, names: tuple[str, ...], frame: pl.DataFrame | None = None) -> None:
        self.names = names
        self._frame = (
            pl.DataFrame(schema=dict.fromkeys(names, pl.String)) if frame is None else frame
        )
        if pl.Binary in self._frame.dtypes:  # as an earlier release saved them
            self._frame = pl.DataFrame(list(map(plain, self._frame)))
        self._numbers: dict[tuple[str | None, ...], int] | None = None
        self._added: dict[tuple[str | None, ...], tuple[int, tuple[Any, ...]]] = {}

    def __len__(self) -> int:
        return self._frame.height + len(self._added)

    @property
    def frame(self) -> pl.DataFrame:
        """All keys."""
        if not (self._added and self.names):
            return self._frame
        added = self.as_frame([key for _, key in self._added.values()])
        return pl.concat(comparable(self._frame, added)) if self._frame.height else added

    def as_frame(self, keys: list[tuple[Any, ...]]) -> pl.DataFrame:
        """Some keys as a table."""
        columns = zip(self.names, zip(*keys, strict=True), strict=True)
        return pl.DataFrame(
            [tidy(pl.Series(name, values, strict=False)) for name, values in columns]
        )

    def extended(self, keys: pl.DataFrame) -> tuple[np.ndarray | None, "KeyIndex", pl.DataFrame]:
        """Each row's number, an index that also has the new keys, and the rows' `tidy` keys."""
        for column in keys:
            _check_type(column)
        if not keys.height:
            return None, self, keys
        are_few = _FEW * keys.height < len(self)
        if are_few and keys.schema == self.frame.schema and not _has_categories(keys):
            return self._extended_by_few(keys)
        return self._numbered(keys)

    def _numbered(self, keys: pl.DataFrame) -> tuple[np.ndarray, "KeyIndex", pl.DataFrame]:
        known, alike = comparable(self.frame, keys) if len(self) else (None, keys)
        ids, everything = number_rows(alike, known)
        if all(kind.is_integer() for kind in everything.dtypes):
            return ids, KeyIndex(self.names, everything), keys
        old, new = everything[: len(self)], everything[len(self) :]
        tidied = pl.DataFrame([tidy(column)[len(self) :] for column in everything])
        if tidied.equals(new):
            return ids, KeyIndex(self.names, everything), keys
        return self._numbered(pl.concat([old.cast(tidied.schema), tidied])[ids])

    def _extended_by_few(self, keys: pl.DataFrame) -> tuple[np.ndarray, "KeyIndex", pl.DataFrame]:
        """`extended`, without numbering again the known keys that these cannot be."""
        known, wanted = self.frame, keys.to_series()
        if wanted.dtype == pl.String:
            text = as_text(tidy(wanted))
            wanted = pl.concat([wanted, text, text + ".0"])
        numbers = known.to_series().is_in(wanted.implode()).arg_true().to_numpy()
        near = KeyIndex(self.names, known[numbers])
        ids, more, keys = near._numbered(keys)
        numbers = np.r_[numbers, np.arange(len(more) - len(near), dtype=np.uint32) + len(self)]
        whole = known.vstack(more.frame[len(near) :]) if len(more) > len(near) else known
        whole = whole.rechunk() if whole.n_chunks() > _FEW else whole
        return numbers[ids], KeyIndex(self.names, whole), keys

    def as_tuple(self, key: Any) -> tuple[Any, ...]:
        """A single event's key, with a plain value for each name."""
        values = key if isinstance(key, tuple | list) else () if key is None else (key,)
        is_sound = all(isinstance(k, Hashable) and key_text(k) is not None for k in values)
        if len(values) != len(self.names) or not is_sound:
            raise DriftbandError(
                f"A key has a value for each of [{listing(self.names)}], unlike {key!r}."
            )
        return tuple(map(plain_value, values))

    def find(self, key: tuple[Any, ...]) -> int | None:
        """A key's number, if it has one."""
        if self._numbers is None:
            rows = reversed(list(enumerate(self._frame.iter_rows())))
            self._numbers = {tuple(map(key_text, row)): number for number, row in rows}
        text = tuple(map(key_text, key))
        return self._added[text][0] if text in self._added else self._numbers.get(text)

    def add(self, key: tuple[Any, ...]) -> None:
        """Give the next number to a key that `find` did not find."""
        self._added[tuple(map(key_text, key))] = len(self), key

    def keep_first(self, count: int) -> None:
        """Take back what `add` has given beyond this many keys."""
        while self._added and len(self) > count:
            self._added.popitem()
