"""Reproduce the paper: section 7.1's examples, and the exponents of the error by simulation."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

from driftband.core.channel import Channel
from driftband.core.checks import whole
from driftband.theory.assumptions import Assumptions
from driftband.theory.lower_bounds import risk_floor
from driftband.theory.upper_bounds import WindowChoice, choose_window, window_radius
from driftband.theory.window import read_windows

EXPONENTS = (1.0, 0.5)
# Each parameter in turn runs through its values, all in the interior regime, while the rest stay.
_BASE = {"T": 1e6, "δ": 0.2, "L": 1.0, "κ°": 2.0}
SWEEPS = {
    "T": (1e5, 3e5, 1e6, 3e6, 1e7),
    "δ": (0.02, 0.05, 0.1, 0.3, 1.0),
    "L": (0.25, 0.5, 1.0, 2.0, 4.0),
    "κ°": (1.0, 1.5, 2.5, 4.0, 6.0),
}
# Multiples of w* among which the best window is sought; the first is the paper's own.
_WINDOW_SHARES = 0.6 ** np.arange(10)


@dataclass(frozen=True)
class WorkedExample:
    """One of section 7.1's two skills, and what Theorem 1 makes of it."""

    name: str
    channel: Channel
    assumptions: Assumptions
    choice: WindowChoice


@dataclass(frozen=True)
class Sweep:
    """The l2 error at the last round, as one parameter varies.

    Attributes
    ----------
    parameter, values
        ``"T"``, ``"δ"``, ``"L"`` or ``"κ°"``, and the values that it took.
    exponent
        The Hölder exponent α of the drift.
    predicted
        The power of the parameter in the paper's rate.
    upper, lower
        Theorem 1's radius at w*, and `risk_floor`.
    simulated
        The mean error of the paper's estimator with the window w*.
    best_simulated
        The same with the best of ten windows in hindsight, which owes nothing to the formula's
        exponents.
    """

    parameter: str
    exponent: float
    predicted: float
    values: tuple[float, ...]
    upper: tuple[float, ...]
    simulated: tuple[float, ...]
    best_simulated: tuple[float, ...]
    lower: tuple[float, ...]

    def fitted(self, series: str = "simulated") -> float:
        """The least-squares slope of one of the four series on log–log axes."""
        return float(np.polyfit(np.log(self.values), np.log(getattr(self, series)), 1)[0])


def worked_examples() -> tuple[WorkedExample, ...]:
    """Section 7.1: two skills over 1,000 rounds, with L = 1 and 95% confidence.

    >>> [(round(each.choice.formula_window), each.choice.regime) for each in worked_examples()]
    [(751, 'vacuous'), (1893, 'inadmissible')]
    """
    examples = []
    for name, visit_rate, gain in (("Skill A", 0.2, 2), ("Skill B", 0.05, 4)):
        channel = _symmetric_channel(gain)
        assumptions = Assumptions(visit_rate=visit_rate, lipschitz=1, horizon=1000)
        choice = choose_window(channel, assumptions)
        examples.append(WorkedExample(name, channel, assumptions, choice))
    return tuple(examples)


def fit_exponents(
    *, runs: int = 200, seed: int = 0, on_sweep: Callable[[], object] | None = None
) -> tuple[Sweep, ...]:
    """Simulate the paper's estimator as T, δ, L and κ° vary in turn, for α = 1 and α = 1/2.

    The path is the worst for a window: it moves as fast as the drift allows, and arrives at the
    last round at 1/2, where signals are noisiest. Each of `runs` runs draws every visit and every
    signal. `on_sweep` is called after each of the eight sweeps.
    """
    runs, random = whole("runs", runs), np.random.default_rng(whole("seed", seed, least=0))
    sweeps = []
    for exponent, parameter in product(EXPONENTS, SWEEPS):
        powers = {"T": -exponent, "δ": -exponent, "L": 1, "κ°": 2 * exponent}
        values = SWEEPS[parameter]
        points = [_measure(_BASE | {parameter: value}, exponent, runs, random) for value in values]
        predicted = powers[parameter] / (2 * exponent + 1)
        sweeps.append(Sweep(parameter, exponent, predicted, values, *zip(*points, strict=True)))
        if on_sweep:
            on_sweep()
    return tuple(sweeps)


def _symmetric_channel(gain: float) -> Channel:
    flip = (1 - 1 / gain) / 2
    return Channel.guess_slip(flip, flip)


def _measure(
    point: dict[str, float], exponent: float, runs: int, random: np.random.Generator
) -> tuple[float, float, float, float]:
    channel = _symmetric_channel(point["κ°"])
    assumptions = Assumptions(
        visit_rate=point["δ"], lipschitz=point["L"], horizon=int(point["T"]), exponent=exponent
    )
    window = choose_window(channel, assumptions).window
    windows = np.ceil(window * _WINDOW_SHARES)
    errors = sum(_final_errors(channel, assumptions, windows, random) for _ in range(runs))
    means = np.divide(errors, runs)
    upper = window_radius(channel, assumptions, window).total
    return upper, float(means[0]), float(means.min()), risk_floor(channel, assumptions).l2


def _final_errors(
    channel: Channel, assumptions: Assumptions, windows: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Each window's l2 error in one run. Earlier rounds than the longest holds cannot matter."""
    span = int(windows.max())
    visits = random.binomial(span, assumptions.visit_rate)
    lags = np.sort(random.choice(span, visits, replace=False, shuffle=False))[::-1]
    truth = 0.5 - assumptions.drift.rise * lags**assumptions.exponent
    guess, hit = channel.matrix[1]
    # A last event that is no visit brings the clock to the last round.
    times = np.append(-lags, 0.0)
    codes = np.append(random.random(visits) < guess + (hit - guess) * truth, 0.0)
    counts = np.append(np.ones(visits), 0.0)
    firsts, last = np.searchsorted(times, -windows, side="right"), np.array([visits])
    estimates = [
        read_windows(channel.pseudoinverse, window, times, codes, counts, first[None], last)[0][0]
        for window, first in zip(windows, firsts, strict=True)
    ]
    return np.linalg.norm(np.array(estimates) - 0.5, axis=1)
