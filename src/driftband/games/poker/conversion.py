"""Turn a site's hand into PHH, and play it."""

import re
from decimal import Decimal
from typing import Any

from driftband.errors import DriftbandError
from driftband.games.poker.betting import MOST_ACTIONS, IllegalActionError, play_of
from driftband.games.poker.play import Payout, Play
from driftband.games.poker.sites import NUMBER, SITES, Post, Transcript, amount_of

_LIMIT = r"\b(?:(?:No|Pot|Fixed)[ _])?Limit|\b[NPF]?L\b|\bNormal"
_GAME = r"(?:6\+ |\d Card )?(?:(?:Texas[ _])?Hold.?em|Omaha(?:[ _]?(?:Hi.?Lo|H/L))?)"
_VARIANT = re.compile(rf"(?:{_LIMIT}) {_GAME}|{_GAME}(?: \(1 on 1\))? +(?:{_LIMIT})", re.IGNORECASE)
_VARIANTS = {
    "NT": r"(?=.*hold)(?=.*(no.limit|\bnl\b))",
    "FT": r"(?=.*hold)(?!.*(pot|\bpl\b))",
    "PO": r"(?!.*(hold|hi.?lo|h/l))(?=.*(pot|\bpl\b))",
    "FO/8": r"(?=.*(hi.?lo|h/l))(?!.*(no.limit|pot|\b[np]l\b))",
}
_STAKES = re.compile(rf"(?<![\d/.,])({NUMBER})/[^\s\d]{{0,3}}({NUMBER})(?![\d/])")
_CAP = re.compile(rf"({NUMBER}) Cap\b")


def convert(venue: str, text: str, preamble: str) -> tuple[dict[str, Any], Play, Payout]:
    """A hand's PHH fields, course and money. Raises `DriftbandError` if it cannot be read."""
    if text.count("\n") > MOST_ACTIONS:
        raise DriftbandError(f"it has over {MOST_ACTIONS:,} lines")
    site = SITES[venue]()
    found = site.transcript(text, preamble)
    variant, seats = _variant(found.heading), site.order(found)
    antes, blinds, big_seat, big_blind = _forced_bets(found, seats, is_fixed=variant[0] == "F")
    actions = site.actions(found.steps, blinds)
    stacks = {seat: found.stacks[seat] for seat in seats}
    if cap := _CAP.search(found.heading.partition("\n")[0]):
        stacks = {seat: min(stack, amount_of(cap[1])) for seat, stack in stacks.items()}
    boards = (place for place, step in enumerate(found.steps) if step.seat is None)
    preflop = actions[: next(boards, None)]
    if big_seat is not None and not all(action.endswith(" f") for action in preflop):
        # A site makes callers pay a whole big blind even if its owner cannot. PokerKit does not.
        stacks[big_seat] = max(stacks[big_seat], antes[big_seat] + big_blind)
    opener = found.steps[0].seat if preflop else None
    heads_up = -1 if len(seats) == 2 else 1
    # The site says who won, so the players' cards are not needed.
    holes = "??" * (4 if variant in ("PO", "FO/8") else 2)
    hand = {
        "variant": variant,
        "antes": [*antes.values()][::heads_up],
        "blinds_or_straddles": _signed(blinds, opener)[::heads_up],
        "min_bet": big_blind,
        "small_bet": big_blind,
        "big_bet": 2 * big_blind,
        "starting_stacks": [*stacks.values()],
        "actions": [*(f"d dh p{n + 1} {holes}" for n in range(len(seats))), *actions],
        "players": [found.names[seat] for seat in seats],
        "finishing_stacks": [found.final_stacks.get(seat) for seat in seats],
        "currency": found.currency,
        "venue": venue,
        **site.date(found.heading),
    }
    try:
        play = play_of(hand)
    except IllegalActionError as error:
        step = found.steps[max(error.index - len(seats), 0)]
        raise DriftbandError(f"PokerKit finds {step.original!r:.80} not legal") from None
    payout = Payout(
        [found.stacks[seat] for seat in seats],
        [found.collected[seat] for seat in seats],
        found.includes_uncalled,
    )
    return hand, play._replace(finished=True), payout


def _variant(heading: str) -> str:
    named = _VARIANT.search(heading)
    if named and not re.search(r"\d(\+| Card)", named[0], re.IGNORECASE):
        for variant, words in _VARIANTS.items():
            if re.match(words, named[0].lower()):
                return variant
    raise DriftbandError(
        f"its game is {named[0] if named else 'not one that is known in English'}; only no-limit "
        "and limit hold'em, pot-limit Omaha and limit Omaha hi-lo are read from sites"
    )


def _forced_bets(
    found: Transcript, seats: list[int], *, is_fixed: bool
) -> tuple[dict[int, Decimal], dict[int, Decimal], int | None, Decimal]:
    """Each seat's dead money and live blind; who owes the big blind; and its full size."""
    dead, live = (dict.fromkeys(seats, Decimal(0)) for _ in range(2))
    posts: list[Post] = []
    for post in found.posts:
        if "ante" in post.words:
            dead[post.seat] += post.amount
        else:
            posts.append(post)
    small = posts.pop(0) if posts and re.search(r"(?<!dead )small blind", posts[0].words) else None
    big = next((post for post in posts if not re.search("small|dead", post.words)), None)
    if big:
        posts.remove(big)
    elif small:  # The ante may have taken the big blind's last chip.
        after = seats[(seats.index(small.seat) + 1) % len(seats)]
        big = Post(after, "", Decimal(0)) if dead[after] >= found.stacks[after] else None
    size = big.amount if big else Decimal(0)
    if big is None or dead[big.seat] + big.amount >= found.stacks[big.seat]:
        usual = 2 * small.amount if small else max(dead.values())
        stakes = _STAKES.search(found.heading)
        size = max(size, amount_of(stakes[1 if is_fixed else 2]) if stakes else usual)
    if small:
        live[small.seat] = small.amount
    if big:
        live[big.seat] = size
    for seat, _, amount in posts:
        # Less than a big blind is dead, as is the excess of a returning player. More is a straddle.
        counted = amount if amount >= 2 * size else size if amount >= size else Decimal(0)
        dead[seat] += amount - counted
        live[seat] += counted
    return dead, live, big.seat if big else None, size


def _signed(blinds: dict[int, Decimal], opener: int | None) -> list[Decimal]:
    """In PHH, play starts after the largest blind, and those out of turn are negative."""
    amounts = [*blinds.values()]
    if opener is None:
        return amounts
    first = [*blinds].index(opener)
    before = [(first - back) % len(amounts) for back in range(1, len(amounts) + 1)]
    last = next((place for place in before if amounts[place]), first)
    return [
        -amount if (amount, place) > (amounts[last], last) else amount
        for place, amount in enumerate(amounts)
    ]
