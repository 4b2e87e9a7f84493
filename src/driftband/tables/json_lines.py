"""Read JSON Lines: one object per line."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import polars as pl

from driftband.errors import DriftbandError
from driftband.tables.layout import columns_in, count_named, trimmed
from driftband.tables.source import Source, Span, first_line
from driftband.tables.text_blocks import Block

_KEY_LINES = 1000


def is_json(block: Block) -> bool:
    return re.match(rb'\s*(\[\s*)?\{\s*["}]', block.text) is not None


def read_keys(name: str, block: Block, columns: Sequence[str] | None) -> list[str]:
    """The keys of the first lines, and of later ones while a wanted column is missing."""
    keys: dict[str, None] = {}
    for number, record in enumerate(_records(name, block, 1), 1):
        keys.update(dict.fromkeys(record))
        if number % _KEY_LINES == 0 and count_named(list(keys), columns) == len(columns or ()):
            break
    return list(keys)


def read_json_lines(
    name: str, first: Block, later: Iterable[Block], columns: Sequence[str] | None
) -> Iterator[Source]:
    """The rows of each block in turn, as text, so that a key's type may vary from line to line."""
    found = columns_in(name, read_keys(name, first, columns), columns)
    schema = dict.fromkeys(found.values(), pl.String)
    line = 1
    for block in chain([first], later):
        try:
            cells = trimmed(pl.read_ndjson(block.text, schema=schema), normalize=True)
        except pl.exceptions.PolarsError as error:
            for _ in _records(name, block, line):  # Stops at the faulty line.
                pass
            raise DriftbandError(
                f"{name} is not valid JSON Lines ({first_line(error)}). Write null, never NaN."
            ) from None
        line_count = block.text.count(b"\n")
        numbers: int | pl.Series = line
        skipped = {}
        if line_count > cells.height:
            lines = pl.Series(block.text.decode().split("\n"))
            numbers = (lines.str.strip_chars() != "").arg_true().cast(pl.Int64) + line
            skipped["empty row"] = line_count - cells.height
        frame = pl.DataFrame([cells[key].alias(asked) for asked, key in found.items()])
        yield Source(frame, (Span(f"{name}, line", numbers),), skipped, block.done)
        line += line_count


def _records(name: str, block: Block, first: int) -> Iterator[dict[str, object]]:
    for number, match in enumerate(re.finditer(rb".*\n", block.text), first):
        line = match[0].strip()
        try:
            record = json.loads(line or b"{}")
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise DriftbandError(
                f"{name}, line {number}: {line.decode()[:80]!r} is not a JSON object. "
                "JSON Lines has one whole object on each line, and no enclosing list."
            )
        yield record
