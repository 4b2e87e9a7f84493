"""Poker hands in PHH, played at random by PokerKit."""

import random
import warnings

import pokerkit
import polars as pl
from pokerkit import Automation

NAMES = ("Ann", "Bo", "Cy", "Di", "Ed", "Flo")
AUTOMATIC = tuple(Automation)


def random_hands(count, *, seed, all_ins=0.1, game=None):
    """The TOML of each hand: no-limit hold'em, unless another PokerKit `game` is given."""

    def table(draw, seats):
        ante = draw.choice([0, 1])
        rules = game or pokerkit.NoLimitTexasHoldem(AUTOMATIC, True, ante, (1, 2), 2)
        return rules, [draw.randint(150, 250) for _ in range(seats)]

    played = random_play(count, table, seed=seed, all_ins=all_ins)
    return [history.dumps() for history, _ in played]


def random_play(count, table, *, seed, all_ins=0.1, names=NAMES):
    """Each hand's history and last state. `table(draw, seats)` gives its rules and stacks."""
    draw, outside = random.Random(seed), random.getstate()
    random.seed(seed)  # PokerKit shuffles with the global generator
    hands = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for number in range(count):
            seats = draw.randint(2, len(names))
            rules, stacks = table(draw, seats)
            state = rules(stacks, seats)
            while state.status:
                _move(state, draw, all_ins)
            known = {"players": draw.sample(names, seats), "hand": number}
            known["ante_trimming_status"] = state.ante_trimming_status
            hands.append((pokerkit.HandHistory.from_game_state(rules, state, **known), state))
    random.setstate(outside)
    return hands


def varied_table(draw, seats):
    """No-limit hold'em with short stacks, antes, straddles, late posts or no small blind."""
    blinds = [1, 2] + [0] * (seats - 2)
    if seats > 3:
        blinds = draw.choice(
            [blinds, blinds, [1, 2, 4, *blinds[3:]], [*blinds[:-1], -2], [2, 0, *blinds[2:]]]
        )
    rules = pokerkit.NoLimitTexasHoldem(AUTOMATIC, False, draw.choice([0, 0, 1]), blinds, 2)
    return rules, [draw.choice([draw.randint(6, 30), 200, 1500]) for _ in range(seats)]


def _move(state, draw, all_ins):
    luck = draw.random()
    if state.can_post_bring_in():
        state.post_bring_in()
    elif state.can_stand_pat_or_discard():
        state.stand_pat_or_discard()
    elif luck < 0.2 and state.can_complete_bet_or_raise_to():
        most = state.max_completion_betting_or_raising_to_amount
        least = state.min_completion_betting_or_raising_to_amount
        state.complete_bet_or_raise_to(most if draw.random() < all_ins else min(least + 1, most))
    elif luck < 0.65 and state.checking_or_calling_amount:
        state.fold()
    else:
        state.check_or_call()


def as_phhs(hands):
    return "\n\n".join(f"[{number}]\n{hand}" for number, hand in enumerate(hands, 1))


def three_handed(*moves, players=NAMES[:3], **fields):
    """A hand of no-limit hold'em with blinds of 1 and 2, in which the third player opens."""
    actions = ["d dh p1 AcAd", "d dh p2 ????", "d dh p3 7h2s", *moves]
    fields = {
        "variant": "NT",
        "antes": [0, 0, 0],
        "blinds_or_straddles": [1, 2, 0],
        "min_bet": 2,
        "starting_stacks": [200, 200, 200],
        "actions": actions,
        "players": list(players),
    } | fields
    return "".join(f"{name} = {value!r}\n" for name, value in fields.items())


def counts(log):
    """How often each player did each thing, and how often they could have."""
    keys, signal = ("player", "situation", "statistic"), pl.col("signal").cast(int)
    rows = log.events.group_by(keys).agg(signal.sum(), pl.len()).rows()
    return {row[:3]: row[3:] for row in rows}
