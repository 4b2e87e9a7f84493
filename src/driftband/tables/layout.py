"""Find the table in a grid of text: its header, under any title."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import median_low
from unicodedata import normalize

import polars as pl

from driftband.core.labels import loose_name
from driftband.errors import DriftbandError
from driftband.tables.frames import match_columns
from driftband.tables.units import units_rows

MOST_COLUMNS = 20_000
HEADER_ROWS = 100  # how far down a header is looked for

NUMERIC = re.compile(r"[+-]?\d[\d.,:/ -]*")
_PADDING = " \t\r\n\0\u00a0\u3000\ufeff"

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    """A header row: its `cells`, its place among the rows, and the position of each column.

    `units` are the rows under it that describe the columns, each as wide as `cells`.
    """

    row: int
    cells: list[str]
    positions: dict[str, int]
    units: list[Row]

    def select(self, columns: Sequence[str] | None, *, file: str) -> dict[str, int]:
        """The position of each wanted column, by the caller's spelling."""
        found = columns_in(file, list(self.positions), columns)
        return {asked: self.positions[name] for asked, name in found.items()}


def columns_in(file: str, names: Sequence[str], wanted: Sequence[str] | None) -> dict[str, str]:
    """`match_columns`, with the file named in any error."""
    check_width(file, len(names))
    try:
        return match_columns(names, wanted)
    except DriftbandError as error:
        raise DriftbandError(f"{file}: {error}") from None


def check_width(file: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise DriftbandError(
            f"{file} has {columns:,} columns; the limit is {MOST_COLUMNS:,}. "
            "Save it with one row per event, or with fewer columns."
        )


def count_named(row: Row, wanted: Sequence[str] | None) -> int:
    """How many of the wanted columns a row names."""
    return len(set(map(loose_name, wanted)) & set(map(loose_name, row))) if wanted else 0


def find_header(rows: Sequence[Row], wanted: Sequence[str] | None) -> Header | None:
    """The header among a grid's first rows, or None if all are empty.

    It is the first row as full as the usual one, unless another names more `wanted` columns.
    """
    filled = [sum(bool(cell.strip(_PADDING)) for cell in row) for row in rows]
    if not any(filled):
        return None
    best = _first_full_row(rows, filled)
    most = count_named(rows[best], wanted)
    for index, row in enumerate(rows):
        if most == len(set(map(loose_name, wanted or ()))):
            break
        named = count_named(row, wanted)
        if named > most and not _is_data(rows, index, wanted):
            best, most = index, named
    cells, *below = ([cell.strip(_PADDING) for cell in row] for row in rows[best:])
    units: list[Row] = [
        [normalize("NFC", cell) for cell in (*row, *[""] * len(cells))][: len(cells)]
        for row in units_rows(takewhile(cells.__ne__, below))
    ]
    return Header(best, cells, _positions(cells, below), units)


def _has_number(row: Row) -> bool:
    return any(NUMERIC.fullmatch(cell.strip()) for cell in row)


def _first_full_row(rows: Sequence[Row], filled: list[int]) -> int:
    used = [index for index, count in enumerate(filled) if count]
    usual = median_low(filled[index] for index in used[len(used) // 2 :])
    # A short table between a title and a footer may be outnumbered by them.
    usual = max(usual, min(2, max(filled)))

    def is_full(index: int) -> bool:
        label = rows[index][0].strip()
        # pandas and R leave the first column unnamed; "Exported:" starts a line of details.
        return filled[index] + (not label) >= usual and not label.endswith(":")

    first = next(filter(is_full, used), used[0])
    above = first - 1
    if (
        above in used
        and _has_number(rows[first])
        and not _has_number(rows[above])
        and (filled[above] > 1 or usual <= 2)
    ):
        return above
    return first


def _is_data(rows: Sequence[Row], index: int, wanted: Sequence[str] | None) -> bool:
    """Whether a row holds a column's name only as a value, as ``correct`` often is."""
    row = rows[index]
    named = count_named(row, wanted)
    if any(other != row and count_named(other, wanted) >= named for other in rows):
        return True
    under_gap = index == 0 or not "".join(rows[index - 1]).strip()
    over_numbers = any(map(_has_number, rows[index + 1 : index + 2]))
    return named == 1 and (_has_number(row) or not (under_gap or over_numbers))


def _positions(cells: list[str], below: Sequence[Row]) -> dict[str, int]:
    """Name each column apart. One with neither a name nor values is no column."""
    positions: dict[str, int] = {}
    taken = set(cells)
    seen: Counter[str] = Counter()
    for position, cell in enumerate(cells):
        if not cell and not any("".join(row[position : position + 1]).strip() for row in below):
            continue
        base = cell or f"column {position + 1}"
        seen[base] += 1
        name = base
        while name in positions or (name != cell and name in taken):
            name = f"{base}#{seen[base]}"
            seen[base] += name in positions or name in taken
        positions[name] = position
    return positions


def trimmed(cells: pl.DataFrame, *, accents: bool = True) -> pl.DataFrame:
    """Text without outer spaces, with null for a blank, and with each accent spelled one way."""
    text = pl.all().str.strip_chars(_PADDING)
    return cells.select(text.str.normalize("NFC") if accents else text).select(
        pl.when(pl.all() != "").then(pl.all())
    )
