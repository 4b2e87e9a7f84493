"""`driftband learners` and `driftband learners backtest`."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from driftband.cli import console
from driftband.cli.delivery import check_outputs
from driftband.cli.options import DriftOptions, FileOptions, Report
from driftband.errors import DriftbandError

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
        Who answered.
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
    skill_model
        The skill model of a DataShop export.
    date_order
        dmy, mdy or ymd, where dates can be read two ways.
    """

    student: str | None = None
    skill: list[str] | None = None
    correct: str | None = None
    item: list[str] | None = None
    time: str | None = None
    order: str | None = None
    skill_model: str | None = None
    date_order: str | None = None

    def keywords(self) -> Any:
        """The library's options."""
        return {name: False if v in ("", [""]) else v for name, v in asdict(self).items()}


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
            given["channel"] = reading.read(self.channel).frame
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
    class_out: Path | None = None,
    history_out: Path | None = None,
) -> None:
    """Find who has mastered what in a tutoring log, and how sure that is.

    DataShop, ASSISTments and pyBKT files need no options. Certified bands are on a recent average
    or, with a drift, on the value now: with --rise inf --fall 0, lower is a floor under mastery.

    Parameters
    ----------
    files
        The log: CSV, xlsx, JSON Lines or Parquet, with a row for each answer.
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
        "class_bands": class_out,
        "history": history_out,
    }
    inputs = [*files, judging.channel, model]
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

    check_outputs([*files, test, judging.channel], out)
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
    """The graded answers, from only the columns in use: an export has dozens."""
    from driftband.learners.columns import USUAL_NAMES, choose_columns, skill_models
    from driftband.learners.model import read_log
    from driftband.tables.reading import read_header

    hints = [naming.student, naming.correct, *(naming.skill or ()), *USUAL_NAMES]
    header = read_header(files[0], columns=filter(None, hints), **asdict(reading))
    try:
        columns = choose_columns(header, model.columns if model else None, naming.keywords())
    except DriftbandError as error:
        raise DriftbandError(f"{files[0]}: {error}") from None
    others = [name for name, own in skill_models(header).items() if own[0] not in columns.skill]
    if others:
        console.notice(f"Other skill models, for --skill-model: {', '.join(others)}.")
    source = reading.read(files, columns.names)
    with source.locating():
        answers = read_log(source.frame, model, naming.keywords()).graded()
    return replace(answers, skipped=source.skipped | answers.skipped)


def _print_analysis(analysis: "Analysis", *, tables: bool) -> None:
    tell = console.say if tables else console.notice
    tell(analysis.summary)
    if tables:
        bands = ("^(recent_)?(lower|upper)$",)
        paper = ("paper_window", "paper_regime")
        verdicts = ("mastered", "not_yet", "declining", "not_enough_evidence")
        console.print_table(
            analysis.skills.select("skill", "answers", *verdicts, *bands, *paper),
            title="\nSkills: students by verdict, and the class's certified band",
            most_rows=30,
            decimals=2,
            remedy="Write them all with --skills-out FILE.",
        )
        estimates = ("mastery", "mastery_low", "mastery_high", "verdict", "questions_to_settle")
        console.print_table(
            analysis.mastery.select("student", "skill", "answers", "right", *estimates, *bands),
            title="\nStudents",
            decimals=2,
        )
        tell("")
    tell("\n".join(analysis.assumptions))
    for line in analysis.warnings:
        console.notice(f"Warning: {line}")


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
