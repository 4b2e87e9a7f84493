"""Theorem 1's error against the window, and the precision of a plan's designs."""

import math
from collections.abc import Sequence

import altair as alt

from driftband.planning.results import Plan, Precision
from driftband.report import charts
from driftband.theory.upper_bounds import Radius, WindowChoice

_KINDS = {
    "Expected (estimated)": (charts.ESTIMATED, "circle"),
    "Best possible (proved)": (charts.CERTIFIED, "square"),
}


def window_chart(
    curve: Sequence[Radius], choice: WindowChoice, floor: float, actions: int
) -> charts.Layers:
    """The radius, its two terms and the `floor`. Inadmissible windows are shaded."""
    blind = math.sqrt(1 - 1 / actions)
    errors = {at.window: (at.total, at.noise, at.bias, blind, floor) for at in curve}
    first, last = curve[0].window, curve[-1].window
    axis = alt.Axis(values=charts.log_ticks(first, last), format=",", labelOverlap=True)
    x = alt.X("x:Q", title="Rounds averaged over", axis=axis)
    x = x.scale(type="log", domain=[first, last], nice=False)
    too_short = {"x": first, "end": min(max(choice.min_window, first), last)}
    is_marked = choice.radius is not None and first <= choice.window <= last
    marker = charts.of_rows([{"x": choice.window}] if is_marked else []).encode(x=x)
    return alt.layer(
        charts.of_rows([too_short]).mark_rect(color="#000", opacity=0.06).encode(x=x, x2="end:Q"),
        marker.mark_rule(color="#9AA4AE"),
        marker.mark_text(text="The paper's window", align="right", dx=-5, y=9, color="#4A5561"),
        charts.log_lines(x, "Error, over all the rates together", charts.WINDOW_STYLES, errors),
    )


def plan_chart(plan: Plan) -> charts.Layers | None:
    """`window_chart` for a plan, if Theorem 1 applies to it."""
    if plan.paper is None or len(plan.curve) < 2:
        return None
    return window_chart(plan.curve, plan.paper, plan.error_floor.l2, len(plan.baseline))


def designs(plan: Plan) -> dict[str, Precision]:
    """The planned design and those that differ from it, by name."""
    is_sparse, is_noisy = plan.visit_rate < 1, not plan.channel.is_direct
    options = [
        ("As planned", plan, True),
        ("Observing every round", plan.every_round, is_sparse),
        ("With no noise", plan.noiseless, is_noisy),
        ("Both at once", plan.ideal, is_sparse and is_noisy),
        *((f"Questions: {name}", precision, True) for name, precision in plan.formats),
    ]
    if plan.rounds_needed is not None:
        options.insert(1, (f"With {plan.rounds_needed[0]:,} rounds", plan.rounds_needed[1], True))
    return {name: precision for name, precision, differs in options if differs}


def designs_chart(plan: Plan) -> charts.Layers:
    """Each design's expected half-width, beside its floor and the target."""
    points = [
        {"design": design, "kind": kind, "half": width / 2}
        for design, each in designs(plan).items()
        for kind, width in zip(_KINDS, (each.width, each.width_floor), strict=True)
    ]
    x = alt.X("half:Q", title="Half the band's width").axis(tickCount=5)
    y = alt.Y("design:N", sort=None, title=None).axis(grid=True, ticks=False, labelPadding=6)
    dots = charts.of_rows(points).encode(*charts.coded("kind", _KINDS, alt.Shape), x=x, y=y)
    target = charts.of_rows([{"half": plan.target}]).encode(x=x)
    return alt.layer(
        dots.mark_point(filled=True, size=90, opacity=1),
        target.mark_rule(strokeDash=[4, 3]),
        target.mark_text(text="Target", y=-7),
    ).properties(height=13 * len(points))
