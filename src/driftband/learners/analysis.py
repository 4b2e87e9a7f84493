"""Everything that `driftband learners` shows about a log, from one call."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from driftband.core.channel import Channel
from driftband.errors import counted, listing, percent
from driftband.learners.answers import Answers
from driftband.learners.certified import class_bands
from driftband.learners.logs import read_log
from driftband.learners.model import LearnerModel
from driftband.learners.replay import HISTORY_MEANING, Replay
from driftband.learners.standard import NEARLY_UNIDENTIFIABLE, UNIDENTIFIABLE, Standard
from driftband.learners.verdicts import NEED, NEEDS_HELP, VERDICT_COUNTS, VERDICTS
from driftband.tables.keys import as_text
from driftband.theory.assumptions import Assumptions
from driftband.theory.upper_bounds import choose_window

_FEW_STUDENTS = 10
_IS_NEEDY = pl.col("verdict").is_in(NEEDS_HELP)
_COUNT_VERDICTS = [
    (pl.col("verdict") == verdict).sum().alias(name)
    for verdict, name in zip(VERDICTS, VERDICT_COUNTS, strict=True)
]
_WINDOW_SCHEMA = {"paper_window": pl.Int64, "paper_visits": pl.Float64, "paper_regime": pl.String}


@dataclass(frozen=True, eq=False)
class Analysis:
    """A log, judged. Its tables are Polars tables.

    Attributes
    ----------
    mastery
        A row for each student and skill, as from `LearnerModel.mastery`.
    skills
        A row for each skill: its students by verdict, the class's latest certified band, its
        channel, and the paper's window in answers of the whole log.
    class_bands
        Each skill's ``estimate`` and certified ``recent_*`` band, by ``time`` or else ``attempt``.
    assumptions, warnings
        Sentences: what the results rest on, and what to be wary of.
    skipped, noted
        The rows left out, and those kept under a stated rule, by reason.
    answers
        The number of graded answers.
    at
        The time at which `mastery` was judged, if one was given.
    """

    model: LearnerModel
    standard: Standard
    mastery: pl.DataFrame
    skills: pl.DataFrame
    class_bands: pl.DataFrame
    assumptions: tuple[str, ...]
    warnings: tuple[str, ...]
    skipped: dict[str, int]
    noted: dict[str, int]
    answers: int
    at: Any
    _replay: Replay = field(repr=False)

    @cached_property
    def history(self) -> pl.DataFrame:
        """Each student's answers in order with mastery after each, as `LearnerModel.history`."""
        return HISTORY_MEANING.attach(self._replay.history())

    @cached_property
    def students(self) -> pl.DataFrame:
        """A row for each student: answers, skills by verdict, and the weakest unmastered one."""
        skill, mastery = (pl.col(name).filter(_IS_NEEDY) for name in ("skill", "mastery"))
        return self.mastery.group_by("student", maintain_order=True).agg(
            pl.col("answers").sum(),
            *_COUNT_VERDICTS,
            weakest=skill.sort_by(mastery).first(),
        )

    @cached_property
    def needs_help(self) -> pl.DataFrame:
        """Who needs help with what, and why. Students with the most such skills come first."""
        needy = self.mastery.filter(_IS_NEEDY)
        need, mean = pl.len().over("student"), pl.col("mastery").mean().over("student")
        urgency = pl.col("verdict").cast(pl.Enum(NEEDS_HELP))
        needy = needy.sort(-need.cast(pl.Int64), mean, "student", urgency, "mastery")
        return needy.select("student", "skill", "verdict", "reason", "mastery", "answers", "right")

    @cached_property
    def weakest_skills(self) -> pl.DataFrame:
        """`skills` by the number of students who need help, and then by mean mastery."""
        skills = self.skills.with_columns(need_help=NEED)
        return skills.sort(
            "need_help", "mean_mastery", descending=[True, False], maintain_order=True
        )

    @cached_property
    def items(self) -> pl.DataFrame:
        """Each question's share of right answers and its difficulty, the clearly hardest first."""
        answers = self._replay.answers
        item, score = answers.item + 1, answers.score
        counts, rights = (np.bincount(item, w, len(answers.items) + 1)[1:] for w in (None, score))
        items = answers.items.with_columns(
            skill=answers.skills.gather(answers.items["skill"]),
            answers=counts,
            share_right=rights / np.maximum(counts, 1),
        ).filter(counts > 0)
        names = [as_text(items["skill"]), as_text(items["item"])]
        known = pl.DataFrame(names).join(
            self.model.items, on=["skill", "item"], how="left", maintain_order="left"
        )
        # A share from few answers may be chance, so this is about the most that it could be.
        at_most = pl.col("share_right") + pl.col("answers") ** -0.5
        return items.hstack(known.select("^difficulty.*$")).sort(at_most, maintain_order=True)

    @property
    def notices(self) -> tuple[str, ...]:
        """What a user should know of how the log was read."""
        return self._replay.answers.notices

    @property
    def as_of(self) -> str:
        """When the verdicts were judged, as the end of a heading; empty without `at`."""
        if isinstance(self.at, date):
            has_hour = isinstance(self.at, datetime) and self.at.time() != time()
            return f" as of {self.at.day} {self.at:{'%b %Y, %H:%M' if has_hour else '%b %Y'}}"
        return "" if self.at is None else f" as of time {self.at}"

    @property
    def extent(self) -> str:
        """The log's size, in a sentence."""
        answers, skills = counted(self.answers, "answer"), counted(len(self.skills), "skill")
        students = counted(self.mastery["student"].n_unique(), "student")
        return f"{answers} from {students} on {skills}."

    @property
    def summary(self) -> str:
        """The log's size and its verdicts, in two sentences."""
        counts = self.mastery.select(_COUNT_VERDICTS).row(0)
        verdicts = ", ".join(f"{n:,} {name}" for n, name in zip(counts, VERDICTS, strict=True))
        pairs = counted(len(self.mastery), "pair")
        return f"{self.extent} Of {pairs} of a student and a skill{self.as_of}: {verdicts}."


