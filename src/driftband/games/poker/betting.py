"""The betting decisions of one PHH hand, checked against the rules of poker."""

import re
import warnings
from decimal import Decimal
from typing import Any, NamedTuple

from driftband.errors import DriftbandError

FOLD, CALL, RAISE = range(3)
LONGEST_HAND = 2_000

_MOVES = {"f": FOLD, "cc": CALL, "cbr": RAISE}
_CARDS = re.compile(r"(?:[2-9TJQKA][cdhs]|\?\?)+")
_AMOUNT = re.compile(r"[0-9]{1,15}(\.[0-9]{1,9})?")
_NUMBERS = {int, Decimal}


class Decision(NamedTuple):
    """A player's move, and whether there was anything to call. Checks are calls; bets, raises."""

    seat: int
    street: int
    owing: bool
    move: int


def decisions(hand: dict[str, Any]) -> list[Decision]:
    """A hand's decisions, in order. Raises `DriftbandError` if it is malformed."""
    for name, kind in (("variant", str), ("actions", list), ("starting_stacks", list)):
        if not isinstance(hand.get(name), kind):
            raise DriftbandError(
                f"it needs the field {name}, as {'text' if kind is str else 'a list'}"
            )
    if not all(type(action) is str for action in hand["actions"]):
        raise DriftbandError("its actions must all be text")
    if max(len(hand["actions"]), 50 * len(hand["starting_stacks"])) > LONGEST_HAND:
        raise DriftbandError(f"it has over {LONGEST_HAND:,} actions or {LONGEST_HAND // 50} seats")
    plain = plain_decisions(hand)
    return replayed_decisions(hand) if plain is None else plain


def replayed_decisions(hand: dict[str, Any]) -> list[Decision]:
    """The decisions of any hand, by PokerKit's replay."""
    import pokerkit

    history, done = pokerkit.HandHistory, 0
    found: list[Decision] = []
    required = history.required_field_names.get(hand["variant"])
    if required is None:
        raise DriftbandError(f"the variant {hand['variant']!r} is unknown")
    if missing := [name for name in required if name not in hand]:
        raise DriftbandError(f"it needs the field {missing[0]}")
    fields = {name: hand[name] for name in (*required, "ante_trimming_status") if name in hand}
    # An automatic burn would start a street without showing us whose turn it is.
    burning = pokerkit.Automation.CARD_BURNING
    fields["automations"] = tuple(step for step in history.automations if step != burning)
    moves = pokerkit.Folding | pokerkit.CheckingOrCalling | pokerkit.CompletionBettingOrRaisingTo
    seat, street, owing, made, seen, cause = None, None, False, 0, 0, ""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", ".*not recommended to be dealt")
            for state, action in history(**fields).state_actions:
                made += sum(isinstance(step, moves) for step in state.operations[seen:])
                seen = len(state.operations)
                verb = "".join((action or "").partition("#")[0].split()[1:2])
                if verb in _MOVES and seat is not None and street is not None:
                    found.append(Decision(seat, street, owing, _MOVES[verb]))
                # PokerKit makes up folds and checks to get past a move that it cannot play.
                if made > len(found):
                    break
                done += action is not None
                seat, street = state.actor_index, state.street_index
                owing = bool(state.checking_or_calling_amount)
            else:
                return found
    except UserWarning:
        cause = " (a card is dealt twice)"
    except Exception as error:  # A field of the wrong type surfaces as almost any error.
        if not seen and "repair" not in str(error):
            raise DriftbandError(f"its stakes or stacks are not valid ({error})") from None
    if done == len(hand["actions"]):
        return found  # only the showdown failed, for want of cards that the log does not have
    raise DriftbandError(f"action {done + 1}, {hand['actions'][done]!r:.60}, is not legal{cause}")


def plain_decisions(hand: dict[str, Any]) -> list[Decision] | None:
    """The decisions of an ordinary no-limit hold'em hand, far faster than a replay.

    Returns None for any other, such as one with an all-in, a straddle or a fault.
    """
    stakes = _plain_stakes(hand)
    if stakes is None:
        return None
    stacks, bets = stakes
    seats = len(stacks)
    labels = {f"p{seat + 1}": seat for seat in range(seats)}
    actions = [action.split() for action in hand["actions"]]
    holes = [words[-1] for words in actions[:seats] if words]
    expected = [["d", "dh", label, cards] for label, cards in zip(labels, holes, strict=False)]
    if len(holes) < seats or actions[:seats] != expected or {*map(len, holes)} != {4}:
        return None
    live, dealt, found = list(range(seats)), "".join(holes), []
    waiting = live[::-1] if seats == 2 else live[2:] + live[:2]
    street, high, step = 0, max(bets), hand["min_bet"]
    for words in actions[seats:]:
        match words:
            case [label, verb, *amount] if verb in _MOVES and waiting:
                seat = waiting.pop(0)
                if labels.get(label) != seat or len(amount) != (verb == "cbr"):
                    return None
                found.append(Decision(seat, street, bets[seat] < high, _MOVES[verb]))
                if verb == "f":
                    live.remove(seat)
                    waiting = waiting if len(live) > 1 else []
                    continue
                if verb == "cbr":
                    total = Decimal(amount[0]) if _AMOUNT.fullmatch(amount[0]) else 0
                    if not high + step <= total < min(stacks[other] for other in live):
                        return None
                    high, step, place = total, total - high, live.index(seat)
                    waiting = live[place + 1 :] + live[:place]
                bets[seat] = high
            case ["d", "db", cards] if not waiting and len(live) > 1 and street < 3:
                if len(cards) != (2 if street else 6):
                    return None
                dealt += cards
                stacks = [stack - bet for stack, bet in zip(stacks, bets, strict=True)]
                street, high, step = street + 1, 0, hand["min_bet"]
                waiting, bets = live.copy(), [0] * seats
            case [label, "sm", *shown] if not waiting and len(live) > 1 and street == 3:
                seat = labels.pop(label, -1)
                if seat not in live:
                    return None
                if holes[seat] == "????" and [*map(len, shown)] == [4]:
                    dealt += shown[0]
                elif shown not in ([], [holes[seat]]):
                    return None
            case _:
                return None
    known = [dealt[i : i + 2] for i in range(0, len(dealt), 2) if dealt[i] != "?"]
    return found if _CARDS.fullmatch(dealt) and len(set(known)) == len(known) else None


def _plain_stakes(hand: dict[str, Any]) -> tuple[list[Any], list[Any]] | None:
    """The stacks after the antes, and the blinds, if they are of the ordinary kind."""
    lists = [hand.get(name) for name in ("starting_stacks", "antes", "blinds_or_straddles")]
    seats = len(hand["starting_stacks"])
    if hand["variant"] != "NT" or not 2 <= seats <= 10:
        return None
    if not all(type(values) is list and len(values) == seats for values in lists):
        return None
    stacks, antes, blinds = (list(values or ()) for values in lists)
    numbers: list[Any] = [*stacks, *antes, *blinds, hand.get("min_bet")]
    if not {*map(type, numbers)} <= _NUMBERS or not all(n == n and 0 <= n < 1e15 for n in numbers):
        return None
    if not (0 < blinds[0] < blinds[1] and hand["min_bet"] > 0) or any(blinds[2:]):
        return None
    if seats == 2:  # heads-up, the first seat is the big blind
        antes, blinds = antes[::-1], blinds[::-1]
    stacks = [stack - ante for stack, ante in zip(stacks, antes, strict=True)]
    return (stacks, blinds) if min(stacks) > max(blinds) else None
