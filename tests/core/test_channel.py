import math
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from scipy.stats import beta

import driftband as db
from driftband.core import binomial
from driftband.core.scores import scores_for

BLURRED = db.Channel([[1, 0.5, 0], [0, 0.5, 1]])
POKER = db.Channel([[1, 0, 0], [0, 1, 1]], ["passive", "active"], ["fold", "bet", "raise"])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: db.Channel.guess_slip(0.3, 0.7), "carries no information"),
        (lambda: db.Channel([[0.2] * 3, [0.8] * 3]), "rank is 1"),
        (lambda: db.Channel([[0.9, 0.1], [0.3, 0.7]]), "transpose"),
        (lambda: db.Channel([[50, 3], [7, 40]]), "Channel.from_confusion"),
        (lambda: db.Channel([[0.5, 0.1], [0.4, 0.9]]), "column 0 sums to 0.9"),
        (lambda: db.Channel([[1.2, 0], [-0.2, 1]]), r"entry \[1, 0\] is -0.2"),
        (lambda: db.Channel([[1, 0], [0]]), "rectangle"),
        (lambda: db.Channel(np.eye(2), signals="ab"), "list of labels"),
        (lambda: db.Channel(np.eye(2), actions=["a", "a"]), "'a' 2 times"),
        (lambda: db.Channel(np.eye(2), actions=[1, 2, 3]), "3 labels"),
        (lambda: db.Channel.direct(range(10**6)), "2 to 1,000 actions"),
        (lambda: db.Channel.guess_slip(20, 0.1), "For 20%, write 0.2"),
        (lambda: db.Channel.guess_slip((0.3, 0.1), 0.1), r"\(low, high\)"),
        (lambda: db.Channel.guess_slip("g", 0.1), r"track\(guess='g'\)"),
        (lambda: db.Channel.from_confusion([[0.9, 0.1], [0.2, 0.8]]), "whole numbers"),
        (lambda: db.Channel.from_confusion([[9, 1], [0, 0]]), "No labelled case has the action 1"),
        (lambda: db.Channel.from_pairs(signals=[0, 1], actions=[0]), "2 signals and 1 actions"),
        (lambda: db.Channel.from_pairs(signals=[0, 1], actions=[0, None]), "missing"),
        (lambda: db.Drift(-1), "negative"),
        (lambda: db.Drift(math.nan), "must be a number"),
        (lambda: db.Drift(rise=1), "both a rise and a fall"),
        (lambda: db.Drift(1, per="fortnight"), "duration"),
        (lambda: db.Drift(1, per="0d"), "positive duration"),
        (lambda: db.Drift(1, exponent=2), "exponent"),
        (lambda: db.Drift.lipschitz(1, horizon=0), "horizon"),
        (lambda: db.Tracker(confidence=95), "For 95%, write 0.95"),
        (lambda: db.Tracker(drift=0.01), r"Write Drift\(0.01\)"),
        (lambda: db.Tracker(np.eye(2)), r"Channel\(matrix\)"),
        (lambda: db.Tracker(BLURRED, drift=db.Drift(rise=1, fall=0)), "need two actions"),
        (lambda: db.Tracker(POKER, sums={"x": ["bet", "shove"]}), "'shove' is not an action"),
        (lambda: db.Tracker(POKER, sums={"bet": ["bet", "raise"]}), "name of its own"),
    ],
)
def test_impossible_settings_say_what_to_do(make, message):
    with pytest.raises(db.DriftbandError, match=message):
        make()


def test_the_constructors_agree():
    assert_allclose(db.Channel.sensitivity_specificity(0.9, 0.8).matrix, [[0.8, 0.1], [0.2, 0.9]])
    private = db.Channel.randomized_response(epsilon=math.log(3), actions=["a", "b", "c"])
    assert_allclose(private.matrix[0], [0.6, 0.2, 0.2])
    assert db.Channel.direct().noise_gain == 1
    assert db.Channel([[0.8, 0.1], [0.2, 0.3], [0, 0.6]]).noise_gain == pytest.approx(1.525697)
    assert POKER.identifies(["bet", "raise"]) and not POKER.identifies(["bet"])
    assert (BLURRED.rank, BLURRED.noise_gain) == (2, math.inf)


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series])
def test_pairs_are_counted_as_scikit_learn_does(column):
    true, seen = [0] * 10 + [1] * 5, [0] * 8 + [1] * 2 + [0] + [1] * 4
    channel = db.Channel.from_pairs(signals=column(seen), actions=column(true))
    assert channel == db.Channel.from_confusion([[8, 2], [1, 4]]) != db.Channel(channel.matrix)
    assert db.Channel.from_dict(channel.to_dict()) == channel


