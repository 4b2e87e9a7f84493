"""Checks on the numbers that users pass as options."""

import math
from numbers import Real

from driftband.errors import DriftbandError

# Up to here, a float holds every round's number exactly, and a stream can hold every visit.
MAX_ROUNDS = 10**14


def number(name: str, value: object) -> float:
    """`value` as a float, refusing text, booleans and NaN."""
    if isinstance(value, bool) or not isinstance(value, Real) or math.isnan(value):
        raise DriftbandError(f"{name} must be a number, not {value!r}.")
    return float(value)


def probability(name: str, value: object) -> float:
    """`value` as a float in [0, 1]."""
    result = number(name, value)
    if not 0 <= result <= 1:
        hint = f" For {result:g}%, write {result / 100:g}." if 1 < result < 100 else ""
        raise DriftbandError(f"{name} must lie between 0 and 1, not {result:g}.{hint}")
    return result


def risk(confidence: object) -> float:
    """The allowed chance of a miss, 1 − `confidence`."""
    level = probability("confidence", confidence)
    if level in (0, 1):
        raise DriftbandError(f"confidence cannot be exactly {level:g}. The usual choice is 0.95.")
    return 1 - level


def whole(name: str, value: object, *, least: int = 1) -> int:
    """`value` as a count, which may be written as ``1e6``."""
    size = number(name, value)
    if not least <= size <= MAX_ROUNDS or size % 1:
        raise DriftbandError(
            f"{name} must be a whole number from {least} to {MAX_ROUNDS:.0e}, not {size:.15g}."
        )
    return int(size)


def magnitude(name: str, value: object) -> float:
    """`value` as a finite float, 0 or more."""
    size = number(name, value)
    if not 0 <= size < math.inf:
        raise DriftbandError(f"{name} must be a finite number, 0 or more, not {size:g}.")
    return size
