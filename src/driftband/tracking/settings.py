"""`track`'s options, checked once."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from driftband.core import checks
from driftband.core.channel import Channel, Rate
from driftband.core.clock import Span, as_span
from driftband.core.drift import Drift
from driftband.core.judge import Judge
from driftband.core.labels import LabelCodes
from driftband.core.model import Sums, checked_drift
from driftband.errors import DriftbandError, listing
from driftband.tables.clocks import ClockReader
from driftband.theory.assumptions import Assumptions
from driftband.tracking import audits
from driftband.tracking.channels import KeyedChannels, keyed_channels
from driftband.tracking.columns import Columns
from driftband.tracking.counts import Counting

Names = Hashable | Iterable[Hashable]
Window = float | str | timedelta | Assumptions
_RESULT_COLUMNS = {
    *("action", "estimate", "estimate_low", "estimate_high", "lower", "upper", "visits"),
    *("recent_lower", "recent_upper", "recent_visits", "recent_since", "identified"),
    *("drift_exceeded", "last_alarm", "channel_contradicted"),
}
_WINDOW_COLUMNS = {"radius", "window", "window_visits"}
_AUDIT_COLUMNS = {"sensitivity", "specificity", "audits", "blind_visits"}
_ALERT_COLUMNS = {"alert", "alert_since", "p_above", "p_below"}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What is tracked, and under which assumptions. `channels` is None until labels are seen.

    Attributes
    ----------
    rate_of
        The one label to report.
    recodes
        Whether that label is a signal, which counts as 1, rather than one of a channel's actions.
    has_labels
        Whether the user has said that the signals are labels, and not amounts.
    word
        The word that is read as 1, where signals such as pass and fail have a 0/1 channel.
    judge
        With a truth: the signals, once they are seen. The channel then lists the true actions.
    """

    columns: Columns
    channels: KeyedChannels | None
    drift: Drift | None
    confidence: float
    sums: Sums | None
    dates: ClockReader
    counting: Counting
    rate_of: Any
    recodes: bool
    has_labels: bool
    cycle: Span | None
    settle: Span | None
    at: Any
    window: Window | None
    judge: Judge | None = None
    word: str | None = None

    @property
    def assumed(self) -> KeyedChannels:
        """The channels. Until a table has shown the labels, 0 and 1 are seen directly."""
        return self.channels or keyed_channels(Channel.direct(), ())

    @property
    def one(self) -> Any:
        """The signal that counts as 1, where every other counts as 0."""
        return self.rate_of if self.recodes else None

    @property
    def named(self) -> Any:
        """The label that is reported alone, if the user or the signals have named one."""
        return self.word if self.rate_of is None else self.rate_of

    def subject(self, *, is_single: bool) -> str | None:
        """What the rate is of, in words, if a single one is reported."""
        columns, most = self.columns, self.columns.out_of
        if columns.positives is not None:
            return f"{columns.positives!r} among {columns.count!r}"
        if most is not None:
            return f"{columns.signal!r} out of {repr(most).removesuffix('.0')}"
        label = "1 (or true, or yes)" if self.named is None else repr(self.named)
        return f"{label} in {columns.labelled!r}" if is_single else None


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
    signal: Hashable | None = None,
    positives: Hashable | None = None,
    by: Names | None = None,
    time: Hashable | None = None,
    count: Hashable | None = None,
    out_of: float | str | None = None,
    rate_of: Any = None,
    cumulative: bool | None = None,
    repeats: str | None = None,
    blank_counts: str | int | None = None,
    truth: Hashable | None = None,
    audit_rate: float | str | None = None,
    channel: Any = None,
    channel_by: Names | None = None,
    guess: Rate | str | None = None,
    slip: Rate | str | None = None,
    actions: Iterable[Any] | None = None,
    sums: Sums | None = None,
    drift: Drift | None = None,
    confidence: float = 0.95,
    cycle: Span | str | None = None,
    above: float | str | None = None,
    below: float | str | None = None,
    settle: Span | str | None = None,
    at: Any = None,
    window: Window | None = None,
    date_order: str | None = None,
    time_format: str | None = None,
    time_unit: str | None = None,
) -> Settings:
    """Check the options that `track` describes."""
    names: dict[str, Any] = {"signal": signal, "positives": positives, "time": time, "count": count}
    names["truth"] = truth
    for role, name in names.items():
        if not isinstance(name, str | int | None):
            raise DriftbandError(f"{role} must be the name of one column, not {name!r:.60}.")
        names[role] = None if name is None else str(name)
    for option, value in (("cycle", cycle), ("settle", settle), ("at", at)):
        if value is not None and time is None:
            raise DriftbandError(f"{option} needs the time of each event. Name a time column.")
    others = {"channel": channel, "guess": guess, "slip": slip, "positives": positives}
    audit_rate = audits.checked_rate(truth, audit_rate, others | {"out_of": out_of, "cycle": cycle})
    if (guess is None) != (slip is None):
        raise DriftbandError("Give both a guess and a slip; either may be 0.")
    if (channel is not None) + (guess is not None) + (actions is not None) > 1:
        raise DriftbandError("Give just one of: a channel, a guess and slip, or a list of actions.")
    checks.risk(confidence)
    rates, has_actions = {"above": above, "below": below}, not (channel is actions is None)
    if isinstance(guess, str) or isinstance(slip, str):
        rates |= {"guess": guess, "slip": slip}  # type: ignore[dict-item]
    elif guess is not None and slip is not None:
        channel = Channel.guess_slip(guess, slip)
    elif actions is not None:
        channel = Channel.direct(actions)
    for role, rate in rates.items():
        names[role] = rate if isinstance(rate, str | None) else checks.probability(role, rate)
    if isinstance(above, float | int) and isinstance(below, float | int) and below > above:
        raise DriftbandError(f"below={below:g} is over above={above:g}, so every rate would alert.")
    if not isinstance(out_of, str | None) and not 0 < checks.number("out_of", out_of) < math.inf:
        raise DriftbandError(f"out_of must be a positive number or a column, not {out_of!r}.")
    columns = Columns(**names, by=as_names(by), out_of=out_of, audit_rate=audit_rate)
    taken = _RESULT_COLUMNS if window is None else _RESULT_COLUMNS | _WINDOW_COLUMNS
    taken = taken if above is below is None else taken | _ALERT_COLUMNS
    taken = taken if truth is None else taken | _AUDIT_COLUMNS
    for name in taken & {*columns.by, columns.time}:
        raise DriftbandError(f"The result has its own column named {name!r}. Rename yours.")
    are_amounts = not (positives is out_of is None)
    if channel is None and (are_amounts or rate_of is not None or "guess" in rates):
        channel = Channel.direct()
    channels = (
        None if channel is None else keyed_channels(channel, columns.by, as_names(channel_by))
    )
    if channels and are_amounts and not channels.channels[0].takes_scores:
        raise DriftbandError("positives and out_of need a channel whose signals are 0 and 1.")
    recodes = False
    if channels and rate_of is not None:
        channels, rate_of, recodes = _of_one(
            channels, rate_of, is_action=has_actions or are_amounts
        )
    if isinstance(sums, Mapping):
        sums = {name: g if isinstance(g, str) else list(g) for name, g in sums.items()}
    return Settings(
        columns=columns,
        channels=channels,
        drift=checked_drift(drift),
        confidence=confidence,
        sums=sums,
        dates=ClockReader(date_order, time_format, time_unit),
        counting=Counting(cumulative, repeats, None if blank_counts is None else str(blank_counts)),
        rate_of=rate_of,
        recodes=recodes,
        has_labels=not (actions is rate_of is None),
        cycle=as_span("cycle", cycle),
        settle=as_span("settle", settle),
        at=at,
        window=window,
    )


def _of_one(
    channels: KeyedChannels, label: Any, *, is_action: bool
) -> tuple[KeyedChannels, Any, bool]:
    """The channels for the rate of one label, that label, and whether it recodes the signals."""
    if not isinstance(label, str | int | float):
        raise DriftbandError(f"rate_of must be one label, not {label!r:.60}.")
    first = channels.channels[0]
    place = LabelCodes(first.actions).find(label) if is_action else None
    if place is not None and place == place:
        label = first.actions[int(place)]
        if len(first.actions) == 2:
            turned = tuple(channel.ending_with(label) for channel in channels.channels)
            channels = KeyedChannels(channels.keys, turned)
        return channels, label, False
    if not (first.takes_scores and set(first.actions) == {0, 1}):
        raise DriftbandError(
            f"rate_of is {label!r}, which is not among the actions {listing(first.actions)}."
        )
    return channels, label, True
