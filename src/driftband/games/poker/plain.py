"""Ordinary hands of no-limit hold'em, played far faster than PokerKit replays them.

Nothing is refused here. A hand with anything unusual is left to PokerKit.
"""

import re
from decimal import Decimal
from typing import Any

from driftband.games.poker.play import MOVES, Decision, Play

_CARDS = re.compile(r"(?:[2-9TJQKA][cdhs]|\?\?)+")
_AMOUNT = re.compile(r"[0-9]{1,15}(\.[0-9]{1,9})?")
_RANKS = {rank: value for value, rank in enumerate("23456789TJQKA", 2)}
_UNSEEN = "????"


def are_amounts(values: Any, count: int) -> bool:
    """Whether this is a list of so many ordinary amounts of money."""
    return (
        type(values) is list
        and len(values) == count
        and {*map(type, values)} <= {int, Decimal}
        and all(value == value for value in values)
        and min(values) >= 0
        and max(values) < 10**15
    )


def plain_play(hand: dict[str, Any]) -> Play | None:
    """The course of a hand, or None if it has a called all-in, a straddle, a fault or the like."""
    stakes = _plain_stakes(hand)
    if stakes is None:
        return None
    stacks, antes, blinds = stakes
    seats = len(stacks)
    labels = {f"p{seat + 1}": seat for seat in range(seats)}
    actions = [action.split() for action in hand["actions"]]
    holes = [words[-1] for words in actions[:seats] if words]
    expected = [["d", "dh", label, cards] for label, cards in zip(labels, holes, strict=False)]
    if len(holes) < seats or actions[:seats] != expected or {*map(len, holes)} != {4}:
        return None
    live, board, found, folded, mucked = list(range(seats)), "", [], {}, set()
    waiting = live[::-1] if seats == 2 else live[2:] + live[:2]
    # Wagers run on over the streets. `opening` is what every live player had in as this one began.
    wagers, high, opening, step = blinds.copy(), max(blinds), 0, hand["min_bet"]
    street, all_in = 0, False
    for words in actions[seats:]:
        match words:
            case [label, verb, *amount] if verb in MOVES and waiting:
                seat = waiting.pop(0)
                if labels.get(label) != seat or len(amount) != (verb == "cbr"):
                    return None
                can_raise = stacks[seat] > high and (
                    not all_in or sum(stacks[other] > high for other in live) > 1
                )
                found.append(Decision(seat, street, wagers[seat] < high, can_raise, MOVES[verb]))
                if verb == "f":
                    live.remove(seat)
                    folded[seat] = street
                    waiting = waiting if len(live) > 1 else []
                    continue
                if all_in or not can_raise:
                    return None
                if verb == "cbr":
                    if not _AMOUNT.fullmatch(amount[0]):
                        return None
                    total = opening + (Decimal if "." in amount[0] else int)(amount[0])
                    if not high + step <= total <= stacks[seat]:
                        return None
                    high, step, place = total, total - high, live.index(seat)
                    waiting, all_in = live[place + 1 :] + live[:place], total == stacks[seat]
                wagers[seat] = high
            case ["d", "db", cards] if not waiting and len(live) > 1 and street < 3:
                if len(cards) != (2 if street else 6):
                    return None
                board += cards
                street, opening, step, waiting = street + 1, high, hand["min_bet"], live.copy()
            case [label, "sm", *shown] if not waiting and len(live) > 1 and street == 3:
                seat = labels.pop(label, -1)
                if seat not in live:
                    return None
                if shown in ([], [_UNSEEN]):
                    mucked.add(seat)
                elif [*map(len, shown)] != [4] or "?" in shown[0]:
                    return None
                elif holes[seat] in (_UNSEEN, shown[0]):
                    holes[seat] = shown[0]
                else:
                    return None
            case _:
                return None
    dealt = "".join(holes) + board
    known = [dealt[i : i + 2] for i in range(0, len(dealt), 2) if dealt[i] != "?"]
    if not _CARDS.fullmatch(dealt) or len(set(known)) < len(known) or "?" in board:
        return None
    finished = len(live) == 1 or (street == 3 and not waiting)
    winners = live if finished else []
    if len(winners) > 1:
        winners = _best({seat: holes[seat] + board for seat in live if seat not in mucked})
    paid = [ante + wager for ante, wager in zip(antes, wagers, strict=True)]
    return Play(found, folded, finished, blinds, antes, wagers, _payoffs(paid, winners))


