"""Find the table in a grid of text: its header under any title, and its rows above any footer."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import polars as pl

from driftband.core.labels import loose_name
from driftband.errors import DriftbandError
from driftband.tables.frames import match_columns
from driftband.tables.source import Source, Span

MOST_COLUMNS = 20_000
HEADER_ROWS = 100  # how far down a header is looked for
_FOOTER_ROWS = 20

_NUMERIC = re.compile(r"[+-]?\d[\d.,:/ -]*")
_TOTAL = re.compile(r"((grand )?totals?|totale|totaal|summe|gesamt|gesamtergebnis):?")
_REMARK = re.compile(r"`{3}|#.*|.*[^\W\d].*\s.*|.*\s.*[^\W\d].*")
_PADDING = " \t\r\n\0\u00a0\u3000\ufeff"

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    """A header row: its `cells`, its place among the rows, and the position of each column."""

    row: int
    cells: list[str]
    positions: dict[str, int]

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
    cells = [cell.strip(_PADDING) for cell in rows[best]]
    return Header(best, cells, _positions(cells, rows[best + 1 :]))


def _has_number(row: Row) -> bool:
    return any(_NUMERIC.fullmatch(cell.strip()) for cell in row)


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


def trimmed(cells: pl.DataFrame, *, normalize: bool = True) -> pl.DataFrame:
    """Text without outer spaces, with null for a blank, and with each accent spelled one way."""
    text = pl.all().str.strip_chars(_PADDING)
    return cells.select(text.str.normalize("NFC") if normalize else text).select(
        pl.when(pl.all() != "").then(pl.all())
    )


def keep_data_rows(
    cells: pl.DataFrame, span: Span, header: Header, selected: dict[str, int], *, at_end: bool
) -> Source:
    """Drop and count empty rows, repeats of the header and, `at_end` of a file, a footer.

    The columns of `cells` are named by their position. It has all of them if any row may be
    dropped; see `may_drop_rows`.
    """
    frame = pl.DataFrame([cells[str(at)].alias(name) for name, at in selected.items()])
    if not (at_end or may_drop_rows(cells, header)):
        return Source(frame, (span,))
    empty = cells.select(pl.all_horizontal(pl.all().is_null())).to_series()
    repeated = _repeats_header(cells, header) & (len(header.positions) > 1)
    footer_start = _footer_start(cells) if at_end else cells.height
    index = pl.int_range(cells.height, eager=True)
    footer = (index >= footer_start) & ~empty & ~repeated
    dropped = {"empty row": empty, "repeated header": repeated, "total or footer": footer}
    skipped = {reason: int(rows.sum()) for reason, rows in dropped.items() if rows.any()}
    if not skipped:
        return Source(frame, (span,))
    kept = ~(empty | repeated | footer)
    numbers = index + span.numbers if isinstance(span.numbers, int) else span.numbers
    return Source(frame.filter(kept), (Span(span.prefix, numbers.filter(kept)),), skipped)


def may_drop_rows(cells: pl.DataFrame, header: Header) -> bool:
    """Whether these columns leave open that a row is empty or repeats the header."""
    first = cells.to_series()
    if first.has_nulls() and cells.select(pl.all_horizontal(pl.all().is_null()).any()).item():
        return True
    return (first == header.cells[int(first.name)]).any()


def _repeats_header(cells: pl.DataFrame, header: Header) -> pl.Series:
    same = (pl.col(str(at)).eq_missing(header.cells[at] or None) for at in range(cells.width))
    return cells.select(pl.all_horizontal(same)).to_series()


def _footer_start(cells: pl.DataFrame) -> int:
    """The first of the last rows that are totals or remarks."""
    if cells.width == 1:
        return cells.height - (cells.height > 0 and cells.item(-1, 0) == "```")
    start = _labelled_tail(cells, remarks=True)
    if start == cells.height:
        return start
    only_first = pl.first().is_not_null() & pl.all_horizontal(pl.exclude("0").is_null())
    if cells.head(start).select(only_first.any()).item():  # Data rows look like remarks here.
        return _labelled_tail(cells, remarks=False)
    return start


def _labelled_tail(cells: pl.DataFrame, *, remarks: bool) -> int:
    """Walk up past empty rows and those that start with a label which no other row has."""
    start = cells.height
    for row in reversed(cells.tail(_FOOTER_ROWS).rows()):
        values = [value for value in row if value is not None]
        if values:
            label = loose_name(values[0][:200])
            total = _TOTAL.fullmatch(label) and all(map(_NUMERIC.match, values[1:]))
            remark = remarks and len(values) == 1 and row[0] and _REMARK.fullmatch(label)
            column = cells.to_series(row.index(values[0]))
            if not (total or remark) or (column == values[0]).sum() > 1:
                break
        start -= 1
    return start
