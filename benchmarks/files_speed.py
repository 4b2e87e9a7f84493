"""Time reading, writing and saving beside the bare library call."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import Row, cpu_seconds, print_rows
from driftband.tables import archive
from driftband.tables.clocks import to_clock
from driftband.tables.reading import read_pieces, read_table
from driftband.tables.writing import write_table

EVENTS = 4_000_000
FORMATS = ("csv", "csv.gz", "parquet")


def make_log(events: int, seed: int = 0) -> pl.DataFrame:
    """A log with a text key, a time every second and a 0/1 signal."""
    random = np.random.default_rng(seed)
    seconds = 1_700_000_000 + seed * events + np.arange(events)
    return pl.select(
        key="user" + pl.Series(random.integers(0, 10**6, events)).cast(pl.String),
        time=pl.Series(seconds * 10**6).cast(pl.Datetime("us")),
        correct=pl.Series(random.integers(0, 2, events)),
    )


def _stream(path: Path) -> int:
    return sum(piece.frame.height for piece in read_pieces(path))


def _stream_with_polars(path: Path) -> int:
    parquet = path.suffix == ".parquet"
    scan = pl.scan_parquet(path) if parquet else pl.scan_csv(path, infer_schema=False)
    return sum(map(len, scan.collect_batches()))


def _row(interface, job, ours, peer, theirs) -> Row:
    return Row("Files", interface, job, cpu_seconds(ours), peer, cpu_seconds(theirs))


def rows() -> Iterator[Row]:
    log = make_log(EVENTS)
    with tempfile.TemporaryDirectory() as folder:
        small = Path(folder, "small.csv")
        write_table(log.head(1000), small)
        theirs = partial(pl.read_csv, small, infer_schema=False)
        yield _row("read", "1,000 rows of CSV", partial(read_table, small), "Polars", theirs)

        for extension in FORMATS:
            write_table(log, path := Path(folder, f"log.{extension}"))
            ours, theirs = partial(_stream, path), partial(_stream_with_polars, path)
            yield _row("read in pieces", f"4M rows of .{extension}", ours, "Polars", theirs)

        nested = log.head(EVENTS // 4).select("key", result=pl.struct("correct"))
        for form, write, read in (
            ("JSON Lines", nested.write_ndjson, pl.read_ndjson),
            ("a JSON array", nested.write_json, pl.read_json),
        ):
            write(path := Path(folder, "log.json"))
            ours = partial(read_table, path, columns=["key", "result.correct"])
            yield _row("read", f"1M nested rows of {form}", ours, "Polars", partial(read, path))

        out = Path(folder, "out.csv")
        ours, theirs = partial(write_table, log, out), partial(log.write_csv, out)
        yield _row("write", "4M rows of CSV", ours, "Polars", theirs)

        for name, form in (("ISO", "%Y-%m-%d %H:%M:%S"), ("US", "%m/%d/%Y %H:%M:%S")):
            text = log["time"].dt.to_string(form)
            ours, theirs = partial(to_clock, text), partial(text.str.to_datetime, form)
            yield _row("parse", f"4M {name} times", ours, "Polars, told the format", theirs)

        state, bare = Path(folder, "state"), Path(folder, "bare.npy")
        array = np.random.default_rng(0).random(50_000_000)
        ours = partial(archive.save, state, kind="test", version=1, header={}, arrays={"a": array})
        peer = "NumPy, with no checksum"
        yield _row("save", "400 MB of arrays", ours, peer, partial(np.save, bare, array))
        ours = partial(archive.load, state, kind="test", version=1)
        yield _row("load", "400 MB of arrays", ours, peer, partial(np.load, bare))


if __name__ == "__main__":
    print_rows(rows())
