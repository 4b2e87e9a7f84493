"""The report on poker hands: the players and their winnings, then every rate as a stream."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import polars as pl

from driftband.core.meaning import meaning_of
from driftband.errors import counted
from driftband.report.labels import as_label, label
from driftband.report.layout import Layout, with_raw_rates
from driftband.report.page import Finding, Page, skipped_findings
from driftband.report.stream_page import stream_page
from driftband.report.streams import collect

if TYPE_CHECKING:
    from driftband.games.poker.log import PokerLog

MOST_PLAYERS = 30
_STATISTICS = ("VPIP", "PFR", "3-bet")


def poker_page(log: "PokerLog", summary: pl.DataFrame, title: str, **options: Any) -> Page:
    """`summary` is the log's own, under the same `options`."""
    history, hands = log.track(history=True, **options), counted(log.hands, "hand")
    notes = (
        f"The {hands} are in order of {'date' if log.dated else 'file name'}.",
        "Each player's clock counts their own hands.",
    )
    known: Any = meaning_of(history)
    meaning = replace(known, step="hand", signal=None, notes=notes)
    layout = replace(Layout.of(history, meaning), streams="statistics")
    page = stream_page(collect(with_raw_rates(history, meaning), layout), title)
    findings = {
        **page.findings,
        "Where it stands": [],  # the highest and lowest of unlike statistics tell nothing
        "What changed": [_joint_test(summary, layout), *page.findings.get("What changed", ())],
        "Skipped rows": _skipped(log),
    }
    players = _players(log, summary)
    parts = {
        **page.parts,
        "players": players.head(MOST_PLAYERS).to_dicts(),
        "other_players": max(players.height - MOST_PLAYERS, 0),
        "statistics": _STATISTICS,
        "has_several_games": players["game"].n_unique() > 1,
    }
    everyone = counted(players["player"].n_unique(), "player")
    rate = "A rate is how likely a player is to do a thing, given the chance."
    return replace(
        page,
        template="poker" if page.data else page.template,
        summary=f"{hands}, {everyone}. {rate}",
        findings=findings,
        parts=parts,
    )


def _joint_test(summary: pl.DataFrame, layout: Layout) -> Finding:
    changed = summary.filter(change="drift detected")
    opening = f"One test of all the {summary.height:,} statistics together finds"
    if changed.is_empty():
        return Finding(f"{opening} no change.")
    names = changed.head(10).select(layout.name()).to_series().to_list()
    return Finding(f"{opening} that {changed.height:,} changed.", "certified", names)


def _skipped(log: "PokerLog") -> list[Finding]:
    if not log.skipped:
        return skipped_findings({}, "hand")
    places = [label(f"{place}: {problem}.", 200) for place, problem in log.skipped[:5]]
    return [Finding(f"{counted(len(log.skipped), 'hand')} could not be used.", cases=places)]


def _players(log: "PokerLog", summary: pl.DataFrame) -> pl.DataFrame:
    """A row for each player and game, with the most hands first."""

    def rate(statistic: str) -> pl.Expr:
        count, chances = (
            pl.col(name).filter(pl.col("statistic") == statistic).sum()
            for name in ("count", "visits")
        )
        return (count / chances).fill_nan(None).alias(statistic)

    rates = summary.group_by("player").agg(map(rate, _STATISTICS))
    return (
        log.winnings()
        .join(rates, on="player", how="left", maintain_order="left")
        .sort("hands", descending=True, maintain_order=True)
        .with_columns(
            name=as_label(pl.col("player"), 45),
            game=as_label(pl.format("{}, {}", "variant", "currency"), 45),
        )
    )
