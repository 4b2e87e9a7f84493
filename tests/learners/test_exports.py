"""Recognising columns, and reading each kind of export."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from driftband import DriftbandError, learners
from driftband.learners.columns import recognise
from tests.learners.logs import classroom, classroom_model, plain

STEPS = plain(
    ("s1", "P1", "a", "10/14/05 14:51", "correct", "add~~carry", "Single-KC", "sums"),
    ("s1", "P1", "b", "10/14/05 14:51", "hint", "add", "Single-KC", "sums"),
    ("s1", "P2", "a", "10/14/05 14:50", "incorrect", "add", "Single-KC", "sums"),
    ("s1", "P2", "done", ".", "correct", ".", "Single-KC", "sums"),
    columns=(
        "Anon Student Id", "Problem Name", "Step Name", "First Transaction Time", "First Attempt",
        "KC (Default)", "KC (Single-KC)", "KC (Coarse (v2))",
    ),
)  # fmt: skip
TRANSACTIONS = plain(
    ("s1", "P2", "a", "2005-10-14 14:50:00", "1", "INCORRECT", "add", "", None),
    ("s1", "P2", "a", "2005-10-14 14:50:30", "2", "HINT", "add", "", None),
    ("s1", "P1", "a", "2005-10-14 14:51:00", "1", "CORRECT", "add", "", "carry"),
    ("s1", "P1", "b", "2005-10-14 14:51:00", "1", "HINT", "add", "", None),
    ("s1", "P1", None, "2005-10-14 14:52:00", None, None, None, "", None),
    columns=(
        "Anon Student Id", "Problem Name", "Step Name", "Time", "Attempt At Step", "Outcome",
        "KC (Default)", "KC Category (Default)", "KC (Default).1",
    ),
)  # fmt: skip


def test_datashop_steps_and_transactions_agree():
    steps, transactions = learners.analyse(STEPS), learners.analyse(TRANSACTIONS)
    assert steps.history.select("skill", "item", "score").rows() == [
        ("add", "P2 / a", 0),
        ("add", "P1 / a", 1),
        ("carry", "P1 / a", 1),
        ("add", "P1 / b", 0),
    ]
    assert_frame_equal(steps.mastery, transactions.mastery)
    assert transactions.skipped == {"not a first attempt": 2}
    assert transactions.noted["hint asked first, counted as wrong"] == 1


def test_a_choice_of_skill_model():
    assert learners.analyse(STEPS, skill_model="coarse (v2)").skills["skill"].to_list() == ["sums"]
    assert recognise(STEPS.drop("KC (Default)").columns).skill == ("KC (Coarse (v2))",)
    with pytest.raises(DriftbandError, match=r"no skill model 'Fine'.*'Single-KC'"):
        learners.fit(STEPS, skill_model="Fine")


def test_a_saved_model_reads_an_export_with_more_skill_columns():
    model = learners.analyse(TRANSACTIONS.drop("KC (Default).1")).model
    assert learners.analyse(TRANSACTIONS, model=model).skills["skill"].to_list() == ["add", "carry"]


def test_assistments_rows_are_sorted_joined_and_named():
    log = plain(
        (30, 1, 9, 5, "Mean", 1),
        (10, 1, 8, 5, "Mean", 0),
        (10, 1, 8, 5, "Mean", 0),
        (10, 1, 8, 6, None, 0),
        (20, 1, 7, None, None, 1),
        columns=("order_id", "user_id", "problem_id", "skill_id", "skill_name", "correct"),
    )
    analysis = learners.analyse(log)
    assert analysis.history.select("skill", "item").rows() == [("6", 8), ("Mean", 8), ("Mean", 9)]
    assert analysis.skipped == {"no skill": 1, "repeats another row": 1}
    with pytest.warns(UserWarning, match="Skipped 2 rows"):
        chances = analysis.model.predict(log)["p_correct"]
    assert chances[1] == chances[2] == chances[3] and chances[4] is None


def test_assistments_scaffolds_are_left_out():
    rows = [
        (4 * n + step, 1, 4 * n + step, "Mean", step == 0, step > 0)
        for n in range(4)
        for step in range(4)
    ]
    columns = ("order_id", "user_id", "problem_id", "skill_name", "original", "correct")
    analysis = learners.analyse(plain(*rows, columns=columns).cast({"original": int}))
    assert analysis.mastery["verdict", "reason"].rows() == [("not yet", "0 of 4 right")]
    assert analysis.skipped == {"scaffolding question": 12}


@pytest.mark.parametrize(
    ("header", "cells"), [("skill_id", ["1_13", "13"]), ("tags", ["1;13", "13;1"])]
)
def test_numbered_skills_are_split_and_the_clock_is_found(header, cells):
    log = pl.DataFrame(
        {"studentId": 1, header: cells, "correct": [1, 0], "startTime": [1096470350, 1096470301]}
    )
    history = learners.analyse(log).history
    assert set(history["skill"]) == {"1", "13"} and history.filter(skill="13")[
        "score"
    ].to_list() == [0, 1]
    assert learners.analyse(log.rename({header: "skill"})).skills["skill"].to_list() == sorted(
        cells
    )


def test_joined_skill_ids_take_their_names():
    rows = (1, "1", "Mean", 1), (1, "13", "Mode", 1), (1, "1_13", "Mean", 0)
    found = learners.analyse(plain(*rows, columns=("user_id", "skill_id", "skill_name", "correct")))
    assert found.mastery["skill", "answers"].rows() == [("Mean", 2), ("Mode", 2)]


@pytest.mark.parametrize("export", [STEPS, TRANSACTIONS, STEPS.drop("First Transaction Time")])
def test_a_row_in_two_datashop_samples_counts_once(export):
    whole = pl.concat([export, export[:1]]).with_columns(Sample=pl.lit("All"))
    both = pl.concat([whole, whole[:3].with_columns(Sample=pl.lit("Some"))])
    found, expected = (learners.analyse(log.with_row_index("Row")) for log in (both, whole))
    assert_frame_equal(found.mastery, expected.mastery)
    assert found.skipped["also in another sample"] == 3


def test_an_order_id_that_merely_ties_loses_no_answer():
    log = classroom().drop("item", "time").with_columns(order_id=0)
    assert learners.analyse(log).answers == len(log)


def test_minus_one_is_no_response_only_beside_zeros():
    log = plain(("a", "x", 1), ("a", "x", -1), ("a", "x", 0))
    assert learners.analyse(log).skipped == {"not graded": 1}
    with pytest.raises(DriftbandError, match=r"Row 1 .*outside 0 to 1"):
        learners.fit(log.head(2))


@pytest.mark.parametrize(("result", "message"), [("7", "full marks"), ("maybe", "not a score")])
def test_a_bad_result_names_its_row(result, message):
    with pytest.raises(DriftbandError, match=f"Row 1 .*'{result}' in column 'correct'.*{message}"):
        learners.fit(plain(("a", "x", "1"), ("a", "x", result)))


def test_any_table_works_with_named_columns():
    log = classroom().rename({"student": "who", "skill": "what", "correct": "ok", "time": "when"})
    with pytest.raises(DriftbandError, match=r"holds the student.*--student.*'who'"):
        learners.fit(log)
    model = learners.fit(log, student="WHO", skill="what", correct="ok", time="when")
    assert_frame_equal(model.mastery(log), classroom_model().mastery(classroom()))


def test_a_misspelt_option_is_refused():
    for entry in (learners.fit, learners.analyse, learners.backtest):
        with pytest.raises(TypeError, match="'pupil'"):
            entry(classroom(), pupil="student")


def test_unseen_spaces_make_no_new_skill():
    log = plain(("a", "long division", 1), ("a ", " long\xa0division", 1))
    assert learners.analyse(log).mastery["answers"].to_list() == [2]
    assert learners.fit(log).live(log).mastery("a", "long\xa0division ").answers == 2


def test_a_recognised_column_can_be_refused():
    model = learners.fit(classroom(), item=False, time=False)
    assert model.items.is_empty() and model.clock_kind is None


def test_tied_and_absent_times_keep_the_file_order():
    times = [None, 5, None, 5, 1, 9]
    log = plain(
        *[("a", "x", 1, time) for time in times], columns=("student", "skill", "correct", "time")
    )
    analysis = learners.analyse(log)
    assert analysis.history["row"].to_list() == [0, 4, 1, 2, 3, 5]
    assert analysis.noted == {"no time, kept in file order": 2}
    assert analysis.history["mastery"].is_finite().all()


def test_a_constant_time_is_no_clock():
    log = classroom().with_columns(time=pl.lit(0))
    untimed = log.drop("time")
    assert_frame_equal(learners.fit(log).mastery(log), learners.fit(untimed).mastery(untimed))
