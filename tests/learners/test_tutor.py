"""A live tutor: day one, restarts, late answers, refits and advice."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from driftband import DriftbandError, learners
from driftband.tables import archive
from tests.learners.logs import classroom, classroom_model

START = datetime(2024, 1, 1, tzinfo=UTC)


def fed(live, log):
    for student, skill, item, time, correct, _ in log.rows():
        live.update(student, skill, correct, item=item, time=time)
    return live


def everything(live, log):
    pairs = sorted(set(log["student", "skill"].rows()))
    pairs = [(student, skill.split("~~")[0]) for student, skill in pairs]
    return [(live.mastery(*pair), live.predict(*pair, item=3)) for pair in pairs]


def lessons(dated):
    log = classroom().filter(pl.col("student") <= 6).unique("time", maintain_order=True)
    log = log.with_columns(
        skill=pl.when(pl.col("item") % 9 == 0).then(pl.col("skill") + "~~x").otherwise("skill")
    )
    days = [START + timedelta(day) for day in log["time"]]
    return log.with_columns(time=pl.Series(days)) if dated else log


@pytest.mark.parametrize("dated", [False, True])
def test_a_tutor_starts_with_no_log_is_restored_and_moves_to_a_fitted_model(tmp_path, dated):
    log, standard = lessons(dated), {"threshold": 0.7, "options": 4}
    learners.start(**standard).save(tmp_path / "tutor")
    fed(learners.LiveLearners.load(tmp_path / "tutor"), log[:100]).save(tmp_path / "tutor")
    live = fed(learners.LiveLearners.load(tmp_path / "tutor"), log[100:])
    assert everything(live, log) == everything(fed(learners.start(**standard), log), log)

    own = log.drop("truth").cast({"student": pl.String, "item": pl.String, "correct": float})
    assert_frame_equal(
        live.log.drop("sitting"), own.sort("student", maintain_order=True), check_column_order=False
    )
    model = learners.fit(live.log)
    live.move_to(model)
    assert everything(live, log) == everything(fed(model.live(**standard), log), log)
    assert not live.mastery(1, "skill 1").new_skill


@pytest.mark.parametrize("known", [0, 120])
def test_late_answers_give_what_answers_in_order_give(known):
    log, model = lessons(False), classroom_model()
    shuffled = log.sample(fraction=1, shuffle=True, seed=0)
    live = fed(model.live(shuffled[:known] if known else None), shuffled[known:])
    in_order = fed(model.live(), log)
    assert everything(live, log) == everything(in_order, log)
    assert_frame_equal(live.log, in_order.log)


def test_a_model_on_another_clock_is_refused_and_nothing_is_lost():
    live = fed(learners.start(), lessons(True))
    before = everything(live, lessons(True))
    with pytest.raises(DriftbandError, match="clock of numbers"):
        live.move_to(classroom_model())
    assert everything(live, lessons(True)) == before


def test_a_saved_tutor_whose_parts_do_not_fit_is_refused(tmp_path):
    fed(learners.start(), lessons(False)).save(tmp_path / "tutor")
    saved = archive.load(tmp_path / "tutor", kind="live tutor", version=1)
    saved.tables["log"] = saved.tables["log"].drop("correct")
    archive.save(tmp_path / "tutor", kind="live tutor", **vars(saved))
    with pytest.raises(DriftbandError, match="is damaged"):
        learners.LiveLearners.load(tmp_path / "tutor")


def test_the_next_skill():
    live = learners.start()
    records = {
        "done": "1" * 9,
        "stuck": "10" * 15,
        "far": "000",
        "near": "011",
        "lost": "1" * 9 + "0" * 5,
    }
    for skill, record in records.items():
        for score in record:
            live.update("Ada", skill, int(score))
    left, order = ["new", *records], []
    while skill := live.next_skill("Ada", among=left):
        order.append(skill)
        left.remove(skill)
    assert order == ["lost", "near", "far", "new", "stuck"]
    assert live.next_skill("Ada") == "lost"
    with pytest.raises(DriftbandError, match="no skill to choose"):
        live.next_skill("Bo")


def test_the_next_question_is_new_and_nearest_the_target():
    live = classroom_model().live()
    for target in (0.3, 0.9, 0.9):
        unmet = [str(item) for item in range(1, 21) if str(item) not in live.log["item"]]
        gaps = [abs(live.predict("Ada", "skill 1", item=item) - target) for item in unmet]
        item = live.next_item("Ada", "skill 1", target=target)
        assert item == unmet[np.argmin(gaps)]
        live.update("Ada", "skill 1", 1, item=item)
    assert live.next_item("Ada", "skill 1", among=[int(item), 777]) == 777
    with pytest.raises(DriftbandError, match="among="):
        live.next_item("Ada", "algebra")


def test_a_review_is_due_when_mastery_lapses():
    live = learners.start()
    for skill, record in {"firm": "1" * 30, "fresh": "1" * 6, "weak": "00"}.items():
        for score in record:
            live.update("Ada", skill, int(score), time=START)
    firm, fresh, weak, new = (live.review_at("Ada", s) for s in ("firm", "fresh", "weak", "new"))
    assert firm > fresh > weak == START and new is None
    before, after = (live.mastery("Ada", "firm", at=firm + timedelta(hours=h)) for h in (-1, 1))
    assert (before.verdict, after.verdict) == ("mastered", "not enough evidence")
    assert live.next_skill("Ada", among=["weak", "firm"], at=firm + timedelta(1)) == "firm"
