import numpy as np
import pytest
from pytest import approx

from driftband import Channel, Drift, DriftbandError, theory
from tests.theory.cases import DEFICIENT, TALL, THREE, assume, flips


@pytest.mark.parametrize(
    ("flip", "visit_rate", "risk", "width"),
    [(0, 0.2, 0.0327, 0.24), (0.25, 0.2, 0.0520, 0.38), (0.375, 0.05, 0.1310, 0.79)],
)
def test_known_floors(flip, visit_rate, risk, width):
    floor = theory.risk_floor(flips(flip), assume(visit_rate))
    assert floor.per_action == approx((risk, risk), abs=5e-5)
    assert floor.l2 == approx(2**0.5 * floor.per_action[1])
    assert theory.width_floor(flips(flip), assume(visit_rate)) == approx(width, abs=5e-3)


def test_known_floor_for_three_actions():
    direction = theory.least_informative_direction(THREE)
    assert direction == approx([0.272, -0.803, 0.530], abs=5e-4)
    assert theory.risk_floor(THREE, assume()).l2 == approx(0.0815, abs=5e-5)


@pytest.mark.parametrize("exponent", [1, 0.5])
@pytest.mark.parametrize(("horizon", "slack"), [(700, 1e-9), (200_000, 0.03)])
def test_two_point_errs_only_on_the_safe_side_of_the_plain_sums(horizon, slack, exponent):
    baseline, direction = np.array([0.2, 0.5, 0.3]), np.array([1, -3, 2])
    gaps = np.maximum(0, 0.02 - 1.5 * (np.arange(horizon) / horizon) ** exponent / 6)
    still, moved = THREE.matrix @ baseline, (baseline + gaps[:, None] * direction) @ THREE.matrix.T
    divergence = 0.3 * (moved * np.log(moved / still)).sum()
    log_affinity = np.log(0.7 + 0.3 * np.sqrt(moved * still).sum(axis=1)).sum()
    assumptions = assume(0.3, horizon, 1.5, exponent)
    pair = theory.two_point(THREE, assumptions, height=0.02, direction=direction, baseline=baseline)
    assert 1 - 1e-9 <= pair.divergence / divergence <= 1 + slack
    assert 1 - 1e-8 <= np.log(pair.affinity) / log_affinity <= 1 + 10 * slack


def test_no_test_tells_the_hardest_ramp_from_the_constant_better_than_allowed():
    channel, assumptions = flips(0.25), assume()
    floor = theory.risk_floor(channel, assumptions, direction=[-1, 1])
    ramp = 0.5 + 0.5 * np.maximum(0, floor.height - np.arange(1000) / 2000)
    random = np.random.default_rng(1)
    right, visited = random.random((2, 4000, 1000)) < [[[0.5]], [[0.2]]]
    ratios = np.exp((visited * np.log(2 * np.where(right, ramp, 1 - ramp))).sum(axis=1))
    bayes_risk = floor.height * np.minimum(ratios, 1).mean() / 2
    assert floor.per_action[1] < bayes_risk < 1.3 * floor.per_action[1]


def test_closed_form_has_the_known_constant():
    channel, signal_rate = Channel.guess_slip(0.25, 0.1), 0.575
    scale = (signal_rate * (1 - signal_rate) * channel.noise_gain**2 / 2e8) ** (1 / 3)
    closed = theory.asymptotic_risk_floor(channel, assume(horizon=1e9))
    assert closed / 2**0.5 / scale == approx(0.2959, abs=1e-4)


@pytest.mark.parametrize("channel", [flips(0.3), TALL, THREE])
@pytest.mark.parametrize("exponent", [1, 0.5])
def test_floors_approach_the_closed_form_and_stay_below_theorem_1(channel, exponent):
    assumptions = assume(horizon=1e9, exponent=exponent)
    floor, choice = (
        theory.risk_floor(channel, assumptions),
        theory.choose_window(channel, assumptions),
    )
    assert floor.l2 == approx(theory.asymptotic_risk_floor(channel, assumptions), rel=0.05)
    assert floor.l2 < choice.best_radius
    assert (
        2 * floor.per_action[-1] < theory.width_floor(channel, assumptions) < 2 * choice.half_width
    )


def test_without_drift_the_floor_is_parametric():
    short, long = (theory.width_floor(flips(0), assume(1, n, 0)) for n in (1e4, 1e8))
    assert short / long == approx(100, rel=0.01)
    assert 0.4 < short / (2 * 1.96 * 0.5 / 100) < 1


def test_an_unidentified_action_keeps_a_wide_floor():
    assert theory.width_floor(DEFICIENT, assume(1, 1e9, 0), action=1) == approx(0.95, abs=0.01)
    assert theory.risk_floor(DEFICIENT, assume(1, 1e9, 0)).per_action[1] == approx(1 / 3)


def test_rise_and_fall_each_set_their_own_side_of_the_floor():
    def floor(rise, fall):
        drift = Drift(rise=rise, fall=fall)
        return theory.width_floor(flips(0), assume(1, 1e8), baseline=0.2, drift=drift)

    assert floor(1e-5, 0) + floor(0, 1e-5) == approx(floor(1e-5, 1e-5) + floor(0, 0))
    assert floor(5e-9, 5e-9) == approx(theory.width_floor(flips(0), assume(1, 1e8), baseline=0.2))
    assert 0.2 < floor(np.inf, 0) < 0.8
    assert floor(0, np.inf) < 0.2


def test_a_rare_action_has_a_lower_floor():
    rare, even = (theory.width_floor(flips(0), assume(1, 1e6), baseline=p) for p in (0.02, 0.5))
    assert rare / even == approx((0.02 * 0.98 / 0.25) ** (1 / 3), rel=0.05)


@pytest.mark.parametrize(
    "options", [{"baseline": 0}, {"baseline": [1, 1]}, {"direction": [1, 1]}, {"height": 0.6}]
)
def test_impossible_constructions_are_named(options):
    with pytest.raises(DriftbandError, match=f"^{next(iter(options))} must"):
        theory.two_point(flips(0), assume(), **{"height": 0.1, "direction": [-1, 1]} | options)
