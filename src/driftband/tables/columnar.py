"""Read Parquet and Arrow files, whose columns keep their types."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from driftband.errors import DriftbandError
from driftband.tables.foreign_types import allowing_any_zone, plain
from driftband.tables.layout import columns_in
from driftband.tables.source import Source, Span, first_line
from driftband.tables.unpacking import Input

_BATCH_ROWS = 1_000_000


def read_columnar_header(file: Input) -> list[str]:
    with _scanning(file) as scan:
        return list(_columns(scan))


def read_columnar(file: Input, columns: Sequence[str] | None) -> Iterator[Source]:
    with _scanning(file) as scan:
        known = _columns(scan)
        found = columns_in(file.name, list(known), columns)
        height = scan.select(pl.len()).collect().item()
        scan = scan.select(known[name].alias(to) for to, name in found.items())
        small = height <= _BATCH_ROWS
        row = 0
        for frame in [scan.collect()] if small else scan.collect_batches(chunk_size=_BATCH_ROWS):
            span = Span(f"{file.name}, row", row + 1)
            row += frame.height
            yield Source(pl.DataFrame(list(map(plain, frame))), (span,), done=row / max(height, 1))


def _columns(scan: pl.LazyFrame) -> dict[str, pl.Expr]:
    """Each column, with the fields of a struct under dotted names."""
    columns: dict[str, pl.Expr] = {}

    def add(name: str, column: pl.Expr, dtype: object) -> None:
        if isinstance(dtype, pl.Struct):
            for at, field in enumerate(dtype.fields):
                add(f"{name}.{field.name}", column.struct[at], field.dtype)
        else:
            columns.setdefault(name, column)

    for at, (name, dtype) in enumerate(scan.collect_schema().items()):
        add(name, pl.nth(at), dtype)
    return columns


@contextmanager
def _scanning(file: Input) -> Iterator[pl.LazyFrame]:
    scan = pl.scan_parquet if file.format == "Parquet" else pl.scan_ipc
    with file.unpacked_path() as path, allowing_any_zone():
        try:
            yield scan(path, glob=False, hive_partitioning=False)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise DriftbandError(
                f"{file.name} is a damaged or incomplete {file.format} file ({first_line(error)}). "
                "Copy it again."
            ) from None
