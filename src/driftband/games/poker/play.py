"""What happened in one hand, however it was read."""

from typing import Any, NamedTuple

FOLD, CALL, RAISE = range(3)
MOVES = {"f": FOLD, "cc": CALL, "cbr": RAISE}


class Decision(NamedTuple):
    """A player's move, and what was on offer. Checks are calls, and bets are raises."""

    seat: int
    street: int
    owing: bool
    can_raise: bool
    move: int


class Play(NamedTuple):
    """The course of a hand. Lists go by seat, and the last seat has the button.

    Attributes
    ----------
    decisions
        The moves that the log states.
    folded
        The street on which each seat folded, also where the log only implies it.
    finished
        Whether the betting came to its end.
    blinds
        As in PHH, where one that does not set the order of play is negative.
    antes, wagers
        What each seat put in. Wagers include blinds, and any bet that nobody called.
    payoffs
        Each seat's gain by the cards, with no rake, or None if the log does not settle it.
    """

    decisions: list[Decision]
    folded: dict[int, int]
    finished: bool
    blinds: list[Any]
    antes: list[Any]
    wagers: list[Any]
    payoffs: list[Any] | None


class Payout(NamedTuple):
    """What a site says of a hand's money, by seat.

    Attributes
    ----------
    stacks
        The true starting stacks.
    collected
        What each seat was paid, after rake.
    includes_uncalled
        Whether that includes a bet that nobody called. With None, the total tells.
    """

    stacks: list[Any]
    collected: list[Any]
    includes_uncalled: bool | None
