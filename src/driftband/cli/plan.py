"""`driftband plan`."""

from __future__ import annotations

from typing import Annotated

from cyclopts import Parameter

from driftband.cli import console
from driftband.cli.options import ChannelOptions, DriftOptions
from driftband.errors import DriftbandError


def plan(
    *,
    visit_rate: float,
    horizon: float,
    lipschitz: float | None = None,
    drift: str | None = None,
    rise: str | None = None,
    fall: str | None = None,
    exponent: float = 1.0,
    guess: str | None = None,
    slip: str | None = None,
    channel: str | None = None,
    actions: int | None = None,
    target: float = 0.1,
    baseline: Annotated[tuple[float, ...], Parameter(negative="", show_default=False)] = (),
    confidence: float = 0.95,
    report: str | None = None,
) -> None:
    """Say what precision is possible before you collect data, and what a target would take.

    Parameters
    ----------
    visit_rate
        The chance that a round is observed: the paper's δ.
    horizon
        The number of rounds, observed or not: the paper's T.
    lipschitz
        The drift as the paper's L: one probability may move by L/2 over the horizon.
    drift
        Instead of --lipschitz: the most that any probability moves in a round.
    rise
        Instead of --drift, with two actions: the most that the second can gain; inf for no limit.
    fall
        The most that it can lose.
    exponent
        The drift's Hölder exponent.
    guess
        The chance of a 1 when the truth is 0: a number or an interval (0.1..0.3).
    slip
        The chance of a 0 when the truth is 1, likewise.
    channel
        Instead of --guess and --slip: a table that describes one channel, as for track.
    actions
        With no channel, actions are seen directly. There are 2, or this many.
    target
        The precision wanted: 0.1 means ±0.1.
    baseline
        The probability near which the truth lies; 0.5 by default. With more than two actions,
        repeat it for each.
    confidence
        The band's confidence.
    report
        Also write a web page with the findings and pictures, to this .html file.
    """
    from driftband.core.channel import MAX_LABELS, Channel
    from driftband.planning import planner

    if report is not None:
        from driftband.report.reports import check_report, write_report

        check_report(report, [channel])
    given = ChannelOptions(guess=guess, slip=slip, channel=channel).keywords()
    if (guess is None) != (slip is None):
        raise DriftbandError("Give both --guess and --slip; either may be 0.")
    if (guess is not None) + (channel is not None) + (actions is not None) > 1:
        raise DriftbandError("Give just one of: --guess and --slip, --channel, or --actions.")
    if actions is not None and not 2 <= actions <= MAX_LABELS:
        raise DriftbandError(f"--actions must be from 2 to {MAX_LABELS:,}, not {actions:,}.")
    for name in ("guess", "slip"):
        if isinstance(given[name], str):
            raise DriftbandError(f"--{name} takes a number or an interval, not {given[name]!r}.")
    if channel is not None:
        observed = given["channel"].channels[0]
    elif guess is not None:
        observed = Channel.guess_slip(given["guess"], given["slip"])
    else:
        observed = Channel.direct(range(actions or 2))

    limit = DriftOptions(drift=drift, rise=rise, fall=fall, exponent=exponent).build()
    with console.compile_notice():
        result = planner.plan(
            observed,
            visit_rate=visit_rate,
            horizon=horizon,
            lipschitz=lipschitz,
            exponent=exponent if limit is None else None,
            drift=limit,
            confidence=confidence,
            target=target,
            baseline=baseline or None,
        )
    if report is not None:
        write_report(result, report)
    console.say(str(result))
