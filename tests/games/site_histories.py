"""Write a hand that PokerKit played as each site would."""

from decimal import Decimal
from xml.sax.saxutils import quoteattr

import pokerkit

RAKE = Decimal("0.25")  # from each winner
_STREETS = ("flop", "turn", "river")
_STARS_BOARD = "*** {STREET} *** {earlier}[{cards}]"
_XML = '<action no="{no}" player={quoted} type="%d" sum="${%s}" cards="" />'

WORDING = {
    "pokerstars": {
        "start": "PokerStars Hand #{id}:  Hold'em No Limit ($1/$2 USD) - 2024/03/01 {time} ET\n"
        "Table 'Vega' 9-max Seat #{button} is the button",
        "seat": "Seat {seat}: {name} (${stack} in chips)",
        "ante": "{name}: posts the ante ${added}",
        "blind": "{name}: posts {size} blind ${added}",
        "deal": "*** HOLE CARDS ***",
        "fold": "{name}: folds ",
        "check": "{name}: checks ",
        "call": "{name}: calls ${added}",
        "bet": "{name}: bets ${added}",
        "raise": "{name}: raises ${by} to ${to}",
        "board": _STARS_BOARD,
        "return": "Uncalled bet (${added}) returned to {name}",
        "win": "{name} collected ${won} from pot",
        "end": "*** SUMMARY ***",
        "result": "Seat {seat}: {name} collected (${won})",
    },
    "full_tilt_poker": {
        "start": "Full Tilt Poker Game #{id}: Table Vega (6 max) - $1/$2 - No Limit Hold'em - "
        "{time} ET - 2024/03/01",
        "seat": "Seat {seat}: {name} (${stack:,})",
        "ante": "{name} antes ${added}",
        "blind": "{name} posts the {size} blind of ${added}",
        "deal": "The button is in seat #{button}\n*** HOLE CARDS ***",
        "fold": "{name} folds",
        "check": "{name} checks",
        "call": "{name} calls ${added:,}",
        "bet": "{name} bets ${added:,}",
        "raise": "{name} raises to ${to:,}",
        "board": _STARS_BOARD,
        "return": "Uncalled bet of ${added:,} returned to {name}",
        "win": "{name} wins the pot (${won:,})",
        "end": "*** SUMMARY ***",
    },
    "absolute_poker": {
        "start": "Stage #{id}: Holdem  No Limit $2 - 2024-03-01 {time} (ET)\n"
        "Table: VEGA (Real Money) Seat #{button} is the dealer",
        "seat": "Seat {seat} - {name} (${stack:,} in chips)",
        "ante": "{name} - Ante ${added}",
        "blind": "{name} - Posts {size} blind ${added}",
        "deal": "*** POCKET CARDS ***",
        "fold": "{name} - Folds",
        "check": "{name} - Checks",
        "call": "{name} - Calls ${added:,}",
        "bet": "{name} - Bets ${added:,}",
        "raise": "{name} - Raises ${added:,} to ${to:,}",
        "shove": "{name} - All-In ${added:,}",
        "board": _STARS_BOARD,
        "return": "{name} - returned (${added:,}) : not called",
        "win": "{name} Collects ${won:,} from main pot",
        "end": "*** SUMMARY ***",
    },
    "partypoker": {
        "start": "Game #{id} starts.\n\n#Game No : {id}\n***** Hand History for Game {id} *****\n"
        "$200 USD NL Texas Hold'em - Friday, March 01, {time} EST 2024\n"
        "Table Vega (Real Money)\nSeat {button} is the button",
        "seat": "Seat {seat}: {name} ( ${stack:,} USD )",
        "ante": "{name} posts ante [${added} USD]",
        "blind": "{name} posts {size} blind [${added} USD].",
        "deal": "** Dealing down cards **",
        "fold": "{name} folds",
        "check": "{name} checks",
        "call": "{name} calls [${added:,} USD]",
        "bet": "{name} bets [${added:,} USD]",
        "raise": "{name} raises [${added:,} USD]",
        "shove": "{name} is all-In  [${added:,} USD]",
        "board": "** Dealing {Street} ** [ {listed} ]",
        "paid": "{name} wins ${gross:,} USD from the main pot.",
    },
    "ongame_network": {
        "start": "***** History for hand R5-1-{id} *****\nStart hand: Fri Mar 1 {time} CET 2024\n"
        "Table: Vega [1] (NO_LIMIT TEXAS_HOLDEM $1/$2, Real money)\nButton: seat {button}",
        "seat": "Seat {seat}: {name} (${stack}) ",
        "ante": "{name} posts ante (${added})",
        "blind": "{name} posts {size} blind (${added})",
        "deal": "---\nDealing pocket cards",
        "fold": "{name} folds",
        "check": "{name} checks",
        "call": "{name} calls ${added}",
        "bet": "{name} bets ${added}",
        "raise": "{name} raises ${added} to ${to}",
        "board": "--- Dealing {street} [{listed}]",
        "end": "---\nSummary:",
        "result": "Seat {seat}: {name} (${final}), net: {net:+}",
    },
    "ipoker_network": {
        "start": '<game gamecode="{id}">\n<general><startdate>2024-03-01 {time}</startdate>',
        "seat": '<player seat="{seat}" name={quoted} chips="${stack:,}" dealer="{dealer}" '
        'win="${gross:,}" bet="$0" />',
        "seated": '</general>\n<round no="0">',
        "ante": _XML % (15, "added"),
        "blind": _XML.replace("%d", "{blind_type}") % "added",
        "deal": '</round>\n<round no="1">',
        "fold": _XML % (0, "added"),
        "check": _XML % (4, "added"),
        "call": _XML % (3, "added"),
        "bet": _XML % (5, "added"),
        "raise": _XML % (23, "to"),
        "board": '</round>\n<round>\n<cards type="{Street}" player="">{suit_first}</cards>',
        "end": "</round>\n</game>",
    },
}


