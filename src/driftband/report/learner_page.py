"""The report on a class: a grid of verdicts, a page for each student, a curve for each skill."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from driftband.core.meaning import BOUNDS, band_for
from driftband.learners.analysis import Analysis
from driftband.learners.certified import CLASS_POINTS, class_meaning
from driftband.learners.replay import HISTORY_MEANING
from driftband.learners.verdicts import VERDICT_COUNTS, VERDICTS
from driftband.report import charts
from driftband.report.labels import as_label
from driftband.report.layout import Layout
from driftband.report.learner_findings import by_need, findings, is_undated_test
from driftband.report.page import DATA_BYTES, Page, Shelf, chunks_of, pack, pack_head
from driftband.report.streams import collect
from driftband.report.thinning import BUCKETS, Thinner, outward

MOST_STUDENTS, MOST_SKILLS, MOST_PAIRS = 20_000, 1_000, 250_000
#: A student's table shows this many of the latest answers on each skill.
LATEST_ANSWERS = 20
_STUDENT_BYTES, _CURVE_BYTES = 2_000_000, 3_000_000
_VERDICT = pl.col("verdict").cast(pl.Enum(VERDICTS)).to_physical().cast(pl.Int32)


def learner_page(analysis: Analysis, *, title: str, skipped: Mapping[str, int]) -> Page:
    """The page. Where space runs out, the students who need most help are the ones kept."""
    bands = analysis.class_bands
    curves = collect(bands, Layout.of(bands, class_meaning(bands.columns[1])), is_history=True)
    skills = analysis.skills.sort("answers", descending=True, maintain_order=True).head(MOST_SKILLS)
    has_room = pl.sum_horizontal(VERDICT_COUNTS).cum_sum() <= MOST_PAIRS
    students = by_need(analysis).filter(has_room).head(MOST_STUDENTS)
    pairs = _pairs(analysis.mastery, students, skills)
    packed_students, listed = pack_head(_students(students, pairs), _STUDENT_BYTES)
    pairs = pairs.filter(pl.col("owner") < listed)
    answers = _answers(analysis.history, pairs)

    packed_skills = pack(_skills(skills))
    series = skills.select(curves.layout.series()).to_series()
    class_curves = Shelf.of(chunks_of(curves.thinner.points(series, decimals=3)), _CURVE_BYTES)
    space = DATA_BYTES - len(packed_students) - len(packed_skills) - class_curves.size
    band = band_for(analysis.standard.drift)
    pages = Shelf.of(chunks_of(_pages(pairs, answers, BOUNDS[band])), space, is_tight=True)
    layout = replace(Layout.of(analysis.history, HISTORY_MEANING), keys=())
    histories = Shelf.of(_histories(answers, layout), space - pages.size, is_tight=True)

    threshold = analysis.standard.threshold
    student_chart = charts.history_chart(layout, is_whole=True, threshold=threshold)
    data = {
        "students": packed_students,
        "skills": packed_skills,
        "pages": vars(pages),
        "histories": vars(histories),
        "classCurves": vars(class_curves),
        "verdicts": [[verdict, sign] for verdict, (sign, _) in charts.VERDICT_MARKS.items()],
        "asOf": analysis.as_of,
        "bandName": "Certified band" if band == "now" else "Certified recent average",
        "studentChart": charts.styled(student_chart),
        "classChart": charts.styled(charts.history_chart(curves.layout, is_whole=curves.is_whole)),
    }
    everyone = analysis.students.height
    with_curves = pairs["owner"][histories.owners] if histories.owners < pairs.height else listed
    neediest = f"of {everyone:,} students: those with the most skills still to master."
    notes = {
        f"The grid lists {listed:,} {neediest}": listed < everyone,
        f"There is a page for {pages.owners:,} {neediest}": pages.owners
        < pairs["owner"].n_unique(),
        f"Mastery is drawn answer by answer for {with_curves:,} {neediest}": with_curves < listed,
        f"Only the {skills.height:,} most practised of {analysis.skills.height:,} skills are "
        "shown.": skills.height < analysis.skills.height,
        f"Class curves are kept for the {class_curves.owners:,} most practised skills.": (
            class_curves.owners < skills.height
        ),
    }
    left_out = [note for note, applies in notes.items() if applies]
    if left_out:
        left_out.append("The findings count everyone, and --out writes every verdict.")
    if (pairs["answers"] > BUCKETS).any():
        left_out.append("Very long runs of answers are drawn in groups, each at its mean score.")
    totals = analysis.skills.select(VERDICT_COUNTS).sum().row(0)
    parts = {
        "totals": list(zip(data["verdicts"], totals, strict=True)),
        "threshold": f"{100 * threshold:g}%",
        "class_points": CLASS_POINTS,
        "is_undated_test": is_undated_test(analysis),
        "latest_answers": LATEST_ANSWERS,
    }
    told = findings(analysis, curves, skipped)
    return Page("learners", title + analysis.as_of, analysis.extent, told, data, left_out, parts)


def _pairs(mastery: pl.DataFrame, students: pl.DataFrame, skills: pl.DataFrame) -> pl.DataFrame:
    """`mastery`, with numbers for its student (`owner`), its skill (`column`) and itself."""
    return (
        mastery.join(students.select("student").with_row_index("owner"), on="student")
        .join(skills.select("skill").with_row_index("column"), on="skill")
        .sort("owner", "column")
        .with_row_index("pair")
    )


def _answers(history: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """The answers of those `pairs`, in order of `pair`."""
    names = ["student", "skill"]
    return (
        history.lazy()
        .join(pairs.lazy(), on=names, maintain_order="left", suffix="_now")
        .select("pair", "attempt", "score", "mastery", "mastery_low", "mastery_high")
        .sort("pair", maintain_order=True)
        .collect()
    )


def _students(students: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    cell = pl.col("column").cast(pl.Int32) * len(VERDICTS) + _VERDICT
    cells = pairs.group_by("owner").agg(cells=cell)
    return (
        students.with_row_index("owner")
        .join(cells, on="owner", how="left", maintain_order="left")
        .select(
            "answers",
            "cells",
            counts=pl.concat_list(VERDICT_COUNTS),
            name=as_label(pl.col("student")),
        )
    )


def _skills(skills: pl.DataFrame) -> pl.DataFrame:
    lower, upper = outward(3, *BOUNDS["recent"])
    return skills.select(
        *("students", "answers", "band_on"),
        name=as_label(pl.col("skill")),
        counts=pl.concat_list(VERDICT_COUNTS),
        estimate=pl.col("mean_mastery").round(6),
        lower=lower,
        upper=upper,
    )


def _pages(pairs: pl.DataFrame, answers: pl.DataFrame, bounds: tuple[str, str]) -> pl.DataFrame:
    score = pl.col("score")
    mark = pl.when(score == 1).then(pl.lit("1")).when(score == 0).then(pl.lit("0"))
    marks = answers.select("pair", "mastery", marks=mark.otherwise(pl.lit("~")))
    marks = marks.group_by("pair").agg(
        pl.col("marks").tail(LATEST_ANSWERS), atLastAnswer=pl.col("mastery").last().round(2)
    )
    lower, upper = outward(2, *bounds)
    has_dates = pairs.schema.get("last_time") in (pl.Date, pl.Datetime)
    return pairs.join(marks, on="pair", maintain_order="left").select(
        *("owner", "pair", "column", "answers", "band_on", "reason", "atLastAnswer"),
        pl.col("right").round(1),
        pl.col("marks").list.join(""),
        pl.col("^drift_exceeded$"),
        verdict=_VERDICT,
        estimate=pl.col("mastery").round(2),
        low=pl.col("mastery_low").round(2),
        high=pl.col("mastery_high").round(2),
        lower=lower,
        upper=upper,
        lastDay=pl.col("last_time").dt.strftime("%-d %b %Y") if has_dates else None,
        toSettle="questions_to_settle",
    )


def _histories(answers: pl.DataFrame, layout: Layout) -> Iterator[pl.DataFrame]:
    for chunk in chunks_of(answers.rename({"pair": "owner"})):
        rows = layout.rows(chunk).with_columns(series=chunk["owner"].cast(pl.UInt64))
        points = Thinner().add(rows).points(rows["series"].unique(maintain_order=True), decimals=2)
        yield points.with_columns(pl.col("owner") + chunk["owner"][0])
