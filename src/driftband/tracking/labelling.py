"""What a log's first rows settle: its labels, and with audits its judge's signals."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from driftband.core.channel import Channel
from driftband.errors import DriftbandError, listing
from driftband.tracking import audits, misreadings
from driftband.tracking.channels import keyed_channels
from driftband.tracking.events import Rows
from driftband.tracking.settings import Settings
from driftband.tracking.signals import direct_channel, labels_in, outcome_word, refuse_absent


def from_first_rows(settings: Settings, rows: Rows, frame: pl.DataFrame) -> Settings:
    """The settings once it is known what the signals are. It refuses to guess."""
    columns = settings.columns
    if columns.truth is not None:
        return with_judge(settings, frame[columns.outcome], frame[columns.truth])
    if columns.signal is None or columns.out_of is not None:
        return settings
    signals, is_binary = frame[columns.signal], settings.assumed.channels[0].takes_scores
    if columns.count is not None and is_binary and not settings.has_labels:
        sample = rows.places(frame.height).with_columns(signal=signals, count=frame[columns.count])
        misreadings.refuse_tallies(misreadings.sampled(sample), signals.name)
    if settings.channels is None:
        return with_labels(settings, direct_channel(signals), frame.height)
    if settings.recodes:
        refuse_absent(signals, settings.rate_of)
    elif is_binary and settings.rate_of is None and (word := outcome_word(signals)):
        _refuse_uneven_drift(settings, labels_in(signals.head(1000)))
        return replace(settings, word=word)
    return settings


def with_labels(settings: Settings, channel: Channel, rows: int = 0) -> Settings:
    """The settings with the labels that tables have shown, in so many rows if that is known."""
    misreadings.refuse_numbers(channel, settings.columns.labelled, rows)
    if not channel.takes_scores:
        _refuse_uneven_drift(settings, channel.actions)
    return replace(settings, channels=keyed_channels(channel, ()))


def with_judge(settings: Settings, signals: pl.Series, truths: pl.Series) -> Settings:
    """The settings with the true actions and the judge's signals that these columns show."""
    if settings.judge is not None:
        return settings
    labels = audits.labels_of(signals)
    if settings.channels is None:
        settings = with_labels(settings, audits.channel_for(signals, labels, truths))
    elif settings.recodes:
        refuse_absent(truths, settings.rate_of)
    channel, is_stated = true_actions(settings), settings.columns.audit_rate is not None
    judge = audits.judge_for(channel, settings.one, signals, labels, is_stated=is_stated)
    return replace(settings, judge=judge)


def true_actions(settings: Settings) -> Channel:
    """With audits: the channel that sees the actions directly, as they do."""
    given = settings.assumed.channels[0]
    return given if given.signals == given.actions else Channel.direct(given.actions)


def needs_one(what: str, labels: Sequence[Any]) -> DriftbandError:
    """The error for an option that has no meaning until a label is chosen."""
    return DriftbandError(
        f"{what} must be on the rate of one label. Choose it from {listing(labels, 8)}, with "
        "--rate-of (rate_of= in Python)."
    )


def _refuse_uneven_drift(settings: Settings, labels: Sequence[Any]) -> None:
    if (drift := settings.drift) and drift.rise != drift.fall:
        raise needs_one("A separate rise and fall", labels)
