"""Tell what a document holds, split it into hands, and read each on its own."""

import codecs
import datetime
import hashlib
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from driftband.errors import DriftbandError
from driftband.games.poker.betting import play_of
from driftband.games.poker.chances import chances, positions
from driftband.games.poker.play import Payout, Play
from driftband.games.poker.winnings import big_blind_of, currency_of, outcome_of
from driftband.tables.text_blocks import guess_encoding

#: How a hand begins at each site, under PokerKit's name for it. The group is the hand's number.
_OPENINGS = {
    "PokerStars": r"^[ \t]*PokerStars (?!Tournament)[\w ]{0,30}#(\w+)",
    "Full Tilt Poker": r"^[ \t]*Full ?Tilt ?Poker Game #(\w+)",
    "PartyPoker": r"^[ \t]*\*{5} Hand History [Ff]or Game (\w+)",
    "iPoker Network": r'<game gamecode="(\w+)"',
    "Ongame Network": r"^[ \t]*\*{5} History for hand (\S+)",
    "Absolute Poker": r"^[ \t]*Stage #(\w+)",
}
_OPENING = re.compile("|".join(_OPENINGS.values()), re.MULTILINE)
SOURCES = f"PHH, or the English hand histories of {', '.join(_OPENINGS)}"

_PHH = re.compile(rb"""^(?:\xef\xbb\xbf)?[ \t]*["']?variant["']?[ \t]*=""", re.MULTILINE)
_PHH_NAME = re.compile(r"\.phhs?(\.\w+)?$", re.IGNORECASE)
_HEADING = re.compile(
    rb"""^[ \t]*\[[ \t]*(?:[\w-]+|"[^"\n]*"|'[^'\n]*')[ \t]*\][ \t]*(?:#.*)?\r?$""", re.M
)
_PLAIN_ACTIONS = re.compile(r"^actions = \[('[\w ?.]*'(?:, '[\w ?.]*')*+)\]", re.MULTILINE)
_FIELD = re.compile(rb"^[ \t]*[^#\s]", re.MULTILINE)
_TRACE_OF_A_HAND = re.compile(r"(?i:small.?blind|big.?blind)|\[ ?[2-9TJQKA][cdhs],? [2-9TJQKA]")
# Seats after a blank line, and then a blind: a further hand, under a heading that we do not know.
_FURTHER_HAND = re.compile(
    r"\n\n(?=(?:[^\n]{1,250}\n){1,6}(?:Seat \d[^\n]{0,250}\n){2}(?:[^\n]{1,250}\n){0,30}?"
    r"[^\n]{1,80} posts )"
)
_LONGEST_PREAMBLE = 5_000
_UNKNOWN = f"it is not {SOURCES}"


class Hand(NamedTuple):
    """All that is kept of a hand. Hands with the same `identity` are copies of one."""

    identity: bytes | None
    when: datetime.datetime | None
    variant: str
    currency: str
    big_blind: float
    players: list[str]
    positions: bytes
    net: list[float]
    chances: bytes


Reader = Callable[[], Hand]


class Splitter:
    """Splits documents into hands, and remembers whose encoding was a guess."""

    def __init__(self, encoding: str | None) -> None:
        try:
            "".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise DriftbandError(
                f"There is no text encoding {encoding!r}. Try a name such as windows-1252."
            ) from None
        self._encoding = encoding
        self.guessed_encodings: dict[str, str] = {}

    def split(self, name: str, data: bytes, *, is_named: bool) -> Iterator[tuple[str, Reader]]:
        """Each hand's place, and a function that reads it, so that one fault loses one hand.

        A file with no trace of a hand is passed over, unless the user named it.
        """
        if _PHH.search(data) and not self._encoding:
            return _phh_hands(name, data)
        text = self._decoded(name, data)
        if _OPENING.search(text):
            return _site_hands(name, text)
        if _PHH_NAME.search(name) or _PHH.search(text.encode()):
            return _phh_hands(name, text.encode())
        is_reported = is_named or _TRACE_OF_A_HAND.search(text)
        return iter([(name, partial(_refuse, _UNKNOWN))] if is_reported else [])

    def _decoded(self, name: str, data: bytes) -> str:
        encoding = self._encoding or "utf-8"
        if not self._encoding and (not data.isascii() or b"\0" in data[:4]):
            telling = (line for line in data.splitlines() if not line.isascii())
            sample = data if b"\0" in data[:4] else b"\n".join(telling)
            guess = guess_encoding(sample)
            encoding = codecs.lookup(guess or encoding).name
            if not encoding.startswith("utf"):
                self.guessed_encodings[name] = encoding
        # Files joined end to end keep a byte-order mark each.
        text = data.decode(encoding, "replace").replace("\ufeff", "").replace("\xa0", " ")
        return re.sub(r"\r+\n?", "\n", text)


