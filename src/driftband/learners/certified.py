"""The core's certified bands, for each student and skill and for each skill's whole class.

They use first attempts alone: on a retry, a guesser has ruled options out, and beats `guess`.
"""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from driftband.core.channel import Channel
from driftband.core.clock import start_clock
from driftband.core.drift import Drift
from driftband.core.meaning import Meaning
from driftband.core.streams import Readings, Streams
from driftband.kernels.learner.arrays import Codes, Floats, Integers
from driftband.kernels.rounds import Events
from driftband.learners.answers import Answers
from driftband.learners.events import PIECE_SIZE, Piece, pieces
from driftband.learners.standard import Standard
from driftband.tables.ticks import from_ticks
from driftband.tracking.results import reading_columns

# A class's band is kept at about this many moments for each skill.
CLASS_POINTS = 200


def class_meaning(time: str) -> Meaning:
    """The meaning of `class_bands`, whose clock is the column ``time`` or ``attempt``."""
    return Meaning(keys=("skill",), time=time, band="recent", visits="answers")


def student_bands(
    piece: Piece, stream: Integers, channels: pl.DataFrame, standard: Standard, at: float | None
) -> pl.DataFrame:
    """The band of each `stream`, which numbers the pairs: its latest, or at the tick `at`."""
    answers, drift = piece.answers, standard.drift
    scores = np.where(piece.retries(), np.nan, answers.score)
    start_clock(answers.clock.kind, 0, drift)  # refuses a drift that does not suit the clock
    if drift and not drift.is_timeless and answers.times is not None:
        # An answer at an unknown time has no known age.
        scores = np.where(answers.times.gather(answers.row).is_null(), np.nan, scores)
    time = None if answers.ticks is None else _finite(answers.ticks)
    events = Events(scores, time)
    readings = _track(
        stream, answers.skill, events, channels, standard.confidence, drift=drift, at=at
    )
    return _columns(readings, answers).drop("^estimate.*$", "visits")


def class_bands(answers: Answers, channels: pl.DataFrame, confidence: float) -> pl.DataFrame:
    """Each skill's band over all students' answers, by time or, without a clock, by attempt.

    It averages over answers, not students: those who master a skill stop answering.
    """
    skill, score = answers.skill, answers.score
    time: Any = (
        np.empty(len(answers), np.int32) if answers.ticks is None else _finite(answers.ticks)
    )
    is_first = np.ones(len(answers), bool)
    if answers.ticks is None or len(answers.items):
        for piece in pieces(answers):
            is_first[piece.entries] = ~piece.retries()
            if answers.ticks is None:
                time[piece.entries] = piece.attempts()

    # Whole skills are tracked in groups of about a piece, which bounds the memory.
    counts, parts = np.bincount(skill), []
    group_of = (np.cumsum(counts) // PIECE_SIZE).astype(np.uint16)
    group = group_of[skill]
    for number in np.unique(group_of[counts > 0]):
        entries = np.flatnonzero((group == number) & is_first)
        events = Events(score[entries], time[entries])
        found = _track(skill[entries], skill[entries], events, channels, confidence, history=True)
        entries = entries if found.rows is None else entries[found.rows]
        rounds = _columns(found, answers).with_columns(skill=skill[entries], entry=entries)
        # The last round always stays.
        stride, place = (pl.len() - 1) // CLASS_POINTS + 1, pl.int_range(pl.len()).reverse()
        parts.append(rounds.sort("skill", "visits").filter((place % stride == 0).over("skill")))

    bands = pl.concat(parts).rename({"visits": "answers"})
    entries = bands["entry"].to_numpy()
    if answers.times is None:
        moment = pl.Series("attempt", time[entries]).cast(pl.Int64)
    else:
        moment = answers.times.gather(answers.row[entries]).alias("time")
    bands = bands.select(
        answers.skills.gather(bands["skill"]).alias("skill"),
        moment,
        pl.exclude("skill", "entry"),
        channels["band_on"].gather(bands["skill"]),
    )
    return class_meaning(moment.name).attach(bands)


def _columns(readings: Readings, answers: Answers) -> pl.DataFrame:
    """Readings as a table, whose times are the log's. Without a clock it has none."""
    if (times := answers.times) is None:
        return pl.DataFrame(reading_columns(readings)).drop(
            "recent_since", "last_alarm", strict=False
        )
    as_times = partial(from_ticks, clock=answers.clock, dtype=times.dtype)
    return pl.DataFrame(reading_columns(readings, as_times))


def _track(
    stream: Integers | Codes,
    skill: Codes,
    events: Events,
    channels: pl.DataFrame,
    confidence: float,
    *,
    drift: Drift | None = None,
    at: float | None = None,
    history: bool = False,
) -> Readings:
    """Each stream's reading, or each round's, given each event's stream and skill."""
    noise = channels.select(pl.col("guess", "slip") * (pl.col("source") == "declared"))
    varies = noise.n_unique() > 1
    channel = Channel.direct() if varies else Channel.guess_slip(*noise.row(0))
    rates: dict[str, Any] = {column.name: column.to_numpy()[skill] for column in noise if varies}
    streams = Streams(channel, drift=drift, confidence=confidence, per_row=varies, only=1)
    rounds = streams.update(stream, events._replace(**rates), history=history)
    return rounds or streams.read(time=at)


def _finite(times: Floats) -> Floats:
    """Answers from before a student's first known time join the log's first moment."""
    known = np.isfinite(times)
    return times if known.all() else np.where(known, times, min(times[known], default=0.0))
