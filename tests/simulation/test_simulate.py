import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import driftband as db


@pytest.mark.parametrize("path", ["walk", "constant", "ramp", "sine", "reactive"])
@pytest.mark.parametrize(
    "drift",
    [
        db.Drift(2e-3),
        db.Drift(rise=4e-3, fall=1e-3),
        db.Drift(rise=1e-3, fall=0),
        db.Drift(0.03, exponent=0.5),
    ],
)
def test_paths_obey_the_drift_over_every_span(path, drift):
    truth = db.simulate(1500, path=path, drift=drift)["truth"].to_numpy()
    for span in (1, 7, 100, 700):
        change = (truth[span:] - truth[:-span]) / span**drift.exponent
        assert -drift.fall - 1e-12 <= change.min() <= change.max() <= drift.rise + 1e-12
    assert (np.ptp(truth) > 0.05) == (path != "constant") or (path, drift.fall) == ("sine", 0)


def test_a_ramp_moves_a_set_of_actions_at_full_speed():
    log = db.simulate(50, path="ramp", drift=db.Drift(1e-3), channel=db.Channel.direct(range(5)))
    assert_allclose(np.abs(np.diff(log.select("^truth_.*$"), axis=0)).sum(axis=1) / 2, 1e-3)


def test_signals_follow_the_channel_and_actions_the_truth():
    log = db.simulate(100_000, path="constant", start=0.3, channel=db.Channel.guess_slip(0.2, 0.1))
    assert log["hidden"].mean() == pytest.approx(0.3, abs=0.01)
    assert_allclose(log.group_by("hidden").mean().sort("hidden")["signal"], [0.2, 0.9], atol=0.01)


def test_visits_can_react_to_signals_or_come_in_bursts():
    def gaps(visits):
        log = db.simulate(50_000, path="constant", visit_rate=0.4, visits=visits)
        return log.select("signal", gap=pl.col("time").diff().shift(-1))

    after = gaps("adaptive").group_by("signal").mean().sort("signal")["gap"]
    assert after[1] > 5 * after[0]
    assert gaps("random")["gap"].mean() == pytest.approx(2.5, rel=0.03)
    assert gaps("bursts")["gap"].max() > 100


def test_the_seed_fixes_the_log():
    assert db.simulate(seed=1).equals(db.simulate(seed=1))
    assert not db.simulate(seed=1).equals(db.simulate(seed=2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rounds": 0}, "rounds"),
        ({"rounds": 10**12}, "limit"),
        ({"path": "zigzag"}, "'ramp'"),
        ({"start": 2}, "start"),
        ({"visit_rate": 3}, "visit_rate"),
        ({"path": [0.5]}, "1,000 rows"),
    ],
)
def test_impossible_settings_are_named(options, message):
    with pytest.raises(db.DriftbandError, match=message):
        db.simulate(**options)
