"""Updates of one answer at a time."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from driftband import DriftbandError, learners
from tests.learners.logs import classroom, classroom_model


def awkward_log(dated):
    """With several skills, partial credit, missing items and times, and names that are new."""
    log, random = classroom("forgetting").head(900), np.random.default_rng(0)

    def sometimes(name, other):
        return pl.when(pl.Series(random.random(900) < 0.1)).then(other).otherwise(name).alias(name)

    if dated:
        days = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(day) for day in log["time"]]
        log = log.with_columns(time=pl.Series(days))
    log = log.with_columns(
        sometimes("skill", pl.col("skill") + "~~skill 2"), sometimes("time", None)
    )
    model = learners.fit(log.with_columns(sometimes("item", None)))
    changes = ("skill", pl.lit("new~~skill 1")), ("item", None), ("correct", 0.7)
    return model, log.with_columns(sometimes(*change) for change in changes)


@pytest.mark.parametrize(("dated", "known"), [(False, 0), (False, 400), (True, 400)])
def test_live_equals_batch(dated, known):
    model, log = awkward_log(dated)
    standard = {"guess": 0.1, "slip": 0.05}
    live, forecasts, afters = model.live(log.head(known) if known else None, **standard), [], []
    for student, skill, item, time, correct, _ in log.slice(known).rows():
        forecasts.append(live.predict(student, skill, item=item, time=time))
        afters.append(live.update(student, skill, correct, item=item, time=time))
    assert forecasts == model.predict(log)["p_correct"][known:].to_list()
    weakest = (
        model.history(log, **standard).group_by("row").agg(pl.col("mastery").min()).sort("row")
    )
    assert afters == weakest["mastery"][known:].to_list()
    for row in model.mastery(log, **standard).rows(named=True):
        judgement = asdict(live.mastery(row["student"], row["skill"]))
        assert judgement == {name: row[name] for name in judgement}


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("ns"), pl.Duration("ms")])
def test_live_goes_on_from_a_table_on_any_clock(dtype):
    days = pl.duration(days=pl.col("time").floor())
    times = days if dtype == pl.Duration else pl.date(2024, 1, 1) + days
    log = classroom("forgetting").with_columns(time=times.cast(dtype))
    model = learners.fit(log)
    live, forecasts = model.live(log[:-30]), []
    for student, skill, item, time, correct, _ in log[-30:].rows():
        forecasts.append(live.predict(student, skill, item=item, time=time))
        live.update(student, skill, correct, item=item, time=time)
    assert model.clock_kind == "dates"
    assert forecasts == model.predict(log)["p_correct"][-30:].to_list()


def test_right_to_master_is_the_run_that_reaches_mastery():
    live = learners.fit(classroom(), item=False, time=False).live()
    for score in (0, 0, 1):
        live.update("Ada", "skill 2", score)
    needed = live.mastery("Ada", "skill 2").right_to_master
    assert needed > 1
    for left in reversed(range(needed)):
        live.update("Ada", "skill 2", 1)
        judgement = live.mastery("Ada", "skill 2")
        assert (judgement.right_to_master, judgement.verdict == "mastered") == (left, left == 0)


def test_asking_changes_nothing_and_a_refused_answer_is_not_taken():
    live = classroom_model().live()
    assert live.mastery("Ada", "skill 1").verdict == "not enough evidence"
    live.update("Ada", "skill 1", 1, time=5)
    before = live.mastery("Ada", "skill 1")
    live.predict("Ada", "skill 1", item=3, time=99)
    refusals = {
        "score from 0 to 1, not 2": lambda: live.update("Ada", "skill 1", 2),
        "score from 0 to 1, not 'yes'": lambda: live.update("Ada", "skill 1", "yes"),
        "before the last answer": lambda: live.mastery("Ada", "skill 1", at=4),
        "must be a number": lambda: live.update("Ada", "skill 1", 1, time=datetime(2024, 1, 1)),
        "a finite number": lambda: live.update("Ada", "skill 1", 1, time=np.nan),
        "needs a student": lambda: live.update(None, "skill 1", 1),
        "needs 1 to 256 skills": lambda: live.update("Ada", " ", 1),
        "one skill at a time": lambda: live.mastery("Ada", ["skill 1", "skill 2"]),
    }
    for message, call in refusals.items():
        with pytest.raises(DriftbandError, match=message):
            call()
    assert live.mastery("Ada", "skill 1") == before
    assert live.update("Ada", "skill 1", 1, time=6) > before.mastery


def test_threads_may_share_it():
    live, alone = classroom_model().live(), classroom_model().live()

    def work(target, student):
        for item in range(1500):
            target.predict(student, "skill 1")
            target.update(student, "skill 1", item % (student + 2) > 0, item=item)
        return target.mastery(student, "skill 1")

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(work, [live] * 4, range(4)))
    assert found == [work(alone, student) for student in range(4)]
