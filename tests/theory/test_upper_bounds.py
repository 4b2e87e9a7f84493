import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from driftband import Channel, DriftbandError, theory
from tests.theory.cases import DEFICIENT, TALL, THREE, assume, flips, random_channel


def test_section_7_1():
    first, second = (example.choice for example in theory.worked_examples())
    assert (round(first.formula_window), first.window, round(first.visits)) == (751, 751, 150)
    assert (round(second.formula_window), second.window, second.visits) == (1893, 1000, 50)
    assert (first.regime, second.regime) == ("vacuous", "inadmissible")
    assert second.radius is None


@pytest.mark.parametrize(
    ("flip", "assumptions", "formula", "shortest", "best", "radius"),
    [
        (0.25, assume(), 751.18, 424, 621, 1.316955),
        (0.375, assume(0.05), 1892.85, 1696, None, None),
        (0.25, assume(horizon=1e6), 88797.82, 701, 72292, 0.153355),
        (0.25, assume(horizon=1e6, exponent=0.5), 26460.83, 701, 38874, 0.278835),
    ],
)
def test_known_windows(flip, assumptions, formula, shortest, best, radius):
    choice = theory.choose_window(flips(flip), assumptions)
    assert choice.formula_window == approx(formula, abs=0.005)
    assert (choice.min_window, choice.best_window) == (shortest, best)
    assert choice.best_radius == approx(radius, abs=5e-7)


def test_skill_b_formally_and_a_full_swing():
    assert theory.window_radius(flips(0.375), assume(0.05), 1000).total == approx(3.476, abs=5e-4)
    assert round(theory.formula_window(flips(0.25), assume(lipschitz=2))) == 473
    assert round(theory.formula_window(flips(0.375), assume(0.05, lipschitz=2))) == 1192


@pytest.mark.parametrize(
    ("assumptions", "regime", "window"),
    [
        (assume(horizon=1e6), "interior", 88798),
        (assume(horizon=1e6, lipschitz=0), "truncated", 10**6),
        (assume(horizon=1e6, lipschitz=1e-3), "truncated", 10**6),
        (assume(horizon=1e6, lipschitz=1e-300), "truncated", 10**6),
        (assume(horizon=1e6, lipschitz=1e4), "vacuous", 701),
        (assume(horizon=1), "inadmissible", 1),
    ],
)
def test_regimes(assumptions, regime, window):
    choice = theory.choose_window(flips(0.25), assumptions)
    assert (choice.regime, choice.window) == (regime, window)


@given(st.floats(0.2, 1), st.floats(0, 8), st.floats(0.1, 1), st.booleans())
def test_best_window_is_the_least_of_all(visit_rate, lipschitz, exponent, dimension_free):
    assumptions = assume(visit_rate, 600, lipschitz, exponent)
    choice = theory.choose_window(THREE, assumptions, dimension_free=dimension_free)
    radii = [
        theory.window_radius(THREE, assumptions, window, dimension_free=dimension_free).total
        for window in range(choice.min_window, 601)
    ]
    assert choice.best_radius == approx(min(radii))


@pytest.mark.parametrize("exponent", [1, 0.5])
def test_rate_is_the_papers_bias_at_its_window(exponent):
    assumptions = assume(0.3, 1e7, 1.5, exponent)
    share = theory.formula_window(TALL, assumptions) / assumptions.horizon
    assert theory.rate(TALL, assumptions) == approx(1.5 * share**exponent)


def test_scalar_benchmark_covers_a_ramp():
    best = theory.scalar_benchmark(lipschitz=1, horizon=1000)
    assert (best.window, best.total) == (277, approx(0.414604, abs=5e-7))
    assert theory.scalar_benchmark(lipschitz=0, horizon=1000).window == 1000
    level = np.arange(1, 1001) / 1000
    sums = (level + np.random.default_rng(0).normal(size=(400, 1000))).cumsum(axis=1)
    worst = np.abs((sums[:, 277:] - sums[:, :-277]) / 277 - level[277:]).max(axis=1)
    assert (worst > best.total).mean() <= 0.05
    assert worst.mean() > best.total / 2


