"""The estimate's model and state."""

from typing import NamedTuple

import numpy as np

from driftband.kernels.layout import PER_ROW, PLAIN, Sizes, offsets, record, slots
from driftband.kernels.runtime.lanes import WIDTH

_VECTOR = np.dtype((np.float32, WIDTH))
#: The least, the greatest and the mean rate that the channel gives a signal.
RANGE = record(least=(), most=(), mean=())
#: Each forecaster's rate of one signal, as an offset from its anchor, and its slope.
FORECAST = record(level=_VECTOR, slope=_VECTOR)
#: Offsets from an anchor keep single precision enough. The centre is its long-run mean.
ORIGIN = record(anchor=(), centre=())


def model_type(sizes: Sizes) -> np.dtype:
    """What the channel and the declared sums fix."""
    return record(
        base=(),  # a binary channel's mean score is base + gap·θ
        gap=(),
        cycle=(),  # in ticks, if the sizes say that there is one
        is_direct=(),
        is_full_rank=(),
        ranges=np.dtype((RANGE, sizes.signals)),
        inverse=(sizes.signals, sizes.actions),  # from signal rates to actions
        identified=sizes.columns,
        members=(sizes.columns - sizes.actions, sizes.actions),  # of each sum
    )


def state_type(sizes: Sizes) -> np.dtype:
    """Vectors come first, so that none straddles two cache lines."""
    return record(
        weights=_VECTOR,
        evidence=_VECTOR,
        forecasts=np.dtype((FORECAST, sizes.rates)),
        origins=np.dtype((ORIGIN, sizes.rates)),
        tallies=tallies_type(sizes),
    )


def tallies_type(sizes: Sizes) -> np.dtype:
    """The row of the forecasters' settings in use; and a binary stream's Σscore, Σg and Σρ."""
    return record(setting=(), total=(), **({"bases": (), "gaps": ()} if sizes.per_row else {}))


BASE, GAP, CYCLE, IS_DIRECT, IS_FULL_RANK, RANGES, *_ = offsets(model_type(PLAIN))
LEAST, MOST, MEAN = offsets(RANGE)
WEIGHTS, EVIDENCE, FORECASTS, *_ = offsets(state_type(PLAIN))
LEVEL, SLOPE = offsets(FORECAST)
ANCHOR, CENTRE = offsets(ORIGIN)
SETTING, TOTAL, BASES, GAPS = offsets(tallies_type(PER_ROW))
RANGE_SIZE, FORECAST_SIZE, ORIGIN_SIZE = map(slots, (RANGE, FORECAST, ORIGIN))


class Mixture(NamedTuple):
    """One stream's forecasters."""

    sizes: Sizes
    model: np.ndarray
    state: np.ndarray
    origins: np.ndarray
    tallies: np.ndarray
