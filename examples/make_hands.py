"""Write examples/hands.phhs.gz: 600 simulated hands of no-limit hold'em between three players.

Their moves are random, whatever their cards. Ann is tight and Bo is loose. Cy starts tight, and
from hand 301 calls far more often before the flop. Run as ``python examples/make_hands.py``.
"""

import gzip
import random
from pathlib import Path

from pokerkit import Automation, HandHistory, NoLimitTexasHoldem

HANDS, CHANGE = 600, 300
PLAYERS = ["Ann", "Bo", "Cy"]
#: The weights of folding, calling and raising.
TIGHT, LOOSE, CALLING, AFTER_THE_FLOP = (75, 8, 17), (50, 25, 25), (25, 60, 15), (40, 35, 25)


def hand(number):
    styles = {"Ann": TIGHT, "Bo": LOOSE, "Cy": TIGHT if number < CHANGE else CALLING}
    seats = PLAYERS[number % 3 :] + PLAYERS[: number % 3]
    game = NoLimitTexasHoldem(tuple(Automation), True, 0, (1, 2), 2)
    state = game(200, 3)
    while state.status:
        weights = AFTER_THE_FLOP if state.street_index else styles[seats[state.actor_index]]
        (move,) = random.choices(["fold", "call", "raise"], weights)
        if move == "raise" and state.can_complete_bet_or_raise_to():
            state.complete_bet_or_raise_to()
        elif move == "fold" and state.checking_or_calling_amount:
            state.fold()
        else:
            state.check_or_call()
    return HandHistory.from_game_state(game, state, players=seats, hand=number + 1)


if __name__ == "__main__":
    random.seed(0)  # PokerKit shuffles with the shared generator
    text = HandHistory.dumps_all(map(hand, range(HANDS)))
    Path(__file__).with_name("hands.phhs.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
