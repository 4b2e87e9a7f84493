"""What precision a study can reach, before any data is collected."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftband.core.channel import RANK_TOLERANCE, Channel
from driftband.core.checks import number, risk, whole
from driftband.core.drift import Drift
from driftband.core.model import checked_drift
from driftband.errors import DriftbandError
from driftband.planning.audits import plan_audits
from driftband.planning.band_width import expected_widths
from driftband.planning.results import Plan, Precision, Verdict
from driftband.theory.assumptions import Assumptions, checked_channel
from driftband.theory.lower_bounds import checked_baseline, risk_floor, width_floor
from driftband.theory.upper_bounds import choose_window, radius_curve

#: Assessment formats, and the chance of a right answer by blind guessing.
FORMATS = {"true or false": 0.5, "four options": 0.25, "open answer": 0.0}
_MOST_ROUNDS = 1e11


def plan(
    channel: Channel | None = None,
    *,
    visit_rate: float | None = None,
    horizon: float | None = None,
    events_per_day: float | None = None,
    budget: float | None = None,
    lipschitz: float | None = None,
    exponent: float | None = None,
    drift: Drift | None = None,
    confidence: float = 0.95,
    target: float = 0.1,
    baseline: ArrayLike | None = None,
) -> Any:
    """Say what precision is possible, what driftband will reach, and what a target would take.

    Parameters
    ----------
    channel
        How actions are observed; by default 0 or 1, seen directly.
    visit_rate
        δ: the chance that a round is observed; 1 by default.
    horizon
        T: the number of rounds, observed or not. The answers are for the last.
    events_per_day
        Instead of `visit_rate`, to plan audits: the rows a day that a judge labels. The channel is
        then a guess at that judge, a round is a day, and the drift may be left out. The horizon is
        14 days by default, or 90 with a drift.
    budget
        With `events_per_day`: the share of rows that can be audited. By default, what is needed.
    lipschitz, exponent
        The drift as the paper's L, and its Hölder exponent α, 1 by default. One probability may
        move by L/2 over the horizon.
    drift
        The drift as `track` takes it, in place of those. Its unit of time is one round.
    confidence
        The band's confidence.
    target
        The precision wanted, as half the band's width: 0.1 means ±0.1.
    baseline
        The distribution near which the truth lies, or for two actions the second's probability.
        The default is uniform. Bands on rare actions are narrower.

    Returns
    -------
    Plan or AuditPlan
        The latter with `events_per_day`.

    Examples
    --------
    >>> skill_a = plan(Channel.guess_slip(0.25, 0.25), visit_rate=0.2, lipschitz=1, horizon=1000)
    >>> skill_a.paper.window, round(skill_a.width_floor, 2), skill_a.verdict
    (751, 0.38, 'impossible')
    """
    channel = Channel.direct() if channel is None else checked_channel(channel)
    risk(confidence)
    if not 0 < number("target", target) < 0.5:
        raise DriftbandError(
            f"target must lie between 0 and 0.5, not {target:g}. For ±10 points, write 0.1."
        )
    if events_per_day is not None:
        if not visit_rate is lipschitz is exponent is None:
            raise DriftbandError(
                "With events_per_day, give a drift per day or none, and no visit_rate or lipschitz."
            )
        return plan_audits(
            channel,
            checked_baseline(channel, baseline),
            events_per_day=events_per_day,
            days=horizon,
            drift=checked_drift(drift),
            confidence=confidence,
            target=target,
            budget=budget,
        )
    if budget is not None:
        raise DriftbandError(
            "A budget is for audits. Give --events-per-day (events_per_day= in Python)."
        )
    if horizon is None:
        raise DriftbandError("Give the number of rounds, with --horizon (horizon= in Python).")
    visit_rate = 1.0 if visit_rate is None else number("visit_rate", visit_rate)
    if visit_rate > 1:
        raise DriftbandError(
            f"visit_rate is the share of rounds that are observed, at most 1, not {visit_rate:g}. "
            "For so many events a day, let each be a round: leave it out, multiply the horizon by "
            f"{visit_rate:g}, and divide the drift by {visit_rate:g}."
        )
    horizon, drift = whole("horizon", horizon), checked_drift(drift)
    round_length = drift.unit("round") if drift and drift.per else None
    drift = _per_round(drift, lipschitz, exponent, horizon)
    # Where rise and fall differ, Theorem 1 needs the faster. The rest go by `drift` itself.
    pace = max(drift.rise, drift.fall)
    assumptions = Assumptions(
        visit_rate=visit_rate,
        lipschitz=2 * pace * horizon**drift.exponent if math.isfinite(pace) else 0,
        horizon=horizon,
        exponent=drift.exponent,
    )
    study = _Study(assumptions, drift, checked_baseline(channel, baseline), confidence, target)
    visit_rate, direct = assumptions.visit_rate, Channel.direct(channel.actions)
    given, every_round = study.assess(channel, visit_rate), study.assess(channel, 1.0)
    noiseless = study.assess(direct, visit_rate)
    place = channel.actions.index(given.action)
    applies = channel.rank == len(channel.actions) and math.isfinite(pace)
    return Plan(
        **vars(given),
        drift=drift,
        horizon=horizon,
        confidence=confidence,
        baseline=tuple(study.baseline.tolist()),
        target=target,
        round_length=round_length,
        moving_width=float(study.widths(channel, visit_rate, place)[place]),
        paper=choose_window(channel, assumptions, confidence=confidence) if applies else None,
        curve=radius_curve(channel, assumptions, confidence=confidence) if applies else (),
        error_floor=risk_floor(channel, assumptions, baseline=study.baseline, drift=drift),
        visit_rate_needed=study.visit_rate_needed(given, every_round),
        channel_needed=study.channel_needed(given, noiseless),
        rounds_needed=None if every_round.verdict == "reached" else study.rounds_needed(given),
        every_round=every_round,
        noiseless=noiseless,
        ideal=study.assess(direct, 1.0),
        formats=study.formats(given),
    )


def _per_round(
    drift: Drift | None, lipschitz: float | None, exponent: float | None, horizon: int
) -> Drift:
    if lipschitz is not None and drift is None:
        exponent = 1.0 if exponent is None else exponent
        return Drift.lipschitz(lipschitz, horizon=horizon, exponent=exponent)
    if drift is None or lipschitz is not None or exponent is not None:
        raise DriftbandError(
            "Give either lipschitz (the paper's L, with its exponent if any) or drift (the most "
            "that a probability moves in a round). 0 declares no drift."
        )
    return Drift(rise=drift.rise, fall=drift.fall, exponent=drift.exponent)


@dataclass
class _Study:
    """What stays fixed while the channel and the visit rate vary."""

    assumptions: Assumptions
    drift: Drift
    baseline: np.ndarray
    confidence: float
    target: float
    _assessed: dict[tuple[Channel, float], Precision] = field(default_factory=dict)

    def widths(self, channel: Channel, visit_rate: float, moving: int | None = None) -> np.ndarray:
        horizon = self.assumptions.horizon
        return expected_widths(
            channel, self.drift, visit_rate, horizon, self.baseline, self.confidence, moving
        )

    def assess(self, channel: Channel, visit_rate: float) -> Precision:
        if (channel, visit_rate) not in self._assessed:
            widths = self.widths(channel, visit_rate)
            place = 1 if len(widths) == 2 else int(widths.argmax())
            width, action = float(widths[place]), channel.actions[place]
            floor = width_floor(
                channel,
                replace(self.assumptions, visit_rate=visit_rate),
                action=action,
                baseline=self.baseline,
                confidence=self.confidence,
                drift=self.drift,
            )
            missed: Verdict = "impossible" if floor > 2 * self.target else "not reached"
            verdict: Verdict = "reached" if width <= 2 * self.target else missed
            precision = Precision(channel, visit_rate, width, action, floor, verdict)
            self._assessed[channel, visit_rate] = precision
        return self._assessed[channel, visit_rate]

    def visit_rate_needed(self, given: Precision, every_round: Precision) -> float | None:
        root = self._least_strength(
            lambda root: self.widths(given.channel, root**2).max(),
            [(math.sqrt(given.visit_rate), given.width), (1.0, every_round.width)],
        )
        return None if root is None else root**2

    def rounds_needed(self, given: Precision) -> tuple[int, Precision] | None:
        """The same design with more rounds in the same time, each of which then drifts less."""
        drift, horizon = self.drift, self.assumptions.horizon

        def study(rounds: int) -> "_Study":
            share = (horizon / rounds) ** drift.exponent
            slower = Drift(
                rise=drift.rise * share, fall=drift.fall * share, exponent=drift.exponent
            )
            assumptions = replace(self.assumptions, horizon=rounds)
            return _Study(assumptions, slower, self.baseline, self.confidence, self.target)

        def width_at(rounds: float) -> float:
            return float(study(math.ceil(rounds)).widths(given.channel, given.visit_rate).max())

        known = [(float(horizon), given.width)]
        while (shortfall := known[-1][1] / (2 * self.target)) > 1:
            if (rounds := 2 * known[-1][0] * shortfall**3) > _MOST_ROUNDS:
                return None
            known.append((rounds, width_at(rounds)))
            if 0.9 > known[-1][1] > 0.95 * known[-2][1]:  # more rounds no longer help
                return None
        least = self._least_strength(width_at, known) or known[-1][0]
        # Widths are simulated, so a figure that is rounded up may yet fall just short.
        step = 10 ** max(math.floor(math.log10(least)) - 1, 0)
        for tried in count(math.ceil(least / step) * step, step):
            precision = study(tried).assess(given.channel, given.visit_rate)
            if precision.verdict == "reached" or tried > known[-1][0]:
                break
        return (tried, precision) if precision.verdict == "reached" else None

    def channel_needed(self, given: Precision, noiseless: Precision) -> Channel | None:
        matrix = given.channel.matrix
        # The clean end keeps each signal for the action that makes it likeliest.
        clean = matrix * (matrix.argmax(axis=1)[:, None] == np.arange(matrix.shape[1]))
        if not (given.channel.is_exact and clean.sum(axis=0).all()):
            return None
        clean /= clean.sum(axis=0)
        # With two signals, this is 1 − guess − slip, and `strength` below is its new value.
        own = float(np.ptp(matrix, axis=1).max()) * (1 - 1e-9)
        errors = matrix * (clean == 0)
        useless = errors if errors.any() else np.ones_like(matrix)
        useless = useless.sum(axis=1, keepdims=True) / useless.sum()

        def channel_at(strength: float) -> Channel:
            end, share = (clean, (strength - own) / (1 - own))
            if strength < own:
                end, share = useless, 1 - max(strength, 1e3 * RANK_TOLERANCE) / own
            blend = share * end + (1 - share) * matrix
            return Channel(blend, given.channel.signals, given.channel.actions)

        strength = self._least_strength(
            lambda strength: self.widths(channel_at(strength), given.visit_rate).max(),
            [(own, given.width), (1.0, noiseless.width)],
        )
        return None if strength is None else channel_at(strength)

    def formats(self, given: Precision) -> tuple[tuple[str, Precision], ...]:
        if given.channel.is_direct or not given.channel.signals == given.channel.actions == (0, 1):
            return ()
        slip = float(given.channel.matrix[0, 1])
        return tuple(
            (name, self.assess(Channel.guess_slip(guess, slip), given.visit_rate))
            for name, guess in FORMATS.items()
            if guess + slip < 1 - 1e-6
        )

    def _least_strength(
        self, width_at: Callable[[float], float], known: list[tuple[float, float]]
    ) -> float | None:
        """The least strength that reaches the target, given (strength, width) at a few points.

        Width falls nearly as a power of strength, so a few steps on log–log axes find it.
        """
        goal = 2 * self.target
        if all(width > goal for _, width in known):
            return None
        for _ in range(6):
            strong, narrow = min(point for point in known if point[1] <= goal)
            if narrow > 0.98 * goal:
                break
            weak, wide = max((point for point in known if point[0] < strong), default=(0, 1))
            # Near 1, widths level off and say little about the slope.
            slope = math.log(narrow / wide) / math.log(strong / weak) if wide < 0.8 else -2 / 3
            guess = strong * (0.99 * goal / narrow) ** (1 / slope)
            guess = guess if guess > weak else math.sqrt(weak * strong)
            known.append((guess, width_at(guess)))
        return min(strength for strength, width in known if width <= goal)