def _refuse(problem: str) -> Hand:
    raise DriftbandError(problem)


def _phh_hands(name: str, data: bytes) -> Iterator[tuple[str, Reader]]:
    data = data.removeprefix(codecs.BOM_UTF8)
    top, *hands = _HEADING.split(data)
    if not hands or re.search(rb"^[ \t]*actions\b", top, re.MULTILINE):
        yield name, partial(_phh_hand, data)
        return
    if _FIELD.search(top):
        yield f"{name}, line 1", partial(_phh_hand, top)
    line = 1 + top.count(b"\n")
    for text in hands:
        yield f"{name}, hand at line {line}", partial(_phh_hand, text)
        line += text.count(b"\n")


def _site_hands(name: str, text: str) -> Iterator[tuple[str, Reader]]:
    openings = list(_OPENING.finditer(text))
    between = text[: openings[0].start()]
    if _TRACE_OF_A_HAND.search(between) and "<session" not in between:
        yield f"{name}, line 1", partial(_refuse, f"it lacks its first line, or {_UNKNOWN}")
    line, preamble = 1 + between.count("\n"), ""
    for opening, end in zip(openings, [*(o.start() for o in openings[1:]), None], strict=True):
        if "<gametype>" in between:  # an iPoker session begins
            preamble = between.rpartition("</game>")[2][-_LONGEST_PREAMBLE:]
        between = text[opening.start() : end]
        which = opening.lastindex or 0
        venue, number = [*_OPENINGS][which - 1], opening[which]
        seats, posts, moves = between.partition(" posts ")
        moves, *others = _FURTHER_HAND.split(moves)
        own = seats + posts + moves
        place = f"{name}, hand {number:.40} at line {line}"
        yield place, partial(_site_hand, venue, number, own, preamble)
        line += own.count("\n")
        for other in others:
            yield f"{name}, hand at line {line + 2}", partial(_refuse, _UNKNOWN)
            line += 2 + other.count("\n")


def _phh_hand(text: bytes) -> Hand:
    try:
        fields = _parsed(text.decode())
    except UnicodeDecodeError:
        raise DriftbandError("it is not UTF-8 text, which PHH requires; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise DriftbandError(f"it is not valid TOML, which PHH requires: {error}") from None
    return _hand(fields, play_of(fields), None)


def _parsed(text: str) -> dict[str, Any]:
    """TOML's fields. Its parser would spend most of its time on the list of actions."""
    listed = _PLAIN_ACTIONS.search(text)
    if not listed or any(mark in text for mark in ("'''", '"""', "[]")):
        return tomllib.loads(text, parse_float=Decimal)
    fields = tomllib.loads(text[: listed.start(1)] + text[listed.end(1) :], parse_float=Decimal)
    if fields.get("actions") == []:
        fields["actions"] = listed[1][1:-1].split("', '")
    return fields


def _site_hand(venue: str, number: str, text: str, preamble: str) -> Hand:
    from driftband.games.poker.conversion import convert  # PokerKit is slow to load

    fields, play, payout = convert(venue, text, preamble)
    return _hand(fields | {"hand": number}, play, payout)


def _hand(fields: dict[str, Any], play: Play, payout: Payout | None) -> Hand:
    variant, players = fields["variant"], _players(fields)
    outcome = outcome_of(fields, play, payout)
    return Hand(
        _identity(fields, players),
        _when(fields),
        variant,
        currency_of(fields),
        big_blind_of(fields, play),
        players,
        positions(variant, play),
        outcome.net,
        chances(variant, play, outcome.collected),
    )


def _identity(fields: dict[str, Any], players: list[str]) -> bytes | None:
    marks: object
    if "hand" in fields and str(fields.get("venue")) in _OPENINGS:
        # Two players' copies differ in their cards and their clocks.
        marks = fields["venue"], str(fields["hand"]), sorted(players)
    elif "hand" in fields or "time" in fields:
        marks = sorted(fields.items())
    else:
        return None  # two hands that look alike may still be two hands
    return hashlib.blake2b(repr(marks).encode(), digest_size=16).digest()


def _players(fields: dict[str, Any]) -> list[str]:
    """A different name for each seat. Where the log has none, the seat's own stands in."""
    seats, names = len(fields["starting_stacks"]), fields.get("players")
    if type(names) is not list or len(names) != seats:
        names = [""] * seats
    names = [str(name).strip() or f"p{seat}" for seat, name in enumerate(names, 1)]
    if len(set(names)) == seats:
        return names
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} (p{n})" for n, name in enumerate(names, 1)]


def _when(fields: dict[str, Any]) -> datetime.datetime | None:
    if "year" not in fields:
        return None
    try:
        day = datetime.date(fields["year"], fields["month"], fields["day"])
        return datetime.datetime.combine(day, fields.get("time", datetime.time()))
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
