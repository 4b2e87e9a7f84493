"""Section 1's benchmark and Theorem 1, with explicit constants.

In the formulas, m counts signals, k counts actions, η is 1 − confidence and Λ is ln(mT/η).
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from driftband.core.channel import Channel
from driftband.core.checks import magnitude, risk, whole
from driftband.errors import DriftbandError
from driftband.theory.assumptions import Assumptions, checked_channel
from driftband.theory.conditioning import noise_bound, tangent_condition_number

Regime = Literal["inadmissible", "vacuous", "truncated", "interior"]


@dataclass(frozen=True)
class Radius:
    """A bound on the error of one window: `bias` from drift, plus `noise` from sampling."""

    window: int
    bias: float
    noise: float

    @property
    def total(self) -> float:
        """The bound itself."""
        return self.bias + self.noise


@dataclass(frozen=True)
class WindowChoice:
    """Theorem 1's window, and what the theorem promises there.

    Attributes
    ----------
    regime
        The first of these that applies. ``"inadmissible"``: `min_window` exceeds the horizon, so
        the theorem covers no window. ``"vacuous"``: `radius` is no better than answering the
        uniform distribution without looking. ``"truncated"``: `formula_window` lay outside the
        admissible range. ``"interior"``: the paper's rate applies.
    formula_window
        w* in rounds, before truncation; infinite when L = 0.
    min_window
        w_min, the shortest admissible window.
    window, visits
        w* rounded and truncated, and the visits that it is expected to hold.
    radius
        The certified l2 radius at `window`; None when inadmissible.
    half_width
        What `radius` certifies about each single probability: it is √(1 − 1/k) times as large.
    best_window, best_radius
        The admissible window with the least radius. It differs from w*, which omits constants.
    """

    regime: Regime
    formula_window: float
    min_window: int
    window: int
    visits: float
    radius: float | None
    half_width: float | None
    best_window: int | None
    best_radius: float | None


def scalar_benchmark(
    *, lipschitz: float, horizon: int, window: int | None = None, confidence: float = 0.95
) -> Radius:
    """Section 1: how far a trailing mean can be from an L-Lipschitz level, at all times at once.

    The noise is independent and 1-sub-Gaussian, and the radius of a window of h rounds is
    ``L·(h − 1)/(2T) + √(2·ln(2T/η)/h)``. Without `window`, the best one is taken.

    >>> best = scalar_benchmark(lipschitz=1, horizon=1000)
    >>> best.window, round(best.total, 6)
    (277, 0.414604)
    """
    lipschitz, horizon = magnitude("lipschitz", lipschitz), whole("horizon", horizon)
    log = math.log(2 * horizon / risk(confidence))
    if window is None:
        best = (2 * log) ** (1 / 3) * (horizon / lipschitz) ** (2 / 3) if lipschitz else horizon
        window = max(1, round(min(best, horizon)))
    window = checked_window(window, horizon)
    return Radius(window, lipschitz * (window - 1) / (2 * horizon), math.sqrt(2 * log / window))


def min_window(channel: Channel, assumptions: Assumptions, *, confidence: float = 0.95) -> int:
    """w_min = ⌈8Λ/δ⌉: from this length on, every window holds half its expected visits."""
    return math.ceil(
        min(8 * _log(channel, assumptions, confidence) / assumptions.visit_rate, 1e300)
    )


def formula_window(
    channel: Channel, assumptions: Assumptions, *, confidence: float = 0.95
) -> float:
    """w* = (κ°²·m·T^(2α)·Λ / (δL²))^(1/(2α + 1)) rounds, before truncation. Infinite if L = 0."""
    noise, power = _noise_scale(channel, assumptions, confidence), 2 * assumptions.exponent
    if assumptions.lipschitz == 0:
        return math.inf
    balance = noise * assumptions.horizon**power / assumptions.lipschitz / assumptions.lipschitz
    return balance ** (1 / (power + 1))


def rate(channel: Channel, assumptions: Assumptions, *, confidence: float = 0.95) -> float:
    """The interior rate, without constants: L^(1/(2α + 1))·(κ°²·m·Λ / (δT))^(α/(2α + 1)).

    It shows how error scales, and certifies nothing; `window_radius` does.
    """
    noise = _noise_scale(channel, assumptions, confidence) / assumptions.horizon
    exponent = assumptions.exponent
    return (assumptions.lipschitz * noise**exponent) ** (1 / (2 * exponent + 1))


def window_radius(
    channel: Channel,
    assumptions: Assumptions,
    window: int,
    *,
    confidence: float = 0.95,
    dimension_free: bool = False,
    optimal: bool = False,
) -> Radius:
    """Theorem 1: the l2 error of a window fixed in advance, at all rounds from `window` to T.

    The bias is ``L·((w − 1)/T)^α / √2`` and the noise ``κ°·√(m·ln(4mT/η) / (δw))``. The bound is
    certified from `min_window` on; below that, this is the formula alone.

    Parameters
    ----------
    dimension_free
        Use the noise ``2b·√(ln(4T/η) / (δw))``, with b from `noise_bound`. It has no √m, and is
        the smaller from 8 directly seen actions on. Choose before seeing the data.
    optimal
        Bound the estimator that uses ``left_inverse(channel, optimal=True)``.

    Examples
    --------
    >>> skill_a = Assumptions(visit_rate=0.2, lipschitz=1, horizon=1000)
    >>> round(window_radius(Channel.guess_slip(0.25, 0.25), skill_a, 621).total, 6)
    1.316955
    """
    horizon, eta = assumptions.horizon, risk(confidence)
    window = checked_window(window, horizon)
    if dimension_free:
        noise = 2 * noise_bound(channel, optimal=optimal) * math.sqrt(math.log(4 * horizon / eta))
    else:
        gain, signals = tangent_condition_number(channel, optimal=optimal), len(channel.signals)
        noise = gain * math.sqrt(signals * math.log(4 * signals * horizon / eta))
    bias = drift_bias(assumptions.lipschitz, ((window - 1) / horizon) ** assumptions.exponent)
    return Radius(window, bias, noise / math.sqrt(assumptions.visit_rate * window))


def radius_curve(
    channel: Channel, assumptions: Assumptions, *, confidence: float = 0.95
) -> tuple[Radius, ...]:
    """`window_radius` for plotting: at windows in even ratios, from w*/30 up to 30·w* or T."""
    horizon = assumptions.horizon
    centre = min(formula_window(channel, assumptions, confidence=confidence), horizon)
    windows = {round(min(max(centre * 30 ** (i / 30), 1), horizon)) for i in range(-30, 31)}
    return tuple(
        window_radius(channel, assumptions, window, confidence=confidence)
        for window in sorted(windows)
    )


def choose_window(
    channel: Channel,
    assumptions: Assumptions,
    *,
    confidence: float = 0.95,
    dimension_free: bool = False,
) -> WindowChoice:
    """Theorem 1's window w*, before and after truncation, with its radius and regime.

    `dimension_free` takes the radii from that form of `window_radius`.

    >>> skill_a = Assumptions(visit_rate=0.2, lipschitz=1, horizon=1000)
    >>> choice = choose_window(Channel.guess_slip(0.25, 0.25), skill_a)
    >>> choice.window, round(choice.visits), choice.regime
    (751, 150, 'vacuous')
    """
    formula = formula_window(channel, assumptions, confidence=confidence)
    shortest, longest = min_window(channel, assumptions, confidence=confidence), assumptions.horizon
    window = round(min(max(formula, shortest), longest))
    sizes = formula, shortest, window, window * assumptions.visit_rate
    if shortest > longest:
        return WindowChoice("inadmissible", *sizes, None, None, None, None)

    at = partial(
        window_radius, channel, assumptions, confidence=confidence, dimension_free=dimension_free
    )
    best = _least(at, shortest, longest, assumptions.exponent)
    # The uniform answer's worst l2 error, and also the most that one entry of a unit, zero-sum
    # vector can be.
    blind = math.sqrt(1 - 1 / len(channel.actions))
    radius = at(window).total
    regime: Regime = "interior" if shortest <= formula <= longest else "truncated"
    regime = "vacuous" if radius >= blind else regime
    return WindowChoice(regime, *sizes, radius, radius * blind, best.window, best.total)


def drift_bias(lipschitz: float, lag: float) -> float:
    """The l2 size of the drift over ``lag = (rounds / T)^α``: a zero-sum l1 norm, over √2."""
    return lipschitz * lag / math.sqrt(2)


def checked_window(window: object, horizon: int) -> int:
    """`window` as a whole number of rounds within the horizon."""
    rounds = whole("window", window)
    if rounds > horizon:
        raise DriftbandError(f"window cannot exceed the horizon, {horizon:,}, and is {rounds:,}.")
    return rounds


def _least(at: Callable[[int], Radius], shortest: int, longest: int, exponent: float) -> Radius:
    """The least radius. Past three rounds it falls and then rises, so bisect on its slope."""

    def is_rising(window: int) -> bool:
        radius = at(window)
        return exponent * radius.bias / (window - 1) >= radius.noise / (2 * window)

    turn = shortest + bisect_left(range(shortest, longest), True, key=is_rising)
    return min(at(max(turn - 1, shortest)), at(turn), key=lambda radius: radius.total)


def _log(channel: Channel, assumptions: Assumptions, confidence: float) -> float:
    return math.log(len(checked_channel(channel).signals) * assumptions.horizon / risk(confidence))


def _noise_scale(channel: Channel, assumptions: Assumptions, confidence: float) -> float:
    gain = tangent_condition_number(channel)
    log = _log(channel, assumptions, confidence)
    return gain**2 * len(channel.signals) * log / assumptions.visit_rate
