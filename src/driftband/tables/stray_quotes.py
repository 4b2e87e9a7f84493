"""Tell a quoted cell with line breaks from rows that two stray quotes happen to enclose."""

import csv
import re
from collections.abc import Sequence
from itertools import islice, pairwise, takewhile
from statistics import mode

#: A line, or several if a quoted cell holds line breaks.
RECORD = re.compile(r'(?:(?<![^\t;,| \n])"(?:[^"]|"")*+"(?=[\t;,| \n])|[^"\n]+|")*+\n')
_SAMPLE = 200


def swallowing_record(
    lines: list[bytes], starts: Sequence[int], separator: str, width: int
) -> range | None:
    """The lines of the first record whose quoted cell seems to hold rows of the table.

    `starts` has the first line of each record, and then the number of lines. A program that
    quotes line breaks also escapes quotes, so where most cells with breaks are plain text, all are.
    """
    records = (range(*ends) for ends in pairwise(starts))
    long = list(islice((record for record in records if len(record) > 1), _SAMPLE))
    if not long:
        return None
    for record in long:  # Polars lets a quoted cell run on through other cells' quotes.
        if not RECORD.fullmatch(b"\n".join(lines[record.start : record.stop]).decode() + "\n"):
            return record

    def shapes(line: int, *, quoting: bool = False) -> list[tuple[int, str]]:
        """A line's cells by position, with all numbers alike."""
        text = re.sub("[0-9]+", "0", lines[line].decode())
        cells = next(csv.reader([text], delimiter=separator)) if quoting else text.split(separator)
        return [(at, cell.strip()) for at, cell in enumerate(cells)]

    def before_quote(row: list[tuple[int, str]]) -> list[tuple[int, str]]:
        return list(takewhile(lambda cell: '"' not in cell[1], row))

    short = (start for start, end in pairwise(starts) if end == start + 1 and lines[start].strip())
    rows = [shapes(line, quoting=True) for line in islice(short, _SAMPLE)]
    widths = {width, mode(map(len, rows))} if rows else {width}
    rows += [before_quote(shapes(record[0])) for record in long]
    known = {cell for row in rows for cell in row if cell[1]}

    def holds_rows(record: range) -> bool:
        first, last = shapes(record[0]), shapes(record[-1])
        if not {len(first), len(last)} <= widths:
            return False
        between = [shapes(line) for line in record[1:-1][:_SAMPLE] if lines[line].strip()]
        enclosed = [row for row in between if len(row) in widths]
        enclosed += [before_quote(first[::-1]), before_quote(last)]
        return 2 * sum(not known.isdisjoint(row) for row in enclosed) > len(between)

    suspects = list(filter(holds_rows, long))
    return suspects[0] if 2 * len(suspects) >= len(long) else None
