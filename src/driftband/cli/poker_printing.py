"""What `driftband poker` prints. It is slow to import, so the command loads it on use."""

from dataclasses import replace

import polars as pl

from driftband.cli import console
from driftband.core.drift import Drift
from driftband.errors import DriftbandError, counted, listing, percent
from driftband.games.poker.chances import POSITIONS, POSTFLOP, PREFLOP
from driftband.games.poker.log import REPEAT, PokerLog

_MOST_NOTICES = 20
_MOST_PLAYERS = 15
_MOST_PLAYERS_IN_DETAIL = 3


def report_reading(log: PokerLog) -> None:
    """Tell of guessed encodings and skipped hands."""
    for encoding in dict.fromkeys(log.guessed_encodings.values()):
        names = [name for name, guess in log.guessed_encodings.items() if guess == encoding]
        console.notice(
            f"Read {listing(names, 3)} as {encoding}, which is a guess. "
            "If accents look wrong, set --encoding."
        )
    faults = [hand for hand in log.skipped if hand.problem != REPEAT]
    for place, problem in faults[:_MOST_NOTICES]:
        console.notice(console.printable(f"Skipped {place}: {problem}."))
    if len(faults) > _MOST_NOTICES:
        console.notice(f"Skipped {len(faults):,} in all. List them with --skipped FILE.")
    if repeats := [hand.place for hand in log.skipped if hand.problem == REPEAT]:
        notice = f"Skipped {counted(len(repeats), 'repeated hand')}, starting with {repeats[0]}."
        console.notice(console.printable(notice))


def only(log: PokerLog, players: list[str]) -> PokerLog:
    """These players' part of a log."""
    names = _busiest(log.events)
    if unknown := [name for name in players if name not in names]:
        raise DriftbandError(f"No player is named {unknown[0]!r}. They are {listing(names)}.")
    return replace(
        log, events=_rows_of(log.events, players), results=_rows_of(log.results, players)
    )


def _busiest(table: pl.DataFrame) -> list[str]:
    """The players, those with the most hands first. A site's log then starts with its owner."""
    hands = table.select("player", "hand").group_by("player").max()
    return hands.sort("hand", "player", descending=[True, False])["player"].to_list()


def _rows_of(table: pl.DataFrame, players: list[str]) -> pl.DataFrame:
    return table.filter(table["player"].is_in(players))


def print_tables(
    log: PokerLog, summary: pl.DataFrame, totals: pl.DataFrame, *, in_full: bool
) -> None:
    """The busiest players, or `in_full` everyone with their action mix."""
    everyone = _busiest(log.results)
    players = everyone if in_full else everyone[:_MOST_PLAYERS]

    def show(table: pl.DataFrame, title: str, names: list[str], decimals: int = 3) -> None:
        table = _rows_of(table, names)
        table = table.sort(
            pl.col("player").cast(pl.String).cast(pl.Enum(names)), maintain_order=True
        )
        if table.height:
            console.print_table(table, title=f"\n{title}", most_rows=None, decimals=decimals)

    order = "date" if log.dated else "file name"
    console.say(f"{counted(log.hands, 'hand')}, in order of {order}.")
    if len(players) < len(everyone):
        console.say(f"These are the {len(players)} of {len(everyone):,} players with most hands.")
    overview, positions = _overviews(log, players)
    show(overview, "Over all hands, in percent (c-bets are on the flop)", players, decimals=0)
    show(positions, "VPIP/PFR by position, in percent", players)
    if totals["variant"].n_unique() == 1:
        totals = totals.drop("variant")
    empty = [name for name in totals.columns[-2:] if totals[name].is_null().all()]
    totals = totals.drop(empty if totals["unsettled"].sum() else [*empty, "unsettled"])
    title = "Winnings" if empty else "Winnings, with an estimated 90% range for the long run"
    show(totals, title, players, decimals=2)
    is_headline = pl.col("statistic").is_in([*PREFLOP, *POSTFLOP])
    detailed = players if in_full else players[:_MOST_PLAYERS_IN_DETAIL]
    show(_narrowed(summary.filter(is_headline)), "Rates now", detailed)
    if in_full:
        show(_narrowed(summary.filter(~is_headline)), "Action mix", detailed)
    else:
        console.say("See anyone's rates and action mix with --player NAME, or all with --out FILE.")


def _narrowed(rates: pl.DataFrame) -> pl.DataFrame:
    """Rates named in two columns, which a narrow terminal repeats in each panel."""
    names = rates.columns[1 : rates.columns.index("count")]
    idle = [] if (rates["change"] == "drift detected").any() else ["change"]
    idle += (column.name for column in rates if column.is_null().all())
    named = pl.concat_str(names, separator=": ").alias("statistic")
    return rates.select("player", named, pl.exclude("player", *names, "recent_since", *idle))


def _overviews(log: PokerLog, players: list[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The players' usual statistics side by side, and their VPIP and PFR at each position."""

    def rate(statistic: str) -> pl.Expr:
        return 100 * pl.col("signal").filter(pl.col("statistic") == statistic).mean()

    keys = ["player", "variant"] if log.results["variant"].n_unique() > 1 else ["player"]
    results = _rows_of(log.results, players)
    events = (
        _rows_of(log.events, players)
        .filter(~pl.col("situation").cast(pl.String).str.contains(",|turn|river"))
        .join(results.select("hand", *keys), ["player", "hand"])
    )
    rates = events.group_by(keys).agg(rate(name).alias(name) for name in (*PREFLOP, *POSTFLOP))
    overview = results.group_by(keys).len("hands").join(rates, keys, how="left")
    pair = pl.format("{}/{}", *(rate(name).round().cast(pl.Int64) for name in ("VPIP", "PFR")))
    pairs = events.filter(pl.col("position") != "none").group_by(*keys, "position").agg(pair=pair)
    wide = pairs.pivot("position", index=keys, values="pair")
    wide = wide.select(*keys, *(name for name in POSITIONS if name in wide.columns))
    return overview.sort(keys), wide.sort(keys)


def print_meaning(summary: pl.DataFrame, drift: Drift | None, confidence: float) -> None:
    """What the columns mean, and which rates have changed."""
    bounded = "the average rate over the last recent_visits visits"
    if drift is not None:
        bounded = f"the rate now, if it {drift.describe('hand')}"
    console.say(
        "\nA visit is a chance to act, and rate is count ÷ visits.\n"
        "Estimated: the rate now, with a 90% likely range from estimate_low to estimate_high.\n"
        f"Certified, with {percent(confidence)} confidence for each row: {bounded}."
    )
    is_preflop, is_postflop = (summary["statistic"].is_in(names) for names in (PREFLOP, POSTFLOP))
    _print_changes("VPIP, PFR and 3-bet", summary.filter(is_preflop))
    _print_changes("C-bets and showdowns", summary.filter(is_postflop))
    _print_changes("Action mix", summary.filter(~is_preflop & ~is_postflop))


def _print_changes(title: str, rates: pl.DataFrame) -> None:
    changed = rates.filter(rates["change"] == "drift detected")
    if changed.is_empty():
        console.say(f"{title}: no drift detected.")
        return
    console.say(f"{title}: drift detected in {changed.height:,} of {rates.height:,} rates.")
    for keys in changed[:_MOST_NOTICES, : changed.columns.index("count")].iter_rows():
        console.say(console.printable(f"  {': '.join(keys)}"))
