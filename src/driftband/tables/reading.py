"""The one reader behind every command. A file's format is told by its content."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain
from typing import TypeVar

import polars as pl

from driftband.core.labels import loose_name
from driftband.errors import DriftbandError
from driftband.tables import FilePath, json_records
from driftband.tables.columnar import read_columnar, read_columnar_header
from driftband.tables.delimited import locate_header, read_delimited
from driftband.tables.folders import expand, partition_values
from driftband.tables.frames import find_column
from driftband.tables.source import Source, join_sources
from driftband.tables.text_blocks import Block, decode, whole_lines
from driftband.tables.unpacking import Input, locate, open_input

Item = TypeVar("Item")
Sheet = str | int | None

_COLUMNAR = ("Parquet", "Arrow")


def read_table(
    paths: FilePath | Iterable[FilePath],
    *,
    columns: Iterable[str] | None = None,
    encoding: str | None = None,
    sheet: Sheet = None,
) -> Source:
    """Read CSV, workbooks, JSON, Parquet or Arrow files, plain or compressed, as one table.

    Parameters
    ----------
    paths
        One file or several, in order; see `expand`. ``-`` is standard input.
    columns
        The columns to read, found by `find_column` in each file and named as they are spelled
        here. They also help to find a header under a title. By default all are read; the
        second column named ``skill`` is then ``skill#2``. A nested value has a dotted name,
        such as ``result.success`` or ``parents.0.id``.
    encoding
        The encoding of text files, by any name that Python knows. By default it is guessed;
        see `Source.guessed_encodings`.
    sheet
        The sheet of each workbook, by name or by number from 1. By default it is the longest
        of those that have the most of `columns`.
    """
    return join_sources(list(_read_files(paths, columns, encoding, sheet)))


def read_pieces(
    paths: FilePath | Iterable[FilePath],
    *,
    columns: Iterable[str] | None = None,
    rows: int = 2_000_000,
    encoding: str | None = None,
    sheet: Sheet = None,
) -> Iterator[Source]:
    """`read_table` in pieces of `rows` rows, in memory that does not grow with the input.

    Only the last piece is shorter, and it is empty only if there are no rows at all. Each piece
    has its own `Source.skipped`, and `Source.done` gives the progress.
    """
    if rows < 1:
        raise DriftbandError(f"A piece needs at least one row, not {rows}.")
    waiting: list[Source] = []
    height = 0
    for source in _read_files(paths, columns, encoding, sheet):
        waiting.append(source)
        height += source.frame.height
        while height > rows:
            piece, rest = join_sources(waiting).split(rows)
            waiting, height = [rest], height - rows
            yield replace(piece, is_last=False)
    yield replace(join_sources(waiting), done=1.0)


def read_header(
    path: FilePath,
    *,
    columns: Iterable[str] | None = None,
    encoding: str | None = None,
    sheet: Sheet = None,
) -> list[str]:
    """A file's column names. `columns` are names that may be there, to help find the header.

    For a folder or a wildcard, they are those of its first file.
    """
    hints = None if columns is None else list(columns)
    path = expand(path)[0]
    with open_input(path, encoding) as file:
        names = _read_header(file, hints, sheet)
        folders = _partition(path, file, None) or _partition(path, file, hints)
        return [*names, *_lacking(names, folders)]


def _read_header(file: Input, hints: Sequence[str] | None, sheet: Sheet) -> list[str]:
    if file.format in _COLUMNAR:
        return read_columnar_header(file)
    if file.format == "workbook":
        from driftband.tables.workbooks import read_workbook_header

        return read_workbook_header(file, hints, sheet)
    start, blocks = _peeked(decode(file))
    if json_records.is_document(start):
        return json_records.read_document_header(file.name, blocks, hints)
    first = next(whole_lines(file.name, blocks))
    if json_records.is_json(first):
        return json_records.read_lines_header(file.name, first, hints)
    return list(locate_header(file.name, first, hints)[0].positions)


def _read_files(
    paths: FilePath | Iterable[FilePath],
    columns: Iterable[str] | None,
    encoding: str | None,
    sheet: Sheet,
) -> Iterator[Source]:
    paths = expand(paths)
    wanted = None if columns is None else list(dict.fromkeys(columns))
    sizes = _sizes(paths)
    before, total = 0, sum(sizes)
    names: list[str] = []
    for number, (path, size) in enumerate(zip(paths, sizes, strict=True)):
        with (
            open_input(path, encoding) as file,
            closing(_read_partition(path, file, wanted, sheet)) as sources,
        ):
            for source in sources:
                names = names or source.frame.columns
                frame = _spelled_as(source.frame, names)
                done, guessed = (before + source.done * size) / total, file.guessed_encodings
                spans = tuple(replace(span, file=number) for span in source.spans)
                yield replace(
                    source, frame=frame, spans=spans, done=done, guessed_encodings=guessed
                )
        before += size


def _sizes(paths: Sequence[FilePath]) -> list[int]:
    """Each file's size. A missing file is found here, before long work on the others."""
    if not paths:
        raise DriftbandError("Name a file to read, or - for standard input.")
    sizes = {}
    for path in paths:
        with open_input(path):
            file = locate(path).resolve()
        if file in sizes:
            raise DriftbandError(f"{path} is named twice, which would count its rows twice.")
        sizes[file] = max(file.stat().st_size, 1)
    return list(sizes.values())


