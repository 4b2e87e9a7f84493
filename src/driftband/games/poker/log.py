"""Players' statistics from hand histories, as a table of events for `track`."""

import datetime
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from driftband.core import checks
from driftband.core.channel import Channel
from driftband.core.drift import Drift
from driftband.errors import DriftbandError, listing, warn_skipped
from driftband.games.poker.chances import CHANCE_SIZE, POSITIONS, STATISTICS, situation_name
from driftband.games.poker.hand_files import documents, find_files, is_packed
from driftband.games.poker.hands import SOURCES, Hand, Splitter
from driftband.games.poker.winnings import total_winnings
from driftband.tables import FilePath
from driftband.tables.folders import natural
from driftband.tracking.track import track

REPEAT = "it repeats an earlier hand"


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
        ``statistic``, ``hand`` (counting that player's own hands from 1), ``signal`` (1 if
        they did it) and ``position``.
    hands
        How many hands were used.
    dated
        Whether every hand had a date, and so was put in order by it rather than by file name.
    results
        A row for each player in each hand: ``player``, ``hand``, ``position``, ``variant``,
        ``currency``, and the gain after rake as ``net`` and in ``big_blinds``. The gain is null
        where the log does not settle it.
    guessed_encodings
        The encoding of each file for which it was a guess.
    """

    events: pl.DataFrame
    hands: int
    dated: bool
    skipped: tuple[SkippedHand, ...]
    results: pl.DataFrame
    guessed_encodings: dict[str, str] = field(default_factory=dict)

    def track(
        self,
        *,
        drift: Drift | None = None,
        confidence: float = 0.95,
        history: bool = False,
        by_position: bool = False,
    ) -> pl.DataFrame:
        """`driftband.track` on the events, with a stream per player, situation and statistic.

        With `by_position`, each position has streams of its own.
        """
        if isinstance(drift, Drift) and drift.per is not None:
            raise DriftbandError(f"A poker drift is per hand, such as 1e-5. This one {drift}.")
        return track(
            self.events,
            signal="signal",
            by=_keys("situation", "statistic", by_position=by_position),
            time="hand",
            channel=Channel.direct(),
            drift=drift,
            confidence=confidence,
            history=history,
        )

    def summary(
        self, *, drift: Drift | None = None, confidence: float = 0.95, by_position: bool = False
    ) -> pl.DataFrame:
        """A row per stream: its `count`, `visits` and `rate`, then `track`'s estimate and band.

        The last column, ``change``, is "drift detected" or "no drift detected". If no rate ever
        changes, then with the given confidence no row at all says "drift detected".
        """
        keys = _keys("situation", "statistic", by_position=by_position)
        counts = self.events.group_by(keys).agg(
            count=pl.col("signal").cast(pl.Int64).sum(),
            visits=pl.len().cast(pl.Int64),
            rate=pl.col("signal").mean(),
        )
        bands = self.track(drift=drift, confidence=confidence, by_position=by_position)
        joint = 1 - checks.risk(confidence) / max(counts.height, 1)
        verdict = pl.col("drift_exceeded").replace_strict(
            {True: "drift detected", False: "no drift detected"}
        )
        changes = self.track(drift=Drift(0), confidence=joint, by_position=by_position)
        table = counts.join(bands.drop("hand", "action", "visits"), keys)
        table = table.join(changes.select(*keys, change=verdict), keys).sort(keys)
        return table.with_columns(pl.col(keys).cast(pl.String))

    def winnings(self, *, by_position: bool = False) -> pl.DataFrame:
        """A row per player, variant and currency, with the totals of `results`.

        ``unsettled`` counts the hands whose gain is unknown, which the totals leave out.
        ``bb_per_100`` is big blinds won per 100 hands. From 100 hands on, ``bb_per_100_low``
        and ``bb_per_100_high`` are an estimated 90% range for its long-run value.
        """
        return total_winnings(self.results, _keys("variant", "currency", by_position=by_position))


def _keys(*others: str, by_position: bool) -> list[str]:
    return ["player", "position", *others] if by_position else ["player", *others]


def read_poker(
    paths: FilePath | Iterable[FilePath],
    *,
    encoding: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> PokerLog:
    """Read poker sites' hand histories, or PHH, from files, folders, and zip or tar archives.

    Hands go in order of their dates and times if all have a date, and otherwise of their files'
    names. A malformed or repeated hand is listed in `PokerLog.skipped`, with one warning.

    Parameters
    ----------
    encoding
        The encoding of the text, such as cp1252, where it would be guessed wrongly.
    progress
        Called with the share of the files that has been read.
    """
    named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    log = read_hands(named, encoding=encoding, progress=progress)
    reasons = ("repeated" if hand.problem == REPEAT else "malformed" for hand in log.skipped)
    warn_skipped(Counter(f"{reason} hand" for reason in reasons))
    return log


def read_hands(
    named: Sequence[FilePath], *, encoding: str | None, progress: Callable[[float], None] | None
) -> PokerLog:
    """`read_poker` without its warning, for a caller who reports `PokerLog.skipped`."""
    files, splitter = find_files(named), Splitter(encoding)
    given = {str(Path(path).expanduser()) for path in named}
    hands: list[Hand] = []
    skipped: list[SkippedHand] = []
    seen: set[bytes | None] = set()
    for done, file in enumerate(files):
        found: list[tuple[list[Any], list[Hand]]] = []
        for name, data in documents(file):
            if name != str(file) and is_packed(name):
                skipped.append(SkippedHand(name, "it is packed inside an archive; unpack it first"))
                continue
            kept: list[Hand] = []
            found.append((natural(name), kept))
            for place, read in splitter.split(name, data, is_named=name in given):
                try:
                    hand = read()
                    if hand.identity and hand.identity in seen:
                        raise DriftbandError(REPEAT)
                except DriftbandError as error:
                    skipped.append(SkippedHand(place, str(error)))
                else:
                    seen.add(hand.identity)
                    kept.append(hand)
            if progress:
                progress(done / len(files))
        found.sort(key=lambda document: document[0])
        hands += (hand for _, document in found for hand in document)
    if not any(hand.chances for hand in hands):
        why = f"Give {SOURCES}, as files, folders or archives."
        if skipped:
            why = f"Skipped {len(skipped):,}, such as {': '.join(skipped[0])}."
        raise DriftbandError(f"No usable poker hand is in {listing(map(str, named), 3)}. {why}")
    if dated := all(hand.when for hand in hands):
        hands.sort(key=lambda hand: hand.when or datetime.datetime.min)
    results = _result_table(hands)
    events = _event_table(hands, results)
    return PokerLog(events, len(hands), dated, tuple(skipped), results, splitter.guessed_encodings)


def _named(names: Sequence[str], codes: np.ndarray) -> pl.Series:
    """Names are Enums, which keeps the tables small and sorts them in the order of play."""
    return pl.Series(names, dtype=pl.Enum(names)).gather(codes)


def _result_table(hands: list[Hand]) -> pl.DataFrame:
    players = pl.Series([name for hand in hands for name in hand.players])
    seats = [len(hand.players) for hand in hands]
    stakes = pl.DataFrame(
        {
            "variant": pl.Series([hand.variant for hand in hands]),
            "currency": pl.Series([hand.currency for hand in hands]),
            "big_blind": [hand.big_blind for hand in hands],
        }
    )[np.arange(len(hands)).repeat(seats)]
    net = np.fromiter(chain.from_iterable(hand.net for hand in hands), float)
    positions = np.frombuffer(b"".join(hand.positions for hand in hands), np.uint8)
    gains = pl.col("net", "big_blinds")
    finite_gains = pl.when(gains.is_finite()).then(gains)
    return (
        stakes.with_columns(
            player=players.cast(pl.Enum(sorted(players.unique().sort(), key=natural))),
            position=_named(POSITIONS, positions),
            net=pl.Series(net).round(8),
        )
        .with_columns(
            hand=pl.int_range(1, pl.len() + 1).over("player"),
            big_blinds=pl.col("net") / pl.col("big_blind"),
        )
        .select("player", "hand", "position", "variant", "currency", finite_gains)
    )


def _event_table(hands: list[Hand], results: pl.DataFrame) -> pl.DataFrame:
    rows = np.frombuffer(b"".join(hand.chances for hand in hands), np.uint8)
    seat, street, situation, statistic, signal = rows.reshape(-1, CHANCE_SIZE).T
    lengths = np.array([len(hand.chances) // CHANCE_SIZE for hand in hands])
    first_seats = np.cumsum([0, *(len(hand.players) for hand in hands[:-1])])
    variants, variant = np.unique([hand.variant for hand in hands], return_inverse=True)
    shape = len(variants), 8, 8
    codes = np.ravel_multi_index((variant.repeat(lengths), street, situation), shape)
    used = np.flatnonzero(np.bincount(codes))
    names = []
    for number, *place in zip(*np.unravel_index(used, shape), strict=True):
        name = situation_name(str(variants[number]), *place)
        names.append(f"{variants[number]} {name}" if len(variants) > 1 else name)
    return results.select("player", "hand", "position")[first_seats.repeat(lengths) + seat].select(
        "player",
        _named(names, used.searchsorted(codes)).alias("situation"),
        _named(STATISTICS, statistic).alias("statistic"),
        "hand",
        pl.Series("signal", signal.astype(np.int8)),
        "position",
    )
