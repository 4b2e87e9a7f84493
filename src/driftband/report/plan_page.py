"""The report on a plan."""

import math

from driftband.planning.results import Plan, sections
from driftband.report import charts
from driftband.report.page import Finding, Kind, Page
from driftband.report.window_chart import designs, designs_chart, plan_chart

_VERDICTS = {
    "reached": "This design is expected to reach the target of ±{:g}.",
    "not reached": "This design is not expected to reach the target of ±{:g}.",
    "impossible": "No honest method can reach the target of ±{:g} with this design.",
}
# The first sentence on precision is an expectation, and the others are proved floors.
_PRECISION_KINDS: tuple[Kind, ...] = ("estimated", "certified", "certified")


def plan_page(plan: Plan, *, title: str) -> Page:
    """The plan's own sentences, with its designs and Theorem 1's error against the window."""
    assumed, precision, *others = sections(plan).items()
    findings = {
        precision[0]: list(map(Finding, precision[1], _PRECISION_KINDS)),
        **{heading: list(map(Finding, sentences)) for heading, sentences in others},
        "What was assumed": list(map(Finding, assumed[1])),
    }
    figures = {"designs": designs_chart(plan), "window": plan_chart(plan)}
    specs = {name: charts.styled(chart) for name, chart in figures.items() if chart is not None}
    summary = _VERDICTS[plan.verdict].format(plan.target)
    if plan.rounds_needed is not None:
        rounds, visits = plan.rounds_needed[0], plan.rounds_needed[0] * plan.visit_rate
        summary += f" It takes about {rounds:,} rounds, or {visits:,.0f} observations."
    elif plan.verdict != "reached" and plan.visit_rate_needed is not None:
        summary += f" It takes observing {math.ceil(100 * plan.visit_rate_needed)}% of the rounds."
    parts = {"designs": designs(plan), "has_window": "window" in specs}
    return Page("plan", title, summary, findings, {"figures": specs}, parts=parts)
