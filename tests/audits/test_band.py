"""The certified band with audits: its arithmetic, its proof's lemma, its coverage and its width."""

import itertools

import numpy as np
import polars as pl
import pytest

import driftband as db
from benchmarks import audit_logs
from tests.audits import reference
from tests.audits.logs import judged, three_classes

AUDITED = {"signal": "judge", "truth": "human", "time": "day"}
COUNTED = AUDITED | {"by": "run", "count": "count", "history": True}
LEANINGS = (0.1, 0.9)


def first_windows(log, **options):
    """The recent bands that are on all the rows so far, and their days."""
    found = db.track(log, **AUDITED, history=True, **options)
    found = found.filter(pl.col("recent_visits") == pl.col("visits"))
    return (
        found["day"].to_numpy(),
        found["recent_lower"].to_numpy(),
        found["recent_upper"].to_numpy(),
    )


def slow_band(log, chances, risk=0.05 / 2 * 0.3):
    columns = (log[name].to_numpy() for name in ("day", "judge", "human"))
    return reference.band(*columns, chances, LEANINGS, risk)


@pytest.mark.parametrize("chances", [(0.1, 0.1), (0.05, 1.0), (0.0, 0.5), None])
def test_the_band_is_that_of_the_proof(chances):
    log = judged([0.3] * 6, chances=chances or (0.2, 0.3))
    days, lower, upper = first_windows(log, audit_rate=chances and "chance")
    stated = chances and log["chance"].to_numpy()
    # The kernel's logarithm of a share errs outward by up to 0.06.
    tight, loose = (slow_band(log, stated, 0.0075 * factor) for factor in (1, np.exp(-0.07)))
    assert len(days) >= 4
    assert (loose[0][days] - 1e-4 <= lower).all() and (lower <= tight[0][days]).all()
    assert (tight[1][days] <= upper).all() and (upper <= loose[1][days] + 1e-4).all()


def test_unequal_chances_within_a_signal_cost_little_and_never_narrow_the_band():
    random = np.random.default_rng(1)
    log = judged([0.3] * 6, chances=(1, 1)).with_columns(chance=random.uniform(0.1, 0.3, 1800))
    log = log.with_columns(pl.when(pl.col("chance") > pl.Series(random.random(1800))).then("human"))
    days, lower, upper = first_windows(log, audit_rate="chance")
    exact = [side[days] for side in slow_band(log, log["chance"].to_numpy())]
    assert (lower <= exact[0]).all() and (exact[1] <= upper).all()
    assert (upper - lower <= 1.15 * (exact[1] - exact[0])).all()


@pytest.mark.parametrize("rate", [0.02, 0.5, 0.97])
def test_a_factor_never_exceeds_its_target_on_average(rate):
    """Step 1, over every draw from five rows: independent, and of each fixed size."""
    truths, chances = np.array([1.0, 0, 1, 0, 0]), np.array([0.1, 0.5, 0.3, 0.9, 0.2])
    draws = np.array(list(itertools.product([False, True], repeat=5)))

    def factors(chosen, stated):
        return np.exp(
            [reference.log_factor(np.where(d, truths, np.nan), stated, rate) for d in chosen]
        )

    means = [np.where(draws, chances, 1 - chances).prod(axis=1) @ factors(draws, chances)]
    means += [
        factors(draws[draws.sum(1) == k], np.full(5, k / 5)).mean(axis=0) for k in range(1, 6)
    ]
    assert (np.array(means) <= np.exp(2 * reference.TILTS) * (1 + 1e-12)).all()


def by_run(result, name, runs):
    return result[name].to_numpy().reshape(runs, -1)


@pytest.mark.parametrize("audit_rate", ["chance", None])
def test_the_band_holds_at_full_drift_while_the_judge_turns_and_audits_follow_the_past(audit_rate):
    days, runs, random = np.arange(audit_logs.DAYS), 60, np.random.default_rng(2)
    rate, turn = 0.1 + 0.004 * abs(days % 120 - 60), days // 45
    errors = np.array([(0.02, 0.95), (0.3, 0.3), (0.9, 0.1), (0.0, 0.4)])[turn].T
    chances = audit_logs.joint(rate, *errors)
    drawn = [audit_logs.draw_by_the_past(chances, 3000, random) for _ in range(runs)]
    log = audit_logs.as_table(*map(np.array, zip(*drawn, strict=True)))
    for look_back in (False, True):
        options = {"audit_rate": audit_rate, "drift": db.Drift(0.004), "look_back": look_back}
        result = db.track(log, **COUNTED, **options)
        lower, upper = (by_run(result, name, runs) for name in ("lower", "upper"))
        assert ((rate < lower) | (rate > upper)).any(axis=1).sum() <= 1
        assert (upper - lower)[:, 14:].mean() < (0.2 if look_back else 0.25)
        assert result["estimate"].is_between(0, 1).all() and not result["drift_exceeded"].any()


@pytest.mark.parametrize(
    ("judge", "most"),
    [((0.15, 0.02, 0.95), 0.55), ((0.15, 0.05, 0.8), 0.8), ((0.03, 0.5, 0.5), 1.15)],
)
def test_the_width_beside_that_of_the_audits_alone(judge, most):
    random, chances = np.random.default_rng(3), audit_logs.joint(*judge)[:60]
    counts = np.array([audit_logs.draw(chances, 3000, (0.02, 0.02), random) for _ in range(20)])
    log = audit_logs.as_table(counts, 0.02)
    alone = db.track(log.drop_nulls(), "human", by="run", time="day", count="count", history=True)
    both = db.track(log, **COUNTED, audit_rate=0.02)
    width = (pl.col("recent_upper") - pl.col("recent_lower")).filter(pl.col("day") >= 14).mean()
    assert both.select(width).item() < most * alone.select(width).item()


