"""Write a result in the format that its extension names, atomically."""

import io
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

import polars as pl
from isal import igzip
from polars.io.plugins import register_io_source

from driftband.errors import DriftbandError
from driftband.tables import FilePath
from driftband.tables.atomic import atomic, check_writable
from driftband.tables.delimited import FORMULA
from driftband.tables.folders import expand, may_be_table
from driftband.tables.foreign_types import plain
from driftband.tables.source import first_line
from driftband.tables.values import is_text

SHEET_ROWS = 1_048_575  # below the header
_SHEET_COLUMNS = 16_384
_CELL_CHARACTERS = 32_767
_EXACT_IN_SHEET = 10**15
_BATCH_ROWS = 500_000
_TEXT_FORMATS = {".csv": ",", ".tsv": "\t", ".txt": "\t", ".jsonl": None, ".ndjson": None}
_TABLE_EXTENSIONS = (*_TEXT_FORMATS, *(f"{text}.gz" for text in _TEXT_FORMATS), ".xlsx", ".parquet")


def check_destination(
    path: FilePath,
    *,
    inputs: Iterable[FilePath | None] = (),
    extensions: Iterable[str] | None = _TABLE_EXTENSIONS,
) -> None:
    """Refuse, before long work, a path that cannot be written or that would destroy an input.

    `extensions` are those of `write_table` by default, and None allows any.
    """
    if str(path) == "-" and extensions is _TABLE_EXTENSIONS:
        return
    if extensions is not None:
        _extension(path, extensions)
    target = check_writable(path)
    given = [other for other in inputs if other is not None]
    for folder in (Path(other).expanduser().resolve() for other in given):
        if folder in target.parents and may_be_table(target.relative_to(folder)):
            raise DriftbandError(
                f"{path} is in the folder {folder}, so a later run would read it as input. "
                "Write it elsewhere."
            )
    for other in (Path(other).expanduser() for other in expand(given)):
        if other.resolve() == target or (
            other.exists() and target.exists() and other.samefile(target)
        ):
            raise DriftbandError(f"Writing {path} would overwrite {other}. Choose another name.")


def write_table(frame: pl.DataFrame, path: FilePath) -> None:
    """Write CSV, TSV or JSON Lines (plain or gzipped), xlsx or Parquet. ``-`` prints CSV."""
    write_pieces([frame], path)


def write_pieces(frames: Iterable[pl.DataFrame], path: FilePath) -> None:
    """`write_table` for one or more frames with the same columns, holding one at a time.

    If making a frame raises an error, the file is left as it was.
    """
    pieces = _alike(frames)
    if str(path) == "-":
        sys.stdout.flush()
        _write_text(pieces, sys.stdout.buffer, ",")
        return
    extension = _extension(path, _TABLE_EXTENSIONS)
    try:
        with atomic(path) as temporary:
            if extension == ".parquet":
                _write_parquet(pieces, temporary)
            elif extension == ".xlsx":
                _write_workbook(pieces, temporary)
            else:
                _write_text_file(pieces, temporary, extension)
    except OSError as error:
        reason = error.strerror or first_line(error)
        raise OSError(f"Cannot write {path}: {reason}. Any old file is as it was.") from error


def _write_text_file(frames: Iterable[pl.DataFrame], path: Path, extension: str) -> None:
    with path.open("wb") as file:
        packing: Any = nullcontext(file)
        if extension.endswith(".gz"):
            packing = igzip.IGzipFile("", "wb", fileobj=file, mtime=0)
        with packing as stream:
            _write_text(frames, stream, _TEXT_FORMATS[extension.removesuffix(".gz")])


def _extension(path: FilePath, known: Iterable[str]) -> str:
    known = list(known)
    for extension in known:
        if str(path).lower().endswith(extension):
            return extension
    usual = ", ".join(extension for extension in known if not extension.endswith(".gz"))
    packed = ", or add .gz to a text format" if ".csv.gz" in known else ""
    raise DriftbandError(f"Cannot tell what format to write from {path}. Use {usual}{packed}.")


