"""The core's certified bands, for each student and skill and for each skill's whole class."""

import math
from typing import Any

import numpy as np
import polars as pl

from driftband.core.channel import Channel
from driftband.core.drift import Drift
from driftband.core.streams import Readings, Streams
from driftband.errors import DriftbandError
from driftband.kernels.learner.layout import Codes, Floats, Integers
from driftband.learners.answers import Answers
from driftband.learners.events import PIECE_SIZE, Piece, pieces
from driftband.learners.standard import Standard

# A class's band is kept at about this many moments for each skill.
CLASS_POINTS = 200


def student_bands(
    piece: Piece, stream: Integers, channels: pl.DataFrame, standard: Standard, at: float
) -> list[pl.Series]:
    """The latest band of each `stream`, which numbers the piece's pairs."""
    answers, drift = piece.answers, standard.drift
    ticks = _ticks_per_unit(answers, drift)
    time = None if answers.time is None else _finite(answers.time) * ticks
    scores = answers.score
    if drift and not drift.is_timeless and answers.clock is not None:
        # An answer at an unknown time has no known age.
        scores = np.where(answers.clock.gather(answers.row).is_null(), np.nan, scores)
    streams, noise = _streams(channels, answers.skill, drift, standard.confidence)
    streams.update(stream, scores, time=time, **noise)
    readings = streams.read(time=None if math.isnan(at) else at * ticks)
    if drift is None:
        return _recent(readings)
    bounds = {"lower": readings.lower[:, 0], "upper": readings.upper[:, 0]}
    return pl.DataFrame({**bounds, "drift_exceeded": readings.alarms}).get_columns()


def class_bands(answers: Answers, channels: pl.DataFrame, confidence: float) -> pl.DataFrame:
    """Each skill's band over all students' answers, by time or, without a clock, by attempt.

    It averages over answers, not students: those who master a skill stop answering.
    """
    if answers.time is None:
        laid = [
            (p.answers.skill, p.answers.score.astype(np.float32), p.attempts().astype(np.int32))
            for p in pieces(answers)
        ]
        skill, score, time = map(np.concatenate, zip(*laid, strict=True))
    else:
        skill, score, time = answers.skill, answers.score, _finite(answers.time)

    counts, parts = np.bincount(skill), []
    group_of = (np.cumsum(counts) // PIECE_SIZE).astype(np.uint16)
    group = group_of[skill]
    for number in np.unique(group_of[counts > 0]):
        entries = np.flatnonzero(group == number)
        streams, noise = _streams(channels, skill[entries], None, confidence)
        found = streams.update(
            skill[entries], score[entries], time=time[entries], history=True, **noise
        )
        assert found is not None
        entries = entries if found.rows is None else entries[found.rows]
        rounds = pl.DataFrame({"skill": skill[entries], "entry": entries}).with_columns(
            pl.Series("estimate", found.estimate[:, 0]), *_recent(found), answers=found.visits
        )
        # The last round always stays.
        stride, place = (pl.len() - 1) // CLASS_POINTS + 1, pl.int_range(pl.len()).reverse()
        parts.append(rounds.sort("skill", "answers").filter((place % stride == 0).over("skill")))

    bands = pl.concat(parts)
    entries = bands["entry"].to_numpy()
    if answers.clock is None:
        moment = pl.Series("attempt", time[entries]).cast(pl.Int64)
    else:
        moment = answers.clock.gather(answers.row[entries]).alias("time")
    return bands.select(
        answers.skills.gather(bands["skill"]).alias("skill"),
        moment,
        pl.exclude("skill", "entry"),
        band_subjects(channels).gather(bands["skill"]),
    )


def band_subjects(channels: pl.DataFrame) -> pl.Series:
    """What each skill's certified columns bound: only a declared channel leads to mastery."""
    declared = (channels["source"] == "declared").cast(pl.UInt8)
    return pl.Series("band_on", ["right answer", "mastery"]).gather(declared)


def _streams(
    channels: pl.DataFrame, skill: Codes, drift: Drift | None, confidence: float
) -> tuple[Streams, dict[str, Any]]:
    """Streams for these events, and each event's guess and slip where skills differ in them."""
    noise = channels.select(pl.col("guess", "slip") * (pl.col("source") == "declared"))
    varies = noise.n_unique() > 1
    channel = Channel.direct() if varies else Channel.guess_slip(*noise.row(0))
    streams = Streams(channel, drift=drift, confidence=confidence, per_row=varies, only=1)
    return streams, {column.name: column.to_numpy()[skill] for column in noise if varies}


def _recent(readings: Readings) -> list[pl.Series]:
    return [
        pl.Series("recent_lower", readings.lower[:, 0]),
        pl.Series("recent_upper", readings.upper[:, 0]),
        pl.Series("recent_visits", readings.recent_visits),
    ]


def _finite(times: Floats) -> Floats:
    """Answers from before a student's first known time join the log's first moment."""
    known = np.isfinite(times)
    return times if known.all() else np.where(known, times, min(times[known], default=0.0))


def _ticks_per_unit(answers: Answers, drift: Drift | None) -> float:
    """The core counts microseconds where a drift is stated per duration."""
    if drift is None or drift.is_timeless:
        return 1.0
    if (drift.per is not None) != (answers.clock_kind == "dates"):
        raise DriftbandError(
            "This log's clock holds dates, so state the drift per duration, such as 0.02/1d "
            '(Drift(0.02, per="1d") in Python).'
            if drift.per is None
            else "A drift per duration needs a time column of dates. Without one, give a plain "
            "rate: per unit of a numeric clock, or else per answer on the skill."
        )
    if drift.needs_time and answers.clock is None:
        raise DriftbandError("This drift counts rounds on a clock, and the log has no time column.")
    return 1.0 if drift.per is None else 1e6