@pytest.mark.parametrize("audit_rate", ["chance", None])
def test_rows_with_times_of_their_own_give_a_band_nearly_as_narrow(audit_rate):
    log = judged([0.2] * 100, chances=(0.02, 0.1))
    daily = db.track(log, **AUDITED, audit_rate="chance").row(0, named=True)
    history = db.track(log, "judge", truth="human", audit_rate=audit_rate, history=True)
    assert history.select(pl.lit(0.2).is_between("recent_lower", "recent_upper").all()).item()
    widths = history["recent_upper"] - history["recent_lower"]
    assert widths.tail(5000).median() < (1.1 if audit_rate else 1.7) * (
        daily["recent_upper"] - daily["recent_lower"]
    )


def test_a_jump_past_the_drift_raises_an_alarm_and_a_new_judge_does_not():
    options = AUDITED | {"audit_rate": "chance", "drift": db.Drift(1e-4)}
    jump = db.track(judged([0.1] * 30 + [0.4] * 30), **options).row(0, named=True)
    assert (
        jump["drift_exceeded"]
        and 30 <= jump["last_alarm"] < 45
        and jump["lower"] < 0.4 < jump["upper"]
    )
    changed = judged([0.1] * 60, errors=([0.05] * 30 + [0.4] * 30, 0.8))
    assert not db.track(changed, **options)["drift_exceeded"].item()


def test_every_class_and_sum_is_covered():
    result = db.track(three_classes(), **AUDITED, audit_rate=0.1, sums={"not a": ["b", "c"]})
    truth = pl.Series([0.6, 0.3, 0.1, 0.4])
    assert truth.is_between(result["recent_lower"], result["recent_upper"]).all()
    assert (result["recent_upper"] - result["recent_lower"]).max() < 0.15
    assert (result["estimate"] - truth).abs().max() < 0.03
    assert result["estimate"][:3].sum() == pytest.approx(1)


def test_rows_that_no_audit_speaks_for_may_have_any_truth():
    flagged_only = judged([0.3] * 20, chances=(0, 0.5))
    unflagged = 1 - flagged_only["judge"].mean()
    for audit_rate in ("chance", None):
        found = db.track(flagged_only, **AUDITED, audit_rate=audit_rate).row(0, named=True)
        assert found["recent_upper"] - found["recent_lower"] > unflagged
        assert found["blind_visits"] == round(unflagged * 6000)
        assert found["estimate_high"] - found["estimate_low"] > 0.3


def test_audits_that_are_not_in_yet_widen_the_band():
    log = judged([0.1] * 30 + [0.9] * 6, errors=(0.05, [0.8] * 30 + [0.05] * 6))
    log = log.with_columns(pl.when(pl.col("day") < 30).then("human"))
    found = db.track(log, **AUDITED, audit_rate="chance").row(0, named=True)
    average = 0.1 + 0.8 * 1800 / found["recent_visits"]
    assert found["recent_lower"] < average < found["recent_upper"] and found["blind_visits"] >= 1500


def test_clumped_audits_do_not_speak_for_the_rows_between():
    """Only every tenth stretch of 100 rows is audited, and the rate is lower there."""
    is_audited = np.arange(400) % 10 == 0
    log = judged(np.where(is_audited, 0.1, 0.6), 100, errors=(0.3, 0.3), chances=(0.3, 0.3))
    log = log.with_columns(pl.when(pl.col("day") % 10 == 0).then("human"))
    found = db.track(log, "judge", truth="human").row(0, named=True)
    assert found["recent_lower"] < 0.55 < found["recent_upper"]


@pytest.mark.parametrize("audit_rate", ["chance", None])
def test_a_window_is_on_exactly_its_own_days(audit_rate):
    rates = np.array([0.1] * 15 + [0.5] * 15)
    log = pl.concat(judged(rates, 1000, seed=run).with_columns(run=run) for run in range(2))
    result = db.track(log, **AUDITED, by="run", audit_rate=audit_rate, window=5, history=True)
    average = pl.Series(rates).rolling_mean(5, min_samples=1).to_numpy()
    lower, upper, estimate = (
        by_run(result, name, 2) for name in ("recent_lower", "recent_upper", "estimate")
    )
    assert ((lower < average) & (average < upper)).all() and (upper - lower)[:, 4:].max() < 0.25
    assert abs(estimate - average)[:, 4:].max() < 0.05
    assert result["recent_since"].to_list() == [max(day - 4, 0) for day in range(30)] * 2
    assert result["audits"][-1] == log.tail(5000)["human"].count()


def test_alerts_follow_the_truth_and_not_the_judge():
    options = AUDITED | {"audit_rate": "chance", "above": 0.2, "below": 0.05, "history": True}
    risen = db.track(judged([0.12] * 20 + [0.35] * 20 + [0.1] * 20 + [0.0] * 40), **options)[
        "alert"
    ]
    assert not risen[:20].any() and risen[30:40].all() and not risen[50:60].any() and risen[-1]
    random, late = np.random.default_rng(4), np.arange(audit_logs.DAYS) > 60
    chances = audit_logs.joint(0.2, 0.05 + 0.4 * late)
    counts = np.array([audit_logs.draw(chances, 1000, (0.02, 0.1), random) for _ in range(60)])
    at_limit = db.track(audit_logs.as_table(counts, (0.02, 0.1)), **options | COUNTED)
    assert by_run(at_limit, "alert", 60).any(axis=1).sum() <= 3
