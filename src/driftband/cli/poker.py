"""`driftband poker`: players' statistics from PHH hand histories."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from driftband.cli import console
from driftband.cli.delivery import check_outputs
from driftband.cli.options import Report
from driftband.errors import DriftbandError, counted, listing, percent

if TYPE_CHECKING:
    import polars as pl

    from driftband.core.drift import Drift
    from driftband.games.poker.log import PokerLog

_MOST_NOTICES = 20


def poker(
    files: Annotated[list[Path], Parameter(allow_leading_hyphen=False, negative=())],
    /,
    *,
    player: Annotated[list[str] | None, Parameter(negative=())] = None,
    drift: float | None = None,
    confidence: float = 0.95,
    out: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    report: Report = None,
) -> None:
    """Each player's VPIP, PFR, 3-bet and action mix, from PHH hand histories.

    Parameters
    ----------
    files
        .phh and .phhs files, or folders, zip archives or tar archives of them.
    player
        Show only this player, in full. Repeat it for several.
    drift
        How far a rate can move in one of the player's hands, such as 1e-5. The bands are then on
        the rate now, and not on a recent average.
    confidence
        The chance that a band holds at every hand.
    out
        Write every row to this .csv, .tsv, .xlsx, .jsonl or .parquet file.
    """
    from driftband.core import checks
    from driftband.core.drift import Drift
    from driftband.tables.writing import write_table

    try:
        from driftband.games.poker.log import read_hands
    except ModuleNotFoundError as error:
        raise DriftbandError(str(error)) from None

    limit = None if drift is None else Drift(drift)
    checks.risk(confidence)
    check_outputs(files, out, report=report)
    with console.progress("Reading") as advance:
        log = read_hands(files, advance)
    _report_skipped(log)
    if player:
        log = _only(log, player)
    with console.compile_notice():
        summary = log.summary(drift=limit, confidence=confidence)
    if report is not None:
        from driftband.report.reports import title_for
        from driftband.report.stream_page import poker_page

        title = title_for("Poker", files)
        poker_page(log, summary, title, drift=limit, confidence=confidence).save(report)
    if out is None:
        _print(log, summary, limit, confidence, in_full=bool(player))
    else:
        write_table(summary, out)
        console.notice(f"Wrote {summary.height:,} rows to {out}.")


def _report_skipped(log: PokerLog) -> None:
    for place, problem in log.skipped[:_MOST_NOTICES]:
        console.notice(console.printable(f"Skipped {place}: {problem}."))
    if len(log.skipped) > _MOST_NOTICES:
        console.notice(f"Skipped {len(log.skipped):,} hands in all.")


def _only(log: PokerLog, players: list[str]) -> PokerLog:
    names = log.events["player"].unique().sort().to_list()
    if unknown := [name for name in players if name not in names]:
        raise DriftbandError(f"No player is named {unknown[0]!r}. They are {listing(names)}.")
    return replace(log, events=log.events.filter(log.events["player"].is_in(players)))


def _print(
    log: PokerLog, summary: pl.DataFrame, drift: Drift | None, confidence: float, *, in_full: bool
) -> None:
    from driftband.games.poker.log import HEADLINE

    is_headline = summary["statistic"].is_in(HEADLINE)
    headlines, mix = summary.filter(is_headline), summary.filter(~is_headline)
    opening = f"{counted(log.hands, 'hand')}, in order of {'date' if log.dated else 'file name'}"
    remedy = "Choose with --player NAME, or write them all with --out FILE."
    for table, title, most in (
        (headlines.drop("situation"), opening, 90),
        (mix.rename({"statistic": "action"}), "\nAction mix", 60),
    ):
        console.print_table(table, title=title, most_rows=None if in_full else most, remedy=remedy)
    bounded = "the average rate over the last recent_visits visits"
    if drift is not None:
        bounded = f"the rate now, if it {drift.describe('hand')}"
    console.say(
        f"\nrate is count ÷ visits. Estimated: the rate now.\n"
        f"Certified, with {percent(confidence)} confidence for each row: {bounded}."
    )
    _print_changes("VPIP, PFR and 3-bet", headlines)
    _print_changes("Action mix", mix)


def _print_changes(title: str, rates: pl.DataFrame) -> None:
    changed = rates.filter(rates["change"] == "drift detected")
    if changed.is_empty():
        console.say(f"{title}: no drift detected.")
        return
    console.say(f"{title}: drift detected in {changed.height:,} of {rates.height:,} rates.")
    for player, situation, statistic, *_ in changed.head(_MOST_NOTICES).iter_rows():
        console.say(console.printable(f"  {player}: {situation}: {statistic}"))
