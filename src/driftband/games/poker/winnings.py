"""What each player won in a hand, and over a log."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import polars as pl

from driftband.games.poker.plain import are_amounts
from driftband.games.poker.play import Payout, Play

FEWEST_FOR_A_RANGE = 100

_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£"}


class Outcome(NamedTuple):
    """By seat, the gain after rake and the part of the pot won. Each is NaN where unknown."""

    net: list[float]
    collected: list[float]


def outcome_of(hand: dict[str, Any], play: Play, payout: Payout | None) -> Outcome:
    """A hand's money: as the log states it, or else by the cards."""
    seats = range(len(play.wagers))
    stacks = payout.stacks if payout else hand["starting_stacks"]
    antes, wagers = [*map(float, play.antes)], [*map(float, play.wagers)]
    if payout:  # A short big blind was lent chips for the replay.
        antes = [min(antes[seat], float(stacks[seat])) for seat in seats]
        wagers = [min(wagers[seat], float(stacks[seat]) - antes[seat]) for seat in seats]
    called, highest = sorted(wagers)[-2:]
    paid = [antes[seat] + min(wagers[seat], called) for seat in seats]
    final, net = hand.get("finishing_stacks"), None
    if final and are_amounts(final, len(seats)) and are_amounts(stacks, len(seats)):
        net = [float(final[seat] - stacks[seat]) for seat in seats]
    elif stated := payout or _stated_payout(hand, sum(paid)):
        collected = [*map(float, stated.collected)]
        bettor, uncalled = wagers.index(highest), highest - called
        includes_uncalled = stated.includes_uncalled
        if includes_uncalled is None:
            includes_uncalled = _is_over(sum(collected), sum(paid))
        if includes_uncalled and not _is_over(uncalled, collected[bettor]):
            collected[bettor] -= uncalled
        if any(collected):
            net = [collected[seat] - paid[seat] for seat in seats]
    if net is None and play.payoffs is not None:
        net = [*map(float, play.payoffs)]
    if net is None:
        net = [-paid[seat] if seat in play.folded else math.nan for seat in seats]
    return Outcome(net, [net[seat] + paid[seat] for seat in seats])


def _stated_payout(hand: dict[str, Any], pot: float) -> Payout | None:
    """PHH's `winnings`, unless they miss a winner, as those from a converter often do."""
    winnings: Any = hand.get("winnings")
    if are_amounts(winnings, len(hand["starting_stacks"])) and sum(winnings) > pot / 2:
        return Payout(hand["starting_stacks"], winnings, None)
    return None


def _is_over(amount: float, limit: float) -> bool:
    return amount > limit and not math.isclose(amount, limit)


def big_blind_of(hand: dict[str, Any], play: Play) -> float:
    """The unit of winnings. Where there are no blinds, it is the smallest bet."""
    least = hand.get("min_bet", hand.get("small_bet"))
    blind = max(map(abs, play.blinds[:2])) or (are_amounts([least], 1) and least)
    return float(blind or math.nan)


def currency_of(hand: dict[str, Any]) -> str:
    """The symbol of a hand's money, or "chips"."""
    name = str(hand.get("currency") or hand.get("currency_symbol") or "chips")
    return _SYMBOLS.get(name, name)


def total_winnings(results: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Sum a table with a row for each player in each hand."""
    won, known = pl.col("big_blinds"), pl.col("big_blinds").count()
    margin = pl.when(known >= FEWEST_FOR_A_RANGE).then(
        NormalDist().inv_cdf(0.95) * won.std() / known.sqrt()
    )
    totals = results.group_by(keys).agg(
        hands=pl.len().cast(pl.Int64),
        unsettled=pl.col("net").null_count().cast(pl.Int64),
        net=pl.col("net").sum().round(6),
        big_blinds=won.sum().round(6),
        bb_per_100=100 * won.mean(),
        bb_per_100_low=100 * (won.mean() - margin),
        bb_per_100_high=100 * (won.mean() + margin),
    )
    return totals.sort(keys).with_columns(pl.col(keys).cast(pl.String))
