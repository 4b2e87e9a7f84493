from datetime import datetime

import numpy as np
import polars as pl
import pytest

import driftband as db
from driftband.cli import main

NOISY = db.Channel.guess_slip(0.2, 0.1)


def flagged(log, **options):
    return {f.name for f in db.check(log, "signal", **options).findings if f.flagged}


def with_guess(log, guess):
    draws = np.random.default_rng(0).random(log.height)
    return log.with_columns(signal=1 * (draws < np.where(log["hidden"], 0.9, guess)))


def test_sound_logs_at_the_fastest_allowed_drift_are_rarely_flagged():
    drift, random, alarms = db.Drift(4e-4), np.random.default_rng(0), 0
    for seed in range(30):
        log = db.simulate(2000, streams=2, path="ramp", drift=drift, channel=NOISY, seed=seed)
        channel = db.Channel.from_confusion(random.multinomial(300, NOISY.matrix.T))
        options = {"by": "stream", "time": "time", "truth": "hidden", "drift": drift}
        result = db.check(log, "signal", channel=channel, **options)
        alarms += not result.passed or result.drift_lower > drift.rise
    assert alarms <= 1


def test_sound_logs_with_a_measured_channel_for_each_of_600_keys_are_not_flagged():
    random = np.random.default_rng(0)
    # The true rates sit at the ends of each channel's range, where too tight a limit shows.
    for start in (0.0, 1.0):
        log = db.simulate(3000, streams=600, path="constant", start=start, channel=NOISY)
        counts = random.multinomial(40, NOISY.matrix.T, (600, 2))
        channels = dict(enumerate(map(db.Channel.from_confusion, counts)))
        assert not flagged(log, by="stream", channel=channels, truth="hidden", false_alarm_rate=0.5)
    channels[7] = db.Channel.from_confusion([[900, 100], [500, 500]])
    assert "declared channel" in flagged(log, by="stream", channel=channels, truth="hidden")


@pytest.mark.parametrize("path", ["ramp", "sine"])
def test_the_certified_drift_is_below_the_truth_and_none_is_suggested(path):
    log = db.simulate(40_000, path=path, drift=db.Drift(1e-4))
    result = db.check(log, "signal", time="time", drift=db.Drift(1e-5))
    assert 5e-5 < result.drift_lower < 1e-4
    assert not result.passed
    assert "--drift" not in str(result)


def test_a_sum_that_moves_faster_than_declared_is_flagged():
    along = np.linspace(0.1, 0.9, 20_000)[:, None]
    path = np.hstack([along, along, along, 1 - along, 1 - along, 1 - along]) / 3
    log = db.simulate(20_000, path=path, channel=db.Channel.direct("a b c d e f".split()))
    sums = {"first": ["a", "b", "c"]}
    assert not flagged(log, drift=db.Drift(1.5e-5))
    assert not flagged(log, drift=db.Drift(4.1e-5), sums=sums)
    finding = db.check(log, "signal", drift=db.Drift(1.5e-5), sums=sums).findings[0]
    assert finding.flagged
    assert "the sum 'first' rose" in finding.detail


def test_drift_on_dates_is_per_day_and_a_fall_is_told_from_a_rise():
    log = db.simulate(20_000, path="ramp", drift=db.Drift(2.5e-5))
    log = log.with_columns(time=datetime(2024, 1, 1) + pl.duration(hours="time"))
    assert 1e-4 < db.check(log, "signal", time="time").drift_lower < 24 * 2.5e-5
    assert not flagged(log, time="time", drift=db.Drift(rise=1, fall=0, per="1d"))
    assert flagged(log, time="time", drift=db.Drift(rise=0, fall=1, per="1d")) == {"drift"}


def test_signal_rates_outside_the_channel_are_flagged():
    assert flagged(db.simulate(2000, path="constant", start=0.05), channel=NOISY) == {
        "signal rates"
    }
    erasing = db.Channel([[0.7, 0], [0.3, 0.1], [0, 0.9]])
    for rates, expected in (([0.35, 0.2, 0.45], set()), ([0.5, 0.12, 0.38], {"signal rates"})):
        log = db.simulate(20_000, path="constant", start=rates, channel=db.Channel.direct(range(3)))
        assert flagged(log, channel=erasing) == expected


