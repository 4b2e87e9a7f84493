"""Tell a quoted cell with line breaks from rows that two stray quotes happen to enclose."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise, takewhile
from statistics import mode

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

    def shapes(line: int) -> list[tuple[int, str]]:
        """A line's cells by position, if no quote counted, with all numbers alike."""
        cells = re.sub("[0-9]+", "0", lines[line].decode()).split(separator)
        return [(at, cell.strip()) for at, cell in enumerate(cells)]

    def before_quote(row: list[tuple[int, str]]) -> list[tuple[int, str]]:
        return list(takewhile(lambda cell: '"' not in cell[1], row))

    rows = [shapes(line) for line in starts[:-1][:_SAMPLE] if lines[line].strip()]
    whole = [row for row in rows if len(before_quote(row)) == len(row)]
    widths = {width, mode(map(len, whole))} if whole else {width}
    known = {cell for row in rows for cell in before_quote(row) if cell[1]}

    def holds_rows(record: range) -> bool:
        first, last = shapes(record[0]), shapes(record[-1])
        if not {len(first), len(last)} <= widths:
            return False
        between = [shapes(line) for line in record[1:-1][:_SAMPLE] if lines[line].strip()]
        enclosed = [row for row in between if len(row) in widths]
        enclosed += [before_quote(first[::-1]), before_quote(last)]
        return 2 * sum(not known.isdisjoint(row) for row in enclosed) > len(between)

    suspects = list(filter(holds_rows, long))
    return suspects[0] if suspects and 2 * len(suspects) >= len(long) else None
