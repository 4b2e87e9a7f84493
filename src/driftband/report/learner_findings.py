"""What a class's log shows, in words for a teacher."""

from collections.abc import Mapping

import polars as pl

from driftband.errors import counted
from driftband.learners.analysis import Analysis
from driftband.learners.replay import HISTORY_MEANING
from driftband.learners.verdicts import NEED
from driftband.report.layout import Layout
from driftband.report.page import Finding, skipped_findings
from driftband.report.stream_changes import movement
from driftband.report.stream_findings import cases
from driftband.report.streams import Collected

_CASES = 3


def findings(
    analysis: Analysis, curves: Collected, skipped: Mapping[str, int]
) -> dict[str, list[Finding]]:
    """By heading. `curves` are the class's bands, and `skipped` the rows that never reached it."""
    left_out = skipped_findings({**skipped, **analysis.skipped})
    if kept := [f"{reason}: {count:,}" for reason, count in analysis.noted.items()]:
        left_out.append(Finding("Some rows were kept under a rule.", cases=kept))
    return {
        "Who needs help": _needs(analysis),
        "What moved": _moved(analysis, curves),
        "What is uncertain": _uncertain(analysis),
        "Skipped rows": left_out,
        "What was assumed": [Finding(line) for line in analysis.assumptions],
    }


def _named(column: str) -> pl.Expr:
    return Layout(HISTORY_MEANING, (column,)).name(60)


def by_need(analysis: Analysis) -> pl.DataFrame:
    """`Analysis.students` in the order of `needs_help`, and then those who need none."""
    order = pl.concat([analysis.needs_help["student"], analysis.students["student"]])
    order = order.unique(maintain_order=True)
    return order.to_frame().join(analysis.students, on="student", maintain_order="left")


def _needs(analysis: Analysis) -> list[Finding]:
    found = []
    total = NEED + pl.col("mastered") + pl.col("not_enough_evidence")
    for table, name, others, text in (
        (analysis.weakest_skills, "skill", "student", "Skills where the most students need help:"),
        (by_need(analysis), "student", "skill", "Students who need help with the most skills:"),
    ):
        worst = table.filter(NEED > 0).head(_CASES)
        rows = worst.select(_named(name), NEED.alias("need"), total.alias("total"))
        told = [f"{who}: {n:,} of {counted(of, others)}." for who, n, of in rows.iter_rows()]
        if told:
            found.append(Finding(text, "estimated", told))
    text = "{students} had much practice on a skill with no progress, in {cases}. The lowest now:"
    found += _lowest(analysis, "stuck", text)
    hardest = analysis.items.unique("item", keep="first", maintain_order=True).head(_CASES)
    shares = hardest.select(_named("item"), "share_right", "answers").rows()
    told = [f"{item}: {share:.0%} right, of {counted(n, 'answer')}." for item, share, n in shares]
    found = found or [Finding("No student is clearly short of mastery on any skill.", "estimated")]
    return [*found, Finding("The hardest questions:", cases=told)] if told else found


def _lowest(analysis: Analysis, verdict: str, text: str) -> list[Finding]:
    """The lowest cases of a verdict with their reasons, if there are any."""
    pairs = analysis.mastery.filter(verdict=verdict).sort("mastery", maintain_order=True)
    students, count = counted(pairs["student"].n_unique(), "student"), counted(len(pairs), "case")
    record = pl.col("reason").str.extract(r"([\d.,]+ of .*)")
    told = pairs.head(_CASES).select(
        pl.format("{}, {}: {}.", _named("student"), _named("skill"), record)
    )
    text = text.format(students=students, cases=count)
    return [Finding(text, "estimated", told.to_series().to_list())] if len(pairs) else []


def is_undated_test(analysis: Analysis) -> bool:
    """Whether the class's curves run over a test's questions, and so show no learning."""
    return bool(analysis.model.columns.sittings) and "attempt" in analysis.class_bands.columns


def _moved(analysis: Analysis, curves: Collected) -> list[Finding]:
    if is_undated_test(analysis):
        return [Finding("The answers come from tests with no dates, so no change can be seen.")]
    found = [Finding("No change in the class's results is certified, on any skill.")]
    if (movers := curves.series.drop_nulls("moved")).height:
        text = (
            f"The class's recent results changed on {movers.height:,} of "
            f"{counted(curves.series.height, 'skill')}. A fall can also mean that the stronger "
            "students have moved on."
        )
        found = [Finding(text, "certified", cases(curves, movers, lambda r: movement(curves, r)))]
    text = "{students} had mastered a skill and then slipped, in {cases}. The lowest now:"
    return found + _lowest(analysis, "declining", text)


def _uncertain(analysis: Analysis) -> list[Finding]:
    unsettled = analysis.mastery.filter(pl.col("verdict") == "not enough evidence")
    text = "There is enough evidence for a verdict wherever a student has answered."
    if unsettled.height:
        text = (
            f"In {unsettled.height:,} of {counted(analysis.mastery.height, 'case')} there is not "
            "enough evidence to say. That does not mean “not yet”: the student may know the skill."
        )
        if (more := unsettled.select(pl.median("questions_to_settle")).item()) is not None:
            text += f" Typically, {counted(round(more), 'more question')} would settle it."
    return [Finding(text), *(Finding(line, "alarm") for line in analysis.warnings)]
