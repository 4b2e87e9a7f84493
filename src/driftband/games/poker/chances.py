"""The statistics: each chance that a hand gave a player to do something, and whether they did."""

import math
from functools import cache

from driftband.games.poker.play import CALL, FOLD, RAISE, Play

PREFLOP = ("VPIP", "PFR", "3-bet")
POSTFLOP = ("c-bet", "fold to c-bet", "WTSD", "W$SD")
#: Statistics and positions are numbered in the order that they are shown.
STATISTICS = (*PREFLOP, *POSTFLOP, "fold", "check", "call", "bet", "raise")
POSITIONS = ("early", "hijack", "cutoff", "button", "small blind", "big blind", "none")
#: A chance is a seat, a street, a situation, a statistic and a signal.
CHANCE_SIZE = 5

_VPIP, _PFR, _THREE_BET, _C_BET, _FOLD_TO_C_BET, _WENT, _WON = range(7)
_EARLY, _HIJACK, _CUTOFF, _BUTTON, _SMALL_BLIND, _BIG_BLIND, _NO_POSITION = range(7)
_SHOWDOWN = 7  # as a street, it follows every variant's last
_BOARD_GAMES = ("NT", "FT", "NS", "PO", "FO/8")
_STUD_GAMES = ("F7S", "F7S/8", "FR")
_STREETS = ("preflop", "flop", "turn", "river")
_OPENING = ("unopened", "limped", "facing a raise", "facing a re-raise", "nothing to call")
_LATER = ("no bet", "facing a bet", "facing a raise")


def situation_name(variant: str, street: int, situation: int) -> str:
    """Situation 0 is a whole street.

    >>> situation_name("NT", 1, 0), situation_name("FR", 1, 2)
    ('flop', 'round 2, facing a bet')
    """
    if street == _SHOWDOWN:
        return "showdown"
    name = _STREETS[street] if variant in _BOARD_GAMES else f"round {street + 1}"
    return f"{name}, {(_LATER if street else _OPENING)[situation - 1]}" if situation else name


def positions(variant: str, play: Play) -> bytes:
    """Each seat's place in `POSITIONS`."""
    seats, (first, second, *_) = len(play.blinds), play.blinds
    if variant in _STUD_GAMES:
        return bytes([_NO_POSITION] * seats)
    blinds: tuple[int, ...] = ()
    if seats > 2 and second > 0:
        blinds = _SMALL_BLIND, _BIG_BLIND
    elif first or seats == 2:  # nobody has the small blind's seat
        blinds = (_BIG_BLIND,)
    others = range(seats - len(blinds) - 1, -1, -1)
    return bytes([*blinds, *(max(_BUTTON - behind, _EARLY) for behind in others)])


def chances(variant: str, play: Play, collected: list[float]) -> bytes:
    """A hand's chances, end to end. `collected` is each seat's part of the pot, or NaN."""
    found: list[int] = []
    preflop: dict[tuple[int, int], bool] = {}
    current = raises = 0
    limped = continued = False
    # Only the preflop raiser, and then only while their bets are just called, can continue.
    leader = None
    for seat, street, owing, can_raise, move in play.decisions:
        if not (owing or can_raise):
            continue  # there was nothing to choose
        if street != current:
            if street > current + 1 or (current and not (continued and raises == 1)):
                leader = None
            current, raises, continued = street, 0, False
        if street:
            situation = min(raises, 2)
            if not raises and seat == leader and variant in _BOARD_GAMES:
                continued = move == RAISE
                found += seat, street, 0, _C_BET, continued
            elif continued and raises == 1:
                found += seat, street, 0, _FOLD_TO_C_BET, move == FOLD
        else:
            situation = 1 + min(raises, 2) if raises else int(limped) if owing else 4
            paid = move == RAISE or (move == CALL and owing)
            limped |= paid
            leader = seat if move == RAISE else leader
            preflop[seat, _VPIP] = preflop.get((seat, _VPIP)) or paid
            preflop[seat, _PFR] = preflop.get((seat, _PFR)) or move == RAISE
            if raises == 1 and can_raise:
                preflop[seat, _THREE_BET] = move == RAISE
        found += _mix(seat, street, situation, owing, can_raise, move)
        raises += move == RAISE
    for (seat, statistic), signal in preflop.items():
        found += seat, 0, 0, statistic, signal
    if play.finished:
        found += _showdown(play, collected)
    return bytes(found)


@cache
def _mix(
    seat: int, street: int, situation: int, owing: bool, can_raise: bool, move: int
) -> list[int]:
    """A chance for each action on offer."""
    names = {FOLD: "fold", CALL: "call"} if owing else {CALL: "check"}
    if can_raise:
        names[RAISE] = "raise" if owing or not street else "bet"
    return [
        part
        for offered, name in names.items()
        for part in (seat, street, 1 + situation, STATISTICS.index(name), move == offered)
    ]


def _showdown(play: Play, collected: list[float]) -> list[int]:
    saw_flop = [seat for seat in range(len(collected)) if play.folded.get(seat) != 0]
    is_contested = len(collected) - len(play.folded) > 1
    found: list[int] = []
    for seat in saw_flop if len(saw_flop) > 1 else ():
        went = is_contested and seat not in play.folded
        found += seat, _SHOWDOWN, 0, _WENT, went
        if went and math.isfinite(collected[seat]):
            found += seat, _SHOWDOWN, 0, _WON, collected[seat] > 1e-6  # past rounding
    return found
