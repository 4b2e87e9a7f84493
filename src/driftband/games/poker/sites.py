"""Each site's wording: PokerKit's converter for it, extended to what real files hold.

The converters read a hand's moves and boards, but know no antes, dead blinds or second boards,
and take chat, or a word in a name, for a move. So a hand is first sorted into a `Transcript`,
whose moves are clean lines for the converter, with seat numbers for names.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple
from xml.etree import ElementTree

import pokerkit

from driftband.errors import DriftbandError

NUMBER = r"[0-9](?:[0-9,.]{0,20}[0-9])?"
CUT_OFF = "it is cut off before its end"

_LONGEST_LINE = 250
_MONEY = rf"[^\s\d(\[]{{0,3}}(?P<amount>{NUMBER})"
_AMOUNTS = re.compile(rf"{_MONEY}[€£$]?")
# Whole units, perhaps in groups that end with three digits; then perhaps cents.
_DIGITS = re.compile(
    r"([0-9]{1,15}|[1-9][0-9]{0,2}(?:[,.][0-9]{2,3}){0,3}?[,.][0-9]{3})(?:[,.]([0-9]{1,2}))?"
)
_SEAT = re.compile(
    rf"Seat (?P<seat>\d{{1,2}})(?::| -) +(?P<name>.+) \( ?(?P<before>[^\s\d(]{{0,3}})"
    rf"(?P<amount>{NUMBER})(?P<after> ?[€£$]| [A-Z]{{3}})?(?: in chips[^()]*| )?\)"
)
_POST = re.compile(rf"(?:posts?|antes?|straddles?)\b(?! returned)\D*(?P<amount>{NUMBER})", re.I)
_MOVE = re.compile(
    r"(?:folds|checks|calls|bets|raises)(?: |$)|(?:is )?all-in(?:\(raise\))? +\D{0,4}\d", re.I
)
_FIRST_BOARD = re.compile(r"(?<=\*\*\* )FIRST | 1(?= \*\*\*)")
_DATE_AND_TIME = r"(?P<year>\d{4})[/-](?P<month>\d+)[/-](?P<day>\d+) (?P<time>\d+:\d\d:\d\d)"


def amount_of(text: str) -> Decimal:
    """A sum of money, however its digits are grouped.

    >>> [str(amount_of(text)) for text in ("$1,250.50", "1.250,50 €", "1.200", "0,5", "1 500")]
    ['1250.50', '1250.50', '1200', '0.5', '1500']
    """
    parts = _DIGITS.fullmatch(re.sub(r"[^0-9,.]", "", text))
    if parts is None:
        raise DriftbandError(f"{text!r:.60} is not an amount")
    whole = parts[1].replace(",", "").replace(".", "")
    return Decimal(f"{whole}.{parts[2]}" if parts[2] else whole)


class Post(NamedTuple):
    """A forced bet. `words` may call it an ante, or a small or big blind."""

    seat: int
    words: str
    amount: Decimal


class Step(NamedTuple):
    """A move, or with no seat a board: as the converter reads it, and as the site wrote it."""

    seat: int | None
    line: str
    original: str


@dataclass
class Transcript:
    """The parts of a site's hand. `heading` has the game, the stakes and the time."""

    heading: str
    button: int = -1
    currency: str = ""
    names: dict[int, str] = field(default_factory=dict)
    stacks: dict[int, Decimal] = field(default_factory=dict)
    final_stacks: dict[int, Decimal] = field(default_factory=dict)
    posts: list[Post] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    collected: dict[int, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    includes_uncalled: bool | None = None


class Site(pokerkit.REParser):
    """What the sites that write lines of text have in common."""

    DATETIME: ClassVar[re.Pattern[str]]
    #: What stands between a name and a move.
    SEPARATOR: ClassVar[str] = " "
    #: What follows the name of a player who is paid.
    COLLECTING: ClassVar[re.Pattern[str]] = pokerkit.UNMATCHABLE_PATTERN
    # The converter counts raises from the live blinds, which `actions` restates in this form.
    BLIND_OR_STRADDLE_POSTING = re.compile(r"^(?P<player>\d+) posts (?P<blind_or_straddle>.+)")

    def transcript(self, text: str, preamble: str) -> Transcript:
        """Sort a hand's lines. `preamble` is what the file says of all its hands."""
        lines = [line.strip()[:_LONGEST_LINE] for line in text.split("\n") if line.strip()]
        found, has_summary = Transcript("\n".join(lines[:3])), False
        names: list[tuple[int, str]] = []
        for line in lines[1:]:
            if seat := _SEAT.match(line):
                self._read_seat(found, seat)
                names = sorted(found.names.items(), key=lambda named: -len(named[1]))
            elif re.match(r"\*\*\* SUMMARY|Summary:", line):
                has_summary = True
            elif not has_summary and not self._read_player(found, line, names):
                self._read_dealer(found, line)
        if not (has_summary or found.collected):
            raise DriftbandError(CUT_OFF)
        if any(" returned " in line for line in lines):
            found.includes_uncalled = False
        return found

    def _read_seat(self, found: Transcript, seat: re.Match[str]) -> None:
        number = int(seat["seat"])
        if number not in found.names:
            found.names[number], found.stacks[number] = seat["name"], amount_of(seat["amount"])
            found.currency = seat["before"] or (seat["after"] or "").strip()

    def _read_player(self, found: Transcript, line: str, names: list[tuple[int, str]]) -> bool:
        """Take in a line if it is a player's post, move or payment."""
        for seat, name in names:
            if not line.startswith(name):
                continue
            if paid := self.COLLECTING.match(line, len(name)):
                found.collected[seat] += amount_of(paid["amount"])
                return True
            if not line.startswith(self.SEPARATOR, len(name)):
                continue
            rest = line[len(name) + len(self.SEPARATOR) :]
            if post := _POST.match(rest):
                found.posts.append(Post(seat, post[0].lower(), amount_of(post["amount"])))
                return True
            if _MOVE.match(rest):
                plain = _AMOUNTS.sub(lambda money: str(amount_of(money["amount"])), rest)
                found.steps.append(Step(seat, f"{seat}{self.SEPARATOR}{plain}", line))
                return True
        return False

    def _read_dealer(self, found: Transcript, line: str) -> None:
        if line.startswith(("*", "-")):
            if board := self.BOARD_DEALING.match(_FIRST_BOARD.sub("", line)):
                found.steps.append(Step(None, board[0], line))
        elif found.button < 0 and (button := self.FINAL_SEAT.search(line)):
            found.button = int(button["final_seat"])
        elif re.fullmatch(r"Hand (#\d+ has been )?cancell?ed", line):
            raise DriftbandError("the site cancelled it")
        elif found.posts and (move := _MOVE.search(line)):
            # Chat has a colon or quotes, and a notice about a player has their name.
            is_move = re.fullmatch(f'[^":]+{self.SEPARATOR}', line[: move.start()])
            if is_move and not any(name in line for name in found.names.values()):
                raise DriftbandError(f"{line!r:.80} is by a player who has no seat")

    def order(self, found: Transcript) -> list[int]:
        """The seats that were dealt in, ending with the button."""
        acted = {part.seat for parts in (found.posts, found.steps) for part in parts}
        seats: Any = sorted(seat for seat in acted if seat is not None)
        blinds: Any = {post.seat: post.amount for post in found.posts if "ante" not in post.words}
        if len(seats) < 2:
            raise DriftbandError("fewer than two players act in it; only English is read")
        if found.button not in seats and not blinds:
            return sorted(seats, key=lambda seat: seat <= found.button)
        order = pokerkit.REParser._get_ordered_players(self, "", found.button, blinds, seats, seats)
        return [*map(int, order)]

    def actions(self, steps: list[Step], live_blinds: dict[int, Decimal]) -> list[str]:
        """The PHH action for each step. `live_blinds` has every seat, in order."""

        def convert(steps: list[Step]) -> list[str]:
            lines = [f"{seat} posts {amount}" for seat, amount in live_blinds.items() if amount]
            text = "\n".join([*lines, *(step.line for step in steps)])
            return self._parse_actions(text, pokerkit.parse_value, [*map(str, live_blinds)])

        try:
            actions = convert(steps)
        except ValueError as error:
            raise DriftbandError(f"its cards are not valid ({error})") from None
        if len(actions) < len(steps):
            missed = next(step for step in steps if not convert([step]))
            raise DriftbandError(f"{missed.original!r:.80} is not worded as the site's moves are")
        return actions

    def date(self, heading: str) -> dict[str, Any]:
        """PHH's fields for the date and time, if the heading has them."""
        found = self.DATETIME.search(heading)
        parsers: Any = {key: self.VARIABLES[key][1] for key in ("year", "month", "day", "time")}
        try:
            return {key: parse(found[key]) for key, parse in parsers.items()} if found else {}
        except ValueError:
            return {}


class PokerStars(Site, pokerkit.PokerStarsParser):
    SEPARATOR = ": "
    COLLECTING = re.compile(rf" (?:collected(?=.* from )|cashed out the hand for) {_MONEY}")
    # A second time, in brackets, is in the same zone for every player.
    DATETIME = re.compile(rf".*{_DATE_AND_TIME}")
    COMPLETION_BETTING_OR_RAISING = re.compile(
        r"(?P<player>\d+): (?:bets|raises \S+ to) (?P<amount>[0-9.]+)"
    )

    def _get_completion_betting_or_raising_to_amount(
        self, bets: Any, player: str, completion_betting_or_raising_amount: int, line: str
    ) -> int:
        return completion_betting_or_raising_amount


class FullTilt(Site, pokerkit.FullTiltPokerParser):
    COLLECTING = re.compile(rf" (?:wins|ties for) [\w #]*pot[\w #]* \({_MONEY}\)")


class AbsolutePoker(Site, pokerkit.AbsolutePokerParser):
    SEPARATOR = " - "
    COLLECTING = re.compile(rf" Collects {_MONEY} from ")
    DATETIME = re.compile(_DATE_AND_TIME)


class PartyPoker(Site, pokerkit.PartyPokerParser):
    COLLECTING = re.compile(rf" wins +{_MONEY}(?!.*bounty)", re.I)
    COMPLETION_BETTING_OR_RAISING = re.compile(
        r"(?P<player>\d+) (?:bets|raises|is all-In) +\[(?P<amount>[0-9.]+)"
    )

    def transcript(self, text: str, preamble: str) -> Transcript:
        found = super().transcript(text, preamble)
        found.includes_uncalled = True
        return found


class Ongame(Site, pokerkit.OngameNetworkParser):
    def _read_seat(self, found: Transcript, seat: re.Match[str]) -> None:
        if found.names.get(number := int(seat["seat"])) == seat["name"]:  # again, in the summary
            found.final_stacks[number] = amount_of(seat["amount"])
        super()._read_seat(found, seat)


class IPoker(Site, pokerkit.IPokerNetworkParser):
    """XML, whose attributes and actions come in any order."""

    DATETIME = re.compile(_DATE_AND_TIME)
    _POSTS: ClassVar = {"1": "small blind", "2": "big blind", "15": "ante"}
    # An all-in states what was added, as type 6 does.
    _MOVES: ClassVar = {kind: kind for kind in ("0", "3", "4", "5", "6", "23")} | {"7": "6"}

    def transcript(self, text: str, preamble: str) -> Transcript:
        body, closing, _ = text.partition("</game>")
        if not closing:
            raise DriftbandError(CUT_OFF)
        session = dict(re.findall(r"<(\w+)>([^<]{1,250})</", preamble))
        try:
            game = ElementTree.fromstring(body + closing)
            date = game.findtext(".//startdate") or session.get("startdate", "")
            date = re.sub(r"^(\d\d)[/-](\d\d)[/-](\d{4})", r"\3-\2-\1", date[:_LONGEST_LINE])
            found = Transcript(f"{session.get('gametype', 'Holdem NL')} {date}")
            self._read_players(found, game)
            for betting_round in game.iter("round"):
                self._read_round(found, betting_round)
        except DriftbandError:
            raise
        except (ElementTree.ParseError, KeyError, ValueError) as error:
            raise DriftbandError(f"its XML is not a valid hand ({error})") from None
        found.includes_uncalled = session.get("uncalled_bet_enabled") != "true"
        return found

    def _read_players(self, found: Transcript, game: ElementTree.Element) -> None:
        for player in game.iter("player"):
            seat, chips = int(player.attrib["seat"]), player.attrib["chips"]
            is_hidden = amount_of(chips) == self.PLACEHOLDER_STARTING_STACK
            found.names[seat] = player.attrib["name"]
            found.stacks[seat] = Decimal("inf") if is_hidden else amount_of(chips)
            found.collected[seat] = amount_of(player.get("win") or "0")
            found.currency = re.sub(r"[\d\s,.]", "", chips)
            if player.get("dealer") == "1":
                found.button = seat

    def _read_round(self, found: Transcript, betting_round: ElementTree.Element) -> None:
        seats = {name: seat for seat, name in found.names.items()}
        for board in [c for c in betting_round.iter("cards") if c.get("type") != "Pocket"][:1]:
            cards = " ".join(card[0].lower() + card[1:] for card in (board.text or "").split())
            line = f'<cards type="Flop">{cards[:_LONGEST_LINE]}</cards>'
            found.steps.append(Step(None, line, f"{board.get('type')} {board.text}"))
        for action in sorted(betting_round.iter("action"), key=lambda a: int(a.get("no", 0))):
            name, kind = action.attrib["player"], action.attrib["type"]
            amount = amount_of(action.get("sum") or "0")
            if kind in self._POSTS or (kind == "7" and betting_round.get("no") == "0"):
                found.posts.append(Post(seats[name], self._POSTS.get(kind, ""), amount))
            elif kind in self._MOVES:
                seat = seats[name]
                line = f'<action player="{seat}" type="{self._MOVES[kind]}" sum="{amount}" />'
                found.steps.append(Step(seat, line, f"action {action.get('no')}, by {name}"))


SITES: dict[str, Any] = {
    site.CONSTANTS["venue"]: site
    for site in (PokerStars, FullTilt, AbsolutePoker, PartyPoker, Ongame, IPoker)
}
