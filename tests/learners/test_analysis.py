"""Guess and slip, certified bands, the class's tables, and the backtest."""

import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import driftband as db
from driftband import DriftbandError, learners
from driftband.core.meaning import meaning_of
from driftband.learners import certified
from tests.learners.logs import classroom, classroom_model, plain, run_of

PAIR = ["student", "skill"]
RECENT = ["recent_lower", "recent_upper", "recent_visits"]
PER_SKILL = pl.DataFrame(
    {
        "skill": [f"skill {n}" for n in (1, 2, 3, 4)],
        "guess": [0.1, 0.25, 0.5, 0],
        "slip": [0.1, 0, 0.25, 0],
    }
)


def analyse(**options):
    return learners.analyse(classroom(), model=classroom_model(), **options)


def first_attempts(log):
    return log.unique(["student", "item"], keep="first", maintain_order=True)


def test_guess_and_slip_pass_mastery_back_through_the_channel():
    direct, noisy = analyse().mastery, analyse(options=4, slip=0.1).mastery
    assert direct["mastery"].equals(direct["p_correct"]) and noisy["p_correct"].equals(
        direct["p_correct"]
    )
    np.testing.assert_allclose(noisy["mastery"], ((direct["mastery"] - 0.25) / 0.65).clip(0, 1))
    assert noisy["verdict"].equals(analyse(threshold=0.25 + 0.65 * 0.75).mastery["verdict"])
    assert (set(direct["band_on"]), set(noisy["band_on"])) == ({"right answer"}, {"mastery"})


def test_verdicts_follow_the_standard():
    judged = analyse(threshold=0.6, certainty=0.9, min_answers=5).mastery
    enough, chance, verdict = judged["answers"] >= 5, judged["p_mastered"], judged["verdict"]
    for verdicts, is_sure in (
        (["mastered"], chance >= 0.9),
        (["not yet", "declining"], chance <= 0.1),
    ):
        said = verdict.is_in(verdicts)
        assert (enough & is_sure).filter(said).all() and said.filter(enough & is_sure).mean() > 0.5
    assert (judged["questions_to_settle"] > 0).equals(verdict == "not enough evidence")
    assert judged["mastery"].is_between(judged["mastery_low"], judged["mastery_high"]).all()


@pytest.mark.parametrize("drift", [None, db.Drift(0.01)])
@pytest.mark.filterwarnings("ignore:Skipped")
def test_student_bands_are_the_cores(drift):
    is_first = pl.struct("student", "item").is_first_distinct()
    log = classroom().with_columns(pl.when(is_first).then("correct")).join(PER_SKILL, on="skill")
    tracked = db.track(
        log, signal="correct", by=PAIR, time="time", guess="guess", slip="slip", drift=drift
    )
    columns = PAIR + (["lower", "upper", "drift_exceeded"] if drift else RECENT)
    found = analyse(channel=PER_SKILL, drift=drift).mastery
    assert_frame_equal(
        found.select(columns), tracked.select(columns).sort(PAIR), check_dtypes=False
    )


def test_a_drift_per_day_needs_dates_and_widens_the_band_until_at():
    numbered = run_of([1] * 60).drop("item")
    log = numbered.with_columns(pl.col("time").cast(pl.Int32).cast(pl.Date))
    model, daily = learners.fit(log), db.Drift(0.001, per="1d")
    expected = (
        learners.fit(numbered).mastery(numbered, drift=db.Drift(0.001), at=159)["lower"].item()
    )
    assert model.mastery(log, drift=daily, at="1970-06-09")["lower"].item() == pytest.approx(
        expected
    )
    assert model.mastery(log, drift=daily)["lower"].item() == pytest.approx(expected + 0.1)
    with pytest.raises(DriftbandError, match="needs a unit of time"):
        model.mastery(log, drift=db.Drift(0.001))
    with pytest.raises(DriftbandError, match="times are plain numbers"):
        analyse(drift=daily)


def test_the_floor_certifies_masters_and_almost_never_a_guesser():
    random = np.random.default_rng(0)
    student = np.arange(600).repeat(40)
    knows = (student < 300) & (np.tile(np.arange(40), 600) >= 10)
    right = random.random(len(student)) < np.where(knows, 0.9, 0.25)
    log = pl.DataFrame({"student": student, "skill": "x", "correct": right})
    never_forgets = db.Drift(rise=math.inf, fall=0)
    above = learners.fit(log).mastery(log, options=4, slip=0.1, drift=never_forgets)["lower"] > 0
    assert above[:300].mean() > 0.95 and above[300:].mean() <= 0.05


