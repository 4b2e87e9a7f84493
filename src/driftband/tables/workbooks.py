"""Read the table in a spreadsheet workbook."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_uppercase, digits
from typing import IO

import fastexcel
import polars as pl

from driftband.core.labels import loose_name
from driftband.errors import DriftbandError, counted, listing
from driftband.tables.layout import HEADER_ROWS, Header, count_named, find_header, trimmed
from driftband.tables.rows import keep_data_rows
from driftband.tables.source import Source, Span, first_line
from driftband.tables.unpacking import Input, check_unpacked_size

MOST_CELLS = 100_000_000
FREE_CELLS = 5_000_000
MOST_CELLS_PER_VALUE = 100

# The place of a cell that is not empty; and of a row whose cells have none of their own.
_CELL = r"""\sr=["'][A-Z]+[0-9]+["'](?:[^>]*[^/>])?>"""
_ROW = r"""\sr=["'][0-9]+["'][^>]*>\s*<(?:\w+:)?c(?:\s+[st]=[^\s/>]+)*>"""


@dataclass(frozen=True)
class _Sheet:
    name: str
    cells: pl.DataFrame
    header: Header

    @property
    def body(self) -> pl.DataFrame:
        return self.cells.slice(self.header.row + 1)


def read_workbook_header(
    file: Input, columns: Sequence[str] | None, sheet: str | int | None
) -> list[str]:
    return list(_best_sheet(file, _load_sheets(file, columns, sheet), columns).header.positions)


def read_workbook(file: Input, columns: Sequence[str] | None, sheet: str | int | None) -> Source:
    """One sheet's table as text: a cell's type is its own, and only text holds all of them."""
    sheets = _load_sheets(file, columns, sheet)
    best = _best_sheet(file, sheets, columns)
    place = f"{file.name}, sheet {best.name!r}"
    selected = best.header.select(columns, file=place)
    span = Span(f"{place}, row", best.header.row + 2)
    source = keep_data_rows(best.body, span, best.header, selected, at_end=True)
    unread = {
        f"on the sheet {other.name!r}, as only {best.name!r} is read": other.body.height
        for other in sheets
        if other is not best and count_named(other.header.cells, list(selected)) == len(selected)
    }
    frame = pl.DataFrame([_without_midnight(column) for column in source.frame])
    return replace(source, frame=frame, skipped=source.skipped | unread)


def _best_sheet(file: Input, sheets: list[_Sheet], columns: Sequence[str] | None) -> _Sheet:
    """The longest of the sheets that name the most `columns`."""
    if not sheets:
        raise DriftbandError(f"{file.name} is empty. Export it again.")
    return max(
        sheets, key=lambda sheet: (count_named(sheet.header.cells, columns), len(sheet.body))
    )


def _load_sheets(
    file: Input, columns: Sequence[str] | None, chosen: str | int | None
) -> list[_Sheet]:
    """The `chosen` sheet, or else all that are visible. Empty ones are left out."""
    sheets = []
    with file.unpacked_path() as path:
        try:
            _check_parts(file.name, path)
            # Given a path, the library would trust its extension.
            book = fastexcel.read_excel(Path(path).read_bytes())
            names = book.sheet_names
            for name in names if chosen is None else [_find_sheet(file, names, chosen)]:
                sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
                if (chosen is None and sheet.visible != "visible") or not sheet.width:
                    continue
                cells = trimmed(sheet.to_polars())
                cells.columns = [str(position) for position in range(cells.width)]
                if header := find_header(cells.head(HEADER_ROWS).fill_null("").rows(), columns):
                    sheets.append(_Sheet(name, cells, header))
        except (DriftbandError, MemoryError):
            raise
        except Exception as error:  # Damage in a ZIP file surfaces as almost any type of error.
            raise DriftbandError(
                f"{file.name} is not a workbook that can be read ({first_line(error)}). "
                "Copy it again, remove any password, or save it again."
            ) from None
    return sheets


def _find_sheet(file: Input, names: list[str], chosen: str | int) -> str:
    """A sheet by its name or, if none has that name, by its number from 1."""
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    found = (numbered | {loose_name(name): name for name in names}).get(loose_name(chosen))
    if found is None:
        raise DriftbandError(
            f"{file.name} has no sheet {chosen!r}. Give --sheet (sheet= in Python) one of "
            f"{listing(names)}, or its number from 1."
        )
    return found


def _check_parts(name: str, path: str) -> None:
    """Verify the checksums, which the library does not, and refuse what would exhaust memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as book:
        parts = book.infolist()
        check_unpacked_size(
            name,
            packed=sum(part.compress_size for part in parts),
            unpacked=sum(part.file_size for part in parts),
        )
        for part in parts:
            with book.open(part) as content:
                letters, height, values = _extent(content)
            # The empty cells up to the last value take memory too.
            width = sum(26**at * (ord(letter) - 64) for at, letter in enumerate(letters[::-1]))
            most = min(max(FREE_CELLS, MOST_CELLS_PER_VALUE * values), MOST_CELLS)
            if width * height > most:
                raise DriftbandError(
                    f"{name} has a sheet that reaches cell {letters}{height}; the limit "
                    f"for {counted(values, 'value')} is {most:,} cells. Delete stray cells, "
                    "or save it as CSV."
                )


def _extent(part: IO[bytes]) -> tuple[str, int, int]:
    """The last column and row with a value, and the number of values. It reads all of `part`."""
    columns, height, values, rest = {"A"}, 0, 0, b""
    while data := part.read(1 << 22):
        text, mark, rest = (rest[-4096:] + data).rpartition(b"<")
        rest = mark + rest
        xml = pl.Series([text.decode(errors="ignore")])
        tags = xml.str.extract_all(f"{_CELL}|{_ROW}")[0]
        places = tags.str.slice(4).str.replace_many(["'"], ['"']).str.splitn('"', 2).struct[0]
        columns |= set(places.str.strip_chars_end(digits).unique())
        rows = places.str.strip_chars_start(ascii_uppercase).cast(pl.Int64)
        height, values = max(height, rows.max() or 0), values + len(tags)
    return max(columns, key=lambda letters: (len(letters), letters)), height, values


def _without_midnight(column: pl.Series) -> pl.Series:
    """A workbook stores a date as its midnight."""
    if column.str.contains(r"^\d{4}-\d\d-\d\d 00:00:00$").all():
        return column.str.head(10)
    return column
