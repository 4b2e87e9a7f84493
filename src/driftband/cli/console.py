"""What commands print: tables on standard output; notices and progress on standard error."""

from __future__ import annotations

import io
import math
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING, Any, TextIO

from driftband.errors import SkippedRowsWarning

if TYPE_CHECKING:
    import polars as pl

PATIENCE_SECONDS = 1.0  # work that ends sooner shows no progress bar

_GAP = "  "
_NARROWEST_TEXT = 16
_WIDEST_TEXT = 200
# Control characters, and the marks that reorder or break a line.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: object) -> str:
    r"""Text with its control characters spelled out, so that a terminal shows and never obeys it.

    >>> print(printable("a\x1b[31m\n"))
    a\x1b[31m\n
    """
    return _UNSAFE.sub(lambda match: repr(match[0])[1:-1], str(text))


def say(text: str = "") -> None:
    """Print plain lines of a result on standard output."""
    _write(text, sys.stdout)


def notice(text: str) -> None:
    """Print plain lines on standard error, where they do not mix with a piped result."""
    sys.stdout.flush()
    _write(text, sys.stderr)


def report_skipped(counts: Mapping[str, int]) -> None:
    """Say how many rows were left out and why, if any were."""
    if reasons := {reason: count for reason, count in counts.items() if count}:
        notice(str(SkippedRowsWarning(reasons)))


def print_table(
    frame: pl.DataFrame,
    *,
    title: str | None = None,
    caption: str | None = None,
    most_rows: int | None = 40,
    height: int | None = None,
    decimals: int = 3,
    round_down: Sequence[str] = (),
    round_up: Sequence[str] = (),
    remedy: str = "Write them all with --out FILE.",
) -> None:
    """Print a table in aligned columns, one line for each row.

    To fit a terminal, headings fold, long text is shortened and, at last, columns move to a
    second panel. Numbers are never cut.

    Parameters
    ----------
    title, caption
        Lines above and below the table.
    most_rows
        A longer table shows its first and last rows, then a line that ends with `remedy`.
    height
        The whole result's number of rows, where `frame` holds only its first and last ones.
    round_down, round_up
        Columns of bounds, which are rounded outward so that they stay true. Those with the word
        ``lower`` or ``floor``, or ``upper``, in their name need not be listed.
    """
    height = frame.height if height is None else height
    head = height if most_rows is None or height <= most_rows else (most_rows + 1) // 2
    tail = 0 if most_rows is None or head == height else most_rows - head
    columns = []
    for series in frame:
        words = set(re.split("[_ ]", series.name))
        down = series.name in round_down or words & {"lower", "floor"}
        up = series.name in round_up or "upper" in words
        rounding = ROUND_FLOOR if down else ROUND_CEILING if up else ROUND_HALF_EVEN
        cells = _cells(
            series.head(head).to_list() + series.tail(tail).to_list(), decimals, rounding
        )
        if head < height:
            cells.insert(head, "...")
        whole = series.dtype.is_numeric() or series.dtype.is_temporal()
        columns.append(_Column(printable(series.name), cells, whole=whole))
    # Piped text is left whole, one line a row, for searching.
    panels = _fit(columns, shutil.get_terminal_size().columns) if sys.stdout.isatty() else [columns]
    lines = [title, "\n\n".join(map(_render, panels))]
    if head < height:
        lines.append(f"Showing {head + tail:,} of {height:,} rows. {remedy}")
    say("\n".join(line for line in (*lines, None if height else "No rows.", caption) if line))


def _cells(values: list[Any], decimals: int, rounding: str) -> list[str]:
    floats = [value for value in values if isinstance(value, float) and math.isfinite(value)]
    sizes = [abs(value) for value in floats]
    if all(size.is_integer() for size in sizes) and max(sizes, default=0) > 1:
        decimals = 0
    elif 0 < max(sizes, default=0) < 10 ** (1 - decimals):
        decimals = min(1 - math.floor(math.log10(max(sizes))), 12)
    return [_cell(value, decimals, rounding) for value in values]


def _cell(value: object, decimals: int, rounding: str) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and abs(value) < 1e15:
        return f"{Decimal(repr(value)).quantize(Decimal(10) ** -decimals, rounding):zf}"
    return printable(value)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


