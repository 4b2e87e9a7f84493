"""PokerKit judges what is legal: its replay against both of our readings."""

import random
import tomllib
from decimal import Decimal
from itertools import islice, pairwise

import pokerkit
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftband import DriftbandError
from driftband.games.poker.betting import play_of, replayed_play
from driftband.games.poker.plain import plain_play, strength
from driftband.games.poker.winnings import outcome_of
from tests.games.hands import AUTOMATIC, random_hands, random_play, three_handed, varied_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pokerkit")

ORDINARY = random_hands(60, seed=0)
VARIED = random_play(60, varied_table, seed=1, all_ins=0.3)
OTHER_GAMES = (
    pokerkit.FixedLimitRazz(AUTOMATIC, True, 1, 1, 2, 4),
    pokerkit.FixedLimitBadugi(AUTOMATIC, True, 0, (1, 2), 2, 4),
    pokerkit.FixedLimitOmahaHoldemHighLowSplitEightOrBetter(AUTOMATIC, True, 0, (1, 2), 2, 4),
)
OTHERS = random_play(9, lambda draw, seats: (draw.choice(OTHER_GAMES), [20] * seats), seed=2)
EVERY = [*ORDINARY, *(history.dumps() for history, _ in VARIED + OTHERS)]

ACTIONS = st.builds(
    "p{} {}".format,
    st.integers(1, 7),
    st.sampled_from(
        [*"f cc cbr sm x".split(), "cbr 3", "cbr 4", "cbr 9.5", "cbr 200", "sm AsKs", "sm ????"]
    ),
) | st.sampled_from(["d db As", "d db 2c3c4c", "d db 1x", "d db ??", "d dh p1 AsAs", "", "# f"])


def fields(text):
    return tomllib.loads(text, parse_float=Decimal)


def pokerkit_replays(hand):
    try:
        list(pokerkit.HandHistory(**hand))
    except (ValueError, ArithmeticError, AssertionError, IndexError, KeyError):
        return False
    return True


def test_the_fast_reading_takes_most_hands_and_agrees_with_pokerkit():
    fast = [(hand, plain_play(hand)) for hand in map(fields, EVERY)]
    assert all(play == replayed_play(hand) for hand, play in fast if play)
    assert sum(play is not None for _, play in fast[: len(ORDINARY)]) > 0.8 * len(ORDINARY)


def test_winnings_are_pokerkits():
    for history, state in VARIED + OTHERS:
        hand = fields(history.dumps())
        outcome = outcome_of(hand, play_of(hand), None)
        assert outcome.net == state.payoffs
        assert min(outcome.collected) >= 0


@settings(max_examples=300)
@given(
    st.sampled_from(EVERY),
    st.integers(0, 99),
    st.sampled_from([0, 1, 1, 2, 99]),
    st.lists(ACTIONS, max_size=1),
    st.booleans(),
)
def test_an_edited_hand_is_read_when_pokerkit_replays_it(text, place, cut, added, hidden):
    hand = fields(text)
    actions = hand["actions"]
    if hidden and hand["variant"] == "NT":
        actions[:] = [f"{a[:-4]}????" if a.startswith("d dh") else a for a in actions]
    place = -place % len(actions)
    actions[place : place + cut] = added
    try:
        play = play_of(hand)
    except DriftbandError:
        assert not pokerkit_replays(hand)
        return
    assert play == replayed_play(hand)
    moves = [a.split()[:2] for a in actions if a[:1] == "p" and a.split()[1] in ("f", "cc", "cbr")]
    assert moves == [[f"p{d.seat + 1}", ("f", "cc", "cbr")[d.move]] for d in play.decisions]
    if not pokerkit_replays(hand):  # Then only the showdown may be at fault.
        while " sm" in actions[-1]:
            actions.pop()
        steps = pokerkit.HandHistory(**hand).state_actions
        assert len(list(islice((a for _, a in steps if a is not None), len(actions)))) == len(
            actions
        )


@pytest.mark.parametrize(
    ("shown", "payoffs"),
    [
        (["p1 sm AcAd", "p2 sm KsKh"], [2, -2, 0]),
        (["p1 sm AcAd", "p2 sm AsAh"], [0, 0, 0]),
        (["p1 sm AcAd", "p2 sm ????"], [2, -2, 0]),
        (["p1 sm", "p2 sm KsKh"], [-2, 2, 0]),
        (["p1 sm ????", "p2 sm ????"], None),
        (["p1 sm AcAd"], None),
    ],
)
def test_cards_known_only_at_the_showdown_stay_on_the_fast_path(shown, payoffs):
    checks = [m for board in ("2c3cTc", "5d", "9h") for m in (f"d db {board}", "p1 cc", "p2 cc")]
    hand = fields(three_handed("p3 f", "p1 cc", "p2 cc", *checks, *shown))
    assert plain_play(hand) == replayed_play(hand)
    assert plain_play(hand).payoffs == payoffs


def test_hands_rank_as_in_pokerkit():
    draw, hands = random.Random(0), []
    for ranks, suits in (("23456789TJQKA", "cdhs"), ("A234567K", "cd"), ("2JQKA", "cdhs")):
        deck = [rank + suit for rank in ranks for suit in suits]
        hands += ("".join(draw.sample(deck, 7)) for _ in range(150))
    hands.sort(key=strength)
    assert {strength(hand)[0] for hand in hands} == set(range(9))
    judged = [(strength(hand), pokerkit.StandardHighHand.from_game(hand)) for hand in hands]
    for (ours, theirs), (next_ours, next_theirs) in pairwise(judged):
        assert theirs == next_theirs if ours == next_ours else theirs < next_theirs
