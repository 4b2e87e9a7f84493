from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import driftband as db
from driftband.cli import main
from tests.theory.cases import DEFICIENT, THREE, assume, flips, naive_estimate

pytestmark = pytest.mark.filterwarnings("ignore::driftband.SkippedRowsWarning")

SCHEMA = {"key": pl.String, "t": pl.Int64, "signal": pl.Int64, "n": pl.Int64}
ROW = st.tuples(
    st.sampled_from("abc"), st.integers(0, 25), st.none() | st.integers(0, 2), st.integers(0, 3)
)


@given(st.lists(ROW, max_size=60), st.integers(1, 12), st.booleans(), st.booleans())
def test_tables_match_the_definition(rows, window, history, timed):
    log = pl.DataFrame(rows, SCHEMA, orient="row")
    options = {"by": "key", "channel": THREE, "history": history}
    options |= {"time": "t", "count": "n"} if timed else {}
    result = db.track(log, "signal", window=window, **options)
    default = db.track(log, "signal", **options)
    shared = ["key", *["t"] * timed, "action", "visits"]
    assert result[shared].rows() == default[shared].rows()

    streams, rounds = {}, {}
    for key, time, signal, count in rows:
        events = streams.setdefault(key, [])
        time, count = (time, count) if timed else (len(events), 1)
        events += [(time, signal)] * count or [(time, None)]
        if signal is not None and count:
            rounds[key, time] = None
    if not history:
        rounds = [(key, max(time for time, _ in events)) for key, events in streams.items()]
    expected = [naive_estimate(THREE, streams[key], time, window) for key, time in rounds]
    assert result["estimate"].to_list() == approx([p for each, _ in expected for p in each])
    assert result["window_visits"][::3].to_list() == [visits for _, visits in expected]


def ramp(horizon=20_000):
    random = np.random.default_rng(0)
    rounds = np.flatnonzero(random.random(horizon) < 0.5) + 1
    truth = 0.25 + rounds / horizon / 2
    correct = random.random(len(rounds)) < 0.1 + 0.8 * truth
    return pl.DataFrame({"t": rounds, "correct": correct, "truth": truth})


def test_theorem_1_on_a_table_agrees_with_the_streaming_tracker():
    log, assumptions = ramp(), assume(0.5, 20_000)
    result = db.track(
        log, "correct", time="t", channel=flips(0.1), window=assumptions, history=True
    )
    assert ((result["lower"] <= log["truth"]) & (log["truth"] <= result["upper"])).all()
    assert result.row(0, named=True).items() >= {"lower": 0, "upper": 1, "radius": None}.items()
    tracker = db.theory.WindowTracker(flips(0.1), window=assumptions)
    tracker.update_many(log["correct"], log["t"])
    assert result["estimate", "lower", "upper", "radius", "window"].row(-1) == (
        *(tracker.estimate[1], tracker.lower[1], tracker.upper[1]),
        *(tracker.choice.radius, tracker.window),
    )


def test_each_key_gets_its_own_channel_and_window():
    log = pl.concat(ramp().with_columns(skill=pl.lit(name)) for name in "ba").sort("t")
    channels = {"a": flips(0), "b": flips(0.2), "unused": flips(0.3)}
    options = {"signal": "correct", "time": "t", "window": assume(0.5, 20_000), "history": True}
    result = db.track(log, by="skill", channel=channels, **options)
    for name in "ab":
        alone = db.track(ramp(), channel=channels[name], **options)
        assert result.filter(skill=name).drop("skill").equals(alone)
    assert result["window"].n_unique() == 2


@pytest.mark.parametrize("window", ["3d", timedelta(days=3)])
def test_dates_take_a_duration_and_the_band_is_of_exactly_that_window(window):
    days = [date(2024, 1, day) for day in (9, 1, 7, 6)]
    result = db.track(pd.DataFrame({"day": days, "x": [1, 0, 0.5, 0]}), "x", time="day",
                      channel=flips(0), window=window)  # fmt: skip
    row = result.iloc[0]
    assert row[["estimate", "window_visits", "recent_visits", "visits"]].tolist() == [0.75, 2, 2, 4]
    assert row["recent_since"] == pd.Timestamp(2024, 1, 7)
    assert row["recent_lower"] < row["estimate_low"] < 0.75 < row["estimate_high"]


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_window_band_covers_its_average_always_and_its_range_mostly(noise):
    random, day = np.random.default_rng(0), np.arange(200)
    rate = 0.3 + 0.25 * np.sign(np.sin(day / 5))
    positives = random.binomial(400, noise + (1 - 2 * noise) * rate, (300, 200))
    log = pl.DataFrame({"run": np.arange(300).repeat(200), "day": np.tile(day, 300), "n": 400})
    options = {"by": "run", "time": "day", "count": "n", "channel": flips(noise), "history": True}
    found = db.track(log.with_columns(k=positives.ravel()), positives="k", window=7, **options)
    found = found.with_columns(true=np.tile(pl.Series(rate).rolling_mean(7, min_samples=1), 300))
    is_missed = ~pl.col("true").is_between("recent_lower", "recent_upper")
    assert found.filter(is_missed)["run"].n_unique() <= 3
    assert (
        0.89 < found["true"].is_between(found["estimate_low"], found["estimate_high"]).mean() < 0.96
    )
    assert (found["recent_upper"] - found["recent_lower"]).mean() < 0.1 / (1 - 2 * noise)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0}, "window must be a whole number"),
        ({"window": "soon"}, "window must be .*'soon'"),
        ({"window": "7d"}, "needs a time column of dates"),
        ({"window": 7, "time": "day"}, "as a duration"),
        ({"window": 7, "drift": db.Drift(0)}, "takes no drift"),
        ({"window": 7, "guess": "half", "slip": 0}, "per row"),
        ({"window": 7, "channel": DEFICIENT}, "full rank"),
        ({"window": assume()}, "needs a time column"),
        ({"window": assume(), "time": "day"}, "column of round numbers"),
        ({"window": assume(), "time": "half"}, "Row 1.*whole number"),
        ({"window": assume(), "time": "t"}, "spans 1,001 rounds"),
    ],
)
def test_what_the_window_cannot_do_is_refused(options, message):
    log = {"x": [0, 1], "t": [1, 1001], "half": [0.0, 0.5], "day": [date(2024, 1, 1)] * 2}
    with pytest.raises(db.DriftbandError, match=message):
        db.track(pl.DataFrame(log), "x", **options)


def test_the_command(tmp_path, capsys):
    ramp().write_csv(tmp_path / "log.csv")
    command = ["track", str(tmp_path / "log.csv"), "--signal=correct", "--time=t"]
    main([*command, "--window=500", "--history", f"--out={tmp_path / 'out.parquet'}"])
    expected = db.track(ramp(), "correct", time="t", window=500, history=True)
    assert pl.read_parquet(tmp_path / "out.parquet").equals(expected)
    assert "of the given window's average" in capsys.readouterr().err

    paper = [*command, "--window=paper", "--lipschitz=1", "--horizon=20000"]
    main([*paper, "--visit-rate=0.5"])
    window = db.theory.choose_window(flips(0), assume(0.5, 20_000)).window
    assert f"interior: a window of {window:,} rounds" in capsys.readouterr().out
    main([*paper, "--visit-rate=0.001"])
    assert "inadmissible" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        main(paper)
    assert "--visit-rate" in capsys.readouterr().err
