"""What a result's columns mean, and which table has which meaning."""

import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from driftband.core.channel import Channel
from driftband.core.clock import Span
from driftband.core.drift import Drift

Table = TypeVar("Table")
#: What bounds are on: the value now, or a recent average. Both are certified; a model's are not.
Band = Literal["now", "recent", "model", "none"]

BOUNDS: dict[Band, tuple[str, str]] = {
    "now": ("lower", "upper"),
    "recent": ("recent_lower", "recent_upper"),
    "model": ("mastery_low", "mastery_high"),
}


@dataclass(frozen=True, kw_only=True)
class Meaning:
    """The roles of a result's columns, and what its claims rest on.

    Attributes
    ----------
    keys
        The columns that tell streams apart.
    time
        The clock's column. Without one, a stream counts its own rows.
    estimate, visits
        The columns that play these parts.
    has_lasting_alarms
        Whether an alarm stays on in a history's later rows.
    is_windowed
        Whether the estimate and its range are of a window's average, and not of the rate now.
    confidence
        The band's, or None if the assumptions are not known.
    step
        One step of a numeric clock in words, if it has a better name than its column's.
    count
        The column that says how many events a row stands for.
    subject
        What the one reported rate is of, in words.
    truth, audit_rate
        With audits, as `track` takes them.
    limits
        `above` and `below`, each a number, a column or None.
    channels
        One for all streams or one for each key; none where each row has its own.
    notes
        Further assumptions, in sentences.
    skipped
        The rows that were left out, by reason, if that is known.
    raw_rates
        For a history: makes the table of what each round itself showed, for pictures.
    """

    keys: tuple[str, ...]
    time: str | None
    band: Band
    estimate: str = "estimate"
    visits: str = "visits"
    has_lasting_alarms: bool = False
    is_windowed: bool = False
    confidence: float | None = None
    drift: Drift | None = None
    step: str | None = None
    signal: str | None = None
    truth: str | None = None
    audit_rate: float | str | None = None
    subject: str | None = None
    count: str | None = None
    cycle: Span | None = None
    limits: tuple[float | str | None, float | str | None] = (None, None)
    channels: tuple[Channel, ...] = field(default_factory=lambda: (Channel.direct(),))
    notes: tuple[str, ...] = ()
    skipped: Mapping[str, int] | None = None
    raw_rates: Callable[[], Any] | None = field(default=None, compare=False, repr=False)

    @property
    def unit(self) -> str:
        """One step of a numeric clock, in words."""
        return self.step or ("row" if self.time is None else f"unit of {self.time}")

    def attach(self, table: Table) -> Table:
        """`table`, which has this meaning for as long as it lives."""
        _MEANINGS[id(table)] = self
        weakref.finalize(table, _MEANINGS.pop, id(table), None).atexit = False
        return table


# Polars and Arrow tables have no place for it, and pandas would copy it to unrelated tables.
_MEANINGS: dict[int, Meaning] = {}


def meaning_of(table: Any) -> Meaning | None:
    """The meaning of a table that driftband returned. One that was made from it has none."""
    return _MEANINGS.get(id(table))


def band_for(drift: Drift | None) -> Band:
    """The kind of band that can be certified with this drift."""
    return "recent" if drift is None else "now"