def written(site, history, state):
    """The hand's text, and each player's gain after rake."""
    count, steps = state.player_count, list(_steps(state))
    returned = {seat: amounts["added"] for kind, seat, amounts in steps if kind == "return"}
    players = []
    for seat, (name, stack) in enumerate(zip(history.players, state.starting_stacks, strict=True)):
        put_in = sum(a["added"] for kind, s, a in steps if s == seat and kind != "return")
        won = state.payoffs[seat] + put_in - returned.get(seat, 0)
        rake = RAKE if won else 0
        net = state.payoffs[seat] - rake
        players.append(
            {"name": name, "quoted": quoteattr(name), "seat": 1 + (seat + history.hand) % count}
            | {"stack": stack, "won": won - rake, "gross": won - rake + returned.get(seat, 0)}
            | {"net": net, "final": stack + net, "dealer": int(seat == count - 1)}
        )
    seated = sorted(players, key=lambda player: player["seat"])
    parts = [("start", {}), *(("seat", player) for player in seated), ("seated", {})]
    for number, (kind, seat, amounts) in enumerate(steps):
        is_shove = amounts.get("all_in") and "shove" in WORDING[site]
        who = {} if seat is None else players[seat]
        parts.append(("shove" if is_shove else kind, who | amounts | {"no": number}))
    parts += (("win", player) for player in players if player["won"])
    parts += (("paid", player) for player in players if player["gross"])
    parts += [("end", {}), *(("result", player) for player in seated)]
    minutes, seconds = divmod(history.hand, 60)
    common = {"id": history.hand, "time": f"10:{minutes:02}:{seconds:02}"}
    common["button"] = players[-1]["seat"]
    lines = [
        WORDING[site][kind].format(**common, **words)
        for kind, words in parts
        if kind in WORDING[site]
    ]
    return "\n".join(lines) + "\n\n\n\n", [float(player["net"]) for player in players]


def _steps(state):
    """Each step's kind, seat and amounts."""
    stacks, bets, board = list(state.starting_stacks), [0] * state.player_count, []
    forced = pokerkit.AntePosting | pokerkit.BlindOrStraddlePosting
    posts = [step for step in state.operations if isinstance(step, forced)]
    for step in sorted(posts, key=lambda step: step.amount):
        seat, small = step.player_index, step.amount == 1
        stacks[seat] -= step.amount
        if isinstance(step, pokerkit.AntePosting):
            yield "ante", seat, {"added": step.amount}
        else:
            bets[seat] = step.amount
            size = {"size": "small" if small else "big", "blind_type": 1 if small else 2}
            yield "blind", seat, {"added": step.amount} | size
    yield "deal", None, {}
    wagers = bets.copy()
    for step in state.operations:
        seat, high = getattr(step, "player_index", None), max(bets)
        match step:
            case pokerkit.Folding():
                yield "fold", seat, {"added": 0}
                continue
            case pokerkit.CheckingOrCalling(amount=added):
                kind = "call" if added else "check"
            case pokerkit.CompletionBettingOrRaisingTo():
                kind, added = "raise" if high else "bet", step.amount - bets[seat]
            case pokerkit.BoardDealing():
                yield "board", None, _board(board, [*map(repr, step.cards)])
                board += map(repr, step.cards)
                bets = [0] * len(bets)
                continue
            case _:
                continue
        stacks[seat] -= added
        bets[seat] += added
        wagers[seat] += added
        amounts = {"added": added, "to": bets[seat], "by": bets[seat] - high}
        yield kind, seat, amounts | {"all_in": not stacks[seat]}
    called, highest = sorted(wagers)[-2:]
    if highest > called:
        yield "return", wagers.index(highest), {"added": highest - called}


def _board(earlier, cards):
    street = _STREETS[max(len(earlier) - 2, 0)]
    return {
        "street": street,
        "Street": street.title(),
        "STREET": street.upper(),
        "earlier": f"[{' '.join(earlier)}] " if earlier else "",
        "cards": " ".join(cards),
        "listed": ", ".join(cards),
        "suit_first": " ".join(suit + rank.replace("T", "10") for rank, suit in cards),
    }
