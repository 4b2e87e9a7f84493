"""`driftband plan`."""

from dataclasses import dataclass, field, replace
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
        The number of rounds, observed or not: the paper's T. A round is the unit of time.
    """

    horizon: float = field()


def plan(
    *,
    visit_rate: float,
    drift: PlannedDrift,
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
        The chance that a round is observed: the paper's δ.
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
            horizon=drift.horizon,
            drift=limit.build(),
            confidence=confidence,
            target=target,
            baseline=baseline or None,
        )
    if report is not None:
        driftband.write_report(result, report)
    console.say(str(result))
