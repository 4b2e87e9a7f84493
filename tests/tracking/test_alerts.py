"""Alerts: as rare as claimed while the rate keeps within its limit, and quick once it does not."""

import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftband as db

OPTIONS = {"positives": "k", "count": "n", "by": "run", "time": "day", "cumulative": False}


def logs(rates, runs, each, seed=0):
    positives = np.random.default_rng(seed).binomial(each, rates, (runs, len(rates)))
    day, run = np.tile(np.arange(len(rates)), runs), np.arange(runs).repeat(len(rates))
    return pl.DataFrame({"run": run, "day": day, "k": positives.ravel(), "n": each})


def evidence(rounds, mean):
    """The mixture in docs/proofs.md, summed afresh over every start and tilt."""
    total = 0
    for start in range(len(rounds)):
        weight = math.sqrt(100 / (100 + start)) - math.sqrt(100 / (101 + start))
        positives, visits = np.sum(rounds[start:], axis=0)
        for tilt in 4.5 * 0.6 ** np.arange(12):
            power = tilt * positives - visits * math.log1p(mean * math.expm1(tilt))
            total += weight / 12 * math.exp(power)
    return total


@pytest.mark.parametrize("each", [1, 30])
@pytest.mark.parametrize("side", ["above", "below"])
def test_an_alert_comes_when_the_slow_mixture_passes_its_threshold(side, each):
    log = logs([0.4] * 20 + [0.9 if each == 1 else 0.55] * 60, 4, each)
    shown = log if side == "above" else log.with_columns(k=pl.col("n") - pl.col("k"))
    limit = 0.375 if side == "above" else 0.625
    found = db.track(shown, **OPTIONS, **{side: limit}, guess=0.1, slip=0.1, history=True)
    for (run,), own in log.group_by("run"):
        rounds = own["k", "n"].rows()
        day = next(day for day in range(80) if evidence(rounds[: day + 1], 0.4) >= 20)
        assert found.filter("alert", run=run)["day", "alert_since"].row(0) == (day, day)


@pytest.mark.parametrize(("limit", "each"), [(0.2, 80), (0.002, 500), (0.5, 1), (0.1, 10**5)])
def test_at_the_limit_for_a_year_few_streams_ever_alert(limit, each):
    found = db.track(logs([limit] * 365, 1000, each), **OPTIONS, above=limit, history=True)
    assert 0 < found.filter("alert")["run"].n_unique() <= 40


def test_it_comes_soon_lasts_and_clears_when_the_rate_is_back():
    rates = [0.15] * 200 + [0.28] * 60 + [0.15] * 60
    found = db.track(logs(rates, 200, 80), **OPTIONS, above=0.2, history=True)
    by_day = found.group_by("day").mean().sort("day")
    assert by_day["alert"][:200].max() == 0
    assert (1 - by_day["alert"][200:260]).sum() < 8
    assert by_day["alert"][225:260].min() > 0.98
    assert by_day["alert"][280] < 0.05
    assert by_day["p_above"][100:200].max() < 0.1 < 0.9 < by_day["p_above"][215:260].min()


def test_each_row_may_have_its_own_limit_also_event_by_event(tmp_path):
    log = logs([0.3] * 200, 2, 1).with_columns(most=0.1 + 0.5 * pl.col("run"))
    options = {"signal": "k", "by": "run", "time": "day", "above": "most", "below": 0.05}
    expected, tracker = db.track(log, **options), db.KeyedTracker(**options)
    assert expected["alert"].to_list() == [True, False]
    for row, (run, day, signal, _, most) in enumerate(log.rows()):
        tracker.observe(run, signal, day, above=most)
        if row % 150 == 0:
            tracker.save(tmp_path / "state")
            tracker = db.KeyedTracker.load(tmp_path / "state")
    assert_frame_equal(tracker.latest(), expected, check_exact=True)
    assert tracker.read(0).alert


def test_one_of_many_actions_is_watched_through_its_channel():
    channel = db.Channel.randomized_response(0.6, actions=["a", "b", "c"])
    log = {
        "s": np.random.default_rng(0).choice(
            channel.signals, 3000, p=channel.matrix @ [0.5, 0.3, 0.2]
        )
    }
    for limits, is_past in ({"above": 0.2}, True), ({"above": 0.3}, False), ({"below": 0.4}, True):
        assert db.track(log, "s", channel=channel, rate_of="b", **limits)["alert"].item() is is_past


def test_suppressed_counts_raise_no_alert_that_they_do_not_prove():
    log = pl.DataFrame({"run": 0, "day": range(300), "k": "<5", "n": 100})
    assert not db.track(log, **OPTIONS, above=0.001, below=0.001)["alert"].item()
    assert db.track(log, **OPTIONS, below=0.05)["alert"].item()


def test_the_command_exits_with_3_and_prints_alerts_first(run):
    log = logs([0.1] * 30, 3, 200).with_columns(k=pl.col("k") * (1 + pl.col("run") // 2))
    log.write_csv("log.csv")
    command = "track log.csv --positives k --count n --by run --time day --state state"
    for _ in range(2):
        printed = run(f"{command} --above 15%", status=3)
        rows = [line.split() for line in printed.splitlines()]
        assert [row[0] for row in rows if row[1:2] == ["29"]] == ["2", "0", "1"]
    assert "Alert in 1 of 3 streams. Certified" in printed
    assert "No alert" in run(f"{command}-2 --above 0.3")
