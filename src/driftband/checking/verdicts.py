"""What `check` found, as values and in words."""

import textwrap
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from typing import Any

from driftband.errors import percent


def rounded_down(bound: float) -> float:
    """A lower bound, to two digits."""
    return float(Context(prec=2, rounding=ROUND_FLOOR).create_decimal(bound))


@dataclass(frozen=True)
class Finding:
    """One assumption's test. `flagged` is None if there was nothing to test."""

    name: str
    flagged: bool | None
    detail: str


@dataclass(frozen=True, eq=False)
class CheckResult:
    """The outcome of `check`. It prints as a short report.

    Attributes
    ----------
    drift_lower
        Certified: in some stream, a probability moves at least this much per `unit`.
    cycle, cycle_detail
        Estimated: the length of a repeating pattern, such as ``"7d"``, for `track`'s `cycle`, and
        a sentence on it. Both are None if no pattern shows.
    streams
        A row per stream: its key, `visits` and `drift_lower`.
    """

    findings: tuple[Finding, ...]
    drift_lower: float
    unit: str
    cycle: str | None
    cycle_detail: str | None
    false_alarm_rate: float
    streams: Any

    @property
    def passed(self) -> bool:
        """Whether nothing was flagged. That does not confirm the assumptions."""
        return not any(finding.flagged for finding in self.findings)

    def __str__(self) -> str:
        marks = {True: "FLAGGED", False: "passed", None: "not tested"}
        entries = [(marks[f.flagged], f"{f.name.capitalize()}: {f.detail}") for f in self.findings]
        least = "No drift is detected; it may be 0."
        if self.drift_lower:
            least = f"The drift is at least {rounded_down(self.drift_lower):g} per {self.unit}."
        caution = "Brief changes go unseen, so declare a drift from what you know of the subject."
        entries.append(("certified", f"{least} {caution}"))
        if self.cycle_detail:
            entries.append(("estimated", self.cycle_detail))
        hanging = textwrap.TextWrapper(100, subsequent_indent=" " * 12, break_on_hyphens=False)
        lines = [hanging.fill(f"{mark:12}{text}") for mark, text in entries]
        outcome = (
            "Nothing is flagged, which does not prove the assumptions."
            if self.passed
            else "The log contradicts the assumptions."
        )
        rate = f"Sound logs are flagged at most {percent(self.false_alarm_rate)} of the time."
        return "\n".join([*lines, "", outcome, rate])
