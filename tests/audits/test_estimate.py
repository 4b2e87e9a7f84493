"""The estimate with audits, and the judge's error rates."""

import numpy as np
import polars as pl
import pytest

import driftband as db
from benchmarks import audit_logs
from tests.audits.logs import judged

AUDITED = {"signal": "judge", "truth": "human", "time": "day"}


@pytest.mark.parametrize(
    ("size", "scenario", "gain"),
    [
        ("3,000; 2%", "steady", 2.5),
        ("3,000; 6% if flagged, else 1.2%", "release", 5),
        ("3,000; 2%", "new judge", 1.5),
        ("30,000; 0.1%", "change of mix", 2),
        ("30,000; 0.1%", "recall decays", 1.5),
        ("300; 5%", "rare", 1.3),
    ],
)
def test_it_beats_a_stratified_fortnight_and_its_range_covers(size, scenario, gain):
    (rows, rates), random = audit_logs.SIZES[size], np.random.default_rng(0)
    chances = audit_logs.SCENARIOS[scenario](random)
    counts = np.array([audit_logs.draw(chances, rows, rates, random) for _ in range(24)])
    log, truth = audit_logs.as_table(counts, rates), audit_logs.true_rate(chances)[14:]
    result = db.track(log, **AUDITED, by="run", count="count", audit_rate="chance", history=True)
    estimate, low, high = (
        result[name].to_numpy().reshape(24, -1)[:, 14:]
        for name in ("estimate", "estimate_low", "estimate_high")
    )
    sums = counts.cumsum(axis=1)[:, 14:] - counts.cumsum(axis=1)[:, :-14]
    peer = (sums.sum(-1) * sums[..., 1] / sums[..., :2].sum(-1).clip(1)).sum(-1) / (14 * rows)
    assert ((peer - truth) ** 2).mean() > gain * ((estimate - truth) ** 2).mean()
    assert 0.78 < ((low <= truth) & (truth <= high)).mean() < 0.995


def test_the_audits_overrule_a_judge_that_sees_nothing_of_a_change():
    rates = np.array([0.1] * 40 + [0.3] * 20)
    recall = (0.125 - 0.05 * (1 - rates)) / rates  # so that the flag rate never moves
    result = db.track(judged(rates, 3000, (0.05, recall), (0.02, 0.02)), **AUDITED)
    assert result["estimate"].item() == pytest.approx(0.3, abs=0.04)


def test_the_error_rates_are_those_of_the_new_judge():
    errors = [0.03] * 40 + [0.2] * 20, [0.6] * 40 + [0.9] * 20
    result = db.track(judged([0.2] * 60, 2000, errors), **AUDITED, history=True)
    for day, expected in ((39, (0.6, 0.97)), (59, (0.9, 0.8))):
        assert result.select("sensitivity", "specificity").row(day) == pytest.approx(
            expected, abs=0.04
        )


def test_stated_chances_undo_a_choice_that_the_signal_does_not_show():
    """Rows with a complaint are likelier to be bad, and ten times as likely to be audited."""
    complaints, others = (
        judged([0.6], 6000, chances=(0.3, 0.3)),
        judged([0.1], 24_000, chances=(0.03, 0.03)),
    )
    log = pl.concat([complaints, others]).sample(fraction=1, shuffle=True, seed=0)
    for time in (None, "day"):
        timed = log.with_columns(day=pl.int_range(pl.len()) // 1000)
        result = db.track(timed, "judge", truth="human", audit_rate="chance", time=time)
        assert result["estimate"].item() == pytest.approx(0.2, abs=0.025)


@pytest.mark.parametrize(
    "shown",
    [
        pl.col("p"),
        1 - pl.col("p"),
        pl.col("p") / 3,
        (1 + 4.99 * pl.col("p")).floor().cast(int),
        pl.when(pl.col("p") < 0.3).then(pl.lit("fine")).when(pl.col("p") < 0.6).then(pl.lit("odd")),
    ],
    ids=["probability", "reversed", "shrunk", "stars", "words or none"],
)
def test_any_informative_signal_shows_a_jump_on_its_day(shown):
    random, day = np.random.default_rng(0), np.arange(31).repeat(3000)
    truth = random.random(len(day)) < np.where(day < 30, 0.1, 0.3)
    log = pl.DataFrame({"day": day, "p": random.beta(1 + 4 * truth, 5 - 4 * truth), "human": truth})
    log = log.with_columns(
        pl.when(pl.Series(random.random(len(day)) < 0.02)).then("human"), judge=shown
    )
    result = db.track(log, **AUDITED, audit_rate=0.02, history=True)
    assert result["estimate"][-2] == pytest.approx(0.1, abs=0.015)
    assert result["estimate"][-1] == pytest.approx(0.3, abs=0.06)


def test_rows_with_times_of_their_own_follow_a_rise_that_the_judge_misses():
    rates = [0.1] * 40 + [0.2] * 30
    logs = (
        judged(rates, 2000, (0.3, 0.3), (0.02, 0.04), run).with_columns(run=run) for run in range(4)
    )
    result = db.track(pl.concat(logs), "judge", truth="human", audit_rate="chance", by="run")
    assert result["estimate"].mean() == pytest.approx(0.2, abs=0.02)
