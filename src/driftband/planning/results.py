"""A plan: its figures, and the same in plain words."""

import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from driftband.core.channel import Channel
from driftband.core.drift import Drift
from driftband.errors import percent
from driftband.theory.lower_bounds import RiskFloor
from driftband.theory.upper_bounds import Radius, WindowChoice

Verdict = Literal["reached", "not reached", "impossible"]


@dataclass(frozen=True)
class Precision:
    """How well one design pins down a probability at its last round.

    Attributes
    ----------
    channel, visit_rate
        The design.
    width
        Estimated: the expected ``upper - lower`` of driftband's band, for the widest action,
        while the truth stays at the plan's baseline.
    action
        That action.
    width_floor
        Proved: no honest interval for it has a smaller expected width there.
    verdict
        ``"reached"`` if half of `width` is within the target; ``"impossible"`` if half of
        `width_floor` is not; otherwise ``"not reached"``.
    """

    channel: Channel
    visit_rate: float
    width: float
    action: Any
    width_floor: float
    verdict: Verdict


@dataclass(frozen=True, repr=False)
class Plan(Precision):
    """The `Precision` of a design, the paper's view of it, and what would meet a target.

    Printing it gives all this in words.

    Attributes
    ----------
    drift, horizon, confidence, baseline, target
        As given to `plan`.
    round_length
        How long a round lasts, in words, if the drift was given per a duration.
    moving_width
        Estimated: `width` if the truth instead moves as fast as the drift allows, and arrives at
        the baseline in the last round. It is usually less, as old visits then stay useful to one
        side of the band.
    paper
        Theorem 1's window and regime; None if the rank is deficient or the drift unlimited.
    curve
        Theorem 1's bias and noise, in l2, against the window.
    error_floor
        The floor under any estimator's expected error, to plot beside `curve`.
    visit_rate_needed
        The least visit rate at which this channel reaches the target; None if 1 is too little.
    channel_needed
        The noisiest channel that reaches the target at this visit rate, with every error rate
        scaled alike. None if even a noiseless one does not, or if this channel is not exactly
        known or has an action that no signal favours.
    rounds_needed
        If a visit in every round is too little: about the fewest rounds, in the same time and at
        this visit rate, that reach the target, and their `Precision`. None if no number does.
    every_round, noiseless, ideal
        The `Precision` with a visit in every round, with actions seen directly, and with both.
    formats
        For a noisy 0/1 channel, the `Precision` of each assessment format at its slip, by name.
    """

    drift: Drift
    horizon: int
    confidence: float
    baseline: tuple[float, ...]
    target: float
    round_length: str | None
    moving_width: float
    paper: WindowChoice | None
    curve: tuple[Radius, ...]
    error_floor: RiskFloor
    visit_rate_needed: float | None
    channel_needed: Channel | None
    rounds_needed: tuple[int, Precision] | None
    every_round: Precision
    noiseless: Precision
    ideal: Precision
    formats: tuple[tuple[str, Precision], ...]

    def __repr__(self) -> str:
        """Headed lists of sentences, then the table of formats."""
        text = as_lists(sections(self))
        return f"{text}\n\n{_format_table(self)}" if self.formats else text


def as_lists(sections: dict[str, list[str]]) -> str:
    """Sentences as a list under each heading."""
    bullets = textwrap.TextWrapper(80, initial_indent="  - ", subsequent_indent="    ")
    return "\n\n".join(
        "\n".join([heading, *map(bullets.fill, lines)]) for heading, lines in sections.items()
    )


def sections(plan: Plan) -> dict[str, list[str]]:
    """The sentences of a plan, by heading."""
    return {
        "Assumed": _assumed(plan),
        f"Precision at round {plan.horizon:,}": _precision(plan),
        f"Target ±{plan.target:g}: {plan.verdict}": _target(plan),
        "The paper's estimator": _paper(plan),
    }


def _assumed(plan: Plan) -> list[str]:
    visits = _amount(plan.visit_rate * plan.horizon)
    shares = ", ".join(f"{share:.3g}" for share in plan.baseline)
    near = f"{plan.baseline[1]:.3g}" if len(plan.baseline) == 2 else f"({shares})"
    near = "uniform" if len(plan.baseline) > 2 and len(set(plan.baseline)) == 1 else near
    doubt = "" if plan.channel.is_exact else ", not known exactly"
    each = "" if plan.round_length is None else f", one per {plan.round_length}"
    observed = _figure(100 * plan.visit_rate, round, 3)
    return [
        f"{plan.horizon:,} rounds{each}, {observed}% of them observed: "
        f"about {visits} visits, with {_noise(plan.channel)}{doubt}.",
        f"The truth is near {near}, and a probability {plan.drift.describe('round')}.",
    ]


def _precision(plan: Plan) -> list[str]:
    which = f" for the widest action, {plan.action!r}" if len(plan.baseline) > 2 else ""
    error = max(plan.error_floor.per_action)
    width = (
        f"driftband's {percent(plan.confidence)} band will be about {_figure(plan.width)} "
        f"wide{which}, or {_half(plan)}."
    )
    if min(plan.drift.rise, plan.drift.fall) > 0:
        width += " That is if the truth stays put. If it moves at full speed, about "
        width += f"{_figure(plan.moving_width)} wide."
    return [
        width,
        f"While the truth stays put, no honest method can average less than "
        f"{_figure(plan.width_floor, math.floor, 3)} wide, or {_half_floor(plan)}.",
        f"Every estimator is off by {_figure(error, math.floor)} or more on average, on some "
        "allowed path.",
    ]