def _spelled_as(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Give a later file's columns the spelling that the first file has."""
    spellings = {}
    for name in set(names) - set(frame.columns):
        with suppress(DriftbandError):
            spellings[find_column(set(frame.columns) - set(names), name)] = name
    return frame.rename(spellings) if spellings else frame


def _partition(path: FilePath, file: Input, columns: Sequence[str] | None) -> dict[str, str | None]:
    """The columns that a file's folders give it. Outside Parquet and Arrow, only wanted ones."""
    values = partition_values(path)
    if columns is None:
        return values if file.format in _COLUMNAR else {}
    loose = {loose_name(name): value for name, value in values.items()}
    return {name: loose[loose_name(name)] for name in columns if loose_name(name) in loose}


def _lacking(names: Iterable[str], values: dict[str, str | None]) -> dict[str, str | None]:
    own = set(map(loose_name, names))
    return {name: value for name, value in values.items() if loose_name(name) not in own}


def _read_partition(
    path: FilePath, file: Input, columns: Sequence[str] | None, sheet: Sheet
) -> Generator[Source]:
    if values := _partition(path, file, columns):
        with open_input(path, file.encoding) as again:
            values = _lacking(_read_header(again, columns, sheet), values)
    own = [name for name in columns or () if name not in values] or None
    added = [pl.lit(value, pl.String).alias(name) for name, value in values.items()]
    with closing(_read_file(file, own if values else columns, sheet)) as sources:
        for source in sources:
            if added:
                frame = source.frame.with_columns(added)
                source = replace(source, frame=frame[list(columns)] if columns else frame)
            yield source


def _read_file(file: Input, columns: Sequence[str] | None, sheet: Sheet) -> Generator[Source]:
    if file.format in _COLUMNAR:
        yield from read_columnar(file, columns)
    elif file.format == "workbook":
        from driftband.tables.workbooks import read_workbook

        yield read_workbook(file, columns, sheet)
    else:
        start, blocks = _peeked(decode(file))
        if json_records.is_document(start):
            yield from json_records.read_document(file.name, blocks, columns)
            return
        blocks = whole_lines(file.name, blocks)
        first = next(blocks)
        read = json_records.read_lines if json_records.is_json(first) else read_delimited
        with closing(_one_ahead(blocks)) as later:
            yield from read(file.name, first, () if first.last else later, columns)


def _peeked(blocks: Iterator[Block]) -> tuple[Block, Iterator[Block]]:
    first = next(blocks)
    return first, chain([first], blocks)


def _one_ahead(items: Iterator[Item]) -> Generator[Item]:
    """Fetch the next item while this one is used. Unpacking and parsing then overlap."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
