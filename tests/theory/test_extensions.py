import numpy as np
import pytest
from pytest import approx
from scipy import stats

from driftband import Channel, DriftbandError, theory
from tests.theory.cases import assume, draw, flips


def trailing_means(values, window):
    sums = np.concatenate([np.zeros_like(values[:1]), values]).cumsum(axis=0)
    return (sums[window:] - sums[:-window]) / window


def test_mixture_radius_holds_for_every_length_at_once():
    assert theory.mixture_radius(150, bound=1, confidence=0.99995) == approx(0.408165, abs=5e-7)
    lengths = np.arange(1, 3001)
    radii = np.array([theory.mixture_radius(n, bound=1, confidence=0.8) for n in lengths])
    walks = np.random.default_rng(0).choice([-1, 1], (1000, 3000)).cumsum(axis=1)
    assert 0.08 < (np.abs(walks) / lengths > radii).any(axis=1).mean() <= 0.2


def test_dimension_free_radii_cover_many_actions_at_full_drift():
    size, horizon, window = 30, 4000, 1000
    channel, assumptions = Channel.direct(range(size)), assume(1, horizon, 0.5)
    truth = np.full((horizon, size), 0.5 / (size - 2))
    truth[:, 0] = 0.125 + np.arange(horizon) / horizon / 4
    truth[:, 1] = 0.5 - truth[:, 0]
    fixed = theory.window_radius(channel, assumptions, window, dimension_free=True).total
    every = theory.all_windows_radius(
        channel, visits=window, lipschitz=0.5, horizon=horizon, lag=(window - 1) / 2 / horizon
    )
    random = np.random.default_rng(0)
    means = (trailing_means(np.eye(size)[draw(random, truth)], window) for _ in range(40))
    worst = max(np.linalg.norm(mean - truth[window - 1 :], axis=1).max() for mean in means)
    assert every / 4 < worst < every < fixed
    assert fixed < theory.window_radius(channel, assumptions, window).total


def epoch(time, drift=2e-5):
    return theory.anytime_epoch(flips(0.1), time=time, visit_rate=1, lipschitz_per_round=drift)


def test_epochs_are_dyadic_and_abstain_at_first():
    spans = [(each.first, each.last) for each in map(epoch, (1, 2, 3, 4, 5, 8, 9))]
    assert spans == [(1, 2), (1, 2), (3, 4), (3, 4), (5, 8), (5, 8), (9, 16)]
    assert epoch(128).radius is None
    assert epoch(257).radius.window == 256
    assert epoch(10**9).radius.total > epoch(10**5).radius.total
    assert epoch(10**9, 0).radius.total < epoch(10**5, 0).radius.total / 50


@pytest.mark.parametrize("exponent", [0.3, 0.5, 1])
def test_an_epochs_bias_is_the_drift_over_its_window_at_any_exponent(exponent):
    options = {"visit_rate": 1, "lipschitz_per_round": 1e-3, "exponent": exponent}
    for time in (10**4, 10**8):
        radius = theory.anytime_epoch(flips(0.1), time=time, **options).radius
        assert radius.bias == pytest.approx(1e-3 * (radius.window - 1) ** exponent / 2**0.5)
    # The best window balances the bias against the noise in the ratio 1 to 2α.
    assert radius.total - radius.bias == pytest.approx(2 * exponent * radius.bias, rel=0.02)


def test_anytime_radii_cover_all_epochs_at_once():
    truth = 0.15 + 1e-5 * np.arange(1, 2**16 + 1)
    random, worst = np.random.default_rng(0), 0
    for _ in range(30):
        undone = ((random.random(len(truth)) < 0.1 + 0.8 * truth) - 0.1) / 0.8
        for each in (epoch(2**index) for index in range(9, 17)):
            window = each.radius.window
            means = trailing_means(undone[each.first - window : each.last], window)
            error = 2**0.5 * np.abs(means - truth[each.first - 1 : each.last]).max()
            worst = max(worst, error / each.radius.total)
    assert 0.25 < worst < 1


