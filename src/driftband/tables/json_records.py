"""Find the records in JSON: one on each line, or a list of them in a document."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import polars as pl

from driftband.errors import DriftbandError
from driftband.tables.json_paths import (
    Paths,
    Record,
    find_paths,
    pick_from_lines,
    pick_from_records,
    select_paths,
)
from driftband.tables.layout import count_named, trimmed
from driftband.tables.source import Source, Span
from driftband.tables.text_blocks import Block

LARGEST_DOCUMENT = 500_000_000
_COMMENT = rb"(?:#|//|```).*"
_START = re.compile(rb'\s*(?:%s\n\s*)*+(?=(?:\[\s*)?\{\s*["}]|\[\s*\]\s*$)' % _COMMENT)
_BETWEEN_VALUES = re.compile(rf"(?:[\s\x1a]|{_COMMENT.decode()})*")
_HALF_PAIR = re.compile(r"\\u[dD][89a-fA-F]")
# Python itself writes these, though JSON has no such values.
_DECODER = json.JSONDecoder(
    parse_constant={"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}.get
)


def is_json(start: Block) -> bool:
    return _START.match(start.text[:10_000]) is not None


def is_document(start: Block) -> bool:
    """Whether a text is JSON, but not one that goes on with a whole object on each line."""
    if not (match := _START.match(start.text[:10_000])):
        return False
    line, _, rest = start.text[match.end() :].partition(b"\n")
    is_alone = start.last and not re.search(rb"[{}]", rest)
    return is_alone or _record(line) is None


def read_lines_header(name: str, first: Block, columns: Sequence[str] | None) -> list[str]:
    return list(find_paths(_records(name, first, 1), columns))


def read_lines(
    name: str, first: Block, later: Iterable[Block], columns: Sequence[str] | None
) -> Iterator[Source]:
    """The rows of each block in turn, as text, so that a key's type may vary from line to line."""
    paths = select_paths(name, find_paths(_records(name, first, 1), columns), columns)
    line = 1
    for block in chain([first], later):
        cells = pick_from_lines(block.text, paths)
        if cells is None:  # Python's parser also names a faulty line.
            records = [record for record in _records(name, block, line) if record is not None]
            cells = pick_from_records(records, paths)
        line_count = block.text.count(b"\n")
        numbers: int | pl.Series = line
        skipped = {}
        if line_count > cells.height:
            lines = pl.Series(block.text.decode().split("\n"))
            numbers = lines.str.contains(r"^\s*\{").arg_true().cast(pl.Int64) + line
            skipped["empty or comment line"] = line_count - cells.height
        yield Source(trimmed(cells), (Span(f"{name}, line", numbers),), skipped, block.done)
        line += line_count


def _records(name: str, block: Block, first: int) -> Iterator[Record | None]:
    """Each line's object, or None for a line that is empty or a comment."""
    for number, line in enumerate(map(bytes.strip, io.BytesIO(block.text)), first):
        if not line or re.match(_COMMENT, line):
            yield None
        elif (record := _record(line)) is not None:
            yield record
        else:
            raise DriftbandError(
                f"{name}, line {number}: {line.decode()[:80]!r} is not a JSON object. "
                "JSON Lines has one whole object on each line."
            )


def _record(line: bytes) -> Record | None:
    with suppress(ValueError, RecursionError):
        text = line.decode()
        parsed = _DECODER.decode(text)
        _require_text(text, parsed)
        return parsed if isinstance(parsed, dict) else None
    return None


def _require_text(source: str, parsed: Any) -> None:
    """Half of a surrogate pair is no text, and raises a `ValueError` here."""
    if _HALF_PAIR.search(source):
        json.dumps(parsed, ensure_ascii=False).encode()


def read_document_header(
    name: str, blocks: Iterable[Block], columns: Sequence[str] | None
) -> list[str]:
    return list(_best_list(name, blocks, columns)[1])


def read_document(
    name: str, blocks: Iterable[Block], columns: Sequence[str] | None
) -> Iterator[Source]:
    """The rows of a document, which is held whole."""
    records, paths, unread = _best_list(name, blocks, columns)
    if not records:
        paths = {column: [(column,)] for column in columns or ()}
    cells = pick_from_records(records, select_paths(name, paths, columns))
    yield Source(trimmed(cells), (Span(f"{name}, record", 1),), unread)


def _best_list(
    name: str, blocks: Iterable[Block], columns: Sequence[str] | None
) -> tuple[list[Record], Paths, dict[str, int]]:
    """The longest list of those with the most `columns`; its columns; and the rivals left out."""
    values = _parse(name, blocks)
    lists = {"": [item for value in values for item in (value if type(value) is list else [value])]}
    if len(values) == 1 and isinstance(values[0], dict):
        lists = dict(_lists_in(values[0], "")) | lists
    for number, record in enumerate(lists[""], 1):
        if not isinstance(record, dict):
            raise DriftbandError(
                f"{name}, record {number}: {str(record)[:80]!r} is not a JSON object. "
                "Save one object for each row."
            )
    paths = {key: find_paths(records, columns) for key, records in lists.items()}
    named = {key: count_named(list(paths[key]), columns) for key in lists}
    best = max(lists, key=lambda key: (named[key], len(lists[key])))
    wanted = columns or list(paths[best])
    unread = {
        f"in the list {key!r}, as only {best!r} is read": len(lists[key])
        for key in lists
        if key not in ("", best) and count_named(list(paths[key]), wanted) == len(wanted)
    }
    return lists[best], paths[best], unread


def _lists_in(document: Record, name: str) -> Iterator[tuple[str, list[Record]]]:
    """The lists of records that an object may hold, by their dotted names."""
    if rows := _rows_of_columns(document):
        yield name or "columns", rows
        return
    for key, value in document.items():
        inner = f"{name}.{key}" if name else key
        if isinstance(value, dict) and inner.count(".") < 5:
            yield from _lists_in(value, inner)
        elif isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
            yield inner, value


def _rows_of_columns(document: Record) -> list[Record]:
    """The rows of an object with a list for each column, or with numbered values as in pandas."""
    columns = [
        list(value.values()) if isinstance(value, dict) and "".join(value).isdigit() else value
        for value in document.values()
    ]
    is_plain = all(type(c) is list and not {dict, list} & {*map(type, c)} for c in columns)
    indexes = (tuple(value) if type(value) is dict else len(value) for value in document.values())
    if not is_plain or len(set(indexes)) != 1:
        return []
    return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]


def _parse(name: str, blocks: Iterable[Block]) -> list[Any]:
    """The values in a document. There are several where `jq` has printed them in turn."""
    content = bytearray()
    for block in blocks:
        content += block.text
        if len(content) > LARGEST_DOCUMENT:
            raise DriftbandError(
                f"{name} is a JSON document of over {LARGEST_DOCUMENT // 10**6} MB, which is the "
                "limit. Save it as JSON Lines, with one whole object on each line."
            )
    text, values, at = content.decode(), [], 0
    try:
        while (at := _BETWEEN_VALUES.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            value, at = _DECODER.raw_decode(text, at)
            values.append(value)
        _require_text(text, values)
    except (ValueError, RecursionError) as error:
        raise DriftbandError(f"{name} is not valid JSON ({error}). Export it again.") from None
    return values
