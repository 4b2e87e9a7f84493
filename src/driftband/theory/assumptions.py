"""The paper's assumptions on visits and drift, and checks on its other parameters."""

from dataclasses import dataclass

from driftband.core.channel import Channel
from driftband.core.checks import magnitude, number, probability, whole
from driftband.core.drift import Drift
from driftband.errors import DriftbandError


def checked_channel(channel: object) -> Channel:
    """`channel`, if it is one."""
    if not isinstance(channel, Channel):
        raise DriftbandError(
            "channel must be a Channel, such as Channel.direct() or "
            f"Channel.guess_slip(guess=0.25, slip=0.1), not a {type(channel).__name__}."
        )
    return channel


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    """Assumptions 1 and 3, over a horizon of global rounds.

    Parameters
    ----------
    visit_rate
        δ: whatever the past, each round is a visit with at least this chance.
    lipschitz
        L: over d rounds the distribution moves by at most ``L * (d / T)**α`` in l1 norm. One
        probability moves half as far, so a swing from 0 to 1 over the horizon needs L = 2.
    horizon
        T: the number of rounds, visited or not.
    exponent
        α, in (0, 1]: 1 for Lipschitz drift, less for the Hölder drift of section 6.

    Examples
    --------
    >>> Assumptions(visit_rate=0.2, lipschitz=1, horizon=1000).drift.rise
    0.0005
    """

    visit_rate: float
    lipschitz: float
    horizon: int
    exponent: float = 1.0

    def __post_init__(self) -> None:
        if number("visit_rate", self.visit_rate) <= 0:
            raise DriftbandError(
                f"visit_rate must be above 0, not {self.visit_rate:g}: it is the chance that a "
                "round is observed, and nothing can be tracked without visits."
            )
        vars(self).update(
            visit_rate=probability("visit_rate", self.visit_rate),
            lipschitz=magnitude("lipschitz", self.lipschitz),
            horizon=whole("horizon", self.horizon),
        )
        vars(self).update(exponent=self.drift.exponent)

    @property
    def drift(self) -> Drift:
        """The same limit, as the default tracker takes it."""
        return Drift.lipschitz(self.lipschitz, horizon=self.horizon, exponent=self.exponent)
