"""`driftband poker`: players' statistics from hand histories."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from driftband.cli import console
from driftband.cli.delivery import check_outputs
from driftband.cli.options import Report
from driftband.errors import DriftbandError, counted


def poker(
    files: Annotated[list[Path], Parameter(allow_leading_hyphen=False, negative=())],
    /,
    *,
    player: Annotated[list[str] | None, Parameter(negative=())] = None,
    by_position: Annotated[bool, Parameter(negative=())] = False,
    drift: float | None = None,
    confidence: float = 0.95,
    encoding: str | None = None,
    out: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    winnings: Path | None = None,
    skipped: Path | None = None,
    report: Report = None,
) -> None:
    """Each player's VPIP, PFR, 3-bets, c-bets, showdowns and winnings, from hand histories.

    Parameters
    ----------
    files
        Histories from PokerStars, Full Tilt, PartyPoker, iPoker, Ongame or Absolute Poker, or in
        PHH. Give files, folders, zip archives or tar archives.
    player
        Show only this player, in full. Repeat it for several.
    by_position
        Split every rate, and the winnings, by position at the table.
    drift
        How far a rate can move in one of the player's hands, such as 1e-5. The bands are then on
        the rate now, and not on a recent average.
    confidence
        The chance that a band holds at every hand.
    encoding
        The encoding of text, such as cp1252, where it would be guessed wrongly.
    out
        Write every rate to this .csv, .tsv, .xlsx, .jsonl or .parquet file.
    winnings
        Write every player's winnings to this file.
    skipped
        Write the place of every skipped hand, and the reason, to this file.
    """
    import polars as pl

    from driftband.core import checks
    from driftband.core.drift import Drift
    from driftband.tables.writing import write_table

    try:
        from driftband.cli import poker_printing as printing
        from driftband.games.poker.log import read_hands
    except ModuleNotFoundError as error:
        raise DriftbandError(str(error)) from None

    limit = None if drift is None else Drift(drift)
    checks.risk(confidence)
    check_outputs(files, out, winnings, skipped, report=report)
    with console.progress("Reading") as advance:
        log = read_hands(files, encoding=encoding, progress=advance)
    printing.report_reading(log)
    if player:
        log = printing.only(log, player)
    options: dict[str, Any] = {"drift": limit, "confidence": confidence, "by_position": by_position}
    with console.compile_notice():
        summary = log.summary(**options)
    if report is not None:
        from driftband.report.poker_page import poker_page
        from driftband.report.reports import title_for

        poker_page(log, summary, title_for("Poker", files), **options).save(report)
    totals = log.winnings(by_position=by_position)
    if out is None:
        printing.print_tables(log, summary, totals, in_full=bool(player))
        printing.print_meaning(summary, limit, confidence)
    faults = pl.DataFrame(
        list(log.skipped), {"place": pl.String, "problem": pl.String}, orient="row"
    )
    for table, path in ((summary, out), (totals, winnings), (faults, skipped)):
        if path is not None:
            write_table(table, path)
            console.notice(f"Wrote {counted(table.height, 'row')} to {path}.")
