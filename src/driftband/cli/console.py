"""What commands print: tables on standard output; notices and progress on standard error."""

from __future__ import annotations

import io
import math
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING, Any, TextIO

from driftband.errors import SkippedRowsWarning

if TYPE_CHECKING:
    import polars as pl

PATIENCE_SECONDS = 1.0  # work that ends sooner shows no progress bar

_GAP = 2
_PIPE_WIDTH = 10**7  # piped rows stay on one line, for searching
_NARROWEST_TEXT = 16
_WIDEST_TEXT = 200
_KEPT = "Later runs with these options skip this wait."
_NOT_KEPT = "To skip this wait on later runs, set NUMBA_CACHE_DIR to a folder that you can write."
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


#: For what may come up again within one command, as when a file is read in pieces or twice.
notice_once = cache(notice)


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
    round_up: Sequence[str] = (),
    remedy: str = "Write them all with --out FILE.",
) -> None:
    """Print a table in aligned columns, one line for each row.

    To fit a terminal, headings fold, long text wraps and, at last, columns move to a
    second panel. Numbers are never cut.

    Parameters
    ----------
    title, caption
        Lines above and below the table.
    most_rows
        A longer table shows its first and last rows, then a line that ends with `remedy`.
    height
        The whole result's number of rows, where `frame` holds only its first and last ones.
    round_up
        Columns of upper bounds. Bounds are rounded outward so that they stay true. Those with the
        word ``lower`` or ``floor``, or ``upper``, in their name are known without being listed.
    """
    height = frame.height if height is None else height
    head = height if most_rows is None or height <= most_rows else (most_rows + 1) // 2
    tail = 0 if most_rows is None or head == height else most_rows - head
    columns = []
    for series in frame:
        words = set(re.split("[_ ]", series.name))
        down = words & {"lower", "floor"}
        up = series.name in round_up or "upper" in words
        rounding = ROUND_FLOOR if down else ROUND_CEILING if up else ROUND_HALF_EVEN
        values = series.head(head).to_list() + series.tail(tail).to_list()
        cells = _cells(values, decimals, rounding)
        if head < height:
            cells.insert(head, "...")
        whole = series.dtype.is_numeric() or series.dtype.is_temporal()
        columns.append(_Column(printable(series.name), cells, whole))
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPE_WIDTH
    lines = [title, "\n\n".join(_render(panel, room) for panel in _panels(columns, room))]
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
    text = printable(value)
    # The middle goes, as ids often differ only at one end.
    half = _WIDEST_TEXT // 2
    return text if len(text) <= _WIDEST_TEXT else f"{text[:half]}…{text[1 - half :]}"


@dataclass
class _Column:
    """A heading and its cells. A `whole` column is aligned right, and never wrapped or cut."""

    heading: str
    cells: list[str]
    whole: bool

    def width(self, text_width: int) -> int:
        """The room that it needs, with its gap, if text wraps at `text_width`."""
        from rich.cells import cell_len

        widest = max(map(cell_len, [*self.heading.split("\n"), *self.cells]))
        return (widest if self.whole else min(widest, text_width)) + _GAP

    def fold_heading(self) -> None:
        room = max([1, *map(len, self.cells)])
        folded = textwrap.fill(self.heading.replace("_", "_ "), room, break_long_words=False)
        self.heading = folded.replace("_ ", "_")


def _panels(columns: list[_Column], room: int) -> list[list[_Column]]:
    """Groups of columns that fit `room`, each after the leading text. Rich would cut numbers."""

    def fits(panel: list[_Column], text_width: int) -> bool:
        return sum(column.width(text_width) for column in panel) - _GAP <= room

    if fits(columns, _WIDEST_TEXT):
        return [columns]
    for column in columns:
        column.fold_heading()
    keys = list(takewhile(lambda column: not column.whole, columns[:2])) or columns[:1]
    panels = [list(keys)]
    for column in columns[len(keys) :]:
        if len(panels[-1]) > len(keys) and not fits([*panels[-1], column], _NARROWEST_TEXT):
            panels.append(list(keys))
        panels[-1].append(column)
    return panels


def _render(columns: list[_Column], room: int) -> str:
    from rich.box import Box
    from rich.console import Console
    from rich.table import Table

    rule_under_headings = Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)
    table = Table(box=rule_under_headings, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in columns:
        side: Any = "right" if column.whole else "left"
        table.add_column(column.heading, justify=side, no_wrap=column.whole, overflow="fold")
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*row)
    # A terminal that is too narrow for one panel wraps its lines, and so loses no digit.
    width = max(room, sum(column.width(_NARROWEST_TEXT) for column in columns) - _GAP)
    console = Console(markup=False, emoji=False, highlight=False)
    lines = console.render_lines(table, console.options.update_width(width), pad=False)
    return "\n".join("".join(part.text for part in line).rstrip() for line in lines)


def accept_any_text(stream: TextIO) -> None:
    """Have a stream spell out what its encoding lacks, as a pipe's does on Windows."""
    if isinstance(stream, io.TextIOWrapper):
        # ASCII means that no locale is set, as under cron.
        encoding = "utf-8" if stream.encoding == "ascii" else None
        stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _write(text: str, stream: TextIO) -> None:
    accept_any_text(stream)
    print("\n".join(map(printable, text.split("\n"))), file=stream)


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
        has_told = False

        def on_start(self, started: event.Event) -> None:
            if not self.has_told:
                self.has_told = True
                is_kept = started.data["dispatcher"].stats.cache_path is not None
                notice(f"Compiling for this machine. {_KEPT if is_kept else _NOT_KEPT}")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", FirstCompilation()):
        yield
