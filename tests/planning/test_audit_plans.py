import numpy as np
import polars as pl
import pytest

import driftband as db
from driftband.cli import main
from driftband.planning.audits import FLOOR, best_chances
from tests.audits.logs import judged

JUDGE = db.Channel.sensitivity_specificity(0.8, 0.95)


@pytest.mark.parametrize("budget", [0.001, 0.05, 0.7, 1])
def test_no_other_chances_within_the_budget_leave_less_variance(budget):
    random = np.random.default_rng(0)
    shares, rates = np.array([0.7, 0.2, 0.1]), np.array([0.001, 0.2, 0.5])
    best = best_chances(shares, np.c_[rates, 1 - rates], budget)
    assert shares @ best == pytest.approx(budget, rel=1e-6)
    others = budget * random.dirichlet([1, 1, 1], 5000) / shares
    others = others[((others >= FLOOR * budget) & (others <= 1)).all(axis=1)]
    spread = shares * rates * (1 - rates)
    assert (spread / best).sum() <= (spread / others).sum(axis=1).min(initial=np.inf)


def test_the_advice_from_a_log_is_that_for_its_judge():
    log = judged([0.15] * 30, 3000).with_columns(product=pl.lit("chat"))
    advice = db.what_to_audit(log, "judge", truth="human", by="product", time="day", budget=0.02)
    assert advice.select("product", "signal").rows() == [("chat", "0"), ("chat", "1")]
    assert advice["audit_rate"].to_list() == pytest.approx([0.0164, 0.0387], rel=0.1)
    assert advice["share"].dot(advice["audit_rate"]) == pytest.approx(0.02)


def test_the_planned_audits_reach_the_target():
    plan = db.plan(JUDGE, events_per_day=1000, baseline=0.15, target=0.04, horizon=10)
    assert plan.audits_needed <= plan.audits_needed_evenly < plan.audits_needed_alone
    chances, options = (
        tuple(plan.audit_rates.values()),
        {"time": "day", "by": "run", "drift": db.Drift(0)},
    )
    runs = (
        judged([0.15] * 10, 1000, chances=chances, seed=run).with_columns(run=run)
        for run in range(20)
    )
    result = db.track(pl.concat(runs), "judge", truth="human", audit_rate="chance", **options)
    assert (result["upper"] - result["lower"]).mean() == pytest.approx(0.08, rel=0.08)


def test_the_command_says_when_no_audits_are_enough(capsys):
    main("plan --events-per-day 20 --guess 0.05 --slip 0.2 --drift 0.07/7d --target 0.02".split())
    assert "Even an audit of every row is too little" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"events_per_day": 3000, "budget": 60}, "write 0.02"),
        ({"events_per_day": 0}, "whole number"),
        ({"events_per_day": 10, "visit_rate": 0.1}, "no visit_rate"),
        ({"events_per_day": 10, "horizon": 1e6}, "at most 3,660 days"),
        ({"budget": 0.1}, "events_per_day"),
    ],
)
def test_a_bad_plan_is_refused(options, message):
    with pytest.raises(db.DriftbandError, match=message):
        db.plan(JUDGE, **options)
