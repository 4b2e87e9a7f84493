"""Columns of types that Polars, or the files that we write, cannot work with, in plainer ones."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import polars as pl

_PLAIN_TYPES = (str, int, float, date, time, timedelta, Decimal)
_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_lock = threading.Lock()
_allowing: list[str | None] = []  # the variable as each open block found it


@contextmanager
def allowing_any_zone() -> Iterator[None]:
    """Let Polars load times in a zone such as ``+05:30``, which `plain` then makes usable."""
    with _lock:
        _allowing.append(os.environ.get(_ANY_ZONE))
        os.environ[_ANY_ZONE] = "1"
    try:
        yield
    finally:
        with _lock:
            if (before := _allowing.pop()) is None:
                os.environ.pop(_ANY_ZONE, None)
            else:
                os.environ[_ANY_ZONE] = before


def plain(column: pl.Series) -> pl.Series:
    """A column with UTC for a zone that is only an offset, and with text for bytes and UUIDs."""
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        return column.dt.convert_time_zone("UTC")
    if dtype == pl.Binary:
        distinct = column.drop_nulls().unique()
        texts = pl.Series(list(map(bytes_as_text, distinct)), dtype=pl.String)
        return column.replace_strict(distinct, texts, default=None, return_dtype=pl.String)
    if dtype == pl.Object and all(isinstance(value, UUID | None) for value in column):
        return pl.Series(column.name, [value and str(value) for value in column], pl.String)
    return column


def plain_value(value: object) -> object:
    """One value in a type that a column holds and a file keeps. A UUID or a path becomes text."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, _PLAIN_TYPES):
        return value
    return bytes_as_text(value) if isinstance(value, bytes) else str(value)


def bytes_as_text(value: bytes) -> str:
    r"""Bytes as the text that they spell; or else as a UUID, if there are 16; or in hexadecimal.

    >>> [bytes_as_text(value) for value in (b"ann", b"\xff\x00", bytes(16))]
    ['ann', '0xff00', '00000000-0000-0000-0000-000000000000']
    """
    with suppress(UnicodeDecodeError):
        if (text := value.decode()).isprintable() and text == text.strip() != ".":
            return text
    return str(UUID(bytes=value)) if len(value) == 16 else f"0x{value.hex()}"
