"""Where results go: into files that are safe to write, or onto the screen."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from driftband.cli import console
from driftband.errors import counted

if TYPE_CHECKING:
    import polars as pl

    from driftband.tables import FilePath
    from driftband.tracking.results import Result

#: The exit status when a stream is in alert, or a check is flagged.
FLAGGED = 3
_MOST_ROWS = 40


def check_outputs(
    inputs: Iterable[FilePath | None],
    *tables: FilePath | None,
    state: FilePath | None = None,
    report: FilePath | None = None,
) -> None:
    """Refuse, before long work, outputs that cannot be written or would replace a file in use."""
    from driftband.tables.writing import check_destination

    taken = [*inputs]
    if state is not None:
        check_destination(state, inputs=taken, extensions=None)
    for table in (table for table in tables if table is not None):
        check_destination(table, inputs=[*taken, state])
        taken.append(table)
    if report is not None:
        from driftband.report.reports import check_report

        check_report(report, [*taken, state])


class Delivery:
    """A result that may not fit in memory, bound for `out` or else for the screen."""

    def __init__(self, out: str | None) -> None:
        self._out = out
        self._ends: pl.DataFrame | None = None
        self._height = 0

    def take(self, frames: Iterator[pl.DataFrame], *, is_wanted: bool = True) -> None:
        """Take the whole result, in place of any taken before. One not wanted is only used up."""
        import polars as pl

        from driftband.tables.writing import write_pieces

        if self._out is not None and is_wanted:
            # What is printed cannot be taken back if the work starts again.
            write_pieces(list(frames) if self._out == "-" else frames, self._out)
            return
        self._ends, self._height = None, 0
        for frame in frames:
            self._height += frame.height
            if self._ends is not None:
                frame = pl.concat([self._ends, frame], how="vertical_relaxed")
            if frame.height > _MOST_ROWS:
                frame = frame.head(_MOST_ROWS // 2).vstack(frame.tail(_MOST_ROWS // 2))
            self._ends = frame

    def take_latest(self, latest: Result) -> None:
        """`take`, for a row per stream. The screen marks quiet ones, and has alerts first."""
        import numpy as np

        table, quiet = latest.table, latest.quiet_since
        if self._out is None and quiet is not None:
            actions = table.height // len(quiet)
            table = table.with_columns(quiet_since=quiet[np.arange(table.height) // actions])
        if self._out is None and "alert" in table.columns:
            table = table.sort("alert", descending=True, maintain_order=True)
        self.take(iter([table]))

    def finish(self, latest: Result) -> None:
        """Print the table, what is certified, and what went wrong with the assumptions."""
        from driftband.tracking import claims

        if self._out is None and not self._height:
            console.say("There are no usable rows to show.")
            return
        if self._out is None and self._ends is not None:
            console.print_table(
                self._ends, most_rows=_MOST_ROWS, height=self._height, round_up=["radius"]
            )
        table, meaning = latest.table, latest.meaning
        assumed = " ".join(["Assumed:", *claims.assumed(meaning)])
        lines = [
            *claims.subject(meaning),
            claims.certified(meaning),
            assumed,
            *claims.cautions(table, meaning),
        ]
        if latest.quiet_since is not None:
            quiet = counted(latest.quiet_since.count(), "stream")
            lines.append(f"No row has come for unusually long in {quiet}.")
        lines = [*claims.alerts(table, meaning), *lines]
        (console.say if self._out is None else console.notice)("\n".join(lines))
