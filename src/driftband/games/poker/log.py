"""Players' statistics from PHH hand histories, as a table of events for `track`."""

import datetime
import hashlib
import os
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from driftband.core import checks
from driftband.core.channel import Channel
from driftband.core.drift import Drift
from driftband.errors import DriftbandError, listing, warn_skipped
from driftband.games.poker.betting import CALL, FOLD, RAISE, Decision, decisions
from driftband.games.poker.hand_files import FilePath, documents, find_files, natural, split_hands
from driftband.tracking.track import track

HEADLINE = ("VPIP", "PFR", "3-bet")
KEYS = ("player", "situation", "statistic")

_BOARD_GAMES = ("NT", "FT", "NS", "PO", "FO/8")
_STREETS = ("preflop", "flop", "turn", "river")
_OPENING = ("unopened", "limped", "facing a raise", "facing a re-raise", "nothing to call")
_LATER = ("no bet", "facing a bet", "facing a raise")
_REPEAT = "it repeats an earlier hand"


class SkippedHand(NamedTuple):
    """A hand that was left out: where it is, and why."""

    place: str
    problem: str


@dataclass(frozen=True)
class PokerLog:
    """What `read_poker` found.

    Attributes
    ----------
    events
        A row for each chance that a player had to do something: ``player``, ``situation``,
        ``statistic``, ``hand`` (counting that player's own hands from 1) and ``signal`` (1 if
        they did it).
    hands
        How many hands were used.
    dated
        Whether every hand had a date, and so was put in order by it rather than by file name.
    """

    events: pl.DataFrame
    hands: int
    dated: bool
    skipped: tuple[SkippedHand, ...]

    def track(
        self, *, drift: Drift | None = None, confidence: float = 0.95, history: bool = False
    ) -> pl.DataFrame:
        """`driftband.track` on the events, with a stream per player, situation and statistic."""
        if isinstance(drift, Drift) and drift.per is not None:
            raise DriftbandError(f"A poker drift is per hand, such as 1e-5. This one {drift}.")
        return track(
            self.events,
            signal="signal",
            by=list(KEYS),
            time="hand",
            channel=Channel.direct(),
            drift=drift,
            confidence=confidence,
            history=history,
        )

    def summary(self, *, drift: Drift | None = None, confidence: float = 0.95) -> pl.DataFrame:
        """A row per stream: its `count`, `visits` and `rate`, then `track`'s estimate and band.

        The last column, ``change``, is "drift detected" or "no drift detected". If no rate ever
        changes, then with the given confidence no row at all says "drift detected".
        """
        counts = self.events.group_by(KEYS).agg(
            count=pl.col("signal").cast(pl.Int64).sum(),
            visits=pl.len().cast(pl.Int64),
            rate=pl.col("signal").mean(),
        )
        bands = self.track(drift=drift, confidence=confidence).drop("hand", "action", "visits")
        joint = 1 - checks.risk(confidence) / max(counts.height, 1)
        verdict = pl.col("drift_exceeded").replace_strict(
            {True: "drift detected", False: "no drift detected"}
        )
        changes = self.track(drift=Drift(0), confidence=joint).select(*KEYS, change=verdict)
        table = counts.join(bands, KEYS).join(changes, KEYS).sort(KEYS)
        return table.with_columns(pl.col(KEYS).cast(pl.String))


class _Hand(NamedTuple):
    when: datetime.datetime | None
    players: list[str]
    variant: str
    events: bytes  # seat, street, situation, statistic and signal, a byte each


def read_poker(
    paths: FilePath | Iterable[FilePath], *, progress: Callable[[float], None] | None = None
) -> PokerLog:
    """Read PHH hand histories from files, folders, and zip or tar archives.

    Hands go in order of their dates and times if all have a date, and otherwise of their files'
    names. A malformed or repeated hand is listed in `PokerLog.skipped`, with one warning.

    Parameters
    ----------
    progress
        Called with the share of the files that has been read.
    """
    log = read_hands([paths] if isinstance(paths, str | os.PathLike) else list(paths), progress)
    reasons = ("repeated" if hand.problem == _REPEAT else "malformed" for hand in log.skipped)
    warn_skipped(Counter(f"{reason} hand" for reason in reasons))
    return log


def read_hands(named: Sequence[FilePath], progress: Callable[[float], None] | None) -> PokerLog:
    """`read_poker` without its warning, for a caller who reports `PokerLog.skipped`."""
    files = find_files(named)
    hands: list[_Hand] = []
    skipped: list[SkippedHand] = []
    seen: set[bytes] = set()
    for done, file in enumerate(files):
        found: list[tuple[list[Any], list[_Hand]]] = []
        for name, data in documents(file):
            found.append((natural(name), list(_hands(name, data, seen, skipped))))
            if progress:
                progress(done / len(files))
        found.sort(key=lambda document: document[0])
        hands += (hand for _, document in found for hand in document)
    if not any(hand.events for hand in hands):
        why = "Give .phh or .phhs files, or folders or archives of them."
        if skipped:
            why = f"Skipped {len(skipped):,}, such as {': '.join(skipped[0])}."
        raise DriftbandError(f"No usable poker hand is in {listing(map(str, named), 3)}. {why}")
    if dated := all(hand.when for hand in hands):
        hands.sort(key=lambda hand: hand.when or datetime.datetime.min)
    return PokerLog(_event_table(hands), len(hands), dated, tuple(skipped))


