"""Mastery as a posterior, and verdicts that the answers can defend."""

from datetime import date, datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit, logit

from driftband import learners
from tests.learners import reference
from tests.learners.logs import classroom, classroom_model, run_of, steady

PAIR = ["student", "skill"]
UNSURE = "not enough evidence"
SHORT = ["not yet", "stuck"]


@cache
def class_model(name):
    """Classes whose priors pull in different ways."""
    levels = {"weak": [0.1, 0.3], "strong": [0.93, 0.99], "mixed": [0.6, 0.9]}
    return learners.fit(steady(levels[name] * 30, 30)) if name in levels else classroom_model(name)


def judged(model, record):
    log = run_of(list(map(int, record))).drop("time").with_columns(item=None)
    return model.mastery(log).row(0, named=True)


@pytest.mark.parametrize("learning", ["curve", "walk"])
def test_the_posterior_matches_the_slow_reference(learning):
    model, random = classroom_model(learning), np.random.default_rng(0)
    for scores in ([1] * 20, [0] * 9 + [1] * 9, random.choice([0, 0.4, 1], 20), [1]):
        log = run_of(scores).drop("time")
        weights = reference.posterior(model, "skill 1", log["item", "correct"].rows())
        edges, below = np.append(reference.GRID - 0.11, 5.95), np.append(0, weights.cumsum())
        found = model.mastery(log).row(0, named=True)
        assert found["mastery"] == pytest.approx(weights @ expit(reference.GRID), abs=1e-4)
        assert found["p_mastered"] == pytest.approx(
            1 - np.interp(logit(0.75), edges, below), abs=1e-4
        )
        low, high = expit(np.interp([0.05, 0.95], below, edges))
        if high > 0.98:
            low, high = expit(np.interp(0.075, below, edges)), 1
        assert (found["mastery_low"], found["mastery_high"]) == pytest.approx((low, high), abs=1e-4)


@pytest.mark.parametrize("name", ["weak", "strong", "mixed", "curve"])
def test_verdicts_that_the_answers_can_defend(name):
    allowed = {
        "1011011111": {"mastered", UNSURE},
        "000000011": {"not yet", UNSURE},
        "001": {"not yet", UNSURE},
        "110": {UNSURE},
        "111": {"mastered", UNSURE},
        "1" * 15: {"mastered"},
        "1" * 60 + "0": {"mastered"},
        "1" * 15 + "100": {UNSURE, "declining"},
        "000000": {"not yet"},
        "0" * 6 + "1" * 12: {"mastered"},
    }
    for record, verdicts in allowed.items():
        assert judged(class_model(name), record)["verdict"] in verdicts, record
    assert judged(class_model(name), "000000")["mastery"] < 0.3


def test_every_verdict_in_a_class_is_borne_out_by_its_answers():
    history = classroom_model("walk").history(classroom("walk"))
    last = {n: pl.col("score").rolling_mean(n, min_samples=1).over(PAIR) for n in (3, 5, 10, 999)}
    history = history.with_columns(
        three=last[3],
        best=pl.max_horizontal(last[5], last[10], last[999]),
        worst=pl.min_horizontal(last[5], last[10], last[999]),
    )
    mastered, short = history.filter(verdict="mastered"), history.filter(verdict="not yet")
    assert len(mastered) > 10 and len(short) > 50
    assert mastered["three"].min() > 0.5 and mastered["best"].min() >= 0.75
    assert short["worst"].max() < 0.75


def test_reasons_cite_the_answers():
    model = class_model("mixed")
    reasons = {
        "1": (UNSURE, "only 1 answer so far"),
        "110": (UNSURE, "2 of 3 right: too few to be sure"),
        "000100": ("not yet", "1 of 6 right"),
        "1" * 7: ("mastered", "7 of 7 right"),
        "0000" + "1" * 12: ("mastered", "10 of the last 10 right"),
        "1" * 40 + "010": (UNSURE, "was doing well, but only 1 of the last 3 right"),
        "1" * 12 + "0" * 6: ("declining", "had mastered it, but now 0 of the last 5 right"),
        "10" * 15: ("stuck", "much practice with no progress: 15 of 30 right"),
    }
    for record, expected in reasons.items():
        found = judged(model, record)
        assert (found["verdict"], found["reason"]) == expected
    carried = judged(class_model("strong"), "101111")
    assert carried["p_mastered"] > 0.8 and carried["verdict"] == UNSURE
    assert carried["reason"] == "5 of 6 right: promising, but it needs a longer run"


def test_a_student_who_is_improving_is_not_stuck():
    for record in ("0" * 18 + "101101", "10" * 15 + "0011110"):
        assert judged(class_model("mixed"), record)["verdict"] in ("not yet", UNSURE)