def _alike(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The frames in the first one's types, which must hold their values."""
    schema = None
    for frame in frames:
        schema = frame.schema if schema is None else schema
        if frame.schema != schema:
            cast = frame.cast(schema, strict=False)
            if not cast.cast(frame.schema, strict=False).equals(frame):
                changed = next(name for name in schema if frame.schema[name] != schema[name])
                raise DriftbandError(
                    f"Column {changed!r} changes from {schema[changed]} to {frame.schema[changed]} "
                    "part of the way through. Write all of it one way in the input."
                )
            frame = cast
        yield frame
    if schema is None:
        yield pl.DataFrame()


def _write_text(frames: Iterable[pl.DataFrame], file: IO[bytes], separator: str | None) -> None:
    """Delimited text, or JSON Lines if there is no separator."""
    for number, frame in enumerate(frames):
        if separator and number == 0:
            names = _defused(pl.Series(frame.columns, dtype=pl.String))
            file.write(pl.DataFrame(schema=list(names)).write_csv(separator=separator).encode())
        for batch in frame.iter_slices(_BATCH_ROWS):
            batch = pl.DataFrame([_duration_as_text(plain(column)) for column in batch])
            buffer = io.BytesIO()
            if separator:
                batch = pl.DataFrame([_defused(column) for column in batch])
                batch.write_csv(buffer, separator=separator, include_header=False)
            else:
                batch.write_ndjson(buffer)
            file.write(buffer.getbuffer())


def _defused(column: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not is_text(column):
        return column
    text = column.cast(pl.String)
    risky = text.str.contains(f"^{FORMULA}")
    if not risky.any():
        return column
    harmless = text.str.contains(r"^[+-][0-9.,:]*(?:[eE][+-]?[0-9]+)?$")
    return ("'" + text).zip_with((risky & ~harmless).fill_null(False), text).alias(column.name)


def _duration_as_text(column: pl.Series) -> pl.Series:
    """Durations as hours:minutes:seconds, which spreadsheets and `to_clock` read."""
    if column.dtype != pl.Duration:
        return column
    signed = pl.first().dt.total_microseconds()
    hours, rest = signed.abs() // 3_600_000_000, signed.abs() % 3_600_000_000
    within_hour = rest.cast(pl.Datetime("us")).dt.to_string("%M:%S%.f")
    sign = pl.when(signed < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    text = pl.format("{}{}:{}", sign, hours, within_hour).alias(column.name)
    return column.to_frame().select(text).to_series()


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> None:
    first, second = next(frames), next(frames, None)
    try:
        if second is None:
            first.write_parquet(path)
        else:
            _sink_parquet(chain([first, second], frames), first.schema, path)
    except pl.exceptions.ComputeError as error:
        if "os error" not in str(error):  # as Polars reports a full disk
            raise
        raise OSError(first_line(error)) from None


def _sink_parquet(frames: Iterator[pl.DataFrame], schema: pl.Schema, path: Path) -> None:
    """Make the frames in this thread, where Ctrl-C reaches them, and hand them to Polars' own."""
    handed: SimpleQueue[pl.DataFrame | None] = SimpleQueue()
    room = threading.Semaphore()

    def received(*_: object) -> Iterator[pl.DataFrame]:
        while (frame := handed.get()) is not None:
            room.release()
            yield frame

    with ThreadPoolExecutor(1) as pool:
        try:
            writing = pool.submit(register_io_source(received, schema=schema).sink_parquet, path)
            writing.add_done_callback(lambda _: room.release())
            for frame in frames:
                if room.acquire() and writing.done():
                    break
                handed.put(frame)
        finally:
            handed.put(None)
        writing.result()


def _write_workbook(frames: Iterable[pl.DataFrame], path: Path) -> None:
    import xlsxwriter

    held, height = [], 0
    for frame in frames:
        held.append(frame)
        height += frame.height
        if height > SHEET_ROWS or frame.width > _SHEET_COLUMNS:
            raise DriftbandError(
                f"The result does not fit a sheet's {SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} "
                "columns. Write .csv or .parquet instead."
            )
    table = pl.DataFrame([_for_sheet(column) for column in pl.concat(held)])
    # Packed in memory, as after a failed write the library leaves its file open.
    with tempfile.TemporaryDirectory(prefix="driftband-", ignore_cleanup_errors=True) as folder:
        options = {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": folder}
        book = xlsxwriter.Workbook(packed := io.BytesIO(), options)
        _fill_sheet(book, table)
        try:
            book.close()
        except xlsxwriter.exceptions.XlsxFileError as error:
            raise OSError(getattr(error.args[0], "strerror", str(error))) from None
    path.write_bytes(packed.getbuffer())


def _fill_sheet(book: Any, table: pl.DataFrame) -> None:
    sheet = book.add_worksheet()
    # Left to itself, XlsxWriter turns some text into formulas and links.
    sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
    shown = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
    styles = []
    for at, column in enumerate(table):
        form = shown.get(column.dtype.base_type())
        styles.append(book.add_format({"num_format": form}) if form else None)
        longest = max(map(len, column.head(1000).drop_nulls().cast(pl.String)), default=0)
        width = 19 if form else 10 if column.dtype.is_float() else min(longest, 50)
        sheet.set_column(at, at, max(width, len(column.name)) + 2)
    sheet.freeze_panes(1, 0)
    sheet.write_row(0, 0, table.columns, book.add_format({"bold": True}))
    for number, row in enumerate(table.iter_rows(), 1):
        for at, value in enumerate(row):
            if value is not None:
                sheet.write(number, at, value, styles[at])


def _for_sheet(column: pl.Series) -> pl.Series:
    """A column in a form that a sheet holds without loss."""
    column = _duration_as_text(plain(column))
    if column.dtype in (pl.Date, pl.Datetime) and not column.dt.year().is_between(1900, 9998).all():
        return column.cast(pl.String)
    if getattr(column.dtype, "time_zone", None):
        return column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= _EXACT_IN_SHEET).any():
        return column.cast(pl.String)
    if is_text(column) and (column.cast(pl.String).str.len_chars() > _CELL_CHARACTERS).any():
        raise DriftbandError(
            f"Column {column.name!r} has text longer than a cell's {_CELL_CHARACTERS:,} "
            "characters. Write .csv or .parquet instead."
        )
    return column