def analyse(
    table: Any,
    *,
    model: LearnerModel | None = None,
    at: Any = None,
    lipschitz: float = 1.0,
    **options: Any,
) -> Analysis:
    """Fit a log, judge each student on each skill, and bound each skill for the class.

    Parameters
    ----------
    model
        A model to use instead of fitting one.
    at
        As for `LearnerModel.mastery`.
    lipschitz
        The paper's L, for its window alone. At 2, a skill can go from 0 to 1 over the log.
    **options
        The columns of `fit`, and the options of `Standard`.

    Examples
    --------
    >>> from driftband import learners
    >>> learners.analyse(learners.simulate(students=30, skills=2)).skills["students"].to_list()
    [30, 30]
    """
    standard, naming = Standard.split(options)
    answers = read_log(table, model, naming).graded()
    return analyse_answers(answers, model, standard, at, lipschitz)


def analyse_answers(
    answers: Answers, model: LearnerModel | None, standard: Standard, at: Any, lipschitz: float
) -> Analysis:
    """`analyse`, of graded answers."""
    model = model or LearnerModel.from_answers(answers)
    replay = model.replay(answers, standard)
    moment = model.moment(at, answers)
    mastery = replay.mastery(moment)
    bands = class_bands(answers, replay.channels, standard.confidence)
    size = int(np.count_nonzero(~answers.more))
    skills = _skills(replay, mastery, bands, size, lipschitz)
    return Analysis(
        model=model,
        standard=standard,
        mastery=mastery,
        skills=skills,
        class_bands=bands,
        assumptions=tuple(_assumptions(answers, standard, skills)),
        warnings=tuple(_warnings(model, answers, mastery, skills)),
        skipped=answers.skipped,
        noted=answers.noted,
        answers=size,
        at=None if moment is None else moment.item(),
        _replay=replay,
    )


def _skills(
    replay: Replay, mastery: pl.DataFrame, bands: pl.DataFrame, size: int, lipschitz: float
) -> pl.DataFrame:
    latest = bands.unique("skill", keep="last").select("skill", "^recent_.*$", "band_on")
    channels = replay.channels.select(
        "guess",
        "slip",
        channel="source",
        noise_gain=1 / (1 - pl.col("guess") - pl.col("slip")).abs(),
        skill=replay.answers.skills,
    )
    skills = mastery.group_by("skill").agg(
        pl.len().alias("students"),
        pl.col("answers").sum(),
        (pl.col("right").sum() / pl.col("answers").sum()).alias("share_right"),
        pl.col("mastery").mean().alias("mean_mastery"),
        *_COUNT_VERDICTS,
    )
    skills = skills.join(latest, on="skill").join(channels, on="skill").sort("skill")
    skills = skills.with_columns(visit_rate=pl.col("answers") / size)
    terms = skills.select("guess", "slip", "visit_rate").rows()
    windows = {term: _paper_window(size, lipschitz, *term) for term in set(terms)}
    return skills.hstack(pl.DataFrame([windows[t] for t in terms], _WINDOW_SCHEMA, orient="row"))


