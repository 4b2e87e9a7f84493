"""`driftband learners` and `driftband learners backtest`."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

from driftband.cli import console
from driftband.cli.delivery import check_outputs
from driftband.cli.options import DriftOptions, FileOptions, Report, rate_from

if TYPE_CHECKING:
    from driftband.learners import Analysis, Backtest, LearnerModel, Standard
    from driftband.learners.answers import Answers

app = App(name="learners", default_parameter=Parameter(negative=()), result_action="return_value")

Files = Annotated[list[Path], Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group="Columns (usual names are recognised)")
@dataclass(frozen=True, kw_only=True)
class Naming:
    """Which column is which.

    Parameters
    ----------
    student
        Who answered; "" for one learner.
    skill
        The skill, or several joined by ~~. Repeat it for several columns.
    correct
        The result: a score from 0 to 1, or words such as correct and incorrect.
    item
        The question. Repeat it for several columns, or give "" to use none.
    time
        When; "" to use none.
    order
        A column that only sorts the answers; "" to use none.
    skills
        A file of each question's skills: a list, or a matrix of 0s and 1s.
    out_of
        The full marks: a number or a column.
    sittings
        Whether a student's answers at one time have no order. By default, if they look like a quiz.
    skill_model
        The skill model of a DataShop export.
    date_order
        dmy, mdy or ymd, where dates can be read two ways.
    time_format
        The strftime format of the times.
    time_unit
        The times are numbers of these since 1970.
    """

    student: str | None = None
    skill: list[str] | None = None
    correct: str | None = None
    item: list[str] | None = None
    time: str | None = None
    order: str | None = None
    skills: Path | None = None
    out_of: str | None = None
    sittings: Literal["yes", "no"] | None = None
    skill_model: str | None = None
    date_order: str | None = None
    time_format: str | None = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None

    def keywords(self) -> Any:
        """The library's options."""
        given = {name: False if v in ("", [""]) else v for name, v in asdict(self).items()}
        sittings = None if self.sittings is None else self.sittings == "yes"
        return given | {"out_of": rate_from(self.out_of), "sittings": sittings}


@Parameter(name="*", group="Mastery")
@dataclass(frozen=True, kw_only=True)
class Judging:
    """What counts as mastery.

    Parameters
    ----------
    threshold
        The mastery that a student must be above; 0.75 by default.
    certainty
        The chance of being above it that "mastered" needs; 0.8 by default.
    min_answers
        The fewest answers on a skill that can give a verdict; 3 by default.
    guess
        The chance that a novice is right.
    slip
        The chance that a master is wrong.
    options
        The number of options in each question, which sets the guess.
    channel
        A file of skill, guess and slip, or pyBKT's params() table.
    """

    threshold: float | None = None
    certainty: float | None = None
    min_answers: int | None = None
    guess: float | None = None
    slip: float | None = None
    options: int | None = None
    channel: Path | None = None

    def standard(self, reading: FileOptions, **others: Any) -> "Standard":
        """The library's form of these options and `others`."""
        from driftband.learners import Standard

        given = {name: value for name, value in asdict(self).items() if value is not None}
        if self.channel:
            given["channel"] = replace(reading, sheet=None).read(self.channel).frame
        return Standard(**given, **others)


@app.default
def learners(
    files: Files,
    /,
    *,
    naming: Naming = Naming(),
    judging: Judging = Judging(),
    reading: FileOptions = FileOptions(),
    at: str | None = None,
    drift: DriftOptions = DriftOptions(),
    confidence: float = 0.95,
    window_lipschitz: float = 1.0,
    model: Path | None = None,
    save_model: Path | None = None,
    out: Annotated[Path | None, Parameter(allow_leading_hyphen=True)] = None,
    report: Report = None,
    skills_out: Path | None = None,
    items_out: Path | None = None,
    class_out: Path | None = None,
    history_out: Path | None = None,
) -> None:
    """Find who needs help with what, from a gradebook, a quiz export or a tutor's log.

    Moodle, Canvas, xAPI, flashcard, DataShop and ASSISTments files need no options. --out also has
    certified bands: with --rise inf --fall 0, lower is a floor under mastery.

    Parameters
    ----------
    files
        The log, or several quizzes: CSV, xlsx, JSON or Parquet.
    at
        Judge at this later time, allowing for forgetting.
    confidence
        Of each certified band.
    window_lipschitz
        The paper's L, for its window alone.
    model
        Use this saved model instead of fitting one.
    save_model
        Save the fitted model.
    out
        Write a row for each student and skill, instead of printing.
    skills_out
        Write a row for each skill.
    items_out
        Write a row for each question, with its difficulty and that estimate's range.
    class_out
        Write each skill's certified band over time.
    history_out
        Write each answer, with mastery after it.
    """
    from driftband.learners.analysis import analyse_answers
    from driftband.learners.model import load
    from driftband.tables.writing import write_table

    outputs = {
        "mastery": out,
        "skills": skills_out,
        "items": items_out,
        "class_bands": class_out,
        "history": history_out,
    }
    inputs = [*files, judging.channel, naming.skills, model]
    check_outputs(inputs, *outputs.values(), state=save_model, report=report)
    standard = judging.standard(reading, drift=drift.build(), confidence=confidence)

    saved = load(model) if model else None
    with console.compile_notice():
        answers = _read(files, naming, saved, reading)
        analysis = analyse_answers(answers, saved, standard, at, window_lipschitz)
        for name, destination in outputs.items():
            if destination:
                write_table(getattr(analysis, name), destination)
    if save_model:
        analysis.model.save(save_model)
    if report:
        from driftband.report.reports import title_for, write_report

        write_report(analysis, report, title=title_for("Mastery", files))
    _print_analysis(analysis, tables=out is None)
    _print_counts(analysis)