@pytest.mark.parametrize("clock", [[], ["time"]])
def test_guessers_who_retry_until_right_are_not_certified(clock):
    tries = np.random.default_rng(0).integers(1, 5, 100 * 100)
    student, item = np.divmod(np.arange(len(tries)).repeat(tries), 100)
    log = pl.DataFrame({"student": student, "item": item, "skill": "x"}).with_columns(
        correct=pl.struct("student", "item").is_last_distinct(), time=pl.int_range(pl.len())
    )
    log = log.select("student", "item", "skill", "correct", *clock)
    found = learners.analyse(log, options=4, drift=db.Drift(rise=math.inf, fall=0))
    assert (found.mastery["lower"] > 0).mean() <= 0.05
    assert found.skills["recent_lower"].item() == 0 and found.skills["recent_upper"].item() < 0.1


def test_pybkts_estimates_shape_mastery_and_certify_nothing():
    rows = [
        (skill, param, "default", value)
        for skill, guess, slip in (
            ("skill 1", 0.2, 0.1),
            ("skill 2", 0.5, 0.3),
            ("skill 3", 0.7, 0.4),
        )
        for param, value in (("prior", 0.5), ("guesses", guess), ("slips", slip))
    ]
    index = ["skill", "param", "class"]
    params = plain(*rows, columns=[*index, "value"]).to_pandas().set_index(index)
    found, direct = analyse(channel=params), analyse()
    assert_frame_equal(found.mastery[[*RECENT, "band_on"]], direct.mastery[[*RECENT, "band_on"]])
    assert_frame_equal(found.class_bands, direct.class_bands)
    assert found.skills["channel"].to_list() == ["estimated"] * 3 + ["none"]
    changed = found.skills["mean_mastery"] != direct.skills["mean_mastery"]
    assert changed.to_list() == [True, True, False, False]
    assert found.warnings[0].startswith("Nearly unidentifiable")
    assert found.warnings[0].endswith(": 'skill 2', 'skill 3'.")
    assert any("pyBKT are estimates" in line for line in found.assumptions)


def test_pybkts_guess_and_slip_may_add_up_to_one():
    rows = ("skill 1", "guesses", 1.0), ("skill 1", "slips", 0.0)
    found = analyse(channel=plain(*rows, columns=["skill", "param", "value"]))
    assert found.mastery["mastery"].equals(analyse().mastery["mastery"])
    assert any("add up to about 1" in line for line in found.warnings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 80}, "write 0.8"),
        ({"certainty": 0.4}, "certainty must be above 0.5"),
        ({"guess": 0.5, "slip": 0.5}, "no information"),
        ({"guess": 0.2, "options": 4}, "either guess or options"),
        ({"options": 1}, "options must be a whole number from 2"),
        ({"drift": 0.01}, "must be a Drift"),
        ({"channel": db.Channel.guess_slip(0.2, 0.1)}, "give guess and slip"),
        ({"channel": PER_SKILL.head(3)}, "no row for the skills 'skill 4'"),
        ({"channel": PER_SKILL.with_columns(skill=pl.lit("a"))}, "'a' twice"),
        ({"channel": PER_SKILL.with_columns(slip=0.6)}, "for the skill 'skill 3'"),
        ({"channel": PER_SKILL.with_columns(slip=0.5)}, "'skill 3'.*no information"),
        ({"channel": PER_SKILL.with_columns(slip=None)}, "'skill 1'.*'slip' is missing"),
    ],
)
def test_a_bad_standard_is_refused(options, message):
    with pytest.raises(DriftbandError, match=message):
        analyse(**options)


def test_a_guess_that_the_answers_contradict_is_flagged():
    log = classroom().with_columns(correct=pl.col("correct") * (pl.col("item") % 3 == 0))
    assert any("one of them is wrong" in line for line in learners.analyse(log, options=2).warnings)
    assert not analyse(guess=0.1, slip=0.05).warnings


def test_class_bands_are_the_cores_thinned_and_hold_the_truth(monkeypatch):
    log = first_attempts(classroom())
    tracked = db.track(log, signal="correct", by="skill", time="time", history=True)
    monkeypatch.setattr(certified, "PIECE_SIZE", 1000)
    analysis = analyse()
    bands = analysis.class_bands
    assert bands["skill"].value_counts()["count"].is_between(100, 200).all()
    same = bands.select("skill", "time").join(tracked, on=["skill", "time"], maintain_order="left")
    assert_frame_equal(bands[RECENT], same[RECENT], check_dtypes=False)
    for skill, low, high, visits in analysis.skills.select("skill", *RECENT).rows():
        truth = log.filter(skill=skill)["truth"]
        assert len(truth) == bands.filter(skill=skill)["answers"][-1]
        assert low < truth.tail(visits).mean() < high < low + 0.35


