"""Exact confidence limits on a fixed proportion."""

import math
from functools import lru_cache

import numpy as np


@lru_cache(maxsize=1 << 16)
def lower_limit(successes: int, trials: int, risk: float) -> float:
    """Clopper and Pearson's limit, which the proportion is below with chance at most `risk`.

    >>> round(lower_limit(10, 10, 0.025), 4)
    0.6915
    """
    if successes == 0:
        return 0.0
    # Below the observed share, terms twelve standard deviations on are lost in rounding.
    last = min(trials, successes + 40 + int(12 * math.sqrt(successes)))
    counts = np.arange(successes, last + 1.0)
    first = math.lgamma(trials + 1) - math.lgamma(successes + 1)
    first -= math.lgamma(trials - successes + 1)
    steps = np.log((trials - counts[:-1]) / counts[1:])
    log_ways = first + np.concatenate([[0], np.cumsum(steps)])
    low, high = 0.0, successes / trials
    for _ in range(40):
        middle = (low + high) / 2
        logs = log_ways + counts * math.log(middle) + (trials - counts) * math.log1p(-middle)
        low, high = (middle, high) if np.exp(logs).sum() <= risk else (low, middle)
    return low


def upper_limit(successes: int, trials: int, risk: float) -> float:
    """The mirror image of `lower_limit`."""
    return 1 - lower_limit(trials - successes, trials, risk)


def mean_lower_limit(total: float, trials: int, risk: float) -> float:
    """As `lower_limit`, for the mean of any values from 0 to 1, by Hoeffding's first inequality.

    >>> round(mean_lower_limit(10, 10, 0.025), 4)
    0.6915
    """
    mean, low = total / trials, 0.0
    high = mean
    for _ in range(40 if total > 0 else 0):
        middle = (low + high) / 2
        divergence = mean * math.log(mean / middle)
        divergence += (1 - mean) * math.log((1 - mean) / (1 - middle)) if mean < 1 else 0
        low, high = (middle, high) if trials * divergence >= -math.log(risk) else (low, middle)
    return low
