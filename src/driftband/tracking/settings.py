"""`track`'s options, checked once."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from driftband.core import checks
from driftband.core.channel import Channel, Rate
from driftband.core.drift import Drift
from driftband.core.model import Sums, checked_drift
from driftband.errors import DriftbandError
from driftband.theory.assumptions import Assumptions
from driftband.tracking.channels import KeyedChannels, keyed_channels
from driftband.tracking.events import Columns

Names = Hashable | Iterable[Hashable]
Window = float | str | timedelta | Assumptions
_RESULT_COLUMNS = {
    *("action", "estimate", "lower", "upper", "recent_lower", "recent_upper"),
    *("recent_visits", "visits", "drift_exceeded", "identified"),
}
_WINDOW_COLUMNS = {"radius", "window", "window_visits"}


@dataclass(frozen=True)
class Settings:
    """What is tracked, and under which assumptions. `channels` is None until labels are seen."""

    columns: Columns
    channels: KeyedChannels | None
    drift: Drift | None
    confidence: float
    sums: Sums | None
    date_order: str | None = None
    window: Window | None = None


def as_names(columns: Names | None) -> tuple[str, ...]:
    """No column, one, or several, as a tuple of names."""
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        return () if columns is None else (str(columns),)
    return tuple(map(str, columns))


def settings_from(arguments: Mapping[str, Any]) -> Settings:
    """The settings among a call's arguments, which are named as `track` names them."""
    return settings_of(**{n: arguments[n] for n in settings_of.__annotations__ if n in arguments})


def settings_of(
    *,
    signal: Hashable,
    by: Names | None = None,
    time: Hashable | None = None,
    count: Hashable | None = None,
    channel: Any = None,
    channel_by: Names | None = None,
    guess: Rate | str | None = None,
    slip: Rate | str | None = None,
    actions: Iterable[Any] | None = None,
    sums: Sums | None = None,
    drift: Drift | None = None,
    confidence: float = 0.95,
    window: Window | None = None,
    date_order: str | None = None,
) -> Settings:
    """Check the options that `track` describes."""
    for role, name in (("signal", signal), ("time", time), ("count", count)):
        if not isinstance(name, str | int) and (name is not None or role == "signal"):
            raise DriftbandError(f"{role} must be the name of one column, not {name!r:.60}.")
    if (guess is None) != (slip is None):
        raise DriftbandError("Give both a guess and a slip; either may be 0.")
    if (channel is not None) + (guess is not None) + (actions is not None) > 1:
        raise DriftbandError("Give just one of: a channel, a guess and slip, or a list of actions.")
    checks.risk(confidence)
    rates: list[Any] = [None, None]
    if isinstance(guess, str) or isinstance(slip, str):
        named = {"guess": guess, "slip": slip}.items()
        rates = [r if isinstance(r, str) else checks.probability(name, r) for name, r in named]
        channel = Channel.direct()
    elif guess is not None and slip is not None:
        channel = Channel.guess_slip(guess, slip)
    elif actions is not None:
        channel = Channel.direct(actions)
    time, count = (None if name is None else str(name) for name in (time, count))
    columns = Columns(str(signal), as_names(by), time, count, *rates)
    taken = _RESULT_COLUMNS if window is None else _RESULT_COLUMNS | _WINDOW_COLUMNS
    for name in taken & {*columns.by, time}:
        raise DriftbandError(f"The result has its own column named {name!r}. Rename yours.")
    channels = (
        None if channel is None else keyed_channels(channel, columns.by, as_names(channel_by))
    )
    if isinstance(sums, Mapping):
        sums = {name: g if isinstance(g, str) else list(g) for name, g in sums.items()}
    return Settings(columns, channels, checked_drift(drift), confidence, sums, date_order, window)
