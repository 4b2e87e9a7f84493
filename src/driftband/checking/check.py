"""Test the assumptions behind the band on a user's own log."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import polars as pl

from driftband.checking.audits import audit_finding
from driftband.checking.channel import channel_findings
from driftband.checking.drift import drift_finding, rates_of
from driftband.checking.log import NOTHING_TO_CHECK, Log
from driftband.checking.signal_rates import signal_finding
from driftband.checking.stretches import action_targets, scan
from driftband.checking.verdicts import CheckResult, Finding
from driftband.core import checks
from driftband.errors import DriftbandError, warn_skipped
from driftband.tables.frames import like
from driftband.tracking.cycles import find_cycle
from driftband.tracking.run import Run
from driftband.tracking.settings import settings_of

# The stated risk is split equally among the measured pairs, the actions' averages, the signal
# rates, the choice of audits, and the channel on audited rows.
_PARTS = 5


def check(
    table: Any,
    signal: Hashable | None = None,
    *,
    truth: Hashable | None = None,
    false_alarm_rate: float = 0.05,
    **options: Any,
) -> CheckResult:
    """Look for evidence against the declared drift and channel, and for a repeating pattern.

    Parameters
    ----------
    table, signal, options
        As for `track`.
    truth
        A column with the true action, on the rows where it is known. The channel is tested on
        those rows, unless they turn out to have been chosen by their signal.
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
    stretches = scan(log.visits, action_targets(log), risk, log.pace.exponent)
    if not stretches.visits.any():
        raise DriftbandError(NOTHING_TO_CHECK)
    findings = [drift_finding(stretches, log), signal_finding(stretches, log, risk)]
    if truth is not None:
        findings += _truth_findings(log, risk)
    least = np.maximum(*rates_of(stretches, log).T)
    visits, lower = pl.Series("visits", stretches.visits, pl.Int64), pl.Series("drift_lower", least)
    keys = log.keys[log.visits.runs.streams] if log.keys.width else log.keys
    streams = pl.DataFrame([*keys, visits, lower]).filter(visits > 0)
    assert run.streams.clock is not None
    cycle = find_cycle(log.rows, run.streams.clock, thorough=True)
    return CheckResult(
        findings=tuple(findings),
        drift_lower=float(least.max()),
        unit=log.unit,
        cycle=cycle.duration if cycle else None,
        cycle_detail=cycle.sentence if cycle else None,
        false_alarm_rate=false_alarm_rate,
        streams=like(streams, table),
    )


def _truth_findings(log: Log, risk: float) -> Iterator[Finding]:
    events = log.visits.events
    is_usable = ~(np.isnan(log.visits.truth) | np.isnan(events.signal))
    if not (events.count.any(where=is_usable) if len(events.count) else is_usable.any()):
        yield Finding("channel", None, "No row has both a signal and a true action.")
        return
    yield (audits := audit_finding(log, risk))
    if audits.flagged:
        yield Finding("channel", None, "Audits that depend on the signal cannot test it.")
    else:
        yield from channel_findings(log, risk)