def test_without_a_clock_the_class_is_followed_by_attempt():
    bands = learners.analyse(classroom().drop("time", "item")).class_bands.filter(skill="skill 1")
    assert bands["attempt"].to_list() == list(range(1, 20))
    assert bands["answers"][0] == 80 and bands["estimate"][-1] > bands["estimate"][0] + 0.2


def test_tables_over_time_carry_their_meaning():
    log, model, analysis = classroom(), classroom_model(), analyse()
    for history in (analysis.history, *map(model.history, (log, log.to_pandas(), log.to_arrow()))):
        meaning = meaning_of(history)
        assert (meaning.keys, meaning.time, meaning.band) == (tuple(PAIR), "attempt", "model")
    untimed = learners.analyse(log.drop("time"))
    for bands, time in ((analysis.class_bands, "time"), (untimed.class_bands, "attempt")):
        meaning = meaning_of(bands)
        assert (meaning.keys, meaning.time, meaning.band) == (("skill",), time, "recent")
        assert {time, meaning.estimate, meaning.visits} <= set(bands.columns)


def test_the_papers_window_uses_each_skills_visit_rate_and_channel():
    analysis, size = analyse(channel=PER_SKILL, lipschitz=2), len(classroom())
    for skill in analysis.skills.rows(named=True):
        rate = (classroom()["skill"] == skill["skill"]).mean()
        gain = 1 / (1 - skill["guess"] - skill["slip"])
        window = (gain**2 * 2 * size**2 * math.log(2 * size / 0.05) / (rate * 4)) ** (1 / 3)
        assert (skill["visit_rate"], skill["noise_gain"]) == pytest.approx((rate, gain))
        assert skill["paper_window"] == round(window)
    assert analysis.warnings[0].endswith(": 'skill 3'.")


def test_the_summaries_add_up():
    analysis = analyse()
    mastered = (analysis.mastery["verdict"] == "mastered").sum()
    assert analysis.skills["mastered"].sum() == analysis.students["mastered"].sum() == mastered > 0
    assert f"320 pairs of a student and a skill: {mastered} mastered" in analysis.summary
    assert len(analysis.history) == analysis.answers == analysis.students["answers"].sum()


def test_the_backtests_figures_match_a_direct_count():
    log = learners.simulate(students=300, seed=4)
    train, test = log.filter(pl.col("student") > 100), log.filter(pl.col("student") <= 100)
    result, model = learners.backtest(train, test=test), learners.fit(train)
    y, p = model.predict(test).select("correct", "p_correct").to_numpy().T
    pairs = y.sum() * (1 - y).sum()
    assert result.auc == pytest.approx(stats.mannwhitneyu(p[y == 1], p[y == 0]).statistic / pairs)
    assert result.log_loss == pytest.approx(-np.log(np.where(y, p, 1 - p)).mean())
    gaps = np.bincount((p * 10).astype(int), y - p)
    assert result.calibration_error == pytest.approx(np.abs(gaps).sum() / len(y))
    assert result.auc > 0.75 and result.calibration_error < 0.025

    runs = [scores for (scores,) in test.group_by(PAIR).agg("correct").select("correct").rows()]
    after_three = [s[i] for s in runs for i in range(3, len(s)) if s[i - 3 : i] == [1, 1, 1]]
    _, (_, share, wrong), (_, _, ours) = result.rules.rows()
    assert share == pytest.approx(len(after_three) / sum(len(s) - 1 for s in runs))
    assert ours == result.wrong_next(share) < wrong == pytest.approx(1 - np.mean(after_three))
    assert result.mastered_after_three_wrong <= 0.01


def test_a_backtest_finds_nothing_in_noise():
    random = np.random.default_rng(0)
    log = learners.simulate(students=60, items=400, seed=1)
    log = log.with_columns(correct=random.integers(2, size=len(log)))
    result = learners.backtest(log)
    assert (result.students, result.answers) == (60, len(log))
    assert result.auc == pytest.approx(0.5, abs=0.03)


def test_the_assumptions_state_the_standard_without_rounding():
    log = learners.simulate(students=5, skills=1)
    told = " ".join(learners.analyse(log, certainty=0.975, interval=0.995).assumptions)
    assert "a chance of 97.5%" in told and "a 99.5% model-based" in told