def _target(plan: Plan) -> list[str]:
    sentences = {
        "reached": [],
        "not reached": [
            "driftband's band is wider than that, though the floor does not forbid it."
        ],
        "impossible": [
            "It lies below the floor. A method that claims it assumes more than this, such as "
            "structure shared across streams, or it is overconfident."
        ],
    }[plan.verdict]
    if (rate := plan.visit_rate_needed) is None and plan.visit_rate == 1:
        sentences.append("How often? Every round is observed already.")
    elif rate is None:
        sentences.append(f"How often? Even a visit in every round {_falls_short(plan.every_round)}")
    else:
        rate = float(_figure(rate, math.ceil))
        sentences.append(
            f"How often? Observe at least {_figure(100 * rate)}% of rounds, about "
            f"{_amount(rate * plan.horizon)} visits, with this channel."
        )
    if plan.channel_needed is not None:
        noise = _noise(plan.channel_needed, 2)
        sentences.append(f"How clean? At this visit rate, you can afford at most {noise}.")
    elif plan.noiseless.verdict == "reached":
        sentences.append(f"How clean? A noiseless channel would give {_half(plan.noiseless)}.")
    elif not plan.channel.is_direct:
        sentences.append(f"How clean? Even a noiseless channel {_falls_short(plan.noiseless)}")
    if rate is None and plan.noiseless.verdict != "reached":
        both = "Both at once, a noiseless visit in every round,"
        if plan.ideal.verdict == "reached":
            sentences.append(f"{both} would reach it, with {_half(plan.ideal)}.")
        else:
            if plan.visit_rate < 1 and not plan.channel.is_direct:
                sentences.append(f"{both} {_falls_short(plan.ideal)}")
            if plan.rounds_needed is None:
                is_unlimited = math.isinf(max(plan.drift.rise, plan.drift.fall))
                remedy = "a limit on the drift in both directions" if is_unlimited else None
                remedy = remedy or "slower drift, or better known error rates"
                sentences.append(f"More rounds will not do. It takes {remedy}.")
    if plan.rounds_needed is not None:
        rounds, precision = plan.rounds_needed
        when = " in the same time" if max(plan.drift.rise, plan.drift.fall) else ""
        sentences.append(
            f"How many? {rounds:,} rounds{when}, about {_amount(rounds * plan.visit_rate)} visits, "
            f"would reach it with {_half(precision)}, at this visit rate and with this channel."
        )
    return sentences


def _falls_short(precision: Precision) -> str:
    if precision.verdict == "impossible":
        return f"gives {_half(precision)}, and no method beats {_half_floor(precision)}."
    return f"gives only {_half(precision)}."


def _paper(plan: Plan) -> list[str]:
    if (paper := plan.paper) is None:
        return ["It does not apply: it needs a channel of full rank, and a limit on all drift."]
    formula = "unlimited, as nothing drifts"
    if math.isfinite(paper.formula_window):
        visits = _amount(paper.formula_window * plan.visit_rate)
        formula = f"{_amount(paper.formula_window)} rounds, about {visits} visits"
    truncated = (
        f"After truncation it is {paper.window:,} rounds, about {_amount(paper.visits)} visits."
    )
    if paper.min_window <= paper.formula_window <= plan.horizon:
        truncated = "It needs no truncation."
    if paper.half_width is None:
        promise = f"it needs {_amount(paper.min_window)} rounds, more than the horizon"
    else:
        promise = f"it certifies ±{_figure(paper.half_width, math.ceil)}"
    if paper.regime == "vacuous":
        promise += ", no better than not looking"
    sentences = [
        f"Its window is {formula}. {truncated}",
        f"Theorem 1's regime is {paper.regime}: {promise}.",
    ]
    if not plan.channel.is_exact:
        sentences.append("That takes the channel as exact, which driftband's band does not.")
    return sentences


def _format_table(plan: Plan) -> str:
    row = "  {:<15}{:<7}{:<11}{:<10}{}".format
    rows = (
        row(name, f"{each.channel.matrix[1, 0]:g}", _half(each), _half_floor(each), each.verdict)
        for name, each in plan.formats
    )
    title = f"Assessment formats, with slip {plan.channel.matrix[0, 1]:.3g}"
    return "\n".join(
        [title, row("format", "guess", "driftband", "floor", f"±{plan.target:g}"), *rows]
    )


def _noise(channel: Channel, digits: int = 3) -> str:
    if channel.is_direct:
        return "no noise"
    if channel.signals == channel.actions == (0, 1):
        guess, slip = channel.matrix[1, 0], channel.matrix[0, 1]
        toward_clean = math.floor if guess + slip < 1 else math.ceil
        guess, slip = (_figure(rate, toward_clean, digits) for rate in (guess, slip))
        return f"guess {guess} and slip {slip}"
    if math.isinf(channel.noise_gain):
        return f"a channel of rank {channel.rank} for {len(channel.actions)} actions"
    return f"a channel that magnifies noise {channel.noise_gain:.3g} times"


def _half(precision: Precision) -> str:
    return f"±{_figure(precision.width / 2)}"


def _half_floor(precision: Precision) -> str:
    return f"±{_figure(precision.width_floor / 2, math.floor)}"


def _figure(value: float, rounding: Callable[[float], int] = round, digits: int = 2) -> str:
    """`value` to a few significant digits. Bounds are rounded so that they stay true."""
    scale = 10.0 ** (digits - 1 - math.floor(math.log10(value or 1)))
    rounded = rounding(round(value * scale, 6)) / scale
    return np.format_float_positional(rounded, digits, fractional=False, trim="-")


def _amount(size: float) -> str:
    return f"{size:,.0f}" if 10 <= size < 1e16 else f"{size:.2g}"
