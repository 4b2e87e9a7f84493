"""Counts as people publish them, and tables that could be read two ways."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftband as db
from driftband.errors import SkippedRowsWarning

WIDE = {"positives": "k", "count": "n", "time": "day"}
LONG = {"signal": "result", "count": "n", "time": "day"}


def days(tests, rate=0.1, seed=0):
    tests = np.asarray(tests, int)
    positives = np.random.default_rng(seed).binomial(tests, rate)
    return pl.DataFrame({"day": range(len(tests)), "k": positives, "n": tests})


def noisy(means, seed=0):
    return np.random.default_rng(seed).poisson(means)


def long(wide):
    parts = [(1, pl.col("k")), (0, pl.col("n") - pl.col("k"))]
    rows = [wide.with_columns(result=result, n=size).drop("k") for result, size in parts]
    return pl.concat(rows, how="vertical_relaxed").sort("day", maintain_order=True)


def running(wide):
    return wide.with_columns(pl.col("k", "n").cum_sum())


def close(found, expected):
    assert_frame_equal(found, expected, abs_tol=1e-5)


def skipping(reasons, table, **options):
    with pytest.warns(SkippedRowsWarning) as caught:
        found = db.track(table, **options)
    assert caught[0].message.counts == reasons
    return found


TABLE = days(noisy([1000] * 30))


@pytest.mark.parametrize("channel", [None, db.Channel.guess_slip(0.05, 0.1)])
def test_two_columns_are_a_row_for_each_result(channel):
    options = {"channel": channel, "history": True}
    close(db.track(TABLE, **WIDE, **options), db.track(long(TABLE), **LONG, **options))


def test_two_columns_need_no_time():
    found = db.track(TABLE, positives="k", count="n")
    close(found, db.track(TABLE, **WIDE).drop("day", "recent_since"))


@pytest.mark.parametrize("noise", [{}, {"guess": 0.01, "slip": 0.1}])
@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.with_columns(k=(pl.col("day") == 29).cast(int)),
        days([900] * 90, 0.002).with_columns(pl.col("day") // 3),
        TABLE.cast(pl.String),
    ],
    ids=["large", "one positive", "several rows a day", "text"],
)
def test_positives_are_never_taken_for_signals(table, noise):
    with pytest.raises(db.DriftbandError, match="--positives"):
        db.track(table, "k", count="n", time="day", **noise)


@pytest.mark.parametrize(
    "values",
    [
        [8.17, 7.52, 7.79],
        [105, 132, 109, 118, 137],
        list(range(300)) * 3,
        list(range(0, 90, 3)) * 9,
    ],
)
def test_amounts_are_never_taken_for_labels(values):
    with pytest.raises(db.DriftbandError, match=r"--positives.*--out-of.*--action"):
        db.track({"x": values}, "x")
    assert db.track({"x": values}, "x", actions=sorted(set(values))).height == len(set(values))


@pytest.mark.parametrize("labels", [range(1, 6), [200, 301, 404, 500], range(100), [2, 2.5, 3]])
def test_numeric_labels_are_still_labels(labels):
    assert db.track({"x": list(labels) * 5}, "x").height == len(labels)


SOUND = {
    "equal every day": TABLE.with_columns(k=10, n=100),
    "equal totals": days([500] * 60),
    "rare": days(noisy([300] * 90), 0.001),
    "growing, then level": days(noisy(np.minimum(100 * 1.3 ** np.arange(60), 9000))),
    "growing evenly, then level": days(np.minimum(100 * np.arange(1, 41), 1000)),
    "growing all through": days(noisy(1000 * 1.25 ** np.arange(14))),
    "growing for a few days": days([100, 200, 300, 400, 500]),
    "strata": days(noisy([400] * 120)).with_columns(pl.col("day") // 4),
    "equal strata": days([100] * 120, 0.02).with_columns(pl.col("day") // 2),
    "strata that are equal every day": TABLE.with_columns(pl.col("day") // 3, k=10, n=100),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_table_is_not_refused(name):
    table = SOUND[name]
    for found in (db.track(table, **WIDE), db.track(long(table).filter(pl.col("n") > 0), **LONG)):
        assert found["visits"].item() == table["n"].sum()


@pytest.mark.parametrize("shape", [(lambda table: table, WIDE), (long, LONG)], ids=["wide", "long"])
@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        days([500] * 9),
        days(noisy([200] * 40), 0.002),
        days(noisy(np.tile([9000, 12000, 11000, 10000, 8000, 0, 0], 9))),
    ],
    ids=["steady", "short", "rare", "no weekends"],
)
def test_running_totals_are_refused_until_they_are_declared(table, shape):
    reshape, options = shape
    totals = reshape(running(table))
    with pytest.raises(db.DriftbandError, match=r"--cumulative.*--no-cumulative"):
        db.track(totals, **options)
    expected = db.track(table, **WIDE)
    close(db.track(totals.reverse(), **options, cumulative=True), expected)
    assert db.track(totals, **options, cumulative=False)["visits"].item() > table["n"].sum()


def test_running_totals_go_on_from_a_saved_state(tmp_path):
    tracker = db.KeyedTracker(**WIDE, cumulative=True)
    for part in running(TABLE).iter_slices(7):
        tracker.update(part)
        tracker.save(tmp_path / "state")
        tracker = db.KeyedTracker.load(tmp_path / "state")
    close(tracker.latest(), db.track(TABLE, **WIDE))


def test_a_running_total_from_before_the_table_is_no_round():
    found = skipping({"opening total": 1}, running(TABLE)[10:], **WIDE, cumulative=True)
    assert found["visits"].item() == TABLE["n"][11:].sum()


def test_a_correction_leaves_out_its_whole_round():
    table = TABLE.with_columns(k=pl.when(day=5).then(-3).otherwise("k"))
    expected = db.track(TABLE.filter(pl.col("day") != 5), **WIDE)
    close(skipping({"negative count": 1}, table, **WIDE), expected)
    close(skipping({"negative count": 2}, long(table), **LONG), expected)
    close(skipping({"negative count": 1}, running(table), **WIDE, cumulative=True), expected)


def test_more_positives_than_events_are_left_out_unless_the_columns_are_swapped():
    table = TABLE.with_columns(k=pl.when(day=5).then(5000).otherwise("k"))
    assert skipping({"more positives than events": 1}, table, **WIDE)["recent_upper"].item() < 0.11
    with pytest.raises(db.DriftbandError, match="more positives in 'n' than events in 'k'"):
        db.track(TABLE, positives="n", count="k", time="day")


@pytest.mark.parametrize("shape", [(lambda table: table, WIDE), (long, LONG)], ids=["wide", "long"])
def test_releases_of_one_total_are_refused_until_one_is_chosen(shape):
    reshape, options = shape
    early = TABLE.with_columns(pl.col("k", "n") * 9 // 10)
    table = pl.concat(map(reshape, [early, TABLE, TABLE, TABLE]))
    with pytest.raises(db.DriftbandError, match="--repeats"):
        db.track(table, **options)
    found = skipping({"repeated later": table.height * 3 // 4}, table, **options, repeats="last")
    close(found, db.track(TABLE, **WIDE))
    assert db.track(table, **options, repeats="sum")["visits"].item() == table["n"].sum()


def hidden(column, spelling):
    return (
        pl.when(pl.col(column) < 5)
        .then(pl.lit(spelling, pl.String))
        .otherwise(column)
        .alias(column)
    )


@pytest.mark.parametrize("spelling", ["<5", "< 5", "≤4", "0-4", "Less than 5"])
@pytest.mark.parametrize("drift", [None, db.Drift(0)])
def test_the_band_covers_all_that_suppressed_cells_could_hold(spelling, drift):
    bands = []
    for positives in (0, 4):
        table = days([100] * 300).with_columns(k=positives)
        for found in (
            db.track(table.with_columns(hidden("k", spelling)), **WIDE, drift=drift),
            db.track(long(table).with_columns(hidden("n", spelling)), **LONG, drift=drift),
        ):
            bands.append(found.select("^.*lower$", "^.*upper$").row(0))
    assert all(lower == 0 and 0.04 < upper < 0.05 for lower, upper in bands)


@pytest.mark.parametrize("mark", [None, "*"])
def test_a_blank_beside_small_counts_must_be_explained(mark):
    table = days([100] * 120, 0.03)
    for shown, column, options in ((table, "k", WIDE), (long(table), "n", LONG)):
        blanked = shown.with_columns(hidden(column, mark))
        with pytest.raises(db.DriftbandError, match="--blank-counts"):
            db.track(blanked, **options)
        expected = db.track(shown.with_columns(hidden(column, "<5")), **options)
        close(db.track(blanked, **options, blank_counts="<5"), expected)
        assert db.track(blanked, **options, blank_counts=0)["recent_lower"].item() < 0.02


def test_a_lost_count_takes_its_whole_round_with_it():
    table = long(TABLE).with_columns(n=pl.when(day=5, result=1).then(None).otherwise("n"))
    expected = db.track(TABLE.filter(pl.col("day") != 5), **WIDE)
    close(skipping({"no n": 2}, table, **LONG), expected)


@pytest.mark.parametrize("suffix", ["", "%"])
def test_percentages_are_shares_and_their_rounding_widens_the_band(suffix):
    table = pl.DataFrame({"day": range(9), "n": 10**7, "p": f"8.2{suffix}"})
    found = db.track(table, "p", out_of=100, count="n", time="day")
    assert found["estimate"].item() == pytest.approx(0.082, abs=1e-4)
    assert 0.081 < found["recent_lower"].item() < 0.0815
    assert 0.0825 < found["recent_upper"].item() < 0.083


def test_shares_that_are_called_percentages_are_refused():
    random, options = np.random.default_rng(0), {"count": "n", "time": "day", "out_of": 100}
    table = pl.DataFrame({"day": range(40), "n": random.integers(500, 4000, 40)})
    shares = random.binomial(table["n"], 0.004) / table["n"].to_numpy()
    with pytest.raises(db.DriftbandError, match=r"holds shares, not percentages.*--out-of 1 "):
        db.track(table.with_columns(p=shares.round(4)), "p", **options)
    for percentages in (100 * shares, 100 * np.convolve(shares, np.ones(7) / 7, "same")):
        found = db.track(table.with_columns(p=percentages.round(4)), "p", **options)
        assert found["estimate"].item() == pytest.approx(0.004, abs=0.002)


def test_marks_may_be_out_of_a_column():
    marks = pl.DataFrame({"mark": [3, 8, 0, 5], "most": [4, 8, 2, 10]})
    close(db.track(marks, "mark", out_of="most"), db.track({"s": [0.75, 1, 0, 0.5]}, "s"))
    with pytest.raises(db.DriftbandError, match=r"Row 1 .* 8 in column 'mark' is not from 0 to 5"):
        db.track(marks, "mark", out_of=5)