def test_steady_students_settle():
    model = class_model("mixed")
    weak, strong = map(model.history, (steady([0.6] * 200, 300, 1), steady([0.9] * 1500, 100, 1)))
    for attempt, share in ((100, 0.93), (300, 0.96)):
        assert weak.filter(attempt=attempt)["verdict"].is_in(SHORT).mean() >= share
    assert weak.filter(pl.col("attempt") <= 30, verdict="mastered")["student"].n_unique() <= 34
    assert (strong.filter(attempt=100)["verdict"] == "mastered").mean() >= 0.97
    assert (
        strong.filter(verdict="mastered").unique("student", keep="first")["attempt"].median() <= 9
    )
    width = pl.col("mastery_high") - pl.col("mastery_low")
    early, late = (weak.filter(attempt=n).select(width.median()).item() for n in (20, 300))
    assert late < early / 2


def test_other_skills_set_the_start_and_then_change_nothing():
    model, own = classroom_model(), run_of([1, 0, 1, 1, 0, 1])

    def beside(score, first_day):
        other = run_of([score] * 12, skill="skill 2").with_columns(pl.col("time") / 4 + first_day)
        return model.history(pl.concat([own, other])).filter(skill="skill 1")["mastery"]

    alone = model.history(own)["mastery"]
    assert beside(0, 0.1).equals(alone) and beside(1, 9).equals(alone)
    assert beside(0, -5)[0] + 0.05 < alone[0] < beside(1, -5)[0] - 0.05


def test_the_table_is_the_end_of_the_history():
    analysis = learners.analyse(classroom(), model=classroom_model())
    columns = [*PAIR, "mastery", "verdict", "reason", "mastery_low", "mastery_high"]
    ends = analysis.history.unique(PAIR, keep="last").sort(PAIR)
    assert_frame_equal(ends[columns], analysis.mastery[columns], check_exact=True)


def test_opening_misses_are_calibrated_where_some_students_know_nothing():
    log = steady([0.1, 0.55, 0.7, 0.8, 0.9] * 120, 12)
    history = learners.fit(log).history(log)
    history = history.with_columns(following=pl.col("score").shift(-1).over(PAIR))
    missed = history.filter(pl.col("attempt") >= 5, pl.col("score").cum_sum().over(PAIR) == 0)
    assert missed["mastery"].mean() == pytest.approx(missed["following"].mean(), abs=0.05)


@pytest.mark.parametrize("name", ["strong", "curve"])
@pytest.mark.parametrize("times", [5, 30])
def test_retries_of_one_item_are_weak_evidence(name, times):
    model = learners.fit(classroom()) if name == "curve" else None
    log = run_of([1] * times).drop("time")
    same, fresh = (
        learners.analyse(log.with_columns(item=item), model=model).mastery.row(0, named=True)
        for item in (1, pl.int_range(pl.len()) + 1)
    )
    assert same["verdict"] == UNSURE and "retries" in same["reason"]
    assert 1 - same["p_mastered"] > 1.3 * (1 - fresh["p_mastered"])


def test_forgetting_goes_on_past_the_gaps_in_the_log():
    log = steady([0.95, 0.3] * 20, 20)
    log = log.with_columns(time=datetime(2024, 1, 1) + pl.duration(minutes=pl.int_range(pl.len())))
    model = learners.fit(log)
    now, soon, year, decade = (
        model.mastery(log, at=day)
        for day in (None, *(date(2024, 1, 9) + timedelta(d) for d in (0, 400, 3650)))
    )
    assert now["verdict"].equals(soon["verdict"]) and (now["verdict"] == "mastered").sum() > 15
    assert (decade["mastery"] < year["mastery"]).all() and (year["mastery"] < now["mastery"]).all()
    lapsed = decade.filter(now["verdict"] == "mastered")
    assert set(lapsed["verdict"]) == {UNSURE} and "not practised" in lapsed["reason"][0]


def test_a_clock_that_only_counts_answers_changes_no_verdict():
    log = steady([0.6, 0.9] * 20, 60)
    timed = log.with_columns(time=pl.int_range(pl.len()).over("student"))
    assert (
        learners.analyse(timed).mastery["verdict"].equals(learners.analyse(log).mastery["verdict"])
    )


def test_questions_to_settle_is_within_a_third_of_the_median_wait():
    log = steady(np.linspace(0.5, 0.95, 60), 70, seed=2)
    live, settle = learners.fit(log).live(), []
    for student, skill, correct in log.rows():
        live.update(student, skill, correct)
        settle.append(live.mastery(student, skill).questions_to_settle)
    attempt = pl.int_range(pl.len())
    settled_at = pl.when(pl.col("settle") == 0).then(attempt).backward_fill()
    waits = log.with_columns(settle=pl.Series(settle)).with_columns(
        wait=(settled_at.fill_null(999) - attempt).over(PAIR), turn=attempt.over(PAIR)
    )
    for least, most in ((1, 2), (3, 7), (8, 40)):
        group = waits.filter(pl.col("settle").is_between(least, most), pl.col("turn") < 45)
        assert 2 / 3 <= group["settle"].median() / group["wait"].median() <= 4 / 3
