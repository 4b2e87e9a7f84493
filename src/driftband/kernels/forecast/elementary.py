"""Elementary functions for kernels. Those of vectors have about single precision."""

import math

import numpy as np

from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.lanes import (
    Lanes,
    greater,
    lesser,
    mantissa,
    octave,
    rounded,
    size,
    two_to,
)

_LOG_2 = math.log(2)


@inlined
def log(values: Lanes) -> Lanes:
    """The logarithm of positive numbers."""
    near_one = mantissa(values)
    t = (near_one - 1.0) / (near_one + 1.0)
    square = t * t
    series = 2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7)))
    return t * series + octave(values) * _LOG_2


@inlined
def rough_log(value: float) -> float:
    """A logarithm to 0.006, with no call that would empty the vector registers."""
    chord = np.float64(value).view(np.int64) * 2.0**-52 - 1023
    part = chord - np.floor(chord)
    return (chord + 0.3466 * part * (1 - part)) * _LOG_2


@inlined
def exp(values: Lanes) -> Lanes:
    """The exponential, kept between e⁻⁴⁰ and e⁴⁰."""
    values = greater(lesser(values, 40.0), -40.0)
    whole = rounded(values * (1 / _LOG_2))
    x = values - whole * _LOG_2
    return two_to(whole) * (1.0 + x * (1.0 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24)))))


@inlined
def cosine(turns: Lanes) -> Lanes:
    """The cosine of angles given in whole turns."""
    x = (0.25 - size(turns - rounded(turns))) * (2 * math.pi)
    square = x * x
    return x * (1.0 - square * (1 / 6 - square * (1 / 120 - square * (1 / 5040))))
