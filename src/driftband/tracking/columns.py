"""The role of each of a table's columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from driftband.core import checks
from driftband.core.stepper import COUNT_NEEDS_TIME
from driftband.errors import DriftbandError


@dataclass(frozen=True)
class Columns:
    """Which column is which. There is a `signal` or else `positives`.

    The last six may be numbers. `guess` and `slip` are both None unless one is a column.
    """

    signal: str | None = None
    positives: str | None = None
    by: tuple[str, ...] = ()
    time: str | None = None
    count: str | None = None
    truth: str | None = None
    guess: str | float | None = None
    slip: str | float | None = None
    out_of: str | float | None = None
    above: str | float | None = None
    below: str | float | None = None
    audit_rate: str | float | None = None

    def __post_init__(self) -> None:
        if (self.signal is None) == (self.positives is None):
            raise DriftbandError(
                "Name a column of signals, with --signal; or else one that counts positives, "
                "with --positives and their totals with --count."
            )
        if self.positives is not None and (self.count is None or self.out_of is not None):
            raise DriftbandError("positives needs the column of totals as count, and no out_of.")
        roles = [self.outcome, *self.by, self.time, self.count, self.truth]
        for name in roles:
            if name is not None and roles.count(name) > 1:
                raise DriftbandError(f"The column {name!r} is named twice. Give it one role.")
        for name in self.names:
            if name == "*" or (name.startswith("^") and name.endswith("$")):
                raise DriftbandError(
                    f"Polars takes the column name {name!r} for a pattern. Rename it."
                )
        if self.count is not None and self.time is self.positives is self.out_of is None:
            raise DriftbandError(COUNT_NEEDS_TIME)

    @property
    def outcome(self) -> str:
        """The column of signals or of positives."""
        return self.positives if self.signal is None else self.signal  # type: ignore[return-value]

    @property
    def labelled(self) -> str:
        """The column in which the actions are spelled."""
        return self.truth or self.outcome

    @property
    def rates(self) -> dict[str, str | float]:
        """The column or number for each of the probabilities that every event has."""
        roles = ("guess", "slip", "above", "below")
        return {role: source for role in roles if (source := getattr(self, role)) is not None}

    def rates_among(self, given: Mapping[str, Any]) -> dict[str, float]:
        """A single event's `rates`: those that are `given`, or else the declared numbers."""
        rates = self.rates
        for role in (role for role in given if given[role] is not None and role not in rates):
            raise DriftbandError(f"For each event's own {role}, name it as a column.")
        return {
            role: checks.probability(role, source if given[role] is None else given[role])
            for role, source in rates.items()
        }

    @property
    def names(self) -> list[str]:
        """The columns to read."""
        named = (self.outcome, *self.by, self.time, self.count, self.out_of, *self.rates.values())
        named += self.truth, self.audit_rate
        return list(dict.fromkeys(name for name in named if isinstance(name, str)))
