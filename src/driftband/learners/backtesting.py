"""Test the learner model on students that it was not fitted on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from driftband.core.checks import whole
from driftband.errors import DriftbandError
from driftband.learners.answers import Answers
from driftband.learners.logs import read_log
from driftband.learners.model import LearnerModel
from driftband.learners.standard import Standard

_BINS = 10


@dataclass(frozen=True, eq=False)
class Backtest:
    """How a model did on held-out students. Its tables are Polars tables.

    Attributes
    ----------
    auc, log_loss, calibration_error
        Of ``p_correct``, with each answer scored once. AUC counts a score of 0.5 or more as right,
        and is NaN unless both kinds occur. The calibration error is over 10 equal bins.
    calibration
        Each bin's ``answers``, and the ``predicted`` and ``observed`` shares of right ones.
    rules
        For each rule of mastery, among answers with a next one on the skill: the ``share`` after
        which it says "mastered", and how often the next is then wrong (``wrong_next``).
    mastered_after_three_wrong
        How often the verdict is "mastered" after three wrong answers in a row; NaN if none occur.
    verdicts
        Each held-out answer, as from `LearnerModel.history`, with its pair's ``next_score``.
    """

    students: int
    answers: int
    auc: float
    log_loss: float
    calibration_error: float
    calibration: pl.DataFrame
    rules: pl.DataFrame
    mastered_after_three_wrong: float
    verdicts: pl.DataFrame
    skipped: dict[str, int]
    noted: dict[str, int]

    def wrong_next(self, share: float) -> float:
        """How often the next answer is wrong if this `share`, highest in mastery, is "mastered"."""
        return _wrong_among_highest(self.verdicts.drop_nulls("next_score"), share)


def backtest(table: Any, *, test: Any = None, folds: int = 5, **options: Any) -> Backtest:
    """Fit on some students, and predict each answer of the others from their earlier ones.

    Parameters
    ----------
    test
        A table of other students. Without it, those of `table` are dealt in turn into `folds`
        groups, and each group is held out once.
    **options
        The columns of `fit`, and the options of `Standard`.

    Examples
    --------
    >>> from driftband import learners
    >>> learners.backtest(learners.simulate(students=60)).auc > 0.7
    True
    """
    standard, naming = Standard.split(options)
    answers = read_log(table, None, naming).graded()
    held = None if test is None else read_log(test, None, naming).graded()
    return backtest_answers(answers, held, folds, standard)


def backtest_answers(
    answers: Answers, held: Answers | None, folds: int, standard: Standard
) -> Backtest:
    """`backtest`, of graded answers."""
    if held is not None:
        return _summary([_held_out(answers, held, standard)], held)
    present, place = np.unique(answers.student, return_inverse=True)
    if len(present) < 2:
        raise DriftbandError("A backtest holds students out, so it needs at least two; this has 1.")
    folds = min(whole("folds", folds, least=2), len(present))
    masks = (place % folds == fold for fold in range(folds))
    parts = [_held_out(answers.take(~mask), answers.take(mask), standard) for mask in masks]
    return _summary(parts, answers)


def forecast_figures(scores: pl.Series, chances: pl.Series) -> dict[str, Any]:
    """`Backtest`'s ``auc``, ``log_loss``, ``calibration_error`` and ``calibration``."""
    table = pl.DataFrame({"score": scores, "chance": chances.clip(1e-12, 1 - 1e-12)})
    score, chance, right = pl.col("score"), pl.col("chance"), scores >= 0.5
    bins = table.group_by(bin=(chance * _BINS).floor() / _BINS)
    calibration = bins.agg(answers=pl.len(), predicted=chance.mean(), observed=score.mean())
    gaps = (pl.col("predicted") - pl.col("observed")).abs() * pl.col("answers")
    rights, wrongs = int(right.sum()), int((~right).sum())
    rank = _mean(table, chance.rank().filter(right)) if rights and wrongs else np.nan
    return {
        "auc": (rank - (rights + 1) / 2) / max(wrongs, 1),
        "log_loss": -_mean(table, score * chance.log() + (1 - score) * (1 - chance).log()),
        "calibration_error": calibration.select(gaps.sum()).item() / len(table),
        "calibration": calibration.sort("bin"),
    }


def _held_out(fitted: Answers, held: Answers, standard: Standard) -> pl.DataFrame:
    replay = LearnerModel.from_answers(fitted).replay(held, standard)
    history = replay.history()
    leads = held.row[np.append(True, ~held.more[:-1])]
    return history.with_columns(
        forecast=replay.forecasts()["p_correct"].gather(history["row"]),
        scored=pl.col("row").is_in(pl.Series(leads).implode()) & pl.col("row").is_first_distinct(),
    )


def _summary(parts: list[pl.DataFrame], answers: Answers) -> Backtest:
    pair, score = ("student", "skill"), pl.col("score")
    rights = (score >= 0.5).cast(pl.Int32).rolling_sum(3).over(pair)
    verdicts = pl.concat(parts).with_columns(
        next_score=score.shift(-1).over(pair), three_right=rights == 3, three_wrong=rights == 0
    )
    scored = verdicts.filter("scored")
    followed, mastered = verdicts.drop_nulls("next_score"), pl.col("verdict") == "mastered"
    rules = [
        (name, _mean(followed, says), 1 - _mean(followed.filter(says), pl.col("next_score")))
        for name, says in (
            ("driftband", mastered),
            ("three in a row", pl.col("three_right").fill_null(False)),
        )
    ]
    share = rules[1][1]
    rules.append(("driftband, at that share", share, _wrong_among_highest(followed, share)))
    return Backtest(
        students=verdicts["student"].n_unique(),
        answers=len(scored),
        **forecast_figures(scored["score"], scored["forecast"]),
        rules=pl.DataFrame(rules, ["rule", "share", "wrong_next"], orient="row").fill_nan(None),
        mastered_after_three_wrong=_mean(verdicts.filter("three_wrong"), mastered),
        verdicts=verdicts.drop("scored", "three_right", "three_wrong"),
        skipped=answers.skipped,
        noted=answers.noted,
    )


def _wrong_among_highest(followed: pl.DataFrame, share: float) -> float:
    if followed.is_empty():
        return np.nan
    highest = followed.sort("mastery", "p_correct", descending=True, maintain_order=True)
    return 1 - _mean(highest.head(round(share * len(followed))), pl.col("next_score"))


def _mean(table: pl.DataFrame, values: pl.Expr) -> float:
    return float(table.select(values.mean()).item()) if len(table) else np.nan
