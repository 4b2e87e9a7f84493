"""Times as the plain numbers that the kernels use."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np

from driftband.core import checks
from driftband.core.channel import is_null
from driftband.core.drift import Drift, as_duration
from driftband.errors import DriftbandError
from driftband.kernels.layout import MAX_TIME
from driftband.kernels.rounds import NEXT_TICK

Time = float | date | timedelta | np.datetime64 | np.timedelta64
Span = float | timedelta
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EXACT = 2**53


@dataclass(frozen=True)
class Clock:
    """A tracker's kind of time, which its first event fixes.

    Attributes
    ----------
    kind
        ``"rows"``, ``"numbers"``, ``"dates"`` or ``"durations"``. The last two count microseconds.
    origin
        Subtracted from integers too large for floating point to tell apart.
    """

    kind: str
    origin: int = 0

    def require(self, kind: str) -> None:
        """Refuse a time of another kind than the earlier ones."""
        if kind != self.kind:
            words = {"rows": "no times"} | {
                k: f"{k} as times" for k in (kind, self.kind) if k != "rows"
            }
            raise DriftbandError(
                f"Earlier events had {words[self.kind]}, and this has {words[kind]}. "
                "Use one kind of clock throughout."
            )

    def admit(self, **spans: Span | None) -> None:
        """Refuse options whose lengths of time mean nothing on this clock."""
        for name, span in spans.items():
            if span is not None and self.kind == "rows":
                raise DriftbandError(f"{name} needs the time of each event. Name a time column.")
            if isinstance(span, timedelta) and self.kind == "numbers":
                raise DriftbandError(
                    f"{name} is a duration, but the times are plain numbers. Give its length in "
                    "those numbers, such as 7, or convert them to dates."
                )
            if isinstance(span, float) and self.kind != "numbers":
                raise DriftbandError(
                    f"The times are {self.kind}, so {name} needs a unit, such as '{span:g}d'."
                )

    def ticks(self, time: Time | None) -> float:
        """One time as a number."""
        kind, value = _read(time)
        self.require(kind)
        return float(value - self.origin)

    def shortcuts(self) -> dict[type | None, Any]:
        """Quick forms of `ticks` by type, or the ticks for None. The kernel checks their range."""
        if self.origin:
            return {}
        naive = _EPOCH.replace(tzinfo=None)
        return {
            "rows": {None: NEXT_TICK},
            "numbers": dict.fromkeys((int, float, np.int64, np.float64), float),
            "dates": {datetime: lambda t: (t - (_EPOCH if t.tzinfo else naive)) / _MICROSECOND},
            "durations": {},
        }[self.kind]  # type: ignore[return-value]

    def show(self, ticks: float) -> str:
        """A time in words, for a message."""
        if self.kind == "dates":
            return str(_EPOCH.replace(tzinfo=None) + (ticks + self.origin) * _MICROSECOND)
        if self.kind == "durations":
            return str((ticks + self.origin) * _MICROSECOND)
        return str(int(ticks) + self.origin if float(ticks).is_integer() else float(ticks))

    def late(self, ticks: float, reached: float) -> str:
        """What is wrong with an event from before `reached`."""
        return (
            f"the time {self.show(ticks)} is before {self.show(reached)}, which its stream has "
            "already reached. Feed events in time order, or start afresh with all of them."
        )

    def too_early(self, ticks: float, reached: float) -> str:
        """What is wrong with a reading from before `reached`."""
        return (
            f"Cannot read at {self.show(ticks)}: a stream has reached {self.show(reached)}. For "
            "the past, ask track for the history."
        )


def start_clock(kind: str, first: float, drift: Drift | None) -> Clock:
    """The clock for times of this kind that begin near `first`, if `drift` makes sense on it."""
    if drift is not None and not drift.is_timeless:
        if kind == "rows" and drift.needs_time:
            raise DriftbandError(
                f"A drift that {drift} needs the time of each event. Name a time column, or "
                "give the drift as a plain rate per row."
            )
        if kind == "numbers" and drift.per is not None:
            raise DriftbandError(
                f"The drift {drift}, but the times are plain numbers. Give the rate per unit of "
                "those numbers, or have them read as dates with --time-unit, for times since "
                "1970, or --time-format (time_unit= or time_format= in Python)."
            )
        if kind in ("dates", "durations") and drift.per is None:
            rate = min(r for r in (drift.rise, drift.fall) if r > 0)
            raise DriftbandError(
                f"The times are {kind}, so the drift needs a unit of time: for example "
                f'Drift({rate:g}, per="1d"), or {rate:g}/1d on the command line.'
            )
    is_huge = isinstance(first, int) and abs(first) >= _EXACT // 2
    return Clock(kind, int(first) >> 40 << 40 if is_huge else 0)


def as_span(name: str, span: object) -> Span | None:
    """A length of time: a duration such as ``"7d"``, or a number for a clock of numbers."""
    with suppress(ValueError):
        span = float(span) if isinstance(span, str) else span
    if span is None or isinstance(span, str | timedelta):
        return None if span is None else as_duration(span, name)
    if not 0 < checks.number(name, span) <= MAX_TIME:
        raise DriftbandError(f"{name} must be a positive length of time, not {span!r}.")
    return float(span)  # type: ignore[arg-type]


def span_ticks(span: Span | None) -> float:
    """A length of time on the kernels' clock, or 0 for none."""
    return span / _MICROSECOND if isinstance(span, timedelta) else span or 0.0


def clock_for(time: Time | None, drift: Drift | None) -> Clock:
    """The clock on which `time` is a first event."""
    return start_clock(*_read(time), drift)


def _read(time: Time | None) -> tuple[str, float]:
    if time is None:
        return "rows", NEXT_TICK
    value: object = time
    if isinstance(time, np.datetime64 | np.timedelta64):
        value = time.astype(f"{time.dtype.char}8[us]").item()
    if not is_null(value):
        if isinstance(value, datetime):
            zoned = value if value.tzinfo else value.replace(tzinfo=UTC)
            return "dates", (zoned - _EPOCH) // _MICROSECOND
        if isinstance(value, date):
            return "dates", (value - _EPOCH.date()) // _MICROSECOND
        if isinstance(value, timedelta):
            return "durations", value // _MICROSECOND
        if isinstance(value, Real) and abs(value) <= MAX_TIME:  # type: ignore[operator]
            return "numbers", int(value) if isinstance(value, Integral) else float(value)
    raise DriftbandError(f"A time is a finite number, a date or a duration, not {time!r}.")
