"""The short way for routine rounds gives just what the general kernel gives."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import driftband as db
from driftband.core import model

CHANNELS = [
    db.Channel.direct(),
    db.Channel.direct(["bet", "fold"]),
    db.Channel.guess_slip(0.3, 0.25),
    db.Channel.guess_slip(0.8, 0.9),
    db.Channel.guess_slip((0.1, 0.2), (0.05, 0.1)),
]


def random_log(seed, keys, odd, is_partial):
    """Spells of very different rates. The `odd` share of rows are ties, gaps or blanks."""
    random, rows = np.random.default_rng(seed), 3000
    rates = random.choice([0, 0.02, 0.5, 0.6, 1], 4).repeat(rows // 4)
    signal = random.binomial(1 + 3 * is_partial, rates) / (1 + 3 * is_partial)
    steps = random.choice([1, 0, 50], rows, p=[1 - odd, odd / 2, odd / 2])
    signal[random.random(rows) < odd] = np.nan
    key = random.integers(keys, size=rows)
    return pl.DataFrame({"key": key, "time": steps.cumsum(), "signal": signal}).fill_nan(None)


@given(
    seed=st.integers(0, 1000),
    keys=st.sampled_from([1, 2, 40]),
    odd=st.sampled_from([0, 0.02, 0.3]),
    is_partial=st.booleans(),
    channel=st.sampled_from(CHANNELS),
    drift=st.sampled_from([None, None, db.Drift(1e-4)]),
    time=st.sampled_from([None, "time"]),
)
@pytest.mark.filterwarnings("ignore::driftband.errors.SkippedRowsWarning")
def test_a_history_is_the_same_to_the_bit(seed, keys, odd, is_partial, channel, drift, time):
    log = random_log(seed, keys, odd, is_partial and channel.takes_scores)
    if not channel.takes_scores:
        log = log.with_columns(pl.col("signal").replace_strict([0, 1], channel.signals))
    options = {"by": "key", "time": time, "channel": channel, "drift": drift, "history": True}
    quick = db.track(log, "signal", **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model.Model, "token", property(lambda own: own.layout))
        assert quick.equals(db.track(log, "signal", **options))
