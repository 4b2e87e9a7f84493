"""What no method can beat: Propositions 1 and 2 as numbers, for any channel.

Every bound compares a constant path, `baseline`, with a ramp that leaves it along `direction` as
late as the drift allows, and ends `height` away. Visits are independent, at the visit rate. Each
sum and grid below errs on the side that keeps the bound true.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftband.core.channel import Channel, Matrix
from driftband.core.checks import number, risk
from driftband.core.drift import Drift
from driftband.errors import DriftbandError
from driftband.theory.assumptions import Assumptions, checked_channel
from driftband.theory.conditioning import tangent_basis

_HEIGHTS = 512
_LAG_BLOCKS = 256
_EXACT_HORIZON = 1024
_DIVERGENCE_NODES = 2049
# A ramp this easy to detect adds nothing to either bound.
_OBVIOUS_DIVERGENCE = 10.0


@dataclass(frozen=True)
class TwoPoint:
    """How alike the whole logs of a constant path and of one ramp are.

    Attributes
    ----------
    divergence
        The Kullback–Leibler divergence of the ramp's law from the constant path's.
    affinity
        Their Hellinger affinity.
    total_variation
        An upper bound on their total variation distance.
    """

    divergence: float
    affinity: float
    total_variation: float


@dataclass(frozen=True)
class RiskFloor:
    """A floor under every estimator's expected error at the last round, on its worst allowed path.

    Attributes
    ----------
    l2
        The floor on the l2 error, which is what Theorem 1 bounds from above.
    per_action
        The floor on the absolute error in each action's probability. With two actions, it is the
        quantity in Propositions 1 and 2.
    direction, height
        The ramp that proves it ends at ``baseline + height * direction``.
    """

    l2: float
    per_action: tuple[float, ...]
    direction: tuple[float, ...]
    height: float


def least_informative_direction(channel: Channel, *, baseline: ArrayLike | None = None) -> Matrix:
    """The zero-sum unit vector along which signals carry the least Fisher information.

    `baseline` is the distribution at which it is measured: uniform by default, and with two
    actions, one number may give the second's probability. That holds throughout this module.
    """
    basis, information = _tangent_information(channel, checked_baseline(channel, baseline))
    direction = basis @ np.linalg.eigh(information)[1][:, 0]
    return direction * math.copysign(1, direction[-1])


def two_point(
    channel: Channel,
    assumptions: Assumptions,
    *,
    height: float,
    direction: ArrayLike,
    baseline: ArrayLike | None = None,
) -> TwoPoint:
    """Section 5's construction, for the ramp that ends at ``baseline + height * direction``.

    >>> skill_a = Assumptions(visit_rate=0.2, lipschitz=1, horizon=1000)
    >>> pair = two_point(Channel.guess_slip(0.25, 0.25), skill_a, height=0.1, direction=[-1, 1])
    >>> round(pair.divergence, 6), round(pair.affinity, 6)
    (0.067235, 0.983316)
    """
    start = checked_baseline(channel, baseline)
    ramps = _Ramps(channel, assumptions, start, _checked_direction(channel, direction))
    if not 0 < number("height", height) <= ramps.tallest * (1 + 1e-12):
        raise DriftbandError(
            f"height must be above 0 and at most {ramps.tallest:g}, where the ramp leaves the "
            f"simplex, not {height:g}."
        )
    divergence, affinity = ramps.compare(np.array([height], dtype=float))
    distance = _total_variation(divergence, affinity)
    return TwoPoint(divergence.item(), affinity.item(), distance.item())


def risk_floor(
    channel: Channel,
    assumptions: Assumptions,
    *,
    baseline: ArrayLike | None = None,
    direction: ArrayLike | None = None,
    drift: Drift | None = None,
) -> RiskFloor:
    """Le Cam's bound on the expected error at the last round, at the ramp height that is hardest.

    With ``Channel.direct()`` this is Proposition 1, and with ``Channel.guess_slip`` Proposition 2.
    Any zero-sum `direction` gives a true bound; the default is `least_informative_direction`.
    `drift`, per round, replaces the assumptions' L and α, so that rise and fall can differ.

    >>> skill_a = Assumptions(visit_rate=0.2, lipschitz=1, horizon=1000)
    >>> round(risk_floor(Channel.guess_slip(0.25, 0.25), skill_a).per_action[1], 3)
    0.052
    """
    start = checked_baseline(channel, baseline)
    if direction is None:
        direction = least_informative_direction(channel, baseline=start)
    line = _checked_direction(channel, direction)
    floors = []
    for way in (line, -line):
        ramps = _Ramps(channel, assumptions, start, way, drift)
        heights = ramps.heights()
        errors = heights * (1 - _total_variation(*ramps.compare(heights))) / 2
        error, height = float(errors.max()), float(heights[errors.argmax()])
        per_action = tuple((np.abs(way) * error).tolist())
        floors.append(RiskFloor(math.hypot(*way) * error, per_action, tuple(way.tolist()), height))
    return max(floors, key=lambda floor: floor.l2)


def asymptotic_risk_floor(
    channel: Channel, assumptions: Assumptions, *, baseline: ArrayLike | None = None
) -> float:
    """The closed form that Pinsker's inequality gives for ``risk_floor(...).l2`` at large δT/L.

    It shows the scaling, and is no bound at a finite horizon. With v the least informative
    direction and F the Fisher information, it is ``0.373·(L / (δT·|v|₁·v'Fv))^(1/3)`` at α = 1.

    >>> long = Assumptions(visit_rate=1, lipschitz=1, horizon=10**6)
    >>> round(asymptotic_risk_floor(Channel.direct(), long), 5)
    0.00264
    """
    start, alpha = checked_baseline(channel, baseline), assumptions.exponent
    least = np.linalg.eigvalsh(_tangent_information(channel, start)[1])[0]
    if channel.rank < len(channel.actions):
        return math.inf
    spread = np.abs(least_informative_direction(channel, baseline=start)).sum()
    # A ramp of height D has divergence cost·D^power·(|v|₁/L)^(1/α).
    power, mean_square = 2 + 1 / alpha, 2 * alpha**2 / ((1 + alpha) * (1 + 2 * alpha))
    cost = assumptions.visit_rate * assumptions.horizon * least * mean_square / 2
    distance = 2 / (2 + power)
    height = (2 * distance**2 / cost) ** (1 / power)
    height *= (assumptions.lipschitz / spread) ** (1 / (2 * alpha + 1))
    return float(height * (1 - distance) / 2)


def width_floor(
    channel: Channel,
    assumptions: Assumptions,
    *,
    action: Any = None,
    baseline: ArrayLike | None = None,
    confidence: float = 0.95,
    drift: Drift | None = None,
) -> float:
    """The least expected width, at the last round, of any honest interval for one probability.

    An honest interval covers with the stated confidence on every allowed path. Then, while the
    truth stays at `baseline`, it must often cover the end of each ramp that the data cannot rule
    out. So the floor grows with the L allowed, whatever the drift really is. It asks for coverage
    at the last round alone; a band that holds at all times at once needs at least as much.

    `action` defaults to the channel's last. `drift` is as in `risk_floor`.

    >>> skill_a = Assumptions(visit_rate=0.2, lipschitz=1, horizon=1000)
    >>> round(width_floor(Channel.guess_slip(0.25, 0.25), skill_a), 2)
    0.38
    """
    start, coverage = checked_baseline(channel, baseline), 1 - risk(confidence)
    member = channel.indicator([channel.actions[-1] if action is None else action])
    basis, information = _tangent_information(channel, start)
    # The direction that moves this probability most for the information that it gives away. The
    # ridge lets a direction that gives away nothing win.
    ridge = 1e-12 * np.trace(information) * np.eye(len(information))
    line = basis @ np.linalg.solve(information + ridge, member @ basis)
    line /= line @ member
    width = 0.0
    for way in (line, -line):
        ramps = _Ramps(channel, assumptions, start, way, drift)
        heights = ramps.heights()
        width += heights[0] * _least_chance(coverage, ramps.compare(heights)[0]).sum()
    return float(width)


def checked_baseline(channel: Channel, baseline: ArrayLike | None) -> Matrix:
    """`baseline` as a distribution over the channel's actions, with no entry at 0."""
    size = len(checked_channel(channel).actions)
    if baseline is None:
        return np.full(size, 1 / size)
    shares = np.array([number("baseline", share) for share in np.ravel(baseline).tolist()])
    if size == 2 and len(shares) == 1:
        shares = np.array([1 - shares[0], shares[0]])
    if len(shares) != size or not (shares > 0).all() or abs(shares.sum() - 1) > 2e-3:
        single = ", or the second's alone" if size == 2 else ""
        raise DriftbandError(
            f"baseline must give {size} probabilities that sum to 1{single}, each strictly "
            f"between 0 and 1, not {baseline!r}."
        )
    return shares / shares.sum()


def _checked_direction(channel: Channel, direction: ArrayLike) -> Matrix:
    line = np.array([number("direction", entry) for entry in np.ravel(direction).tolist()])
    size = np.abs(line).sum()
    if len(line) != len(channel.actions) or not 1e9 * abs(line.sum()) < size < math.inf:
        raise DriftbandError(
            f"direction must give {len(channel.actions)} numbers, not all 0, that sum to 0, "
            f"not {direction!r}."
        )
    return line


def _possible_signals(channel: Channel) -> Matrix:
    return channel.matrix[channel.matrix.any(axis=1)]


def _tangent_information(channel: Channel, baseline: Matrix) -> tuple[Matrix, Matrix]:
    """A basis of the zero-sum vectors, and one signal's Fisher information in that basis."""
    matrix, basis = _possible_signals(channel), tangent_basis(len(baseline))
    scores = matrix @ basis / np.sqrt(matrix @ baseline)[:, None]
    return basis, scores.T @ scores


class _Ramps:
    """The ramps that leave `baseline` along one direction."""

    def __init__(
        self,
        channel: Channel,
        assumptions: Assumptions,
        baseline: Matrix,
        direction: Matrix,
        drift: Drift | None = None,
    ) -> None:
        matrix, falling = _possible_signals(channel), direction < 0
        self.assumptions = assumptions
        self.rates = matrix @ baseline
        self.relative_shift = matrix @ direction / self.rates
        drift = drift or assumptions.drift
        if drift.rise != drift.fall and len(baseline) > 2:
            raise DriftbandError("A drift with its own rise and fall needs exactly two actions.")
        # No ramp can be steeper than the whole simplex in one round.
        pace = min(drift.rise if direction[-1] > 0 else drift.fall, 1)
        self.exponent = drift.exponent
        self.slope = 2 * pace * assumptions.horizon**drift.exponent / np.abs(direction).sum()
        self.tallest = float((baseline[falling] / -direction[falling]).min())

    def heights(self) -> Matrix:
        """An even grid, from one step up to where ramps become obvious or leave the simplex."""
        top = self.tallest
        while self.compare(np.array([0.8 * top]))[0].item() > _OBVIOUS_DIVERGENCE:
            top *= 0.8
        return np.linspace(0, top, _HEIGHTS + 1)[1:]

    def compare(self, heights: Matrix) -> tuple[Matrix, Matrix]:
        """For each height, the divergence rounded up and the affinity rounded down."""
        visit_rate = self.assumptions.visit_rate
        gaps, rounds = self._blocks(heights[:, None])
        # One visit's divergences are convex in the gap, so chords between nodes overstate them.
        nodes = np.linspace(0, heights.max(), _DIVERGENCE_NODES) if len(heights) > 1 else gaps[0]
        nodes = np.unique(nodes)
        change = np.maximum(nodes[:, None] * self.relative_shift, -1 + 1e-15)
        divergence = ((1 + change) * np.log1p(change) - change) @ self.rates
        hellinger = (np.sqrt(1 + change) - 1) ** 2 @ self.rates / 2
        log_affinity = np.log1p(-visit_rate * np.interp(gaps, nodes, hellinger))
        return (
            visit_rate * (rounds * np.interp(gaps, nodes, divergence)).sum(axis=1),
            np.exp((rounds * log_affinity).sum(axis=1)),
        )

    def _blocks(self, heights: Matrix) -> tuple[Matrix, Matrix]:
        """Each ramp in blocks of rounds: the block's largest gap to the baseline, and its length.

        Over a short horizon, each round is a block of its own, and the sums are exact.
        """
        horizon, exponent = self.assumptions.horizon, self.exponent
        spans = (heights / np.maximum(heights, self.slope)) ** (1 / exponent)
        lengths = np.maximum(np.ceil(horizon * spans), 1)
        blocks = horizon if horizon <= _EXACT_HORIZON else _LAG_BLOCKS
        lags = np.floor(lengths * np.arange(blocks + 1) / blocks)
        gaps = heights - self.slope * (lags[:, :-1] / horizon) ** exponent
        return np.maximum(gaps, 0), np.diff(lags)


def _total_variation(divergence: Matrix, affinity: Matrix) -> Matrix:
    """The least of Pinsker's, Bretagnolle and Huber's, and Le Cam's bounds."""
    squares = [divergence / 2, -np.expm1(-divergence), 1 - affinity**2]
    return np.sqrt(np.min(squares, axis=0).clip(0))


def _least_chance(chance: float, divergence: Matrix) -> Matrix:
    """The least chance under the constant path of an event that has `chance` under the ramp."""
    low, high = np.zeros_like(divergence), np.full_like(divergence, chance)
    for _ in range(40):
        middle = (low + high) / 2
        needed = chance * np.log(chance / middle)
        needed += (1 - chance) * np.log((1 - chance) / (1 - middle))
        low, high = np.where(needed > divergence, (middle, high), (low, middle))
    return low
