"""Read CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from statistics import mode

import polars as pl

from driftband.errors import DriftbandError
from driftband.tables.layout import HEADER_ROWS, Header, check_width, find_header, trimmed
from driftband.tables.rows import keep_data_rows, may_drop_rows
from driftband.tables.source import Source, Span
from driftband.tables.stray_quotes import RECORD, swallowing_record
from driftband.tables.text_blocks import LONGEST_LINE, Block

# What a spreadsheet would run. Writing puts an apostrophe before it, and reading takes that off.
FORMULA = r"'*[=+\-@\t\r]"

_DEFUSED = re.compile(f"^'({FORMULA})")
_SEPARATORS = "\t;,|"
_NO_SEPARATOR = "\x1f"
_HEAD_BYTES = 200_000
_MOST_CELLS = 100_000_000  # in a block; full rows cannot reach it, as each cell takes a byte


def read_delimited(
    name: str, first: Block, later: Iterable[Block], columns: Sequence[str] | None
) -> Iterator[Source]:
    """The rows of each block in turn."""
    header, separator, lines = locate_header(name, first, columns)
    selected = header.select(columns, file=name)
    body = replace(first, text=b"".join(first.text.split(b"\n", lines)[lines:]))
    line = lines + 1
    for block in chain([body], later):
        parser = _BlockParser(name, block, line, separator, len(header.cells))
        cells = parser.parse(range(len(header.cells)) if block.last else selected.values())
        if cells.width < len(header.cells) and may_drop_rows(cells, header):
            cells = parser.parse(range(len(header.cells)))
        span = Span(f"{name}, line", parser.lines)
        source = keep_data_rows(cells, span, header, selected, at_end=block.last)
        yield replace(source, done=block.done)
        line += parser.line_count


def locate_header(
    name: str, block: Block, columns: Sequence[str] | None
) -> tuple[Header, str, int]:
    """The header, its separator, and the number of lines up to its end."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    head = block.text[: block.text.find(b"\n", _HEAD_BYTES) + 1 or None].decode()
    records = [match[0] for match in islice(RECORD.finditer(head), HEADER_ROWS)]
    # Words say nothing of the separator, and without them most rows are one entry in the cache.
    separators = [_sniff(re.sub(r"\w+", "x", record[:2000])) for record in records]
    rows = list(map(_cells, records, separators))
    # A header's own words may hold a tab or a semicolon. The usual separator shows it, by giving
    # the usual number of cells.
    usual, width = mode(zip(separators, map(len, rows), strict=True)) if rows else ("", 0)
    for index, record in enumerate(records):
        if len(rows[index]) < width and len(cells := _cells(record, usual)) == width:
            rows[index], separators[index] = cells, usual
        check_width(name, len(rows[index]))
    header = find_header(rows, columns)
    if header is None:
        raise DriftbandError(f"{name} is empty. Export it again.")
    return header, separators[header.row], "".join(records[: header.row + 1]).count("\n")


def _cells(record: str, separator: str) -> list[str]:
    row = next(csv.reader(io.StringIO(record), delimiter=separator, skipinitialspace=True))
    # A first line such as "sep=;" is a note to Excel.
    return [] if row[:1] == ["sep="] else [_DEFUSED.sub(r"\1", cell) for cell in row]