def test_known_visit_rate_bounds():
    assert theory.visit_rate_bound(visits=200, rounds=1000) == approx(0.143182, abs=5e-7)
    bound = theory.visit_rate_bound(visits=200, rounds=1000, constant=True)
    assert bound == approx(0.157255, abs=5e-7)
    assert 1001 * stats.binom.pmf(200, 1000, bound) == approx(0.05)
    assert theory.visit_rate_bound(visits=0, rounds=9, constant=True) == 0
    assert theory.visit_rate_bound(visits=9, rounds=9, constant=True) == approx(0.005 ** (1 / 9))
    with pytest.raises(DriftbandError, match="visits cannot exceed rounds"):
        theory.visit_rate_bound(visits=10, rounds=9)


def test_visit_rate_bound_covers_the_average_of_adaptive_chances():
    random, runs = np.random.default_rng(0), 200
    visits, chances, last, missed = np.zeros((4, runs))
    for rounds in range(1, 301):
        chance = np.where(last, 0.8, 0.2)
        last = random.random(runs) < chance
        visits, chances = visits + last, chances + chance
        bounds = np.array([theory.visit_rate_bound(visits=n, rounds=rounds) for n in visits])
        missed += bounds > chances / rounds
    assert (missed > 0).mean() <= 0.05
    assert bounds.mean() > 0.38


def test_markov_radius_covers_a_sticky_chain_that_breaks_theorem_1():
    theta, horizon, window = 0.98, 400_000, 200_000
    assumptions = assume(1, horizon, 0)
    radius = theory.markov_radius(flips(0), assumptions, window, visits=window, contraction=theta)
    random = np.random.default_rng(0)
    chains = ((random.random(horizon) < (1 - theta) / 2).cumsum() % 2 for _ in range(20))
    worst = np.array([2**0.5 * np.abs(trailing_means(c, window) - 0.5).max() for c in chains])
    assert (worst > theory.window_radius(flips(0), assumptions, window).total).mean() > 0.5
    assert worst.max() < radius.total
    increment = 2**0.5 / (1 - theta)
    assert radius.total == approx(increment * (2 * np.log(40 * horizon) / window) ** 0.5)
    with pytest.raises(DriftbandError, match="contraction"):
        theory.markov_radius(flips(0), assumptions, window, visits=window, contraction=1)


def test_lepski_meets_its_oracle_bound_and_adapts():
    horizon, random = 2**17, np.random.default_rng(0)
    lags = np.arange(horizon)[::-1]

    def noise(visits):
        options = {"lipschitz": 0, "horizon": horizon, "lag": 0}
        return theory.all_windows_radius(flips(0), visits=visits, **options)

    windows = []
    for slope in (0, 1e-5, 1e-4):
        truth = np.minimum(0.05 + slope * lags, 0.95)
        choice = theory.lepski_window(flips(0), random.random(horizon) < truth, horizon=horizon)
        oracle = max(
            w for w in 2 ** np.arange(18) if 2**0.5 * (truth[-w:].mean() - 0.05) <= noise(w)
        )
        assert choice.window >= oracle
        assert 2**0.5 * abs(choice.estimate[1] - 0.05) <= 6 * noise(oracle)
        windows.append(choice.window)
    assert horizon == windows[0] > windows[1] > windows[2]


def test_lepski_skips_empty_windows_and_checks_its_input():
    choice = theory.lepski_window(flips(0), [1, 1, None], time=[1, 2, 50], horizon=50)
    assert (choice.window, choice.visits, choice.estimate) == (50, 2, (0, 1))
    with pytest.raises(DriftbandError, match="no visit"):
        theory.lepski_window(flips(0), [None], horizon=50)
    with pytest.raises(DriftbandError, match="past the horizon"):
        theory.lepski_window(flips(0), [1, 1], time=[1, 51], horizon=50)
