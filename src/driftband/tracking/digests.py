"""What a run remembers of rounds that have settled: enough to tell whether they come again."""

import zlib

import numpy as np
import polars as pl

#: A block of rounds spans no more than this part of its age, so their number grows as a logarithm.
_RESOLUTION = 1 / 16
_BLOCKS = {
    "stream": pl.UInt32,
    **dict.fromkeys(("first", "last"), pl.Float64),
    **dict.fromkeys(("rounds", "digest"), pl.Int64),
}


def no_blocks() -> pl.DataFrame:
    """A block has a stream's rounds from `first` to `last`, and the sum of their rows' hashes."""
    return pl.DataFrame(schema=_BLOCKS)


def _mixed(bits: np.ndarray) -> np.ndarray:
    for factor in (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93):
        bits = (bits ^ bits >> np.uint64(32)) * np.uint64(factor)
    return bits ^ bits >> np.uint64(32)


def row_hashes(rows: pl.DataFrame) -> np.ndarray:
    """31 bits for each row of numbers. They are saved, and Polars' own change between releases.

    A column of zeros changes nothing, nor does the order of the columns.
    """
    bits = np.zeros(rows.height, np.uint64)
    for column in rows:
        values = column.cast(pl.Float64).fill_nan(-1).to_numpy() + 0.0
        bits += _mixed(values.view(np.uint64)) * np.uint64(2 * zlib.crc32(column.name.encode()) + 1)
    return (_mixed(bits) >> np.uint64(33)).astype(np.int64)


def rounds_of(rows: pl.DataFrame) -> pl.DataFrame:
    """A block for each round that has visits. Each row stands for so many equal `rows`."""
    is_visit = pl.col("signal").is_not_nan() & (pl.col("count") > 0 if "count" in rows else True)
    rows = rows.filter(is_visit)
    # So a count of 1 is the same as none.
    said = rows.drop("rows", "row", strict=False).with_columns(pl.col("^count$") - 1)
    digest = row_hashes(said) * rows["rows"].to_numpy()
    found = rows.select("stream", first="time", digest=digest).group_by("stream", "first").sum()
    return found.with_columns(last="first", rounds=1).select(*_BLOCKS).cast(_BLOCKS)  # type: ignore[arg-type]


def merged(blocks: pl.DataFrame, later: pl.DataFrame, now: np.ndarray | None) -> pl.DataFrame:
    """Blocks joined as far as their age at each stream's time `now` allows, or else into one.

    `blocks` are in order of stream and time, as the result is, so only neighbours can join.
    """
    if later.is_empty():
        return blocks
    both = pl.concat([blocks, later.sort("stream", "first")], rechunk=True)
    order = both["stream"].to_numpy().argsort(kind="stable")
    stream, first, last, rounds, digest = (column.to_numpy()[order] for column in both)
    is_apart = stream[1:] != stream[:-1]
    if now is not None:
        octave = np.frexp((now.take(stream) - first) * _RESOLUTION)[1] - 1
        place = np.floor(np.ldexp(first, -octave))
        is_apart |= (octave[1:] != octave[:-1]) | (place[1:] != place[:-1])
    starts, ends = np.flatnonzero(np.r_[True, is_apart]), np.flatnonzero(np.r_[is_apart, True])
    sums = (np.diff(values.cumsum()[ends], prepend=0) for values in (rounds, digest))
    return pl.DataFrame([stream[starts], first[starts], last[ends], *sums], _BLOCKS, orient="col")


def compared(blocks: pl.DataFrame, rounds: pl.DataFrame) -> pl.DataFrame:
    """Rounds that come again, summed over the blocks that they fall in.

    `is_same` says whether they are all of a block, unchanged; and `is_tail` whether they begin
    inside the block, as where an export begins.
    """
    known = blocks.select("stream", start="first", end="last", kept="digest").sort("start")
    placed = rounds.sort("first").join_asof(
        known, left_on="first", right_on="start", by="stream", check_sortedness=False
    )
    is_inside = (pl.col("first") <= pl.col("end")).fill_null(False)
    placed = placed.with_columns(pl.when(is_inside).then(pl.col("start", "end", "kept")))
    sums = pl.min("first"), pl.max("last"), pl.sum("rounds"), pl.sum("digest")
    found = placed.group_by("stream", "start", "end", "kept").agg(sums)
    return found.with_columns(
        is_same=pl.col("digest").eq_missing(pl.col("kept")),
        is_tail=(pl.col("first") > pl.col("start")) & (pl.col("last") == pl.col("end")),
    ).sort("first", "stream")
