"""What a tracker's result means, in sentences."""

import numpy as np
import polars as pl

from driftband.errors import listing, percent
from driftband.tables.values import is_text
from driftband.tracking.keyed import KeyedTracker


def certified_line(tracker: KeyedTracker) -> str:
    """Which columns are certified, and under what assumptions."""
    settings, columns = tracker.settings, tracker.settings.columns
    channel = tracker.reader.channel
    is_direct = columns.guess is None and (channel is None or channel.is_direct)
    opening = f"Certified ({percent(settings.confidence)} per stream, at all times at once):"
    if settings.drift is None:
        given = "" if is_direct else ", if the channel holds"
        return (
            f"{opening} the average probability over the last recent_visits visits is between "
            f"recent_lower and recent_upper{given}. The estimate is a best guess. For a band on "
            "the probability now, declare a drift."
        )
    unit = "row" if columns.time is None else f"unit of {columns.time}"
    given = "" if is_direct else " and the channel holds"
    return (
        f"{opening} the probability is between lower and upper, if it "
        f"{settings.drift.describe(unit)}{given}. The estimate is a best guess."
    )


def unidentified_line(tracker: KeyedTracker) -> str:
    """Which actions the channel cannot tell apart, if any."""
    if tracker.streams is None or tracker.streams.model.identified.all():
        return ""
    model = tracker.streams.model
    labels = [model.labels[i] for i in np.flatnonzero(~model.identified.all(axis=0))]
    return (
        f"The channel does not identify {listing(labels)}: they get no estimate, and their bands "
        "stay wide however much data comes."
    )


def lookalike_line(tracker: KeyedTracker) -> str:
    """Two keys that may be one name typed two ways, if there are any."""
    for column in () if tracker.keys.frame is None else tracker.keys.frame:
        if is_text(column):
            names = column.cast(pl.String).unique(maintain_order=True)
            plain = names.str.normalize("NFKC").str.to_lowercase().str.strip_chars(" .")
            if len(alike := plain.filter(plain.is_duplicated())):
                return (
                    f"In {column.name}, {listing(names.filter(plain == alike[0]), most=3)} look "
                    "alike but are tracked apart. If they are one, spell them one way."
                )
    return ""


def alarm_line(tracker: KeyedTracker) -> str:
    """How many streams have contradicted the assumptions, if any."""
    streams = tracker.streams
    alarmed = int(streams.read().alarms.sum()) if streams and tracker.settings.drift else 0
    if not alarmed:
        return ""
    where = f"In {alarmed:,} of {len(tracker):,} streams the" if len(tracker) > 1 else "The"
    return (
        f"{where} data contradict the declared drift or channel (drift_exceeded). The band starts "
        "afresh at each alarm, and may be wrong just before it. `driftband check` suggests a drift."
    )