def _hands(name: str, data: bytes, seen: set[bytes], skipped: list[SkippedHand]) -> Iterator[_Hand]:
    for place, text in split_hands(name, data):
        try:
            fields = _parsed(text)
            events = bytes(_events(decisions(fields)))
            hand = _Hand(_when(fields), _players(fields), fields["variant"], events)
            # Without a number or a time, two hands that look alike may still be two hands.
            if "hand" in fields or "time" in fields:
                digest = hashlib.blake2b(repr(sorted(fields.items())).encode(), digest_size=16)
                if digest.digest() in seen:
                    raise DriftbandError(_REPEAT)
                seen.add(digest.digest())
        except DriftbandError as error:
            skipped.append(SkippedHand(place, str(error)))
        else:
            yield hand


def _parsed(text: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(text.decode(), parse_float=Decimal)
    except UnicodeDecodeError:
        raise DriftbandError("it is not UTF-8 text, which PHH requires; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise DriftbandError(f"it is not valid TOML, which PHH requires: {error}") from None


def _players(fields: dict[str, Any]) -> list[str]:
    seats = len(fields["starting_stacks"])
    names = fields.get("players", [""] * seats)
    if type(names) is not list or len(names) != seats or {*map(type, names)} != {str}:
        raise DriftbandError(f"players must list {seats} names, one for each stack")
    names = [name.strip() or f"p{seat}" for seat, name in enumerate(names, 1)]
    if len(set(names)) < seats:
        raise DriftbandError(f"two of its players have the same name: {listing(names)}")
    return names


def _when(fields: dict[str, Any]) -> datetime.datetime | None:
    if not fields.keys() >= {"year", "month", "day"}:
        return None
    try:
        day = datetime.date(fields["year"], fields["month"], fields["day"])
        return datetime.datetime.combine(day, fields.get("time", datetime.time()))
    except (TypeError, ValueError, OverflowError) as error:
        raise DriftbandError(f"its date or time is not valid ({error})") from None


# Statistics are numbered in the order that they are shown. Situation 0 is the whole first round.
_STATISTICS = (*HEADLINE, "fold", "check", "call", "bet", "raise")


@cache
def _mix(opening: bool, owing: bool, move: int) -> list[tuple[int, bool]]:
    """Each action on offer, as a statistic, and whether it was the one taken."""
    names = {FOLD: "fold", CALL: "call", RAISE: "raise"}
    if not owing:
        names = {CALL: "check", RAISE: "raise" if opening else "bet"}
    return [(_STATISTICS.index(name), move == offered) for offered, name in names.items()]


def _events(moves: list[Decision]) -> list[int]:
    events: list[int] = []
    headline: dict[tuple[int, int], bool] = {}
    current = raises = 0
    limped = False
    for seat, street, owing, move in moves:
        if street != current:
            current, raises = street, 0
        if street:
            situation = min(raises, 2)
        else:
            situation = 1 + min(raises, 2) if raises else int(limped) if owing else 4
            paid = move == RAISE or (move == CALL and owing)
            limped |= paid
            headline[seat, 0] = headline.get((seat, 0)) or paid
            headline[seat, 1] = headline.get((seat, 1)) or move == RAISE
            if raises == 1:
                headline[seat, 2] = move == RAISE
        for statistic, signal in _mix(not street, owing, move):
            events += seat, street, 1 + situation, statistic, signal
        raises += move == RAISE
    for (seat, statistic), signal in headline.items():
        events += seat, 0, 0, statistic, signal
    return events


def _situation(variant: str, street: int, situation: int, *, several: bool) -> str:
    name = _STREETS[street] if variant in _BOARD_GAMES else f"round {street + 1}"
    if situation:
        name += f", {(_LATER if street else _OPENING)[situation - 1]}"
    return f"{variant} {name}" if several else name


def _event_table(hands: list[_Hand]) -> pl.DataFrame:
    """The names are Enums, which keeps the table small and sorts it in the order of play."""
    rows = np.frombuffer(b"".join(hand.events for hand in hands), np.uint8).reshape(-1, 5)
    seat, street, situation, statistic, signal = rows.T
    lengths = np.array([len(hand.events) // 5 for hand in hands])
    seated = pl.DataFrame({"player": [name for hand in hands for name in hand.players]})
    seated = seated.with_columns(
        pl.col("player").cast(pl.Enum(sorted(seated["player"].unique().sort(), key=natural))),
        hand=pl.int_range(1, pl.len() + 1).over("player"),
    )
    first_seats = np.cumsum([0, *(len(hand.players) for hand in hands[:-1])])
    variants, variant = np.unique([hand.variant for hand in hands], return_inverse=True)
    shape = len(variants), 8, 8
    codes = np.ravel_multi_index((variant.repeat(lengths), street, situation), shape)
    used = np.flatnonzero(np.bincount(codes))
    names = [
        _situation(str(variants[v]), s, k, several=len(variants) > 1)
        for v, s, k in zip(*np.unravel_index(used, shape), strict=True)
    ]
    return (
        seated[first_seats.repeat(lengths) + seat]
        .with_columns(
            situation=pl.Series(names, dtype=pl.Enum(names)).gather(used.searchsorted(codes)),
            statistic=pl.Series(_STATISTICS, dtype=pl.Enum(_STATISTICS)).gather(statistic),
            signal=signal.astype(np.int8),
        )
        .select(*KEYS, "hand", "signal")
    )
