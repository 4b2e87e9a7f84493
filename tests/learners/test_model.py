"""The fitted model: its numbers, its tables, and its saved form."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import optimize, special

from driftband import DriftbandError, learners
from driftband.learners import events
from driftband.learners.regression import Context, Regression, Shared
from driftband.tables import archive
from tests.learners.logs import classroom, classroom_model, run_of

SAVED = Path(__file__).with_name("model_version_1.driftband")


def test_the_regression_finds_the_bounded_optimum():
    random = np.random.default_rng(0)
    x = np.c_[np.ones(3000), random.normal(size=(3000, 7))].astype(np.float32)
    level = random.integers(1, 13, 3000).astype(np.int32)
    truth = x[:, 1] - x[:, 2] + random.normal(size=13)[level] * (1 + x[:, 1] / 2)
    y = random.random(3000) < special.expit(truth)
    floors = np.array([-np.inf, 0, 0])
    shared, context = (
        Shared(np.zeros(3), np.full(3, 0.1), np.full(3, 30.0), floors),
        Context(13, [20] * 3),
    )
    regression = Regression(x, y, np.zeros(3000))
    for _ in range(60):
        regression.step_shared(shared)
        regression.step_context(context, level, x)

    def loss(w):
        logit = ((w[:3] + w[3:].reshape(12, 3)[level - 1]) * x[:, :3]).sum(axis=1)
        prior = 15 * ((w[:3] - 0.1) ** 2).sum() + 10 * (w[3:] ** 2).sum()
        return (np.logaddexp(0, logit) - y * logit).sum() + prior

    bounds = [(floor, None) for floor in floors] + [(None, None)] * 36
    best = optimize.minimize(loss, np.zeros(39), bounds=bounds, tol=1e-12).x
    assert shared.weights[2] == 0
    np.testing.assert_allclose(np.r_[shared.weights, context.weights[1:].ravel()], best, atol=3e-3)


@pytest.mark.parametrize("learning", ["curve", "walk", "forgetting"])
def test_the_interval_covers_and_is_narrow(learning):
    log = learners.simulate(students=250, skills=6, answers=15, learning=learning, seed=5)
    truth = log.group_by("student", "skill").agg(pl.col("truth").last())
    judged = learners.fit(log).mastery(log).join(truth, on=["student", "skill"])
    assert (
        0.85
        < judged["truth"].is_between(judged["mastery_low"], judged["mastery_high"]).mean()
        < 0.95
    )
    assert (judged["mastery_high"] - judged["mastery_low"]).mean() < 0.5


def test_item_difficulty_and_learning_curves_are_recovered():
    log = learners.simulate(students=400, skills=2, seed=2)
    model = learners.fit(log)
    shortfall = log.group_by("item").agg(short=(pl.col("truth") - pl.col("correct")).mean())
    items = model.items.with_columns(pl.col("item").cast(pl.Int64)).join(shortfall, on="item")
    assert np.corrcoef(items["difficulty"], items["short"])[0, 1] > 0.95
    assert np.average(items["difficulty"], weights=items["answers"]) == pytest.approx(0, abs=1e-9)
    attempt = pl.int_range(1, pl.len() + 1).over("student", "skill")
    truth = log.group_by("skill", attempt=attempt).agg(pl.col("truth").mean())
    curves = model.learning_curves(15).join(truth, on=["skill", "attempt"])
    assert len(curves) == 30 and (curves["p_correct"] - curves["truth"]).abs().max() < 0.08
    assert model.skills["start"].to_list() == model.learning_curves(1)["p_correct"].to_list()


def test_an_items_range_holds_its_true_difficulty():
    random = np.random.default_rng(0)
    truth, (student, item) = random.normal(0, 0.8, 200), np.divmod(np.arange(40 * 200), 200)
    right = random.logistic(size=len(item)) < 0.7 - (truth - truth.mean())[item]
    log = pl.DataFrame({"student": student, "item": item, "correct": right})
    items = learners.fit(log.sample(fraction=1, shuffle=True, seed=0)).items
    held = pl.lit((truth - truth.mean())[items["item"].cast(int)])
    assert (
        0.84
        < items.select(held.is_between("difficulty_low", "difficulty_high").mean()).item()
        < 0.96
    )


def test_time_away_lowers_the_forecast_and_mastery_where_students_forget():
    model = learners.fit(learners.simulate(students=300, learning="forgetting", answers=8))
    log = run_of([1, 0, 1, 1, 1])
    soon, late = (model.live(log).predict(999, "skill 1", time=day) for day in (4.1, 60))
    assert late < soon - 0.03
    now, at_once, later = (model.mastery(log, at=day)["mastery"].item() for day in (None, 4, 60))
    assert now == at_once > later + 0.02
    with pytest.raises(DriftbandError, match="before some of the answers"):
        model.mastery(log, at=2)
    with pytest.raises(DriftbandError, match="no time on this log's clock"):
        model.mastery(log, at="2024-01-31")


def test_the_unit_of_time_changes_nothing():
    log, start = classroom(), datetime(2024, 1, 1)
    dated = log.with_columns(time=pl.Series([start + timedelta(day) for day in log["time"]]))
    expected = classroom_model().predict(log)["p_correct"]
    np.testing.assert_allclose(learners.fit(dated).predict(dated)["p_correct"], expected, atol=1e-4)
    with pytest.raises(DriftbandError, match="fitted on a clock of numbers"):
        classroom_model().predict(dated)


def test_with_a_clock_the_order_of_rows_changes_nothing():
    log = classroom().unique(["student", "time"], maintain_order=True)
    shuffled = log.sample(fraction=1, shuffle=True, seed=0)
    assert_frame_equal(learners.fit(shuffled).mastery(shuffled), learners.fit(log).mastery(log))


def test_pieces_change_no_result_and_further_pieces_improve_the_fit(monkeypatch):
    log = learners.simulate(students=600, items=150, seed=3)
    train, test = log.filter(pl.col("student") > 100), log.filter(pl.col("student") <= 100)
    model = learners.fit(train)
    expected = [read(test) for read in (model.predict, model.mastery, model.history)]
    whole = learners.backtest(train, test=test).log_loss
    first_piece = learners.backtest(train.filter(pl.col("student") % 13 == 10), test=test).log_loss
    monkeypatch.setattr(events, "PIECE_SIZE", 3000)
    for read, table in zip((model.predict, model.mastery, model.history), expected, strict=True):
        assert_frame_equal(read(test), table)
    in_pieces = learners.backtest(train, test=test).log_loss
    assert in_pieces - whole < (first_piece - whole) / 2


def test_results_come_in_the_callers_kind_of_table():
    log, model = classroom().head(50), classroom_model()
    frame = log.to_pandas().set_index(np.arange(50)[::-1] * 3)
    untouched = frame.copy()
    predicted = model.predict(frame)
    assert frame.equals(untouched) and predicted[frame.columns].equals(frame)
    assert predicted["p_correct"].tolist() == model.predict(log)["p_correct"].to_list()
    assert model.mastery(frame)["verdict"].tolist() == model.mastery(log)["verdict"].to_list()
    assert model.predict(log.to_arrow()).num_rows == 50
    assert model.predict(log.clear())["p_correct"].is_empty()
    assert_frame_equal(model.predict(model.predict(log)), model.predict(log))


def test_a_row_without_a_result_is_predicted_and_teaches_nothing():
    model, asked = classroom_model(), run_of([1, np.nan, 0])
    chances = model.predict(asked)["p_correct"]
    assert chances.gather([0, 2]).equals(model.predict(asked.drop_nans())["p_correct"])
    assert chances[1] == model.predict(run_of([1, 1]))["p_correct"][1]


def test_a_saved_model_gives_the_same_results(tmp_path):
    log, model = classroom(), classroom_model()
    model.save(tmp_path / "model")
    loaded = learners.load(tmp_path / "model")
    assert loaded.columns == model.columns
    assert_frame_equal(loaded.predict(log), model.predict(log), check_exact=True)
    assert_frame_equal(loaded.mastery(log), model.mastery(log), check_exact=True)


def test_the_first_saved_format_keeps_its_meaning(tmp_path):
    model, log = learners.load(SAVED), run_of([0, 1, 1, 0.5, 1])
    assert model.predict(log)["p_correct"][-1] == pytest.approx(0.810117, abs=1e-6)
    assert model.mastery(log)["mastery"].item() == pytest.approx(0.70, abs=0.06)
    model.save(tmp_path / "again")
    assert_frame_equal(learners.load(tmp_path / "again").predict(log), model.predict(log))
    assert (model.items["difficulty_low"] < model.items["difficulty_high"]).all()


def test_a_file_whose_parts_do_not_fit_is_refused(tmp_path):
    saved = archive.load(SAVED, kind="learner model", version=1)
    saved.arrays["weights"] = saved.arrays["weights"][:3]
    archive.save(tmp_path / "model", kind="learner model", **vars(saved))
    with pytest.raises(DriftbandError, match="is damaged"):
        learners.load(tmp_path / "model")
