"""The estimate's model and state."""

from typing import Any, NamedTuple

import numpy as np

from driftband.kernels.layout import PER_ROW, PLAIN, Sizes, offsets, record, slots
from driftband.kernels.runtime.lanes import WIDTH

#: A cycle's pattern is a weighted sum of this many features of a round.
FEATURES = 2 * WIDTH
_VECTOR, _BY_FEATURE = np.dtype((np.float32, WIDTH)), np.dtype((np.float32, FEATURES))
#: The least, the greatest and the mean rate that the channel gives a signal.
RANGE = record(least=(), most=(), mean=())
#: Each forecaster's rate of one signal, as an offset from its anchor, and its slope per round.
FORECAST = record(level=_VECTOR, slope=_VECTOR)
#: Offsets from an anchor keep single precision enough. The centre is its long-run mean.
ORIGIN = record(anchor=(), centre=())
#: One signal's pattern: its weights, what it adds to this round's rate, and how fast that grows
#: with the level.
PATTERN = record(weights=_BY_FEATURE, effect=(), steepness=())


def column_type(sizes: Sizes) -> np.dtype:
    """How an action or a sum is read."""
    return record(
        base=(),  # scaled to run from 0 to 1, its score has the mean base + gap·θ
        gap=(),
        scores=sizes.signals,  # their mean is θ
        members=sizes.actions,
        doubts=sizes.actions,  # how far an uncertain channel may move that mean, by action
    )


def model_type(sizes: Sizes) -> np.dtype:
    """What the channel and the declared sums fix."""
    return record(
        base=(),  # a binary channel's mean score is base + gap·θ
        gap=(),
        cycle=(),  # in ticks, if the sizes say that there is one
        is_direct=(),
        is_full_rank=(),
        is_measured=(),  # from pairs, so that its doubts are independent
        is_exact=(),
        ranges=np.dtype((RANGE, sizes.signals)),
        identified=sizes.columns,
        columns=np.dtype((column_type(sizes), sizes.columns)),
    )


def state_type(sizes: Sizes) -> np.dtype:
    """Vectors come first, so that none straddles two cache lines."""
    return record(
        weights=_VECTOR,
        evidence=_VECTOR,  # the visits that a forecaster's level is worth
        memory=_VECTOR,  # in rounds
        scatter=_VECTOR,  # a round's own variance in log odds, where that is positive
        habit=_VECTOR,  # the weights' long-run mean
        forecasts=np.dtype((FORECAST, sizes.rates)),
        origins=np.dtype((ORIGIN, sizes.rates)),
        tallies=tallies_type(sizes),
        **({"cycle": cycle_type(sizes)} if sizes.has_cycle else {}),
    )


def tallies_type(sizes: Sizes) -> np.dtype:
    """The stream's own numbers."""
    return record(
        rounds=(),
        mixed_rounds=(),  # the rounds when the forecasters last interacted
        time=(),  # of the latest round
        largeness=(),  # from 0 for rounds of one visit, toward 1
        caution=(),  # how much wider the range is while little has been seen, from 0 to 1
        doubt=(),  # the share of a visit's variance that was taken for scatter, but may be change
        softness=(),  # Σs·(1 − s) over single scores s: the variance that partial credit lacks
        slack=(),  # the share of the level's visits that are doubtful
        **({"base": (), "gap": ()} if sizes.per_row else {}),  # the mean channel
    )


def cycle_type(sizes: Sizes) -> np.dtype:
    """A regression of the forecasters' surprises on the features."""
    return record(
        covariance=np.dtype((_BY_FEATURE, FEATURES)),  # of any signal's weights
        means=_BY_FEATURE,  # over the visits of recent whole cycles
        running=_BY_FEATURE,  # the same, with the cycle that has begun
        levels=_BY_FEATURE,  # the features, as the forecasters would follow them
        slopes=_BY_FEATURE,
        volume_weights=_BY_FEATURE,  # the pattern in the logarithm of a round's size
        volume=(),  # that logarithm's level
        visits=(),  # behind the running means
        variance=(),  # what the weights' uncertainty adds to a level's
        patterns=np.dtype((PATTERN, sizes.rates)),
    )


(
    BASE, GAP, CYCLE, IS_DIRECT, IS_FULL_RANK, IS_MEASURED, IS_EXACT, RANGES, *_,
) = offsets(model_type(PLAIN))  # fmt: skip
SCORE_BASE, SCORE_GAP, SCORES, *_ = offsets(column_type(PLAIN))
LEAST, MOST, MEAN = offsets(RANGE)
WEIGHTS, EVIDENCE, MEMORY, SCATTER, HABIT, FORECASTS, *_ = offsets(state_type(PLAIN))
LEVEL, SLOPE = offsets(FORECAST)
ANCHOR, CENTRE = offsets(ORIGIN)
(
    ROUNDS, MIXED_ROUNDS, TIME, LARGENESS, CAUTION, DOUBT, SOFTNESS, SLACK, MEAN_BASE, MEAN_GAP,
) = offsets(tallies_type(PER_ROW))  # fmt: skip
(
    COVARIANCE, MEANS, RUNNING, LEVELS, SLOPES, VOLUME_WEIGHTS, VOLUME, CYCLE_VISITS, VARIANCE,
    PATTERNS,
) = offsets(cycle_type(PLAIN))  # fmt: skip
EFFECT, STEEPNESS = offsets(PATTERN)[1:]
RANGE_SIZE, FORECAST_SIZE, ORIGIN_SIZE, PATTERN_SIZE = map(
    slots, (RANGE, FORECAST, ORIGIN, PATTERN)
)


class Mixture(NamedTuple):
    """One stream's forecasters."""

    sizes: Sizes
    tuning: Any
    model: np.ndarray
    state: np.ndarray
    origins: np.ndarray
    tallies: np.ndarray
    cycle: np.ndarray