def _plain_stakes(hand: dict[str, Any]) -> tuple[list[Any], list[Any], list[Any]] | None:
    """The stacks after the antes, the antes and the blinds, if they are of the ordinary kind."""
    stacks, least = hand["starting_stacks"], hand.get("min_bet")
    antes: Any = hand.get("antes")
    blinds: Any = hand.get("blinds_or_straddles")
    seats = len(stacks)
    if hand["variant"] != "NT" or not 2 <= seats <= 10:
        return None
    if not all(type(values) is list and len(values) == seats for values in (antes, blinds)):
        return None
    if not are_amounts([*stacks, *antes, *blinds, least], 3 * seats + 1):
        return None
    if not (0 < blinds[0] < blinds[1] and least) or any(blinds[2:]):
        return None
    if hand.get("ante_trimming_status") and len(set(antes)) > 1:
        return None
    if seats == 2:  # heads-up, the first seat is the big blind
        antes, blinds = antes[::-1], blinds[::-1]
    stacks = [stack - ante for stack, ante in zip(stacks, antes, strict=True)]
    return (stacks, antes, blinds) if min(stacks) > max(blinds) else None


def _payoffs(paid: list[Any], winners: list[int]) -> list[Any] | None:
    if not winners:
        return None
    pot, payoffs = sum(paid), [-amount for amount in paid]
    share = pot // len(winners) if type(pot) is int else pot / len(winners)
    for seat in winners:
        payoffs[seat] += share
    payoffs[winners[0]] += pot - share * len(winners)
    return payoffs


def _best(hands: dict[int, str]) -> list[int]:
    """The seats that share the pot, or none if any card is unknown."""
    if "?" in "".join(hands.values()):
        return []
    strengths = {seat: strength(cards) for seat, cards in hands.items()}
    return [seat for seat in hands if strengths[seat] == max(strengths.values())]


def strength(cards: str) -> tuple[int, ...]:
    """A key that sorts sets of seven cards by their best five.

    >>> strength("Ac2d3h4s5c9d9h") > strength("AcAdAh4s5c9dKh")
    True
    """
    ranks, suits = [_RANKS[rank] for rank in cards[::2]], cards[1::2]
    suit = max("cdhs", key=suits.count)
    suited = sorted((r for r, s in zip(ranks, suits, strict=True) if s == suit), reverse=True)
    (most, first), (next_most, second), *_ = sorted(
        ((ranks.count(rank), rank) for rank in set(ranks)), reverse=True
    )
    kickers = sorted((rank for rank in ranks if rank != first), reverse=True)
    if len(suited) >= 5 and (top := _straight(suited)):
        return 8, top
    if most == 4:
        return 7, first, kickers[0]
    if most == 3 and next_most > 1:
        return 6, first, second
    if len(suited) >= 5:
        return 5, *suited[:5]
    if top := _straight(ranks):
        return 4, top
    if next_most == 2:
        return 2, first, second, next(rank for rank in kickers if rank != second)
    return {3: 3, 2: 1, 1: 0}[most], first, *kickers[: 5 - most]


def _straight(ranks: list[int]) -> int:
    """The top rank of the best straight, or 0."""
    held = sum(1 << rank for rank in set(ranks))
    held |= held >> 14 << 1  # an ace is also low
    return max((held & held << 1 & held << 2 & held << 3 & held << 4).bit_length() - 1, 0)
