import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftband.core.meaning import Meaning
from driftband.report import thinning
from driftband.report.layout import Layout
from driftband.report.thinning import Thinner

LAYOUT = Layout(Meaning(keys=("key",), time="t", band="now"), ("key",))


def history(rounds, streams=1, seed=0, scale=1.0, alarm_rate=0.002):
    """Jagged bands at uneven times, so that any rule but least and greatest would narrow one."""
    random = np.random.default_rng(seed)
    lower, estimate, upper = np.sort(random.random((3, rounds)) * 0.6 + 0.2, axis=0)
    return pl.DataFrame(
        {
            "key": random.integers(streams, size=rounds),
            "t": (random.lognormal(0, 2, rounds).cumsum() - 50) * scale,
            "estimate": estimate,
            "lower": lower,
            "upper": upper,
            "visits": np.arange(rounds) + 1,
            "drift_exceeded": random.random(rounds) < alarm_rate,
        }
    )


def thinned(table, piece):
    thinner = Thinner()
    for part in table.iter_slices(piece):
        thinner.add(LAYOUT.rows(part))
    return thinner


def assert_faithful(table, thinner, **options):
    rows = LAYOUT.rows(table)
    series = rows["series"].unique(maintain_order=True)
    points = thinner.points(series, **options)
    for owner, name in enumerate(series):
        own, drawn = rows.filter(series=name), points.filter(owner=owner)
        band = drawn.drop_nulls("lower")
        assert (np.interp(own["x"], band["x"], band["lower"]) <= own["lower"].to_numpy()).all()
        assert (np.interp(own["x"], band["x"], band["upper"]) >= own["upper"].to_numpy()).all()
        assert drawn["alarms"].sum() == own["alarm"].sum()
        assert set(drawn.drop_nulls("alarms")["x"]) <= set(own.filter("alarm")["x"])
        assert band["estimate"][-1] == pytest.approx(own.sort("x")["estimate"][-1], abs=1e-4)
    return points


@settings(max_examples=15, deadline=None)
@given(
    rounds=st.integers(1, 6000),
    streams=st.integers(1, 3),
    scale=st.sampled_from([1e-6, 1.0, 1e9]),
    pieces=st.integers(1, 5),
    is_shuffled=st.booleans(),
    most=st.sampled_from([16, thinning.BUCKETS]),
)
def test_no_band_narrows_and_no_alarm_is_lost(rounds, streams, scale, pieces, is_shuffled, most):
    table = history(rounds, streams, rounds, scale)
    fed = table.sample(fraction=1, shuffle=True, seed=1) if is_shuffled else table
    points = assert_faithful(table, thinned(fed, rounds // pieces + 1), most=most)
    assert points.drop_nulls("lower").height <= 2 * (most + 1) * streams


def test_a_short_history_is_drawn_as_it_is():
    table = history(200).with_columns(t=pl.col("visits"))
    points = assert_faithful(table, thinned(table, 70)).drop_nulls("lower")
    np.testing.assert_allclose(points["upper"], table["upper"], atol=1e-4)


def test_pieces_change_nothing():
    table = history(20_000, 2)
    whole, pieces = (assert_faithful(table, thinned(table, size)) for size in (20_000, 1500))
    assert whole.equals(pieces)


@pytest.mark.parametrize(("shared", "most"), [(100, 6), (50, 2)])
def test_many_streams_share_a_budget_but_alarms_keep_their_detail(monkeypatch, shared, most):
    monkeypatch.setattr(thinning, "_SHARED_BUCKETS", shared)
    monkeypatch.setattr(thinning, "FAVOURED", 1)
    table = history(20_000, 50).with_columns(drift_exceeded=pl.col("key") == 7)
    thinner = thinned(table, 5000)
    sizes = assert_faithful(table, thinner).group_by("owner").agg(pl.len(), pl.sum("alarms"))
    assert sizes.filter(pl.col("alarms") > 0)["len"].item() > 200
    assert sizes.filter(alarms=0)["len"].max() <= most


def test_no_band_is_drawn_across_a_long_pause():
    table = history(1000).with_columns(t=pl.col("visits") + 5000 * (pl.col("visits") > 600))
    runs = assert_faithful(table, thinned(table, 1000)).drop_nulls("run").partition_by("run")
    assert [(run["x"].min(), run["x"].max()) for run in runs] == [(1, 600), (5601, 6000)]


def test_changes_alternate_between_the_furthest_bands():
    table = history(5000)
    changes = thinned(table, 700).changes()
    summary = changes.sort("moved").row(-1, named=True)
    rises = (changes["peak_at"] > changes["trough_at"]).to_numpy()
    assert (rises[1:] != rises[:-1]).all() and changes["peak_at"].is_sorted(descending=True)
    assert changes["peak"].max() == table["lower"].max()
    assert changes["trough"].min() == table["upper"].min()
    assert table.filter(t=summary["peak_at"])["lower"].item() == summary["peak"]
    assert table.filter(t=summary["trough_at"])["upper"].item() == summary["trough"]
    assert thinned(table.with_columns(lower=0.1), 700).changes().is_empty()


def test_a_key_is_one_series_however_a_piece_types_it():
    table = history(6).with_columns(key=pl.Series([0, 7, 10**18, -7, 7, 0]))
    numbers, texts = (LAYOUT.rows(table.cast({"key": kind}))["series"] for kind in (int, str))
    assert numbers.equals(texts) and numbers.n_unique() == 4
    alike = table.with_columns(key=pl.Series(["7", "07", "+7", "7.0", "0", "00"]))
    assert LAYOUT.rows(alike)["series"].n_unique() == 6