@lru_cache
def _sniff(record: str) -> str:
    """One record's separator: a title, a header and a row of decimal commas may each differ."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(record, _SEPARATORS).delimiter
    except csv.Error:
        return _NO_SEPARATOR


class _BlockParser:
    """Parses one block into columns named by their position, and notes each row's line."""

    def __init__(self, name: str, block: Block, line: int, separator: str, width: int) -> None:
        self._name, self._block, self._separator, self._width = name, block, separator, width
        self._first_line = line
        self._quoted = b'"' in block.text
        self.lines: int | pl.Series = line
        self.line_count = 0
        if width * len(block.text) > _MOST_CELLS and width * block.text.count(b"\n") > _MOST_CELLS:
            raise DriftbandError(
                f"{name}: most lines from {line} on have far fewer cells than the header's "
                f"{width:,}. Remove the empty lines or the unused columns."
            )

    def parse(self, positions: Iterable[int]) -> pl.DataFrame:
        text = self._block.text
        # One column more than the header's shows the rows that overflow it.
        kept = sorted({*positions, self._width})
        cells = self._parse_standard(kept)
        if cells is None:
            cells = self._parse_loose(kept)
        if isinstance(self.lines, pl.Series):
            self._refuse_swallowed_rows(self.lines)
        overflow = cells.to_series(-1)
        if overflow.null_count() < cells.height:
            self._refuse_overflow(overflow)
        cells = cells.drop(overflow.name)
        if self._may_be_padded(cells):
            cells = trimmed(cells, accents=not text.isascii())
        if b"'" in text:
            cells = cells.select(pl.all().str.replace(_DEFUSED.pattern, "$1"))
        return cells

    def _may_be_padded(self, cells: pl.DataFrame) -> bool:
        """Trimming takes longer than parsing, and a clean file can be spared it."""
        text = self._block.text
        unusual = b"\0" in text or (self._separator != "\t" and b"\t" in text)
        if unusual or not text.isascii() or self.line_count != cells.height:
            return True
        if not (self._quoted or b" " in text):
            return False
        cell = pl.all()
        padded = cell.str.starts_with(" ") | cell.str.ends_with(" ") | (cell == "")
        return any(cells.select(padded.any()).row(0))

    def _parse_standard(self, kept: list[int]) -> pl.DataFrame | None:
        """The cells, or None if quotes stand where the CSV standard has none."""
        text = self._block.text
        if self._quoted and f'{self._separator} "'.encode() in text:
            return None
        names = self._separator.join(map(str, range(self._width + 1))) + "\n"
        try:
            cells = pl.read_csv(
                names.encode() + text,
                separator=self._separator,
                columns=kept,
                infer_schema=False,
                truncate_ragged_lines=True,
            )
        except pl.exceptions.ComputeError:
            return None
        self.line_count = text.count(b"\n") if self._quoted else cells.height
        if self.line_count != cells.height:
            if len(kept) <= self._width:  # The line breaks may be in any column.
                return self._parse_standard(list(range(self._width + 1)))
            lengths = pl.sum_horizontal(pl.all().str.count_matches("\n")).cast(pl.Int64) + 1
            self.lines = cells.select(lengths.cum_sum() - lengths + self._first_line).to_series()
        return cells

    def _parse_loose(self, kept: list[int]) -> pl.DataFrame:
        """Python's reader is slower, but takes a stray quote as text, as spreadsheets do."""
        lines = io.StringIO(self._block.text.decode(), newline="\n").readlines()
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        rows, numbers = [], []
        start = 0
        for row in reader:
            numbers.append(self._first_line + start)
            if any("\n" in cell for cell in row):
                record = "".join(lines[start : reader.line_num])
                if reader.line_num == start + 1 or not RECORD.fullmatch(record):
                    raise DriftbandError(
                        f"{self._name}, line {numbers[-1]}: a quote opens here and is not closed. "
                        "Close it or remove it."
                    )
            rows.append([row[at] or None if at < len(row) else None for at in kept])
            start = reader.line_num
        self.lines, self.line_count = pl.Series(numbers, dtype=pl.Int64), len(lines)
        return pl.DataFrame(rows, schema=dict.fromkeys(map(str, kept), pl.String), orient="row")

    def _refuse_swallowed_rows(self, numbers: pl.Series) -> None:
        first = self._first_line
        starts = [*(numbers - first), self.line_count]
        lines = self._block.text.split(b"\n")
        if record := swallowing_record(lines, starts, self._separator, self._width):
            raise DriftbandError(
                f"{self._name}, line {first + record[0]}: a quote opens here and closes on line "
                f"{first + record[-1]}, which would make one cell of what look like rows. Remove "
                "both quotes or, if they do enclose one cell, save the file as xlsx or JSON."
            )

    def _refuse_overflow(self, overflow: pl.Series) -> None:
        rows = (overflow.str.strip_chars() != "").arg_true()
        if len(rows):
            place = Span(f"{self._name}, line", self.lines).place(rows[0])
            raise DriftbandError(
                f"{place}: the row has more cells than the header's {self._width}, starting with "
                f"{overflow[rows[0]][:80]!r}. Quote values that hold {self._separator!r}, "
                "or name the extra column."
            )
