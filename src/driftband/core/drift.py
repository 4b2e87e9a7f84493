"""How fast the hidden distribution may move."""

import math
import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from driftband.core.checks import number
from driftband.errors import DriftbandError

_UNITS = {
    timedelta(microseconds=1): ("us", "microsecond"),
    timedelta(milliseconds=1): ("ms", "millisecond"),
    timedelta(seconds=1): ("s", "sec", "second"),
    timedelta(minutes=1): ("m", "min", "minute"),
    timedelta(hours=1): ("h", "hr", "hour"),
    timedelta(days=1): ("d", "day"),
    timedelta(weeks=1): ("w", "week"),
    # The shortest month and year, so that the declared limit holds in every one.
    timedelta(days=28): ("mo", "month"),
    timedelta(days=365): ("y", "year"),
}
_SPELLINGS = {
    spelling: length
    for length, names in _UNITS.items()
    for spelling in (*names, *(f"{name}s" for name in names if len(name) > 2))
}
_TERM = r"(\d+\.?\d*|\.\d+)?\s*([a-z]+)\s*"


def as_duration(per: object, name: str = "per") -> timedelta:
    """A positive duration, from a timedelta or text such as ``1d`` or ``90 minutes``."""
    length = per
    if isinstance(per, str) and re.fullmatch(f"(?>{_TERM})+", text := per.strip().lower()):
        terms = re.findall(_TERM, text)
        if all(unit in _SPELLINGS and len(size) < 7 for size, unit in terms):
            length = sum((float(size or 1) * _SPELLINGS[unit] for size, unit in terms), timedelta())
    if not isinstance(length, timedelta) or length <= timedelta():
        raise DriftbandError(
            f"{name} must be a positive duration such as '1d', '12h', '30m' or '2w', not {per!r}."
        )
    return length


def _rate(name: str, value: object) -> float:
    rate = number(name, value)
    if rate < 0:
        raise DriftbandError(f"{name} cannot be negative, and is {rate:g}. Give its size alone.")
    return rate


@dataclass(frozen=True, init=False)
class Drift:
    """A limit on how fast any probability, of an action or a set of actions, can move.

    Over a span of time `d`, it rises by at most ``rise * d**exponent`` and falls by at most
    ``fall * d**exponent``.

    Parameters
    ----------
    rate
        The limit in both directions, per unit of time. Without a time column, the unit is one of
        the stream's own rows. Zero declares a constant, and makes the alarm a change detector.
    per
        The unit of time for a clock of dates, such as ``"1d"`` or a `datetime.timedelta`.
    rise, fall
        Separate limits on the second of two actions. ``math.inf`` sets no limit.
    exponent
        The Hölder exponent, in (0, 1].

    Examples
    --------
    >>> print(Drift(0.02, per="1d"))
    moves by at most 0.02 per day
    >>> print(Drift(rise=math.inf, fall=0))
    rises freely and never falls
    """

    rise: float
    fall: float
    per: timedelta | None
    exponent: float
    needs_time: bool

    def __init__(
        self,
        rate: float | None = None,
        *,
        per: str | timedelta | None = None,
        rise: float | None = None,
        fall: float | None = None,
        exponent: float = 1.0,
    ) -> None:
        if rate is not None and rise is None and fall is None:
            rise = fall = _rate("The drift rate", rate)
        elif rate is not None or rise is None or fall is None:
            raise DriftbandError(
                "Give a drift either one rate, or both a rise and a fall (inf sets no limit)."
            )
        if not 0 < number("exponent", exponent) <= 1:
            raise DriftbandError(f"exponent must be above 0 and at most 1, not {exponent:g}.")
        vars(self).update(
            rise=_rate("rise", rise),
            fall=_rate("fall", fall),
            per=None if per is None else as_duration(per),
            exponent=float(exponent),
            needs_time=per is not None,
        )

    @classmethod
    def lipschitz(cls, lipschitz: float, *, horizon: float, exponent: float = 1.0) -> Self:
        """The paper's Assumption 3: an l1 change of at most L·(d / T)^α over d rounds.

        Its rounds include the unvisited ones, so it needs a time column that counts them.

        >>> Drift.lipschitz(1, horizon=1000).rise
        0.0005
        """
        if not 0 < number("horizon", horizon) < math.inf:
            raise DriftbandError(f"horizon must be a positive number of rounds, not {horizon:g}.")
        scale = 2 * horizon ** cls(0, exponent=exponent).exponent
        drift = cls(_rate("lipschitz", lipschitz) / scale, exponent=exponent)
        vars(drift)["needs_time"] = True
        return drift

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `from_dict` turns back into this drift. `per` is in microseconds."""
        return vars(self) | {"per": self.per and self.per // timedelta(microseconds=1)}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        """The drift that `to_dict` described."""
        per = fields["per"] and timedelta(microseconds=fields["per"])
        drift = cls(rise=fields["rise"], fall=fields["fall"], per=per, exponent=fields["exponent"])
        vars(drift)["needs_time"] = fields["needs_time"]
        return drift

    @property
    def is_timeless(self) -> bool:
        """Whether the limit means the same on every clock, as 0 and infinity do."""
        return {self.rise, self.fall} <= {0, math.inf}

    def per_tick(self) -> tuple[float, float]:
        """`rise` and `fall` per unit of the kernels' clock, on which dates count microseconds."""
        ticks = 1.0 if self.per is None else self.per / timedelta(microseconds=1)
        return self.rise / ticks**self.exponent, self.fall / ticks**self.exponent

    def unit(self, step: str) -> str:
        """What the rates are per, in words. `step` names one step of a numeric clock."""
        if self.per is None:
            return step
        length = max(size for size in _UNITS if size.days <= 7 and not self.per % size)
        count, name = self.per // length, _UNITS[length][-1]
        return name if count == 1 else f"{count} {name}s"

    def describe(self, step: str = "unit of time") -> str:
        """The limit in words."""
        unit = self.unit(step)
        if self.exponent != 1:
            unit += f" (Hölder exponent {self.exponent:g})"

        def phrase(verb: str, rate: float) -> str:
            special = {0: f"never {verb}", math.inf: f"{verb} freely"}
            return special.get(rate, f"{verb} by at most {rate:g} per {unit}")

        if self.rise == self.fall:
            return phrase("moves", self.rise)
        return f"{phrase('rises', self.rise)} and {phrase('falls', self.fall)}"

    def __str__(self) -> str:
        return self.describe()
