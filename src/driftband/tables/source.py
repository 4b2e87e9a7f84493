"""Rows that remember the file and line they came from."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from driftband.errors import DriftbandError, RowError


@dataclass(frozen=True)
class Span:
    """A run of rows from one file, starting at row `start` of a frame.

    `numbers` holds the number in the file of each row, or just of the first where they run on.
    `file` is the file's place among those that are read together.
    """

    prefix: str
    numbers: int | pl.Series
    start: int = 0
    file: int = 0

    def place(self, row: int) -> str:
        offset = row - self.start
        number = self.numbers + offset if isinstance(self.numbers, int) else self.numbers[offset]
        return f"{self.prefix} {number}"


@dataclass(frozen=True)
class Source:
    """Rows read from files.

    Attributes
    ----------
    frame
        The rows. Parquet keeps its types; every other format gives `String` columns.
    skipped
        The number of rows left out, for each reason.
    done
        The share of all the input that has been read, from 0 to 1.
    guessed_encodings
        The encoding of each file for which it was a guess that may be wrong: not ASCII or UTF-8,
        and neither given nor marked.
    is_last
        False if another piece follows this one.
    """

    frame: pl.DataFrame
    spans: tuple[Span, ...]
    skipped: dict[str, int] = field(default_factory=dict)
    done: float = 1.0
    guessed_encodings: dict[str, str] = field(default_factory=dict)
    is_last: bool = True

    @property
    def notices(self) -> list[str]:
        """What a user should know of how the files were read."""
        return [
            f"Read {name} as {encoding}, which is a guess. If accents look wrong, set --encoding."
            for name, encoding in self.guessed_encodings.items()
        ]

    def place(self, row: int) -> str:
        """Where a row of `frame` is, such as ``log.csv, line 12``."""
        return self.spans[self._span_of(row)].place(row)

    def files(self) -> np.ndarray:
        """Each row's `Span.file`."""
        edges = np.clip(
            [*(span.start for span in self.spans), self.frame.height], 0, self.frame.height
        )
        return np.repeat([span.file for span in self.spans], np.diff(edges)).astype(np.int32)

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Restate a `RowError` about a row of `frame` at its file and line."""
        try:
            yield
        except RowError as error:
            raise error.at(self.place(error.row)) from None

    def split(self, rows: int) -> tuple["Source", "Source"]:
        """The first `rows` rows with the counts of skipped ones, and the rest."""
        later = tuple(
            replace(span, start=span.start - rows) for span in self.spans[self._span_of(rows) :]
        )
        rest = replace(self, frame=self.frame.slice(rows), spans=later, skipped={})
        return replace(self, frame=self.frame.head(rows)), rest

    def _span_of(self, row: int) -> int:
        return bisect_right(self.spans, row, key=lambda span: span.start) - 1


def join_sources(sources: Sequence[Source]) -> Source:
    """One source after another. A column that is text in any of them is text in all."""
    if len(sources) == 1:
        return sources[0]
    spans: list[Span] = []
    skipped: Counter[str] = Counter()
    guessed: dict[str, str] = {}
    start = 0
    filled = [source for source in sources if source.frame.height] or [sources[0]]
    for source in filled:
        spans += [replace(span, start=span.start + start) for span in source.spans]
        start += source.frame.height
    for source in sources:
        skipped.update(source.skipped)
        guessed.update(source.guessed_encodings)
    try:
        frame = pl.concat([source.frame for source in filled], how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise DriftbandError(
            f"The files hold different types in one column ({first_line(error)}). "
            "Save them all alike."
        ) from None
    return replace(
        sources[-1], frame=frame, spans=(*spans,), skipped=dict(skipped), guessed_encodings=guessed
    )


def first_line(error: BaseException) -> str:
    """A library's error, without its advice to programmers."""
    return str(error).strip().partition("\n")[0][:200]
