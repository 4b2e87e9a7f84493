"""Test the assumptions behind the band on a user's own log."""

from collections.abc import Hashable
from typing import Any

import polars as pl

from driftband.checking.channel import channel_findings
from driftband.checking.drift import drift_finding, speeds_of
from driftband.checking.log import Log
from driftband.checking.signal_rates import signal_finding
from driftband.checking.stretches import bound_stretches
from driftband.checking.verdicts import CheckResult
from driftband.core import checks
from driftband.errors import DriftbandError, warn_skipped
from driftband.tables.frames import like
from driftband.tracking.run import Run
from driftband.tracking.settings import settings_of

# The stated risk is split equally: the pairs, the actions' averages, signal rates, true actions.
_PARTS = 4


def check(
    table: Any,
    signal: Hashable | None = None,
    *,
    truth: Hashable | None = None,
    false_alarm_rate: float = 0.05,
    **options: Any,
) -> CheckResult:
    """Look for evidence against the declared drift and channel.

    Parameters
    ----------
    table, signal, options
        As for `track`.
    truth
        A column with the true action, on the rows where it is known. Those rows must not have
        been chosen by their signal.
    false_alarm_rate
        If the assumptions hold, the chance of any flag, or of any wrong certified figure, in the
        whole log. Silence does not confirm them.

    Examples
    --------
    >>> from driftband import Drift, simulate
    >>> log = simulate(4000, path="jump")
    >>> check(log, "signal", drift=Drift(1e-6)).passed
    False
    """
    run = Run(settings_of(signal=signal, **options))
    result = check_run(run, table, truth, false_alarm_rate)
    warn_skipped(run.skipped)
    return result


def check_run(run: Run, table: Any, truth: Hashable | None, false_alarm_rate: float) -> CheckResult:
    """`check`, through a new `run`, which then has the counts of skipped rows."""
    risk = checks.probability("false_alarm_rate", false_alarm_rate) / _PARTS
    if risk == 0:
        raise DriftbandError("false_alarm_rate cannot be 0. The usual choice is 0.05.")
    log = Log.read(run, table, None if truth is None else str(truth), risk)
    stretches = bound_stretches(log.visits, log.channels, risk)
    speeds = speeds_of(stretches, log)
    findings = [drift_finding(speeds, log), signal_finding(stretches, log, risk)]
    if truth is not None:
        findings += channel_findings(log, risk)
    keys = log.keys[speeds["stream"]] if log.keys.width else log.keys
    shown = speeds.select(
        "visits", drift_lower=pl.max_horizontal("rise", "fall"), suggested_drift="suggested"
    )
    moved = shown.filter(pl.col("drift_lower") > 0)["suggested_drift"]
    suggested: Any = moved.max() if len(moved) else shown["suggested_drift"].median()
    return CheckResult(
        findings=tuple(findings),
        drift_lower=float(shown["drift_lower"].to_numpy().max()),
        suggested_drift=suggested and log.drift_of(float(f"{suggested:.1e}")),
        unit=log.unit,
        false_alarm_rate=false_alarm_rate,
        streams=like(pl.DataFrame([*keys, *shown]), table),
    )
