"""Bounds for what the paper leaves open: no known δ, no known T, and dependent actions."""

import math
from dataclasses import dataclass, replace

from driftband.core.channel import Channel
from driftband.core.checks import magnitude, probability, risk, whole
from driftband.errors import DriftbandError
from driftband.theory.assumptions import Assumptions
from driftband.theory.conditioning import noise_bound
from driftband.theory.upper_bounds import (
    Radius,
    checked_window,
    choose_window,
    drift_bias,
    window_radius,
)


@dataclass(frozen=True)
class Epoch:
    """Rounds `first` to `last`, and the window and radius that serve them; None to abstain."""

    first: int
    last: int
    radius: Radius | None


def mixture_radius(visits: int, *, bound: float, confidence: float = 0.95) -> float:
    """S(N, b, η): how far a mean of N centred terms strays, for every N at once.

    It holds for martingale differences that are vectors of norm at most `bound`, or numbers in a
    range of twice `bound`.

    >>> round(mixture_radius(150, bound=1, confidence=1 - 0.00005), 6)
    0.408165
    """
    return _mixture(whole("visits", visits), magnitude("bound", bound), risk(confidence))


def all_windows_radius(
    channel: Channel,
    *,
    visits: int,
    lipschitz: float,
    horizon: int,
    lag: float,
    confidence: float = 0.95,
) -> float:
    """The l2 error of a window that holds `visits` visits, for all windows and rounds at once.

    It has no √m and needs no visit rate, and the window may be chosen from the data. `lag` is the
    mean of ``((t − s)/T)^α`` over the window's visits s, seen from the present round t.

    >>> direct = Channel.direct(range(20))
    >>> round(all_windows_radius(direct, visits=5000, lipschitz=1, horizon=10**6, lag=0.01), 3)
    0.137
    """
    each = risk(confidence) / whole("horizon", horizon)
    bias = drift_bias(magnitude("lipschitz", lipschitz), probability("lag", lag))
    return bias + _mixture(whole("visits", visits), noise_bound(channel), each)


def anytime_epoch(
    channel: Channel,
    *,
    time: int,
    visit_rate: float,
    lipschitz_per_round: float,
    exponent: float = 1.0,
    confidence: float = 0.95,
) -> Epoch:
    """Section 6's anytime form: the dyadic epoch that holds round `time`, with its window.

    Epoch j, rounds 2^(j − 1) + 1 to 2^j, applies Theorem 1 with T = 2^j and risk η/(j(j + 1)). Its
    window has the least radius among those of up to T/2 rounds, and reaches back into earlier
    epochs. The radii hold in all epochs at once. Over d rounds, the l1 drift is at most
    ``lipschitz_per_round * d**exponent``, so `lipschitz_per_round` is the paper's L/T^α. Since
    that is fixed, the radius does not shrink as time goes on.

    The default tracker needs no horizon either, and is narrower. This is the paper's route.

    >>> epoch = anytime_epoch(Channel.direct(), time=5000, visit_rate=1, lipschitz_per_round=1e-5)
    >>> epoch.first, epoch.last, epoch.radius.window
    (4097, 8192, 4096)
    """
    index = max((whole("time", time) - 1).bit_length(), 1)
    last, half = 2**index, 2 ** (index - 1)
    still = Assumptions(visit_rate=visit_rate, lipschitz=0, horizon=last, exponent=exponent)
    lipschitz = magnitude("lipschitz_per_round", lipschitz_per_round) * last**still.exponent
    assumptions = replace(still, lipschitz=lipschitz)
    level = 1 - risk(confidence) / (index * (index + 1))
    choice = choose_window(channel, assumptions, confidence=level)
    radius = None
    if choice.best_window is not None and choice.min_window <= half:
        window = min(choice.best_window, half)
        radius = window_radius(channel, assumptions, window, confidence=level)
    return Epoch(1 if index == 1 else half + 1, last, radius)


def visit_rate_bound(
    *, visits: int, rounds: int, constant: bool = False, confidence: float = 0.95
) -> float:
    """A lower bound on the average chance of a visit so far, true after every round at once.

    No useful bound exists on the least chance, which is the paper's δ: any missed round may have
    had none. If the chance is `constant`, the two agree, and Robbins's bound is tighter.

    >>> round(visit_rate_bound(visits=200, rounds=1000), 6)
    0.143182
    >>> round(visit_rate_bound(visits=200, rounds=1000, constant=True), 6)
    0.157255
    """
    visits, rounds = whole("visits", visits, least=0), whole("rounds", rounds)
    eta, misses = risk(confidence), rounds - visits
    if misses < 0:
        raise DriftbandError(f"visits cannot exceed rounds, {rounds:,}, and is {visits:,}.")
    if not constant or visits == 0:
        return max(0.0, visits / rounds - _mixture(rounds, 0.5, eta))
    log_ways = math.lgamma(rounds + 2) - math.lgamma(visits + 1) - math.lgamma(misses + 1)
    low, high = 0.0, visits / rounds
    for _ in range(50):
        middle = (low + high) / 2
        log_chance = log_ways + visits * math.log(middle) + misses * math.log1p(-middle)
        low, high = (middle, high) if log_chance < math.log(eta) else (low, middle)
    return low


def markov_radius(
    channel: Channel,
    assumptions: Assumptions,
    window: int,
    *,
    visits: int,
    contraction: float,
    confidence: float = 0.95,
) -> Radius:
    """The l2 error of a fixed window holding `visits` visits, when actions form a Markov chain.

    The target is the chain's marginal law, which obeys the declared drift. `contraction` bounds
    each round's Dobrushin coefficient θ, the largest total variation distance between the next
    action's laws given two present ones. The noise is ``c·√(2·ln(2T/η)/N)`` with
    ``c = b + √2·θ/(1 − θ)``. It holds at all rounds at once, provided that visits are independent
    of actions and signals; the visit rate plays no part.

    >>> still = Assumptions(visit_rate=1, lipschitz=0, horizon=10**5)
    >>> radius = markov_radius(Channel.direct(), still, 10**4, visits=10**4, contraction=0.5)
    >>> round(radius.total, 3)
    0.156
    """
    theta, horizon = probability("contraction", contraction), assumptions.horizon
    if theta == 1:
        raise DriftbandError("contraction must be below 1: a chain that never forgets is one draw.")
    window = checked_window(window, horizon)
    increment = noise_bound(channel) + math.sqrt(2) * theta / (1 - theta)
    spread = math.sqrt(2 * math.log(2 * horizon / risk(confidence)) / whole("visits", visits))
    return Radius(window, window_radius(channel, assumptions, window).bias, increment * spread)


def _mixture(visits: int, bound: float, eta: float) -> float:
    return bound * math.sqrt((visits + 1) * math.log((visits + 1) / eta**2)) / visits