def test_a_channel_that_differs_from_the_declared_one_or_by_key_is_flagged():
    log = db.simulate(4000, streams=2, path="constant", start=0.5)
    log = with_guess(log, np.where(log["stream"], 0.4, 0.2))
    options = {"by": "stream", "truth": "hidden"}
    assert flagged(log, channel=NOISY, **options) == {"declared channel", "channel by key"}
    assert not flagged(log, channel={0: NOISY, 1: db.Channel.guess_slip(0.4, 0.1)}, **options)
    assert not flagged(
        log.with_columns(g=0.2 + 0.2 * pl.col("stream")), guess="g", slip=0.1, **options
    )
    assert flagged(log.with_columns(g=0.05), guess="g", slip=0.1, **options) == {"declared channel"}


@pytest.mark.parametrize("spell", [50, 4000])
def test_a_channel_that_changes_over_time_is_flagged_from_a_share_of_the_rows(spell):
    log = db.simulate(8000, path="constant")
    log = with_guess(log, np.where(log["time"] // spell % 2, 0.45, 0.01))
    log = log.with_columns(hidden=pl.when(pl.col("time") // 100 % 2 == 0).then("hidden"))
    assert flagged(log, truth="hidden") == {"channel over time"}


def test_one_row_or_none():
    assert db.check({"signal": [1]}, "signal").drift_lower == 0
    for signals in ([], [None, None]):
        with pytest.raises(db.DriftbandError, match="nothing to check"):
            db.check(pl.DataFrame({"signal": signals}, {"signal": pl.Int64}), "signal")
    log = pl.DataFrame({"signal": [1, None], "true": [None, 1]})
    with pytest.warns(db.SkippedRowsWarning):
        assert "No row has both" in str(db.check(log, "signal", truth="true"))


@pytest.mark.parametrize("time", [None, "time"])
def test_a_wrong_channel_shows_in_many_short_streams_together(time):
    log = db.simulate(3, streams=1000, path="constant", channel=NOISY)
    options = {"by": "stream", "time": time, "truth": "hidden", "slip": 0.1}
    assert not flagged(log, guess=0.2, **options)
    assert flagged(log, guess=0.1, **options) == {"declared channel"}


def test_one_wrong_entry_among_many_classes_is_named():
    right = 0.7 * np.eye(20) + 0.015
    wrong = right.copy()
    wrong[[3, 11], 3] += -0.2, 0.2
    for matrix in (right, wrong):
        log = db.simulate(20_000, path="constant", start=[0.05] * 20, channel=db.Channel(matrix))
        result = db.check(log, "signal", truth="hidden", channel=db.Channel(right))
        assert result.passed == (matrix is right)
    assert "When the action is 3, the rate of the signal 11 is" in result.findings[3].detail


@pytest.mark.parametrize(
    "command",
    [
        "check log.csv --signal correct --by skill --channel rates.csv",
        "track log.csv --signal correct --by skill --channel rates.csv",
        "learners log.csv --channel rates.csv",
        "learners backtest log.csv --test log.csv --channel rates.csv",
    ],
)
def test_a_guessed_encoding_is_told_once_for_each_file(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("driftband.tracking.files.PIECE_ROWS", 25)
    skill = "Géométrie élémentaire à l'école"
    answers = "".join(f"s{row % 6},{skill},{row % 5 % 2}\n" for row in range(60))
    (tmp_path / "log.csv").write_text(f"student,skill,correct\n{answers}", "cp1252")
    (tmp_path / "rates.csv").write_text(f"skill,guess,slip\n{skill},0.2,0.1\n", "cp1252")
    main(command.split())
    told = capsys.readouterr().err
    assert told.count("Read log.csv as") == told.count("Read rates.csv as") == 1
    main([*command.split(), "--encoding", "cp1252"])
    assert "which is a guess" not in capsys.readouterr().err
