"""`driftband plan`."""

from dataclasses import dataclass, replace
from typing import Annotated

from cyclopts import Parameter

import driftband
from driftband.cli import console
from driftband.cli.delivery import check_outputs
from driftband.cli.options import ChannelOptions, DriftOptions, FileOptions, Report
from driftband.errors import DriftbandError


@dataclass(frozen=True, kw_only=True)
class PlannedDrift(DriftOptions):
    """A plan has a horizon whatever form its drift takes.

    Parameters
    ----------
    horizon
        The number of rounds, observed or not: the paper's T. A round is the unit of time. With
        --events-per-day it is a day, and there are 14 by default, or 90 with a drift.
    """

    horizon: float | None = None


def plan(
    *,
    visit_rate: float | None = None,
    events_per_day: float | None = None,
    budget: float | None = None,
    drift: PlannedDrift = PlannedDrift(),
    channel: ChannelOptions = ChannelOptions(),
    reading: FileOptions = FileOptions(),
    actions: int | None = None,
    target: float = 0.1,
    baseline: Annotated[tuple[float, ...], Parameter(negative="", show_default=False)] = (),
    confidence: float = 0.95,
    report: Report = None,
) -> None:
    """Say what precision is possible before you collect data, and what a target would take.

    Parameters
    ----------
    visit_rate
        The chance that a round is observed: the paper's δ. By default 1.
    events_per_day
        Instead, to plan audits: the rows a day that a judge labels. Give it as a channel.
    budget
        With --events-per-day: the share of rows that can be audited. By default, what is needed.
    actions
        With no channel, actions are seen directly. There are 2, or this many.
    target
        The precision wanted: 0.1 means ±0.1.
    baseline
        The probability near which the truth lies; 0.5 by default. With more than two actions,
        repeat it for each.
    confidence
        The band's confidence.
    """
    from driftband.core.channel import MAX_LABELS

    check_outputs([channel.channel], report=report)
    if report is not None and events_per_day is not None:
        raise DriftbandError("A plan of audits has no page. Leave out --report.")
    if actions is not None:
        if not 2 <= actions <= MAX_LABELS:
            raise DriftbandError(f"--actions must be from 2 to {MAX_LABELS:,}, not {actions:,}.")
        if channel.action:
            raise DriftbandError("Give either --actions or --action.")
        channel = replace(channel, action=tuple(map(str, range(actions))))
    limit: DriftOptions = drift
    if drift.lipschitz is None:
        limit = replace(limit, horizon=None)
    with console.compile_notice():
        result = driftband.plan(
            channel.build(reading),
            visit_rate=visit_rate,
            events_per_day=events_per_day,
            budget=budget,
            horizon=drift.horizon,
            drift=limit.build(),
            confidence=confidence,
            target=target,
            baseline=baseline or None,
        )
    if channel.sensitivity is not None and events_per_day is None:
        result = replace(result, formats=())  # a test or a classifier has no exam formats
    if report is not None:
        driftband.write_report(result, report)
    console.say(str(result))
