"""What `check` found, as values and in words."""

import textwrap
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from typing import Any

from driftband.core.drift import Drift
from driftband.errors import percent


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
    suggested_drift
        Estimated: a drift to declare, or None if the log spans no time.
    streams
        A row per stream: its key, `visits`, `drift_lower` and `suggested_drift`.
    """

    findings: tuple[Finding, ...]
    drift_lower: float
    suggested_drift: Drift | None
    unit: str
    false_alarm_rate: float
    streams: Any

    @property
    def passed(self) -> bool:
        """Whether nothing was flagged. That does not confirm the assumptions."""
        return not any(finding.flagged for finding in self.findings)

    def __str__(self) -> str:
        marks = {True: "FLAGGED", False: "passed", None: "not tested"}
        entries = [(marks[f.flagged], f"{f.name.capitalize()}: {f.detail}") for f in self.findings]
        least = float(Context(prec=2, rounding=ROUND_FLOOR).create_decimal(self.drift_lower))
        moves = f"The drift is at least {least:g} per {self.unit}."
        entries.append(("certified", moves if least else "No drift is detected; it may be 0."))
        if drift := self.suggested_drift:
            option = f"--drift {drift.rise:g}"
            if drift.per:
                option += f"/{self.unit.replace(' ', '')}"
            if drift.exponent != 1:
                option += f" --exponent {drift.exponent:g}"
            advice = f"Suggested: {option}. Faster changes may be too brief to see."
            entries.append(("estimated", advice))
        hanging = textwrap.TextWrapper(100, subsequent_indent=" " * 12, break_on_hyphens=False)
        lines = [hanging.fill(f"{mark:12}{text}") for mark, text in entries]
        outcome = (
            "Nothing is flagged, which does not prove the assumptions."
            if self.passed
            else "The log contradicts the assumptions."
        )
        rate = f"Sound logs are flagged at most {percent(self.false_alarm_rate)} of the time."
        return "\n".join([*lines, "", outcome, rate])
