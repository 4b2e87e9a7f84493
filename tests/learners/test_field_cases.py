"""Inputs of the kinds that break other tools."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from driftband import DriftbandError, SkippedRowsWarning, learners
from driftband.cli import main
from tests.learners.logs import classroom, classroom_model, plain, run_of

LEARNING = ("curve", "walk", "forgetting")


def test_names_are_plain_text_and_stay_distinct(tmp_path):
    skills = ["Area (basic)", "x^2", "a, b", "NA", "Area"]
    log = plain(*[(student, skill, 1) for student in ("007", "7") for skill in skills])
    log.write_csv(tmp_path / "log.csv")
    main(["learners", str(tmp_path / "log.csv"), "--out", str(tmp_path / "out.parquet")])
    for result in (learners.fit(log).mastery(log), pl.read_parquet(tmp_path / "out.parquet")):
        assert sorted(result.select("student", "skill").rows()) == sorted(log[:, :2].rows())


def test_what_fitting_never_saw_gets_the_prior_and_a_mark():
    model = classroom_model()
    questions = plain(
        (1, "skill 1", 1), (900, "skill 1", 1), (2, "skill 1", 777), (3, "algebra", 1),
        (901, "geometry", 5),
        columns=("student", "skill", "item"),
    )  # fmt: skip
    found = model.predict(questions)
    assert found["new_student"].to_list() == [False, True, False, False, True]
    assert found["new_skill"].to_list() == [False, False, False, True, True]
    assert found["new_item"].to_list() == [False, False, True, True, True]
    chances = found["p_correct"]
    assert (chances[0], chances[3]) == (chances[1], chances[4])
    first = classroom().unique(["student", "skill"], keep="first")["correct"].mean()
    assert chances[3] == pytest.approx(first, abs=0.12)
    known, new = (
        model.mastery(run_of([1], skill=name)).row(0, named=True) for name in ("skill 1", "x")
    )
    assert (known["new_skill"], new["new_skill"]) == (False, True)
    assert new["mastery_high"] - new["mastery_low"] > known["mastery_high"] - known["mastery_low"]


def test_three_spellings_of_an_answer_with_several_skills_agree():
    random = np.random.default_rng(0)
    joined = pl.DataFrame(
        {
            "order_id": range(300),
            "student": random.integers(12, size=300),
            "item": random.integers(9, size=300),
            "skill": random.choice(["A", "B", "A~~B", "C~~A"], 300),
            "correct": random.integers(2, size=300),
        }
    )
    parts = pl.col("skill").str.split("~~")
    wide = joined.with_columns(parts.list.get(1, null_on_oob=True).alias("skill#2"))
    wide = wide.with_columns(parts.list.first())
    long = joined.with_columns(parts).explode("skill").sort("skill")
    expected = learners.fit(joined)
    for log in (wide, long, joined.with_columns(parts)):
        model = learners.fit(log)
        assert_frame_equal(model.mastery(log), expected.mastery(joined))
        # No row of an answer learns its result from another.
        chances = model.predict(log).select("order_id", "p_correct").unique().sort("order_id")
        assert chances["p_correct"].equals(expected.predict(joined)["p_correct"])
        assert learners.backtest(log).answers == learners.analyse(log).answers == 300
    assert expected.mastery(joined)["answers"].sum() == len(long)


def test_blanks_and_hints_follow_a_rule_and_are_counted():
    log = pd.DataFrame(
        {
            "student": ["a"] * 8 + [None],
            "skill": ["x", np.nan, " ", "x", "x", "x", "x", "nan", "x"],
            "correct": ["correct", "1", "1", "hint", ".", None, "INCORRECT", "1", "1"],
        }
    )
    with pytest.warns(SkippedRowsWarning) as caught:
        learners.fit(log)
    (warning,) = caught
    assert warning.message.counts == {"no student": 1, "no skill": 3, "not graded": 2}
    analysis = learners.analyse(log)
    assert analysis.noted == {"hint asked first, counted as wrong": 1}
    assert analysis.mastery.select("skill", "answers", "right").rows() == [("x", 3, 1.0)]


def test_partial_credit_is_a_score():
    results = [classroom_model().mastery(run_of([score] * 8)) for score in (0, 0.5, 0.9, 1)]
    none, half, most, full = (result["mastery"].item() for result in results)
    assert none < half < most < full < most + 0.1
    assert results[2]["right"].item() == pytest.approx(7.2)


@pytest.mark.parametrize("learning", [*LEARNING, "alone"])
def test_ten_wrong_answers_end_mastery_and_one_slip_does_not(learning):
    log = run_of([1] * 40 + [0] * 10)
    model = learners.fit(log) if learning == "alone" else classroom_model(learning)
    history = model.history(log)
    assert history["verdict"].gather([39, 49]).to_list() == ["mastered", "declining"]
    before, after = history["mastery"][39:41]
    assert 0.7 < after < before


ANSWERS = st.tuples(st.integers(1, 5), st.integers(0, 90), st.floats(0, 500), st.floats(0, 1))


@settings(max_examples=60, deadline=None)
@given(st.sampled_from(LEARNING), st.lists(ANSWERS, min_size=1, max_size=40), st.integers(0, 60))
def test_no_answer_moves_mastery_against_itself(learning, answers, run):
    live, time = classroom_model(learning).live(), 0.0
    for skill, item, gap, score in answers + [(*answers[0][:3], 1)] * run:
        time += gap
        before = live.mastery("Ada", f"skill {skill}", at=time).mastery
        last = live.mastery("Ada", f"skill {skill}").mastery
        after = live.update("Ada", f"skill {skill}", round(score), item=item, time=time)
        kept = live.mastery("Ada", f"skill {skill}", at=time).mastery
        assert after == kept and (after >= before - 1e-6 if round(score) else after <= last + 1e-6)


def test_fitting_twice_gives_the_same_file(tmp_path):
    for name in "ab":
        learners.fit(classroom()).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("row", [0, 500, 1500])
def test_an_answer_changes_neither_its_own_prediction_nor_an_earlier_one(row):
    log, model = classroom(), classroom_model()
    changed = log.clone()
    changed[row, "correct"] = 1 - log[row, "correct"]
    before, after = (model.predict(table)["p_correct"] for table in (log, changed))
    assert before[: row + 1].equals(after[: row + 1])
    assert not before.equals(after)
    assert model.predict(log[: row + 1])["p_correct"].equals(before[: row + 1])


def test_numpy_integers_are_ids():
    log, model = classroom(), classroom_model()
    boxed = log.to_pandas()
    boxed["student"] = pd.Series(list(log["student"].to_numpy()), dtype=object)
    boxed["item"] = boxed["item"].astype(float)
    assert model.predict(boxed)["p_correct"].tolist() == model.predict(log)["p_correct"].to_list()
    live = model.live()
    live.update(np.int64(7), "skill 1", np.int8(1), item=np.int32(3))
    assert live.mastery(7, "skill 1").answers == live.mastery("7", "skill 1").answers == 1
    assert live.predict(7, "skill 1", item="3") == live.predict(7, "skill 1", item=np.int64(3))


@pytest.mark.parametrize("spell", [lambda day: day, str])
def test_dates_are_an_order_and_tied_ones_are_separate_answers(spell):
    days = [spell(date(2024, 1, 1) + timedelta(day)) for day in (2, 0, 1, 1)]
    log = plain(*[("a", "x", score) for score in (0.2, 0.4, 1, 1)]).with_columns(
        order_id=pl.Series(days)
    )
    assert learners.fit(log).history(log)["row"].to_list() == [1, 2, 3, 0]


def test_a_latin_1_file(tmp_path, capsys):
    rows = [f"{name},Équations du café,1\n" for name in ("Zoé", "François", "Hélène")] * 5
    (tmp_path / "log.csv").write_bytes(
        "".join(["student,skill,correct\n", *rows]).encode("latin-1")
    )
    main(["learners", str(tmp_path / "log.csv")])
    printed = capsys.readouterr().out
    assert "Équations du café" in printed and "François" in printed


def test_one_student():
    log = plain(*[("a", "easy", 1), ("a", "hard", 0)] * 12, ("a", "new", 1))
    analysis = learners.analyse(log)
    assert analysis.mastery["verdict"].to_list() == ["mastered", "not yet", "not enough evidence"]
    assert "fitted on 1 student," in analysis.warnings[0]
    with pytest.raises(DriftbandError, match="at least two"):
        learners.backtest(log)


@pytest.mark.parametrize(("score", "verdict"), [(1, "mastered"), (0, "not yet")])
def test_a_log_with_one_result_throughout(score, verdict):
    log = plain(*[(student, "x", score) for student in range(19) for _ in range(student + 1)])
    analysis = learners.analyse(log)
    assert analysis.mastery["verdict"].to_list() == ["not enough evidence"] * 2 + [verdict] * 17
    assert analysis.mastery["mastery"].is_between(0, 1, closed="none").all()
    assert any("cannot tell students apart" in warning for warning in analysis.warnings)
    assert np.isnan(learners.backtest(log).auc)


ROWS = st.tuples(
    st.sampled_from("ab"),
    st.sampled_from(["x", "y", "x~~y"]),
    st.sampled_from([0.0, 0.5, 1.0]),
    st.sampled_from([None, "p", "q"]),
    st.sampled_from([None, 0.0, 1.0, 1e12]),
)


@settings(max_examples=40, deadline=None)
@given(st.lists(ROWS, min_size=1, max_size=30), st.sampled_from([1, 40]))
def test_any_small_log_gets_finite_ordered_results(rows, repeats):
    log = plain(*rows * repeats, columns=("student", "skill", "correct", "item", "time"))
    analysis = learners.analyse(log)
    for judged in (analysis.mastery, analysis.history):
        low, mastery, high = judged["mastery_low"], judged["mastery"], judged["mastery_high"]
        assert ((low >= 0) & (low < mastery) & (mastery < high) & (high <= 1)).all()
    assert analysis.model.predict(log)["p_correct"].fill_null(-1).is_between(0, 1).all()


def test_a_single_answer():
    (row,) = learners.analyse(plain(("a", "x", 1))).mastery.rows(named=True)
    assert row["verdict"] == "not enough evidence"
    assert row["mastery_high"] - row["mastery_low"] > 0.4


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (plain(("a", "x", "."), ("a", None, "1")), "no skill: 1; not graded: 1"),
        (plain(("a", None, 1)), "no skill: 1"),
        (plain(("a", "x", 1)).clear(), "no rows"),
    ],
)
def test_nothing_gradable(log, cause):
    for entry in (learners.fit, learners.analyse, learners.backtest):
        with pytest.raises(DriftbandError, match=f"nothing gradable.*{cause}"):
            entry(log)
