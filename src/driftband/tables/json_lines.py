"""Read JSON Lines: one object per line."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

import polars as pl

from driftband.core.labels import loose_name
from driftband.errors import DriftbandError
from driftband.tables.layout import columns_in, count_named, trimmed
from driftband.tables.source import Source, Span
from driftband.tables.text_blocks import Block

_KEY_LINES = 1000
_CONSTANTS = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}
_COMMENT = rb"(?:#|//|```).*"


def is_json(block: Block) -> bool:
    start = rb'\s*(?:%s\n\s*)*(?:\[\s*)?\{\s*["}]' % _COMMENT
    return re.match(start, block.text[:10_000]) is not None


def read_keys(name: str, block: Block, columns: Sequence[str] | None) -> list[str]:
    """The keys of the first lines, and of later ones while a wanted column is missing."""
    keys: dict[str, None] = {}
    wanted = set(map(loose_name, columns or ()))
    for number, record in enumerate(_records(name, block, 1), 1):
        keys.update(dict.fromkeys(record or ()))
        if number % _KEY_LINES == 0 and count_named(list(keys), columns) == len(wanted):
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
        text = block.text
        try:
            cells = pl.read_ndjson(text, schema=schema)
        except pl.exceptions.PolarsError:
            # Python's parser names the faulty line, and takes the NaN that Python itself writes.
            records = _records(name, block, line)
            text = "".join(f"{_strict(record, schema)}\n" for record in records).encode()
            cells = pl.read_ndjson(text, schema=schema)
        cells = trimmed(cells)
        line_count = text.count(b"\n")
        numbers: int | pl.Series = line
        skipped = {}
        if line_count > cells.height:
            lines = pl.Series(text.decode().split("\n"))
            numbers = (lines.str.strip_chars() != "").arg_true().cast(pl.Int64) + line
            skipped["empty or comment line"] = line_count - cells.height
        frame = pl.DataFrame([cells[key].alias(asked) for asked, key in found.items()])
        yield Source(frame, (Span(f"{name}, line", numbers),), skipped, block.done)
        line += line_count


def _strict(record: dict[str, object] | None, keys: Iterable[str]) -> str:
    return "" if record is None else json.dumps({key: record.get(key) for key in keys})


def _records(name: str, block: Block, first: int) -> Iterator[dict[str, object] | None]:
    """Each line's object, or None for a line that is empty or a comment."""
    for number, line in enumerate(map(bytes.strip, io.BytesIO(block.text)), first):
        record = None
        if line and not re.match(_COMMENT, line):
            with suppress(ValueError, RecursionError):
                parsed = json.loads(line, parse_constant=_CONSTANTS.get)
                if b"\\u" in line:  # Half of a surrogate pair is no text, and fails here.
                    json.dumps(parsed, ensure_ascii=False).encode()
                record = parsed
            if not isinstance(record, dict):
                raise DriftbandError(
                    f"{name}, line {number}: {line.decode()[:80]!r} is not a JSON object. "
                    "JSON Lines has one whole object on each line, and no enclosing list."
                )
        yield record
