"""Labels in the user's own words, and channels that do not fit the log."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftband as db
from driftband.errors import SkippedRowsWarning

BITS = np.random.default_rng(0).binomial(1, 0.7, 400)
NOISE = {"guess": 0.1, "slip": 0.05}


def spelled(one, zero):
    return pl.DataFrame({"v": np.where(BITS, one, zero)})


def same_numbers(found, expected):
    assert_frame_equal(found.drop("action"), expected.drop("action"), abs_tol=1e-6)


@pytest.mark.parametrize(("one", "zero"), [("PASS", "FAIL"), ("Positive", "negative")])
def test_outcomes_go_through_a_channel_and_the_result_says_which_is_1(one, zero):
    found = db.track(spelled(one, zero), "v", **NOISE)
    same_numbers(found, db.track({"v": BITS}, "v", **NOISE))
    assert found["action"].item() == one.lower()


@pytest.mark.parametrize("options", [{}, NOISE, {"drift": db.Drift(rise=0.005, fall=0)}])
@pytest.mark.parametrize(("one", "zero"), [("fail", "pass"), ("b", "a"), (0, 1), (3, 7)])
def test_rate_of_counts_one_label_as_1(one, zero, options):
    expected = db.track({"v": BITS}, "v", **options)
    found = db.track(spelled(one, zero), "v", rate_of=one, **options)
    same_numbers(found, expected)
    assert found["action"].item() == one
    tracker = db.KeyedTracker(signal="v", rate_of=one, **options)
    for label in spelled(one, zero)["v"]:
        tracker.observe((), label)
    same_numbers(tracker.latest(), expected)


def test_rate_of_chooses_among_the_actions_of_a_channel(tmp_path):
    drift, log = db.Drift(rise=0.005, fall=0), spelled("x", "y")
    channel = db.Channel([[0.95, 0.1], [0.05, 0.9]], ["x", "y"], ["ill", "well"])
    tracker = db.KeyedTracker(signal="v", channel=channel, rate_of="Ill", drift=drift)
    tracker.update(log)
    tracker.save(tmp_path / "state")
    found = db.KeyedTracker.load(tmp_path / "state").latest()
    same_numbers(found, db.track({"v": BITS}, "v", **NOISE, drift=drift))
    every = db.track(log, "v", actions=["x", "y", "z"])
    assert_frame_equal(db.track(log, "v", actions=["x", "y", "z"], rate_of="y"), every[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drift": db.Drift(rise=0.005, fall=0)}, "rise and fall .* --rate-of"),
        ({"drift": db.Drift(rise=0.005, fall=0), **NOISE}, "rise and fall .* --rate-of"),
        ({"above": 0.1}, "An alert .* --rate-of"),
        ({"rate_of": "failed"}, "No row of column 'v' is 'failed'; it has 'fail', 'pass'"),
    ],
)
def test_no_label_is_chosen_in_silence(options, message):
    with pytest.raises(db.DriftbandError, match=message):
        db.track(spelled("pass", "fail"), "v", **options)


def test_the_command_takes_sensitivity_and_says_what_the_rate_is_of(run):
    spelled("fail", "pass").write_csv("log.csv")
    options = "--rate-of FAIL --sensitivity 95% --specificity 0.9 --out out.parquet"
    printed = run(f"track log.csv --signal v {options}")
    assert "The rate is of 'FAIL' in 'v', corrected for the channel's errors." in printed
    same_numbers(pl.read_parquet("out.parquet"), db.track({"v": BITS}, "v", **NOISE))


@pytest.mark.parametrize("gap", ["-", "None", "?", "#DIV/0!"])
@pytest.mark.parametrize("labels", [["1", "0"], ["pass", "fail"]])
def test_a_placeholder_is_missing_and_not_an_action(gap, labels):
    with pytest.warns(SkippedRowsWarning, match="20 rows"):
        found = db.track({"v": [*labels, gap] * 20}, "v")
    assert_frame_equal(found, db.track({"v": labels * 20}, "v"), abs_tol=0.01)


def test_a_label_that_spells_a_null_is_named_or_kept():
    log = {"region": ["EU", "NA", "SA"] * 20}
    with pytest.warns(SkippedRowsWarning, match="'NA', which is a label only if actions lists it"):
        db.track(log, "region")
    assert db.track(log, "region", actions=["EU", "NA", "SA"])["visits"].to_list() == [60] * 3


def test_a_whole_number_key_is_one_stream_however_it_is_written(run):
    Path("a.csv").write_text("shop,s\n7,1\n2.0,1\n")
    Path("b.csv").write_text("shop,s\n7.0,0\n2,0\n")
    run("track a.csv b.csv --signal s --by shop --out once.parquet")
    for day in "ab":
        run(f"track {day}.csv --signal s --by shop --state state --out daily.parquet")
    for path in ("once.parquet", "daily.parquet"):
        assert pl.read_parquet(path)["shop", "visits"].rows() == [("7", 2), ("2.0", 2)]


def classified(size, rate, random):
    true = random.binomial(1, rate, size)
    return pl.DataFrame({"predicted": random.beta(1 + 5 * true, 6 - 5 * true), "true": true})


def test_probabilities_are_signals_through_pairs_that_have_them():
    random, misses, widths = np.random.default_rng(0), 0, []
    for _ in range(30):
        pairs, log = classified(2000, 0.5, random), classified(3000, 0.2, random)
        found = db.track(log, "predicted", channel=pairs).row(0, named=True)
        misses += not found["recent_lower"] < 0.2 < found["recent_upper"]
        widths.append(found["recent_upper"] - found["recent_lower"])
    assert misses == 0
    assert np.median(widths) < 0.25
    channel = db.Channel.from_pairs(signals=pairs["predicted"], actions=pairs["true"])
    assert db.track(log, "predicted", channel=channel).row(0, named=True) == pytest.approx(found)
    assert db.Channel.from_dict(channel.to_dict()).is_from_scores


def test_probabilities_and_verdicts_do_not_share_a_channel():
    scores = classified(500, 0.5, np.random.default_rng(0))
    verdicts = scores.with_columns(pl.col("predicted").round())
    with pytest.raises(db.DriftbandError, match="measured on 0/1 verdicts"):
        db.track(scores, "predicted", channel=verdicts)
    with pytest.raises(db.DriftbandError, match="measured on 0/1 verdicts"):
        db.Tracker(db.Channel.from_confusion([[90, 10], [5, 95]])).update(0.3)
    with pytest.raises(db.DriftbandError, match="measured on probabilities"):
        db.track(verdicts, "predicted", channel=scores)


@pytest.mark.parametrize("by_signal", [[[376, 120], [24, 280]], [[282, 60], [18, 140]]])
def test_pairs_that_were_chosen_by_their_signal_are_refused(by_signal):
    log = {"flag": [1, 0, 0, 0, 0, 0] * 700}
    with pytest.raises(db.DriftbandError, match=r"chosen by their signal.* --truth"):
        db.track(log, "flag", channel=db.Channel.from_confusion(by_signal))
    by_class = db.Channel.from_confusion([[370, 30], [30, 370]])
    assert db.track(log, "flag", channel=by_class)["estimate"].item() == pytest.approx(
        0.1, abs=0.02
    )


def test_signals_that_the_channel_cannot_give_are_said_to_contradict_it(run):
    log = pl.DataFrame({"s": ([1] * 9 + [0, 1, 0]) * 40, "k": list("aaaaaaaaaabb") * 40})
    log.write_csv("log.csv")
    printed = run("track log.csv --signal s --by k --guess 0.15 --slip 0.3 --out out.parquet")
    assert "In 1 of 2 streams the data contradict the channel" in printed
    assert pl.read_parquet("out.parquet")["channel_contradicted"].to_list() == [True, False]


@pytest.mark.parametrize(
    "channels",
    [
        {"k": ["a", "b"], "guess": [0.1, 0.5], "slip": [0.05, 0.5]},
        {
            "k": list("aaaabb"),
            "signal": [0, 1] * 3,
            "action": [0, 0, 1, 1, 1, 1],
            "n": [90, 9, 5, 95, 3, 4],
        },
    ],
)
def test_a_key_whose_channel_says_nothing_gets_no_band(channels, tmp_path):
    tracker = db.KeyedTracker(signal="v", by="k", channel=pl.DataFrame(channels))
    tracker.update(pl.DataFrame({"v": BITS, "k": ["a", "b"] * 200}))
    tracker.save(tmp_path / "state")
    told, untold = db.KeyedTracker.load(tmp_path / "state").latest().rows(named=True)
    assert 0.3 < told["recent_lower"] < told["estimate"] < told["recent_upper"]
    assert (untold["estimate"], untold["recent_lower"], untold["recent_upper"]) == (None, 0, 1)