def test_pairs_too_few_to_order_the_actions_give_no_band():
    tracker = db.Tracker(db.Channel.from_confusion([[2, 1], [1, 2]]), drift=db.Drift(0))
    tracker.update(0.5, time=0, count=10**6)
    assert (tracker.lower[1], tracker.upper[1]) == (0, 1)


@pytest.mark.parametrize(("ones", "n"), [(1, 5), (30, 30), (20, 100), (3, 10**6), (400_000, 10**6)])
def test_limits_are_clopper_and_pearsons(ones, n):
    assert binomial.lower_limit(ones, n, 0.004) == pytest.approx(
        beta.ppf(0.004, ones, n - ones + 1)
    )


def test_drifts_in_every_spelling():
    assert db.Drift(1, per="36h") == db.Drift(1, per="1 day 12h") == db.Drift(1, per=timedelta(1.5))
    assert db.Drift.lipschitz(2, horizon=100, exponent=0.5).fall == pytest.approx(0.1)
    assert (
        str(db.Drift(rise=0.1, fall=0, per="2w"))
        == "rises by at most 0.1 per 2 weeks and never falls"
    )
    for drift in (db.Drift(1e-3, per="1h"), db.Drift.lipschitz(1, horizon=10)):
        assert db.Drift.from_dict(drift.to_dict()) == drift


@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(2, 5), st.booleans())
def test_a_scores_lines_enclose_its_mean_for_every_allowed_channel(
    seed, signals, actions, measured
):
    random = np.random.default_rng(seed)
    matrix = random.dirichlet(np.full(signals, 0.5), actions)
    channel = (
        db.Channel.from_confusion(random.multinomial(500, matrix))
        if measured
        else db.Channel(matrix.T)
    )
    low, high = limits = channel.limits(0.05)
    members = 1.0 * (np.arange(actions) < random.integers(1, actions))
    for score in scores_for(channel, members, limits):
        assert (score.values.min(), score.values.max()) == (0, 1)
        for action, theta in enumerate(members):
            box = np.c_[low[:, action], high[:, action]]
            for sign, (base, gap) in ((1, score.low), (-1, score.high)):
                worst = -linprog(
                    -sign * score.values, A_eq=[[1] * signals], b_eq=[1], bounds=box
                ).fun
                assert gap == 0 or worst <= sign * (base + gap * theta) + 1e-7


def exactly(channel, rates, **options):
    tracker = db.Tracker(channel, drift=db.Drift(0), **options)
    for signal, rate in zip(channel.signals, rates, strict=True):
        tracker.update(signal, time=0, count=round(rate * 10**8))
    return tracker


def test_a_rank_deficient_band_shrinks_to_the_identified_range_and_gives_no_guess():
    tracker = exactly(BLURRED, [0.7, 0.3])
    assert_allclose([tracker.lower, tracker.upper], [[0.4, 0, 0], [0.7, 0.6, 0.3]], atol=1e-3)
    assert (tracker.lower[0] <= 0.4) and (tracker.upper >= [0.7, 0.6, 0.3]).all()
    assert np.isnan(tracker.estimate).all()


def test_an_identified_sum_gets_a_narrow_band_and_an_estimate():
    sums = {"aggressive": ["bet", "raise"]}
    tracker = exactly(POKER, [0.25, 0.75], sums=sums)
    assert_allclose(tracker.estimate, [0.25, np.nan, np.nan, 0.75], atol=1e-3)
    assert_allclose(
        [tracker.lower, tracker.upper], [[0.25, 0, 0, 0.75], [0.25, 0.75, 0.75, 0.75]], atol=1e-3
    )
    table = db.track({"seen": ["active", "passive"]}, "seen", channel=POKER, sums=sums)
    assert table["action"].to_list() == ["fold", "bet", "raise", "aggressive"]
    assert (
        table["identified"].to_list() == table["estimate"].is_not_null().to_list() == [1, 0, 0, 1]
    )


@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(0, 2))
def test_a_full_rank_band_closes_on_the_truth(seed, actions, extra):
    random = np.random.default_rng(seed)
    noise = random.dirichlet(np.ones(actions + extra), actions).T
    channel = db.Channel(0.6 * np.eye(actions + extra, actions) + 0.4 * noise)
    truth = random.dirichlet(np.ones(actions))
    tracker = exactly(channel, channel.matrix @ truth)
    assert (tracker.lower <= truth).all() and (truth <= tracker.upper).all()
    assert_allclose([tracker.lower, tracker.estimate, tracker.upper], [truth] * 3, atol=2e-3)
    assert tracker.estimate.sum() == pytest.approx(1)
