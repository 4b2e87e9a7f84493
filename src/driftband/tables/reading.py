"""The one reader behind every command. A file's format is told by its content."""

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from typing import TypeVar

import polars as pl

from driftband.errors import DriftbandError
from driftband.tables import FilePath
from driftband.tables.delimited import locate_header, read_delimited
from driftband.tables.frames import find_column
from driftband.tables.json_lines import is_json, read_json_lines, read_keys
from driftband.tables.layout import columns_in
from driftband.tables.source import Source, Span, first_line, join_sources
from driftband.tables.text_blocks import read_blocks
from driftband.tables.unpacking import Input, locate, open_input

__all__ = ["FilePath", "Source", "read_header", "read_pieces", "read_table"]

Item = TypeVar("Item")

_PARQUET_ROWS = 1_000_000


def read_table(
    paths: FilePath | Iterable[FilePath],
    *,
    columns: Iterable[str] | None = None,
    encoding: str | None = None,
) -> Source:
    """Read CSV, workbooks, JSON Lines or Parquet, plain or gzipped, as one table.

    Parameters
    ----------
    paths
        One file or several, in order. ``-`` is standard input.
    columns
        The columns to read, found by `find_column` in each file and named as they are spelled
        here. They also help to find a header under a title. By default all are read; the
        second column named ``skill`` is then ``skill#2``.
    encoding
        The encoding of text files, by any name that Python knows. By default it is guessed;
        see `Source.guessed_encodings`.
    """
    return join_sources(list(_read_files(paths, columns, encoding)))


def read_pieces(
    paths: FilePath | Iterable[FilePath],
    *,
    columns: Iterable[str] | None = None,
    rows: int = 2_000_000,
    encoding: str | None = None,
) -> Iterator[Source]:
    """`read_table` in pieces of `rows` rows, in memory that does not grow with the input.

    Only the last piece is shorter, and it is empty only if there are no rows at all. Each piece
    has its own `Source.skipped`, and `Source.done` gives the progress.
    """
    if rows < 1:
        raise DriftbandError(f"A piece needs at least one row, not {rows}.")
    waiting: list[Source] = []
    height = 0
    for source in _read_files(paths, columns, encoding):
        waiting.append(source)
        height += source.frame.height
        while height > rows:
            piece, rest = join_sources(waiting).split(rows)
            waiting, height = [rest], height - rows
            yield piece
    yield replace(join_sources(waiting), done=1.0)


def read_header(
    path: FilePath, *, columns: Iterable[str] | None = None, encoding: str | None = None
) -> list[str]:
    """A file's column names. `columns` are names that may be there, to help find the header."""
    hints = None if columns is None else list(columns)
    with open_input(path, encoding) as file:
        if file.format == "parquet":
            with _scanning(file) as scan:
                return scan.collect_schema().names()
        if file.format == "workbook":
            from driftband.tables.workbooks import read_workbook_header

            return read_workbook_header(file, hints)
        first = next(read_blocks(file))
        if is_json(first):
            return read_keys(file.name, first, None)
        return list(locate_header(file.name, first, hints)[0].positions)


def _read_files(
    paths: FilePath | Iterable[FilePath], columns: Iterable[str] | None, encoding: str | None
) -> Iterator[Source]:
    paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    wanted = None if columns is None else list(dict.fromkeys(columns))
    sizes = _sizes(paths)
    before, total = 0, sum(sizes)
    names: list[str] = []
    for path, size in zip(paths, sizes, strict=True):
        with open_input(path, encoding) as file, closing(_read_file(file, wanted)) as sources:
            for source in sources:
                names = names or source.frame.columns
                frame = _spelled_as(source.frame, names)
                done, guessed = (before + source.done * size) / total, file.guessed_encodings
                yield replace(source, frame=frame, done=done, guessed_encodings=guessed)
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


def _read_file(file: Input, columns: Sequence[str] | None) -> Generator[Source]:
    if file.format == "parquet":
        yield from _read_parquet(file, columns)
    elif file.format == "workbook":
        from driftband.tables.workbooks import read_workbook

        yield read_workbook(file, columns)
    else:
        blocks = read_blocks(file)
        first = next(blocks)
        read = read_json_lines if is_json(first) else read_delimited
        with closing(_one_ahead(blocks)) as later:
            yield from read(file.name, first, () if first.last else later, columns)


def _one_ahead(items: Iterator[Item]) -> Generator[Item]:
    """Fetch the next item while this one is used. Unpacking and parsing then overlap."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _read_parquet(file: Input, columns: Sequence[str] | None) -> Iterator[Source]:
    with _scanning(file) as scan:
        names = scan.collect_schema().names()
        found = columns_in(file.name, names, columns)
        height = scan.select(pl.len()).collect().item()
        scan = scan.select(pl.nth(names.index(name)).alias(to) for to, name in found.items())
        small = height <= _PARQUET_ROWS
        row = 0
        for frame in [scan.collect()] if small else scan.collect_batches(chunk_size=_PARQUET_ROWS):
            span = Span(f"{file.name}, row", row + 1)
            row += frame.height
            yield Source(frame, (span,), done=row / max(height, 1))


@contextmanager
def _scanning(file: Input) -> Iterator[pl.LazyFrame]:
    with file.unpacked_path() as path:
        try:
            yield pl.scan_parquet(path, glob=False, hive_partitioning=False)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise DriftbandError(
                f"{file.name} is a damaged or incomplete Parquet file ({first_line(error)}). "
                "Copy it again."
            ) from None
