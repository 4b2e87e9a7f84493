"""What a class's log shows, in words for a teacher."""

from collections.abc import Mapping

import polars as pl

from driftband.errors import counted
from driftband.learners.analysis import Analysis
from driftband.learners.replay import HISTORY_MEANING
from driftband.report.layout import Layout
from driftband.report.page import Finding, skipped_findings
from driftband.report.stream_findings import cases, movement
from driftband.report.streams import Collected

#: For a table of students or of skills: how many of its verdicts call for teaching.
NEED = pl.col("not_yet") + pl.col("declining")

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


def _needs(analysis: Analysis) -> list[Finding]:
    found = []
    total = NEED + pl.col("mastered") + pl.col("not_enough_evidence")
    for table, name, others, text in (
        (analysis.skills, "skill", "student", "Skills where the most students are"),
        (analysis.students, "student", "skill", "Students with the most skills"),
    ):
        worst = table.filter(NEED > 0).sort(
            NEED, NEED / total, descending=True, maintain_order=True
        )
        rows = worst.head(_CASES).select(_named(name), NEED.alias("need"), total.alias("total"))
        told = [f"{who}: {n:,} of {counted(of, others)}." for who, n, of in rows.iter_rows()]
        if told:
            found.append(Finding(f"{text} at “not yet” or “declining”:", "estimated", told))
    return found or [Finding("No student is clearly short of mastery on any skill.", "estimated")]


def _moved(analysis: Analysis, curves: Collected) -> list[Finding]:
    found = [Finding("No change in the class's results is certified, on any skill.")]
    if (movers := curves.series.drop_nulls("moved")).height:
        text = (
            f"The class's recent results changed on {movers.height:,} of "
            f"{counted(curves.series.height, 'skill')}. A fall can also mean that the stronger "
            "students have moved on."
        )
        found = [Finding(text, "certified", cases(curves, movers, lambda r: movement(curves, r)))]
    declining = analysis.mastery.filter(pl.col("verdict") == "declining")
    if declining.height:
        text = (
            f"{counted(declining['student'].n_unique(), 'student')} had mastered a skill and "
            f"then slipped, in {counted(declining.height, 'case')}. The lowest now:"
        )
        lowest = declining.sort("mastery", maintain_order=True).head(_CASES)
        told = lowest.select(_named("student") + ": " + _named("skill") + ".").to_series()
        found.append(Finding(text, "estimated", told.to_list()))
    return found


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