@app.command
def backtest(
    files: Files,
    /,
    *,
    naming: Naming = Naming(),
    judging: Judging = Judging(),
    reading: FileOptions = FileOptions(),
    test: Path | None = None,
    folds: int = 5,
    out: Path | None = None,
) -> None:
    """Measure the model on students that it was not fitted on.

    Parameters
    ----------
    files
        The log.
    test
        A log of other students. Without it, each fold of students is held out in turn.
    folds
        The number of folds.
    out
        Write each held-out answer with its forecast and verdict.
    """
    from driftband.learners.backtesting import backtest_answers
    from driftband.tables.writing import write_table

    check_outputs([*files, test, judging.channel, naming.skills], out)
    standard = judging.standard(reading)
    with console.compile_notice():
        answers = _read(files, naming, None, reading)
        held = _read([test], naming, None, reading) if test else None
        result = backtest_answers(answers, held, folds, standard)
    if out:
        write_table(result.verdicts, out)
    _print_backtest(result)
    _print_counts(result)


def _read(
    files: list[Path], naming: Naming, model: "LearnerModel | None", reading: FileOptions
) -> "Answers":
    from driftband.learners.logs import read_log

    answers = read_log(files, model, naming.keywords() | asdict(reading))
    for line in answers.notices:
        console.notice_once(line)
    return answers.graded()


def _print_analysis(analysis: "Analysis", *, tables: bool) -> None:
    tell = console.say if tables else console.notice
    tell(analysis.summary)
    if tables:
        _print_tables(analysis)
    shows_bands = not tables or analysis.standard.drift
    tell("\n".join(s for s in analysis.assumptions if shows_bands or not s.startswith("Certified")))
    for line in analysis.warnings:
        console.notice(f"Warning: {line}")


def _print_tables(analysis: "Analysis") -> None:
    import polars as pl

    def show(table: pl.DataFrame, title: str, most: int, option: str) -> None:
        more = f"Showing {most} of {len(table):,} rows. {option} FILE writes them all."
        caption = more if len(table) > most else None
        console.print_table(table.head(most), title=f"\n{title}", caption=caption, decimals=2)

    needy, title = analysis.needs_help, f"Who needs help with what{analysis.as_of}"
    if needy.is_empty():
        needy = analysis.mastery.sort("mastery", maintain_order=True)
        title = f"Nobody clearly needs help{analysis.as_of}. The lowest in mastery"
    show(needy.select("student", "skill", "verdict", "reason"), title, 30, "--out")
    counts = ("students", "need_help", "mastered", "not_enough_evidence", "share_right")
    show(analysis.weakest_skills.select("skill", *counts), "Weakest skills", 10, "--skills-out")
    if len(analysis.items):
        questions = analysis.items.select("skill", "answers", "share_right", question="item")
        questions = questions.group_by(pl.exclude("skill"), maintain_order=True).agg(
            pl.col("skill").cast(pl.String).str.join(", ")
        )
        columns = ("question", "skill", "answers", "share_right")
        show(questions.select(columns), "Hardest questions", 5, "--items-out")
    if analysis.standard.drift:
        bands = analysis.mastery.select("student", "skill", "answers", "lower", "upper")
        bands = bands.sort("lower", descending=True, maintain_order=True)
        show(bands, "Certified bands, the highest floor first", 10, "--out")
    console.say()


def _print_backtest(result: "Backtest") -> None:
    def figure(value: float, form: str) -> str:
        return "no such answers" if math.isnan(value) else format(value, form)

    console.say(
        f"Held out: {result.answers:,} answers from {result.students:,} students.\n"
        f"AUC {figure(result.auc, '.4f')}; log loss {result.log_loss:.4f}; "
        f"calibration error {result.calibration_error:.4f}."
    )
    console.print_table(result.calibration, title="\nCalibration")
    console.print_table(
        result.rules,
        title='\nHow often each rule says "mastered", and how often the next answer is then wrong',
        caption='"Mastered" after three wrong answers in a row: '
        f"{figure(result.mastered_after_three_wrong, '.2%')}.",
    )


def _print_counts(result: "Analysis | Backtest") -> None:
    from driftband.learners.answers import by_reason

    console.report_skipped(result.skipped)
    if result.noted:
        console.notice(f"Rows kept by rule ({by_reason(result.noted)}).")