def test_known_condition_numbers():
    assert theory.tangent_condition_number(TALL) == approx(1.525697, abs=5e-7)
    assert theory.tangent_condition_number(TALL, optimal=True) == approx(1.524986, abs=5e-7)
    uneven = Channel.guess_slip(0.25, 0.1)
    assert theory.tangent_condition_number(uneven) == approx(1.538462, abs=5e-7)
    assert theory.condition_number(uneven) == approx(1.567379, abs=5e-7)
    assert theory.condition_number(flips(0.25)) == approx(2)
    assert theory.statistical_radius(TALL) == approx(0.93033, abs=5e-6)
    assert theory.statistical_radius(THREE) == approx(1.92988, abs=5e-6)


@given(st.integers(0, 1000), st.integers(2, 4), st.integers(0, 3))
def test_conditioning_against_its_definitions(seed, actions, extra):
    random = np.random.default_rng(seed)
    channel = random_channel(random, actions + extra, actions)
    plain, optimal = theory.left_inverse(channel), theory.left_inverse(channel, optimal=True)
    assert optimal @ channel.matrix == approx(np.eye(actions), abs=1e-7)
    assert optimal.sum(axis=0) == approx(1)
    gain = theory.tangent_condition_number(channel)
    assert theory.tangent_condition_number(channel, optimal=True) <= gain * (1 + 1e-9)
    assert gain <= theory.condition_number(channel) * (1 + 1e-9)
    farthest = max(np.linalg.norm(column - unit) for column in plain.T for unit in np.eye(actions))
    assert theory.noise_bound(channel) == approx(farthest)
    assert farthest <= math.sqrt(2) * gain * (1 + 1e-9)
    rates = random.dirichlet(np.full(actions, 0.3), 1000) @ channel.matrix.T
    covariances = rates[:, :, None] * (np.eye(actions + extra) - rates[:, None, :])
    sampled = math.sqrt(np.linalg.eigvalsh(plain @ covariances @ plain.T).max())
    assert sampled <= theory.statistical_radius(channel) <= 1.02 * sampled


def test_dimension_free_radius_ignores_the_number_of_signals():
    def noise(size, **options):
        return theory.window_radius(Channel.direct(range(size)), assume(), 500, **options).noise

    assert noise(100, dimension_free=True) == approx(noise(2, dimension_free=True))
    assert noise(100, dimension_free=True) < noise(100) / 3
    assert noise(8, dimension_free=True) < noise(8)
    assert noise(2, dimension_free=True) > noise(2)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("visit_rate", value) for value in (0, -0.1, 20, math.nan, "0.2")],
        *[("lipschitz", value) for value in (-1, math.inf, None)],
        *[("horizon", value) for value in (0, 10.5, math.inf, 1e300, True)],
        *[("exponent", value) for value in (0, 2)],
    ],
)
def test_impossible_assumptions_are_named(name, value):
    with pytest.raises(DriftbandError, match=f"^{name} must"):
        assume(**{name: value})


def test_other_impossible_parameters_are_named():
    with pytest.raises(DriftbandError, match=r"confidence.*write 0\.95"):
        theory.choose_window(THREE, assume(), confidence=95)
    with pytest.raises(DriftbandError, match="window cannot exceed"):
        theory.window_radius(THREE, assume(), 1001)
    with pytest.raises(DriftbandError, match="rank 2 for 3 actions"):
        theory.choose_window(DEFICIENT, assume())
    with pytest.raises(DriftbandError, match="channel must be a Channel"):
        theory.choose_window(np.eye(2), assume())
    with pytest.raises(DriftbandError, match="up to 40 actions"):
        theory.statistical_radius(Channel.direct(range(41)))