def _paper_window(
    horizon: int, lipschitz: float, guess: float, slip: float, visit_rate: float
) -> tuple[int | None, float | None, str]:
    if abs(1 - guess - slip) < 1e-6:
        return None, None, "unidentifiable"
    assumptions = Assumptions(visit_rate=visit_rate, lipschitz=lipschitz, horizon=horizon)
    choice = choose_window(Channel.guess_slip(guess, slip), assumptions)
    return choice.window, choice.visits, choice.regime


def _assumptions(answers: Answers, standard: Standard, skills: pl.DataFrame) -> Iterator[str]:
    yield f"Columns used. {answers.columns}."
    sources = set(skills["channel"])
    meaning = "the chance of a right answer on the skill's average item"
    if sources != {"none"}:
        alike = skills.select("guess", "slip").n_unique() == 1
        values = "guess {:.3g} and slip {:.3g}".format(*skills.select("guess", "slip").row(0))
        meaning += f", corrected for {values if alike else 'its guess and slip'}"
    yield (
        f'Estimated: mastery is {meaning}. "Mastered" needs {standard.min_answers} or more answers '
        f"and a chance of {percent(standard.certainty)} that it is above {standard.threshold:g}. "
        f"Its likely range, from low to high, is a {percent(standard.interval)} model-based "
        "interval."
    )
    subject = "mastery" if sources == {"declared"} else "the chance of a right answer"
    if sources > {"declared"}:
        subject += " (mastery, where guess and slip are declared)"
    band = f"the band, from lower to upper, bounds {subject}, averaged over recent first attempts"
    if not answers.clock_kind:
        band += "; the class's band runs by attempt, and takes students to work independently"
    if standard.drift:
        unit = "unit of time" if answers.clock_kind else "answer"
        band += f"; a student's own band bounds it now, if it {standard.drift.describe(unit)}"
    yield f"Certified at {percent(standard.confidence)}, for each row at all times at once: {band}."
    if "estimated" in sources:
        yield "Guess and slip from pyBKT are estimates, so no certified column uses them."
    if answers.columns.sittings:
        yield "A student's answers in one sitting have no order; --sittings no keeps the file's."
    if answers.clock_kind:
        yield "The model uses the time since each skill was last practised."
    else:
        yield "There is no clock, so time away from a skill is not modelled."


def _warnings(
    model: LearnerModel, answers: Answers, mastery: pl.DataFrame, skills: pl.DataFrame
) -> Iterator[str]:
    gap, share = 1 - pl.col("guess") - pl.col("slip"), pl.col("share_right")
    # Hoeffding's inequality, at 1 in 1,000.
    margin = (3.45 / pl.col("answers")).sqrt()
    impossible = (share < pl.col("guess") - margin) | (share > 1 - pl.col("slip") + margin)
    lacking = (pl.col("channel") == "none") & (pl.col("channel") != "none").any()
    about_skills = {
        f"Nearly unidentifiable, as 1 − guess − slip is below {NEARLY_UNIDENTIFIABLE:g} and an "
        "answer says little about mastery": gap < NEARLY_UNIDENTIFIABLE,
        "Guess and slip add up to about 1 or more, so mastery is left as the chance of a right "
        "answer": gap < UNIDENTIFIABLE,
        "The share of right answers is below guess or above 1 − slip, so one of them is "
        "wrong": impossible & (gap > 0),
        "No guess and slip were given, so mastery is the chance of a right answer": lacking,
    }
    found = {text: skills.filter(test)["skill"] for text, test in about_skills.items()}
    unseen = "Not seen in fitting, so judged from the population's prior"
    found[unseen] = mastery.filter("new_skill")["skill"].unique().sort()
    yield from (f"{text}: {listing(names, 8)}." for text, names in found.items() if len(names))

    if (students := len(model.parameters.students)) < _FEW_STUDENTS and answers.columns.student:
        yield (
            f"The model was fitted on {counted(students, 'student')}, so it leans on "
            "typical weights, and can hardly tell a hard item from a weak student."
        )
    if answers.score.min() == answers.score.max():
        yield (
            f"Every answer scores {answers.score[0]:g}, so the log cannot tell students apart. "
            "Check that the export holds first attempts, right and wrong."
        )
    if "drift_exceeded" in mastery and (alarms := mastery["drift_exceeded"].sum()):
        yield (
            f"The answers contradict the declared drift or channel for {alarms:,} of the pairs of "
            "a student and a skill. Each is marked as having exceeded the drift."
        )