class _Column:
    """A heading and its cells. A `whole` column is aligned right, and never shortened."""

    def __init__(self, name: str, cells: list[str], *, whole: bool) -> None:
        self.heading = [name]
        self.cells = cells
        self.whole = whole
        self.cell_width = max(map(_width, cells), default=0)
        if not whole:
            self.cell_width = min(self.cell_width, _WIDEST_TEXT)

    @property
    def width(self) -> int:
        return max(self.cell_width, *map(_width, self.heading))

    def fold_heading(self) -> None:
        parts = re.split("(?<=[_ ])", self.heading[0])
        room = max(self.cell_width, *map(_width, parts))
        self.heading = [""]
        for part in parts:
            if _width(self.heading[-1] + part) > room:
                self.heading.append("")
            self.heading[-1] += part

    def lines(self, depth: int) -> list[str]:
        width = self.width
        lines = [*[""] * (depth - len(self.heading)), *self.heading, "-" * width, *self.cells]
        lines = [_shortened(line, width) for line in lines]
        pads = (" " * (width - _width(line)) for line in lines)
        return [
            pad + line if self.whole else line + pad for pad, line in zip(pads, lines, strict=True)
        ]


def _shortened(text: str, width: int) -> str:
    """Cut out the middle: ids often differ only at one end."""
    kept = min(len(text), width)
    short = text
    while _width(short) > width:
        kept -= 1
        short = text[: (kept + 1) // 2] + "…" + text[len(text) - kept // 2 :]
    return short


def _render(columns: list[_Column]) -> str:
    depth = max((len(column.heading) for column in columns), default=0)
    rows = zip(*(column.lines(depth) for column in columns), strict=True)
    return "\n".join(_GAP.join(row).rstrip() for row in rows)


def _total_width(columns: list[_Column]) -> int:
    return sum(column.width + len(_GAP) for column in columns) - len(_GAP)


def _fit(columns: list[_Column], room: int) -> list[list[_Column]]:
    """Narrow a table to `room`, or else split it into panels that repeat its leading text."""
    if _total_width(columns) > room:
        for column in columns:
            column.fold_heading()
    natural = [column.cell_width for column in columns]
    if _shorten_text(columns, room):
        return [columns]
    for column, width in zip(columns, natural, strict=True):
        column.cell_width = width
    keys = list(takewhile(lambda column: not column.whole, columns[:2])) or columns[:1]
    _shorten_text(keys, room // 2)
    panels = [list(keys)]
    for column in columns[len(keys) :]:
        _shorten_text([column], room - _total_width(keys) - len(_GAP))
        if _total_width([*panels[-1], column]) > room and len(panels[-1]) > len(keys):
            panels.append(list(keys))
        panels[-1].append(column)
    return panels


def _shorten_text(columns: list[_Column], room: int) -> bool:
    """Take from the widest text until the columns fit. Says whether they do."""
    texts = [column for column in columns if not column.whole]
    while texts and _total_width(columns) > room:
        widest = max(texts, key=lambda column: column.cell_width)
        if widest.cell_width <= _NARROWEST_TEXT:
            break
        widest.cell_width -= 1
    return _total_width(columns) <= room


def _write(text: str, stream: TextIO) -> None:
    if stream.encoding == "ascii" and isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(encoding="utf-8")  # No locale is set, as under cron.
    encoding = stream.encoding or "utf-8"
    lines = "\n".join(map(printable, text.split("\n")))
    print(lines.encode(encoding, "backslashreplace").decode(encoding), file=stream)


@contextmanager
def progress(description: str) -> Iterator[Callable[[float], None]]:
    """Give a function to call with the share done. A bar appears on long work in a terminal."""
    started = time.monotonic()
    with ExitStack() as stack:

        @cache
        def bar() -> Any:
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress

            shown = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            shown.add_task(escape(printable(description)), total=1.0)
            return stack.enter_context(shown)

        def advance(done: float) -> None:
            if time.monotonic() - started >= PATIENCE_SECONDS and sys.stderr.isatty():
                bar().update(bar().task_ids[0], completed=done)

        yield advance


@contextmanager
def compile_notice() -> Iterator[None]:
    """Explain the wait, once, if Numba compiles within the block rather than loading its cache."""
    from numba.core import event

    class FirstCompilation(event.Listener):
        told = False

        def on_start(self, _: event.Event) -> None:
            if not self.told:
                self.told = True
                notice("Compiling for this machine. Later runs skip this wait.")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", FirstCompilation()):
        yield
