"""The streams that some settings call for: the default ones, windows, or either with audits."""

from typing import Any

from driftband.core.model import Extras
from driftband.core.streams import Streams
from driftband.tracking.audited_windows import AuditedWindows
from driftband.tracking.audits import judge_for
from driftband.tracking.labelling import needs_one, true_actions
from driftband.tracking.settings import Settings
from driftband.tracking.windowed import Windows


def streams_for(settings: Settings) -> Streams:
    """No streams yet, of the kind that suits these settings."""
    columns, channels, judge = settings.columns, settings.assumed.channels, None
    actions = channels[0].actions
    only = actions.index(1) if set(actions) == {0, 1} else None
    if settings.rate_of is not None and not settings.recodes:
        only = actions.index(settings.rate_of)
    limits = columns.above is not None, columns.below is not None
    if any(limits) and (only is None or (only == 0 and len(actions) == 2)):
        raise needs_one("An alert", actions)
    if columns.truth is not None:
        channels, is_stated = (true_actions(settings),), columns.audit_rate is not None
        judge = settings.judge or judge_for(channels[0], settings.one, is_stated=is_stated)
    options: dict[str, Any] = {
        "drift": settings.drift,
        "confidence": settings.confidence,
        "sums": settings.sums if settings.channels else None,
        "per_row": columns.guess is not None,
        "only": only,
        "extras": Extras(settings.cycle, only or 0, *limits, judge=judge),
    }
    if settings.window is None:
        return Streams(channels, **options)
    return (Windows if judge is None else AuditedWindows)(channels, settings.window, **options)
